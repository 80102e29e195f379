"""A database's phases under the names that a lab uses.

One model often covers a lattice and its superlattices, and FCC_A1 is also the MC carbide. So a
name depends on the site fractions, and not on the database's name alone. A phase gets a
usual name only if every part of the database's name agrees with it. Any other keeps its own, like
`DIAMOND_FCC_A4`, `FCC_C1` and `MU_AL4MN`, and so does an order other than L12, L10, B2, D03, L21,
B32, D019 or B19.
"""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import NamedTuple

from alloyloop.domain.alloys.elements import SYMBOLS

Sublattice = tuple[float, Mapping[str, float]]
"""A sublattice: its number of sites, and the site fraction of each species."""

LIQUID = "liquid"
NONMETALS = {"C": "carbide", "B": "boride", "N": "nitride", "O": "oxide", "H": "hydride"}
INTERSTITIALS = {"VA", *NONMETALS}
_SAME_SITES = 0.01
"""Sublattices whose site fractions are closer than this are not ordered against each other."""
_COMPOUND = 0.15
"""The atomic fraction of nonmetals above which a phase is a compound.

M23C6 has 0.21, and austenite has under 0.1.
"""
_DISSOLVED = ("O", "N", "H")
_GROUPS_3_AND_4 = {
    *("Sc", "Y", "La", "Ce", "Pr", "Nd", "Pm", "Sm", "Gd", "Tb", "Dy", "Ho", "Er", "Tm", "Lu"),
    *("Ti", "Zr", "Hf"),
}
_SOLVENTS = {"HCP": _GROUPS_3_AND_4, "BCC": {*_GROUPS_3_AND_4, "V", "Nb", "Ta"}}
"""By lattice, the metals that dissolve much O, N or H without forming a compound.

α-Ti takes 33 at% O. The same HCP model with Cr or Fe as its metal is a nitride, since these metals
have no such lattice of their own.
"""

_SYMBOLS = {
    "FCC": ("A1", "L12", "L10"),
    "BCC": ("A2", "B2", "D03", "L21", "B32"),
    "HCP": ("A3", "D019", "B19"),
}
"""By lattice, the Strukturbericht symbols of its solution and then of its superlattices."""
_ALIASES = {"GAMMA_PRIME": "L12", "NIAL": "B2", "HEUSLER": "L21", "DO3": "D03", "DO19": "D019"}
_ANY_SYMBOL = r"[A-EL]\d+[A-Z]?"
_OF_THE_MODEL = r"\d+|\d?SL|DIS(L|ORD(ERED)?)?|ORD(ERED)?|NOB|VA|SS|PHASE|OLD|NEW|MATRIX"
"""Parts of a name that say how a phase is modelled, and nothing of its structure."""
_ELEMENT = f"(?:M|{'|'.join(SYMBOLS).upper()})"
_NO_COMPOUND = r"(_(?![A-Z]{2}\d+[A-Z])[^_]+)*"
"""Matches further parts of a name, but no formula: MU_AL4MN is not the mu phase of superalloys."""
_NAMES = {
    LIQUID: r"(.*_)?LIQ(UID)?(_.*)?",
    "sigma": rf"(HIGH_)?SIGMA{_NO_COMPOUND}",
    "mu": rf"MU{_NO_COMPOUND}",
    "chi": rf"CHI{_NO_COMPOUND}",
    "Laves": r"(.*_)?(LAVES|C14|C15|C36)(_.*)?",
    "D022": r"(.*_)?D[0O]22(_.*)?|GAMMA_DP",
    "A15": r"(.*_)?A15",
    "M3C": r"CEMENTITE(_.*)?",
    "delta": "DELTA",
    "eta": "ETA",
    "graphite": r"GRAPHITE(_.*)?",
    **{f"{letter}_phase": f"{letter}_PHASE" for letter in "GPR"},
}
_SUPERLATTICES: dict[str, dict[tuple[int, ...], str]] = {
    "FCC": {(1, 3): "L12", (2, 2): "L10"},
    "HCP": {(1, 3): "D019", (2, 2): "B19"},
}
"""By lattice, each superlattice by how many quarters of the sites are occupied alike."""
_INTERSTITIAL_CARBIDES = {"FCC": "MC", "HCP": "M2C"}


class StablePhase(NamedTuple):
    """One stable phase of an equilibrium. A miscibility gap gives two with the same name."""

    name: str
    fraction: float
    """The fraction of the alloy's atoms that are in the phase."""
    family: str = ""
    """The kind of compound, like "carbide" or "boride", or "" if the phase is none."""
    energy: float = 0.0
    """Its Gibbs energy, in J per mole of atoms."""


@cache
def lattice_of(model: str) -> str | None:
    """The lattice of the database's phase named `model`: "FCC", "BCC", "HCP", or None for others.

    Each part of the name must be that lattice, one of its symbols, or say nothing of the structure.
    """
    parts = _parts(model)
    for lattice, symbols in _SYMBOLS.items():
        others = [part for part in parts if part not in (lattice, *symbols)]
        # A symbol settles the structure of a compound. Without one, only a system may be named.
        formula = rf"(?:{_ELEMENT}\d*)+" if {*parts} & {*symbols} else rf"{_ELEMENT}{{1,2}}"
        harmless = rf"(?!(?:{_ANY_SYMBOL}|{'|'.join(_SYMBOLS)})$)(?:{_OF_THE_MODEL}|{formula})"
        if others != parts and all(re.fullmatch(harmless, part) for part in others):
            return lattice
    return None


