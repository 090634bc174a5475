"""Builds src/shmem/ucx against the installed UCX, once, and opens a port with it."""

import hashlib
import importlib.util
import os
import platform
import subprocess
import tempfile
from pathlib import Path

from .. import _heap, config, requirements
from ..errors import SetupError

_SOURCES = Path(_heap.__file__).parent / "native" / "src"
_FLAGS = ("-std=c++20", "-O2", "-fPIC", "-shared", "-fvisibility=hidden", "-w", "-s")
_DIGEST_BYTES = hashlib.sha256().digest_size
_SETTINGS = {
    # As it loads, UCX would take over the handlers that report a kernel's faults, and patch the C library's mmap.
    "UCX_ERROR_SIGNALS": "",
    "UCX_DEBUG_SIGNO": "0",
    "UCX_MEM_EVENTS": "no",
    "UCX_WARN_UNUSED_ENV_VARS": "no",
    # A blocking connect to a silent host would hold up, for minutes, the thread that notices silence.
    "UCX_TCP_CONN_NB": "yes",
}


def prefix() -> Path | None:
    """The folder with UCX's include/ and lib/: JUMAR_UCX_DIR, or else the wheel's."""
    if chosen := os.environ.get("JUMAR_UCX_DIR"):
        return Path(chosen).expanduser().absolute()
    spec = importlib.util.find_spec("libucx")
    return Path(spec.origin).parent if spec and spec.origin else None


def open_port(own_ip: str) -> _heap.Port:
    path = library()
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    return _heap.Port(os.fsencode(path), own_ip)


def library() -> Path:
    ucx = prefix()
    if ucx is None:
        raise SetupError("ranks on several hosts need UCX. Install it with: pip install 'jumar[ucx]'")
    version = ucx / "include" / "ucp" / "api" / "ucp_version.h"
    if not version.is_file():
        raise SetupError(f"UCX's headers are not in {ucx / 'include'}. Check JUMAR_UCX_DIR, or install 'jumar[ucx]'")
    source = _SOURCES / "shmem" / "ucx" / "wire.cpp"
    key = hashlib.sha256(repr((_FLAGS, str(ucx), platform.machine(), platform.libc_ver())).encode())
    for path in (version, source, _SOURCES / "shmem" / "wire.h"):
        key.update(path.read_bytes())
    entry = config.cache_dir() / "ucx" / f"wire-{key.hexdigest()[:24]}.so"
    # Loading a truncated library would kill the process, so an entry ends with the digest of the rest.
    content = entry.read_bytes() if entry.is_file() else b""
    if hashlib.sha256(content[:-_DIGEST_BYTES]).digest() != content[-_DIGEST_BYTES:]:
        _compile(source, ucx, entry)
    return entry


def _compile(source: Path, ucx: Path, entry: Path) -> None:
    compiler = requirements.cxx_compiler()
    entry.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
        output = Path(scratch) / entry.name
        command = [
            *(*compiler, *_FLAGS, "-I", str(_SOURCES), "-I", str(ucx / "include"), str(source), "-o", str(output)),
            *("-L", str(ucx / "lib"), "-Xlinker", "-rpath", "-Xlinker", str(ucx / "lib"), "-lucp", "-lucs"),
        ]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode != 0:
            raise SetupError(f"{compiler[0]} could not build the UCX transport:\n{result.stderr[:2000]}")
        content = output.read_bytes()
        output.write_bytes(content + hashlib.sha256(content).digest())
        output.replace(entry)
