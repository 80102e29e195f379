"""A table of results as rows for the record. A row that cannot be read is refused."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from math import isclose
from statistics import fmean

from alloyloop.adapters.tables.amounts import TARGET_SLACK
from alloyloop.adapters.tables.cells import Table, with_remarks_aside
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.implied_columns import with_implied_columns
from alloyloop.adapters.tables.infer import count_familiar
from alloyloop.adapters.tables.schema import ColumnReading, Role, Schema
from alloyloop.adapters.tables.stored_schemas import Schemas
from alloyloop.adapters.tables.typed import TypedTable, read
from alloyloop.advice import Place, Remedy
from alloyloop.domain.alloys.phase_labels import checked_phase_name, is_label
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.knowledge.grades import find_grade
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.levels import Scale
from alloyloop.domain.quantities.numbers import SIGNS, Number, NumberReader, is_blank, side_of
from alloyloop.domain.quantities.units import conversion, same_unit
from alloyloop.domain.record.facts import under_other_conditions
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.results.spots import names_a_library
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.spec.process import Variable, applicable
from alloyloop.domain.text import Cell, cell_text, fold
from alloyloop.domain.views.sheet import LEGEND, MELT_ID, derived_headers

_STATUSES = {
    LabStatus.DONE: ("done", "complete", "completed", "finished", "ok"),
    LabStatus.FAILED: ("failed", "fail", "cracked"),
    LabStatus.CANCELLED: ("cancelled", "canceled"),
    "": ("pending", "measured", "waiting", "inprogress"),
}
_TEXT_ROLES = (Role.ID, Role.MELT, Role.PHASE, Role.STATUS, Role.NOTES, Role.SPECIMEN)
_OF_AN_EXPORT = {"batch", "pareto", "lab_id", "remake_of"}
_MUST_AGREE = (Role.TREATMENT, Role.TEST_CONDITION, Role.UNKNOWN)
"""The roles of the kept columns in which the rows of one sample must agree to be replicates."""


class NoResults(Refusal):
    """The refusal of a table that holds no results, and so is about something else."""


def read_results(
    table: Table,
    spec: Spec,
    slack: float = TARGET_SLACK,
    bad: BadRows | None = None,
    schemas: Schemas | None = None,
) -> tuple[Schema, list[Row]]:
    """Reads a table of results. Returns its schema, and the rows that can be read.

    Rows that cannot be read are noted in `bad`; without it, they are refused together. Raises
    `NoResults` for a table that is about something else.
    """
    table, hints = with_remarks_aside(table), Hints.of(spec)
    infer = partial((schemas or Schemas()).of, hints=hints)
    table, schema = with_implied_columns(table, spec, infer)
    has_texts = any(schema.find(role) is not None for role in (Role.PHASE, Role.STATUS, Role.NOTES))
    has_ids = any(schema.find(role) is not None for role in (Role.ID, Role.MELT))
    if not (schema.properties or schema.deviations or schema.analysis or has_texts):
        titles = (measured.column or measured.name for measured in spec.measured.values())
        wanted = ", ".join(f'"{title}"' for title in titles)
        cause = "no column holds a result. "
        # The history keeps this message, and the first line of a stray file may be a secret.
        if has_ids or count_familiar(hints, table.header) > 1:
            cause += f"Its headers are {', '.join(table.header[:12])}. "
        cause += f"Expected are {wanted}, phase, status or notes."
        if has_ids and schema.gives_targets:
            cause += f" An analysis goes in columns such as measured_{spec.space.elements[-1]}."
        raise NoResults(cause, place=Place(table.name))
    has_ids |= any(map(names_a_library, table.header))
    if not (has_ids or schema.gives_targets or schema.analysis):
        kind = Refusal if schema.properties else NoResults
        raise kind(
            "there is no sample_id, formula or element column.",
            ColumnRule("If another column names the samples, say which", "id", '"..."'),
            place=Place(table.name),
        )
    if not (table.rows or table.faults):
        raise NoResults("there is no row under the header.", place=Place(table.name))
    _check_legend(table, schema)
    return schema, read_rows(read(table, schema, slack), spec, bad)


def read_rows(typed: TypedTable, spec: Spec, bad: BadRows | None = None) -> list[Row]:
    """The table's rows as `Row` objects to import, plus one for each replicate in an export's list.

    Rows that cannot be read are noted in `bad`; without it, they are refused together.
    """
    table, noted, reader = typed.table, bad or BadRows(), _RowReader(typed, spec)
    rows: list[Row] = []
    for number, fault in table.faults.items():
        noted.note(table.sheet, number, fault)
    for index, (number, cells) in enumerate(table.rows):
        try:
            row, replicates = reader.row(index, number, cells)
        except Refusal as refusal:
            noted.note(table.sheet, number, refusal)
            continue
        if table.continued and rows and _subject(rows[-1]) == _subject(row):
            # One cell that spans a sample's rows is one reading.
            spanning = {
                title
                for column, title in enumerate(table.header)
                if (number, column) in table.continued
            }
            row.values = [
                value
                for value in row.values
                if value.number is None or value.column not in spanning
            ]
        rows += [row, *(replace(row, values=[value]) for value in replicates)]
    if not bad:
        noted.check()
    return rows


def level_of(variable: Variable, cell: Cell) -> str | None:
    """The level of `variable` that equals the cell, or None for a blank. Refuses any other text.

    Case, spaces and underscores are ignored.
    """
    for known in variable.levels:
        if fold(str(known)) == fold(cell_text(cell)):
            return str(known)
    if is_blank(cell):
        return None
    hint = nearest(cell_text(cell), map(str, variable.levels))
    raise Refusal(f'"{cell}" is not among the levels of {variable.name} in campaign.toml.{hint}')


def is_status(written: str) -> bool:
    """Whether the text is a usual word for a status, which needs no mapping under [columns]."""
    return any(fold(written) in words for words in _STATUSES.values())


def means_done(written: str, spec: Spec) -> bool:
    """Whether the text is a usual word for the status done, or [columns] maps it to that."""
    mapped = {fold(word): status for word, status in spec.columns.statuses.items()}
    usual = dict.fromkeys(_STATUSES[LabStatus.DONE], LabStatus.DONE)
    return (usual | mapped).get(fold(written)) == LabStatus.DONE


class _RowReader:
    """Turns the rows of one typed table into rows for the record."""

    def __init__(self, typed: TypedTable, spec: Spec) -> None:
        self._typed, self._spec = typed, spec
        self._table, self._schema = table, schema = typed.table, typed.schema
        self._elements = {*spec.space.elements}
        taken = [
            (position, column.role)
            for position, column in enumerate(schema.columns)
            if column.is_read
        ]
        self._texts = [
            position for wanted in _TEXT_ROLES for position, role in taken if role == wanted
        ]
        self._has_two_melts = sum(role == Role.MELT for _, role in taken) > 1
        self._readings = [
            reading
            for reading in (*schema.properties, *schema.deviations)
            if reading.name in spec.measured or reading.name.removesuffix("_sd") in spec.measured
        ]
        self._own_deviations = {reading.name for reading in schema.deviations}
        self._stated = frozenset(
            [*schema.categories, *(reading.name for reading in schema.variables)]
        )
        self._kept = _kept_titles(table, schema)
        self._apart = (
            spec.columns.separate if {*spec.columns.separate} & {*self._kept.values()} else ()
        )
        derived = derived_headers(spec) | (_OF_AN_EXPORT if table.is_export else set())
        self._must_agree = {
            position: title
            for position, title in self._kept.items()
            if schema.columns[position].role in _MUST_AGREE and title not in derived
        }

    def row(self, index: int, number: int, cells: list[Cell]) -> tuple[Row, list[RowValue]]:
        """Returns one table row as a `Row`, and the replicates that an export lists in that row.

        `index` is the row's position in the table, and `number` the one that a spreadsheet shows.
        Refuses a row with a fault.
        """
        typed, row = self._typed, Row(number)
        unmet = self._unmet(index)
        if index in typed.faults.by_row and (
            fault := typed.faults.first(
                index, self._unused_columns(unmet) | self._mean_levels(cells)
            )
        ):
            raise fault
        if alloy := typed.targets[index]:
            row.composition, row.leeway = alloy.composition, alloy.leeway
            written = cells[self._schema.formulas.column] if self._schema.formulas else ""
            self._check_elements(number, alloy.composition, cell_text(written))
        if amounts := typed.analyses[index]:
            self._check_elements(
                number, {name: amount for name, amount in amounts.items() if amount}
            )
            basis = self._schema.analysis.basis if self._schema.analysis else ""
            raw = json.dumps(amounts, sort_keys=True)
            row.values.append(
                RowValue("composition", None, raw, "measured composition", basis or "at%")
            )
        details = {
            title: cell_text(cells[position])
            for position, title in self._kept.items()
            if cells[position] != ""
        }
        row.conditions = {title: details.get(title, "") for title in self._must_agree.values()}
        row.apart = tuple(details.get(title, "") for title in self._apart)
        column = None
        try:
            for variable in self._spec.process:
                column = self._schema.categories.get(variable.name)
                if column is not None and (level := level_of(variable, cells[column])):
                    row.treatment[variable.name] = level
            for reading in self._readings:
                column = reading.column
                row.values += self._values(reading, index, cells, unmet, row.conditions)
            for column in self._texts:
                self._take_text(row, self._schema.columns[column].role, cells[column], column)
            replicates = []
            for reading in (listed for listed in self._readings if listed.replicates is not None):
                column = reading.replicates
                replicates += self._take_replicates(row, reading, cells)
        except Refusal as refusal:
            raise refusal.placed(self._table.place(number, column)) from None
        if self._stated:
            details |= self._take_settings(row, index, cells)
        # A sheet of ours may be older than an edit of space.unit.
        if alloy and (not self._spec.space.by_weight or id_parts(row.name)):
            row.if_atomic = typed.target_if_atomic(index)
        if unmet:
            details |= self._rule_out(row, cells, unmet)
        if details:
            row.values.append(
                RowValue("details", None, json.dumps(details, ensure_ascii=False), "")
            )
        return row, replicates

    def _check_elements(
        self, number: int, composition: Mapping[str, float], written: str = ""
    ) -> None:
        """Refuses a composition with an element that the spec lacks. `written` is its formula."""
        if composition.keys() <= self._elements:
            return
        name = next(name for name in composition if name not in self._elements)
        sets = (*self._schema.targets, *filter(None, [self._schema.analysis]))
        column = next((shares.columns[name] for shares in sets if name in shares.columns), None)
        try:
            match = find_grade(written)
            self._spec.space.check_elements(composition, match[0] if match else None)
        except Refusal as refusal:
            refusal.add_place(self._table.place(number, column))
            if column is not None:
                refusal.add_remedy(Remedy("If the column is no element, list it in ignore."))
            raise

    def _unmet(self, index: int) -> dict[str, list[int]]:
        """By property name, the positions of the columns in which this row fails its `where`.

        Standard deviations are included, as `NAME_sd`. Names without a failure are left out.
        """
        met = self._typed.met
        by_reading = {
            reading.name: [
                condition.column for condition in reading.where if not met[condition][index]
            ]
            for reading in self._readings
            if reading.where
        }
        return {name: columns for name, columns in by_reading.items() if columns}

    def _unused_columns(self, unmet: Mapping[str, list[int]]) -> set[int]:
        """The positions of the value columns for which every property in them is in `unmet`.

        `unmet` is one row's result of `_unmet`. No property takes that row's value in these
        columns.
        """
        taken = {reading.column for reading in self._readings if reading.name not in unmet}
        return {reading.column for reading in self._readings} - taken

    def _mean_levels(self, cells: list[Cell]) -> set[int]:
        """The positions of the rating columns in which this row has the mean of listed replicates.

        An export writes such means, which need not be levels of the rating.
        """
        listing = (
            reading
            for reading in self._readings
            if reading.levels and reading.replicates is not None
        )
        return {reading.column for reading in listing if cells[reading.replicates or 0] != ""}

    def _values(
        self,
        reading: ColumnReading,
        index: int,
        cells: list[Cell],
        unmet: Mapping[str, list[int]],
        kept_conditions: Mapping[str, str],
    ) -> Iterator[RowValue]:
        """Yields a row's value in the column of `reading`, then any standard deviation after `±`.

        A value whose `where` is not met is yielded once, as a value under other conditions.
        """
        if not (value := self._typed.values[reading.name][index]):
            return
        name, title, cell = reading.name, self._table.header[reading.column], cells[reading.column]
        is_deviation = name in self._own_deviations
        conditions = ""
        if reading.where:
            titles = {self._table.header[condition.column] for condition in reading.where}
            stated = {title: cell for title, cell in kept_conditions.items() if title not in titles}
            stated |= {
                condition.header: self._typed.stated[condition][index]
                for condition in reading.where
            }
            conditions = json.dumps(stated, ensure_ascii=False)
        if name in unmet:
            first = next(other for other in self._readings if other.column == reading.column)
            if (
                is_deviation
                or first is not reading
                or reading.column not in self._unused_columns(unmet)
            ):
                return
            name = under_other_conditions(name)
        if (value.number if is_deviation else value.spread or 0) < 0:
            raise Refusal("a standard deviation cannot be negative.")
        if value.spread is not None and (is_deviation or f"{name}_sd" in self._own_deviations):
            raise Refusal(f'"{cell}" gives a deviation, and so does a column of its own.')
        unit = "" if is_deviation else value.unit
        yield RowValue(
            name,
            value.number,
            cell_text(cell),
            title,
            unit,
            value.given_unit,
            conditions,
            value.bound,
        )
        if value.spread is not None and name == reading.name:
            yield RowValue(f"{name}_sd", value.spread, cell_text(value.spread), title)

    def _take_settings(self, row: Row, index: int, cells: list[Cell]) -> dict[str, str]:
        """Puts the numeric process variables into `row.treatment`, and sets `row.blank`.

        Returns the original text and unit of each value that was converted, under `NAME as given`.
        """
        given, order = {}, [variable.name for variable in self._spec.process]
        for reading in self._schema.variables:
            if value := self._typed.values[reading.name][index]:
                row.treatment[reading.name] = value.number
                if value.given_unit:
                    cell = cell_text(cells[reading.column]).removesuffix(value.given_unit).strip()
                    given[f"{reading.name} as given"] = f"{cell} {value.given_unit}"
        row.blank = self._stated.difference(row.treatment)
        in_order = {name: row.treatment[name] for name in order if name in row.treatment}
        row.treatment = applicable(self._spec.process, in_order)
        return given

    def _rule_out(
        self, row: Row, cells: list[Cell], unmet: Mapping[str, list[int]]
    ) -> dict[str, str]:
        """Returns the row's values that fail every `where`, by a name like `HEADER at T 800`.

        It also sets `row.ruled_out`. If the row is of another treatment than every property asks
        for, its phase and status are moved from `row.values` to the result.
        """
        header, unused, details = self._table.header, self._unused_columns(unmet), {}
        for reading in self._schema.properties:
            if reading.name not in unmet or self._spec.is_blank(cells[reading.column]):
                continue
            blank = [column for column in unmet[reading.name] if is_blank(cells[column])]
            # A sample of ours was most likely tested as asked, so a blank does not rule it out.
            if blank and id_parts(row.name):
                raise Refusal(
                    f"it is blank, so the value beside it may or may not be {reading.name}. "
                    "Fill it in.",
                    place=self._table.place(row.number, blank[0]),
                )
            if reading.column in unused:
                conditions = " and ".join(
                    f"{header[column]} {cell_text(cells[column]) or 'blank'}"
                    for column in unmet[reading.name]
                )
                details[f"{header[reading.column]} at {conditions}"] = cell_text(
                    cells[reading.column]
                )
        row.ruled_out = bool(details)
        unmet_roles = [
            {self._schema.columns[column].role for column in unmet.get(reading.name, ())}
            for reading in self._schema.properties
        ]
        if all(Role.TREATMENT in roles for roles in unmet_roles) and not id_parts(row.name):
            # Under another treatment it is another material, whose phase is not this sample's.
            foreign = [value for value in row.values if value.property in ("phase", "status")]
            details |= {f"{value.column} under another treatment": value.text for value in foreign}
            row.values = [value for value in row.values if value not in foreign]
        return details

    def _take_text(self, row: Row, role: Role, cell: Cell, column: int) -> None:
        """Puts a cell with an id, a melt, a specimen, notes, a status or a phase into the row."""
        written, title, rules = cell_text(cell), self._table.header[column], self._spec.feasibility
        if role == Role.ID:
            row.name = "" if is_blank(cell) else written
        elif role == Role.MELT and self._has_two_melts and fold(title) != fold(MELT_ID):
            row.lab_heat = "" if is_blank(cell) else written
        elif role == Role.MELT:
            row.heat = "" if is_blank(cell) else written
        elif role == Role.SPECIMEN:
            row.specimen = "" if is_blank(cell) else written
        elif role == Role.NOTES and written:
            row.values.append(RowValue("notes", None, written, title))
        elif role == Role.STATUS and (status := _status(written, self._spec)):
            row.values.append(RowValue("status", None, status, title))
        elif role == Role.PHASE and (
            checked_phase_name(written, rules.labels, rules.wanted) if rules else is_label(written)
        ):
            row.values.append(RowValue("phase", None, written, title))

    def _take_replicates(
        self, row: Row, reading: ColumnReading, cells: list[Cell]
    ) -> list[RowValue]:
        """Returns the replicates in the cell `NAME_replicates`, and removes their mean from `row`.

        Refuses a row whose stated mean is not that of the list.
        """
        name, listing = reading.name, cell_text(cells[reading.replicates or 0])
        unit = "" if name in self._own_deviations else reading.wanted_unit or reading.unit
        listed = []
        for entry in listing.split("|"):
            if replicate := self._replicate(reading, entry.strip()):
                text = cell_text(self._spec.cell(name, replicate.value, replicate.bound))
                title = f"{name}_replicates"
                listed.append(
                    RowValue(name, replicate.value, text, title, unit, bound=replicate.bound)
                )
        if not listed:
            return []
        numbers, cell = [value.number or 0 for value in listed], cells[reading.column]
        mean, sign = (
            float(f"{fmean(numbers):.15g}"),
            SIGNS[side_of(value.bound for value in listed)],
        )
        stated = [(value.number, value.bound) for value in row.values if value.property == name]
        if reading.levels and not (stated or is_blank(cell) or cell == self._spec.cell(name, mean)):
            stated = [(NumberReader(self._schema.decimal).value(cell), "")]
        for number, bound in stated:
            slack = 1e-6 * max(map(abs, numbers))
            if number is None or bound != sign or not isclose(number, mean, abs_tol=slack):
                raise Refusal(
                    f"{cell_text(cell)} is not the mean of {listing}. Leave one of the two blank."
                )
        row.values = [value for value in row.values if value.property != name]
        return listed

    def _replicate(self, reading: ColumnReading, text: str) -> Number | None:
        """The number in one entry of a list of replicates, in the wanted unit; None for a blank."""
        if reading.levels:
            score = Scale(reading.levels).read(text)
            return None if score is None else Number(score)
        is_a_result = reading.name not in self._own_deviations
        number = NumberReader(self._schema.decimal, is_a_result).number(text)
        convert = conversion(reading.unit, reading.wanted_unit, bool(reading.is_difference))
        return number._replace(value=convert(number.value)) if number and convert else None


def _kept_titles(table: Table, schema: Schema) -> dict[int, str]:
    """By position, a unique header for each unread column, under which its cells are stored."""
    titles: dict[int, str] = {}
    for position in schema.kept:
        title = table.title(position)
        titles[position] = f"{title} #{position + 1}" if title in titles.values() else title
    return titles


def _check_legend(table: Table, schema: Schema) -> None:
    """Refuses a batch sheet whose `column_units` column states other units than the spec now has.

    A column with a unit in its own header is not checked.
    """
    if LEGEND not in table.header:
        return
    legend = ", ".join(map(cell_text, table.column(table.header.index(LEGEND))))
    for reading in (*schema.properties, *schema.variables):
        asked = re.search(rf"(?:^|, ){re.escape(reading.name)} in (.+?)(?:, |$)", legend)
        if (
            asked
            and reading.wanted_unit
            and not (reading.unit or same_unit(asked[1], reading.wanted_unit))
        ):
            raise Refusal(
                f"it asked for {reading.name} in {asked[1]}, and campaign.toml now says "
                f"{reading.wanted_unit}. Head the column with its unit: "
                f'"{reading.name} ({asked[1]})".',
                place=table.header_place(table.title(reading.column)),
            )


def _subject(row: Row) -> tuple[object, ...]:
    """A key that is equal for rows about the same sample."""
    return row.name or row.composition, row.heat, row.treatment


def _status(written: str, spec: Spec) -> str:
    """The status that a word means: done, failed or cancelled, or "" for a blank or `pending`.

    Refuses an unknown word.
    """
    mapped = {fold(word): status for word, status in spec.columns.statuses.items()}
    usual = {word: status for status, words in _STATUSES.items() for word in words}
    status = (usual | mapped).get(fold(written), "" if is_blank(written) else None)
    if status is None:
        raise Refusal(
            f'"{written}" is not a status. Use done, failed or cancelled, or leave it blank.',
            ColumnRule("Or map it", "statuses", f'{{ "{written}" = "done" }}'),
        )
    return status
