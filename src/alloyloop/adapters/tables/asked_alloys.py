"""The alloys that a caller asks about: formulas, mappings and data frames."""

from collections.abc import Iterator, Mapping

from alloyloop.adapters.tables.alloy_columns import MEASURED_SLACK, AlloyReader
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.in_memory import as_table, is_frame, is_series, items_of
from alloyloop.adapters.tables.layout import Layout
from alloyloop.adapters.tables.rows import TARGET_SLACK, read_rows, with_exported_units
from alloyloop.domain.alloys.composition import Candidate, Composition, formula
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.text import Cell, cell_text


def campaign_alloys(item: str | Table, spec: Spec) -> Iterator[tuple[str, Candidate]]:
    """Each alloy's formula, with its composition and as much of a treatment as its row gives."""
    if isinstance(item, str):
        yield item, Candidate(_typed_alloy(item, spec))
        return
    table = with_exported_units(item, spec)
    layout = Layout(table, spec, TARGET_SLACK, outputs=False)
    _check_gives_alloys(table, layout.alloys, ", ".join(spec.space.elements))
    layout.extras, layout.alloys.measured = [], None
    for row, (_, cells) in zip(read_rows(table, layout, spec), table.rows, strict=True):
        if not row.composition:
            raise _no_composition(table, row.number)
        name = _written(layout.alloys, cells) or spec.space.formula(row.composition)
        yield name, Candidate(row.composition, row.treatment)


def any_alloys(given: object, columns: Columns) -> Iterator[tuple[str, Composition | Refusal]]:
    """Outside a campaign: each alloy's formula, with its composition or what is wrong with it."""
    for item in asked_items(given):
        if isinstance(item, str):
            try:
                yield item, parse_formula(item)
            except Refusal as refusal:
                yield item, refusal
            continue
        reader = AlloyReader(item, dict(enumerate(item.header)), columns, SYMBOLS, MEASURED_SLACK)
        _check_gives_alloys(item, reader, "an element")
        for number, cells in item.rows:
            try:
                if not (alloy := reader.target(number, cells)):
                    raise _no_composition(item, number)
                yield _written(reader, cells) or formula(alloy.composition), alloy.composition
            except Refusal as refusal:
                yield _written(reader, cells), refusal


def _typed_alloy(written: str, spec: Spec) -> Composition:
    try:
        return spec.space.alloy(written, ratios=False)
    except Refusal as refusal:
        quotes_it = str(refusal).startswith('"')
        raise Refusal(str(refusal) if quotes_it else f'"{written}": {refusal}') from None


def asked_items(given: object) -> Iterator[str | Table]:
    # A series is a frame's column of formulas, or else one of its rows.
    is_row = is_series(given) and not all(isinstance(value, str) for value in given)
    for position, item in enumerate([given] if is_row else items_of(given), 1):
        if isinstance(item, str):
            yield str(item)
        elif is_frame(item):
            yield as_table(item, "the data frame")
        elif isinstance(item, Mapping) or is_series(item):
            yield as_table(item, "the alloys", position)
        else:
            raise Refusal(
                f"the alloys, row {position}: {str(item)[:60]} is not an alloy. Give a formula "
                'like "Ni50Co50", a mapping like {"Ni": 50, "Co": 50}, or a data frame.'
            )


def _check_gives_alloys(table: Table, reader: AlloyReader, elements: str) -> None:
    if not reader.targets and reader.formula is None:
        raise Refusal(
            f'{table.name}: no column is headed "formula", or with {elements}. Add such a column.'
        )


def _no_composition(table: Table, row: int) -> Refusal:
    return Refusal(f"{table.place(row)}: it gives no composition. Fill it in, or drop the row.")


def _written(reader: AlloyReader, cells: list[Cell]) -> str:
    return "" if reader.formula is None else cell_text(cells[reader.formula])
