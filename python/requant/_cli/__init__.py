"""The `requant` command.

Each subcommand is a module. Its docstring is its help, `configure` declares its arguments, and `execute`
does the work and returns an `Outcome`, which is printed here as text or JSON.
"""

import argparse
import functools
import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

from requant import DeviceError, __version__
from requant._cli import bench, compare, demo, diff, inspect, lint, quantize, run, sweep, targets, tune
from requant._cli.terminal import Outcome, complain, show
from requant._report.documents import to_json

SUCCESS, FAILED_REQUIREMENT, BAD_INPUT = 0, 1, 2

_COMMANDS = (demo, inspect, run, compare, targets, lint, diff, quantize, sweep, tune, bench)
_INPUT_ERRORS = (ValueError, TypeError, LookupError, OSError, MemoryError, ImportError, DeviceError)
_KILLED_BY_SIGPIPE = 141  # as a shell reports it; Windows has no such signal


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain("error", f"{message} (see {self.prog} --help)")
        self.exit(BAD_INPUT)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a model's names may not fit the locale
    try:
        return _run(list(sys.argv[1:] if argv is None else argv))
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        _discard_output()
        return _KILLED_BY_SIGPIPE
    except _INPUT_ERRORS as error:
        complain("error", _explain(error))
        return BAD_INPUT


def _run(argv: list[str]) -> int:
    try:
        arguments = _parse(argv)
        with warnings.catch_warnings():
            show_once = functools.cache(functools.partial(complain, "warning"))
            warnings.showwarning = lambda message, *_, **__: show_once(str(message))
            outcome: Outcome = arguments.execute(arguments)
            if arguments.json:
                print(to_json(outcome.document), end="")
            else:
                show(outcome.text)
    finally:
        print(end="", flush=True)  # a closed pipe raises here rather than at exit, also after --help
    if outcome.failure:
        complain("failed", outcome.failure)
    return FAILED_REQUIREMENT if outcome.failure else SUCCESS


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="requant",
        description="Run quantized models exactly as their target will, and see why accuracy dropped.",
        epilog="Exit status: 0 success, 1 a failed requirement, 2 bad input.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"requant {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        module.configure(command)
        command.add_argument("--json", action="store_true", help="print JSON instead of tables")
        command.set_defaults(execute=module.execute)
    if argv and argv[0] in commands.choices:  # only a parser without subcommands takes options between files
        return commands.choices[argv[0]].parse_intermixed_args(argv[1:])
    return parser.parse_args(argv)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename is not None:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, KeyError) and error.args:
        return str(error.args[0])
    return str(error) or type(error).__name__


def _discard_output() -> None:
    """Keep Python's last flush from complaining about the closed pipe again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
