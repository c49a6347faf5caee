"""Adds one option per setting to a command."""

from collections.abc import Callable
from inspect import Parameter, signature
from typing import Annotated, Any, get_origin

import typer

from redraft.settings import ROLES, Settings

Json = Annotated[bool, typer.Option("--json", help="Print JSON and nothing else.")]
MODEL_SETTINGS = ("preset", *ROLES, "loras", "trigger_words", "device")


def add_setting_options[Command: Callable[..., Any]](command: Command) -> Command:
    """Replace the `**settings` of `command`. Values stay text or None: `Settings` validates."""
    parameters = [
        parameter
        for parameter in signature(command).parameters.values()
        if parameter.kind is not parameter.VAR_KEYWORD
    ]
    options = []
    for name, field in Settings.model_fields.items():
        if name in signature(command).parameters:  # The command gives the name its own meaning.
            continue
        option_types: dict[Any, Any] = {list: list[str], bool: bool}
        option_type: Any = option_types.get(get_origin(field.annotation) or field.annotation, str)
        default_text = (
            "" if field.default in (None, "", [], False) else f" Default: {field.default}."
        )
        option = typer.Option(
            f"--{name.replace('_', '-')}",
            help=f"{field.description}{default_text}".replace("[", r"\["),
            metavar="",
            rich_help_panel="Models" if name in MODEL_SETTINGS else "Settings",
        )
        annotation: Any = Annotated[option_type | None, option]
        options.append(Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation))
    command.__signature__ = signature(command).replace(parameters=parameters + options)  # type: ignore[attr-defined]
    command.__annotations__ = {
        parameter.name: parameter.annotation for parameter in parameters + options
    }
    return command
