"""The driver, with shell scripts standing in for the vendor's programs where they must misbehave."""

import os
import sys

import pytest

from jumar import chips, npu
from jumar.errors import SetupError
from jumar.npu import acceptance, vendor

from .kernels import B2, adding


def script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    monkeypatch.setattr(vendor, "program", lambda _: tmp_path / "compiler")
    return lambda body: script(tmp_path / "compiler", body)


@pytest.mark.parametrize(("body", "words"), [("kill -SEGV $$", "crashed"), ("sleep 600", "did not finish in 1 s")])
def test_a_crash_or_a_hang_keeps_the_inputs(stand_in, monkeypatch, body, words):
    monkeypatch.setenv("JUMAR_VENDOR_TIMEOUT", "1")
    stand_in(f"echo last words; {body}")
    with pytest.raises(npu.VendorFailure, match=f"in kernel add: the vendor's compiler {words}") as caught:
        npu.compile(adding(64), B2)
    folder = caught.value.folder
    assert str(folder) in str(caught.value)
    assert "func.func" in (folder / vendor.INPUT).read_text()
    assert f"--target={B2}" in (folder / "command.sh").read_text()
    assert (folder / "output.txt").read_text() == "last words\n"


def test_a_rejection_gives_the_vendors_reason_at_the_users_line(stand_in):
    stand_in("""echo 'loc("a b.py":7:0): error: no such op'; exit 1""")
    with pytest.raises(npu.Refused, match=r"^a b\.py:7: in kernel add: .*no such op"):
        npu.compile(adding(64), B2)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("hacc.entry", "other", "no entry point"),
        ("vadd_1d_float", "vadd_1d_flo", "no routine vadd_1d_flo"),
        ('"memref.cast"', '"hivm.hir.vadd"', "no instruction for hivm.hir.vadd"),
    ],
)
def test_a_final_module_that_could_not_be_linked_is_not_accepted(old, new, words):
    hivm = npu.compile(adding(64), B2).hivm
    assert acceptance.flaw(hivm, chips.CHIPS[B2]) is None
    assert words in acceptance.flaw(hivm.replace(old, new), chips.CHIPS[B2])[0]


def test_the_last_stage_gives_the_binary_and_the_cache_keeps_it(tmp_path, monkeypatch):
    assert npu.compile(adding(64), B2).binary is None
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    script(tmp_path / "hivmc", "exit 1")
    with pytest.raises(npu.VendorFailure, match="got no binary"):
        npu.compile(adding(64), B2)
    script(tmp_path / "hivmc", r'for last; do :; done; [ "$last" = --version ] || printf "code\n\0" >"$last"')
    compiled = npu.compile(adding(64), B2)
    assert compiled.binary == b"code\n\0"
    monkeypatch.delattr(vendor, "run")
    assert npu.compile(adding(64), B2) == compiled


def test_without_the_wheel_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "ascendnpuir", None)
    with pytest.raises(SetupError, match=r"pip install 'ascendnpu-ir.*jumar\[npu\]"):
        npu.compile(adding(64), B2)
