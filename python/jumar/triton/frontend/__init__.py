"""Subclasses of Triton's code generator and type rules. This package leans on Triton's private API."""
