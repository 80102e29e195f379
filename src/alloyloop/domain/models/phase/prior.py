"""The probability of the wanted phases before the lab has labelled any sample."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from alloyloop.domain.alloys.energies import energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import repulsion, stability
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.models.phase.reasons import outside, reason
from alloyloop.domain.models.summaries import AlloyPrediction
from alloyloop.domain.space.candidates import Candidates

Prior = Callable[[Candidates], Floats]


class Family(NamedTuple):
    """The energies name no structures, so an ordered phase is known by what it is made of."""

    hosts: str
    formers: str
    host_share: float


_FAMILIES = {
    "L12": [Family("Ni Co", "Al Ti Ta Nb Si Ga Ge", 0.75), Family("Al", "Sc Zr Li Er Yb Lu", 0.75)],
    "D022": [Family("Ni", "Nb V Ta", 0.75)],
    "B2": [Family("Ni Co Fe Ru", "Al Ti Zr Hf Ga", 0.5)],
}

# These were chosen by judgement.
_PRECIPITATIONS = 3
"""A superalloy gives up Ni3Al, Ni3Ti and Ni3Ta in turn."""
_CLEAR_GAIN = 0.02
"""eV an atom. With this gain, a precipitate is 63% likely."""
_LEAST_MATRIX = 0.05
_ETA = (0.65, 0.9)
"""In nickel, η and δ replace γ′ as Ti, Ta and Nb pass these shares of its formers."""
_MIXTURE_RANGE = (0.02, 0.8)
_SHARPNESS, _ESTIMATE_RANGE = 8, (0.04, 0.9)
"""An alloy with 90% of the pool's best estimate is as likely as not."""
_ESTIMATE_WEIGHT, _MODEL_WEIGHT = 0.8, 0.5
_SURELY_DEMIXING = (0.5, 0.8)
"""Of `repulsion`."""
_CHUNK_CELLS = 12_000


@dataclass(frozen=True)
class PhasePrior:
    model: PhaseModel
    lattices: frozenset[str]
    mixtures: tuple[tuple[str, Family], ...]
    """Each a lattice, and the ordered phase in it."""

    @classmethod
    def of(cls, model: PhaseModel, wanted: Set[str], elements: Sequence[str]) -> Self | None:
        """None if the model cannot speak for every wanted phase."""
        lattices = frozenset(wanted) & {*SOLID_SOLUTIONS}
        mixtures: list[tuple[str, Family]] = []
        for parts in ({*name.split("+")} for name in sorted(wanted - lattices)):
            matrix = parts & {*SOLID_SOLUTIONS}
            families = [one for name in sorted(parts) for one in _FAMILIES.get(name, ())]
            families = [one for one in families if _members(one, tuple(elements)).any()]
            if len(matrix) != 1 or not families:
                return None
            mixtures += product(matrix, families)
        return cls(model, lattices, tuple(dict.fromkeys(mixtures)))

    def __call__(self, alloys: Candidates) -> Floats:
        single = self.model.predict(alloys, self.lattices) if self.lattices else 0
        if not self.mixtures:
            return np.asarray(single)
        mixed = sum(self._two_phases(alloys, *mixture) for mixture in self.mixtures)
        low, high = _MIXTURE_RANGE
        return np.maximum(single, low + (high - low) * np.minimum(single + mixed, 1))

    def demixing(self, alloys: Candidates) -> Floats:
        """From 0 to 1, how surely each alloy's elements part; 0 by a model without energies."""
        if not self.model.trees:
            return np.zeros(len(alloys))
        strength = repulsion(alloys.fractions, energies_of(alloys.elements))
        return np.interp(strength, _SURELY_DEMIXING, (0, 1))

    def remarks(self, alloys: Candidates) -> list[AlloyPrediction]:
        found: list[AlloyPrediction] = [{} for _ in range(len(alloys))]
        for reading in self.model.readings(alloys):
            for n, one in enumerate(found[row] for row in reading.rows):
                if why := reason(reading, n, self.lattices):
                    one["phase_reason"] = why
                if beyond := outside(self.model, reading, n):
                    one["outside"] = beyond
        return found

    def _two_phases(self, alloys: Candidates, lattice: str, family: Family) -> Floats:
        """That compounds of this family precipitate, and leave a solid solution."""
        parts = [_precipitated(block, alloys.elements, family) for block in _blocks(alloys)]
        rest, chances = (np.concatenate(side) for side in zip(*parts, strict=True))
        rows = np.flatnonzero(chances > 0.01)
        chances[rows] *= self.model.predict(replace(alloys, fractions=rest).take(rows), [lattice])
        return chances


def _blocks(alloys: Candidates) -> list[Floats]:
    return np.array_split(alloys.fractions, 1 + alloys.fractions.size // _CHUNK_CELLS)


def _members(family: Family, elements: tuple[str, ...]) -> Bools:
    """Which of the system's compounds are its binary ones."""
    atoms = energies_of(elements).compounds
    hosts, formers = (
        (atoms * np.isin(elements, group.split())).max(axis=1) / atoms.sum(axis=1)
        for group in (family.hosts, family.formers)
    )
    return np.isclose(hosts, family.host_share) & np.isclose(formers, 1 - family.host_share)


def _precipitated(x: Floats, elements: tuple[str, ...], family: Family) -> tuple[Floats, Floats]:
    """What is left of each alloy, and the probability that both it and a precipitate are there."""

    def share(alloys: Floats, names: str) -> Floats:
        return alloys @ np.isin(elements, names.split())

    energies, kept = energies_of(elements), _members(family, elements)
    only = replace(energies, compounds=energies.compounds[kept], formation=energies.formation[kept])
    rest, gain, left = x, np.zeros(len(x)), np.ones(len(x))
    for _ in range(_PRECIPITATIONS):
        found = stability(rest, only).compound
        rest = np.maximum(rest - (found.share * found.composition).T, 0)
        rest /= rest.sum(axis=1, keepdims=True)
        gain, left = gain + left * found.gain, left * (1 - found.share)
    unrivalled = np.minimum(gain / np.maximum(stability(x, energies).compound.gain, 1e-9), 1) ** 4
    depleted = share(rest, family.formers) < share(x, family.formers)
    chances = -np.expm1(-gain / _CLEAR_GAIN) * unrivalled * (depleted & (left > _LEAST_MATRIX))
    if family == _FAMILIES["L12"][0]:
        hexagonal = share(x, "Ti Ta Nb") / np.maximum(share(x, family.formers), 1e-9)
        chances *= np.interp(hexagonal * (share(x, "Ni") > share(x, "Co")), _ETA, (1, 0))
    return rest, chances


def with_estimate(prior: Prior | None, estimate: Prior, best: float) -> Prior:
    """`estimate` is the share of each alloy in the wanted phases, and `best` the pool's highest."""

    def combined(alloys: Candidates) -> Floats:
        low, high = _ESTIMATE_RANGE
        told = low + (high - low) * np.clip(estimate(alloys) / (best or 1), 0, 1) ** _SHARPNESS
        if prior is None:
            return told
        known = np.clip(prior(alloys), 0.02, 0.98)
        return expit(_ESTIMATE_WEIGHT * logit(told) + _MODEL_WEIGHT * logit(known))

    return combined
