"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), with their spread."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.mixture import Joint

TREES = 24
"""The number of trees in the ensemble."""
_TRIED_AT_A_SPLIT = 0.4
"""The share of the inputs that each split considers."""


class RandomisedTrees:
    """A regression by extremely randomised trees, whose disagreement is its uncertainty."""

    def __init__(self, inputs: Floats, columns: slice, values: Floats, weights: Floats) -> None:
        """Fits the trees to weighted values, (samples,), on these columns of the inputs."""
        # scikit-learn takes half a second to load, and a smooth property needs no trees.
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        self._columns = columns
        state, table = np.random.RandomState(0), np.asfortranarray(inputs[:, columns], np.float32)
        # Tree by tree, since on few samples a forest spends most of its time in checks.
        with config_context(skip_parameter_validation=True):
            self._trees = [
                ExtraTreeRegressor(max_features=_TRIED_AT_A_SPLIT, random_state=state)
                .fit(table, values, weights if np.ptp(weights) else None, check_input=False)
                .tree_
                for _ in range(TREES)
            ]

    def means(self, inputs: Floats) -> Floats:
        """The mean of the trees' predictions: (n, inputs) -> (n,)."""
        return self._predict_by_tree(inputs).mean(axis=0)

    def marginals(self, inputs: Floats) -> tuple[Floats, Floats]:
        """The mean and variance of the trees' predictions: (n, inputs) -> (n,), (n,)."""
        by_tree = self._predict_by_tree(inputs)
        return by_tree.mean(axis=0), by_tree.var(axis=0)

    def joint(self, inputs: Floats) -> Joint:
        """The mean and covariance of the trees' predictions at the rows of `inputs`."""
        by_tree = self._predict_by_tree(inputs)
        gaps = by_tree - (mean := by_tree.mean(axis=0))
        return Joint(mean, by_tree.var(axis=0), lambda rows: gaps.T[rows] @ gaps / TREES)

    def _predict_by_tree(self, inputs: Floats) -> Floats:
        """The prediction of every tree: (n, inputs) -> (trees, n)."""
        table = np.ascontiguousarray(inputs[:, self._columns], np.float32)
        return np.array([tree.predict(table)[:, 0] for tree in self._trees])
