"""A fitted forest as three arrays, which NumPy alone evaluates."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from alloyloop.domain.arrays import Floats

_BLOCK = 512
"""Alloys at a time, so that their paths stay in the processor's cache."""


@dataclass(frozen=True)
class Forest:
    """Complete binary trees of one depth. Node 1 is the root, and n leads to 2n or 2n + 1."""

    features: NDArray[np.uint8]
    """(trees, leaves): the input that each node tests."""
    thresholds: NDArray[np.float32]
    """(trees, leaves): an input above it leads to 2n + 1. Infinite where a branch ended early."""
    leaves: NDArray[np.float32]
    """(trees, leaves)"""

    def predict(self, inputs: Floats) -> Floats:
        """The mean of the trees: (alloys, inputs) -> (alloys,)."""
        count, width = self.leaves.shape
        # Level by level, the trees side by side: then n leads to 2n or 2n + 1 across the forest.
        levels = [slice(1 << level, 2 << level) for level in range(width.bit_length() - 1)]
        tests = [
            (self.features[:, one].astype(np.intp).ravel(), self.thresholds[:, one].ravel())
            for one in levels
        ]
        means = np.empty(len(inputs))
        for start in range(0, len(inputs), _BLOCK):
            block = inputs[start : start + _BLOCK].astype(np.float32, order="C")
            offsets = np.arange(len(block)) * block.shape[1]
            nodes = np.repeat(np.arange(count)[:, None], len(block), axis=1)
            for features, thresholds in tests:
                cells = features.take(nodes)
                cells += offsets
                above = block.take(cells) > thresholds.take(nodes)
                nodes += nodes
                nodes += above
            means[start : start + _BLOCK] = self.leaves.take(nodes).mean(axis=0)
        return means
