"""A prediction as people read it."""

from typing import TYPE_CHECKING

from alloyloop.domain.text import number

if TYPE_CHECKING:
    from alloyloop.domain.models.summaries import Interval


def interval(prediction: "Interval | None") -> str:
    """Like `4.1 (3.8 to 4.4)`."""
    if not prediction:
        return ""
    value, low, high = map(number, (prediction["value"], prediction["low"], prediction["high"]))
    return value if low == high else f"{value} ({low} to {high})"
