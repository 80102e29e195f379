"""The alloys of an earlier table, which may or may not be written as our lab writes them."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from alloyloop.adapters.tables.alloy_columns import MEASURED_SLACK, AlloyReader
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.layout import id_columns, is_export
from alloyloop.domain.alloys.composition import Composition, from_weights, normalised
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.search import EarlierSource
from alloyloop.domain.text import Cell

_BY_WEIGHT = ("wt%", "mass fraction")


@dataclass
class ReadAlloys:
    columns: set[int] = field(default_factory=set)
    """Those that the alloys were read from."""
    compositions: dict[int, Composition] = field(default_factory=dict)
    """By row number."""
    faults: dict[int, Refusal] = field(default_factory=dict)

    @property
    def mostly_read(self) -> bool:
        return len(self.compositions) >= len(self.faults)


@dataclass(frozen=True)
class AlloySearch:
    table: Table
    spec: Spec
    source: EarlierSource
    free: Mapping[int, str]
    """The part of the header with no other meaning."""
    wanted: Collection[int]
    """The numbers of the rows that have a result."""

    def read(self, familiar: bool) -> ReadAlloys:
        """[columns] applies only to a table that could be our lab's: it is `familiar`, with a
        property under our header, and most of its rows are alloys of the space's elements."""
        stated = self.source.layout
        if is_export(self.table):
            return self._read(Columns(**stated | {"unit": "at%", "balance": None}), SYMBOLS)
        if familiar:
            ours = self.spec.columns.model_copy(update=stated)
            with suppress(Refusal):
                if (narrow := self._read(ours, self.spec.space.elements)).mostly_read:
                    with suppress(Refusal):
                        wide = self._read(ours, SYMBOLS) if narrow.faults else narrow
                        return min(narrow, wide, key=lambda one: len(one.faults))
                    return narrow
        return self._read(Columns(**stated), SYMBOLS)

    def _read(self, columns: Columns, elements: Collection[str]) -> ReadAlloys:
        table = self.table
        reader = AlloyReader(table, dict(self.free), columns, elements, MEASURED_SLACK)
        self._check_alloys_are_plain(reader, columns)
        used = [column for one in reader.sets for column in (*one.columns, *one.foreign.values())]
        used += [] if reader.formula is None else [reader.formula]
        found, ids = ReadAlloys(set(used)), id_columns(table, self.spec)[:1]
        written: dict[tuple[Cell, ...], Composition] = {}
        named: dict[Cell, Composition] = {}
        for number, cells in table.rows:
            name, key = cells[ids[0]] if ids else "", tuple(cells[column] for column in used)
            try:
                if key not in written:
                    written[key] = _as_made(reader, number, cells)
                # A replicate's row may give no more than its sample's name.
                if not (alloy := written[key] or named.get(name)):
                    raise Refusal(f"{table.place(number)}: it gives no composition.")
                if len(elements) < len(SYMBOLS):
                    self.spec.space.check_elements(alloy)
            except Refusal as refusal:
                if number in self.wanted:
                    found.faults[number] = refusal
                continue
            if name != "":
                named[name] = alloy
            if number in self.wanted:
                found.compositions[number] = alloy
        return found

    def _check_alloys_are_plain(self, reader: AlloyReader, columns: Columns) -> None:
        name, entry = self.table.name, self.source.line
        if not reader.sets and reader.formula is None:
            raise Refusal(
                f"{name}: there is no column of formulas, and none for elements. Name it:\n"
                + entry('formula = "HEADER"')
            )
        unstated = reader.sets and not columns.unit and not any(one.unit for one in reader.sets)
        if unstated and self.spec.columns.unit in _BY_WEIGHT:
            raise Refusal(
                f"{name}: its amounts could be in wt%, like our lab's, or in at%. Say which:\n"
                + "\nor\n".join(entry(f'unit = "{unit}"') for unit in ("wt%", "at%"))
            )


def _as_made(reader: AlloyReader, number: int, cells: list[Cell]) -> Composition:
    """The analysis, if there is a whole one, or else the target. Empty if the row has neither."""
    target = reader.target(number, cells)
    if analysis := reader.measured:
        try:
            if amounts := reader.amounts(analysis, number, cells, MEASURED_SLACK):
                return (from_weights if reader.unit(analysis) == "wt%" else normalised)(amounts)
        except Refusal:
            if not target:
                raise
    return target.composition if target else {}
