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
from alloyloop.domain.models.phase.evidence import Evidence
from alloyloop.domain.models.phase.mixture import Kind
from alloyloop.domain.models.phase.part import Numbers, Part, PhaseEstimate
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.space.candidates import Candidates

_MIXTURE, _DRIVING_FORCES, _TREES = 0.1, 0.15, 0.9
"""The weights of the three logits. Chosen with whole systems held out."""
_SUREST_TREES = 0.02
UNSURE = 0.16
"""Outside what the model knows, a probability stays this far from 0 and from 1."""
_RAREST = 0.002
FOREIGN = 0.02
"""With this atomic fraction of elements that it lacks data for, an alloy is outside."""
_NEARLY_REMOTE = 0.85
_CHUNK_CELLS = 12_000


class Trees(Numbers):
    """A `Forest` on the inputs of `Evidence`."""

    features: list[int]
    numbers: list[float]

    @cached_property
    def forest(self) -> Forest:
        return Forest(np.array(self.features), np.array(self.numbers))


@dataclass(frozen=True)
class Reading:
    """All that a model says of some alloys."""

    rows: Ints
    alloys: Candidates
    part: Part
    estimate: PhaseEstimate
    lattices: dict[str, Floats]
    """Each lattice's probability, given a single phase."""
    evidence: Evidence | None = None


class PhaseModel(Numbers):
    format: Literal[1, 2] = 2
    credit: str = ""
    kind: Kind
    anchors: list[str] = Field(min_length=1)
    descriptors: tuple[str, ...] = DESCRIPTORS
    target: str | None = None
    """The column that a regression predicts, as origin + scale × the standardised value."""
    origin: float = 0.0
    scale: float = 1.0
    parts: list[Part] = Field(min_length=1)
    trees: Trees | None = None
    """For a single solid solution. Without them, the model is the paper's."""
    lattice_trees: dict[str, Trees] = Field({})

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        if self.descriptors != DESCRIPTORS:
            raise ValueError("it has other descriptors")
        probe = Candidates(("Co", "Ni"), (), np.array([[0.5, 0.5]]), np.zeros((1, 0)))
        try:
            for part in self.parts:
                self._read(np.zeros(1, int), probe, part)
        except (ValueError, IndexError, KeyError):
            raise ValueError("its arrays do not fit together") from None
        return self

    @cached_property
    def elements(self) -> set[str]:
        return {element for part in self.parts for element in part.elements}

    def readings(self, alloys: Candidates) -> Iterator[Reading]:
        """Of a cache's worth of alloys at a time, each with the part that it belongs to."""
        limits = [part.fewest_elements for part in self.parts[1:]]
        which = np.searchsorted(limits, np.count_nonzero(alloys.fractions, axis=1), side="right")
        step = _CHUNK_CELLS // max(len(alloys.elements), 1)
        for number, part in enumerate(self.parts):
            own = np.flatnonzero(which == number)
            for rows in (own[start : start + step] for start in range(0, len(own), step)):
                yield self._read(rows, alloys.take(rows), part)

    def predict(self, alloys: Candidates, lattices: Collection[str] = ()) -> Floats:
        """The probability of a single solid solution, of one of `lattices` if any are named; or
        the regression's estimate."""
        found = np.empty(len(alloys))
        for one in self.readings(alloys):
            named = [share for name, share in one.lattices.items() if name in lattices]
            value = one.estimate.value * (sum(named) if lattices else 1)
            found[one.rows] = self.origin + self.scale * value
        return found

    def _read(self, rows: Ints, alloys: Candidates, part: Part) -> Reading:
        estimate = part.read(alloys.descriptors, self.anchors, bool(self.target))
        if not self.trees:
            return Reading(rows, alloys, part, estimate, part.lattice_shares(alloys))
        evidence = Evidence.of(alloys)
        votes = self.trees.forest.predict(evidence.inputs).clip(_SUREST_TREES, 1 - _SUREST_TREES)
        estimate = replace(
            estimate,
            contributions=_MIXTURE * estimate.contributions,
            bias=_MIXTURE * estimate.bias,
            correction=_TREES * logit(votes),
            driving_forces=_DRIVING_FORCES * evidence.logit - evidence.veto,
        )
        foreign = alloys.fractions @ ~np.isin(alloys.elements, list(self.elements))
        doubt = UNSURE * np.maximum(
            np.minimum(np.maximum(foreign, evidence.uncomputed) / FOREIGN, 1),
            np.interp(estimate.remoteness, (_NEARLY_REMOTE, 1), (0, 1)),
        )
        value = (doubt + (1 - 2 * doubt) * expit(estimate.logit)) * evidence.metallic
        odds = [
            self.lattice_trees[name].forest.predict(evidence.inputs) for name in SOLID_SOLUTIONS
        ]
        shares = np.maximum(odds, _RAREST) / np.maximum(odds, _RAREST).sum(axis=0)
        estimate = replace(estimate, value=np.maximum(value, _RAREST))
        lattices = dict(zip(SOLID_SOLUTIONS, shares, strict=True))
        return Reading(rows, alloys, part, estimate, lattices, evidence)
