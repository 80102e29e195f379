"""Hardness and indentation maps, whose indents are replicates.

- The scale comes from the cell, the header, a column such as `Method`, or the header block. A
  Vickers tester that states none is taken to use the spec's.
- GPa and MPa convert to HV, but the instrument's own `HVIT` comes first. HRC, HB and HK do not
  convert.
- Indents at two loads are not replicates. The spec's unit, like `HV0.5`, chooses the load.
- `Modulus` and `EIT` give Young's modulus. `Er` gives only a property like `reduced_modulus`.
- Indents that are marked invalid, or are 0 or no number, are left out and counted.
- A series in load, depth or time gives no value. Nor does a map at another test temperature.
- A table of ids and hardness without a tester's columns is an ordinary result file.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from alloyloop.adapters.instruments import points
from alloyloop.adapters.instruments.blocks import Blocks, blocks_of
from alloyloop.adapters.instruments.indents import (
    HARDNESS,
    MODULUS,
    REDUCED,
    Indents,
    indents_in,
    is_bare_result,
    kind_of,
    scale_in,
)
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.instruments.results import MachineReport
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.element_columns import element_in
from alloyloop.adapters.tables.infer import USUAL_HEADERS
from alloyloop.adapters.tables.schema import Role
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.quantities.statistics import statistic_in
from alloyloop.domain.quantities.units import conversion
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of
from alloyloop.domain.record.conditions import is_listed
from alloyloop.domain.results.spots import names_a_library
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, counted, fold, listed, number

KIND = "hardness map"
_METHOD = re.compile(r"(hardness|härte|test|prüf)?(method|methode|scale|skala|verfahren|type)|unit")
_OF_HARDNESS = re.compile(r"(?i)hardness|h(ä|ae)rte|unit|einheit|\bH_?(IT|M)?\b")
_DEPTH = re.compile(r"h(c|max|m)?|(max(imum)?|contact|plastic|indent\w*)*depth|displacement\w*")
_LOAD = re.compile(
    r"[pf](max|m)?|(max(imum)?|peak|test|prüf|indent)?(load|force|kraft|last)(onsample)?"
)
_TIME = re.compile(r"(test)?time(onsample)?")
_DIAGONAL = re.compile(r"diag\w*|d[12hv]|objective|objektiv|lens")
_VALIDITY = re.compile(r"(in|un)?(valid|gültig)|status|state|include[d]?|exclude[d]?|deleted|use")
_INVALID = re.compile(
    r"(?i)invalid|ungültig|not valid|error|fehler|deleted|gelöscht|excluded|rejected|aborted"
)
_YES, _NO = {"yes", "ja", "true", "wahr", "1", "x"}, {"no", "nein", "false", "falsch", "0"}
_KILOGRAMS = {"kgf": 1.0, "kg": 1.0, "gf": 1e-3, "g": 1e-3, "N": 1 / 9.80665}
_SERIES = 1.5
"""The factor by which loads and depths must both differ to be a series, and not replicates."""
_FASTEST_INDENT = 0.1
"""The least time in seconds between two indents. Rows that are closer are of one indent."""
_UNKNOWN = "an unknown scale"
_NANO = "instrumented indentation"


@dataclass(frozen=True)
class _IndentValue:
    """One result of one indent, with its unit or scale and its load in kgf, as far as stated."""

    number: float
    unit: str
    load: str

    @property
    def scale(self) -> str:
        """The unit with the load, like `HV 0.5`."""
        return f"{self.unit} {self.load}".strip()


def read(file: RawFile) -> Reading | None:
    """The indents of a hardness map as replicates, or None if the file is no tester's export."""
    spec, blocks = file.spec, blocks_of(file)
    tables = indents_in(blocks, spec)
    if not tables or any(_is_of_alloys(table, spec) for table in tables):
        return None
    if all(_is_plain(table, file) and _has_ids(table, spec) for table in tables):
        return None
    if not blocks.is_whole:
        blocks = blocks_of(file, whole=True)
        tables = indents_in(blocks, spec)
    tables = [table for table in tables if table.rows]
    if all(_is_plain(table, file) for table in tables):
        return None
    if all(_has_ids(table, spec) and _is_the_labs_own(table, spec) for table in tables):
        return None
    lines = (
        line for table in tables for line in table.around if not _is_an_empty_row(line, table, spec)
    )
    names, texts = points.header_block(lines)
    if any(table.is_shifted for table in tables):
        return Reading(KIND, names=names, header=texts, remarks=[points.SHIFTED])
    # A workbook has the results on one sheet, and each indent's curve on another.
    maps = [table for table in tables if not _is_a_series(table, blocks)]
    if not maps:
        remark = "Its rows are a series in load, depth or time, so they are no replicates."
        return Reading("indentation series", names=names, header=texts, remarks=[remark])
    indents = _IndentCollector(spec, blocks, is_one_block=len(maps) == 1)
    for table in maps:
        indents.add(table)
    results, remarks = indents.results(MachineReport(file, blocks, blocks.entries))
    names = [] if results and points.SAMPLE_ID in results.header and len(maps) > 1 else names
    names = names if results else [*names, *indents.names]
    return Reading(KIND, results, indents.methods, names, texts, remarks, indents.shown())


