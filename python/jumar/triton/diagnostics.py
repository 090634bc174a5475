"""Errors that name the kernel, the user's line and the cause, and are still of the types that Triton code catches."""

import ast
import functools
import os
import re
import traceback
from collections.abc import Callable
from typing import Any, NamedTuple

import triton
from triton.compiler import errors
from triton.runtime.jit import mangle_type

from ..errors import CompileError, KernelError

BINDER = "dynamic_func() "
_LIBRARIES = tuple(os.path.dirname(file) + os.sep for file in (triton.__file__, __file__))


class Place(NamedTuple):
    file: str
    line: int
    function: str

    @property
    def is_users(self) -> bool:
        return not self.file.startswith(_LIBRARIES)


class LaunchError(KernelError, ValueError):
    """A launch was given something that the kernel cannot use."""


class ArgumentError(KernelError, TypeError):
    """A launch's arguments do not fit the kernel's parameters."""


class BackEndError(CompileError, triton.TritonError):
    """The compiler refused a kernel that the front end accepted. The vendor calls it MLIRCompilationError."""


class OnChipOverflow(BackEndError, triton.OutOfResources):
    """The kernel does not fit the chip. The autotuner passes over such a configuration."""

    __init__, __str__, __reduce__ = CompileError.__init__, CompileError.__str__, CompileError.__reduce__


class FrontEndError(errors.CompilationError, CompileError):
    def __init__(self, src: str | None, node: ast.AST, error_message: str) -> None:
        super().__init__(src, node, None)
        self.error_message = error_message
        excerpt = str(self).split("\n", 1)[-1]
        self.message = f"{error_message}\n{excerpt}"


class StaticAssertError(FrontEndError, errors.CompileTimeAssertionFailure):
    pass


class UnsupportedError(FrontEndError, errors.UnsupportedLanguageConstruct):
    pass


def bad_launch(kernel: str, cause: str, kind: type[KernelError] = LaunchError) -> KernelError:
    frames = (Place(frame.f_code.co_filename, line, "") for frame, line in traceback.walk_stack(None))
    place = next((place for place in frames if place.is_users), Place("<unknown>", 0, ""))
    return kind(f"{place.file}:{place.line}: launch of kernel `{kernel}`: {cause}")


def _is_passable(value: Any) -> bool:
    try:
        mangle_type(value)
    except TypeError:
        return False
    return True


def naming_arguments(run: Callable[..., Any]) -> Callable[..., Any]:
    """Triton binds arguments in a generated function, whose errors name neither the kernel nor the parameter."""

    @functools.wraps(run)
    def named(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            return run(self, *args, **kwargs)
        except TypeError as error:
            cause = str(error)
            if cause.startswith("failed to specialize"):
                given = {**dict(zip(self.arg_names, args, strict=False)), **kwargs}
                for name in (p.name for p in self.params if not p.is_constexpr and not _is_passable(given.get(p.name))):
                    cause = f"argument `{name}` has type {type(given[name]).__name__}, and must be a tensor or a number"
            elif not cause.startswith(BINDER):
                raise
            raise bad_launch(self.__name__, cause.removeprefix(BINDER), ArgumentError) from None

    return named


def _cause(error: Any, source: Any) -> str:
    cause = error.error_message or str(error.__cause__ or "")
    if quoted := re.fullmatch(r"\w+Error\(('[^']*'|\"[^\"]*\")\)", cause):
        cause = ast.literal_eval(quoted[1])
    absent = [f"`{source.fn.arg_names[path[0]]}`" for path, value in source.constants.items() if value is None]
    return f"{cause} (launched with None for {', '.join(absent)})" if absent and "None" in cause else cause


def front_end_error(error: Any, source: Any) -> FrontEndError:
    """Triton chains one error per nested call; the generator has tagged each with its `place`."""
    chain = [error]
    while isinstance(chain[-1].__cause__, errors.CompilationError):
        chain.append(chain[-1].__cause__)
    placed = [link for link in chain if hasattr(link, "place")]
    blamed = next((link for link in reversed(placed) if link.place.is_users), error)
    cause = _cause(chain[-1], source)
    kind = FrontEndError
    if isinstance(chain[-1], errors.CompileTimeAssertionFailure):
        kind, cause = StaticAssertError, f"static assertion failed: {cause}".removesuffix(": ")
    elif isinstance(chain[-1], errors.UnsupportedLanguageConstruct):
        kind = UnsupportedError
    where = f"kernel `{source.name}`"
    if place := getattr(blamed, "place", None):
        where = f"{place.file}:{place.line}: {where}" + (f", in `{place.function}`" if blamed is not error else "")
    return kind(blamed.src, blamed.node, f"{where}: {cause}")
