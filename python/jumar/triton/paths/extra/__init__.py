"""Searched as part of `triton.language.extra`."""
