"""`jumar compile`."""

import json
import sys
from pathlib import Path

from kit import run, write_script

from .kernels import A5

ROOT = Path(__file__).parents[2]

PROGRAM = """
    @triton.jit
    def double(x, N: tl.constexpr):
        i = tl.arange(0, N)
        tl.store(x + i, tl.load(x + i) * 2)

    x = torch.ones(65536).npu()
    tuned = triton.autotune([triton.Config({"N": 32768 * 4}), triton.Config({"N": 64})], [])(double)
    tuned[(1,)](torch.zeros(32768 * 4).npu())
    double[(1,)](x, 1024)
"""


def jumar_compile(out, *words):
    main = "import sys, jumar.cli; sys.exit(jumar.cli.main())"
    done = run([sys.executable, "-c", main, "compile", "--out", out, *words])
    report = out / "report.json"
    return done, json.loads(report.read_text()) if report.exists() else None


def test_it_writes_every_stage_and_fails_on_what_the_chip_cannot_take(tmp_path):
    folder = tmp_path / 'a "quoted" földer'
    folder.mkdir()
    more = "    double[(1,)](x, 65536)\n    double[(1,)](x.double(), 16)\n    print('ran', x[0].item())\n"
    script = write_script(folder, PROGRAM + more)
    done, report = jumar_compile(folder / "out", script)
    assert done.returncode == 1 and "ran 4.0" in done.stdout, done.stderr
    assert report["version"] == 1
    assert [entry["verdict"] for entry in report["kernels"]] == ["passed_over", "ok", "ok", "overflow", "refused"]
    good, large = report["kernels"][2:4]
    assert [file.partition(".")[2] for file in good["files"]] == ["ttir", "jir", "linalg.mlir", "hivm.mlir"]
    assert all("double" in (folder / "out" / file).read_text() for file in good["files"])
    assert f"ok, UB {good['ub_bytes']:,} of 196,608" in done.stdout and good["ub_bytes"] >= 4096
    assert (large["required_bytes"], large["tiles"][0]["file"]) == (262144, str(script))
    assert large["message"] in done.stdout and "no device binary" in done.stdout


def test_it_passes_on_the_programs_status_and_refuses_bad_settings(tmp_path):
    done, report = jumar_compile(tmp_path, "-c", "raise SystemExit(3)")
    assert (done.returncode, report["kernels"]) == (3, [])
    for words, message in ((["--soc", "Ascend310P3"], "choose one of"), (["--out", tmp_path / "report.json"], "write")):
        done, _ = jumar_compile(tmp_path, *words, "-c", "pass")
        assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


SPEED_AND_REPORTED = """
    import sys

    import pytest

    sys.path.insert(0, f"{sys.argv[1]}/benchmarks")
    import engines
    import speed

    speed.eager_and_compiled = lambda *_: {}
    for name in engines.CASES:
        getattr(speed, name)()[0]()
    sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", f"{sys.argv[1]}/tests/cases"]))
"""


def test_a_950_takes_the_benchmarks_kernels_and_the_reported_cases(tmp_path):
    done, report = jumar_compile(tmp_path, "--soc", A5, write_script(tmp_path, SPEED_AND_REPORTED), ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    assert [(entry["soc"], entry["verdict"]) for entry in report["kernels"]] == [(A5, "ok")] * 22
