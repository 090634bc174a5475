"""Searched as part of `triton.tools`."""
