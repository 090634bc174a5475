"""The two finders that an active Jumar puts first on sys.meta_path."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from .errors import SetupError

_COMPAT = Path(__file__).parent / "compat"


class VendorFinder:
    """Serves each package under compat/ by its top-level name, ahead of any installed one."""

    def __init__(self) -> None:
        self._packages = {path.parent.name for path in _COMPAT.glob("*/__init__.py")}

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name.partition(".")[0] not in self._packages:
            return None
        spec = PathFinder.find_spec(name, path or [str(_COMPAT)])
        if spec is None:
            # With `name` set, `from package import x` would replace this message with a general one.
            raise ModuleNotFoundError(f"Jumar does not provide {name}")
        return spec

    def find_distributions(self, context: Any = None) -> Iterator[Any]:
        """Answers importlib.metadata about torch_npu, whose version follows torch's."""
        if (getattr(context, "name", None) or "").lower().replace("-", "_") == "torch_npu":
            from .compat.distribution import TorchNpuDistribution

            yield TorchNpuDistribution()


class ImportWatcher:
    """Runs code just before and just after a top-level package is first imported."""

    def __init__(self) -> None:
        self._watched: dict[str, tuple[Callable[[], None], Callable[[], None]]] = {}
        self._searching: set[str] = set()
        self._failures: dict[str, SetupError] = {}

    def watch(self, name: str, before: Callable[[], None], after: Callable[[], None]) -> None:
        if name in sys.modules:
            before()
            after()
        else:
            self._watched[name] = (before, after)

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in self._watched or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        if spec is not None and spec.origin is not None:
            spec.loader = _WatchedLoader(spec.loader, self._execute)  # type: ignore[assignment]
        return spec

    def _execute(self, module: ModuleType) -> None:
        name = module.__name__
        # torch cannot be imported twice, so a second attempt repeats the first error.
        if name in self._failures:
            raise self._failures[name]
        before, after = self._watched[name]
        try:
            before()
            module.__loader__.exec_module(module)  # type: ignore[union-attr]
            after()
        except SetupError as error:
            self._failures[name] = error
            raise
        del self._watched[name]


class _WatchedLoader:
    """Stands in for a loader until its module runs, and leaves no trace on the module."""

    def __init__(self, loader: Any, execute: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._execute = execute

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        assert module.__spec__ is not None
        module.__loader__ = module.__spec__.loader = self._loader
        self._execute(module)
