"""Jumar as a back end of stock Triton, with the language of Triton-Ascend."""

import functools
import importlib.util
import re

from ..errors import SetupError

OLDEST, NEWEST = (3, 6), (3, 9)


def check_version(version: str) -> None:
    found = tuple(int(part) for part in re.findall(r"\d+", version)[:2])
    if not OLDEST <= found <= NEWEST:
        low, high = (".".join(map(str, bound)) for bound in (OLDEST, NEWEST))
        raise SetupError(
            f"Triton {version} is installed, and Jumar needs {low} to {high}. "
            f"Run: pip install 'triton>={low},<{NEWEST[0]}.{NEWEST[1] + 1}'"
        )


@functools.cache
def install() -> None:
    """Makes `npu` Triton's active target and the vendor's import paths importable. Changes no file."""
    import triton

    if importlib.util.find_spec("triton.backends.ascend") is not None:
        raise SetupError(
            "The triton-ascend fork has overwritten stock Triton. "
            "Run: pip uninstall -y triton-ascend triton && pip install triton"
        )
    check_version(triton.__version__)

    from . import hooks

    hooks.install()
