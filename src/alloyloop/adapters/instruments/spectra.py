"""Finding the analysed points in the export of an EDS, XRF or spark spectrometer.

A table has a row for each point or a row for each element, and a file may have many tables.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

from alloyloop.adapters.instruments import points
from alloyloop.adapters.instruments.blocks import Blocks
from alloyloop.adapters.instruments.points import SAMPLE_ID, Rows, padded, with_unit_row
from alloyloop.adapters.tables.amounts import BALANCE_WORDS
from alloyloop.adapters.tables.element_columns import ElementColumns, element_in
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.quantities.statistics import statistic_in
from alloyloop.domain.spec.campaign import Spec

WEIGHT, ATOMIC, ERROR, OTHER = "wt%", "at%", "error", "other"
_LINE = re.compile(
    r"^([A-Z][a-z]?)(?:[ _-]*[KLM](?:[αβab]\d?(?:[,_+]\d)?|A\d?)?(?:[ -]?(?:[Ss]eries?|line))?"
    r"| ?\([KLM][αa]?\))(?![A-Za-z\d])"
)
_MEANINGS = {
    ERROR: r"sigma|σ|err|fehler|±|\+/-|(?<![a-z])(r?sd|std|dev|uncert)",
    OTHER: r"oxid|compound|count|cps|net|intens|\bk?ratio|appar|app\b|factor|nominal|target|\bsoll"
    r"|limit|\bmin|\bmax|\bspec\b|kev|formula|\bcation|^(an|oz|z|a|f|r|k|at\.? ?no\.?)$|number",
    WEIGHT: r"(?<![a-z])(wt|weight|mass(en?)?|ms|gew(ichts?)?)(\W{0,3}(%|pro|per|pct|conc|norm)|$)",
    ATOMIC: r"(?<![a-z])(at|atom(ic)?|mol)(\W{0,3}(%|pro|per|pct|conc|norm)|$)",
}
_OF_AN_AMOUNT = re.compile(
    r"(?i)\b(conc(entration)?|konz(entration)?|gehalt|norm(ali[sz]ed)?)\b\.?"
)
_AMOUNT = re.compile(r"[-+<>~]? ?[.,]?\d[\d.,]*([eE][-+]?\d+)?(?: ?(%|ppm))?( ?(±|\+/-).*|\*)?")
NOT_DETECTED = re.compile(r"(?i)<.*|n\.?[dn]\.?|b\.?d\.?l?\.?|lod|-*")
_UNIT = re.compile(r"(?i)[\[(]?(\w*[. -]*%|ppm|norm\. \w+\.?%)[\])]?")
_WORD = re.compile(r"(?:[A-Z][a-z]? [KLM]a?(?= |$)|[KLM] series|\S+)(?: %| \([^)]*\))?")
_MOST_LINES_ABOVE = 150


@dataclass
class AnalysedPoint:
    """One analysed point, with its amounts as they are written."""

    cells: dict[str, str]
    """The text of each amount, by element."""
    basis: str = ""
    """The meaning of the amounts, as `meaning_of` gives it. Empty if the file does not say."""
    in_ppm: frozenset[str] = frozenset()
    name: str = ""
    place: dict[str, float] = field(default_factory=dict)
    """The coordinates in mm, by their headers in a result file."""
    is_mean: bool = False
    is_shifted: bool = False


@dataclass
class Spectra:
    """One table of analysed points, with what its layout shows about its origin."""

    header: list[str]
    """The titles that name no element."""
    points: list[AnalysedPoint]
    above: Rows
    """The lines between the previous table and this one."""
    is_by_element: bool
    """Whether the table has a row for each element, and not one for each point."""
    from_instrument: bool
    """Whether the table has X-ray lines, errors, detection limits or the like."""
    element_titles: Sequence[str] = ()
    has_statistics: bool = False
    id_title: str = SAMPLE_ID


@lru_cache(maxsize=4096)
def meaning_of(title: str) -> str:
    """What a column with this header holds: `WEIGHT`, `ATOMIC`, `ERROR`, `OTHER`, or else ""."""
    text = " ".join(title[:200].lower().replace("_", " ").split())
    return next((name for name, words in _MEANINGS.items() if re.search(words, text)), "")


@lru_cache(maxsize=4096)
def element_of(title: str) -> tuple[str, str] | None:
    """Returns (element, what `meaning_of` gives) for a header like `Ti Kα1 (wt%)`; else None."""
    if re.match(r"(?i)[a-z]{1,2} [klm]\b", title):
        title = title[:4].title() + title[4:]
    line = _LINE.match(title)
    text = f"{line[1]} {title[line.end() :]}" if line and line[1] in SYMBOLS else title
    text = _OF_AN_AMOUNT.sub("", text)
    first = re.match(r"(?!At|No)([A-Z][a-z]?)[ _(\[]+(.*)", text)
    if first and first[1] in SYMBOLS and (meaning := meaning_of(first[2].strip("()[] "))):
        return first[1], meaning
    if len(text) > 40 or not (element := element_in(text, SYMBOLS)) or element[0] in ("At", "No"):
        return None
    heads = ElementColumns({element[0]: element[1]}, {})
    is_written = element[0] in text or len(text) > 1
    is_aim = any(word.startswith(("targ", "nominal")) for word in element[1])
    if not (heads.is_plainly_named and is_written):
        return None
    return element[0], OTHER if is_aim else heads.basis


def is_amount(cell: str) -> bool:
    """Whether a cell is a number, a word for the balance, or a detection limit like `<LOD`."""
    return bool(_AMOUNT.fullmatch(cell)) or cell.lower() in BALANCE_WORDS or cell[:1] == "<"


def spectra_in(rows: Rows, spec: Spec, blocks: Blocks) -> tuple[list[Spectra], Rows]:
    """The tables of analyses in one sheet, and the sheet's lines that are in no table."""
    tables: list[Spectra] = []
    around: Rows = []
    position = last = 0
    rows = [row for row in rows if any(cell.strip("-=_") for cell in row)]
    while position < len(rows) and (tables or position < _MOST_LINES_ABOVE):
        above = around[last:]
        table_and_end = _by_point(rows, position, above, spec, blocks)
        table_and_end = table_and_end or _by_element(rows, position, above, spec, blocks)
        if table_and_end:
            table, position = table_and_end
            tables.append(table)
            last = len(around)
        else:
            around.append(rows[position])
            position += 1
    _fill_in_bases(tables, around[last:])
    return tables, around


