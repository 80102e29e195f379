"""Compositions and treatments, and conversions between at% and wt%."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.text import Term

Composition = dict[str, float]
"""Amounts in at% by element symbol. Absent elements are left out."""
Treatment = dict[str, float | str]
"""The setting of each process variable, by its name."""
AlloyKey = tuple[tuple[str, float], ...]
"""A composition in a rounded form that can be the key of a dictionary."""

DECIMALS = 6
"""The number of decimals to which amounts in at% are kept."""
KEY_UNITS = 1000
"""The steps in one at% of an `AlloyKey`. `rounding` says when two alloys are the same."""


ONE_SYSTEM = 5
"""The number of elements that separates a table of one alloy system from a compiled table."""
_WEIGHED_DECIMALS = 4


class Unit(Term):
    """The unit of the amounts of elements."""

    ATOMIC = "at%"
    WEIGHT = "wt%"


def normalised(amounts: Mapping[str, float]) -> Composition:
    """The composition in at%, sorted by element, from amounts in any molar unit."""
    total = sum(amounts.values())
    # What was rounded on its way out (33.333333) must read back as the same numbers.
    scale = 1.0 if abs(total - 100) < 1e-4 else 100 / total
    return {name: round(x * scale, DECIMALS) for name, x in sorted(amounts.items()) if x > 0}


def from_weights(weights: Mapping[str, float]) -> Composition:
    """The composition in at%, from amounts in any unit of mass."""
    return normalised({name: weight / MASS[name] for name, weight in weights.items()})


def weight_percent(composition: Composition) -> dict[str, float]:
    """The amounts of a composition in wt%."""
    return normalised({name: x * MASS[name] for name, x in composition.items()})


def in_unit(composition: Composition, unit: Unit) -> dict[str, float]:
    """A composition in at% converted to `unit`. Amounts in wt% are rounded as by `percent_in`."""
    if unit == Unit.ATOMIC or not composition:
        return composition
    names = list(composition)
    amounts = percent_in(np.array([composition[name] / 100 for name in names]), names, unit)
    return dict(zip(names, amounts.tolist(), strict=True))


def percent_in(fractions: Floats, elements: Sequence[str], unit: Unit) -> Floats:
    """Atomic fractions as at% or wt%: (..., elements) -> (..., elements).

    An amount that was a round number in wt% comes back as that number, although the record keeps it
    as at% with six decimals.
    """
    if unit == Unit.ATOMIC:
        return 100 * fractions
    masses = np.array([MASS[name] for name in elements])
    mean_mass = (fractions * masses).sum(axis=-1, keepdims=True)
    exact = 100 * fractions * masses / mean_mass
    rounded = exact.round(_WEIGHED_DECIMALS)
    # Twice the most that rounding each at% to `DECIMALS` moves this amount.
    error = 10.0**-DECIMALS * (masses + exact / 100 * masses.sum()) / mean_mass
    return np.where(
        (np.abs(rounded - exact) < error) & (rounded > 0), rounded, exact.round(DECIMALS)
    )


def fractions_of(percent: Floats, elements: Sequence[str], unit: Unit) -> Floats:
    """Amounts in at% or wt% as atomic fractions: (..., elements) -> (..., elements)."""
    if unit == Unit.ATOMIC:
        return percent / 100
    moles = percent / np.array([MASS[name] for name in elements])
    return moles / moles.sum(axis=-1, keepdims=True)


def base_of(amounts: Mapping[str, float]) -> str | None:
    """The element that dominates an alloy with these percentages, or None if none does.

    It must be at least 55%, or at least 45% and over twice the next element. For example, NiTi has
    no base, and alloy 718 has nickel.
    """
    first, second, *_ = [*sorted(amounts.values(), reverse=True), 0, 0]
    dominant = first >= 55 or (first >= 45 and first > 2 * second)
    return max(amounts, key=lambda name: amounts[name]) if dominant else None


def base_metal(alloys: Sequence[Mapping[str, float]]) -> str | None:
    """The commonest base element of these alloys, or None if too few of them have it.

    It must be the base of 60% of them. In a table of `ONE_SYSTEM` or more elements, it is enough
    that half of the alloys have some base.
    """
    bases = Counter(filter(None, map(base_of, alloys)))
    if not bases:
        return None
    (base, count), elements = bases.most_common(1)[0], {name for alloy in alloys for name in alloy}
    has_several_bases = bases.total() >= 0.5 * len(alloys) and len(elements) >= ONE_SYSTEM
    return base if count >= 0.6 * len(alloys) or has_several_bases else None


def alloy_key(composition: Composition) -> AlloyKey:
    """A hashable key for a composition, with amounts rounded to thousandths of an at%.

    Amounts below 0.1 at% keep three significant digits instead.
    """
    return tuple(map(_key_entry, sorted(composition.items())))


@lru_cache(maxsize=2**14)
def _key_entry(amount: tuple[str, float]) -> tuple[str, float]:
    """An (element, at%) pair with its amount in thousandths, rounded as `alloy_key` says."""
    name, x = amount
    return name, round(x * KEY_UNITS) if x >= 0.1 else float(f"{x * KEY_UNITS:.3g}")


def largest_gap(a: Composition, b: Composition) -> float:
    """The largest difference between two compositions in any one element, in at%."""
    return max(abs(a.get(name, 0) - b.get(name, 0)) for name in a.keys() | b.keys())


def formula(composition: Composition, order: Sequence[str] = ()) -> str:
    """The composition as text such as `Al10Ni90`, with the elements of `order` first."""
    names = [name for name in dict.fromkeys([*order, *composition]) if name in composition]
    return "".join(f"{name}{_format_amount(composition[name])}" for name in names)


def hyphenated(amounts: Mapping[str, float], order: Sequence[str], base: str | None = None) -> str:
    """The amounts as text such as `Ni-14Cr-4.5Al`, with the solutes of `order` first.

    The balance is `base`, or else the element with the largest amount.
    """
    first = base if base in amounts else max(amounts, key=lambda name: amounts[name])
    others = (
        name for name in dict.fromkeys([*order, *amounts]) if name in amounts and name != first
    )
    return "-".join(
        [
            str(first),
            *(f"{_format_amount(amounts[name], _WEIGHED_DECIMALS)}{name}" for name in others),
        ]
    )


def _format_amount(amount: float, decimals: int = 3) -> str:
    """An amount as rounded text. A trace keeps its digits, so it reads back as the same alloy."""
    shown = round(amount, decimals) if amount >= 0.1 else float(f"{amount:.{decimals}g}")
    return np.format_float_positional(shown, trim="-")


def as_fractions(compositions: Sequence[Composition], elements: Sequence[str]) -> Floats:
    """The compositions as a table of atomic fractions: (alloys, elements)."""
    table = [[composition.get(name, 0.0) for name in elements] for composition in compositions]
    return np.array(table, dtype=float).reshape(len(compositions), len(elements)) / 100


@dataclass(frozen=True, slots=True)
class Candidate:
    """Something a lab could make: an alloy under a treatment."""

    composition: Composition
    treatment: Treatment = field(default_factory=dict)
    leeway: dict[str, float] = field(default_factory=dict, compare=False)
    """How far rounding may have moved each amount, in at%. It is empty for exact amounts."""
    aim: Composition | None = field(default=None, compare=False)
    """The composition that was weighed out, if `composition` is an analysis."""


def setting(value: float | str) -> str:
    """A process variable's value as text, with no trailing zeros."""
    return value if isinstance(value, str) else f"{value:g}"


def same_treatment(a: Treatment, b: Treatment) -> bool:
    """Whether two treatments agree on every variable that both of them state."""
    return all(a[name] == b[name] for name in a.keys() & b.keys())
