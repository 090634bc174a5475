"""Searched as part of `triton.backends`."""
