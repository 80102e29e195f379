"""[space]: which alloys the lab can make, and the unit in which the campaign shows them."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from alloyloop.domain.alloys.composition import (
    Candidate,
    Composition,
    Unit,
    as_fractions,
    base_of,
    formula,
    hyphenated,
    in_unit,
    largest_gap,
    normalised,
    percent_in,
    setting,
)
from alloyloop.domain.alloys.descriptors import QUANTITIES, quantity
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.rounding import same_alloys
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.knowledge.detection import (
    are_all_principal,
    base_in,
    system_of_alloy,
    system_of_elements,
    usual_range,
)
from alloyloop.domain.knowledge.families import Family, Range, System, family_named
from alloyloop.domain.knowledge.grades import Grade, find_grade
from alloyloop.domain.knowledge.written_alloys import WrittenAlloy, read_alloy
from alloyloop.domain.spec.open_bounds import around_steps, merged_range, ranges_in
from alloyloop.domain.spec.sections import (
    Count,
    Element,
    Formula,
    Name,
    Number,
    Percent,
    Rate,
    SpecSection,
    as_list,
)
from alloyloop.domain.spec.steps import FINEST_STEP, round_step

DEFAULT_STEP = 5.0
_STEPS_IN_BOUNDS = 10
"""The fewest steps within an element's bounds, if the spec states no step for it."""
_FINE_STEP = 1.0
"""The largest step in wt% that is meant for solutes, and not for a map of all mixtures."""
_HYPHENATED = re.compile(r"[A-Z][a-z]?(-\d{1,2}(\.\d+)?[A-Z][a-z]?)+")
_SAME_AMOUNT = 1e-4
"""The at% within which two amounts are the same. Rounding in the record moves one by less."""


def _unit(written: Any) -> Any:
    """A written unit such as "wt. %" or "mass%" in its standard spelling."""
    if not isinstance(written, str):
        return written
    return re.sub(r"[\s.]", "", written.lower()).replace("mass", "wt").replace("weight", "wt")


Step = Annotated[Number, Field(ge=FINEST_STEP, le=50)]


