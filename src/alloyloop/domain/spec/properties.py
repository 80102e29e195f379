"""[[objectives]], [[limits]], [[properties]] and [feasibility]: what is wanted of an alloy."""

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
from alloyloop.domain.spec.sections import Formula, Keyword, Name, Number, SpecSection
from alloyloop.domain.text import Cell, Term, fold, number, with_unit


def score_of(written: Any, scale: Scale) -> Any:
    """A threshold from the spec, or a list of them, with each level's name replaced by its score.

    If the scale has levels, a threshold that is not on it is refused.
    """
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
    """A threshold such as `min`, with a name from its entry's `levels` replaced by the score."""
    return score_of(written, Scale(info.data.get("levels", ())))


Threshold = BeforeValidator(_threshold)


def _known_quantity(name: str) -> str:
    """The name, if it is that of a known property. Refuses any other."""
    if name not in KINDS:
        hint = nearest(name, KINDS) or f" Choose from {', '.join(KINDS)}."
        raise Refusal(f'"{name}" is no property that alloyloop knows.{hint}')
    return name


class Property(SpecSection):
    """A property that is measured on each sample and learnt from, without being a goal.

    ```toml
    [[properties]]
    name = "hardness"
    unit = "HV"
    column = "Vickers"
    ```

    ### Levels

    An objective, a limit or a property has `levels` if its result is a pass or a fail, or a rating.

    ```toml
    [[limits]]
    name = "build"
    levels = ["cracked", "sound"]
    min = "sound"
    ```

    `min`, `max`, `target`, `reference` and `stopping.goal` may then name a level. Each level is
    recorded as a score:

    - Words, such as `["poor", "fair", "good"]`, score their position, counted from 0. Use
      `maximize` or `target`, and `min`. `minimize` and a lone `max` are refused, because they would
      ask for the worst level.
    - Rising numbers, such as `[1, 2, 3, 4]`, score their own value. Goals and limits work as for
      any number.
    - Falling numbers, such as `[1, 0]` for a column `cracked`, also score their own value. The last
      level is the best, whether you write `maximize` or `minimize`. A lone `min` or `max` is the
      worst level that you accept.

    If you have already recorded a result as 0 and 1, or as 1 to 4, list those numbers as its
    levels. The recorded values then keep their meaning. [Result files](result-files.md) says which
    cells are read as levels.
    """

    name: Name
    """The property's name, and its header in sheets and exports."""
    column: Name | None = None
    """The property's header in the lab's files, if that is not its name."""
    sd_column: Name | None = None
    """The header of the property's standard deviation, if that is not `NAME_sd`."""
    unit: Name | None = None
    """The unit of the values. By default it is the unit that the header shows.

    Values in another unit are converted, or refused if they cannot be.
    """
    estimate: Formula | None = None
    """A cheap prediction, which counts as far as the measurements agree with it.

    By default it is the shipped law or model that suits the property and the space, if there is
    one. [Prior knowledge](../how-to/prior-knowledge.md) has examples. These values replace the
    default:

    - A [formula](formulas.md). Its scale and offset do not matter.
    - The header of a pool column, such as one from CALPHAD. A melt that misses its aim keeps the
      estimate of the aim. Where the pool gives no value, proposals use a model of the column, and
      `predict` does without it.
    - `"literature:hardness"`, or any other [quantity](laws.md#properties). This takes the best law
      or model of that quantity, whatever the property's name, and however little of the space it
      covers.
    - `"literature:steel_hardness"`, or any other [model](fitted-models.md) or [law](laws.md). A
      law's bare name, such as `"HV_tempered"`, also chooses it with its unit, range and error. A
      law or model of another property only ranks the alloys.
    - `"none"`, for no estimate.
    """
    quantity: Annotated[Name, AfterValidator(_known_quantity)] | None = None
    """Which [known property](laws.md#properties) this is, if its name does not say."""
    where: dict[Name, Number | Name] = Field({})
    """The test conditions of the property, such as `{ "Test temperature (C)" = 1000 }`.

    Only a row that says this under these headers gives a value of the property. Properties with
    different conditions can share a `column`. A value needs no such columns if its header is the
    property's `name`, as in the campaign's own sheets.
    """
    levels: Annotated[tuple[Number | Name, ...], BeforeValidator(as_levels)] = ()
    """The two or more possible results of a [pass/fail test or a rating](#levels), worst first."""

    @cached_property
    def scale(self) -> Scale:
        """The property's levels with their scores. It is empty for a property without levels."""
        return Scale(self.levels)

    @property
    def scores(self) -> tuple[float, ...]:
        """The numbers that the levels are recorded as, ascending. Empty without levels."""
        return self.scale.scores

    @property
    def level_names(self) -> tuple[str, ...]:
        """The names of the levels, in the ascending order of their scores."""
        return self.scale.names

    @cached_property
    def measure(self) -> Measure | None:
        """The known quantity that this property is, with its unit.

        It is None if the property has levels, or if its names are unknown or contradict each other.
        """
        if self.levels:
            return None
        if self.quantity:
            return measure_as(self.quantity, self.titles[-1], self.stated_unit)
        measures = []
        for title in self.titles:
            # A title is read with its own unit, which may be longer than a header's reader sees.
            shows_the_unit = stated_unit(self.unit, title) == self.stated_unit
            measure = measure_of(title, (self.unit or "") if shows_the_unit else self.stated_unit)
            if measure:
                measures.append(measure)
            elif is_qualified(title):
                return None
        # A name with two meanings, such as `strength`, gives way to a header that has one.
        measures = [measure for measure in measures if measure.convert] or measures
        if len({measure.quantity for measure in measures}) != 1:
            return None
        temperatures = [m.test_temperature for m in measures if m.test_temperature is not None]
        return replace(measures[-1], test_temperature=temperatures[-1] if temperatures else None)

    def in_unit(self, unit: str) -> "Property":
        """The same property, as if the spec stated this unit."""
        if unit == self.stated_unit:
            return self
        keys = self.model_dump(include={"name", "column", "quantity", "levels"})
        return Property.model_construct(**keys, unit=unit or None)

    @property
    def own_estimate(self) -> str | None:
        """The text of `estimate`; None if it is absent, is "none" or starts with "literature:"."""
        written = fold(self.estimate or "none")
        return None if written == "none" or written.startswith("literature:") else self.estimate

    @property
    def stated_unit(self) -> str:
        """The unit that `unit` or the header gives; empty if neither does."""
        return stated_unit(self.unit, self.column or self.name)

    @property
    def signed(self) -> bool:
        """Whether the property's name or unit is that of a quantity that can be negative."""
        return is_signed(*self.titles, self.unit or "")

    @property
    def titles(self) -> list[str]:
        """The property's name, and its header in the lab's files if it has one."""
        return [self.name, self.column] if self.column else [self.name]

    @property
    def bare_name(self) -> str:
        """The property's name, without a unit in brackets."""
        return before_bracket(self.name) if self._names_its_unit else self.name

    @property
    def _names_its_unit(self) -> bool:
        """Whether the name ends in the property's unit, in brackets."""
        shown = parse_header(self.name).unit
        return shown == self.stated_unit and before_bracket(self.name) != self.name and bool(shown)

    def shown(self, value: float, bound: int = 0) -> str:
        """A value as text for a reader, like `812`, `>1000` or the name of a level.

        `bound` is 1 if the true value is above this one, and -1 if it is below.
        """
        return self.scale.word(value) if self.scale.has_words else SIGNS[bound] + number(value)

    def amount(self, value: float, bound: int = 0) -> str:
        """A value and its unit as text for a reader, like `812 MPa` or `>1000 h`."""
        return with_unit(self.shown(value, bound), "" if self.scale.has_words else self.stated_unit)

    def cell(self, value: float, sign: str = "") -> Cell:
        """A value as a cell of a result file: a level's name, a bound like `>1000`, or the number.

        A number keeps all its digits. `sign` is `>` or `<` if the value is only a bound.
        """
        return self.scale.word(value) if self.scale.has_words else bound_cell(value, sign)

    @property
    def title(self) -> str:
        """The property's name with its unit, like `hardness (HV)`."""
        unit = self.stated_unit
        return (
            f"{self.name} ({unit})" if unit and unit != parse_header(self.name).unit else self.name
        )


