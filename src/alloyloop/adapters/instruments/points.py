"""Sample names, labels and positions in tables of indents and of analysed points."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

from alloyloop.adapters.instruments.blocks import Blocks
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.infer_alloys import FORMULA_HEADERS
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.statistics import statistic_in, statistic_of_row
from alloyloop.domain.quantities.units import lone_name
from alloyloop.domain.record.points import axis_of
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, fold
from alloyloop.domain.views.sheet import MELT_ID

Rows = list[list[str]]
SAMPLE_ID = "sample_id"
SHIFTED = "Its rows do not have one cell for each title. Export it with tabs or semicolons."
"""The remark on a file whose cells may not be under their titles."""

_ENDING = r"(id|name|no|nr|number|nummer|label|bezeichnung)?"
_SAMPLE = re.compile(rf"(sample|specimen|proben?|prüfling){_ENDING}|id")
_MELT = re.compile(rf"(melt|heat|ingot|cast|schmelzen?|chargen?){_ENDING}")
_LABEL = re.compile(r"(spectrum|spektrum|test)(label|name)|spectrum|spektrum|label|name")
_COUNTER = re.compile(
    r"(test|mess|prüf|measuring)?(point|punkt|indent(ation)?|eindruck|test|reading|messung"
    rf"|measurement|impression|spot|burn|run|index|){_ENDING}"
)
_MILLIMETRES = {"m": 1e3, "cm": 10.0, "mm": 1.0, "µm": 1e-3, "nm": 1e-6, "inch": 25.4}


def letters(title: str) -> str:
    """A header in lower case, without its unit, spaces and punctuation."""
    return "".join(parse_header(title).words)


def is_counter(title: str) -> bool:
    """Whether a column with this header numbers the measured points, like `Test point` or `No.`."""
    return title == "#" or bool(letters(title) and _COUNTER.fullmatch(letters(title)))


def names_samples(title: str) -> bool:
    """Whether a column with this header holds sample names, like `Specimen` or `Sample ID`."""
    return bool(_SAMPLE.fullmatch(letters(title)))


def statistic(header: Sequence[str], row: Sequence[str]) -> str:
    """Whether a row is a summary: "mean", "other" (such as a maximum), or "" for a measurement."""
    labels = (cell for title, cell in zip(header, row, strict=False) if _holds_labels(title))
    return statistic_of_row(row) or next(filter(None, map(statistic_in, labels)), "")


@lru_cache(maxsize=1024)
def _holds_labels(title: str) -> bool:
    """Whether a column with this header holds point numbers, sample names or other row labels."""
    return is_counter(title) or names_samples(title) or bool(_LABEL.fullmatch(letters(title)))


def names_melts(title: str, spec: Spec) -> bool:
    """Whether a column with this header holds the ids of melts.

    Usual headers like `Heat` count only if the spec has melts.
    """
    is_usual = spec.melts and _MELT.fullmatch(letters(title))
    return bool(is_usual) or fold(title) in map(fold, (MELT_ID, spec.columns.melt or MELT_ID))


def name_column(header: Sequence[str], rows: Rows, spec: Spec) -> tuple[int | None, str]:
    """Returns the position of the column of sample or melt names, and `sample_id` or `melt_id`.

    The second item is the header for it in a result file. The position is None if there is no such
    column. Instruments number their own specimens, so bare numbers count only under the campaign's
    own id header.
    """
    certain = {SAMPLE_ID: SAMPLE_ID, spec.columns.id or SAMPLE_ID: SAMPLE_ID, MELT_ID: MELT_ID}
    certain |= {spec.columns.melt: MELT_ID} if spec.columns.melt else {}
    for wanted, ours in certain.items():
        for column, title in enumerate(header):
            if fold(title) == fold(wanted) and any(row[column] for row in rows):
                return column, ours
    melts = [(_MELT, MELT_ID)] if spec.melts else []
    for pattern, ours in [(_SAMPLE, SAMPLE_ID), *melts, (_LABEL, SAMPLE_ID)]:
        for column, title in enumerate(header):
            names = (row[column] for row in rows)
            if pattern.fullmatch(letters(title)) and any(
                re.search(r"\D|\d{5}", name) for name in names
            ):
                return column, ours
    return None, SAMPLE_ID


def is_formula_column(title: str, spec: Spec) -> bool:
    """Whether a column with this header holds alloy formulas.

    `Alloy` does not count, since testers use it for remarks.
    """
    titles = {*FORMULA_HEADERS, spec.columns.formula or "formula"} - {"alloy"}
    return fold(parse_header(title).stem) in map(fold, titles)


def campaign_stems(spec: Spec) -> set[str]:
    """The spec's headers for properties, variables and the phase, each passed through `stem`."""
    titles = [title for measured in spec.measured.values() for title in measured.titles]
    titles += [title for variable in spec.process for title in variable.titles]
    return {stem(title) for title in (*titles, "phase", spec.columns.phase or "phase")}


