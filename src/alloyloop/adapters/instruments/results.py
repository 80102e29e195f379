"""The campaign's properties, from the results and test conditions in a file's header block."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from alloyloop.adapters.instruments.blocks import Blocks, Entry
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal
from alloyloop.domain.numerics.stress_strain import Analysis
from alloyloop.domain.quantities import mechanical
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.measures import measure_of, without_temperature
from alloyloop.domain.quantities.numbers import bound_cell, is_blank
from alloyloop.domain.quantities.settings import Setting, setting_of
from alloyloop.domain.quantities.units import conversion, is_rival
from alloyloop.domain.quantities.vocabulary import is_logarithm, is_test_temperature
from alloyloop.domain.record.facts import FROM_THE_CURVE
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import Cell, cell_text, number, with_unit

_TEMPERATURE_TOLERANCE = 5.0
"""In kelvin, between the temperature that was wanted and the one that was measured."""
_TEMPERATURE_IN_NAME = re.compile(
    r"((?<![^\s_/])-?\d{2,4}|(?<=-)[1-9]\d{2,3}) ?°?([CK])(?![^\s_/-])"
)
_TEMPERATURE = "test temperature"
_VAGUE = ("a", "e", "z", "Ra", "yield")
"""Without a unit, these may be a lattice parameter, a roughness or the yield of a process."""


def entries_of(blocks: Blocks) -> list[Entry]:
    """The file's keys and values, and the cells of any table that has one row."""
    entries = list(blocks.entries)
    for table in (table for table in blocks.tables if len(table.lines) == 1):
        stems = (parse_header(title).stem for title in table.titles)
        entries += map(Entry, stems, table.rows[0], table.units)
    # Some programs put a section before each key, as in `Dimension : Width`.
    return [one._replace(key=one.key.rpartition(" : ")[2]) for one in entries]


def symbol_for(wanted: Property) -> str:
    """Which result of a tensile or compression test the property is, if any."""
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


