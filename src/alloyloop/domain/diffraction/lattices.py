"""The reflections of FCC, BCC and HCP, and the cell that a composition suggests."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.arrays import Floats

_INTERSTITIAL = ("H", "B", "C", "N", "O")
_CUBIC_ANGSTROMS = 1.66054
"""The volume of one atom in Å³, at a molar volume of 1 cm³/mol."""
_ATOMS = {"FCC": 4, "BCC": 2}


@dataclass(frozen=True)
class Reflections:
    """The allowed reflections of one lattice, in order of falling plane spacing d."""

    indices: list[tuple[int, int, int]]
    """The Miller indices (h, k, l) of each reflection."""
    terms: Floats
    """(reflections, parameters): 1/d² is `terms @ cell`, for a cell (1/a²,) or (1/a², 1/c²)."""


@cache
def reflections(lattice: str) -> Reflections:
    """The allowed reflections of "FCC", "BCC" or "HCP", or for any other name a primitive cube."""
    by_terms: dict[tuple[float, ...], tuple[int, int, int]] = {}
    for h, k, m in product(range(7), repeat=3):
        if lattice == "HCP":
            if h >= k and (h or m) and not ((h + 2 * k) % 3 == 0 and m % 2):
                by_terms.setdefault((4 / 3 * (h * h + h * k + k * k), m * m), (h, k, m))
        elif h >= k >= m and h:
            allowed = {"FCC": h % 2 == k % 2 == m % 2, "BCC": (h + k + m) % 2 == 0}
            if allowed.get(lattice, True):
                by_terms.setdefault((h * h + k * k + m * m,), (h, k, m))
    # Each list ends at about the same spacing, which is a fifth of that between neighbours.
    last = {"HCP": 22, "FCC": 44}.get(lattice, 28)
    sizes = {terms: terms[0] + 3 / 8 * sum(terms[1:]) for terms in by_terms}
    order = [terms for terms in sorted(by_terms, key=sizes.__getitem__) if sizes[terms] <= last]
    return Reflections([by_terms[terms] for terms in order], np.array(order, float))


def atomic_volume(composition: Composition) -> float:
    """The volume per atom in Å³, as the mean over the pure elements (Zen's law).

    Interstitial elements take no site, and are left out.
    """
    sites = {name: x for name, x in composition.items() if name not in _INTERSTITIAL and x}
    sites = sites or dict(composition)
    volumes = column("volume", [*sites])
    return _CUBIC_ANGSTROMS * float(np.average(volumes, weights=[*sites.values()]))


def axial_ratios(composition: Composition) -> tuple[float, float]:
    """The lowest and highest c/a that an HCP alloy of this composition may have.

    Only zinc and cadmium lie far above the ideal 1.633.
    """
    share = sum(composition.get(name, 0) for name in ("Zn", "Cd")) / sum(composition.values())
    return 1.55, 1.9 if share > 0.5 else 1.66


def edge(lattice: str, volume: float, axial_ratio: float = (8 / 3) ** 0.5) -> float:
    """The lattice parameter a in Å, for a volume per atom in Å³. `axial_ratio` is HCP's c/a."""
    return (volume * _ATOMS.get(lattice, 4 / 3**0.5 / axial_ratio)) ** (1 / 3)
