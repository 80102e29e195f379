"""Compositions: at% by element, with absent elements left out."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.text import Term

Composition = dict[str, float]
Treatment = dict[str, float | str]
AlloyKey = tuple[tuple[str, float], ...]

DECIMALS = 6
KEY_UNITS = 1000
"""Alloys are looked up by thousandths of an at%; `rounding` says when two are the same."""


ONE_SYSTEM = 5
"""A table of no more elements is one library, however far it ranges."""
_WEIGHED_DECIMALS = 4


class Unit(Term):
    ATOMIC = "at%"
    WEIGHT = "wt%"


def normalised(amounts: Mapping[str, float]) -> Composition:
    """Amounts in any molar unit, as at%."""
    total = sum(amounts.values())
    # What was rounded on its way out (33.333333) must read back as the same numbers.
    scale = 1.0 if abs(total - 100) < 1e-4 else 100 / total
    return {name: round(x * scale, DECIMALS) for name, x in sorted(amounts.items()) if x > 0}


def from_weights(weights: Mapping[str, float]) -> Composition:
    return normalised({name: weight / MASS[name] for name, weight in weights.items()})


def weight_percent(composition: Composition) -> dict[str, float]:
    return normalised({name: x * MASS[name] for name, x in composition.items()})


def in_unit(composition: Composition, unit: Unit) -> dict[str, float]:
    if unit == Unit.ATOMIC or not composition:
        return composition
    names = list(composition)
    amounts = percent_in(np.array([composition[name] / 100 for name in names]), names, unit)
    return dict(zip(names, amounts.tolist(), strict=True))


def percent_in(fractions: Floats, elements: Sequence[str], unit: Unit) -> Floats:
    """Atomic fractions as at% or wt%: (..., elements).

    What was a round wt% is one again, although the record has it as at% to six decimals.
    """
    if unit == Unit.ATOMIC:
        return 100 * fractions
    atomic = np.array([MASS[name] for name in elements])
    mean = (fractions * atomic).sum(axis=-1, keepdims=True)
    exact = 100 * fractions * atomic / mean
    near = exact.round(_WEIGHED_DECIMALS)
    # Twice the most that rounding each at% to `DECIMALS` moves this amount.
    error = 10.0**-DECIMALS * (atomic + exact / 100 * atomic.sum()) / mean
    return np.where((np.abs(near - exact) < error) & (near > 0), near, exact.round(DECIMALS))


def fractions_of(percent: Floats, elements: Sequence[str], unit: Unit) -> Floats:
    """The inverse of `percent_in`."""
    if unit == Unit.ATOMIC:
        return percent / 100
    moles = percent / np.array([MASS[name] for name in elements])
    return moles / moles.sum(axis=-1, keepdims=True)


def base_of(amounts: Mapping[str, float]) -> str | None:
    """The element that is most of this alloy. NiTi has none; alloy 718 has nickel."""
    first, second, *_ = [*sorted(amounts.values(), reverse=True), 0, 0]
    dominant = first >= 55 or (first >= 45 and first > 2 * second)
    return max(amounts, key=lambda name: amounts[name]) if dominant else None


def base_metal(alloys: Sequence[Mapping[str, float]]) -> str | None:
    """The base of most of them, or of the largest group in a table of several base metals."""
    bases = Counter(filter(None, map(base_of, alloys)))
    if not bases:
        return None
    (base, count), elements = bases.most_common(1)[0], {n for alloy in alloys for n in alloy}
    mixed = bases.total() >= 0.5 * len(alloys) and len(elements) >= ONE_SYSTEM
    return base if count >= 0.6 * len(alloys) or mixed else None


def alloy_key(composition: Composition) -> AlloyKey:
    """Traces are told apart by their first three digits."""
    return tuple(map(_keyed, sorted(composition.items())))


@lru_cache(maxsize=2**14)
def _keyed(amount: tuple[str, float]) -> tuple[str, float]:
    name, x = amount
    return name, round(x * KEY_UNITS) if x >= 0.1 else float(f"{x * KEY_UNITS:.3g}")


def largest_gap(a: Composition, b: Composition) -> float:
    """The largest difference in any one element, in at%."""
    return max(abs(a.get(name, 0) - b.get(name, 0)) for name in a.keys() | b.keys())


def formula(composition: Composition, order: Sequence[str] = ()) -> str:
    names = [name for name in dict.fromkeys([*order, *composition]) if name in composition]
    return "".join(f"{name}{_shown(composition[name])}" for name in names)


def hyphenated(amounts: Mapping[str, float], order: Sequence[str], base: str | None = None) -> str:
    """`Ni-14Cr-4.5Al`: the base, or else the largest amount, is the balance."""
    first = base if base in amounts else max(amounts, key=lambda name: amounts[name])
    others = (
        name for name in dict.fromkeys([*order, *amounts]) if name in amounts and name != first
    )
    return "-".join(
        [str(first), *(f"{_shown(amounts[name], _WEIGHED_DECIMALS)}{name}" for name in others)]
    )


def _shown(amount: float, decimals: int = 3) -> str:
    """A trace keeps its digits, so that it reads back as the same alloy."""
    shown = round(amount, decimals) if amount >= 0.1 else float(f"{amount:.{decimals}g}")
    return np.format_float_positional(shown, trim="-")


def as_fractions(compositions: Sequence[Composition], elements: Sequence[str]) -> Floats:
    """-> (alloys, elements), each row adding up to 1."""
    table = [[composition.get(name, 0.0) for name in elements] for composition in compositions]
    return np.array(table, dtype=float).reshape(len(compositions), len(elements)) / 100


@dataclass(frozen=True, slots=True)
class Candidate:
    """Something a lab could make: an alloy under a treatment."""

    composition: Composition
    treatment: Treatment = field(default_factory=dict)
    leeway: dict[str, float] = field(default_factory=dict, compare=False)
    """How far rounding may have moved each amount, in at%; nothing if it is exact."""
    aim: Composition | None = field(default=None, compare=False)
    """What was weighed out, if `composition` is an analysis."""


def setting(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def same_treatment(a: Treatment, b: Treatment) -> bool:
    """Whether the two agree on every variable that both of them state."""
    return all(a[name] == b[name] for name in a.keys() & b.keys())
