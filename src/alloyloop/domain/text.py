"""Names, units and numbers as people write them."""

import re
import unicodedata
from collections.abc import Iterable
from enum import StrEnum
from functools import lru_cache


class Term(StrEnum):
    """One of a fixed set of words. It is stored, compared and shown as that word."""

    __repr__ = str.__repr__


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """The form in which names are compared: no case, spaces, underscores or invisible marks."""
    return re.sub(r"[\s_\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", text)).casefold()


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:3]) + f" and {len(ordered) - 3:,} more" * (len(ordered) > 3)


def caveated(title: str, simulated: bool) -> str:
    return f"{title} (simulated results)" if simulated else title


def number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def rough(value: float, digits: int = 2) -> str:
    """An estimate, with no more digits than it deserves."""
    return number(float(f"{value:.{digits}g}"))


def change(value: float, digits: int = 2) -> str:
    return f"{'−' if value < 0 else '+'}{rough(abs(value), digits)}"


def with_unit(amount: str, unit: str) -> str:
    return amount + unit if unit in ("", "%") else f"{amount} {unit}"


def percent(share: float) -> str:
    """An estimated share, like `96%`. It is never all or none, and has a decimal above 99%."""
    if share < 0.005:
        return "under 1%"
    return f"{share:.0%}" if share < 0.99 else f"{min(share, 0.999):.1%}"


def chance(probability: float) -> str:
    """Like `a 60% chance`: to the nearest 5%, and never certain."""
    percent = 5 * round(20 * probability)
    if not 0 < percent < 100:
        return f"{'over a 95' if percent else 'under a 5'}% chance"
    return f"a{'n' * (80 <= percent < 90)} {percent}% chance"


Cell = str | float
"""Text without surrounding space, or a number that a workbook or instrument gave as one."""


def cell_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
