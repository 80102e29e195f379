"""How far a solid solution is from equilibrium, against compounds and against demixing.

A competing phase y has the driving force μ · y - G(y), where μ are the solution's chemical
potentials. It is positive for some phase exactly when the solution lies above the convex hull
(Gibbs's tangent-plane criterion), so one matrix product tests many alloys against all compounds.
Arrays have the alloys last, which makes sums over the few elements fast.
"""

from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.alloys.descriptors import quantity
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.alloys.energies import BOLTZMANN, Energies
from alloyloop.domain.arrays import Floats, Ints

_HOMOLOGOUS = 0.7
"""The share of the harmonic mean melting point at which diffusion stops and a solution is tested.

This and the next two constants were set like those in `energies`.
"""
_DEPRESSION = 0.065
"""The relative fall of the test temperature for each percent of size misfit, as in eutectics."""
_MOST_MISFIT = 10
"""The size misfit in percent beyond which the test temperature falls no further."""
_LOWEST_MELTING = 500
"""The least melting point in K that an element counts with, since a gas does not set a solidus."""
_QUADRATIC_SHARE = 0.5
"""The share of the thermal lowering of γ-Fe or β-Ti that goes with the element's fraction squared.

The computed interactions already include the effect of a solute. Chosen by judgement.
"""
_DAMPING = (0.5, 0.4, 0.33, 0.3)
"""The step of each iteration towards the solution with the largest driving force."""
_SOLVENT_HANDICAP = 0.05
"""A penalty in eV on the solvent, so that the search for another solution starts elsewhere."""
_REPULSION = 0.2
"""The interaction in eV above which two elements do not leave a solution together."""
_AMOUNTS = (0.1, 0.4, 0.75, 0.97)
"""The amounts of a competing phase that are tried, as shares of the most that an alloy can form."""
_TRACE = 1e-4
_ABSENT = -1e3
"""The chemical potential in eV of an element that the alloy lacks."""


@dataclass(frozen=True)
class CompetingPhase:
    """For each alloy, the compound or other solution whose formation lowers the energy most.

    Arrays are (alloys,), unless they say otherwise.
    """

    force: Floats
    """The largest driving force of any phase of this kind, in eV for each atom that precipitates.

    It is negative if all of them dissolve.
    """
    gain: Floats
    """The fall in the alloy's energy, in eV an atom. It is at most the height above the hull."""
    share: Floats
    """The share of the alloy's atoms that the phase takes."""
    composition: Floats
    """The phase's atomic fractions: (elements, alloys)."""
    which: Ints
    """For a compound, its row of `Energies.compounds`; for a solution, its lattice."""


@dataclass(frozen=True)
class Stability:
    """The energies of some alloys as solid solutions, and the phases that compete with them."""

    temperature: Floats
    """The temperature in K at which each alloy is tested: (alloys,)."""
    enthalpies: Floats
    """The solution's enthalpy at 0 K, in eV an atom: (lattices, alloys)."""
    free_energies: Floats
    """The solution's free energy at `temperature`: (lattices, alloys). The lowest is tested."""
    compound: CompetingPhase
    demixing: CompetingPhase


def stability(fractions: Floats, energies: Energies) -> Stability:
    """Each alloy's energy as a solid solution, with its main competing compound and solution.

    `fractions` is (alloys, elements).
    """
    x, temperature = np.ascontiguousarray(fractions.T), _temperature(fractions, energies)
    solutions = Solutions(energies, temperature)
    free_energies = solutions.energies(x)
    mu = solutions.potentials(x, free_energies.argmin(axis=0))

    def precipitate(y: Floats, energy: Floats, which: Ints) -> CompetingPhase:
        """The phase with atomic fractions y, at the trial amount that lowers the energy most.

        `y` is (elements, alloys), and `energy` is the phase's own. The rest of the alloy may change
        its lattice.
        """
        most = np.where(y > _TRACE, x / np.maximum(y, _TRACE), 1).min(axis=0).clip(max=1)
        shares = np.outer((0, *_AMOUNTS), most)
        gains = np.zeros_like(shares)
        for gain, share in zip(gains[1:], shares[1:], strict=True):
            rest = solutions.energies(np.maximum(x - share * y, 0) / (1 - share))
            gain += free_energies.min(axis=0) - share * energy - (1 - share) * rest.min(axis=0)
        share = _select(shares, gains.argmax(axis=0))
        return CompetingPhase((mu * y).sum(axis=0) - energy, gains.max(axis=0), share, y, which)

    atoms = energies.compounds / energies.compounds.sum(axis=1, keepdims=True)
    forces = mu.T @ atoms.T - energies.formation
    main = _main_compound(forces, fractions, atoms)
    compound = precipitate(np.ascontiguousarray(atoms[main].T), energies.formation[main], main)
    compound = replace(compound, force=forces.max(axis=1))
    enthalpies = energies.enthalpies @ x + (energies.interactions @ x * x).sum(axis=1) / 2
    # The solution with the largest driving force may be made of a minor solute, and gain little.
    nucleus = precipitate(*solutions.with_largest_force(mu, x))
    bulk = precipitate(*solutions.expelled(mu, x))
    bulk_is_better = bulk.gain > nucleus.gain
    fields = zip(vars(bulk).values(), vars(nucleus).values(), strict=True)
    demixing = CompetingPhase(*(np.where(bulk_is_better, a, b) for a, b in fields))
    demixing = replace(demixing, force=np.maximum(nucleus.force, bulk.force))
    return Stability(temperature, enthalpies, free_energies, compound, demixing)


