"""Alloys that a caller asks about or fits a phase model on: formulas, files and data frames."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.tables.amounts import MEASURED_SLACK, TARGET_SLACK
from alloyloop.adapters.tables.campaign_tables import listed_candidates
from alloyloop.adapters.tables.cells import Table, noting_encoding, with_blanks
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.in_memory import as_table, is_frame, is_series, items_of
from alloyloop.adapters.tables.infer import count_familiar, infer_schema
from alloyloop.adapters.tables.read import read_table
from alloyloop.adapters.tables.typed import TypedTable, read
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Candidate, Composition, formula
from alloyloop.domain.alloys.phase_labels import phase_name
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.knowledge.written_alloys import read_alloy
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.process import treatment_of_temper
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import cell_text, fold

LABEL_HEADERS = ("phase", "phases", "microstructure", "xrd phase", "label", "structure")
AlloysAsWritten = Iterator[tuple[str, Composition | Refusal]]
"""Each alloy as written, with its composition or what is wrong with it."""


def labelled_alloys(
    path: Path, column: str | None, numeric: bool, meanings: Mapping[str, str], layout: Columns
) -> Iterator[tuple[Composition, str | float | None]]:
    """Yields each row of a file as (composition, label), for fitting a model.

    The label is the phase in `column`, with the lab's words translated by `meanings`. With
    `numeric`, it is the number in that column. For a blank label, the composition is empty and the
    label is None.
    """
    wanted = [column] if column else LABEL_HEADERS
    table = _table(path, Hints(layout, headers={title: title for title in wanted}))
    names = [
        {fold(title), fold(title.rpartition(":")[2]), fold(parse_header(title).stem)}
        for title in table.header
    ]
    matches = [
        [position for position, name in enumerate(names) if fold(title) in name] for title in wanted
    ]
    if len(positions := next(filter(None, matches), [])) != 1:
        raise Refusal(
            f'there must be exactly one column "{wanted[0]}". Name it with '
            f"{'--target' if numeric else '--column'}.{nearest(wanted[0], table.header)}",
            place=Place(table.name),
        )
    title = table.header[positions[0]]
    target = (Property(name="target", column=title),) if numeric else ()
    typed = _typed(table, Hints(layout.model_copy(update={"phase": title}), properties=target))
    for row, (number, cells) in enumerate(table.rows):
        output: str | float | None = None
        if not numeric:
            with noting_encoding(table), at(table.place(number, positions[0])):
                output = phase_name(cell_text(cells[positions[0]]), meanings)
        elif fault := typed.faults.by_row.get(row, {}).get(positions[0]):
            raise fault
        elif value := typed.values["target"][row]:
            if value.bound:
                place = table.place(number, positions[0])
                raise Refusal("it is a bound, and this model needs exact values.", place=place)
            output = value.number
        alloy = {} if output is None else _alloy(typed, row)
        if isinstance(alloy, Refusal):
            raise alloy
        yield alloy, output


def listed_alloys(path: Path, layout: Columns) -> AlloysAsWritten:
    """Yields each row of a file as (the alloy as written, its composition or its refusal)."""
    return _row_alloys(_typed(_table(path, Hints(layout)), Hints(layout)))


def any_alloys(given: object, columns: Columns) -> AlloysAsWritten:
    """Yields (the alloy as written, its composition or its refusal), without a campaign.

    `given` is a formula, a mapping, a data frame, or a collection of those.
    """
    for item in asked_items(given):
        if isinstance(item, Table):
            yield from _row_alloys(_typed(item, Hints(columns)))
            continue
        try:
            yield item, read_alloy(item).composition
        except Refusal as refusal:
            yield item, refusal


def campaign_alloys(item: str | Table, spec: Spec) -> Iterator[tuple[str, Candidate]]:
    """Yields (formula, candidate) for one formula or each row of a table, as `spec` reads it.

    A candidate's treatment has only the settings that its row gives, or the temper in its name.
    """
    if isinstance(item, str):
        try:
            named = spec.space.read(item, ratios=False)
            yield item, Candidate(named.composition, treatment_of_temper(spec.process, named))
        except Refusal as refusal:
            # A refusal of the formula itself starts by quoting it.
            if not refusal.headline.startswith('"'):
                refusal.add_place(f'"{item}"')
            raise
        return
    typed, alloys = listed_candidates(item, spec, TARGET_SLACK)
    for row, alloy in enumerate(alloys):
        yield (
            _written(typed, row) or spec.space.formula(alloy.composition),
            replace(alloy, leeway={}),
        )


def asked_items(given: object) -> Iterator[str | Table]:
    """Yields each formula in `given` as text, and each mapping or data frame as a table."""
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
                f'{str(item)[:60]} is not an alloy. Give a formula like "Ni50Co50", a mapping like '
                '{"Ni": 50, "Co": 50}, or a data frame.',
                place=Place("the alloys", position),
            )


def _table(path: Path, hints: Hints) -> Table:
    """The one table in a file. Refuses a table without rows."""
    content, layout = read_bytes(path, str(path)), hints.columns
    table = read_table(
        content, str(path), partial(_familiarity, hints), layout.sheet, layout.encoding
    )
    if not table.rows:
        raise Refusal("there are no rows under its header.", place=Place(table.name))
    return with_blanks(table, layout.blank)


def _familiarity(hints: Hints, header: list[str]) -> int:
    """How many texts in `header` are known column headers. A lone `formula` counts twice."""
    count = count_familiar(hints, header)
    # A lone "formula" must outrank a row such as (Al,Ni)CoCrFe, which splits into elements.
    return count + 1 if [*map(fold, header)] == ["formula"] else count


def _typed(table: Table, hints: Hints) -> TypedTable:
    """The table with its cells parsed. Refuses a table that has no target compositions."""
    schema = infer_schema(table, hints)
    if not schema.gives_targets:
        raise Refusal(
            'no column is headed "formula", or with an element.',
            ColumnRule("Add such a header, or name yours", "formula", '"..."'),
            place=Place(table.name),
        )
    return read(table, replace(schema, analysis=None), MEASURED_SLACK)


def _row_alloys(typed: TypedTable) -> AlloysAsWritten:
    """Yields each row as (the alloy as written, its composition or its refusal)."""
    for row in range(len(typed.table.rows)):
        alloy = _alloy(typed, row)
        yield _written(typed, row) or ("" if isinstance(alloy, Refusal) else formula(alloy)), alloy


def _alloy(typed: TypedTable, row: int) -> Composition | Refusal:
    """The composition of the row at this index, or the refusal that says why it has none."""
    place = typed.table.place(typed.table.rows[row][0])
    missing = Refusal("it gives no composition. Fill it in, or drop the row.", place=place)
    return typed.faults.first(row) or typed.as_made(row) or missing


def _written(typed: TypedTable, row: int) -> str:
    """A row's formula as the table has it; empty if the table has no column of formulas."""
    formulas = typed.schema.formulas
    return cell_text(typed.table.rows[row][1][formulas.column]) if formulas else ""