def _fill_in_bases(tables: list[Spectra], below: Rows) -> None:
    """Sets the `basis` (wt% or at%) of points without one, from their table's title or footnote.

    A table that states none takes that of the table before it. `below` has the lines after the last
    table.
    """
    basis = ""
    for table, after in zip(
        tables, [*(following.above for following in tables[1:]), below], strict=False
    ):
        notes = [line for line in map(_text, after) if _is_footnote(line)][:1]
        titles = [line for line in map(_text, table.above) if not _is_footnote(line)]
        if table is tables[0]:
            notes += [line for line in map(_text, table.above) if _is_footnote(line)]
        corner = [] if table.is_by_element else table.header[:1]
        stated = (_basis_in(line) for line in (*corner, *notes, *titles[::-1]))
        basis = next(filter(None, stated), basis)
        if not basis and len(tables) == 1:
            basis = next(
                (unit for line in below if (unit := _basis_in(_text(line))) in (WEIGHT, ATOMIC)), ""
            )
        for point in table.points:
            point.basis = point.basis or basis


def mentions_a_basis(line: str) -> bool:
    """Whether a line says "by weight" or "by atom" in any of the usual ways."""
    return any(re.search(_MEANINGS[basis], line.lower()) for basis in (WEIGHT, ATOMIC))


