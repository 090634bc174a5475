"""`pytest --jumar`. Without the option the plug-in does nothing."""

import pytest

from . import activation
from .errors import SetupError


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("jumar").addoption("--jumar", action="store_true", help="run the tests on Jumar's virtual NPU")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Runs before any conftest.py, since those import torch_npu too."""
    if early_config.known_args_namespace.jumar:
        _enable()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: pytest.Config) -> None:
    """Covers the ways of loading the plug-in that come after the first conftest.py."""
    if config.getoption("jumar"):
        _enable()


def pytest_report_header() -> list[str]:
    from . import chips, config

    return [f"jumar: {config.devices()} virtual {chips.current().name}"] if activation.is_enabled() else []


def _enable() -> None:
    from . import preflight

    try:
        preflight.check()
        activation.enable()
    except SetupError as error:
        raise pytest.UsageError(f"jumar: {error}") from None
