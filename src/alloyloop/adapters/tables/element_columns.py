"""Finding the sets of element columns in a header: target, measured, by weight."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import fold

_SYMBOL = {name.lower(): name for name in SYMBOLS}
_NAMES = (
    "Ag silver Al aluminium Al aluminum B boron Be beryllium Bi bismuth C carbon Ca calcium "
    "Cd cadmium Ce cerium Co cobalt Cr chromium Cu copper Fe iron Ga gallium Gd gadolinium "
    "Ge germanium Au gold H hydrogen Hf hafnium In indium Ir iridium La lanthanum Li lithium "
    "Mg magnesium Mn manganese Mo molybdenum N nitrogen Nb niobium Nb columbium Nd neodymium "
    "Ni nickel O oxygen P phosphorus P phosphorous Pb lead Pd palladium Pt platinum Re rhenium "
    "Ru ruthenium S sulfur S sulphur Sb antimony Sc scandium Si silicon Sn tin Sr strontium "
    "Ta tantalum Ti titanium V vanadium W tungsten Y yttrium Zn zinc Zr zirconium"
)
_SPELT_OUT = {name: symbol.lower() for symbol, name in re.findall(r"(\w+) (\w+)", _NAMES)}
_ATOMIC = {"at", "atomic", "atom", "mol", "mole", "molar", "x"}
_WEIGHT = {"wt", "weight", "mass", "wtpct", "wtpercent", "gew"}
_SHARE = {"%", "pct", "percent", "fraction", "frac"}
_MEASURED = {"measured", "meas", "actual", "eds", "edx", "icp", "xrf", "wds", "epma"}
_TARGET = {"target", "targ", "nominal", "in", "content", "composition", "concentration"}
_LOWER, _UPPER = {"min", "minimum"}, {"max", "maximum"}
_NOT_A_SHARE = {"g", "grams", "mg", "kg", "sd", "std", "stdev", "error", "ppm", "wppm", "imported"}
_QUANTITIES = {"As", "Br", "Ra", "Tc", "Tl", "Tm"}
"""Austenite start, remanence, roughness, Curie point, liquidus and melting point."""
_USUAL_SOLUTES = "Ag Al Co Cr Cu Fe Hf Li Mg Mn Mo Nb Ni Pb Re Ru Si Sn Ta Ti Zn Zr"


@dataclass
class ElementColumns:
    words: tuple[str, ...]
    """What the headers say besides the element."""
    own: dict[str, int]
    foreign: dict[str, int]
    """Columns named like elements that are not the campaign's; they may be something else."""
    upper: dict[str, int] = field(default_factory=dict)
    """The column of an element's maximum, where its own holds a minimum."""

    @property
    def columns(self) -> list[int]:
        return [*self.own.values(), *self.upper.values()]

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
    plain = unicodedata.normalize("NFKC", header[:200])
    plain = re.sub(r"^[wω] ?\(([A-Z][a-z]?)\)", r"\1 wt", plain).lower()
    plain = re.sub(r"^([a-z]{1,2})(?=(wt|at)\.? ?%)", r"\1 ", plain)
    plain = re.sub(r"\bw/w\b|(?<=[(\[])w(?=\.? ?%)", "wt", plain)  # not tungsten
    words = re.findall(r"[^\W_]+|%", re.sub(r"^measured(?=[a-z]{1,2}$)", "measured ", plain))
    named = [word for word in words if word in _SYMBOL]
    if spelt := [word for word in words if word in _SPELT_OUT]:
        # "Carbon (C)" says it twice.
        symbol = _SPELT_OUT[spelt[0]]
        rest = tuple(word for word in words if word not in (spelt[0], symbol))
        if ElementColumns(rest, {}, {}).plainly_named:
            return _SYMBOL[symbol], rest
    if len(named) > 1:
        named = [word for word in named if _SYMBOL[word] in elements and word not in ("in", "as")]
    if len(named) != 1:
        return None
    return _SYMBOL[named[0]], tuple(word for word in words if word != named[0])


def share_label(title: str) -> str:
    """What a title over several element columns says of them: `EDS analysis, wt.%` -> `measured
    wt%`. Empty if it says nothing."""
    words = tuple(re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", title[:200]).lower()))
    said = ElementColumns(words, {}, {})
    unit = said.unit if said.in_percent or said.in_fractions else None
    if unit and said.in_fractions:
        unit = "mass fraction" if unit == "wt%" else "atomic fraction"
    return " ".join(filter(None, ["measured" * said.measured, unit]))


def is_lookalike(title: str, element: str) -> bool:
    """Whether a header of only an element's letters is likelier a quantity: `As`, `SR`, `CE`."""
    if fold(title) != fold(element):
        return False
    abbreviated = len(title) > 1 and title.isupper() and element not in _USUAL_SOLUTES.split()
    return abbreviated or element in _QUANTITIES


def element_sets(header: dict[int, str], elements: Collection[str]) -> list[ElementColumns]:
    found: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    maxima: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    repeated: dict[tuple[str, ...], str] = {}
    has_limits = any(_is_limit(title, elements) for title in header.values())
    for column, title in header.items():
        if not (match := element_in(title, elements)):
            continue
        element, said = match
        words = tuple(word for word in said if word not in _LOWER | _UPPER)
        # Alone, "H max" or "K (min)" is likelier a quantity.
        words = said if len(element) == 1 and not has_limits else words
        known = (maxima if _UPPER & {*said} and words != said else found)[words]
        if element in known and element in elements:
            repeated[words] = title
        known[element] = column
    sets: list[ElementColumns] = []
    for words in dict.fromkeys([*found, *maxima]):
        columns = dict(sorted((maxima[words] | found[words]).items(), key=lambda pair: pair[1]))
        own = {name: column for name, column in columns.items() if name in elements}
        one = ElementColumns(words, own, {n: c for n, c in columns.items() if n not in own})
        weighed = _NOT_A_SHARE & {*words} or ("mass" in words and not _SHARE & {*words})
        if len(own) >= (1 if one.plainly_named else 2) and not weighed:
            if words in repeated:
                raise Refusal(f'there are two columns named "{repeated[words]}".')
            one.upper = {n: c for n, c in maxima[words].items() if own.get(n, c) != c}
            sets.append(one)
    return sets


def _is_limit(title: str, elements: Collection[str]) -> bool:
    """Whether it is like `Al (min.)`, with a symbol of two letters."""
    element, words = element_in(title, elements) or ("", ())
    return len(element) == 2 and bool((_LOWER | _UPPER) & {*words})


def joined(sets: list[ElementColumns]) -> list[ElementColumns]:
    """`C (wt%)`, `Si (%)` and `Mn` as one set, if no element or unit speaks against it."""
    parts = [one for one in sets if one.plainly_named and not one.measured]
    names = [name for one in parts for name in one.own]
    scales = {one.in_percent for one in parts if one.in_percent or one.in_fractions}
    units = {one.unit for one in parts} - {None}
    if len(parts) < 2 or len(set(names)) < len(names) or len(units) > 1 or len(scales) > 1:
        return sets
    whole = ElementColumns(
        tuple(dict.fromkeys(word for one in parts for word in one.words)),
        dict(sorted((pair for one in parts for pair in one.own.items()), key=lambda p: p[1])),
        max(parts, key=lambda one: len(one.own)).foreign,
        {name: column for one in parts for name, column in one.upper.items()},
    )
    return [whole, *(one for one in sets if one not in parts)]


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
