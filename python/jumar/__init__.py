"""Jumar: a kernel toolchain for Huawei Ascend NPUs that needs no NPU.

PYTEST_DONT_REWRITE: a child process imports this before pytest starts, which pytest would warn about.
"""

from .activation import enable, is_enabled

__all__ = ["enable", "is_enabled"]
