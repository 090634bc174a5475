"""The checks that the launchers make first, so that a broken set-up gives one message and no traceback."""

from . import activation, requirements
from .torch import build


def check() -> None:
    activation.check_settings()
    requirements.check_torch()
    requirements.check_triton()
    if not build.is_built():
        requirements.cxx_compiler()