def is_liquid(model: str) -> bool:
    """Whether a database's phase name is that of a liquid."""
    return _match(_NAMES, model) == LIQUID


def usual_names(model: str, metal_sublattices: int) -> list[str]:
    """The commonest names, like FCC, MC and L12, that `named` can give to the phase `model`."""
    if lattice := lattice_of(model):
        names = [lattice, _INTERSTITIAL_CARBIDES.get(lattice, "carbide")]
        if stated := _stated_order(model, lattice):
            return [*names, stated]
        return [*names, _SYMBOLS[lattice][1]] if metal_sublattices > 1 else names
    return [_match(_NAMES, model) or model]


def named(
    model: str, fraction: float, sublattices: Sequence[Sublattice], atoms: Mapping[str, float]
) -> StablePhase:
    """A stable phase under its usual name, judged by its site fractions and composition.

    `model` is the database's name for the phase, `fraction` its share of the alloy's atoms, and
    `atoms` its own atomic fractions.
    """
    family = _family(model, sublattices, atoms)
    if not (lattice := lattice_of(model)):
        name = _match(_NAMES, model) or model
    elif family:
        name = _INTERSTITIAL_CARBIDES.get(lattice, family) if family == "carbide" else family
    else:
        metals = [sublattice for sublattice in sublattices if not {*sublattice[1]} <= INTERSTITIALS]
        if len(metals) > 1:
            name = _ordering(lattice, metals) or model
        else:
            name = _stated_order(model, lattice) or lattice
    return StablePhase(name, fraction, family)


def _family(model: str, sublattices: Sequence[Sublattice], atoms: Mapping[str, float]) -> str:
    """The kind of compound that a phase is, like "carbide"; "" for a metal or a liquid.

    A phase is a compound if it has sites that only nonmetals can fill, or more than 15 at% of them.
    O, N and H do not count in a lattice whose metals are mostly `_SOLVENTS`. So α-Ti with 30 at% O
    is a metal, while Cr2N on the same model is a nitride.
    """
    nonmetals = {element: atoms.get(element, 0.0) for element in NONMETALS}
    total = sum(nonmetals.values())
    if is_liquid(model) or not 0 < total < 1 - _COMPOUND:
        return ""
    # Sites that only nonmetals can fill make a compound, however few they are, as in M6C.
    if not any({*occupation} <= NONMETALS.keys() for _, occupation in sublattices):
        solvents = _SOLVENTS.get(lattice_of(model) or "", set())
        if sum(atoms.get(metal, 0.0) for metal in solvents) > (1 - total) / 2:
            total -= sum(nonmetals[element] for element in _DISSOLVED)
        if total <= _COMPOUND:
            return ""
    return NONMETALS[max(nonmetals, key=nonmetals.__getitem__)]


def _parts(model: str) -> list[str]:
    """A database's phase name split at underscores, with symbols for aliases like GAMMA_PRIME."""
    for alias, symbol in _ALIASES.items():
        model = re.sub(rf"(?<![^_]){alias}(?![^_])", symbol, model)
    return model.split("_")


def _stated_order(model: str, lattice: str) -> str | None:
    """The superlattice symbol in a phase name, like L12 in CRPT3_L12.

    It is None if the name also has the lattice or its disordered symbol, as FCC_L12 has.
    """
    parts, (solution, *superlattices) = _parts(model), _SYMBOLS[lattice]
    if {lattice, solution} & {*parts}:
        return None
    return next(part for part in reversed(parts) if part in superlattices)


def _ordering(lattice: str, sublattices: Sequence[Sublattice]) -> str | None:
    """The superlattice that a phase's metal sublattices form, like L12; None if it has no name.

    It is the lattice itself if all sublattices are occupied alike.
    """
    if all(_alike(sublattices[0][1], occupation) for _, occupation in sublattices):
        return lattice
    # Each superlattice that has a name divides the lattice into four equal sets of sites.
    total, quarters = sum(sites for sites, _ in sublattices), []
    for sites, occupation in sorted(sublattices, key=lambda sublattice: -sublattice[0]):
        if abs((share := 4 * sites / total) - round(share)) > 0.04:
            return None
        quarters += [occupation] * round(share)
    kinds = [[_alike(quarter, other) for other in quarters].index(True) for quarter in quarters]
    if lattice != "BCC":
        return _SUPERLATTICES[lattice].get(tuple(sorted(map(kinds.count, {*kinds}))))
    # The first two quarters make up one of B2's sublattices, and the last two the other.
    pairs = [kinds[0] == kinds[1], kinds[2] == kinds[3]]
    if all(pairs):
        return "B2"
    if any(pairs):
        return (
            "L21"
            if len({max(quarter, key=quarter.__getitem__) for quarter in quarters}) > 2
            else "D03"
        )
    return "B32" if len({*kinds}) == 2 else None


def _alike(a: Mapping[str, float], b: Mapping[str, float]) -> bool:
    """Whether every site fraction of two sublattices differs by less than `_SAME_SITES`."""
    return all(abs(a.get(name, 0) - b.get(name, 0)) < _SAME_SITES for name in {*a, *b})


def _match(patterns: Mapping[str, str], model: str) -> str | None:
    """The first key of `patterns` whose regex matches the whole phase name `model`, or None."""
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, model)), None)
