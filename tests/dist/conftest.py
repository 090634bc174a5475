import pytest


@pytest.fixture(scope="session")
def worlds():
    from .world import Worlds

    with Worlds() as started:
        yield started