def _basis_in(line: str) -> str:
    """What a line says that a table's numbers are: `WEIGHT`, `ATOMIC`, `ERROR`, `OTHER` or "".

    A line with digits is a setting, such as a count rate, unless it names a percentage.
    """
    if mentions_a_basis(line):
        is_error = re.search(r"(?i)% *\(?(error|sigma|fehler)", line)
        by_weight, by_atom = (re.search(_MEANINGS[b], line.lower()) for b in (WEIGHT, ATOMIC))
        if by_weight and by_atom:
            return ""
        return ERROR if is_error else WEIGHT if by_weight else ATOMIC
    is_other = re.fullmatch(
        r"(?i)(result type )?(net|counts|intens|oxide|compound|k.?rat)\D*", line
    )
    return OTHER if is_other else ""


def _text(line: Sequence[str]) -> str:
    return " ".join(filter(None, line))


def _is_footnote(line: str) -> bool:
    return bool(re.match(r"(?i)all results|alle (ergebnisse|resultate)", line))


def _element_columns(titles: Sequence[str]) -> dict[int, tuple[str, str]]:
    """By column position, what `element_of` gives for each header of an element.

    It is empty unless the headers name at least two elements.
    """
    columns = {n: element for n, title in enumerate(titles) if (element := element_of(title))}
    if any(title.lower() == "x" for title in titles):
        columns = {n: element for n, element in columns.items() if titles[n] != "Y"}
    return columns if len({name for name, _ in columns.values()}) > 1 else {}


def _by_point(
    rows: Rows, position: int, above: Rows, spec: Spec, blocks: Blocks
) -> tuple[Spectra, int] | None:
    """Parses a table with a row for each analysed point, whose header is `rows[position]`.

    Returns the table and the index in `rows` after its end, or None if no such table starts there.
    """
    header, start, is_spaced = rows[position], position + 1, blocks.separator == " "
    if is_spaced and len(_element_columns(_words(header))) > len(_element_columns(header)):
        header = _words(header)
    if any(map(_AMOUNT.fullmatch, header)) or not _element_columns(header):
        return None
    if start < len(rows) and sum(bool(_UNIT.fullmatch(cell)) for cell in rows[start]) > 1:
        header, start = with_unit_row(header, rows[start]), start + 1
    if is_spaced and start < len(rows):
        header = [""] * (len(rows[start]) - len(header)) + header
    elements, end = _element_columns(header), start
    while end < len(rows) and any(is_amount(c) for n, c in enumerate(rows[end]) if n in elements):
        if sum(map(bool, rows[end])) <= 2 < len(elements) and not is_amount(rows[end][0]):
            break
        end += 1
    if end == start:
        return None
    body = [padded(row, len(header)) for row in rows[start:end]]
    others = ["" if n in elements else title for n, title in enumerate(header)]
    readings = [
        row for row in body if not points.statistic(others, row) and _is_in_statistics(others, row)
    ]
    named, id_title = points.name_column(others, readings, spec)
    if named is None and not header[0] and any(re.search(r"\D", row[0]) for row in readings):
        named = 0
    units = [n for n, title in enumerate(others) if points.letters(title) in ("unit", "units")]
    sets = {
        basis: {name: n for n, (name, meaning) in elements.items() if meaning == basis}
        for basis in (WEIGHT, ATOMIC, "")
    }
    if not sets[ATOMIC] and not sets[WEIGHT].keys() & sets[""].keys() and sets[WEIGHT]:
        sets = {WEIGHT: sets[WEIGHT] | sets[""]}
    analysed, name = [], ""
    names = [row[named] for row in readings if named is not None and row[named]]
    is_named_each_time = len({*names}) < len(names)
    for row, written in zip(body, rows[start:end], strict=True):
        is_shifted = points.is_shifted(written, len(header), blocks)
        statistic = points.statistic(others, row)
        if statistic == "other" or not _is_in_statistics(others, row):
            continue
        unit = "".join(row[n] for n in units[:1]).lower()
        # A row may be labelled with its quantity, like `Atomic %`.
        if label := next((cell for cell in row[: min(elements)] if _basis_in(cell)), ""):
            unit = _basis_in(label)
        elif named is not None and not statistic:
            name = row[named] or ("" if is_named_each_time else name)
        for basis, columns in (pair for pair in sets.items() if pair[1]):
            in_ppm = frozenset(
                element for element, n in columns.items() if "ppm" in f"{header[n].lower()}{unit}"
            )
            cells = {element: row[n] for element, n in columns.items()}
            basis = basis or (unit if label else meaning_of(unit)) or (WEIGHT if in_ppm else "")
            place = points.places(others, row, blocks)
            analysed.append(
                AnalysedPoint(cells, basis, in_ppm, name, place, statistic == "mean", is_shifted)
            )
    titles = [header[n] for n in elements]
    from_instrument = (
        any((line := _LINE.match(title)) and line[1] in SYMBOLS for title in titles)
        or any(meaning == ERROR for _, meaning in elements.values())
        or any(re.match(r"(?i)spe[ck]trum|in stat|burn|reading|abfunk", t) for t in others)
        or any(re.match(r"(?i)< ?lod|spe[ck]trum", cell) for row in body[:20] for cell in row)
    )
    has_statistics = len(readings) < len(body)
    titled = [title for title in others if title]
    table = Spectra(
        titled, analysed, above, False, from_instrument, titles, has_statistics, id_title
    )
    return table, end


