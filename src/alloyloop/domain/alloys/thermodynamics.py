"""How far a solid solution is from equilibrium, against compounds and against demixing.

A rival phase y has the driving force μ · y - G(y), where μ are the solution's chemical potentials.
It is positive for some rival exactly when the solution lies above the convex hull (Gibbs's
tangent-plane criterion), so one matrix product tests many alloys against all compounds. Arrays
have the alloys last, which makes sums over the few elements fast.
"""

from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.alloys.descriptors import quantity
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.alloys.energies import BOLTZMANN, Energies
from alloyloop.domain.arrays import Floats, Ints

_HOMOLOGOUS, _DEPRESSION, _MOST_MISFIT = 0.7, 0.065, 10
"""A solution is tested at 0.7 of the harmonic mean melting point, where diffusion stops, and lower
by 6.5% for each percent of size misfit up to 10, as eutectics are. Set as in `energies`."""
_LOWEST_MELTING = 500
"""K. A gas does not lower an alloy's solidus to its own."""
_AMONG_ITS_OWN = 0.5
"""This share of what heat does for γ-Fe or β-Ti goes with the square of the element's fraction,
since the computed interactions already hold what a solute does for them. By judgement."""
_STEPS = (0.5, 0.4, 0.33, 0.3)
"""The damping of each iteration towards the keenest other solution."""
_SOLVENT_HANDICAP = 0.05
"""eV. It starts that search from a solute, since the solvent leads back to the alloy itself."""
_REPULSION = 0.2
"""eV. Elements with a larger interaction do not leave a solution together."""
_AMOUNTS = (0.1, 0.4, 0.75, 0.97)
"""The amounts of a rival that are tried, as shares of the most that the alloy can make."""
_TRACE = 1e-4
_ABSENT = -1e3
"""eV: the chemical potential of an element that the alloy lacks."""


@dataclass(frozen=True)
class Rival:
    """For each alloy, the compound or the other solution that has most to gain."""

    force: Floats
    """The largest of its kind, in eV for each atom that precipitates; negative if all dissolve."""
    gain: Floats
    """By how much it lowers the alloy, in eV an atom: at most the height above the hull."""
    share: Floats
    """Of the atoms that it then takes."""
    composition: Floats
    """(elements, alloys)"""
    which: Ints
    """Its row of `Energies.compounds`, or its lattice."""


@dataclass(frozen=True)
class Stability:
    temperature: Floats
    cold: Floats
    """(lattices, alloys): the solution's enthalpy at 0 K."""
    hot: Floats
    """(lattices, alloys): its free energy at that temperature. The lowest is what is tested."""
    compound: Rival
    demixing: Rival


def stability(fractions: Floats, energies: Energies) -> Stability:
    """`fractions` is (alloys, elements)."""
    x, temperature = np.ascontiguousarray(fractions.T), _temperature(fractions, energies)
    solutions = Solutions(energies, temperature)
    hot = solutions.energies(x)
    mu = solutions.potentials(x, hot.argmin(axis=0))

    def rival(y: Floats, energy: Floats, which: Ints) -> Rival:
        """The rest of the alloy may change its lattice as the rival grows."""
        most = np.where(y > _TRACE, x / np.maximum(y, _TRACE), 1).min(axis=0).clip(max=1)
        shares = np.outer((0, *_AMOUNTS), most)
        gains = np.zeros_like(shares)
        for gain, share in zip(gains[1:], shares[1:], strict=True):
            rest = solutions.energies(np.maximum(x - share * y, 0) / (1 - share))
            gain += hot.min(axis=0) - share * energy - (1 - share) * rest.min(axis=0)
        share = _picked(shares, gains.argmax(axis=0))
        return Rival((mu * y).sum(axis=0) - energy, gains.max(axis=0), share, y, which)

    atoms = energies.compounds / energies.compounds.sum(axis=1, keepdims=True)
    forces = mu.T @ atoms.T - energies.formation
    chief = _chief_compound(forces, fractions, atoms)
    compound = rival(np.ascontiguousarray(atoms[chief].T), energies.formation[chief], chief)
    compound = replace(compound, force=forces.max(axis=1))
    cold = energies.enthalpies @ x + (energies.interactions @ x * x).sum(axis=1) / 2
    # The keenest solution may be made of a minor solute, and so gain little.
    keenest, bulk = rival(*solutions.keenest(mu, x)), rival(*solutions.expelled(mu, x))
    better = bulk.gain > keenest.gain
    demixing = Rival(
        *(
            np.where(better, a, b)
            for a, b in zip(vars(bulk).values(), vars(keenest).values(), strict=True)
        )
    )
    demixing = replace(demixing, force=np.maximum(keenest.force, bulk.force))
    return Stability(temperature, cold, hot, compound, demixing)


