"""A pool column as an input of the models, for alloys that the pool lists and for others."""

from functools import cached_property

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.surrogate import MAX_FITTED, Surrogate
from alloyloop.domain.models.training_data import MeasuredValues, TrainingData
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace


class PoolEstimate:
    def __init__(self, pool: DesignSpace, column: str, data: TrainingData) -> None:
        self._pool, self._column = pool, column
        of_targets = pool.column(column, data.targets).tolist()
        self._of_samples = dict(zip(data.made.keys.tolist(), of_targets, strict=True))

    def __call__(self, alloys: Candidates) -> Floats:
        """A sample has its target's estimate. An unlisted alloy's is predicted from the pool."""
        values = np.array([self._of_samples.get(key, np.nan) for key in alloys.keys.tolist()])
        missing = np.isnan(values)
        values[missing] = self._pool.column(self._column, alloys.take(missing))
        if (missing := np.isnan(values)).any():
            values[missing] = self._model.forecast(alloys.take(missing)).median()
        return values

    @cached_property
    def _model(self) -> Surrogate:
        rng = np.random.default_rng(0)
        listed = self._pool.candidates(rng)
        listed = listed.take(np.isfinite(self._pool.column(self._column, listed)))
        listed = listed.sample(MAX_FITTED, rng)
        values, none = self._pool.column(self._column, listed), np.zeros(len(listed))
        return Surrogate(self._pool, listed, MeasuredValues(values, none + 1, none), none > 0)
