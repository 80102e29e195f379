"""The inputs of the high-entropy models: rules of mixtures and solid-solution strengthening."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys.descriptors import entropy, mixing_enthalpy
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.arrays import Floats

_ELASTIC = {
    "Al": (70, 0.35),
    "Co": (209, 0.31),
    "Cr": (279, 0.21),
    "Cu": (130, 0.34),
    "Fe": (211, 0.29),
    "Hf": (141, 0.26),
    "Mn": (198, 0.24),
    "Mo": (329, 0.31),
    "Nb": (105, 0.40),
    "Ni": (200, 0.31),
    "Re": (463, 0.30),
    "Si": (160, 0.22),
    "Sn": (50, 0.36),
    "Ta": (186, 0.34),
    "Ti": (116, 0.32),
    "V": (128, 0.37),
    "W": (411, 0.28),
    "Zr": (98, 0.34),
}
"""Young's modulus in GPa and Poisson's ratio: usual handbook values for the polycrystal."""
_FCC_VOLUMES = {"Ni": 10.94, "Co": 11.12, "Fe": 12.09, "Cr": 12.27, "Mn": 12.6, "V": 13.9, "Al": 14}
"""The apparent volume of an atom in FCC solutions of the 3d metals, in Å³.

The volumes of the pure metals would miss the misfits.
"""
_CUBIC_ANGSTROMS = 1.66054
"""The volume of an atom in Å³, for a molar volume of 1 cm³/mol."""
_FCC_VEC, _VEC_WIDTH = 7.4, 0.3
"""The middle and the width of the change from BCC to FCC. Guo's rule puts it at VEC 6.87 to 8."""
_PURE_METAL = 0.3
"""The strength of a pure metal, in the units of the solid-solution strengthening."""

METALS = tuple(_ELASTIC)
ELEMENTS = (*METALS, "B", "C")
"""The elements that the models can describe, in the order of their arrays."""
FCC_SHARE = 0
"""The column of `physics` that goes from 0 to 1 as the VEC rule turns from BCC to FCC."""
MIXED_MODULI = [3, 4]
"""The columns of `physics` with ln(Young's modulus) by Voigt's and Reuss's rules."""


def known_fractions(fractions: Floats, elements: Sequence[str]) -> Floats:
    """Atomic fractions in the columns of ELEMENTS: (alloys, elements) -> (alloys, ELEMENTS).

    Other elements are dropped, so a row may add up to less than 1.
    """
    return fractions @ np.equal.outer(list(elements), ELEMENTS).astype(float)


def physics(fractions: Floats) -> Floats:
    """The 15 physical quantities of each alloy: (alloys, ELEMENTS) -> (alloys, 15).

    They are the FCC share, the strengthening in FCC and in BCC, two mixed moduli, Poisson's ratio,
    the VEC, four mismatches, the melting point, the enthalpy and entropy of mixing, and the root of
    the fraction of B and C. Those two elements take no lattice site.
    """
    sites = fractions[:, : len(METALS)] + 1e-12
    sites /= sites.sum(axis=1, keepdims=True)
    youngs, poisson = np.array([*_ELASTIC.values()]).T
    shears = youngs / (2 + 2 * poisson)
    volumes = _CUBIC_ANGSTROMS * column("volume", METALS)
    apparent = np.array([_FCC_VOLUMES.get(*pair) for pair in zip(METALS, volumes, strict=True)])
    shear, mean_poisson, vec = sites @ shears, sites @ poisson, sites @ column("vec", METALS)
    fcc = 1 / (1 + np.exp((_FCC_VEC - vec) / _VEC_WIDTH))
    in_fcc, in_bcc = (
        np.log(_PURE_METAL + _strengthening(shear, mean_poisson, _mismatch(sites, atomic_volumes)))
        for atomic_volumes in (apparent, volumes)
    )
    return np.column_stack(
        [
            fcc,
            fcc * in_fcc,
            (1 - fcc) * in_bcc,
            np.log(sites @ youngs),
            -np.log(sites @ (1 / youngs)),
            mean_poisson,
            vec,
            _mismatch(sites, apparent),
            _mismatch(sites, shears),
            _mismatch(sites, column("radius", METALS)),
            _mismatch(sites, column("allen", METALS)),
            sites @ column("melting", METALS),
            mixing_enthalpy(sites, METALS),
            entropy(sites),
            np.sqrt(fractions[:, len(METALS) :].sum(axis=1)),
        ]
    )


def _strengthening(shear: Floats, poisson: Floats, volume_misfit: Floats) -> Floats:
    """Varvenne's τ₀ ∝ G ((1 + ν) / (1 − ν))^(4/3) (δV / V)^(4/3), without its constant."""
    return shear * ((1 + poisson) / (1 - poisson) * volume_misfit) ** (4 / 3)


def _mismatch(sites: Floats, values: Floats) -> Floats:
    """For each alloy, the standard deviation of `values` divided by their mean: (alloys,).

    `values` has one number for each element. `sites` has the weights: (alloys, elements).
    """
    return np.sqrt(np.maximum(sites @ values**2 / (sites @ values) ** 2 - 1, 0))
