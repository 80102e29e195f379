"""Where a fault is and what to do about it, as values, with the one way to put each into words.

The other layers build these values. None of them writes a command line or quotes for a shell.
"""

import re
import shlex
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from types import EllipsisType

ANY_FOLDER = "DIR"
"""Stands for the campaign's folder in a command, where the code does not know the folder."""
OptionValue = str | tuple[str, ...] | bool | EllipsisType | None
"""An option's text, or a tuple of texts to repeat it.

True is a flag, `...` is for the user to fill in, and False, None and `()` are left out.
"""


@dataclass(frozen=True)
class Place:
    """Where a fault is: a file or a part of the spec, and for a table its row and column."""

    name: str
    """A file's name, with its sheet if it has several, or a part of the spec."""
    row: int | None = None
    """The row's number, as a spreadsheet program shows it."""
    column: str | None = None
    """The column's header."""

    def __str__(self) -> str:
        parts = [self.name]
        if self.row is not None:
            parts.append(f"row {self.row}")
        if self.column is not None:
            parts.append(f'"{self.column}"')
        return ", ".join(parts)


@dataclass(frozen=True, init=False)
class Command:
    """An alloyloop command that the user may run. `str` gives it quoted for this system's shell."""

    name: str
    """The name of the command, like "correct" or "phase fit"."""
    arguments: tuple[str, ...]
    """The positional arguments. The campaign's folder is the first, if the command takes one."""
    options: Mapping[str, OptionValue]
    """The value of each option, by its name with underscores in place of dashes."""

    def __init__(self, name: str, /, *arguments: str, **options: OptionValue) -> None:
        given = {key: value for key, value in options.items() if value not in (None, False, ())}
        object.__setattr__(self, "name", name)
        object.__setattr__(self, "arguments", arguments)
        object.__setattr__(self, "options", given)

    def for_folder(self, folder: str) -> "Command":
        """The same command, with the campaign's folder in place of the placeholder `DIR`."""
        if self.arguments[:1] != (ANY_FOLDER,):
            return self
        return Command(self.name, folder, *self.arguments[1:], **self.options)

    def __str__(self) -> str:
        options = (_option(name, value) for name, value in self.options.items())
        return " ".join(["alloyloop", self.name, *map(shell_word, self.arguments), *options])


@dataclass(frozen=True)
class Remedy:
    """One thing that the user can do about a fault."""

    text: str
    """A sentence, or with a command the words that lead to it, like "If the file is right"."""
    command: Command | None = None
    """The command that does it, if one does."""

    def for_folder(self, folder: str) -> "Remedy":
        """The same remedy, with the campaign's folder in place of its command's `DIR`."""
        return Remedy(self.text, self.command.for_folder(folder)) if self.command else self

    @property
    def on_one_line(self) -> str:
        """The text and the command on one line. `str` gives the command a line of its own."""
        return f"{self.text}: {self.command}" if self.command else self.text

    def __str__(self) -> str:
        return f"{self.text}:\n  {self.command}" if self.command else self.text


def shell_word(text: str) -> str:
    """The text as one argument for a POSIX shell or, on Windows, for cmd and PowerShell."""
    if sys.platform != "win32":
        return shlex.quote(text)
    return _windows_word(text)


def _windows_word(text: str) -> str:
    """The text as one argument for both cmd and PowerShell, or `"..."` if it cannot be one."""
    # No quoting keeps these as text in both shells, so the user fills the argument in.
    if re.search(r'["`“”„\x00-\x1f]|\$(?![\\/ ]|$)|%.*%', text):
        return '"..."'
    if re.fullmatch(r"[\w\\/:.][\w\\/:.+=-]*", text):
        return text
    return '"' + re.sub(r"\\+$", r"\g<0>\g<0>", text) + '"'


def _option(name: str, value: OptionValue) -> str:
    """One option as it is typed, like `--reason "..."` or `--supersede`."""
    flag = "--" + name.replace("_", "-")
    if value is ...:
        return f'{flag} "..."'
    if isinstance(value, tuple):
        return " ".join(_option(name, text) for text in value)
    if not isinstance(value, str):
        return flag
    # A value such as -5 would be taken for another option.
    separator = "=" if value.startswith("-") else " "
    return flag + separator + shell_word(value)
