from collections.abc import Sequence
from typing import Any

import numpy as np
import torch


def create_common_tensor(item: Sequence[Any], minValue: float, maxValue: float, device: Any = None) -> tuple[Any, Any]:
    """Uniform values on the CPU and on the NPU. `item` is a NumPy type, a format and a shape."""
    dtype, _, shape = item
    values = torch.from_numpy(np.asarray(np.random.uniform(minValue, maxValue, shape)).astype(dtype))
    return values, values.to(device or "npu")
