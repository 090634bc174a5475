"""The part of `jumar compile` that runs in the program: it builds each launched kernel and writes its stages."""

import hashlib
import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import config
from ..errors import CompileError
from ..triton import diagnostics, timing
from . import pipeline
from .compiled import must_fold
from .errors import Overflow, Refused


def _build(name: str, ttir: str, folded: bool, multibuffer: bool | None) -> dict[str, Any]:
    soc = config.soc()
    tag = hashlib.sha256(repr((ttir, soc, folded, multibuffer)).encode()).hexdigest()[:8]
    stem = "".join(c if c.isascii() and c.isalnum() else "_" for c in name[:100]) + "-" + tag
    entry: dict[str, Any] = {"kernel": name, "soc": soc, "stem": stem, "folded": folded}
    stages: dict[str, str | bytes | None] = {"ttir": ttir}
    try:
        printed = pipeline.print_linalg(ttir, soc, folded)
        stages |= {"jir": printed.jir, "linalg.mlir": printed.linalg}
        compiled = pipeline.compile(ttir, soc, folded=folded, multibuffer=multibuffer)
        stages |= {"hivm.mlir": compiled.hivm, "o": compiled.binary}
        entry |= {"verdict": "ok", "warnings": compiled.warnings}
        entry |= {f"{space}_bytes": used for space, used in compiled.usage._asdict().items()}
    except Overflow as error:
        entry |= {"verdict": "overflow", "message": str(error), "space": error.space}
        entry |= {"required_bytes": error.required, "limit_bytes": error.limit}
        entry["tiles"] = [tile._asdict() for tile in error.tiles]
    except CompileError as error:
        entry |= {"verdict": "refused" if isinstance(error, Refused) else "vendor_failure", "message": str(error)}
    files = {f"{stem}.{suffix}": content for suffix, content in stages.items() if content is not None}
    for file, content in files.items():
        Path(os.environ[config.COMPILE_OUT], file).write_bytes(
            content.encode() if isinstance(content, str) else content
        )
    return {**entry, "files": list(files)}


def recording(launch: Callable[..., None], name: str, ttir: str, multibuffer: bool | None) -> Callable[..., None]:
    """Wraps a kernel's launch. The kernel still runs if the chip cannot take it, so that one run reports them all."""
    built: dict[bool, dict[str, Any]] = {}
    noted: set[tuple[bool, bool]] = set()

    def record(x: int, y: int, z: int, arguments: tuple[Any, ...]) -> None:
        folded = must_fold((x, y, z))
        if folded not in built:
            built[folded] = _build(name, ttir, folded, multibuffer)
        entry = built[folded]
        # As on a chip, the autotuner passes over a configuration that overflows.
        skipped = timing.in_trial.get() and entry["verdict"] == "overflow"
        if (folded, skipped) not in noted:
            noted.add((folded, skipped))
            with open(os.environ[config.COMPILE_JOURNAL], "ab", buffering=0) as journal:
                journal.write(json.dumps({**entry, "verdict": "passed_over"} if skipped else entry).encode() + b"\n")
        if skipped:
            raise diagnostics.OnChipOverflow(entry["message"])
        launch(x, y, z, arguments)

    return record
