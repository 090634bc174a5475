"""Calls into libraries of device code."""

from typing import Any, NoReturn

from jumar.triton.frontend.semantic import Semantic
from jumar.triton.frontend.values import builtin


@builtin
def extern_call(s: Semantic, lib_name: str, *args: Any, **kwargs: Any) -> NoReturn:
    raise ValueError(
        f"extern_call into {lib_name!r} is not supported: Jumar cannot link code built for the chip. "
        "Use the functions of triton_dist.language.extra.libshmem_device"
    )
