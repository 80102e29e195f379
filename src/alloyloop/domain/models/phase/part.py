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
"""Brings shares of 0 to 1 near the spread of standardised descriptors. Chosen by judgement."""


class Numbers(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Component(Numbers):
    """One subset of descriptors, with its posterior."""

    subset: list[int] = Field(min_length=1)
    probability: float = Field(gt=0)
    mean: list[float]
    covariance: list[list[float]]
    noise: float = Field(0, ge=0)


@dataclass(frozen=True)
class PhaseEstimate:
    """A model's predictions for some alloys, and their parts."""

    value: Floats
    """The probability of a single solid solution, or the regression's estimate."""
    deviation: Floats
    anchor: Ints
    contributions: Floats
    """(alloys, descriptors). With `bias` and `correction` they add up to the logit."""
    bias: float
    correction: Floats
    remoteness: Floats
    """Above 1, further from the training alloys than nearly all of them are from each other."""
    driving_forces: Floats | None = None
    """Their part of the logit, in a model that uses them."""

    @property
    def logit(self) -> Floats:
        forces = 0 if self.driving_forces is None else self.driving_forces
        return self.contributions.sum(axis=1) + self.bias + self.correction + forces


class Part(Numbers):
    """The model for alloys of `fewest_elements` or more."""

    fewest_elements: int
    alloys: int
    elements: list[str]
    centre: list[float]
    spread: list[float]
    components: list[Component] = Field(min_length=1)
    landmarks: list[list[float]] = Field(min_length=1)
    """Cluster centres in standardised descriptors."""
    reach: float = Field(gt=0)
    # A model of format 1 may be corrected by a Gaussian process with a weight at each landmark.
    length: float = Field(1, gt=0)
    trust: float = 1.0
    """The factor on the mixture's logit beside that correction."""
    correction: list[float] = []
    correction_variance: float = Field(0, ge=0)
    lattices: dict[str, list[float]] = {}
    """For each lattice, logistic weights for a single-phase alloy having it."""

    def standardised(self, descriptors: Floats) -> Floats:
        return Scaler(np.array(self.centre), np.array(self.spread))(descriptors)

    def read(self, descriptors: Floats, anchors: Sequence[str], regression: bool) -> PhaseEstimate:
        """Averages the components' predictions. `descriptors` is (alloys, descriptors)."""
        inputs, anchor_inputs = (
            self.standardised(descriptors),
            self.standardised(describe_formulas(anchors)),
        )
        squares = squared_distances(inputs, np.array(self.landmarks))
        correction = np.zeros(len(inputs))
        if self.correction:
            correction = matern(squares / self.length**2) @ self.correction
        value, second_moment, bias = np.zeros(len(inputs)), np.zeros(len(inputs)), 0.0
        votes, contributions = np.zeros((len(inputs), len(anchors))), np.zeros_like(inputs)
        total = sum(one.probability for one in self.components)
        for one in self.components:
            subset, share = np.array([one.subset]), one.probability / total
            mean, covariance = (
                self.trust * np.array(one.mean),
                self.trust**2 * np.array(one.covariance),
            )
            design, member = (
                designs(inputs, anchor_inputs, subset)[0],
                groups(inputs, anchor_inputs, subset)[0],
            )
            latent, variance = mean @ design, (covariance @ design * design).sum(axis=0)
            if regression:
                value += share * latent
                second_moment += share * (latent**2 + variance + one.noise)
            else:
                # E[σ(f)] ≈ σ(μ / √(1 + π var / 8)) (MacKay, 1992).
                moderation = np.sqrt(1 + np.pi / 8 * (variance + self.correction_variance))
                value += share * expit((latent + correction) / moderation)
            votes[np.arange(len(inputs)), member] += share
            weights = mean[:-1].reshape(len(anchors), -1)[member]
            contributions[:, one.subset] += share * weights * inputs[:, one.subset]
            bias += share * mean[-1]
        deviation, remoteness = (
            np.sqrt(np.maximum(second_moment - value**2, 0)),
            np.sqrt(squares.min(axis=1)),
        )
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
        inputs = lattice_inputs(alloys, self.standardised(alloys.descriptors))
        odds = {name: expit(inputs @ weights) + 1e-9 for name, weights in self.lattices.items()}
        return {name: weight / sum(odds.values()) for name, weight in odds.items()}


def lattice_inputs(alloys: Candidates, standardised: Floats) -> Floats:
    """Electron count and its kin, and the share of elements that have each lattice themselves."""
    shares = [alloys.fractions @ has_lattice(name, alloys.elements) for name in SOLID_SOLUTIONS]
    described = standardised[:, _LATTICE_DESCRIPTORS]
    return np.column_stack(
        [described, _LATTICE_SHARE_SCALE * np.transpose(shares) - 1, np.ones(len(alloys))]
    )
