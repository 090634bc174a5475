"""Source locations in the vendor compiler's output."""

import re

from .vendor import INPUT

_PLACE = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):\d+')
_ALIAS = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_ESCAPE = re.compile(rb"\\([0-9A-F]{2}|\\)")


def _unescaped(text: str) -> str:
    raw = _ESCAPE.sub(lambda m: b"\\" if m[1] == b"\\" else bytes([int(m[1], 16)]), text.encode())
    return raw.decode(errors="replace")


def aliases(module: str) -> dict[str, str]:
    return dict(_ALIAS.findall(module))


def first(text: str, known: dict[str, str] | None = None) -> tuple[str, int] | None:
    """The first place of the user's that `text` names, directly or by one of the `known` aliases."""
    for file, line in _PLACE.findall(text):
        if file != INPUT and line != "0":
            return _unescaped(file), int(line)
    places = (first(known[name], known) for name in re.findall(r"#loc\d*", text) if known and name in known)
    return next(filter(None, places), None)
