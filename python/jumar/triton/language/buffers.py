"""On-chip buffers that are written once. The host has one kind of memory, so such a buffer is the tile it came from."""

from typing import Any

import triton.language as tl

from ..frontend.semantic import Semantic
from ..frontend.values import Tensor, builtin
from .cores import choices

ascend_address_space = choices("ascend_address_space", "UB L1 L0A L0B L0C")


@builtin
def to_buffer(s: Semantic, tensor: Tensor, space: Any = None, bind_buffer: Any = None) -> Tensor:
    if bind_buffer is not None:
        raise ValueError("bind_buffer is not supported: writing to an existing on-chip buffer needs a real NPU")
    if not isinstance(tensor, tl.tensor) or not tensor.type.is_block():
        raise TypeError(f"to_buffer needs a tile, got {tensor}")
    return tensor


@builtin
def to_tensor(s: Semantic, memref: Tensor, writable: bool = True, target_shape: Any = None) -> Tensor:
    if target_shape:
        raise ValueError("target_shape is not supported: the layouts that it converts between exist only on a real NPU")
    return memref
