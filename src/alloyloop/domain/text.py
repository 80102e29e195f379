"""Names, units and numbers as people write them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import lru_cache
from math import floor, isfinite, log10

Z_90 = 1.645
"""The half-width of a normal 90% interval, in standard deviations."""
_MOST_DIGITS = 4


class Term(StrEnum):
    """The base of enums whose members are stored, compared and shown as plain words."""

    __repr__ = str.__repr__


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """The text in the form for comparing names: no case, spaces, underscores or invisible marks."""
    return re.sub(r"[\s_\u200b-\u200f\ufeff]", "", unicodedata.normalize("NFKC", text)).casefold()


def counted(number: int, noun: str) -> str:
    """The number with its noun in the singular or plural, like `1 batch` or `1,200 samples`."""
    if number == 1:
        return f"1 {noun}"
    ending = "es" if noun.endswith("ch") else "s"
    return f"{number:,} {noun}{ending}"


def listed(names: Iterable[str]) -> str:
    """The first three names in sorted order and a count of the rest, like `A, B, C and 2 more`."""
    return first_few(sorted(names), 3)


def first_few(names: Sequence[str], most: int) -> str:
    """Up to `most` names in their given order and a count of the rest, like `B, A and 2 more`."""
    first = ", ".join(names[:most])
    return f"{first} and {len(names) - most:,} more" if len(names) > most else first


def caveated(title: str, simulated: bool) -> str:
    """The title, followed by `(simulated results)` if the results are simulated."""
    return f"{title} (simulated results)" if simulated else title


def number(value: float | None) -> str:
    """The value as text with four significant digits, or an empty string for None.

    From 10,000 up to ten million, it is written out as a whole number.
    """
    if value is None:
        return ""
    return f"{value:.0f}" if 1e4 <= abs(value) < 1e7 else f"{value:.4g}"


def rough(value: float, digits: int = 2) -> str:
    """The value as text, rounded to `digits` significant digits.

    Use `estimate` for a value whose uncertainty is known.
    """
    return number(float(f"{value:.{digits}g}"))


def change(value: float, digits: int = 2) -> str:
    """The value with its sign, rounded to `digits` significant digits, like `+12` or `−0.5`."""
    return f"{'−' if value < 0 else '+'}{rough(abs(value), digits)}"


def estimate(value: float, deviation: float) -> str:
    """The value with only the digits that its standard deviation supports: 1071 ± 90 is `1070`."""
    if not _is_uncertain(value, deviation):
        return number(value)
    return _rounded_at(value, _last_place(value, deviation))


def estimate_with_ends(value: float, low: float, high: float) -> tuple[str, str, str]:
    """A median and the two ends of its 90% interval, rounded as the interval's width supports.

    A positive property with a skewed interval keeps one digit where it would round to zero.
    """
    deviation = (high - low) / (2 * Z_90)
    if not _is_uncertain(value, deviation):
        return number(value), number(low), number(high)
    place = _last_place(value, deviation)

    def shown(point: float) -> str:
        if low > 0 and high / 10**_MOST_DIGITS < point < 10.0**place:
            return rough(point, 1)
        return _rounded_at(point, place)

    return shown(value), shown(low), shown(high)


def estimated_change(difference: float, deviation: float) -> str:
    """A signed difference with the digits that its standard deviation supports, like `+180`.

    It is empty if the difference rounds to zero. An exact difference has two digits.
    """
    if not _is_uncertain(difference, deviation):
        return change(difference) if difference else ""
    size = estimate(abs(difference), deviation)
    return f"{'−' if difference < 0 else '+'}{size}" if float(size) else ""


def change_with_margin(difference: float, margin: float) -> str:
    """A signed difference and the half-width of its 90% interval, like `+12 ± 5`."""
    deviation = max(margin, abs(difference) / 1000) / Z_90 or 1
    place = _last_place(difference, deviation)
    shown = estimated_change(difference, deviation) or _rounded_at(0, place)
    return f"{shown} ± {_rounded_at(max(margin, 10.0**place), place)}"


def is_negligible(difference: float, value: float) -> bool:
    """Whether a difference is at most 0.1% of the value, and so is not worth stating."""
    return abs(difference) <= abs(value) / 1000


def _is_uncertain(value: float, deviation: float) -> bool:
    return deviation > 0 and isfinite(deviation) and isfinite(value)


def supported_digits(value: float, deviation: float) -> int:
    """How many significant digits of a value its standard deviation supports, from 1 to 4."""
    if not (value and _is_uncertain(value, deviation)):
        return _MOST_DIGITS
    return max(floor(log10(abs(value))) - _last_place(value, deviation) + 1, 1)


def _last_place(value: float, deviation: float) -> int:
    """The power of ten of the last digit that is shown of an uncertain value.

    This is the one rule for every prediction, interval, gain and effect. The last digit is the
    standard deviation's first, or its second if the first is 1 or 2. A value never has more than
    four significant digits.
    """
    place = floor(log10(deviation / 3) + 1e-9)
    return max(place, floor(log10(abs(value))) + 1 - _MOST_DIGITS) if value else place


def _rounded_at(value: float, place: int) -> str:
    """The value, rounded to a multiple of 10 ** place. Zeros up to that place are kept."""
    rounded = round(value, -place) + 0.0  # Adding zero turns -0.0 into 0.0.
    if not 1e-4 <= (abs(rounded) or 10.0**place) < 1e7:
        return number(rounded)
    return f"{rounded:.{max(-place, 0)}f}"


def with_unit(amount: str, unit: str) -> str:
    """The amount followed by its unit, like `812 MPa` or `14%`."""
    return amount + unit if unit in ("", "%") else f"{amount} {unit}"


def percent(share: float) -> str:
    """An estimated share from 0 to 1 as text, like `96%`, `99.5%` or `under 1%`; never `100%`."""
    if share < 0.005:
        return "under 1%"
    return f"{share:.0%}" if share < 0.99 else f"{min(share, 0.999):.1%}"


def chance(probability: float) -> str:
    """A probability in words, to the nearest 5% and never certain, like `a 60% chance`."""
    percent = 5 * round(20 * probability)
    if not 0 < percent < 100:
        return f"{'over a 95' if percent else 'under a 5'}% chance"
    article = "an" if 80 <= percent < 90 else "a"
    return f"{article} {percent}% chance"


def expected_count(mean: float) -> str:
    """An expected number of samples or batches in words, like `about 4` or `fewer than 1`."""
    return f"about {mean:.0f}" if mean > 0.5 else "fewer than 1"


Cell = str | float
"""A table's cell: text without surrounding space, or a number that its file stored as one."""


def cell_text(cell: Cell) -> str:
    """The cell as text. A number keeps all its digits, but a whole number has no `.0`."""
    return cell if isinstance(cell, str) else repr(cell).removesuffix(".0")
