"""LLVM, from the llvmlite wheel: IR text to an object file, and an object file to callable code."""

import ctypes
import functools
import itertools
import platform
from pathlib import Path
from typing import Any

import llvmlite

from .. import _core
from ..errors import CompileError

RUNTIME = Path(_core.__file__).parent / "native" / "libjumar.so"

# The features are fixed per instruction set, so that a cached kernel runs on any CPU that has that set.
_X86_CPUS = {"avx512": "x86-64-v4", "avx2": "x86-64-v3", "portable": "x86-64-v2"}
_library_numbers = itertools.count()


def _cpu() -> str:
    return _X86_CPUS[_core.target()[0]] if platform.machine() == "x86_64" else "generic"


def identity() -> tuple[str, ...]:
    return llvmlite.__version__, platform.machine(), _cpu()


@functools.cache
def _binding() -> Any:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
def _machine() -> Any:
    target = _binding().Target.from_triple(_binding().get_process_triple())
    return target.create_target_machine(cpu=_cpu(), opt=2, reloc="pic", codemodel="small")


def compile_object(text: str) -> bytes:
    # A context of its own, since the global one would keep every type and constant for ever.
    with _binding().create_context() as context, _binding().parse_assembly(text, context) as module:
        module.triple = _machine().triple
        module.data_layout = str(_machine().target_data)
        module.verify()
        return _machine().emit_object(module)


@functools.cache
def _jit() -> Any:
    # JITLink keeps an object in one piece. The older linker may put its sections further apart than the code can reach.
    return _binding().create_lljit_compiler(use_jit_link=True)


@functools.cache
def _runtime() -> ctypes.CDLL:
    return ctypes.CDLL(str(RUNTIME))


@functools.cache
def _address(symbol: str) -> int | None:
    """Looks in the runtime, then in the C libraries that it links to."""
    try:
        return ctypes.cast(_runtime()[symbol], ctypes.c_void_p).value
    except AttributeError:
        raise CompileError(f"the function {symbol} is not supported") from None


def link(code: bytes, imports: list[str], entry: str) -> Any:
    """Returns a mapping from `entry` to its address, which holds for as long as the mapping lives."""
    builder = _binding().JITLibraryBuilder().add_object_img(code).add_current_process().export_symbol(entry)
    for symbol in imports:
        builder.import_symbol(symbol, _address(symbol))
    return builder.link(_jit(), f"kernel{next(_library_numbers)}")
