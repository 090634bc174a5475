"""Finds the source lines that error messages must point at."""

from pathlib import Path


def line_of(file, remark):
    """`name.py:LINE` for the one line of `file` that ends in the comment `remark`."""
    path = Path(file)
    (number,) = (n for n, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"# {remark}"))
    return f"{path.name}:{number}"
