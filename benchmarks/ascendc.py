"""The Ascend C examples beside torch eager, in float32: jumar run benchmarks/ascendc.py [CASE ...]"""

import runpy
from pathlib import Path

import torch
from yardstick import dev, main

EXAMPLES = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "ascendc" / "operators.py"))["EXAMPLES"]
SHAPES = {
    "add": [(1 << 24,)] * 2,
    "gelu": [(1 << 23,)],
    "softmax": [(4096, 1024)],
    "layer_norm": [(4096, 1024), (1024,), (1024,)],
    "matmul": [(1024, 1024)] * 2,
    "mmad": [(1024, 1024)] * 2,
    "attention": [(1, 8, 1024, 64)] * 3,
}


def case_of(example, reference):
    def case():
        inputs = [torch.randn(shape) for shape in SHAPES[example.__name__]]
        on_device = [dev(tensor) for tensor in inputs]
        return lambda: example(*on_device), {"eager": lambda: reference(*inputs)}

    case.__name__ = example.__name__
    return case


if __name__ == "__main__":
    main([case_of(example, reference) for example, (reference, _) in EXAMPLES.items()], floor=0.4, mean=0.7)
