"""The chips that the virtual NPU can be."""

from typing import NamedTuple

from . import config
from .errors import SetupError

_KIB = 1024


class Chip(NamedTuple):
    """A chip's core counts, and the on-chip memory of one core."""

    name: str
    cube_cores: int
    vector_cores: int
    ub_bytes: int = 192 * _KIB
    l1_bytes: int = 512 * _KIB
    l0c_bytes: int = 128 * _KIB
    l0a_bytes: int = 64 * _KIB
    l0b_bytes: int = 64 * _KIB
    l2_bytes: int = 192 * _KIB * _KIB


CHIPS = {
    chip.name: chip
    for chip in (
        Chip("Ascend910B1", 24, 48),
        Chip("Ascend910B2", 24, 48),
        Chip("Ascend910B3", 20, 40),
        Chip("Ascend910B4", 20, 40, l2_bytes=96 * _KIB * _KIB),
        Chip("Ascend910B4-1", 20, 40, l2_bytes=168 * _KIB * _KIB),
        # One die of an Atlas A3.
        Chip("Ascend910_9381", 24, 48),
        Chip("Ascend910_9382", 24, 48),
        Chip("Ascend910_9391", 24, 48),
        Chip("Ascend910_9392", 24, 48),
    )
}


def current() -> Chip:
    """The chip that --soc or JUMAR_SOC names."""
    name = config.soc()
    if name not in CHIPS:
        raise SetupError(f"the chip {name!r} (--soc, JUMAR_SOC) is unknown; choose one of {', '.join(CHIPS)}")
    return CHIPS[name]
