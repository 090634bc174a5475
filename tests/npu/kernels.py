import triton
import triton.language as tl
from triton.compiler import ASTSource

B2, A5 = "Ascend910B2", "Ascend950PR_9579"


def ttir(kernel, types, **constants):
    signature = dict(zip(kernel.arg_names, [*types.split(), *["constexpr"] * len(constants)], strict=True))
    return triton.compile(ASTSource(kernel, signature, constants)).asm["ttir"]


def line_of(kernel, text):
    return kernel.fn.__code__.co_firstlineno + next(i for i, line in enumerate(kernel.raw_src) if text in line)


@triton.jit
def add(x, y, out, N: tl.constexpr):
    i = tl.program_id(0) * N + tl.arange(0, N)
    a = tl.load(x + i)
    b = tl.load(y + i)
    tl.store(out + i, a + b)


@triton.jit
def product(a, b, out, M: tl.constexpr, K: tl.constexpr):
    m, k = tl.arange(0, M), tl.arange(0, K)
    left = tl.load(a + m[:, None] * K + k[None, :])
    right = tl.load(b + k[:, None] * M + m[None, :])
    tl.store(out + m[:, None] * M + m[None, :], tl.dot(left, right))


def adding(size, dtype="fp32"):
    return ttir(add, f"*{dtype} " * 3, N=size)
