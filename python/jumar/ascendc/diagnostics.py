"""Short messages at the user's line, from the compiler's long ones."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import CompileError
from . import sources

INCLUDE = Path(__file__).parent.parent / "native" / "include"
_SHOWN = 4
_LONGEST = 300

_LINE = re.compile(r"(?:\s*(?:In file included )?from )?(.+?):(\d+)(?::\d+)?[:,]\s*(.*)")
# GCC refuses these by default. The vendor's compiler is a Clang, which does not.
_TOLERATED = re.compile(r"changes meaning of|extra qualification|'constexpr' needed for in-class")
_NOISE = [
    (r"jumar::NarrowFloat<jumar::HalfFormat>|jumar::Half", "half"),
    (r"jumar::NarrowFloat<jumar::BrainFormat>|jumar::BFloat16", "bfloat16_t"),
    (
        r" \{aka '[^']*'\}| \[-[fW][\w=+-]+\]|static assertion failed: |(?<=[(<' ])AscendC::(?=\w)|(?<=[\w>])&(?=[,)])",
        "",
    ),
]
_HINTS = {
    r"'DTYPE_\w+'": "DTYPE_<NAME> exists only for the inputs and outputs that the operator declares",
    r"'(exp|log|log1p|sqrt|tanh|pow|fabs|fmax|fmin|erf|sin|cos|floor|ceil)f?' was not declared": (
        "a kernel has no C maths library, apart from sqrt, abs, min and max; use the vector functions"
    ),
    r"'(TopK\w*|Pad|Ascend\w*[Qq]uant|LocalMemAllocator|ListTensorDesc|GetMMConfig|SetQuant\w+|SetFmatrix|Hccl)'": (
        "the vendor's library has this, and Jumar does not"
    ),
    r"'Subs'": "this chip has no Subs: use Adds with the negated scalar",
    r"'Divs'": "this chip has no Divs: use Muls with the reciprocal",
    r"'Neg'": "this chip has no Neg: use Muls with -1",
    r"call to '(Add|Sub|Mul|Div|Max|Min)\(LocalTensor<\w+>, LocalTensor<\w+>, (?!(const )?LocalTensor)": (
        "it takes two tensors; for a scalar there are Adds, Muls, Maxs and Mins"
    ),
    r"call to '(Adds|Muls|Maxs|Mins|Duplicate|LeakyRelu)\(": "the scalar must have exactly the tensor's element type",
    r"call to 'Reduce(Sum|Max|Min)[(<]": "it takes a destination, a source, a work tensor and a count",
    r"'(RpSort16|MrgSort4|Proposal(Concat|Extract))'": "that is for chips before the 910B",
}


class Problem(NamedTuple):
    file: str
    line: int
    cause: str


def is_users(file: str) -> bool:
    return not (
        file.startswith((str(INCLUDE), "<", "/usr/include/", "/usr/lib/"))
        or re.search(r"/include/c\+\+/|/lib/gcc/|/sysroot/", file)
    )


def refuse(problems: Sequence[Problem]) -> CompileError:
    lines = []
    by_place = list({problem[:2]: problem for problem in reversed(problems)}.values())
    for file, line, cause in sorted(by_place, key=problems.index)[:_SHOWN]:
        lines.append(f"{file}:{line}: {cause}")
        with contextlib.suppress(CompileError, IndexError):
            lines.append("    " + sources.read(Path(file)).split("\n")[line - 1].strip()[:_LONGEST])
    return CompileError("\n".join(lines))


def _shorten(cause: str) -> str:
    for pattern, plain in _NOISE:
        cause = re.sub(pattern, plain, cause)
    if "RegisteredTilingData" in cause:
        return (
            "GET_TILING_DATA needs a tiling structure: REGISTER_TILING_DATA_CLASS in op_host, or "
            "REGISTER_TILING_DEFAULT"
        )
    hint = next((f" ({text})" for pattern, text in _HINTS.items() if re.search(pattern, cause)), "")
    return (cause if len(cause) <= _LONGEST else cause[:_LONGEST] + "...") + hint


def problems_in(output: str, main: Path) -> list[Problem]:
    """The errors in GCC's output. One in a header of ours or of the system goes to the user's line that led there."""
    problems, led_from = [], None
    for line in output.splitlines():
        if (found := _LINE.fullmatch(line)) is None:
            if ": In " in line:
                led_from = None
            continue
        file, number, text = found[1], int(found[2]), found[3]
        kind, _, cause = text.partition(": ")
        if kind in ("error", "fatal error") or (text.endswith("[-fpermissive]") and not _TOLERATED.search(cause)):
            problems.append(
                Problem(*((file, number) if is_users(file) else led_from or (str(main), 1)), _shorten(cause))
            )
        elif is_users(file) and kind not in ("note", "warning") and (led_from is None or text == ""):
            led_from = (file, number)
    return problems
