"""jumar run."""

import signal

import pytest

from .commands import TRITON_FORK, jumar, output, write

SHOW = "import sys, jumar; print(jumar.is_enabled(), __name__, sys.argv[1:])"


@pytest.mark.parametrize("arguments", [[], ["--soc", "x", "-h"], ["a b", "--", "-m", "$HOME", "--"], ["-c", ""]])
@pytest.mark.parametrize("target", [["my script.py"], ["--", "my script.py"], ["-m", "module"], ["-c", SHOW]])
def test_arguments_reach_the_program_untouched(tmp_path, target, arguments):
    write(tmp_path, {"module.py": SHOW})
    (tmp_path / "my script.py").write_bytes(f"\ufeff# a note\r\n{SHOW}\r\n".encode())
    assert output(jumar("run", "--devices=2", *target, *arguments, cwd=tmp_path)) == f"True __main__ {arguments}"


@pytest.mark.parametrize(
    ("code", "status"),
    [("raise SystemExit(7)", 7), ("1 / 0", 1), ("import os; os.kill(os.getpid(), 15)", -signal.SIGTERM)],
)
def test_the_programs_end_is_passed_on(code, status):
    assert jumar("run", "-c", code).returncode == status


def test_options_win_over_variables_and_reach_a_spawned_child(tmp_path):
    program = """
import multiprocessing

def child():
    import torch
    print(torch.npu.get_device_name(), torch.npu.device_count(), torch.get_num_threads(), torch.ones(1).npu(2).device)

if __name__ == "__main__":
    multiprocessing.get_context("spawn").Process(target=child).start()
"""
    script = write(tmp_path, {"main.py": program}) / "main.py"
    result = jumar("run", "--soc", "Ascend910B4", "--threads", "3", script, JUMAR_DEVICES=3, JUMAR_SOC="Ascend910B1")
    assert output(result) == "Ascend910B4 3 3 npu:2"


def test_an_existing_sitecustomize_still_runs(tmp_path):
    write(tmp_path, {"sitecustomize.py": "mine = True"})
    code = "import sitecustomize, jumar; print(sitecustomize.mine, jumar.is_enabled())"
    assert output(jumar("run", "-c", code, path=tmp_path)) == "True True"


def assert_one_message(result, *parts):
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.stderr
    assert [part for part in parts if part not in result.stderr] == []


@pytest.mark.parametrize(
    ("arguments", "parts"),
    [
        ([], ["nothing to run"]),
        (["-m"], ["nothing to run"]),
        (["absent.py"], ["absent.py", "no such file"]),
        (["--soc", "H100", "-c", "print()"], ["H100", "Ascend910B2"]),
        (["--devices", "0", "-c", "print()"], ["DEVICES", "1 to 64"]),
        (["--threads", "many", "-c", "print()"], ["THREADS", "many"]),
    ],
)
def test_bad_arguments(arguments, parts):
    assert_one_message(jumar("run", *arguments), *parts)


@pytest.mark.parametrize(
    ("files", "parts"),
    [
        (
            {"torch/__init__.py": "", "torch/version.py": "__version__ = '2.9.1'"},
            ["torch 2.9.1", "2.10 to 2.16", "pip"],
        ),
        ({"torch/__init__.py": "", "torch/version.py": "__version__ = '2.17.0a0'"}, ["torch 2.17.0a0", "2.10 to 2.16"]),
        ({"triton/__init__.py": "__version__ = '3.5.1'"}, ["triton 3.5.1", "3.6 to 3.9", "pip"]),
        ({"triton/__init__.py": "__version__ = '3.10.0'"}, ["triton 3.10.0", "3.6 to 3.9"]),
        (TRITON_FORK, ["triton-ascend", "pip uninstall"]),
    ],
)
def test_unsupported_packages(tmp_path, files, parts):
    assert_one_message(jumar("run", "-c", "print()", path=write(tmp_path, files)), *parts)


@pytest.mark.parametrize(("cxx", "part"), [("", "no C++ compiler was found"), ("absent++", "'absent++'")])
def test_a_missing_compiler(tmp_path, cxx, part):
    assert_one_message(jumar("run", "-c", "print()", PATH=tmp_path, CXX=cxx, JUMAR_CACHE_DIR=tmp_path), part)
