"""Why an alloy is or is not a single solid solution, and why the model is unsure, in words."""

from collections.abc import Collection

import numpy as np

from alloyloop.domain.alloys.compound_formers import FORMERS, former_strengths
from alloyloop.domain.alloys.descriptors import missing_pairs
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.alloys.energies import NON_METALS, energies_of
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.alloys.thermodynamics import Rival, Stability
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.model import FOREIGN, PhaseModel, Reading

_LEAST_GAIN = 0.002
"""eV an atom. Less is not worth naming."""
_WHOLE = 0.9
"""A compound that takes this share of the atoms replaces the solution."""
_NAMED_FIRST = 0.4
"""Elements that repel are named before a compound if their parting gains this share as much."""
_LEAST_FORMERS = 0.1
_INTERSTITIAL = ("H", "B", "C", "N", "O")


def reason(reading: Reading, row: int, wanted: Collection[str] = ()) -> str | None:
    """None from a model without thermodynamics."""
    if not (evidence := reading.evidence):
        return None
    x, elements = reading.alloys.fractions[row], reading.alloys.elements
    if evidence.metallic[row] < 1:
        names = [name for name in _present(x, elements) if name in NON_METALS]
        share = x[np.isin(elements, names)].sum()
        return f"{share:.0%} of its atoms are {' and '.join(names)}, with no FCC, BCC or HCP form"
    rival, likely = _rival(evidence.stability, row, x, elements), reading.estimate.value[row] > 0.5
    lattice = max(reading.lattices, key=lambda name: reading.lattices[name][row])
    if likely and wanted and lattice not in wanted:
        return f"it is likely to be single-phase {lattice}"
    if likely:
        if rival:
            return f"{rival}, but similar alloys mostly stay single phase"
        kelvin = round(evidence.stability.temperature[row], -1)
        return f"no compound or other solution is lower at {kelvin:,.0f} K"
    return rival or _formers(x, elements) or "similar alloys are mostly not single phase"


def outside(model: PhaseModel, reading: Reading, row: int) -> list[str]:
    """Each way in which the alloy is beyond what the model knows."""
    x, elements, evidence = reading.alloys.fractions[row], reading.alloys.elements, reading.evidence
    present = _present(x, elements)
    if evidence and evidence.metallic[row] < 1:
        return []
    known = model.elements if evidence else reading.part.elements
    unknown = [name for name in present if name not in known]
    enough = not evidence or x[np.isin(elements, unknown)].sum() >= FOREIGN
    found = [f"no training alloy has {name}" for name in unknown if enough]
    if evidence and evidence.uncomputed[row] >= FOREIGN:
        lacking = _present(x * ~energies_of(elements).computed, elements)
        found.append(f"Miedema's values stand in for the interactions of {', '.join(lacking)}")
    if reading.estimate.remoteness[row] > 1:
        found.append("its descriptors are far from every training alloy's")
    if np.isnan(reading.alloys.descriptors[row, 0]) and (found or not evidence):
        pairs = ", ".join(missing_pairs(present))
        found.append(f"mixing enthalpy is left out, as none is published for {pairs}")
    return found


def _present(x: Floats, elements: tuple[str, ...]) -> list[str]:
    return [name for name, amount in zip(elements, x, strict=True) if amount > 0]


def _rival(found: Stability, row: int, x: Floats, elements: tuple[str, ...]) -> str | None:
    compound, demixing, energies = found.compound, found.demixing, energies_of(elements)

    def parting(rival: Rival) -> tuple[int, int]:
        """An element that goes and one that stays: those that repel most, if any do."""
        shift = rival.composition[:, row] - x
        moved = np.outer(np.maximum(shift, 0), np.maximum(-shift, 0))
        scores = moved * np.maximum(energies.interactions.min(axis=0), 1e-6)
        return divmod(int(scores.argmax()), len(x))

    first, second = parting(demixing)
    repel = (energies.interactions[:, first, second] > 0).all()
    ahead = demixing.gain[row] > compound.gain[row] * (_NAMED_FIRST if repel else 1)
    rival = demixing if ahead else compound
    if rival.gain[row] < _LEAST_GAIN:
        return None
    lower = f"{1000 * rival.gain[row]:.0f} meV an atom lower"
    # The pure elements are listed among the compounds.
    if rival is compound and rival.which[row] >= len(elements):
        name = _compound_name(energies.compounds[rival.which[row]], elements)
        whole = rival.share[row] > _WHOLE
        return f"{name} (compound) is {lower}" if whole else f"with {name} (compound) it is {lower}"
    first, second = parting(rival)
    names = [elements[first], elements[second]]
    if first == second:  # A pure metal, whose usual solid is none of the three lattices.
        return f"its own crystal structure is {lower}"
    combine = len(energies_of(tuple(sorted(names))).compounds) > len(names)
    if not (repel or rival is compound or rival.which[row] == found.hot[:, row].argmin()):
        return f"with {names[0]}-rich {SOLID_SOLUTIONS[rival.which[row]]} it is {lower}"
    if combine or names[0] in _INTERSTITIAL:
        return f"with {names[0]} out of solution it is {lower}"
    return f"{' and '.join(sorted(names))} demix ({lower})"


def _compound_name(atoms: Floats, elements: tuple[str, ...]) -> str:
    """The majority element first, as in Ni3Al and Al3Ni; else by Mendeleev number, as in TiNi."""
    order = np.lexsort([column("mendeleev", elements), -atoms])[: np.count_nonzero(atoms)]
    return "".join(f"{elements[n]}{f'{atoms[n]:g}' * (atoms[n] > 1).item()}" for n in order)


def _formers(x: Floats, elements: tuple[str, ...]) -> str | None:
    strengths = former_strengths(x[None], elements)[0]
    if strengths.max() < _LEAST_FORMERS:
        return None
    *groups, phase = FORMERS[strengths.argmax()]
    first, second = (
        ", ".join(name for name in group.split() if name in _present(x, elements))
        for group in groups
    )
    return f"{first} with {second} tends to form {phase}"
