"""[[process]]: how an alloy is treated."""

from collections.abc import Sequence
from functools import cached_property
from math import ceil, floor
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field

from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Treatment
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.knowledge.grades import TEMPER
from alloyloop.domain.knowledge.written_alloys import WrittenAlloy
from alloyloop.domain.quantities.headers import stated_unit
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS, states_of, to_usual_unit
from alloyloop.domain.quantities.vocabulary import quantity_of
from alloyloop.domain.spec.sections import Count, Name, Number, SpecSection, as_list
from alloyloop.domain.spec.steps import round_below, round_numbers
from alloyloop.domain.text import fold

MAX_STEPS = 100_000
_STEPS_IN_A_RANGE = 50
"""The fewest steps in a range that states no step. So 650 to 900 °C goes in steps of 5."""
_TIME_SPAN, _OTHER_SPAN = 10, 100
"""The ratio of highest to lowest level from which a time, or another variable, is logarithmic."""
_BELOW_LOWEST = 5
"""On a logarithmic scale, a level of zero counts as the lowest positive level divided by this."""


Levels = Annotated[tuple[Number | Name, ...], BeforeValidator(as_list), Field(min_length=1)]


class Variable(SpecSection):
    """A process variable, such as an ageing time or a casting route.

    The same alloy under another treatment is another candidate. Give either `levels` or `range`.

    ```toml
    [[process]]
    name = "anneal"
    levels = [700, 900, 1100]
    unit = "°C"

    [[process]]
    name = "hours"
    range = [0.5, 100]
    only_if = { anneal = [700, 900] }
    ```

    ### Logarithmic scales

    These variables are searched and modelled in logarithms, both as ranges and as levels:

    - A time that spans a factor of 10.
    - Any other quantity, except a temperature, that spans a factor of 100.
    - Any other quantity, except a temperature, whose levels grow geometrically over a factor of 10.

    ### Variables in pools and imported data

    - Imported data may have any numeric level, but only the listed categories.
    - A pool may have a column for a variable. Rows at levels that are not listed are then left out.
    - If a pool has no such column, each of its alloys is a candidate at every level.
    - An imported alloy that does not state a variable may have had any level. So it is proposed at
      none, and `status` says so. Import the file again with that column to open the other levels.
    - A sample that was ordered before the variable was added leaves every level open.
    """

    name: Name
    """The variable's name, and its header in sheets and exports."""
    levels: tuple[Number | Name, ...] = Field((), max_length=1000)
    """The settings to choose from: all numbers, or all words such as `["cast", "forged"]`."""
    range: tuple[Number, Number] | None = None
    """The lowest and the highest setting, in place of `levels`."""
    step: Annotated[Number, Field(gt=0)] | None = None
    """The distance between the settings of a `range`.

    Without it, round numbers are proposed. For example, 650 to 900 goes in steps of 5.
    """
    fixed: Number | Name | None = None
    """The only setting to propose.

    Samples under other settings inform the models, but are never among the best alloys.
    """
    only_if: dict[Name, Levels] = Field({})
    """The levels of other variables under which this variable has a value.

    With `{ route = ["forged"] }`, it has no value unless `route` is `forged`.
    """
    per_batch: Count | None = None
    """The most levels that one batch may use, as when samples share a furnace.

    The optimiser chooses which levels they are.
    """
    of_melt: Annotated[bool, Field(strict=True)] = False
    """Whether the variable is set once for a melt, as the mould is. It needs `[melts]`."""
    column: Name | None = None
    """The variable's header in the lab's files, if that is not its name."""
    unit: Name | None = None
    """The unit of the settings. By default it is the unit that the header shows."""
    quantity: Name | None = None
    """Which [treatment](laws.md#treatments) the variable is, if its name does not say.

    Laws and fitted models need this. `"none"` makes them ignore the variable.
    """

    @property
    def numeric(self) -> bool:
        """Whether the variable's settings are numbers, and not categories."""
        return bool(self.range) or not isinstance(self.levels[0], str)

    @property
    def stated_unit(self) -> str:
        """The unit that `unit` or the header gives; empty if neither does."""
        return stated_unit(self.unit, self.column or self.name)

    @cached_property
    def offered(self) -> tuple[float | str, ...]:
        """All the variable's levels: `levels`, or else the points of `range`.

        A range without a `step` is cut into round numbers that a lab can tell apart.
        """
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
        """The levels that may be proposed: the `fixed` one, or else all."""
        return self.offered if self.fixed is None else (self.fixed,)

    @cached_property
    def in_logs(self) -> bool:
        """Whether the variable is searched and modelled in logarithms, as ageing times are."""
        # The steps of a range say nothing of its scale, unless it is a time.
        stepped = self.range and self.dimension != "time"
        values = self.range if self.range and stepped else self.offered
        return self.numeric and self._spans_decades([float(value) for value in values])

    def admits(self, value: float | str) -> bool:
        """Whether the value is a level or within the range, and equals `fixed` if that is set."""
        return self._covers(value) and self.fixed in (None, value)

    def _covers(self, value: float | str) -> bool:
        """Whether the value is one of the levels, or within the range."""
        if self.range and not isinstance(value, str):
            return self.range[0] <= value <= self.range[1]
        return value in self.levels

    def scaled(self, values: Floats) -> Floats:
        """Numeric settings on a scale from 0 at the lowest level to 1 at the highest."""
        low, high, least = self._ends
        if not self.in_logs:
            return (values - low) / (high - low or abs(low) or 1)
        logs, (first, last) = (np.log(np.maximum(x, least)) for x in (values, [low, high]))
        return (logs - first) / (last - first)

    @cached_property
    def _ends(self) -> tuple[float, float, float]:
        """The lowest and the highest level, and the number that replaces 0 in a logarithm."""
        levels = np.array(self.offered, dtype=float)
        return levels.min(), levels.max(), levels[levels > 0].min(initial=np.inf) / _BELOW_LOWEST

    @cached_property
    def dimension(self) -> str:
        """Returns "time" or "temperature" if the name, header or unit says so; else ""."""
        names = (quantity_of(title, self.unit or "").name for title in self.titles)
        return next((name for name in names if name in ("time", "temperature")), "")

    @property
    def titles(self) -> list[str]:
        """The variable's name, and its header in the lab's files if it has one."""
        return [self.name, self.column] if self.column else [self.name]

    def _spans_decades(self, values: Sequence[float]) -> bool:
        """Whether these levels are spread widely enough for a logarithmic scale.

        A time must span a factor of 10, and a temperature never counts. Anything else must span a
        factor of 100, or of 10 if its levels grow geometrically.
        """
        positive = np.sort([value for value in values if value > 0])
        if len(positive) < 2 or min(values) < 0:
            return False
        if self.dimension == "time":
            return bool(positive[-1] >= _TIME_SPAN * positive[0])
        if self.dimension == "temperature":
            return False
        # Levels such as 1, 8 and 64 show their scale by their spacing.
        middle = np.median(positive)
        geometric = len(positive) > 2 and middle < (positive[0] + positive[-1]) / 4
        return bool(positive[-1] >= (_TIME_SPAN if geometric else _OTHER_SPAN) * positive[0])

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
    """Refuses an `only_if` that names an unknown variable or level, or that leads in a circle."""
    by_name = {variable.name: variable for variable in variables}
    for variable in variables:
        place = Place(f'[[process]] "{variable.name}": only_if')
        for name, levels in variable.only_if.items():
            if name not in by_name:
                hint = nearest(name, by_name)
                raise Refusal(f'"{name}" is no process variable.{hint}', place=place)
            if unknown := [level for level in levels if level not in by_name[name].offered]:
                hint = nearest(str(unknown[0]), map(str, by_name[name].offered))
                raise Refusal(f"{unknown[0]!r} is not a level of {name}.{hint}", place=place)
        ancestors = {*variable.only_if}
        for _ in variables:
            ancestors |= {
                parent for name in ancestors & by_name.keys() for parent in by_name[name].only_if
            }
        if variable.name in ancestors:
            raise Refusal(f"{place} leads back to {variable.name} itself.")


