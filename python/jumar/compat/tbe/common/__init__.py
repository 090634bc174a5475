from jumar.compat.missing import refuse_other_names

from . import platform

__all__ = ["platform"]
__getattr__ = refuse_other_names(__name__)