def stem(title: str) -> str:
    """A header in lower case, without its unit, brackets, spaces and underscores."""
    return fold(before_bracket(parse_header(title).stem))


@lru_cache(maxsize=1024)
def coordinate(title: str) -> tuple[str, float] | None:
    """For a header like `X (µm)`: (standard header, factor to mm). None if it is no coordinate.

    The standard header is `x position (mm)`, `y position (mm)` or `position (mm)`.
    """
    header = parse_header(title)
    if not (size := _MILLIMETRES.get(lone_name(header.unit))):
        return None
    words = re.sub(r"abstand|entfernung", "distance", header.stem.lower())
    named = re.match(r"([xy])[\W_]*(distance|pos|koord|abs|rel)", words)
    axis = named[1] if named else axis_of(f"{words} ({'mm' if size >= 1 else 'µm'})")
    titles = {"x": "x position (mm)", "y": "y position (mm)", "distance": "position (mm)"}
    titles["depth"] = titles["height"] = titles["distance"]
    return (titles[axis], size) if axis in titles else None


def places(header: Sequence[str], row: Sequence[str], blocks: Blocks) -> dict[str, float]:
    """The row's coordinates in mm, by standard headers like `x position (mm)`."""
    position: dict[str, float] = {}
    for title, cell in zip(header, row, strict=True):
        if (axis := coordinate(title)) and (value := blocks.reader.value(cell)) is not None:
            position.setdefault(axis[0], round(value * axis[1], 9))
    return position


def with_unit_row(titles: Sequence[str], units: Sequence[str]) -> list[str]:
    """Each header with its unit from `units` added in brackets, where that unit is not blank."""
    bare = [unit.strip("[]() ") for unit in padded(units, len(titles))]
    return [f"{t} ({unit})".strip() if unit else t for t, unit in zip(titles, bare, strict=True)]


def is_shifted(cells: Sequence[str], width: int, blocks: Blocks) -> bool:
    """Whether a row's cells may be in the wrong columns, as after an unquoted decimal comma.

    That is so if it has a number beyond its first `width` cells. Where spaces separate the cells,
    it is so if the row does not have exactly `width` of them.
    """
    if blocks.separator == " ":
        return len(cells) != width
    return any(blocks.reader.value(cell) is not None for cell in cells[width:] if cell)


def padded(cells: Sequence[str], width: int) -> list[str]:
    """The cells, cut or filled with empty strings to `width`."""
    return [*cells[:width], *[""] * (width - len(cells))]


def header_block(lines: Iterable[Sequence[str]]) -> tuple[list[str], list[str]]:
    """Returns the values of keys like `Sample:` in these lines, and all their filled cells."""
    names, texts = [], []
    for line in lines:
        cells = [cell for cell in line if cell]
        texts += cells
        parts = [part.strip() for cell in cells for part in re.split("[:=]", cell, maxsplit=1)]
        parts = [part for part in parts if part]
        pairs = pairwise(parts)
        names += [value for key, value in pairs if names_samples(key) and not value.isdigit()]
    return names, texts


def result_table(name: str, rows: Sequence[dict[str, Cell]]) -> Table:
    """The rows as a table called `name`, without the columns that are blank in every row."""
    header = list(dict.fromkeys(title for row in rows for title in row if row[title] != ""))
    cells = [[row.get(title, "") for title in header] for row in rows]
    return Table(name, header, list(enumerate(cells, 2)))
