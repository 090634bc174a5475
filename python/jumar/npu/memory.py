"""On-chip memory as the vendor's compiler planned it: what a kernel uses, and what fills one that overflows."""

import json
import math
import re
from typing import NamedTuple

from ..chips import Chip
from . import locations, vendor
from .errors import Tile

SPACES = {"ub": "UB", "cbuf": "L1", "cc": "L0C"}
MOST_TILES = 8

_OVERFLOW = re.compile(r"\b(ub|cbuf|cc) overflow, requires (\d+) bits while (\d+) bits available")
_BUFFER = re.compile(r"memref<((?:\d+x)*)([a-z]+(\d+)\w*)(?:, strided<.*?>)?, #hivm\.address_space<(\w+)>>")
_CONSTANT = re.compile(r'(%\d+) = "(?:arith|llvm\.mlir)\.constant"\(\) <\{value = (\d+) : i64\}>')
_PLACED = re.compile(r'"hivm\.hir\.pointer_cast"\(([^)]*)\).*-> (memref<.*)')
_ALLOCATED = re.compile(r'(%\w+) = "memref\.alloc"')


class Usage(NamedTuple):
    """Bytes of one core, up to the end of the highest buffer. The planner spreads out when it has room.

    L0A and L0B are not planned: the matrix routine fills them in slices.
    """

    ub: int
    l1: int
    l0c: int


class Excess(NamedTuple):
    space: str  # as the vendor calls it
    required: int
    limit: int


class _Buffer(NamedTuple):
    space: str
    tile: Tile
    first: int
    last: int

    def outlives(self, made: "_Buffer") -> bool:
        """Whether it is live once `made` is. A result may take the place of an operand that it ends."""
        return self is made or self.first <= made.first < self.last


def _measure(text: str) -> tuple[str, int, str] | None:
    """The space, the bytes and the shape of the first memref type in `text`."""
    if not (found := _BUFFER.search(text)):
        return None
    count = math.prod(int(extent) for extent in found[1].split("x")[:-1])
    return found[4], (count * int(found[3]) + 255) // 256 * 32, found[1] + found[2]


def usage(hivm: str) -> Usage:
    ends = dict.fromkeys(SPACES, 0)
    for function in hivm.split('"func.func"'):
        constants = dict(_CONSTANT.findall(function))
        for operands, result in _PLACED.findall(function):
            if (measured := _measure(result)) and measured[0] in ends:
                starts = [int(constants[name]) for name in operands.split(", ") if name in constants]
                ends[measured[0]] = max(ends[measured[0]], max(starts, default=0) + measured[1])
    return Usage(*ends.values())


def excess(log: str) -> Excess | None:
    """The compiler retries with fewer buffers, so the least need that it reports is the one that counts."""
    found = [Excess(space, -(-int(need) // 8), int(limit) // 8) for space, need, limit in _OVERFLOW.findall(log)]
    return min((one for one in found if one.space == found[0].space), default=None)


def _reported(report: str) -> list[_Buffer]:
    buffers = []
    for record in json.loads(report)["Record"]:
        for entry in record["memory_info_array"]:
            if measured := _measure(entry["buffer"]):
                file, line = locations.first(entry["source_location"]) or ("", 0)
                tile = Tile(-(-entry["extent"] // 8), measured[2], file, line)
                buffers.append(_Buffer(measured[0], tile, entry["life_time_in_ir"][0], entry["life_time_in_ir"][-1]))
    return buffers


def _dumped(dump: str) -> list[_Buffer]:
    """A buffer of the module before planning lives from the first to the last line that uses it or a view of it."""
    known = locations.aliases(dump)
    buffers: list[_Buffer] = []
    owners: dict[str, int] = {}
    for number, text in enumerate(dump.splitlines()):
        if '"func.func"' in text:
            owners = {}
        names = re.findall(r"%\w+", text)
        if (made := _ALLOCATED.search(text)) and (measured := _measure(text)):
            owners[made[1]] = len(buffers)
            tile = Tile(measured[1], measured[2], *(locations.first(text, known) or ("", 0)))
            buffers.append(_Buffer(measured[0], tile, 0, 0))
        elif used := [owners[name] for name in names if name in owners]:
            if '= "memref.' in text and "-> memref<" in text:
                owners[names[0]] = used[0]
                continue
            for index in used:
                buffers[index] = buffers[index]._replace(first=buffers[index].first or number, last=number)
    return buffers


def largest_tiles(run: vendor.Run, chip: Chip, multibuffer: bool, space: str) -> tuple[Tile, ...]:
    """The largest of the buffers that are live where `space` is fullest."""
    try:
        groups = [_reported(report) for report in run.memory_reports]
    except (ValueError, LookupError):
        groups = []
    if not any(buffer.space == space for group in groups for buffer in group):
        flags = ("--mlir-print-ir-after-failure", "--mlir-print-debuginfo", "--enable-tuning-mode=true")
        groups = [_dumped(vendor.run(run.linalg, chip, multibuffer, more=flags).log)]
    moments = (
        [other.tile for other in group if other.space == space and other.outlives(buffer)]
        for group in groups
        for buffer in group
    )
    fullest = max(moments, key=lambda tiles: sum(tile.bytes for tile in tiles), default=[])
    return tuple(sorted(fullest, key=lambda tile: (-tile.bytes, tile.line))[:MOST_TILES])
