"""The SHMEM functions and tile orders of Ascend."""

from . import aclshmem_constants, algorithm, libaclshmem_device

__all__ = ["aclshmem_constants", "algorithm", "libaclshmem_device"]
