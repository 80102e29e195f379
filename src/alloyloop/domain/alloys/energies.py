"""The free energies of a system's solid solutions and compounds, in eV an atom.

The computed energies are in knowledge/energies/energy_table.toml, with their sources and licences.
Pairs that it lacks, and those of Mn, get Miedema's values with an elastic term.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from alloyloop.domain.alloys.elements import column, has_lattice, pair_enthalpies
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Bools, Floats

BOLTZMANN = 8.617333e-5
"""Boltzmann's constant in eV/K."""
_KJ_PER_MOL_IN_AN_EV = 96.485

_HEATS_OF_FUSION = {"B": 50.2, "C": 117, "Si": 50.2, "Ge": 36.9, "As": 24.4, "Sb": 19.8, "Bi": 11.3}
_HEATS_OF_FUSION |= {"Te": 17.5, "Sn": 7.0, "Ga": 5.6}
"""The heats of fusion, in kJ/mol, of elements that are covalent as solids and metallic as liquids.

This is about the energy that they need to take a metallic lattice.
"""
_GASES = ("H", "N", "O", "P", "S", "Se")
NON_METALS = (*_HEATS_OF_FUSION, *_GASES)
"""The non-metals, and the metals that have no FCC, BCC or HCP form."""
_ALPHA_MANGANESE = 0.05
"""How far α-Mn lies below the close-packed lattices of Mn, in eV."""
_ALLOTROPES: dict[str, dict[str, float]] = {
    "BCC": {"Ti": 1155, "Zr": 1136, "Hf": 2016, "Sc": 1610, "Y": 1751, "Mn": 1411},
    "FCC": {"Fe": 1185, "Co": 695, "Mn": 1360},
    "HCP": {},
}
"""By lattice, the temperature in K at which each element takes that lattice."""
_OTHER_LATTICE = {"FCC": 0.02, "BCC": 0.07, "HCP": 0.02}
"""The energy in eV of each lattice above an element's own, where none was computed."""
_MAGNETIC = "Mn"
"""The element whose computed interactions are not used.

They wrongly say that Mn does not dissolve in Cu and Ag. Miedema's values say that it does.
"""

# These were set by the log-loss on scripts/known_alloys.py and on Borg's and Pei's alloys.
_COVALENT = {
    name: 1.3 * heat / _KJ_PER_MOL_IN_AN_EV for name, heat in _HEATS_OF_FUSION.items()
} | dict.fromkeys(_GASES, 1.0)
"""The energy in eV from a non-metal's usual solid to its lowest metallic lattice."""
_KEPT_ATTRACTION = 0.77
"""The factor on attractive interactions, which a negative excess entropy partly cancels."""
_ELASTIC = 1.2e-3
"""The coefficient, in eV/K, of the elastic term that takes Miedema's values to the solid.

It multiplies the squared volume misfit and the lower melting point of the pair.
"""
_SOLUTE_RELIEF = 0.5
"""The share of an element's energy on a foreign lattice that it loses as a solute."""


