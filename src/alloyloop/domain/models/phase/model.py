"""A fitted phase model, as plain numbers that JSON can hold."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit, logit

from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.phase.features import PhysicalFeatures
from alloyloop.domain.models.phase.mixture import Kind
from alloyloop.domain.models.phase.part import MixturePart, PhaseEstimate, StoredNumbers
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.space.candidates import Candidates

# The weights of the three logits were chosen with whole systems held out.
_MIXTURE_WEIGHT = 0.1
_DRIVING_FORCE_WEIGHT = 0.15
_TREE_WEIGHT = 0.9
_MIN_TREE_PROBABILITY = 0.02
_OUTSIDE_MARGIN = 0.16
"""How far the probability of an alloy outside the model stays from 0 and from 1."""
_MIN_PROBABILITY = 0.002
OUTSIDE_FRACTION = 0.02
"""The atomic fraction of elements without data from which an alloy is outside the model."""
_NEARLY_REMOTE = 0.85
"""The remoteness from which an alloy begins to count as outside the model."""
_CHUNK_CELLS = 12_000


class StoredForest(StoredNumbers):
    """A `Forest` on the inputs of `PhysicalFeatures`, as lists that JSON can hold."""

    features: list[int]
    numbers: list[float]

    @cached_property
    def forest(self) -> Forest:
        """The stored lists as a `Forest` of NumPy arrays, which can predict."""
        return Forest(np.array(self.features), np.array(self.numbers))


@dataclass(frozen=True)
class PhaseEvaluation:
    """Everything that a phase model computes for one block of alloys."""

    rows: Ints
    """The positions of these alloys among all that were asked about."""
    alloys: Candidates
    part: MixturePart
    estimate: PhaseEstimate
    lattices: dict[str, Floats]
    """By lattice, each alloy's probability of having it, given a single phase."""
    features: PhysicalFeatures | None = None
    """The thermodynamic features, or None for a model without trees."""


class PhaseModel(StoredNumbers):
    """A fitted model of whether an alloy is a single solid solution, or of a numeric target.

    Its fields are the keys of a model file.
    """

    format: Literal[1, 2] = 2
    credit: str = ""
    kind: Kind
    anchors: list[str] = Field(min_length=1)
    descriptors: tuple[str, ...] = DESCRIPTORS
    target: str | None = None
    """The column that a regression predicts, as origin + scale × the standardised value."""
    origin: float = 0.0
    scale: float = 1.0
    parts: list[MixturePart] = Field(min_length=1)
    """The anchor mixtures, in order of `fewest_elements`."""
    trees: StoredForest | None = None
    """The trees that predict a single solid solution. Without them, the model is the paper's."""
    lattice_trees: dict[str, StoredForest] = Field({})
    """By lattice, the trees that predict whether a single phase has it."""

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        """The model itself, once a trial prediction has shown that its arrays fit together."""
        if self.descriptors != DESCRIPTORS:
            raise ValueError("it has other descriptors")
        probe = Candidates(("Co", "Ni"), (), np.array([[0.5, 0.5]]), np.zeros((1, 0)))
        try:
            for part in self.parts:
                self._evaluate(np.zeros(1, int), probe, part)
        except (ValueError, IndexError, KeyError):
            raise ValueError("its arrays do not fit together") from None
        return self

    @cached_property
    def elements(self) -> set[str]:
        """The elements that occur in the training alloys."""
        return {element for part in self.parts for element in part.elements}

    def evaluations(self, alloys: Candidates) -> Iterator[PhaseEvaluation]:
        """The predictions for these alloys with all intermediate results, one block at a time.

        The alloys of a block use the same one of `parts`, which is chosen by their number of
        elements. A block's `rows` are its indices in `alloys`.
        """
        limits = [part.fewest_elements for part in self.parts[1:]]
        part_numbers = np.searchsorted(
            limits, np.count_nonzero(alloys.fractions, axis=1), side="right"
        )
        step = _CHUNK_CELLS // max(len(alloys.elements), 1)
        for number, part in enumerate(self.parts):
            members = np.flatnonzero(part_numbers == number)
            for rows in (members[start : start + step] for start in range(0, len(members), step)):
                yield self._evaluate(rows, alloys.take(rows), part)

    def predict(self, alloys: Candidates, lattices: Collection[str] = ()) -> Floats:
        """Each alloy's probability of a single solid solution, or a regression's value: (alloys,).

        With `lattices`, it is the probability of a single solid solution that has one of them.
        """
        predictions = np.empty(len(alloys))
        for block in self.evaluations(alloys):
            named = [share for name, share in block.lattices.items() if name in lattices]
            value = block.estimate.value * (sum(named) if lattices else 1)
            predictions[block.rows] = self.origin + self.scale * value
        return predictions

    def _evaluate(self, rows: Ints, alloys: Candidates, part: MixturePart) -> PhaseEvaluation:
        """The predictions for one block of alloys, from the mixture `part` and any trees.

        `rows` is only stored in the result, as the block's indices among all alloys.
        """
        estimate = part.predict(alloys.descriptors, self.anchors, bool(self.target))
        if not self.trees:
            return PhaseEvaluation(rows, alloys, part, estimate, part.lattice_shares(alloys))
        features = PhysicalFeatures.of(alloys)
        votes = self.trees.forest.predict(features.inputs).clip(
            _MIN_TREE_PROBABILITY, 1 - _MIN_TREE_PROBABILITY
        )
        estimate = replace(
            estimate,
            contributions=_MIXTURE_WEIGHT * estimate.contributions,
            bias=_MIXTURE_WEIGHT * estimate.bias,
            correction=_TREE_WEIGHT * logit(votes),
            driving_forces=_DRIVING_FORCE_WEIGHT * features.logit - features.demixing_penalty,
        )
        untrained = alloys.fractions @ ~np.isin(alloys.elements, list(self.elements))
        margin = _OUTSIDE_MARGIN * np.maximum(
            np.minimum(np.maximum(untrained, features.uncomputed) / OUTSIDE_FRACTION, 1),
            np.interp(estimate.remoteness, (_NEARLY_REMOTE, 1), (0, 1)),
        )
        value = (margin + (1 - 2 * margin) * expit(estimate.logit)) * features.metallic
        odds = [
            self.lattice_trees[name].forest.predict(features.inputs) for name in SOLID_SOLUTIONS
        ]
        shares = np.maximum(odds, _MIN_PROBABILITY) / np.maximum(odds, _MIN_PROBABILITY).sum(axis=0)
        estimate = replace(estimate, value=np.maximum(value, _MIN_PROBABILITY))
        lattices = dict(zip(SOLID_SOLUTIONS, shares, strict=True))
        return PhaseEvaluation(rows, alloys, part, estimate, lattices, features)
