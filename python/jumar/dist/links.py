"""The sockets over which ranks find each other, and the checks on who is at the other end."""

import contextlib
import errno
import hmac
import json
import os
import secrets
import socket
import struct
import time
from typing import Any

from ..errors import DistributedError

_MAX_MESSAGE = 1 << 22
_NONCE = 32
_HANDSHAKE_SECONDS = 5.0
_RETRY_SECONDS = 0.02
_NOT_YET = (errno.ECONNREFUSED, errno.EHOSTUNREACH, errno.ENETUNREACH, errno.EAGAIN)


class Refused(DistributedError):
    """The other end is not of this job."""


def local_name(name: str) -> bytes:
    """An abstract Unix socket: it is no file, ends with its process, and cannot be reached from a network."""
    return f"\0jumar-shmem-{os.geteuid()}-{name}".encode()


def listen_locally(name: str) -> socket.socket:
    return socket.create_server(local_name(name), family=socket.AF_UNIX, backlog=socket.SOMAXCONN)  # type: ignore[arg-type]


def dial(family: int, address: Any, deadline: float) -> socket.socket:
    """Connect, waiting for the listener to appear."""
    while True:
        link = socket.socket(family)
        try:
            limit(link, deadline)
            link.connect(address)
            return link
        except OSError as error:
            link.close()
            if error.errno not in _NOT_YET:
                raise
        time.sleep(_RETRY_SECONDS)


def limit(link: socket.socket, deadline: float) -> None:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    link.settimeout(left)


def send(link: socket.socket, value: Any) -> None:
    text = json.dumps(value).encode()
    link.sendall(struct.pack("<I", len(text)) + text)


def receive(link: socket.socket, deadline: float) -> Any:
    (size,) = struct.unpack("<I", _read(link, 4, deadline))
    with contextlib.suppress(ValueError, RecursionError):
        if size <= _MAX_MESSAGE:
            return json.loads(_read(link, size, deadline))
    raise ConnectionError("the other end does not speak Jumar's protocol")


def _read(link: socket.socket, size: int, deadline: float) -> bytes:
    data = b""
    while len(data) < size:
        limit(link, deadline)
        if not (more := link.recv(size - len(data))):
            raise ConnectionError("the other end closed the connection")
        data += more
    return data


def check_user(link: socket.socket) -> None:
    """An abstract socket has no permissions, so each end asks the system who the other is."""
    _, user, _ = struct.unpack("iII", link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII")))
    if user != os.geteuid():
        raise Refused(f"the job's socket is held by another user (uid {user}). Choose another port in ip_port")


def derive(token: bytes, purpose: bytes, salt: bytes) -> bytes:
    return hmac.digest(token, purpose + b"\0" + salt, "sha256")


def challenge(link: socket.socket, token: bytes) -> None:
    """The listener's half of proving the token. Neither half sends it, and a stranger gets nothing derived from it."""
    ours = secrets.token_bytes(_NONCE)
    link.sendall(ours)
    reply = _read(link, 2 * _NONCE, time.monotonic() + _HANDSHAKE_SECONDS)
    theirs, proof = reply[:_NONCE], reply[_NONCE:]
    if not hmac.compare_digest(proof, derive(token, b"caller", ours + theirs)):
        link.sendall(bytes(_NONCE))
        raise Refused("wrong token")
    link.sendall(derive(token, b"listener", ours + theirs))


def respond(link: socket.socket, token: bytes, deadline: float) -> None:
    theirs, ours = _read(link, _NONCE, deadline), secrets.token_bytes(_NONCE)
    link.sendall(ours + derive(token, b"caller", theirs + ours))
    if not hmac.compare_digest(_read(link, _NONCE, deadline), derive(token, b"listener", theirs + ours)):
        raise Refused("refused: this rank and rank 0 do not have the same JUMAR_SHMEM_TOKEN")
