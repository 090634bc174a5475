"""`triton.autotune` as Triton-Ascend has it: with tiling hints, and with no configurations at all."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import triton
from triton.runtime.autotuner import Autotuner

from . import options, routing, tiling, timing

# These steer the vendor's search for a tiling, in this or an earlier release. The host has no use for them.
SEARCH_HINTS = (
    "auto_prof_dir",
    "auto_profile_dir",
    "dual_reduction",
    "hints",
    "low_dims",
    "persistent_reduction",
    "split_params",
    "tiling_params",
)


def innermost(kernel: Any) -> Any:
    """The @triton.jit function under a stack of autotuners, heuristics and library entries."""
    while not isinstance(kernel, triton.JITFunction) and hasattr(kernel, "fn"):
        kernel = kernel.fn
    return kernel


class Tuner(Autotuner):
    def __init__(self, fn: Any, arg_names: list[str], configs: Any, key: Any, *args: Any, **kwargs: Any) -> None:
        names = key.values() if isinstance(key, dict) else key
        # Ascend code lists names that are not arguments, which its Triton ignores and 3.9 refuses.
        super().__init__(fn, arg_names, configs, [name for name in names if name in arg_names], *args, **kwargs)
        self._chooses_tiles = not configs
        self._may_stop_early = self._stopped = False
        self._tilings: dict[tuple[Any, ...], Any] = {}

    def run(self, *args: Any, **kwargs: Any) -> Any:
        if not self._chooses_tiles:
            return super().run(*args, **kwargs)
        self.best_config = self._tiling({**dict(zip(self.arg_names, args, strict=False)), **kwargs})
        return self.fn.run(*args, **kwargs, **self.best_config.kwargs)

    def _tiling(self, given: dict[str, Any]) -> Any:
        key = tuple((name, value if type(value) is int else None) for name, value in given.items())
        if key not in self._tilings:
            kernel, derived = innermost(self.fn), set()
            wrapper = self.fn
            while wrapper is not kernel:
                derived |= set(getattr(wrapper, "values", ()))
                wrapper = wrapper.fn
            unset = [p.name for p in kernel.params if p.is_constexpr and not p.has_default and p.name not in given]
            self._tilings[key] = triton.Config(tiling.choose(kernel, [n for n in unset if n not in derived], given))
        return self._tilings[key]

    def prune_configs(self, kwargs: dict[str, Any]) -> list[Any]:
        """Configurations that differ only in scheduling options are the same host code, so one stands for all."""
        configs = super().prune_configs(kwargs)
        on_gpu = routing.device_type((*self.nargs.values(), *kwargs.values())) == "cuda"
        self._may_stop_early, self._stopped = not on_gpu, False
        if on_gpu:
            return configs
        distinct: dict[str, Any] = {}
        for config in configs:
            chosen = config.all_kwargs().items()
            matters = [item for item in chosen if item[0] in self.arg_names or item[0] not in options.DEFAULTS]
            distinct.setdefault(repr(matters), config)
        return list(distinct.values())

    def _bench(self, *args: Any, **kwargs: Any) -> Any:
        if self._stopped:
            return [math.inf] * 3
        with timing.trial():
            times = super()._bench(*args, **kwargs)
        self._stopped = self._may_stop_early and isinstance(times, list) and timing.is_too_long_to_tune(times[0])
        return times


@functools.wraps(triton.autotune)  # Libraries read the signature to learn which options they may pass.
def autotune(
    configs: Sequence[Any],
    key: Any,
    prune_configs_by: Any = None,
    reset_to_zero: Any = None,
    restore_value: Any = None,
    pre_hook: Any = None,
    post_hook: Any = None,
    *args: Any,
    **kwargs: Any,
) -> Callable[[Any], Tuner]:
    stock = {name: value for name, value in kwargs.items() if name not in SEARCH_HINTS}
    return lambda fn: Tuner(
        fn,
        fn.arg_names,
        configs,
        key,
        reset_to_zero,
        restore_value,
        pre_hook,
        post_hook,
        prune_configs_by,
        *args,
        **stock,
    )


def with_vendor_options(stock: Callable[..., None]) -> Callable[..., None]:
    """Lets `triton.Config` take the vendor's launch options by keyword, as some of its releases do."""

    @functools.wraps(stock)
    def initialise(self: Any, kwargs: dict[str, Any], *args: Any, **named: Any) -> None:
        vendor = {name: named.pop(name) for name in options.VENDOR & named.keys()}
        stock(self, {**kwargs, **vendor} if vendor else kwargs, *args, **named)

    return initialise
