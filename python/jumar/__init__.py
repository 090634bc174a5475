"""Jumar: a kernel toolchain for Huawei Ascend NPUs that needs no NPU."""

from .activation import enable, is_enabled

__all__ = ["enable", "is_enabled"]
