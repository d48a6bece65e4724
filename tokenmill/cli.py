"""The command line."""

import argparse
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from tokenmill.commands import execute
from tokenmill.config import make_settings
from tokenmill.errors import TokenmillError, UsageError, suggest
from tokenmill.options import COMMANDS, OPTIONS, Settings, flag
from tokenmill.version import __version__

_EXAMPLE = "example:\n  tokenmill run 'corpus/*.json.gz' --output out --vocab-size 52000"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _command_parser(command: str) -> _Parser:
    parser = _Parser(
        prog=f"tokenmill {command}",
        usage="%(prog)s INPUT... --output DIR [options]",
        description=COMMANDS[command],
        allow_abbrev=False,
    )
    for name, option in OPTIONS.items():
        if command not in option.commands:
            continue
        default = getattr(Settings, name)
        how: dict[str, Any] = {"help": option.help + (f" (default: {default})" if default else "")}
        if option.kind is bool:
            how["action"] = argparse.BooleanOptionalAction
        else:
            how |= {"metavar": option.metavar, "type": int if option.kind is int else str}
        if name == "inputs":
            parser.add_argument(name, nargs="*", **how)
        elif option.repeated:
            parser.add_argument(flag(name), action="append", **how)
        else:
            parser.add_argument(flag(name), **how)
    parser.add_argument("--config", metavar="FILE.toml", help="a file of options; flags win")
    return parser


def _parse(arguments: Sequence[str]) -> tuple[str, Settings]:
    parser = _Parser(
        prog="tokenmill",
        description="Train a tokenizer on a large corpus and tokenize it, as one Apache Beam job.",
        epilog=_EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"tokenmill {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, purpose in COMMANDS.items():
        commands.add_parser(name, help=purpose)
    command = parser.parse_args(arguments[:1] or ["--help"]).command

    # A parser of its own lets inputs stand between options, which a subparser cannot.
    given, unknown = _command_parser(command).parse_known_intermixed_args(arguments[1:])
    if unknown:
        name = unknown[0].partition("=")[0]
        flags = [flag(each) for each, option in OPTIONS.items() if command in option.commands]
        raise UsageError(f"`{command}` has no option {name}{suggest(name, [*flags, '--config'])}")
    return command, make_settings(command, vars(given) | {"inputs": given.inputs or None})


def _load_pipelines() -> None:
    """Import the pipelines in a third of the usual time, by means that only a program may use."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    logging.getLogger().addHandler(logging.NullHandler())  # Beam warns about clouds on import.
    gc.disable()
    sys.modules["pandas"] = None  # type: ignore[assignment]
    import_module("tokenmill.pipelines")
    del sys.modules["pandas"]
    gc.freeze()
    gc.set_threshold(100_000)
    gc.enable()


def _exit_status(arguments: Sequence[str]) -> int:
    try:
        command, settings = _parse(arguments)
        _load_pipelines()
        print(execute(command, settings))
    except TokenmillError as error:
        print(f"tokenmill: error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("tokenmill: interrupted.", file=sys.stderr)
        return 1
    return 0


def main() -> NoReturn:
    """Run the command that the process was started with."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    status = _exit_status(sys.argv[1:])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)  # Everything is closed, and taking Beam's modules apart is slow.
