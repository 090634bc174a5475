"""Importing this switches the vendor's `triton.autotune` on. Under Jumar it is always on."""

from jumar.triton.autotune import autotune

__all__ = ["autotune"]
