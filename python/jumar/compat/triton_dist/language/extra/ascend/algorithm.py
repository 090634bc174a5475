"""Orders in which to visit the tiles of a matrix."""

from typing import Any

import triton
import triton.language as tl


@triton.jit
def gemm_swizzle2d_Nz(
    iter_id: Any,
    data_row_shape: Any,
    data_col_shape: Any,
    tile_row_shape: Any,
    tile_col_shape: Any,
    swizzle_offset: Any = 7,
) -> Any:
    """The row and column of step `iter_id` of a walk down one band of `swizzle_offset` columns and up the next."""
    rows = tl.cdiv(data_row_shape, tile_row_shape)
    band = iter_id // rows // swizzle_offset
    left = band * swizzle_offset
    across = tl.minimum(swizzle_offset, tl.cdiv(data_col_shape, tile_col_shape) - left)
    step = iter_id - left * rows
    return tl.where(band % 2 == 0, step // across, rows - 1 - step // across), left + step % across


@triton.jit
def dist_swizzle2d_Nz(
    iter_id: Any,
    rank_size: Any,
    data_row_shape: Any,
    data_col_shape: Any,
    tile_row_shape: Any,
    tile_col_shape: Any,
    comm_npu_split: Any = 1,
) -> Any:
    """The row, column, rank, height and width of step `iter_id` of a walk that pairs every tile with every rank.

    Each sweep goes through the tiles row by row and gives each `comm_npu_split` ranks. Neighbouring tiles get
    neighbouring ranks, so that programs running together use different links.
    """
    columns = tl.cdiv(data_col_shape, tile_col_shape)
    tiles = tl.cdiv(data_row_shape, tile_row_shape) * columns
    sweep = iter_id // tiles // comm_npu_split
    served = sweep * comm_npu_split
    together = tl.minimum(comm_npu_split, rank_size - served)
    step = iter_id - served * tiles
    tile = step // together
    spread = sweep + step % together * (rank_size // comm_npu_split)
    turn = tl.where(rank_size % comm_npu_split == 0, spread, served + step % together)
    row = tile // columns
    column = tile % columns
    height = tl.minimum(tile_row_shape, data_row_shape - row * tile_row_shape)
    width = tl.minimum(tile_col_shape, data_col_shape - column * tile_col_shape)
    return row, column, (turn + tile) % rank_size, height, width
