"""Reading a campaign's own tables: result files, pools, and the results that a table lab knows."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from hashlib import sha256

import numpy as np

from alloyloop.adapters.tables.amounts import MEASURED_SLACK
from alloyloop.adapters.tables.cells import Faults, Table, noting_encoding, prose_rows, with_blanks
from alloyloop.adapters.tables.element_columns import element_sets
from alloyloop.adapters.tables.formula_columns import is_headed_as_grades
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.implied_columns import TEMPER, with_implied_columns
from alloyloop.adapters.tables.infer import count_familiar
from alloyloop.adapters.tables.nimo import in_our_terms
from alloyloop.adapters.tables.read import read_table, read_tables
from alloyloop.adapters.tables.returned_lists import without_lists
from alloyloop.adapters.tables.rows import read_results, read_rows
from alloyloop.adapters.tables.schema import ColumnReading, Role
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.adapters.tables.typed import TypedTable, read, read_values
from alloyloop.advice import Place, Remedy
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.tree import Expression, Symbol, SymbolKind, names
from alloyloop.domain.knowledge.grades import find_grade, nearest_grade
from alloyloop.domain.quantities.headers import before_bracket, parse_header
from alloyloop.domain.quantities.numbers import NumberReader, decimal_mark
from alloyloop.domain.quantities.units import conversion
from alloyloop.domain.quantities.vocabulary import is_difference
from alloyloop.domain.record.facts import under_other_conditions
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.rows import Row
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import temper_variable
from alloyloop.domain.text import cell_text, fold

_ELEMENT = f"(?:{'|'.join(SYMBOLS)})"
_STARTS_AS_FORMULA = re.compile(
    rf"(?![A-Z]{{3,}}\b)[(\[]*{_ELEMENT}(?:[-–_ ]*[\d₀-₉]|[-–_ ,]?{_ELEMENT}(?![a-z]{{2}}))"
)
"""The start of a formula: an element with its amount, or two elements, but no word in capitals."""


def campaign_table(content: bytes, name: str, spec: Spec) -> Table:
    """The one table in a file. Refuses a file with several.

    Its header row is found by the names of the spec's elements, properties and variables.
    """
    familiarity, table = partial(count_familiar, Hints.of(spec)), None
    read_with = partial(
        read_table, content, name, sheet=spec.columns.sheet, encoding=spec.columns.encoding
    )
    with suppress(Refusal):
        table = read_with(familiarity)
    if table is None or not familiarity(table.header):
        # "Material" marks the header only if nothing else does, since a title may start with it.
        table = read_with(lambda row: familiarity(row) or sum(map(is_headed_as_grades, row)))
    return in_our_terms(with_blanks(identified(content, [table])[0], spec.columns.blank), spec)


def campaign_tables(
    content: bytes, name: str, spec: Spec, ledger: Ledger | None = None
) -> list[Table]:
    """The tables of a result file: each visible sheet with a known header, or the spec's sheet.

    Cutting and furnace lists are left out. Rows that are hidden, struck out or too long are in each
    table's `faults`.
    """
    familiarity, matters = partial(count_familiar, Hints.of(spec)), partial(names_a_result, spec)
    columns = spec.columns
    tables = read_tables(content, name, familiarity, matters, columns.sheet, columns.encoding)
    tables = [with_blanks(table, columns.blank) for table in identified(content, tables)]
    return [in_our_terms(table, spec) for table in without_lists(tables, spec, ledger)]


def identified(content: bytes, tables: list[Table]) -> list[Table]:
    """Copies of the tables with `file` set to the SHA-256 of `content`, a key for their schemas."""
    key = sha256(content).hexdigest()
    return [replace(table, file=key) for table in tables]


def names_a_result(spec: Spec, header: list[str]) -> bool:
    """Whether a header has a column for a measured property, a phase, a status or an analysis."""
    titles = [title for measured in spec.measured.values() for title in measured.titles]
    titles += ["phase", "xrd phase", "status", spec.columns.phase or "", spec.columns.status or ""]
    stems = tuple(fold(before_bracket(title)) for title in titles if title)
    sets = (headed for cell in header for headed in element_sets({0: cell}, spec.space.elements))
    analysed = any(
        headed.is_measured and headed.columns.keys() & {*spec.space.elements} for headed in sets
    )
    return analysed or any(fold(cell).startswith(stems) for cell in header)


def rules_digest(spec: Spec) -> str:
    """A short hash of the spec's settings that decide which values are read from a result file."""
    columns = [
        (measured.name, measured.column, measured.sd_column) for measured in spec.measured.values()
    ]
    columns += [(variable.name, variable.column, None) for variable in spec.process]
    columns += [
        (measured.name, repr(measured.where), None)
        for measured in spec.measured.values()
        if measured.where
    ]
    columns += [
        (measured.name, repr(measured.levels), None)
        for measured in spec.measured.values()
        if measured.levels
    ]
    rules = (columns, spec.columns.model_dump(exclude_defaults=True, exclude={"ignore"}))
    return sha256(repr(rules).encode()).hexdigest()[:16]


def known_results(content: bytes, name: str, spec: Spec) -> list[Row]:
    """The parsed rows of a file of results, less the values that fail a property's `where`.

    A composition may miss 100% by `MEASURED_SLACK`, as an analysis may, since libraries list
    measured ones.
    """
    with noting_encoding(table := campaign_table(content, name, spec)):
        schema, rows = read_results(table, spec, MEASURED_SLACK)
    if spec.measured and not schema.properties:
        wanted = ", ".join(
            f'"{measured.column or measured.name}"' for measured in spec.measured.values()
        )
        raise Refusal(f"it has none of the columns {wanted}.", place=Place(name))
    others = set(map(under_other_conditions, spec.measured))
    return [
        replace(row, values=[value for value in row.values if value.property not in others])
        for row in rows
    ]


