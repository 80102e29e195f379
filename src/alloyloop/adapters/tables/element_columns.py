"""Finding the sets of element columns in a header: target, measured, by weight."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import chain

from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.text import fold

_SYMBOL = {name.lower(): name for name in SYMBOLS}
_NAMES = (
    "Ag silver Al aluminium Al aluminum B boron Be beryllium Bi bismuth C carbon Ca calcium "
    "Cd cadmium Ce cerium Co cobalt Cr chromium Cu copper Fe iron Ga gallium Gd gadolinium "
    "Ge germanium Au gold H hydrogen Hf hafnium In indium Ir iridium La lanthanum Li lithium "
    "Mg magnesium Mn manganese Mo molybdenum N nitrogen Nb niobium Nb columbium Nd neodymium "
    "Ni nickel O oxygen P phosphorus P phosphorous Pb lead Pd palladium Pt platinum Re rhenium "
    "Ru ruthenium S sulfur S sulphur Sb antimony Sc scandium Si silicon Sn tin Sr strontium "
    "Ta tantalum Ti titanium V vanadium W tungsten Y yttrium Zn zinc Zr zirconium "
    "C kohlenstoff Cr chrom Mn mangan Si silizium Mo molybdän Cu kupfer Fe eisen Ti titan "
    "As arsenic N stickstoff S schwefel P phosphor Nb niob W wolfram Sn zinn Zn zink"
)
_SPELT_OUT = {name: symbol.lower() for symbol, name in re.findall(r"(\w+) (\w+)", _NAMES)}
_ATOMIC = {"at", "atomic", "atom", "mol", "mole", "molar", "x"}
_WEIGHT = {"wt", "weight", "mass", "wtpct", "wtpercent", "gew", "质量分数"}
_PERCENT, _FRACTION = {"%", "pct", "percent"}, {"fraction", "frac"}
_SHARE = _PERCENT | _FRACTION | {"ppm", "by"}
_MEASURED = {"measured", "meas", "actual", "eds", "edx", "icp", "xrf", "wds", "epma"}
_TARGET = {"target", "targ", "nominal", "in", "content", "composition", "concentration", "含量"}
_PLAIN = _ATOMIC | _WEIGHT | _SHARE | _MEASURED | _TARGET
_LOWER, _UPPER = {"min", "minimum"}, {"max", "maximum"}
_NOT_A_SHARE = {"g", "grams", "mg", "kg", "sd", "std", "stdev", "error", "imported", "given"}
_UNLISTED = re.compile(r"RE|REE|MM|(?i:others?|impurities|misch ?metal|rare earths?)")
_QUANTITIES = {"As", "Br", "Ra", "Tc", "Tl", "Tm"}
"""Symbols that are more often quantities than elements.

They are austenite start, remanence, roughness, Curie point, liquidus and melting point.
"""
_USUAL_SOLUTES = "Ag Al Co Cr Cu Fe Hf Li Mg Mn Mo Nb Ni Pb Re Ru Si Sn Ta Ti Zn Zr"


@dataclass(frozen=True)
class ElementColumns:
    """A set of columns whose headers name elements in the same way, like `EDS Al` and `EDS Ni`."""

    qualifiers: dict[str, tuple[str, ...]]
    """By element, the other words of its header, like `eds`, `at` and `%`."""
    columns: dict[str, int]
    """The position of each element's column."""
    upper: dict[str, int] = field(default_factory=dict)
    """The column of an element's maximum, where its own holds a minimum."""

    @property
    def words(self) -> set[str]:
        """The words in its headers besides the elements, leaving out the columns in ppm."""
        in_ppm = self.in_ppm
        return {
            word for name, words in self.qualifiers.items() if name not in in_ppm for word in words
        }

    @property
    def positions(self) -> list[int]:
        """The positions of all its columns, including those headed like `Cr (max)`."""
        return [*self.columns.values(), *self.upper.values()]

    @property
    def in_ppm(self) -> tuple[str, ...]:
        """The elements whose headers say ppm."""
        return tuple(name for name, words in self.qualifiers.items() if "ppm" in words)

    @property
    def ppm_as_headed(self) -> list[str]:
        """The elements whose headers say ppm by atom. A bare ppm is by weight."""
        return [name for name in self.in_ppm if _basis(self.qualifiers[name]) == "at%"]

    @property
    def basis(self) -> str:
        """Either "wt%" or "at%", as the headers say; empty if they do not."""
        return _basis(self.words)

    @property
    def in_percent(self) -> bool:
        return bool(_PERCENT & self.words)

    @property
    def in_fractions(self) -> bool:
        return bool(_FRACTION & self.words)

    @property
    def is_measured(self) -> bool:
        """Whether the headers mark an analysis, with a word such as `measured` or `EDS`."""
        return bool(_MEASURED & self.words)

    @property
    def is_plainly_named(self) -> bool:
        """Whether the headers have only known words for a unit, a target or an analysis."""
        return self.words <= _PLAIN

    @property
    def role(self) -> set[str]:
        """The headers' words that are neither element nor unit: `target` in `Target Al (wt%)`."""
        return self.words - _ATOMIC - _WEIGHT - _SHARE

    def without(self, names: Collection[str]) -> "ElementColumns":
        """The same set without the columns of these elements."""
        return ElementColumns(
            {name: words for name, words in self.qualifiers.items() if name not in names},
            {name: position for name, position in self.columns.items() if name not in names},
            {name: position for name, position in self.upper.items() if name not in names},
        )

    def template(self, header: Sequence[str]) -> str:
        """Its headers as a pattern for [columns], like `Targ_{element}`."""
        element, column = max(self.columns.items(), key=lambda pair: len(pair[0]))
        return re.sub(rf"(?i)(?<![a-z]){element}(?![a-z])", "{element}", header[column], count=1)


