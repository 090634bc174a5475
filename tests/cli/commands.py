"""Runs commands as a user would: from an environment in which Jumar is not active."""

import os
import subprocess
import sys
from pathlib import Path


def environment(path=None, **variables):
    inherited = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if Path(entry).name != "boot"]
    result = {name: value for name, value in os.environ.items() if not name.startswith(("JUMAR_ACTIVE", "PYTEST_"))}
    result["PYTHONPATH"] = os.pathsep.join(filter(None, [path and str(path), *inherited]))
    return result | {name: str(value) for name, value in variables.items()}


def python(*arguments, cwd=None, **variables):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(**variables), cwd=cwd, capture_output=True, text=True, timeout=300, check=False
    )


def jumar(*arguments, **options):
    return python("-m", "jumar", *arguments, **options)


def output(result):
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout.strip()


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


VENDOR_TORCH_NPU = {
    "torch_npu/__init__.py": "raise ImportError('libhccl.so: cannot open shared object file')",
    "torch_npu-2.9.dist-info/METADATA": "Name: torch_npu\nVersion: 2.9\n",
    "torch_npu-2.9.dist-info/entry_points.txt": "[torch.backends]\ntorch_npu = torch_npu:_autoload\n",
}
TRITON_FORK = {"triton/__init__.py": "__version__ = '3.6.0'", "triton/backends/ascend/compiler.py": ""}
