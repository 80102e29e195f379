"""The campaign's properties, from the results and test conditions in a file's header block.

- A key gives a property by the spec's name for it, or by a usual one. A key with an unknown word,
  such as `Yield strength min`, gives none.
- Numbered keys are replicates, but a tensile result with two values is left blank.
- A compression test fills only a property whose name or `where` says so.
- A hot test fills only a property whose name or `where` gives that temperature. A file that states
  no temperature is of a test at room temperature.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from alloyloop.adapters.instruments.blocks import Blocks, HeaderEntry
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal
from alloyloop.domain.numerics.stress_strain import StressStrainResults
from alloyloop.domain.quantities import mechanical
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.measures import measure_of, without_temperature
from alloyloop.domain.quantities.numbers import bound_cell, is_blank
from alloyloop.domain.quantities.settings import SettingValue, setting_of
from alloyloop.domain.quantities.units import are_different_hardness_scales, conversion
from alloyloop.domain.quantities.vocabulary import is_logarithm, is_test_temperature
from alloyloop.domain.record.facts import FROM_THE_CURVE
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, cell_text, number, with_unit

_TEMPERATURE_TOLERANCE = 5.0
"""The largest difference in kelvin between the wanted and the measured test temperature."""
_TEMPERATURE_IN_NAME = re.compile(
    r"((?<![^\s_/])-?\d{2,4}|(?<=-)[1-9]\d{2,3}) ?°?([CK])(?![^\s_/-])"
)
_TEMPERATURE = "test temperature"
_VAGUE = ("a", "e", "z", "Ra", "yield")
"""Names that, without a unit, may mean a lattice parameter, a roughness or a process yield."""


def entries_of(blocks: Blocks) -> list[HeaderEntry]:
    """The file's key-value entries, plus one for each column of any table that has one row."""
    entries = list(blocks.entries)
    for table in (table for table in blocks.tables if len(table.lines) == 1):
        stems = (parse_header(title).stem for title in table.titles)
        entries += map(HeaderEntry, stems, table.rows[0], table.units)
    # Some programs put a section before each key, as in `Dimension : Width`.
    return [entry._replace(key=entry.key.rpartition(" : ")[2]) for entry in entries]


def symbol_for(wanted: Property) -> str:
    """The standard symbol of a tensile-test property, like `Rm`; "" for any other property."""
    if wanted.levels or is_logarithm(*wanted.titles) or mechanical.other_test(*wanted.titles):
        return ""
    stems = (parse_header(without_temperature(title)[0]).stem for title in wanted.titles)
    usual = mechanical.SYMBOLS.get(wanted.measure.quantity, "") if wanted.measure else ""
    named = [symbol for symbol in map(mechanical.symbol_of, stems) if symbol]
    # The header `Rp0.2` is more exact than the name `yield_strength`.
    symbol = min(named, key=mechanical.STANDS_FOR.__contains__, default=usual)
    is_vague = not wanted.stated_unit and wanted.titles[-1] in _VAGUE
    if (wanted.quantity or is_vague) and not usual:
        return ""
    is_suited = symbol and mechanical.result_scale(symbol, wanted.stated_unit or "?")
    return symbol if is_suited or not wanted.stated_unit else ""


class _OtherTest(Refusal):
    """The file's test was of another kind, or under other conditions, than a property needs."""