def _basis(words: Collection[str]) -> str:
    return "wt%" if _WEIGHT & {*words} else "at%" if _ATOMIC & {*words} else ""


def element_in(header: str, elements: Collection[str]) -> tuple[str, tuple[str, ...]] | None:
    """Returns the one element that a header names and the header's other words, or None.

    `EDS Al (at.%)` gives `Al` and (`eds`, `at`, `%`). Where several words are symbols, only those
    in `elements` count.
    """
    plain = unicodedata.normalize("NFKC", header[:200])
    plain = re.sub(r"^[wω] ?\(([A-Z][a-z]?)\)", r"\1 wt", plain).lower()
    plain = re.sub(r"^([a-z]{1,2})(?=(wt|at)\.? ?%)", r"\1 ", plain)
    plain = re.sub(r"\bw/w\b|(?<=[(\[])w(?=\.? ?%)", "wt", plain)  # not tungsten
    plain = re.sub(r"\b(wt?ppm|ppmw)\b", "wt ppm", plain.replace("parts per million", "ppm"))
    plain = re.sub(r"\bappm\b|\bppma\b", "at ppm", plain)
    plain = re.sub(r"(?<=[a-z])(?=[一-鿿])|(?<=[一-鿿])(?=[a-z])", " ", plain)
    words = re.findall(r"[^\W_]+|%", re.sub(r"^measured(?=[a-z]{1,2}$)", "measured ", plain))
    named = [word for word in words if word in _SYMBOL]
    if spelt := [word for word in words if word in _SPELT_OUT]:
        # "Carbon (C)" says it twice.
        symbol = _SPELT_OUT[spelt[0]]
        rest = tuple(word for word in words if word not in (spelt[0], symbol))
        if {*rest} <= _PLAIN:
            return _SYMBOL[symbol], rest
    if len(named) > 1 and "+" not in plain:
        named = [word for word in named if _SYMBOL[word] in elements and word not in ("in", "as")]
    if len(named) != 1:
        return None
    return _SYMBOL[named[0]], tuple(word for word in words if word != named[0])


