"""The chips that the virtual NPU can be."""

from typing import NamedTuple

from . import _machine, config
from .errors import SetupError


class Chip(NamedTuple):
    """A chip's core counts, and the on-chip memory of one core. The table is src/support/chips.h."""

    name: str
    cube_cores: int
    vector_cores: int
    ub_bytes: int
    l1_bytes: int
    l0c_bytes: int
    l0a_bytes: int
    l0b_bytes: int
    l2_bytes: int
    is_950: bool


CHIPS = {row[0]: Chip(*row) for row in _machine.chips()}


def named(name: str) -> Chip:
    if name not in CHIPS:
        raise SetupError(f"the chip {name!r} (--soc, JUMAR_SOC) is unknown; choose one of {', '.join(CHIPS)}")
    return CHIPS[name]


def current() -> Chip:
    """The chip that --soc or JUMAR_SOC names."""
    return named(config.soc())
