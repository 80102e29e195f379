"""What campaign.toml may say."""

import re
from collections import defaultdict
from functools import cached_property
from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from alloyloop.domain.composition import as_fractions, normalised
from alloyloop.domain.constraints import Constraint, parse_constraint
from alloyloop.domain.descriptors import QUANTITIES, quantity
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.formulas import parse_formula
from alloyloop.domain.phases import SOLID_SOLUTIONS, phase_name, wanted_phases
from alloyloop.domain.sections import Count, Element, Keyword, Name, Number, Percent, Section
from alloyloop.domain.words import fold, is_unit, split_unit

RESERVED = ("sample_id", "lab_id", "batch", "status", "phase", "notes", "formula", "specimen")


class SpaceSpec(Section):
    elements: tuple[Element, ...] = Field(min_length=2)
    step: Annotated[Number, Field(ge=0.01, le=50)] | None = None
    pool: Name | None = None
    min_elements: Count | None = None
    max_elements: Count | None = None
    bounds: dict[Element, tuple[Percent, Percent]] = Field({})
    constraints: tuple[Annotated[str, Field(max_length=1000)], ...] = ()
    prices: dict[Element, Annotated[Number, Field(ge=0)]] = Field({})

    @cached_property
    def inequalities(self) -> list[Constraint]:
        return [one for text in self.constraints for one in parse_constraint(text, self.elements)]

    def check_quantity(self, name: str) -> None:
        if name not in QUANTITIES:
            raise Refusal(f'"{name}" is not a computed quantity.{nearest(name, QUANTITIES)}')
        even = normalised(dict.fromkeys(self.elements, 1))
        quantity(name, as_fractions([even], self.elements), self.elements, self.prices)

    def alloy(self, formula: str, ratios: bool = True) -> dict[str, float]:
        """A formula's composition, which may hold only this space's elements.

        With `ratios`, for formulas that a spec has already been accepted with, none is a grade.
        """
        composition = parse_formula(formula, ratios)
        self.check_elements(composition)
        return composition

    def check_elements(self, composition: dict[str, float]) -> None:
        if foreign := [name for name in composition if name not in self.elements]:
            raise Refusal(
                f"the alloy contains {foreign[0]}, which is not in [space] elements. Add it there "
                f"(with bounds = {{ {foreign[0]} = [0, 0] }} if it is never to be proposed)."
            )

    def _check(self) -> None:
        if twice := [name for name in self.elements if self.elements.count(name) > 1]:
            raise Refusal(f"elements lists {twice[0]} twice.")
        if self.step and self.pool:
            raise Refusal("give step or pool, not both.")
        if self.step and abs(100 / self.step - round(100 / self.step)) > 1e-6:
            raise Refusal(f"step {self.step:g} does not divide 100; try 1, 2, 2.5, 4, 5 or 10.")
        for name, (low, high) in self.bounds.items():
            if name not in self.elements:
                raise Refusal(f"bounds names {name}, which is not in elements.")
            if low > high:
                raise Refusal(f"bounds for {name} must be [lowest, highest].")
        if (self.min_elements or 1) > min(self.max_elements or 99, len(self.elements)):
            raise Refusal("min_elements is above max_elements or the number of elements.")
        with at("constraints"):
            for name in {n for one in self.inequalities for n in one.weights} & {*QUANTITIES}:
                self.check_quantity(name)


class Variable(Section):
    """A process variable: numeric levels or named categories."""

    name: Name
    levels: tuple[Number | Name, ...] = Field(min_length=1, max_length=1000)
    fixed: Number | Name | None = None
    column: Name | None = None
    unit: Name | None = None

    @property
    def numeric(self) -> bool:
        return not isinstance(self.levels[0], str)

    @property
    def proposable(self) -> tuple[float | str, ...]:
        return self.levels if self.fixed is None else (self.fixed,)

    def _check(self) -> None:
        if any(isinstance(level, str) == self.numeric for level in self.levels):
            raise Refusal("levels must be all numbers or all words.")
        if len({fold(str(level)) for level in self.levels}) < len(self.levels):
            raise Refusal("a level is listed twice.")
        if self.fixed is not None and self.fixed not in self.levels:
            raise Refusal(f"fixed = {self.fixed!r} is not one of the levels.")


