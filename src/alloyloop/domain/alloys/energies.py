"""The free energies of a system's solid solutions and compounds, in eV an atom."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations
from typing import Self

import numpy as np

from alloyloop.domain.alloys.elements import column, has_lattice, pair_enthalpies
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Bools, Floats

BOLTZMANN = 8.617333e-5
"""eV/K"""
_EV = 96.485
"""kJ/mol"""

_FUSION = {"B": 50.2, "C": 117, "Si": 50.2, "Ge": 36.9, "As": 24.4, "Sb": 19.8, "Bi": 11.3}
_FUSION |= {"Te": 17.5, "Sn": 7.0, "Ga": 5.6}
"""Heats of fusion in kJ/mol. These elements are covalent as solids and metallic as liquids, so
this is about what a metallic lattice costs them."""
_GASES = ("H", "N", "O", "P", "S", "Se")
NON_METALS = (*_FUSION, *_GASES)
"""With the metals that have no FCC, BCC or HCP form."""
_ALPHA_MANGANESE = 0.05
"""eV below its close-packed lattices."""
_ALLOTROPES: dict[str, dict[str, float]] = {
    "BCC": {"Ti": 1155, "Zr": 1136, "Hf": 2016, "Sc": 1610, "Y": 1751, "Mn": 1411},
    "FCC": {"Fe": 1185, "Co": 695, "Mn": 1360},
    "HCP": {},
}
"""The temperature in K at which each element takes that lattice."""
_OTHER_LATTICE = {"FCC": 0.02, "BCC": 0.07, "HCP": 0.02}
"""eV above the element's own lattice, where nothing was computed."""
_MAGNETIC = "Mn"
"""Its computed interactions deny that it dissolves in Cu and Ag. Miedema's do not."""

# These were set by the log-loss on scripts/known_alloys.py and on Borg's and Pei's alloys.
_COVALENT = {name: 1.3 * heat / _EV for name, heat in _FUSION.items()} | dict.fromkeys(_GASES, 1.0)
"""eV from the usual solid to the lowest metallic lattice."""
_KEPT_ATTRACTION = 0.77
"""A negative heat of mixing comes with a negative excess entropy, which undoes part of it."""
_ELASTIC = 1.2e-3
"""eV/K. Times the squared volume misfit and the lower melting point, it takes Miedema's values
from the liquid to the solid."""
_HOSTED = 0.5
"""The share of an element's dislike of a lattice that it loses as a solute."""


@dataclass(frozen=True)
class Energies:
    """Lattices are in the order of SOLID_SOLUTIONS. Each element's usual solid is at 0."""

    elements: tuple[str, ...]
    enthalpies: Floats
    """(lattices, elements): of the pure element on that lattice, at 0 K."""
    entropies: Floats
    """(lattices, elements), in eV/K. They act until the lattice is as low as the usual solid."""
    interactions: Floats
    """(lattices, elements, elements): Ω of a regular solution, H = Σ(i<j) Ω x x."""
    computed: Bools
    """(elements,): whether its interactions with the other such elements were computed."""
    compounds: Floats
    """(compounds, elements): atoms in the formula. The elements' usual solids come first."""
    formation: Floats
    """(compounds,)"""

    @classmethod
    def of(cls, elements: Sequence[str]) -> Self:
        lattices, pairs, by_system = _tables()
        metallic = np.array([_lattice_stabilities(element) for element in elements]).T
        changes = [[_ALLOTROPES[one].get(e, np.inf) for e in elements] for one in SOLID_SOLUTIONS]
        enthalpies = metallic + [_COVALENT.get(element, 0) for element in elements]
        interactions = _miedema(elements, metallic)
        places = range(len(elements))
        rows: list[Floats] = [np.eye(len(elements), len(elements) + 1)]
        for system in (*combinations(places, 2), *combinations(places, 3)):
            system = tuple(sorted(system, key=elements.__getitem__))
            key = "-".join(elements[n] for n in system)
            if key in pairs and _MAGNETIC not in key.split("-"):
                interactions[:, system, system[::-1]] = _in_ev(pairs[key])[:, None]
            if key in by_system:
                listed = np.array([one.split(",") for one in by_system[key].split()], dtype=float)
                rows.append(np.zeros((len(listed), len(elements) + 1)))
                rows[-1][:, [*system, -1]] = listed
        table, computed = np.vstack(rows), np.array([one in lattices for one in elements])
        interactions[interactions < 0] *= _KEPT_ATTRACTION
        solutions = (enthalpies, metallic / changes, interactions, computed)
        return cls(tuple(elements), *solutions, table[:, :-1], table[:, -1] / 1000)

    def relief(self, temperatures: Floats) -> Floats:
        """How far heat lowers each element's lattices: -> (lattices, elements, temperatures)."""
        return np.minimum(self.entropies[..., None] * temperatures, self.enthalpies[..., None])


energies_of = lru_cache(maxsize=16)(Energies.of)


@cache
def _tables() -> list[dict[str, str]]:
    # The table is large, and most commands do without it.
    from alloyloop.domain.alloys.energy_table import COMPOUNDS, LATTICES, PAIRS

    return [
        dict(line.split(" ", 1) for line in table.splitlines())
        for table in (LATTICES, PAIRS, COMPOUNDS)
    ]


def _in_ev(millielectronvolts: str) -> Floats:
    return np.array(millielectronvolts.split(), dtype=float) / 1000


def _lattice_stabilities(element: str) -> Floats:
    if element in _tables()[0]:
        return _in_ev(_tables()[0][element]) + _ALPHA_MANGANESE * (element == "Mn")
    own = np.array([has_lattice(lattice, [element])[0] for lattice in SOLID_SOLUTIONS])
    return (1 - own) * [_OTHER_LATTICE[lattice] for lattice in SOLID_SOLUTIONS]


def _miedema(elements: Sequence[str], stabilities: Floats) -> Floats:
    """Interactions on each lattice. A pair that lacks even his value has only its misfit."""
    volumes, melting = column("volume", elements), column("melting", elements)
    misfit = 2 * np.subtract.outer(volumes, volumes) / np.add.outer(volumes, volumes)
    elastic = _ELASTIC * misfit**2 * np.minimum.outer(melting, melting)
    structural = (stabilities[:, None] + stabilities[..., None]) * (1 - np.eye(len(elements)))
    return 4 / _EV * np.nan_to_num(pair_enthalpies(elements)) + elastic - _HOSTED * structural
