"""The error for a vendor name that Jumar lacks."""

from collections.abc import Callable
from typing import NoReturn

from ..errors import MissingNameError


def refuse_other_names(module: str) -> Callable[[str], NoReturn]:
    """A `__getattr__` for the module of that name."""

    def refuse(name: str) -> NoReturn:
        raise MissingNameError(f"Jumar does not provide {module}.{name}")

    return refuse
