"""The vendor's shortcuts past Triton's launch path. Launches are already cheap here, so they only pass through."""

from collections.abc import Callable
from typing import Any

import triton

from jumar.triton.autotune import Tuner, autotune, innermost

LibTuner = Tuner


class LibEntry(triton.KernelInterface):
    def __init__(self, fn: Any) -> None:
        self.fn, self.arg_names = fn, fn.arg_names
        self.jit_function = innermost(fn)

    def run(self, *args: Any, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        """The compiled kernel, and the constants that it was compiled with. All streams are one."""
        if "stream" not in self.arg_names:
            kwargs.pop("stream", None)
        kernel = self.fn.run(*args, **kwargs)
        constants = kernel.src.constants
        return kernel, {p.name: constants[(p.num,)] for p in self.jit_function.params if (p.num,) in constants}


def libentry() -> Callable[[Any], LibEntry]:
    return LibEntry


def libtuner(*args: Any, warmup: int = 25, rep: int = 100, **kwargs: Any) -> Callable[[Any], Tuner]:
    return autotune(*args, **kwargs)
