"""A campaign's tables, all through the one reader: results, pools, known results."""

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
from alloyloop.adapters.tables.schema import Reading, Role
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.adapters.tables.typed import TypedTable, read, read_values
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.expressions.tree import Expression, Kind, Symbol, names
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
"""An element with its amount, or two elements; but not a word in capitals."""


def campaign_table(content: bytes, name: str, spec: Spec) -> Table:
    familiarity, table = partial(count_familiar, Hints.of(spec)), None
    read = partial(
        read_table, content, name, sheet=spec.columns.sheet, encoding=spec.columns.encoding
    )
    with suppress(Refusal):
        table = read(familiarity)
    if table is None or not familiarity(table.header):
        # "Material" marks the header only if nothing else does, since a title may start with it.
        table = read(lambda row: familiarity(row) or sum(map(is_headed_as_grades, row)))
    return in_our_terms(with_blanks(identified(content, [table])[0], spec.columns.blank), spec)


def campaign_tables(
    content: bytes, name: str, spec: Spec, ledger: Ledger | None = None
) -> list[Table]:
    """Every visible sheet with a familiar header, or the one that the spec names. Reading their
    rows refuses those that are in doubt."""
    familiarity, matters = partial(count_familiar, Hints.of(spec)), partial(names_a_result, spec)
    columns = spec.columns
    tables = read_tables(content, name, familiarity, matters, columns.sheet, columns.encoding)
    tables = [with_blanks(one, columns.blank) for one in identified(content, tables)]
    return [in_our_terms(one, spec) for one in without_lists(tables, spec, ledger)]


def identified(content: bytes, tables: list[Table]) -> list[Table]:
    """The tables of a file, each with the file's hash, under which its schema is stored."""
    key = sha256(content).hexdigest()
    return [replace(table, file=key) for table in tables]


def names_a_result(spec: Spec, header: list[str]) -> bool:
    titles = [title for one in spec.measured.values() for title in one.titles]
    titles += ["phase", "xrd phase", "status", spec.columns.phase or "", spec.columns.status or ""]
    stems = tuple(fold(before_bracket(title)) for title in titles if title)
    sets = (one for cell in header for one in element_sets({0: cell}, spec.space.elements))
    analysed = any(one.is_measured and one.columns.keys() & {*spec.space.elements} for one in sets)
    return analysed or any(fold(cell).startswith(stems) for cell in header)


def rules_digest(spec: Spec) -> str:
    """Changes when the spec would read more, or something else, from the same file."""
    columns = [(p.name, p.column, p.sd_column) for p in spec.measured.values()]
    columns += [(variable.name, variable.column, None) for variable in spec.process]
    columns += [(p.name, repr(p.where), None) for p in spec.measured.values() if p.where]
    columns += [(p.name, repr(p.levels), None) for p in spec.measured.values() if p.levels]
    rules = (columns, spec.columns.model_dump(exclude_defaults=True, exclude={"ignore"}))
    return sha256(repr(rules).encode()).hexdigest()[:16]


def known_results(content: bytes, name: str, spec: Spec) -> list[Row]:
    """Rows of results by composition; libraries list measured ones, so the slack is theirs."""
    with noting_encoding(table := campaign_table(content, name, spec)):
        schema, rows = read_results(table, spec, MEASURED_SLACK)
    if spec.measured and not schema.properties:
        wanted = ", ".join(f'"{one.column or one.name}"' for one in spec.measured.values())
        raise Refusal(f"{name}: it has none of the columns {wanted}.")
    others = set(map(under_other_conditions, spec.measured))
    return [
        replace(row, values=[v for v in row.values if v.property not in others]) for row in rows
    ]


def read_pool(content: bytes, name: str, spec: Spec, schemas: Schemas | None = None) -> Pool:
    with noting_encoding(table := campaign_table(content, name, spec)):
        typed, listed = listed_candidates(_without_remarks(table), spec, MEASURED_SLACK, schemas)
        formulas = _formulas(spec, typed.table.header)
        titles = [title for title in spec.pool_columns if title not in formulas]
        titles += [title for one in formulas.values() for title in names(one, Kind.COLUMN)]
        columns = {title: _column(typed, title, spec) for title in titles}
        with at(name):
            return Pool(spec, Candidates.of(spec, listed), columns, formulas)