def _is_an_empty_row(line: Sequence[str], table: Indents, spec: Spec) -> bool:
    """Whether a line holds only a sample's name, in the table's column of names."""
    column = points.name_column(table.header, table.rows, spec)[0]
    is_as_wide = column is not None and len(line) == len(table.header) and _has_ids(table, spec)
    return is_as_wide and [n for n, cell in enumerate(line) if not is_blank(cell)] == [column]


def _is_the_labs_own(table: Indents, spec: Spec) -> bool:
    """Whether a table looks typed by a person, and is in the spec's hardness scale.

    The reader of ordinary result files then reads its standard deviations, notes and statuses, and
    asks about its mistakes.
    """
    words = [points.letters(title) for title in table.header]
    stems = {points.stem(title) for title in table.header if kind_of(title) == HARDNESS}
    wanted = [
        _scale_wanted(measured)
        for measured in spec.measured.values()
        if stems & {*map(points.stem, measured.titles)}
    ]
    if not wanted or table.is_rearranged or _is_instrumented(table):
        return False
    if any(map(_DIAGONAL.fullmatch, words)) or any(map(_VALIDITY.fullmatch, {*words} - {"status"})):
        return False
    cells = {cell for row in table.rows for cell in row}
    is_kept_by_hand = any(word in ("notes", "hardnesssd") for word in words) or "done" in cells
    if any(map(_INVALID.search, cells)) or (
        any(map(points.is_counter, table.header)) and not is_kept_by_hand
    ):
        return False
    method, (unit, load) = _column(table, _METHOD), wanted[0]
    stated = {scale_in(row[method]) for row in table.rows if method is not None and row[method]}
    scales = stated | _scales_around(table)
    return len(scales) == 1 and all(
        its_unit == (scale_in(unit)[0] or unit or "HV") and load in ("", its_load)
        for its_unit, its_load in scales
    )


def _is_of_alloys(table: Indents, spec: Spec) -> bool:
    """Whether a table's rows state their alloys, as in a batch sheet or an earlier table."""
    titles = (title for title in table.header if not (kind_of(title) or points.coordinate(title)))
    elements = {
        element[0] for title in titles if (element := element_in(title, spec.space.elements))
    }
    return bool(elements & {*spec.space.elements} - {"Y"}) or any(
        points.is_formula_column(title, spec) or names_a_library(title) for title in table.header
    )


