"""Projections onto two dimensions, for figures."""

import numpy as np

from alloyloop.domain.arrays import Floats


def polygon(corners: int) -> Floats:
    """The corners of a regular polygon on the unit circle, clockwise from the top: (corners, 2).

    `fractions @ polygon(n)` gives the barycentric map of n elements. Two corners lie left and
    right.
    """
    angles = 2 * np.pi * np.arange(corners) / corners - (np.pi / 2 if corners == 2 else 0)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def principal_components(table: Floats) -> tuple[Floats, Floats, Floats]:
    """The centre of a table's rows, its first two principal axes, and their shares of variance.

    Shapes: (rows, columns) -> (columns,), (columns, 2), (2,).
    """
    centre = table.mean(axis=0)
    variances, axes = np.linalg.eigh((table - centre).T @ (table - centre))
    variances, axes = np.append(variances[::-1], 0), np.pad(axes[:, ::-1], [(0, 0), (0, 1)])[:, :2]
    signs = np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    return centre, axes * signs, np.maximum(variances[:2], 0) / (variances.sum() or 1)
