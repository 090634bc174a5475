"""Tiles of any size: Triton's power-of-two rule is lifted while a kernel is built for the NPU, and only then."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from typing import Any

MAX_ELEMENTS = 1 << 24

_lifted = ContextVar("jumar_any_shape", default=False)


@contextlib.contextmanager
def any_shape(wanted: bool = True) -> Iterator[None]:
    token = _lifted.set(wanted)
    try:
        yield
    finally:
        _lifted.reset(token)


def validator(stock: Callable[[Sequence[int]], int]) -> Callable[[Sequence[int]], int]:
    def validate_block_shape(shape: Sequence[int]) -> int:
        if not _lifted.get():
            return stock(shape)
        for axis, size in enumerate(shape):
            if not isinstance(size, int):
                raise TypeError(f"size {axis} of a tile must be a constexpr integer, got {type(size).__name__}")
            if size <= 0:
                raise ValueError(f"size {axis} of a tile must be positive, got {size}")
        count = math.prod(shape)
        if count > MAX_ELEMENTS:
            raise ValueError(
                f"a tile of shape {list(shape)} has {count} elements, and the limit is {MAX_ELEMENTS} (2^24); "
                "loop over smaller tiles"
            )
        return count

    return validate_block_shape


def unless_on_gpu(check_descriptor: Callable[[Any], None]) -> Callable[[Any], None]:
    @functools.wraps(check_descriptor)
    def check(descriptor: Any) -> None:
        with any_shape(getattr(getattr(descriptor.base, "device", None), "type", None) != "cuda"):
            check_descriptor(descriptor)

    return check
