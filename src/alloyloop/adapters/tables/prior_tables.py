"""Other labs' and campaigns' tables, as prior knowledge. A row that cannot be read is skipped."""

from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from alloyloop.adapters.tables.amounts import MEASURED_SLACK
from alloyloop.adapters.tables.campaign_tables import identified
from alloyloop.adapters.tables.cells import Table, in_table, noting_encoding, with_remarks_aside
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.implied_columns import with_implied_columns
from alloyloop.adapters.tables.infer import count_familiar
from alloyloop.adapters.tables.infer_readings import TwoColumns, named_column
from alloyloop.adapters.tables.prior_inputs import is_at_room_temperature, own_inputs, settings_of
from alloyloop.adapters.tables.read import read_tables
from alloyloop.adapters.tables.schema import ColumnReading, Condition, Role, Schema
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.adapters.tables.typed import TypedTable, is_convertible, read, rows_meeting
from alloyloop.advice import Place, Remedy
from alloyloop.domain.alloys.composition import Composition, as_fractions
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.knowledge.plausible import broken_range, plausible_ranges
from alloyloop.domain.models.earlier import EarlierTable
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.levels import Scale
from alloyloop.domain.quantities.measures import measure_of
from alloyloop.domain.quantities.numbers import (
    MISSING_VALUE_CODES,
    NumberReader,
    UnclearMark,
    is_blank,
)
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.quantities.vocabulary import NAMED, is_test_temperature, quantity_of
from alloyloop.domain.results.plausibility import is_hot_or_cold, ranges_in
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.search import EarlierSource
from alloyloop.domain.text import fold


def earlier_tables(
    spec: Spec, files: Mapping[str, bytes], accepted: bool = False, schemas: Schemas | None = None
) -> tuple[EarlierTable, ...]:
    """The tables of prior data that `optimizer.earlier` lists, parsed from `files`.

    `files` has their bytes under the keys of `earlier_by_role`. A spec that was `accepted` once
    stays valid, so for it a table that is refused today is left out.
    """
    tables: list[EarlierTable] = []
    for role, source in spec.optimizer.earlier_by_role.items():
        try:
            tables += read_earlier(files[role], source, spec, schemas or Schemas())
        except Refusal:
            if not accepted:
                raise
    return tuple(tables)


def read_earlier(
    content: bytes, source: EarlierSource, spec: Spec, schemas: Schemas
) -> list[EarlierTable]:
    """A table of prior data for each sheet that has a measured property. Refuses if none has."""
    tables, refusals = [], []
    hints = replace(Hints.of(spec), is_ours=False, headers=source.columns, by_meaning=True)
    try:
        for table in _tables(content, source, spec, hints):
            try:
                with noting_encoding(table):
                    infer = partial(_schema, source=source, spec=spec, hints=hints, schemas=schemas)
                    wider, schema = with_implied_columns(with_remarks_aside(table), spec, infer)
                    tables.append(_EarlierTableReader(wider, schema, source, spec).result())
            except UnclearMark:
                raise
            except Refusal as refusal:
                refusals.append(refusal)
        if not tables:
            raise refusals[0]
    except Refusal as refusal:
        refusal.change_remedies(_for_its_entry)
        raise
    return tables


def _for_its_entry(remedy: Remedy) -> Remedy | None:
    """The remedy, pointing to `optimizer.earlier` if it asks for a key of [columns].

    [columns] is about our own lab's files. It is None for a key that an entry of
    `optimizer.earlier` does not have.
    """
    if not isinstance(remedy, ColumnRule):
        return remedy
    if remedy.key not in EarlierSource.model_fields:
        return None
    return replace(remedy, location="in its entry of optimizer.earlier")


