"""Element-wise maths."""

from jumar.triton.language.libdevice import FUNCTIONS, __getattr__  # noqa: F401

__all__ = list(FUNCTIONS)
