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
"""R in J/(mol K)."""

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
"""The names of the 15 descriptors, in the order of table 1 in Murakami et al. (arXiv:2504.20354).

`element_table` gives the unit and the source of the element data.
"""
QUANTITIES = (*DESCRIPTORS, "density", "cost")
"""The names of all quantities that are computed from a composition."""


def describe(fractions: Floats, elements: Sequence[str]) -> Floats:
    """Every descriptor of each alloy: atomic fractions (alloys, elements) -> (alloys, 15).

    The mixing enthalpy is NaN for an alloy with a pair of elements that has no published value.
    """
    return np.column_stack([_descriptor(name, fractions, elements) for name in DESCRIPTORS])


def describe_formulas(formulas: Sequence[str]) -> Floats:
    """Every descriptor of the alloy that each formula names: (formulas, 15)."""
    compositions = [parse_formula(formula) for formula in formulas]
    elements = sorted({name for composition in compositions for name in composition})
    return describe(as_fractions(compositions, elements), elements)


def quantity(name: str, fractions: Floats, elements: Sequence[str]) -> Floats:
    """One descriptor, or the density in g/cm³, of each alloy: (alloys, elements) -> (alloys,).

    A mixing enthalpy that lacks data is refused. Cost belongs to a charge, and is not computed
    here.
    """
    if name == "mixing_enthalpy" and (pairs := missing_pairs(elements)):
        raise Refusal(f"No mixing enthalpy is published for {pairs[0]}.")
    if name in DESCRIPTORS:
        return _descriptor(name, fractions, elements)
    masses = fractions * column("mass", elements)
    return masses.sum(axis=1) / (fractions @ column("volume", elements))


def missing_pairs(elements: Sequence[str]) -> list[str]:
    """The pairs of these elements that have no published mixing enthalpy, such as `Al-Se`."""
    enthalpies = pair_enthalpies(elements)
    pairs = combinations(range(len(elements)), 2)
    return [f"{elements[a]}-{elements[b]}" for a, b in pairs if np.isnan(enthalpies[a, b])]


def entropy(fractions: Floats) -> Floats:
    """Ideal configurational entropy in units of R: (alloys, elements) -> (alloys,)."""
    return -(fractions * np.log(np.where(fractions > 0, fractions, 1))).sum(axis=1)


def mixing_enthalpy(fractions: Floats, elements: Sequence[str]) -> Floats:
    """Mixing enthalpy ΔH = 4 Σ(i<j) H_ij c_i c_j in kJ/mol: (alloys, elements) -> (alloys,).

    H is from Takeuchi and Inoue (2005). The result is NaN where a pair in the alloy has no value.
    """
    pairs = pair_enthalpies(elements)
    enthalpy = 2 * ((fractions @ np.nan_to_num(pairs)) * fractions).sum(axis=1)
    if np.isnan(pairs).any():
        enthalpy[((fractions @ np.isnan(pairs)) * fractions).sum(axis=1) > 0] = np.nan
    return enthalpy


def _descriptor(name: str, fractions: Floats, elements: Sequence[str]) -> Floats:
    """The named descriptor of each alloy: (alloys, elements) -> (alloys,)."""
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
