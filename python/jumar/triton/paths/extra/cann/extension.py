"""The operations that Triton-Ascend adds to Triton."""

from jumar.triton.language.spellings import EXTENSION
from jumar.triton.language.spellings import extension_attribute as __getattr__  # noqa: F401

__all__ = list(EXTENSION)
