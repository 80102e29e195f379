"""The command reference, from the help texts of the command line."""

import re
from collections.abc import Iterator
from inspect import cleandoc
from typing import Any

from typer.main import get_command

from alloyloop.cli.app import app
from reference.source import table


def pages() -> dict[str, str]:
    root = get_command(app)
    panels: dict[str, list[tuple[str, Any]]] = {}
    for name, command in root.commands.items():
        panels.setdefault(command.rich_help_panel, []).extend(_leaves(name, command))
    parts = ["# Commands", _text(root.help), _text(root.epilog)]
    for panel, commands in panels.items():
        parts.append(f"## {panel}")
        parts += [part for name, command in commands for part in _section(name, command)]
    return {"reference/commands.md": "\n\n".join(filter(None, parts))}


def _leaves(name: str, command: Any) -> Iterator[tuple[str, Any]]:
    """A command under its name, or each command of a group under both names."""
    if hasattr(command, "commands"):
        yield from ((f"{name} {inner}", leaf) for inner, leaf in command.commands.items())
    else:
        yield name, command


def _section(name: str, command: Any) -> list[str]:
    parameters = [p for p in command.params if not p.hidden]
    for described in (command, *parameters):
        if not described.help:
            raise ValueError(f"{name}: {described.name} has no help text.")
    arguments = [_written(p) for p in parameters if p.param_type_name == "argument"]
    rows = [(f"`{_written(p)}`", p.help, _default(p)) for p in parameters]
    return [
        f"### {name}",
        f"```sh\n{' '.join(['alloyloop', name, *arguments])}\n```",
        _text(command.help),
        table(("Argument or option", "Meaning", "Default"), rows) if rows else "",
    ]


def _written(parameter: Any) -> str:
    """An argument or an option as it is typed, like `[SAMPLE...]` or `--reason TEXT`."""
    if parameter.param_type_name == "argument":
        word = (parameter.metavar or parameter.name.upper()).strip("[].")
        word += "..." if parameter.nargs == -1 else ""
        return word if parameter.required else f"[{word}]"
    names = ", ".join([*parameter.opts, *parameter.secondary_opts])
    return names if parameter.is_flag else f"{names} {parameter.metavar or 'VALUE'}"


def _default(parameter: Any) -> str:
    if parameter.required:
        return "required"
    default = parameter.default
    return "" if default is None or default is False or default == "" else f"`{default}`"


def _text(help_text: str | None) -> str:
    """A help text as Markdown, without the marks that are meant for the terminal."""
    return re.sub(r"\x08\n|\\(?=\[)", "", cleandoc(help_text or ""))
