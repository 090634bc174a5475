"""Beside an NVIDIA GPU: one process uses both devices, and an inactive Jumar changes nothing."""

import os
import sys

import pytest
import torch
from kit import jumar_run, run, write_script

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA GPU")

KERNEL = """
    @triton.jit
    def square(x, out, N: tl.constexpr):
        at = tl.arange(0, N)[:, None] * N + tl.arange(0, N)[None, :]
        v = tl.load(x + at)
        tl.store(out + at, tl.dot(v, v) + tl.sum(v, 1)[:, None])

    def check(device, n=32, kernel=square):
        x = torch.randint(-9, 9, (n, n)).float()
        out = torch.empty(n, n, device=device)
        compiled = kernel[(1,)](x.to(device), out, N=n)
        assert out.device.type == device and torch.equal(out.cpu(), x @ x + x.sum(1, keepdim=True))
        return compiled

    def refused(error, call):
        try:
            call()
        except error:
            return True
        return False
"""

BOTH = """
    import concurrent.futures, gc, sys
    import torch_npu
    from jumar.errors import JumarError

    order = sys.argv[1:]
    tuned = triton.autotune([triton.Config({}, num_warps=w) for w in (2, 4)], key=["N"])(square)
    for device in order * 2:
        check(device)
        check(device, 64, tuned)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda device: check(device, 16), order * 20))
    check("npu", 24)
    assert refused(triton.CompilationError, lambda: check("cuda", 24))
    assert refused(JumarError, lambda: square[(1,)](torch.ones(32, 32).cuda(), torch.ones(32, 32).npu(), N=32))

    x = torch.randn(8, device="cuda", requires_grad=True)
    y = torch.randn(8, device="npu", requires_grad=True)
    (y * y).sum().backward()
    assert torch.equal(y.grad, 2 * y)
    assert refused(JumarError, (x * x).sum().backward)  # torch's autograd serves one kind of accelerator
    assert torch.equal(x.detach().npu().cuda(), x)
    del square, tuned
    gc.collect()
    torch.cuda.synchronize()
    print("both ran")
"""

FINGERPRINT = """
    import hashlib, importlib.util, sys

    if "import" in sys.argv:
        import jumar
    assert not hasattr(torch, "npu") and importlib.util.find_spec("torch_npu") is None
    assert "libjumar" not in open("/proc/self/maps").read()
    assert refused(triton.CompilationError, lambda: check("cuda", 24))
    print(torch.accelerator.current_accelerator(), sorted(triton.backends.backends), triton.JITFunction.run.__module__)
    print(hashlib.sha256(check("cuda").asm["ptx"].encode()).hexdigest())
"""


@pytest.mark.parametrize("order", [("cuda", "npu"), ("npu", "cuda")], ids="-".join)
def test_one_kernel_runs_on_both_devices(tmp_path, order):
    result = run(jumar_run(write_script(tmp_path, KERNEL + BOTH), *order))
    assert (result.returncode, result.stdout) == (0, "both ran\n"), result.stderr


def test_an_inactive_jumar_changes_nothing(tmp_path):
    script = write_script(tmp_path, KERNEL + FINGERPRINT)
    outputs = []
    for mode in ("plain", "import"):
        environment = {**os.environ, "JUMAR_ACTIVE": "0", "TRITON_CACHE_DIR": str(tmp_path / mode)}
        result = run([sys.executable, script, mode], env=environment)
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
    assert outputs[0] == outputs[1]
    assert outputs[0].startswith("cuda ['amd', 'nvidia'] triton.runtime.jit\n")