def read_pool(content: bytes, name: str, spec: Spec, schemas: Schemas | None = None) -> Pool:
    """The pool of candidates in a file, with the numbers of each column that the spec refers to."""
    with noting_encoding(table := campaign_table(content, name, spec)):
        typed, listed = listed_candidates(_without_remarks(table), spec, MEASURED_SLACK, schemas)
        formulas = _formulas(spec, typed.table.header)
        titles = [title for title in spec.pool_columns if title not in formulas]
        titles += [
            title for formula in formulas.values() for title in names(formula, SymbolKind.COLUMN)
        ]
        columns = {title: _column(typed, title, spec) for title in titles}
        with at(name):
            return Pool(spec, Candidates.of(spec, listed), columns, formulas)


def _formulas(spec: Spec, header: Sequence[str]) -> dict[str, Expression]:
    """The spec's `computed` and `estimate` texts that are expressions, parsed, by their text.

    A text that is one of the pool's column headers, `header`, is not an expression.
    """
    written = {goal.computed for goal in (*spec.objectives, *spec.limits)}
    written |= {measured.own_estimate for measured in spec.measured.values()}
    formulas, headers = {}, {*map(fold, header)}
    for title in spec.pool_columns:
        if title not in written or fold(title) in headers:
            continue
        try:
            formula = spec.scope.formula(title)
        except Refusal as refusal:
            raise Refusal(
                f'"{title}" is neither a descriptor nor a column of {spec.space.pool}.'
                f"{nearest(title, header)} As a formula: {refusal.headline}",
                *refusal.remedies,
            ) from None
        if formula != Symbol(SymbolKind.COLUMN, title):
            formulas[title] = formula
    return formulas


def listed_candidates(
    table: Table, spec: Spec, slack: float, schemas: Schemas | None = None
) -> tuple[TypedTable, list[Candidate]]:
    """Reads a table of alloys without results. Returns the typed table, and each row's candidate.

    Every row must give an alloy that adds up to within `slack` percent.
    """
    given = table.header
    infer = partial((schemas or Schemas()).of, hints=Hints.of(spec, results=False))
    table, schema = with_implied_columns(table, spec, infer)
    if not schema.gives_targets:
        elements = ", ".join(spec.space.elements)
        raise Refusal(
            f'no column is headed "formula", or with {elements}. Add such a column.',
            place=Place(table.name),
        )
    if table.header[len(given) :] == [TEMPER] and not temper_variable(spec.process):
        tempers = sorted({*map(cell_text, table.column(-1))} - {""})
        lines = f'  [[process]]\n  name = "{TEMPER}"\n  levels = {json.dumps(tempers)}'
        raise Refusal(
            f"a temper such as {tempers[0]} is a treatment.",
            Remedy(f"Leave it out of the names, or add to campaign.toml:\n{lines}"),
            place=Place(table.name),
        )
    unread = tuple(replace(column, role=Role.LABEL, is_read=True) for column in schema.columns)
    typed, listed = read(table, replace(schema, columns=unread, analysis=None), slack), []
    for row in read_rows(typed, spec):
        if not row.composition:
            raise Refusal(
                "it gives no composition. Fill it in, or drop the row.",
                place=table.place(row.number),
            )
        listed.append(Candidate(row.composition, row.treatment, row.leeway))
    return typed, listed


def _without_remarks(table: Table) -> Table:
    """The table without its footers and subheadings, whose text goes to its `remarks`.

    A line such as `Cu-8 at.% Al` looks like prose but stays, whether it can be read or not.
    """
    prose = {
        number: line for number, line in prose_rows(table).items() if not _may_be_an_alloy(line)
    }
    rows = [(number, cells) for number, cells in table.rows if number not in prose]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def _may_be_an_alloy(line: str) -> bool:
    """Whether a line starts like a formula, or is a grade's name or a likely misspelling of one.

    A mistyped name of a grade must be refused, and not dropped as a remark.
    """
    return bool(_STARTS_AS_FORMULA.match(line) or find_grade(line) or nearest_grade(line))


def _column(typed: TypedTable, title: str, spec: Spec) -> Floats:
    """The numbers in the pool's column headed `title`, one for each row, with NaN for a blank.

    They are converted to the unit of the objective that is `computed` from them, if it has one.
    """
    table, titles = typed.table, [fold(header) for header in typed.table.header]
    if any(
        fold(title) == fold(measured.column or measured.name) for measured in spec.measured.values()
    ):
        raise Refusal(f'"{title}" is a measured property, so the pool cannot give it beforehand.')
    if fold(title) not in titles:
        hint = nearest(title, [*table.header, *QUANTITIES])
        raise Refusal(f'"{title}" is neither a descriptor nor a column of {table.name}.{hint}')
    unit = parse_header(title).unit
    wanted = next(
        (
            objective.unit
            for objective in spec.objectives
            if objective.computed == title and objective.unit
        ),
        "",
    )
    units = (unit, wanted) if unit and conversion(unit, wanted) else ("", "")
    reading = ColumnReading(
        title, titles.index(fold(title)), *units, None, is_difference(title), is_signed=True
    )
    faults = Faults(table)
    if (decimal := typed.schema.decimal) == "?.":
        decimal = decimal_mark([{*table.column(reading.column)}], (), semicolons=False)
    values = read_values(table, reading, NumberReader(decimal), faults)
    if faults.by_row:
        raise faults.by_row[min(faults.by_row)][reading.column]
    return np.array([value.number if value else np.nan for value in values])
