"""A fitted forest as two arrays, which a file can hold and NumPy alone evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints

LEAF = -1
"""The value of `Forest.features` at a leaf."""
_BLOCK_CELLS = 30_000
"""How many paths through the trees are followed at a time, so that they stay in the cache."""


@dataclass(frozen=True)
class Forest:
    """A fitted forest of regression trees, stored as the nodes of all trees, level by level.

    The roots come first. The children of the k-th split are at the positions trees + 2k and trees +
    2k + 1.
    """

    features: Ints
    """The column of the input that each node tests, or `LEAF`: (nodes,)."""
    numbers: Floats
    """The threshold of each split, or the value of each leaf: (nodes,).

    An input above the threshold goes to the second child.
    """

    @classmethod
    def of(cls, trees: Sequence[Any]) -> Self:
        """The forest that holds these scikit-learn `tree_` objects, each with one output."""
        features, numbers, level = [], [], [(tree, 0) for tree in trees]
        for tree, node in level:
            if splits := tree.children_left[node] >= 0:
                level += [(tree, tree.children_left[node]), (tree, tree.children_right[node])]
            features.append(tree.feature[node] if splits else LEAF)
            numbers.append(tree.threshold[node] if splits else tree.value[node, 0, 0])
        return cls(np.array(features, np.int16), np.array(numbers, np.float32))

    def predict(self, inputs: Floats) -> Floats:
        """The mean prediction of the trees: (points, inputs) -> (points,)."""
        is_split = self.features != LEAF
        trees = len(is_split) - 2 * int(is_split.sum())
        # A leaf leads to itself, so that all paths can take each step together.
        first_child = np.where(
            is_split, trees + 2 * (np.cumsum(is_split) - 1), np.arange(len(is_split))
        )
        if trees < 1 or (first_child < np.arange(len(is_split)) + is_split).any():
            raise ValueError("the nodes do not form trees")
        features = np.maximum(self.features, 0).astype(np.intp)
        thresholds = np.where(is_split, self.numbers, np.inf).astype(np.float32)
        depth, end = 0, trees
        while end < len(is_split):
            depth, end = depth + 1, trees + 2 * int(is_split[:end].sum())
        means, step = np.empty(len(inputs)), 1 + _BLOCK_CELLS // trees
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step].astype(np.float32, order="C")
            offsets = np.arange(len(block)) * block.shape[1]
            nodes = np.repeat(np.arange(trees)[:, None], len(block), axis=1)
            for _ in range(depth):
                cells = features.take(nodes)
                cells += offsets
                above = block.take(cells) > thresholds.take(nodes)
                nodes = first_child.take(nodes)
                nodes += above
            means[start : start + step] = self.numbers.take(nodes).mean(axis=0)
        return means
