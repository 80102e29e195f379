"""Simulated X-ray patterns. They share no code and no peak shape with the product.

Lines come from the structure factor of the atoms in the cell, and have a Pearson VII shape.
"""

from itertools import product

import numpy as np

LINES = {"Cu": (1.540598, 1.544426, 1.39225), "Co": (1.78901, 1.7929, 1.62083)}
_CENTRED = [(0, 0, 0), (0.5, 0.5, 0.5)]
_FACES = [(0, 0, 0), (0.5, 0.5, 0), (0.5, 0, 0.5), (0, 0.5, 0.5)]
ATOMS = {
    "FCC": (_FACES, [1, 1, 1, 1]),
    "BCC": (_CENTRED, [1, 1]),
    "HCP": ([(0, 0, 0), (1 / 3, 2 / 3, 0.5)], [1, 1]),
    "B2": (_CENTRED, [1.2, 0.8]),
    "L12": (_FACES, [0.5, 1.17, 1.17, 1.17]),
    "diamond": (_FACES + [tuple(x + 0.25 for x in site) for site in _FACES], [1] * 8),
}


def spacings(structure, a, c=None):
    """Each distinct spacing in Å, and the sum of the squared structure factors of its planes."""
    axes = np.diag([a, a, c or a]).astype(float)
    if structure == "HCP":
        axes[1] = [-a / 2, a * 3**0.5 / 2, 0]
    hkl = np.array([one for one in product(range(-6, 7), repeat=3) if any(one)])
    sites, factors = ATOMS[structure]
    power = np.abs(np.exp(2j * np.pi * hkl @ np.transpose(sites)) @ factors) ** 2
    d = 1 / np.linalg.norm(hkl @ np.linalg.inv(axes).T, axis=1)
    distinct, group = np.unique(d[power > 1e-6].round(6), return_inverse=True)
    return distinct, np.bincount(group, power[power > 1e-6])


def pattern(
    *phases,
    seed=0,
    anode="Cu",
    width=0.2,
    counts=5000,
    background=100,
    height_mm=0.0,
    texture=0.0,
    faults=0.0,
    alpha2=0.5,
    beta=0.0,
    scan=(20, 100, 0.04),
):
    """Angles and counts. A phase is (structure, its tallest peak as a share of `counts`, a[, c]).

    `texture` is the deviation of the log of each intensity, and `faults` that of each position,
    in widths. The goniometer has a radius of 240 mm.
    """
    rng, x = np.random.default_rng(seed), np.arange(*scan)
    y = background * (0.7 + 1.5 * np.exp(-x / 25))
    for structure, share, *cell in phases:
        own = np.zeros_like(x)
        for d, power in zip(*spacings(structure, *cell), strict=True):
            if d < LINES[anode][1] / 1.95:
                continue
            power *= np.exp(texture * rng.normal() - 2.2 / d**2)
            moved = faults * rng.normal()
            for wavelength, ratio in zip(LINES[anode], (1, alpha2, beta), strict=True):
                theta = np.arcsin(wavelength / 2 / d)
                factor = (1 + np.cos(2 * theta) ** 2) / np.sin(theta) ** 2 / np.cos(theta)
                wide = width * (0.6 + np.tan(theta))
                centre = np.degrees(2 * theta - 2 * height_mm / 240 * np.cos(theta)) + moved * wide
                offsets = (x - centre) / wide * np.where(x < centre, 0.9, 1.1)
                own += ratio * power * factor / wide * (1 + 2.35 * offsets**2) ** -1.5
        y = y + share * counts * own / own.max()
    return x, rng.poisson(y).astype(float)


def as_text(x, y, header="", separator=" "):
    return header + "".join(f"{a:.4f}{separator}{b:g}\n" for a, b in zip(x, y, strict=True))
