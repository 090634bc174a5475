"""The SHMEM functions, and what is particular to Ascend."""

from . import ascend, libshmem_device

__all__ = ["ascend", "libshmem_device"]
