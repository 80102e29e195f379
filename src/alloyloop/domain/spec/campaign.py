"""The whole of campaign.toml, and the rules that span its sections."""

from collections import defaultdict
from functools import cached_property
from typing import Annotated

from pydantic import Field

from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.spec.lab import Columns, LabSpec, Notify, SheetSpec
from alloyloop.domain.spec.properties import Feasibility, Limit, Objective, Property
from alloyloop.domain.spec.search import Optimizer, Seeding, Stopping
from alloyloop.domain.spec.sections import Count, Name, Section
from alloyloop.domain.spec.space import SpaceSpec, Variable
from alloyloop.domain.text import fold

RESERVED = ("sample_id", "lab_id", "batch", "status", "phase", "notes", "formula", "specimen")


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
    sheet: SheetSpec = SheetSpec()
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
