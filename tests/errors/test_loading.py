"""Compiled code loads wherever the process has room for it."""

from kit import jumar_run, run, write_script

SCATTERED = """
    import ctypes, mmap

    @triton.jit
    def scaled_exp(x, SCALE: tl.constexpr):
        p = x + tl.arange(0, 64)
        tl.store(p, tl.exp(tl.load(p)) * SCALE)

    def run(scale):
        x = torch.zeros(64, device="npu")
        scaled_exp[(1,)](x, scale)
        assert x.tolist() == [scale] * 64

    libc = ctypes.CDLL(None)
    libc.mmap.restype = ctypes.c_size_t

    def reserve(size):
        return libc.mmap(None, ctypes.c_size_t(size), 0, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, -1, ctypes.c_size_t(0))

    run(1.0)
    start = reserve(300 << 30)
    for size in (1 << 24, 1 << 18, mmap.PAGESIZE):
        for _ in range(5000):  # fills the gaps that come first
            if reserve(size) < start:
                break
    for gap in range(1, 100):
        assert libc.munmap(ctypes.c_size_t(start + (3 * gap << 30)), ctypes.c_size_t(mmap.PAGESIZE)) == 0
    for scale in range(2, 6):
        run(float(scale))
"""


def test_free_pages_that_lie_gigabytes_apart(tmp_path):
    result = run(jumar_run(write_script(tmp_path, SCATTERED)))
    assert result.returncode == 0, result.stderr
