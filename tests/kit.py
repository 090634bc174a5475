"""What the kernel tests share. CASE_DEVICE=cuda runs them on stock Triton, which checks the tests themselves."""

import hashlib
import linecache
import math
import os
import subprocess
import sys
import textwrap

import pytest
import torch
import triton
import triton.language as tl

DEVICE = os.environ.get("CASE_DEVICE", "npu")
npu_only = pytest.mark.skipif(DEVICE != "npu", reason="stock Triton differs")

TYPE_NAMES = {
    torch.bool: "int1",
    torch.float8_e4m3fn: "float8e4nv",
    torch.float8_e5m2: "float8e5",
}
SIGNED = [torch.int8, torch.int16, torch.int32, torch.int64]
UNSIGNED = [torch.uint8, torch.uint16, torch.uint32, torch.uint64]
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
GUARD_BYTES = 256


def name(dtype):
    return str(dtype).removeprefix("torch.")


def tl_type(dtype):
    return "tl." + TYPE_NAMES.get(dtype, name(dtype))


def each_dtype(dtypes):
    return pytest.mark.parametrize("dtype", dtypes, ids=name)


def each_shape(*shapes):
    return pytest.mark.parametrize("shape", shapes, ids=lambda shape: "x".join(map(str, shape)))


def needs_any_size(*sizes):
    if DEVICE != "npu" and any(size & (size - 1) for size in sizes):
        pytest.skip("stock Triton takes powers of two only")


def dev(t):
    """A private copy on the device, so a kernel cannot alter what the reference reads."""
    return t.clone(memory_format=torch.contiguous_format).to(DEVICE)


def ints(seed, lo, hi, *shape, dtype=torch.float32):
    """Small whole numbers: sums and products of them are exact in any order."""
    return torch.randint(lo, hi, shape, generator=torch.Generator().manual_seed(seed)).to(dtype)


def normal(seed, *shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64).to(dtype)


def any_bits(seed, *shape, dtype):
    return ints(seed, 0, 256, math.prod(shape) * dtype.itemsize, dtype=torch.uint8).view(dtype).reshape(shape)


def same(got, want, what=""):
    """Exact equality; NaN matches NaN."""
    got, want = got.cpu(), torch.as_tensor(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape), what
    if got.is_floating_point():
        got, want = got.double(), want.double()
        bad = (got != want) & ~(got.isnan() & want.isnan())
    else:
        got, want = got.long(), want.long()
        bad = got != want
    assert not bad.any(), (
        f"{what}: {int(bad.sum())} of {bad.numel()} wrong, first at {bad.nonzero()[0].tolist()}: "
        f"got {got[bad][:4].tolist()}, want {want[bad][:4].tolist()}"
    )


def jit(source, using=(), **options):
    """The kernel that `source` defines under the name `kernel`. It may call the Triton functions in `using`."""
    path = f"<kernel {hashlib.sha1(source.encode()).hexdigest()[:12]}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {"__name__": "generated", "tl": tl, **{helper.__name__: helper for helper in using}}
    exec(compile(source, path, "exec"), scope)
    return triton.jit(scope["kernel"], **options)


def offsets(shape):
    """Source text for the row-major offsets of a tile."""
    terms = []
    for axis, size in enumerate(shape):
        index = ", ".join(":" if other == axis else "None" for other in range(len(shape)))
        terms.append(f"tl.arange(0, {size})[{index}] * {math.prod(shape[axis + 1 :])}")
    return " + ".join(terms) or "0"


def evaluate(results, using=(), **tiles):
    """Runs one kernel that loads each tensor whole and computes every expression over those names.

    `results` maps an expression to a tensor of the shape and type that it must have. Nothing may be written beside it.
    """
    lines = [f"{key} = tl.load({key}_ptr + {offsets(tile.shape)})" for key, tile in tiles.items()]
    outputs = []
    for i, (expression, like) in enumerate(results.items()):
        like = torch.as_tensor(like)
        facts = [f"len(r{i}.shape) == {like.dim()}", *(f"r{i}.shape[{a}] == {n}" for a, n in enumerate(like.shape))]
        if like.dtype != torch.bool:
            facts.append(f"r{i}.dtype == {tl_type(like.dtype)}")
        lines += [f"r{i} = {expression}", *(f"tl.static_assert({fact})" for fact in facts)]
        lines.append(f"tl.store(out{i} + {offsets(like.shape)}, r{i})")
        raw = dev(torch.full((like.nbytes + 2 * GUARD_BYTES,), 0x55, dtype=torch.uint8))
        outputs.append((raw, raw[GUARD_BYTES:-GUARD_BYTES].view(like.dtype).view(like.shape)))
    needs_any_size(*(n for t in [*tiles.values(), *(out for _, out in outputs)] for n in t.shape))
    parameters = [f"{key}_ptr" for key in tiles] + [f"out{i}" for i in range(len(outputs))]
    kernel = jit(f"def kernel({', '.join(parameters)}):\n" + "".join(f"    {line}\n" for line in lines), using)
    options = {} if DEVICE == "npu" else {"enable_fp_fusion": False}
    kernel[(1,)](*map(dev, tiles.values()), *(out for _, out in outputs), **options)
    for expression, (raw, _) in zip(results, outputs, strict=True):
        border = torch.cat([raw[:GUARD_BYTES], raw[-GUARD_BYTES:]])
        assert (border == 0x55).all(), f"{expression}: wrote outside its result"
    return {expression: out.cpu() for expression, (_, out) in zip(results, outputs, strict=True)}


def check(results, using=(), **tiles):
    """Each expression gives exactly the tensor that `results` maps it to."""
    for expression, got in evaluate(results, using, **tiles).items():
        same(got, results[expression], expression)


def write_script(folder, body):
    path = folder / "script.py"
    path.write_text("import torch\nimport triton\nimport triton.language as tl\n" + textwrap.dedent(body))
    return path


def jumar_run(*target):
    return [sys.executable, "-c", "import sys, jumar.cli; sys.exit(jumar.cli.main())", "run", *map(str, target)]


def run(command, **options):
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
