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


class OrderedPhase(NamedTuple):
    """An ordered phase, defined by what it is made of, since the energies name no structures."""

    hosts: str
    formers: str
    host_share: float
    """The atomic fraction of the host element in the compound, such as 0.75 in Ni3Al."""
    clear_gain: float = 0.02
    """The gain in eV an atom at which a precipitate is 63% likely."""


_GAMMA_PRIME = OrderedPhase("Ni Co", "Al Ti Ta Nb Si Ga Ge", 0.75)
_B2 = OrderedPhase("Ni Co Fe Ru", "Al Ti Zr Hf Ga", 0.5)
_ORDERED_PHASES = {
    "L12": [_GAMMA_PRIME, OrderedPhase("Al", "Sc Zr Li Er Yb Lu", 0.75, 0.001)],
    "D022": [OrderedPhase("Ni", "Nb V Ta", 0.75)],
    "B2": [_B2],
}

_PRECIPITATIONS = 3
"""How many compounds precipitate in turn, as Ni3Al, Ni3Ti and Ni3Ta do from a superalloy."""
_LEAST_MATRIX = (0.04, 0.06)
"""The shares of the atoms between which what a compound leaves becomes a phase of its own."""
_LEAST_FCC_BESIDE_B2 = (0.3, 0.55)
"""The value of `_LEAST_MATRIX` for FCC beside B2, which dissolves much of the remainder."""
_CLEAR_DEMIXING = 0.02
"""The gain in eV an atom at which demixing is 63% likely."""
_COMPETING_COMPOUND = 0.06
"""A compound's extra gain, in eV an atom, that makes two solutions e times less likely."""
_MAX_DUPLEX = 0.6
"""The greatest probability of two solutions, since sigma, which the energies lack, often forms."""
_ETA = (0.65, 0.9)
"""The shares of Ti, Ta and Nb among the γ′ formers between which η and δ replace γ′ in nickel."""
_CHUNK_CELLS = 12_000


