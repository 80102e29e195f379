"""A table about one sample, rewritten with that sample's id in every row."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from alloyloop.adapters.tables.cells import Table, prose_rows
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.schema import Role
from alloyloop.domain.quantities.statistics import statistic_of_row
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, cell_text

_NAMING = (Role.ID, Role.MELT, Role.SPECIMEN)


@dataclass(frozen=True)
class Outline:
    """A table with just enough of its schema to tell which samples it is about."""

    table: Table
    naming: dict[Role, int]
    """The positions of the columns that name a sample, a melt or a specimen."""
    has_results: bool
    gives_targets: bool

    @classmethod
    def of(cls, table: Table, spec: Spec) -> Self:
        """Finds a table's columns of names, and whether it has results and target compositions."""
        schema = infer_schema(table, Hints.of(spec))
        naming = {role: position for role in _NAMING if (position := schema.find(role)) is not None}
        has_labels = any(schema.find(role) is not None for role in (Role.PHASE, Role.STATUS))
        has_results = bool(schema.properties or schema.analysis or has_labels)
        return cls(table, naming, has_results and bool(table.rows), schema.gives_targets)

    def names(self) -> list[str]:
        """Each row's sample, melt or specimen name, which may be "". Rows of prose are skipped."""
        columns = [
            position
            for position in self.naming.values()
            if any(cell != "" for cell in self.table.column(position))
        ]
        prose = prose_rows(self.table)
        rows = (cells for number, cells in self.table.rows if number not in prose)
        return [cell_text(cells[columns[0]]) if columns else "" for cells in rows]

    def without(self, names: Collection[str]) -> Self:
        """The outline without the rows whose sample, melt or specimen has one of these names."""
        rows = [
            (number, cells)
            for number, cells in self.table.rows
            if not any(cell_text(cells[column]) in names for column in self.naming.values())
        ]
        return replace(self, table=replace(self.table, rows=rows))

    @property
    def has_ids(self) -> bool:
        """Whether the table has a column of sample ids or melt ids. Specimens do not count."""
        return bool(self.naming.keys() - {Role.SPECIMEN})


def with_ids(outline: Outline, ids: Mapping[str, str], specimen: str) -> Table:
    """The table with each sample name replaced by its id in `ids`, and without the other rows.

    Unless the table has a column of specimens, one is added. Its cells are `specimen`, a colon and
    the name that was replaced.
    """
    table = outline.table
    column = next(position for position in outline.naming.values() if any(table.column(position)))
    rows = [
        (number, [*cells[:column], sample_id, *cells[column + 1 :]])
        for number, cells in table.rows
        if (sample_id := ids.get(cell_text(cells[column])))
    ]
    if Role.SPECIMEN in outline.naming:
        return replace(table, rows=rows)
    names = {number: cell_text(cells[column]) for number, cells in table.rows}
    rows = [(number, [*cells, f"{specimen}: {names[number]}"]) for number, cells in rows]
    return replace(table, header=[*table.header, "specimen"], rows=rows)


def with_subject(outlines: Sequence[Outline], title: str, subject: str, specimen: str) -> Table:
    """The rows of these sheets as one table, with the id `subject` in a first column `title`.

    A `specimen` column joins `specimen`, the sheet's name if there are several, and the names in
    the row. So two files about one sample give replicates, and a file that has changed contradicts
    its earlier version.
    """
    first = outlines[0].table
    whole = Table(first.name, [title, "specimen"], [], first.remarks)
    rows: list[dict[tuple[str, int], Cell]] = []
    for outline in outlines:
        table, prose = outline.table, prose_rows(outline.table)
        BadRows({(table.sheet, number): fault for number, fault in table.faults.items()}).check()
        keys = {
            column: (header, table.header[:column].count(header))
            for column, header in enumerate(table.header)
            if column not in outline.naming.values()
        }
        for number, cells in (row for row in table.rows if row[0] not in prose):
            if statistic_of_row(cells):
                continue
            row_names = (cell_text(cells[column]) for column in outline.naming.values())
            parts = [specimen, table.sheet if len(outlines) > 1 else "", *row_names]
            # One cell that spans several rows is one reading.
            row = {
                key: cells[column]
                for column, key in keys.items()
                if (number, column) not in table.continued
            }
            names: dict[tuple[str, int], Cell] = {
                (title, 0): subject,
                ("specimen", 0): ": ".join(filter(None, parts)),
            }
            rows.append(names | row)
    columns = list(dict.fromkeys(key for row in rows for key in row))
    whole.header = [header for header, _ in columns]
    whole.rows = [
        (number, [row.get(key, "") for key in columns]) for number, row in enumerate(rows, 2)
    ]
    return whole
