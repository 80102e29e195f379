"""The limits and the computed cost of a new spec."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from math import isfinite

from alloyloop.adapters.spec_template import Draft
from alloyloop.domain.alloys.elements import symbol
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.knowledge.laws import law_named
from alloyloop.domain.text import fold

COST = "cost"
AskPrices = Callable[[Sequence[str]], Mapping[str, float] | None]
"""A function that is given the elements without a price, and returns the prices that it knows."""
_LIMIT = re.compile(
    r"([^<>=]+?)\s*([<>])=\s*([-+]?\d*\.?\d+(?:e[-+]?\d+)?)\s*([^\d\s<>=.,][^<>=]*)?"
)


def read_limits(written: Sequence[str]) -> list[dict[str, str | float]]:
    """Parses texts like `strength >= 300 MPa` into one [[limits]] entry for each property.

    Two texts may give the minimum and the maximum of one property.
    """
    limits: dict[str, dict[str, str | float]] = {}
    for text in written:
        if not (match := _LIMIT.fullmatch(text.strip())):
            raise Refusal(f'"{text}" is no limit. Write it like "strength >= 300 MPa", or with <=.')
        name, relation, number, unit = match.groups()
        keys = limits.setdefault(fold(name), {"name": name})
        end = "min" if relation == ">" else "max"
        if end in keys or (unit and keys.setdefault("unit", unit) != unit):
            raise Refusal(f'"{text}" contradicts an earlier limit on {name}.')
        keys[end] = float(number)
    return list(limits.values())


def read_prices(written: Mapping[str, str | float]) -> dict[str, float]:
    """Each written price per kg as a number, by the element's symbol. Refuses any other value."""
    prices = {}
    for name, price in written.items():
        with at("--price"):
            try:
                prices[symbol(name)] = value = float(price)
            except (TypeError, ValueError):
                value = -1
            if not (isfinite(value) and value >= 0):
                raise Refusal(f'"{price}" is no price of {name}. Give a number per kg, like 2.5.')
    return prices


def with_indices_computed(draft: Draft, base: str | None) -> Draft:
    """The draft, with each goal that names an index of this base metal marked as computed.

    An index, such as PREN or CE, is a shipped law that is defined by its formula. No lab measures
    it.
    """

    def keys_for(name: str) -> dict[str, str]:
        law = law_named(name)
        if law and base in law.bases and (not law.quantity or law.unit == law.name):
            return {"computed": law.name}
        return {}

    return replace(
        draft,
        objectives=[{**goal, **keys_for(goal["name"])} for goal in draft.objectives],
        limits=[{**goal, **keys_for(str(goal["name"]))} for goal in draft.limits],
    )


def split_off_cost(draft: Draft) -> tuple[Draft, Draft]:
    """Two drafts: one without the goals on cost, and one with only those, marked as computed."""

    def part(is_cost: bool, extra_keys: Mapping[str, str]) -> Draft:
        objectives = [goal for goal in draft.objectives if (fold(goal["name"]) == COST) == is_cost]
        limits = [goal for goal in draft.limits if (fold(str(goal["name"])) == COST) == is_cost]
        return replace(
            draft,
            objectives=[{**goal, **extra_keys} for goal in objectives],
            limits=[{**goal, **extra_keys} if not objectives else goal for goal in limits],
        )

    return part(False, {}), part(True, {"computed": COST})
