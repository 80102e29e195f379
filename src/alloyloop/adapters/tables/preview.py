"""How a file would be read, for `import --dry-run`."""

from typing import Any

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.layout import Layout
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.results.rows import Row
from alloyloop.domain.spec.campaign import Spec


def preview(
    spec: Spec, table: Table, layout: Layout, rows: list[Row], merged: Merge
) -> dict[str, Any]:
    created = {fact.id for fact in merged.facts if isinstance(fact, Sample)}
    new = {(fact.row, fact.property) for fact in merged.facts if isinstance(fact, Measurement)}
    return {
        "summary": merged.summary(),
        "columns": [
            {"header": table.header[c], "read_as": meaning, "sheet": table.sheet}
            for c, meaning in layout.meanings().items()
        ],
        "rows": [
            {
                "sheet": table.sheet,
                "row": row.number,
                "lab_id": row.name,
                "sample_id": merged.matched.get(row.number),
                "new_sample": merged.matched.get(row.number) in created,
                "alloy": Candidate(row.composition or {}, row.treatment).label(spec.space.elements),
                "values": {
                    v.property: v.text if v.number is None else v.number
                    for v in row.values
                    if v.property != "details"
                },
                "new_values": [
                    v.property
                    for v in row.values
                    if (row.number, v.property) in new and v.property != "details"
                ],
            }
            for row in rows
        ],
    }
