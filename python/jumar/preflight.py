"""The checks that the launchers make first, so that a broken set-up gives one message and no traceback."""

from . import activation, config, requirements
from .torch import build


def check() -> None:
    activation.check_settings()
    requirements.check_torch()
    requirements.check_triton()
    activation.prepare_engine()
    if config.engine() != "cann" and not build.is_built():
        requirements.cxx_compiler()
