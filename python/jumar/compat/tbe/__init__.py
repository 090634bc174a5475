"""The part of CANN's tbe package that describes the chip."""

from jumar.compat.missing import refuse_other_names

from . import common

__all__ = ["common"]
__getattr__ = refuse_other_names(__name__)
