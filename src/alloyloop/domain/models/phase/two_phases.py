"""The probability of a wanted mixture: a solid solution with an ordered phase, or two solutions.

The constants were chosen by judgement, with Borg's labels and MatCalc's Ni database in view.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from alloyloop.domain.alloys.energies import energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import stability
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.space.candidates import Candidates


class Family(NamedTuple):
    """The energies name no structures, so an ordered phase is known by what it is made of."""

    hosts: str
    formers: str
    host_share: float
    clear_gain: float = 0.02
    """eV an atom. With this gain, a precipitate is 63% likely."""


_GAMMA_PRIME = Family("Ni Co", "Al Ti Ta Nb Si Ga Ge", 0.75)
_B2 = Family("Ni Co Fe Ru", "Al Ti Zr Hf Ga", 0.5)
_FAMILIES = {
    "L12": [_GAMMA_PRIME, Family("Al", "Sc Zr Li Er Yb Lu", 0.75, 0.001)],
    "D022": [Family("Ni", "Nb V Ta", 0.75)],
    "B2": [_B2],
}

_PRECIPITATIONS = 3
"""A superalloy gives up Ni3Al, Ni3Ti and Ni3Ta in turn."""
_LEAST_MATRIX, _LEAST_FCC_BESIDE_B2 = (0.04, 0.06), (0.3, 0.55)
"""Over these shares of the atoms, what a compound leaves becomes a phase of its own. B2 is wide,
and itself dissolves much of what its formula leaves."""
_CLEAR_PARTING, _RIVAL_COMPOUND = 0.02, 0.06
"""eV an atom: the gain that makes demixing 63% likely, and a compound's lead that rivals it."""
_SUREST_DUPLEX = 0.6
"""Where two lattices tie, sigma is often the outcome, and the energies lack it."""
_ETA = (0.65, 0.9)
"""In nickel, η and δ replace γ′ as Ti, Ta and Nb pass these shares of its formers."""
_CHUNK_CELLS = 12_000


