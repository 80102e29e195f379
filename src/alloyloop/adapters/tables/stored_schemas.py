"""The schemas that files were read with, so that no upgrade reads a stored file in another way."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.schema import Schema
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.units import same_unit


class Schemas:
    """Gives a table its stored schema while the hints are the same, and otherwise infers one."""

    def __init__(self, stored: Mapping[str, Any] | None = None, pinned: bool = False) -> None:
        """Starts from `stored`, the `used` attribute of an earlier `Schemas`.

        With `pinned`, a stored schema is used even if the hints have changed.
        """
        self._stored, self._pinned = stored or {}, pinned
        self.used: dict[str, Any] = {}
        """What to store: by file and sheet, the schema that was given last."""

    def of(self, table: Table, hints: Hints) -> Schema:
        """The table's stored schema if its header and hints are unchanged, or else a new one."""
        key = f"{table.file} {table.sheet}".strip()
        known = self._stored.get(key, {})
        fits = known.get("header") == table.header
        if fits and (self._pinned or known["hints"] == hints.digest):
            self.used[key] = known
            return _adapter().validate_python(known["schema"])
        schema = infer_schema(table, hints)
        document = _adapter().dump_python(schema, mode="json")
        self.used[key] = {"header": table.header, "hints": hints.digest, "schema": document}
        return schema

    def changed_bases(self) -> list[str]:
        """For each table whose unit has changed between at% and wt%, the unit that was stored."""
        pairs = ((self._stored[key], new) for key, new in self.used.items() if key in self._stored)
        return [_basis(old) for old, new in pairs if _basis(old) != _basis(new)]


def check_units_of_variables(
    table: Table, schema: Schema, stored: Iterable[Mapping[str, Any]]
) -> None:
    """Refuses a table that gives a process variable in another unit than an earlier file did.

    Only variables without a unit in the spec are checked. `stored` has the stored schemas of each
    file that was recorded.
    """
    units = {
        reading.name: reading.unit
        for reading in schema.variables
        if reading.unit and not reading.wanted_unit
    }
    if not units:
        return
    for entry in (entry for file in stored for entry in file.values()):
        for old in entry["schema"]["variables"]:
            unit = units.get(old["name"])
            if unit and old["unit"] and not same_unit(unit, old["unit"]):
                raise Refusal(
                    f"{old['name']} is in {unit} here, but was recorded in {old['unit']}. To "
                    f'convert it, say under its [[process]]: unit = "{old["unit"]}".',
                    place=Place(table.name),
                )


def _basis(stored: Mapping[str, Any]) -> str:
    """The unit, at% or wt%, in which a stored schema reads the target compositions."""
    sources = filter(None, [stored["schema"]["formulas"], *stored["schema"]["targets"]])
    return next((source["basis"] for source in sources), "") or "at%"


@cache
def _adapter() -> TypeAdapter[Schema]:
    return TypeAdapter(Schema)
