"""An equilibrium as the cells of a pool."""

from collections.abc import Iterable, Sequence

from alloyloop.adapters.calphad.phase_names import LIQUID, StablePhase
from alloyloop.domain.alloys.phase_labels import FAMILIES, SOLID_SOLUTIONS, phase_name
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.properties import Feasibility
from alloyloop.domain.text import fold

DECIMALS = 5
"""The number of decimals with which phase fractions are written."""
USUAL = (*SOLID_SOLUTIONS, "L12", "B2", "D022", "sigma", "mu", "Laves", LIQUID)
"""The common phases, in the order in which a label lists them.

Each gets a column whenever the database could form it, even if all its fractions are 0.
"""


def in_order(names: Iterable[str]) -> list[str]:
    """The names of phases sorted: the common ones in their usual order, then the rest by name."""
    return sorted(names, key=lambda name: (USUAL.index(name) if name in USUAL else 99, name))


def visible(phases: Iterable[StablePhase]) -> list[StablePhase]:
    """The phases whose fraction is above 0 when rounded to `DECIMALS` decimals."""
    return [phase for phase in phases if round(phase.fraction, DECIMALS) > 0]


def label(phases: Sequence[StablePhase]) -> str:
    """The phase label of an equilibrium, like `FCC+L12`. A miscibility gap is `FCC+FCC`."""
    if len(phases) == 1 and not _as_read(phases[0].name, {}):
        # Only in a mixture can a label hold a name that alloyloop does not know.
        return phases[0].family if phases[0].family in FAMILIES else "other"
    return "+".join(in_order(phase.name for phase in phases))


def fraction(phases: Iterable[StablePhase], name: str) -> float:
    """The total fraction of the atoms that are in phases of this name, from 0 to 1."""
    return round(sum(phase.fraction for phase in phases if phase.name == name), DECIMALS)


def wanted_fraction(phases: Sequence[StablePhase], rules: Feasibility) -> float:
    """The fraction of the atoms in wanted phases, for the label in `rules.wanted` that has most."""
    return round(max(_share(phases, wanted, rules.labels) for wanted in rules.wanted), DECIMALS)


def _share(phases: Sequence[StablePhase], wanted: str, labels: dict[str, str]) -> float:
    """The fraction of the atoms in the phases of a label like `FCC+L12`, or 0 if any is absent."""
    remaining = sorted(phases, key=lambda phase: -phase.fraction)
    if wanted == "multi-phase":
        solids = [phase.fraction for phase in remaining if phase.name != LIQUID]
        return sum(solids) if len(solids) > 1 else 0.0
    share = 0.0
    for part in wanted.split("+"):
        matches = [
            phase
            for phase in remaining
            if part in (_as_read(phase.name, labels), fold(phase.name), phase.family)
        ]
        if not matches:
            return 0.0
        # Of a miscibility gap's two sides, one is the wanted phase and the other a second phase.
        for phase in matches if part in FAMILIES else matches[:1]:
            share += phase.fraction
            remaining.remove(phase)
    return share


def _as_read(name: str, labels: dict[str, str]) -> str | None:
    """The standard name of the phase `name`, with the spec's `labels` applied; None if unknown."""
    try:
        return phase_name(name, labels)
    except Refusal:
        return None