class Precipitation(NamedTuple):
    """Compounds of a family precipitate, and leave a solid solution."""

    lattice: str
    family: Family

    def probability(self, model: PhaseModel, alloys: Candidates) -> Floats:
        blocks = np.array_split(alloys.fractions, 1 + alloys.fractions.size // _CHUNK_CELLS)
        least = _LEAST_FCC_BESIDE_B2 if self == ("FCC", _B2) else _LEAST_MATRIX
        parts = [_precipitated(block, alloys.elements, self.family, least) for block in blocks]
        rest, chances = (np.concatenate(side) for side in zip(*parts, strict=True))
        rows = np.flatnonzero(chances > 0.01)
        chances[rows] *= model.predict(replace(alloys, fractions=rest).take(rows), [self.lattice])
        # The energies precipitate too readily, as from Ni-5Al, which the trees know to be single.
        chances[rows] *= np.sqrt(1 - model.predict(alloys.take(rows)))
        if self == ("FCC", _GAMMA_PRIME):
            return np.maximum(chances, _cobalt_gamma_prime(alloys.fractions, alloys.elements))
        return chances


class Duplex(NamedTuple):
    """Two solid solutions, as in duplex steel, α + β titanium or Cu-Nb."""

    first: str
    second: str

    def probability(self, model: PhaseModel, alloys: Candidates) -> Floats:
        """Either the two lattices are about as likely, or the alloy parts into them."""
        found, pair = np.zeros(len(alloys)), [SOLID_SOLUTIONS.index(name) for name in self]
        for one in model.readings(alloys):
            torn = 2 * np.sqrt(one.lattices[self.first] * one.lattices[self.second])
            if one.evidence:
                rivals = one.evidence.stability
                own, other = rivals.hot.argmin(axis=0), rivals.demixing.which
                parts = np.isin(own, pair) & np.isin(other, pair) & (own != other)
                torn = np.maximum(torn, parts * -np.expm1(-rivals.demixing.gain / _CLEAR_PARTING))
                excess = np.maximum(rivals.compound.gain - rivals.demixing.gain, 0)
                torn *= np.exp(-excess / _RIVAL_COMPOUND)
            found[one.rows] = _SUREST_DUPLEX * torn * np.sqrt(1 - one.estimate.value)
        return found


TwoPhases = Precipitation | Duplex


def routes_to(phases: set[str], elements: Sequence[str]) -> list[TwoPhases]:
    """The ways to a mixture that the model can speak for. Further phases in it are passed over."""
    lattices = sorted(phases & {*SOLID_SOLUTIONS})
    if len(lattices) != 1:
        return [Duplex(*lattices)] if len(lattices) == len(phases) == 2 else []
    families = (one for name in sorted(phases) for one in _FAMILIES.get(name, ()))
    possible = (one for one in families if _members(one, tuple(elements)).any())
    return [Precipitation(lattices[0], one) for one in possible]


def _share(x: Floats, elements: tuple[str, ...], names: str) -> Floats:
    return x @ np.isin(elements, names.split())


def _members(family: Family, elements: tuple[str, ...]) -> Bools:
    """Which of the system's compounds are its binary ones."""
    atoms = energies_of(elements).compounds
    hosts, formers = (
        (atoms * np.isin(elements, group.split())).max(axis=1) / atoms.sum(axis=1)
        for group in (family.hosts, family.formers)
    )
    return np.isclose(hosts, family.host_share) & np.isclose(formers, 1 - family.host_share)


def _precipitated(
    x: Floats, elements: tuple[str, ...], family: Family, least: tuple[float, float]
) -> tuple[Floats, Floats]:
    """What is left of each alloy, and the probability that both it and a precipitate are there."""
    energies, kept = energies_of(elements), _members(family, elements)
    only = replace(energies, compounds=energies.compounds[kept], formation=energies.formation[kept])
    rest, gain, left = x, np.zeros(len(x)), np.ones(len(x))
    for _ in range(_PRECIPITATIONS):
        found = stability(rest, only).compound
        rest = np.maximum(rest - (found.share * found.composition).T, 0)
        rest /= rest.sum(axis=1, keepdims=True)
        gain, left = gain + left * found.gain, left * (1 - found.share)
    unrivalled = np.minimum(gain / np.maximum(stability(x, energies).compound.gain, 1e-9), 1) ** 4
    formers = _share(x, elements, family.formers)
    chances = -np.expm1(-gain / family.clear_gain) * unrivalled * np.interp(left, least, (0, 1))
    chances *= _share(rest, elements, family.formers) < formers
    if family == _GAMMA_PRIME:
        hexagonal = _share(x, elements, "Ti Ta Nb") / np.maximum(formers, 1e-9)
        nickel = _share(x, elements, "Ni") > _share(x, elements, "Co")
        chances *= np.interp(hexagonal * nickel, _ETA, (1, 0))
    return rest, chances


def _cobalt_gamma_prime(x: Floats, elements: tuple[str, ...]) -> Floats:
    """Co3(Al,W) and its kin are no binaries and barely stable, so the energies lack them.

    This field is model-labelled from well-known alloys, and was not checked against a source: 13
    to 22 at% of formers. With too much Al they give CoAl instead, and with too much W, Co3W.
    """
    cobalt, nickel, aluminium, heavy, light = (
        _share(x, elements, names) for names in ("Co", "Ni", "Al", "W Mo Nb Ta", "Ti V")
    )
    formers = np.maximum(aluminium + heavy + light, 1e-9)
    return (
        np.interp(formers, (0.08, 0.13, 0.22, 0.27), (0, 1, 1, 0))
        * np.interp(aluminium / formers, (0.65, 0.85), (1, 0))
        * np.interp(heavy / formers, (0.6, 0.8), (1, 0))
        * np.interp(cobalt + nickel, (0.6, 0.7), (0, 1))
        * np.interp(cobalt - nickel, (-0.1, 0.1), (0, 1))
    )
