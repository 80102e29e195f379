"""Evenly spread heats about an aim, for averages that come out the same every time."""

from functools import cache

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.heats import Heats
from alloyloop.domain.space.candidates import Candidates


@cache
def uniforms(count: int, axes: int) -> Floats:
    """Sobol' points in the open unit cube: (count, axes). `count` is a power of two."""
    return np.clip(qmc.Sobol(axes, seed=0).random(count), 1e-9, 1 - 1e-9)


def melted(heats: Heats, aims: Candidates, count: int) -> Candidates:
    """`count` simulated heats of each aim, with the scatter of melting."""
    deviations = heats.melting.deviations(heats.axes.points(aims))
    normals = ndtri(uniforms(count, deviations.shape[1]))
    return heats.axes.moved(aims, deviations[:, None] * normals)


def evenly(below: Floats, above: Floats, count: int) -> Floats:
    """`count` displacements from the aim, spread uniformly from -`below` to `above` on each axis.

    Shapes: (windows, axes) -> (windows, count, axes).
    """
    return (below + above)[:, None] * uniforms(count, below.shape[1]) - below[:, None]


def about_the_aim(below: Floats, above: Floats, count: int) -> Floats:
    """`count` displacements from the aim, half within `below` and half within `above` on each axis.

    Shapes: (windows, axes) -> (windows, count, axes).
    """
    shares = 2 * uniforms(count, below.shape[1]) - 1
    return shares * np.where(shares < 0, below[:, None], above[:, None])


def pass_rates(heats: Heats, aims: Candidates, offsets: Floats) -> Floats:
    """For each set of displacements from an aim, the expected share of those heats that pass.

    Shapes: `offsets` (n, count, axes) -> (n,). There is one aim, or one for each set.
    """
    grouped = offsets.reshape(len(aims), -1, offsets.shape[2])
    chances = heats.pass_chances(heats.axes.shifted(aims, grouped))
    return chances.reshape(offsets.shape[:2]).mean(axis=1)
