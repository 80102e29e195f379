"""A space's bounds, element counts and constraints."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from alloyloop.domain.alloys.composition import Unit, fractions_of, percent_in
from alloyloop.domain.alloys.descriptors import quantity
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, evaluate, symbols
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.constraints import Constraint
from alloyloop.domain.spec.yard import OF_A_CHARGE

Excesses = Iterator[tuple[str, Floats]]
"""Each rule in words, and how far each candidate is from meeting it."""

FEEDSTOCK = "the limits of the feedstock"
"""How the rules begin that an alloy breaks if it cannot be charged."""
_OF_COMPOSITION = {Kind.AMOUNT, Kind.CONVERTED, Kind.PRESENCE, Kind.QUANTITY}
_ONE_ELEMENT = 10.0
"""In a search for allowed alloys, an element too many or too few weighs as this many percent."""


class Rules:
    """Amounts are in the space's unit, with the elements in alphabetical order."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._space = spec, spec.space
        self.elements = tuple(sorted(spec.space.elements))
        self.on_amounts = [one for one in spec.constraints if one.kinds <= _OF_COMPOSITION]
        self.on_settings = [one for one in spec.constraints if one.kinds == {Kind.VARIABLE}]
        self.on_both = [c for c in spec.constraints if c not in self.on_amounts + self.on_settings]

    def amounts(self, alloys: Candidates) -> Floats:
        return percent_in(alloys.fractions, self.elements, self._space.shown_unit)

    def of_amounts(self, amounts: Floats) -> Excesses:
        for name, (low, high) in sorted(self._space.bounds.items()):
            percent = amounts[:, self.elements.index(name)]
            beyond = np.maximum(low - percent, percent - high)
            yield f"bounds {name} = [{low:g}, {high:g}]", np.where(beyond > 1e-7, beyond, 0)
        if (base := self._space.base) and not self._space.pool:
            rest = amounts[:, self.elements.index(base)]
            yield f"that some {base} is left as the balance", np.where(rest > 0, 0, 1e-3 - rest)
        fewest, most = self._space.element_counts
        present = (amounts > 0).sum(axis=1)
        yield f"min_elements = {fewest}", _ONE_ELEMENT * np.maximum(fewest - present, 0)
        yield f"max_elements = {most}", _ONE_ELEMENT * np.maximum(present - most, 0)
        yield from self._of(self.on_amounts, amounts, amounts[:, :0])
        yield from self.of_charges(amounts)

    def of_charges(self, amounts: Floats) -> Excesses:
        """For each element that prevents a charge, the wt% by which the nearest one misses."""
        if not (yard := self._spec.yard).restricts:
            return
        found = yard.charges(amounts)
        is_surplus = found.gaps[np.arange(len(amounts)), found.culprit] > 0
        causes = 2 * found.culprit + is_surplus
        for cause in np.unique(causes[found.distance > 0]).tolist():
            words = yard.obstacle(cause // 2, bool(cause % 2))
            yield f"{FEEDSTOCK}, which {words}", np.where(causes == cause, found.distance, 0)

    def of_settings(self, settings: Floats) -> Excesses:
        return self._of(self.on_settings, settings[:, :0], settings)

    def of_both(
        self, alloys: Candidates, column: Callable[[str], Floats] | None = None
    ) -> Excesses:
        """Without `column`, which gives a pool column's values, those constraints are left out."""
        usable = [one for one in self.on_both if column or Kind.COLUMN not in one.kinds]
        if usable:
            yield from self._of(usable, self.amounts(alloys), alloys.settings, column)

    def of(self, alloys: Candidates, column: Callable[[str], Floats] | None = None) -> Excesses:
        yield from self.of_amounts(self.amounts(alloys))
        yield from self.of_settings(alloys.settings)
        yield from self.of_both(alloys, column)

    def doomed(self, started: Floats) -> Bools:
        """Whether a constraint on amounts fails, however the first elements' are completed."""
        count, lost = started.shape[1], np.zeros(len(started), dtype=bool)
        rest = 100 - started.sum(axis=1)
        for constraint in (one for one in self.on_amounts if one.weights):
            weights = self.weights_of(constraint)
            least = started @ weights[:count] + rest * min(weights[count:], default=0)
            lost |= least + constraint.constant > 1e-6
        return lost

    def equalities(self) -> list[Constraint]:
        """Those between amounts, each once."""
        found: list[Constraint] = []
        for one in (one for one in self.on_amounts if one.weights):
            mirror = {symbol: -weight for symbol, weight in one.linear.items()}
            mirrors = [other for other in self.on_amounts if other.linear == mirror]
            if mirrors and not any(other in found for other in mirrors):
                found.append(one)
        return found

    def weights_of(self, constraint: Constraint) -> Floats:
        """Of a constraint that is a sum of amounts: (elements,)."""
        return np.array([constraint.weights.get(name, 0) for name in self.elements])

    def quantity(self, name: str, amounts: Floats) -> Floats:
        """A computed quantity of each alloy: (alloys, elements) -> (alloys,)."""
        if name in OF_A_CHARGE:
            return self._spec.yard.quantity(name, amounts)
        return quantity(name, self._fractions(amounts), self.elements)

    def excess(
        self,
        constraint: Constraint,
        amounts: Floats,
        settings: Floats,
        column: Callable[[str], Floats] | None = None,
    ) -> Floats:
        """How far each alloy is from meeting one constraint; 0 where it does."""
        weight = _ONE_ELEMENT if Kind.PRESENCE in constraint.kinds else 1
        return weight * constraint.excess(self.values(amounts, settings, column), len(amounts))

    def formula(
        self,
        expression: Expression,
        alloys: Candidates,
        column: Callable[[str], Floats] | None,
    ) -> Callable[[Mapping[str, Floats]], Floats]:
        """A formula's values for these alloys, as a function of their measured properties.

        A variable that `only_if` rules out counts as 0, since that step is skipped. Alloys that
        were charged from feedstock have the cost, CO₂ and recycled share of their aims.
        """
        skipped = inapplicable_settings(alloys.variables, alloys.settings)
        values = self.values(self.amounts(alloys), np.where(skipped, 0, alloys.settings), column)
        known = {one: values(one) for one in symbols(expression) if one.kind is not Kind.PROPERTY}
        if alloys.aims is not alloys.fractions and self._spec.sheet.feedstock:
            aims = percent_in(alloys.aims, self.elements, self._space.shown_unit)
            charged = (
                one for one in known if one.kind is Kind.QUANTITY and one.name in OF_A_CHARGE
            )
            known |= {one: self.quantity(one.name, aims) for one in charged}
        return lambda measured: evaluate(
            expression, lambda one: known[one] if one in known else measured[one.name], len(alloys)
        )

    def values(
        self, amounts: Floats, settings: Floats, column: Callable[[str], Floats] | None = None
    ) -> Callable[[Symbol], Floats]:
        """What each symbol of a formula stands for, for alloys with these amounts and settings."""

        def values(symbol: Symbol) -> Floats:
            kind, name = symbol
            if kind is Kind.VARIABLE:
                return settings[:, [one.name for one in self._spec.process].index(name)]
            if kind is Kind.COLUMN:
                return column(name) if column else np.full(len(amounts), np.nan)
            if kind is Kind.QUANTITY:
                return self.quantity(name, amounts)
            place = self.elements.index(name)
            if kind is Kind.CONVERTED:
                other = Unit.ATOMIC if self._space.by_weight else Unit.WEIGHT
                return percent_in(self._fractions(amounts), self.elements, other)[:, place]
            return amounts[:, place] if kind is Kind.AMOUNT else 1.0 * (amounts[:, place] > 0)

        return values

    def _fractions(self, amounts: Floats) -> Floats:
        return fractions_of(np.maximum(amounts, 0), self.elements, self._space.shown_unit)

    def _of(
        self,
        constraints: Iterable[Constraint],
        amounts: Floats,
        settings: Floats,
        column: Callable[[str], Floats] | None = None,
    ) -> Excesses:
        for constraint in constraints:
            yield f'"{constraint.text}"', self.excess(constraint, amounts, settings, column)


def constrained_columns(spec: Spec) -> list[str]:
    """The pool's columns that constraints name."""
    return list(dict.fromkeys(name for one in spec.constraints for name in one.names(Kind.COLUMN)))


def violation(excesses: Excesses, count: int) -> Floats:
    return sum((excess for _, excess in excesses), np.zeros(count))


def emptied(excesses: Excesses) -> Refusal:
    """Names the rules that, between them, rule out all of these candidates."""
    rules = sorted(excesses, key=lambda rule: -np.count_nonzero(rule[1]))
    left, guilty = np.ones(len(rules[0][1]), dtype=bool), []
    for words, excess in rules:
        if excess[left].any():
            guilty.append(words)
            left &= excess == 0
    cause = " together with ".join(dict.fromkeys(guilty))
    relax = "it" if len({*guilty}) == 1 else "one of them"
    advice = f"Relax {relax}."
    if FEEDSTOCK in cause:
        advice = "Change the bounds, or [sheet] feedstock, pure or max_tramp."
    return Refusal(f"the space is empty: no alloy in it meets {cause}. {advice}")