class Property(Section):
    """Something that is measured on a sample."""

    name: Name
    column: Name | None = None
    sd_column: Name | None = None
    unit: Name | None = None
    estimate: Name | None = None
    where: dict[Name, Number | Name] = Field({})
    """By header, what a row must say for its value to count as this property."""

    @property
    def stated_unit(self) -> str:
        """The unit, as given or as its header shows it; empty if neither does."""
        shown = split_unit(self.column or self.name)[1]
        return self.unit or (shown if is_unit(shown) else "")

    @property
    def title(self) -> str:
        unit = self.stated_unit
        return f"{self.name} ({unit})" if unit and unit != split_unit(self.name)[1] else self.name


class Objective(Property):
    goal: Annotated[Literal["maximize", "minimize", "target"], Keyword]
    target: Number | tuple[Number, Number] | None = None
    reference: Number | None = None
    computed: Annotated[str, Keyword] | None = None

    @property
    def window(self) -> tuple[float, float] | None:
        if self.target is None or isinstance(self.target, tuple):
            return self.target
        return self.target, self.target

    def _check(self) -> None:
        if (self.goal == "target") != (self.target is not None):
            raise Refusal('goal = "target" and target = a number or [low, high] go together.')
        if self.window and self.window[0] > self.window[1]:
            raise Refusal("target must be [lowest, highest].")
        reference = self.reference
        if self.window and reference is not None and self.window[0] <= reference <= self.window[1]:
            raise Refusal("reference, the worst value of interest, must lie outside the target.")


class Limit(Property):
    min: Number | None = None
    max: Number | None = None

    @property
    def window(self) -> tuple[float, float]:
        low, high = self.min, self.max
        return (-float("inf") if low is None else low, float("inf") if high is None else high)

    def _check(self) -> None:
        if (self.min is None and self.max is None) or self.window[0] >= self.window[1]:
            raise Refusal("a limit needs min, max or both, with min below max.")


class Seeding(Section):
    strategy: Annotated[str, Keyword] = "auto"
    include: tuple[str, ...] = ()
    features: dict[Name, Annotated[Number, Field(gt=0)]] = Field({})
    entropy_threshold: Annotated[Number, Field(gt=0)] = 1.3862943611198906


class Optimizer(Section):
    policy: Annotated[str, Keyword] = "auto"
    earlier: Name | None = None


class Feasibility(Section):
    phases: tuple[Name, ...] = Field(SOLID_SOLUTIONS, min_length=1)
    prior: Name = "literature"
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


class Stopping(Section):
    max_samples: Count | None = None
    goal: dict[Name, Number] = Field({})
    stall_batches: Count | None = None


class Columns(Section):
    """Where things are in the lab's files, if not under their usual headers."""

    id: Name | None = None
    elements: Annotated[str, Field(pattern=r"\{element\}")] | None = None
    measured: Annotated[str, Field(pattern=r"\{element\}")] | None = None
    formula: Name | None = None
    unit: Annotated[Literal["at%", "wt%", "atomic fraction", "mass fraction"], Keyword] | None = (
        None
    )
    balance: Element | None = None
    phase: Name | None = None
    status: Name | None = None
    statuses: dict[str, Annotated[Literal["done", "failed", "cancelled", ""], Keyword]] = Field({})
    notes: Name | None = None
    specimen: Name | None = None
    sheet: Name | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Name | None = None
    ignore: tuple[Name, ...] = ()
    """Headers of treatments or test conditions that may differ between replicates."""


class Sheet(Section):
    ingot_grams: Annotated[Number, Field(gt=0)] = 20.0
    excess: dict[Element, Percent] = Field({})
    format: Annotated[Literal["csv", "xlsx"], Keyword] = "csv"


class LabSpec(Section):
    """Keys beyond these belong to the kind of lab, which checks them."""

    model_config = ConfigDict(extra="allow")

    kind: Annotated[str, Keyword] = "folder"
    inbox: Name = "inbox"
    outbox: Name = "outbox"
    path: Name | None = None

    @property
    def is_imaginary(self) -> bool:
        """Whether it answers without making anything."""
        return self.kind in ("simulated", "table")

    @property
    def is_instrument(self) -> bool:
        return not (self.is_imaginary or self.kind == "folder")


