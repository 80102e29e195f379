"""The fit of a property of high-entropy alloys, over all their lattices and elements.

These models predict from the composition alone, for the cast state at room temperature. Superalloys
are in their usual heat treatment.

Each model starts from a Gaussian process on the element fractions and 15 physical quantities. These
include Varvenne's solid-solution strengthening, the rules of mixtures and the VEC. Hardness and
yield strength are fitted together, with separate terms for treatments and papers. Each is then
averaged with a Gaussian process and 64 extra trees on the hardness rows.

The modulus model corrects the mean of Voigt's and Reuss's rules. It is tied to computed moduli, to
the pure metals, and to 22 well-known grades whose moduli are model-labelled.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.knowledge.high_entropy_physics import ELEMENTS, known_fractions, physics
from alloyloop.domain.knowledge.model_inputs import EXTRAPOLATED, is_at_room_temperature
from alloyloop.domain.knowledge.predictor import Answer, TreatedAlloys
from alloyloop.domain.numerics.centres import kernel_sum
from alloyloop.domain.numerics.forest import Forest

TRACE = 0.01
"""The atomic fraction up to which the models ignore elements that they do not know."""
MAX_DISTANCE = 0.35
"""The share of its atoms in which an alloy may differ from the nearest published one."""


@dataclass(frozen=True)
class ProcessMean:
    """The mean of a Gaussian process for ln(property).

    ln y = intercept + slopes · z + Σ weight (1 + d) exp(−d), where z is the alloy's scaled inputs
    and d is their distance from those of a published alloy.
    """

    origin: Floats
    scale: Floats
    intercept: float
    slopes: Floats
    alloys: Floats
    """The atomic fractions of the published alloys: (published alloys, ELEMENTS)."""
    weights: Floats

    def predict(self, raw: Floats) -> Floats:
        """The logarithm of the property, from unscaled inputs: (alloys, inputs) -> (alloys,)."""
        centres = (inputs(self.alloys) - self.origin) / self.scale
        scaled = (raw - self.origin) / self.scale
        return self.intercept + scaled @ self.slopes + kernel_sum(scaled, centres, self.weights)


@dataclass(frozen=True)
class HighEntropyFit:
    """An ensemble for one property of cast alloys, which takes its members' geometric mean.

    A strength is that in tension.
    """

    members: tuple[ProcessMean | Forest, ...]
    alloys: Floats
    """The alloys that have a published value of this property: (alloys, ELEMENTS)."""
    ceilings: Floats
    """The highest atomic fraction of each element that the data covers well: (ELEMENTS,)."""
    log_range: Floats
    """The logarithms of the lowest and highest published value, which limit each prediction."""
    log_error: float
    """The standard deviation of ln(measured / predicted), with whole alloy systems held out."""

    @classmethod
    def of(cls, arrays: Mapping[str, Any]) -> Self:
        """The fit built from the arrays of a model's file.

        The arrays of an ensemble member are named "NUMBER.FIELD", and the others "FIELD".
        """
        parts: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, array in arrays.items():
            member, _, field = name.rpartition(".")
            parts[member][field] = array if array.ndim else array.item()
        fields = parts.pop("")
        members = (
            Forest(**part) if "features" in part else ProcessMean(**part) for part in parts.values()
        )
        return cls(tuple(members), **fields)

    def may_cover(self, material: TreatedAlloys) -> Bools:
        """Whether each alloy's composition is within the range of the data."""
        return self.knows(known_fractions(material.fractions, material.elements))

    def answer(self, material: TreatedAlloys) -> Answer:
        """The predicted value of each alloy, its error, and whether it is within the range."""
        fractions = known_fractions(material.fractions, material.elements)
        known = self.knows(fractions) & is_at_room_temperature(material)
        errors = self.log_error * np.where(known, 1, EXTRAPOLATED)
        return Answer(self.predict(fractions), errors, True, known)

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the range, the inputs and the error."""
        pairs = zip(ELEMENTS, self.ceilings.tolist(), strict=True)
        ceilings = (f"{name} to {min(100 * most, 100):.0f}" for name, most in sorted(pairs))
        return {
            "range": f"In at%: {', '.join(ceilings)}. At room temperature, and sharing "
            f"{1 - MAX_DISTANCE:.0%} of its atoms with one of {len(self.alloys)} published alloys",
            "inputs": "composition; it predicts for the cast state",
            "error": f"a factor of {np.exp(self.log_error):.2f}",
        }

    def predict(self, fractions: Floats) -> Floats:
        """The property in its usual unit: (alloys, ELEMENTS) -> (alloys,)."""
        raw = inputs(fractions)
        logs = np.mean([member.predict(raw) for member in self.members], axis=0)
        return np.exp(np.clip(logs, *self.log_range))

    def knows(self, fractions: Floats) -> Bools:
        """Whether each alloy is within the range of the data: (alloys, ELEMENTS) -> (alloys,).

        It must keep the `ceilings`, have at most `TRACE` of unknown elements, and pass `is_near`.
        """
        covered = (fractions <= self.ceilings).all(axis=1) & (fractions.sum(axis=1) >= 1 - TRACE)
        covered[covered] = is_near(fractions[covered], self.alloys)
        return covered


def is_near(fractions: Floats, published: Floats) -> Bools:
    """Whether each alloy has at least 65 at% in common with one of the published alloys.

    Both arrays are atomic fractions: (alloys, elements), (published, elements) -> (alloys,).
    """
    present, near = fractions.any(axis=0), np.zeros(len(fractions), dtype=bool)
    fractions, published = fractions[:, present], published[:, present]
    published = published[published.sum(axis=1) >= 1 - MAX_DISTANCE]
    # Most alloys are settled by the first few published ones, if those are spread evenly.
    for alloy in np.random.default_rng(0).permutation(published):
        if not len(rows := np.flatnonzero(~near)):
            break
        near[rows] = np.minimum(fractions[rows], alloy).sum(axis=1) >= 1 - MAX_DISTANCE
    return near


def inputs(fractions: Floats) -> Floats:
    """The models' inputs: the physical quantities, and then the root of each atomic fraction.

    (alloys, ELEMENTS) -> (alloys, 15 + ELEMENTS). Roots are used because the first percent of a
    solute has the most effect.
    """
    return np.hstack([physics(fractions), np.sqrt(np.maximum(fractions, 0))])
