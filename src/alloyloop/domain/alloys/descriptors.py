"""Quantities that follow from composition alone."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from alloyloop.domain.alloys.composition import as_fractions
from alloyloop.domain.alloys.elements import column, pair_enthalpies
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal

GAS_CONSTANT = 8.314462618

DESCRIPTORS = (
    "mixing_enthalpy",
    "mixing_entropy",
    "size_mismatch",
    "pauling_spread",
    "vec",
    "allen_mean",
    "allen_variance",
    "valence_mean",
    "valence_variance",
    "period_mean",
    "period_variance",
    "melting_mean",
    "melting_variance",
    "mendeleev_mean",
    "mendeleev_variance",
)
"""The anchor mixture paper's table 1, in its order."""
QUANTITIES = (*DESCRIPTORS, "density", "cost")


def describe(fractions: Floats, elements: Sequence[str]) -> Floats:
    """(alloys, elements) -> (alloys, 15). Mixing enthalpy is NaN where a pair has no data."""
    return np.column_stack([_descriptor(name, fractions, elements) for name in DESCRIPTORS])


def describe_formulas(formulas: Sequence[str]) -> Floats:
    compositions = [parse_formula(formula) for formula in formulas]
    elements = sorted({name for composition in compositions for name in composition})
    return describe(as_fractions(compositions, elements), elements)


def quantity(name: str, fractions: Floats, elements: Sequence[str]) -> Floats:
    """A descriptor, or density in g/cm³. Cost, the last of QUANTITIES, is that of a charge."""
    if name == "mixing_enthalpy" and (pairs := missing_pairs(elements)):
        raise Refusal(f"No mixing enthalpy is published for {pairs[0]}.")
    if name in DESCRIPTORS:
        return _descriptor(name, fractions, elements)
    masses = fractions * column("mass", elements)
    return masses.sum(axis=1) / (fractions @ column("volume", elements))


def missing_pairs(elements: Sequence[str]) -> list[str]:
    enthalpies = pair_enthalpies(elements)
    pairs = combinations(range(len(elements)), 2)
    return [f"{elements[a]}-{elements[b]}" for a, b in pairs if np.isnan(enthalpies[a, b])]


def entropy(fractions: Floats) -> Floats:
    """Ideal configurational entropy in units of R."""
    return -(fractions * np.log(np.where(fractions > 0, fractions, 1))).sum(axis=1)


def mixing_enthalpy(fractions: Floats, elements: Sequence[str]) -> Floats:
    """ΔH = 4 Σ(i<j) H_ij c_i c_j in kJ/mol."""
    pairs = pair_enthalpies(elements)
    enthalpy = 2 * ((fractions @ np.nan_to_num(pairs)) * fractions).sum(axis=1)
    if np.isnan(pairs).any():
        enthalpy[((fractions @ np.isnan(pairs)) * fractions).sum(axis=1) > 0] = np.nan
    return enthalpy


def _descriptor(name: str, fractions: Floats, elements: Sequence[str]) -> Floats:
    if name == "mixing_enthalpy":
        return mixing_enthalpy(fractions, elements)
    if name == "mixing_entropy":
        return GAS_CONSTANT * entropy(fractions)
    source, _, statistic = name.partition("_")
    values = column("radius" if source == "size" else source, elements)
    mean = fractions @ values
    if statistic in ("", "mean"):
        return mean
    variance = fractions @ values**2 - mean**2
    # Elements of one period leave only rounding error, which a model would scale up to an input.
    variance[variance < 1e-13 * mean**2] = 0
    if statistic == "variance":
        return variance
    return np.sqrt(variance) * (100 / mean if source == "size" else 1)