def repulsion(fractions: Floats, energies: Energies) -> Floats:
    """Σ Ω x x / kT over the pairs that repel on every lattice. A binary parts beyond 0.5.

    Ω is four times the enthalpy of the equiatomic solution, from the elements as they are when hot.
    """
    pure = np.where(energies.entropies > 0, 0, energies.enthalpies)
    each = energies.interactions + 2 * (pure[:, None] + pure[..., None])
    repelling = each.min(axis=0) * (energies.interactions.min(axis=0) > 0)
    heat = (fractions @ repelling * fractions).sum(axis=1) / 2
    return heat / (BOLTZMANN * _temperature(fractions, energies))


def _temperature(fractions: Floats, energies: Energies) -> Floats:
    melting = np.maximum(column("melting", energies.elements), _LOWEST_MELTING)
    misfit = np.minimum(quantity("size_mismatch", fractions, energies.elements), _MOST_MISFIT)
    return _HOMOLOGOUS * np.exp(-_DEPRESSION * misfit) / (fractions @ (1 / melting))


def _chief_compound(forces: Floats, fractions: Floats, atoms: Floats) -> Ints:
    """The one with the largest force × the most of it that the alloy can make.

    That most is 1 / max(y / x), for which the 8-norm stands in, since it is a matrix product.
    """
    scores = np.maximum(forces, 1e-9)
    for _ in range(3):
        scores *= scores
    scores /= np.maximum(fractions, 1e-9) ** -8 @ (atoms**8).T
    return scores.argmax(axis=1)


class Solutions:
    """Regular solutions on each lattice, each alloy at its own temperature."""

    def __init__(self, energies: Energies, temperature: Floats) -> None:
        self._interactions, self._kt = energies.interactions, BOLTZMANN * temperature
        relief = energies.relief(temperature)
        self._pure = energies.enthalpies[..., None] - (1 - _AMONG_ITS_OWN) * relief
        self._own = -2 * _AMONG_ITS_OWN * relief

    def energies(self, x: Floats) -> Floats:
        """G = Σ x G° + Σ(i<j) Ω x x + kT Σ x ln x.

        (elements, alloys), or that for each lattice -> (lattices, alloys).
        """
        each = self._field(x)
        each /= 2
        each += self._pure
        each += self._kt * _log(x)
        each *= x
        return each.sum(axis=1)

    def potentials(self, x: Floats, lattice: Ints) -> Floats:
        field = self._field(x)
        each = self._pure + field - (field * x).sum(axis=1, keepdims=True) / 2
        return np.where(x > 0, _picked(each, lattice) + self._kt * _log(x), _ABSENT)

    def keenest(self, mu: Floats, x: Floats) -> tuple[Floats, Floats, Ints]:
        """The solution with the largest driving force: its composition, energy and lattice.

        It obeys y ∝ exp((μ - G° - Ω y) / kT), which is iterated from the keenest pure element.
        """
        pull = mu - self._pure
        start = pull - self._own / 2 - _SOLVENT_HANDICAP * (x == x.max(axis=0))
        y = 1.0 * (start == start.max(axis=1, keepdims=True))
        y /= y.sum(axis=1, keepdims=True)
        for step in _STEPS:
            logits = (pull - self._field(y)) / self._kt
            # exp is slow where it underflows.
            ideal = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
            y += step * (ideal / ideal.sum(axis=1, keepdims=True) - y)
        energy = self.energies(y)
        best = ((mu * y).sum(axis=1) - energy).argmax(axis=0)
        return _picked(y, best), _picked(energy, best), best

    def expelled(self, mu: Floats, x: Floats) -> tuple[Floats, Floats, Ints]:
        """Likewise, the element with most to gain from being pure, and those that mix with it."""
        chief = np.where(x > 0, x * mu, _ABSENT).argmax(axis=0)
        mixes = self._interactions.mean(axis=0)[:, chief] < _REPULSION
        y = x * (mixes & (mu > 0) | (np.arange(len(x))[:, None] == chief))
        y /= y.sum(axis=0)
        energy = self.energies(y)
        return y, energy.min(axis=0), energy.argmin(axis=0)

    def _field(self, x: Floats) -> Floats:
        """Σ(j) Ω x, for each element on each lattice."""
        return self._interactions @ x + self._own * x


def _picked(options: Floats, choices: Ints) -> Floats:
    """For each alloy, its choice along the first axis."""
    return np.take_along_axis(options, np.expand_dims(choices, (0, 1)[: options.ndim - 1]), 0)[0]


def _log(x: Floats) -> Floats:
    return np.log(np.maximum(x, 1e-12))
