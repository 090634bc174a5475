"""Searched as part of `triton`."""
