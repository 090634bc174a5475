"""The settings and constants of the host interface."""

import enum
from dataclasses import dataclass, field


class OpEngineType(enum.IntFlag):
    """Which engine moves data on the chip. Here they all do the same."""

    MTE = 1
    SDMA = 2
    ROCE = 4
    UDMA = 8


class InitStatus(enum.IntEnum):
    NOT_INITIALIZED = 0
    SHM_CREATED = 1
    INITIALIZED = 2


class SignalOp(enum.IntEnum):
    SIGNAL_SET = 0
    SIGNAL_ADD = 1


class ComparisonType(enum.IntEnum):
    CMP_EQ = 0
    CMP_NE = 1
    CMP_GT = 2
    CMP_GE = 3
    CMP_LT = 4
    CMP_LE = 5


@dataclass
class OptionalAttr:
    data_op_engine_type: OpEngineType = OpEngineType.MTE
    shm_init_timeout: float = 120


@dataclass
class InitAttr:
    my_rank: int = 0
    n_ranks: int = 0
    local_mem_size: int = 0
    ip_port: str = ""
    option_attr: OptionalAttr = field(default_factory=OptionalAttr)
