"""Whether the vendor's compiler really accepted a kernel. It writes a final module for some that cannot be linked."""

import functools
import mmap
import re
from pathlib import Path

from ..chips import Chip
from . import locations, vendor

_UNLOWERED = re.compile(
    r'^.*"((?:hivm\.hir\.(?:v\w+|load|store|copy)|(?:hfusion|linalg)\.\w+|memref\.alloc))"\(.*$', re.M
)
_DECLARED = re.compile(r'sym_name = "(\w+)", sym_visibility = "private"\}> \(\{\n\s*\}\)')
_DIAGNOSTIC = re.compile(r"^(.*?)(?:error: |LLVM ERROR: )(.*)$", re.MULTILINE)
_BOILERPLATE = re.compile(r"Failed to run|External hivmc run fails")

Cause = tuple[str, tuple[str, int] | None]


@functools.cache
def _has_routine(name: str, libraries: tuple[Path, ...]) -> bool:
    # A bitcode file's names stand in one table without separators, so the next one starts where this one ends.
    symbol = re.compile(
        rb"_mlir_ciface_%s(?:_mlir|_Z|__|llvm\.|[^a-z0-9_])" % name.removeprefix("_mlir_ciface_").encode()
    )
    for library in libraries:
        with library.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if symbol.search(content):
                return True
    return False


def objection(log: str) -> Cause:
    """The reason in the output of a run that gave no final module, and its place."""
    for place, message in _DIAGNOSTIC.findall(log):
        if not _BOILERPLATE.search(message):
            return message[:300], locations.first(place)
    return "it gives no reason", None


def flaw(hivm: str, chip: Chip) -> Cause | None:
    """What would stop the last stage, and its place."""
    if "hacc.entry" not in hivm:
        return "its output has no entry point", None
    if left := _UNLOWERED.search(hivm):
        return f"it has no instruction for {left[1]} on these types", locations.first(left[0], locations.aliases(hivm))
    libraries = tuple(sorted((vendor.home() / "lib").glob("*.c310.bc" if chip.is_950 else "*.ai[cv].bc")))
    for name in _DECLARED.findall(hivm):
        call = re.search(rf"callee = @{name}\b.*", hivm)
        # The shmem library is not in the wheel; it is linked with the last stage.
        if call and not re.match("(_mlir_ciface_)?aclshmem", name) and not _has_routine(name, libraries):
            return f"its library has no routine {name}", locations.first(call[0], locations.aliases(hivm))
    return None
