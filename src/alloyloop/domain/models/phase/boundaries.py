"""The kinds of phase boundary that the classifier weighs, each as a Gaussian-process prior.

A solid solution's field is closed in by the solvus of each rival phase, so it is often convex in
composition. One kind says so. The others follow the descriptors, or take any shape.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.kernels import matern, squared_distances

# These were chosen by judgement, and benchmarks/phase_loop.py measures them together.
_PRIOR_GAIN = 1.5
"""The factor on the prior's probit in the latent mean, since the variance flattens it again."""
_UNLIKELY_PROBIT = -0.8
"""The prior probit below which the latent mean also falls with the latent deviation.

An alloy that the prior rules out then stays unlikely until labels near it say otherwise.
"""
_FIRMNESS = 0.45
"""How far an unlikely alloy's latent mean falls, in deviations for each unit of probit."""
_MAX_SQUARE = 8
"""The cap on a squared standardised amount, so that a rare element's effect is bounded."""

# These were chosen on the tuning labs of benchmarks/phase_labs.py. Higher odds gain little there,
# and predict the HTMDEC campaign's labels worse.
_SLOPE = 10.0
"""The prior deviation of each slope in the plane of a convex field."""
_CURVATURE = 12.0
"""The prior mean of a convex field's curvature."""
_CURVATURE_DEVIATION = 0.7
"""The deviation of each element's curvature, and of their common one, relative to the mean."""
_FIELD_ODDS = 8.0
"""The prior odds of the convex field against each kind that uses the mixture's features.

The same labels picked those features, which inflates their evidence.
"""


class BoundaryInputs(NamedTuple):
    """The inputs of the phase classifier's Gaussian processes, with one row for each alloy."""

    mixture: Floats
    """The anchor mixture's features, and a threshold on each element."""
    coordinates: Floats
    """The standardised amounts and then the treatments, with a total variance of 1."""
    elements: int
    """How many of the first `coordinates` are amounts."""
    probit: Floats
    """The probit of each alloy's prior probability."""

    def squares(self) -> Floats:
        """The square of each standardised amount, capped and shifted by -1: (alloys, elements).

        It is divided by the number of elements.
        """
        squares = self.coordinates[:, : self.elements] ** 2 * self.coordinates.shape[1]
        return (np.minimum(squares, _MAX_SQUARE) - 1) / self.elements


class AnyShape(NamedTuple):
    """A boundary of any shape, with the kernel 1 + linear² × mixture features + local² × Matérn."""

    linear: float
    local: float
    odds: float = 1.0

    def mean(self, inputs: BoundaryInputs) -> Floats:
        """The latent prior mean, a multiple of the probit of the prior probability: (alloys,)."""
        return _PRIOR_GAIN * inputs.probit

    def features(self, inputs: BoundaryInputs) -> Floats:
        """The features whose dot product is the kernel's linear part: (alloys, features)."""
        return np.column_stack([np.ones(len(inputs.probit)), self.linear * inputs.mixture])


class ConvexField(NamedTuple):
    """A sharp boundary around a convex field: a plane minus a sum of squares, without the prior."""

    local: float = 0.0
    odds: float = _FIELD_ODDS

    def mean(self, inputs: BoundaryInputs) -> Floats:
        """The latent prior mean, which falls away from the mean composition: (alloys,)."""
        return -_CURVATURE * inputs.squares().sum(axis=1)

    def features(self, inputs: BoundaryInputs) -> Floats:
        """The features whose dot product is the kernel: (alloys, features)."""
        curvatures = _CURVATURE_DEVIATION * _CURVATURE * inputs.squares()
        plane = _SLOPE * np.column_stack([np.ones(len(curvatures)), inputs.coordinates])
        return np.column_stack([plane, curvatures, curvatures.sum(axis=1)])


Boundary = AnyShape | ConvexField
BOUNDARIES: tuple[Boundary, ...] = (
    *(AnyShape(*pair) for pair in ((0.5, 0.5), (3, 0.5), (8, 0.5), (3, 3), (0.5, 3))),
    AnyShape(0, 3, odds=4),
    ConvexField(),
)


def process_priors(
    inputs: BoundaryInputs, known: BoundaryInputs, boundaries: Iterable[Boundary]
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each kind of boundary, the Gaussian-process prior as (kernel, variance, mean).

    The kernel is (alloys, known alloys). The variance and the mean are (alloys,).
    """
    local = matern(squared_distances(inputs.coordinates, known.coordinates))
    ruled_out = _FIRMNESS * np.minimum(inputs.probit - _UNLIKELY_PROBIT, 0)
    for boundary in boundaries:
        features = boundary.features(inputs)
        kernel = features @ boundary.features(known).T + boundary.local**2 * local
        variance = (features**2).sum(axis=1) + boundary.local**2
        yield kernel, variance, boundary.mean(inputs) + ruled_out * np.sqrt(variance)
