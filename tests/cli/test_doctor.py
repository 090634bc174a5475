"""jumar doctor."""

import torch

from .commands import TRITON_FORK, VENDOR_TORCH_NPU, jumar, output, write


def findings(text):
    return {line[5:19].strip(): (line[:5].strip(), line[19:]) for line in text.splitlines()}


def test_a_working_installation_with_the_vendors_packages_beside_it(tmp_path):
    write(tmp_path, VENDOR_TORCH_NPU | {"triton_ascend-3.2.dist-info/METADATA": "Name: triton-ascend\nVersion: 3.2\n"})
    found = findings(output(jumar("doctor", path=tmp_path, ASCEND_HOME_PATH=tmp_path)))
    assert found["torch"] == ("ok", torch.__version__)
    assert found["npu device"] == ("ok", "works")
    assert [found[name][0] for name in ("triton", "torch_npu", "CANN")] == ["note"] * 3
    assert "pip uninstall torch_npu" in found["torch_npu"][1]


def test_every_fault_is_listed_with_its_fix(tmp_path):
    result = jumar("doctor", path=write(tmp_path, TRITON_FORK), PATH=tmp_path, CXX="", JUMAR_DEVICES="-1")
    failures = {name: text for name, (verdict, text) in findings(result.stdout).items() if verdict == "FAIL"}
    assert result.returncode == 1 and list(failures) == ["settings", "triton", "C++ compiler"]
    assert "pip uninstall -y triton-ascend" in failures["triton"] and "apt install g++" in failures["C++ compiler"]
