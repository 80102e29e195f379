"""Groups of elements that are known to form a second phase together.

Energies at 0 K miss the phases that entropy stabilises, such as sigma and many Laves phases.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from alloyloop.domain.arrays import Floats


class Formers(NamedTuple):
    """Two groups of elements, each as symbols with spaces, and the phase that they form."""

    first: str
    second: str
    phase: str


FORMERS = (
    Formers("Al", "Ni Co", "B2 or L12"),
    Formers("Al", "Zr Hf", "aluminides"),
    Formers("Al", "Ti Nb Ta", "aluminides"),
    Formers("Al", "Fe Mn Cr", "B2"),
    Formers("Cr V", "Fe Co Mn", "sigma"),
    Formers("Mo W Re", "Fe Co Ni Mn", "sigma or mu"),
    Formers("Ti", "Fe Co Ni Mn Cu", "Laves or other compounds"),
    Formers("Zr Hf Nb Ta", "Fe Co Ni Mn Cu", "Laves or other compounds"),
    Formers("Zr Hf", "Cr V Mo W", "Laves"),
    Formers("Ti Nb Ta", "Cr", "Laves"),
    Formers("Cu Ag", "Cr Fe Co V Mo W Nb Ta", "separate solutions"),
    Formers("Si B C", "Ti Zr Hf Nb Ta V Cr Mo W Fe Co Ni Mn", "silicides, borides or carbides"),
)


def former_strengths(fractions: Floats, elements: Sequence[str]) -> Floats:
    """For each alloy and entry of `FORMERS`, the geometric mean of its two groups' fractions.

    A group's fraction is the sum of its elements' atomic fractions. The shape is (alloys, entries).
    """
    first, second = (
        fractions @ np.array([np.isin(elements, formers[side].split()) for formers in FORMERS]).T
        for side in (0, 1)
    )
    return np.sqrt(first * second)
