import runpy

import pytest
import torch

from .snippets import EXAMPLES, random

CASES = runpy.run_path(str(EXAMPLES / "operators.py"))["EXAMPLES"]
BY_NAME = {example.__name__: example for example in CASES}
OTHER_SHAPES = {
    "add": [[(1,)] * 2, [(4096 * 49 + 3,)] * 2],
    "gelu": [[(7,)]],
    "softmax": [[(1, 1)], [(50, 11_999)]],
    "layer_norm": [[(3, 7), (7,), (7,)], [(49, 7999), (7999,), (7999,)]],
    "matmul": [[(1, 1), (1, 1)], [(1024, 64), (64, 640)]],
    "mmad": [[(1, 3), (3, 5)], [(129, 257), (257, 513)]],
    "attention": [[(1, 1, 1, 3)] * 3, [(13, 2, 129, 8)] * 3],
}


def check(name, shapes, dtype, tolerance):
    inputs = [random(*shape, dtype=dtype, low=-1 - k, high=1) for k, shape in enumerate(shapes)]
    got = BY_NAME[name](*(tensor.npu() for tensor in inputs)).cpu()
    want = CASES[BY_NAME[name]][0](*(tensor.double() for tensor in inputs))
    torch.testing.assert_close(got.double(), want, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("name", BY_NAME)
def test_float32(name):
    for shapes in (CASES[BY_NAME[name]][1], *OTHER_SHAPES[name]):
        check(name, shapes, torch.float32, 1e-4)


@pytest.mark.parametrize("name", ["add", "matmul", "mmad"])
def test_float16(name):
    check(name, CASES[BY_NAME[name]][1], torch.float16, 1e-3)
