"""Test conditions as coordinates, so that a test under one condition informs another.

Every coordinate is 0 at the condition that the property's `where` names.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.quantities.numbers import UnclearMark
from alloyloop.domain.quantities.settings import SettingValue, setting_of
from alloyloop.domain.quantities.units import conversion, is_temperature
from alloyloop.domain.quantities.vocabulary import is_logarithm, quantity_of
from alloyloop.domain.record.conditions import same_header
from alloyloop.domain.spec.properties import Property

Condition = tuple[float | str, ...]
"""A test condition: one value for each header of a `where`, in that header's unit."""


class ConditionLaw(NamedTuple):
    """The expected slopes of a property's logarithm in its test conditions.

    They are typical values, which the results correct.
    """

    arrhenius: float = 0.0
    """The slope in T₀ / T, where T₀ is the goal's temperature in K."""
    stress: float = 0.0
    """The slope in ln stress."""
    time: float = 0.0
    """The slope in ln time."""


_LARSON_MILLER = np.log(10) * (20 + 2.5)
"""The slope of ln life in T₀ / T near 300 h, if T (20 + log₁₀ hours) is constant at one stress.

From Larson and Miller (1952).
"""
_LAWS = {
    r"fatigue.*life|cycles": ConditionLaw(stress=-9),  # Basquin
    r"(creep|steady.state|minimum).*rate": ConditionLaw(
        -_LARSON_MILLER, 6
    ),  # Monkman-Grant and Norton
    r"(creep|rupture).*(life|time)|time.to.(rupture|failure)|^life": ConditionLaw(
        _LARSON_MILLER, -6
    ),
    r"(mass|weight).?gain|(oxide|scale).thickness": ConditionLaw(-11, time=0.5),  # Parabolic growth
}
"""The law of each property whose name matches the pattern."""


def stated_condition(measured: Property, text: str) -> Condition | None:
    """A measurement's test condition: one value for each header of `measured.where`, in its unit.

    `text` is the measurement's `conditions`, as JSON. The result is None if a value is missing,
    unclear or cannot be converted.
    """
    cells: Mapping[str, str] = json.loads(text or "{}")
    values = []
    for header, goal in measured.where.items():
        title = header
        if header not in cells:
            title = next((other for other in cells if same_header(other, header)), "")
        try:
            value = in_terms_of(header, goal, setting_of(cells[title], title, "", "?."))
        except (KeyError, UnclearMark):
            return None
        if value is None:
            return None
        values.append(value)
    return tuple(values)


def in_terms_of(header: str, goal: float | str, given: SettingValue) -> float | str | None:
    """The value of `given` in the unit of `goal`, or None if it cannot be converted.

    `header` and `goal` are one entry of a property's `where`. If the two settings agree, the goal's
    own value is returned. If the goal is a word, `given` is returned as text.
    """
    wanted = setting_of(goal, header, "", ".")
    if given.agrees_with(wanted):
        return wanted.value
    if isinstance(wanted.value, str):
        return str(given.value) or None
    convert = conversion(given.unit, wanted.unit)
    return convert(given.value) if convert and not isinstance(given.value, str) else None


def goal_of(measured: Property) -> Condition:
    """The test condition that the spec asks for: the parsed values of `measured.where`."""
    return tuple(setting_of(goal, header, "", ".").value for header, goal in measured.where.items())


@dataclass(frozen=True)
class Conditions:
    """The conditions under which a property was tested, and the law that links them."""

    measured: Property
    seen: Sequence[Condition]
    """The distinct conditions of the tests, apart from the samples' own results at the goal."""
    law: ConditionLaw | None

    @classmethod
    def of(cls, measured: Property, seen: Sequence[Condition], values: Floats) -> Self:
        """The distinct conditions in `seen`, with the law in `_LAWS` that matches the property.

        The match is by name. There is no law if `seen` is empty, if a value is 0 or less, or if the
        property is already a logarithm.
        """
        name = " ".join(measured.titles).lower()
        laws = (law for words, law in _LAWS.items() if re.search(words, name))
        applies = seen and not ((values <= 0).any() or is_logarithm(*measured.titles))
        return cls(measured, list(dict.fromkeys(seen)), next(laws, None) if applies else None)

    def coordinates(self, conditions: Sequence[Condition]) -> tuple[Floats, Floats]:
        """The test conditions as numeric model inputs, and the law's slope of ln value in each.

        The shapes are (conditions, coordinates) and (coordinates,). Each coordinate is 0 at the
        condition in `where`, and is scaled to a root mean square of 1 over `seen`.
        """
        everything = [*self.seen, *conditions]
        axes = [axis for n in range(len(self.measured.where)) for axis in self._axes(n, everything)]
        table = np.array([column for column, _ in axes]).reshape(len(axes), len(everything)).T
        spread = np.sqrt((table[: len(self.seen)] ** 2).sum(axis=0) / max(len(self.seen), 1))
        slopes, varies = np.array([slope for _, slope in axes]), spread > 0
        return table[len(self.seen) :, varies] / spread[varies], (slopes * spread)[varies]

    def _axes(self, position: int, conditions: list[Condition]) -> Iterator[tuple[Floats, float]]:
        """The numeric columns that encode the header at `position` in `where`, with their slopes.

        Each item is (one value for each condition, the law's slope of ln value). A category becomes
        one column of 0 and 1 for each word other than the one in `where`. A temperature becomes its
        difference from the one in `where`, or T₀ / T - 1 under an Arrhenius law. Any other number
        becomes its log ratio if the values seen are positive, and otherwise its difference.
        """
        header, given = list(self.measured.where.items())[position]
        goal, law = setting_of(given, header, "", "."), self.law or ConditionLaw()
        cells, count = [condition[position] for condition in conditions], len(self.seen)
        if isinstance(goal.value, str):
            for word in sorted({*map(str, cells[:count])} - {goal.value}):
                yield np.array([cell == word for cell in cells], float), 0.0
            return
        values, kind = np.array([goal.value, *cells], float), quantity_of(header).name
        if is_temperature(goal.unit) or kind == "temperature" or header.strip() == "T":
            to_kelvin = conversion(goal.unit or "°C", "K")
            if law.arrhenius and to_kelvin:
                kelvins = np.maximum([to_kelvin(x) for x in values.tolist()], 1)
                yield kelvins[0] / kelvins[1:] - 1, law.arrhenius
                return
        elif (values[: count + 1] > 0).all():
            is_stress = bool(re.search("stress|σ|应力", header.lower()))
            slope = 0.0
            if kind == "time":
                slope = law.time
            elif is_stress:
                slope = law.stress
            yield np.log(np.maximum(values[1:], 1e-300) / values[0]), slope
            return
        yield values[1:] - values[0], 0.0


def corrected_law(law: Floats, coordinates: Floats, values: Floats, uncertainty: float) -> Floats:
    """The slope of ln value in each test coordinate, by ridge regression towards the slopes `law`.

    `coordinates` is (values, coordinates), and the result is (coordinates,). Each slope has a prior
    standard deviation of `uncertainty` times its size. The differences between alloys count as
    noise.
    """
    if not (law.any() and len(values)):
        return law
    design = (coordinates - coordinates.mean(axis=0)) * uncertainty * np.abs(law)
    residuals = np.log(values) - coordinates @ law
    residuals -= residuals.mean()
    noise = max(np.var(residuals - design @ np.linalg.lstsq(design, residuals)[0]), 1)
    steps = np.linalg.solve(design.T @ design + noise * np.eye(len(law)), design.T @ residuals)
    return law + uncertainty * np.abs(law) * steps
