"""What a built-in function is written with: its decorator, and compound values that live as scalars."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import triton.language as tl

from .semantic import Semantic

Tensor: TypeAlias = Any
DType: TypeAlias = Any


def plain(value: Any) -> Any:
    """A kernel's value with constants as Python objects, and tuples as lists."""
    if isinstance(value, tl.constexpr):
        value = value.value
    if isinstance(value, list | tuple | tl.tuple):
        return [plain(member) for member in value]
    return value


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def shape_of(tile: Tensor) -> list[int]:
    return plain(tile.shape)


def axis_of(tile: Tensor, axis: int | None) -> int:
    """Counts a negative axis from the end; None is the last."""
    rank = len(tile.shape)
    axis = -1 if axis is None else axis
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise ValueError(f"invalid axis {axis} for a tile of rank {rank}")
    return axis % rank


def builtin(function: Callable[..., Any], elsewhere: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """Makes `function(semantic, *plain arguments)` callable from a kernel. `elsewhere` serves other targets."""

    def call(*args: Any, _semantic: Any = None, **kwargs: Any) -> Any:
        if not isinstance(_semantic, Semantic):
            if _semantic is None or elsewhere is None:
                raise ValueError(f"{function.__name__} can only be called in a @triton.jit function that runs on npu")
            return elsewhere(*args, _semantic=_semantic, **kwargs)
        result = function(_semantic, *map(plain, args), **{name: plain(value) for name, value in kwargs.items()})
        return tl.constexpr(result) if isinstance(result, int | float) else result

    # Triton looks for `_semantic` in the signature, which `__wrapped__` would hide.
    del functools.update_wrapper(call, function).__wrapped__
    return visible(call)


def visible(value: Any) -> Any:
    """Lets a kernel name `value` as a global."""
    value.__triton_builtin__ = True
    return value


@dataclass(frozen=True)
class RecordType(tl.core.base_type):
    kind: type["Record"]
    parts: tuple[DType, ...]
    block_shape: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.kind.__name__}<{list(self.block_shape)}, {self.parts[0].element_ty}>"

    @property
    def scalar(self) -> "RecordType":
        return self

    @property
    def element_ty(self) -> DType:
        return tl.block_type(self.parts[0].element_ty, list(self.block_shape))

    def is_block(self) -> bool:
        return False

    def is_ptr(self) -> bool:
        return True

    def mangle(self) -> str:
        return "_".join([self.kind.__name__, self.parts[0].mangle(), *map(str, self.block_shape)])

    def _flatten_ir_types(self, builder: Any, out: list[Any]) -> None:
        out.extend(part.to_ir(builder) for part in self.parts)

    def _unflatten_ir(self, handles: list[Any], cursor: int) -> tuple["Record", int]:
        parts = [tl.tensor(handle, part) for handle, part in zip(handles[cursor:], self.parts, strict=False)]
        return self.kind(parts, self.block_shape), cursor + len(parts)


class Record(tl.core.base_value):
    """A base pointer and some integers. Loops, branches and calls carry them as scalars, so addresses stay affine."""

    def __init__(self, parts: Sequence[Tensor], block_shape: Sequence[int]) -> None:
        self.parts = list(parts)
        self.type = RecordType(type(self), tuple(part.type for part in parts), tuple(block_shape))

    def _flatten_ir(self, handles: list[Any]) -> None:
        handles.extend(part.handle for part in self.parts)

    def _set_name(self, builder: Any, name: str) -> None:
        """The parts keep the names that they came with."""
