"""Jumar's triton_dist: the interface of Triton-distributed on Ascend."""

import torch  # noqa: F401  # Programs rely on this import for the npu device.
from triton import jit

from jumar.compat.missing import refuse_other_names

from . import language, tune, utils

__all__ = ["jit", "language", "tune", "utils"]
__getattr__ = refuse_other_names(__name__)
