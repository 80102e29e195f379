"""Data frames and mappings as tables, so that they are read by the rules for files."""

import csv
import io
import math
import re
import sys
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING, TypeGuard

from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.text import Cell, cell_text

if TYPE_CHECKING:
    from pandas import DataFrame, Series

FIRST_ROW = 2
"""The number of the first row of data, as in a saved file whose first row is the header."""


def is_frame(given: object) -> "TypeGuard[DataFrame]":
    """Whether it is a pandas data frame, found without importing pandas."""
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(given, pandas.DataFrame)


def is_series(given: object) -> "TypeGuard[Series]":
    """Whether it is a pandas series, found without importing pandas."""
    return (pandas := sys.modules.get("pandas")) is not None and isinstance(given, pandas.Series)


def items_of(given: object) -> list[object]:
    """The items of a collection. A string, a mapping or a data frame is one item."""
    if isinstance(given, Iterable) and not (isinstance(given, str | Mapping) or is_frame(given)):
        return list(given)
    return [given]


def as_table(given: object, name: str, first_row: int = FIRST_ROW) -> Table:
    """A table from a data frame, a list of mappings or one mapping; rows count from `first_row`.

    A data frame's index becomes a column if it has a name.
    """
    with at(name):
        titles, rows = _frame_rows(given) if is_frame(given) else _mapping_rows(given)
    table = Table(name, [" ".join(str(title).split()) for title in titles], [])
    for number, values in enumerate(rows, first_row):
        cells = []
        for column, value in enumerate(values):
            with at(table.place(number, column)):
                cells.append(as_cell(value))
        table.rows.append((number, cells))
    return table


def as_cell(value: object) -> Cell:
    """A Python value as a cell: a float or text, which is empty for None, NaN, NA and NaT.

    An `int` becomes text, so that a long id keeps its digits. A collection is refused.
    """
    pandas = sys.modules.get("pandas")
    if value is None or (pandas and (value is pandas.NA or value is pandas.NaT)):
        return ""
    if isinstance(value, str | Integral):
        return str(value).strip()
    if isinstance(value, Real):
        return "" if math.isnan(value) else float(value)
    if isinstance(value, Iterable) and getattr(value, "ndim", None) != 0:
        raise Refusal(
            f"it holds a {type(value).__name__}, not one value. Give each a row of its own."
        )
    return str(value)


def exact_text(cell: Cell, decimal: str | None) -> str:
    """The cell as text that reads back as the same float under this decimal mark.

    Where the mark is a comma, 4.125 would be four thousand, so it is written 4.1250.
    """
    text = cell_text(cell)
    grouped = decimal == "," and isinstance(cell, float) and re.fullmatch(r"-?\d+\.\d{3}", text)
    return f"{text}0" if grouped else text


def as_bytes(table: Table, decimal: str | None) -> bytes:
    """The table as the bytes of a CSV file that reads back with the same values.

    Text that is not ASCII gets a byte order mark, so that the lab's own encoding does not apply.
    """
    output = io.StringIO()
    writer = csv.writer(output)
    if table.remarks:
        writer.writerow([table.remarks])
    writer.writerow(table.header)
    writer.writerows([exact_text(cell, decimal) for cell in cells] for _, cells in table.rows)
    text = output.getvalue()
    return text.encode("utf-8" if text.isascii() else "utf-8-sig", errors="replace")


def _frame_rows(frame: "DataFrame") -> tuple[list[object], list[list[object]]]:
    """Returns a data frame's column names and its rows of values, with a named index as columns."""
    if frame.columns.nlevels > 1:
        raise Refusal("its columns have several levels. Give each column one name.")
    named = [
        level
        for level, title in enumerate(frame.index.names)
        if title not in (None, *frame.columns)
    ]
    whole = frame.reset_index(level=named, allow_duplicates=True) if named else frame
    return [*whole.columns], whole.astype(object).to_numpy().tolist()


def _mapping_rows(given: object) -> tuple[list[object], list[list[object]]]:
    """Returns the keys of the mappings, and a row of values for each, with None for a gap."""
    rows = []
    for row in [given] if is_series(given) else items_of(given):
        if not (isinstance(row, Mapping) or is_series(row)):
            raise Refusal(
                f"{str(row)[:60]!r} is not a row. Give a data frame, or a list of mappings from "
                "header to value."
            )
        rows.append(dict(row.items()))
    titles = list(dict.fromkeys(title for row in rows for title in row))
    return titles, [[row.get(title) for title in titles] for row in rows]
