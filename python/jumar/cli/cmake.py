"""`jumar cmake-dir`, and `jumar c++`, which the CMake package calls."""

import argparse
from typing import Any


def add_commands(commands: Any) -> None:
    commands.add_parser("cmake-dir", help="print the folder of Jumar's CMake package").set_defaults(
        command=_print_folder
    )
    parser = commands.add_parser("c++", help="compile one Ascend C source, given a compiler's command line")
    parser.add_argument("words", metavar="COMMAND", nargs=argparse.REMAINDER)
    parser.set_defaults(command=_compile)


def _print_folder(options: argparse.Namespace) -> int:
    from ..ascendc.build import NATIVE

    print(NATIVE / "cmake")
    return 0


def _compile(options: argparse.Namespace) -> int:
    from ..ascendc.program import compile_for_cmake

    compile_for_cmake(options.words)
    return 0
