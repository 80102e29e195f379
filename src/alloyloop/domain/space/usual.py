"""The spec that a grid is searched by: the user's own, completed from the family.

Only the search sees it. What is recorded, ranked and verified is held to the user's spec alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import SymbolKind
from alloyloop.domain.knowledge.families import Range
from alloyloop.domain.space.candidates import Candidates, code_of
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.family_rules import FamilyRule, furnace_limits, usual_rules
from alloyloop.domain.spec.space import SpaceSpec

_AMOUNTS = SymbolKind.AMOUNT, SymbolKind.CONVERTED
# These were chosen by judgement.
_FEWEST_LEFT = 12
"""A rule contradicts the spec if it leaves fewer alloys than this of a sample of the space."""
_REACH = 0.2
"""A rule must leave alloys within this share of each end of a range that the user states."""
_CORNERS = 2000
"""How many random corners of the bounds are tested to see whether a rule can bind."""
_FIRST_WIDENING, _WIDENINGS = 1.4, (2, 4, 16, 10_000)
"""The factors by which the family's upper bounds are raised, in the order of trying."""

Sampler = Callable[[Spec], Candidates]
"""A function that gives candidates from all over a spec's grid, or refuses it as empty."""


@dataclass(frozen=True)
class FamilyDefaults:
    """The bounds and rules that an alloy family adds to a spec."""

    bounds: Mapping[str, Range]
    rules: Sequence[FamilyRule]

    def applied_to(self, spec: Spec) -> Spec:
        """A copy of the spec that states these bounds and rules. Its own bounds take priority."""
        space = spec.space
        stated: dict[str, Any] = {
            "family": "none",
            "bounds": {**self.bounds, **space.bounds},
            "constraints": (*space.constraints, *(rule.text for rule in self.rules)),
        }
        if space.base:
            stated |= {"balance": space.base, "step": space.steps}
        space_keys = {key: getattr(space, key) for key in SpaceSpec.model_fields} | stated
        keys = {key: getattr(spec, key) for key in Spec.model_fields}
        keys["space"] = SpaceSpec.model_construct(**space_keys)
        return Spec.model_construct(**keys)


def defaults_of(spec: Spec, sample: Sampler, own_treatments: bool = False) -> FamilyDefaults | None:
    """The bounds and rules that the family adds without contradicting the spec.

    The result is None if there is nothing to add, or if no bounds leave any alloy. `own_treatments`
    says that the process variables came from the family, so its rules may narrow them.
    """
    left_out, limits = spec.space.usual_bounds.keys(), binding_limits(spec)
    if not (left_out or limits):
        return None
    rules = [r for r in usual_rules(spec) if own_treatments or r.names(*_AMOUNTS) & left_out]
    for bounds in _widening_bounds(spec):
        with suppress(Refusal):
            bounded = FamilyDefaults(bounds, ()).applied_to(spec)
            survey = _Survey(bounded, sample(bounded))
            stated = [*spec.space.bounds, *(v.name for v in spec.process if not own_treatments)]
            kept = [rule for rule in limits if not own_treatments and survey.adopt_limit(rule)]
            return FamilyDefaults(
                bounds, kept + [rule for rule in rules if survey.adopt_rule(rule, stated)]
            )
    return None


def binding_rules(spec: Spec, rules: Sequence[FamilyRule], sample: Sampler) -> list[FamilyRule]:
    """Those of `rules` that exclude a part of the spec's grid, and do not contradict the spec.

    They are tried in order, and `_Survey.adopt_rule` has the conditions.
    """
    survey = _Survey(spec, sample(spec))
    return [rule for rule in rules if survey.adopt_rule(rule, [])]


def binding_limits(spec: Spec) -> list[FamilyRule]:
    """The family's limits on furnace temperatures that the spec's own ranges could break."""
    return [rule for rule in furnace_limits(spec) if _can_bind(rule, spec)]