def share_label(title: str) -> str:
    """Whether measured, and the unit, as a heading over element columns states them; else "".

    `EDS analysis, wt.%` gives `measured wt%`.
    """
    words = tuple(re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", title[:200]).lower()))
    headed = ElementColumns({"": words}, {})
    unit = headed.basis if headed.in_percent or headed.in_fractions else ""
    if unit and headed.in_fractions:
        unit = "mass fraction" if unit == "wt%" else "atomic fraction"
    return " ".join(filter(None, ["measured" if headed.is_measured else "", unit]))


def is_lookalike(title: str, element: str) -> bool:
    """Whether a header spelt like `element` is more likely a quantity, like `As`, `SR` or `CE`."""
    if fold(title) != fold(element):
        return False
    abbreviated = len(title) > 1 and title.isupper() and element not in _USUAL_SOLUTES.split()
    return abbreviated or element in _QUANTITIES


def is_misspelt_element(title: str) -> bool:
    """Whether the header matches an element's full name by at least 85%, as `Chromuim` does."""
    stem = parse_header(title).stem.lower()
    return len(stem) > 4 and bool(get_close_matches(stem, _SPELT_OUT, 1, 0.85))


def is_unlisted_part(title: str, beside: ElementColumns) -> bool:
    """Whether a header like `Nb+Ta` or `Others` covers elements that have no column in `beside`."""
    stem = parse_header(title).stem
    parts = [part.strip() for part in stem.split("+")]
    if len(parts) > 1 and all(part in SYMBOLS for part in parts):
        return not beside.columns.keys() >= {*parts}
    return bool(_UNLISTED.fullmatch(stem)) and beside.columns.keys().isdisjoint({stem.capitalize()})


def element_sets(header: Mapping[int, str], elements: Collection[str]) -> list[ElementColumns]:
    """Groups the headers of element columns into sets whose other words, like `EDS`, are the same.

    `header` has the headers by column position, and `elements` are the symbols that are certainly
    elements. Refuses two columns for the same element in one set.
    """
    headed = {
        column: match for column, title in header.items() if (match := element_in(title, elements))
    }
    properly_cased = {match for column, match in headed.items() if match[0] in header[column]}
    has_limits = any(_is_limit(title, elements) for title in header.values())
    mixed_case = any(
        len(name) > 1 and name in header[column] for column, (name, _) in headed.items()
    )
    by_words: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    maxima: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for column, (element, qualifiers) in headed.items():
        # Beside Y, y is a position. Beside Mg, RE is the rare earths.
        is_other_case = (element, qualifiers) in properly_cased and element not in header[column]
        if is_other_case or (
            mixed_case and parse_header(header[column]).stem == "RE" and "Re" not in elements
        ):
            continue
        words = tuple(word for word in qualifiers if word not in _LOWER | _UPPER)
        # Alone, "H max" or "K (min)" is likelier a quantity.
        words = qualifiers if len(element) == 1 and not has_limits else words
        if _NOT_A_SHARE & {*words} or ("mass" in words and not _SHARE & {*words}):
            continue
        known = (maxima if _UPPER & {*qualifiers} and words != qualifiers else by_words)[words]
        if element in known and {*words} <= _PLAIN and (element in elements or not elements):
            raise Refusal(f'there are two columns named "{header[column]}".')
        known[element] = column
    sets = []
    for words in dict.fromkeys([*by_words, *maxima]):
        columns = maxima[words] | by_words[words]
        upper = {name: column for name, column in maxima[words].items() if columns[name] != column}
        sets.append(ElementColumns(dict.fromkeys(columns, words), _in_order(columns), upper))
    return _joined(sets)


def _in_order(columns: Mapping[str, int]) -> dict[str, int]:
    """The elements' columns, sorted by their position."""
    return dict(sorted(columns.items(), key=lambda pair: pair[1]))


def _is_limit(title: str, elements: Collection[str]) -> bool:
    """Whether the header is like `Al (min.)` or `Al (max.)`, with a symbol of two letters."""
    element, words = element_in(title, elements) or ("", ())
    return len(element) == 2 and bool((_LOWER | _UPPER) & {*words})


def _joined(sets: list[ElementColumns]) -> list[ElementColumns]:
    """The sets, with those like `C (wt%)`, `Si (%)`, `Mn` and `B (ppm)` joined into one.

    Target columns are never joined with measured ones. Nothing is joined if the parts repeat an
    element, or mix wt% with at%, percent with fractions, or two methods of analysis.
    """
    for measured in (False, True):
        worded = [(part, {*chain(*part.qualifiers.values())}) for part in sets]
        parts = [
            part
            for part, words in worded
            if words <= _PLAIN and bool(words & _MEASURED) == measured
        ]
        names = [name for part in parts for name in part.columns]
        scales = {part.in_percent for part in parts if part.in_percent or part.in_fractions}
        bases = {_basis(words) for part, words in worded if part in parts} - {""}
        methods = {frozenset(words & _MEASURED) for part, words in worded if part in parts}
        if (
            len(parts) > 1
            and len({*names}) == len(names)
            and max(len(bases), len(scales), len(methods)) < 2
        ):
            whole = ElementColumns(
                {name: words for part in parts for name, words in part.qualifiers.items()},
                _in_order(
                    {name: column for part in parts for name, column in part.columns.items()}
                ),
                {name: column for part in parts for name, column in part.upper.items()},
            )
            sets = [whole, *(other for other in sets if other not in parts)]
    return sets


def mapped_set(template: str | None, header: Mapping[int, str]) -> ElementColumns | None:
    """The element columns whose headers fit a template like `Targ_{element}`; None if none does."""
    titles = {fold((template or "").replace("{element}", name)): name for name in SYMBOLS}
    columns = [
        (titles[fold(title)], position)
        for position, title in header.items()
        if title and fold(title) in titles
    ]
    if not (template and columns):
        return None
    if len(dict(columns)) < len(columns):
        raise Refusal(f'two columns fit "{template}" for the same element.')
    words = tuple(re.findall(r"[^\W_]+|%", template.replace("{element}", " ").lower()))
    return ElementColumns(dict.fromkeys(dict(columns), words), dict(columns))