@dataclass
class MachineReport:
    """The keys and values that a file gives about one test, read as the campaign's properties."""

    file: RawFile
    blocks: Blocks
    entries: Sequence[HeaderEntry]
    is_compression: bool = False

    def labels(self) -> list[str]:
        """The texts that may say what kind of test it was.

        They are the names of the file and its folders, any stated test type, the keys of mechanical
        results, and title lines.
        """
        types = [entry.value for entry in self.entries if mechanical.names_test_type(entry.key)]
        results = [entry.key for entry in self.entries if mechanical.symbol_of(entry.key)]
        titles = [entry.key for entry in self.entries[:3] if not entry.value]
        return [*self.file.place.split("/"), *types, *results, *titles]

    def stated(self, wanted: Property) -> list[HeaderEntry]:
        """The key-value entries that hold a value of `wanted`. Several entries are replicates."""
        filled = [entry for entry in self.entries if wanted.levels or re.search(r"\d", entry.value)]
        symbol, wanted_keys = (
            symbol_for(wanted),
            {parse_header(title).key for title in wanted.titles},
        )
        for accepted in mechanical.STANDS_FOR.get(symbol, (symbol,)) if symbol else ():
            suited = (entry for entry in filled if mechanical.result_scale(accepted, entry.unit))
            if matches := [
                entry for entry in suited if mechanical.symbol_of(entry.key) == accepted
            ]:
                return [entry for entry in matches if entry.key == matches[0].key]
        matches = [
            entry for entry in filled if parse_header(entry.key).key in wanted_keys and entry.value
        ]
        if symbol:
            # Without a unit, only the spec's own header vouches for a value.
            return [entry for entry in matches if not entry.unit and wanted.stated_unit]
        matches = matches or [entry for entry in filled if _is_synonym(entry, wanted)]
        return [entry for entry in matches if _unnumbered(entry.key) == _unnumbered(matches[0].key)]

    def reading(self, kind: str, analysis: StressStrainResults | None = None) -> Reading:
        """The spec's properties as the file states them, or else as `analysis` derives them.

        A property that the file cannot fill gets a remark. A file with the results of several
        specimens is refused.
        """
        names = [
            entry for entry in self.entries if mechanical.names_specimen(entry.key) and entry.value
        ]
        if len({*names}) > len({entry.key for entry in names}):
            raise Refusal("It holds the results of several specimens. Export one file for each.")
        columns: dict[str, list[Cell]] = {}
        conditions, methods = self._variables(), {}
        blanks: dict[str, Refusal] = {}
        for name, wanted in self.file.spec.measured.items():
            stated, symbol = self.stated(wanted), symbol_for(wanted)
            if not (stated or (symbol and analysis)):
                if key := self._unreadable_key(symbol):
                    blanks[name] = Refusal(f'"{key}" is not one number with a unit that suits it')
                continue
            try:
                met = self._conditions(wanted, bool(symbol))
                if symbol and (twin := self._rival_property(wanted, symbol)):
                    raise Refusal(f"the file does not say whether it gives this or {twin}")
                if stated:
                    unit, cells = self._cells(wanted, stated, symbol)
                    methods[name] = f'the instrument\'s own "{stated[0].key}"'
                else:
                    unit, cells, methods[name] = _derived(symbol, analysis or StressStrainResults())
            except Refusal as refusal:
                blanks[name] = refusal
                continue
            columns[f"{wanted.bare_name} ({unit})" if unit else name] = cells
            conditions |= met
        height = max(map(len, columns.values()), default=0)
        columns |= {header: [cell] * height for header, cell in conditions.items()}
        rows = [
            (row + 2, [cells[row] if row < len(cells) else "" for cells in columns.values()])
            for row in range(height)
        ]
        # A test that serves one set of properties need not explain why it serves no other.
        remarks = [
            f"{name} is left blank: {str(why).rstrip('.')}."
            for name, why in blanks.items()
            if not (rows and isinstance(why, _OtherTest))
        ]
        return Reading(
            kind,
            Table(self.file.name, list(columns), rows) if rows else None,
            methods,
            [entry.value for entry in names],
            [text for entry in self.entries if entry not in names and (text := _as_name(entry))],
            remarks,
            self._shown(analysis),
        )

    def _unreadable_key(self, symbol: str) -> str:
        """The first key with a value that is a name for the result `symbol`, like `Rm`; else ""."""
        accepted = mechanical.STANDS_FOR.get(symbol, (symbol,)) if symbol else ()
        keys = (entry.key for entry in self.entries if not is_blank(entry.value))
        return next((key for key in keys if mechanical.symbol_of(key) in accepted), "")

    def _rival_property(self, wanted: Property, symbol: str) -> str:
        """The name of another property that the same result would fill, or an empty string.

        For example, one tensile strength could be `aged_uts` as well as `as_cast_uts`.
        """
        for other in self.file.spec.measured.values():
            if other is not wanted and symbol_for(other) == symbol:
                with suppress(Refusal):
                    self._conditions(other, is_mechanical=True)
                    return other.name
        return ""

    def _cells(
        self, wanted: Property, stated: list[HeaderEntry], symbol: str
    ) -> tuple[str, list[Cell]]:
        """Returns the unit and the values of the `stated` entries. An unclear unit is refused."""
        if wanted.levels:
            return "", [entry.value for entry in stated]
        if symbol and len({entry.value for entry in stated}) > 1:
            raise Refusal(f'"{stated[0].key}" has several values, and one test has only one')
        stated = stated[:1] if symbol else stated
        reader, unit = replace(self.blocks.reader, takes_bounds=True), stated[0].unit
        values = [value for entry in stated if (value := reader.number(entry.value))]
        if any(value.unit for value in values) or any(entry.unit != unit for entry in stated):
            raise Refusal(f'the unit of "{stated[0].key}" is not clear')
        scale = mechanical.result_scale(symbol, unit) if symbol else None
        cells = [bound_cell(float(f"{x.value * (scale or 1):.10g}"), x.bound) for x in values]
        if self.is_compression and symbol:
            cells = [abs(cell) if isinstance(cell, float) else cell for cell in cells]
        return mechanical.usual_unit(symbol) if scale else unit, cells

    def _conditions(self, wanted: Property, is_mechanical: bool) -> dict[str, Cell]:
        """A copy of `wanted.where`, after checking that the file's test meets it.

        Refuses a test at another temperature or setting. With `is_mechanical`, it also refuses
        compression in place of tension, and the reverse.
        """
        modes = {
            key: mechanical.says_compression(str(setting)) or setting in ("C", "c")
            for key, setting in wanted.where.items()
            if re.fullmatch(r"(?i)[tc]|tens\w+|compress\w+", str(setting))
        }
        in_compression = any(modes.values()) or mechanical.says_compression(*wanted.titles)
        if is_mechanical and in_compression != self.is_compression:
            raise _OtherTest(
                "the file is of a compression test, and the property's name does not say so"
                if self.is_compression
                else 'the file is of a tensile test, unless its name or header says "compression"'
            )
        temperatures = [without_temperature(title)[1] for title in wanted.titles]
        target = next(
            (SettingValue(celsius, "°C") for celsius in temperatures if celsius is not None), None
        )
        for key, setting in wanted.where.items():
            if is_test_temperature(key):
                target = setting_of(setting, key)
            elif key not in modes:
                stated = self._setting(key)
                if not (stated and stated.agrees_with(setting_of(setting, key))):
                    raise _OtherTest(f'the file is of no test with "{key}" {cell_text(setting)}')
        if target or not any(is_test_temperature(title) for title in self._variables()):
            self._check_temperature(target)
        return dict(wanted.where)

    def other_temperature(self, wanted: Property) -> str:
        """Why the file's stated test temperature does not suit the property, or an empty string."""
        where = (setting_of(x, key) for key, x in wanted.where.items() if is_test_temperature(key))
        is_varied = any(
            is_test_temperature(variable.titles[-1]) for variable in self.file.spec.process
        )
        try:
            if self._temperature() and not is_varied:
                self._check_temperature(next(where, None))
        except Refusal as refusal:
            return f"{refusal.cause}."
        return ""

    def _check_temperature(self, target: SettingValue | None) -> None:
        """Refuses a test that was not made at `target`. None stands for room temperature."""
        stated = self._temperature()
        wants_room = not target or target.at_room_temperature
        if not stated:
            if not wants_room:
                raise _OtherTest("the file is of a test whose temperature it does not state")
            return
        if wants_room and stated.at_room_temperature:
            return
        if target and not (isinstance(stated.value, str) or isinstance(target.value, str)):
            convert = conversion(stated.unit, target.unit)
            if convert and abs(convert(stated.value) - target.value) <= _TEMPERATURE_TOLERANCE:
                return
        shown = with_unit(cell_text(stated.value), stated.unit)
        raise _OtherTest(
            f"the file is of a test at {shown}, which is not this property's temperature"
        )

    def _temperature(self) -> SettingValue | None:
        """The test temperature that the file states, or None.

        The file's name may give it, unless the campaign varies a temperature that it could be.
        """
        stated = [
            setting_of(entry.value, _TEMPERATURE, entry.unit, self.blocks.reader.decimal)
            for entry in self.entries
            if mechanical.names_test_temperature(entry.key, entry.unit)
            and not is_blank(entry.value)
        ]
        match = _TEMPERATURE_IN_NAME.search(self.file.place)
        if match and not any(
            variable.dimension == "temperature" for variable in self.file.spec.process
        ):
            stated = stated or [setting_of(float(match[1]), _TEMPERATURE, match[2])]
        # A hot test may also state the temperature of the room.
        return min(stated, key=lambda setting: setting.at_room_temperature, default=None)

    def _setting(self, header: str) -> SettingValue | None:
        """The value of the first entry whose key equals this header, or None.

        Case, spaces and units are ignored.
        """
        key, decimal = parse_header(header).key, self.blocks.reader.decimal
        matches = (entry for entry in self.entries if parse_header(entry.key).key == key)
        return next(
            (setting_of(entry.value, entry.key, entry.unit, decimal) for entry in matches), None
        )

    def _variables(self) -> dict[str, Cell]:
        """The values that the file states for process variables, by header, to be checked later."""
        cells: dict[str, Cell] = {}
        for title in (variable.titles[-1] for variable in self.file.spec.process):
            setting = self._temperature() if is_test_temperature(title) else self._setting(title)
            if setting and setting.value != "":
                stem = parse_header(title).stem
                cells[f"{stem} ({setting.unit})" if setting.unit else title] = setting.value
        return cells

    def _shown(self, analysis: StressStrainResults | None) -> dict[str, str]:
        """The stated and the derived results as text with units, by name, for the report."""
        shown = {
            f"{symbol} from the curve": with_unit(number(value), mechanical.usual_unit(symbol))
            for symbol, (value, _) in (analysis.values.items() if analysis else ())
        }
        stated = (entry for entry in self.entries[:60] if entry.unit and entry.value)
        return {entry.key: with_unit(entry.value, entry.unit) for entry in stated} | shown


