"""A campaign's tables, all through the one reader: results, pools, known results."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from alloyloop.adapters.tables.alloy_columns import MEASURED_SLACK
from alloyloop.adapters.tables.cells import NumberReader, Table, noting_encoding, prose_rows
from alloyloop.adapters.tables.element_columns import element_sets
from alloyloop.adapters.tables.layout import Layout, familiar_headers
from alloyloop.adapters.tables.nimo import in_our_terms
from alloyloop.adapters.tables.read import read_table, read_tables
from alloyloop.adapters.tables.rows import read_results, read_rows
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.results.rows import Row
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold, split_unit

_ELEMENT = f"(?:{'|'.join(SYMBOLS)})"
_STARTS_AS_FORMULA = re.compile(
    rf"(?![A-Z]{{3,}}\b)[(\[]*{_ELEMENT}(?:[-–_ ]*[\d₀-₉]|[-–_ ,]?{_ELEMENT}(?![a-z]{{2}}))"
)
"""An element with its amount, or two elements; but not a word in capitals."""


def campaign_table(content: bytes, name: str, spec: Spec) -> Table:
    familiarity = partial(familiar_headers, spec)
    table = read_table(content, name, familiarity, spec.columns.sheet, spec.columns.encoding)
    return in_our_terms(table, spec)


def campaign_tables(content: bytes, name: str, spec: Spec) -> list[Table]:
    """Every visible sheet with a familiar header, or the one that the spec names. Reading their
    rows refuses those that are in doubt."""
    familiarity, matters = partial(familiar_headers, spec), partial(names_a_result, spec)
    columns = spec.columns
    tables = read_tables(content, name, familiarity, matters, columns.sheet, columns.encoding)
    return [in_our_terms(table, spec) for table in tables]


def names_a_result(spec: Spec, header: list[str]) -> bool:
    titles = [title for one in spec.measured.values() for title in (one.name, one.column)]
    titles += ["phase", "xrd phase", "status", spec.columns.phase, spec.columns.status]
    stems = tuple(fold(split_unit(title)[0]) for title in titles if title)
    sets = (one for cell in header for one in element_sets({0: cell}, spec.space.elements))
    return any(one.measured for one in sets) or any(fold(cell).startswith(stems) for cell in header)


def known_results(content: bytes, name: str, spec: Spec) -> list[Row]:
    """Rows of results by composition; libraries list measured ones, so the slack is theirs."""
    with noting_encoding(table := campaign_table(content, name, spec)):
        layout, rows = read_results(table, spec, MEASURED_SLACK)
    if spec.measured and not layout.properties:
        wanted = ", ".join(f'"{one.column or one.name}"' for one in spec.measured.values())
        raise Refusal(f"{name}: it has none of the columns {wanted}.")
    return rows


def read_pool(content: bytes, name: str, spec: Spec) -> Pool:
    with noting_encoding(table := campaign_table(content, name, spec)):
        return _pool(_without_remarks(table), name, spec)


def _pool(table: Table, name: str, spec: Spec) -> Pool:
    layout = Layout(table, spec, MEASURED_SLACK, outputs=False)
    if not layout.alloys.targets and layout.alloys.formula is None:
        elements = ", ".join(spec.space.elements)
        raise Refusal(f"{name}: there is no formula column, and none for the elements {elements}.")
    layout.extras, layout.alloys.measured = [], None
    listed = []
    for row in read_rows(table, layout, spec):
        if not row.composition:
            raise Refusal(f"{table.place(row.number)}: it gives no composition.")
        listed.append(Candidate(row.composition, row.treatment, row.leeway))
    columns = {title: _column(table, title, spec) for title in spec.pool_columns}
    with at(name):
        return Pool(spec, Candidates.of(spec, listed), columns)


def _without_remarks(table: Table) -> Table:
    """Footers and subheadings go. `Cu-8 at.% Al` looks like prose, but stays, readable or not."""
    prose = {n: line for n, line in prose_rows(table).items() if not _STARTS_AS_FORMULA.match(line)}
    rows = [(number, cells) for number, cells in table.rows if number not in prose]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def _column(table: Table, title: str, spec: Spec) -> np.ndarray:
    if any(fold(title) == fold(one.column or one.name) for one in spec.measured.values()):
        raise Refusal(f'"{title}" is a measured property, so the pool cannot give it beforehand.')
    titles = [fold(header) for header in table.header]
    if fold(title) not in titles:
        hint = nearest(title, [*table.header, *QUANTITIES])
        raise Refusal(f'"{title}" is neither a descriptor nor a column of {table.name}.{hint}')
    column = titles.index(fold(title))
    numbers, values = NumberReader(table, [column], spec.columns.decimal), []
    for number, cells in table.rows:
        with at(table.place(number, column)):
            values.append(numbers.number(cells[column]))
    return np.array(values, dtype=float)