def temper_variable(variables: Sequence[Variable]) -> Variable | None:
    """The first variable that has a temper such as T6 among its levels, if one has."""
    for variable in variables:
        if any(TEMPER.fullmatch(str(level)) for level in variable.levels):
            return variable
    return None


def check_only_temper(variables: Sequence[Variable], alloy: WrittenAlloy) -> None:
    """Refuses an alloy like `6061-T6` unless T6 is the temper variable's only proposed level.

    The temper would otherwise never reach the sheet.
    """
    variable = temper_variable(variables)
    proposed = [fold(str(level)) for level in variable.proposable] if variable else []
    if alloy.grade and alloy.temper and proposed != [fold(alloy.temper)]:
        raise Refusal(
            f'{alloy.temper} is a treatment. Write "{alloy.grade.name}", and give the temper under '
            f'[[process]]: name = "temper", levels = ["{alloy.temper}"].'
        )


def treatment_of_temper(variables: Sequence[Variable], alloy: WrittenAlloy) -> Treatment:
    """The temper in a name like `6061-T6` as `{variable's name: "T6"}`; empty without a temper.

    Refuses a temper that no variable has as a level.
    """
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
    """The names of the variables that `only_if` rules out under this treatment.

    A variable still applies if the treatment does not state the variable that it depends on.
    """
    ruled_out: set[str] = set()
    for _ in (variable for variable in variables if variable.only_if):
        ruled_out |= {
            variable.name
            for variable in variables
            for name, levels in variable.only_if.items()
            if name in ruled_out or treatment.get(name, levels[0]) not in levels
        }
    return ruled_out


def applicable(variables: Sequence[Variable], treatment: Treatment) -> Treatment:
    """The treatment without the variables that `only_if` rules out."""
    ruled_out = inapplicable(variables, treatment)
    return {name: value for name, value in treatment.items() if name not in ruled_out}
