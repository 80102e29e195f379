"""Showing how a draft reads its table, and asking about the doubtful columns and prices."""

import sys
from collections.abc import Sequence
from itertools import groupby
from math import inf
from typing import TYPE_CHECKING

from rich.prompt import FloatPrompt, Prompt

from alloyloop import shell_word
from alloyloop.cli.terminal import err, plain, say, show, show_table

if TYPE_CHECKING:
    from alloyloop import DraftColumn, DraftReport

_ROLES = {"t": "process", "c": "condition", "i": "ignore"}
_KEEP = "k"


class DraftReview:
    """The `review` for `Campaign.create`: shows how a table is read, and asks about doubts.

    It asks only once, and only at a terminal.
    """

    def __init__(self) -> None:
        self.has_bad_rows = False
        self._has_asked = False

    def __call__(self, report: "DraftReport") -> dict[str, str]:
        """Prints the report, and returns the role that the user gives each doubtful column."""
        self.has_bad_rows = bool(report["unreadable"])
        _show(report)
        doubtful = [column for column in report["columns"] if column["doubtful"]]
        if self._has_asked or not doubtful:
            return {}
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            show("\nThese are guesses. To settle one, draft again with its option:")
            for word in (shell_word(column["header"]) for column in doubtful):
                show(f"  --process {word}, --condition {word} or --ignore {word}")
            return {}
        self._has_asked = True
        say("\nWhat is each of these columns?", "bold")
        say("t: a treatment to optimise; c: a test condition; i: ignore it; k: keep the guess")
        answers = {column["header"]: _ask(column) for column in doubtful}
        return {header: _ROLES[letter] for header, letter in answers.items() if letter != _KEEP}


class PriceQuestions:
    """The `ask_prices` for `Campaign.create`: asks for each element's price at a terminal."""

    def __init__(self) -> None:
        self.unanswered: list[str] = []

    def __call__(self, elements: Sequence[str]) -> dict[str, float]:
        """The prices that the user gives, by element. `unanswered` then lists the others."""
        prices = {}
        if sys.stdin.isatty() and sys.stderr.isatty():
            say("What does a kg of each element cost? Press Enter to fill one in later.", "bold")
            answers = {name: _ask_price(name) for name in elements}
            prices = {name: price for name, price in answers.items() if price is not None}
        self.unanswered = [name for name in elements if name not in prices]
        return prices


def _ask_price(element: str) -> float | None:
    """The price of a kg that the user types, or None if the answer is empty."""
    while True:
        price = FloatPrompt.ask(element, console=err, default=None)
        if price is None or 0 <= price < inf:
            return price
        say("A price cannot be negative.", "yellow")


def _ask(column: "DraftColumn") -> str:
    """The letter with which the user says what a column is."""
    question = plain(
        f"{column['header']} (now: {column['read_as']}), as in {', '.join(column['examples'])}"
    )
    return Prompt.ask(question, console=err, choices=[*_ROLES, _KEEP], default=_KEEP)


def _show(report: "DraftReport") -> None:
    """Prints how each column of the table is read, and how many rows can be recorded."""

    def reading(column: "DraftColumn") -> tuple[str, str]:
        """A column's meaning and the reason for it. Element columns get the same words."""
        kind, _, rest = column["read_as"].partition(" ")
        is_amount = kind in ("target", "measured") and ", " in rest
        meaning = f"{kind} amount, {rest.partition(', ')[2]}" if is_amount else column["read_as"]
        return meaning, column["why"] + (" (a guess)" if column["doubtful"] else "")

    groups = groupby(report["columns"], reading)
    rows = [
        (", ".join(column["header"] for column in columns), *meaning) for meaning, columns in groups
    ]
    show_table("Columns", ["header", "read as", "why"], rows)
    counted = "; ".join(f"{count:,} for {name}" for name, count in report["counted"].items())
    show(f"\nRows: {report['rows']:,} in the table; {report['recorded']:,} to record; {counted}.")
    for word in report["blank_words"]:
        show(f'Most rows have "{word}" in place of some amount. It is read as none (a guess).')
    if report["unreadable"]:
        show(f"Rows that cannot be taken: {report['unreadable']:,}, such as:", "yellow")
        for cause in report["causes"]:
            show(f"  {cause}")
