"""Checks and parses `--beam` options, since Beam silently drops any that it does not know."""

import argparse
import functools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from apache_beam.options import pipeline_options
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.options.pipeline_options_validator import PipelineOptionsValidator

from tokenmill.errors import UsageError, suggest

_SECRET = re.compile(
    r"(secret|password|passwd|token|(access|account|api|private).?key|connection.string)\W{0,3}[=:]"
    r"|\.account\.key\.|://[^/\s]*:[^/\s]*@",
    re.IGNORECASE,
)
"""Matches a setting that holds a credential, but not one that locates it, like `secret.file`."""
_SECRET_BY_NAME = re.compile(r"secretKeyRef\.[^=]*=")


class _Options(PipelineOptions):  # type: ignore[misc]
    def view_as(self, cls: type) -> Any:
        """Beam asks for a view at every step, and builds an argument parser for each."""
        views = self.__dict__.setdefault("_views", {})
        return views.get(cls) or views.setdefault(cls, super().view_as(cls))


@functools.cache
def _actions() -> dict[str, argparse.Action]:
    """The options of Beam's Python SDK, by every name that each has."""
    parser = pipeline_options._BeamArgumentParser(conflict_handler="resolve")
    for kind in PipelineOptions.__subclasses__():
        kind._add_argparse_args(parser)
    return {
        flag[2:]: action
        for flag, action in parser._option_string_actions.items()
        if flag[2:] not in ("", "help")
    }


def check_names(given: Mapping[str, Any], of_the_engine: Collection[str] = ()) -> None:
    known = _actions().keys() | of_the_engine
    for name in sorted(given.keys() - known):
        raise UsageError(f"--beam: this runner has no option {name}{suggest(name, known)}")


def check_values(given: Mapping[str, Any]) -> None:
    for name, value in given.items():
        if _SECRET.search(_SECRET_BY_NAME.sub("", f"{name}={value}")):
            raise UsageError(
                f"--beam {name} holds a credential, and engines display their options; "
                "put it in the environment of each node."
            )
    if "runner" in given:
        raise UsageError("Name the runner with --runner, not with --beam.")


def make_options(ours: Mapping[str, Any], given: Mapping[str, Any]) -> PipelineOptions:
    """The Python SDK's options. The user's replace our defaults, or add to those that are lists."""
    values = {name: value for name, value in ours.items() if name in _actions()}
    for name in given.keys() & _actions().keys():
        action, each = _actions()[name], _as_list(given[name])
        if isinstance(action, argparse._AppendAction | pipeline_options._CommaSeparatedListAction):
            values[action.dest] = [*values.get(action.dest, []), *each]
        else:
            values[action.dest] = _parsed(action, name, each[-1])
    options = _Options([], **values)
    for error in PipelineOptionsValidator(options, None).validate():
        raise UsageError(f"--beam: {error}")
    return options


def engine_options(chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the Python SDK does not know, which only the job server can parse."""
    return {
        name: list(value) if isinstance(value, list | tuple) else _as_text(value)
        for name, value in chosen.items()
        if name not in _actions()
    }


def _as_list(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)


def _parsed(action: argparse.Action, name: str, value: object) -> object:
    text = _as_text(value)
    try:
        if action.nargs == 0:
            return {"true": action.const, "false": not action.const}[text.lower()]
        parsed = action.type(text) if callable(action.type) else text
    except (KeyError, ValueError, TypeError, argparse.ArgumentTypeError):
        raise UsageError(f"--beam {name} cannot be {text!r}.") from None
    if action.choices and parsed not in action.choices:
        raise UsageError(
            f"--beam {name} takes {', '.join(map(str, action.choices))}, not {text!r}."
        )
    return parsed
