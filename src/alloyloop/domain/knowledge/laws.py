"""Published laws, each a formula in the language of the spec.

Each law is a table in a TOML file of `src/alloyloop/knowledge/laws/`, whose keys are the fields of
`Law`. Adding one needs no Python. To have its constants refitted and its error measured, add it to
`CHECKS` in `scripts/fit_laws.py`.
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
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, call, evaluate, names
from alloyloop.domain.knowledge.files import tables
from alloyloop.domain.knowledge.model_inputs import is_at_room_temperature
from alloyloop.domain.knowledge.predictor import Answer, TreatedAlloys
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS
from alloyloop.domain.text import fold

OTHERS = "others"
_EXTRAPOLATED = 3
"""The factor by which a law's error grows outside its range. It was chosen by judgement."""


@dataclass(frozen=True)
class Law:
    """A published formula for a property of an alloy, with its range and its error.

    A law with a `quantity` is a `Predictor`. One without, such as CE, only serves other formulas.
    """

    name: str
    title: str
    """The law in words, for use inside a sentence."""
    formula: str
    """The formula of the law's value.

    It may name elements, treatments, other laws, computed quantities, the law's `parts` and
    `constants`, and `others`. That is the sum of the elements that the law names nowhere.
    """
    source: str
    """The publication that the law comes from."""
    unit: str = ""
    """The unit of the law's value. With a `quantity`, it must be that quantity's usual unit."""
    basis: str = "wt%"
    """The unit of the amounts in the formulas: wt% by default, or at%."""
    bases: Sequence[str] = ()
    """The base metals that the law is for; empty if it is for all."""
    quantity: str = ""
    """The property that the law predicts. Without it, the law only serves formulas."""
    parts: Mapping[str, str] = field(default_factory=dict)
    """Named formulas that only this law sees."""
    constants: Mapping[str, float] = field(default_factory=dict)
    """Named numbers that only this law sees, and that scripts/fit_laws.py may refit."""
    defaults: Mapping[str, float | str] = field(default_factory=dict)
    """For each treatment that the law takes, the number or formula to use if none is stated."""
    needs: Sequence[str] = ()
    """The treatments without which the law is outside its range."""
    range: Sequence[str] = ()
    """The constraints that hold where the law is valid."""
    range_of: str = ""
    """The name of another law, whose range also applies."""
    error: float = 0.0
    """The standard deviation of a measured result about the law's value."""
    in_logs: bool = False
    """Whether `error` is that of the result's natural logarithm."""
    error_factor: str = "1"
    """A formula that scales `error`, for a law that is more exact for some alloys than others."""
    checked: str = ""
    """How the error was found."""
    uses: Mapping[str, "Law"] = field(default_factory=dict)
    """Laws that stand in for the shipped ones of those names, as when some data is held out."""

    def values(self, material: TreatedAlloys) -> Floats:
        """The law's value for each alloy, in `unit`, whether within its range or not: (alloys,)."""
        return _Evaluation(self, material).value(self.formula)

    def predict(self, material: TreatedAlloys) -> Answer:
        """The predicted value of each alloy, its error, and whether it is within the range."""
        values = self.values(material)
        usable = values > 0 if self.in_logs else np.isfinite(values)
        known = usable & self.covers(material)
        factors = _Evaluation(self, material).value(self.error_factor)
        errors = self.error * np.where(known, factors, _EXTRAPOLATED)
        return Answer(np.where(usable, values, 1.0), errors, self.in_logs, known)

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the formula, inputs, range, error and source."""
        ranges = [f"based on {' or '.join(self.bases)}"] if self.bases else []
        if self.range_of:
            ranges.append(laws()[self.range_of].facts()["range"])
        inputs = [
            f"{name} ({'needed' if name in self.needs else f'by default {default}'})"
            for name, default in self.defaults.items()
        ]
        error = f"{100 * self.error:.2g}%" if self.in_logs else f"{self.error:g} {self.unit}"
        if self.in_logs and self.error > 0.5:
            error = f"a factor of {np.exp(self.error):.1f}"
        if self.error_factor != "1":
            error += f", times a model-labelled {self.error_factor}"
        texts = {
            "formula": self.formula,
            "where": "; ".join(
                f"{name} = {value}" for name, value in {**self.parts, **self.constants}.items()
            ),
            "inputs": ", ".join([f"amounts in {self.basis}", *inputs]),
            "range": "; ".join([*ranges, *self.range]),
            "error": f"{error} (one standard deviation). {self.checked}" if self.error else "",
            "source": self.source,
        }
        return {key: " ".join(text.split()) for key, text in texts.items() if text}

    def bound(self, written: Expression, meaning: Callable[[str, str], Expression]) -> Expression:
        """The expression `written`, with the law's constants as numbers and other names replaced.

        `meaning(name, unit)` gives the replacement of a name. The unit is "wt%" or "at%", and
        matters only for an amount.
        """

        def of_symbol(symbol: Symbol, within: str) -> Expression:
            if symbol.name in self.constants:
                return float(self.constants[symbol.name])
            return meaning(symbol.name, f"{within}%" if within else self.basis)

        return bind(written, of_symbol)

    def tree(self, text: str) -> Expression:
        """The tree of a formula or constraint of the law. A constraint gives 1 where it holds.

        Each symbol's name is followed by a space and the unit of an amount, as in "C wt%".
        """
        if text not in self._trees:
            written, relations = parse_relations(text)
            sides = [
                self.bound(side, lambda *both: Symbol(SymbolKind.NAME, " ".join(both)))
                for side in written
            ]
            tests = [
                call(relation, left, right)
                for left, relation, right in zip(sides, relations, sides[1:], strict=False)
            ]
            self._trees[text] = call("*", *tests) if tests else sides[0]
        return self._trees[text]

    @cached_property
    def _trees(self) -> dict[str, Expression]:
        return {}

    @cached_property
    def named_elements(self) -> frozenset[str]:
        """The base metals, and the elements in the law's formulas, range and the laws it uses."""
        sides = [parse(text) for text in (self.formula, *self.parts.values())]
        sides += [side for text in self.range for side in parse_relations(text)[0]]
        words = {name for side in sides for name in names(side, SymbolKind.NAME)} - {*self.parts}
        inherited = (laws()[name].named_elements for name in words & laws().keys())
        return frozenset(words & {*SYMBOLS}).union(self.bases, *inherited)

    def elements_meant(self, name: str, among: Sequence[str]) -> list[str]:
        """The elements of `among` that `name` covers: the one with that symbol, if it is there.

        The name `others` covers all that the law names nowhere. Any other name is refused.
        """
        if name == OTHERS:
            return [element for element in among if element not in self.named_elements]
        if name not in SYMBOLS:
            raise Refusal(f'the law {self.name} uses "{name}", which it does not define.')
        return [name] if name in among else []

    def may_cover(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy's main element is a base metal that the law is for: (alloys,)."""
        largest = np.array(material.elements)[material.fractions.argmax(axis=1)]
        return np.isin(largest, self.bases) if self.bases else np.ones(len(largest), dtype=bool)

    def covers(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy and its treatment are within the law's range: (alloys,)."""
        suits = self.may_cover(material)
        for name in self.needs:
            suits &= np.isfinite(material.settings.get(name, np.nan))
        if "test_temperature" not in self.defaults:
            suits &= is_at_room_temperature(material)
        suits &= self.meets_constraints(material)
        return suits & laws()[self.range_of].covers(material) if self.range_of else suits

    def meets_constraints(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy meets every constraint in `range`."""
        evaluation, meets = _Evaluation(self, material), np.ones(len(material.fractions), bool)
        for constraint in self.range:
            meets &= evaluation.value(constraint) == 1
        return meets


class _Evaluation:
    """The evaluation of one law for some alloys, in which each part is computed once."""

    def __init__(self, law: Law, material: TreatedAlloys) -> None:
        self._law, self._material = law, material
        self._known: dict[str, Floats] = {}
        self._amounts: dict[str, Floats] = {}

    def value(self, text: str) -> Floats:
        """The value of a formula or constraint of the law, for each alloy: (alloys,)."""
        return evaluate(self._law.tree(text), self._of, len(self._material.fractions))

    def _of(self, symbol: Symbol) -> Floats:
        """The value of one symbol for each alloy. It is computed only once."""
        if symbol.name not in self._known:
            self._known[symbol.name] = self._calculated(*symbol.name.split())
        return self._known[symbol.name]

    def _calculated(self, name: str, unit: str) -> Floats:
        """The value of one name for each alloy. `unit` applies if the name is an amount."""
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
        elements = law.elements_meant(name, material.elements)
        return self._amounts[unit][:, [element in elements for element in material.elements]].sum(
            axis=1
        )


@cache
def written_laws() -> dict[str, Law]:
    """The laws by name, with the constants in their TOML files and not the refitted ones."""
    entries = (pair for table in tables("laws") for pair in table.items())
    return {name: Law(name, **entry) for name, entry in entries}


@cache
def laws() -> dict[str, Law]:
    """All shipped laws by name, with the constants and errors that scripts/fit_laws.py fitted."""
    (refitted,) = tables("laws/refitted")
    return {name: replace(law, **refitted.get(name, {})) for name, law in written_laws().items()}


def law_named(name: str) -> Law | None:
    """The law of this name in any letter case; None if there is none."""
    alike = (law for law in laws().values() if fold(law.name) == fold(name))
    return laws().get(name) or next(alike, None)
