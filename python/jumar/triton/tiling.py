"""Tile sizes for a kernel whose autotuner lists no configurations, read from how the kernel uses its constants.

A constant that strides a loop or is multiplied by a program id may have any size. Any other has to cover its axis,
whose extent is the argument that a mask compares its offsets with.
"""

import ast
import collections
from collections.abc import Iterable, Mapping
from typing import Any

import triton

from ..errors import CompileError

TILE_ELEMENTS = 8192
ROWS_PER_PROGRAM = 8
PROGRAM_ID = "program_id()"


def _callee(node: ast.AST) -> str | None:
    if not isinstance(node, ast.Call):
        return None
    return getattr(node.func, "attr", None) or getattr(node.func, "id", None)


def _mentioned(node: ast.AST) -> set[str]:
    """The names in an expression, leaving out what comes from memory."""
    if isinstance(node, ast.Name):
        return {node.id}
    if _callee(node) == "program_id":
        return {PROGRAM_ID}
    if _callee(node) == "load":
        return set()
    return set().union(*map(_mentioned, ast.iter_child_nodes(node)))


class Usage:
    """The part that each name plays in a kernel's index arithmetic."""

    def __init__(self, kernel: ast.AST) -> None:
        self._sources: dict[str, set[str]] = collections.defaultdict(set)
        self.tiles: set[str] = set()
        self.steps: set[str] = set()
        self.splits: set[str] = set()
        self.limits: dict[str, set[str]] = collections.defaultdict(set)
        nodes = list(ast.walk(kernel))
        for node in nodes:
            self._note_assignment(node)
        for node in nodes:
            self._note_use(node)

    def _note_assignment(self, node: ast.AST) -> None:
        if isinstance(node, ast.Assign):
            target, value = node.targets[0], node.value
        elif isinstance(node, ast.AnnAssign | ast.AugAssign) and node.value is not None:
            target, value = node.target, node.value
        elif isinstance(node, ast.For):
            target, value = node.target, node.iter
        else:
            return
        for name in _mentioned(target):
            self._sources[name] |= _mentioned(value)

    def _origins(self, node: ast.AST) -> set[str]:
        found, pending = set(), _mentioned(node)
        while pending:
            found |= pending
            pending = set().union(*(self._sources[name] for name in pending)) - found
        return found

    def _note_use(self, node: ast.AST) -> None:
        if isinstance(node, ast.Call) and _callee(node) == "arange":
            self.tiles |= self._origins(node)
        elif isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
            for step in node.iter.args[2:3]:
                self.steps |= self._origins(step)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
            for index, factor in ((node.left, node.right), (node.right, node.left)):
                if PROGRAM_ID in self._origins(index):
                    self.splits |= _mentioned(factor)
        elif isinstance(node, ast.BinOp) and isinstance(node.op, ast.FloorDiv):
            self.steps |= _mentioned(node.right)
        elif isinstance(node, ast.Call) and _callee(node) == "cdiv":
            self.steps |= _mentioned(node.args[-1])
        elif isinstance(node, ast.Compare):
            offsets, limit = node.left, node.comparators[0]
            if isinstance(node.ops[0], ast.Gt | ast.GtE):
                offsets, limit = limit, offsets
            for name in self._origins(offsets):
                self.limits[name] |= self._origins(limit)


def choose(kernel: Any, missing: Iterable[str], given: Mapping[str, Any]) -> dict[str, int]:
    """Sizes for those of the `missing` constants that are sizes. Those that may be anything are powers of two."""
    usage = Usage(kernel.parse())
    free = usage.steps | usage.splits
    names = [name for name in missing if name in free or name in usage.tiles or usage.limits[name]]
    axes = {name: {limit for limit in usage.limits[name] if type(given.get(limit)) is int} for name in names}
    extents = {name: max([1, *(given[limit] for limit in axes[name])]) for name in names if axes[name]}
    sizes: dict[str, int] = {}
    budget = TILE_ELEMENTS
    # Whole axes first, then loop steps from the last declared, and last the shares of a program, which hold the steps.
    for name in sorted(reversed(names), key=lambda name: (name in free, name in usage.splits, name not in usage.tiles)):
        if name not in free:
            if name not in extents:
                raise CompileError(
                    f"{kernel.fn.__code__.co_filename}:{kernel.fn.__code__.co_firstlineno}: kernel "
                    f"`{kernel.__name__}`: cannot choose `{name}`, since no mask compares its offsets with an integer "
                    "argument. Pass it at the launch, or list configs"
                )
            size = extents[name] if name in usage.tiles else triton.next_power_of_2(extents[name])
        else:
            wanted = max(budget, 1) if name in usage.tiles else ROWS_PER_PROGRAM
            size = min(1 << (wanted.bit_length() - 1), triton.next_power_of_2(extents.get(name, wanted)))
            inner = [sizes[other] for other in sizes if other in free and (axes[other] & axes[name] or not axes[name])]
            size = max([size, *inner])
        sizes[name] = size
        budget //= size if name in usage.tiles else 1
    return sizes
