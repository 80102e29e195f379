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
from alloyloop.domain.models.phase.reasons import phase_reason, ways_outside
from alloyloop.domain.models.phase.two_phases import Duplex, TwoPhases, routes_to
from alloyloop.domain.record.summaries import AlloyPrediction
from alloyloop.domain.space.candidates import Candidates

Prior = Callable[[Candidates], Floats]
"""A function that gives a probability for each of some alloys: (alloys,)."""


# These were chosen by judgement.
_MIXTURE_RANGE = (0.02, 0.8)
"""The least and the greatest prior probability of a wanted mixture of phases."""
_SHARPNESS = 8
"""The power of a pool's estimate. An alloy with 90% of the best one is about as likely as not."""
_ESTIMATE_RANGE = (0.04, 0.9)
"""The least and the greatest probability that a pool's estimate gives."""
_ESTIMATE_WEIGHT, _MODEL_WEIGHT = 0.8, 0.5
_DEMIXING_RANGE = (0.5, 0.8)
"""The values of `repulsion` between which demixing goes from impossible to certain."""


@dataclass(frozen=True)
class PhasePrior:
    """A phase model applied to the phases that one campaign wants."""

    model: PhaseModel
    lattices: frozenset[str]
    """The wanted single solid solutions."""
    mixtures: tuple[TwoPhases, ...]
    """The ways in which the wanted mixtures can form."""

    @classmethod
    def of(cls, model: PhaseModel, wanted: Set[str], elements: Sequence[str]) -> Self | None:
        """The prior for these wanted phases, or None if the model cannot predict all of them.

        A mixture that it cannot predict is accepted if its lattice is also wanted alone, as when
        both FCC and FCC + carbide are wanted.
        """
        lattices = frozenset(wanted) & {*SOLID_SOLUTIONS}
        mixtures: list[TwoPhases] = []
        for parts in ({*name.split("+")} for name in sorted(wanted - lattices)):
            routes = routes_to(parts, elements)
            if not (routes or parts & lattices):
                return None
            mixtures += routes
        return cls(model, lattices, tuple(dict.fromkeys(mixtures)))

    def __call__(self, alloys: Candidates) -> Floats:
        """The prior probability that each alloy has one of the wanted phases: (alloys,)."""
        single = self.model.predict(alloys, self.lattices) if self.lattices else 0
        if not self.mixtures:
            return np.asarray(single)
        mixed = sum(mixture.probability(self.model, alloys) for mixture in self.mixtures)
        mixed *= 1 - self.demixing(alloys)
        low, high = _MIXTURE_RANGE
        return np.maximum(single, low + (high - low) * np.minimum(single + mixed, 1))

    def demixing(self, alloys: Candidates) -> Floats:
        """How surely each alloy demixes, from 0 to 1: (alloys,).

        It is 0 for a model without thermodynamics, or if only pairs of solutions are wanted.
        """
        duplex = not self.lattices and all(isinstance(mixture, Duplex) for mixture in self.mixtures)
        if duplex or not self.model.trees:
            return np.zeros(len(alloys))
        strength = repulsion(alloys.fractions, energies_of(alloys.elements))
        return np.interp(strength, _DEMIXING_RANGE, (0, 1))

    def remarks(self, alloys: Candidates) -> list[AlloyPrediction]:
        """For each alloy, the `phase_reason` and `outside` entries of its prediction, if any."""
        remarks: list[AlloyPrediction] = [{} for _ in range(len(alloys))]
        for evaluation in self.model.evaluations(alloys):
            for position, row in enumerate(evaluation.rows):
                if reason := phase_reason(evaluation, position, self.lattices):
                    remarks[row]["phase_reason"] = reason
                if ways := ways_outside(self.model, evaluation, position):
                    remarks[row]["outside"] = ways
        return remarks


def with_estimate(prior: Prior | None, estimate: Prior, best: float) -> Prior:
    """A function for each alloy's prior chance of a wanted phase, from `estimate` and any `prior`.

    `estimate` is a column of the pool with the share of each alloy that is in the wanted phases,
    and `best` is its highest value. The two are combined as a weighted sum of logits.
    """

    def combined(alloys: Candidates) -> Floats:
        low, high = _ESTIMATE_RANGE
        from_pool = low + (high - low) * np.clip(estimate(alloys) / (best or 1), 0, 1) ** _SHARPNESS
        if prior is None:
            return from_pool
        from_model = np.clip(prior(alloys), 0.02, 0.98)
        return expit(_ESTIMATE_WEIGHT * logit(from_pool) + _MODEL_WEIGHT * logit(from_model))

    return combined
