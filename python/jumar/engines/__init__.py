"""The engines that run what the vendor's compiler makes of a kernel: the machine, and a real chip through CANN."""

import importlib.util

from .. import chips, config
from ..errors import SetupError


def prepare() -> None:
    """Raises SetupError if the engine that is set cannot run here."""
    from ..npu import vendor

    vendor.home()
    if config.engine() == "machine" and chips.current().is_950:
        raise SetupError(
            f"the machine runs code for the 910B and A3, not {config.soc()}. `jumar compile` builds for it"
        )
    if config.engine() == "cann":
        from . import cann

        cann.adopt_chip()
        if vendor.last_stage(chips.current()) is None:
            raise SetupError("--engine cann needs CANN's last compiler stage, hivmc, on PATH. Source CANN's set_env.sh")
        if importlib.util.find_spec("torch_npu") is None:
            raise SetupError("--engine cann works on the tensors of the vendor's torch_npu, which is not installed")
