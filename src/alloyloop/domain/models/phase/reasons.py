"""Why an alloy is or is not a single solid solution, and why the model is unsure, in words."""

from collections.abc import Collection

import numpy as np

from alloyloop.domain.alloys.compound_formers import FORMERS, former_strengths
from alloyloop.domain.alloys.descriptors import missing_pairs
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.alloys.energies import NON_METALS, energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import CompetingPhase, Stability
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.model import OUTSIDE_FRACTION, PhaseEvaluation, PhaseModel

_LEAST_GAIN = 0.002
"""The least gain, in eV an atom, for which a competing phase is named."""
_WHOLE = 0.9
"""The share of the atoms from which a compound is said to replace the solution."""
_NAMED_FIRST = 0.4
"""The share of a compound's gain from which the demixing of repelling elements is named instead."""
_LEAST_FORMERS = 0.1
_INTERSTITIAL = ("H", "B", "C", "N", "O")


def phase_reason(evaluation: PhaseEvaluation, row: int, wanted: Collection[str] = ()) -> str | None:
    """A clause that says why `evaluation.alloys[row]` is or is not a single solid solution.

    It is None for a model without thermodynamics. `wanted` are the lattices that a campaign wants.
    """
    if not (features := evaluation.features):
        return None
    x, elements = evaluation.alloys.fractions[row], evaluation.alloys.elements
    if features.metallic[row] < 1:
        names = [name for name in _present(x, elements) if name in NON_METALS]
        share = x[np.isin(elements, names)].sum()
        return f"{share:.0%} of its atoms are {' and '.join(names)}, with no FCC, BCC or HCP form"
    competitor, likely = (
        _competing_phase_clause(features.stability, row, x, elements),
        evaluation.estimate.value[row] > 0.5,
    )
    lattice = max(evaluation.lattices, key=lambda name: evaluation.lattices[name][row])
    if likely and wanted and lattice not in wanted:
        return f"it is likely to be single-phase {lattice}"
    if likely:
        if competitor:
            return f"{competitor}, but similar alloys mostly stay single phase"
        kelvin = round(features.stability.temperature[row], -1)
        return f"no compound or other solution is lower at {kelvin:,.0f} K"
    return (
        competitor or _formers_clause(x, elements) or "similar alloys are mostly not single phase"
    )


def ways_outside(model: PhaseModel, evaluation: PhaseEvaluation, row: int) -> list[str]:
    """A clause for each reason why the prediction for `evaluation.alloys[row]` is extrapolated.

    An example is `no training alloy has Re`.
    """
    x, elements, features = (
        evaluation.alloys.fractions[row],
        evaluation.alloys.elements,
        evaluation.features,
    )
    present = _present(x, elements)
    if features and features.metallic[row] < 1:
        return []
    known = model.elements if features else evaluation.part.elements
    unknown = [name for name in present if name not in known]
    enough = not features or x[np.isin(elements, unknown)].sum() >= OUTSIDE_FRACTION
    ways = [f"no training alloy has {name}" for name in unknown if enough]
    if features and features.uncomputed[row] >= OUTSIDE_FRACTION:
        lacking = _present(x * ~energies_of(elements).computed, elements)
        ways.append(f"Miedema's values stand in for the interactions of {', '.join(lacking)}")
    if evaluation.estimate.remoteness[row] > 1:
        ways.append("its descriptors are far from every training alloy's")
    if np.isnan(evaluation.alloys.descriptors[row, 0]) and (ways or not features):
        pairs = ", ".join(missing_pairs(present))
        ways.append(f"mixing enthalpy is left out, as none is published for {pairs}")
    return ways


def _present(x: Floats, elements: tuple[str, ...]) -> list[str]:
    """The elements whose amount in `x` is above 0."""
    return [name for name, amount in zip(elements, x, strict=True) if amount > 0]


def _competing_phase_clause(
    stability: Stability, row: int, x: Floats, elements: tuple[str, ...]
) -> str | None:
    """A clause that names the phase that lowers this alloy's energy most; None if none matters."""
    compound, demixing, energies = stability.compound, stability.demixing, energies_of(elements)

    def separating_pair(competitor: CompetingPhase) -> tuple[int, int]:
        """The indices of the two elements that separate most when the competing phase forms.

        The first is enriched in that phase, and the second is depleted. Pairs are ranked by the
        product of both changes and of their repulsion.
        """
        shift = competitor.composition[:, row] - x
        moved = np.outer(np.maximum(shift, 0), np.maximum(-shift, 0))
        scores = moved * np.maximum(energies.interactions.min(axis=0), 1e-6)
        return divmod(int(scores.argmax()), len(x))

    first, second = separating_pair(demixing)
    repel = (energies.interactions[:, first, second] > 0).all()
    demixing_leads = demixing.gain[row] > compound.gain[row] * (_NAMED_FIRST if repel else 1)
    competitor = demixing if demixing_leads else compound
    if competitor.gain[row] < _LEAST_GAIN:
        return None
    lower = f"{1000 * competitor.gain[row]:.0f} meV an atom lower"
    # The pure elements are listed among the compounds.
    if competitor is compound and competitor.which[row] >= len(elements):
        name = _compound_name(energies.compounds[competitor.which[row]], elements)
        whole = competitor.share[row] > _WHOLE
        return f"{name} (compound) is {lower}" if whole else f"with {name} (compound) it is {lower}"
    first, second = separating_pair(competitor)
    names = [elements[first], elements[second]]
    if first == second:  # A pure metal, whose usual solid is none of the three lattices.
        return f"its own crystal structure is {lower}"
    form_compounds = len(energies_of(tuple(sorted(names))).compounds) > len(names)
    if not (
        repel
        or competitor is compound
        or competitor.which[row] == stability.free_energies[:, row].argmin()
    ):
        return f"with {names[0]}-rich {SOLID_SOLUTIONS[competitor.which[row]]} it is {lower}"
    if form_compounds or names[0] in _INTERSTITIAL:
        return f"with {names[0]} out of solution it is {lower}"
    return f"{' and '.join(sorted(names))} demix ({lower})"


def _compound_name(atoms: Floats, elements: tuple[str, ...]) -> str:
    """A compound's formula, with the majority element first, as in Ni3Al and Al3Ni.

    Equal amounts go by Mendeleev number, as in TiNi.
    """
    order = np.lexsort([column("mendeleev", elements), -atoms])[: np.count_nonzero(atoms)]
    return "".join(f"{elements[n]}{atoms[n]:g}" if atoms[n] > 1 else elements[n] for n in order)


def _formers_clause(x: Floats, elements: tuple[str, ...]) -> str | None:
    """A clause like `Al with Fe tends to form B2`, for the alloy's strongest compound formers.

    It is None if the strength of every pair is below `_LEAST_FORMERS`.
    """
    strengths = former_strengths(x[None], elements)[0]
    if strengths.max() < _LEAST_FORMERS:
        return None
    *groups, phase = FORMERS[strengths.argmax()]
    first, second = (
        ", ".join(name for name in group.split() if name in _present(x, elements))
        for group in groups
    )
    return f"{first} with {second} tends to form {phase}"
