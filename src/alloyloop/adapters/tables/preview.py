"""How a file would be read, for `import --dry-run`."""

import json
from typing import TypedDict

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.schema import Column, Role, Schema
from alloyloop.domain.alloys.composition import Candidate, Unit, from_weights, normalised
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.results.rows import Row, RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.import_counts import import_counts


class PreviewColumn(TypedDict):
    """What a column would be read as."""

    header: str
    """The column's header in the file. A column that a grade's name implies is listed too."""
    read_as: str
    """Its meaning in a few words, like "value of hardness, HV" or "kept with the sample"."""
    why: str
    """The reason for that meaning."""
    sheet: str
    """The name of the workbook's sheet; empty for a text file."""


class PreviewRow(TypedDict):
    """The sample that a row would be matched with, and what it would add."""

    sheet: str
    """The name of the workbook's sheet; empty for a text file."""
    row: int
    """The row's number, as a spreadsheet program shows it."""
    lab_id: str
    """The sample's name as the row gives it; empty if it gives none."""
    sample_id: str | None
    """The id of the sample that the row would be recorded on; None if it would be on none."""
    new_sample: bool
    """Whether the import would create that sample."""
    alloy: str
    """The target composition and the treatment that the row gives."""
    unit: Unit
    """The space's unit, in which `alloy` and a measured composition among `values` are shown."""
    values: dict[str, float | str]
    """The row's results by name, after conversion of units. Bounds, levels and phases are text."""
    new_values: list[str]
    """The names of those `values` that the record does not have yet."""


class Preview(TypedDict):
    """How a file would be read, as `import --dry-run --json` prints it."""

    summary: str
    """What the import would add to the record, in words."""
    columns: list[PreviewColumn]
    """The meaning of each column, in the file's order."""
    rows: list[PreviewRow]
    """The sample and the values of each row that can be read."""


def preview(spec: Spec, table: Table, schema: Schema, rows: list[Row], merged: Merge) -> Preview:
    """The dry-run report on importing a table: each column's meaning, and each row's sample.

    `rows` are the table's parsed rows, and `merged` is what they would add to the campaign.
    """
    created = {fact.id for fact in merged.facts if isinstance(fact, Sample)}
    new = {(fact.row, fact.property) for fact in merged.facts if isinstance(fact, Measurement)}
    titles = [*table.header, *(implied.header for implied in schema.columns[len(table.header) :])]
    return {
        "summary": import_counts(merged),
        "columns": [
            {
                "header": title,
                "read_as": read_as(column),
                "why": column.reason,
                "sheet": table.sheet,
            }
            for title, column in zip(titles, schema.columns, strict=True)
        ],
        "rows": [
            {
                "sheet": table.sheet,
                "row": row.number,
                "lab_id": row.name,
                "sample_id": merged.matched.get(row.number),
                "new_sample": merged.matched.get(row.number) in created,
                "alloy": spec.space.label(Candidate(row.composition or {}, row.treatment)),
                "unit": spec.space.shown_unit,
                "values": {
                    value.property: _shown(spec, value)
                    for value in row.values
                    if value.property != "details"
                },
                "new_values": [
                    value.property
                    for value in row.values
                    if (row.number, value.property) in new and value.property != "details"
                ],
            }
            for row in rows
        ],
    }


def read_as(column: Column) -> str:
    """What a column is read as, in a few words for the user, like "value of hardness, HV"."""
    unit = f", {column.unit}" if column.unit else ""
    if not column.is_read:
        matters = column.role in (Role.TREATMENT, Role.TEST_CONDITION, Role.UNKNOWN)
        return "kept; replicates must agree in it" if matters else "kept with the sample"
    return {
        Role.AMOUNT: f"{column.quantity}{unit}",
        Role.FORMULA: "target composition",
        Role.PROPERTY: f"value of {column.quantity}{unit}",
        Role.DEVIATION: f"deviation of {column.quantity.removesuffix('_sd')}",
        Role.TREATMENT: f"process variable {column.quantity}{unit}",
        Role.UNIT: column.quantity,
        Role.BOUND: column.quantity,
    }.get(column.role, str(column.role))


def _shown(spec: Spec, value: RowValue) -> float | str:
    """A value as the preview shows it, with a measured composition in the space's unit."""
    if value.number is not None:
        return spec.cell(value.property, value.number, value.bound)
    if value.property != "composition" or value.unit == spec.space.shown_unit:
        return value.text
    convert = from_weights if value.unit == Unit.WEIGHT else normalised
    return json.dumps(spec.space.amounts(convert(json.loads(value.text))))
