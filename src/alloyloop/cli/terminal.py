"""Messages and progress go to standard error, data to standard output."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from alloyloop import number

if TYPE_CHECKING:
    from alloyloop import PhaseAnswer, Prediction

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _console(stderr: bool) -> Console:
    # A pipe has no width, and wrapped ids are of no use to grep.
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 220
    return Console(stderr=stderr, width=width, markup=False, emoji=False, highlight=False)


out, err = _console(stderr=False), _console(stderr=True)


def plain(text: object, style: str = "") -> Text:
    """A lab's words stay words: no markup, no escape sequences."""
    return Text(_CONTROL.sub("?", str(text)), style)


def say(message: str, style: str = "") -> None:
    err.print(plain(message, style), soft_wrap=True)


def show(message: str, style: str = "") -> None:
    out.print(plain(message, style), soft_wrap=True)


def complain(message: str) -> None:
    say(message, "red")


def say_next(step: str) -> None:
    say(f"Next: {step}", "bold")


def show_data(text: str) -> None:
    """A pipe may end in a terminal too, so no control code passes. Files keep them."""
    if text.startswith(("[", "{")):
        print(_CONTROL.sub(lambda code: f"\\u{ord(code[0]):04x}", text), end="")
    else:
        print(_CONTROL.sub("?", text), end="")


def show_json(value: object) -> None:
    show_data(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def share(value: float | None) -> str:
    return "" if value is None else f"{value:.0%}"


def show_table(title: str, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Columns that are empty in every row are left out."""
    cells = [[number(c) if isinstance(c, float | None) else str(c) for c in row] for row in rows]
    if not cells:
        return
    used = [column for column in range(len(header)) if any(row[column] for row in cells)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in used:
        width = max(len(row[column]) for row in cells)
        table.add_column(plain(header[column]), overflow="fold", no_wrap=width < 15)
    for row in cells:
        table.add_row(*(plain(row[column]) for column in used))
    show(f"\n{title}", "bold")
    out.print(table)


@contextmanager
def working(message: str) -> Iterator[Callable[[str], None]]:
    """A spinner; yields the function that changes its words."""
    with err.status(plain(message)) as spinner:
        yield lambda words: spinner.update(plain(words))


@contextmanager
def progress(message: str) -> Iterator[Callable[[int, int], None]]:
    """A bar; yields the function that takes how much is done, of how much."""
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=err, redirect_stdout=False) as bar:
        task = bar.add_task(message, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def show_outside(answers: "Iterable[PhaseAnswer | Prediction]") -> None:
    causes = {one["formula"]: "; ".join(one["outside"]) for one in answers if one.get("outside")}
    for alloy, cause in causes.items():
        show(f"{alloy} is outside the phase model's range: {cause}.", "yellow")
