"""The limits and the computed cost of a new spec."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from alloyloop.adapters.spec_template import Draft
from alloyloop.domain.alloys.elements import symbol
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.text import fold

COST = "cost"
AskPrices = Callable[[Sequence[str]], Mapping[str, float] | None]
"""Is given the elements that have no price, and returns those that it can tell."""
_LIMIT = re.compile(
    r"([^<>=]+?)\s*([<>])=\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)\s*([^\d\s<>=.,][^<>=]*)?"
)


def read_limits(written: Sequence[str]) -> list[dict[str, str | float]]:
    """The keys of [[limits]] for texts like `strength >= 300 MPa`. A name may have both ends."""
    found: dict[str, dict[str, str | float]] = {}
    for text in written:
        if not (match := _LIMIT.fullmatch(text.strip())):
            raise Refusal(f'"{text}" is no limit. Write it like "strength >= 300 MPa", or with <=.')
        name, relation, number, unit = match.groups()
        keys = found.setdefault(fold(name), {"name": name})
        end = "min" if relation == ">" else "max"
        if end in keys or (unit and keys.setdefault("unit", unit) != unit):
            raise Refusal(f'"{text}" contradicts an earlier limit on {name}.')
        keys[end] = float(number)
    return list(found.values())


def read_prices(written: Mapping[str, str | float]) -> dict[str, float]:
    """By element, a price per kg."""
    found = {}
    for name, price in written.items():
        with at("--price"):
            try:
                found[symbol(name)] = value = float(price)
            except (TypeError, ValueError):
                value = -1
            if not (isfinite(value) and value >= 0):
                raise Refusal(f'"{price}" is no price of {name}. Give a number per kg, like 2.5.')
    return found


def split_off_cost(draft: Draft) -> tuple[Draft, Draft]:
    """The draft without its objective and limit on cost, and one with those alone, as computed."""

    def part(is_cost: bool, more: Mapping[str, str]) -> Draft:
        aims = [one for one in draft.objectives if (fold(one["name"]) == COST) == is_cost]
        limits = [one for one in draft.limits if (fold(str(one["name"])) == COST) == is_cost]
        return replace(
            draft,
            objectives=[{**one, **more} for one in aims],
            limits=[{**one, **more} if not aims else one for one in limits],
        )

    return part(False, {}), part(True, {"computed": COST})
