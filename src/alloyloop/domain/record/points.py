"""The points of a library: where each lies, and which alloy it is.

A library is one sample, such as a sputtered wafer, with many compositions. Each of its points is a
sample of the same melt and batch that nobody ordered.
"""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache

from alloyloop.domain.alloys.composition import Composition, from_weights, normalised
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, is_blank
from alloyloop.domain.quantities.units import conversion
from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.text import cell_text

Position = dict[str, float | str]
"""By header, the cells that say where a row was measured."""
IN_ORDER = "in order"
"""The key in `Sample.place` for the number of a point to which the lab gave no position."""
POINT_OF = "point_of"
"""The column of an export that gives a point's library."""

_COORDINATES = {
    "x": "x|u",
    "y": "y|v",
    "z": "z",
    "radius": "r|radius|radial",
    "angle": "angle|theta|θ|phi|φ",
    "distance": "distance|dist|offset",
    "height": "height",
    "depth": "depth",
}
_OF_A_COORDINATE = re.compile(
    r"\b(position|pos|coord\w*|stage|wafer|build|[mcµμu]m|deg|(from|along|to) .*)\b"
)
_SITES = "point|position|pos|location|site|pad|well|cell|layer|region|zone|row|col|column"
_OF_A_LABEL = re.compile(r"\b(id|no|nr|num|number|index|name|label|grid|measurement)\b")
_SAME_WORD = {"pos": "position", "col": "column"}
_RANKS = ({*_COORDINATES}, {*_SITES.split("|")}, {"spot", "spectrum"}, {"specimen"})
"""The kinds of position column, in order. A row's first kind names its point.

The later kinds count the repeats at that point.
"""


@lru_cache(maxsize=1024)
def axis_of(header: str) -> str:
    """The kind of position in a column with this header, such as `x` for `Stage X (mm)`.

    It is a coordinate, or a label such as `point` or `row`. It is empty for any other column.
    """
    words, unit = " ".join(parse_header(header).words), parse_header(header).unit
    bare = _OF_A_COORDINATE.sub("", words).strip()
    is_in_degrees = unit in ("°", "deg", "rad")
    if is_in_degrees or _millimetres(header) is not None:
        # A bare depth in nm or µm is an indent's, and a bare R or V may be a resistance or voltage.
        is_small = unit in ("nm", "µm", "μm", "um") and bare == words
        is_vague = bare in ("u", "v", "r") and bare == words and not unit
        if not (is_vague or (is_small and bare in ("depth", "height", "r", "radius"))):
            for axis, spellings in _COORDINATES.items():
                if re.fullmatch(spellings, bare):
                    return axis
        if unit and words in ("position", "pos", "location"):
            return "distance"
    label = _OF_A_LABEL.sub("", words).strip()
    return _SAME_WORD.get(label, label) if any(label in rank for rank in _RANKS[1:]) else ""


@lru_cache(maxsize=1024)
def _millimetres(header: str) -> float | None:
    """How many mm the header's unit is: 1 if it has no unit, and None if that is not a length."""
    unit = parse_header(header).unit
    if unit in ("", "mm"):
        return 1.0
    convert = conversion(unit, "mm")
    return convert(1.0) if convert else None


def position_in(cells: Mapping[str, str]) -> Position:
    """The cells of a row that give its position on the sample, by header, as numbers or labels."""
    position = {
        header: _number_or_label(header, cell)
        for header, cell in cells.items()
        if axis_of(header) and not is_blank(cell)
    }
    # A row without a column only counts the lines of the file.
    has_column = "column" in map(axis_of, position)
    return {header: x for header, x in position.items() if has_column or axis_of(header) != "row"}


def _number_or_label(header: str, cell: str) -> float | str:
    """A position's cell as a number in the header's unit, or unchanged if it is a label.

    If only the cell has a unit, the number is in mm.
    """
    try:
        number = NumberReader("," if "," in cell else ".").number(cell)
    except Refusal:
        return cell
    if not number or number.spread is not None or (number.unit and not is_coordinate(header)):
        return cell
    convert = conversion(number.unit, parse_header(header).unit or "mm")
    return convert(number.value) if convert else cell


def is_coordinate(header: str) -> bool:
    """Whether a column with this header holds a coordinate, like x or radius, and not a label."""
    return axis_of(header) in _COORDINATES


@dataclass(frozen=True)
class Site:
    """A position in the form in which two files can be compared."""

    axes: tuple[str, ...]
    values: tuple[float | str, ...]
    """The coordinate or label on each axis. Lengths are in mm."""

    @property
    def coordinates(self) -> list[float]:
        """The site's numeric coordinates. Empty if it is given by labels."""
        is_metric = self.axes[0] in _COORDINATES
        numbers = [x for x in self.values if not isinstance(x, str)]
        return numbers if is_metric and len(numbers) == len(self.values) else []


def sites_of(position: Mapping[str, float | str]) -> list[Site]:
    """A `Site` for each kind of column in a position, with the coordinates first.

    The kinds after that are labels such as `point`, then `spot` or `spectrum`, then `specimen`.
    """
    sites = []
    for rank in _RANKS:
        headers = sorted((header for header in position if axis_of(header) in rank), key=axis_of)
        if headers:
            # Two columns may state one coordinate, such as in mm and in µm.
            pairs = dict.fromkeys((axis_of(h), _comparable(h, position[h])) for h in headers)
            sites.append(Site(*zip(*pairs, strict=True)))
    return sites


def site_in(cells: Mapping[str, str]) -> Site | None:
    """The site at which the row with these cells was measured. None if it does not say."""
    position = position_in(cells)
    return sites_of(position)[0] if position else None


def _comparable(header: str, cell: float | str) -> float | str:
    """A position's cell in a form that compares across files: a length in mm, or an `id_key`."""
    return id_key(cell) if isinstance(cell, str) else round(cell * (_millimetres(header) or 1), 6)


def position_in_words(position: Mapping[str, float | str]) -> str:
    """A position like `x_mm = -45, y_mm = 9`. Empty if the lab gave none."""
    stated = (pair for pair in position.items() if pair[0] != IN_ORDER)
    return ", ".join(f"{header} = {cell_text(cell)}" for header, cell in stated)


def point_in_words(point: Sample, library: str) -> str:
    """A point described like `a point of the library W1, at x_mm = -45, y_mm = 9`."""
    place = position_in_words(point.place)
    return f"a point of the library {library}" + (f", at {place}" if place else "")


def alloy_of(analyses: Iterable[tuple[str, str]]) -> Composition:
    """The mean composition in at% of analyses, each given as its JSON text and its unit.

    The mean is rounded to three digits in the unit of the analyses, as an analysis has no more.
    """
    texts, units = zip(*analyses, strict=True)
    by_weight = {*units} == {"wt%"}
    readings = list(map(json.loads, texts) if len({*units}) == 1 else map(analysed, texts, units))
    names = dict.fromkeys(name for reading in readings for name in reading)
    mean = {
        name: sum(reading.get(name, 0) for reading in readings) / len(readings) for name in names
    }
    total = sum(mean.values())
    scale = 1.0 if abs(total - 100) < 0.25 else 100 / total
    amounts = {name: float(f"{scale * x:.3g}") for name, x in mean.items()}
    amounts[max(amounts, key=lambda name: amounts[name])] += 100 - sum(amounts.values())
    return from_weights(amounts) if by_weight else normalised(amounts)
