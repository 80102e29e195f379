"""Finding the sets of element columns in a header: target, measured, by weight."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import fold

_SYMBOL = {name.lower(): name for name in SYMBOLS}
_ATOMIC = {"at", "atomic", "atom", "mol", "mole", "molar", "x"}
_WEIGHT = {"wt", "weight", "mass", "wtpct", "wtpercent", "gew"}
_SHARE = {"%", "pct", "percent", "fraction", "frac"}
_MEASURED = {"measured", "meas", "actual", "eds", "edx", "icp", "xrf", "wds", "epma"}
_TARGET = {"target", "targ", "nominal", "in", "content"}
_NOT_A_SHARE = {"g", "grams", "mg", "kg", "sd", "std", "stdev", "error", "ppm", "wppm", "imported"}
_QUANTITIES = {"As", "Br", "Ra", "Tc", "Tm"}
"""Austenite start, remanence, roughness, Curie and melting point."""
_USUAL_SOLUTES = "Ag Al Co Cr Cu Fe Hf Li Mg Mn Mo Nb Ni Pb Re Ru Si Sn Ta Ti Zn Zr"


@dataclass
class ElementColumns:
    words: tuple[str, ...]
    """What the headers say besides the element."""
    own: dict[str, int]
    foreign: dict[str, int]
    """Columns named like elements that are not the campaign's; they may be something else."""

    @property
    def unit(self) -> str | None:
        if _WEIGHT & {*self.words}:
            return "wt%"
        return "at%" if _ATOMIC & {*self.words} else None

    @property
    def in_percent(self) -> bool:
        return bool({"%", "pct", "percent"} & {*self.words})

    @property
    def in_fractions(self) -> bool:
        return bool({"fraction", "frac"} & {*self.words})

    @property
    def measured(self) -> bool:
        return bool(_MEASURED & {*self.words})

    @property
    def plainly_named(self) -> bool:
        return {*self.words} <= _ATOMIC | _WEIGHT | _SHARE | _MEASURED | _TARGET

    @property
    def role(self) -> set[str]:
        return {*self.words} - _ATOMIC - _WEIGHT - _SHARE


def element_in(header: str, elements: Collection[str]) -> tuple[str, tuple[str, ...]] | None:
    """`EDS Al (at.%)` -> `Al`, (`eds`, `at`, `%`)."""
    plain = unicodedata.normalize("NFKC", header[:200]).lower()
    plain = re.sub(r"\bw/w\b|(?<=[(\[])w(?=\.? ?%)", "wt", plain)  # not tungsten
    words = re.findall(r"[^\W_]+|%", re.sub(r"^measured(?=[a-z]{1,2}$)", "measured ", plain))
    named = [word for word in words if word in _SYMBOL]
    if len(named) > 1:
        named = [word for word in named if _SYMBOL[word] in elements and word not in ("in", "as")]
    if len(named) != 1:
        return None
    return _SYMBOL[named[0]], tuple(word for word in words if word != named[0])


def is_lookalike(title: str, element: str) -> bool:
    """Whether a header of only an element's letters is likelier a quantity: `As`, `SR`, `CE`."""
    if fold(title) != fold(element):
        return False
    abbreviated = len(title) > 1 and title.isupper() and element not in _USUAL_SOLUTES.split()
    return abbreviated or element in _QUANTITIES


def element_sets(header: dict[int, str], elements: Collection[str]) -> list[ElementColumns]:
    found: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for column, title in header.items():
        if not (match := element_in(title, elements)):
            continue
        element, words = match
        if element in found[words] and element in elements:
            raise Refusal(f'there are two columns named "{title}".')
        found[words][element] = column
    sets = []
    for words, columns in found.items():
        own = {name: column for name, column in columns.items() if name in elements}
        one = ElementColumns(words, own, {n: c for n, c in columns.items() if n not in own})
        weighed = _NOT_A_SHARE & {*words} or ("mass" in words and not _SHARE & {*words})
        if len(own) >= (1 if one.plainly_named else 2) and not weighed:
            sets.append(one)
    return sets


def mapped_set(
    template: str | None, header: dict[int, str], elements: Collection[str]
) -> ElementColumns | None:
    """The columns that a template such as `Targ_{element}` names, if the header has them."""
    if not template:
        return None
    titles = {fold(template.replace("{element}", name)): name for name in SYMBOLS}
    columns = [(titles[fold(title)], n) for n, title in header.items() if fold(title) in titles]
    if len(dict(columns)) < len(columns):
        raise Refusal(f'two columns fit "{template}" for the same element.')
    words = tuple(re.findall(r"[^\W_]+|%", template.replace("{element}", " ").lower()))
    own = {name: column for name, column in columns if name in elements}
    return ElementColumns(words, own, {n: c for n, c in columns if n not in own}) if own else None