def _widening_bounds(spec: Spec) -> Iterator[dict[str, Range]]:
    """Yields the family's default bounds, and then wider ones to try if those leave no alloy."""
    space, usual = spec.space, spec.space.usual_bounds
    yield usual
    named = {
        name
        for constraint in spec.constraints
        for kind in _AMOUNTS
        for name in constraint.names(kind)
    }
    if space.base in {*named, *space.bounds} or not space.base:
        named |= {name for name, (_, high) in usual.items() if high >= 1}
    tried = [usual]
    # Each step gives the elements to widen, and the factors of their lower and upper bounds.
    for chosen, lower, upper in [
        (named, 1, _FIRST_WIDENING),
        *((named, 0, factor) for factor in (1, *_WIDENINGS)),
        (usual, 0, 1),
        (usual, 0, 1e4),
    ]:
        wider = usual | {
            name: (lower * low, min(upper * high, 100))
            for name, (low, high) in usual.items()
            if name in chosen
        }
        if wider not in tried:
            tried.append(wider)
            yield wider


class _Survey:
    """A sample of the space, which shrinks as the family's rules are adopted one by one."""

    def __init__(self, spec: Spec, alloys: Candidates) -> None:
        self._spec, self._rules, self._settings = spec, Rules(spec), alloys.settings
        self._amounts = self._rules.amounts(alloys).round(9)
        self._left = np.ones(len(alloys), dtype=bool)
        self._columns = dict(zip(alloys.elements, self._amounts.T, strict=True))
        self._columns |= {v.name: x for v, x in zip(spec.process, alloys.settings.T, strict=True)}

    def adopt_limit(self, limit: FamilyRule) -> bool:
        """Drops the sampled alloys that break a furnace limit, and returns True.

        If too few would be left, it drops none and returns False. The alloys that are left may all
        have one temperature.
        """
        left = self._left & _meets(limit, self._rules, self._amounts, self._settings)
        if self._are_too_few(left):
            return False
        self._left = left
        return True

    def adopt_rule(self, rule: FamilyRule, stated: Sequence[str]) -> bool:
        """Drops the sampled alloys that break a rule if it suits the spec, and returns whether so.

        The rule must exclude some part of the space, and leave enough alloys. It may not reduce an
        amount or setting that varied to one value. For the elements and variables in `stated`, it
        may cut at most the share `_REACH` from each end of the range.
        """
        meets = _meets(rule, self._rules, self._amounts, self._settings)
        if meets.all() and not _can_bind(rule, self._spec):
            return False
        left = self._left & meets
        if self._are_too_few(left):
            return False
        for name in rule.names(*_AMOUNTS, SymbolKind.VARIABLE):
            before, after = self._columns[name][self._left], self._columns[name][left]
            low, high = np.fmin.reduce(before), np.fmax.reduce(before)
            lost = max(np.fmin.reduce(after) - low, high - np.fmax.reduce(after))
            is_frozen = low < high and np.fmin.reduce(after) == np.fmax.reduce(after)
            if is_frozen or (name in stated and lost > _REACH * (high - low)):
                return False
        self._left = left
        return True

    def _are_too_few(self, left: Bools) -> bool:
        """Whether `left` marks under `_FEWEST_LEFT` alloys, and under 1/4 of those kept now."""
        return bool(left.sum() < min(_FEWEST_LEFT, self._left.sum() / 4))


def _meets(rule: FamilyRule, rules: Rules, amounts: Floats, settings: Floats) -> Bools:
    """Whether each alloy meets every part of a family's rule: (alloys,)."""
    return np.sum([rules.excess(part, amounts, settings) for part in rule.parts], axis=0) == 0


def _can_bind(rule: FamilyRule, spec: Spec) -> bool:
    """Whether the rule fails at some corner of the spec's bounds and ranges.

    A sample of the space misses such corners, but a search finds them.
    """
    rules, rng, base = Rules(spec), np.random.default_rng(0), spec.space.base
    ends = [spec.space.bounds_of(name) if name != base else (0, 0) for name in rules.elements]
    for variable in spec.process:
        codes = [code_of(variable, level) for level in variable.proposable]
        ends.append((min(codes), max(codes)))
    corners = np.column_stack([rng.choice(pair, _CORNERS) for pair in ends]).astype(float)
    amounts, settings = np.hsplit(corners, [len(rules.elements)])
    if base:
        amounts[:, rules.elements.index(base)] = 100 - amounts.sum(axis=1)
    return not _meets(rule, rules, amounts, settings).all()
