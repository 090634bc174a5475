"""Which platform this is."""

from jumar.compat.missing import refuse_other_names

__getattr__ = refuse_other_names(__name__)


def is_ascend() -> bool:
    return True


def is_cuda() -> bool:
    return False


def is_hip() -> bool:
    return False


def is_maca() -> bool:
    return False
