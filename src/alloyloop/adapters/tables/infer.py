"""The one place that decides what the columns of a table mean."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from alloyloop.adapters.tables.cells import Table, in_table
from alloyloop.adapters.tables.element_columns import element_in
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer_alloys import FORMULA_HEADERS, infer_alloys
from alloyloop.adapters.tables.infer_readings import infer_readings
from alloyloop.adapters.tables.schema import Column, Role, Schema
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.levels import sense
from alloyloop.domain.quantities.numbers import NumberReader, decimal_mark
from alloyloop.domain.quantities.vocabulary import QuantityKind, is_date, names_states, quantity_of
from alloyloop.domain.record.conditions import is_listed
from alloyloop.domain.record.ids import id_key, id_parts, is_melt_id
from alloyloop.domain.spec.campaign import RESERVED
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.text import cell_text, fold

USUAL_HEADERS = {
    Role.ID: ("sample_id", "sample-id", "id", "sample", "sample name", "sample no", "sample no."),
    Role.PHASE: ("phase", "phases", "xrd phase"),
    Role.STATUS: ("status",),
    Role.NOTES: ("notes", "note", "comments", "comment", "remarks"),
    Role.SPECIMEN: ("specimen", "specimen id", "replicate"),
}
_MELT_HEADERS = tuple(
    f"{noun} {ending}".strip()
    for noun in ("melt", "heat", "ingot", "cast")
    for ending in ("id", "", "no", "no.", "number", "name", "#")
)
_CLOCK = re.compile(r"\d\d?:\d\d")
_REASONS = {
    QuantityKind.PROPERTY: "its header names another result",
    QuantityKind.TREATMENT: "its header names a treatment",
    QuantityKind.TEST_CONDITION: "its header names a test condition",
    QuantityKind.LABEL: "its header names a label, a place or a remark",
    QuantityKind.UNKNOWN: "its header is not known",
}


def infer_schema(table: Table, hints: Hints) -> Schema:
    """Decides the role, quantity and unit of each column, and refuses what is ambiguous.

    Each step claims columns, which the later ones cannot take: first the properties and process
    variables that `hints` asks for, then melts, ids and other texts, and last the compositions.
    """
    claimed: dict[int, Column] = {}
    with in_table(table):
        schema = infer_readings(table, hints, claimed)
        if hints.has_melts:
            _claim_melt_column(table, hints.columns, claimed)
        _claim_text_columns(table, hints.columns, claimed)
        free = {
            position: title
            for position, title in enumerate(table.header)
            if position not in claimed
            and table.title(position) not in (*hints.columns.ignore, *hints.columns.separate)
        }
        numeric = [
            reading.column
            for reading in (*schema.properties, *schema.deviations, *schema.variables)
        ]
        numeric += [
            condition.column for reading in schema.properties for condition in reading.where
        ]
        numeric += [position for position, title in free.items() if element_in(title, SYMBOLS)]
        decimal = hints.columns.decimal or decimal_mark(
            (set(table.column(position)) for position in numeric),
            (cell for _, cells in table.rows for cell in cells),
            semicolons=table.separator == ";",
        )
        schema = infer_alloys(table, hints, free, claimed, replace(schema, decimal=decimal))
    columns = (
        claimed.get(position) or _unclaimed_column(table, position, hints)
        for position in range(len(table.header))
    )
    return replace(schema, columns=tuple(columns))


def count_familiar(hints: Hints, header: Sequence[str]) -> int:
    """How many texts in `header` are known column headers, such as elements or properties.

    The file's row with the highest count is taken as the header row. Title rows may be above it.
    """
    titles = [title for measured in hints.properties for title in measured.titles]
    titles += [title for variable in hints.variables for title in variable.titles]
    titles += [value for value in vars(hints.columns).values() if isinstance(value, str)]
    titles += [*FORMULA_HEADERS, *hints.headers.values()]
    titles += _MELT_HEADERS if hints.has_melts else ()
    titles += [title for usual in USUAL_HEADERS.values() for title in usual]
    known, count = {fold(before_bracket(title)) for title in titles if title}, 0
    cells = list(filter(None, header))
    for cell in cells:
        element, words = element_in(cell, hints.elements or SYMBOLS) or ("", ())
        is_element = (
            bool(element) and len(words) <= 4 and (not hints.is_ours or element in hints.elements)
        )
        is_property = not hints.is_ours and quantity_of(cell).kind == QuantityKind.PROPERTY
        stems = {fold(before_bracket(cell)), fold(parse_header(cell).stem)}
        if is_element or is_property or stems & known:
            count += 1
    # With every element in question, a row of data can name some too.
    numbers = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", cell)) for cell in cells)
    return count if hints.is_ours or 3 * numbers < len(cells) else 0


def id_columns(table: Table, columns: Columns) -> list[int]:
    """The positions of the columns with a usual header for sample ids, or with `columns.id`."""
    titles = {fold(title) for title in (*USUAL_HEADERS[Role.ID], columns.id) if title}
    return [position for position, title in enumerate(table.header) if fold(title) in titles]


def named_ids(table: Table, columns: Columns) -> list[str]:
    """The distinct names in the table's id columns that have the form of alloyloop's sample ids."""
    names = (
        cell_text(cell)
        for position in id_columns(table, columns)
        for cell in table.column(position)
    )
    return [name for name in dict.fromkeys(names) if "-" in id_key(name) and id_parts(name)]


def _claim_text_columns(table: Table, columns: Columns, claimed: dict[int, Column]) -> None:
    """Adds the columns of ids, phases, statuses, notes and specimens to `claimed`."""
    named = {role: getattr(columns, role) or "" for role in USUAL_HEADERS}
    ignored = {*columns.ignore} - {*RESERVED, *named.values()}
    for role, usual in USUAL_HEADERS.items():
        free = {
            position: header
            for position, header in enumerate(table.header)
            if position not in claimed and header not in ignored
        }
        titles = [named[role], *usual]
        if role == Role.ID:
            others = sorted(
                usual[1:], key=lambda title: _rank_as_id(table, _columns_headed(title, free))
            )
            titles = [usual[0], named[role], *others]
        for title in filter(None, titles):
            if len(positions := _columns_headed(title, free)) > 1:
                first, second = (table.header[position] for position in positions[:2])
                raise Refusal(
                    f'two columns, "{first}" and "{second}", could be {role}. Rename one.'
                )
            if positions:
                reason = "it is named so" if title == named[role] else "that is its usual header"
                claimed[positions[0]] = Column(
                    table.header[positions[0]], role, reason, is_read=True
                )
                break


def _claim_melt_column(table: Table, columns: Columns, claimed: dict[int, Column]) -> None:
    """Adds the column of melt ids to `claimed`, if the table has one.

    If it holds alloyloop's own ids, a second column with the lab's heat names is added too. A
    column with a usual header is not taken if its cells are words such as `yes` or `aged`.
    """
    others = {fold(getattr(columns, role) or "") for role in USUAL_HEADERS}
    free = {
        position: title
        for position, title in enumerate(table.header)
        if position not in claimed and title not in columns.ignore and fold(title) not in others
    }
    for title in filter(None, [_MELT_HEADERS[0], columns.melt, *_MELT_HEADERS[1:]]):
        if len(positions := _columns_headed(title, free)) > 1:
            first, second = (table.header[position] for position in positions[:2])
            raise Refusal(f'two columns, "{first}" and "{second}", could be the melt. Rename one.')
        if not positions:
            continue
        cells = {cell_text(cell) for cell in table.column(positions[0])} - {""}
        are_states = names_states(cells) or any(
            cell.isalpha() and len(cell) > 1 and sense(cell) for cell in cells
        )
        if title in (_MELT_HEADERS[0], columns.melt) or not are_states:
            reason = "it is named so" if title == columns.melt else "that is its usual header"
            claimed[positions[0]] = Column(
                table.header[positions[0]], Role.MELT, reason, is_read=True
            )
            # Beside our own ids, the lab may have added its heat names.
            if title != _MELT_HEADERS[0] or not any(map(is_melt_id, cells)):
                return
            del free[positions[0]]


def _columns_headed(title: str, free: Mapping[int, str]) -> list[int]:
    """The positions in `free` whose header equals `title`, ignoring case and spaces."""
    return [position for position, header in free.items() if fold(header) == fold(title)]


def _rank_as_id(table: Table, positions: list[int]) -> tuple[bool, bool]:
    """A sort key for possible id columns: (has no alloyloop sample id, has only digits).

    So the campaign's own ids come first, and last a running number, which each file starts anew.
    """
    cells = {cell_text(cell) for position in positions for cell in table.column(position)} - {""}
    return not any(map(id_parts, cells)), all(map(str.isdecimal, cells))


def _unclaimed_column(table: Table, position: int, hints: Hints) -> Column:
    """Classifies a column that the caller has not asked for, by its header and its cells."""
    title, quantity = table.title(position), quantity_of(table.header[position])
    unit = parse_header(title).unit
    if is_listed(title, hints.columns.ignore):
        return Column(title, Role.LABEL, "it is listed in ignore", unit=unit)
    cells = [cell for cell in table.column(position) if cell != ""]
    is_untitled = title != table.header[position] or title.startswith("Unnamed: ")
    if is_untitled and (_counts_rows(cells) or 2 * len(cells) <= len(table.rows)):
        return Column(title, Role.LABEL, "it has no header, and counts rows or is mostly empty")
    is_bare_time = parse_header(title).words == ("time",) and "uration" not in title and not unit
    stamps = (
        is_date(cell) or (is_bare_time and _CLOCK.match(cell_text(cell))) for cell in cells[:50]
    )
    if cells and all(stamps):
        return Column(title, Role.LABEL, "it holds dates or times of day")
    if quantity.kind == QuantityKind.LABEL and names_states({*cells[:1000]}):
        return Column(title, Role.UNKNOWN, "its cells name states of the material")
    axes = {parse_header(other).key for other in table.header} & {"x", "y", "z"}
    if len(axes) == 1 and fold(title) in axes:
        return Column(title, Role.UNKNOWN, "its header is not known")
    return Column(title, Role(quantity.kind), _REASONS[quantity.kind], quantity.name, unit)


def _counts_rows(cells: Sequence[str | float]) -> bool:
    """Whether the cells are whole numbers that rise in steps of 1 to 3, as a row index does."""
    numbers = [NumberReader().value(cell) for cell in cells[:1000]]
    counts = [number for number in numbers if number is not None and number.is_integer()]
    return len(counts) == len(numbers) and all(0 < b - a <= 3 for a, b in pairwise(counts))
