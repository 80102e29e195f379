"""What physics says of an alloy's phase, as the inputs of the trees and as a logit of its own."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from alloyloop.domain.alloys.compound_formers import former_strengths
from alloyloop.domain.alloys.elements import column, has_lattice
from alloyloop.domain.alloys.energies import BOLTZMANN, NON_METALS, energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import Stability, stability
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.inputs import even_descriptors
from alloyloop.domain.space.candidates import Candidates

_BIAS, _SLOPES = 2.3, (-0.31, 0.57, -0.12, -1.54)
"""A logistic regression on the first inputs, over scripts/known_alloys.py and the literature's
alloys of three or more elements."""
_DEMIXING, _VETO = (0.025, 0.06), 2.2
"""eV an atom. Over these gains, single phases fall from a fifth of the published alloys to none."""
_FULL_SOLUTE = 0.05
"""A solute's size counts in full from this atomic fraction on."""
_NO_LATTICE = (0.35, 0.5)
"""Between these atomic fractions of non-metals, a metallic solution becomes impossible."""


@dataclass(frozen=True)
class Evidence:
    stability: Stability
    inputs: Floats
    """(alloys, inputs). Model files refer to these by position, so only add at the end."""
    uncomputed: Floats
    """The atomic fraction of elements for which Miedema's values stand in."""
    metallic: Floats
    """1, falling to 0 for an alloy that is mostly non-metal."""

    @classmethod
    def of(cls, alloys: Candidates) -> Self:
        x, elements, energies = alloys.fractions, alloys.elements, energies_of(alloys.elements)
        found = stability(x, energies)
        compound, demixing, hot, cold = found.compound, found.demixing, found.hot, found.cold
        gains = np.array([compound.gain, demixing.gain, np.maximum(compound.gain, demixing.gain)])
        forces = np.vstack([compound.force, 20 * gains, 4 * demixing.force])
        lowest, second, _ = np.sort(hot, axis=0)
        gaps = np.vstack(
            [second - lowest, hot[0] / 3, hot[1:] - hot[0], cold - np.roll(cold, 1, 0)]
        )
        radii = column("radius", elements)
        misfits = (radii / (x @ radii)[:, None] - 1) * np.minimum(x / _FULL_SOLUTE, 1)
        inputs = [
            # The trees draw thresholds evenly, so long tails are drawn in.
            np.arcsinh(forces / (BOLTZMANN * found.temperature)).T,
            np.arcsinh(gaps / 0.03).T,
            np.where(compound.gain > demixing.gain, compound.share, demixing.share),
            np.nan_to_num(even_descriptors(alloys)),
            former_strengths(x, elements),
            np.transpose([misfits.max(axis=1), misfits.min(axis=1), x.max(axis=1)]),
            x @ np.transpose([has_lattice(name, elements) for name in SOLID_SOLUTIONS]),
        ]
        metallic = np.interp(x @ np.isin(elements, NON_METALS), _NO_LATTICE, (1, 0))
        return cls(found, np.column_stack(inputs), x @ ~energies.computed, metallic)

    @property
    def veto(self) -> Floats:
        """What strong demixing takes off the logit. Few published alloys have it, so the trees
        hardly learn it."""
        return np.interp(self.stability.demixing.gain, _DEMIXING, (0, _VETO))

    @property
    def logit(self) -> Floats:
        """Of a single solid solution, by the driving forces alone."""
        return _BIAS + self.inputs[:, : len(_SLOPES)] @ _SLOPES
