"""`jumar run`."""

import argparse
import os
import signal
import sys
from typing import Any, NoReturn

from .. import activation, chips, config, preflight
from ..ascendc import program
from ..errors import SetupError

_SETTINGS = {
    "engine": ("NAME", "what runs Triton kernels: host (the default), machine, or cann for a real NPU"),
    "soc": ("NAME", "the chip to be (default Ascend910B2)"),
    "devices": ("N", "the number of npu devices (default 8)"),
    "threads": ("N", "the threads for kernels and torch operators (default: torch's choice)"),
}


def add_command(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a Python or Ascend C program on the virtual NPU",
        usage="jumar run [OPTIONS] (SCRIPT | -m MODULE | -c CODE | SOURCE.cpp ...) [ARGS ...]",
        allow_abbrev=False,
    )
    add_settings(parser)
    parser.add_argument(
        "-I", dest="include_dirs", action="append", default=[], metavar="DIR", help="for Ascend C headers"
    )
    parser.add_argument(
        "-D", dest="defines", action="append", default=[], metavar="NAME[=VALUE]", help="an Ascend C macro"
    )
    add_target(parser)
    parser.set_defaults(command=_run)


def add_settings(parser: argparse.ArgumentParser) -> None:
    for name, (metavar, text) in _SETTINGS.items():
        parser.add_argument(f"--{name}", metavar=metavar, help=f"{text}; also JUMAR_{name.upper()}")


def apply_settings(options: argparse.Namespace) -> None:
    for name in _SETTINGS:
        if (value := getattr(options, name)) is not None:
            os.environ[f"JUMAR_{name.upper()}"] = value


def add_target(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module, as python -m does")
    parser.add_argument("-c", dest="code", nargs=argparse.REMAINDER, help="run a string, as python -c does")
    parser.add_argument("script", metavar="SCRIPT", nargs=argparse.REMAINDER, help="the program and its arguments")


def python_arguments(options: argparse.Namespace) -> list[str]:
    # argparse ends an option's values at "--" and gives the rest to the positional.
    for flag, words in (("-m", options.module), ("-c", options.code)):
        if words:
            return [flag, *words, *options.script]
    words = options.script[1:] if options.script[:1] == ["--"] else options.script
    if not words:
        raise SetupError("nothing to run: give a script, -m MODULE or -c CODE")
    if words[0] != "-" and not os.path.exists(words[0]):
        raise SetupError(f"cannot run {words[0]}: no such file")
    return ["--", *words]


def _run(options: argparse.Namespace) -> NoReturn:
    arguments = python_arguments(options)
    apply_settings(options)
    if arguments[0] == "--" and arguments[1].endswith(program.SUFFIXES):
        chips.current()
        config.threads()
        if config.engine() == "cann":
            raise SetupError("Ascend C programs run on the machine only; --engine cann is for Triton kernels")
        command = program.command_for(arguments[1:], options.include_dirs, options.defines)
        # Python ignores SIGPIPE, which the program would inherit.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        os.execv(command[0], command)
    preflight.check()
    activation.pass_to_children()
    # The program replaces this process, so its exit status, signals and terminal are those of plain Python.
    os.execv(sys.executable, [sys.executable, *arguments])
