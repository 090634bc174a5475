"""Memory statistics. All devices share the freed blocks, so none reserves more than it has allocated."""

from typing import Any

from jumar.compat.missing import refuse_other_names

from .utils import Device, _accelerator, _get_device_index

__all__ = [
    "empty_cache",
    "max_memory_allocated",
    "max_memory_reserved",
    "mem_get_info",
    "memory_allocated",
    "memory_reserved",
    "memory_stats",
    "memory_summary",
    "reset_accumulated_memory_stats",
    "reset_max_memory_allocated",
    "reset_max_memory_cached",
    "reset_peak_memory_stats",
]
__getattr__ = refuse_other_names(__name__)


def empty_cache() -> None:
    _accelerator.empty_cache()


def memory_stats(device: Device = None) -> dict[str, Any]:
    return _accelerator.memory_stats(_get_device_index(device))


def memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.current"]


def max_memory_allocated(device: Device = None) -> int:
    return memory_stats(device)["allocated_bytes.all.peak"]


def memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.current"]


def max_memory_reserved(device: Device = None) -> int:
    return memory_stats(device)["reserved_bytes.all.peak"]


def memory_summary(device: Device = None, abbreviated: bool = False) -> str:
    index = _get_device_index(device)
    return f"npu:{index}: {memory_allocated(index)} bytes allocated, {max_memory_allocated(index)} at the peak"


def mem_get_info(device: Device = None) -> tuple[int, int]:
    return _accelerator.get_memory_info(_get_device_index(device))


def reset_peak_memory_stats(device: Device = None) -> None:
    _accelerator.reset_peak_memory_stats(_get_device_index(device))


reset_max_memory_allocated = reset_max_memory_cached = reset_peak_memory_stats


def reset_accumulated_memory_stats(device: Device = None) -> None:
    _accelerator.reset_accumulated_memory_stats(_get_device_index(device))
