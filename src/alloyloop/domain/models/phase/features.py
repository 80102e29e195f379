"""Thermodynamic and size features of an alloy, which the phase model's trees take as inputs."""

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

_BIAS = 2.3
"""The intercept of a logistic regression on the driving forces.

It was fitted on scripts/known_alloys.py and the literature's alloys of three or more elements.
"""
_SLOPES = (-0.31, 0.57, -0.12, -1.54)
"""The slopes of the logistic regression in the first four inputs, the driving forces."""
_DEMIXING = (0.025, 0.06)
"""The gains from demixing, in eV an atom, between which the penalty rises to its maximum.

Over this range, single phases fall from a fifth of the published alloys to none.
"""
_MAX_DEMIXING_PENALTY = 2.2
_FULL_SOLUTE = 0.05
"""The atomic fraction from which a solute's size misfit counts in full."""
_NO_LATTICE = (0.35, 0.5)
"""The atomic fractions of non-metals between which a metallic solution becomes impossible."""


@dataclass(frozen=True)
class PhysicalFeatures:
    """What thermodynamics and element data say about the phases of some alloys."""

    stability: Stability
    inputs: Floats
    """The trees' inputs: (alloys, inputs).

    Model files refer to them by position, so add new ones only at the end.
    """
    uncomputed: Floats
    """Each alloy's atomic fraction of elements that have only Miedema's interactions."""
    metallic: Floats
    """A factor on each alloy's probability: 1, falling to 0 if it is half non-metal."""

    @classmethod
    def of(cls, alloys: Candidates) -> Self:
        """The thermodynamic and atomic-size features of these alloys."""
        x, elements, energies = alloys.fractions, alloys.elements, energies_of(alloys.elements)
        solution = stability(x, energies)
        compound, demixing = solution.compound, solution.demixing
        free, enthalpies = solution.free_energies, solution.enthalpies
        gains = np.array([compound.gain, demixing.gain, np.maximum(compound.gain, demixing.gain)])
        forces = np.vstack([compound.force, 20 * gains, 4 * demixing.force])
        lowest, second, _ = np.sort(free, axis=0)
        gaps = np.vstack(
            [
                second - lowest,
                free[0] / 3,
                free[1:] - free[0],
                enthalpies - np.roll(enthalpies, 1, 0),
            ]
        )
        radii = column("radius", elements)
        misfits = (radii / (x @ radii)[:, None] - 1) * np.minimum(x / _FULL_SOLUTE, 1)
        inputs = [
            # The trees draw thresholds evenly, so long tails are compressed.
            np.arcsinh(forces / (BOLTZMANN * solution.temperature)).T,
            np.arcsinh(gaps / 0.03).T,
            np.where(compound.gain > demixing.gain, compound.share, demixing.share),
            np.nan_to_num(even_descriptors(alloys)),
            former_strengths(x, elements),
            np.transpose([misfits.max(axis=1), misfits.min(axis=1), x.max(axis=1)]),
            x @ np.transpose([has_lattice(name, elements) for name in SOLID_SOLUTIONS]),
        ]
        metallic = np.interp(x @ np.isin(elements, NON_METALS), _NO_LATTICE, (1, 0))
        return cls(solution, np.column_stack(inputs), x @ ~energies.computed, metallic)

    @property
    def demixing_penalty(self) -> Floats:
        """The amount that strong demixing takes off each alloy's logit: (alloys,).

        Few published alloys demix strongly, so the trees hardly learn it.
        """
        return np.interp(self.stability.demixing.gain, _DEMIXING, (0, _MAX_DEMIXING_PENALTY))

    @property
    def logit(self) -> Floats:
        """The logit of a single solid solution, from the driving forces alone: (alloys,)."""
        return _BIAS + self.inputs[:, : len(_SLOPES)] @ _SLOPES
