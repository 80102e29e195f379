"""A family's rules as constraints of one campaign: in its elements, its unit and its variables.

Your spec always overrides a default. `init`, the first `step` and `status` name every range that is
a guess.

- An element's range applies if the spec has no bounds for it. The range is widened if your step,
  your constraints or the bounds of the base leave no alloy in it.
- A rule applies if it names an element without bounds, and if the spec has the treatments that it
  names. An element that the spec does not list counts as 0.
- A rule is dropped if it leaves almost no alloy, or leaves an element only one amount.
- A rule is also dropped if it cuts more than a fifth from an end of a range that you state. So if
  you list an austenitising temperature of 760 °C, that may be proposed for any steel.
- No furnace step may be above the solidus, unless one of your upper bounds is above 1.5 times the
  usual one.
- Ageing must be below the solution treatment, if the spec has both temperatures.
- Each of these two furnace rules is dropped if it leaves almost no alloy. It is also dropped if a
  constraint of yours names exactly its temperatures, with or without amounts.

Ranges and rules are converted if the space has another unit than the system. Treatments are found
by [their names or their `quantity`](laws.md#treatments).
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import SymbolKind, evaluate, names
from alloyloop.domain.knowledge.families import System
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.constraints import Constraint, parse_constraint
from alloyloop.domain.spec.known_settings import USUAL_STEPS, stated_settings

_FURNACE_STEPS = ("solution", "annealing", "hot_work", "ageing", "tempering")
_AGEING = "if(solution_temperature > 40, ageing_temperature - solution_temperature, -1) < 0"
"""The rule that ageing is below the solution treatment. One at 40 °C or less counts as skipped."""
_SOLIDUS_REACH = 1.5
"""A system's solidus holds for amounts up to this multiple of its ranges."""
_ELEMENT = r"\b[A-Z][a-z]?\b"
_TERM = re.compile(rf"( [+-] )?(?:[\d.]+\*)?({_ELEMENT})(?:\*({_ELEMENT}))?(?:/[\d.]+)?")


@dataclass(frozen=True)
class FamilyRule:
    """A family's rule, with its reason, its text in the campaign's terms and its inequalities."""

    reason: str
    text: str
    parts: list[Constraint]

    def names(self, *kinds: SymbolKind) -> set[str]:
        """The names of the rule's symbols of these kinds."""
        return {name for part in self.parts for kind in kinds for name in part.names(kind)}


def usual_rules(spec: Spec) -> list[FamilyRule]:
    """The default rules of the space's alloy system, rewritten in the spec's own names.

    A rule that cannot be stated with the spec's elements and process variables is left out.
    """
    system = spec.space.default_system
    return list(_translated(spec, system, dict(system.rules))) if system else []


def furnace_limits(spec: Spec) -> list[FamilyRule]:
    """The rules that nothing melts in a furnace, and that ageing is below the solution treatment.

    A rule is left out if the spec has its own constraint on exactly those temperatures.
    """
    space, system = spec.space, spec.space.default_system
    if not (system and spec.process):
        return []
    rules = {"ageing is below the solution treatment": _AGEING}
    solutes = (name for name in space.bounds if name != space.base)
    if system.solidus and all(
        space.bounds_of(name)[1] <= _SOLIDUS_REACH * space.usual_range(name)[1] for name in solutes
    ):
        for step in _FURNACE_STEPS:
            reason = f"the {step.replace('_', ' ')} temperature is below the solidus"
            rules[reason] = f"{step}_temperature <= {system.solidus}"
    constrained = [{*constraint.names(SymbolKind.VARIABLE)} for constraint in spec.constraints]
    return [
        rule
        for rule in _translated(spec, system, rules)
        if rule.names(SymbolKind.VARIABLE) not in constrained
    ]


def _translated(spec: Spec, system: System, rules: dict[str, str]) -> Iterator[FamilyRule]:
    """Yields each rule, rewritten with the spec's elements, unit and process variables.

    `rules` maps each rule's reason to its text. A rule is left out if it needs a treatment that the
    spec lacks, or if no symbol is left in it.
    """
    variables = _variables(spec)
    for reason, rule in rules.items():
        with suppress(KeyError, Refusal):
            text = _in_elements(rule, spec, system.unit)
            text = re.sub(r"\w+_temperature", lambda name: variables[name[0]], text)
            parts = parse_constraint(text, spec.scope)
            if any(part.symbols for part in parts):
                yield FamilyRule(reason, text, parts)


def _in_elements(rule: str, spec: Spec, unit: Unit) -> str:
    """The rule's text without the terms of absent elements, and with amounts in the rule's unit."""
    space = spec.space
    present = {name for name in space.elements if space.bounds_of(name)[1]}

    def term(match: re.Match[str]) -> str:
        if any(name in SYMBOLS and name not in present for name in match.groups()[1:]):
            return "" if match[1] else "0"
        return match[0]

    def converted(match: re.Match[str]) -> str:
        return f"{unit[:2]}({match[0]})" if match[0] in present else match[0]

    text = re.sub(r"(?<![\w.])0 \+ ", "", _TERM.sub(term, rule))
    return text if unit == space.shown_unit else re.sub(_ELEMENT, converted, text)


def _variables(spec: Spec) -> dict[str, str]:
    """For each setting like `ageing_temperature`, a formula text of its process variable, in °C."""
    formulas = {}
    step = USUAL_STEPS.get(spec.space.base or "", "")
    for setting, formula in stated_settings(spec.process, {}, step).items():
        if setting.endswith("_temperature") and (used := names(formula, SymbolKind.VARIABLE)):
            name = used[0] if used[0].isidentifier() else f"'{used[0]}'"
            first, second = evaluate(formula, lambda _: np.array([1000.0, 2000.0]), 2)
            slope, offset = (second - first) / 1000, 2 * first - second
            is_celsius = np.allclose([slope, offset], [1, 0])
            formulas[setting] = name if is_celsius else f"({slope:g}*{name} {offset:+g})"
    if "solution_temperature" in formulas:
        formulas["austenitising_temperature"] = formulas["solution_temperature"]
    return formulas
