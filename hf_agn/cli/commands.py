"""Building a typer command from an options class, with a flag for each of its fields."""

import dataclasses
import inspect
import typing
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any

import typer
import yaml
from typer.core import TyperCommand, TyperOption

from hf_agn.errors import InputError
from hf_agn.options import NO_VALUE, Flag, Panel, flags_of

JSON_FLAG = Annotated[
    bool, typer.Option("--json", metavar=NO_VALUE, help="Print JSON, for programs.")
]


class StrictCommand(TyperCommand):
    """A command that refuses a second value for a flag that takes one. Typer keeps the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Raise an `InputError` for a repeated flag, and otherwise parse as usual."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and times > 1:
                raise InputError(
                    f"{option.opts[0]} is given {times} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)


def parse_assignment(assignment: str, flag: str) -> tuple[str, object]:
    """Split `KEY=VALUE`, and parse the value as YAML, as in a recipe.

    Args:
        assignment: What the user typed, such as `epsilon=0.1`.
        flag: The flag that it was given with, for the error message.
    """
    key, equals, value = assignment.partition("=")
    if not equals:
        raise InputError(f'{flag} takes KEY=VALUE, such as epsilon=0.1, not "{assignment}".')
    try:
        return key.strip(), yaml.safe_load(value)
    except yaml.YAMLError:
        return key.strip(), value


def _parameter(name: str, flag: Flag, default: object) -> inspect.Parameter:
    """Return the annotated parameter from which typer builds one flag or argument.

    Args:
        name: The name of the field in the options class.
        flag: How the field appears on the command line.
        default: The field's default, or `dataclasses.MISSING` if it is required.
    """
    kind: Any = list[str] if flag.kind is dict else flag.kind
    help = flag.help
    if kind == list[str] and not flag.positional:
        help += " May be repeated."
    if flag.positional:
        described = typer.Argument(metavar=flag.metavar, help=help)
    else:
        described = typer.Option(
            flag.spelling(name), metavar=flag.metavar, help=help, rich_help_panel=flag.panel.value
        )
    if default is dataclasses.MISSING:
        default = inspect.Parameter.empty
    elif not isinstance(default, kind if isinstance(kind, type) else list):
        default = None
    annotation = Annotated[kind, described]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def as_command(run: Callable[[Any, bool], None]) -> Callable[..., None]:
    """Wrap `run` in a function whose signature gives typer a flag for each option, and `--json`.

    Args:
        run: Takes an options object and whether to print JSON. The annotation of its `options`
            parameter names the options class, and its docstring is the command's help.
    """
    options_class = typing.get_type_hints(run)["options"]
    flags = flags_of(options_class)

    def command(json: bool, **typed: Any) -> None:
        """Build the options from the typed flags, and run the command."""
        chosen = {name: value for name, value in typed.items() if value is not None}
        for name, flag in flags.items():
            if flag.kind is dict and name in chosen:
                chosen[name] = dict(parse_assignment(a, flag.spelling(name)) for a in chosen[name])
            elif flag.value_is_optional and chosen.get(name) == "":
                chosen[name] = True
        run(options_class(**chosen), json)

    defaults = {field.name: field.default for field in dataclasses.fields(options_class)}
    # Typer shows each panel where its first flag comes. The arguments keep their order.
    parameters = [
        _parameter(name, flag, defaults[name])
        for panel in Panel
        for name, flag in flags.items()
        if flag.panel is panel
    ]
    keyword = inspect.Parameter.KEYWORD_ONLY
    parameters.append(inspect.Parameter("json", keyword, default=False, annotation=JSON_FLAG))
    command.__doc__ = run.__doc__
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(command)["__signature__"] = inspect.Signature(parameters)
    return command
