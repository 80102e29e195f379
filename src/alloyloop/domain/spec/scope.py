"""What the names in a spec's formulas stand for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.parser import bind, parse
from alloyloop.domain.expressions.tree import (
    MAX_DEPTH,
    Expression,
    Symbol,
    SymbolKind,
    names,
    symbols,
)
from alloyloop.domain.knowledge.laws import law_named, laws
from alloyloop.domain.spec.charges import OF_A_CHARGE, ChargePlanner
from alloyloop.domain.spec.law_binding import amount, bound_law
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.spec.space import SpaceSpec
from alloyloop.domain.text import fold


@dataclass(frozen=True)
class Scope:
    """The names that a spec's formulas may use, and the means to resolve a formula against them."""

    space: SpaceSpec
    process: Sequence[Variable]
    formulas: Mapping[str, str]
    measured: Mapping[str, Property]
    charge_planner: ChargePlanner
    takes_results: bool = False
    """Whether a formula may use measured properties."""
    _open: tuple[str, ...] = ()
    """The named formulas that are being written out, outermost first."""
    _written_out: dict[tuple[str, bool], Expression] = field(default_factory=dict)
    """The named formulas that are already resolved, by name and `takes_results`."""

    def formula(self, text: str) -> Expression:
        """The text parsed, with each name resolved to an element, variable, law or the like."""
        return self.bound([parse(text)])[0]

    def formula_or_column(self, text: str) -> Expression:
        """The text as a resolved formula, or as a column's symbol if it may be a pool's header.

        The pool's reader then takes that column, or the formula if it has no such column.
        """
        if text in QUANTITIES:
            return Symbol(SymbolKind.QUANTITY, text)
        if not self.space.pool:
            return self.formula(text)
        with suppress(Refusal):
            written, formula = parse(text), self.formula(text)
            if self._known(text, self.formulas) or names(formula, SymbolKind.PROPERTY):
                return formula
            if isinstance(written, Symbol):
                if written.kind is SymbolKind.QUOTED:
                    return formula
            elif not names(formula, SymbolKind.COLUMN):
                return formula
        return Symbol(SymbolKind.COLUMN, text)

    def bound(self, sides: Sequence[Expression]) -> list[Expression]:
        """The parsed sides of one formula or constraint, with each name resolved.

        A published formula may name elements that a space lacks, and those count as 0. If it names
        fewer than two of the space's own elements, such a name is taken to be a mistake.
        """
        words = {name for side in sides for name in names(side, SymbolKind.NAME)}
        is_general = len(words & {*self.space.elements}) > 1

        def meaning(symbol: Symbol, within: str) -> Expression:
            if within:
                return self._of_element(symbol.name, within, is_general)
            return self._meaning(symbol, is_general)

        resolved = [bind(side, meaning) for side in sides]
        for symbol in (
            symbol for side in resolved for symbol in symbols(side, SymbolKind.QUANTITY)
        ):
            self.check_quantity(symbol.name)
        return resolved

    def check_quantity(self, name: str) -> None:
        """Refuses a computed quantity for which the spec lacks the data."""
        if name in OF_A_CHARGE:
            self.charge_planner.rates(name)
        else:
            self.space.check_quantity(name)

    def check_formulas(self) -> None:
        """Refuses a named formula that cannot be read, or whose name means something else."""
        taken = [*self.space.elements, *QUANTITIES, *self.measured]
        taken += [title for variable in self.process for title in variable.titles]
        for name in self.formulas:
            if not name.isidentifier():
                raise Refusal(f'"{name}" must be one word, of letters, digits and underscores.')
            if self._known(name, taken):
                raise Refusal(f'the name "{name}" is already in use.')
            taken.append(name)
            replace(self, takes_results=True)._named_formula(name)

    def _meaning(self, symbol: Symbol, is_general: bool) -> Expression:
        """The expression that replaces one name of a formula. Refuses an unknown name.

        A name with two meanings gets the one that is tested first. `is_general` says whether an
        element that the space lacks counts as 0.
        """
        name, is_bare = symbol.name, symbol.kind is SymbolKind.NAME
        law = law_named(name) if is_bare else None
        # CE is cerium in capitals, except in a steel.
        is_law = law and law.name == name and self.space.base in law.bases
        if is_bare and not is_law and (element := self._known(name, self.space.elements)):
            return Symbol(SymbolKind.AMOUNT, element)
        titles = {
            title: measured.name
            for measured in self.measured.values()
            for title in (measured.bare_name, measured.name)
        }
        result = self._known(name, titles)
        if result and self.takes_results:
            return Symbol(SymbolKind.PROPERTY, titles[result])
        if is_bare and name.casefold() in QUANTITIES:
            return Symbol(SymbolKind.QUANTITY, name.casefold())
        if variable := next((v for v in self.process if self._known(name, v.titles)), None):
            if not variable.numeric:
                raise Refusal(f"{variable.name} has words as levels. Use only_if to depend on it.")
            return Symbol(SymbolKind.VARIABLE, variable.name)
        if is_bare and (formula_name := self._known(name, self.formulas)):
            return self._named_formula(formula_name)
        if law and not (name in SYMBOLS and is_general):
            return bound_law(law, self.space, self.process)
        if is_bare and is_general and name in SYMBOLS:
            return 0.0
        if result and (is_bare or not self.space.pool):
            raise Refusal(
                f"{titles[result]} is measured, so it is not known before a sample is made. It "
                "may stand in the computed key of [[objectives]] or [[limits]]."
            )
        if is_bare and self._is_of_the_charge(name.casefold()):
            return Symbol(SymbolKind.QUANTITY, name.casefold())
        if self.space.pool:
            return Symbol(SymbolKind.COLUMN, name)
        if not is_bare:
            raise Refusal(f'"{name}" would be a column of the pool, and there is none.')
        raise self._unknown(name)

    def _is_of_the_charge(self, name: str) -> bool:
        """Whether the name is `cost`, `co2` or `recycled_share`, and is computed from the charge.

        In a campaign with a pool it is a column, unless the spec has the data to compute it.
        """
        with suppress(Refusal):
            return name in OF_A_CHARGE and (
                not self.space.pool or len(self.charge_planner.rates(name)) > 0
            )
        return False

    def _of_element(self, name: str, function: str, is_general: bool) -> Expression:
        """The expression for `function(name)`, where the function is `count`, `at` or `wt`.

        It is the element's presence as 1 or 0, or its amount in at% or wt%. `is_general` says
        whether an element that the space lacks has the amount 0.
        """
        if not (element := self._known(name, self.space.elements)):
            if is_general and name in SYMBOLS and function != "count":
                return 0.0
            raise Refusal(f'{function} takes elements of the space, and "{name}" is none.')
        if function == "count":
            return Symbol(SymbolKind.PRESENCE, element)
        return amount(self.space, element, f"{function}%")

    def _named_formula(self, name: str) -> Expression:
        """The resolved expression of an entry of [formulas]."""
        if name in self._open:
            raise Refusal(f"{name} is defined by itself.")
        if len(self._open) > MAX_DEPTH // 6:
            raise Refusal(f"formulas may name each other up to {MAX_DEPTH // 6} levels deep.")
        if (key := (name, self.takes_results)) not in self._written_out:
            with at(name):
                inner = replace(self, _open=(*self._open, name))
                self._written_out[key] = inner.formula(self.formulas[name])
        return self._written_out[key]

    def _unknown(self, name: str) -> Refusal:
        """The refusal of an unknown name, with the nearest known one."""
        known = [
            *self.space.elements,
            *(variable.name for variable in self.process),
            *self.formulas,
        ]
        known += [*QUANTITIES, *OF_A_CHARGE, *laws()]
        advice = ""
        if self.takes_results:
            known += self.measured
            advice = " If the lab measures it, add it under [[properties]]."
        return Refusal(
            f'"{name}" is neither in elements nor a process variable, a named formula, a law or a '
            f"computed quantity.{nearest(name, known) or advice}"
        )

    @staticmethod
    def _known(name: str, among: Sequence[str] | Mapping[str, str]) -> str | None:
        """The entry of `among` that equals the name in any letter case, if there is one."""
        return next((known for known in among if fold(known) == fold(name)), None)
