"""The functions of the vendor's extension module that Triton code calls."""

from jumar.compat.missing import refuse_other_names

from .npu import graphs, streams

__getattr__ = refuse_other_names(__name__)


class _NPUTaskGroupHandle(graphs.NeedsGraphCapture):
    pass


def _npu_getCurrentRawStream(device: int) -> int:
    return streams.current_stream(device).npu_stream


_npu_getCurrentRawStreamNoWait = _npu_getCurrentRawStream
