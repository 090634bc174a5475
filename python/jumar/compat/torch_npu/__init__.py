"""Jumar's torch_npu. Importing it gives torch the `npu` device."""

# ruff: noqa: E402


def _autoload() -> None:
    """An installed vendor package has `import torch` call this, so it must exist before torch is imported below."""


import torch

from jumar.compat.missing import refuse_other_names
from jumar.torch import device as _device

from . import _C, contrib, npu, operators, profiler
from .dtypes import *  # noqa: F403
from .formats import Format, get_npu_format, npu_format_cast, npu_format_cast_

__all__ = ["_C", "Format", "contrib", "get_npu_format", "npu", "npu_format_cast", "npu_format_cast_", "profiler"]
__version__ = torch.__version__.partition("+")[0]
__getattr__ = refuse_other_names(__name__)

_device.register(npu)
globals().update(operators.OPERATORS)
