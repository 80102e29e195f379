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
"""The latent mean is this times the prior's probit, since the latent variance flattens it again."""
_RULED_OUT, _FIRMNESS = -0.8, 0.45
"""Below this probit, the mean also grows with the latent deviation. An alloy that the prior
rules out then stays unlikely until labels near it say otherwise."""
_MAX_SQUARE = 8
"""Else a rare element would count against an alloy without bound."""

# These were chosen on the tuning labs of benchmarks/phase_labs.py. Higher odds gain little there,
# and predict the HTMDEC campaign's labels worse.
_SLOPE, _BEND = 10.0, 12.0
_BEND_DEVIATION = 0.7
"""Of each element's bend, and of all together, as a share of the usual one."""
_FIELD_ODDS = 8.0
"""Against each kind that has the mixture's features. The same labels picked those, which flatters
them, so a kind without any gets better odds."""


class Inputs(NamedTuple):
    """One row for each alloy."""

    mixture: Floats
    """The anchor mixture's features, and a threshold on each element."""
    places: Floats
    """Standardised amounts and then treatments, of total variance 1."""
    elements: int
    probit: Floats
    """Of the prior probability."""

    def squares(self) -> Floats:
        """How far each amount is from the middle; they average 0 over the space."""
        squares = self.places[:, : self.elements] ** 2 * self.places.shape[1]
        return (np.minimum(squares, _MAX_SQUARE) - 1) / self.elements


class AnyShape(NamedTuple):
    """The kernel 1 + linear² (the mixture's) + local² Matérn."""

    linear: float
    local: float
    odds: float = 1.0

    def mean(self, inputs: Inputs) -> Floats:
        return _PRIOR_GAIN * inputs.probit

    def features(self, inputs: Inputs) -> Floats:
        return np.column_stack([np.ones(len(inputs.probit)), self.linear * inputs.mixture])


class ConvexField(NamedTuple):
    """A sharp boundary that owes nothing to the prior: a plane, less a sum of squares."""

    local: float = 0.0
    odds: float = _FIELD_ODDS

    def mean(self, inputs: Inputs) -> Floats:
        return -_BEND * inputs.squares().sum(axis=1)

    def features(self, inputs: Inputs) -> Floats:
        bends = _BEND_DEVIATION * _BEND * inputs.squares()
        plane = _SLOPE * np.column_stack([np.ones(len(bends)), inputs.places])
        return np.column_stack([plane, bends, bends.sum(axis=1)])


Boundary = AnyShape | ConvexField
BOUNDARIES: tuple[Boundary, ...] = (
    *(AnyShape(*pair) for pair in ((0.5, 0.5), (3, 0.5), (8, 0.5), (3, 3), (0.5, 3))),
    AnyShape(0, 3, odds=4),
    ConvexField(),
)


def processes(
    inputs: Inputs, known: Inputs, boundaries: Iterable[Boundary]
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """For each kind: the kernel to the `known` alloys, the variance, and the mean."""
    local = matern(squared_distances(inputs.places, known.places))
    ruled_out = _FIRMNESS * np.minimum(inputs.probit - _RULED_OUT, 0)
    for one in boundaries:
        features = one.features(inputs)
        kernel = features @ one.features(known).T + one.local**2 * local
        variance = (features**2).sum(axis=1) + one.local**2
        yield kernel, variance, one.mean(inputs) + ruled_out * np.sqrt(variance)
