"""Choosing and describing devices."""

import uuid
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import torch

from jumar import chips, config
from jumar.compat.missing import refuse_other_names

__all__ = [
    "_get_device_index",
    "_is_in_bad_fork",
    "_lazy_init",
    "can_device_access_peer",
    "current_device",
    "device",
    "device_count",
    "device_of",
    "get_device_capability",
    "get_device_limit",
    "get_device_name",
    "get_device_properties",
    "get_soc_version",
    "init",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "set_device",
    "synchronize",
]
__getattr__ = refuse_other_names(__name__)

Device = Any  # An index, a string, a torch.device, or None for the current device.

# Bound now, because programs point torch.accelerator's functions back at torch.npu's.
_accelerator = SimpleNamespace(**vars(torch.accelerator))
_COUNT = config.devices()
# The numbers by which torch_npu tells the families apart: 220 to 225 is an A2, and 250 to 255 an A3.
_SOC_VERSIONS = {
    "Ascend910B1": 220,
    "Ascend910B2": 221,
    "Ascend910B2C": 222,
    "Ascend910B3": 223,
    "Ascend910B4": 224,
    "Ascend910B4-1": 225,
    "Ascend910_9391": 250,
    "Ascend910_9392": 251,
    "Ascend910_9381": 252,
    "Ascend910_9382": 253,
    "Ascend910_9372": 254,
    "Ascend910_9362": 255,
    **{name: 260 for name, chip in chips.CHIPS.items() if chip.is_950},
}


@dataclass(frozen=True)
class _NPUDeviceProperties:
    name: str
    total_memory: int
    cube_core_num: int
    vector_core_num: int
    multi_processor_count: int
    L2_cache_size: int
    uuid: uuid.UUID


def _get_device_index(device: Device = None, optional: bool = True, allow_cpu: bool = False) -> int:
    if isinstance(device, str):
        device = torch.device(device)
    if isinstance(device, torch.device):
        if allow_cpu and device.type == "cpu":
            return -1
        if device.type != "npu":
            raise ValueError(f"Expected a npu device, but got: {device}")
        device = device.index
    if device is None:
        if not optional:
            raise ValueError("Expected a npu device with an index")
        return current_device()
    if device >= _COUNT:
        raise RuntimeError(
            f"npu:{device} does not exist: there are {_COUNT} devices. Ask for more with --devices or JUMAR_DEVICES."
        )
    return int(device)


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def is_bf16_supported(including_emulation: bool = False) -> bool:
    return True


def init() -> None:
    """The device is ready once it is imported."""


_lazy_init = init


def _is_in_bad_fork() -> bool:
    return False


def device_count() -> int:
    return _COUNT


def current_device() -> int:
    return torch._C._accelerator_getDeviceIndex()


def set_device(device: Device) -> None:
    _accelerator.set_device_index(_get_device_index(device))


def synchronize(device: Device = None) -> None:
    """All work is done when its call returns, so this only checks the device."""
    if device is not None:
        _get_device_index(device)


def can_device_access_peer(device_id: Device, peer_device_id: Device) -> bool:
    return _get_device_index(device_id) != _get_device_index(peer_device_id)


def get_device_name(device_name: Device = None) -> str:
    return get_device_properties(device_name).name


def get_device_capability(device: Device = None) -> None:
    """The vendor's too gives None: the chips have no compute capability."""


def get_soc_version() -> int:
    return _SOC_VERSIONS[chips.current().name]


def get_device_properties(device_name: Device = None) -> _NPUDeviceProperties:
    index, chip = _get_device_index(device_name), chips.current()
    return _NPUDeviceProperties(
        name=chip.name,
        total_memory=_accelerator.get_memory_info(index)[1],
        cube_core_num=chip.cube_cores,
        vector_core_num=chip.vector_cores,
        multi_processor_count=chip.vector_cores,
        L2_cache_size=chip.l2_bytes,
        uuid=uuid.UUID(int=index),
    )


def get_device_limit(device: Device) -> dict[str, int]:
    properties = get_device_properties(device)
    return {"cube_core_num": properties.cube_core_num, "vector_core_num": properties.vector_core_num}


class device:
    """Selects a device within a `with` block. A negative index selects nothing."""

    def __init__(self, device: Device) -> None:
        self.idx = _get_device_index(device)
        self.prev_idx = -1

    def __enter__(self) -> None:
        self.prev_idx = current_device()
        set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        set_device(self.prev_idx)


class device_of(device):
    """Selects the device of a tensor or storage, if that is an npu."""

    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else -1)
