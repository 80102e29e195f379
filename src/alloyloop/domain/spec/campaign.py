"""The whole of campaign.toml, and the rules that span its sections."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, names
from alloyloop.domain.knowledge.laws import Law, law_named
from alloyloop.domain.quantities.numbers import bound_cell, is_blank
from alloyloop.domain.spec.charge_goals import charge_caps, charge_goal
from alloyloop.domain.spec.constraints import (
    Constraint,
    has_a_value,
    inequalities,
    parse_constraint,
)
from alloyloop.domain.spec.funnel import DearTest
from alloyloop.domain.spec.incumbent import Incumbent
from alloyloop.domain.spec.lab import Columns, LabSpec, Notify, SheetSpec, TensileSpec, XrdSpec
from alloyloop.domain.spec.margin import Margin, margin_formula
from alloyloop.domain.spec.melts import MeltsSpec, check_melts
from alloyloop.domain.spec.process import (
    Variable,
    check_only_if,
    check_only_temper,
    treatment_of_temper,
)
from alloyloop.domain.spec.properties import Feasibility, Limit, Objective, Property, score_of
from alloyloop.domain.spec.scope import Scope
from alloyloop.domain.spec.search import Optimizer, Seeding, Stopping
from alloyloop.domain.spec.sections import Count, Formula, Name, Section
from alloyloop.domain.spec.space import SpaceSpec
from alloyloop.domain.spec.yard import Yard
from alloyloop.domain.text import Cell, fold

MAX_BATCH = 500
RESERVED = ("sample_id", "lab_id", "batch", "status", "phase", "notes", "formula", "specimen")


class Spec(Section):
    name: Name
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] = 0
    batch_size: Annotated[Count, Field(le=MAX_BATCH)] = 8
    max_batches: Count | None = None
    max_pending: Annotated[Count, Field(le=2000)] | None = None
    approval: Annotated[bool, Field(strict=True)] = False
    formulas: dict[Name, Formula] = Field({}, max_length=100)
    space: SpaceSpec
    objectives: tuple[Objective, ...] = Field((), max_length=8)
    """If none is stated, the one that `margin` names."""
    limits: tuple[Limit, ...] = ()
    properties: tuple[Property, ...] = Field((), max_length=20)
    tests: tuple[DearTest, ...] = ()
    process: tuple[Variable, ...] = ()
    incumbent: Incumbent | None = None
    melts: MeltsSpec | None = None
    seeding: Seeding = Seeding()
    optimizer: Optimizer = Optimizer()
    feasibility: Feasibility | None = None
    stopping: Stopping = Stopping()
    columns: Columns = Columns()
    sheet: SheetSpec = SheetSpec()
    tensile: TensileSpec = TensileSpec()
    xrd: XrdSpec = XrdSpec()
    lab: LabSpec = LabSpec()
    notify: Notify = Notify()

    @field_validator("limits", mode="before")
    @classmethod
    def _share_levels(cls, limits: Any, info: ValidationInfo) -> Any:
        """A limit on an objective has that objective's levels."""
        levels = {one.name: one.levels for one in info.data.get("objectives", ()) if one.levels}

        def shared(limit: Any) -> Any:
            keys = {fold(key): value for key, value in limit.items()}
            name = str(keys.get("name")).strip()
            return limit if "levels" in keys else limit | {"levels": levels.get(name, ())}

        if not isinstance(limits, list | tuple):
            return limits
        return [shared(limit) if isinstance(limit, dict) else limit for limit in limits]

    @field_validator("stopping", mode="before")
    @classmethod
    def _score_goals(cls, stopping: Any, info: ValidationInfo) -> Any:
        """A goal may name a level."""
        scales = {one.name: one.scale for one in info.data.get("objectives", ())}

        def scored(goals: dict[str, Any]) -> dict[str, Any]:
            with at("[stopping] goal"):
                return {n: score_of(x, scales[n]) if n in scales else x for n, x in goals.items()}

        if not isinstance(stopping, dict):
            return stopping
        return {k: scored(v) if isinstance(v, dict) else v for k, v in stopping.items()}

    def model_post_init(self, context: Any) -> None:
        """The lab's files speak as the space does, unless [columns] says otherwise."""
        stated = {"unit": self.space.unit and str(self.space.unit), "balance": self.space.balance}
        usual = {key: value for key, value in stated.items() if not getattr(self.columns, key)}
        self.__dict__["columns"] = self.columns.model_copy(update=usual)
        formulas = [one.computed or "" for one in (*self.objectives, *self.limits)]
        aims = [one.name for one in self.objectives or self.limits]
        self.__dict__["space"] = self.space.with_goals([*aims, *formulas, *self.space.constraints])
        if not self.objectives:
            named: list[Property | Variable] = [*self.limits, *self.properties, *self.process]
            taken = {fold(one.name) for one in named}
            name = "smallest_margin" if "margin" in taken else "margin"
            self.__dict__["objectives"] = (Margin(name=name),)

    @property
    def margin(self) -> str | None:
        """The name of the implied objective, if the spec has only limits."""
        return self.objectives[0].name if isinstance(self.objectives[0], Margin) else None

    @cached_property
    def scope(self) -> Scope:
        """What the names in its formulas stand for."""
        yard = Yard(self.space, self.sheet)
        return Scope(self.space, self.process, self.formulas, self.measured, yard)

    @cached_property
    def yard(self) -> Yard:
        """What its alloys are charged from."""
        goal = charge_goal(self.objectives, self.computed, self.constraints)
        return Yard(self.space, self.sheet, charge_caps(self.constraints), goal)

    @cached_property
    def incumbent_alloy(self) -> Candidate | None:
        """The alloy to beat, with its whole treatment."""
        with at("[incumbent]"):
            return self.incumbent.candidate(self.space, self.process) if self.incumbent else None

    @cached_property
    def constraints(self) -> list[Constraint]:
        """Those of the space, and those that follow from computed objectives and limits."""
        with at("space: constraints"):
            found = [
                c for text in self.space.constraints for c in parse_constraint(text, self.scope)
            ]
        for name, formula in self.computed.items():
            found += [] if name in self.derived else has_a_value(name, formula)
        for limit in (one for one in self.limits if one not in self.tested_limits):
            for relation, end in ((">=", limit.min), ("<=", limit.max)):
                parts = (
                    [] if end is None else inequalities(self.computed[limit.name], relation, end)
                )
                found += [Constraint(f"{limit.name} {relation} {end:g}", one) for one in parts]
        return found

    @cached_property
    def computed(self) -> dict[str, Expression]:
        """The formula of each objective and limit that has one, by name."""
        found, scope = {}, replace(self.scope, takes_results=True)
        for one in (*self.objectives, *self.limits):
            if one.computed and not isinstance(one, Margin):
                with at(f'{"limit" if isinstance(one, Limit) else "objective"} "{one.name}"'):
                    found[one.name] = scope.formula_or_column(one.computed)
                    if isinstance(found[one.name], float):
                        raise Refusal("its formula gives every alloy the same value.")
        if self.margin:
            found[self.margin] = margin_formula(self.limits, found)
        return found

    @cached_property
    def derived(self) -> dict[str, list[str]]:
        """For each of `computed` that uses measured properties, their names."""
        used = {name: names(formula, Kind.PROPERTY) for name, formula in self.computed.items()}
        return {name: properties for name, properties in used.items() if properties}

    @cached_property
    def tested_limits(self) -> list[Limit]:
        """The limits that only a measurement can settle. The others act as constraints."""
        return [one for one in self.limits if one.name in self.measured | self.derived]

    @cached_property
    def decisive(self) -> list[str]:
        """The measured properties that the objectives and limits depend on."""
        criteria = (*self.objectives, *self.limits)
        used = {name for one in criteria for name in self.derived.get(one.name, [one.name])}
        return [name for name in self.measured if name in used]

    @cached_property
    def named_laws(self) -> dict[str, Law]:
        """The law of each property whose `estimate` is just the name of one that has an error.

        Beside a pool, such a name may be a column, so it is read as any other formula is.
        """
        taken = {fold(name) for name in (*self.formulas, *(one.name for one in self.process))}
        written = {name: one.own_estimate or "" for name, one in self.measured.items()}
        found = {name: law_named(text) for name, text in written.items() if fold(text) not in taken}
        return {n: law for n, law in found.items() if law and law.quantity and not self.space.pool}

    @cached_property
    def own_estimates(self) -> dict[str, Expression]:
        """The lab's own estimate of each property that has one: a formula, or a pool column."""
        found = {}
        for name, one in self.measured.items():
            if one.own_estimate and name not in self.named_laws:
                with at(f'"{name}": estimate'):
                    is_column = self.space.pool and one.own_estimate in QUANTITIES
                    found[name] = (
                        Symbol(Kind.COLUMN, one.own_estimate)
                        if is_column
                        else self.scope.formula_or_column(one.own_estimate)
                    )
        return found

    @cached_property
    def computed_columns(self) -> list[str]:
        """The pool columns in computed objectives and limits."""
        titles = (title for one in self.computed.values() for title in names(one, Kind.COLUMN))
        return list(dict.fromkeys(titles))

    @property
    def pool_columns(self) -> list[str]:
        """Those that the spec names, for whatever purpose."""
        titles = [title for title in self.seeding.features if title.lower() not in QUANTITIES]
        titles += [t for one in self.own_estimates.values() for t in names(one, Kind.COLUMN)]
        titles += filter(None, [self.feasibility.estimate if self.feasibility else None])
        titles += [title for one in self.constraints for title in one.names(Kind.COLUMN)]
        return list(dict.fromkeys([*titles, *self.computed_columns]))

    @cached_property
    def measured(self) -> dict[str, Property]:
        """What the lab has to measure, by name."""
        computed = {one.name for one in (*self.objectives, *self.limits) if one.computed}
        found: dict[str, Property] = {o.name: o for o in self.objectives if not o.computed}
        others = (*self.limits, *self.properties)
        return found | {one.name: one for one in others if one.name not in {*found, *computed}}

    def described(self, name: str) -> Property:
        """The objective, limit or property that gives this name its unit."""
        return next(o for o in (*self.objectives, *self.limits, *self.properties) if o.name == name)

    def cell(self, name: str, value: float, sign: str = "") -> Cell:
        """A value that is recorded under this name, as a result file would give it."""
        measured = self.measured.get(name)
        return measured.cell(value, sign) if measured else bound_cell(value, sign)

    def is_blank(self, cell: Cell) -> bool:
        """Whether a cell gives no result. A word like "none" does if it is a level."""
        scales = (one.scale for one in self.measured.values())
        return is_blank(cell) and all(scale.named(cell) is None for scale in scales)

    @property
    def predicted(self) -> list[str]:
        return [*self.measured, *self.computed]

    @cached_property
    def results(self) -> list[str]:
        """All that the campaign learns from."""
        return [*self.measured, *(["phase"] if self.feasibility else [])]

    @cached_property
    def awaited(self) -> list[str]:
        """The screening: what is asked of every sample."""
        dear = {name for test in self.tests for name in test.measures}
        return [name for name in self.results if name not in dear]

    def test(self, name: str) -> DearTest:
        for test in self.tests:
            if fold(test.name) == fold(name):
                return test
        hint = nearest(name, [test.name for test in self.tests])
        raise Refusal(f'"{name}" is not among the [[tests]] of campaign.toml.{hint}')

    @cached_property
    def fixed_treatment(self) -> dict[str, float | str]:
        """The variables of which only one level is proposed."""
        return {one.name: one.proposable[0] for one in self.process if len(one.proposable) == 1}

    @cached_property
    def melt_variables(self) -> list[str]:
        """The process variables that all the coupons of a melt share."""
        return [one.name for one in self.process if one.of_melt]

    @property
    def weighs_out(self) -> bool:
        """A fixed alloy is taken to be in stock, unless [sheet] lists what to make it from."""
        return not self.space.alloy or bool(self.sheet.feedstock)

    @property
    def simulated(self) -> bool:
        return self.lab.kind == "simulated"

    @property
    def uses_an_instrument(self) -> bool:
        """Whether samples or tests go to a lab that acts on them with no person in between."""
        labs = (self.lab, *(test.lab_beside(self.lab) for test in self.tests))
        return any(lab.is_instrument for lab in labs)

    def _check(self) -> None:
        self._check_names()
        check_only_if(self.process)
        check_melts(self.melts, self.process)
        if self.columns.melt and not self.melts:
            raise Refusal("[columns] melt needs a [melts] section.")
        if len(self.space.alloy) == 1 and not self.process:
            raise Refusal("space.alloy is fixed, so there is nothing to vary. Add a [[process]].")
        _ = self.scope
        with at("formulas"):
            self.scope.check_formulas()
        for name, expression in self.computed.items():
            with at(f'objective "{name}"'):
                for quantity in names(expression, Kind.QUANTITY):
                    self.scope.check_quantity(quantity)
        _ = self.constraints, self.own_estimates, self.incumbent_alloy
        if not self.results:
            raise Refusal("every objective is computed, so the lab has nothing to measure.")
        self._check_tests()
        if self.max_pending and self.max_pending < self.batch_size:
            raise Refusal("max_pending is below batch_size, so no batch would ever fit.")
        with at("[space] alloy"):
            for alloy in self.space.fixed:
                check_only_temper(self.process, alloy)
        with at("[seeding] include"):
            for formula in self.seeding.include:
                treatment_of_temper(self.process, self.space.read(formula))
        if len(self.seeding.include) > self.batch_size:
            raise Refusal("[seeding] include names more alloys than batch_size allows.")
        aims = [objective.name for objective in self.objectives]
        if unknown := [name for name in self.stopping.goal if name not in aims]:
            hint = nearest(unknown[0], aims)
            raise Refusal(f'[stopping] goal: "{unknown[0]}" is not an objective.{hint}')
        for name in [*self.sheet.excess, *filter(None, [self.columns.balance])]:
            if name not in self.space.elements:
                raise Refusal(f"{name} has an excess or is the balance, but is not in elements.")
        self._check_earlier()
        self._check_scatter()

    def _check_scatter(self) -> None:
        known = [*self.space.elements, *(one.name for one in self.process if one.numeric)]
        for name, deviation in self.space.scatter.items():
            if name not in known:
                raise Refusal(
                    f'[space] scatter: "{name}" is neither in elements nor a numeric process '
                    f"variable.{nearest(name, known)}"
                )
            if name == self.space.base:
                raise Refusal(f"[space] scatter: {name} is the balance, so leave it out.")
            most = self.space.bounds_of(name)[1] if name in self.space.elements else 0
            if 0 < most < deviation:
                raise Refusal(
                    f"[space] scatter: {deviation:g} is more than all the {name} that an alloy may "
                    f"have. Give a standard deviation in {self.space.shown_unit}, not a share."
                )

    def _check_tests(self) -> None:
        names, measures = {"batch"}, set()
        for test in self.tests:
            with at(f'test "{test.name}"'):
                if fold(test.name) in names:
                    raise Refusal("that name is already in use.")
                names.add(fold(test.name))
                for name in test.measures:
                    if name not in self.measured:
                        raise Refusal(
                            f'measures: "{name}" is no measured objective, limit or entry of '
                            f"[[properties]].{nearest(name, self.measured)}"
                        )
                    if name in measures:
                        raise Refusal(f'measures: "{name}" is named twice.')
                    measures.add(name)
                test.lab_beside(self.lab)
        if not self.awaited:
            raise Refusal(
                "every property belongs to a test, so nothing tells which samples to test. Add a "
                "cheap one under [[properties]], such as hardness, or add [feasibility]."
            )

    def _check_earlier(self) -> None:
        names = [*self.measured, *(variable.name for variable in self.process)]
        names += [header for one in self.measured.values() for header in one.where]
        for name in (name for source in self.optimizer.earlier for name in source.columns):
            if fold(name) not in map(fold, names):
                raise Refusal(
                    f'optimizer.earlier: columns: "{name}" is no measured property, process '
                    f"variable or header in a where.{nearest(name, names)}"
                )

    def _check_names(self) -> None:
        taken = {fold(name) for name in (*RESERVED, *self.space.elements)}
        taken |= {fold(f"{name}_sd") for name in self.measured}
        taken |= {fold("melt_id")} if self.melts else set()
        shared = {o.name for o in self.objectives}
        limits = [limit for limit in self.limits if limit.name not in shared]
        if len({limit.name for limit in self.limits}) < len(self.limits):
            raise Refusal("two limits have one name; give one limit both min and max.")
        for limit in (limit for limit in self.limits if limit.name in shared):
            stated = (limit.column, limit.sd_column, limit.unit, limit.estimate, limit.where)
            if any(stated) or limit.computed or limit.quantity:
                raise Refusal(
                    f'"{limit.name}" is an objective too, so give its column and unit there.'
                )
            if limit.levels != self.described(limit.name).levels:
                raise Refusal(f'"{limit.name}" is an objective too, so give its levels there.')
        named: list[Property | Variable] = [
            *self.objectives,
            *limits,
            *self.properties,
            *self.process,
        ]
        parted: dict[str, list[dict[str, float | str]]] = defaultdict(list)
        for one in named:
            column = fold(one.column or one.name)
            headers = {fold(one.name), column}
            # Properties may share a column, if each takes other rows of it.
            if where := one.where if isinstance(one, Property) and one.column else {}:
                headers -= {column} if parted[column] and where not in parted[column] else set()
                parted[column].append(where)
            # T_age and t_age are two columns.
            twins = [v.column for v in self.process if v.column and fold(v.column) == column]
            if isinstance(one, Variable) and len({*twins}) == len(twins) > 1:
                headers = {fold(one.name), f"as written: {one.column}"}
                taken |= {column}
            if headers & taken or not headers:
                raise Refusal(f'the name or column of "{one.name}" is already in use.')
            taken |= headers
