"""Helpers for tests of the symmetric heap itself."""

import os
import secrets

import shmem

MIB = 1 << 20


def private_address():
    return f"local://{secrets.token_hex(8)}"


def join(rank, size, address, heap_bytes=16 * MIB, seconds=60):
    """Leaves any earlier job, and joins this one."""
    shmem.aclshmem_finalize()
    attributes = shmem.InitAttr(rank, size, heap_bytes, address)
    attributes.option_attr.shm_init_timeout = seconds
    assert shmem.aclshmem_init(attributes) == 0


def set_timeout(seconds):
    os.environ["JUMAR_WAIT_TIMEOUT"] = str(seconds)
