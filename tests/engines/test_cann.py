"""`--engine cann` and `jumar compare`, end to end against stand-ins for CANN's runtime, hivmc and torch_npu."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from kit import jumar_run, run

import jumar
from jumar import requirements
from jumar.engines import comparison

STANDIN = Path(__file__).parent / "standin"
PROGRAM = STANDIN / "program.py"

pytestmark = pytest.mark.usefixtures("vendor")


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    """The environment of a host with an NPU. Its torch_npu is Jumar's own, installed as the vendor's would be."""
    folder = tmp_path_factory.mktemp("a host")
    (folder / "torch_npu").symlink_to(Path(jumar.__file__).parent / "compat" / "torch_npu")
    library = folder / "libruntime.so"
    compiler = requirements.cxx_compiler()
    subprocess.run([*compiler, "-shared", "-fPIC", STANDIN / "runtime.cpp", "-o", library], check=True)
    inherited = {name: value for name, value in os.environ.items() if name not in ("JUMAR_ACTIVE", "JUMAR_SOC")}
    return inherited | {
        "JUMAR_CANN_RUNTIME": str(library),
        "PATH": f"{STANDIN}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(folder),
    }


def compare(*words, **options):
    return run([sys.executable, "-m", "jumar", "compare", *map(str, words)], **options)


def test_launches_reach_the_runtime_as_the_abi_says(host):
    done = run(jumar_run("--engine", "cann", PROGRAM), env=host)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["right"] == [True] * 5
    assert seen["soc"] == "Ascend910B4"
    assert seen["torch_npu"].startswith(host["PYTHONPATH"])
    assert seen["stream"] != 0
    launches = [
        (it["device"], it["stream"], it["blocks"], it["workspace"] > 0, it["locks"] > 0) for it in seen["launches"]
    ]
    assert launches == [
        (0, 0, 8, False, False),
        (1, seen["stream"], 8, False, False),
        (0, 0, 3, True, False),
        (0, 0, 5, False, True),
    ]


def test_compare_reports_agreement(host, tmp_path):
    done = compare(PROGRAM, env=host, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads((tmp_path / "jumar-comparison.json").read_text())
    assert (report["version"], report["soc"], report["status"]) == (1, "Ascend910B4", 0)
    verdicts = [(launch["kernel"], launch["verdict"]) for launch in report["launches"]]
    assert verdicts == [(name, "agree") for name in ("affine", "affine", "product_plus_one", "set_bits")]


def test_compare_finds_a_chip_that_differs(host, tmp_path):
    done = compare("--json", tmp_path / "my report.json", PROGRAM, "faulty", env=host)
    assert done.returncode == 1, done.stderr
    assert "affine: differ" in done.stderr
    (launch,) = json.loads((tmp_path / "my report.json").read_text())["launches"]
    found = [(it["name"], it["elements"], it["beyond_tolerance"], it["max_abs_error"]) for it in launch["tensors"]]
    assert found == [("x", 100, 0, 0), ("out", 120, 1, 1)]


@pytest.mark.parametrize(
    ("chip", "machine", "beyond"),
    [
        ([1.0, 2.0], [1.00001, 2.0], 0),
        ([1.0, 2.0], [1.01, 2.0], 1),
        ([1e-7, 8.0], [-1e-7, 8.0], 0),
        ([float("nan"), 0.0], [-float("nan"), -0.0], 0),
        ([float("nan"), 1.0], [1.0, float("inf")], 2),
        ([2**60, 5], [2**60 + 1, 5], 1),
    ],
)
def test_what_counts_as_a_difference(chip, machine, beyond):
    chip, machine = torch.tensor(chip), torch.tensor(machine)
    found = comparison.difference(chip.view(torch.uint8), machine.view(torch.uint8), chip.dtype)
    assert found["beyond_tolerance"] == beyond
    json.dumps(found, allow_nan=False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"JUMAR_CANN_RUNTIME": "/nowhere/libruntime.so"}, "needs an NPU and CANN's runtime"),
        ({"JUMAR_CANN_RUNTIME": "libm.so.6"}, "lacks rtGetSocVersion"),
        ({"JUMAR_SOC": "Ascend910B2"}, "this host has an Ascend910B4"),
        ({"STANDIN_SOC": "Ascend310P3"}, "this host has an Ascend310P3"),
        ({"PYTHONPATH": ""}, "torch_npu, which is not installed"),
        ({"PATH": os.defpath}, "hivmc"),
        ({"JUMAR_ENGINE": "machine", "JUMAR_SOC": "Ascend950PR_9579"}, "runs code for the 910B and A3"),
        ({"JUMAR_ENGINE": "npu"}, "choose one of host, machine, cann"),
    ],
)
def test_a_host_that_cannot_launch_is_told_so_at_once(host, change, message):
    done = run(jumar_run("-c", "print('ran')"), env=host | {"JUMAR_ENGINE": "cann"} | change)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
