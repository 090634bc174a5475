"""Makes `npu` a device of the imported torch."""

import ctypes
from types import ModuleType

import torch

from .. import config
from ..errors import SetupError
from . import build, patches, recurrent


def register(module: ModuleType) -> None:
    """Register the device, with `module` as torch.npu."""
    taken = torch._C._get_privateuse1_backend_name()
    if taken != "privateuseone":
        raise SetupError(
            f"torch has one slot for an outside device, and {taken!r} holds it. "
            "Uninstall that package, or set TORCH_DEVICE_BACKEND_AUTOLOAD=0"
        )
    _load_library()
    torch.utils.rename_privateuse1_backend("npu")
    torch._register_device_module("npu", module)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    recurrent.register()
    patches.apply()
    if torch.distributed.is_available():
        from ..dist import hccl

        hccl.register()
    # On autograd's device thread, backward would start a second OpenMP team that competes with the first.
    torch.autograd.set_multithreading_enabled(False)


def _load_library() -> None:
    path = build.library()
    try:
        ctypes.CDLL(str(build.NATIVE / "libjumar.so"))
        # PyDLL keeps the GIL, which torch's listeners for new operators may need.
        register_npu = ctypes.PyDLL(str(path)).jumar_register_npu
    except OSError as error:
        raise SetupError(f"cannot load the npu device ({error}). Delete {path}, or set JUMAR_CACHE_DIR") from None
    register_npu.restype = ctypes.c_char_p
    if reason := register_npu(config.devices()):
        raise SetupError(f"torch {torch.__version__} refused the npu device: {reason.decode(errors='replace')}")
