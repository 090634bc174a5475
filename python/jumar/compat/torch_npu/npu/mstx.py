"""Markers for the vendor's profiler. There is nothing here to mark."""

import itertools
from collections.abc import Callable
from typing import Any

_range_ids = itertools.count(1)


def mark(message: str, stream: Any = None, domain: str = "default") -> None:
    pass


def range_start(message: str, stream: Any = None, domain: str = "default") -> int:
    return next(_range_ids)


def range_end(range_id: int, domain: str = "default") -> None:
    pass


def mstx_range(msg: str, stream: Any = None, domain: str = "default") -> Callable[[Any], Any]:
    return lambda function: function
