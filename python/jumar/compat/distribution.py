"""The package metadata of Jumar's torch_npu, for libraries that check its version."""

import importlib.metadata
import os
from pathlib import Path

from .. import requirements


class TorchNpuDistribution(importlib.metadata.Distribution):
    def read_text(self, filename: str) -> str | None:
        if filename != "METADATA":
            return None
        return f"Metadata-Version: 2.1\nName: torch_npu\nVersion: {requirements.TORCH.version().partition('+')[0]}\n"

    def locate_file(self, path: str | os.PathLike[str]) -> Path:
        return Path(__file__).parent / path
