"""An equilibrium as the cells of a pool."""

from collections.abc import Iterable, Sequence

from alloyloop.adapters.calphad.phase_names import LIQUID, Phase
from alloyloop.domain.alloys.phase_labels import FAMILIES, SOLID_SOLUTIONS, phase_name
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.properties import Feasibility
from alloyloop.domain.text import fold

DECIMALS = 5
USUAL = (*SOLID_SOLUTIONS, "L12", "B2", "D022", "sigma", "mu", "Laves", LIQUID)
"""In a label's order. These get a column of zeros if the database could form them, and does not."""


def in_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=lambda name: (USUAL.index(name) if name in USUAL else 99, name))


def visible(phases: Iterable[Phase]) -> list[Phase]:
    """Without those whose fraction would be written as 0."""
    return [phase for phase in phases if round(phase.fraction, DECIMALS) > 0]


def label(phases: Sequence[Phase]) -> str:
    """`FCC+L12`. A miscibility gap is `FCC+FCC`."""
    if len(phases) == 1 and not _as_read(phases[0].name, {}):
        # Only in a mixture can a label hold a name that alloyloop does not know.
        return phases[0].family if phases[0].family in FAMILIES else "other"
    return "+".join(in_order(phase.name for phase in phases))


def fraction(phases: Iterable[Phase], name: str) -> float:
    return round(sum(phase.fraction for phase in phases if phase.name == name), DECIMALS)


def wanted_fraction(phases: Sequence[Phase], rules: Feasibility) -> float:
    """The share in the wanted phases, for the alternative that gives most; 0 if one is absent."""
    return round(max(_share(phases, one, rules.labels) for one in rules.wanted), DECIMALS)


def _share(phases: Sequence[Phase], wanted: str, labels: dict[str, str]) -> float:
    left = sorted(phases, key=lambda phase: -phase.fraction)
    if wanted == "multi-phase":
        solids = [phase.fraction for phase in left if phase.name != LIQUID]
        return sum(solids) if len(solids) > 1 else 0.0
    share = 0.0
    for part in wanted.split("+"):
        found = [p for p in left if part in (_as_read(p.name, labels), fold(p.name), p.family)]
        if not found:
            return 0.0
        # Of a miscibility gap's two sides, one is the wanted phase and the other a second phase.
        for phase in found if part in FAMILIES else found[:1]:
            share += phase.fraction
            left.remove(phase)
    return share


def _as_read(name: str, labels: dict[str, str]) -> str | None:
    try:
        return phase_name(name, labels)
    except Refusal:
        return None