def _is_in_statistics(header: Sequence[str], row: Sequence[str]) -> bool:
    """Whether a point counts: False only if the row's `In stats.` column says no."""
    flags = (
        cell for title, cell in zip(header, row, strict=True) if title[:7].lower() == "in stat"
    )
    return not any(cell.lower() in ("no", "nein") for cell in flags)


def _element_label(row: Sequence[str], column: int) -> str:
    """The symbol of the element in `row[column]` if a later cell is an amount; else ""."""
    if column >= len(row) or not any(map(is_amount, row[column + 1 :])):
        return ""
    element = element_of(row[column])
    return element[0] if element and element[1] in ("", WEIGHT, ATOMIC) else ""


def _words(cells: Sequence[str]) -> list[str]:
    """The cells of a line split again, for layouts in which single spaces separate them."""
    return _WORD.findall(" ".join(cells))


def _respaced(rows: Rows) -> Rows:
    """The rows of a space-separated table split again, so that each header is over its numbers.

    The table has a row for each element.
    """
    header, *body = map(_words, rows)
    units = body.pop(0) if body and all(map(_UNIT.fullmatch, rows[1])) else []
    width = len(body[0]) if body else 0
    if units := re.findall(r"\[.*?\]", " ".join(units)):
        # The units stand over the last columns, whose titles are unn., norm., Atom. and Error.
        titles = re.findall(r"(?i)unn\.|norm\.|atom\.|error|fehler", " ".join(header))
        if len(titles) == len(units):
            return [
                [""] * (width - len(units)) + titles,
                [""] * (width - len(units)) + units,
                *body,
            ]
    return [rows[0] if len(rows[0]) == width else header, *map(_words, rows[1:])]


