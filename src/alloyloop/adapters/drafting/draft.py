"""The whole draft: from a file to the text of campaign.toml."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from textwrap import wrap

from alloyloop.adapters.drafting.columns import numbers, texts, without_category
from alloyloop.adapters.drafting.compositions import Alloys, find_alloys
from alloyloop.adapters.drafting.family import Family, main_family
from alloyloop.adapters.drafting.ranges import Ranges, ranges_of
from alloyloop.adapters.drafting.results import (
    feasibility,
    id_column,
    objective_column,
    objective_settings,
    phase_column,
    result_columns,
)
from alloyloop.adapters.drafting.treatments import Conditions, condition_columns, find_conditions
from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import Draft, FromTable, Setting, spec_text
from alloyloop.adapters.tables.alloy_columns import FORMULA_HEADERS
from alloyloop.adapters.tables.cells import Table, noting_encoding, with_remarks_aside
from alloyloop.adapters.tables.layout import count_headers
from alloyloop.adapters.tables.read import read_tables
from alloyloop.domain.alloys.composition import Unit, alloy_key
from alloyloop.domain.alloys.descriptors import QUANTITIES
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import TEXT_PROPERTIES
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.campaign import RESERVED
from alloyloop.domain.text import counted, fold, is_unit, split_unit

_WIDTH = 96
_MAX_LISTED = 30


def drafted_text(draft: Draft, path: Path) -> str:
    """`draft` completed from the table. Its objectives name columns, if it has any."""
    table, sheet = _table(draft, path)
    with noting_encoding(table):
        return _Drafter(draft, table, sheet).text(path.name)


def _table(draft: Draft, path: Path) -> tuple[Table, list[Setting]]:
    """Of several sheets, the longest that has the objectives."""
    wanted = [goal["name"] for goal in draft.objectives]
    familiarity = partial(_familiar_headers, [*FORMULA_HEADERS, *RESERVED, *wanted])

    def matters(header: list[str]) -> bool:
        return bool(count_headers(header, wanted, ()))

    tables = read_tables(read_bytes(path, path.name), path.name, familiarity, matters)

    def fit(table: Table) -> tuple[bool, int]:
        with suppress(Refusal):
            return all(texts(table, objective_column(table, n)) for n in wanted), len(table.rows)
        return False, len(table.rows)

    table = max(tables, key=fit)
    if not table.rows:
        BadRows({("", number): fault for number, fault in table.faults.items()}).check()
        raise Refusal(f"{table.name}: there is no row under the header.")
    others = ", ".join(one.sheet for one in tables if one is not table)
    sheet = [Setting("sheet", table.sheet, f"GUESS: the longest; there is also {others}")]
    return with_remarks_aside(table), sheet * bool(others)


def _familiar_headers(titles: list[str], cells: list[str]) -> int:
    """With every element in question, a row of data can name some too."""
    filled = list(filter(None, cells))
    figures = sum(bool(re.fullmatch(r"[-+]?[\d.,]+", cell)) for cell in filled)
    return count_headers(cells, titles, SYMBOLS) * (3 * figures < len(filled))


class _Drafter:
    def __init__(self, draft: Draft, table: Table, sheet: list[Setting]) -> None:
        self._draft, self._table, self._sheet = draft, table, sheet
        self._remarks = wrap(table.remark_on_encoding, _WIDTH)
        # An objective may be headed like an element: Y, H.
        self._goals = {objective_column(table, g["name"]): g["goal"] for g in draft.objectives}
        if len(self._goals) < len(draft.objectives):
            raise Refusal(f"{table.name}: two objectives name the same column.")
        self._free = {c: title for c, title in enumerate(table.header) if c not in self._goals}
        self._alloys: Alloys = find_alloys(table, self._free, draft)
        self._free = {c: t for c, t in self._free.items() if t and c not in self._alloys.used}
        self._taken = {*map(fold, [*RESERVED, *TEXT_PROPERTIES, *self._alloys.order])}
        self._taken |= {*map(fold, [*draft.elements, "pareto", "remake_of", "measurements"])}

    def text(self, source: str) -> str:
        table, alloys = self._table, self._alloys
        draft = replace(self._draft, unit=alloys.unit)
        measured = self._measured_rows()
        known = {row: alloys.by_row[row] for rows in measured.values() for row in rows}
        unit = Unit(draft.space_unit or Unit.ATOMIC)
        family = main_family(known or alloys.by_row, unit, alloys.balance, draft.elements)
        names = {column: self._name(table.header[column]) for column in self._goals}
        if taken := [table.header[column] for column, name in names.items() if not name]:
            raise Refusal(f'{table.name}: "{taken[0]}" cannot head an objective. Rename it.')
        keys = {row: alloy_key(alloy) for row, alloy in alloys.by_row.items()}
        rows = {names[column] or "": one for column, one in measured.items()}
        conditions = find_conditions(table, self._free, keys, {*family.rows}, rows, self._variable)
        free = {c: title for c, title in self._free.items() if c not in conditions.used}
        found = FromTable(process=[one.settings for one in conditions.process])
        for column, goal in self._goals.items():
            settings = [Setting("name", names[column]), Setting("goal", goal)]
            settings += objective_settings(table, column)
            if where := conditions.where[names[column] or ""]:
                remark = "GUESS: only the rows with the commonest test conditions count"
                settings.append(
                    Setting("where", where, remark + '; "-" is a blank' * ("-" in where.values()))
                )
            found.objectives.append(settings)
        found.columns = [*self._sheet, *alloys.settings, *self._phases(free, family, found)]
        samples = {
            r: (key, *(v.cells.get(r) for v in conditions.process)) for r, key in keys.items()
        }
        name, ignored = id_column(table, free, samples)
        found.columns += [Setting("id", name, "GUESS: the lab's own names")] * bool(name)
        ignored |= alloys.ignored | conditions.ignored
        found.columns += self._decimal() + _ignoring(ignored)
        remarks = [f"Drafted from {source}. Check every line.", *self._remarks]
        draft = replace(draft, remarks=remarks + self._overview(free, family, len(known)))
        return _with_space(draft, found, alloys, family, conditions)

    def _measured_rows(self) -> dict[int, list[int]]:
        """By column, the rows with an alloy and a value of the objective."""
        table = self._table
        if not self._goals:
            conditions = condition_columns(table, self._free)
            others = {c: title for c, title in self._free.items() if c not in conditions}
            if not (results := result_columns(table, others)):
                raise Refusal("Name at least one objective, as in --maximize hardness.")
            self._goals[results[0]] = "maximize"
            del self._free[results[0]]
            self._remarks.append("GUESS: the objective is the first numeric column, maximised.")
        filled = {column: numbers(table, column) or texts(table, column) for column in self._goals}
        return {
            c: [row for row in rows if row in self._alloys.by_row] for c, rows in filled.items()
        }

    def _name(self, title: str) -> str | None:
        """A short name for the column, which no other goes by. None if its header is taken."""
        if fold(title) in self._taken:
            return None
        stem, unit = split_unit(without_category(title))
        stems = [fold(split_unit(without_category(other))[0]) for other in self._table.header]
        short = (is_unit(unit) or "\\" in unit) and stems.count(fold(stem)) == 1
        name = re.sub(r"\W+", "_", stem if short else without_category(title)).strip("_").lower()
        name = f"value_{name}".strip("_") if not name[:1].isalpha() else name
        others = {fold(other) for other in self._table.header if other != title}
        while fold(name) in self._taken | others:
            name += "_value"
        self._taken |= {fold(name), fold(title)}
        return name

    def _variable(self, title: str) -> str | None:
        """Constraints name variables beside the computed quantities."""
        self._taken |= {*map(fold, QUANTITIES)}
        return self._name(title)

    def _phases(self, free: Mapping[int, str], family: Family, found: FromTable) -> list[Setting]:
        """Fills in [feasibility], and gives the line that names its column."""
        column = phase_column(free)
        labels = {} if column is None else texts(self._table, column)
        found.feasibility = feasibility(labels, {*family.rows}, self._draft.phases)
        if column is None:
            return []
        if labels and not found.feasibility:
            self._remarks += wrap(
                f'"{free[column]}" is kept, but no phase is sought, since its labels name none '
                "that alloyloop knows. [feasibility] with labels can say what they mean.",
                _WIDTH,
            )
        return [Setting("phase", free[column])]

    def _decimal(self) -> list[Setting]:
        """Beside decimal points, 1,234 is a thousand."""
        cells = [cell for _, row in self._table.rows for cell in row if isinstance(cell, str)]
        commas = [cell for cell in cells if re.fullmatch(r"[\d,]+,\d+(\.\d+)?", cell)]
        grouped = all(re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?", cell) for cell in commas)
        if commas and grouped and any(re.fullmatch(r"\d+\.(\d\d?|\d{4,})", c) for c in cells):
            return [Setting("decimal", ".", f"GUESS: the comma in {commas[0]} marks thousands")]
        return []

    def _overview(self, free: Mapping[int, str], family: Family, rows: int) -> list[str]:
        lines, bad = [], self._alloys.bad
        if len(family.rows) < rows:
            kind = f"{family.base} alloys" if family.base else "alloys of one family"
            lines += wrap(
                f"GUESS: the space is that of the {kind} in {len(family.rows):,} of {rows:,} rows. "
                "The others inform the models. --balance or --elements chooses another family.",
                _WIDTH,
            )
        if bad.faults:
            count = counted(len(bad.faults), "row")
            lines.append(f"{count} cannot be read; --skip-bad-rows imports the rest:")
            lines += [f"  {cause[:200]}" for cause in bad.causes()[:3]]
        if others := [free[column] for column in result_columns(self._table, free)]:
            lines.append("Other numeric columns, which could be objectives or treatments:")
            lines += [f"  {title}" for title in others[:_MAX_LISTED]]
            lines += [f"  and {len(others) - _MAX_LISTED} more"] * (len(others) > _MAX_LISTED)
        return lines


def _ignoring(ignored: Mapping[str, str]) -> list[Setting]:
    titles = defaultdict(list)
    for title, why in ignored.items():
        titles[why].append(title)
    remark = "; ".join(f"{', '.join(same)}: {why}" for why, same in titles.items())
    return [Setting("ignore", list(ignored), f"GUESS: only kept. {remark}")] * bool(ignored)


def _with_space(
    draft: Draft, found: FromTable, alloys: Alloys, family: Family, conditions: Conditions
) -> str:
    """Rules that each fit the table may together leave no alloy on the grid; the last ones go."""
    ranges = ranges_of(family, draft.elements, draft.step)
    first = [ranges.balance] if ranges.balance and family.base else []
    elements = list(dict.fromkeys([*first, *draft.elements, *alloys.order]))
    if len(elements) < 2:
        raise Refusal("Name at least two elements, as in --elements Al,Co,Ni.")
    while True:
        found.space = _space(draft, elements, alloys, family, ranges, conditions)
        text = spec_text(draft, found)
        spec = parse_spec(text)
        if draft.pool or not ranges.constraints:
            return text
        with suppress(Refusal):
            GridSpace(spec)
            return text
        del ranges.constraints[len(ranges.constraints) // 2 :]


def _space(
    draft: Draft,
    elements: list[str],
    alloys: Alloys,
    family: Family,
    ranges: Ranges,
    conditions: Conditions,
) -> list[Setting]:
    found = [Setting("elements", elements)]
    if draft.space_unit:
        found.append(Setting("unit", draft.space_unit, alloys.unit_remark))
    if balance := alloys.balance if draft.pool else ranges.balance:
        remark = "makes up the rest" if draft.balance else "GUESS: it makes up the rest"
        found.append(Setting("balance", balance, remark))
    if draft.pool:
        return [*found, Setting("pool", draft.pool)]
    unit = draft.space_unit or "at%"
    remark = unit if draft.step else f"GUESS: in {unit}, to suit the table"
    if isinstance(ranges.step, dict):
        found += _dotted("step", {n: ranges.step[n] for n in elements if n in ranges.step}, remark)
    else:
        found.append(Setting("step", ranges.step, remark))
    bounds = {name: list(ranges.bounds[name]) for name in elements if name in ranges.bounds}
    found += _dotted("bounds", bounds, "GUESS: the table's ranges, without stray values")
    for name in (name for name in elements if name not in bounds):
        why = family.left_out.get(name, "not in this family")
        found.append(Setting(f"bounds.{name}", [0, 0], f"GUESS: not proposed; {why}"))
    found.append(Setting("min_elements", min(ranges.counts), "GUESS: as in the table"))
    found.append(Setting("max_elements", ranges.counts[1]))
    if constraints := conditions.constraints + ranges.constraints:
        found.append(Setting("constraints", constraints, "GUESS: the table keeps to these"))
    return found


def _dotted(key: str, values: Mapping[str, object], remark: str) -> list[Setting]:
    """A line for each element, with the remark on the first."""
    return [Setting(f"{key}.{n}", x, remark * (not i)) for i, (n, x) in enumerate(values.items())]
