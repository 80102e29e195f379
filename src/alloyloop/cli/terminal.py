"""Writes to the terminal: messages and progress to standard error, and data to standard output."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from alloyloop import Command, number
from alloyloop.cli.layout import TextColumn, table_text, wrapped
from alloyloop.cli.screen import ScreenBlock

if TYPE_CHECKING:
    from alloyloop import PhaseAnswer, Prediction

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_SCREEN_WIDTH = 80
_PIPE_WIDTH = 220
"""A pipe has no width, and a folded row is of no use to grep."""


def _console(stderr: bool) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else _PIPE_WIDTH
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


out, err = _console(stderr=False), _console(stderr=True)


def plain(text: object, style: str = "") -> Text:
    """The text as Rich should print it: markup is not read, and control codes become `?`."""
    return Text(_CONTROL.sub("?", str(text)), style)


def _write(console: Console, message: str, style: str) -> None:
    """Prints a message. At a terminal its lines are broken between words, and in a pipe never."""
    if console.is_terminal:
        message = "\n".join(wrapped(_CONTROL.sub("?", message), console.width))
    console.print(plain(message, style), soft_wrap=True)


def say(message: str, style: str = "") -> None:
    """Prints a message on standard error."""
    _write(err, message, style)


def show(message: str, style: str = "") -> None:
    """Prints a part of a command's answer on standard output."""
    _write(out, message, style)


def complain(message: str) -> None:
    """Prints a refusal or a problem in red, on standard error."""
    say(message, "red")


def say_next(step: str | Command) -> None:
    """Prints the next thing to do, on standard error."""
    say(f"Next: {step}", "bold")


def show_data(text: str) -> None:
    """Prints CSV or JSON text on standard output, without any control codes.

    A pipe may end in a terminal too. Files that are written with --output keep their codes.
    """
    if text.startswith(("[", "{")):
        print(_CONTROL.sub(lambda code: f"\\u{ord(code[0]):04x}", text), end="")
    else:
        print(_CONTROL.sub("?", text), end="")


def show_json(value: object) -> None:
    show_data(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def share(value: float | None) -> str:
    """A share from 0 to 1 as a whole percentage, or an empty string for None."""
    return "" if value is None else f"{value:.0%}"


def probability(value: float | None) -> str:
    """A probability as a whole percentage. It is not rounded to a certainty: 0.998 is `>99%`."""
    if value is not None and 0 < value < 0.01:
        return "<1%"
    if value is not None and 0.99 < value < 1:
        return ">99%"
    return share(value)


def cell_of(value: object) -> str:
    """The text of a table's cell: a float has four significant digits, and None is empty."""
    return number(value) if isinstance(value, float | None) else _CONTROL.sub("?", str(value))


def table_width(one_screen: bool = False) -> int:
    """The width to lay tables out for. In a pipe, `one_screen` gives a usual terminal's width."""
    return _SCREEN_WIDTH if one_screen and not out.is_terminal else out.width


def show_table(title: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Prints a table under its title, unless it has no rows. Empty columns are left out."""
    cells = [[cell_of(value) for value in row] for row in rows]
    columns = [TextColumn(name, [row[index] for row in cells]) for index, name in enumerate(header)]
    heading, entries = table_text(columns, out.width)
    if entries:
        show(f"\n{title}", "bold")
        if heading:
            lines = "\n".join([heading, *entries]).splitlines()
            show(heading)
            show("─" * max(map(len, lines)))
        show("\n".join(entries))


def show_block(block: ScreenBlock, write_message: Callable[[str, str], None] = show) -> None:
    """Prints a block: a table on standard output, or messages through `write_message`."""
    if not block.entries:
        return
    if not block.title:
        gap = [""] if block.set_apart else []
        write_message("\n".join([*gap, *block.entries]), block.style)
        return
    show(f"\n{block.title}", "bold")
    if block.header:
        show(block.header, "dim")
    show("\n".join(block.entries), block.style)


@contextmanager
def working(message: str) -> Iterator[Callable[[str], None]]:
    """Shows a spinner during the block, and yields a function that changes its message."""
    with err.status(plain(message)) as spinner:
        yield lambda words: spinner.update(plain(words))


@contextmanager
def progress(message: str) -> Iterator[Callable[[int, int], None]]:
    """Shows a progress bar during the block, and yields a function that takes (done, total)."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=err, redirect_stdout=False) as bar:
        task = bar.add_task(message, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show_outside(answers: "Iterable[PhaseAnswer | Prediction]") -> None:
    """Prints a warning for each alloy that is outside the phase model's range."""
    causes = {
        answer["formula"]: "; ".join(answer["outside"])
        for answer in answers
        if answer.get("outside")
    }
    for alloy, cause in causes.items():
        show(f"{alloy} is outside the phase model's range: {cause}.", "yellow")
