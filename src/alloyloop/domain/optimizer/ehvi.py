"""Expected hypervolume improvement (EHVI); for one objective, expected improvement.

EHVI = ∫ Π_j P(merit_j > z_j) dz over all z above the reference that no known alloy dominates,
for independent merits. That set is partitioned into boxes while they are few, which is exact.
Otherwise, and wherever the exact value underflows, the integral is taken by quasi-Monte Carlo in
log space.
"""

from collections.abc import Sequence
from math import factorial, lgamma

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.forecast import Merit
from alloyloop.domain.numerics.pareto import on_front

# These were chosen by judgement. test_ehvi.py checks the sampled integral against the exact one.
MAX_BOXES = 600
"""The most boxes for which EHVI is computed exactly."""
_SMALLEST = 1e-12
"""An exact EHVI below this is lost in rounding, and no longer ranks the candidates."""
_MOSTLY = 0.8
"""If EHVI underflows for more than this share of the candidates, those are ranked by sampling."""
RAYS = 1024
"""The number of quasi-random points, each on its own ray from the reference."""
_LEVELS = 40
"""The number of levels at which each merit's survival function is tabulated."""
_REACH = 0.1
"""For each objective, how far beyond the front the median point lies, in spans."""
_MIN_LOG_TERM = -60
"""The smallest log ratio of a term to the largest. Smaller ones underflow in single precision."""


class NondominatedPartition:
    """The region of objective space above a reference point that a front does not dominate.

    The front is (points, objectives), and larger is better. Volumes are in units of the product of
    `spans`.
    """

    def __init__(self, front: Floats, reference: Floats, spans: Floats) -> None:
        self._reference, self._spans = reference, spans
        count = len(reference)
        self.boxes: tuple[Floats, Floats] | None = reference[None], np.full((1, count), np.inf)
        self._uniform = _kronecker(RAYS, count + 1)
        # Rays through a simplex: z = r·direction has the volume element r^(m-1) dr / (m-1)!.
        directions = -np.log(self._uniform[:, 1:])
        self._directions = directions / directions.sum(axis=1, keepdims=True)
        self._depths = np.zeros(RAYS)
        front = front[on_front(front)]
        for point in front[np.argsort(-front[:, -1], kind="stable")]:
            self.add(point)

    def add(self, point: Floats) -> None:
        """Puts a point on the front, by removing the region that it dominates."""
        self._depths = np.maximum(self._depths, self._depths_of(point, self._directions))
        if self.boxes is None:
            return
        lows, highs = self.boxes
        cut = (lows < point).all(axis=1)
        parts, low, high = [(lows[~cut], highs[~cut])], lows[cut], highs[cut]
        for column, level in enumerate(point):
            beyond = high[:, column] > level
            parts.append((low[beyond], high[beyond]))
            parts[-1][0][:, column] = level
            high[:, column] = np.minimum(high[:, column], level)
        lows, highs = (np.vstack(side) for side in zip(*parts, strict=True))
        self.boxes = (lows, highs) if len(lows) <= MAX_BOXES else None

    def drawn_gains(self, points: Floats) -> Floats:
        """For random draws of the objectives, a one-ray estimate of the hypervolume that each adds.

        Shapes: (RAYS, alloys, objectives) -> (RAYS, alloys). Each draw is judged along a ray of its
        own from the reference point. The expected gain of a set of alloys is the mean, over the
        draws, of the largest gain in the set.
        """
        count, front = points.shape[2], self._depths[:, None]
        depths = np.maximum(self._depths_of(points, self._directions[:, None]), front)
        return (depths**count - front**count) / factorial(count)

    def _depths_of(self, points: Floats, directions: Floats) -> Floats:
        """The distance from the reference, along each direction, up to which a point dominates.

        It is in units of the spans. The last axis of both arrays is the objectives.
        """
        return ((points - self._reference) / self._spans / directions).min(axis=-1)

    def log_ehvi(self, merits: Sequence[Merit]) -> Floats:
        """The log expected hypervolume improvement of each candidate: (candidates,).

        `merits` has the forecast of each objective, signed so that larger is better.
        """
        if self.boxes is None:
            return self.log_sampled_ehvi(merits)
        ehvi = self.exact_ehvi(merits)
        logs, lost = np.log(np.maximum(ehvi, 1e-300)), ehvi < _SMALLEST
        if lost.mean() > _MOSTLY:
            return np.where(
                lost, np.minimum(self.log_sampled_ehvi(merits), np.log(_SMALLEST)), logs
            )
        return logs

    def exact_ehvi(self, merits: Sequence[Merit]) -> Floats:
        """The exact EHVI of each candidate, as a sum over the boxes: (candidates,).

        It is Σ_boxes Π_j (E[(merit_j - low_j)⁺] - E[(merit_j - high_j)⁺]).
        """
        assert self.boxes is not None
        volumes: Floats | float = 1.0
        for merit, span, low, high in zip(
            merits, self._spans, *(corners.T for corners in self.boxes), strict=True
        ):
            levels, indices = np.unique([low, high], return_inverse=True)
            excess = merit.excess(levels[:-1]).T / span
            # The last level is infinity, which nothing exceeds.
            excess = np.vstack([excess, np.zeros(excess.shape[1])])
            volumes = volumes * (excess[indices[0]] - excess[indices[1]])
        return np.sum(volumes, axis=0)

    def log_sampled_ehvi(self, merits: Sequence[Merit]) -> Floats:
        """The log EHVI, by importance sampling along rays from the reference: (candidates,)."""
        count, u = len(merits), self._uniform[:, 0]
        # Along each ray, points crowd just beyond the front and thin out slowly.
        reach = _REACH * count
        radii = self._depths + reach * u / (1 - u)
        weights = (count - 1) * np.log(radii) + np.log(reach / (1 - u) ** 2 / RAYS) - lgamma(count)
        points = self._reference + self._spans * radii[:, None] * self._directions
        tables, interpolators = [], []
        for merit, column in zip(merits, points.T, strict=True):
            # Survival is tabulated at a few levels; one product interpolates and sums its logs.
            levels = np.quantile(column, np.linspace(0, 1, _LEVELS))
            position = np.interp(column, levels, np.arange(_LEVELS))
            interpolators.append(np.maximum(1 - np.abs(position - np.arange(_LEVELS)[:, None]), 0))
            tables.append(merit.log_above(levels))
        terms = np.hstack(tables, dtype=np.float32) @ np.vstack(interpolators, dtype=np.float32)
        terms += weights.astype(np.float32)
        peak = terms.max(axis=1, keepdims=True)
        total = np.exp(np.maximum(terms - peak, _MIN_LOG_TERM)).sum(axis=1)
        return (peak[:, 0] + np.log(total)).astype(float)


def _kronecker(count: int, dimensions: int) -> Floats:
    """Evenly spread points in the open unit cube: the generalised golden-ratio sequence."""
    ratio = 2.0
    for _ in range(40):
        ratio = (1 + ratio) ** (1 / (dimensions + 1))
    steps = ratio ** -np.arange(1.0, dimensions + 1)
    return np.clip((0.5 + np.arange(1, count + 1)[:, None] * steps) % 1, 1e-6, 1 - 1e-6)
