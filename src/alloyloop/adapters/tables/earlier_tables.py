"""Other labs' and campaigns' tables, as prior knowledge."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from alloyloop.adapters.tables import earlier_headers as headers
from alloyloop.adapters.tables.alloy_columns import FORMULA_HEADERS
from alloyloop.adapters.tables.cells import (
    GAP_CODES,
    NumberReader,
    Table,
    UnclearMark,
    is_blank,
    noting_encoding,
    unit_in,
    with_remarks_aside,
)
from alloyloop.adapters.tables.earlier_alloys import AlloySearch, ReadAlloys
from alloyloop.adapters.tables.earlier_conditions import Conditions, is_room_temperature
from alloyloop.adapters.tables.layout import count_headers, familiar_headers, is_export
from alloyloop.adapters.tables.read import read_tables
from alloyloop.domain.alloys.composition import as_fractions
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal, at, nearest
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.models.literature_names import recognised_kind
from alloyloop.domain.record.conditions import same_header, setting_key
from alloyloop.domain.space.candidates import Candidates, without_inapplicable
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.spec.search import EarlierSource
from alloyloop.domain.text import Cell, fold


def earlier_tables(
    spec: Spec, files: Mapping[str, bytes], accepted: bool = False
) -> tuple[EarlierTable, ...]:
    """From the files' bytes, by role. A spec that was `accepted` once stays valid, so there a
    table that is refused today is left out."""
    found: list[EarlierTable] = []
    for role, source in spec.optimizer.earlier_by_role.items():
        with suppress(*[Refusal] * accepted):
            found += read_earlier(files[role], source, spec)
    return tuple(found)


def read_earlier(content: bytes, source: EarlierSource, spec: Spec) -> list[EarlierTable]:
    """One for each sheet that gives a property."""
    found, refusals = [], []
    try:
        for table in _tables(content, source, spec):
            try:
                with noting_encoding(table):
                    found.append(_Reading(with_remarks_aside(table), source, spec).result())
            except UnclearMark:
                raise
            except Refusal as refusal:
                refusals.append(refusal)
        if not found:
            raise refusals[0]
    except Refusal as refusal:
        raise Refusal(_about_its_entry(str(refusal))) from None
    return found


def _about_its_entry(message: str) -> str:
    """The usual reader sends people to [columns], which is about our own lab's files."""
    return re.sub(r"under \[columns\]", "in its entry of optimizer.earlier", message)


def _tables(content: bytes, source: EarlierSource, spec: Spec) -> list[Table]:
    titles = [*FORMULA_HEADERS, *source.columns.values(), *source.where, source.formula or ""]

    def familiarity(header: list[str]) -> int:
        known = max(familiar_headers(spec, header), count_headers(header, titles, SYMBOLS))
        words = {n: cell for n, cell in enumerate(header) if re.search(r"[^\W\d]{2}", cell)}
        return known + sum(bool(headers.property_columns(p, words)) for p in spec.measured.values())

    encoding = source.encoding or spec.columns.encoding
    read = partial(read_tables, content, source.path, familiarity, lambda header: False)
    if spec.columns.sheet and not source.sheet:
        with suppress(Refusal):
            return read(spec.columns.sheet, encoding)
    return read(source.sheet, encoding)


