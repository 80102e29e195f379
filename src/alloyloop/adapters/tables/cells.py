"""Tables as they were saved, and what is wrong with their cells."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from alloyloop.advice import Remedy
from alloyloop.domain.errors import Refusal
from alloyloop.domain.text import Cell, cell_text, fold

_PROSE = re.compile(r"(?=.*[^\W\d_A-Z]{2}).*\s")


@dataclass
class Table:
    name: str
    header: list[str]
    rows: list[tuple[int, list[Cell]]]
    """Each row with its number as a spreadsheet shows it, and one cell for each header."""
    remarks: str = ""
    """What stands above the header, and any lines of prose among the rows."""
    separator: str = ""
    other_sheets: tuple[str, ...] = ()
    continued: frozenset[tuple[int, int]] = frozenset()
    """Row and column of each cell that repeats the one above, with which it is merged."""
    sheet: str = ""
    """The name of the workbook's sheet; empty for text."""
    remark_on_encoding: str = ""
    """Whole sentences on the encoding, if it had to be assumed."""
    faults: dict[int, Refusal] = field(default_factory=dict)
    """By number, the rows that are not among `rows` because their cells are in doubt."""
    has_means: bool = False
    """Whether it is known to give one value for all the replicates of a sample."""
    file: str = ""
    """The hash of the file's bytes, if its schema is to be stored."""

    def place(self, row: int, column: int | None = None) -> str:
        return f"{self.name}, row {row}" + ("" if column is None else f', "{self.title(column)}"')

    def title(self, column: int) -> str:
        """The column's header, or a name for it if it has none."""
        return self.header[column] or f"column {column + 1}"

    def column(self, column: int) -> list[Cell]:
        return [cells[column] for _, cells in self.rows]

    def rows_with(self, column: int, cell: Cell) -> list[int]:
        """The indices of the rows that have this cell."""
        if column not in self._indices:
            self._indices[column] = defaultdict(list)
            for row, other in enumerate(self.column(column)):
                self._indices[column][other].append(row)
        return self._indices[column][cell]

    @cached_property
    def _indices(self) -> dict[int, dict[Cell, list[int]]]:
        return {}

    @property
    def is_export(self) -> bool:
        return self.header[:3] == ["sample_id", "batch", "status"] and "pareto" in self.header


@dataclass
class Faults:
    """Why cells cannot be read: by row index, and by column or None for the whole row."""

    table: Table
    by_row: dict[int, dict[int | None, Refusal]] = field(default_factory=dict)

    def note(self, row: int, column: int | None, refusal: Refusal) -> None:
        placed = type(refusal)(f"{self.table.place(self.table.rows[row][0], column)}: {refusal}")
        self.by_row.setdefault(row, {}).setdefault(column, placed)

    def first(self, row: int, ignoring: Collection[int] = ()) -> Refusal | None:
        """The row's first fault, except in these columns."""
        faults = self.by_row.get(row, {})
        return next((fault for column, fault in faults.items() if column not in ignoring), None)


@contextmanager
def noting_encoding(table: Table) -> Iterator[None]:
    """Adds the remark on the encoding to any refusal raised inside, which it may explain."""
    try:
        yield
    except Refusal as refusal:
        if table.remark_on_encoding:
            refusal.add_remedy(Remedy(table.remark_on_encoding))
        raise


def prose_rows(table: Table) -> dict[int, str]:
    """By number, the rows with only prose in the first column, like footers and subheadings."""
    first = next((column for column, title in enumerate(table.header) if title), 0)
    return {
        number: cell_text(cells[first])
        for number, cells in table.rows
        if cells.count("") == len(cells) - 1 and _PROSE.match(cell_text(cells[first]))
    }


def with_remarks_aside(table: Table) -> Table:
    """Blanks the rows of prose."""
    if not (prose := prose_rows(table)):
        return table
    rows: list[tuple[int, list[Cell]]] = [
        (number, [""] * len(cells) if number in prose else cells) for number, cells in table.rows
    ]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def with_blanks(table: Table, words: Collection[str]) -> Table:
    """Empties the cells with these words, in columns that otherwise hold mostly numbers."""
    if not words:
        return table
    keys, numeric = set(map(fold, words)), set()
    for column in range(len(table.header)):
        others = [text for text in map(cell_text, table.column(column)) if fold(text) not in keys]
        if 2 * sum(not text or bool(re.search(r"\d", text)) for text in others) >= len(others):
            numeric.add(column)
    rows = [
        (
            number,
            ["" if n in numeric and fold(cell_text(c)) in keys else c for n, c in enumerate(cells)],
        )
        for number, cells in table.rows
    ]
    return replace(table, rows=rows)
