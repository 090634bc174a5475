"""Cases for families.py that reduce or scan."""

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from launcher import launcher
from yardstick import dev, eager_and_compiled


@triton.jit
def cross_entropy_kernel(logits, labels, loss, cols, BLOCK: tl.constexpr):
    row = logits + tl.program_id(0).to(tl.int64) * cols
    top, total = -float("inf"), 0.0
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(row + c, mask=c < cols, other=-float("inf"))
        new_top = tl.maximum(top, tl.max(v, 0))
        total = total * tl.exp(top - new_top) + tl.sum(tl.exp(v - new_top), 0)
        top = new_top
    tl.store(loss + tl.program_id(0), top + tl.log(total) - tl.load(row + tl.load(labels + tl.program_id(0))))


def cross_entropy_f32():
    inputs = torch.randn(128, 32000), torch.randint(32000, (128,))
    launch = launcher(cross_entropy_kernel, (128,), inputs, torch.empty(128), 32000, 4096)
    return launch, eager_and_compiled(lambda x, y: F.cross_entropy(x, y, reduction="none"), *inputs)


@triton.jit
def cumsum_kernel(x, out, cols, BLOCK: tl.constexpr):
    carry = 0.0
    for start in range(0, cols, BLOCK):
        c = start + tl.arange(0, BLOCK)
        v = tl.load(x + tl.program_id(0) * cols + c, mask=c < cols, other=0.0)
        tl.store(out + tl.program_id(0) * cols + c, carry + tl.cumsum(v, 0), mask=c < cols)
        carry += tl.sum(v, 0)


def cumsum_f32():
    x = torch.randn(512, 4000)
    launch = launcher(cumsum_kernel, (512,), [x], torch.empty_like(x), 4000, 1024)
    return launch, eager_and_compiled(lambda x: x.cumsum(1), x)


@triton.jit
def column_sum_kernel(x, out, rows, cols, ROWS: tl.constexpr, COLS: tl.constexpr):
    c = tl.program_id(0) * COLS + tl.arange(0, COLS)
    total = tl.zeros((ROWS, COLS), tl.float32)
    for start in range(0, rows, ROWS):
        r = start + tl.arange(0, ROWS)[:, None]
        total += tl.load(x + r * cols + c[None, :], mask=(r < rows) & (c[None, :] < cols), other=0.0)
    tl.store(out + c, tl.sum(total, 0), mask=c < cols)


def column_sum_f32():
    x = torch.randn(4000, 1000)
    launch = launcher(column_sum_kernel, (8,), [x], torch.empty(1000), 4000, 1000, 32, 128)
    return launch, eager_and_compiled(lambda x: x.sum(0), x)


@triton.jit
def argmax_kernel(x, out, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    v = tl.load(x + tl.program_id(0) * cols + c, mask=c < cols, other=-float("inf"))
    tl.store(out + tl.program_id(0), tl.argmax(v, 0))


def argmax_f32():
    x = torch.randn(1024, 4000)
    launch = launcher(argmax_kernel, (1024,), [x], torch.empty(1024, dtype=torch.int64), 4000, 4096)
    return launch, eager_and_compiled(lambda x: x.argmax(1), x)


@triton.jit
def short_softmax_kernel(x, out, ROWS: tl.constexpr, COLS: tl.constexpr):
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS)[:, None]) * COLS + tl.arange(0, COLS)[None, :]
    v = tl.load(x + at)
    e = tl.exp(v - tl.max(v, 1)[:, None])
    tl.store(out + at, e / tl.sum(e, 1)[:, None])


def short_softmax_f32():
    x = torch.randn(65536, 32)
    launch = launcher(short_softmax_kernel, (1024,), [x], torch.empty_like(x), 64, 32)
    return launch, eager_and_compiled(lambda x: x.softmax(1), x)