class Goal(Term):
    """Which values of an objective are better."""

    MAXIMIZE = auto()
    MINIMIZE = auto()
    TARGET = auto()


def _quantity_or_column(text: str) -> str:
    """The value of `computed`, with a quantity's name in lower case and a lone header unquoted."""
    if text.lower() in QUANTITIES:
        return text.lower()
    return text[1:-1] if re.fullmatch(r"""(["'])[^"']+\1""", text) else text


class Criterion(Property):
    """A measured property or a formula that alloys are judged by: an objective or a limit."""

    computed: Annotated[Formula, AfterValidator(_quantity_or_column)] | None = None
    """A [formula](formulas.md) or a numeric pool column that gives the value.

    Examples are `density` and `yield_strength / density`. The lab is not asked for a computed
    value.
    """

    def _check(self) -> None:
        if self.levels and self.computed:
            raise Refusal("what is computed cannot have levels.")


class Objective(Criterion):
    """A property to maximise, to minimise, or to bring to a target.

    ```toml
    [[objectives]]
    name = "yield_strength"
    goal = "maximize"
    unit = "MPa"
    ```
    """

    goal: Annotated[Goal, Keyword]
    """Which values are better."""
    target: Annotated[Number | tuple[Number, Number] | None, Threshold] = None
    """The value or the range `[low, high]` to reach, with `goal = "target"`."""
    reference: Annotated[Number | None, Threshold] = None
    """The worst value that is still of interest. No alloy beyond it is recommended.

    By default it is worse than the worst result by a tenth of the results' range.
    """
    weight: Annotated[Number, Field(gt=0, le=1e6)] | None = None
    """How much this objective matters, relative to the others. Without it, one counts as 1.

    Weights steer the search and the recommendation. They may change during a campaign.
    """

    def model_post_init(self, context: Any) -> None:
        """Changes "maximize" to "minimize" if the levels are falling numbers, as the last is best.

        The ends of a target are then also sorted.
        """
        if self.scale.descends and self.goal == Goal.MAXIMIZE:
            self.__dict__["goal"] = Goal.MINIMIZE
        if self.scale.descends and isinstance(self.target, tuple):
            self.__dict__["target"] = tuple(sorted(self.target))

    @property
    def window(self) -> tuple[float, float] | None:
        """The lowest and the highest value of the target; None for another goal."""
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
    """A measured property or a formula that must lie within `min`, `max` or both.

    ```toml
    [[limits]]
    name = "elongation"
    min = 8
    unit = "%"
    ```

    A sample is among the best alloys only after it is measured to meet every limit. A bound such as
    `>1000` meets a limit only if it proves that the limit is met.

    A limit may share its name with an objective. It then takes its other keys, such as `unit` and
    `levels`, from that objective.

    ### Only limits

    A spec without objectives gets one objective, `margin`. This is the smallest margin to a limit,
    in percent. It is negative for an alloy that misses a limit. The search favours the alloys that
    are likeliest to meet every limit. Once an alloy does, it favours a wider margin.
    `goal = { margin = 5 }` under `[stopping]` ends the campaign at 5%.

    - With `min` or `max`, the margin is a share of the limit. So 330 has a margin of 10% over
      `min = 300`. Temperatures in °C and °F count from absolute zero.
    - With both, it is a share of the width of the range, if that is smaller. So 315 has a margin of
      25% within 300 to 320.
    - A limit on levels, and a lone limit at 0, only have to be met.
    - A formula that needs no measurement is a constraint, and has no margin.

    If all measured limits are of the third kind, they give the margin after all. It is then a share
    of the scale of levels, or is in the property's own unit. A pass has a margin of 0. Of the
    alloys that passed, the one that is likeliest to pass again is recommended.
    """

    min: Annotated[Number | None, Threshold] = None
    """The lowest value or level that is accepted."""
    max: Annotated[Number | None, Threshold] = None
    """The highest value or level that is accepted."""

    def model_post_init(self, context: Any) -> None:
        """Turns a lone `min` into `max` if the levels are falling numbers, as the last is best.

        Two ends are then sorted.
        """
        ends = sorted(end for end in (self.min, self.max) if end is not None)
        if self.scale.descends and ends:
            self.__dict__.update(min=ends[0] if len(ends) == 2 else None, max=ends[-1])

    @property
    def window(self) -> tuple[float, float]:
        """The lowest and the highest accepted value. An open end is infinite."""
        low, high = self.min, self.max
        return (-float("inf") if low is None else low, float("inf") if high is None else high)

    def admits(self, values: Floats | float) -> Bools:
        """Whether each value is within the limit. NaN, a value that was not measured, is not."""
        return np.logical_and(self.window[0] <= values, values <= self.window[1])

    def verdict(self, value: float, bound: int = 0) -> bool | None:
        """Whether a result meets the limit; None if it is a bound, like `>1000`, that cannot tell.

        `bound` is 1 if the true value is above `value`, -1 if it is below, and 0 if it is exact.
        """
        if not bound:
            return bool(self.admits(value))
        low, high = self.window
        start, end = (value, float("inf")) if bound > 0 else (-float("inf"), value)
        if low <= start and end <= high:
            return True
        return False if start >= high or end <= low else None

    def verdicts(self, values: Floats, bounds: Ints) -> Floats:
        """For each result, 1 if it meets the limit and 0 if it breaks it.

        It is NaN for a missing result, and for a bound that neither proves nor breaks the limit.
        """
        verdicts = np.where(np.isnan(values), np.nan, self.admits(values))
        rows = np.flatnonzero(bounds)
        verdicts[rows] = np.array(
            [self.verdict(values[row], bounds[row]) for row in rows], dtype=float
        )
        return verdicts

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


