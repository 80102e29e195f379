"""Published laws, each a formula in the language of the spec.

A formula may name elements, settings, other laws, computed quantities, its own `parts`, and
`others`: the sum of the elements that the law names nowhere and that are not its base.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np

from alloyloop.domain.alloys.composition import Unit, percent_in
from alloyloop.domain.alloys.descriptors import QUANTITIES, quantity
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.parser import bind, parse, parse_relations
from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, call, evaluate, names
from alloyloop.domain.knowledge.files import tables
from alloyloop.domain.knowledge.model_inputs import is_at_room_temperature
from alloyloop.domain.knowledge.predictor import Answer, Material
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS
from alloyloop.domain.text import fold

OTHERS = "others"
_EXTRAPOLATED = 3
"""Outside its range, a law's error is taken to be so many times as large. By judgement."""


@dataclass(frozen=True)
class Law:
    """A law with a `quantity` is a `Predictor`. One without, such as CE, only serves formulas."""

    name: str
    title: str
    formula: str
    source: str
    unit: str = ""
    basis: str = "wt%"
    """The unit of the amounts in its formula."""
    bases: Sequence[str] = ()
    """The base metals that it is for. Empty if it is for all."""
    quantity: str = ""
    parts: Mapping[str, str] = field(default_factory=dict)
    """Named formulas that only this law sees."""
    constants: Mapping[str, float] = field(default_factory=dict)
    """Likewise for numbers, which scripts/fit_laws.py may refit."""
    defaults: Mapping[str, float | str] = field(default_factory=dict)
    """For each setting that it takes, the number or formula that stands in where none is stated."""
    needs: Sequence[str] = ()
    """The settings without which it is outside its range."""
    range: Sequence[str] = ()
    """Constraints that hold where it is valid."""
    range_of: str = ""
    """Another law, whose range it has as well."""
    error: float = 0.0
    in_logs: bool = False
    """As in `Answer`."""
    error_factor: str = "1"
    """A formula, for a law that is more exact for some alloys than for those it was checked on."""
    checked: str = ""
    """How the error was measured."""
    uses: Mapping[str, "Law"] = field(default_factory=dict)
    """Laws that stand in for the shipped ones of those names, as when some data is held out."""

    def values(self, material: Material) -> Floats:
        """Its value for each alloy, in `unit`, within its range or not: (alloys,)."""
        return _Evaluation(self, material).value(self.formula)

    def predict(self, material: Material) -> Answer:
        values = self.values(material)
        usable = values > 0 if self.in_logs else np.isfinite(values)
        known = usable & self.covers(material)
        factors = _Evaluation(self, material).value(self.error_factor)
        errors = self.error * np.where(known, factors, _EXTRAPOLATED)
        return Answer(np.where(usable, values, 1.0), errors, self.in_logs, known)

    def facts(self) -> dict[str, str]:
        ranges = [f"based on {' or '.join(self.bases)}"] if self.bases else []
        ranges += [laws()[self.range_of].facts()["range"]] if self.range_of else []
        inputs = [
            f"{name} ({'needed' if name in self.needs else f'by default {default}'})"
            for name, default in self.defaults.items()
        ]
        error = f"{100 * self.error:.2g}%" if self.in_logs else f"{self.error:g} {self.unit}"
        if self.in_logs and self.error > 0.5:
            error = f"a factor of {np.exp(self.error):.1f}"
        if self.error_factor != "1":
            error += f", times a model-labelled {self.error_factor}"
        found = {
            "formula": self.formula,
            "where": "; ".join(f"{k} = {v}" for k, v in {**self.parts, **self.constants}.items()),
            "inputs": ", ".join([f"amounts in {self.basis}", *inputs]),
            "range": "; ".join([*ranges, *self.range]),
            "error": f"{error} (one standard deviation). {self.checked}" if self.error else "",
            "source": self.source,
        }
        return {key: " ".join(text.split()) for key, text in found.items() if text}

    def bound(self, written: Expression, meaning: Callable[[str, str], Expression]) -> Expression:
        """One of its parsed formulas. `meaning` is given each name, and the unit of an amount."""

        def of_symbol(symbol: Symbol, within: str) -> Expression:
            if symbol.name in self.constants:
                return float(self.constants[symbol.name])
            return meaning(symbol.name, f"{within}%" if within else self.basis)

        return bind(written, of_symbol)

    def tree(self, text: str) -> Expression:
        """One of its formulas or constraints, with each name followed by a space and a unit."""
        if text not in self._trees:
            written, relations = parse_relations(text)
            sides = [
                self.bound(s, lambda *both: Symbol(Kind.NAME, " ".join(both))) for s in written
            ]
            tests = [call(r, a, b) for a, r, b in zip(sides, relations, sides[1:], strict=False)]
            self._trees[text] = call("*", *tests) if tests else sides[0]
        return self._trees[text]

    @cached_property
    def _trees(self) -> dict[str, Expression]:
        return {}

    @cached_property
    def named_elements(self) -> frozenset[str]:
        """Its bases, and the elements in its formulas, its range and the laws that it uses."""
        sides = [parse(text) for text in (self.formula, *self.parts.values())]
        sides += [side for text in self.range for side in parse_relations(text)[0]]
        words = {name for side in sides for name in names(side, Kind.NAME)} - {*self.parts}
        inherited = (laws()[name].named_elements for name in words & laws().keys())
        return frozenset(words & {*SYMBOLS}).union(self.bases, *inherited)

    def elements_meant(self, name: str, among: Sequence[str]) -> list[str]:
        """Those that an element's symbol or `others` stands for."""
        if name == OTHERS:
            return [one for one in among if one not in self.named_elements]
        if name not in SYMBOLS:
            raise Refusal(f'the law {self.name} uses "{name}", which it does not define.')
        return [name] if name in among else []

    def covers(self, material: Material) -> Bools:
        """Whether each alloy and its treatment are within its range."""
        largest = np.array(material.elements)[material.fractions.argmax(axis=1)]
        suits = np.isin(largest, self.bases) if self.bases else np.ones(len(largest), dtype=bool)
        for name in self.needs:
            suits &= np.isfinite(material.settings.get(name, np.nan))
        if "test_temperature" not in self.defaults:
            suits &= is_at_room_temperature(material)
        suits &= self.meets_constraints(material)
        return suits & laws()[self.range_of].covers(material) if self.range_of else suits

    def meets_constraints(self, material: Material) -> Bools:
        """Whether each alloy meets every constraint in `range`."""
        evaluation, meets = _Evaluation(self, material), np.ones(len(material.fractions), bool)
        for constraint in self.range:
            meets &= evaluation.value(constraint) == 1
        return meets