@triton.jit
def quantise_kernel(x, scales, out, COLS: tl.constexpr):
    at = tl.program_id(0) * COLS + tl.arange(0, COLS)
    v = tl.load(x + at).to(tl.float32)
    scale = tl.div_rn(tl.max(tl.abs(v), 0), 127.0)
    tl.store(scales + tl.program_id(0), scale)
    tl.store(out + at, tl.floor(tl.div_rn(v, scale) + 0.5).to(tl.int8))


def quantise_int8():
    x = torch.randn(1024, 4096).bfloat16()

    def peer(x):
        v = x.float()
        return (v / (v.abs().amax(1, keepdim=True) / 127) + 0.5).floor().to(torch.int8)

    launch = launcher(quantise_kernel, (1024,), [x, torch.empty(1024)], torch.empty_like(x, dtype=torch.int8), 4096)
    return launch, eager_and_compiled(peer, x)


@triton.jit
def norm_backward_kernel(dy, x, w, mean, rstd, dx, dw, db, rows, cols, BLOCK: tl.constexpr):
    c = tl.arange(0, BLOCK)
    inside = c < cols
    weight = tl.load(w + c, mask=inside, other=0.0)
    dw_sum, db_sum = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for row in range(tl.program_id(0), rows, tl.num_programs(0)):
        g, scale = tl.load(dy + row * cols + c, mask=inside, other=0.0), tl.load(rstd + row)
        unit = (tl.load(x + row * cols + c, mask=inside, other=0.0) - tl.load(mean + row)) * scale
        wg = weight * g
        along, level = tl.sum(unit * wg, 0) / cols, tl.sum(wg, 0) / cols
        tl.store(dx + row * cols + c, (wg - unit * along - level) * scale, mask=inside)
        dw_sum += g * unit
        db_sum += g
    tl.atomic_add(dw + c, dw_sum, mask=inside)
    tl.atomic_add(db + c, db_sum, mask=inside)


def norm_backward_f32():
    dy, x, w = torch.randn(2048, 768), torch.randn(2048, 768), torch.randn(768)
    _, mean, rstd = torch.native_layer_norm(x, (768,), w, w, 1e-5)
    inputs, dx, sums = [dev(t) for t in (dy, x, w, mean, rstd)], dev(torch.empty_like(x)), dev(torch.empty(2, 768))

    def launch():
        norm_backward_kernel[(48,)](*inputs, dx, *sums.zero_(), 2048, 768, BLOCK=1024)
        return dx

    def peer(dy, x, w, mean, rstd):
        return torch.ops.aten.native_layer_norm_backward(dy, x, (768,), mean, rstd, w, w, [True] * 3)

    peers = eager_and_compiled(peer, dy, x, w, mean, rstd)
    return launch, {name: lambda call=call: call()[0] for name, call in peers.items()}


@triton.jit
def gemv_kernel(a, x, out, K, ROWS: tl.constexpr, BK: tl.constexpr):
    r = tl.program_id(0) * ROWS + tl.arange(0, ROWS)
    total = tl.zeros((ROWS,), tl.float32)
    for start in range(0, K, BK):
        k = start + tl.arange(0, BK)
        tile = tl.load(a + r[:, None] * K + k[None, :], mask=k[None, :] < K, other=0.0)
        total += tl.sum(tile * tl.load(x + k, mask=k < K, other=0.0)[None, :], 1)
    tl.store(out + r, total)


def gemv_f32():
    a, x = torch.randn(2048, 2000), torch.randn(2000)
    launch = launcher(gemv_kernel, (128,), [a, x], torch.empty(2048), 2000, 16, 256)
    return launch, {"openblas": lambda: a.numpy() @ x.numpy(), **eager_and_compiled(torch.mv, a, x)}


CASES = [
    cross_entropy_f32,
    cumsum_f32,
    column_sum_f32,
    argmax_f32,
    short_softmax_f32,
    quantise_int8,
    norm_backward_f32,
    gemv_f32,
]
