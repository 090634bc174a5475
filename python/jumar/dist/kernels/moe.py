"""The two all-to-alls of a mixture of experts. Of E experts on R ranks, rank r has those from r * E / R."""

from dataclasses import dataclass
from typing import Any

import torch
import triton
import triton.language as tl
from triton_dist.language.extra import libshmem_device as device

from .workspace import MAX_SHARED, Tensor, Workspace, matrix

BLOCK = 1024


@dataclass(frozen=True)
class Route:
    """Where a dispatch sent each row. A run is the rows that one rank sends to one expert."""

    tokens_per_expert: Tensor  # [E / R]: the rows of each of this rank's experts
    experts: Tensor  # [T, top_k]
    places: Tensor  # [T, top_k]: each choice's row, with this rank's choices sorted by expert
    lengths: Tensor  # [R, E]: of each run
    sent_from: Tensor  # [R, E]: where it starts among its rank's sorted choices
    stored_at: Tensor  # [R, E]: where it starts among the rows of its expert's rank


@triton.jit
def _dispatch(
    tokens: Any,
    out: Any,
    inbox: Any,
    arrived: Any,
    sorted_tokens: Any,
    lengths: Any,
    sent_from: Any,
    stored_at: Any,
    E: Any,
    H: Any,
    BLOCK: tl.constexpr,
) -> None:
    me, ranks = device.my_pe(), device.n_pes()
    local, row_bytes = E // ranks, H * (tokens.dtype.element_ty.primitive_bitwidth // 8)
    for expert in range(tl.program_id(0), E, tl.num_programs(0)):
        run = me * E + expert
        source, target = tl.load(sent_from + run), tl.load(stored_at + run)
        for row in range(tl.load(lengths + run)):
            token = tl.load(sorted_tokens + source + row)
            device.putmem_nbi(inbox + (target + row) * H, tokens + token * H, row_bytes, expert // local)
        device.fence()
        device.signal_op(arrived + me * local + expert % local, 1, device.ACLSHMEM_SIGNAL_SET, expert // local)
    for job in range(tl.program_id(0), E, tl.num_programs(0)):
        run = job // local * E + me * local + job % local
        start = tl.load(stored_at + run) * H
        end = start + tl.load(lengths + run) * H
        device.signal_wait_until(arrived + job, device.ACLSHMEM_CMP_EQ, 1)
        for done in range(start, end, BLOCK):
            cells = done + tl.arange(0, BLOCK)
            tl.store(out + cells, tl.load(inbox + cells, mask=cells < end), mask=cells < end)


@triton.jit
def _combine(
    rows: Any,
    weights: Any,
    out: Any,
    inbox: Any,
    arrived: Any,
    experts: Any,
    places: Any,
    lengths: Any,
    sent_from: Any,
    stored_at: Any,
    T: Any,
    TOP_K: Any,
    E: Any,
    H: Any,
    BLOCK: tl.constexpr,
) -> None:
    me, local = device.my_pe(), E // device.n_pes()
    for job in range(tl.program_id(0), E, tl.num_programs(0)):
        home, expert = job // local, me * local + job % local
        run = home * E + expert
        nbytes = tl.load(lengths + run) * H * (rows.dtype.element_ty.primitive_bitwidth // 8)
        target, source = inbox + tl.load(sent_from + run) * H, rows + tl.load(stored_at + run) * H
        device.putmem_signal(target, source, nbytes, arrived + expert, 1, device.ACLSHMEM_SIGNAL_SET, home)
    for token in range(tl.program_id(0).to(tl.int64), T, tl.num_programs(0)):
        for choice in range(token * TOP_K, (token + 1) * TOP_K):
            device.signal_wait_until(arrived + tl.load(experts + choice), device.ACLSHMEM_CMP_EQ, 1)
        for done in range(0, H, BLOCK):
            cells = done + tl.arange(0, BLOCK)
            total = tl.zeros((BLOCK,), tl.float32)
            for choice in range(token * TOP_K, (token + 1) * TOP_K):
                row = tl.load(inbox + tl.load(places + choice) * H + cells, mask=cells < H)
                total += tl.load(weights + choice).to(tl.float32) * row.to(tl.float32)
            tl.store(out + token * H + cells, total.to(out.dtype.element_ty), mask=cells < H)


def _starts(lengths: Tensor) -> Tensor:
    return lengths.cumsum(1) - lengths


def moe_dispatch(tokens: Tensor, experts: Tensor, num_experts: int, workspace: Workspace) -> tuple[Tensor, Route]:
    """Sends each row of `tokens` [T, H] to its `experts` [T, top_k]. T may differ between ranks.

    Gives the rows for this rank's experts, ordered by expert, then by sending rank, then by token.
    """
    tokens, experts = matrix(tokens, "tokens"), matrix(experts, "experts", (torch.int32, torch.int64)).clone()
    ranks, hidden = workspace.size, tokens.shape[1]
    if not 0 < num_experts <= MAX_SHARED or num_experts % ranks:
        raise ValueError(f"num_experts must be a multiple of the {ranks} ranks up to {MAX_SHARED}, got {num_experts}")
    if len(experts) != len(tokens) or not experts.shape[1]:
        raise ValueError(f"experts of shape {list(experts.shape)} does not give choices for {len(tokens)} tokens")
    if len(strays := experts[(experts < 0) | (experts >= num_experts)]):
        raise ValueError(f"experts holds {int(strays[0])}, and there are only experts 0 to {num_experts - 1}")
    call = f"moe_dispatch on {tokens.dtype} with H={hidden} and {num_experts} experts"
    lengths = workspace.begin(call, experts.flatten().bincount(minlength=num_experts)).contiguous()
    by_owner = lengths.T.reshape(ranks, num_experts)
    stored_at = _starts(by_owner).reshape(num_experts, ranks).T.contiguous()
    order = experts.flatten().argsort(stable=True)
    counts = lengths.sum(0).view(ranks, -1)
    route = Route(
        counts[workspace.rank], experts, order.argsort().view_as(experts), lengths, _starts(lengths), stored_at
    )
    received = counts.sum(1).tolist()
    inbox, arrived = workspace.buffer(max(received) * hidden, tokens.dtype), workspace.signals(num_experts)
    out = tokens.new_empty(received[workspace.rank], hidden)
    runs = lengths, route.sent_from, stored_at
    _dispatch[workspace.grid](tokens, out, inbox, arrived, order // experts.shape[1], *runs, num_experts, hidden, BLOCK)
    return out, route


def moe_combine(rows: Tensor, weights: Tensor, route: Route, workspace: Workspace) -> Tensor:
    """Returns the experts' `rows`, ordered as dispatched, and gives each token their sum under `weights` [T, top_k]."""
    rows, weights = matrix(rows, "rows"), matrix(weights, "weights")
    if len(rows) != (expected := int(route.tokens_per_expert.sum())) or weights.shape != route.experts.shape:
        raise ValueError(
            f"this route takes {expected} rows and weights of shape {list(route.experts.shape)}, "
            f"got {len(rows)} and {list(weights.shape)}"
        )
    hidden, num_experts = rows.shape[1], route.lengths.shape[1]
    identity = hash(tuple(route.lengths.flatten().tolist())) % 2**32
    workspace.begin(f"moe_combine on {rows.dtype} with H={hidden} and route {identity:08x}")
    inbox = workspace.buffer(int(route.lengths.sum(1).max()) * hidden, rows.dtype)
    arrived, out = workspace.signals(num_experts), rows.new_empty(len(weights), hidden)
    plan = route.experts, route.places, route.lengths, route.sent_from, route.stored_at
    _combine[workspace.grid](rows, weights, out, inbox, arrived, *plan, *weights.shape, num_experts, hidden, BLOCK)
    return out