def repulsion(fractions: Floats, energies: Energies) -> Floats:
    """The tendency of each alloy to demix, Σ Ω x x / kT: (alloys, elements) -> (alloys,).

    The sum is over the pairs that repel on every lattice, and a binary demixes above 0.5. Ω is four
    times the enthalpy of the equiatomic solution, from the elements in their high-temperature
    forms.
    """
    pure = np.where(energies.entropies > 0, 0, energies.enthalpies)
    by_lattice = energies.interactions + 2 * (pure[:, None] + pure[..., None])
    repelling = by_lattice.min(axis=0) * (energies.interactions.min(axis=0) > 0)
    enthalpy = (fractions @ repelling * fractions).sum(axis=1) / 2
    return enthalpy / (BOLTZMANN * _temperature(fractions, energies))


def _temperature(fractions: Floats, energies: Energies) -> Floats:
    """The temperature in K at which each alloy's stability is tested: (alloys,)."""
    melting = np.maximum(column("melting", energies.elements), _LOWEST_MELTING)
    misfit = np.minimum(quantity("size_mismatch", fractions, energies.elements), _MOST_MISFIT)
    return _HOMOLOGOUS * np.exp(-_DEPRESSION * misfit) / (fractions @ (1 / melting))


def _main_compound(forces: Floats, fractions: Floats, atoms: Floats) -> Ints:
    """For each alloy, the index of the compound with the largest driving force × possible amount.

    `forces` is (alloys, compounds), and `atoms` has the compounds' atomic fractions y. The possible
    amount is 1 / max(y / x). The 8-norm replaces the maximum, since it is a matrix product.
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
        thermal_lowering = energies.thermal_lowering(temperature)
        self._pure = energies.enthalpies[..., None] - (1 - _QUADRATIC_SHARE) * thermal_lowering
        self._self_interactions = -2 * _QUADRATIC_SHARE * thermal_lowering

    def energies(self, x: Floats) -> Floats:
        """The free energy on each lattice, in eV an atom: (elements, alloys) -> (lattices, alloys).

        G = Σ x G° + Σ(i<j) Ω x x + kT Σ x ln x. `x` may also be (lattices, elements, alloys).
        """
        terms = self._interaction_sums(x)
        terms /= 2
        terms += self._pure
        terms += self._kt * _log(x)
        terms *= x
        return terms.sum(axis=1)

    def potentials(self, x: Floats, lattice: Ints) -> Floats:
        """The chemical potentials in eV, with each alloy on its `lattice`: (elements, alloys)."""
        sums = self._interaction_sums(x)
        without_entropy = self._pure + sums - (sums * x).sum(axis=1, keepdims=True) / 2
        return np.where(x > 0, _select(without_entropy, lattice) + self._kt * _log(x), _ABSENT)

    def with_largest_force(self, mu: Floats, x: Floats) -> tuple[Floats, Floats, Ints]:
        """The composition, energy and lattice of the solution with the largest driving force.

        It obeys y ∝ exp((μ - G° - Ω y) / kT), which is iterated from the pure element with the
        largest driving force. `mu` and `x` are (elements, alloys).
        """
        pure_forces = mu - self._pure
        start = pure_forces - self._self_interactions / 2 - _SOLVENT_HANDICAP * (x == x.max(axis=0))
        y = 1.0 * (start == start.max(axis=1, keepdims=True))
        y /= y.sum(axis=1, keepdims=True)
        for step in _DAMPING:
            logits = (pure_forces - self._interaction_sums(y)) / self._kt
            # exp is slow where it underflows.
            ideal = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), -60))
            y += step * (ideal / ideal.sum(axis=1, keepdims=True) - y)
        energy = self.energies(y)
        best = ((mu * y).sum(axis=1) - energy).argmax(axis=0)
        return _select(y, best), _select(energy, best), best

    def expelled(self, mu: Floats, x: Floats) -> tuple[Floats, Floats, Ints]:
        """The composition, energy and lattice of a second solution that may separate in bulk.

        It is made of the element that gains most from being pure, and of those that mix with it.
        """
        main = np.where(x > 0, x * mu, _ABSENT).argmax(axis=0)
        mixes = self._interactions.mean(axis=0)[:, main] < _REPULSION
        y = x * (mixes & (mu > 0) | (np.arange(len(x))[:, None] == main))
        y /= y.sum(axis=0)
        energy = self.energies(y)
        return y, energy.min(axis=0), energy.argmin(axis=0)

    def _interaction_sums(self, x: Floats) -> Floats:
        """Σ(j) Ω x for each element on each lattice: (lattices, elements, alloys)."""
        return self._interactions @ x + self._self_interactions * x


def _select(options: Floats, choices: Ints) -> Floats:
    """For each alloy i, `options[choices[i], ..., i]`."""
    return np.take_along_axis(options, np.expand_dims(choices, (0, 1)[: options.ndim - 1]), 0)[0]


def _log(x: Floats) -> Floats:
    """The natural logarithm, kept finite at 0."""
    return np.log(np.maximum(x, 1e-12))
