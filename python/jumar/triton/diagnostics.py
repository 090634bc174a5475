"""Errors that name the kernel, the user's line and the cause, and are still of the types that Triton code catches."""

import ast
import os
import traceback
from typing import Any, NamedTuple

import triton
from triton.compiler import errors

from ..errors import CompileError, KernelError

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


class BackEndError(CompileError, triton.TritonError):
    """The compiler refused a kernel that the front end accepted. The vendor calls it MLIRCompilationError."""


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


def bad_launch(kernel: str, cause: str) -> LaunchError:
    frames = (Place(frame.f_code.co_filename, line, "") for frame, line in traceback.walk_stack(None))
    place = next((place for place in frames if place.is_users), Place("<unknown>", 0, ""))
    return LaunchError(f"{place.file}:{place.line}: launch of kernel `{kernel}`: {cause}")


def front_end_error(error: Any, kernel: str) -> FrontEndError:
    """Triton chains one error per nested call; the generator has tagged each with its `place`."""
    chain = [error]
    while isinstance(chain[-1].__cause__, errors.CompilationError):
        chain.append(chain[-1].__cause__)
    placed = [link for link in chain if hasattr(link, "place")]
    blamed = next((link for link in reversed(placed) if link.place.is_users), error)
    cause = chain[-1].error_message or str(chain[-1].__cause__ or "")
    kind = FrontEndError
    if isinstance(chain[-1], errors.CompileTimeAssertionFailure):
        kind, cause = StaticAssertError, f"static assertion failed: {cause}".removesuffix(": ")
    elif isinstance(chain[-1], errors.UnsupportedLanguageConstruct):
        kind = UnsupportedError
    where = f"kernel `{kernel}`"
    if place := getattr(blamed, "place", None):
        where = f"{place.file}:{place.line}: {where}" + (f", in `{place.function}`" if blamed is not error else "")
    return kind(blamed.src, blamed.node, f"{where}: {cause}")