def _by_element(
    rows: Rows, position: int, above: Rows, spec: Spec, blocks: Blocks
) -> tuple[Spectra, int] | None:
    """Parses a table with a row for each element, whose header is `rows[position]`.

    Returns the table and the index in `rows` after its end, or None if no such table starts there.
    """
    starts = (
        cell.split()[0] for row in rows[position + 1 : position + 3] for cell in row[:4] if cell
    )
    if not any(map(element_of, starts)):
        return None
    rows = (
        _respaced(rows[position : position + len(SYMBOLS)])
        if blocks.separator == " "
        else rows[position:]
    )
    header, start = rows[0], 1
    if start < len(rows) and not any(map(is_amount, rows[start])):
        has_units = (_UNIT.fullmatch(c) or meaning_of(c) in (WEIGHT, ATOMIC) for c in rows[start])
        if rows[start][0] and not any(has_units):
            return None
        if not any(re.search(r"(?i)^(elem|elt|el$|symbol)", cell) for cell in rows[start]):
            width = max(len(header), len(rows[start]))
            header, start = with_unit_row(padded(header, width), rows[start]), start + 1
    if not header or start + 1 >= len(rows) or any(_element_label(header, n) for n in range(3)):
        return None
    column = next((n for n in range(4) if _element_label(rows[start], n)), None)
    if column is None:
        return None
    end = start
    while end < len(rows) and (
        _element_label(rows[end], column) or _is_undetected(rows[end], column)
    ):
        end += 1
    body = [padded(row, max(len(header), len(rows[start]))) for row in rows[start:end]]
    if len({row[column] for row in body}) < 2:
        return None
    is_shifted = any(points.is_shifted(row, len(header), blocks) for row in rows[start:end])
    header = padded(header, len(body[0]))
    named, id_title = points.name_column(header[:column], body, spec)
    analysed = [
        point
        for group in _each_element_once(body, column)
        for point in _columns_as_points(
            header, group, column, "" if named is None else group[0][named]
        )
    ]
    from_instrument = any(_LINE.match(row[column]) for row in body) or any(
        meaning_of(title) == ERROR or re.search(r"(?i)spe[ck]trum|line|serie", title)
        for title in header
    )
    analysed = [replace(point, is_shifted=is_shifted) for point in analysed]
    return Spectra(
        header, analysed, above, True, from_instrument, id_title=id_title
    ), position + end


def _is_undetected(row: Sequence[str], column: int) -> bool:
    """Whether a row names an element in this column, and says only that it was not detected."""
    is_element = column < len(row) and element_of(row[column])
    return bool(is_element) and all(map(NOT_DETECTED.fullmatch, row[column + 1 :]))


def _each_element_once(body: Rows, column: int) -> Iterator[Rows]:
    """Yields the rows of each point in a long table. A point ends where an element comes again."""
    group: dict[str, list[str]] = {}
    for row in body:
        if row[column] in group:
            yield list(group.values())
            group = {}
        group[row[column]] = row
    yield list(group.values())


def _columns_as_points(
    header: list[str], body: Rows, column: int, name: str
) -> Iterator[AnalysedPoint]:
    """Yields a point for each column of amounts in a table whose elements are in `column`.

    Where a unit has both raw and normalised amounts, only the normalised ones count.
    """
    labels = [element_of(row[column]) or ("", "") for row in body]
    numeric = [n for n in range(column + 1, len(header)) if any(is_amount(r[n]) for r in body)]
    numeric = [n for n in numeric if statistic_in(header[n]) != "other"]
    stated = [n for n in numeric if meaning_of(header[n]) in (WEIGHT, ATOMIC)]
    in_ppm = frozenset(
        element
        for (element, _), row in zip(labels, body, strict=True)
        if any("ppm" in cell.lower() for cell in row)
    )
    for n in stated or [n for n in numeric if not meaning_of(header[n])]:
        basis = meaning_of(header[n]) or meaning_of(header[column]) or labels[0][1]
        normalised = [
            m for m in stated if meaning_of(header[m]) == basis and "norm" in header[m].lower()
        ]
        if normalised and n not in normalised:
            continue
        cells = {element: row[n] for (element, _), row in zip(labels, body, strict=True)}
        ppm = frozenset(cells) if "ppm" in header[n].lower() else in_ppm
        is_label = not stated and len(numeric) > 1 and not statistic_in(header[n])
        point_name = name or (header[n] if is_label and not header[n].isdigit() else "")
        is_mean = statistic_in(header[n]) == "mean"
        yield AnalysedPoint(cells, basis or (WEIGHT if ppm else ""), ppm, point_name, {}, is_mean)