class Feasibility(SpecSection):
    """The phases that an alloy must have. Without this table, phase is ignored.

    Failed samples steer proposals away in either case.

    ```toml
    [feasibility]
    phases = ["FCC"]
    labels = { gamma = "FCC" }
    ```

    ### Mixtures

    `phases = ["FCC+L12"]` asks for γ + γ′, and `["FCC+B2"]` for a eutectic alloy. The spec and the
    lab's files may give the phases in any order, joined by `+`, `/`, `&`, a comma or `and`. These
    spellings are read:

    - FCC + L1₂: `FCC+L12`, `L1₂/FCC`, `FCC + L1_2`, `FCC_A1+FCC_L12`, `fcc + ordered fcc`, `γ+γ′`,
      `γ/γ'`, `γ-γ'` and `gamma + gamma prime`.
    - FCC + B2: `FCC+B2`, `B2/FCC`, `FCC + BCC_B2`, `FCC + ordered BCC` and `FCC+B2 eutectic`.
    - FCC + D0₂₂: `FCC+D022`, `γ+γ″`, `γ/γ''` and `gamma + gamma double prime`.

    A sample has the wanted phase only if its label names exactly the phases of one entry. So `FCC`
    alone and `FCC+L12+carbide` are both wrong for `["FCC+L12"]`. To allow carbides, list both:
    `phases = ["FCC+L12", "FCC+L12+carbide"]`.

    A label with two readings is refused, and the message gives the `labels` line that settles it:

    - `γ` without `γ′` or `γ″` is FCC in superalloys and steels, but L1₀ in TiAl.
    - `BCC-B2` and `FCC L12` may be one phase or two, where that mixture is wanted. `BCC_B2` and
      `FCC_L12` are the ordered phase alone.
    - `γ+γ′+MC` may or may not be a wanted `FCC+L12+carbide`. `MC`, `M2C`, `M3C`, `M6C`, `M7C3` and
      `M23C6` are different phases until you write `labels = { MC = "carbide" }`.
    - `α+β`, or any unknown word, may be the mixture that is wanted.
    """

    phases: tuple[Name, ...] = Field(SOLID_SOLUTIONS, min_length=1)
    """The phases or [mixtures](#mixtures) that count as wanted."""
    prior: Name = "literature"
    """The phase model to start from: `"literature"`, `"none"`, or a file from `phase fit`.

    It covers FCC, BCC and HCP. They may be alone, in pairs, or with L12, D022 or B2. They may also
    have a minor phase, if the lattice alone is wanted too. If anything else is wanted, the model is
    not used, and `status` says so.
    """
    estimate: Name | None = None
    """The header of a pool column with the share of each alloy that is in the wanted phases.

    [CALPHAD](../how-to/calphad.md) gives such a column. It may hold fractions or percent. An alloy
    below 90% of the highest share counts as unlikely, until your labels say otherwise.
    """
    min_probability: Annotated[Number, Field(ge=0, le=1)] = 0.0
    """The least probability of the wanted phase that a proposed alloy must have.

    If too few candidates pass, the likeliest others fill the batch, and `status` says so.
    """
    labels: dict[Name, str] = Field({})
    """What the lab's own words for phases mean, alone or in a mixture.

    This also overrules the usual meaning of `γ′` and `γ″`, both in `phases` and in files.
    """

    @cached_property
    def wanted(self) -> frozenset[str]:
        """The wanted phases and mixtures, each in its standard spelling."""
        return wanted_phases(self.phases, self.labels)

    def _check(self) -> None:
        for meaning in self.labels.values():
            phase_name(meaning)
        if not self.wanted:
            raise Refusal("phases names no phase.")
