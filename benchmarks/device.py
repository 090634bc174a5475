"""torch on `npu` beside torch on `cpu`, with no Triton kernel: jumar run benchmarks/device.py"""

import copy
import timeit
from collections.abc import Callable

import torch
from torch.nn import functional
from transformers import AutoModelForCausalLM

DEVICES = ("cpu", "npu")
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def compare(name: str, runs: list[Callable[[], object]], calls: int = 1, rounds: int = 5) -> None:
    """Prints each device's best round. The devices take turns, so both meet the same noise."""
    times = [[timeit.timeit(run, number=calls) / calls for run in runs] for _ in range(rounds)]
    cpu, npu = map(min, zip(*times, strict=True))
    print(f"{name:<34}{cpu * 1e6:>12.2f}{npu * 1e6:>12.2f}{npu / cpu:>9.2f}", flush=True)


def operator(name: str, function: Callable[..., object], shapes: list, dtype: torch.dtype, calls: int) -> None:
    inputs = [[torch.randn(shape, dtype=dtype, device=device) for shape in shapes] for device in DEVICES]
    compare(name, [lambda tensors=tensors: function(*tensors) for tensors in inputs], calls)


def language_model() -> None:
    original = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    models = [copy.deepcopy(original).to(device) for device in DEVICES]
    optimizers = {model: torch.optim.AdamW(model.parameters(), lr=1e-5) for model in models}
    tokens, results = torch.randint(1000, (2, 64)), {model: [] for model in models}

    def generate(model: torch.nn.Module) -> None:
        prompt = tokens[:1, :16].to(model.device)
        results[model].append(model.generate(prompt, min_new_tokens=16, max_new_tokens=16, do_sample=False).tolist())

    def train(model: torch.nn.Module) -> None:
        batch = tokens.to(model.device)
        loss = model.train()(batch, labels=batch).loss
        loss.backward()
        optimizers[model].step()
        optimizers[model].zero_grad()
        results[model].append(loss.item())

    compare("SmolLM2-135M, 16 tokens", [lambda model=model: generate(model) for model in models])
    compare("SmolLM2-135M, AdamW step on 2x64", [lambda model=model: train(model) for model in models], rounds=4)
    torch.testing.assert_close(*results.values(), rtol=1e-5, atol=0)


def main() -> None:
    torch.manual_seed(0)
    print(f"{'':<34}{'cpu us':>12}{'npu us':>12}{'npu/cpu':>9}")
    operator("add, 8 float32", torch.add, [8, 8], torch.float32, 10_000)
    operator("add, 16M float32", torch.add, [1 << 24] * 2, torch.float32, 1)
    operator("mm, 256^3 float32", torch.mm, [(256, 256)] * 2, torch.float32, 10)
    operator("mm, 256^3 float16", torch.mm, [(256, 256)] * 2, torch.float16, 2)
    operator("mm, 256^3 bfloat16", torch.mm, [(256, 256)] * 2, torch.bfloat16, 10)
    operator("conv2d, 32 channels float16", functional.conv2d, [(2, 32, 32, 32), (32, 32, 3, 3)], torch.float16, 2)
    operator(
        "attention, 4x256x64 float16", functional.scaled_dot_product_attention, [(1, 4, 256, 64)] * 3, torch.float16, 5
    )
    language_model()


if __name__ == "__main__":
    main()
