import importlib.util

import pytest


@pytest.fixture
def vendor():
    if importlib.util.find_spec("ascendnpuir") is None:
        pytest.skip("the vendor's compiler, ascendnpu-ir, is not installed")


@pytest.fixture
def machine(vendor, monkeypatch):
    """Kernels that are first launched in this test run on the machine."""
    monkeypatch.setenv("JUMAR_ENGINE", "machine")
