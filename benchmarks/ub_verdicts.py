"""Compares the on-chip memory verdicts on Jumar's lowering with those on Triton-Ascend 3.2's, in data/ub_verdicts.csv.

jumar run benchmarks/ub_verdicts.py [--every N] [--match TEXT]
"""

import argparse
import collections
import csv
from pathlib import Path

import triton
from data import ub_kernels
from triton.compiler import ASTSource

from jumar import npu
from jumar.errors import CompileError


def ttir_of(row: dict[str, str]) -> str:
    kernel = getattr(ub_kernels, row["kernel"])
    settings = dict(pair.split("=") for pair in row["params"].split(";"))
    types = ub_kernels.SIGNATURES[row["kernel"]].replace("T", settings.pop("T")).split()
    signature = dict(zip(kernel.arg_names, [*types, *["constexpr"] * len(settings)], strict=True))
    return triton.compile(ASTSource(kernel, signature, {name: int(size) for name, size in settings.items()})).asm[
        "ttir"
    ]


def verdict(row: dict[str, str]) -> tuple[str, object]:
    try:
        compiled = npu.compile(ttir_of(row), row["soc"], multibuffer=row["multibuffer"] == "1")
    except npu.Overflow as overflow:
        return "overflows", overflow.required
    except CompileError as error:
        return "fails", error
    return "warns" if compiled.warnings else "fits", compiled.usage.ub


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take each Nth row")
    parser.add_argument("--match", default="", metavar="TEXT", help="take the rows that hold this text")
    options = parser.parse_args()
    with (Path(__file__).parent / "data" / "ub_verdicts.csv").open(newline="") as table:
        rows = [row for row in csv.DictReader(table) if options.match in ",".join(row.values())][:: options.every]
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for row in rows:
        theirs = "fits" if row["verdict"].startswith("ok") else "fails" if row["verdict"] == "error" else "overflows"
        ours, detail = verdict(row)
        counts[theirs, ours] += 1
        if ours != theirs:
            print(*list(row.values())[:6], "| Jumar:", ours, detail, flush=True)
    for (theirs, ours), count in sorted(counts.items()):
        print(f"Triton-Ascend {theirs}, Jumar {ours}: {count}")


if __name__ == "__main__":
    main()
