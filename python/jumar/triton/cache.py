"""Compiled kernels on disk. An entry appears whole or not at all, and one that fails its checksum is a miss."""

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

from .. import config

HEADER = b"jumar kernel 1\n"


def _path(key: str) -> Path:
    """A project that gives Triton a cache folder, to keep or to start afresh, means it for these kernels too."""
    theirs = None if os.environ.get("JUMAR_CACHE_DIR") else os.environ.get("TRITON_CACHE_DIR")
    return (Path(theirs) / "jumar" if theirs else config.cache_dir()) / "kernels" / key[:2] / key[2:]


def _seal(key: str, image: bytes) -> bytes:
    return HEADER + hashlib.sha256(key.encode() + image).digest()


def read(key: str) -> bytes | None:
    try:
        entry = _path(key).read_bytes()
    except OSError:
        return None
    size = len(_seal(key, b""))
    return entry[size:] if entry[:size] == _seal(key, entry[size:]) else None


def write(key: str, image: bytes) -> None:
    """A read-only or full disk costs the next process a compilation, and nothing else."""
    path = _path(key)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_seal(key, image) + image)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
