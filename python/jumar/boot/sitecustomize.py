"""Enables Jumar as Python starts. An active Jumar puts this folder first on PYTHONPATH for its child processes."""

import importlib.util
import os
import sys


def _run_hidden_sitecustomize() -> None:
    """Run the sitecustomize that this one hides, and give it the name back."""
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != here]
    this = sys.modules.pop("sitecustomize")
    try:
        if importlib.util.find_spec("sitecustomize"):
            importlib.import_module("sitecustomize")
    finally:
        sys.modules.setdefault("sitecustomize", this)


def _enable() -> None:
    # A child may be another Python altogether, such as a system tool's.
    spec = importlib.util.find_spec("jumar") if os.environ.get("JUMAR_ACTIVE") == "1" else None
    if spec is not None and spec.origin is not None:
        importlib.import_module("jumar").enable()


try:
    _run_hidden_sitecustomize()
finally:
    _enable()