def _formulas(spec: Spec, header: Sequence[str]) -> dict[str, Expression]:
    """Each `computed` or `estimate` that could have been a header, but is a formula."""
    written = {one.computed for one in (*spec.objectives, *spec.limits)}
    written |= {one.own_estimate for one in spec.measured.values()}
    found, headers = {}, {*map(fold, header)}
    for title in (one for one in spec.pool_columns if one in written and fold(one) not in headers):
        absent = f'"{title}" is neither a descriptor nor a column of {spec.space.pool}.'
        with at(f"{absent}{nearest(title, header)} As a formula"):
            formula = spec.scope.formula(title)
        if formula != Symbol(Kind.COLUMN, title):
            found[title] = formula
    return found


def listed_candidates(
    table: Table, spec: Spec, slack: float, schemas: Schemas | None = None
) -> tuple[TypedTable, list[Candidate]]:
    """A table of alloys without results. Every row must give one."""
    given = table.header
    infer = partial((schemas or Schemas()).of, hints=Hints.of(spec, results=False))
    table, schema = with_implied_columns(table, spec, infer)
    if not schema.gives_targets:
        elements = ", ".join(spec.space.elements)
        raise Refusal(
            f'{table.name}: no column is headed "formula", or with {elements}. Add such a column.'
        )
    if table.header[len(given) :] == [TEMPER] and not temper_variable(spec.process):
        tempers = sorted({*map(cell_text, table.column(-1))} - {""})
        raise Refusal(
            f"{table.name}: a temper such as {tempers[0]} is a treatment. Leave it out of the "
            "names, or add to campaign.toml:\n"
            f'  [[process]]\n  name = "{TEMPER}"\n  levels = {json.dumps(tempers)}'
        )
    unread = tuple(replace(column, role=Role.LABEL, is_read=True) for column in schema.columns)
    typed, listed = read(table, replace(schema, columns=unread, analysis=None), slack), []
    for row in read_rows(typed, spec):
        if not row.composition:
            raise Refusal(
                f"{table.place(row.number)}: it gives no composition. Fill it in, or drop the row."
            )
        listed.append(Candidate(row.composition, row.treatment, row.leeway))
    return typed, listed


def _without_remarks(table: Table) -> Table:
    """Footers and subheadings go. `Cu-8 at.% Al` looks like prose, but stays, readable or not."""
    prose = {n: line for n, line in prose_rows(table).items() if not _may_be_an_alloy(line)}
    rows = [(number, cells) for number, cells in table.rows if number not in prose]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def _may_be_an_alloy(line: str) -> bool:
    """A mistyped name of a grade must be refused, and not dropped as a remark."""
    return bool(_STARTS_AS_FORMULA.match(line) or find_grade(line) or nearest_grade(line))


def _column(typed: TypedTable, title: str, spec: Spec) -> Floats:
    table, titles = typed.table, [fold(header) for header in typed.table.header]
    if any(fold(title) == fold(one.column or one.name) for one in spec.measured.values()):
        raise Refusal(f'"{title}" is a measured property, so the pool cannot give it beforehand.')
    if fold(title) not in titles:
        hint = nearest(title, [*table.header, *QUANTITIES])
        raise Refusal(f'"{title}" is neither a descriptor nor a column of {table.name}.{hint}')
    unit = parse_header(title).unit
    wanted = next((one.unit for one in spec.objectives if one.computed == title and one.unit), "")
    units = (unit, wanted) if unit and conversion(unit, wanted) else ("", "")
    reading = Reading(
        title, titles.index(fold(title)), *units, None, is_difference(title), is_signed=True
    )
    faults = Faults(table)
    if (decimal := typed.schema.decimal) == "?.":
        decimal = decimal_mark([{*table.column(reading.column)}], (), semicolons=False)
    values = read_values(table, reading, NumberReader(decimal), faults)
    if faults.by_row:
        raise faults.by_row[min(faults.by_row)][reading.column]
    return np.array([value.number if value else np.nan for value in values])
