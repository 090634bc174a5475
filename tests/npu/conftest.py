import pytest

from jumar.npu import vendor


@pytest.fixture(autouse=True)
def vendors_compiler(monkeypatch):
    monkeypatch.delenv("JUMAR_ENGINE", raising=False)
    if not vendor.installed():
        pytest.skip("the vendor's compiler, ascendnpu-ir, is not installed")