def _tables(content: bytes, source: EarlierSource, spec: Spec, hints: Hints) -> list[Table]:
    """The file's tables: the sheet that `source` or [columns] names, or all with known headers."""
    named = {**source.columns, **{title: title for title in source.where}, "": source.formula or ""}
    familiarity = partial(count_familiar, replace(hints, headers=named))
    read_sheet = partial(read_tables, content, source.path, familiarity, lambda header: False)
    encoding = source.encoding or spec.columns.encoding
    if spec.columns.sheet and not source.sheet:
        with suppress(Refusal):
            return identified(content, read_sheet(spec.columns.sheet, encoding))
    return identified(content, read_sheet(source.sheet, encoding))


def _schema(
    table: Table, source: EarlierSource, spec: Spec, hints: Hints, schemas: Schemas
) -> Schema:
    """The schema of a table of prior data, inferred with the settings in `source`.

    [columns] applies too, but only to a table that could be our lab's: it has a property under our
    header, and mostly alloys of the space's elements.
    """
    own_titles = {fold(title) for measured in spec.measured.values() for title in measured.titles}
    try:
        if own_titles & set(map(fold, table.header)) and not table.is_export:
            columns = spec.columns.model_copy(update=source.layout)
            with suppress(Refusal):
                schema = schemas.of(table, replace(hints, columns=columns, is_ours=True))
                if _has_mostly_alloys_of(hints.elements, table, schema):
                    return schema
        schema = schemas.of(table, replace(hints, columns=Columns(**source.layout), elements=()))
    except TwoColumns as ambiguity:
        first, second = ambiguity.headers
        raise Refusal(
            f'"{first}" and "{second}" could both be {ambiguity.name}.',
            Remedy(f"Say which:\n{source.line_for_column(ambiguity.name, first)}"),
            place=Place(table.name),
        ) from None
    lacks_basis = any(shares and not shares.basis for shares in (*schema.targets, schema.analysis))
    if lacks_basis and spec.columns.unit in ("wt%", "mass fraction"):
        lines = "\nor\n".join(source.line(f'unit = "{unit}"') for unit in ("wt%", "at%"))
        raise Refusal(
            "its amounts could be in wt%, like our lab's, or in at%.",
            Remedy(f"Say which:\n{lines}"),
            place=Place(table.name),
        )
    return schema


def _has_mostly_alloys_of(elements: Collection[str], table: Table, schema: Schema) -> bool:
    """Whether at least half of the table's alloys can be read and have only these elements."""
    only_alloys = Schema(
        schema.columns, schema.targets, schema.analysis, schema.formulas, decimal=schema.decimal
    )
    typed = read(table, only_alloys, MEASURED_SLACK)
    alloys = [alloy for row in range(len(table.rows)) if (alloy := typed.as_made(row))]
    known = sum(alloy.keys() <= {*elements} for alloy in alloys)
    return 2 * known >= len(alloys) + len(typed.faults.by_row) > 0


def _is_usual(quantity: str, value: float, unit: str) -> bool:
    """Whether this value of `quantity` is in the plausible range of some family of alloys.

    It is True for an unknown quantity or unit.
    """
    ranges = plausible_ranges(measure_of(quantity, unit)) if quantity in NAMED else []
    return not ranges or any(span.admits(value) for span in ranges if not span.kind.is_general)


