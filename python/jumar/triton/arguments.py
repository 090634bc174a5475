"""From a launch's arguments, which may be tuples and descriptors, to the flat parameters of the compiled function."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from .language import descriptors

Path = tuple[int, ...]


class Leaf(NamedTuple):
    """A run-time argument, or a run-time member of a tuple argument."""

    path: Path
    name: str
    type: str


def _leaves(kind: Any, path: Path, name: str, constants: dict[Path, Any], declared: Path) -> Iterator[Leaf]:
    if declared in constants or kind == "constexpr":
        return
    if isinstance(kind, tuple):
        for i, member in enumerate(kind):
            yield from _leaves(member, (*path, i), f"{name}[{i}]", constants, (*declared, i))
    else:
        yield Leaf(path, name, kind)


class Layout:
    """`parameters` index into a launch's arguments, after `flatten` if that is not None."""

    def __init__(self, source: Any) -> None:
        given, declared = list(source.signature), source.fn.arg_names
        self._leaves = [
            leaf
            for position, name in enumerate(declared)
            if name in given
            for leaf in _leaves(source.signature[name], (given.index(name),), name, source.constants, (position,))
        ]
        self.flatten: Callable[[Sequence[Any]], tuple[Any, ...]] | None = None
        if all(len(leaf.path) == 1 and not descriptors.is_signature(leaf.type) for leaf in self._leaves):
            self.parameters = [(leaf.path[0], leaf.name) for leaf in self._leaves]
        else:
            self.flatten = self._flatten
            self.parameters = list(enumerate(name for leaf in self._leaves for name in [leaf.name] * _width(leaf)))

    def _flatten(self, args: Sequence[Any]) -> tuple[Any, ...]:
        flat: list[Any] = []
        for leaf in self._leaves:
            value: Any = args
            for index in leaf.path:
                value = value[index]
            flat += descriptors.host_values(value) if descriptors.is_signature(leaf.type) else [value]
        return tuple(flat)


def _width(leaf: Leaf) -> int:
    return len(descriptors.from_signature(leaf.type).parts) if descriptors.is_signature(leaf.type) else 1