@dataclass
class Report:
    """What a file says about one test."""

    file: RawFile
    blocks: Blocks
    entries: Sequence[Entry]
    is_compression: bool = False

    def labels(self) -> list[str]:
        """The texts that may say what kind of test it was."""
        types = [one.value for one in self.entries if mechanical.names_test_type(one.key)]
        results = [one.key for one in self.entries if mechanical.symbol_of(one.key)]
        titles = [one.key for one in self.entries[:3] if not one.value]
        return [*self.file.place.split("/"), *types, *results, *titles]

    def stated(self, wanted: Property) -> list[Entry]:
        """The entries that give this property. Several are replicates."""
        filled = [one for one in self.entries if wanted.levels or re.search(r"\d", one.value)]
        symbol, own = symbol_for(wanted), {parse_header(title).key for title in wanted.titles}
        for accepted in mechanical.STANDS_FOR.get(symbol, (symbol,)) if symbol else ():
            suited = (one for one in filled if mechanical.result_scale(accepted, one.unit))
            if found := [one for one in suited if mechanical.symbol_of(one.key) == accepted]:
                return [one for one in found if one.key == found[0].key]
        found = [one for one in filled if parse_header(one.key).key in own and one.value]
        if symbol:
            # Without a unit, only the spec's own header vouches for a value.
            return [one for one in found if not one.unit and wanted.stated_unit]
        found = found or [one for one in filled if _means(one, wanted)]
        return [one for one in found if _unnumbered(one.key) == _unnumbered(found[0].key)]

    def reading(self, kind: str, analysis: Analysis | None = None) -> Reading:
        """The machine's own results, and otherwise those of the `analysis` of its curve."""
        names = [one for one in self.entries if mechanical.names_specimen(one.key) and one.value]
        if len({*names}) > len({one.key for one in names}):
            raise Refusal("It holds the results of several specimens. Export one file for each.")
        columns: dict[str, list[Cell]] = {}
        conditions, methods, remarks = self._variables(), {}, []
        for name, wanted in self.file.spec.measured.items():
            stated, symbol = self.stated(wanted), symbol_for(wanted)
            if not (stated or (symbol and analysis)):
                accepted = mechanical.STANDS_FOR.get(symbol, (symbol,)) if symbol else ()
                unread = (one for one in self.entries if not is_blank(one.value))
                if key := next(
                    (x.key for x in unread if mechanical.symbol_of(x.key) in accepted), ""
                ):
                    remarks.append((name, f'"{key}" is not one number with a unit that suits it'))
                continue
            try:
                met = self._conditions(wanted, bool(symbol))
                if symbol and (twin := self._twin(wanted, symbol)):
                    raise Refusal(f"the file does not say whether it gives this or {twin}")
                if stated:
                    unit, cells = self._cells(wanted, stated, symbol)
                    methods[name] = f'the instrument\'s own "{stated[0].key}"'
                else:
                    unit, cells, methods[name] = _derived(symbol, analysis or Analysis())
            except Refusal as refusal:
                remarks.append((name, str(refusal).rstrip(".")))
                continue
            columns[f"{wanted.bare_name} ({unit})" if unit else name] = cells
            conditions |= met
        height = max(map(len, columns.values()), default=0)
        columns |= {header: [cell] * height for header, cell in conditions.items()}
        rows = [(n + 2, [(c[n:] or [""])[0] for c in columns.values()]) for n in range(height)]
        # A test that serves one set of properties need not explain why it serves no other.
        said = [(n, why) for n, why in remarks if not (rows and why.startswith("the file is of"))]
        return Reading(
            kind,
            Table(self.file.name, list(columns), rows) if rows else None,
            methods,
            [one.value for one in names],
            [text for one in self.entries if one not in names and (text := _as_name(one))],
            [f"{name} is left blank: {why}." for name, why in said],
            self._shown(analysis),
        )

    def _twin(self, wanted: Property, symbol: str) -> str:
        """Another property that the same result would fill, as `aged_uts` for `as_cast_uts`."""
        for other in self.file.spec.measured.values():
            if other is not wanted and symbol_for(other) == symbol:
                with suppress(Refusal):
                    self._conditions(other, is_mechanical=True)
                    return other.name
        return ""

    def _cells(self, wanted: Property, stated: list[Entry], symbol: str) -> tuple[str, list[Cell]]:
        if wanted.levels:
            return "", [one.value for one in stated]
        if symbol and len({one.value for one in stated}) > 1:
            raise Refusal(f'"{stated[0].key}" has several values, and one test has only one')
        stated = stated[:1] if symbol else stated
        reader, unit = replace(self.blocks.reader, takes_bounds=True), stated[0].unit
        found = [value for one in stated if (value := reader.number(one.value))]
        if any(value.unit for value in found) or any(one.unit != unit for one in stated):
            raise Refusal(f'the unit of "{stated[0].key}" is not clear')
        scale = mechanical.result_scale(symbol, unit) if symbol else None
        cells = [bound_cell(float(f"{x.value * (scale or 1):.10g}"), x.bound) for x in found]
        if self.is_compression and symbol:
            cells = [abs(cell) if isinstance(cell, float) else cell for cell in cells]
        return mechanical.usual_unit(symbol) if scale else unit, cells

    def _conditions(self, wanted: Property, is_mechanical: bool) -> dict[str, Cell]:
        """The property's `where`. Refuses a test that was made in another way."""
        modes = {
            key: mechanical.says_compression(str(setting)) or setting in ("C", "c")
            for key, setting in wanted.where.items()
            if re.fullmatch(r"(?i)[tc]|tens\w+|compress\w+", str(setting))
        }
        in_compression = any(modes.values()) or mechanical.says_compression(*wanted.titles)
        if is_mechanical and in_compression != self.is_compression:
            raise Refusal(
                "the file is of a compression test, and the property's name does not say so"
                if self.is_compression
                else 'the file is of a tensile test, unless its name or header says "compression"'
            )
        heats = [without_temperature(title)[1] for title in wanted.titles]
        target = next((Setting(heat, "°C") for heat in heats if heat is not None), None)
        for key, setting in wanted.where.items():
            if is_test_temperature(key):
                target = setting_of(setting, key)
            elif key not in modes:
                stated = self._setting(key)
                if not (stated and stated.agrees_with(setting_of(setting, key))):
                    raise Refusal(f'the file is of no test with "{key}" {cell_text(setting)}')
        if target or not any(is_test_temperature(title) for title in self._variables()):
            self._check_temperature(target)
        return dict(wanted.where)

    def other_temperature(self, wanted: Property) -> str:
        """A clause, if the file states a test temperature that is not this property's."""
        where = (setting_of(x, key) for key, x in wanted.where.items() if is_test_temperature(key))
        is_varied = any(is_test_temperature(one.titles[-1]) for one in self.file.spec.process)
        try:
            if self._temperature() and not is_varied:
                self._check_temperature(next(where, None))
        except Refusal as refusal:
            return f"{refusal}."
        return ""

    def _check_temperature(self, target: Setting | None) -> None:
        found = self._temperature()
        wants_room = not target or target.at_room_temperature
        if not found:
            if not wants_room:
                raise Refusal("the file is of a test whose temperature it does not state")
            return
        if wants_room and found.at_room_temperature:
            return
        if target and not (isinstance(found.value, str) or isinstance(target.value, str)):
            convert = conversion(found.unit, target.unit)
            if convert and abs(convert(found.value) - target.value) <= _TEMPERATURE_TOLERANCE:
                return
        shown = with_unit(cell_text(found.value), found.unit)
        raise Refusal(f"the file is of a test at {shown}, which is not this property's temperature")

    def _temperature(self) -> Setting | None:
        """A file's name may give it, unless that could be the temperature of a treatment."""
        stated = [
            setting_of(one.value, _TEMPERATURE, one.unit, self.blocks.reader.decimal)
            for one in self.entries
            if mechanical.names_test_temperature(one.key, one.unit) and not is_blank(one.value)
        ]
        match = _TEMPERATURE_IN_NAME.search(self.file.place)
        if match and not any(one.dimension == "temperature" for one in self.file.spec.process):
            stated = stated or [setting_of(float(match[1]), _TEMPERATURE, match[2])]
        # A hot test may also state the temperature of the room.
        return min(stated, key=lambda one: one.at_room_temperature, default=None)

    def _setting(self, header: str) -> Setting | None:
        key, decimal = parse_header(header).key, self.blocks.reader.decimal
        found = (one for one in self.entries if parse_header(one.key).key == key)
        return next((setting_of(one.value, one.key, one.unit, decimal) for one in found), None)

    def _variables(self) -> dict[str, Cell]:
        """The process variables that the file states, for the intake to check."""
        found: dict[str, Cell] = {}
        for title in (variable.titles[-1] for variable in self.file.spec.process):
            setting = self._temperature() if is_test_temperature(title) else self._setting(title)
            if setting and setting.value != "":
                stem = parse_header(title).stem
                found[f"{stem} ({setting.unit})" if setting.unit else title] = setting.value
        return found

    def _shown(self, analysis: Analysis | None) -> dict[str, str]:
        shown = {
            f"{symbol} from the curve": with_unit(number(value), mechanical.usual_unit(symbol))
            for symbol, (value, _) in (analysis.values.items() if analysis else ())
        }
        stated = (one for one in self.entries[:60] if one.unit and one.value)
        return {one.key: with_unit(one.value, one.unit) for one in stated} | shown


