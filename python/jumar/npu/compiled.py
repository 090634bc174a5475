"""A kernel as the vendor's compiler built it for a chip."""

import dataclasses
import json
import math
import zlib
from collections.abc import Sequence

from .. import chips
from .memory import Usage

MAX_BLOCKS = 65535


def must_fold(grid: Sequence[int]) -> bool:
    """Whether the grid has more programs than a launch has blocks."""
    return math.prod(grid) > MAX_BLOCKS


@dataclasses.dataclass(frozen=True)
class Compiled:
    name: str
    soc: str
    parameters: tuple[str, ...]  # the kernel's own: "ptr", or a scalar type as MLIR spells it
    mix_mode: str  # "mix" if it uses the cube unit, else "aiv"
    folded: bool
    jir: str
    linalg: str
    hivm: str  # the final module, in MLIR's generic form, with source locations
    usage: Usage
    warnings: tuple[str, ...]
    binary: bytes | None  # None where CANN's last stage is not installed

    def geometry(self, grid: Sequence[int]) -> tuple[int, tuple[int, ...]]:
        """The blocks to launch, and the int32 values that follow the kernel's own arguments."""
        x, y, z = grid
        if not self.folded:
            if must_fold(grid):
                raise ValueError(f"the grid {(x, y, z)} has over {MAX_BLOCKS} programs; compile with folded=True")
            return x * y * z, (x, y, z)
        chip = chips.named(self.soc)
        blocks = min(x * y * z, chip.cube_cores if self.mix_mode == "mix" else chip.vector_cores)
        return blocks, (x, y, z, blocks, 1, 1)

    def to_bytes(self) -> bytes:
        fields = {**vars(self), "binary": None}
        return zlib.compress(json.dumps(fields).encode() + b"\n" + (self.binary or b""), 1)

    @classmethod
    def from_bytes(cls, entry: bytes) -> "Compiled":
        header, _, binary = zlib.decompress(entry).partition(b"\n")
        fields = json.loads(header)
        fields.update(parameters=tuple(fields["parameters"]), warnings=tuple(fields["warnings"]))
        fields.update(usage=Usage(*fields["usage"]), binary=binary or None)
        return cls(**fields)
