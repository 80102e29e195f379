"""The rows of a file that cannot be taken, gathered so that one message can name them all."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from alloyloop.advice import Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import counted

MAX_EXPLAINED = 20
MAX_NUMBERED = 200
_STORED_PLACE = re.compile(r'^.*?(?:, sheet "(.*?)")?, row (\d+)[:,]', re.MULTILINE)

RowKey = tuple[str, int]
"""A sheet's name, which is empty for a text file, and a row's number."""


@dataclass
class BadRows:
    """The rows of one file that cannot be taken, each with its refusal."""

    faults: dict[RowKey, Refusal] = field(default_factory=dict)
    """The first refusal of each row. It has the row as its place."""

    def note(self, sheet: str, row: int, refusal: Refusal) -> None:
        """Keeps the refusal of a row, unless the row has one already."""
        self.faults.setdefault((sheet, row), refusal.with_traceback(None))

    def causes(self) -> list[str]:
        """A line for each bad row, with its place and cause, in the order of the file."""
        return [self.faults[key].first_line for key in sorted(self.faults)]

    def listing(self, start: int = 0) -> str:
        """The `causes` from index `start` on, as one text of indented lines.

        After the first `MAX_EXPLAINED` rows, only the row numbers are given.
        """
        lines = self.causes()[start:MAX_EXPLAINED]
        if rest := sorted(self.faults)[MAX_EXPLAINED:]:
            lines.append(f"and {counted(len(rest), 'more row')}: {_numbered(rest)}")
        return "\n".join(f"  {line}" for line in lines)

    def refusal(self) -> Refusal:
        """One refusal for the file: the first bad row's, followed by a list of the other rows.

        If any row's refusal is of a subclass of `Refusal`, the result has the first such class, so
        that callers can catch it.
        """
        first = self.faults[min(self.faults)]
        special = (fault for fault in self.faults.values() if type(fault) is not Refusal)
        refusal = next(special, first).worded_as(first)
        refusal.row_faults = tuple(self.faults[key] for key in sorted(self.faults))
        if len(self.faults) > 1:
            heading = f"{counted(len(self.faults), 'row')} cannot be taken. The rest of them:"
            refusal.add_remedy(Remedy(f"{heading}\n{self.listing(1)}"))
        return refusal

    def check(self) -> None:
        """Refuses the file if it has any bad row."""
        if self.faults:
            raise self.refusal()


def rows_named(causes: Iterable[str], sheet: str) -> set[int]:
    """The numbers of this sheet's rows that are mentioned in stored refusal texts, `causes`."""
    places = (place for text in causes for place in _STORED_PLACE.findall(text))
    return {int(row) for title, row in places if title in ("", sheet)}


def _numbered(rows: Sequence[RowKey]) -> str:
    """The rows' sheets and numbers as one text, cut off after `MAX_NUMBERED` rows."""
    shown = [f"{sheet} {row}".strip() for sheet, row in rows[:MAX_NUMBERED]]
    if len(rows) > MAX_NUMBERED:
        shown.append("…")
    return ", ".join(shown)
