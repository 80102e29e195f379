"""Tables of alloys outside any campaign, for `phase fit` and `phase predict`."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.tables.alloy_columns import FORMULA_HEADERS, MEASURED_SLACK, AlloyReader
from alloyloop.adapters.tables.cells import Table, noting_encoding
from alloyloop.adapters.tables.layout import count_headers
from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.alloys.composition import Composition, formula
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.phase_labels import phase_name
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.text import cell_text, fold

LABEL_HEADERS = ("phase", "phases", "microstructure", "xrd phase", "label", "structure")


def labelled_alloys(
    path: Path, column: str | None, numeric: bool, meanings: Mapping[str, str], layout: Columns
) -> Iterator[tuple[Composition, str | float | None]]:
    """Each row's alloy with its phase, or with its number in `column`; None where that is blank."""
    wanted = [column] if column else LABEL_HEADERS
    table = _table(path, wanted, layout)
    # Some tables put a category in front, as in "PROPERTY: Microstructure".
    names = [{fold(title), fold(title.rpartition(":")[2])} for title in table.header]
    found = [[n for n, name in enumerate(names) if fold(title) in name] for title in wanted]
    positions = next(filter(None, found), [])
    if len(positions) != 1:
        raise Refusal(
            f'{table.name}: there must be exactly one column "{wanted[0]}". Name it with '
            f"{'--target' if numeric else '--column'}.{nearest(wanted[0], table.header)}"
        )
    reader = _reader(table, layout, positions[0], numeric)
    for number, cells in table.rows:
        with noting_encoding(table), at(table.place(number, positions[0])):
            cell = cells[positions[0]]
            output = (
                reader.numbers.number(cell) if numeric else phase_name(cell_text(cell), meanings)
            )
        yield _alloy(table, reader, number, cells) if output is not None else {}, output


def listed_alloys(path: Path, layout: Columns) -> Iterator[tuple[str, Composition | Refusal]]:
    """Each row's alloy as written, with its composition or what is wrong with it."""
    table = _table(path, (), layout)
    reader = _reader(table, layout, None, False)
    for number, cells in table.rows:
        written = "" if reader.formula is None else cell_text(cells[reader.formula])
        try:
            composition = _alloy(table, reader, number, cells)
            yield written or formula(composition), composition
        except Refusal as refusal:
            yield written, refusal


def _table(path: Path, titles: Sequence[str], layout: Columns) -> Table:
    titles = [*FORMULA_HEADERS, *titles, *filter(None, [layout.formula])]

    def familiarity(header: list[str]) -> int:
        # A lone "formula" must outrank a row such as (Al,Ni)CoCrFe, which splits into elements.
        return count_headers(header, titles, SYMBOLS) + ([*map(fold, header)] == ["formula"])

    content = read_bytes(path, str(path))
    table = read_table(content, str(path), familiarity, layout.sheet, layout.encoding)
    if not table.rows:
        raise Refusal(f"{table.name}: there are no rows under its header.")
    return table


def _reader(table: Table, layout: Columns, output: int | None, numeric: bool) -> AlloyReader:
    free = {column: title for column, title in enumerate(table.header) if column != output}
    numbers = [output] if numeric and output is not None else []
    reader = AlloyReader(table, free, layout, SYMBOLS, MEASURED_SLACK, numbers)
    if not reader.targets and reader.formula is None:
        raise Refusal(
            f'{table.name}: no column is headed "formula", or with an element. Add such a header, '
            'or name yours under [columns]: formula = "...".'
        )
    return reader


def _alloy(table: Table, reader: AlloyReader, number: int, cells: list[str | float]) -> Composition:
    if alloy := reader.target(number, cells):
        return alloy.composition
    raise Refusal(f"{table.place(number)}: it gives no composition.")
