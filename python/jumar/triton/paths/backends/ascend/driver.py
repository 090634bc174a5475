"""The driver and its core-count queries."""

from jumar.triton.driver import NpuDriver as NPUDriver
from jumar.triton.driver import NpuUtils as NPUUtils

__all__ = ["NPUDriver", "NPUUtils"]
