"""`jumar doctor`."""

import argparse
import os
import platform
import shutil
import subprocess
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from .. import activation, chips, config, requirements
from ..errors import SetupError

_DEVICE_TEST = """
import jumar
try:
    jumar.enable()
    import torch
except jumar.errors.SetupError as error:
    raise SystemExit(str(error))
assert (torch.arange(4, device="npu") * 2).tolist() == [0, 2, 4, 6]
"""


class _Note(str):
    """A finding that needs no action to use Jumar, but that the user should know."""


def add_command(commands: Any) -> None:
    parser = commands.add_parser("doctor", help="check the installation, and say how to fix it")
    parser.set_defaults(command=_report)


def jumar_version() -> str:
    return _installed_version("jumar") or "(not installed)"


def _installed_version(distribution: str) -> str | None:
    import importlib.metadata  # Slow to import, and `jumar run` does not need it.

    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return None


def _jumar() -> str:
    return f"{jumar_version()} on Python {platform.python_version()}, {platform.system()} {platform.machine()}"


def _settings() -> str:
    activation.check_settings()
    return f"{config.devices()} x {chips.current().name}, cache in {config.cache_dir()}"


def _torch() -> str:
    requirements.check_torch()
    return requirements.TORCH.version()


def _triton() -> str:
    requirements.check_triton()
    version = requirements.TRITON.version()
    if _installed_version("triton-ascend"):
        return _Note(
            f"{version}, but pip also lists triton-ascend, and upgrading or removing that will damage Triton. "
            f"Run: pip uninstall -y triton-ascend triton && {requirements.TRITON.install_command()}"
        )
    return version


def _llvmlite() -> str:
    if version := _installed_version("llvmlite"):
        return version
    raise SetupError("not installed. Reinstall Jumar with its dependencies")


def _compiler() -> str:
    command = requirements.cxx_compiler()
    result = subprocess.run([*command, "--version"], capture_output=True, text=True, errors="replace", check=False)
    if result.returncode != 0:
        raise SetupError(f"`{command[0]} --version` fails. Set CXX to a working C++20 compiler")
    return result.stdout.partition("\n")[0]


def _vendor_torch_npu() -> str:
    spec = PathFinder.find_spec("torch_npu")
    if spec is None or spec.origin is None:
        return "Jumar's own"
    return _Note(
        f"the vendor's is installed in {Path(spec.origin).parent}. `jumar run` and `pytest --jumar` hide it; call "
        "jumar.enable() before importing torch. Without CANN it breaks a plain `import torch`; "
        "to remove it run: pip uninstall torch_npu"
    )


def _cann() -> str:
    places = [os.environ.get(name) for name in ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")]
    places += ["/usr/local/Ascend/ascend-toolkit/latest", "/usr/local/Ascend/cann"]
    if found := next((place for place in places if place and os.path.isdir(place)), shutil.which("npu-smi")):
        return _Note(f"found ({found}). `npu` is the virtual device, except under --engine cann")
    return "not found, and not needed"


def _device() -> str:
    result = subprocess.run(
        [sys.executable, "-c", _DEVICE_TEST], capture_output=True, text=True, errors="replace", check=False
    )
    if result.returncode != 0:
        raise SetupError(result.stderr.strip() or f"the test ended with status {result.returncode}")
    return "works"


_CHECKS: dict[str, Callable[[], str]] = {
    "jumar": _jumar,
    "settings": _settings,
    "torch": _torch,
    "triton": _triton,
    "llvmlite": _llvmlite,
    "C++ compiler": _compiler,
    "torch_npu": _vendor_torch_npu,
    "CANN": _cann,
}


def _show(name: str, check: Callable[[], str]) -> bool:
    try:
        text = check()
        verdict = "note" if isinstance(text, _Note) else "ok"
    except SetupError as error:
        text, verdict = str(error), "FAIL"
    print(f"{verdict:<5}{name:<14}{text}", flush=True)
    return verdict != "FAIL"


def _report(_options: argparse.Namespace) -> int:
    passed = [_show(name, check) for name, check in _CHECKS.items()]
    return 0 if all(passed) and _show("npu device", _device) else 1