def _derived(symbol: str, analysis: Analysis) -> tuple[str, list[Cell], str]:
    symbol = mechanical.STANDS_FOR.get(symbol, (symbol,))[0]
    if symbol not in analysis.values:
        raise Refusal(analysis.reasons.get(symbol, f"the file does not state {symbol}"))
    value, method = analysis.values[symbol]
    return mechanical.usual_unit(symbol), [value], f"{symbol} {FROM_THE_CURVE}: {method}"


def _means(entry: Entry, wanted: Property) -> bool:
    """Whether a key with a unit is another name for the property, like `Härte` for hardness."""
    ours, theirs = wanted.measure, measure_of(entry.key, entry.unit) if entry.unit else None
    if not (ours and theirs and ours.convert and theirs.convert) or is_rival(
        ours.unit, theirs.unit
    ):
        return False
    same_state = ours.state == theirs.state and ours.test_temperature == theirs.test_temperature
    return (
        ours.quantity == theirs.quantity and ours.is_indirect == theirs.is_indirect and same_state
    )


def _unnumbered(key: str) -> str:
    return re.sub(r"[ _#]+\d\d?$", "", key)


def _as_name(entry: Entry) -> str:
    """The part of an entry in which a sample's name may stand."""
    return "" if entry.unit else entry.value or entry.key
