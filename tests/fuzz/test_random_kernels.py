"""Random kernels agree with NumPy. `__main__.py` runs other seeds."""

import pytest

from .generator import generate


@pytest.mark.parametrize("seed", range(150))
def test_random_kernel(seed):
    case = generate(seed)
    fault = case.fault()
    assert fault is None, f"{fault}\n{case}"
