"""Drafting a spec from a lab's own table. Whatever is guessed is said in the spec's comments."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import wrap
from typing import Any

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.spec_template import Draft
from alloyloop.adapters.tables.alloy_columns import FORMULA_HEADERS, MEASURED_SLACK, AlloyReader
from alloyloop.adapters.tables.alloy_tables import LABEL_HEADERS
from alloyloop.adapters.tables.cells import (
    NumberReader,
    Table,
    is_blank,
    unit_in,
    with_remarks_aside,
)
from alloyloop.adapters.tables.element_columns import ElementColumns, element_sets
from alloyloop.adapters.tables.layout import count_headers
from alloyloop.adapters.tables.read import read_table
from alloyloop.domain.alloys.composition import Composition, normalised
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS, phase_name
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.campaign import RESERVED
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.text import Cell, cell_text, fold, is_unit, split_unit

_DEVIATION = re.compile(r"(?<![a-z])(sd|std|stdev|sterr|error)(?![a-z])", re.IGNORECASE)
_BOOKKEEPING = re.compile(
    r"\b(year|iteration|batch|id|no|number|index|actions|pareto)\b", re.IGNORECASE
)
_STEPS = (10, 5, 4, 2.5, 2)


def drafted(draft: Draft, path: Path) -> Draft:
    """`draft` with the table's elements and columns. Its objectives name columns, if it has any."""
    familiarity = partial(count_headers, titles=[*FORMULA_HEADERS, *RESERVED], elements=SYMBOLS)
    table = with_remarks_aside(read_table(read_bytes(path, path.name), path.name, familiarity))
    remarks = [f"Drafted from {path.name}. Check every line."]
    if table.remark_on_encoding:
        remarks += wrap(table.remark_on_encoding, 96)
    # An objective may be headed like an element: Y, H.
    objectives = [_objective(goal, table, remarks) for goal in draft.objectives]
    taken = {one["column"] for one in objectives}
    free = {column: title for column, title in enumerate(table.header) if title not in taken}
    columns = _element_mapping(table, remarks)
    reader = AlloyReader(table, free, Columns(**columns), SYMBOLS, MEASURED_SLACK)
    alloys = [alloy for row in table.rows if (alloy := _alloy(reader, *row))]
    if not alloys:
        raise Refusal(f"{path.name}: no row has a formula, or element columns that add up.")
    used = {reader.formula, *(column for one in reader.sets for column in one.own.values())}
    free = {column: title for column, title in free.items() if column not in used and title}
    present = dict.fromkeys(name for alloy in alloys for name in alloy)
    order = [name for one in reader.sets for name in one.own if name in present]
    amounts = {amount for alloy in alloys for amount in alloy.values()}
    step = next((s for s in _STEPS if all(abs(x / s - round(x / s)) < 1e-6 for x in amounts)), 1)
    numeric = {column: title for column, title in free.items() if _is_numeric(table, column)}
    worded = {column: title for column, title in free.items() if column not in numeric}
    phases = _phase_column(table, worded, columns)
    if name := next((title for c, title in worded.items() if _names_samples(table, c)), None):
        columns["id"] = name
    results = [t for t in numeric.values() if not (_DEVIATION.search(t) or _BOOKKEEPING.search(t))]
    if not objectives and results:
        remarks.append("GUESS: the objective is the first numeric column, maximised.")
        objectives = [_objective({"name": results[0], "goal": "maximize"}, table, remarks)]
    if others := [title for title in results if title not in {one["column"] for one in objectives}]:
        remarks += [
            "Other numeric columns, which could be objectives:",
            *(f"  {title}" for title in others),
        ]
    return replace(
        draft,
        elements=draft.elements or list(dict.fromkeys([*order, *present])),
        objectives=objectives,
        step=draft.step or step,
        phases=draft.phases or phases,
        columns=columns,
        remarks=remarks,
    )


def _alloy(reader: AlloyReader, number: int, cells: list[Cell]) -> Composition | None:
    """Earlier data may give only what was measured."""
    if (target := reader.target(number, cells)) or not reader.measured:
        return target.composition if target else None
    amounts = reader.amounts(reader.measured, number, cells, MEASURED_SLACK)
    return normalised(amounts) if amounts else None


