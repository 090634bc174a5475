"""Kernels that overlap communication with computation, written in triton_dist. Every rank makes the same calls."""

from .gemm import all_gather_gemm, gemm_all_reduce, gemm_reduce_scatter
from .moe import Route, moe_combine, moe_dispatch
from .workspace import Workspace

__all__ = [
    "Route",
    "Workspace",
    "all_gather_gemm",
    "gemm_all_reduce",
    "gemm_reduce_scatter",
    "moe_combine",
    "moe_dispatch",
]
