"""A prediction as people read it."""

from typing import TYPE_CHECKING

from alloyloop.domain.text import estimate_with_ends, number

if TYPE_CHECKING:
    from alloyloop.domain.record.summaries import Interval

_LEAST_NAMED_CHANCE = 0.1
"""A level with a smaller chance is not named."""


def interval(prediction: "Interval | None") -> str:
    """A prediction as text: its median and 90% interval, like `4.1 (3.6 to 4.7)`.

    The numbers have only the digits that the interval's width supports. A measured bound reads
    `>1000`, and a property with levels reads `sound 82%`. No prediction gives an empty string.
    """
    if not prediction:
        return ""
    if "chances" in prediction:
        return _chances(prediction["chances"])
    if bound := prediction.get("bound"):
        return bound + number(prediction["value"])
    value, low, high = estimate_with_ends(
        prediction["value"], prediction["low"], prediction["high"]
    )
    return value if low == high else f"{value} ({low} to {high})"


def _chances(chances: dict[str, float]) -> str:
    """The likeliest level and its probability as text, like `sound 82%`.

    With more than two levels, up to two others of at least `_LEAST_NAMED_CHANCE` follow. A level
    that is certain, as a measured one is, has no percentage.
    """
    first, *others = sorted(chances, key=lambda level: -chances[level])
    if not any(chances[level] for level in others):
        return first
    rivals = (
        [level for level in others if chances[level] >= _LEAST_NAMED_CHANCE]
        if len(others) > 1
        else []
    )
    return ", ".join(
        f"{level}{':' if level[-1].isdigit() else ''} {min(chances[level], 0.99):.0%}"
        for level in (first, *rivals[:2])
    )
