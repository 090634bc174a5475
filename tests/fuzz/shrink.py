"""Cuts a failing kernel down while it fails in the same way."""

import dataclasses
import re

from . import model


def indent(line):
    return len(line) - len(line.lstrip())


def edits(lines, at):
    """Simpler versions of `lines` that differ at one line: gone with its block, its block alone, or its operand."""
    line, end = lines[at], at + 1
    while end < len(lines) and indent(lines[end]) > indent(line):
        end += 1
    yield lines[:at] + lines[end:]
    if end > at + 1:
        yield lines[:at] + [inner[4:] for inner in lines[at + 1 : end]] + lines[end:]
    elif match := re.fullmatch(r"\s*(v\d+) = (.*)", line):
        for operand in dict.fromkeys(re.findall(r"\bv\d+\b", match[2])):
            yield lines[:at] + [re.sub(rf"\b{match[1]}\b", operand, later) for later in lines[end:]]


def shrink(case):
    def symptom(candidate):
        try:
            model.run(candidate)
        except Exception:  # the edit broke the kernel
            return None
        return (candidate.fault() or "").split(":")[0]

    wanted, size = symptom(case), None
    while size != len(case.lines):
        size = len(case.lines)
        for at in reversed(range(size)):
            candidates = (dataclasses.replace(case, lines=lines) for lines in edits(case.lines, at))
            case = next((candidate for candidate in candidates if symptom(candidate) == wanted), case)
    return case