def _derived(symbol: str, analysis: StressStrainResults) -> tuple[str, list[Cell], str]:
    """Returns (unit, [value], description of the method) for the result `symbol` of a curve.

    If `analysis` lacks that result, a refusal says why.
    """
    symbol = mechanical.STANDS_FOR.get(symbol, (symbol,))[0]
    if symbol not in analysis.values:
        raise Refusal(analysis.reasons.get(symbol, f"the file does not state {symbol}"))
    value, method = analysis.values[symbol]
    return mechanical.usual_unit(symbol), [value], f"{symbol} {FROM_THE_CURVE}: {method}"


def _is_synonym(entry: HeaderEntry, wanted: Property) -> bool:
    """Whether a key with a unit is another name for the property, like `Härte` for hardness."""
    ours = wanted.measure
    theirs = measure_of(entry.key, entry.unit) if entry.unit else None
    if not (ours and theirs and ours.convert and theirs.convert):
        return False
    if are_different_hardness_scales(ours.unit, theirs.unit):
        return False
    same_state = ours.state == theirs.state and ours.test_temperature == theirs.test_temperature
    return (
        ours.quantity == theirs.quantity and ours.is_indirect == theirs.is_indirect and same_state
    )


def _unnumbered(key: str) -> str:
    """The key without a number at its end: `Hardness 2` gives `Hardness`."""
    return re.sub(r"[ _#]+\d\d?$", "", key)


def _as_name(entry: HeaderEntry) -> str:
    """An entry's value, or else its key, to search for a sample's name; "" if it has a unit."""
    return "" if entry.unit else entry.value or entry.key
