"""The cache of the compiled device. A stand-in compiler keeps these tests quick."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from jumar.errors import SetupError
from jumar.torch import build


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    """Sets the shell commands that CXX runs, with $2 as the output; gives a function that counts its runs."""
    program, runs = tmp_path / "my c++", tmp_path / "runs"
    monkeypatch.setenv("JUMAR_CACHE_DIR", str(tmp_path / "my cache"))
    monkeypatch.setenv("CXX", str(program))

    def install(body='sleep 0.1; echo library > "$2"'):
        program.write_text(
            f'#!/bin/sh\necho >> {shlex.quote(str(runs))}\nuntil [ "$1" = -o ]; do shift; done\n{body}\n'
        )
        program.chmod(0o755)
        return lambda: len(runs.read_text())

    return install


def test_concurrent_users_compile_once(compiler):
    runs = compiler()
    with ThreadPoolExecutor(4) as pool:
        (entry,) = set(pool.map(lambda _: build.library(), range(4)))
    assert entry.read_bytes().startswith(b"library") and runs() == 1


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: b"L" + data[1:]])
def test_a_damaged_entry_is_rebuilt(compiler, damage):
    runs, entry = compiler(), build.library()
    whole = entry.read_bytes()
    entry.write_bytes(damage(whole))
    assert build.library().read_bytes() == whole and runs() == 2


def test_a_cached_entry_needs_no_compiler(compiler, monkeypatch):
    compiler()
    entry = build.library()
    monkeypatch.setenv("CXX", "/no/such/compiler")
    assert build.library() == entry


def test_a_failed_compile_gives_its_first_error_and_caches_nothing(compiler):
    compiler('echo part > "$2"; echo "x.h:1: error: too old" >&2; exit 1')
    with pytest.raises(SetupError, match=r"error: too old.*C\+\+20"):
        build.library()
    assert not build.is_built()


def test_an_unusable_cache_folder_names_the_variable(compiler, tmp_path):
    compiler()
    (tmp_path / "my cache").write_text("a file")
    with pytest.raises(SetupError, match="JUMAR_CACHE_DIR"):
        build.library()
