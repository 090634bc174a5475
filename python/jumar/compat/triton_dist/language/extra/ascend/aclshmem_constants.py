"""The selectors that the SHMEM functions take."""

import enum
from typing import Any

from jumar.triton.frontend.values import visible


def _numbered(name: str, members: str, start: int = 0) -> Any:
    return visible(enum.IntEnum(name, members, module=__name__, start=start))  # type: ignore[misc]


ACLSHMEMCmpOp = _numbered("ACLSHMEMCmpOp", "EQ NE GT GE LT LE")
ACLSHMEMSignalOp = _numbered("ACLSHMEMSignalOp", "SET ADD")
ACLSHMEMTeam = _numbered("ACLSHMEMTeam", "INVALID WORLD", start=-1)
ACLSHMEMAtomicOp = _numbered("ACLSHMEMAtomicOp", "NONE INC ADD AND OR XOR SET SWAP")
ACLSHMEMTransport = _numbered("ACLSHMEMTransport", "AUTO UDMA ROCE MTE")
