"""The chip behind the stand-in runtime. It unpacks a launch as the ABI says, and runs it on the machine.

Its binaries are what the stand-in `hivmc` makes: the final HIVM, as text.
"""

import ctypes
import os
import re
import traceback

from jumar import _engines

VECTOR_MAGIC, OTHER_MAGIC = 0x41415246, 0x43554245
KERNEL_FAULT = 507015

launches = []
after_launch = []


class Binary(ctypes.Structure):
    _fields_ = (
        ("magic", ctypes.c_uint32),
        ("version", ctypes.c_uint32),
        ("data", ctypes.c_void_p),
        ("length", ctypes.c_uint64),
    )


def unpack(hivm, name, block):
    """Pointers are bare. They and 64-bit values align to 8 bytes, and the rest to 4."""
    types = re.search(rf'function_type = \(([^)]*)\) -> \(\), sym_name = "{name}(_mix_ai[cv])?"', hivm)[1]
    values, at = [], 0
    for kind in re.sub(r"memref<.*?>>", "i64", types).split(", "):
        size = max(int(re.search(r"\d+", kind)[0]) // 8, 1)
        at += -at % max(size, 4)
        values.append(int.from_bytes(block[at : at + size], "little"))
        at += size
    assert len(block) == at + -at % 8
    return values


@ctypes.CFUNCTYPE(
    ctypes.c_int32,
    *(ctypes.POINTER(Binary), ctypes.c_char_p, ctypes.c_int32, ctypes.c_uint32),
    *(ctypes.c_void_p, ctypes.c_uint32, ctypes.c_size_t),
)
def run(binary, name, device, blocks, arguments, size, stream):
    try:
        hivm = ctypes.string_at(binary.contents.data, binary.contents.length).decode()
        flags, locks, workspace, *slots = unpack(hivm, name.decode(), ctypes.string_at(arguments, size))
        kernel = _engines.MachineKernel(hivm)
        assert binary.contents.magic == (OTHER_MAGIC if "func_core_type<AIC>" in hivm else VECTOR_MAGIC)
        assert flags == 0xC2C0000 + device
        assert (bool(locks), bool(workspace)) == (bool(kernel.interface.locks), bool(kernel.interface.workspace_bytes))
        kernel.launch(blocks, slots, 0, locks=locks, workspace=workspace)
        launches.append({"device": device, "blocks": blocks, "stream": stream, "locks": locks, "workspace": workspace})
        for action in after_launch:
            action()
    except Exception:
        traceback.print_exc()
        return KERNEL_FAULT
    return 0


ctypes.CDLL(os.environ["JUMAR_CANN_RUNTIME"]).standin_connect(run)