class _EarlierTableReader:
    """Reads one sheet as an earlier table, and skips and counts the rows that it cannot use."""

    def __init__(self, table: Table, schema: Schema, source: EarlierSource, spec: Spec) -> None:
        self._table, self._source, self._spec = table, source, spec
        if not schema.properties:
            name = next(iter(spec.measured), "NAME")
            wanted = " or ".join(spec.measured) or "a measured property"
            raise Refusal(
                f"no column is recognised as {wanted}.{nearest(name, filter(None, table.header))}",
                Remedy("Name it:\n" + source.line_for_column(name, "HEADER")),
                place=Place(table.name),
            )
        if not (schema.gives_targets or schema.analysis):
            raise Refusal(
                "there is no column of formulas, and none for elements.",
                Remedy("Name it:\n" + source.line('formula = "HEADER"')),
                place=Place(table.name),
            )
        properties = tuple(self._in_a_usable_unit(reading, schema) for reading in schema.properties)
        variables = tuple(reading for reading in schema.variables if is_convertible(reading))
        self._schema = replace(schema, properties=properties, variables=variables, deviations=())
        self._typed: TypedTable = read(table, self._schema, MEASURED_SLACK)
        self._faults = dict(table.faults)
        """By row number, why a row or one of its values was skipped."""
        self._unmet: list[Refusal] = []
        """What to raise if nothing can be used: a refusal for each `where` that no row meets."""

    def result(self) -> EarlierTable:
        """The usable rows as prior data. Refuses if most cannot be read, or none can be used."""
        table, spec, typed = self._table, self._spec, self._typed
        with in_table(table):
            chosen, decided = self._chosen_rows()
        values = {
            reading.name: self._values(reading, self._rows_of(reading, chosen, decided))
            for reading in self._schema.properties
        }
        for faults in typed.faults.by_row.values():
            for fault in faults.values():
                if isinstance(fault, UnclearMark):
                    raise fault
        alloys = self._alloys(np.logical_or.reduce(np.isfinite([*values.values()])))
        for reading in self._schema.properties:
            self._skip_implausible(reading, values[reading.name], alloys)
        is_left = np.logical_or.reduce(np.isfinite([*values.values()]))
        alloys = {row: alloy for row, alloy in alloys.items() if is_left[row]}
        self._check_most_are_read(len(alloys))
        rows = np.isin(np.arange(len(table.rows)), list(alloys))
        elements = tuple(sorted({*spec.space.elements}.union(*alloys.values())))
        values = {
            name: column[rows] for name, column in values.items() if np.isfinite(column[rows]).any()
        }
        inputs = own_inputs(typed, spec, rows, values)
        readings = {
            reading.name: reading for reading in self._schema.properties if reading.name in values
        }
        units = {name: self._unit_of(name) for name in readings}
        fractions = as_fractions(list(alloys.values()), elements)
        return EarlierTable(
            table.name,
            Candidates(elements, spec.process, fractions, settings_of(typed, spec)[rows]),
            values,
            np.column_stack([np.empty((len(alloys), 0)), *inputs.values()]),
            treatment_names=tuple(inputs),
            columns={name: table.header[reading.column] for name, reading in readings.items()},
            foreign_units={
                name: unit
                for name, unit in units.items()
                if unit not in ("", spec.measured[name].stated_unit)
            },
            skipped_rows=len(self._faults),
            first_fault=self._first_fault(),
        )

    def _in_a_usable_unit(self, reading: ColumnReading, schema: Schema) -> ColumnReading:
        """`reading` with its units adjusted so that the column can be read.

        Numbers without a unit get the quantity's usual unit, if they are plausible in it and not in
        the spec's. `wanted_unit` is cleared if the column's unit does not convert to it. Values may
        keep such a unit, since they are standardised anyway.
        """
        quantity = quantity_of(self._table.header[reading.column])
        cells = self._table.column(reading.column)
        numbers = [
            number
            for number in map(NumberReader(schema.decimal).value, cells[:500])
            if number and number > 0
        ]
        if (
            not (reading.unit or reading.unit_column is not None)
            and numbers
            and reading.wanted_unit
        ):
            # No alloy has a hardness of 500 GPa, so a bare 500 is in the usual unit.
            typical = float(np.median(numbers))
            in_ours, in_usual = (
                _is_usual(quantity.name, typical, unit)
                for unit in (reading.wanted_unit, quantity.unit)
            )
            if in_usual and not in_ours:
                reading = replace(reading, unit=quantity.unit)
        units = Counter(
            [] if reading.unit_column is None else self._table.column(reading.unit_column)
        )
        most_common = replace(
            reading, unit=str(max(units, key=lambda unit: units[unit], default=reading.unit))
        )
        return reading if is_convertible(most_common) else replace(reading, wanted_unit="")

    def _unit_of(self, name: str) -> str:
        """The unit in which this property's values were read; empty if they have none."""
        return next((value.unit for value in self._typed.values[name] if value), "")

    def _chosen_rows(self) -> tuple[Bools, set[int]]:
        """Returns whether each table row meets `source.where`, and the positions of its columns."""
        rows, decided = np.ones(len(self._table.rows), dtype=bool), set()
        for header, setting in self._source.where.items():
            decided.add(column := named_column(header, dict(enumerate(self._table.header))))
            rows &= self._meeting(
                Condition(column, header, setting, self._schema.columns[column].unit)
            )
            if not rows.any():
                raise Refusal(f'no row has "{header}" = {setting}, as its entry asks.')
        return rows, decided

    def _meeting(self, condition: Condition) -> Bools:
        """For each table row, whether it meets the condition.

        A blank or missing test temperature counts as room temperature.
        """
        if setting_of(condition.setting, condition.header, "", ".").at_room_temperature:
            return is_at_room_temperature(self._typed, condition.column)
        return rows_meeting(self._table, self._schema, condition, self._typed.faults)

    def _rows_of(self, reading: ColumnReading, chosen: Bools, decided: set[int]) -> Bools:
        """For each table row, whether it is `chosen`, has a value, and meets `reading.where`.

        `decided` has the positions of the columns that `source.where` has already tested. Under any
        other column of test temperatures, only the rows at room temperature count, if there are
        any.
        """
        header = self._table.header
        scale, cells = Scale(reading.levels), self._table.column(reading.column)
        filled = [not is_blank(cell) or scale.named(cell) is not None for cell in cells]
        rows = chosen & np.array(filled, dtype=bool)
        temperature_columns = [
            position
            for position in self._schema.kept
            if is_test_temperature(header[position])
            and self._schema.columns[position].role != Role.LABEL
        ]
        for condition in (asked for asked in reading.where if asked.column not in decided):
            # Under the property's own name, as in our sheets, a value is that property.
            if (
                condition.column < 0
                and fold(header[reading.column]) == fold(reading.name)
                and not temperature_columns
            ):
                continue
            rows &= self._meeting(condition)
            if not rows.any():
                self._unmet.append(self._no_row_meets(condition, reading.name))
        for column in (
            {*temperature_columns} - decided - {condition.column for condition in reading.where}
        ):
            cold = rows & is_at_room_temperature(self._typed, column)
            rows = cold if cold.any() else rows
        return rows

    def _no_row_meets(self, condition: Condition, name: str) -> Refusal:
        """The refusal of a table in which no row of the property `name` meets this condition."""
        wanted = f'"{condition.header}" = {condition.setting}'
        if condition.column >= 0:
            return self._unusable(f"No row of {name} has {wanted}.")
        line = self._source.line_for_column(condition.header, "HEADER")
        return self._unusable(
            f"{name} needs {wanted}, and no one column gives that.",
            Remedy(f'Name it, or say "none" if every row meets it:\n{line}'),
        )

    def _unusable(self, reason: str, *remedies: Remedy) -> Refusal:
        """The refusal of the whole table, because nothing in it can be used for this reason."""
        cause = f"nothing in it can be used. {reason}"
        return Refusal(cause, *remedies, place=Place(self._table.name))

    def _skip(self, number: int, column: int, cause: str) -> None:
        """Notes why a value in the row with this number is skipped, unless the row has a fault."""
        self._faults.setdefault(number, Refusal(cause, place=self._table.place(number, column)))

    def _values(self, reading: ColumnReading, rows: Bools) -> Floats:
        """A property's value in each table row, with NaN where the mask `rows` is False.

        Bounds are skipped. So are -999 and an impossible number of 0 or less, which compilations
        write for a missing value.
        """
        ranges = plausible_ranges(measure_of(self._table.header[reading.column]))
        values, numbers = np.full(len(rows), np.nan), NumberReader(self._schema.decimal)
        for row in np.flatnonzero(rows).tolist():
            (number, cells), value = self._table.rows[row], self._typed.values[reading.name][row]
            if fault := self._typed.faults.by_row.get(row, {}).get(reading.column):
                self._faults.setdefault(number, fault)
            elif value and value.bound:
                cause = "it is a bound. Bounds count only among results that you import."
                self._skip(number, reading.column, cause)
            elif (
                value
                and value.number not in MISSING_VALUE_CODES
                and (
                    value.number > 0 or reading.levels or not broken_range(ranges, {}, value.number)
                )
            ):
                values[row] = value.number
            else:
                code = numbers.value(cells[reading.column])
                self._skip(number, reading.column, f"{code:g} stands for a missing {reading.name}.")
        return values

    def _skip_implausible(
        self, reading: ColumnReading, values: Floats, alloys: Mapping[int, Composition]
    ) -> None:
        """Sets to NaN the `values` outside the property's plausible range, and notes their rows.

        A campaign would withhold such values until they are confirmed, but nobody can confirm
        these. `values` and `alloys` are indexed by table row.
        """
        if self._spec.lab.is_virtual:
            return
        table, measured = self._table, self._spec.measured[reading.name]
        unit = self._unit_of(reading.name)
        ranges = ranges_in(measured, unit or measured.stated_unit)
        rows, causes = [row for row in alloys if np.isfinite(values[row])], {}
        for row in rows if ranges else ():
            value = float(values[row])
            if broken := broken_range(ranges, alloys[row], value):
                cells = zip(table.header, table.rows[row][1], strict=False)
                if any(is_hot_or_cold(*stated) for stated in (*measured.where.items(), *cells)):
                    broken = broken_range(ranges, alloys[row], value, at_room_temperature=False)
            if broken:
                causes[row] = f"{value:g} is implausible. {broken.cause(value)}"
        if not reading.unit and reading.unit_column is None and 2 * len(causes) > len(rows):
            return  # The column has another unit than ours, and is standardised anyway.
        for row, cause in causes.items():
            values[row] = np.nan
            self._skip(table.rows[row][0], reading.column, cause)

    def _alloys(self, wanted: Bools) -> dict[int, Composition]:
        """The composition of each `wanted` row, by row index. A row without one becomes a fault.

        A replicate's row may give only its sample's name, and then has that sample's composition.
        """
        schema, by_row, by_name = (
            self._schema,
            dict[int, Composition](),
            dict[object, Composition](),
        )
        others = {reading.column for reading in (*schema.properties, *schema.variables)} | {
            *schema.kept
        }
        ids = schema.find(Role.ID)
        for row, (number, cells) in enumerate(self._table.rows):
            name, alloy = "" if ids is None else cells[ids], self._typed.as_made(row)
            fault = self._typed.faults.first(row, others)
            if fault and alloy:
                fault = None  # Of the target and the analysis, one could be read.
            if not fault and (alloy := alloy or by_name.get(name, {})):
                if name != "":
                    by_name[name] = alloy
                if wanted[row]:
                    by_row[row] = alloy
            elif wanted[row]:
                self._faults[number] = fault or Refusal(
                    "it gives no composition.", place=self._table.place(number)
                )
        return by_row

    def _first_fault(self) -> str:
        """Why the first skipped row was skipped and what to do, in one line; empty if none was."""
        if not self._faults:
            return ""
        fault = self._faults[min(self._faults)]
        remedies = filter(None, map(_for_its_entry, fault.remedies))
        return " ".join([fault.headline, *map(str, remedies)])

    def _check_most_are_read(self, count: int) -> None:
        """Refuses the table if `count`, the number of rows read, is 0 or less than were skipped."""
        if (lost := len(self._faults)) > count:
            first = self._faults[min(self._faults)]
            line = self._source.line('unit = "wt%", balance = "Fe"')
            raise Refusal(
                f"{lost:,} of {lost + count:,} rows cannot be read, such as:\n{first.headline}",
                *first.remedies,
                Remedy(f"Its entry can say how it is written, like:\n{line}"),
                place=Place(self._table.name),
            )
        if count:
            return
        if self._unmet:
            raise self._unmet[0]
        titles = dict.fromkeys(
            f'"{self._table.header[reading.column]}"' for reading in self._schema.properties
        )
        raise self._unusable(f"There is no value under {' or '.join(titles)}.")
