"""A lab's results in JSON, as the rows of a result file."""

from collections.abc import Mapping, Sequence
from typing import Any

from alloyloop.adapters.labs.echoes import Echoes
from alloyloop.adapters.labs.remote import field
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import USUAL_HEADERS, infer_schema
from alloyloop.adapters.tables.infer_alloys import FORMULA_HEADERS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.settings import same_setting
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, fold

WHOLE = "."
"""The path in `lab.results` that stands for the whole result, if that is a bare value."""


def result_rows(result: Any, echoes: Echoes, mapping: Mapping[str, str]) -> list[dict[str, Any]]:
    """A lab's JSON result as one row for each replicate, without fields that repeat the order.

    `mapping` is `lab.results`. A value outside any JSON object is read as the one property that is
    awaited. The cause of a refusal has no subject, so that the caller can put "its result" before
    it.
    """
    if result is None:
        return []
    return [
        _row(replicate, echoes, mapping)
        if isinstance(replicate, dict)
        else _bare_row(replicate, echoes, mapping)
        for replicate in (result if isinstance(result, list) else [result])
    ]


def _row(result: dict[str, Any], echoes: Echoes, mapping: Mapping[str, str]) -> dict[str, Any]:
    """One replicate's JSON object as a row, with the fields in `mapping` renamed.

    Fields that repeat the order are checked and removed. Elements, process variables and formulas
    are kept, since the reader of result files checks those.
    """
    # The reader of result files checks these itself, by the rules under [columns].
    for_reader = {
        *echoes.spec.space.elements,
        *(variable.name for variable in echoes.spec.process),
        *{fold(key) for key, cell in result.items() if isinstance(cell, str)} & {*FORMULA_HEADERS},
    }
    skipped = {*for_reader, *mapping.values()}
    repeated = echoes.check(result, [name for name in echoes.names if name not in skipped])
    rest = _without(result, {*repeated, *mapping.values()})
    return rest | {column: field(result, path) for column, path in mapping.items()}


def _without(part: dict[str, Any], paths: set[str], above: str = "") -> dict[str, Any]:
    """An object's fields, except those at the dotted `paths`. `above` is the path to the object.

    A nested object that loses a field is flattened into dotted keys.
    """
    kept: dict[str, Any] = {}
    for key, cell in part.items():
        path = f"{above}{key}"
        if isinstance(cell, dict) and any(other.startswith(f"{path}.") for other in paths):
            kept |= _without(cell, paths, f"{path}.")
        elif path not in paths:
            kept[path] = cell
    return kept


def _bare_row(value: Any, echoes: Echoes, mapping: Mapping[str, str]) -> dict[str, Any]:
    """The row {property: value} for a result that is a single value, and not a JSON object.

    The property is the one that `mapping` maps to ".", or else the one that is awaited. Refuses if
    there are several such properties, or if the value is malformed.
    """
    awaited, measured = echoes.sample.awaited, echoes.spec.measured
    asked = [name for name in awaited if name != "phase"] or awaited
    names = [name for name in mapping if mapping[name] == WHOLE] or asked
    has_levels = any(measured[name].levels for name in names if name in measured)
    if value is None or isinstance(value, list) or (isinstance(value, bool) and not has_levels):
        raise Refusal("is malformed")
    if len(names) != 1:
        raise Refusal(
            f"is a bare {value!r:.40}, which could be {' or '.join(names)}. Say which under "
            f'[lab]: results = {{ NAME = "{WHOLE}" }}'
        )
    return {names[0]: value}


def as_table(name: str, rows: Sequence[Mapping[str, Any]]) -> Table:
    """The rows as a table, with a column for every key that any of them has."""
    titles = list(dict.fromkeys(key for row in rows for key in row))
    cells = [[_cell(row.get(title)) for title in titles] for row in rows]
    return Table(name, titles, list(enumerate(cells, 1)))


class ResultFields:
    """The meaning of each key of some rows, as the reader of result files would see it."""

    def __init__(self, spec: Spec, rows: Sequence[Mapping[str, Any]]) -> None:
        self._spec = spec
        without_ids = ({key: row[key] for key in row if fold(key) != "sampleid"} for row in rows)
        table = as_table("the reply", [{"sample_id": "", **row} for row in without_ids])
        schema = infer_schema(table, Hints.of(spec))
        columns = {prop.name: prop.column for prop in schema.properties}
        columns |= {
            role: position for role in USUAL_HEADERS if (position := schema.find(role)) is not None
        }
        self.keys = {name: table.header[column] for name, column in columns.items()}
        """The key of each property that the rows name, and of the phase and the status."""
        conditions = {condition.column for prop in schema.properties for condition in prop.where}
        self.unread = {table.header[column] for column in schema.kept if column not in conditions}
        """The keys that mean nothing to the reader."""
        self._where = {
            prop.name: {table.header[condition.column]: condition for condition in prop.where}
            for prop in schema.properties
        }

    def gives(self, row: Mapping[str, Any], name: str) -> bool:
        """Whether `row` has a value of the property `name`, at that property's test conditions."""
        for key, wanted in self._where.get(name, {}).items():
            if not same_setting(_cell(row.get(key)), wanted.setting, key, wanted.header):
                return False
        return name in self.keys and not self._spec.is_blank(_cell(row.get(self.keys[name])))


def _cell(value: object) -> Cell:
    """A JSON value as a table's cell: a float unchanged, null as "", and anything else as text."""
    if isinstance(value, float):
        return value
    return "" if value is None else str(value).strip()
