"""Attention for prefill and decoding, over padded, packed or paged keys."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from .registry import operator, refuse
from .softmax_attention import NO_LIMIT, Masking, attend, in_layout, sequences_of

_LAYOUTS = ("BSH", "BSND", "BNSD", "BNSD_BSND", "TND")


def _lengths(given: Sequence[int] | None, batch: int, most: int) -> list[int]:
    lengths = [most] * batch if not given else list(given) * batch if len(given) == 1 else list(given[:batch])
    if len(lengths) != batch or not all(0 <= length <= most for length in lengths):
        raise ValueError(f"need {batch} sequence lengths from 0 to {most}, and got {given}")
    return lengths


def _paged(cache: Tensor, table: Tensor, block_size: int, heads: int, lengths: Sequence[int] | None) -> list[Tensor]:
    """A cache is [blocks, block_size, heads * size] or [blocks, heads, block_size, size]."""
    blocks = cache.unflatten(-1, (heads, -1)).transpose(1, 2) if cache.dim() == 3 else cache
    if blocks.dim() != 4 or blocks.shape[1:3] != (heads, block_size):
        raise ValueError(f"a cache of {tuple(cache.shape)} does not hold blocks of {block_size} x {heads} heads")
    if table.dim() != 2 or not lengths:
        raise ValueError("paged attention needs a block_table of two dimensions, and the lengths of the keys")
    lengths = _lengths(lengths, len(table), table.shape[1] * block_size)
    return [
        blocks.index_select(0, row[: -(-length // block_size)]).transpose(0, 1).flatten(1, 2)[:, :length]
        for row, length in zip(table, lengths, strict=True)
    ]


def _unpadded(tensor: Tensor, layout: str, heads: int, lengths: Sequence[int] | None) -> list[Tensor]:
    sequences = sequences_of(tensor, layout, tensor.shape[-1] // heads, lengths)
    if len(sequences[0]) != heads:
        raise ValueError(f"a {layout} tensor of {tuple(tensor.shape)} does not have {heads} heads")
    if layout == "TND":
        return sequences
    lengths = _lengths(lengths, len(sequences), sequences[0].shape[1])
    return [sequence[:, :length] for sequence, length in zip(sequences, lengths, strict=True)]


def _refuse_scores_outside(hidden: Tensor, before: int, after: int) -> None:
    """In sparse mode 0 the chip skips whole blocks outside this band, so the result would depend on its tiling."""
    if (~hidden).triu(after + 1).any() or (~hidden).tril(-before - 1).any():
        raise ValueError(f"atten_mask keeps scores outside pre_tokens={before} and next_tokens={after}; widen those")


@operator
def npu_fused_infer_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    pse_shift: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Sequence[int] | None = None,
    actual_seq_lengths_kv: Sequence[int] | None = None,
    antiquant_scale: Tensor | None = None,
    block_table: Tensor | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    num_heads: int = 1,
    scale: float = 1.0,
    pre_tokens: int = NO_LIMIT,
    next_tokens: int = NO_LIMIT,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    sparse_mode: int = 0,
    inner_precise: int = 0,
    block_size: int = 0,
    antiquant_mode: int = 0,
    softmax_lse_flag: bool = False,
) -> tuple[Tensor, Tensor]:
    """The output and each row's log-sum-exp. Rows of padding, and rows that see no key, give zeros and infinity."""
    refuse(
        "npu_fused_infer_attention_score",
        input_layout=input_layout not in _LAYOUTS,
        pse_shift=pse_shift,
        antiquant_scale=antiquant_scale,
        key=not key.is_floating_point(),
        sparse_mode=not 0 <= sparse_mode <= 4,
    )
    if (query_rope is None) != (key_rope is None):
        raise ValueError("query_rope and key_rope must be given together")
    layout, output_layout = input_layout.partition("_")[0], input_layout.rpartition("_")[2]
    key_heads = num_key_value_heads or num_heads
    padded_rows = None if layout == "TND" else query.shape[layout.index("S")]
    if padded_rows == 1 and query_rope is None:  # decoding has only the explicit mask
        actual_seq_lengths, sparse_mode = None, 1
        atten_mask = None if atten_mask is None else atten_mask.reshape(-1, 1, atten_mask.shape[-1])
    if atten_mask is None and sparse_mode >= 2:
        raise ValueError(f"sparse_mode {sparse_mode} needs the compressed triangle as atten_mask")

    def query_side(tensor: Tensor) -> list[Tensor]:
        return _unpadded(tensor, layout, num_heads, actual_seq_lengths)

    def key_side(tensor: Tensor) -> list[Tensor]:
        if block_table is None:
            return _unpadded(tensor, layout, key_heads, actual_seq_lengths_kv)
        return _paged(tensor, block_table, block_size, key_heads, actual_seq_lengths_kv)

    queries, keys, values = query_side(query), key_side(key), key_side(value)
    if query_rope is not None and key_rope is not None:
        queries = [torch.cat(parts, -1) for parts in zip(queries, query_side(query_rope), strict=True)]
        keys = [torch.cat(parts, -1) for parts in zip(keys, key_side(key_rope), strict=True)]
    if len(queries) != len(keys):
        raise ValueError(f"there are {len(queries)} sequences of queries, and {len(keys)} of keys")
    mask = atten_mask[:, None] if atten_mask is not None and atten_mask.dim() == 3 else atten_mask
    masking = Masking(mask, sparse_mode, pre_tokens, next_tokens, None)

    outputs, logarithms = [], []
    for batch, (q, k, v) in enumerate(zip(queries, keys, values, strict=True)):
        hidden = masking.hidden(batch, q.shape[1], k.shape[1])
        if hidden is not None and sparse_mode == 0:
            _refuse_scores_outside(hidden, pre_tokens, next_tokens)
        output, largest, total = attend(q, k, v, None, hidden, scale, 1.0)
        padding = (0, 0, 0, 0 if padded_rows is None else padded_rows - q.shape[1])
        outputs.append(torch.constant_pad_nd(output, padding))
        logarithms.append(
            torch.constant_pad_nd((largest + total.log()).masked_fill(total == 0, math.inf), padding, math.inf)
        )
    output = in_layout(outputs, output_layout).to(query.dtype)
    if not softmax_lse_flag:
        return output, query.new_zeros(1, dtype=torch.float32)
    return output, in_layout(logarithms, "TND" if layout == "TND" else "BNSD").float()


