"""Ready-made kernels that come with Triton-Ascend."""

import triton
import triton.language as tl


@triton.jit
def gather_2d_simd(
    src_ptr: tl.tensor,
    idx_ptr: tl.tensor,
    out_ptr: tl.tensor,
    M: tl.constexpr,
    N: tl.constexpr,
    K: tl.constexpr,
    XBLOCK: tl.constexpr,
    XBLOCK_SUB: tl.constexpr,
) -> None:
    """out[m, k] = src[m, idx[m, k]] for an M x N source. A program takes XBLOCK rows, XBLOCK_SUB at a time."""
    first = tl.program_id(0) * XBLOCK
    last = tl.minimum(first + XBLOCK, M)
    for top in range(first, last, XBLOCK_SUB):
        rows = top + tl.arange(0, XBLOCK_SUB)[:, None]
        at = rows * K + tl.arange(0, K)[None, :]
        columns = tl.load(idx_ptr + at, mask=rows < last)
        tl.store(out_ptr + at, tl.load(src_ptr + rows * N + columns, mask=rows < last), mask=rows < last)
