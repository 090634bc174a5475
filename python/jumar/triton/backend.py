"""What Triton asks of a compiler back end."""

from types import ModuleType
from typing import Any

from triton.backends.compiler import BaseBackend

from ..errors import SetupError
from . import options
from .language import libdevice

TARGET = "npu"


class NpuBackend(BaseBackend):
    binary_ext = "image"

    @staticmethod
    def supports_target(target: Any) -> bool:
        return target.backend == TARGET

    @staticmethod
    def parse_attr(desc: str) -> list[Any]:
        """Host code does not depend on alignment, so launches that differ only in it share one kernel."""
        return []

    def hash(self) -> str:
        from .. import host

        return f"jumar-{host.fingerprint()}"

    def parse_options(self, given: dict[str, Any]) -> Any:
        return options.parse({"arch": self.target.arch, **given})

    def add_stages(self, stages: dict[str, Any], parsed: Any, language: Any) -> None:
        """Triton's own pipeline is bypassed: it hashes its library for a second, and trusts truncated cache files."""
        raise SetupError("`compile` was imported from Triton before jumar.enable(); import it afterwards")

    def load_dialects(self, context: Any) -> None:
        """There are none: the Ascend operations are calls to functions without a body."""

    def get_module_map(self) -> dict[str, ModuleType]:
        return dict.fromkeys(("triton.language.extra.libdevice", "triton.language.extra.cuda.libdevice"), libdevice)

    def get_codegen_implementation(self, parsed: Any) -> dict[str, Any]:
        return {"min_dot_size": lambda lhs, rhs: (1, 1, 1)}

    def pack_metadata(self, metadata: Any) -> tuple[()]:
        return ()
