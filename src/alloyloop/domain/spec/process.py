"""[[process]]: how an alloy is treated."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil, floor
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from alloyloop.domain.alloys.composition import Treatment
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.knowledge.grades import TEMPER
from alloyloop.domain.knowledge.written_alloys import WrittenAlloy
from alloyloop.domain.quantities.headers import stated_unit
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS, states_of, to_usual_unit
from alloyloop.domain.quantities.vocabulary import quantity_of
from alloyloop.domain.spec.sections import Count, Name, Number, Section
from alloyloop.domain.spec.steps import round_below, round_numbers
from alloyloop.domain.text import fold

MAX_STEPS = 100_000
_STEPS_IN_A_RANGE = 50
"""Finer than a furnace holds: 650 to 900 °C goes in steps of 5."""
_TIME_SPAN, _OTHER_SPAN = 10, 100
"""From these ratios of the highest level to the lowest, a variable is taken in logarithms."""
_BELOW_LOWEST = 5
"""In logarithms, zero stands at the lowest level above it, divided by this."""


def _one_or_more(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Levels = Annotated[tuple[Number | Name, ...], BeforeValidator(_one_or_more), Field(min_length=1)]


class Variable(Section):
    """A process variable: numeric levels, a range, or named categories."""

    name: Name
    levels: tuple[Number | Name, ...] = Field((), max_length=1000)
    range: tuple[Number, Number] | None = None
    step: Annotated[Number, Field(gt=0)] | None = None
    fixed: Number | Name | None = None
    only_if: dict[Name, Levels] = Field({})
    """It has a value only where each of these variables has one of the listed levels."""
    per_batch: Count | None = None
    """How many of its levels one batch may use."""
    of_melt: Annotated[bool, Field(strict=True)] = False
    """Whether it is set once for a melt, as the mould is, and not for each coupon."""
    column: Name | None = None
    unit: Name | None = None
    quantity: Name | None = None
    """What it is to the laws and fitted models, if its name does not say; or "none"."""

    @property
    def numeric(self) -> bool:
        return bool(self.range) or not isinstance(self.levels[0], str)

    @property
    def stated_unit(self) -> str:
        return stated_unit(self.unit, self.column or self.name)

    @cached_property
    def offered(self) -> tuple[float | str, ...]:
        """Its levels. A range has round numbers, as close together as a lab can tell apart."""
        if not self.range:
            return self.levels
        low, high = self.range
        if self.step:
            count = floor((high - low) / self.step + 1e-9) + 1
            return tuple(float(f"{low + n * self.step:.12g}") for n in range(count))
        if low == 0 and self.dimension == "time":
            return (0.0, *round_numbers(round_below(high / _OTHER_SPAN), high))
        if self._spans_decades([low, high]):
            return tuple(round_numbers(low, high))
        step = round_below((high - low) / _STEPS_IN_A_RANGE)
        inner = (float(f"{n * step:.12g}") for n in range(ceil(low / step), floor(high / step) + 1))
        return tuple(dict.fromkeys([low, *(x for x in inner if low < x < high), high]))

    @property
    def proposable(self) -> tuple[float | str, ...]:
        return self.offered if self.fixed is None else (self.fixed,)

    @cached_property
    def in_logs(self) -> bool:
        """Whether it is searched and modelled in logarithms, as ageing times are."""
        # The steps of a range say nothing of its scale, unless it is a time.
        stepped = self.range and self.dimension != "time"
        values = self.range if self.range and stepped else self.offered
        return self.numeric and self._spans_decades([float(value) for value in values])

    def admits(self, value: float | str) -> bool:
        """Whether a listed alloy may be proposed under it."""
        return self._covers(value) and self.fixed in (None, value)

    def _covers(self, value: float | str) -> bool:
        if self.range and not isinstance(value, str):
            return self.range[0] <= value <= self.range[1]
        return value in self.levels

    def scaled(self, values: Floats) -> Floats:
        """Numeric settings, with the lowest level at 0 and the highest at 1."""
        low, high, least = self._ends
        if not self.in_logs:
            return (values - low) / (high - low or abs(low) or 1)
        logs, (first, last) = (np.log(np.maximum(x, least)) for x in (values, [low, high]))
        return (logs - first) / (last - first)

    @cached_property
    def _ends(self) -> tuple[float, float, float]:
        levels = np.array(self.offered, dtype=float)
        return levels.min(), levels.max(), levels[levels > 0].min(initial=np.inf) / _BELOW_LOWEST

    @cached_property
    def dimension(self) -> str:
        """ "time" or "temperature" if its names or its unit say so, and otherwise nothing."""
        names = (quantity_of(title, self.unit or "").name for title in self.titles)
        return next((name for name in names if name in ("time", "temperature")), "")

    @property
    def titles(self) -> list[str]:
        """Its name, and its header in the lab's files if it has one."""
        return [self.name, self.column] if self.column else [self.name]

    def _spans_decades(self, values: Sequence[float]) -> bool:
        above = np.sort([value for value in values if value > 0])
        if len(above) < 2 or min(values) < 0:
            return False
        if self.dimension == "time":
            return bool(above[-1] >= _TIME_SPAN * above[0])
        if self.dimension == "temperature":
            return False
        # Levels such as 1, 8 and 64 show their scale by their spacing.
        middle = np.median(above)
        geometric = len(above) > 2 and middle < (above[0] + above[-1]) / 4
        return bool(above[-1] >= (_TIME_SPAN if geometric else _OTHER_SPAN) * above[0])

    def _check(self) -> None:
        if bool(self.levels) == bool(self.range):
            raise Refusal("give either levels, or range = [lowest, highest].")
        if self.range and self.range[0] >= self.range[1]:
            raise Refusal("range must be [lowest, highest].")
        if self.step and not self.range:
            raise Refusal("step goes with range, not with levels.")
        if self.range and self.step and (self.range[1] - self.range[0]) / self.step > MAX_STEPS:
            raise Refusal(f"step cuts the range into more than {MAX_STEPS:,}. Leave it out.")
        if any(isinstance(level, str) == self.numeric for level in self.levels):
            raise Refusal("levels must be all numbers or all words.")
        if len({fold(str(level)) for level in self.levels}) < len(self.levels):
            raise Refusal("a level is listed twice.")
        if self.fixed is not None and not self._covers(self.fixed):
            where = "within the range" if self.range else "one of the levels"
            raise Refusal(f"fixed = {self.fixed!r} is not {where}.")
        self._check_quantity()

    def _check_quantity(self) -> None:
        name = self.quantity
        if name in SETTINGS and self.numeric:
            if not to_usual_unit(SETTINGS[name], self.stated_unit):
                raise Refusal(f"{self.stated_unit} is no unit of {name}, as {SETTINGS[name]} is.")
        elif name in SETTINGS or name in FLAGS:
            if not (self.levels and name in states_of(name, self.levels)):
                wanted = "numbers" if name in SETTINGS else "0 and 1, or no and yes,"
                raise Refusal(f'quantity = "{name}" needs {wanted} as levels.')
        elif name not in (None, "none"):
            known = [*SETTINGS, *FLAGS, "none"]
            hint = nearest(str(name), known) or f" Choose from {', '.join(known)}."
            raise Refusal(f'quantity: "{name}" is no treatment that alloyloop knows.{hint}')