def _element_mapping(table: Table, remarks: list[str]) -> dict[str, Any]:
    sets = [
        one for one in element_sets(dict(enumerate(table.header)), SYMBOLS) if one.plainly_named
    ]
    targets = [one for one in sets if not one.measured and len(one.own) > 1]
    if len({frozenset(one.role) for one in targets}) < 2:
        return {}
    chosen = max(targets, key=lambda one: bool(one.role))
    others = ", ".join(_template(table, one) for one in targets if one is not chosen)
    remarks.append(f"GUESS: the target composition is {_template(table, chosen)}, not {others}.")
    return {"elements": _template(table, chosen)}


def _template(table: Table, columns: ElementColumns) -> str:
    element, column = next(iter(columns.own.items()))
    return re.sub(rf"(?i)(?<![a-z]){element}(?![a-z])", "{element}", table.header[column], count=1)


def _filled(table: Table, column: int) -> list[str]:
    return [cell_text(cells[column]) for _, cells in table.rows if not is_blank(cells[column])]


def _is_numeric(table: Table, column: int) -> bool:
    numbers, unit = NumberReader(table, [column], None), _unit_in_cells(table, column)
    try:
        values = [numbers.with_spread(cells[column], unit)[0] for _, cells in table.rows]
    except Refusal:
        return False
    return any(value is not None for value in values)


def _unit_in_cells(table: Table, column: int) -> str:
    """Only a sign or several letters: 1A and 2A are more likely names than currents."""
    units = (unit_in(cell) for cell in _filled(table, column))
    return next((unit for unit in units if unit == "%" or len(unit) > 1), "")


def _names_samples(table: Table, column: int) -> bool:
    names = _filled(table, column)
    titled = re.search(r"(?i)(?<![a-z])(id|name|sample|alloy)(?![a-z])", table.header[column])
    return bool(titled) and len(names) == len(table.rows) and 2 * len(set(names)) > len(names)


def _phase_column(table: Table, worded: Mapping[int, str], columns: dict[str, Any]) -> list[str]:
    """The commonest solid solution in a column of phases. A calculated phase is no label."""
    for column, title in worded.items():
        if fold(title.rpartition(":")[2]) in map(fold, LABEL_HEADERS):
            columns["phase"] = title
            try:
                names = [phase_name(label) for label in _filled(table, column)]
            except Refusal:
                return list(SOLID_SOLUTIONS)
            return [max(SOLID_SOLUTIONS, key=names.count)]
    return []


def _objective(goal: Mapping[str, Any], table: Table, remarks: list[str]) -> dict[str, Any]:
    wanted, header = fold(goal["name"]), table.header
    titles = [t for t in header if fold(t) == wanted] or [
        t for t in header if fold(split_unit(t)[0]) == wanted
    ]
    if len(titles) != 1:
        hint = f" Choose from: {'; '.join(titles)}." if titles else nearest(goal["name"], header)
        raise Refusal(f'The table needs exactly one column "{goal["name"]}".{hint}')
    title, (stem, unit) = titles[0], split_unit(titles[0])
    unique = (
        is_unit(unit) and sum(fold(split_unit(other)[0]) == fold(stem) for other in header) == 1
    )
    found = {
        "name": re.sub(r"\W+", "_", stem if unique else title).strip("_").lower(),
        "goal": goal["goal"],
        "column": title,
    }
    if not is_unit(unit) and (shown := _unit_in_cells(table, header.index(title))):
        found["unit"] = shown
    following = [*header, ""][header.index(title) + 1]
    subject = fold(_DEVIATION.sub("", split_unit(following.replace(",", " "))[0]))
    others = {fold(split_unit(other)[0]) for other in header if other not in (title, "")}
    if _DEVIATION.search(following) and subject not in others:
        found["sd_column"] = following
        remarks.append(f'GUESS: "{following}" is the standard deviation of "{title}".')
    return found
