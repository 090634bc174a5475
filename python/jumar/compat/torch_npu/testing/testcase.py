import unittest
from typing import Any

import numpy as np
import torch


def _as_array(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        return (value.float() if value.dtype == torch.bfloat16 else value).numpy()
    return np.asarray(value)


class TestCase(unittest.TestCase):
    def assertRtolEqual(
        self, x: Any, y: Any, prec: float = 1e-4, prec16: float = 1e-3, message: str | None = None
    ) -> None:
        """Floats pass if all but that same share of them are within `prec`, either absolutely or relatively."""
        if isinstance(x, list | tuple) and isinstance(y, list | tuple):
            for a, b in zip(x, y, strict=True):
                self.assertRtolEqual(a, b, prec, prec16, message)
            return
        is_brain = getattr(x, "dtype", None) is torch.bfloat16
        x, y = _as_array(x), _as_array(y)
        super().assertEqual((x.shape, x.dtype), (y.shape, y.dtype), message)
        if x.dtype.kind not in "fc":
            return np.testing.assert_array_equal(x, y, message or "")
        limit = 4e-3 if is_brain else prec16 if x.dtype == np.float16 else prec
        with np.errstate(invalid="ignore"):
            same = (x == y) | (np.isnan(x) & np.isnan(y))
            gap = np.abs(x.astype(np.result_type(x, np.float32)) - y)
            near = (gap <= limit, (gap <= limit * np.maximum(np.abs(x), np.abs(y))) & np.isfinite(gap))
        off = min(np.count_nonzero(~(same | close)) for close in near)
        if off > x.size * limit:
            self.fail(message or f"{off} of {x.size} values differ by more than {limit}")

    def assertEqual(self, first: Any, second: Any, prec: Any = None, message: str | None = None) -> None:
        if not any(isinstance(value, torch.Tensor | np.ndarray) for value in (first, second)):
            return super().assertEqual(first, second, prec if isinstance(prec, str) else message)
        limit = prec if isinstance(prec, float) else 1e-5
        np.testing.assert_allclose(_as_array(first), _as_array(second), rtol=0, atol=limit, err_msg=message or "")


def run_tests() -> None:
    unittest.main()
