"""Tables as they were saved, and what is wrong with their cells."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from alloyloop.advice import Place, Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import Cell, cell_text, fold

_PROSE = re.compile(r"(?=.*[^\W\d_A-Z]{2}).*\s")


@dataclass(frozen=True)
class HeaderPlace(Place):
    """The place of a whole column, for a refusal whose cause quotes the column's header.

    It is worded as the file alone, so that the message does not give the header twice.
    """

    def __str__(self) -> str:
        return self.name


@dataclass
class Table:
    """A header and rows of cells, as a file or one sheet of a workbook has them."""

    name: str
    """The file's name, followed by the sheet's if the workbook has several."""
    header: list[str]
    rows: list[tuple[int, list[Cell]]]
    """Each row with its number as a spreadsheet shows it, and one cell for each header."""
    remarks: str = ""
    """What stands above the header, and any lines of prose among the rows."""
    separator: str = ""
    """The character between the cells of a text file; empty for a workbook."""
    other_sheets: tuple[str, ...] = ()
    """The names of the workbook's sheets that are not empty and were not read."""
    continued: frozenset[tuple[int, int]] = frozenset()
    """The (row number, column) of each cell that is merged with the one above, and repeats it."""
    sheet: str = ""
    """The name of the workbook's sheet; empty for text."""
    remark_on_encoding: str = ""
    """Whole sentences on the encoding, if it had to be assumed."""
    faults: dict[int, Refusal] = field(default_factory=dict)
    """By row number, why a row is left out of `rows`: it is hidden, struck out or too long."""
    has_means: bool = False
    """Whether it is known to give one value for all the replicates of a sample."""
    file: str = ""
    """The hash of the file's bytes, if its schema is to be stored."""

    def place(self, row: int, column: int | None = None) -> Place:
        """The location for a message: the row with the number `row`, or its cell at `column`."""
        return Place(self.name, row, None if column is None else self.title(column))

    def header_place(self, title: str) -> Place:
        """The location of the column headed `title`, for a message that quotes that header itself.

        It is printed as the table's name alone.
        """
        return HeaderPlace(self.name, column=title)

    def title(self, column: int) -> str:
        """The header at this position, or a name like `column 3` if the header is blank."""
        return self.header[column] or f"column {column + 1}"

    def column(self, column: int) -> list[Cell]:
        """The cells of the column at this position, one for each row."""
        return [cells[column] for _, cells in self.rows]

    def rows_with(self, column: int, cell: Cell) -> list[int]:
        """The indices in `rows` of the rows that have this cell in this column."""
        if column not in self._indices:
            self._indices[column] = defaultdict(list)
            for row, other in enumerate(self.column(column)):
                self._indices[column][other].append(row)
        return self._indices[column][cell]

    @cached_property
    def _indices(self) -> dict[int, dict[Cell, list[int]]]:
        """The cache of `rows_with`: by column and cell, the indices of the rows."""
        return {}

    @property
    def is_export(self) -> bool:
        """Whether the header is that of a table of samples that `alloyloop export` wrote."""
        return self.header[:3] == ["sample_id", "batch", "status"] and "pareto" in self.header


@dataclass
class Faults:
    """Why cells cannot be read: by row index, and by column or None for the whole row."""

    table: Table
    by_row: dict[int, dict[int | None, Refusal]] = field(default_factory=dict)

    def note(self, row: int, column: int | None, refusal: Refusal) -> None:
        """Stores a copy of the refusal with its location, unless that cell has a fault already.

        `row` is an index in the table's rows, and not a row's number.
        """
        placed = refusal.placed(self.table.place(self.table.rows[row][0], column))
        self.by_row.setdefault(row, {}).setdefault(column, placed)

    def first(self, row: int, ignoring: Collection[int] = ()) -> Refusal | None:
        """The first fault of the row at this index, outside the columns `ignoring`; or None."""
        faults = self.by_row.get(row, {})
        return next((fault for column, fault in faults.items() if column not in ignoring), None)


@contextmanager
def in_table(table: Table) -> Iterator[None]:
    """A context that adds the table's name to any refusal raised in it without a location."""
    try:
        yield
    except Refusal as refusal:
        if not refusal.places:
            refusal.add_place(table.name)
        raise


@contextmanager
def noting_encoding(table: Table) -> Iterator[None]:
    """A context that adds the table's `remark_on_encoding`, if any, to a refusal raised in it.

    The encoding was then assumed, which may explain the refusal.
    """
    try:
        yield
    except Refusal as refusal:
        if table.remark_on_encoding:
            refusal.add_remedy(Remedy(table.remark_on_encoding))
        raise


def prose_rows(table: Table) -> dict[int, str]:
    """By row number, the text of each row whose only filled cell is prose in the first column.

    Such rows are footers and subheadings.
    """
    first = next((column for column, title in enumerate(table.header) if title), 0)
    return {
        number: cell_text(cells[first])
        for number, cells in table.rows
        if cells.count("") == len(cells) - 1 and _PROSE.match(cell_text(cells[first]))
    }


def with_remarks_aside(table: Table) -> Table:
    """The table with its rows of prose blanked, and their text added to its `remarks`."""
    if not (prose := prose_rows(table)):
        return table
    rows: list[tuple[int, list[Cell]]] = [
        (number, [""] * len(cells) if number in prose else cells) for number, cells in table.rows
    ]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def with_blanks(table: Table, words: Collection[str]) -> Table:
    """The table with these words blanked, in the columns that otherwise hold mostly numbers."""
    if not words:
        return table
    keys, numeric_columns = set(map(fold, words)), set()
    for column in range(len(table.header)):
        others = [text for text in map(cell_text, table.column(column)) if fold(text) not in keys]
        if 2 * sum(not text or bool(re.search(r"\d", text)) for text in others) >= len(others):
            numeric_columns.add(column)
    rows = [
        (
            number,
            [
                "" if position in numeric_columns and fold(cell_text(cell)) in keys else cell
                for position, cell in enumerate(cells)
            ],
        )
        for number, cells in table.rows
    ]
    return replace(table, rows=rows)
