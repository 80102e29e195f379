"""[space]: which alloys the lab can make, and the unit in which it speaks of them."""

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
from alloyloop.domain.spec.open_bounds import around_steps, giving_way, ranges_in
from alloyloop.domain.spec.sections import (
    Count,
    Element,
    Formula,
    Name,
    Number,
    Percent,
    Rate,
    Section,
)
from alloyloop.domain.spec.steps import FINEST_STEP, round_step

DEFAULT_STEP = 5.0
_STEPS_IN_BOUNDS = 10
"""A step that the spec leaves open cuts an element's bounds into at least this many."""
_FINE_STEP = 1.0
"""In wt%: a step up to this is meant for solutes, and not for a map of all mixtures."""
_HYPHENATED = re.compile(r"[A-Z][a-z]?(-\d{1,2}(\.\d+)?[A-Z][a-z]?)+")
_SAME = 1e-4
"""In at%: more than the record's rounding moves an amount."""


def _unit(written: Any) -> Any:
    if not isinstance(written, str):
        return written
    return re.sub(r"[\s.]", "", written.lower()).replace("mass", "wt").replace("weight", "wt")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Step = Annotated[Number, Field(ge=FINEST_STEP, le=50)]


class SpaceSpec(Section):
    elements: tuple[Element, ...] = ()
    alloy: Annotated[tuple[Name, ...], BeforeValidator(_listed)] = Field((), max_length=100)
    """In place of a range of compositions: the only alloys to make, by grade or formula."""
    unit: Annotated[Unit, BeforeValidator(_unit)] | None = None
    balance: Element | None = None
    family: Name | None = None
    step: Step | dict[Element, Step] | None = None
    pool: Name | None = None
    min_elements: Count | None = None
    max_elements: Count | None = None
    bounds: dict[Element, tuple[Percent, Percent]] = Field({})
    constraints: tuple[Formula, ...] = ()
    scatter: dict[Name, Annotated[Number, Field(ge=0)]] = Field({})
    """The standard deviation of a heat about its aim, by element or numeric process variable."""
    prices: dict[Element, Rate] = Field({})
    co2: dict[Element, Rate] = Field({})
    stock: dict[Element, Annotated[Number, Field(ge=0)]] = Field({})
    """The most grams that one batch may use."""

    def model_post_init(self, context: Any) -> None:
        """Fixed alloys give the elements and the unit that the spec leaves out."""
        if not self.alloy:
            return
        amounts = [in_unit(one.composition, Unit.WEIGHT) for one in self.fixed]
        own = (name for one in amounts for name in sorted(one, key=lambda name: -one[name]))
        self.__dict__["elements"] = tuple(dict.fromkeys([*self.elements, *own]))
        first = self.fixed[0].grade.formula if self.fixed[0].grade else self.alloy[0]
        if not self.unit and re.search(r"(wt|mass)\W*%", first, re.IGNORECASE):
            self.__dict__["unit"] = Unit.WEIGHT

    @cached_property
    def fixed(self) -> list[WrittenAlloy]:
        """What `alloy` names."""

        def as_formula(text: str) -> Composition:
            is_bare = self.unit and "%" not in text and text not in SYMBOLS
            return parse_formula(f"{text} {self.unit}" if is_bare else text)

        with at("alloy"):
            return [read_alloy(written, as_formula) for written in self.alloy]

    @cached_property
    def _fixed_names(self) -> dict[str, Composition]:
        """The grades among them, by each name that reads back as that grade."""
        named = {one.grade.name: one.composition for one in self.fixed if one.grade}
        return {n: alloy for n, alloy in named.items() if self.composition_of(n, False) == alloy}

    @property
    def shown_unit(self) -> Unit:
        return self.unit or Unit.ATOMIC

    @property
    def by_weight(self) -> bool:
        return self.unit == Unit.WEIGHT

    @cached_property
    def base(self) -> str | None:
        """The element that makes up the rest; None on a grid with one step for all, or a pool."""
        if self.alloy:
            found = {base_of(self.amounts(one.composition)) for one in self.fixed}
            return self.balance or (found.pop() if len(found) == 1 else None)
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

        def claim(name: str) -> tuple[float, bool, float, bool]:
            low, high = self.bounds.get(name, (0, 100))
            return high, name not in stepped, low, starts_as_steel and name == "Fe"

        return max(self.elements, key=claim)

    @property
    def _has_solutes(self) -> bool:
        """Whether a spec that names no balance still means one base metal, with finer steps."""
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
        return ranges_in(self.constraints, self.elements) | self.bounds

    @property
    def goals(self) -> tuple[str, ...]:
        """The campaign's objectives and formulas, whose words may point to a family."""
        return tuple(self.__dict__.get("_goals", ()))

    def with_goals(self, goals: Sequence[str]) -> "SpaceSpec":
        """The same space, as part of a campaign with these objectives."""
        own = {key: getattr(self, key) for key in SpaceSpec.model_fields}
        space = SpaceSpec.model_construct(self.model_fields_set, **own)
        space.__dict__["_goals"] = tuple(goals)
        return space

    @cached_property
    def named_family(self) -> Family | None:
        """The family that the spec names."""
        return family_named(self.family) if self.family and not self.has_no_family else None

    @property
    def has_no_family(self) -> bool:
        return (self.family or "").casefold() == "none"

    @cached_property
    def system(self) -> System | None:
        """The system of a family that a grid lies in. A pool has none."""
        if self.pool or self.has_no_family:
            return None
        family = self.named_family
        if self.alloy:
            systems = {
                one.grade.system
                if one.grade and not family
                else system_of_alloy(one.composition, family)
                for one in self.fixed
            }
            return systems.pop() if len(systems) == 1 else None
        base = None if self._is_concentrated or (family and not family.bases) else self.base
        unit = self.shown_unit
        return system_of_elements(base, self.elements, self._stated, unit, family, self.goals)

    @property
    def _is_concentrated(self) -> bool:
        """Whether it is a high-entropy space in wt%, whose base only makes up the sum."""
        is_open = not (self.balance or self.named_family or self.bounds)
        return is_open and are_all_principal(self.elements)

    @property
    def guide(self) -> System | None:
        """The system that completes the spec. One without a base metal does so only if named."""
        return self.system if self.system and (self.system.base or self.family) else None

    def usual_range(self, name: str) -> Range:
        """The element's range in the family, in the space's unit, whatever the spec says."""
        return usual_range(self.guide, name, self.shown_unit, self.elements)

    @cached_property
    def usual_bounds(self) -> dict[str, Range]:
        """For the elements that the spec leaves without bounds. They shape only the search."""
        is_based = self.base and not (self.pool or self.has_no_family or self._is_concentrated)
        if self.alloy or not (self.guide or is_based):
            return {}
        constrained, found = ranges_in(self.constraints, self.elements), {}
        # The balance of a high-entropy alloy has a range like any other element.
        free = self.base if not self.guide or self.guide.base else None
        for name in (n for n in self.elements if n != free and n not in self.bounds):
            ends = giving_way(self.usual_range(name), constrained.get(name))
            step = self.step.get(name) if isinstance(self.step, dict) else self.step
            step = step or (None if self.base else DEFAULT_STEP)
            found[name] = around_steps(ends, step) if step else ends
        return found

    @property
    def guessed(self) -> list[str]:
        """The elements in `usual_bounds` of which no family gives a range."""
        return [n for n in self.usual_bounds if not (self.guide and n in self.guide.ranges)]

    @cached_property
    def steps(self) -> dict[str, float]:
        """Of each element but the base. A pool has none, and nor have fixed alloys."""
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
        found = {
            name: round_step(
                *self.bounds_of(name), fewest.get(name, _STEPS_IN_BOUNDS), DEFAULT_STEP
            )
            for name in solutes
        }
        usual = self.guide.space.get("step") if self.guide else None
        if isinstance(usual, dict):
            found |= {name: x for name, x in usual.items() if name in self.usual_bounds}
        return {name: (self.step or {}).get(name, step) for name, step in found.items()}

    @property
    def stated_steps(self) -> dict[str, float]:
        """Without those that follow from a family's ranges, which differ between releases."""
        given = self.step if isinstance(self.step, dict) else self.steps if self.step else ()
        return {n: x for n, x in self.steps.items() if n in given or n not in self.usual_bounds}

    @property
    def element_counts(self) -> tuple[int, int]:
        most = min(self.max_elements or len(self.elements), len(self.elements))
        return self.min_elements or min(most, 1 if self.pool or self.alloy else 2), most

    def bounds_of(self, name: str) -> tuple[float, float]:
        if self.alloy:
            amounts = [self.amounts(one.composition).get(name, 0.0) for one in self.fixed]
            return min(amounts), max(amounts)
        return self.bounds.get(name) or self.usual_bounds.get(name, (0, 100))

    def amounts(self, composition: Composition) -> dict[str, float]:
        """In the space's unit."""
        return in_unit(composition, self.shown_unit)

    def formula(self, composition: Composition, names: bool = True) -> str:
        """`Al10Co30Ni60` in at%, `Ni-14Cr-4.5Al` in wt%. `read` reads it back.

        With `names`, a grade that `alloy` names is given by its name.
        """
        for name, alloy in self._fixed_names.items():
            if names and composition and largest_gap(composition, alloy) < _SAME:
                return name
        if not (self.by_weight and composition):
            return formula(composition, self.elements)
        return hyphenated(self.amounts(composition), self.elements, self.base)

    def label(self, candidate: Candidate) -> str:
        settings = (f"{name} {setting(value)}" for name, value in candidate.treatment.items())
        return ", ".join([self.formula(candidate.composition), *settings])

    def composition_of(self, written: str, ratios: bool = True) -> Composition:
        """The composition of a formula or a grade, which may hold only this space's elements."""
        return self.read(written, ratios).composition

    def read(self, written: str, ratios: bool = True, tramps: bool = False) -> WrittenAlloy:
        """With `ratios`, for what a spec has already been accepted with, whatever can be read as
        a formula is one. With `tramps`, it may hold other elements."""
        unit = self.unit if "%" not in written and written.strip() not in self.elements else None

        def as_formula(text: str) -> Composition:
            return parse_formula(f"{text} {unit}" if unit else text, ratios and not unit)

        with suppress(Refusal):
            # It is a formula whatever the grades are, and `status` need not wait for their list.
            if tramps and _HYPHENATED.fullmatch(written):
                return WrittenAlloy(as_formula(written))
            if ratios and (composition := as_formula(written)).keys() <= {*self.elements}:
                found = find_grade(written)
                is_the_grade = found and found[0].composition == composition
                return WrittenAlloy(composition, found[0] if found and is_the_grade else None)
        alloy = read_alloy(written, as_formula)
        if not tramps:
            self.check_elements(alloy.composition, alloy.grade)
        return alloy

    def same(self, a: Floats, b: Floats, leeways: Floats, elements: Sequence[str]) -> Bools:
        """Whether they are one alloy: at% and leeways, (..., elements) -> (...)."""
        if not self.steps:
            return same_alloys(a, b, leeways)
        steps = np.array([self.steps.get(name, np.inf) for name in elements])
        if self.by_weight:
            shown = percent_in(a / 100, elements, Unit.WEIGHT)
            steps = steps * np.divide(a, shown, out=np.ones_like(a), where=shown > 0)
        return same_alloys(a, b, leeways, steps)

    def check_quantity(self, name: str) -> None:
        if name not in QUANTITIES:
            raise Refusal(f'"{name}" is not a computed quantity.{nearest(name, QUANTITIES)}')
        even = normalised(dict.fromkeys(self.elements, 1))
        quantity(name, as_fractions([even], self.elements), self.elements)

    def check_elements(self, composition: Mapping[str, float], grade: Grade | None = None) -> None:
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
        for key in ("pool", "step", "bounds", "min_elements", "max_elements") if self.alloy else ():
            if getattr(self, key):
                raise Refusal(f"alloy fixes the composition, so leave out {key}.")
        if twice := [name for name in self.elements if self.elements.count(name) > 1]:
            raise Refusal(f"elements lists {twice[0]} twice.")
        if self.step and self.pool:
            raise Refusal("give step or pool, not both.")
        stepped = self.step if isinstance(self.step, dict) else {}
        naming: dict[str, Mapping[str, object]]
        naming = {"bounds": self.bounds, "step": stepped, "stock": self.stock}
        for key, names in (*naming.items(), ("balance", [self.balance])):
            if foreign := [name for name in names if name and name not in self.elements]:
                raise Refusal(f"{key} names {foreign[0]}, which is not in elements.")
        if (family := self.named_family) and not (self.pool or self.alloy or self.system):
            bases = " or ".join(family.bases)
            raise Refusal(f"the family {family.name} needs {bases} in elements, as the balance.")
        if self.balance in stepped:
            raise Refusal(f"{self.balance} is the balance, so it has no step of its own.")
        whole = 100 / self.step if isinstance(self.step, float) and not self.base else 1
        if abs(whole - round(whole)) > 1e-6:
            raise Refusal(
                f"step {self.step} does not divide 100; try 1, 2, 2.5, 4 or 5, or name a balance."
            )
        for name, (low, high) in self.bounds.items():
            if low > high:
                raise Refusal(f"bounds for {name} must be [lowest, highest].")
        if (self.min_elements or 1) > min(self.max_elements or 99, len(self.elements)):
            raise Refusal("min_elements is above max_elements or the number of elements.")
