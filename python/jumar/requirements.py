"""What Jumar needs of the machine. Packages are inspected without importing them, since a wrong one may not import."""

import importlib.util
import os
import re
import shlex
import shutil
from pathlib import Path
from typing import NamedTuple

from .errors import SetupError


class Package(NamedTuple):
    name: str
    version_file: str
    oldest: tuple[int, int]
    newest: tuple[int, int]

    def folder(self) -> Path:
        spec = importlib.util.find_spec(self.name)
        if spec is None or spec.origin is None:
            raise SetupError(f"{self.name} is not installed. Run: {self.install_command()}")
        return Path(spec.origin).parent

    def version(self) -> str:
        try:
            text = (self.folder() / self.version_file).read_text(encoding="utf-8", errors="replace")
        except OSError:
            text = ""
        found = re.search(r"""^__version__\s*=\s*['"]([^'"]+)""", text, re.MULTILINE)
        return found[1] if found else "of an unknown version"

    def install_command(self) -> str:
        (major, minor), (last_major, last_minor) = self.oldest, self.newest
        return f"pip install '{self.name}>={major}.{minor},<{last_major}.{last_minor + 1}'"

    def check_version(self) -> None:
        version = self.version()
        numbers = re.match(r"(\d+)\.(\d+)", version)
        if not numbers or not self.oldest <= (int(numbers[1]), int(numbers[2])) <= self.newest:
            oldest, newest = (".".join(map(str, limit)) for limit in (self.oldest, self.newest))
            raise SetupError(
                f"{self.name} {version} (in {self.folder()}) is not supported: Jumar needs {oldest} to {newest}. "
                f"Run: {self.install_command()}"
            )


TORCH = Package("torch", "version.py", (2, 10), (2, 16))
TRITON = Package("triton", "__init__.py", (3, 6), (3, 9))


def check_torch() -> None:
    TORCH.check_version()


def check_triton() -> None:
    if (TRITON.folder() / "backends" / "ascend" / "compiler.py").exists():
        raise SetupError(
            f"the triton-ascend fork has overwritten Triton in {TRITON.folder()}, and Jumar needs the stock one. "
            f"Run: pip uninstall -y triton-ascend triton && {TRITON.install_command()}"
        )
    TRITON.check_version()


def cxx_compiler() -> list[str]:
    """The command of the C++ compiler: CXX if set, else the first usual name on PATH."""
    if chosen := os.environ.get("CXX", "").strip():
        try:
            command = [chosen] if shutil.which(chosen) else shlex.split(chosen)
        except ValueError:
            command = [chosen]
        if not shutil.which(command[0]):
            raise SetupError(f"CXX is {chosen!r}, which is not a program. Set it to a C++20 compiler, or unset it")
        return command
    for name in ("g++", "c++", "clang++"):
        if found := shutil.which(name):
            return [found]
    raise SetupError(
        "no C++ compiler was found, and Jumar needs one to build the npu device for this version of torch. "
        "Install g++ 11 or later (apt install g++, or dnf install gcc-c++), or set CXX"
    )
