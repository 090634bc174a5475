"""Helpers for tests of the symmetric heap itself."""

import os
import secrets
from pathlib import Path

import shmem

MIB = 1 << 20
LOOPBACK = {"0100007F", "00000000000000000000000001000000", "0000000000000000FFFF00000100007F"}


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


def network_sockets(pid):
    """The local address, as /proc writes it, of each TCP and UDP socket of a process."""
    folder = Path(f"/proc/{pid}")
    owned = {os.path.basename(os.path.realpath(path)) for path in (folder / "fd").iterdir()}
    tables = [*folder.glob("net/tcp*"), *folder.glob("net/udp*")]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in owned]