class _Evaluation:
    """One law on one material. Each part is evaluated once."""

    def __init__(self, law: Law, material: Material) -> None:
        self._law, self._material = law, material
        self._known: dict[str, Floats] = {}
        self._amounts: dict[str, Floats] = {}

    def value(self, text: str) -> Floats:
        return evaluate(self._law.tree(text), self._of, len(self._material.fractions))

    def _of(self, symbol: Symbol) -> Floats:
        if symbol.name not in self._known:
            self._known[symbol.name] = self._calculated(*symbol.name.split())
        return self._known[symbol.name]

    def _calculated(self, name: str, unit: str) -> Floats:
        law, material = self._law, self._material
        if name in law.parts:
            return self.value(law.parts[name])
        if name in SETTINGS or name in FLAGS:
            stated = material.settings.get(name, np.nan)
            return np.where(np.isnan(stated), self.value(str(law.defaults[name])), stated)
        if name in laws():
            return law.uses.get(name, laws()[name]).values(material)
        if name in QUANTITIES:
            try:
                return quantity(name, material.fractions, material.elements)
            except Refusal:  # No mixing enthalpy is published for one of the pairs.
                return np.full(len(material.fractions), np.nan)
        if unit not in self._amounts:
            self._amounts[unit] = percent_in(material.fractions, material.elements, Unit(unit))
        meant = law.elements_meant(name, material.elements)
        return self._amounts[unit][:, [one in meant for one in material.elements]].sum(axis=1)


@cache
def written_laws() -> dict[str, Law]:
    """As their files give them, with the constants from which a refit starts."""
    entries = (pair for table in tables("laws") for pair in table.items())
    return {name: Law(name, **entry) for name, entry in entries}


@cache
def laws() -> dict[str, Law]:
    """By the name that formulas use, with the constants and errors of scripts/fit_laws.py."""
    (refitted,) = tables("laws/refitted")
    return {name: replace(law, **refitted.get(name, {})) for name, law in written_laws().items()}


def law_named(name: str) -> Law | None:
    """Whatever its letter case."""
    alike = (law for law in laws().values() if fold(law.name) == fold(name))
    return laws().get(name) or next(alike, None)
