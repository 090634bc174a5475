"""A stand-in for the vendor's profiler, so that scripts that use it run.

It is torch's CPU profiler: its times are the host's, and it writes none of the vendor's tables.
"""

import enum
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import torch
from torch.profiler import ProfilerAction, schedule

from jumar.compat.missing import refuse_other_names

__all__ = ["ProfilerAction", "profile", "schedule", "tensorboard_trace_handler"]
__getattr__ = refuse_other_names(__name__)

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level_none Level0 Level1 Level2")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "AiCoreNone PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB MemoryAccess ResourceConflictRatio "
    "L2Cache",
)


class _ExperimentalConfig(SimpleNamespace):
    """Chooses the chip's counters, of which the host has none."""


def tensorboard_trace_handler(
    dir_name: str | None = None, worker_name: str | None = None, analyse_flag: bool = True, async_mode: bool = False
) -> Callable[[Any], None]:
    return torch.profiler.tensorboard_trace_handler(str(dir_name or "."), worker_name or "jumar_host_times")


class profile(torch.profiler.profile):
    def __init__(self, *, activities: Iterable[Any] = (), experimental_config: Any = None, **options: Any) -> None:
        options.pop("with_modules", None)  # For TorchScript alone, and deprecated by torch.
        super().__init__(activities=[torch.profiler.ProfilerActivity.CPU], **options)