class _Reading:
    def __init__(self, table: Table, source: EarlierSource, spec: Spec) -> None:
        self._table, self._source, self._spec = table, source, spec
        self._header = {c: t for c, t in enumerate(table.header) if t not in source.ignore}
        self._faults = dict(table.faults)
        self._deciding: set[int] = set()
        """The columns that `where` selects rows by."""
        self._reasons: list[str] = []
        """Why a property that has a column has no value."""
        self._foreign_units: dict[str, str] = {}
        self._unit_columns: dict[str, int] = {}
        with at(table.name):
            self._variables = self._variable_columns()
            self._properties = self._property_columns()
        self._familiar = any(
            headers.own_columns(one, self._header) or same_header(table.header[column], name)
            for name, column in self._properties.items()
            for one in [spec.measured[name]]
        )
        self._decimal = source.decimal or (spec.columns.decimal if self._familiar else None)
        self._conditions = Conditions(table, self._decimal)
        taken = {*self._properties.values(), *self._variables.values()}
        self._free = {c: title for c, title in self._header.items() if c not in taken}

    def result(self) -> EarlierTable:
        table, spec = self._table, self._spec
        with at(table.name):
            chosen = self._chosen_rows()
            counting = {
                name: self._rows_of(spec.measured[name], chosen) for name in self._properties
            }
        values = {name: self._values(name, rows) for name, rows in counting.items()}
        numbers = np.array([number for number, _ in table.rows], dtype=int)
        rows = np.isfinite([*values.values()]).any(axis=0)
        free = {c: title for c, title in self._free.items() if c not in self._deciding}
        search = AlloySearch(table, spec, self._source, free, set(numbers[rows].tolist()))
        alloys = search.read(self._familiar)
        self._faults |= alloys.faults
        rows &= np.isin(numbers, list(alloys.compositions))
        self._check_most_are_read(alloys)
        compositions = list(alloys.compositions.values())
        elements = tuple(sorted({*spec.space.elements}.union(*compositions)))
        settings = _side_by_side([self._settings(one)[rows] for one in spec.process], rows)
        settings = without_inapplicable(spec.process, settings)
        values = {name: x for name, x in values.items() if np.isfinite(x[rows]).any()}
        own = self._own_treatments(rows, values, free.keys() - alloys.columns)
        return EarlierTable(
            table.name,
            Candidates(elements, spec.process, as_fractions(compositions, elements), settings),
            {name: x[rows] for name, x in values.items()},
            _side_by_side(list(own.values()), rows),
            treatment_names=tuple(own),
            columns={name: table.header[self._properties[name]] for name in values},
            foreign_units={name: unit for name, unit in self._foreign_units.items() if unit},
            passed_over=len(self._faults),
            first_fault=self._first_fault(),
        )

    def _named(self, name: str) -> list[int] | None:
        """What the table's entry says of a name of ours; no column for "none"."""
        for ours, theirs in self._source.columns.items():
            if fold(ours) == fold(name):
                return (
                    [] if fold(theirs) == "none" else [headers.named_column(theirs, self._header)]
                )
        return None

    def _variable_columns(self) -> dict[str, int]:
        """One that is in doubt stays a treatment of the table's own."""
        found: dict[str, int] = {}
        for one in self._spec.process:
            free = {c: title for c, title in self._header.items() if c not in found.values()}
            named = self._named(one.name)
            columns = headers.variable_columns(one, free) if named is None else named
            found |= {one.name: columns[0]} if len(columns) == 1 else {}
        return found

    def _property_columns(self) -> dict[str, int]:
        found: dict[str, int] = {}
        measured = self._spec.measured
        own = {
            name: self._named(name) or headers.own_columns(one, self._header)
            for name, one in measured.items()
        }
        for name, one in measured.items():
            others = (c for other, cs in own.items() if not measured[other].where for c in cs)
            taken = {*self._variables.values(), *(() if one.where else others)} - {*own[name]}
            free = {c: title for c, title in self._header.items() if c not in taken}
            named = self._named(name)
            columns = headers.property_columns(one, free) if named is None else named
            if len(columns) > 1:
                first, second = (self._header[column] for column in columns[:2])
                raise Refusal(
                    f'"{first}" and "{second}" could both be {name}. Say which:\n'
                    + self._source.line_for_column(name, first)
                )
            found |= {name: columns[0]} if columns else {}
        if not found:
            name = next(iter(measured), "NAME")
            raise Refusal(
                f"no column is recognised as {' or '.join(measured) or 'a measured property'}."
                f"{nearest(name, filter(None, self._header.values()))} Name it:\n"
                + self._source.line_for_column(name, "HEADER")
            )
        return found

    def _chosen_rows(self) -> Bools:
        rows = np.ones(len(self._table.rows), dtype=bool)
        for header, setting in self._source.where.items():
            self._deciding.add(column := headers.named_column(header, self._header))
            rows &= self._conditions.meeting(column, header, setting)
            if not rows.any():
                raise Refusal(f'no row has "{header}" = {setting}, as its entry asks.')
        return rows

    def _rows_of(self, one: Property, chosen: Bools) -> Bools:
        """Those whose value counts as this property."""
        column = self._properties[one.name]
        filled = [not is_blank(cell) for cell in self._conditions.cells(column)]
        rows = chosen & np.array(filled, dtype=bool)
        decided = {headers.named_column(header, self._header) for header in self._source.where}
        for header, setting in {} if is_export(self._table) else one.where.items():
            found = self._named(header) or headers.condition_columns(header, self._header)
            if len(found) != 1 and not self._needs_no_column(one, header, setting):
                self._reasons.append(
                    f'{one.name} needs "{header}" = {setting}, and no one column gives that. Name '
                    f'it, or say "none" if every row meets it:\n'
                    + self._source.line_for_column(header, "HEADER")
                )
                return np.zeros_like(rows)
            if len(found) == 1 and found[0] not in decided:
                self._deciding.add(found[0])
                decided.add(found[0])
                rows &= self._conditions.meeting(found[0], header, setting)
                if not rows.any():
                    shown = self._header[found[0]]
                    self._reasons.append(f'No row of {one.name} has "{shown}" = {setting}.')
        for other in sorted(self._free.keys() - decided):
            if headers.is_unit_column(self._free[other], self._header[column]):
                rows &= self._conditions.commonest(other, rows)
                self._unit_columns[one.name] = other
            elif headers.is_test_temperature(self._free[other]):
                cold = rows & self._conditions.at_room_temperature(other)
                rows = cold if cold.any() else rows
        return rows

    def _needs_no_column(self, one: Property, header: str, setting: float | str) -> bool:
        """Under the property's own name, as in our sheets, a value is that property."""
        if self._named(header) == [] or is_room_temperature(header, setting):
            return True
        hot = any(map(headers.is_test_temperature, self._free.values()))
        named = same_header(self._header[self._properties[one.name]], one.name)
        return named and not hot

    def _values(self, name: str, rows: Bools) -> Floats:
        """In our unit where that can be had; else in the header's, or the one of most cells."""
        table, column, one = self._table, self._properties[name], self._spec.measured[name]
        reader = NumberReader(table, [column], self._decimal)
        cells = {n: table.rows[n][1][column] for n in np.flatnonzero(rows).tolist()}
        units = Counter(unit_in(cell) for cell in cells.values() if _ends_in_a_word(cell))
        del units[""]
        unit = headers.title_of(table.header[column]).unit
        unit = unit or max(units, key=lambda one: units[one], default="")
        values, kind = np.full(len(rows), np.nan), recognised_kind(one)
        for position, cell in cells.items():
            try:
                values[position] = _measured(name, kind, reader.with_spread(cell, unit)[0])
            except Refusal as refusal:
                number = table.rows[position][0]
                fault = type(refusal)(f"{table.place(number, column)}: {refusal}")
                if isinstance(fault, UnclearMark):
                    raise fault from None
                self._faults.setdefault(number, fault)
        if not unit and name in self._unit_columns:
            stated = (table.rows[n][1][self._unit_columns[name]] for n in cells)
            unit = str(next(filter(None, stated), "")).strip()
        factor, self._foreign_units[name] = headers.in_our_unit(one, table.header[column], unit)
        return factor * values

    def _settings(self, one: Variable) -> Floats:
        if (column := self._variables.get(one.name)) is None:
            return np.full(len(self._table.rows), np.nan)
        if one.numeric:
            return self._conditions.numbers(column, headers.variable_title(one).unit)
        codes = {setting_key(level): code for code, level in enumerate(one.levels)}
        return np.array([codes.get(key, np.nan) for key in self._conditions.keys(column)], float)

    def _own_treatments(
        self, rows: Bools, values: Mapping[str, Floats], free: set[int]
    ) -> dict[str, Floats]:
        found: dict[str, Floats] = {}
        for column in sorted(free | self._deciding & self._free.keys()):
            if headers.kind_of_condition(self._header[column]):
                # What only tells one property's rows from another's is no input.
                found |= {
                    title: inputs
                    for title, inputs in self._conditions.inputs(column, rows).items()
                    if any(_varies(inputs[np.isfinite(x[rows])]) for x in values.values())
                }
        for one in self._spec.process:
            if not one.numeric and one.name in self._variables:
                listed = [str(level) for level in one.levels]
                found |= self._conditions.inputs(self._variables[one.name], rows, listed)
        return found

    def _first_fault(self) -> str:
        return _about_its_entry(str(self._faults[min(self._faults)])) if self._faults else ""

    def _check_most_are_read(self, alloys: ReadAlloys) -> None:
        read, lost = len(alloys.compositions), len(self._faults.keys() - alloys.compositions.keys())
        if lost > read:
            hint = self._source.line('unit = "wt%", balance = "Fe"')
            raise Refusal(
                f"{self._table.name}: {lost:,} of {lost + read:,} rows cannot be read, such as:\n"
                + self._first_fault()
                + f"\nIts entry can say how it is written, like:\n{hint}" * (not alloys.mostly_read)
            )
        if not read:
            titles = dict.fromkeys(f'"{self._header[c]}"' for c in self._properties.values())
            raise Refusal(
                f"{self._table.name}: nothing in it can be used. "
                + next(iter(self._reasons), f"There is no value under {' or '.join(titles)}.")
            )


def _measured(name: str, kind: str | None, value: float | None) -> float | None:
    """Compilations mark a gap with a number that no alloy has."""
    if value is None:
        return None
    impossible = kind and (value < 0 or (value == 0 and kind != "elongation"))
    if impossible or value in GAP_CODES:
        raise Refusal(f"{value:g} stands for a missing {name}.")
    return value


def _ends_in_a_word(cell: Cell) -> bool:
    return isinstance(cell, str) and not cell[-1].isdecimal()


def _varies(column: Floats) -> bool:
    return len(np.unique(column[np.isfinite(column)])) > 1


def _side_by_side(columns: list[Floats], rows: Bools) -> Floats:
    return np.column_stack([np.empty((int(rows.sum()), 0)), *columns])
