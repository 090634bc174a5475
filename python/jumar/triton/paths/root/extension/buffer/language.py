"""The part of the buffer language that never changes a buffer."""

from typing import NoReturn

from jumar.triton.language.buffers import to_buffer, to_tensor

__all__ = ["to_buffer", "to_tensor"]


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"`{name}` is not supported: of the buffer language, Jumar has only to_buffer and to_tensor")
