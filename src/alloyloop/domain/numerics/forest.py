"""A fitted forest as two arrays, which a file can hold and NumPy alone evaluates."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from alloyloop.domain.arrays import Floats, Ints

LEAF = -1
_BLOCK_CELLS = 30_000
"""Paths at a time, so that they stay in the processor's cache."""


@dataclass(frozen=True)
class Forest:
    """The nodes of all trees, level by level. The roots come first, and the children of the k-th
    split are at trees + 2k and the place after it."""

    features: Ints
    """The input that each node tests, or LEAF."""
    numbers: Floats
    """A split's threshold, above which an input goes to the second child; or a leaf's value."""

    @classmethod
    def of(cls, trees: Sequence[Any]) -> Self:
        """From scikit-learn's `tree_` objects, each with one output."""
        features, numbers, level = [], [], [(tree, 0) for tree in trees]
        for tree, node in level:
            if splits := tree.children_left[node] >= 0:
                level += [(tree, tree.children_left[node]), (tree, tree.children_right[node])]
            features.append(tree.feature[node] if splits else LEAF)
            numbers.append(tree.threshold[node] if splits else tree.value[node, 0, 0])
        return cls(np.array(features, np.int16), np.array(numbers, np.float32))

    def predict(self, inputs: Floats) -> Floats:
        """The mean of the trees: (alloys, inputs) -> (alloys,)."""
        splits = self.features != LEAF
        trees = len(splits) - 2 * int(splits.sum())
        # A leaf leads to itself, so that all paths can take each step together.
        first = np.where(splits, trees + 2 * (np.cumsum(splits) - 1), np.arange(len(splits)))
        if trees < 1 or (first < np.arange(len(splits)) + splits).any():
            raise ValueError("the nodes do not form trees")
        features = np.maximum(self.features, 0).astype(np.intp)
        thresholds = np.where(splits, self.numbers, np.inf).astype(np.float32)
        depth, end = 0, trees
        while end < len(splits):
            depth, end = depth + 1, trees + 2 * int(splits[:end].sum())
        means, step = np.empty(len(inputs)), 1 + _BLOCK_CELLS // trees
        for start in range(0, len(inputs), step):
            block = inputs[start : start + step].astype(np.float32, order="C")
            offsets = np.arange(len(block)) * block.shape[1]
            nodes = np.repeat(np.arange(trees)[:, None], len(block), axis=1)
            for _ in range(depth):
                cells = features.take(nodes)
                cells += offsets
                above = block.take(cells) > thresholds.take(nodes)
                nodes = first.take(nodes)
                nodes += above
            means[start : start + step] = self.numbers.take(nodes).mean(axis=0)
        return means
