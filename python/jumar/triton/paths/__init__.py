"""Modules that appear under the `triton` package by the names that Triton-Ascend gives them. See hooks.py."""
