"""The rows of a file that cannot be taken, gathered so that one message can name them all."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import counted

MAX_EXPLAINED = 20
MAX_NUMBERED = 200
_PLACE = re.compile(r'^.*?(?:, sheet "(.*?)")?, row (\d+)[:,]', re.MULTILINE)

Place = tuple[str, int]
"""A sheet, which is empty for text, and a row's number."""


@dataclass
class BadRows:
    faults: dict[Place, Refusal] = field(default_factory=dict)
    """Each starts with its place."""

    def note(self, sheet: str, row: int, refusal: Refusal) -> None:
        self.faults.setdefault((sheet, row), refusal.with_traceback(None))

    def causes(self) -> list[str]:
        """A line for each row."""
        return [str(self.faults[place]).partition("\n")[0] for place in sorted(self.faults)]

    def listing(self, start: int = 0) -> str:
        """The causes from the `start`th on; where they are many, only the rows' numbers."""
        lines = self.causes()[start:MAX_EXPLAINED]
        if rest := sorted(self.faults)[MAX_EXPLAINED:]:
            lines.append(f"and {counted(len(rest), 'more row')}: {_numbered(rest)}")
        return "\n".join(f"  {line}" for line in lines)

    def refusal(self, advice: str = "") -> Refusal:
        """The first fault with its own advice, and then the others."""
        lines = [str(self.faults[min(self.faults)])]
        if len(self.faults) > 1:
            lines += [f"{counted(len(self.faults), 'row')} cannot be taken. The rest of them:"]
            lines += [self.listing(1)]
        kinds = (type(fault) for fault in self.faults.values() if type(fault) is not Refusal)
        return next(kinds, Refusal)("\n".join(filter(None, [*lines, advice])))

    def check(self) -> None:
        if self.faults:
            raise self.refusal()


def rows_named(causes: Iterable[str], sheet: str) -> set[int]:
    """The rows of a sheet that recorded causes are about."""
    places = (place for text in causes for place in _PLACE.findall(text))
    return {int(row) for title, row in places if title in ("", sheet)}


def _numbered(places: Sequence[Place]) -> str:
    shown = (f"{sheet} {row}".strip() for sheet, row in places[:MAX_NUMBERED])
    return ", ".join(shown) + ", …" * (len(places) > MAX_NUMBERED)
