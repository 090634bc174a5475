"""The functions of the vendor's extension module that Triton code calls."""

from jumar.compat.missing import refuse_other_names

from . import npu

__getattr__ = refuse_other_names(__name__)


def _npu_getCurrentRawStream(device: int) -> int:
    return npu.streams.current_stream(device).npu_stream


_npu_getCurrentRawStreamNoWait = _npu_getCurrentRawStream
