"""Columns that a table implies: the temper in a name such as 6061-T6, and a campaign's one alloy.

They are added to the table, so that they are read and compared as any other column is.
"""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.formula_columns import is_headed_as_grades
from alloyloop.adapters.tables.schema import Role, Schema
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.grades import find_grade, nearest_grade
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.record.conditions import is_listed
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable, temper_variable
from alloyloop.domain.text import Cell, cell_text, fold

TEMPER, FORMULA = "temper", "formula"


def with_implied_columns(
    table: Table, spec: Spec, infer: Callable[[Table], Schema]
) -> tuple[Table, Schema]:
    """Returns (table, schema), with a column added for tempers or the alloy if one is implied.

    A temper is implied by a name like `6061-T6`, and the alloy by a campaign that has only one.
    """
    schema = infer(table)
    wider = with_tempers(table, schema, spec.process)
    if len(spec.space.alloy) == 1 and not schema.gives_targets:
        wider = _with_the_fixed_alloy(table, schema, spec)
    return wider, schema if wider is table else infer(wider)


def _with_the_fixed_alloy(table: Table, schema: Schema, spec: Spec) -> Table:
    """The table with a column that gives the campaign's one alloy to the rows that need it.

    Those are the rows with a treatment and without an alloyloop sample id. A sample with such an id
    has its alloy already.
    """
    settings = [*schema.categories.values(), *(reading.column for reading in schema.variables)]
    ids, rows = schema.find(Role.ID), set()
    for number, cells in table.rows:
        is_ours = ids is not None and id_parts(cell_text(cells[ids]))
        if not is_ours and any(not is_blank(cells[position]) for position in settings):
            rows.add(number)
    if not rows:
        return table
    check_names_no_alloy(table, spec.columns.ignore)
    space = spec.space
    alloy = f"{space.formula(space.fixed[0].composition, names=False)} {space.shown_unit}"
    return with_alloy(table, alloy, rows)


def check_names_no_alloy(table: Table, ignored: Collection[str]) -> None:
    """Refuses a table with a filled column headed like `Material`, unless it is in `ignored`.

    It is called when no alloy could be read from the table. Such a column may name other alloys.
    """
    for position, title in enumerate(table.header):
        names = [cell_text(cell) for cell in table.column(position) if not is_blank(cell)]
        if names and is_headed_as_grades(title) and not is_listed(title, ignored):
            raise Refusal(
                f'"{title}" may name other alloys, such as "{names[0]}".{nearest_grade(names[0])}',
                ColumnRule("If it does not, list it", "ignore", f'["{title}"]'),
                place=table.header_place(title),
            )


def with_alloy(table: Table, written: str, numbers: Collection[int]) -> Table:
    """The table with a new `formula` column, which has `written` in the rows with these numbers."""
    rows = [
        (number, [*cells, written if number in numbers else ""]) for number, cells in table.rows
    ]
    return replace(table, header=[*table.header, FORMULA], rows=rows)


def with_tempers(table: Table, schema: Schema, variables: Sequence[Variable] = ()) -> Table:
    """The table with each temper, as in `6061-T6`, moved from the grade's name to a column.

    That column is added if need be. A row that gives two different tempers becomes a fault.
    """
    if not schema.formulas:
        return table
    names, split = schema.formulas.column, dict[Cell, tuple[str, str]]()
    for cell in {*table.column(names)}:
        with suppress(Refusal):
            if (match := find_grade(cell_text(cell))) and match[1]:
                split[cell] = match[0].name, match[1]
    if not split:
        return table
    variable = temper_variable(variables)
    title = variable.titles[-1] if variable else TEMPER
    headed = (column for column, header in enumerate(table.header) if fold(header) == fold(title))
    position = schema.categories.get(variable.name) if variable else None
    position = next(headed, len(table.header)) if position is None else position
    added = [title] if position == len(table.header) else []
    rows, faults = [], dict(table.faults)
    for number, given in table.rows:
        cells = [*given, *("" for _ in added)]
        if given[names] in split:
            stated = cells[position]
            cells[names], cells[position] = split[given[names]]
            if not is_blank(stated) and fold(cell_text(stated)) != fold(cell_text(cells[position])):
                faults[number] = Refusal(
                    f'it says "{stated}", but the alloy is "{given[names]}". Give the temper once.',
                    place=table.place(number, position),
                )
                continue
        rows.append((number, cells))
    return replace(table, header=[*table.header, *added], rows=rows, faults=faults)