def _has_ids(table: Indents, spec: Spec) -> bool:
    """Whether a table has one of the usual headers for sample ids or melt ids."""
    titles = {fold(title) for title in (*USUAL_HEADERS[Role.ID], spec.columns.id) if title}
    return any(fold(title) in titles or points.names_melts(title, spec) for title in table.header)


def _is_plain(table: Indents, file: RawFile) -> bool:
    """Whether a table of indents can be left to the reader of ordinary result files.

    That reader then reads it correctly, or refuses it with the right question.
    """
    spec, from_tester = file.spec, _is_from_a_tester(table)
    ours = [title for title in table.header if points.stem(title) in points.campaign_stems(spec)]
    if _has_ids(table, spec):
        # With other results or treatments, it is the lab's own sheet.
        if not all(map(kind_of, ours)) or (ours and not from_tester and _states_its_scale(table)):
            return not (table.is_rearranged and any(map(points.is_counter, table.header)))
        return not (from_tester or table.is_rearranged or ours)
    if (
        from_tester
        or table.around
        or points.name_column(table.header, table.rows, spec)[0] is not None
    ):
        return False
    has_scales = any(scale_in(t)[0] or _METHOD.fullmatch(points.letters(t)) for t in table.header)
    has_places = any(map(points.coordinate, table.header))
    return not file.is_named or (
        bool(ours) and not (table.is_rearranged or has_scales or has_places)
    )


def _states_its_scale(table: Indents) -> bool:
    """Whether each hardness column's header has a scale, or no line around the table has one."""
    headed = all(scale_in(title)[0] for title in table.header if kind_of(title) == HARDNESS)
    return headed or not _scales_around(table)


def _is_from_a_tester(table: Indents) -> bool:
    """Whether a table has columns that only a tester writes, such as diagonals or a method."""
    words = [points.letters(title) for title in table.header]
    methods = (n for n, word in enumerate(words) if _METHOD.fullmatch(word) and "unit" not in word)
    return (
        _is_instrumented(table)
        or any(_DIAGONAL.fullmatch(word) for word in words)
        or any(scale_in(row[n])[0] for n in methods for row in table.rows[:1])
    )


def _is_instrumented(table: Indents) -> bool:
    """Whether a table's headers or units are those of nanoindentation."""
    named = (kind_of(t) == REDUCED or re.match(r"HV?_?IT|E_?IT", t) for t in table.header)
    units = {parse_header(title).unit for title in table.header}
    return any(named) or bool(units & {"nm", "nm/s", "µN", "uN"})


def _column(table: Indents, pattern: re.Pattern[str], units: Sequence[str] = ()) -> int | None:
    """The position of the first column whose header matches `pattern`, or None.

    If `units` is not empty, the header's unit must be one of them.
    """
    for column, title in enumerate(table.header):
        is_in_unit = not units or parse_header(title).unit.replace("μ", "µ") in units
        if pattern.fullmatch(points.letters(title)) and is_in_unit:
            return column
    return None


def _is_a_series(table: Indents, blocks: Blocks) -> bool:
    """Whether the rows are a series in load, depth or time, and so are not replicates.

    A map across phases changes in depth or in load. A series changes in both.
    """
    columns = _column(table, _DEPTH, ("nm", "µm", "um")), _column(table, _LOAD, ("µN", "uN", "mN"))
    if (time := _column(table, _TIME, ("s",))) is not None and len(table.rows) > 2:
        steps = np.diff([blocks.reader.value(row[time]) or 0 for row in table.rows[:50]])
        if 0 < np.median(steps) < _FASTEST_INDENT:
            return True
    spreads, rising = [], False
    for column in (n for n in columns if n is not None):
        values = [x for row in table.rows if (x := blocks.reader.value(row[column])) and x > 0]
        if len(values) > 2:
            low, high = np.percentile(values, [10, 90])
            spreads.append(high > _SERIES * low)
            rising = bool(np.mean(np.diff(values) > 0) > 0.7)
    return bool(spreads) and all(spreads) and (len(spreads) > 1 or rising)


