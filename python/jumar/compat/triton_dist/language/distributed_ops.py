"""The operations of triton_dist.language. Scopes and orderings are checked; every call gives the strongest."""

from typing import Any

import triton.language as tl

from jumar.dist.operands import call, integer, pointer, signal_slot, to_bits, width
from jumar.triton.frontend.semantic import Semantic
from jumar.triton.frontend.values import Tensor, builtin

SIGNAL_OPS = ("set", "add")
COMM_SCOPES = ("gpu", "intra_node", "inter_node")


@builtin
def rank(s: Semantic, axis: int = -1) -> Tensor:
    return s.cast(call(s, "my_pe"), tl.int32)


@builtin
def num_ranks(s: Semantic, axis: int = -1) -> Tensor:
    return s.cast(call(s, "n_pes"), tl.int32)


@builtin
def symm_at(s: Semantic, ptr: Tensor, rank: Any) -> Tensor:
    """The pointer to the same place in the heap of `rank`, which must be on this host."""
    return s.cast(call(s, "symm_at", pointer(ptr, "ptr"), integer(rank, "rank")), ptr.dtype)


@builtin
def notify(
    s: Semantic, ptr: Tensor, rank: Any, signal: Any = 1, sig_op: str = "set", comm_scope: str = "inter_node"
) -> None:
    """Sets, or adds to, the signal on `rank` that has the place of `ptr` in the heap."""
    for name, value, choices in (("sig_op", sig_op, SIGNAL_OPS), ("comm_scope", comm_scope, COMM_SCOPES)):
        if value not in choices:
            raise ValueError(f"{name} must be one of {choices}, got {value!r}")
    bits = to_bits(s, signal, signal_slot(ptr, "ptr"), "signal")
    call(s, "signal", ptr, bits, SIGNAL_OPS.index(sig_op), width(ptr), integer(rank, "rank"))


@builtin
def wait(s: Semantic, barrierPtrs: Tensor, numBarriers: Any, scope: str, semantic: str, waitValue: Any = 1) -> Tensor:
    """Gives a token once `numBarriers` signals, 64 bytes apart, have each equalled `waitValue`."""
    s._str_to_scope(scope)
    s._str_to_sem(semantic)
    bits = to_bits(s, waitValue, signal_slot(barrierPtrs, "barrierPtrs"), "waitValue")
    count = integer(numBarriers, "numBarriers")
    return s.cast(call(s, "wait", barrierPtrs, count, bits, width(barrierPtrs), waits=True), tl.int32)


@builtin
def consume_token(s: Semantic, value: Any, token: Tensor) -> Any:
    """`value`. No access moves across a wait here, so there is nothing to pin."""
    integer(token, "token")
    return value
