"""Ascend C programs, which have a `main`: for `jumar run`, and as the compiler of a CMake project."""

import os
from collections.abc import Sequence
from pathlib import Path

from ..errors import SetupError
from . import compiler
from .build import Options, build
from .diagnostics import INCLUDE
from .sources import Sources, absolute

SUFFIXES = (".cpp", ".cc", ".cxx", ".asc")


def command_for(words: Sequence[str], include_dirs: Sequence[str], defines: Sequence[str]) -> list[str]:
    """Builds the sources that `words` starts with. The rest, after an optional `--`, are the program's arguments."""
    count = next((k for k, word in enumerate(words) if not word.endswith(SUFFIXES)), len(words))
    macros = {name: value if equals else None for name, equals, value in (define.partition("=") for define in defines)}
    options = Options([absolute(folder) for folder in include_dirs], macros)
    program = build([absolute(word) for word in words[:count]], options, program=True)
    return [str(program), *words[count + (list(words[count : count + 1]) == ["--"]) :]]


def compile_for_cmake(command: Sequence[str]) -> None:
    """Does what a command line of the form `g++ FLAGS -o OBJECT -c SOURCE` means, for Ascend C."""
    values: dict[str, list[str]] = {option: [] for option in ("-o", "-c", "-I", "-MF", "-MT", "-x")}
    flags, words = [], iter(command[1:])
    for word in words:
        if word in values:
            values[word].append(next(words, ""))
        elif word.startswith("-I"):
            values["-I"].append(word[2:])
        elif word != "-MD":
            flags.append(word)
    if len(values["-o"]) != 1 or len(values["-c"]) != 1:
        raise SetupError("jumar c++ takes a compiler's command line with one -o OBJECT and one -c SOURCE")
    folders = [folder for folder in map(absolute, values["-I"]) if folder != INCLUDE]
    sources = Sources(absolute(values["-c"][0]), folders)
    compiler.compile_object(sources, Path(values["-o"][0]), flags, compiler.Wrapping())
    for rules in values["-MF"]:
        names = [*values["-o"], *map(str, sources.texts)]
        target, *needed = (name.replace(" ", "\\ ").replace("#", "\\#").replace("$", "$$") for name in names)
        Path(rules).write_bytes(os.fsencode(f"{target}: {' '.join(needed)}\n"))