def _scales_around(table: Indents) -> set[tuple[str, str]]:
    """Each (hardness scale, load) in the lines around a table, except lines about conversions."""
    lines = (" ".join(line) for line in table.around)
    kept = (line for line in lines if not re.search(r"(?i)conver|umwert|modul|operator|user", line))
    scales = {
        scale
        for line in kept
        if (scale := scale_in(line))[0]
        # A strength or a pressure in MPa says nothing about the hardness.
        if scale[0].startswith("H") or not re.search(r"\d", line) or _OF_HARDNESS.search(line)
    }
    return {
        (unit, load) for unit, load in scales if load or not any(u == unit and n for u, n in scales)
    }


def _kind_wanted(measured: Property) -> str:
    """Which result of an indent gives this property: `HARDNESS`, `MODULUS`, `REDUCED` or "".

    A property whose name has a test temperature gives "".
    """
    measure = measured.measure
    if not measure:
        return "" if measured.levels else next(filter(None, map(kind_of, measured.titles)), "")
    is_plain = measure.convert and not measure.is_indirect and measure.test_temperature is None
    return measure.quantity if is_plain and measure.quantity in (HARDNESS, MODULUS) else ""


def _scale_wanted(measured: Property) -> tuple[str, str]:
    """The unit and the load that the spec gives a property. Each may be an empty string."""
    stated = [
        scale for text in (measured.stated_unit, *measured.titles) if (scale := scale_in(text))[0]
    ]
    unit = measured.stated_unit or next((unit for unit, _ in stated), "")
    return unit, next((load for _, load in stated if load), "")


