"""Switches of the vendor's compiler and runtime. They are remembered and change nothing: float32 stays float32."""

from types import SimpleNamespace

__all__ = ["aclnn", "config", "conv", "is_jit_compile_false", "matmul", "set_compile_mode", "set_option"]

matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=True)
aclnn = SimpleNamespace(allow_hf32=True)
config = SimpleNamespace(allow_internal_format=False)

_options: dict[str, object] = {}


def set_option(option: dict[str, object]) -> None:
    _options.update(option)


def set_compile_mode(jit_compile: bool = False) -> None:
    _options["jit_compile"] = jit_compile


def is_jit_compile_false() -> bool:
    return not _options.get("jit_compile", False)
