"""Why a kernel did not become code for a chip."""

from pathlib import Path
from typing import NamedTuple

from ..errors import CompileError


class Refused(CompileError):
    """Jumar or the vendor's compiler has no way to do something that the kernel does."""


class Tile(NamedTuple):
    """A buffer in on-chip memory, and the line that made it."""

    bytes: int
    type: str
    file: str
    line: int


class Overflow(CompileError):
    """The kernel needs more of an on-chip memory than the chip has. `tiles` are the largest that are live at once."""

    def __init__(
        self, message: str, space: str = "UB", required: int = 0, limit: int = 0, tiles: tuple[Tile, ...] = ()
    ) -> None:
        super().__init__(message)
        self.space, self.required, self.limit, self.tiles = space, required, limit, tiles


class VendorFailure(CompileError):
    """The vendor's compiler crashed or hung. `folder` has its input, its command and its output."""

    def __init__(self, message: str, folder: Path | None = None) -> None:
        super().__init__(message)
        self.folder = folder