class Precipitation(NamedTuple):
    """A mixture in which an ordered phase precipitates and leaves a solid solution."""

    lattice: str
    ordered_phase: OrderedPhase

    def probability(self, model: PhaseModel, alloys: Candidates) -> Floats:
        """The probability that each alloy forms this lattice with this precipitate: (alloys,)."""
        blocks = np.array_split(alloys.fractions, 1 + alloys.fractions.size // _CHUNK_CELLS)
        least = _LEAST_FCC_BESIDE_B2 if self == ("FCC", _B2) else _LEAST_MATRIX
        parts = [
            _precipitated(block, alloys.elements, self.ordered_phase, least) for block in blocks
        ]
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
        """The probability that each alloy forms these two solutions: (alloys,).

        Either the two lattices are about equally likely, or the alloy demixes into them.
        """
        chances, pair = np.zeros(len(alloys)), [SOLID_SOLUTIONS.index(name) for name in self]
        for block in model.evaluations(alloys):
            both = 2 * np.sqrt(block.lattices[self.first] * block.lattices[self.second])
            if block.features:
                solution = block.features.stability
                demixing = solution.demixing
                matrix, other = solution.free_energies.argmin(axis=0), demixing.which
                into_pair = np.isin(matrix, pair) & np.isin(other, pair) & (matrix != other)
                both = np.maximum(both, into_pair * -np.expm1(-demixing.gain / _CLEAR_DEMIXING))
                excess = np.maximum(solution.compound.gain - demixing.gain, 0)
                both *= np.exp(-excess / _COMPETING_COMPOUND)
            chances[block.rows] = _MAX_DUPLEX * both * np.sqrt(1 - block.estimate.value)
        return chances


TwoPhases = Precipitation | Duplex


def routes_to(phases: set[str], elements: Sequence[str]) -> list[TwoPhases]:
    """The mechanisms by which these phases can form together: precipitation, or two solutions.

    The list is empty if the model has none for them. Beside a lattice and L12, D022 or B2, further
    phases in the mixture are ignored.
    """
    lattices = sorted(phases & {*SOLID_SOLUTIONS})
    if len(lattices) != 1:
        return [Duplex(*lattices)] if len(lattices) == len(phases) == 2 else []
    wanted = (phase for name in sorted(phases) for phase in _ORDERED_PHASES.get(name, ()))
    possible = (phase for phase in wanted if _matching_compounds(phase, tuple(elements)).any())
    return [Precipitation(lattices[0], phase) for phase in possible]


def _summed_fraction(x: Floats, elements: tuple[str, ...], names: str) -> Floats:
    """Each alloy's total atomic fraction of the elements in `names`: (alloys,)."""
    return x @ np.isin(elements, names.split())


def _matching_compounds(ordered_phase: OrderedPhase, elements: tuple[str, ...]) -> Bools:
    """For each compound of these elements, whether it has the ordered phase's formula.

    It must be a binary of one host and one former in the phase's ratio, such as Ni3Al. The shape is
    (compounds,).
    """
    atoms = energies_of(elements).compounds
    hosts, formers = (
        (atoms * np.isin(elements, group.split())).max(axis=1) / atoms.sum(axis=1)
        for group in (ordered_phase.hosts, ordered_phase.formers)
    )
    return np.isclose(hosts, ordered_phase.host_share) & np.isclose(
        formers, 1 - ordered_phase.host_share
    )


def _precipitated(
    x: Floats, elements: tuple[str, ...], ordered_phase: OrderedPhase, least: tuple[float, float]
) -> tuple[Floats, Floats]:
    """The matrix composition after the ordered phase precipitates, and the chance that both exist.

    `x` and the matrix are atomic fractions, (alloys, elements). The chance is (alloys,). It rises
    from 0 to its full value as the matrix's share of the atoms goes from `least[0]` to `least[1]`.
    """
    energies, kept = energies_of(elements), _matching_compounds(ordered_phase, elements)
    restricted = replace(
        energies, compounds=energies.compounds[kept], formation=energies.formation[kept]
    )
    rest, gain, left = x, np.zeros(len(x)), np.ones(len(x))
    for _ in range(_PRECIPITATIONS):
        compound = stability(rest, restricted).compound
        rest = np.maximum(rest - (compound.share * compound.composition).T, 0)
        rest /= rest.sum(axis=1, keepdims=True)
        gain, left = gain + left * compound.gain, left * (1 - compound.share)
    dominance = np.minimum(gain / np.maximum(stability(x, energies).compound.gain, 1e-9), 1) ** 4
    formers = _summed_fraction(x, elements, ordered_phase.formers)
    chances = (
        -np.expm1(-gain / ordered_phase.clear_gain) * dominance * np.interp(left, least, (0, 1))
    )
    chances *= _summed_fraction(rest, elements, ordered_phase.formers) < formers
    if ordered_phase == _GAMMA_PRIME:
        hexagonal = _summed_fraction(x, elements, "Ti Ta Nb") / np.maximum(formers, 1e-9)
        nickel = _summed_fraction(x, elements, "Ni") > _summed_fraction(x, elements, "Co")
        chances *= np.interp(hexagonal * nickel, _ETA, (1, 0))
    return rest, chances


def _cobalt_gamma_prime(x: Floats, elements: tuple[str, ...]) -> Floats:
    """The probability that each alloy has a cobalt-based γ′ such as Co3(Al,W): (alloys,).

    These compounds are not binary and are barely stable, so the energies lack them. The field is
    model-labelled from well-known alloys, and was not checked against a source: 13 to 22 at% of
    formers. Too much Al gives CoAl instead, and too much W gives Co3W.
    """
    cobalt, nickel, aluminium, heavy, light = (
        _summed_fraction(x, elements, names) for names in ("Co", "Ni", "Al", "W Mo Nb Ta", "Ti V")
    )
    formers = np.maximum(aluminium + heavy + light, 1e-9)
    return (
        np.interp(formers, (0.08, 0.13, 0.22, 0.27), (0, 1, 1, 0))
        * np.interp(aluminium / formers, (0.65, 0.85), (1, 0))
        * np.interp(heavy / formers, (0.6, 0.8), (1, 0))
        * np.interp(cobalt + nickel, (0.6, 0.7), (0, 1))
        * np.interp(cobalt - nickel, (-0.1, 0.1), (0, 1))
    )
