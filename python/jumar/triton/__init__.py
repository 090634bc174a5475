"""Jumar as a back end of stock Triton, with the language of Triton-Ascend."""

import functools


@functools.cache
def install() -> None:
    """Makes `npu` Triton's active target and the vendor's import paths importable. Changes no file."""
    from . import hooks

    hooks.install()
