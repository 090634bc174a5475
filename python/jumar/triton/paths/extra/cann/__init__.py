"""The Ascend language."""

from . import extension, libdevice

__all__ = ["extension", "libdevice"]
