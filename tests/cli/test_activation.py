"""jumar.enable() and pytest --jumar."""

import pytest

from .commands import VENDOR_TORCH_NPU, jumar, output, python, write


def test_enabling_imports_nothing_heavy():
    code = "import sys, jumar; jumar.enable(); jumar.enable(); print({'torch', 'triton', 'numpy'} & set(sys.modules))"
    assert output(python("-c", code)) == "set()"


def test_nothing_changes_until_enable_which_may_come_late():
    code = """
import importlib.util, jumar, torch
print(hasattr(torch, "npu"), importlib.util.find_spec("torch_npu"))
jumar.enable()
print((torch.ones(2, device="npu") * 3).tolist())
"""
    assert output(python("-c", code)) == "False None\n[3.0, 3.0]"


@pytest.mark.parametrize("imports", ["torch, torch_npu", "torch_npu, torch"])
def test_an_installed_torch_npu_is_hidden(tmp_path, imports):
    code = f"import {imports}; print(torch.ones(1).npu().device, type(torch.__loader__).__name__)"
    assert output(jumar("run", "-c", code, path=write(tmp_path, VENDOR_TORCH_NPU))) == "npu:0 SourceFileLoader"


def test_a_loaded_torch_npu_is_reported(tmp_path):
    result = python("-c", "import torch_npu, jumar; jumar.enable()", path=write(tmp_path, {"torch_npu.py": ""}))
    assert "SetupError: the vendor's torch_npu is already loaded" in result.stderr


def test_an_unsupported_version_is_reported_at_every_import(tmp_path):
    code = """
import jumar
jumar.enable()
for _ in range(2):
    try:
        import triton
    except jumar.errors.SetupError as error:
        print(str(error).split(" (")[0])
"""
    write(tmp_path, {"triton/__init__.py": "__version__ = '3.2.0'"})
    assert output(python("-c", code, path=tmp_path)) == "triton 3.2.0\ntriton 3.2.0"


def test_stand_ins_for_modules_that_the_fork_lacks_give_way():
    code = """
import sys, types
for name in ("triton.experimental.gluon", "triton.experimental.gluon.language"):
    sys.modules[name] = types.ModuleType(name)
import triton
from triton.experimental.gluon import language
print(hasattr(language, "static_assert"))
"""
    assert output(jumar("run", "-c", code)) == "True"


def test_a_child_can_opt_out():
    child = "import jumar; print(jumar.is_enabled())"
    code = (
        f"import os, sys; os.environ['JUMAR_ACTIVE'] = '0'; os.execl(sys.executable, sys.executable, '-c', {child!r})"
    )
    assert output(jumar("run", "-c", code)) == "False"


SUITE = {
    "conftest.py": "from tbe.common.platform import get_soc_spec",
    "test_it.py": "import jumar\ndef test_it(): assert jumar.is_enabled()",
}


@pytest.mark.parametrize("options", [[], ["-n", "1"]])
def test_pytest_option_acts_before_conftest(tmp_path, options):
    result = python("-m", "pytest", "--jumar", "-W", "error", *options, cwd=write(tmp_path, SUITE))
    assert "1 passed" in output(result) and "jumar: 8 virtual Ascend910B2" in result.stdout


def test_pytest_without_the_option_is_left_alone(tmp_path):
    assert "No module named 'tbe'" in python("-m", "pytest", cwd=write(tmp_path, SUITE)).stderr


def test_pytest_reports_a_bad_setting_once(tmp_path):
    result = python("-m", "pytest", "--jumar", cwd=write(tmp_path, SUITE), JUMAR_SOC="H100")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert result.stderr.count("H100") == 1 and "Traceback" not in result.stderr