@dataclass(frozen=True)
class Energies:
    """The thermodynamic data of one system of elements, in eV an atom.

    Lattices are in the order of `SOLID_SOLUTIONS`. Each element's usual solid has the energy 0.
    """

    elements: tuple[str, ...]
    enthalpies: Floats
    """The energy of each pure element on each lattice at 0 K: (lattices, elements)."""
    entropies: Floats
    """The entropy of each pure element on each lattice, in eV/K: (lattices, elements).

    It lowers that lattice until it is as low as the usual solid.
    """
    interactions: Floats
    """Ω of a regular solution with H = Σ(i<j) Ω x x: (lattices, elements, elements)."""
    computed: Bools
    """Whether the table has computed interactions for each element: (elements,)."""
    compounds: Floats
    """The atoms in each compound's formula, with the pure elements first: (compounds, elements)."""
    formation: Floats
    """The formation energy of each compound: (compounds,)."""

    @classmethod
    def of(cls, elements: Sequence[str]) -> Self:
        """The energies of the system of these elements. `energies_of` caches the result."""
        table = _energy_table()
        metallic = np.array([_lattice_stabilities(element) for element in elements]).T
        transition_temperatures = [
            [_ALLOTROPES[lattice].get(element, np.inf) for element in elements]
            for lattice in SOLID_SOLUTIONS
        ]
        enthalpies = metallic + [_COVALENT.get(element, 0) for element in elements]
        interactions = _miedema_interactions(elements, metallic)
        positions = range(len(elements))
        # A compound's row has its atoms, and then its formation energy in meV.
        blocks: list[Floats] = [np.eye(len(elements), len(elements) + 1)]
        for system in (*combinations(positions, 2), *combinations(positions, 3)):
            system = tuple(sorted(system, key=elements.__getitem__))
            key = "-".join(elements[n] for n in system)
            if key in table.pairs and _MAGNETIC not in key.split("-"):
                interactions[:, system, system[::-1]] = _in_ev(table.pairs[key])[:, None]
            if key in table.compounds:
                entries = [entry.split(",") for entry in table.compounds[key].split()]
                blocks.append(np.zeros((len(entries), len(elements) + 1)))
                blocks[-1][:, [*system, -1]] = np.array(entries, dtype=float)
        compounds = np.vstack(blocks)
        interactions[interactions < 0] *= _KEPT_ATTRACTION
        return cls(
            elements=tuple(elements),
            enthalpies=enthalpies,
            entropies=metallic / transition_temperatures,
            interactions=interactions,
            computed=np.array([element in table.lattices for element in elements]),
            compounds=compounds[:, :-1],
            formation=compounds[:, -1] / 1000,
        )

    def thermal_lowering(self, temperatures: Floats) -> Floats:
        """The entropy term T·S of each pure element on each lattice, in eV, up to its enthalpy.

        `temperatures` are in K. The shape is (lattices, elements, temperatures).
        """
        return np.minimum(self.entropies[..., None] * temperatures, self.enthalpies[..., None])


energies_of = lru_cache(maxsize=16)(Energies.of)


class _EnergyTable(NamedTuple):
    """The sections of the data file in order, each with the text of its rows by their key."""

    lattices: dict[str, str]
    pairs: dict[str, str]
    compounds: dict[str, str]


@cache
def _energy_table() -> _EnergyTable:
    """The shipped energies, read on first use. Their numbers are parsed only when needed."""
    # domain/knowledge reads the rest of this folder, but it builds on this module.
    file = files("alloyloop") / "knowledge" / "energies" / "energy_table.toml"
    # The rows are the file's only multi-line strings. Cutting them out is faster than tomllib.
    sections = file.read_text("utf-8").split("'''")[1::2]
    return _EnergyTable(*map(_parse_rows, sections))


def _parse_rows(rows: str) -> dict[str, str]:
    """Lines of the form `key:numbers` as a dictionary."""
    # One split of the whole text is much faster than one for each line.
    cells = rows.strip().replace("\n", ":").split(":")
    return dict(zip(cells[::2], cells[1::2], strict=True))


def _in_ev(millielectronvolts: str) -> Floats:
    """A row of numbers in meV as an array in eV."""
    return np.array(millielectronvolts.split(), dtype=float) / 1000


def _lattice_stabilities(element: str) -> Floats:
    """The element's energy on each lattice, above its lowest metallic form, in eV: (lattices,)."""
    if row := _energy_table().lattices.get(element):
        return _in_ev(row) + _ALPHA_MANGANESE if element == "Mn" else _in_ev(row)
    is_usual = np.array([has_lattice(lattice, [element])[0] for lattice in SOLID_SOLUTIONS])
    return (1 - is_usual) * [_OTHER_LATTICE[lattice] for lattice in SOLID_SOLUTIONS]


def _miedema_interactions(elements: Sequence[str], stabilities: Floats) -> Floats:
    """Estimates of Ω in eV from Miedema's mixing enthalpies: (lattices, elements, elements).

    A pair without a published enthalpy gets only the elastic and structural terms.
    """
    volumes, melting = column("volume", elements), column("melting", elements)
    misfit = 2 * np.subtract.outer(volumes, volumes) / np.add.outer(volumes, volumes)
    elastic = _ELASTIC * misfit**2 * np.minimum.outer(melting, melting)
    structural = (stabilities[:, None] + stabilities[..., None]) * (1 - np.eye(len(elements)))
    chemical = 4 / _KJ_PER_MOL_IN_AN_EV * np.nan_to_num(pair_enthalpies(elements))
    return chemical + elastic - _SOLUTE_RELIEF * structural
