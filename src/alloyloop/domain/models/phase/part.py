"""A fitted anchor mixture: the part of a phase model for binaries, or for richer alloys."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import expit

from alloyloop.domain.alloys.descriptors import DESCRIPTORS, describe_formulas
from alloyloop.domain.alloys.elements import has_lattice
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.phase.mixture import designs, groups
from alloyloop.domain.numerics.kernels import Scaler, matern, squared_distances
from alloyloop.domain.space.candidates import Candidates

_LATTICE_DESCRIPTORS = [DESCRIPTORS.index(n) for n in ("vec", "allen_mean", "mendeleev_mean")]
_LATTICE_SHARE_SCALE = 3
"""The factor that gives shares about the spread of standardised descriptors. By judgement."""


class StoredNumbers(BaseModel):
    """The base of what a model file holds: frozen, with finite numbers and no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Component(StoredNumbers):
    """One subset of descriptors, with its probability and the posterior of its weights."""

    subset: list[int] = Field(min_length=1)
    probability: float = Field(gt=0)
    mean: list[float]
    covariance: list[list[float]]
    noise: float = Field(0, ge=0)


@dataclass(frozen=True)
class PhaseEstimate:
    """A phase model's predictions for some alloys, with the terms that they are made of.

    Arrays are (alloys,), unless they say otherwise.
    """

    value: Floats
    """The probability of a single solid solution, or the regression's estimate."""
    deviation: Floats
    """The standard deviation of a regression's estimate, or 0 for a probability."""
    anchor: Ints
    """The position of the anchor whose group each alloy most probably belongs to."""
    contributions: Floats
    """Each descriptor's term of the logit: (alloys, descriptors)."""
    bias: float
    correction: Floats
    """The trees' term of the logit, or in a model of format 1 the Gaussian process's."""
    remoteness: Floats
    """The distance from the training alloys. Above 1, it exceeds nearly all gaps among them."""
    driving_forces: Floats | None = None
    """The driving forces' term of the logit, in a model that uses them."""

    @property
    def logit(self) -> Floats:
        """The logit of a single solid solution, as the sum of all terms: (alloys,)."""
        forces = 0 if self.driving_forces is None else self.driving_forces
        return self.contributions.sum(axis=1) + self.bias + self.correction + forces


class MixturePart(StoredNumbers):
    """The fitted anchor mixture for alloys with at least `fewest_elements` elements."""

    fewest_elements: int
    alloys: int
    """The number of training alloys."""
    elements: list[str]
    centre: list[float]
    """The mean of each descriptor over the training alloys. `spread` has the deviations."""
    spread: list[float]
    components: list[Component] = Field(min_length=1)
    landmarks: list[list[float]] = Field(min_length=1)
    """The centres of clusters of training alloys, in standardised descriptors."""
    reach: float = Field(gt=0)
    """The distance from the nearest landmark beyond which an alloy is remote."""
    # A model of format 1 may be corrected by a Gaussian process with a weight at each landmark.
    length: float = Field(1, gt=0)
    trust: float = 1.0
    """The factor on the mixture's logit, in a model of format 1 with a correction."""
    correction: list[float] = []
    correction_variance: float = Field(0, ge=0)
    lattices: dict[str, list[float]] = {}
    """By lattice, the logistic weights for a single-phase alloy having that lattice."""

    def standardised(self, descriptors: Floats) -> Floats:
        """The descriptors, standardised as those of the training alloys: (alloys, descriptors)."""
        return Scaler(np.array(self.centre), np.array(self.spread))(descriptors)

    def predict(
        self, descriptors: Floats, anchors: Sequence[str], regression: bool
    ) -> PhaseEstimate:
        """The predictions for alloys with these descriptors, averaged over the fitted subsets.

        Each subset of descriptors is weighted by its probability. `descriptors` is
        (alloys, descriptors), and `anchors` are the formulas of the anchor alloys.
        """
        inputs = self.standardised(descriptors)
        anchor_inputs = self.standardised(describe_formulas(anchors))
        squares = squared_distances(inputs, np.array(self.landmarks))
        correction = np.zeros(len(inputs))
        if self.correction:
            correction = matern(squares / self.length**2) @ self.correction
        value, second_moment, bias = np.zeros(len(inputs)), np.zeros(len(inputs)), 0.0
        votes, contributions = np.zeros((len(inputs), len(anchors))), np.zeros_like(inputs)
        total = sum(component.probability for component in self.components)
        for component in self.components:
            subset, share = np.array([component.subset]), component.probability / total
            mean = self.trust * np.array(component.mean)
            covariance = self.trust**2 * np.array(component.covariance)
            design = designs(inputs, anchor_inputs, subset)[0]
            member = groups(inputs, anchor_inputs, subset)[0]
            latent, variance = mean @ design, (covariance @ design * design).sum(axis=0)
            if regression:
                value += share * latent
                second_moment += share * (latent**2 + variance + component.noise)
            else:
                # E[σ(f)] ≈ σ(μ / √(1 + π var / 8)) (MacKay, 1992).
                moderation = np.sqrt(1 + np.pi / 8 * (variance + self.correction_variance))
                value += share * expit((latent + correction) / moderation)
            votes[np.arange(len(inputs)), member] += share
            weights = mean[:-1].reshape(len(anchors), -1)[member]
            contributions[:, component.subset] += share * weights * inputs[:, component.subset]
            bias += share * mean[-1]
        deviation = np.sqrt(np.maximum(second_moment - value**2, 0))
        remoteness = np.sqrt(squares.min(axis=1))
        return PhaseEstimate(
            value,
            deviation,
            votes.argmax(axis=1),
            contributions,
            bias,
            correction,
            remoteness / self.reach,
        )

    def lattice_shares(self, alloys: Candidates) -> dict[str, Floats]:
        """By lattice, each alloy's probability of having it, given a single phase: (alloys,)."""
        inputs = lattice_inputs(alloys, self.standardised(alloys.descriptors))
        odds = {name: expit(inputs @ weights) + 1e-9 for name, weights in self.lattices.items()}
        return {name: weight / sum(odds.values()) for name, weight in odds.items()}


def lattice_inputs(alloys: Candidates, standardised: Floats) -> Floats:
    """The inputs of the logistic model of the lattice: (alloys, 7).

    They are the VEC, the mean Allen electronegativity and Mendeleev number, the shares of FCC, BCC
    and HCP elements, and a constant. `standardised` has the alloys' standardised descriptors.
    """
    shares = [alloys.fractions @ has_lattice(name, alloys.elements) for name in SOLID_SOLUTIONS]
    described = standardised[:, _LATTICE_DESCRIPTORS]
    return np.column_stack(
        [described, _LATTICE_SHARE_SCALE * np.transpose(shares) - 1, np.ones(len(alloys))]
    )
