"""[space] and [[process]]: what the lab can make."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from alloyloop.domain.alloys.composition import as_fractions, normalised
from alloyloop.domain.alloys.descriptors import QUANTITIES, quantity
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.spec.constraints import Constraint, parse_constraint
from alloyloop.domain.spec.sections import Count, Element, Name, Number, Percent, Section
from alloyloop.domain.text import fold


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
