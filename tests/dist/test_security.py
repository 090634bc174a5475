"""Who can reach a heap on one host. test_hosts.py has the token."""

import os
import socket
import subprocess
import time
from pathlib import Path

import pytest
import shmem

from jumar.dist import bootstrap, links
from jumar.errors import DistributedError

from .jobs import MIB, join, network_sockets, private_address
from .ranks import Ranks, free_port

NOBODY = 65534


@pytest.fixture
def other_user():
    try:
        subprocess.run(["true"], user=NOBODY, check=True)
    except OSError:
        pytest.skip("acting as another user needs root")


def heap_files():
    return [path for path in Path(f"/proc/{os.getpid()}/fd").iterdir() if "jumar-heap" in os.path.realpath(path)]


def start_and_look(rank, size, port):
    """Rank 1 looks at rank 0 while that waits for it."""
    if rank == 1:
        with links.dial(socket.AF_UNIX, links.local_name(str(port)), time.monotonic() + 60) as link:
            assert network_sockets(link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)) == []
    join(rank, size, f"tcp://127.0.0.1:{port}")
    assert network_sockets(os.getpid()) == []
    (file,) = heap_files()
    assert file.stat().st_mode & 0o777 == 0o600
    assert not os.get_inheritable(int(file.name))


def test_a_job_on_one_host_has_no_network_socket():
    with Ranks(2, JUMAR_SHMEM_TOKEN="a token changes nothing here") as ranks:
        ranks.run(start_and_look, free_port())


def read_as(rank, size):
    command = ["head", "-c", "1", *heap_files()]
    return [subprocess.run(command, user=user, capture_output=True, check=False).stdout for user in (None, NOBODY)]


def test_another_user_cannot_open_the_heap(other_user):
    with Ranks(1) as ranks:
        ranks.run(join, private_address())
        assert ranks.run(read_as) == [[b"\0", b""]]


def come_as_another_user_first(rank, size, address):
    if rank == 1:
        name, deadline = links.local_name(address.removeprefix("local://")), time.monotonic() + 60
        os.seteuid(NOBODY)
        with links.dial(socket.AF_UNIX, name, deadline) as link, pytest.raises(ConnectionError):
            links.send(
                link, {"rank": 1, "terms": {"protocol": bootstrap.PROTOCOL, "local_mem_size": 16 * MIB, "n_ranks": 2}}
            )
            links.receive(link, deadline)
        os.seteuid(0)
    join(rank, size, address)
    return shmem.pe_count()


def test_another_user_cannot_join_and_does_no_harm(other_user):
    with Ranks(2) as ranks:
        assert ranks.run(come_as_another_user_first, private_address()) == [2, 2]


def call_a_squatter(rank, size, address):
    name = links.local_name(address.removeprefix("local://"))
    os.seteuid(NOBODY)
    with socket.create_server(name, family=socket.AF_UNIX):
        os.seteuid(0)
        with pytest.raises(DistributedError, match=f"another user \\(uid {NOBODY}\\)"):
            shmem.aclshmem_init(shmem.InitAttr(1, 2, MIB, address))


def test_a_rank_does_not_trust_another_users_socket(other_user):
    with Ranks(1) as ranks:
        ranks.run(call_a_squatter, private_address())
