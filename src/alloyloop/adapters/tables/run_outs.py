"""Columns that say which values of another column are bounds, such as `run-out` beside a life."""

import re
from collections.abc import Sequence
from dataclasses import replace

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.schema import Column, ColumnReading, Role
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.levels import sense
from alloyloop.domain.quantities.numbers import NumberReader, is_blank, split_bound
from alloyloop.domain.quantities.units import is_time
from alloyloop.domain.record.conditions import is_listed
from alloyloop.domain.text import Cell, cell_text, fold

_RUN_OUT = re.compile(
    r"r[ua]nouts?|(?<!un)(?<!left)(right)?censor(ed|ing)?|suspended|survived"
    r"|(un|not)(broken|failed|ruptured|fractured)|nofailure|didnot(fail|break|rupture)"
)
_BROKE = re.compile(r"(is|has)?(failed|failure|broken?|ruptured|fractured|event|uncensored)")
_LIFE = {"life", "lifetime", "cycles", "nf", "time"}


def with_bound_columns(
    table: Table, hints: Hints, readings: Sequence[ColumnReading], claimed: dict[int, Column]
) -> list[ColumnReading]:
    """The readings, each with `bound_column` set if a column marks some values as only bounds.

    Such a column is headed like `run-out`, `censored`, `suspended` or `unbroken`, or has those
    words in its cells, or has a lone `>` or `<` in them. Words mark a life, and signs mark the
    result beside them or the one that their header names.

    Refuses such a column if it is not clear which values it marks, since they would be taken as
    exact. That includes a column like `failed` that says no beside a life.
    """
    numeric = [reading for reading in readings if not reading.levels]
    bound_columns: dict[int, int] = {}
    value_columns = {reading.column for reading in numeric}
    for position in range(len(table.header)) if numeric and not table.is_export else ():
        title = table.title(position)
        if position in value_columns or is_listed(title, hints.columns.ignore):
            continue
        marked = _marked_columns(table, position, numeric, position in claimed)
        if marked is None:
            continue
        if len(marked) != 1 or bound_columns.setdefault(marked[0], position) != position:
            raise Refusal(
                f'"{title}" may say that some values are only bounds, as for a run-out. Write '
                'each such value like ">1000".',
                ColumnRule("Then delete that column, or list it", "ignore", f'["{title}"]'),
                place=table.header_place(title),
            )
        if position not in claimed and _only_marks(table, position):
            about = f"the bounds of {table.title(marked[0])}"
            claimed[position] = Column(title, Role.BOUND, f"it gives {about}", about, "", True)
    return [
        replace(reading, bound_column=bound_columns.get(reading.column)) for reading in readings
    ]


def marked_bound(title: str, cell: Cell) -> str:
    """`>` or `<` if this cell marks its row's value as a bound, and "" if the value is exact.

    `title` is the header of the cell's column, like `run-out`. An unclear word under it is refused.
    """
    sign, rest = split_bound(cell_text(cell))
    if sign and not rest:
        return sign
    if _RUN_OUT.fullmatch(_key(cell)):
        return ">"
    if is_blank(cell) or not _RUN_OUT.search(_key(title)) or _BROKE.fullmatch(_key(cell)):
        return ""
    if (answer := sense(cell)) is None or answer.is_verdict:
        raise Refusal(
            f'"{cell_text(cell)}" under "{title}" does not say whether it ran out. Write yes or no.'
        )
    return ">" if answer.is_positive else ""


def _marked_columns(
    table: Table, position: int, readings: Sequence[ColumnReading], is_claimed: bool
) -> list[int] | None:
    """The positions of the columns whose values the column at `position` may mark as bounds.

    None if it marks none of the readings. An empty list if it may mark some, but not clearly.
    """
    title, cells = _key(table.title(position)), {*table.column(position)}
    words = {cell for cell in cells if isinstance(cell, str) and not cell[:1].isdigit()}
    columns = sorted({reading.column for reading in readings})
    named = [
        column for column in columns if (stem := _stem(table, column)) in title and len(stem) > 1
    ]
    lives = sorted(
        {reading.column for reading in readings if _is_a_life(table.title(reading.column), reading)}
    )
    if any(sign and not rest for sign, rest in map(split_bound, words)):
        beside = [
            column for column in (position - 1, position + 1) if 0 <= column < len(table.header)
        ]
        beside = [column for column in beside if column in columns or _holds_numbers(table, column)]
        marked = named or beside
        return marked if {*marked} & {*columns} else None
    if _RUN_OUT.search(title):
        if any(map(_is_a_quantity, cells)):
            # A life that equals the length of its test is likely a run-out.
            rows = (row for _, row in table.rows if _is_a_quantity(row[position]))
            return (
                []
                if any(row[column] == row[position] for row in rows for column in lives)
                else None
            )
        if all(map(is_blank, cells)):
            return None
        if lives:
            return [column for column in named if column in lives] if named else lives
        # It is then about a life that the campaign does not read.
        others = (table.title(column) for column in range(len(table.header)) if column != position)
        return None if any(map(_is_a_life, others)) and not named else []
    if lives and any(_RUN_OUT.fullmatch(_key(word)) for word in words if len(word) < 20):
        return lives
    if lives and _BROKE.fullmatch(title) and not is_claimed:
        # "Not failed" may be about the specimen or about the melt.
        answers = filter(None, map(sense, cells))
        return [] if any(not answer.is_positive for answer in answers) else None
    return None


def _only_marks(table: Table, position: int) -> bool:
    """Whether a column only marks bounds, and has no other words such as a failure mode."""
    signs = (split_bound(cell_text(cell))[1] in ("", "=") for cell in table.column(position))
    return bool(_RUN_OUT.search(_key(table.title(position)))) or all(signs)


def _is_a_life(title: str, reading: ColumnReading | None = None) -> bool:
    """Whether a header is that of a lifetime or a number of cycles.

    With a `reading`, its name and unit are looked at too, and any time counts.
    """
    header = parse_header(title)
    if reading is None:
        return bool((_LIFE - {"time"}) & {*header.words})
    unit = reading.unit or reading.wanted_unit
    words = {*header.words, *parse_header(reading.name).words, fold(unit)}
    return bool(_LIFE & words) or is_time(unit)


def _is_a_quantity(cell: Cell) -> bool:
    """Whether the cell is a number other than the flags 0 and 1, like the cycles of a run-out."""
    return sense(cell) is None and NumberReader(".").value(cell) is not None


def _holds_numbers(table: Table, position: int) -> bool:
    return any(NumberReader(".").value(cell) is not None for cell in table.column(position)[:100])


def _stem(table: Table, position: int) -> str:
    return _key(parse_header(table.title(position)).stem)


def _key(cell: Cell) -> str:
    """The cell's letters and digits, in lower case."""
    return re.sub(r"\W", "", fold(cell_text(cell)))
