"""The probability of the wanted phases before the lab has labelled any sample."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from alloyloop.domain.alloys.energies import energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import repulsion
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.models.phase.reasons import outside, reason
from alloyloop.domain.models.phase.two_phases import Duplex, TwoPhases, routes_to
from alloyloop.domain.models.summaries import AlloyPrediction
from alloyloop.domain.space.candidates import Candidates

Prior = Callable[[Candidates], Floats]


# These were chosen by judgement.
_MIXTURE_RANGE = (0.02, 0.8)
_SHARPNESS, _ESTIMATE_RANGE = 8, (0.04, 0.9)
"""An alloy with 90% of the pool's best estimate is as likely as not."""
_ESTIMATE_WEIGHT, _MODEL_WEIGHT = 0.8, 0.5
_SURELY_DEMIXING = (0.5, 0.8)
"""Of `repulsion`."""


@dataclass(frozen=True)
class PhasePrior:
    model: PhaseModel
    lattices: frozenset[str]
    mixtures: tuple[TwoPhases, ...]

    @classmethod
    def of(cls, model: PhaseModel, wanted: Set[str], elements: Sequence[str]) -> Self | None:
        """None if the model cannot speak for every wanted phase. It does for a wanted lattice
        with a minor phase, as in FCC beside FCC + carbide."""
        lattices = frozenset(wanted) & {*SOLID_SOLUTIONS}
        mixtures: list[TwoPhases] = []
        for parts in ({*name.split("+")} for name in sorted(wanted - lattices)):
            routes = routes_to(parts, elements)
            if not (routes or parts & lattices):
                return None
            mixtures += routes
        return cls(model, lattices, tuple(dict.fromkeys(mixtures)))

    def __call__(self, alloys: Candidates) -> Floats:
        single = self.model.predict(alloys, self.lattices) if self.lattices else 0
        if not self.mixtures:
            return np.asarray(single)
        mixed = sum(one.probability(self.model, alloys) for one in self.mixtures)
        mixed *= 1 - self.demixing(alloys)
        low, high = _MIXTURE_RANGE
        return np.maximum(single, low + (high - low) * np.minimum(single + mixed, 1))

    def demixing(self, alloys: Candidates) -> Floats:
        """From 0 to 1, how surely each alloy's elements part; 0 by a model without energies, or
        if only pairs of solutions are wanted."""
        duplex = not self.lattices and all(isinstance(one, Duplex) for one in self.mixtures)
        if duplex or not self.model.trees:
            return np.zeros(len(alloys))
        strength = repulsion(alloys.fractions, energies_of(alloys.elements))
        return np.interp(strength, _SURELY_DEMIXING, (0, 1))

    def remarks(self, alloys: Candidates) -> list[AlloyPrediction]:
        found: list[AlloyPrediction] = [{} for _ in range(len(alloys))]
        for reading in self.model.readings(alloys):
            for n, one in enumerate(found[row] for row in reading.rows):
                if why := reason(reading, n, self.lattices):
                    one["phase_reason"] = why
                if beyond := outside(self.model, reading, n):
                    one["outside"] = beyond
        return found


def with_estimate(prior: Prior | None, estimate: Prior, best: float) -> Prior:
    """`estimate` is the share of each alloy in the wanted phases, and `best` the pool's highest."""

    def combined(alloys: Candidates) -> Floats:
        low, high = _ESTIMATE_RANGE
        told = low + (high - low) * np.clip(estimate(alloys) / (best or 1), 0, 1) ** _SHARPNESS
        if prior is None:
            return told
        known = np.clip(prior(alloys), 0.02, 0.98)
        return expit(_ESTIMATE_WEIGHT * logit(told) + _MODEL_WEIGHT * logit(known))

    return combined