def check_only_if(variables: Sequence[Variable]) -> None:
    by_name = {variable.name: variable for variable in variables}
    for variable in variables:
        place = f'[[process]] "{variable.name}": only_if'
        for name, levels in variable.only_if.items():
            if name not in by_name:
                raise Refusal(f'{place}: "{name}" is no process variable.{nearest(name, by_name)}')
            if unknown := [level for level in levels if level not in by_name[name].offered]:
                hint = nearest(str(unknown[0]), map(str, by_name[name].offered))
                raise Refusal(f"{place}: {unknown[0]!r} is not a level of {name}.{hint}")
        above = {*variable.only_if}
        for _ in variables:
            above |= {parent for name in above & by_name.keys() for parent in by_name[name].only_if}
        if variable.name in above:
            raise Refusal(f"{place} leads back to {variable.name} itself.")


def temper_variable(variables: Sequence[Variable]) -> Variable | None:
    """The variable that has tempers such as T6 among its levels."""
    tempers = (one for one in variables if any(TEMPER.fullmatch(str(x)) for x in one.levels))
    return next(tempers, None)


def check_only_temper(variables: Sequence[Variable], alloy: WrittenAlloy) -> None:
    """A fixed alloy's temper reaches the sheet only as the one level that is proposed."""
    variable = temper_variable(variables)
    proposed = [fold(str(level)) for level in variable.proposable] if variable else []
    if alloy.grade and alloy.temper and proposed != [fold(alloy.temper)]:
        raise Refusal(
            f'{alloy.temper} is a treatment. Write "{alloy.grade.name}", and give the temper under '
            f'[[process]]: name = "temper", levels = ["{alloy.temper}"].'
        )


def treatment_of_temper(variables: Sequence[Variable], alloy: WrittenAlloy) -> Treatment:
    """The setting that the temper in a name such as `6061-T6` stands for."""
    if not (alloy.grade and alloy.temper):
        return {}
    if variable := temper_variable(variables):
        for level in variable.levels:
            if fold(str(level)) == fold(alloy.temper):
                return {variable.name: level}
    raise Refusal(
        f"{alloy.temper} is a treatment, and no [[process]] variable has it as a level. Write "
        f'"{alloy.grade.name}" for the alloy alone.'
    )


def inapplicable(variables: Sequence[Variable], treatment: Treatment) -> set[str]:
    """The variables that `only_if` rules out. One whose route is not stated may still apply."""
    found: set[str] = set()
    for _ in (variable for variable in variables if variable.only_if):
        found |= {
            variable.name
            for variable in variables
            for name, levels in variable.only_if.items()
            if name in found or treatment.get(name, levels[0]) not in levels
        }
    return found


def applicable(variables: Sequence[Variable], treatment: Treatment) -> Treatment:
    idle = inapplicable(variables, treatment)
    return {name: value for name, value in treatment.items() if name not in idle}
