"""The back end and its launch options."""

from jumar.triton.backend import NpuBackend as AscendBackend
from jumar.triton.options import NPUOptions

__all__ = ["AscendBackend", "NPUOptions"]
