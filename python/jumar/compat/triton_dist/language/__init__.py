"""Symmetric addressing, wait and notify."""

from jumar.compat.missing import refuse_other_names

from . import extra
from .core import extern_call
from .distributed_ops import consume_token, notify, num_ranks, rank, symm_at, wait

__all__ = ["consume_token", "extern_call", "extra", "notify", "num_ranks", "rank", "symm_at", "wait"]
__getattr__ = refuse_other_names(__name__)
