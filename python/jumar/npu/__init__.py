"""Compiles Triton IR for a real NPU, with the vendor's compiler."""

from .compiled import MAX_BLOCKS, Compiled, must_fold
from .errors import Overflow, Refused, Tile, VendorFailure
from .memory import Usage
from .pipeline import compile

__all__ = ["MAX_BLOCKS", "Compiled", "Overflow", "Refused", "Tile", "Usage", "VendorFailure", "compile", "must_fold"]
