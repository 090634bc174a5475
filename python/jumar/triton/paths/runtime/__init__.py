"""Searched as part of `triton.runtime`."""