class SpaceSpec(SpecSection):
    """The alloys that may be proposed: a grid of compositions, a pool, or fixed alloys.

    ```toml
    [space]
    elements = ["Fe", "C", "Mn", "Cr"]
    balance = "Fe"
    unit = "wt%"
    bounds = { C = [0.2, 0.5] }
    constraints = ["CE <= 0.7"]
    ```

    An imported alloy is not proposed again, whether or not its amounts were rounded.

    ### The base metal

    In a space without a base metal, all elements count alike and share one step. In a space with a
    base metal, each solute has its own step, and its amounts are multiples of that step.

    A space without `balance` still has a base metal in these cases:

    - `step` is a table.
    - `family` names a family that has a base metal. Of several, the one that fits best is taken.
    - The unit is wt%, and there is no `step`.
    - The unit is wt%, `step` is at most 1, and two or more elements have no bounds. The space must
      then have no constraints and no `family`.
    - The unit is at%, there is no `step`, and Fe and C have no bounds. C must then be first or
      second in `elements`.

    The base metal is then the element with the highest upper bound, and of equals the first in the
    list. A list that starts with C or Cr and holds Fe is a steel. `status` says which element was
    taken.
    """

    elements: tuple[Element, ...] = ()
    """The symbols of the elements, of which there are at least two.

    The known elements are H to Pu, without the halogens, the noble gases and the rarest radioactive
    ones.
    """
    alloy: Annotated[tuple[Name, ...], BeforeValidator(as_list)] = Field((), max_length=100)
    """One fixed alloy such as `"IN718"`, or a list of them, in place of `elements`.

    Each is a [grade](grades.md) or a formula. Only the process variables, and the choice among
    these alloys, are then searched.

    - The sheet has a weigh-out only if `[sheet]` lists feedstock.
    - With one alloy, a row of results needs no composition. Its id or its settings are enough.
    - Another alloy can be imported if `elements` lists its elements. It informs the models, but is
      never among the best alloys.
    - A temper in the name must also be the only level of a process variable, so that the sheet
      shows it.
    """
    unit: Annotated[Unit, BeforeValidator(_unit)] | None = None
    """The unit of steps, bounds, constraints and formulas, and of all that the campaign shows.

    By default it is at%. If the first fixed `alloy` is given in wt%, it is wt%.
    """
    balance: Element | None = None
    """The base metal, which makes up the rest of each alloy."""
    family: Name | None = None
    """The [family or system](families.md) that gives the bounds and rules that are left out.

    By default it is found from the base metal and the elements. `"none"` turns that off.
    """
    step: Step | dict[Element, Step] | None = None
    """The step of the amounts: one number, or a table such as `{ Cr = 1, B = 0.005 }`.

    Without a base metal, it must divide 100, and is 5 by default. With a base metal, a step that is
    left out is a round number that cuts the element's bounds into at least ten steps.
    """
    pool: Name | None = None
    """The path of a [table](result-files.md) of candidate alloys, in place of `step`.

    Its result columns are never read, and lines of prose in it are skipped.
    """
    min_elements: Count | None = None
    """The fewest elements in an alloy. By default it is 2, and a pool has no minimum."""
    max_elements: Count | None = None
    """The most elements in an alloy. By default an alloy may have all of them."""
    bounds: dict[Element, tuple[Percent, Percent]] = Field({})
    """The lowest and the highest amount of each element, such as `{ Al = [0, 25] }`.

    A lower bound above 0 makes the element required. With a base metal, bounds that are left out
    come from the [family](families.md).
    """
    constraints: tuple[Formula, ...] = ()
    """Comparisons of [formulas](formulas.md) that every proposed alloy must meet.

    Examples are `"Al + 2*V <= 30"`, `"Co = Ni"` and `"CE <= 0.45"`.
    """
    scatter: dict[Name, Annotated[Number, Field(ge=0)]] = Field({})
    """The standard deviation of a heat about its aim, by element or numeric process variable.

    An example is `{ Mg = 0.04, ageing = 3 }`. Amounts are in the unit of the space. The search then
    prefers alloys that are [robust](../how-to/qualify.md) against this scatter.
    """
    prices: dict[Element, Rate] = Field({})
    """The price of a kg of each pure element, such as `{ Al = 2.5 }`. It gives `cost`."""
    co2: dict[Element, Rate] = Field({})
    """The kg of CO₂ for a kg of each pure element. It gives the quantity `co2`."""
    stock: dict[Element, Annotated[Number, Field(ge=0)]] = Field({})
    """The most grams of each element that one batch may use, such as `{ Re = 15 }`."""

    def model_post_init(self, context: Any) -> None:
        """Fills in the elements and the unit from the fixed alloys."""
        if not self.alloy:
            return
        elements = [*self.elements]
        for alloy in self.fixed:
            weights = in_unit(alloy.composition, Unit.WEIGHT)
            elements += sorted(weights, key=weights.__getitem__, reverse=True)
        self.__dict__["elements"] = tuple(dict.fromkeys(elements))
        first = self.fixed[0].grade.formula if self.fixed[0].grade else self.alloy[0]
        if not self.unit and re.search(r"(wt|mass)\W*%", first, re.IGNORECASE):
            self.__dict__["unit"] = Unit.WEIGHT

    @cached_property
    def fixed(self) -> list[WrittenAlloy]:
        """The fixed alloys that `alloy` names; empty for a grid or a pool."""

        def as_formula(text: str) -> Composition:
            is_bare = self.unit and "%" not in text and text not in SYMBOLS
            return parse_formula(f"{text} {self.unit}" if is_bare else text)

        with at("alloy"):
            return [read_alloy(written, as_formula) for written in self.alloy]

    @cached_property
    def _fixed_names(self) -> dict[str, Composition]:
        """By grade name, the composition of each grade in `alloy`.

        A grade is left out if `read` would give another composition for its name.
        """
        named = {fixed.grade.name: fixed.composition for fixed in self.fixed if fixed.grade}
        return {
            name: alloy
            for name, alloy in named.items()
            if self.composition_of(name, False) == alloy
        }

    @property
    def shown_unit(self) -> Unit:
        """The unit of the campaign's amounts: the stated one, or else at%."""
        return self.unit or Unit.ATOMIC

    @property
    def by_weight(self) -> bool:
        """Whether the campaign's amounts are in wt%."""
        return self.unit == Unit.WEIGHT

    @cached_property
    def base(self) -> str | None:
        """The element that makes up the rest, whether stated or inferred; None if none does."""
        if self.alloy:
            bases = {base_of(self.amounts(alloy.composition)) for alloy in self.fixed}
            return self.balance or (bases.pop() if len(bases) == 1 else None)
        if self.balance or self.pool:
            return self.balance
        family, unit = self.named_family, self.shown_unit
        if family and (named := base_in(family, self.elements, self._stated, unit)):
            return named
        if not self._has_solutes:
            return None
        stepped = self.step if isinstance(self.step, dict) else {}
        starts_as_steel = self.elements[0] == "C" or (
            self.elements[0] == "Cr" and not are_all_principal(self.elements)
        )

        def precedence(name: str) -> tuple[float, bool, float, bool]:
            low, high = self.bounds.get(name, (0, 100))
            return high, name not in stepped, low, starts_as_steel and name == "Fe"

        return max(self.elements, key=precedence)

    @property
    def _has_solutes(self) -> bool:
        """Whether a spec without `balance` is still to be searched as a base metal with solutes.

        The docstring of the class lists the cases.
        """
        if isinstance(self.step, dict):
            return True
        unbounded = [name for name in self.elements if name not in self.bounds]
        if self.step:
            is_open = len(unbounded) > 1 and not (self.family or self.constraints)
            is_fine = self.by_weight and self.step <= _FINE_STEP
            return is_open and is_fine and not are_all_principal(self.elements)
        if self.by_weight:
            return True
        if family := self.named_family:
            ranges = (usual_range(family.systems[0], name, self.shown_unit) for name in unbounded)
            return any(high < DEFAULT_STEP for _, high in ranges)
        # An analysis of a steel starts with carbon, before or after the iron.
        is_steel = "Fe" in unbounded and "C" in unbounded and "C" in self.elements[:2]
        return is_steel and not self.has_no_family

    @property
    def _stated(self) -> dict[str, Range]:
        """The range of each element that the bounds or the constraints give."""
        return ranges_in(self.constraints, self.elements) | self.bounds

    @property
    def goals(self) -> tuple[str, ...]:
        """The objectives' names, formulas and constraints that `with_goals` stored, as texts.

        Words in them, such as `pitting`, help to find the family.
        """
        return tuple(self.__dict__.get("_goals", ()))

    def with_goals(self, goals: Sequence[str]) -> "SpaceSpec":
        """A copy of the space with these texts as its `goals`, which help to find its family."""
        keys = {key: getattr(self, key) for key in SpaceSpec.model_fields}
        space = SpaceSpec.model_construct(self.model_fields_set, **keys)
        space.__dict__["_goals"] = tuple(goals)
        return space

    @cached_property
    def named_family(self) -> Family | None:
        """The family that the `family` key names; None if it is absent or "none"."""
        return family_named(self.family) if self.family and not self.has_no_family else None

    @property
    def has_no_family(self) -> bool:
        """Whether the spec says `family = "none"`."""
        return (self.family or "").casefold() == "none"

    @cached_property
    def system(self) -> System | None:
        """The alloy system that the grid or the fixed alloys lie in; None for a pool."""
        if self.pool or self.has_no_family:
            return None
        family = self.named_family
        if self.alloy:
            systems = {
                alloy.grade.system
                if alloy.grade and not family
                else system_of_alloy(alloy.composition, family)
                for alloy in self.fixed
            }
            return systems.pop() if len(systems) == 1 else None
        base = None if self._is_concentrated or (family and not family.bases) else self.base
        unit = self.shown_unit
        return system_of_elements(base, self.elements, self._stated, unit, family, self.goals)

    @property
    def _is_concentrated(self) -> bool:
        """Whether the space has only high-entropy elements, and no balance, family or bounds.

        In wt% such a space has a base, but that only makes up the sum.
        """
        is_open = not (self.balance or self.named_family or self.bounds)
        return is_open and are_all_principal(self.elements)

    @property
    def default_system(self) -> System | None:
        """The alloy system that gives the default bounds and rules, if one does.

        A system without a base metal gives them only if the spec names its family.
        """
        return self.system if self.system and (self.system.base or self.family) else None

    def usual_range(self, name: str) -> Range:
        """The element's range in the family, in the space's unit, whatever the spec says."""
        return usual_range(self.default_system, name, self.shown_unit, self.elements)

    @cached_property
    def usual_bounds(self) -> dict[str, Range]:
        """The default range of each element that has no bounds. These shape only the search."""
        is_based = self.base and not (self.pool or self.has_no_family or self._is_concentrated)
        if self.alloy or not (self.default_system or is_based):
            return {}
        constrained, bounds = ranges_in(self.constraints, self.elements), {}
        # The balance of a high-entropy alloy has a range like any other element.
        free = self.base if not self.default_system or self.default_system.base else None
        for name in (n for n in self.elements if n != free and n not in self.bounds):
            ends = merged_range(self.usual_range(name), constrained.get(name))
            step = self.step.get(name) if isinstance(self.step, dict) else self.step
            step = step or (None if self.base else DEFAULT_STEP)
            bounds[name] = around_steps(ends, step) if step else ends
        return bounds

    @property
    def guessed(self) -> list[str]:
        """The elements whose default range is a guess, because no family gives one."""
        return [
            name
            for name in self.usual_bounds
            if not (self.default_system and name in self.default_system.ranges)
        ]

    @cached_property
    def steps(self) -> dict[str, float]:
        """The grid's step for each element but the base; empty for a pool or fixed alloys."""
        if self.pool or self.alloy:
            return {}
        solutes = [name for name in self.elements if name != self.base]
        if not (self.base and (self.step is None or isinstance(self.step, dict))):
            return dict.fromkeys(
                solutes, self.step if isinstance(self.step, float) else DEFAULT_STEP
            )
        # With one or two solutes, ten steps in a family's narrow range are soon used up.
        fewest = dict.fromkeys(
            self.usual_bounds, {1: 40, 2: 20}.get(len(solutes), _STEPS_IN_BOUNDS)
        )
        steps = {
            name: round_step(
                *self.bounds_of(name), fewest.get(name, _STEPS_IN_BOUNDS), DEFAULT_STEP
            )
            for name in solutes
        }
        usual = self.default_system.space.get("step") if self.default_system else None
        if isinstance(usual, dict):
            steps |= {name: size for name, size in usual.items() if name in self.usual_bounds}
        return {name: (self.step or {}).get(name, step) for name, step in steps.items()}

    @property
    def stated_steps(self) -> dict[str, float]:
        """The step of each element, except steps that follow from a family's ranges.

        Those may differ between releases.
        """
        if self.step and not isinstance(self.step, dict):
            return dict(self.steps)
        given = self.step if isinstance(self.step, dict) else {}
        return {
            name: step
            for name, step in self.steps.items()
            if name in given or name not in self.usual_bounds
        }

    @property
    def element_counts(self) -> tuple[int, int]:
        """The fewest and the most elements that an alloy may have."""
        most = min(self.max_elements or len(self.elements), len(self.elements))
        return self.min_elements or min(most, 1 if self.pool or self.alloy else 2), most

    def bounds_of(self, name: str) -> tuple[float, float]:
        """An element's lowest and highest amount, stated or by default, in the space's unit."""
        if self.alloy:
            amounts = [self.amounts(alloy.composition).get(name, 0.0) for alloy in self.fixed]
            return min(amounts), max(amounts)
        return self.bounds.get(name) or self.usual_bounds.get(name, (0, 100))

    def amounts(self, composition: Composition) -> dict[str, float]:
        """A composition's amount of each element, in the space's unit."""
        return in_unit(composition, self.shown_unit)

    def formula(self, composition: Composition, names: bool = True) -> str:
        """A composition as text: `Al10Co30Ni60` in at%, or `Ni-14Cr-4.5Al` in wt%.

        `read` reads it back. With `names`, a grade that `alloy` names is given by its name.
        """
        for name, alloy in self._fixed_names.items():
            if names and composition and largest_gap(composition, alloy) < _SAME_AMOUNT:
                return name
        if not (self.by_weight and composition):
            return formula(composition, self.elements)
        return hyphenated(self.amounts(composition), self.elements, self.base)

    def label(self, candidate: Candidate) -> str:
        """A candidate as text: its formula, and then each setting of its treatment."""
        settings = (f"{name} {setting(value)}" for name, value in candidate.treatment.items())
        return ", ".join([self.formula(candidate.composition), *settings])

    def composition_of(self, written: str, ratios: bool = True) -> Composition:
        """The composition of a formula or a grade, which may hold only this space's elements."""
        return self.read(written, ratios).composition

    def read(self, written: str, ratios: bool = True, tramps: bool = False) -> WrittenAlloy:
        """The composition, grade and temper that a formula or a grade's name gives.

        With `ratios`, a text that can be read as a formula of the space's elements is read so, even
        if it also names a grade. That keeps the meaning of texts in a spec that was already
        accepted. An alloy with elements outside the space is refused, unless `tramps` is true.
        """
        unit = self.unit if "%" not in written and written.strip() not in self.elements else None

        def as_formula(text: str) -> Composition:
            return parse_formula(f"{text} {unit}" if unit else text, ratios and not unit)

        with suppress(Refusal):
            # It is a formula whatever the grades are, and `status` need not wait for their list.
            if tramps and _HYPHENATED.fullmatch(written):
                return WrittenAlloy(as_formula(written))
            if ratios and (composition := as_formula(written)).keys() <= {*self.elements}:
                named = find_grade(written)
                is_the_grade = named and named[0].composition == composition
                return WrittenAlloy(composition, named[0] if named and is_the_grade else None)
        alloy = read_alloy(written, as_formula)
        if not tramps:
            self.check_elements(alloy.composition, alloy.grade)
        return alloy

    def same(self, a: Floats, b: Floats, leeways: Floats, elements: Sequence[str]) -> Bools:
        """Whether `a` and `b` are the same alloy, allowing for rounding and the grid's steps.

        The amounts and their `leeways` are in at%: (..., elements) -> (...).
        """
        if not self.steps:
            return same_alloys(a, b, leeways)
        steps = np.array([self.steps.get(name, np.inf) for name in elements])
        if self.by_weight:
            shown = percent_in(a / 100, elements, Unit.WEIGHT)
            steps = steps * np.divide(a, shown, out=np.ones_like(a), where=shown > 0)
        return same_alloys(a, b, leeways, steps)

    def check_quantity(self, name: str) -> None:
        """Refuses a name that is no computed quantity, or that the elements lack the data for."""
        if name not in QUANTITIES:
            raise Refusal(f'"{name}" is not a computed quantity.{nearest(name, QUANTITIES)}')
        equiatomic = normalised(dict.fromkeys(self.elements, 1))
        quantity(name, as_fractions([equiatomic], self.elements), self.elements)

    def check_elements(self, composition: Mapping[str, float], grade: Grade | None = None) -> None:
        """Refuses a composition that has an element outside the space."""
        foreign = [name for name in composition if name not in self.elements]
        if foreign and self.alloy:
            raise Refusal(
                f"{grade.name if grade else 'the alloy'} contains {', '.join(foreign)}, and this "
                f"campaign is about {' and '.join(self.alloy)}. To propose it too, add it to a "
                "list under [space] alloy. Only to record it, add its elements to elements there."
            )
        if foreign and grade:
            never = ", ".join(f"{name} = [0, 0]" for name in foreign)
            raise Refusal(
                f"{grade.name} is {grade.formula}, and [space] elements lacks "
                f"{', '.join(foreign)}. Add that there (with bounds = {{ {never} }} if it is never "
                "to be proposed), or write the composition that you mean in place of the name."
            )
        if foreign:
            raise Refusal(
                f"the alloy contains {foreign[0]}, which is not in [space] elements. Add it there "
                f"(with bounds = {{ {foreign[0]} = [0, 0] }} if it is never to be proposed)."
            )

    def _check(self) -> None:
        if not self.alloy and len(self.elements) < 2:
            raise Refusal('give at least two elements, or one fixed alloy, as in alloy = "IN718".')
        for key in ("pool", "step", "bounds", "min_elements", "max_elements"):
            if self.alloy and getattr(self, key):
                raise Refusal(f"alloy fixes the composition, so leave out {key}.")
        if twice := [name for name in self.elements if self.elements.count(name) > 1]:
            raise Refusal(f"elements lists {twice[0]} twice.")
        if self.step and self.pool:
            raise Refusal("give step or pool, not both.")
        stepped = self.step if isinstance(self.step, dict) else {}
        by_element: dict[str, Mapping[str, object]]
        by_element = {"bounds": self.bounds, "step": stepped, "stock": self.stock}
        for key, names in (*by_element.items(), ("balance", [self.balance])):
            if foreign := [name for name in names if name and name not in self.elements]:
                raise Refusal(f"{key} names {foreign[0]}, which is not in elements.")
        if (family := self.named_family) and not (self.pool or self.alloy or self.system):
            bases = " or ".join(family.bases)
            raise Refusal(f"the family {family.name} needs {bases} in elements, as the balance.")
        if self.balance in stepped:
            raise Refusal(f"{self.balance} is the balance, so it has no step of its own.")
        step_count = 100 / self.step if isinstance(self.step, float) and not self.base else 1
        if abs(step_count - round(step_count)) > 1e-6:
            raise Refusal(
                f"step {self.step} does not divide 100; try 1, 2, 2.5, 4 or 5, or name a balance."
            )
        for name, (low, high) in self.bounds.items():
            if low > high:
                raise Refusal(f"bounds for {name} must be [lowest, highest].")
        if (self.min_elements or 1) > min(self.max_elements or 99, len(self.elements)):
            raise Refusal("min_elements is above max_elements or the number of elements.")
