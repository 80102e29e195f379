"""The whole of campaign.toml, and the rules that span its sections."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, names
from alloyloop.domain.knowledge.laws import Law, law_named
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import bound_cell, is_blank
from alloyloop.domain.spec.charge_goals import charge_caps, charge_goal
from alloyloop.domain.spec.charges import ChargePlanner
from alloyloop.domain.spec.constraints import (
    Constraint,
    has_a_value,
    inequalities,
    parse_constraint,
)
from alloyloop.domain.spec.expensive_tests import ExpensiveTest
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
from alloyloop.domain.spec.sections import Count, Formula, Name, SpecSection
from alloyloop.domain.spec.space import SpaceSpec
from alloyloop.domain.text import Cell, fold

MAX_BATCH = 500
RESERVED = ("sample_id", "lab_id", "batch", "status", "phase", "notes", "formula", "specimen")
"""The headers that sheets and exports use, which no property or variable may have."""


class Spec(SpecSection):
    """`campaign.toml` says what to optimise, and how the campaign works with its lab.

    It needs `name`, `[space]`, and `[[objectives]]` or `[[limits]]`. Paths are relative to the
    campaign's folder. Keys may be in any letter case. An unknown key is refused, and the message
    names the nearest valid one.

    ```toml
    name = "light-fcc"

    [space]
    elements = ["Al", "Cr", "Fe", "Ni"]

    [[objectives]]
    name = "hardness"
    goal = "maximize"
    ```

    ### Changing a running campaign

    Edit the file. The next command that writes to the record also records the change. The change
    applies to everything that has not gone out to the lab.

    - A waiting sample or test is withdrawn if it breaks a new bound, constraint, step, process
      setting, pool, feedstock, stock, limit or budget. `status` says so beforehand. The optimiser
      fills its place in the open batch.
    - If the edit removes a result that a pending sample still lacks, the sample awaits the new
      results in its place.
    - When you add `[melts]`, each earlier sample stays a melt of its own, under its own id. Coupons
      are planned from it after `melts DIR --in-stock SAMPLE` says that the lab has it.

    These edits would change what recorded results mean, so they are refused:

    - Removing an element, a process variable or a category that a sample has.
    - Changing the unit of a measured property, or turning it into a computed one.
    - Renaming a property that has values. To replace it by another, keep it under `[[properties]]`.
    - Changing `space.unit` while a formula in `feedstock`, `include` or `[incumbent]` does not
      state its own unit.
    - Changing `space.unit` while an instrument gets amounts without their unit.
    - Adding a `where` that rules out a recorded value.
    - Changing `levels` so that a recorded word moves to another position, or a recorded value is
      left out. You can add levels after the recorded ones.
    - Removing `[melts]` while a coupon is awaited.
    - Adding `of_melt` to a variable in which the coupons of one melt differ.
    - Switching between a simulated and a real lab.

    A change of `lab.kind`, or of a test's name or lab, applies only when the samples or orders that
    are out have come back or are cancelled.

    While the file is invalid or refused, results are still collected under the last accepted spec.
    Nothing is proposed or sent.
    """

    name: Name
    """The campaign's name, whose initials start every sample id.

    For example, `light-fcc` gives ids such as `LF-002-05`.
    """
    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)] = 0
    """The seed of the random numbers. The same seed and results give the same proposals."""
    batch_size: Annotated[Count, Field(le=MAX_BATCH)] = 8
    """The number of samples in a batch."""
    max_batches: Count | None = None
    """The number of batches after which the campaign ends. The first batch counts."""
    max_pending: Annotated[Count, Field(le=2000)] | None = None
    """The most samples that may await their screening results at one time.

    With this key, a batch is proposed whenever it fits under the limit, without waiting for the
    previous batch. It may not be below `batch_size`.
    """
    approval: Annotated[bool, Field(strict=True)] = False
    """Whether a batch waits for `approve` before it goes out to the lab."""
    formulas: dict[Name, Formula] = Field({}, max_length=100)
    """Named [formulas](formulas.md), which any other formula may use.

    A name is one word of letters, digits and underscores. It may not be the name of an element of
    the space, a process variable, a measured property or a computed quantity.

    ```toml
    [formulas]
    co2 = "8.6*Al + 25*Mg + 11*Si"
    ```
    """
    space: SpaceSpec
    objectives: tuple[Objective, ...] = Field((), max_length=8)
    limits: tuple[Limit, ...] = ()
    properties: tuple[Property, ...] = Field((), max_length=20)
    tests: tuple[ExpensiveTest, ...] = ()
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
        """The raw [[limits]], with an objective's `levels` copied to the limit of the same name.

        A limit that states its own levels keeps them.
        """
        levels = {
            objective.name: objective.levels
            for objective in info.data.get("objectives", ())
            if objective.levels
        }

        def with_levels(limit: Any) -> Any:
            keys = {fold(key): value for key, value in limit.items()}
            name = str(keys.get("name")).strip()
            return limit if "levels" in keys else limit | {"levels": levels.get(name, ())}

        if not isinstance(limits, list | tuple):
            return limits
        return [with_levels(limit) if isinstance(limit, dict) else limit for limit in limits]

    @field_validator("stopping", mode="before")
    @classmethod
    def _score_goals(cls, stopping: Any, info: ValidationInfo) -> Any:
        """The raw [stopping] table, with each level's name in `goal` replaced by its score."""
        scales = {objective.name: objective.scale for objective in info.data.get("objectives", ())}

        def scored(goals: dict[str, Any]) -> dict[str, Any]:
            with at("[stopping] goal"):
                return {
                    name: score_of(goal, scales[name]) if name in scales else goal
                    for name, goal in goals.items()
                }

        if not isinstance(stopping, dict):
            return stopping
        return {
            key: scored(value) if isinstance(value, dict) else value
            for key, value in stopping.items()
        }

    def model_post_init(self, context: Any) -> None:
        """Fills in the defaults that one section of the spec takes from another.

        [columns] gets the unit and the balance of the space. The space gets the names of the goals,
        which may point to a family. A spec with only limits gets its implied objective.
        """
        stated = {"unit": self.space.unit and str(self.space.unit), "balance": self.space.balance}
        defaults = {key: value for key, value in stated.items() if not getattr(self.columns, key)}
        self.__dict__["columns"] = self.columns.model_copy(update=defaults)
        formulas = [entry.computed or "" for entry in (*self.objectives, *self.limits)]
        goal_names = [entry.name for entry in self.objectives or self.limits]
        self.__dict__["space"] = self.space.with_goals(
            [*goal_names, *formulas, *self.space.constraints]
        )
        if not self.objectives:
            named: list[Property | Variable] = [*self.limits, *self.properties, *self.process]
            taken = {fold(entry.name) for entry in named}
            name = "smallest_margin" if "margin" in taken else "margin"
            self.__dict__["objectives"] = (Margin(name=name),)

    @property
    def margin(self) -> str | None:
        """The name of the objective that is added to a spec with only limits; else None."""
        return self.objectives[0].name if isinstance(self.objectives[0], Margin) else None

    @cached_property
    def scope(self) -> Scope:
        """The `Scope` that resolves the names in the spec's formulas."""
        yard = ChargePlanner(self.space, self.sheet)
        return Scope(self.space, self.process, self.formulas, self.measured, yard)

    @cached_property
    def charge_planner(self) -> ChargePlanner:
        """The planner that finds the charge of each alloy from the lab's materials."""
        goal = charge_goal(self.objectives, self.computed, self.constraints)
        return ChargePlanner(self.space, self.sheet, charge_caps(self.constraints), goal)

    @cached_property
    def incumbent_alloy(self) -> Candidate | None:
        """The composition and treatment of [incumbent], the alloy to beat; None without it."""
        with at("[incumbent]"):
            return self.incumbent.candidate(self.space, self.process) if self.incumbent else None

    @cached_property
    def constraints(self) -> list[Constraint]:
        """All constraints on a candidate: those of [space], and those that formulas imply.

        A computed objective or limit that needs no measurement must have a value. Such a limit must
        also be met.
        """
        constraints = []
        with at("space: constraints"):
            for text in self.space.constraints:
                constraints += parse_constraint(text, self.scope)
        for name, formula in self.computed.items():
            if name not in self.derived:
                constraints += has_a_value(name, formula)
        for limit in self.limits:
            if limit in self.tested_limits:
                continue
            for relation, end in ((">=", limit.min), ("<=", limit.max)):
                if end is not None:
                    text = f"{limit.name} {relation} {end:g}"
                    parts = inequalities(self.computed[limit.name], relation, end)
                    constraints += [Constraint(text, part) for part in parts]
        return constraints

    @cached_property
    def computed(self) -> dict[str, Expression]:
        """The formula of each objective and limit that has one, by name."""
        formulas, scope = {}, replace(self.scope, takes_results=True)
        for goal in (*self.objectives, *self.limits):
            if goal.computed and not isinstance(goal, Margin):
                with at(f'{"limit" if isinstance(goal, Limit) else "objective"} "{goal.name}"'):
                    formulas[goal.name] = scope.formula_or_column(goal.computed)
                    if isinstance(formulas[goal.name], float):
                        raise Refusal("its formula gives every alloy the same value.")
        if self.margin:
            formulas[self.margin] = margin_formula(self.limits, formulas)
        return formulas

    @cached_property
    def derived(self) -> dict[str, list[str]]:
        """By the name of a computed objective or limit, the measured properties that it uses.

        One that uses no measured property is left out.
        """
        used = {
            name: names(formula, SymbolKind.PROPERTY) for name, formula in self.computed.items()
        }
        return {name: properties for name, properties in used.items() if properties}

    @cached_property
    def tested_limits(self) -> list[Limit]:
        """The limits that only a measurement can settle. The others act as constraints."""
        return [limit for limit in self.limits if limit.name in self.measured | self.derived]

    @cached_property
    def objective_and_limit_properties(self) -> list[str]:
        """The names of the measured properties that the objectives and limits depend on."""
        criteria = (*self.objectives, *self.limits)
        used = {name for goal in criteria for name in self.derived.get(goal.name, [goal.name])}
        return [name for name in self.measured if name in used]

    @cached_property
    def named_laws(self) -> dict[str, Law]:
        """The law of each property whose `estimate` is only a law's name, by property.

        The law must predict a property. In a campaign with a pool such a name may be a column, so
        it is read as any other formula is.
        """
        if self.space.pool:
            return {}
        variables = [variable.name for variable in self.process]
        taken = {fold(name) for name in (*self.formulas, *variables)}
        laws = {}
        for name, measured in self.measured.items():
            text = measured.own_estimate or ""
            if fold(text) not in taken and (law := law_named(text)) and law.quantity:
                laws[name] = law
        return laws

    @cached_property
    def own_estimates(self) -> dict[str, Expression]:
        """The lab's own estimate of each property that has one: a formula, or a pool column."""
        estimates = {}
        for name, measured in self.measured.items():
            if measured.own_estimate and name not in self.named_laws:
                with at(f'"{name}": estimate'):
                    is_column = self.space.pool and measured.own_estimate in QUANTITIES
                    estimates[name] = (
                        Symbol(SymbolKind.COLUMN, measured.own_estimate)
                        if is_column
                        else self.scope.formula_or_column(measured.own_estimate)
                    )
        return estimates

    @cached_property
    def computed_columns(self) -> list[str]:
        """The headers of the pool columns that computed objectives and limits use."""
        titles = (
            title
            for formula in self.computed.values()
            for title in names(formula, SymbolKind.COLUMN)
        )
        return list(dict.fromkeys(titles))

    @property
    def pool_columns(self) -> list[str]:
        """The headers of all pool columns that the spec uses, each once."""
        titles = [title for title in self.seeding.features if title.lower() not in QUANTITIES]
        for estimate in self.own_estimates.values():
            titles += names(estimate, SymbolKind.COLUMN)
        if self.feasibility and self.feasibility.estimate:
            titles.append(self.feasibility.estimate)
        for constraint in self.constraints:
            titles += constraint.names(SymbolKind.COLUMN)
        return list(dict.fromkeys([*titles, *self.computed_columns]))

    @cached_property
    def measured(self) -> dict[str, Property]:
        """The properties that the lab has to measure, by name."""
        computed = {goal.name for goal in (*self.objectives, *self.limits) if goal.computed}
        objectives: dict[str, Property] = {
            objective.name: objective for objective in self.objectives if not objective.computed
        }
        taken = {*objectives, *computed}
        others = (*self.limits, *self.properties)
        return objectives | {entry.name: entry for entry in others if entry.name not in taken}

    def described(self, name: str) -> Property:
        """The entry with this name, looked for among objectives, then limits, then properties.

        The first match is the entry that states the unit.
        """
        entries = (*self.objectives, *self.limits, *self.properties)
        return next(entry for entry in entries if entry.name == name)

    def cell(self, name: str, value: float, sign: str = "") -> Cell:
        """A value of the property `name` as a cell of a result file, like `812`, `>1000` or `good`.

        `sign` is `>` or `<` if the value is only a bound.
        """
        measured = self.measured.get(name)
        return measured.cell(value, sign) if measured else bound_cell(value, sign)

    def is_blank(self, cell: Cell) -> bool:
        """Whether a cell is empty or has a word for a missing value that is no property's level.

        So "none" is not blank if a measured property has it as a level.
        """
        scales = (measured.scale for measured in self.measured.values())
        return is_blank(cell) and all(scale.named(cell) is None for scale in scales)

    @property
    def predicted(self) -> list[str]:
        """The names of all measured properties and of all computed objectives and limits."""
        return [*self.measured, *self.computed]

    @cached_property
    def results(self) -> list[str]:
        """The names of all results: the measured properties, and "phase" if it is a goal."""
        return [*self.measured, *(["phase"] if self.feasibility else [])]

    @cached_property
    def awaited(self) -> list[str]:
        """The names of the results that every sample needs: those that no test measures."""
        expensive = {name for test in self.tests for name in test.measures}
        return [name for name in self.results if name not in expensive]

    def test(self, name: str) -> ExpensiveTest:
        """The entry of [[tests]] with this name, in any letter case. Refuses an unknown name."""
        for test in self.tests:
            if fold(test.name) == fold(name):
                return test
        hint = nearest(name, [test.name for test in self.tests])
        raise Refusal(f'"{name}" is not among the [[tests]] of campaign.toml.{hint}')

    @cached_property
    def fixed_treatment(self) -> dict[str, float | str]:
        """The setting of each process variable of which only one level is proposed, by name."""
        return {
            variable.name: variable.proposable[0]
            for variable in self.process
            if len(variable.proposable) == 1
        }

    @cached_property
    def melt_variables(self) -> list[str]:
        """The names of the process variables that all the coupons of a melt share."""
        return [variable.name for variable in self.process if variable.of_melt]

    @property
    def weighs_out(self) -> bool:
        """Whether batch sheets list the grams of each material to weigh.

        They always do, except for fixed alloys without feedstock.
        """
        return not self.space.alloy or bool(self.sheet.feedstock)

    @property
    def treatment_units(self) -> dict[str, str]:
        """By process variable, the unit of its settings, if it has one that its name lacks."""
        return {
            variable.name: variable.stated_unit
            for variable in self.process
            if variable.stated_unit not in ("", parse_header(variable.name).unit)
        }

    @property
    def property_headers(self) -> dict[str, str]:
        """By each measured or computed property's name, that name with its unit."""
        return {name: self.described(name).title for name in (*self.measured, *self.computed)}

    @property
    def simulated(self) -> bool:
        """Whether the campaign's lab is the simulated one."""
        return self.lab.kind == "simulated"

    @property
    def uses_an_instrument(self) -> bool:
        """Whether samples or tests go to a lab that acts on them with no person in between."""
        labs = (self.lab, *(test.lab_beside(self.lab) for test in self.tests))
        return any(lab.is_instrument for lab in labs)

    def _check(self) -> None:
        self._check_limits()
        self._check_names()
        check_only_if(self.process)
        check_melts(self.melts, self.process)
        if self.columns.melt and not self.melts:
            raise Refusal("[columns] melt needs a [melts] section.")
        if len(self.space.alloy) == 1 and not self.process:
            raise Refusal("space.alloy is fixed, so there is nothing to vary. Add a [[process]].")
        _ = self.scope  # Building a cached property refuses its faults, here and below.
        with at("formulas"):
            self.scope.check_formulas()
        for name, expression in self.computed.items():
            with at(f'objective "{name}"'):
                for quantity in names(expression, SymbolKind.QUANTITY):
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
        objective_names = [objective.name for objective in self.objectives]
        if unknown := [name for name in self.stopping.goal if name not in objective_names]:
            hint = nearest(unknown[0], objective_names)
            raise Refusal(
                f'"{unknown[0]}" is not an objective.{hint}', place=Place("[stopping] goal")
            )
        for name in [*self.sheet.excess, *filter(None, [self.columns.balance])]:
            if name not in self.space.elements:
                raise Refusal(f"{name} has an excess or is the balance, but is not in elements.")
        with at("optimizer.earlier: columns"):
            self._check_earlier()
        with at("[space] scatter"):
            self._check_scatter()

    def _check_scatter(self) -> None:
        known = [
            *self.space.elements,
            *(variable.name for variable in self.process if variable.numeric),
        ]
        for name, deviation in self.space.scatter.items():
            if name not in known:
                raise Refusal(
                    f'"{name}" is neither in elements nor a numeric process '
                    f"variable.{nearest(name, known)}"
                )
            if name == self.space.base:
                raise Refusal(f"{name} is the balance, so leave it out.")
            highest = self.space.bounds_of(name)[1] if name in self.space.elements else 0
            if 0 < highest < deviation:
                raise Refusal(
                    f"{deviation:g} is more than all the {name} that an alloy may have. "
                    f"Give a standard deviation in {self.space.shown_unit}, not a share."
                )

    def _check_tests(self) -> None:
        taken, measures = {"batch"}, set()
        for test in self.tests:
            with at(f'test "{test.name}"'):
                if fold(test.name) in taken:
                    raise Refusal("that name is already in use.")
                taken.add(fold(test.name))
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
        known = [*self.measured, *(variable.name for variable in self.process)]
        known += [header for measured in self.measured.values() for header in measured.where]
        for name in (name for source in self.optimizer.earlier for name in source.columns):
            if fold(name) not in map(fold, known):
                raise Refusal(
                    f'"{name}" is no measured property, process variable or header in a where.'
                    f"{nearest(name, known)}"
                )

    def _check_limits(self) -> None:
        """Refuses two limits of one name, and keys in a limit that belong in its objective.

        Such keys are `unit` and `column`, for example, in a limit that has an objective's name.
        """
        if len({limit.name for limit in self.limits}) < len(self.limits):
            raise Refusal("two limits have one name; give one limit both min and max.")
        objective_names = {objective.name for objective in self.objectives}
        for limit in (limit for limit in self.limits if limit.name in objective_names):
            stated = (limit.column, limit.sd_column, limit.unit, limit.estimate, limit.where)
            if any(stated) or limit.computed or limit.quantity:
                raise Refusal(
                    f'"{limit.name}" is an objective too, so give its column and unit there.'
                )
            if limit.levels != self.described(limit.name).levels:
                raise Refusal(f'"{limit.name}" is an objective too, so give its levels there.')

    def _check_names(self) -> None:
        """Refuses a name or a column that a table could confuse with another."""
        taken = {fold(name) for name in (*RESERVED, *self.space.elements)}
        taken |= {fold(f"{name}_sd") for name in self.measured}
        if self.melts:
            taken.add(fold("melt_id"))
        objective_names = {objective.name for objective in self.objectives}
        limits = [limit for limit in self.limits if limit.name not in objective_names]
        entries: list[Property | Variable] = [
            *self.objectives,
            *limits,
            *self.properties,
            *self.process,
        ]
        wheres_by_column: dict[str, list[dict[str, float | str]]] = defaultdict(list)
        for entry in entries:
            column = fold(entry.column or entry.name)
            headers = {fold(entry.name), column}
            # Properties may share a column, if each takes other rows of it.
            if isinstance(entry, Property) and entry.column and entry.where:
                if wheres_by_column[column] and entry.where not in wheres_by_column[column]:
                    headers.discard(column)
                wheres_by_column[column].append(entry.where)
            # T_age and t_age are two columns.
            spellings = [v.column for v in self.process if v.column and fold(v.column) == column]
            if isinstance(entry, Variable) and len({*spellings}) == len(spellings) > 1:
                headers = {fold(entry.name), f"as written: {entry.column}"}
                taken.add(column)
            if headers & taken or not headers:
                raise Refusal(f'the name or column of "{entry.name}" is already in use.')
            taken |= headers
