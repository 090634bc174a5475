"""Runs the vendor's compiler, from the `ascendnpu-ir` wheel."""

import contextlib
import hashlib
import importlib.util
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .. import config
from ..chips import Chip
from ..errors import SetupError

INPUT = "kernel.linalg.mlir"


@dataclass(frozen=True)
class Run:
    """What one run left. Its exit status says nothing, since it is 1 wherever CANN's last stage is missing."""

    linalg: str
    command: list[str]
    log: str
    failure: str | None  # how it crashed or hung
    hivm: str | None  # appears only on acceptance
    binary: bytes | None
    memory_reports: list[str]

    def keep(self) -> Path | None:
        """Saves what a report to the vendor needs. None if no folder can be written."""
        tag = hashlib.sha256(repr((self.linalg, self.command)).encode()).hexdigest()[:16]
        files = {INPUT: self.linalg, "command.sh": shlex.join(self.command) + "\n", "output.txt": self.log}
        for parent in (config.cache_dir(), Path(tempfile.gettempdir()) / f"jumar-{os.getuid()}"):
            with contextlib.suppress(OSError):
                folder = parent / "vendor-failures" / tag
                folder.mkdir(parents=True, exist_ok=True)
                for name, text in files.items():
                    (folder / name).write_text(text, encoding="utf-8")
                return folder
        return None


def installed() -> bool:
    return importlib.util.find_spec("ascendnpuir") is not None


def home() -> Path:
    spec = importlib.util.find_spec("ascendnpuir")
    if spec is None or spec.origin is None:
        raise SetupError(
            "compiling for an NPU needs the vendor's compiler, which is not installed; run: pip install "
            "'ascendnpu-ir==1.2.*' (the extra jumar[npu]). It has wheels for Python 3.10 to 3.13 on Linux"
        )
    return Path(spec.origin).parent


def program(chip: Chip) -> Path:
    return home() / "bin" / ("bishengir-compile-a5" if chip.is_950 else "bishengir-compile")


def _last_stage_name(chip: Chip) -> str:
    return "hivmc-a5" if chip.is_950 else "hivmc"


def last_stage(chip: Chip) -> str | None:
    """CANN's program that turns the final HIVM into a binary."""
    return shutil.which(_last_stage_name(chip))


def identity(chip: Chip) -> str:
    """Changes when the same input could compile to something else."""
    files = [Path(file) for file in (program(chip), last_stage(chip)) if file]
    return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _command(chip: Chip, multibuffer: bool) -> list[str]:
    """The switches are Triton-Ascend's defaults, so that the verdicts agree."""
    family = ["--disable-ffts"] if chip.is_950 else ["--enable-hivm-compile=true", "--enable-memory-display=true"]
    return [
        str(program(chip)),
        INPUT,
        f"--target={chip.name}",
        "--enable-hfusion-compile=true",
        "--enable-triton-kernel-compile=true",
        f"--enable-auto-multi-buffer={str(multibuffer).lower()}",
        *family,
        f"--enable-auto-bind-sub-block={str(not chip.is_950).lower()}",
        "--enable-debug-info",
        "--mlir-print-op-generic",
        "--mlir-disable-threading",
        "--save-temps=.",
        "-o",
        "kernel.o",
    ]


def _execute(command: list[str], folder: Path, path: str) -> tuple[str, str | None]:
    """The output, and how the program crashed or hung, if it did."""
    seconds = config.vendor_timeout()
    log = folder / "output.txt"
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                command,
                cwd=folder,
                env={**os.environ, "PATH": path, "TMPDIR": str(folder), "LLVM_DISABLE_SYMBOLIZATION": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise SetupError(f"cannot start the vendor's compiler: {error}; reinstall ascendnpu-ir") from None
        try:
            status = process.wait(seconds)
            failure = f"crashed ({signal.strsignal(-status)})" if status < 0 else None
        except subprocess.TimeoutExpired:
            failure = f"did not finish in {seconds} s (JUMAR_VENDOR_TIMEOUT)"
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
    return log.read_text(encoding="utf-8", errors="replace"), failure


def run(linalg: str, chip: Chip, multibuffer: bool, more: tuple[str, ...] = ()) -> Run:
    command = [*_command(chip, multibuffer), *more]
    with tempfile.TemporaryDirectory(prefix="jumar-npu-") as name:
        folder = Path(name)
        (folder / INPUT).write_text(linalg, encoding="utf-8")
        path = os.environ.get("PATH", os.defpath)
        if chip.is_950 and not last_stage(chip) and (nothing := shutil.which("true")):
            # This compiler starts over, five times, when its last stage fails. So it gets one that does nothing.
            (folder / _last_stage_name(chip)).symlink_to(nothing)
            path += os.pathsep + name
        log, failure = _execute(command, folder, path)
        hivm = folder / "module.hivm.opt.mlir"
        binaries = [file for file in (folder / "kernel.o", folder / "kernel_reloc.o") if file.exists()]
        return Run(
            linalg,
            command,
            log,
            failure,
            hivm.read_text(encoding="utf-8", errors="replace") if hivm.exists() else None,
            (binaries[0].read_bytes() or None) if binaries else None,
            [file.read_text(encoding="utf-8", errors="replace") for file in sorted(folder.glob("memory_info_*.json"))],
        )
