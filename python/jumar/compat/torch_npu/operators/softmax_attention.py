"""What the attention operators share: layouts, masks, and the computation for one sequence."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from .registry import wide

NO_LIMIT = 2**31 - 1
# Scores are computed this many at a time, so that they stay in cache and long sequences fit in memory.
_SCORES_PER_STEP = 1 << 19


@dataclass
class Masking:
    """`sparse_mode` and its parameters. In modes 2, 3, 4 and 6 the given mask is only a compressed pattern."""

    mask: Tensor | None
    mode: int
    before: int
    after: int
    prefix: Sequence[int] | None

    def hidden(self, batch: int, queries: int, keys: int) -> Tensor | None:
        """Where a score is left out, for one sequence: [heads or 1, queries, keys]."""
        if self.mask is None:
            return None
        if self.mode in (0, 1, 5):
            mask = self.mask[batch if len(self.mask) > 1 else 0] if self.mask.dim() == 4 else self.mask[None]
            if mask.dim() != 3 or mask.shape[1] < queries or mask.shape[2] < keys:
                raise ValueError(f"atten_mask {tuple(self.mask.shape)} does not cover {queries} x {keys} scores")
            return mask[:, :queries, :keys].bool()
        everything = torch.ones(1, queries, keys, dtype=torch.bool, device=self.mask.device)
        diagonal = 0 if self.mode == 2 else keys - queries
        if self.mode == 4:
            return everything.triu(diagonal + self.after + 1) | everything.tril(diagonal - self.before - 1)
        hidden = everything.triu(diagonal + 1)
        if self.mode == 6 and self.prefix:
            hidden[..., : self.prefix[batch]] = False
        return hidden


def attend(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, hidden: Tensor | None, scale: float, keep: float
) -> list[Tensor]:
    """One sequence, as [heads, length, size]: its output, and each row's largest score and sum of exponentials."""
    (heads, queries, _), keys = query.shape, key.shape[1]
    if heads % len(key):
        raise ValueError(f"{heads} query heads cannot share {len(key)} key heads")
    if queries == 0 or keys == 0:
        return [wide(query).new_zeros(heads, queries, size) for size in (value.shape[-1], 1, 1)]
    query, key, value = wide(query), *(wide(x).repeat_interleave(heads // len(x), 0) for x in (key, value))
    bias, hidden = (None if x is None else x.expand(heads, queries, keys) for x in (bias, hidden))
    row_step = min(queries, max(16, _SCORES_PER_STEP // keys))
    head_step = max(1, _SCORES_PER_STEP // (row_step * keys))

    def attend_part(group: slice, rows: slice) -> tuple[Tensor, Tensor, Tensor]:
        scores = query[group, rows] @ key[group].mT
        if bias is not None:
            scores += bias[group, rows]
        scores *= scale
        if hidden is not None:
            scores.masked_fill_(hidden[group, rows], -math.inf)
        largest = scores.detach().amax(-1, keepdim=True).clamp(min=torch.finfo(scores.dtype).min)
        weights = scores.sub_(largest).exp_()
        total = weights.sum(-1, keepdim=True)
        output = torch.dropout(weights, 1 - keep, train=True) @ value[group]
        return output / total.masked_fill(total == 0, 1), largest, total.detach()

    def attend_heads(group: slice) -> list[Tensor]:
        return _joined([attend_part(group, slice(row, row + row_step)) for row in range(0, queries, row_step)], dim=1)

    return _joined([attend_heads(slice(head, head + head_step)) for head in range(0, heads, head_step)], dim=0)


def _joined(results: Sequence[Sequence[Tensor]], dim: int) -> list[Tensor]:
    return [torch.cat(parts, dim) for parts in zip(*results, strict=True)]


def sequences_of(tensor: Tensor, layout: str, head_size: int, ends: Sequence[int] | None) -> list[Tensor]:
    """The sequences of a batch, each as [heads, length, size]."""
    if tensor.dim() != len(layout):
        raise ValueError(f"the layout {layout} does not fit the shape {tuple(tensor.shape)}")
    if layout == "TND":
        if not ends or ends[-1] != len(tensor) or list(ends) != sorted(ends):
            raise ValueError(f"the layout TND needs running sums of lengths that end at {len(tensor)}, and got {ends}")
        return [tensor[start:end].transpose(0, 1) for start, end in itertools.pairwise([0, *ends])]
    if layout.endswith("H"):
        tensor, layout = tensor.unflatten(-1, (-1, head_size)), layout.replace("H", "ND")
    return list(tensor.permute([layout.index(axis) for axis in "BNSD"]))


def in_layout(sequences: Sequence[Tensor], layout: str) -> Tensor:
    if layout == "TND":
        return torch.cat(list(sequences), dim=1).transpose(0, 1).contiguous()
    batch = torch.stack(list(sequences)).permute(["BNSD".index(axis) for axis in layout.replace("H", "ND")])
    return (batch.flatten(-2) if layout.endswith("H") else batch).contiguous()
