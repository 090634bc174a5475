"""The chip's core counts and memory sizes."""

from jumar import chips
from jumar.compat.missing import refuse_other_names

__getattr__ = refuse_other_names(__name__)

_chosen: chips.Chip | None = None


def set_current_compile_soc_info(soc_version: str, *_args: object, **_kwargs: object) -> str:
    """Choose the chip that `get_soc_spec` describes; by default it is the virtual NPU's."""
    global _chosen
    if soc_version not in chips.CHIPS:
        raise ValueError(f"Jumar does not know the chip {soc_version!r}; it knows {', '.join(chips.CHIPS)}")
    _chosen = chips.CHIPS[soc_version]
    return "success"


def get_soc_spec(key: str) -> int | str:
    chip = _chosen or chips.current()
    specification: dict[str, int | str] = {
        "SOC_VERSION": chip.name,
        "FULL_SOC_VERSION": chip.name,
        "CORE_NUM": chip.cube_cores,
        "CUBE_CORE_CNT": chip.cube_cores,
        "VECTOR_CORE_CNT": chip.vector_cores,
        "UB_SIZE": chip.ub_bytes,
        "L1_SIZE": chip.l1_bytes,
        "L2_SIZE": chip.l2_bytes,
        "L0A_SIZE": chip.l0a_bytes,
        "L0B_SIZE": chip.l0b_bytes,
        "L0C_SIZE": chip.l0c_bytes,
    }
    if key not in specification:
        raise ValueError(f"Jumar does not provide get_soc_spec({key!r}); it has {', '.join(specification)}")
    return specification[key]
