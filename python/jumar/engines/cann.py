"""Launches on a real NPU, on the tensors and streams of the vendor's torch_npu. Tested against stand-ins only."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _engines, chips
from ..errors import SetupError

if TYPE_CHECKING:
    from ..npu import Compiled

LIBRARY = "libruntime.so"


def _library() -> str:
    if chosen := os.environ.get("JUMAR_CANN_RUNTIME"):
        return chosen
    home = os.environ.get("ASCEND_HOME_PATH")
    return str(path) if home and (path := Path(home, "lib64", LIBRARY)).exists() else LIBRARY


@functools.cache
def _runtime() -> _engines.CannRuntime:
    return _engines.CannRuntime.open(os.fsencode(_library()))


def adopt_chip() -> None:
    """Makes the host's chip the one that kernels are compiled for."""
    present = _runtime().soc()
    wanted = os.environ.get("JUMAR_SOC") or present
    if wanted != present:
        raise SetupError(f"this host has an {present}, but --soc or JUMAR_SOC names {wanted}. Leave the setting out")
    if present not in chips.CHIPS or chips.CHIPS[present].is_950:
        raise SetupError(
            f"this host has an {present}; --engine cann launches on the 910B and A3 chips that --soc knows"
        )
    os.environ["JUMAR_SOC"] = present


class OnChip:
    def __init__(self, compiled: "Compiled") -> None:
        if compiled.binary is None:
            raise SetupError(f"kernel {compiled.name} has no device binary, since CANN's hivmc is no longer on PATH")
        self.interface = _engines.Interface(compiled.hivm)
        if "init_debug" in compiled.hivm:
            # Its binary takes one more argument, a buffer that only the vendor's own launcher can set up.
            self.interface.fail("--engine cann cannot run tl.device_print or tl.device_assert; use --engine machine")
        self._binary = compiled.binary
        self._handles: dict[int, int] = {}

    def launch(self, blocks: int, values: list[Any], names: list[str]) -> None:
        import torch

        interface, slots = self.interface, self.interface.slots(values, names)
        device = torch.npu.current_device()
        if device not in self._handles:
            self._handles[device] = _runtime().register(device, interface, self._binary)
        # torch reuses a freed tensor only for later work on the same stream, so these need not outlive this call.
        where, locks, workspace = torch.device("npu", device), None, None
        if interface.locks:
            locks = torch.full((interface.locks,), interface.lock_value, dtype=torch.int64, device=where)
        if interface.workspace_bytes:
            workspace = torch.empty(interface.workspace_bytes * blocks, dtype=torch.uint8, device=where)
        addresses = [0 if tensor is None else tensor.data_ptr() for tensor in (locks, workspace)]
        # Asked last: torch_npu queues its operators on the host, and hands them to the stream when asked for that.
        stream = torch.npu.current_stream(device).npu_stream
        _runtime().launch(self._handles[device], interface, device, blocks, slots, addresses[0], addresses[1], stream)
