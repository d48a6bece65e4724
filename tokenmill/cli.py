"""The command line."""

import argparse
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, NoReturn

from tokenmill.api import execute, load
from tokenmill.errors import TokenmillError, UsageError, describe, suggest
from tokenmill.output.summary import Verdict
from tokenmill.settings.config import make_settings
from tokenmill.settings.option import flag
from tokenmill.settings.options import COMMANDS, FILE_OPTIONS, JOBS, OPTIONS, Settings
from tokenmill.system.startup import quick_start
from tokenmill.system.streams import STDERR, open_closed_streams
from tokenmill.version import __version__

_USAGE = {"verify": "DIR", "report": "DIR", "show": "DIR [TEXT...]"}
_USUAL = (
    "inputs",
    "output",
    "tokenizer",
    "counts",
    "preset",
    "vocab_size",
    "text_field",
    "format",
    "overwrite",
)
"""The options that a job's help starts with."""
_EXAMPLE = "example:\n  tokenmill run 'corpus/*.json.gz' --output out --vocab-size 52000"


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See `{self.prog} --help`.")


def _command_parser(command: str) -> _Parser:
    parser = _Parser(
        prog=f"tokenmill {command}",
        usage=f"%(prog)s {_USAGE.get(command, 'INPUT... --output DIR')} [options]",
        description=COMMANDS[command],
        allow_abbrev=False,
        add_help=False,
    )
    titles = {"usual": "what most jobs need"} if command in JOBS else {}
    groups = {
        key: parser.add_argument_group(title) for key, title in (titles | {"": "the job"}).items()
    }
    for name, option in OPTIONS.items():
        if command not in option.commands:
            continue
        default = getattr(Settings, name)
        shown = f" (default: {default})" if isinstance(default, str) else ""
        choices = f": {', '.join(option.choices)}" if option.choices else ""
        how: dict[str, Any] = {"help": option.help + choices + shown}
        if option.kind is bool:
            how["action"] = argparse.BooleanOptionalAction
        else:
            how |= {
                "metavar": option.metavar,
                "type": option.kind if option.kind in (int, float) else str,
            }
        is_positional = name in ("inputs", "texts") or (name == "output" and command in _USAGE)
        if is_positional:
            how["nargs"] = "*" if option.repeated else "?"
        elif option.repeated or option.kind is dict:
            how |= {"nargs": "*", "action": "extend"}
        title = _title(command, name)
        group = groups.get(title) or groups.setdefault(title, parser.add_argument_group(title))
        group.add_argument(name if is_positional else flag(name), **how)
    groups[""].add_argument("--config", metavar="FILE.toml", help="a file of options; flags win")
    groups[""].add_argument("-h", "--help", action="help", help="show this help")
    return parser


def _title(command: str, name: str) -> str:
    """Under which heading a command's help lists an option."""
    if command in JOBS and name in _USUAL:
        return "usual"
    if command == "encode" and name in FILE_OPTIONS:
        return "what a tiktoken or vocab file leaves out"
    return "rows" if command == "encode" and OPTIONS[name].of_model else OPTIONS[name].group


def _parse(arguments: Sequence[str]) -> tuple[str, Settings]:
    parser = _Parser(
        prog="tokenmill",
        description="Train a tokenizer on a large corpus, and write the corpus as token ids.",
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
        raise UsageError(_not_taken(command, unknown[0]))
    absent = {name: None for name in ("inputs", "texts") if not getattr(given, name, None)}
    return command, make_settings(command, vars(given) | absent)


def _not_taken(command: str, argument: str) -> str:
    """The message for an argument that the command does not take."""
    if not argument.startswith("-"):
        return f"`{command}` has an argument too many: {argument}."
    given = argument.partition("=")[0]
    commands_by_flag = {flag(name): option.commands for name, option in OPTIONS.items()}
    owners = commands_by_flag.get(given.replace("--no-", "--", 1), ())
    if owners and command not in owners:
        names = ", ".join(f"`{owner}`" for owner in owners)
        return f"`{command}` has no option {given}; it belongs to {names}."
    flags = [each for each, commands in commands_by_flag.items() if command in commands]
    return f"`{command}` has no option {given}{suggest(given, [*flags, '--config'])}"


def _was_printed(text: object) -> bool:
    try:
        print(text, flush=True)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            print(f"tokenmill: cannot write to standard output: {describe(error)}", file=STDERR)
        return False
    return True


def exit_status(arguments: Sequence[str], *, owns_process: bool = False) -> int:
    """Run a command line. With `owns_process`, it tunes the whole process for a quick start."""
    try:
        command, settings = _parse(arguments)
        with quick_start(lean=True) if owns_process else nullcontext():
            load(command)
        result = execute(command, settings)
        was_printed = _was_printed(result.to_json() if settings.json else result)
    except TokenmillError as error:
        print(f"tokenmill: error: {error}", file=STDERR)
        return 2 if isinstance(error, UsageError) else 1
    except KeyboardInterrupt:
        print("tokenmill: interrupted; the same command carries on.", file=STDERR)
        return 1
    if not was_printed and (settings.json or command == "show"):  # The text was what was asked for.
        return 1
    return int(isinstance(result, Verdict) and bool(result.problems))


def main() -> NoReturn:
    """Run the command that the process was started with."""
    open_closed_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger().addHandler(logging.NullHandler())  # Errors are reported in our own words.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    # Every file is closed by now, and a normal exit is slow to unload Beam's modules.
    os._exit(exit_status(sys.argv[1:], owns_process=True))
