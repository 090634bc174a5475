"""Each test run compiles its kernels afresh. Only the torch library, which is slow to build, is kept between runs."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("kit")


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        return  # xdist workers inherit the folder
    private = Path(tempfile.mkdtemp(prefix="jumar-test-cache-"))
    config.add_cleanup(lambda: shutil.rmtree(private, ignore_errors=True))
    with contextlib.suppress(ImportError, OSError):  # stock Triton on a GPU has no Jumar; a home may be read-only
        from jumar.config import cache_dir

        (cache_dir() / "torch").mkdir(parents=True, exist_ok=True)
        (private / "torch").symlink_to(cache_dir() / "torch")
    os.environ["JUMAR_CACHE_DIR"] = str(private)
    os.environ["TRITON_CACHE_DIR"] = str(private / "triton")
