"""A shipped law in the terms of one campaign: its elements, its unit and its process variables."""

from collections.abc import Sequence
from functools import cache

from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.parser import parse
from alloyloop.domain.expressions.tree import OR_ELSE, Expression, Symbol, SymbolKind, call
from alloyloop.domain.knowledge.laws import Law, laws
from alloyloop.domain.spec.known_settings import USUAL_STEPS, stated_settings, with_implied_settings
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.space import SpaceSpec


def amount(space: SpaceSpec, element: str, unit: str) -> Expression:
    """An expression for an element's amount in "at%" or "wt%"; 0 if the space lacks the element."""
    if element not in space.elements:
        return 0.0
    return Symbol(SymbolKind.AMOUNT if unit == space.shown_unit else SymbolKind.CONVERTED, element)


def bound_law(law: Law, space: SpaceSpec, process: Sequence[Variable]) -> Expression:
    """A law's formula, in the amounts and process variables of one campaign.

    Refuses a law that needs a treatment which the campaign does not state.
    """
    settings = with_implied_settings(
        stated_settings(process, {}, USUAL_STEPS.get(space.base or "", ""))
    )

    for name in (*law.needs, *(laws()[law.range_of].needs if law.range_of else ())):
        if name not in settings:
            raise Refusal(
                f"the law {law.name} needs the {name.replace('_', ' ')}. Add it under [[process]], "
                f'or write quantity = "{name}" in the variable that gives it.'
            )

    def meaning(name: str, unit: str) -> Expression:
        if name in law.parts:
            return formula(law.parts[name])
        if name in law.defaults:
            return setting(name)
        if name in laws():
            return bound_law(laws()[name], space, process)
        if name in QUANTITIES:
            return Symbol(SymbolKind.QUANTITY, name)
        amounts = [
            amount(space, element, unit) for element in law.elements_meant(name, space.elements)
        ]
        return amounts[0] if len(amounts) == 1 else call("+", 0.0, *amounts)

    @cache
    def formula(text: str) -> Expression:
        return law.bound(parse(text), meaning)

    def setting(name: str) -> Expression:
        default = formula(str(law.defaults[name]))
        return call(OR_ELSE, settings[name], default) if name in settings else default

    return formula(law.formula)