@operator
def npu_prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    pse_shift: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Sequence[int] | None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    pre_tokens: int = NO_LIMIT,
    next_tokens: int = 0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    actual_seq_lengths_kv: Sequence[int] | None = None,
    sparse_mode: int = 0,
) -> Tensor:
    # The fused operator would take a single query for decoding, and ignore the mode.
    one_query = "S" in input_layout and query.shape[input_layout.index("S")] == 1
    refuse("npu_prompt_flash_attention", pse_shift=pse_shift, sparse_mode=one_query and sparse_mode >= 2)
    return npu_fused_infer_attention_score(
        query,
        key,
        value,
        atten_mask=atten_mask,
        actual_seq_lengths=actual_seq_lengths,
        actual_seq_lengths_kv=actual_seq_lengths_kv,
        num_heads=num_heads,
        scale=scale_value,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        input_layout=input_layout,
        num_key_value_heads=num_key_value_heads,
        sparse_mode=sparse_mode,
    )[0]


@operator
def npu_incre_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    pse_shift: Tensor | None = None,
    atten_mask: Tensor | None = None,
    actual_seq_lengths: Sequence[int] | None = None,
    block_table: Tensor | None = None,
    num_heads: int = 1,
    scale_value: float = 1.0,
    input_layout: str = "BSH",
    num_key_value_heads: int = 0,
    block_size: int = 0,
    inner_precise: int = 1,
) -> Tensor:
    """One query per sequence. `actual_seq_lengths` are the keys'."""
    refuse("npu_incre_flash_attention", pse_shift=pse_shift, input_layout=input_layout not in ("BSH", "BSND", "BNSD"))
    if query.shape[input_layout.index("S")] != 1:
        raise ValueError(f"a {input_layout} query of {tuple(query.shape)} has more than one row per sequence")
    return npu_fused_infer_attention_score(
        query,
        key,
        value,
        atten_mask=atten_mask,
        actual_seq_lengths_kv=actual_seq_lengths,
        block_table=block_table,
        num_heads=num_heads,
        scale=scale_value,
        input_layout=input_layout,
        num_key_value_heads=num_key_value_heads,
        block_size=block_size,
    )[0]
