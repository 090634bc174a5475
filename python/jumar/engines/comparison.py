"""Runs each launch on the chip and, on copies of its tensors, on the machine, and records how the results differ."""

import json
import math
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _engines, config
from ..errors import JumarError
from .cann import OnChip

if TYPE_CHECKING:
    from ..npu import Compiled

FOLDER = "JUMAR_COMPARE_OUT"
VERSION = 1
# Kernels that read a little past a tensor are common, and harmless on the chip.
MARGIN = 512
# Of the larger of an element and its tensor's mean size: sums in another order differ by the size of their terms.
TOLERANCES = {"torch.float32": 1e-4, "torch.float16": 4e-3, "torch.bfloat16": 3e-2}


def _bytes_of(tensor: Any) -> Any:
    """All of a tensor's storage, on the CPU."""
    import torch

    return torch.empty(0, dtype=torch.uint8, device=tensor.device).set_(tensor.untyped_storage()).cpu()


def difference(chip: Any, machine: Any, dtype: Any) -> dict[str, Any]:
    """Compares two tensors of bytes as elements of `dtype`."""
    import torch

    whole = len(chip) // dtype.itemsize * dtype.itemsize
    chip, machine = chip[:whole], machine[:whole]
    unequal = (chip != machine).view(-1, dtype.itemsize).any(1)
    chip, machine = chip.view(dtype), machine.view(dtype)
    a, b = chip[unequal].double(), machine[unequal].double()
    error, beyond = (a - b).abs(), len(a)
    if tolerance := TOLERANCES.get(str(dtype)):
        scale = machine.double().abs().nan_to_num(0, 0).mean()
        close = torch.isclose(a, b, 0, 0, equal_nan=True) | (error <= tolerance * b.abs().maximum(scale)) & b.isfinite()
        error, beyond = error[~(a.isnan() & b.isnan())], int((~close).sum())
    largest = float(error.max()) if len(error) else 0.0
    return {
        "dtype": str(dtype).removeprefix("torch."),
        "elements": len(chip),
        "unequal": len(a),
        "beyond_tolerance": beyond,
        "max_abs_error": largest if math.isfinite(largest) else None,
    }


class OnBoth(OnChip):
    def __init__(self, compiled: "Compiled") -> None:
        super().__init__(compiled)
        self._hivm = compiled.hivm

    def launch(self, blocks: int, values: list[Any], names: list[str]) -> None:
        import torch

        slots = self.interface.slots(values, names)
        # Arguments that share a storage share its copy.
        copies: dict[int, tuple[str, Any, Any]] = {}
        for index, value in enumerate(values):
            tensor = value if isinstance(value, torch.Tensor) else getattr(value, "base", None)
            if not isinstance(tensor, torch.Tensor):
                continue
            start = tensor.untyped_storage().data_ptr()
            if start not in copies:
                copies[start] = names[index], tensor, torch.nn.functional.pad(_bytes_of(tensor), (MARGIN, MARGIN))
            slots[index] += copies[start][2].data_ptr() + MARGIN - start
        super().launch(blocks, values, names)
        torch.npu.synchronize()
        record: dict[str, Any] = {"kernel": self.interface.name, "blocks": blocks, "tensors": []}
        try:
            memory = [(copy.data_ptr(), len(copy)) for _, _, copy in copies.values()]
            _engines.MachineKernel(self._hivm).launch(blocks, slots, config.threads(), memory)
        except JumarError as error:
            record.update(verdict="not compared", reason=str(error))
        else:
            for name, tensor, copy in copies.values():
                record["tensors"].append(
                    {"name": name, **difference(_bytes_of(tensor), copy[MARGIN:-MARGIN], tensor.dtype)}
                )
            record["verdict"] = "differ" if any(tensor["beyond_tolerance"] for tensor in record["tensors"]) else "agree"
        with Path(os.environ[FOLDER], f"{os.getpid()}.jsonl").open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")


def gather(folder: Path) -> list[dict[str, Any]]:
    """The records of every process. One that was killed may have left half a line."""
    texts = (path.read_text(encoding="utf-8") for path in sorted(folder.glob("*.jsonl")))
    return [json.loads(line) for text in texts for line in text.splitlines(keepends=True) if line.endswith("\n")]
