"""Streams and events. Work is synchronous, so a stream is a label and an event is a time on the host's clock."""

import contextlib
import time
from collections.abc import Iterator
from typing import Any

import torch

from .utils import Device, _accelerator, _get_device_index, set_device

__all__ = [
    "Event",
    "Stream",
    "StreamContext",
    "current_stream",
    "default_stream",
    "is_current_stream_capturing",
    "set_stream",
    "stream",
]


class Stream(torch.Stream):
    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> "Stream":
        if identity:
            return super().__new__(cls, **identity)
        return super().__new__(cls, torch.device("npu", _get_device_index(device)), priority=priority)

    @property
    def npu_stream(self) -> int:
        return self.stream_id

    def record_event(self, event: Any = None) -> Any:
        event = Event() if event is None else event
        event.record(self)
        return event

    def wait_event(self, event: Any) -> None:
        event.wait(self)


class Event(torch.Event):
    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> "Event":
        return super().__new__(cls, "npu", enable_timing=enable_timing, blocking=blocking, interprocess=interprocess)

    # torch.Event.elapsed_time accepts no subclass, so the time is kept here.
    _recorded_at: float | None = None

    def record(self, stream: torch.Stream | None = None) -> None:
        super().record(current_stream() if stream is None else stream)
        self._recorded_at = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        """Milliseconds of the host's time, which says nothing about the chip's."""
        if self._recorded_at is None or end_event._recorded_at is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time")
        return (end_event._recorded_at - self._recorded_at) * 1000


def _stream(index: int, stream_id: int) -> Stream:
    device_type = int(torch._C._autograd.DeviceType.PrivateUse1)
    return Stream(stream_id=stream_id, device_index=index, device_type=device_type)


def current_stream(device: Device = None) -> Stream:
    index = _get_device_index(device)
    return _stream(index, _accelerator.current_stream(index).stream_id)


def default_stream(device: Device = None) -> Stream:
    return _stream(_get_device_index(device), 0)


def set_stream(stream: torch.Stream | None) -> None:
    if stream is not None:
        _accelerator.set_stream(stream)


@contextlib.contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    """Selects a stream, and its device, within a `with` block."""
    if stream is None:
        yield
        return
    previous_device, previous_stream = _get_device_index(), current_stream(stream.device)
    set_stream(stream)
    try:
        yield
    finally:
        set_stream(previous_stream)
        set_device(previous_device)


StreamContext = stream


def is_current_stream_capturing() -> bool:
    return False
