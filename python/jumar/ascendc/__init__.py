"""Ascend C on the virtual NPU. docs/ascendc.md is the manual."""

from .kernels import Kernel, Module, load
from .operators import Operator, load_operator

__all__ = ["Kernel", "Module", "Operator", "load", "load_operator"]
