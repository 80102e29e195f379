"""Which recorded alloys the user may take, by the rules that the spec states.

An alloy that the campaign ordered has an exact aim, and keeps every rule exactly. An imported one
is often the analysis of a real heat, so it is given room for rounding, scatter and impurities.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alloyloop.domain.alloys.composition import Candidate, Unit, as_fractions, percent_in, setting
from alloyloop.domain.alloys.rounding import FINEST
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.expressions.tree import SymbolKind, evaluate
from alloyloop.domain.space.candidates import Candidates, code_of
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.constraints import Constraint
from alloyloop.domain.spec.process import Variable

ROUNDING = 1e-4
"""A rule that is missed by less than this is met, because amounts are recorded to six decimals."""
_STRICT_ROUNDING = 5e-6
"""A constraint with `<` or `>` that is missed by less than this is met.

An alloy on the bound misses such a constraint by twice as much.
"""
_RECORDED = 2e-6
"""How far recording at% to six decimals may move an amount, in either unit."""

# These were chosen by judgement.
_HEAT_OFFSET, _HEAT_SHARE = 0.5, 0.15
"""A heat may differ from its grade by an offset in percent, plus a share of each amount."""
_IMPURITY = 0.1
"""The wt% up to which an element may have come with the raw materials."""
_POTENT_IMPURITIES = {"B": 0.001, "Be": 0.001, "C": 0.03, "N": 0.03}
"""The impurity levels in wt% of the elements that are added on purpose in small amounts."""
_SHARE_OF_UPPER_BOUND, _SHARE_OF_RANGE, _SHARE_OF_FIXED_AMOUNT = 0.05, 0.1, 0.1
"""The shares that limit how far outside its bounds an imported amount may lie."""
_LARGEST_SCATTER = 0.5
"""The most by which an imported amount may lie outside its bounds, in percent."""


@dataclass(frozen=True)
class _Check:
    """One rule, applied to every alloy."""

    broken: Bools
    """Whether each alloy breaks the rule."""
    words: Callable[[int], str]
    """A function that says, as a clause, how the alloy in a row breaks the rule."""
    near_miss: Bools | None = None
    """Whether each alloy is imported, and keeps the rule only thanks to rounding or scatter."""


def has_rules(spec: Spec) -> bool:
    """Whether the spec has bounds, element counts, a balance, constraints or process variables.

    Fixed alloys count too, and so does feedstock that cannot make every alloy.
    """
    space = spec.space
    counts = space.min_elements or space.max_elements
    stated = space.bounds or counts or space.balance or spec.constraints or spec.process
    return bool(stated or space.alloy or spec.charge_planner.restricts)


def tolerance(rule: str) -> float:
    """The excess that still counts as meeting the rule with this text; smaller for `<` and `>`.

    It is for an alloy whose amounts are exactly known.
    """
    return _STRICT_ROUNDING if re.search(r"[<>](?!=)", rule) else ROUNDING


def breaches(spec: Spec, alloys: Sequence[Candidate]) -> list[list[str]]:
    """For each alloy, a phrase for every rule that it breaks, like "it breaks the constraint X".

    The alloys are taken as exact aims, with no room for scatter. Constraints on pool columns are
    not checked.
    """
    unknown = np.full(len(alloys), np.nan)
    looked_up = np.zeros(len(alloys), dtype=bool)
    allowance = RuleCompliance(
        spec, Candidates.of(spec, alloys), lambda _: unknown, None, looked_up
    )
    return [allowance.breaches(row) for row in range(len(alloys))]


class RuleCompliance:
    """The spec's rules applied to some alloys: which alloys keep them, and how the others fail."""

    def __init__(
        self,
        spec: Spec,
        alloys: Candidates,
        column: Callable[[str], Floats],
        imported: Bools | None = None,
        looked_up: Bools | None = None,
    ) -> None:
        """Prepares the checks, which run on first use.

        `column` gives a pool column's value for each alloy. `imported` marks the alloys that get
        room for rounding and scatter; by default, none does. Constraints on pool columns bind only
        the alloys that have been `looked_up` in the pool; by default, all have.
        """
        self._spec, self._rules, self._alloys, self._column = spec, Rules(spec), alloys, column
        self._imported = np.zeros(len(alloys), dtype=bool) if imported is None else imported
        self._looked_up = np.ones(len(alloys), dtype=bool) if looked_up is None else looked_up

    @cached_property
    def allowed(self) -> Bools:
        """Whether each alloy keeps the bounds, element counts, constraints and process settings."""
        return self.allowed_on_its_route & self._keeps(self._process_checks)

    @cached_property
    def allowed_on_its_route(self) -> Bools:
        """Whether each alloy would be allowed if `[[process]]` offered its treatment."""
        return self._keeps(self._space_checks)

    def breaches(self, row: int) -> list[str]:
        """A phrase for each rule that the alloy at index `row` breaks, for use in a message."""
        checks = (*self._space_checks, *self._process_checks)
        return list(dict.fromkeys(check.words(row) for check in checks if check.broken[row]))

    def near_misses(self, row: int) -> list[str]:
        """A phrase for each rule that the alloy at index `row` misses within rounding or scatter.

        Such a rule counts as kept. Only an imported alloy can have any.
        """
        missed = (c for c in self._space_checks if c.near_miss is not None and c.near_miss[row])
        return list(dict.fromkeys(f"{check.words(row)}, but only just" for check in missed))

    def _keeps(self, checks: list[_Check]) -> Bools:
        """Whether each alloy passes all of these checks."""
        keeps = np.ones(len(self._alloys), dtype=bool)
        for check in checks:
            keeps &= ~check.broken
        return keeps

    @cached_property
    def _space_checks(self) -> list[_Check]:
        """The checks of bounds, element counts, fixed alloys, feedstock and constraints."""
        return [
            *map(self._bounds, self._spec.space.bounds),
            *self._counts(),
            *self._fixed_alloys(),
            *self._charges(),
            *map(self._constraint, self._spec.constraints),
        ]

    @cached_property
    def _process_checks(self) -> list[_Check]:
        """For each process variable, the check that an alloy's setting is on offer."""
        return list(map(_setting_check, self._spec.process, self._alloys.settings.T))

    @cached_property
    def _amounts(self) -> Floats:
        """The amounts of the alloys in the space's unit: (alloys, elements)."""
        return self._rules.amounts(self._alloys)

    @cached_property
    def _added(self) -> Floats:
        """The amounts, with the impurities of imported alloys set to 0: (alloys, elements)."""
        elements = self._rules.elements
        by_weight = percent_in(self._alloys.fractions, elements, Unit.WEIGHT)
        traces = by_weight <= [_POTENT_IMPURITIES.get(name, _IMPURITY) for name in elements]
        return np.where(traces & self._imported[:, None], 0, self._amounts)

    @cached_property
    def _rounding(self) -> Floats:
        """How far rounding may have moved each amount, in the space's unit: (alloys, elements)."""
        if self._alloys.leeway is None:
            return np.zeros_like(self._amounts)
        return self._amounts * self._alloys.leeway / np.maximum(100 * self._alloys.fractions, 1e-12)

    def _bounds(self, name: str) -> _Check:
        """The check that the amount of this element is within its bounds."""
        space, column = self._spec.space, self._rules.elements.index(name)
        low, high = space.bounds_of(name)
        # [0, 0] says that the element is not added. Any other upper bound caps an impurity too.
        amounts = (self._amounts if high else self._added)[:, column]
        beyond = np.maximum(low - amounts, amounts - high)
        room = np.maximum(_scatter(low, high), self._rounding[:, column])
        outside = beyond > ROUNDING
        # Scatter does not explain a required element that is absent.
        close = self._imported & (beyond <= room + ROUNDING) & (amounts > 0)

        def words(row: int) -> str:
            amount = f"{amounts[row]:.4g} {space.shown_unit} {name}"
            return f"its {amount} is outside bounds.{name} = [{low:g}, {high:g}]"

        # No heat has exactly a fixed amount, so that is not worth a remark.
        return _Check(outside & ~close, words, outside & close if low < high else None)

    def _fixed_alloys(self) -> Iterator[_Check]:
        """The check that each alloy is one of those in `[space] alloy`, if the spec names any.

        An imported heat of a grade may scatter about its nominal composition.
        """
        space, elements = self._spec.space, self._rules.elements
        if space.alloy:
            fractions = as_fractions([alloy.composition for alloy in space.fixed], elements)
            nominal = percent_in(fractions, elements, space.shown_unit)
            room = self._imported[:, None, None] * (_HEAT_OFFSET + _HEAT_SHARE * nominal)
            excess = (np.abs(self._amounts[:, None] - nominal) - room).max(axis=2).min(axis=1)
            yield _Check(excess > ROUNDING, lambda _: f"it is not {' or '.join(space.alloy)}")

    def _charges(self) -> Iterator[_Check]:
        """The check that each alloy can be charged from the feedstock, if that restricts any.

        An imported heat may scatter about an aim that can be charged, or omit its tramp elements.
        """
        if not (planner := self._spec.charge_planner).restricts:
            return
        charges, elements = planner.charges(self._amounts), self._rules.elements
        weights = percent_in(self._alloys.fractions, elements, Unit.WEIGHT)
        traces = [_POTENT_IMPURITIES.get(name, _IMPURITY) for name in elements]
        room = np.where(weights > 0, _HEAT_SHARE * np.maximum(weights, traces), traces)
        element_gaps, tramp_gaps = np.hsplit(np.abs(charges.gaps), [len(elements)])
        close = self._imported & (element_gaps <= room).all(axis=1) & ~tramp_gaps.any(axis=1)

        def words(row: int) -> str:
            column = charges.blocking_element[row]
            obstacle = planner.obstacle(column, charges.gaps[row, column] > 0)
            return f"it cannot be charged, since the feedstock {obstacle}"

        yield _Check((charges.distance > 0) & ~close, words, (charges.distance > 0) & close)

    def _counts(self) -> Iterator[_Check]:
        """The checks of `min_elements`, `max_elements` and the presence of the balance.

        Only what the spec states binds. Its defaults are there to shape the search.
        """
        space = self._spec.space
        if fewest := space.min_elements:
            yield _Check(
                (self._amounts > 0).sum(axis=1) < fewest,
                lambda _: f"it has fewer elements than min_elements = {fewest}",
            )
        if most := space.max_elements:
            yield _Check(
                (self._added > 0).sum(axis=1) > most,
                lambda _: f"it has more elements than max_elements = {most}",
            )
        if space.balance and not space.pool:
            yield _Check(
                self._amounts[:, self._rules.elements.index(space.balance)] <= 0,
                lambda _: f"it has no {space.balance}, which is the balance",
            )

    def _constraint(self, constraint: Constraint) -> _Check:
        """The check that each alloy meets this constraint."""

        def excess_of(amounts: Floats) -> Floats:
            return self._rules.excess(constraint, amounts, self._alloys.settings, self._column)

        excess = excess_of(self._amounts)
        if SymbolKind.PRESENCE in constraint.kinds:
            excess = np.minimum(excess, excess_of(self._added))
        recorded = np.where(self._amounts > 0, _RECORDED, 0)
        outside = excess > tolerance(constraint.text) + self._room(constraint, recorded)
        close = self._imported & (excess <= self._rounding_of(constraint))
        columns = {name: self._column(name) for name in constraint.names(SymbolKind.COLUMN)}
        if columns:
            outside &= self._looked_up
            close &= np.isfinite([*columns.values()]).all(axis=0)

        def words(row: int) -> str:
            for name, values in columns.items():
                if np.isnan(values[row]):
                    return f'the pool gives it no "{name}", which a constraint needs'
            return f"it breaks the constraint {constraint.text}"

        return _Check(outside & ~close, words, outside & close)

    def _rounding_of(self, constraint: Constraint) -> Floats:
        """How far a table's rounding may have moved the constraint's value: (alloys,)."""
        finest = FINEST * self._amounts if SymbolKind.QUANTITY in constraint.kinds else 0
        return self._room(constraint, np.maximum(self._rounding, finest))

    def _room(self, constraint: Constraint, leeways: Floats) -> Floats:
        """How far a constraint's value may move if each amount moves by its leeway: (alloys,).

        `leeways` is (alloys, elements), in the space's unit. The result is 0 for a constraint with
        `<` or `>`.
        """
        room = np.zeros(len(self._alloys))
        # Whoever writes `Re < 1` means to rule out an alloy that is listed with 1.
        if tolerance(constraint.text) < ROUNDING:
            return room
        if constraint.linear:
            return leeways @ np.abs(self._rules.weights_of(constraint))

        def value(amounts: Floats) -> Floats:
            values = self._rules.values(amounts, self._alloys.settings, self._column)
            return evaluate(constraint.expression, values, len(amounts))

        exact, directions = value(self._amounts), np.eye(leeways.shape[1])
        for direction in directions[leeways.any(axis=0)]:
            room += np.abs(np.nan_to_num(value(self._amounts + direction * leeways) - exact))
        return room


def _scatter(low: float, high: float) -> float:
    """The percent by which an analysed amount may lie outside these bounds and still pass."""
    if low == high:
        return min(_SHARE_OF_FIXED_AMOUNT * high, _LARGEST_SCATTER)
    return min(_SHARE_OF_UPPER_BOUND * high, _SHARE_OF_RANGE * (high - low), _LARGEST_SCATTER)


def _setting_check(variable: Variable, codes: Floats) -> _Check:
    """The check that each alloy's setting of a process variable is one that the spec offers.

    `codes` has each alloy's setting, as `code_of` gives it. A setting that is not stated, or does
    not apply, breaks no rule.
    """
    if variable.range and variable.fixed is None:
        offered = (variable.range[0] <= codes) & (codes <= variable.range[1])
    else:
        offered = np.isin(codes, [code_of(variable, level) for level in variable.proposable])

    def words(row: int) -> str:
        level = codes[row] if variable.numeric else variable.levels[int(codes[row])]
        return f"[[process]] does not offer {variable.name} = {setting(level)}"

    return _Check(~offered & ~np.isnan(codes), words)
