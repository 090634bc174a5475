"""The overlapped kernels, against torch.distributed."""

import pytest
import torch
import torch.distributed as dist

from jumar.dist import kernels
from jumar.errors import DistributedError

SHAPES = [(3, 5, 7), (300, 530, 150), (24, 1, 1), (0, 5, 7), (3, 5, 0)]


def whole_numbers(seed, *shape, dtype=torch.float32):
    """Their sums are exact in float32 in any order."""
    return torch.randint(-3, 4, shape, generator=torch.Generator().manual_seed(seed)).to("npu", dtype)


def same(got, wanted, dtype):
    torch.testing.assert_close(got, wanted.to(dtype), rtol=0, atol=0)


def products(rank, size, dtype, shapes):
    with kernels.Workspace() as workspace:
        for m, n, k in shapes:
            a, b = whole_numbers(rank, m, k, dtype=dtype), whole_numbers(rank + 9, n, k, dtype=dtype).T
            gathered = a.new_empty(size * m, k)
            dist.all_gather_into_tensor(gathered, a)
            same(kernels.all_gather_gemm(a, b, workspace), gathered.float() @ b.float(), dtype)
            total = a.float() @ b.float()
            dist.all_reduce(total)
            same(kernels.gemm_all_reduce(a, b, workspace), total, dtype)
            a, share = whole_numbers(rank, size * m, k, dtype=dtype), torch.empty_like(total)
            dist.reduce_scatter_tensor(share, a.float() @ b.float())
            same(kernels.gemm_reduce_scatter(a, b, workspace), share, dtype)


@pytest.mark.parametrize(
    ("size", "dtype", "shapes"),
    [
        (2, torch.float32, SHAPES),
        (2, torch.bfloat16, SHAPES[1:2]),
        (4, torch.float32, SHAPES[:2]),
        (8, torch.float32, SHAPES[:1]),
    ],
)
def test_products(worlds, size, dtype, shapes):
    worlds.of(size).run(products, dtype, shapes)


def experts_layer(rank, size, dtype):
    local, top_k, hidden = 3, 2, 1100
    with kernels.Workspace() as workspace:
        for tokens, choices in ((17 * rank, size * local), (9, 2), (40 + rank, size * local)):
            torch.manual_seed(rank + tokens)
            x, weights = whole_numbers(rank, tokens, hidden, dtype=dtype), whole_numbers(rank + 9, tokens, top_k)
            experts = torch.randint(choices, (tokens, top_k), device="npu")
            rows, route = kernels.moe_dispatch(x, experts, size * local, workspace)

            everyone = [None] * size
            dist.all_gather_object(everyone, (x.cpu(), experts.cpu()))
            all_x, all_experts = (torch.cat(parts).npu() for parts in zip(*everyone, strict=True))
            mine = range(rank * local, (rank + 1) * local)
            wanted = [all_x[(all_experts == expert).nonzero()[:, 0]] for expert in mine]
            same(rows, torch.cat(wanted), dtype)
            assert route.tokens_per_expert.tolist() == [len(part) for part in wanted]

            shifts = torch.tensor(mine, device="npu").repeat_interleave(route.tokens_per_expert)
            combined = kernels.moe_combine(rows[:, 3:] + shifts[:, None], weights, route, workspace)
            same(combined, (weights[:, :, None] * (x[:, None, 3:] + experts[:, :, None])).sum(1), dtype)


@pytest.mark.parametrize(
    ("size", "dtype"), [(2, torch.float16), (2, torch.float32), (4, torch.float32), (8, torch.float32)]
)
def test_dispatch_and_combine(worlds, size, dtype):
    worlds.of(size).run(experts_layer, dtype)


def misuse(rank, size):
    a, b = whole_numbers(0, 3, 7), whole_numbers(1, 7, 5)
    with kernels.Workspace() as workspace:
        with pytest.raises(DistributedError, match=rf"M={2 + rank} and K=7, but ranks \[{1 - rank}\] made a different"):
            kernels.all_gather_gemm(a[: 2 + rank], b, workspace)
        with pytest.raises(ValueError, match="cannot share 3 rows equally among 2 ranks"):
            kernels.gemm_reduce_scatter(a, b, workspace)
        with pytest.raises(ValueError, match=r"cannot multiply torch\.float32 \[3, 7\] by torch\.float32 \[3, 7\]"):
            kernels.gemm_all_reduce(a, a, workspace)
        with pytest.raises(ValueError, match="b must be a matrix on npu"):
            kernels.gemm_all_reduce(a, b.cpu(), workspace)
        with pytest.raises(ValueError, match="experts holds 4, and there are only experts 0 to 3"):
            kernels.moe_dispatch(a, torch.full((3, 1), 4, device="npu"), 4, workspace)
        same(kernels.gemm_all_reduce(a, b, workspace), 2 * a @ b, a.dtype)
    with pytest.raises(DistributedError, match="closed"):
        kernels.gemm_all_reduce(a, b, workspace)


def test_misuse_is_refused_and_leaves_the_workspace_usable(worlds):
    worlds.of(2).run(misuse)
