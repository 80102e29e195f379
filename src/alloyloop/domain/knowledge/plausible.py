"""The ranges that a property of a kind of alloy can have, and the mistakes that leave them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from alloyloop.domain.alloys.composition import Composition, Unit, in_unit
from alloyloop.domain.knowledge.detection import system_of_alloy
from alloyloop.domain.knowledge.families import families
from alloyloop.domain.knowledge.files import tables
from alloyloop.domain.knowledge.grades import grades
from alloyloop.domain.quantities.measures import KINDS, Measure, from_usual_unit
from alloyloop.domain.quantities.units import Conversion
from alloyloop.domain.text import number, rough, with_unit

_PLACES = (1, 2, 3)
"""The numbers of places by which a decimal point may have been misplaced."""
_LEAST_METALS = 60
"""The at% of a kind's `metals` from which an alloy is of that kind."""
_LEAST_SHARED = 92
"""The wt% that an alloy must have in common with a grade to be of that grade's family."""
_NON_METALS, _COMPOUND = ("B", "C", "N", "O", "P"), 22
"""The non-metals, and their at% above which an alloy is mostly a compound such as Fe2B or TiC."""


@dataclass(frozen=True)
class AlloyKind:
    """A group of families that share their plausible ranges, such as all steels."""

    name: str
    """The kind's name with its article, like `a steel or cast iron`."""
    ranges: Mapping[str, Sequence[float]]
    """The lowest and the highest value of each quantity, in its usual unit."""
    families: Sequence[str] = ()
    metals: Sequence[str] = ()

    @property
    def is_general(self) -> bool:
        """Whether this is the kind that all alloys belong to."""
        return not (self.families or self.metals)

    def includes(self, alloy: Composition) -> bool:
        """Whether the alloy is of this kind."""
        if not self.families:
            return (
                not self.metals or sum(alloy.get(name, 0) for name in self.metals) >= _LEAST_METALS
            )
        if sum(alloy.get(name, 0) for name in _NON_METALS) > _COMPOUND:
            return False
        return self._fits_a_family(alloy) or self._is_near_a_grade(alloy)

    def _fits_a_family(self, alloy: Composition) -> bool:
        """Whether the system that best fits the alloy is in one of the kind's families."""
        # The search for the family is slow, and a large table would ask for it in every row.
        if max(alloy, key=alloy.__getitem__, default="") not in self._bases:
            return False
        system = system_of_alloy(alloy)
        return system is not None and system.family in self.families

    def _is_near_a_grade(self, alloy: Composition) -> bool:
        """Whether the alloy has `_LEAST_SHARED` wt% in common with a grade of the kind's families.

        Grades such as 904L and A390 lie outside their family's usual ranges.
        """
        if not alloy:
            return False
        weights = in_unit(alloy, Unit.WEIGHT)
        same_base = self._grades.get(max(weights, key=weights.__getitem__), ())
        return any(
            sum(min(x, weights.get(n, 0)) for n, x in grade.items()) >= _LEAST_SHARED
            for grade in same_base
        )

    @cached_property
    def _grades(self) -> dict[str, list[dict[str, float]]]:
        """The wt% amounts of the grades of the kind's families, by their main element."""
        by_element: dict[str, list[dict[str, float]]] = {}
        for grade in (known for known in grades().values() if known.family in self.families):
            amounts = in_unit(grade.composition, Unit.WEIGHT)
            by_element.setdefault(max(amounts, key=amounts.__getitem__), []).append(amounts)
        return by_element

    @cached_property
    def _bases(self) -> set[str]:
        return {base for name in self.families for base in families()[name].bases}


@dataclass(frozen=True)
class PlausibleRange:
    """The values that one property can have in one kind of alloy, in the unit of the results."""

    kind: AlloyKind
    low: float
    high: float
    measure: Measure

    @property
    def span(self) -> str:
        """The range in words, like `30 to 1400 HV`."""
        return f"{rough(self.low, 3)} to {with_unit(rough(self.high, 3), self.measure.unit)}"

    def admits(self, value: float, bound: str = "") -> bool:
        """Whether the true value can lie in the range. `bound` is `>`, `<` or nothing."""
        return (bound == ">" or value >= self.low) and (bound == "<" or value <= self.high)

    def cause(self, value: float) -> str:
        """Sentences that give the range, and the likeliest mistake that would give this value."""
        return f"The range for {self.kind.name} is {self.span}. {self._mistake(value)}".strip()

    def _mistake(self, value: float) -> str:
        """Sentences on the simplest mistakes that would give this value; empty if none would."""
        if value == 0:
            return "A test that was not made needs a blank, not 0."
        if value < 0:
            return "It cannot be negative." if self.low >= 0 else ""
        for places in _PLACES:
            if sentences := [
                f"If {condition}, it is {with_unit(number(intended), self.measure.unit)}."
                for intended, condition in self._readings(value, places)
                if intended > 0 and self.admits(intended)
            ]:
                return " ".join(sentences)
        return ""

    def _readings(self, value: float, places: int) -> Iterator[tuple[float, str]]:
        """Yields each value that may have been meant instead of `value`, with the mistake in words.

        The mistakes are a decimal point that is off by `places`, and each wrong unit.
        """
        for factor in (10.0**places, 10.0**-places):
            yield value * factor, "the decimal point is misplaced"
        quantity = self.measure.quantity
        mistaken = tables("plausible")[0]["mistaken_units"].get(quantity, ())
        for unit in (KINDS[quantity].unit, *mistaken):
            conversion = from_usual_unit(quantity, unit) or Conversion()
            usual = (value - conversion.offset) / conversion.factor
            # A Rockwell scale ends, so what it shows does not tell whether this is in the range.
            low, high = self.kind.ranges[quantity]
            if low <= usual <= high:
                yield _converted(self.measure, usual), f"it was given in {unit}"


@cache
def alloy_kinds() -> list[AlloyKind]:
    """All kinds of alloy, from the narrowest to the one that is for all alloys."""
    return [
        AlloyKind(
            entry["name"],
            {key: ends for key, ends in entry.items() if key in KINDS},
            **{key: names for key, names in entry.items() if key not in (*KINDS, "name")},
        )
        for entry in tables("plausible")[0]["kinds"]
    ]


def plausible_ranges(measure: Measure | None) -> list[PlausibleRange]:
    """A property's plausible range for each kind of alloy that has one, in the property's unit.

    The list is empty if the property is unknown, or if its unit does not convert.
    """
    if not (measure and measure.convert) or measure.is_indirect:
        return []
    ranges = ((kind, kind.ranges.get(measure.quantity)) for kind in alloy_kinds())
    return [
        PlausibleRange(kind, _converted(measure, ends[0]), _converted(measure, ends[1]), measure)
        for kind, ends in ranges
        if ends
    ]


def broken_range(
    ranges: Sequence[PlausibleRange],
    alloy: Composition,
    value: float,
    bound: str = "",
    at_room_temperature: bool = True,
) -> PlausibleRange | None:
    """The first of `ranges` that applies to the alloy and excludes the value; else None.

    Away from room temperature, only the range for all alloys applies. `bound` is `>`, `<` or empty.
    """
    for plausible in ranges:
        holds = plausible.kind.is_general or (
            at_room_temperature and plausible.measure.test_temperature is None
        )
        if holds and not plausible.admits(value, bound) and plausible.kind.includes(alloy):
            return plausible
    return None


def _converted(measure: Measure, usual: float) -> float:
    """A value in the quantity's usual unit, converted to the unit of the measure."""
    assert measure.convert
    return float(f"{measure.convert(np.array(float(usual))):.12g}")
