"""[[objectives]], [[limits]] and [feasibility]: what is wanted of an alloy."""

import re
from dataclasses import replace
from enum import auto
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS, phase_name, wanted_phases
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.headers import before_bracket, parse_header, stated_unit
from alloyloop.domain.quantities.levels import Scale, as_levels
from alloyloop.domain.quantities.measures import KINDS, Measure, measure_as, measure_of
from alloyloop.domain.quantities.numbers import SIGNS, bound_cell
from alloyloop.domain.quantities.vocabulary import is_qualified, is_signed
from alloyloop.domain.spec.sections import Formula, Keyword, Name, Number, Section
from alloyloop.domain.text import Cell, Term, fold, number, with_unit


def score_of(written: Any, scale: Scale) -> Any:
    """A threshold of the spec, with the name of a level replaced by its score."""
    if not scale or written is None:
        return written
    if isinstance(written, list | tuple):
        return [score_of(end, scale) for end in written]
    if (score := scale.named(str(written) if isinstance(written, bool) else written)) is not None:
        return score
    is_number = isinstance(written, int | float) and not scale.has_words
    if is_number and scale.scores[0] <= written <= scale.scores[-1]:
        return written
    raise Refusal(f'"{written}" is not one of the levels. Write {scale.choices}.')


def _threshold(written: Any, info: ValidationInfo) -> Any:
    return score_of(written, Scale(info.data.get("levels", ())))


Threshold = BeforeValidator(_threshold)


def _known_quantity(name: str) -> str:
    if name not in KINDS:
        hint = nearest(name, KINDS) or f" Choose from {', '.join(KINDS)}."
        raise Refusal(f'"{name}" is no property that alloyloop knows.{hint}')
    return name


class Property(Section):
    """Something that is measured on a sample."""

    name: Name
    column: Name | None = None
    sd_column: Name | None = None
    unit: Name | None = None
    estimate: Formula | None = None
    """A formula, a column of the pool, "literature:" and a model's name, or "none"."""
    quantity: Annotated[Name, AfterValidator(_known_quantity)] | None = None
    """What it is to the laws and fitted models, if its name does not say."""
    where: dict[Name, Number | Name] = Field({})
    """By header, what a row must say for its value to count as this property."""
    levels: Annotated[tuple[Number | Name, ...], BeforeValidator(as_levels)] = ()
    """The possible results of a pass/fail test or a rating, worst first."""

    @cached_property
    def scale(self) -> Scale:
        return Scale(self.levels)

    @property
    def scores(self) -> tuple[float, ...]:
        """The numbers that its levels are recorded as, ascending. Empty without levels."""
        return self.scale.scores

    @property
    def level_names(self) -> tuple[str, ...]:
        """In the order of `scores`."""
        return self.scale.names

    @cached_property
    def measure(self) -> Measure | None:
        """What it is in the vocabulary, unless its names are unknown or contradict each other."""
        if self.levels:
            return None
        if self.quantity:
            return measure_as(self.quantity, self.titles[-1], self.stated_unit)
        units = (stated_unit(self.unit, title) for title in self.titles)
        # A title is read with its own unit, which may be longer than a header's reader sees.
        found = [
            measure_of(title, (self.unit or "") if own == self.stated_unit else self.stated_unit)
            for title, own in zip(self.titles, units, strict=True)
        ]
        doubtful = (not one and is_qualified(t) for one, t in zip(found, self.titles, strict=True))
        # A name with two meanings, such as `strength`, gives way to a header that has one.
        known = [one for one in found if one and one.convert] or [one for one in found if one]
        if any(doubtful) or len({one.quantity for one in known}) != 1:
            return None
        heated = [one.test_temperature for one in known if one.test_temperature is not None]
        return replace(known[-1], test_temperature=heated[-1] if heated else None)

    def in_unit(self, unit: str) -> "Property":
        """The same measurement, as if the spec stated this unit."""
        if unit == self.stated_unit:
            return self
        keys = self.model_dump(include={"name", "column", "quantity", "levels"})
        return Property.model_construct(**keys, unit=unit or None)

    @property
    def own_estimate(self) -> str | None:
        """The formula or pool column that `estimate` gives, if it gives one."""
        written = fold(self.estimate or "none")
        return None if written == "none" or written.startswith("literature:") else self.estimate

    @property
    def stated_unit(self) -> str:
        return stated_unit(self.unit, self.column or self.name)

    @property
    def signed(self) -> bool:
        """Whether its name or unit is that of a quantity that can be negative."""
        return is_signed(*self.titles, self.unit or "")

    @property
    def titles(self) -> list[str]:
        """Its name, and its header in the lab's files if it has one."""
        return [self.name, self.column] if self.column else [self.name]

    @property
    def bare_name(self) -> str:
        """Without a unit in brackets."""
        return before_bracket(self.name) if self._names_its_unit else self.name

    @property
    def _names_its_unit(self) -> bool:
        shown = parse_header(self.name).unit
        return shown == self.stated_unit and before_bracket(self.name) != self.name and bool(shown)

    def shown(self, value: float, bound: int = 0) -> str:
        """Like `812`, `>1000` or `sound`. `bound` is the side on which the true value lies."""
        return self.scale.word(value) if self.scale.has_words else SIGNS[bound] + number(value)

    def amount(self, value: float, bound: int = 0) -> str:
        """As `shown`, with the unit: `812 MPa`."""
        return with_unit(self.shown(value, bound), "" if self.scale.has_words else self.stated_unit)

    def cell(self, value: float, sign: str = "") -> Cell:
        """A value as a result file would give it, with all its digits."""
        return self.scale.word(value) if self.scale.has_words else bound_cell(value, sign)

    @property
    def title(self) -> str:
        unit = self.stated_unit
        return (
            f"{self.name} ({unit})" if unit and unit != parse_header(self.name).unit else self.name
        )


