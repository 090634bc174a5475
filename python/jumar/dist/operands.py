"""A kernel's values as the 64-bit operands and results of the calls in src/shmem/calls.h."""

from typing import Any

import triton.language as tl

from ..triton.frontend.semantic import Semantic
from ..triton.frontend.values import DType, Tensor


def call(s: Semantic, name: str, *operands: Any, waits: bool = False) -> Tensor:
    wide = [s.convert(operand, tl.int64) for operand in operands]
    return s.emit("call", wide, tl.int64, symbol=f"jumar_shmem_{name}", waits=waits)


def _shown(value: Any) -> str:
    return str(value.type) if isinstance(value, tl.tensor) else repr(value)


def _is_scalar(value: Any) -> bool:
    return isinstance(value, tl.tensor) and not value.type.is_block()


def pointer(value: Any, name: str) -> Tensor:
    if not (_is_scalar(value) and value.dtype.is_ptr()):
        raise TypeError(f"{name} must be one pointer, got {_shown(value)}")
    return value


def integer(value: Any, name: str) -> Any:
    if isinstance(value, int):
        return int(value)
    if not (_is_scalar(value) and value.dtype.is_int()):
        raise TypeError(f"{name} must be one integer, got {_shown(value)}")
    return value


def choice(value: Any, name: str, choices: Any) -> Any:
    """A member of the enumeration `choices`. One that is known only at run time is checked then."""
    if isinstance(value, int) and value not in list(choices):
        listing = ", ".join(f"{member.name} ({member.value})" for member in choices)
        raise ValueError(f"{name} must be one of {listing}; got {value}")
    return integer(value, name)


def signal_slot(value: Any, name: str) -> Tensor:
    element = pointer(value, name).dtype.element_ty
    if not element.is_int() or element.primitive_bitwidth not in (32, 64):
        raise TypeError(f"{name} must point to 32-bit or 64-bit integers, got {_shown(value)}")
    return value


def width(address: Tensor) -> int:
    return max(1, address.dtype.element_ty.primitive_bitwidth // 8)


def _carrier(element: DType) -> DType:
    return tl.dtype(f"int{element.primitive_bitwidth}")


def to_bits(s: Semantic, value: Any, address: Tensor, name: str) -> Tensor:
    """`value` as it would be stored at `address`."""
    if not (isinstance(value, int | float) or _is_scalar(value)):
        raise TypeError(f"{name} must be one number, got {_shown(value)}")
    element = address.dtype.element_ty
    return s.bitcast(
        s.convert(value if isinstance(value, tl.tensor | float) else int(value), element), _carrier(element)
    )


def from_bits(s: Semantic, bits: Tensor, address: Tensor) -> Tensor:
    element = address.dtype.element_ty
    return s.bitcast(s.cast(bits, _carrier(element)), element)