class _IndentCollector:
    """Collects the indents of a file's tables, and turns them into a table of results."""

    def __init__(self, spec: Spec, blocks: Blocks, is_one_block: bool) -> None:
        self._spec, self._blocks, self._is_one_block = spec, blocks, is_one_block
        self._rows: list[dict[str, Cell]] = []
        self._values: list[list[tuple[str, str, _IndentValue]]] = []
        """For each row, its results, each with its kind and its header."""
        self._left_out, self._is_instrumented = 0, False
        self.methods: dict[str, str] = {}
        self.names: list[str] = []

    def add(self, table: Indents) -> None:
        """Collects the valid indents of one table, and counts those that are left out."""
        header, spec = table.header, self._spec
        kinds = {n: kind for n, title in enumerate(header) if (kind := kind_of(title))}
        kinds = kinds or {n: HARDNESS for n, title in enumerate(header) if is_bare_result(title)}
        named, id_title = points.name_column(header, table.rows, spec)
        above = [] if self._is_one_block else points.header_block(table.around)[0][-1:]
        kept = [n for n in self._columns_to_keep(table) if n != named and n not in kinds]
        around, self._is_instrumented = _scales_around(table), _is_instrumented(table)
        method, load = _column(table, _METHOD), _column(table, _LOAD, tuple(_KILOGRAMS))
        keys = (points.letters(line[0].partition(":")[0]) for line in table.around if line)
        is_in_doubt = len(around) > 1 or self._is_instrumented or any(map(_METHOD.fullmatch, keys))
        validity = [n for n, t in enumerate(header) if _VALIDITY.fullmatch(points.letters(t))]
        for row in table.rows:
            values = []
            for column, kind in kinds.items():
                stated = [row[column], header[column]]
                if kind == HARDNESS:
                    stated += [row[n] for n in (method, column + 1) if n and n < len(row)]
                    if method == 0:
                        stated += row[:1]
                    stated += [" ".join(scale) for scale in around if len(around) == 1]
                force = None if load is None else self._kilograms(header[load], row[load])
                if value := self._value(row[column], stated, force):
                    # Something states a scale, which is not one of those that are known.
                    is_open = is_in_doubt or "(" in header[column].replace("[", "(")
                    is_open = is_open or (method is not None and bool(row[method]))
                    if is_open and not value.unit:
                        value = _IndentValue(value.number, _UNKNOWN, "")
                    values.append((kind, header[column], value))
            if not values or any(_is_invalid(header[n], row[n]) for n in validity):
                if any(not is_blank(row[column]) for column in kinds):
                    self._left_out += 1
                continue
            name = "".join(above) if named is None else row[named]
            cells: dict[str, Cell] = {id_title: name, **points.places(header, row, self._blocks)}
            self._rows.append(cells | {header[n]: row[n] for n in kept})
            self._values.append(values)
            if name and name not in self.names[-1:]:
                self.names.append(name)

    def _columns_to_keep(self, table: Indents) -> list[int]:
        """The positions of the columns to copy into the table of results, beside the values.

        These are treatments, test conditions and unknown columns, but not a tester's own settings.
        """
        spec, from_tester, kept = self._spec, _is_from_a_tester(table), []
        asked = [title for measured in spec.measured.values() for title in measured.where]
        ours = points.campaign_stems(spec) | {"notes"}
        for column, title in enumerate(table.header):
            quantity, word = quantity_of(title), points.letters(title)
            matters = quantity.kind == QuantityKind.TREATMENT or quantity.name == "temperature"
            if from_tester and quantity.kind != QuantityKind.TREATMENT:
                matters = matters and word in ("testtemperature", "temperature")
            is_settled = _METHOD.fullmatch(word) or _VALIDITY.fullmatch(word) or statistic_in(title)
            is_open = title and not (from_tester or is_settled or points.coordinate(title))
            is_open = is_open and quantity.kind in (
                QuantityKind.UNKNOWN,
                QuantityKind.TEST_CONDITION,
            )
            is_open = is_open and not (points.is_counter(title) or points.names_samples(title))
            is_wanted = points.stem(title) in ours or is_listed(title, asked) or word == "point"
            if matters or is_open or is_wanted:
                kept.append(column)
        return kept

    def _kilograms(self, title: str, cell: str) -> float | None:
        """The load in a cell in kgf, to two significant digits, or None if it is no number."""
        force = self._blocks.reader.value(cell)
        return force and float(f"{force * _KILOGRAMS[parse_header(title).unit]:.2g}")

    def _value(self, cell: str, stated: Sequence[str], force: float | None) -> _IndentValue | None:
        """The value in a cell with its scale and load, or None if it is not a positive number.

        The scale is taken from the first text in `stated` that has one. `force` is in kgf. A tester
        writes 0 for an indent that failed.
        """
        value = self._blocks.reader.value(re.sub(r"(?<=\d) ?H[VKBR].*", "", cell))
        if not value or value < 0:
            return None
        scales = [scale for text in stated if (scale := scale_in(text))[0]]
        unit = scales[0][0] if scales else ""
        loads = [load for same, load in scales if same == unit and load]
        loads += [f"{force:g}"] if force and unit in ("HV", "HK") else []
        return _IndentValue(value, unit, loads[0] if loads else "")

    def results(self, report: MachineReport) -> tuple[Table | None, list[str]]:
        """Returns a table of the spec's properties with a row for each indent, and remarks.

        The table is None if no property could be filled. The remarks say what was left out, and
        why.
        """
        remarks = []
        kinds = {kind for values in self._values for kind, _, _ in values}
        wanted = {
            measured.name: _kind_wanted(measured) for measured in self._spec.measured.values()
        }
        for measured in self._spec.measured.values():
            kind = wanted[measured.name]
            rivals = [self._spec.measured[other] for other in wanted if wanted[other] == kind]
            if kind in kinds:
                if cause := report.other_temperature(measured) or self._fill_property(
                    measured, kind, rivals
                ):
                    remarks.append(f"{measured.name} is left blank: {cause}")
            elif kind == MODULUS and REDUCED in kinds:
                remarks.append(
                    f"{measured.name} is left blank: the file has the reduced modulus, which is "
                    "not Young's modulus."
                )
        if self._left_out:
            remarks.append(
                f"Left out as invalid or unreadable: {counted(self._left_out, 'indent')}."
            )
        if not self._values:
            remarks.append('If its numbers are like 1,234, set decimal = "," under [columns].')
        if not (self.methods or remarks):
            remarks.append("The campaign measures none of its results.")
        table = points.result_table(report.file.name, self._rows) if self.methods else None
        return table, remarks

    def _fill_property(self, measured: Property, kind: str, rivals: Sequence[Property]) -> str:
        """Adds a property's value to each indent's row. Returns "", or the reason why it cannot.

        `rivals` are all the properties that this kind of result could fill.
        """
        unit, load = _scale_wanted(measured)
        own_stems = {*map(points.stem, measured.titles)}
        alike = [other for other in rivals if _scale_wanted(other) == (unit, load)]
        is_unclear = len(alike) > 1 and not measured.where
        chosen: dict[int, _IndentValue] = {}
        for row, values in enumerate(self._values):
            # The property's own header comes first, then its own scale, then the leftmost column.
            fitting = [
                (
                    points.stem(title) not in own_stems,
                    value.unit != scale_in(unit or "HV")[0],
                    n,
                    value,
                )
                for n, (same, title, value) in enumerate(values)
                if same == kind and conversion(value.unit, unit)
                if value.unit != _UNKNOWN and (not load or value.load in ("", load))
                if not is_unclear or points.stem(title) in own_stems
            ]
            if fitting:
                chosen[row] = min(fitting)[-1]
        given = {
            value.scale for values in self._values for same, _, value in values if same == kind
        }
        scales = {value.scale for value in chosen.values()}
        if not chosen and is_unclear:
            others = listed(other.name for other in alike if other is not measured)
            return f"the file could as well be {others}."
        if not chosen:
            wanted = f"{scale_in(unit)[0] or unit} {load}".strip() or "a known one"
            return f"the file is in {listed(given)}, which does not convert to {wanted}."
        if len(scales) > 1 and not measured.where:
            named = listed(scale or "none" for scale in scales)
            return (
                f"its indents are in several scales ({named}). Name the one that counts "
                f'in campaign.toml, like unit = "{max(scales)}".'
            )
        title = parse_header(measured.column or measured.name).stem
        for row, value in chosen.items():
            # A property that is named for its scale is in that scale.
            target = value.unit if measured.stated_unit or not unit else unit
            convert = conversion(value.unit, target) or float
            self._rows[row][f"{title} ({target})" if target else title] = convert(value.number)
            if value.load and not (measured.where or len(rivals) > 1):
                self._rows[row] = {"test method": value.scale} | self._rows[row]
        how = _NANO if self._is_instrumented else "indents"
        self.methods[measured.name] = ", ".join([how, *sorted(scales - {""})])
        return ""

    def shown(self) -> dict[str, str]:
        """The mean of each result as text, by the result's name. Empty for several specimens."""
        columns: dict[tuple[str, str], list[float]] = {}
        for kind, _, value in (result for values in self._values for result in values):
            columns.setdefault((kind, value.scale), []).append(value.number)
        repeats = Counter(kind for kind, _ in columns)
        return {
            f"{kind} ({scale})" if repeats[kind] > 1 else kind: (
                f"{number(fmean(values))} {scale}".strip()
                + f", the mean of {counted(len(values), 'indent')}"
            )
            for (kind, scale), values in columns.items()
            if len({*self.names}) < 2
        }


def _is_invalid(title: str, cell: str) -> bool:
    """Whether a cell in a column of validity marks its indent as invalid.

    An indent that is only out of tolerance is still a measurement.
    """
    word = points.letters(title)
    if word in ("status", "state"):
        return bool(_INVALID.search(cell))
    return cell.lower() in (_YES if re.match("inv|un|ex|del", word) else _NO)
