"""A space's bounds, element counts and constraints."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from alloyloop.domain.alloys.composition import Unit, fractions_of, percent_in
from alloyloop.domain.alloys.descriptors import quantity
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, evaluate, symbols
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.charges import OF_A_CHARGE
from alloyloop.domain.spec.constraints import Constraint

Excesses = Iterator[tuple[str, Floats]]
"""Pairs of a rule in words and how far each candidate is from meeting it, or 0 if it does."""

FEEDSTOCK = "the limits of the feedstock"
"""The words that begin each rule that an alloy breaks if it cannot be charged."""
_OF_COMPOSITION = {
    SymbolKind.AMOUNT,
    SymbolKind.CONVERTED,
    SymbolKind.PRESENCE,
    SymbolKind.QUANTITY,
}
_ONE_ELEMENT = 10.0
"""The violation, in percent, that one element too many or too few counts as."""


class Rules:
    """The spec's bounds, element counts, constraints and formulas, evaluated on many alloys.

    Amounts are in the space's unit, with the elements in alphabetical order.
    """

    def __init__(self, spec: Spec) -> None:
        self._spec, self._space = spec, spec.space
        self.elements = tuple(sorted(spec.space.elements))
        self.on_amounts = [rule for rule in spec.constraints if rule.kinds <= _OF_COMPOSITION]
        self.on_settings = [
            rule for rule in spec.constraints if rule.kinds == {SymbolKind.VARIABLE}
        ]
        self.on_both = [
            rule for rule in spec.constraints if rule not in self.on_amounts + self.on_settings
        ]

    def amounts(self, alloys: Candidates) -> Floats:
        """The amounts of the alloys, in percent of the space's unit: (alloys, elements)."""
        return percent_in(alloys.fractions, self.elements, self._space.shown_unit)

    def of_amounts(self, amounts: Floats) -> Excesses:
        """Each rule on composition alone, in words, with how far each alloy is from meeting it."""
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
        yield from self._of_constraints(self.on_amounts, amounts, amounts[:, :0])
        yield from self.of_charges(amounts)

    def of_charges(self, amounts: Floats) -> Excesses:
        """Yields each reason why the feedstock cannot make an alloy, with each alloy's miss in wt%.

        A reason is a text that ends like "brings too much Fe". The miss is 0 for an alloy that can
        be made, or that fails mainly for another reason.
        """
        if not (planner := self._spec.charge_planner).restricts:
            return
        charges = planner.charges(amounts)
        is_surplus = charges.gaps[np.arange(len(amounts)), charges.blocking_element] > 0
        # One integer stands for each pair of an element and a direction.
        causes = 2 * charges.blocking_element + is_surplus
        for cause in np.unique(causes[charges.distance > 0]).tolist():
            words = planner.obstacle(cause // 2, bool(cause % 2))
            yield f"{FEEDSTOCK}, which {words}", np.where(causes == cause, charges.distance, 0)

    def of_settings(self, settings: Floats) -> Excesses:
        """Each constraint on treatments alone, in words, with how far each treatment is from it.

        `settings` is (treatments, variables).
        """
        return self._of_constraints(self.on_settings, settings[:, :0], settings)

    def of_both(
        self, alloys: Candidates, column: Callable[[str], Floats] | None = None
    ) -> Excesses:
        """Each mixed constraint, in words, with how far each alloy is from meeting it.

        A mixed constraint names both amounts and treatments, or a pool column. `column` gives a
        pool column's values. Without it, the constraints on pool columns are left out.
        """
        usable = [rule for rule in self.on_both if column or SymbolKind.COLUMN not in rule.kinds]
        if usable:
            yield from self._of_constraints(usable, self.amounts(alloys), alloys.settings, column)

    def of(self, alloys: Candidates, column: Callable[[str], Floats] | None = None) -> Excesses:
        """Every rule of the space, in words, with how far each alloy is from meeting it."""
        yield from self.of_amounts(self.amounts(alloys))
        yield from self.of_settings(alloys.settings)
        yield from self.of_both(alloys, column)

    def cannot_be_completed(self, started: Floats) -> Bools:
        """Whether each partial alloy breaks a linear constraint, however it is completed.

        `started` has the amounts of the first elements only: (alloys, first elements).
        """
        count, is_broken = started.shape[1], np.zeros(len(started), dtype=bool)
        rest = 100 - started.sum(axis=1)
        for constraint in (rule for rule in self.on_amounts if rule.weights):
            weights = self.weights_of(constraint)
            least = started @ weights[:count] + rest * min(weights[count:], default=0)
            is_broken |= least + constraint.constant > 1e-6
        return is_broken

    def equalities(self) -> list[Constraint]:
        """The linear equalities between amounts, each given as one of its two inequalities."""
        equalities: list[Constraint] = []
        for constraint in self.on_amounts:
            if not constraint.weights:
                continue
            mirror = {symbol: -weight for symbol, weight in constraint.linear.items()}
            mirrors = [other for other in self.on_amounts if other.linear == mirror]
            if mirrors and not any(other in equalities for other in mirrors):
                equalities.append(constraint)
        return equalities

    def weights_of(self, constraint: Constraint) -> Floats:
        """Each element's coefficient in a constraint that is linear in amounts: (elements,)."""
        return np.array([constraint.weights.get(name, 0) for name in self.elements])

    def quantity(self, name: str, amounts: Floats) -> Floats:
        """A computed quantity of each alloy: (alloys, elements) -> (alloys,)."""
        if name in OF_A_CHARGE:
            return self._spec.charge_planner.quantity(name, amounts)
        return quantity(name, self._fractions(amounts), self.elements)

    def excess(
        self,
        constraint: Constraint,
        amounts: Floats,
        settings: Floats,
        column: Callable[[str], Floats] | None = None,
    ) -> Floats:
        """How far each alloy is from meeting one constraint; 0 where it does."""
        weight = _ONE_ELEMENT if SymbolKind.PRESENCE in constraint.kinds else 1
        return weight * constraint.excess(self.values(amounts, settings, column), len(amounts))

    def formula(
        self,
        expression: Expression,
        alloys: Candidates,
        column: Callable[[str], Floats] | None,
    ) -> Callable[[Mapping[str, Floats]], Floats]:
        """A function that evaluates `expression` for these alloys, given their measured properties.

        It takes an array (alloys,) by each property's name, and returns (alloys,). A variable that
        `only_if` rules out counts as 0, since that step is skipped. Alloys that were charged from
        feedstock have the cost, CO₂ and recycled share of their aims.
        """
        skipped = inapplicable_settings(alloys.variables, alloys.settings)
        values = self.values(self.amounts(alloys), np.where(skipped, 0, alloys.settings), column)
        known = {
            symbol: values(symbol)
            for symbol in symbols(expression)
            if symbol.kind is not SymbolKind.PROPERTY
        }
        if alloys.aims is not alloys.fractions and self._spec.sheet.feedstock:
            aims = percent_in(alloys.aims, self.elements, self._space.shown_unit)
            charged = (
                symbol
                for symbol in known
                if symbol.kind is SymbolKind.QUANTITY and symbol.name in OF_A_CHARGE
            )
            known |= {symbol: self.quantity(symbol.name, aims) for symbol in charged}
        return lambda measured: evaluate(
            expression,
            lambda symbol: known[symbol] if symbol in known else measured[symbol.name],
            len(alloys),
        )

    def values(
        self, amounts: Floats, settings: Floats, column: Callable[[str], Floats] | None = None
    ) -> Callable[[Symbol], Floats]:
        """A function from a formula's symbol to its value for each alloy: (alloys,).

        `amounts` is (alloys, elements), and `settings` is (alloys, variables). `column` gives a
        pool column's values; without it they are NaN.
        """

        def values(symbol: Symbol) -> Floats:
            kind, name = symbol
            if kind is SymbolKind.VARIABLE:
                return settings[:, [variable.name for variable in self._spec.process].index(name)]
            if kind is SymbolKind.COLUMN:
                return column(name) if column else np.full(len(amounts), np.nan)
            if kind is SymbolKind.QUANTITY:
                return self.quantity(name, amounts)
            index = self.elements.index(name)
            if kind is SymbolKind.CONVERTED:
                other = Unit.ATOMIC if self._space.by_weight else Unit.WEIGHT
                return percent_in(self._fractions(amounts), self.elements, other)[:, index]
            return amounts[:, index] if kind is SymbolKind.AMOUNT else 1.0 * (amounts[:, index] > 0)

        return values

    def _fractions(self, amounts: Floats) -> Floats:
        return fractions_of(np.maximum(amounts, 0), self.elements, self._space.shown_unit)

    def _of_constraints(
        self,
        constraints: Iterable[Constraint],
        amounts: Floats,
        settings: Floats,
        column: Callable[[str], Floats] | None = None,
    ) -> Excesses:
        """Each of these constraints in words, with how far each alloy is from meeting it."""
        for constraint in constraints:
            yield f'"{constraint.text}"', self.excess(constraint, amounts, settings, column)


def constrained_columns(spec: Spec) -> list[str]:
    """The headers of the pool columns that the spec's constraints use, each once."""
    return list(
        dict.fromkeys(name for rule in spec.constraints for name in rule.names(SymbolKind.COLUMN))
    )


def violation(excesses: Excesses, count: int) -> Floats:
    """How far each of `count` candidates is from meeting the rules, summed over them: (count,)."""
    return sum((excess for _, excess in excesses), np.zeros(count))


def empty_space_refusal(excesses: Excesses) -> Refusal:
    """The refusal of an empty space, naming the rules that together rule out every candidate."""
    rules = sorted(excesses, key=lambda rule: -np.count_nonzero(rule[1]))
    left, causes = np.ones(len(rules[0][1]), dtype=bool), []
    for words, excess in rules:
        if excess[left].any():
            causes.append(words)
            left &= excess == 0
    cause = " together with ".join(dict.fromkeys(causes))
    relax = "it" if len({*causes}) == 1 else "one of them"
    advice = f"Relax {relax}."
    if FEEDSTOCK in cause:
        advice = "Change the bounds, or [sheet] feedstock, pure or max_tramp."
    return Refusal(f"the space is empty: no alloy in it meets {cause}. {advice}")
