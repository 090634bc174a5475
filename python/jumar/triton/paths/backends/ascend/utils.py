"""Questions about the target."""

import os

from triton.tools.get_ascend_devices import is_compile_on_910_95

__all__ = ["get_ascend_arch_from_env", "is_compile_on_910_95"]


def get_ascend_arch_from_env() -> str:
    return os.environ.get("TRITON_ASCEND_ARCH", "")