class Notify(Section):
    webhook: str | None = None
    webhook_env: str | None = None

    def _check(self) -> None:
        # Not patterns on the fields, whose message would quote an address that is a secret.
        if self.webhook is not None and not re.fullmatch(r"https?://\S+", self.webhook):
            raise Refusal("webhook must start with http:// or https://, and hold no spaces.")
        if self.webhook_env is not None and not re.fullmatch(r"[A-Za-z_]\w*", self.webhook_env):
            raise Refusal("webhook_env takes the name of an environment variable, not the address.")


class Spec(Section):
    name: Name
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] = 0
    batch_size: Annotated[Count, Field(le=500)] = 8
    max_batches: Count | None = None
    approval: Annotated[bool, Field(strict=True)] = False
    space: SpaceSpec
    objectives: tuple[Objective, ...] = Field(min_length=1, max_length=8)
    limits: tuple[Limit, ...] = ()
    process: tuple[Variable, ...] = ()
    seeding: Seeding = Seeding()
    optimizer: Optimizer = Optimizer()
    feasibility: Feasibility | None = None
    stopping: Stopping = Stopping()
    columns: Columns = Columns()
    sheet: Sheet = Sheet()
    lab: LabSpec = LabSpec()
    notify: Notify = Notify()

    @cached_property
    def measured(self) -> dict[str, Property]:
        """What the lab has to measure, by name."""
        found: dict[str, Property] = {o.name: o for o in self.objectives if not o.computed}
        return found | {limit.name: limit for limit in self.limits if limit.name not in found}

    @cached_property
    def awaited(self) -> list[str]:
        return [*self.measured, *(["phase"] if self.feasibility else [])]

    @cached_property
    def fixed_treatment(self) -> dict[str, float | str]:
        """The variables of which only one level is proposed."""
        return {one.name: one.proposable[0] for one in self.process if len(one.proposable) == 1}

    @property
    def simulated(self) -> bool:
        return self.lab.kind == "simulated"

    def _check(self) -> None:
        self._check_names()
        for objective in self.objectives:
            if objective.computed:
                with at(f'objective "{objective.name}"'):
                    self.space.check_quantity(objective.computed)
        if not self.awaited:
            raise Refusal("every objective is computed, so the lab has nothing to measure.")
        with at("[seeding] include"):
            for formula in self.seeding.include:
                self.space.alloy(formula)
        if len(self.seeding.include) > self.batch_size:
            raise Refusal("[seeding] include names more alloys than batch_size allows.")
        names = [objective.name for objective in self.objectives]
        if unknown := [name for name in self.stopping.goal if name not in names]:
            hint = nearest(unknown[0], names)
            raise Refusal(f'[stopping] goal: "{unknown[0]}" is not an objective.{hint}')
        for name in [*self.sheet.excess, *filter(None, [self.columns.balance])]:
            if name not in self.space.elements:
                raise Refusal(f"{name} has an excess or is the balance, but is not in elements.")

    def _check_names(self) -> None:
        taken = {fold(name) for name in (*RESERVED, *self.space.elements)}
        taken |= {fold(f"{name}_sd") for name in self.measured}
        shared = {o.name for o in self.objectives if not o.computed}
        limits = [limit for limit in self.limits if limit.name not in shared]
        if len({limit.name for limit in self.limits}) < len(self.limits):
            raise Refusal("two limits have one name; give one limit both min and max.")
        for limit in (limit for limit in self.limits if limit.name in shared):
            if limit.column or limit.sd_column or limit.unit or limit.estimate or limit.where:
                raise Refusal(
                    f'"{limit.name}" is an objective too, so give its column and unit there.'
                )
        named: list[Property | Variable] = [*self.objectives, *limits, *self.process]
        parted: dict[str, list[dict[str, float | str]]] = defaultdict(list)
        for one in named:
            column = fold(one.column or one.name)
            headers = {fold(one.name), column}
            # Properties may share a column, if each takes other rows of it.
            if where := one.where if isinstance(one, Property) and one.column else {}:
                headers -= {column} if parted[column] and where not in parted[column] else set()
                parted[column].append(where)
            if headers & taken or not headers:
                raise Refusal(f'the name or column of "{one.name}" is already in use.')
            taken |= headers
