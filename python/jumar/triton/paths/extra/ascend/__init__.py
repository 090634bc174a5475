"""The Ascend language, by the name that it had before `cann`."""

from . import extension, libdevice

__all__ = ["extension", "libdevice"]
