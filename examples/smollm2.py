"""Generates with SmolLM2 and trains it on the NPU with Liger's Ascend kernels, beside plain torch on the CPU.

    pip install transformers liger-kernel
    jumar run examples/smollm2.py [--model NAME_OR_FOLDER]

Exits 1 if the tokens or the losses differ.
"""

import argparse
import os
import sys
import time
from dataclasses import dataclass

os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # Liger prefers a visible GPU

import torch
import torch_npu  # noqa: F401
from liger_kernel.backends.dispatch import resolve_impl
from liger_kernel.transformers import apply_liger_kernel_to_llama
from transformers import AutoModelForCausalLM, AutoTokenizer

QUESTION = "Explain in two sentences what a matrix product is."
LESSON = (
    "A kernel loads a tile of numbers from memory, computes on the whole tile at once, and stores the result. "
    "Many programs run the same kernel, each on its own tile, so the order in which they run must not matter. "
)


@dataclass
class Outcome:
    tokens: list[int]
    losses: list[float]
    generate_s: float
    step_s: float


def exercise(options: argparse.Namespace, prompt: torch.Tensor, batch: torch.Tensor, device: str) -> Outcome:
    """Times are the best of several, which leaves out the first call's compilation."""
    model = AutoModelForCausalLM.from_pretrained(options.model, dtype=torch.float32).to(device)
    prompt, batch = prompt.to(device), batch.to(device)
    generate_s = []
    for _ in range(3):
        start = time.perf_counter()
        output = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=options.tokens, do_sample=False
        )
        tokens = output[0, prompt.shape[1] :].tolist()
        generate_s.append(time.perf_counter() - start)

    model.train()
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5)
    losses, step_s = [], []
    for _ in range(options.steps):
        start = time.perf_counter()
        loss = model(input_ids=batch, labels=batch, use_cache=False).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        step_s.append(time.perf_counter() - start)
    return Outcome(tokens, losses, min(generate_s), min(step_s))


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a Llama-style chat model")
    parser.add_argument("--tokens", type=positive, default=48, help="tokens to generate")
    parser.add_argument("--steps", type=positive, default=5, help="training steps")
    options = parser.parse_args()

    if (chosen := resolve_impl("rms_norm").impl_name) != "ascend-triton":
        sys.exit(f"Liger chose its {chosen} kernels instead of its Ascend ones")

    tokenizer = AutoTokenizer.from_pretrained(options.model)
    chat = [{"role": "user", "content": QUESTION}]
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    batch = tokenizer(LESSON * 8, return_tensors="pt").input_ids[0, :256].reshape(2, 128)

    plain = exercise(options, prompt.input_ids, batch, "cpu")
    apply_liger_kernel_to_llama()  # swaps classes and functions inside transformers, so it comes second
    ours = exercise(options, prompt.input_ids, batch, "npu")

    same_tokens = ours.tokens == plain.tokens
    same_losses = torch.allclose(torch.tensor(ours.losses), torch.tensor(plain.losses), rtol=1e-3)
    print(tokenizer.decode(ours.tokens, skip_special_tokens=True), end="\n\n")
    for name, outcome in [("cpu", plain), ("npu", ours)]:
        losses = " ".join(f"{loss:.4f}" for loss in outcome.losses)
        print(f"{name}: generation {outcome.generate_s:.2f} s, training step {outcome.step_s:.2f} s, losses {losses}")
    print(
        f"npu / cpu: generation {ours.generate_s / plain.generate_s:.2f}x, training {ours.step_s / plain.step_s:.2f}x"
    )
    print(f"same tokens: {same_tokens}, same losses: {same_losses}")
    return 0 if same_tokens and same_losses else 1


if __name__ == "__main__":
    sys.exit(main())