class Goal(Term):
    """Which way is better."""

    MAXIMIZE = auto()
    MINIMIZE = auto()
    TARGET = auto()


def _quantity_or_column(text: str) -> str:
    if text.lower() in QUANTITIES:
        return text.lower()
    return text[1:-1] if re.fullmatch(r"""(["'])[^"']+\1""", text) else text


class Criterion(Property):
    """What alloys are judged by: a measured property, or a formula."""

    computed: Annotated[Formula, AfterValidator(_quantity_or_column)] | None = None
    """A formula, or a column of the pool."""

    def _check(self) -> None:
        if self.levels and self.computed:
            raise Refusal("what is computed cannot have levels.")


class Objective(Criterion):
    goal: Annotated[Goal, Keyword]
    target: Annotated[Number | tuple[Number, Number] | None, Threshold] = None
    reference: Annotated[Number | None, Threshold] = None
    weight: Annotated[Number, Field(gt=0, le=1e6)] | None = None
    """How much a shortfall in it counts, relative to one in the other objectives."""

    def model_post_init(self, context: Any) -> None:
        """The last level is the best, so levels that descend are minimised."""
        if self.scale.descends and self.goal == Goal.MAXIMIZE:
            self.__dict__["goal"] = Goal.MINIMIZE
        if self.scale.descends and isinstance(self.target, tuple):
            self.__dict__["target"] = tuple(sorted(self.target))

    @property
    def window(self) -> tuple[float, float] | None:
        if self.target is None or isinstance(self.target, tuple):
            return self.target
        return self.target, self.target

    def _check(self) -> None:
        super()._check()
        if self.scale.has_words and self.goal == Goal.MINIMIZE:
            raise Refusal(
                'goal = "minimize" would aim at the worst level. List the levels worst first, '
                'and write goal = "maximize".'
            )
        if (self.goal == Goal.TARGET) != (self.target is not None):
            raise Refusal('goal = "target" and target = a number or [low, high] go together.')
        if self.window and self.window[0] > self.window[1]:
            raise Refusal("target must be [lowest, highest].")
        reference = self.reference
        if self.window and reference is not None and self.window[0] <= reference <= self.window[1]:
            raise Refusal("reference, the worst value of interest, must lie outside the target.")


class Limit(Criterion):
    min: Annotated[Number | None, Threshold] = None
    max: Annotated[Number | None, Threshold] = None

    def model_post_init(self, context: Any) -> None:
        """The last level is the best, so a lone end of levels that descend is a maximum."""
        ends = sorted(end for end in (self.min, self.max) if end is not None)
        if self.scale.descends and ends:
            self.__dict__.update(min=ends[0] if len(ends) == 2 else None, max=ends[-1])

    @property
    def window(self) -> tuple[float, float]:
        low, high = self.min, self.max
        return (-float("inf") if low is None else low, float("inf") if high is None else high)

    def admits(self, values: Floats | float) -> Bools:
        """False for NaN: a value that was not measured meets no limit."""
        return np.logical_and(self.window[0] <= values, values <= self.window[1])

    def verdict(self, value: float, bound: int = 0) -> bool | None:
        """Whether a result meets the limit. None for a bound that neither proves nor breaks it."""
        if not bound:
            return bool(self.admits(value))
        low, high = self.window
        start, end = (value, float("inf")) if bound > 0 else (-float("inf"), value)
        if low <= start and end <= high:
            return True
        return False if start >= high or end <= low else None

    def verdicts(self, values: Floats, bounds: Ints) -> Floats:
        """`verdict` for many results, as 1 or 0. NaN is no result, or a bound that is open."""
        found = np.where(np.isnan(values), np.nan, self.admits(values))
        rows = np.flatnonzero(bounds)
        found[rows] = np.array([self.verdict(values[n], bounds[n]) for n in rows], dtype=float)
        return found

    def _check(self) -> None:
        super()._check()
        low, high = self.window
        if (self.min is None and self.max is None) or (low >= high and not self.levels):
            raise Refusal("a limit needs min, max or both, with min below max.")
        if self.levels and not self.admits(np.array(self.scores)).any():
            raise Refusal("no level lies between min and max.")
        if self.scale.has_words and self.min is None:
            raise Refusal(
                "max alone would accept the worst level. List the levels worst first, and give "
                "the worst one that you accept as min."
            )


class Feasibility(Section):
    phases: tuple[Name, ...] = Field(SOLID_SOLUTIONS, min_length=1)
    prior: Name = "literature"
    estimate: Name | None = None
    """A column of the pool: the share of each alloy that is in the wanted phases."""
    min_probability: Annotated[Number, Field(ge=0, le=1)] = 0.0
    labels: dict[Name, str] = Field({})

    @cached_property
    def wanted(self) -> frozenset[str]:
        return wanted_phases(self.phases, self.labels)

    def _check(self) -> None:
        for meaning in self.labels.values():
            phase_name(meaning)
        if not self.wanted:
            raise Refusal("phases names no phase.")
