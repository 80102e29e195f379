"""A campaign's tables, all through the one reader: results, pools, known results."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.composition import Candidate
from alloyloop.domain.descriptors import QUANTITIES
from alloyloop.domain.elements import SYMBOLS
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.results.alloys import MEASURED_SLACK
from alloyloop.domain.results.cells import NumberReader, Table, prose_rows
from alloyloop.domain.results.layout import Layout, familiar_headers
from alloyloop.domain.results.rows import Row, read_results, read_rows
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import fold

_ELEMENT = f"(?:{'|'.join(SYMBOLS)})"
_STARTS_AS_FORMULA = re.compile(
    rf"(?![A-Z]{{3,}}\b)[(\[]*{_ELEMENT}(?:[-–_ ]*[\d₀-₉]|[-–_ ,]?{_ELEMENT}(?![a-z]{{2}}))"
)
"""An element with its amount, or two elements; but not a word in capitals."""


def campaign_table(content: bytes, name: str, spec: Spec) -> Table:
    return read_table(content, name, partial(familiar_headers, spec), spec.columns.sheet)


def known_results(content: bytes, name: str, spec: Spec) -> list[Row]:
    """Rows of results by composition; libraries list measured ones, so the slack is theirs."""
    layout, rows = read_results(campaign_table(content, name, spec), spec, MEASURED_SLACK)
    if spec.measured and not layout.properties:
        wanted = ", ".join(f'"{one.column or one.name}"' for one in spec.measured.values())
        raise Refusal(f"{name}: it has none of the columns {wanted}.")
    return rows


def read_pool(content: bytes, name: str, spec: Spec) -> Pool:
    table = _without_remarks(campaign_table(content, name, spec))
    layout = Layout(table, spec, MEASURED_SLACK, outputs=False)
    if not layout.alloys.targets and layout.alloys.formula is None:
        elements = ", ".join(spec.space.elements)
        raise Refusal(f"{name}: there is no formula column, and none for the elements {elements}.")
    layout.extras, layout.alloys.measured = [], None
    listed = []
    for row in read_rows(table, layout, spec):
        if not row.composition:
            raise Refusal(f"{table.place(row.number)}: it gives no composition.")
        listed.append(Candidate(row.composition, row.treatment))
    wanted = [title for title in spec.seeding.features if title.lower() not in QUANTITIES]
    wanted += [one.estimate for one in spec.measured.values() if one.estimate]
    columns = {title: _column(table, title, spec) for title in wanted}
    with at(name):
        return Pool(spec.space, Candidates.of(spec, listed), columns)


def _without_remarks(table: Table) -> Table:
    """Footers and subheadings go. `Cu-8 at.% Al` looks like prose, but stays, readable or not."""
    prose = {n: line for n, line in prose_rows(table).items() if not _STARTS_AS_FORMULA.match(line)}
    rows = [(number, cells) for number, cells in table.rows if number not in prose]
    return replace(table, rows=rows, remarks=" ".join([table.remarks, *prose.values()]))


def _column(table: Table, title: str, spec: Spec) -> np.ndarray:
    if any(fold(title) == fold(one.column or one.name) for one in spec.measured.values()):
        raise Refusal(f'"{title}" is a measured property, so it cannot be a feature or estimate.')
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
