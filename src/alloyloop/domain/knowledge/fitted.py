"""The fitted models: what knowledge/models/ says of each, and its arrays once they are needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from io import BytesIO
from typing import Any

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.knowledge.files import FOLDER, tables
from alloyloop.domain.knowledge.high_entropy import HighEntropyFit
from alloyloop.domain.knowledge.laws import Law, laws
from alloyloop.domain.knowledge.model_inputs import EXTRAPOLATED, stated
from alloyloop.domain.knowledge.predictor import Answer, Predictor, TreatedAlloys
from alloyloop.domain.knowledge.table_fit import LawValues, TableFit

_LOG_FLOOR = 1e-3
"""The least value of a law whose logarithm is taken. Outside its range a law may be negative."""


@dataclass(frozen=True)
class Description:
    """A model's entry in its TOML file, with the keys at the top of that file."""

    name: str
    quantity: str
    unit: str
    alloys: str
    """The alloys that the model is for, such as `Al alloys`."""
    source: str
    licence: str
    held_out: str
    """The groups of rows that were held out whole to measure the error, such as "papers"."""
    table: str = ""
    """The name of the table in scripts/family_tables.py; empty for a high-entropy model."""
    in_logs: bool = True
    """Whether the logarithm of the property is fitted."""
    mean: str = ""
    """The name of the law that the fit corrects, after raising the law to `power`."""
    laws: tuple[str, ...] = ()
    """The names of the laws that are inputs of the fit."""
    needs: tuple[str, ...] = ()
    """The settings of which at least one must be stated for the model to hold."""
    range: tuple[str, ...] = ()
    """Constraints in wt% that an alloy must meet, where nearness to the table is not enough."""
    converts: str = ""
    """The name of another model. This model is then `factor` times that one to the `power`."""
    power: float = 1.0
    factor: float = 1.0
    factor_error: float = 0.0
    """The standard deviation of ln(factor)."""
    note: str = ""
    """The limits of the model's table, for the manual."""

    def law_values(self, material: TreatedAlloys, known: Mapping[str, Law]) -> LawValues:
        """The values of the model's laws for these alloys. `known` has the laws by name."""

        def scaled(law: Law, in_logs: bool) -> Floats:
            values = np.nan_to_num(law.values(material))
            return np.log(np.maximum(values, _LOG_FLOOR)) if in_logs else values

        count = len(material.fractions)
        mean = scaled(known[self.mean], self.in_logs) if self.mean else np.zeros(count)
        inputs = [scaled(known[name], known[name].in_logs) for name in self.laws]
        return LawValues(self.power * mean, np.reshape(inputs, (len(inputs), count)).T)


@dataclass(frozen=True)
class FittedModel:
    """A `Predictor` that was fitted to published results, or converts one that was."""

    description: Description
    arrays: Callable[[], Mapping[str, Any]]
    fitted: Description
    """The description of the model whose arrays are used: this one, or the one that it converts."""
    laws: Mapping[str, Law]
    """The laws that the model was fitted with, by name."""

    @property
    def name(self) -> str:
        return self.description.name

    @property
    def quantity(self) -> str:
        return self.description.quantity

    @property
    def unit(self) -> str:
        return self.description.unit

    @property
    def title(self) -> str:
        """The model in words, like "the hardness model of Cu alloys"."""
        words = self.quantity.replace("gamma_prime", "γ′").replace("curie", "Curie")
        return f"the {words.replace('_', ' ')} model of {self.description.alloys}"

    @cached_property
    def fit(self) -> TableFit | HighEntropyFit:
        """The model's fitted parameters, as an object that predicts. They are read on first use."""
        return (TableFit if self.fitted.table else HighEntropyFit).of(self.arrays())

    @cached_property
    def _range(self) -> Law:
        """A dummy `Law` that serves only to test the constraints in the description's `range`."""
        return Law(self.name, self.title, "0", "", range=self.description.range)

    def may_cover(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy's composition is within the range of the model's table."""
        return self.fit.may_cover(material)

    def predict(self, material: TreatedAlloys) -> Answer:
        """The predicted value of each alloy, its error, and whether it is within the range."""
        description = self.description
        if isinstance(self.fit, TableFit):
            answer = self.fit.answer(material, self.fitted.law_values(material, self.laws))
        else:
            answer = self.fit.answer(material)
        value, error, in_logs, known = answer
        applies = self._range.meets_constraints(material)
        if description.needs:
            applies &= np.isfinite([stated(material, name) for name in description.needs]).any(
                axis=0
            )
        error, known = np.where(known & ~applies, EXTRAPOLATED * error, error), known & applies
        if description.converts:
            value = description.factor * value**description.power
            error = np.hypot(description.power * error, description.factor_error)
        return Answer(value, error, in_logs, known)

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the source, licence, range, inputs and error."""
        description = self.description
        facts = {"source": description.source, "licence": description.licence, **self.fit.facts()}
        unit = "" if description.in_logs else f" {description.unit}"
        facts["error"] += f"{unit} (standard deviation), with whole {description.held_out} held out"
        if names := [*filter(None, [self.fitted.mean]), *self.fitted.laws]:
            facts["laws"] = ", ".join(names)
        if description.range:
            facts["range"] += f". Also, in wt% unless marked: {'; '.join(description.range)}"
        if description.needs:
            facts["needs"] = " or ".join(description.needs)
        if description.converts:
            power = "" if description.power == 1 else f"^{description.power:g}"
            facts["conversion"] = (
                f"{description.factor:g} × {description.converts}{power}, whose error is given "
                "here. The factor is model-labelled, and adds an assumed error of "
                f"{description.factor_error:.0%}"
            )
        return facts


@cache
def descriptions() -> dict[str, Description]:
    """The description of each shipped model, by the model's name."""
    by_name = {}
    for table in tables("models"):
        shared = {key: value for key, value in table.items() if not isinstance(value, dict)}
        for name in (key for key in table if key not in shared):
            pairs = (shared | table[name]).items()
            keys: dict[str, Any] = {
                key: tuple(value) if isinstance(value, list) else value for key, value in pairs
            }
            by_name[name] = Description(name, **keys)
    return by_name


@cache
def shipped_arrays(name: str) -> dict[str, Floats]:
    """The arrays in the named model's .npz file, by name."""
    with np.load(BytesIO((FOLDER / "models" / f"{name}.npz").read_bytes())) as arrays:
        return dict(arrays)


def model_of(
    description: Description, arrays: Callable[[str], Mapping[str, Any]], known: Mapping[str, Law]
) -> FittedModel:
    """The model of this description, which uses the `known` laws.

    `arrays` gives a fitted model's arrays by its name, and is called when they are first needed.
    """
    fitted = descriptions()[description.converts] if description.converts else description
    return FittedModel(description, partial(arrays, fitted.name), fitted, known)


@cache
def fitted_models() -> list[Predictor]:
    """Every model that ships. No arrays are read until one predicts."""
    return [
        model_of(description, shipped_arrays, laws()) for description in descriptions().values()
    ]
