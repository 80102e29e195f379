"""Simulated solid solutions: plausible trends from element data, and a phase boundary.

The models are textbook estimates. They exercise the loop and predict no real alloy. Their
coefficients were chosen by judgement, to give values of a plausible size.
"""

import zlib
from collections.abc import Callable, Sequence

import numpy as np

from alloyloop.domain.alloys.descriptors import DESCRIPTORS, GAS_CONSTANT
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import fold

NOISE = 0.02
"""The standard deviation of a measurement, as a share of its value."""
_LEVEL_FREQUENCY = 12.0
"""How fast levels change with ln value: a change of 30% passes through all of them."""


def true_phases(alloys: Candidates) -> list[str]:
    """The simulated phase label of each alloy, like "FCC" or "BCC+IM".

    The electron count picks the lattice, roughly by Guo's limits. A large misfit or mixing
    enthalpy adds an intermetallic.
    """
    vec = _descriptor(alloys, "vec")
    lattice = np.select([vec >= 7.8, vec > 6.87, vec > 3.9], ["FCC", "FCC+BCC", "BCC"], "HCP")
    return [
        f"{phase}+IM" if split else str(phase)
        for phase, split in zip(lattice, _precipitates(alloys), strict=True)
    ]


def true_values(name: str, alloys: Candidates) -> Floats:
    """The simulated values of a property, without noise: (alloys,).

    A word in the name picks the model. A name that has no such word gets a smooth random function.
    """
    model = next((model for word, model in _MODELS.items() if word in fold(name)), None)
    values = model(alloys) if model else _regular_solution(name, alloys)
    treatments = alloys.treatment_inputs()
    effects = _drawn(name, [f"treatment {n}" for n in range(treatments.shape[1])])
    return values * np.exp(0.1 * np.sin(2.5 * treatments) @ effects)


def as_scores(values: Floats, scores: Sequence[float]) -> Floats:
    """Positive simulated values mapped to the discrete `scores`, or unchanged if there are none.

    The score rises and falls periodically with ln value, so that any space has regions of each.
    """
    if not scores:
        return values
    height = np.arccos(np.cos(_LEVEL_FREQUENCY * np.log(values))) / np.pi
    return np.asarray(np.take(scores, (height * len(scores)).astype(int), mode="clip"))


def _descriptor(alloys: Candidates, name: str) -> Floats:
    return np.nan_to_num(alloys.descriptors[:, DESCRIPTORS.index(name)])


def _mean(alloys: Candidates, name: str) -> Floats:
    return alloys.fractions @ column(name, alloys.elements)


def _precipitates(alloys: Candidates) -> Bools:
    """Whether each alloy forms a second phase."""
    enthalpy = _descriptor(alloys, "mixing_enthalpy")
    drive = np.hypot(_descriptor(alloys, "size_mismatch") / 6.6, enthalpy / 17)
    return (drive > 1) | (enthalpy > 6)


def _modulus(alloys: Candidates) -> Floats:
    """Young's modulus in GPa, from the cohesive energy per volume: E ≈ 100 R Tm / V."""
    return 0.1 * GAS_CONSTANT * _mean(alloys, "melting") / _mean(alloys, "volume")


def _strength(alloys: Candidates) -> Floats:
    """The strength in MPa: lattice friction, plus a solute term that grows as misfit^(4/3)."""
    misfit = _descriptor(alloys, "size_mismatch") / 100
    body_centred = 1 / (1 + np.exp(4 * (_descriptor(alloys, "vec") - 7.3)))
    solutes = 110 * misfit ** (4 / 3) + 3 * _descriptor(alloys, "pauling_spread")
    return _modulus(alloys) * (0.6 + 1.4 * body_centred + solutes) * (1 + _precipitates(alloys) / 4)


def _elongation(alloys: Candidates) -> Floats:
    """The elongation in percent. It falls with strength, and intermetallics take most of it."""
    return 75 * np.exp(-_strength(alloys) / 700) * (1 - 0.7 * _precipitates(alloys))


def _conductivity(alloys: Candidates) -> Floats:
    """The thermal conductivity in W/(m K), by Nordheim's rule."""
    return 90 / (1 + 8 * (1 - (alloys.fractions**2).sum(axis=1)))


def _regular_solution(name: str, alloys: Candidates) -> Floats:
    """Positive values whose logarithm is a random quadratic in the fractions, seeded by `name`."""
    x, elements = alloys.fractions, alloys.elements
    pairs = _drawn(name, [a + b for a in elements for b in elements]).reshape(len(elements), -1)
    return 10 * np.exp(0.3 * x @ _drawn(name, elements) + 0.5 * ((x @ pairs) * x).sum(axis=1))


def _drawn(name: str, terms: Sequence[str]) -> Floats:
    """A standard normal number for each term, seeded by `name` and that term alone: (terms,)."""
    seeds = (zlib.crc32(f"{name} {term}".encode()) for term in terms)
    return np.array([np.random.default_rng(seed).standard_normal() for seed in seeds])


_MODELS: dict[str, Callable[[Candidates], Floats]] = {
    "hardness": lambda alloys: _strength(alloys) / 250 + 0.6,
    "strength": _strength,
    "modulus": _modulus,
    "elongation": _elongation,
    "ductility": _elongation,
    "density": lambda alloys: _mean(alloys, "mass") / _mean(alloys, "volume"),
    "melting": lambda alloys: _mean(alloys, "melting"),
    "conductivity": _conductivity,
}

PROPERTIES = tuple(_MODELS)
