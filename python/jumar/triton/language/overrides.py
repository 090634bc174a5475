"""Triton's own functions that are swapped for ours while, and only while, a kernel is built for the NPU."""

from typing import Any

import triton.language as tl

from . import arithmetic, buffers, descriptors, memory, products, reductions, tiles


def _from(module: Any, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


# These are also methods of a tensor.
_MEMBERS = {
    **arithmetic.FUNCTIONS,
    "sqrt_rn": arithmetic.FUNCTIONS["sqrt"],
    **_from(arithmetic, "sigmoid ceil cdiv cast"),
    **_from(memory, "store"),
    **_from(reductions, "sum max min cumsum cumprod"),
    **_from(tiles, "sort flip"),
}

_BY_NAME = {
    **_MEMBERS,
    "div_rn": arithmetic.fdiv,
    **_from(arithmetic, "fdiv fma minimum maximum clamp"),
    **_from(memory, "load make_block_ptr advance"),
    **_from(descriptors, "make_tensor_descriptor"),
    **_from(products, "dot dot_scaled"),
    **_from(tiles, "topk cat"),
}

# By identity, since hashing a @triton.jit function parses it.
FUNCTIONS = {id(getattr(tl, name, None) or getattr(tl.core, name)): ours for name, ours in _BY_NAME.items()}
METHODS = {
    **_MEMBERS,
    "to": arithmetic.cast,
    "to_tensor": buffers.to_tensor,
    **_from(tiles, "extract_slice insert_slice get_element"),
}
