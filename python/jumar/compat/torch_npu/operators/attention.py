"""Fused attention for training."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import operator, refuse
from .softmax_attention import NO_LIMIT, Masking, attend, in_layout, sequences_of

# The chip repeats each softmax statistic to fill a 32-byte block.
_STATISTIC_COPIES = 8


@operator
def npu_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Tensor | None = None,
    atten_mask: Tensor | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tockens: int = NO_LIMIT,
    next_tockens: int = NO_LIMIT,
    inner_precise: int = 0,
    prefix: Sequence[int] | None = None,
    actual_seq_qlen: Sequence[int] | None = None,
    actual_seq_kvlen: Sequence[int] | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    softmax_layout: str = "",
    sink: Tensor | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor, int, int, int]:
    """dropout(softmax(mask(scale * (query @ key.T + pse)))) @ value. A row with every score masked gives zeros."""
    layout = input_layout.upper()
    refuse(
        "npu_fusion_attention",
        input_layout=layout not in ("BSH", "SBH", "BSND", "BNSD", "TND"),
        pse=pse is not None and (layout == "TND" or pse.dim() != 4),
        padding_mask=padding_mask,
        sparse_mode=not 0 <= sparse_mode <= 6,
        sink=sink,
    )
    head_size = query.shape[-1] // head_num
    queries = sequences_of(query, layout, head_size, actual_seq_qlen)
    keys = sequences_of(key, layout, head_size, actual_seq_kvlen)
    if len(queries[0]) != head_num:
        raise ValueError(f"head_num is {head_num}, but a {layout} query of {tuple(query.shape)} has {len(queries[0])}")
    values = sequences_of(value, layout, value.shape[-1] // len(keys[0]), actual_seq_kvlen)
    masking = Masking(atten_mask, sparse_mode, pre_tockens, next_tockens, prefix)

    results = []
    for batch, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
        bias = None if pse is None else pse[batch if len(pse) > 1 else 0]
        results.append(attend(q, k, v, bias, masking.hidden(batch, q.shape[1], k.shape[1]), scale, keep_prob))
    outputs, largest, totals = zip(*results, strict=True)

    def statistic(rows: Sequence[Tensor]) -> Tensor:
        rows = [row.float().expand(-1, -1, _STATISTIC_COPIES) for row in rows]
        if layout == "TND" and softmax_layout != "TND":  # Shaped as TND, but each sequence is stored head by head.
            return torch.cat([row.flatten() for row in rows]).view(-1, head_num, _STATISTIC_COPIES)
        return in_layout(rows, "TND" if layout == "TND" else "BNSD")

    scores = sum(head_num * q.shape[1] * k.shape[1] for q, k in zip(queries, keys, strict=True))
    output = in_layout(outputs, layout).to(query.dtype)
    return output, statistic(largest), statistic(totals), query.new_empty(0), 0, 0, scores
