"""A campaign's samples as one table."""

import json
from collections import defaultdict
from dataclasses import replace

from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.quantities.numbers import bound_cell
from alloyloop.domain.record.conditions import SEVERAL, is_condition
from alloyloop.domain.record.facts import OTHER_CONDITIONS, TEXT_PROPERTIES, Measurement
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.points import POINT_OF, is_coordinate, position_in
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, cell_text
from alloyloop.domain.views.amounts import (
    all_amounts,
    amount_cells,
    amount_headers,
    analysis_scatter,
    scatter_headers,
)
from alloyloop.domain.views.audit_fields import MeasuredValue
from alloyloop.domain.views.implausible import assignment
from alloyloop.domain.views.sheet import (
    BATCH_TOTALS,
    IMPLAUSIBLE,
    LEGEND,
    WEIGHING,
    TableRow,
    derived_headers,
)

TEXT_COLUMNS = (
    *("sample_id", "melt_id", "lab_id", "remake_of", "status", "phase", "notes", "formula"),
    *(
        "property",
        "unit",
        "specimen",
        "source",
        "file",
        "sheet",
        "as_given",
        "conditions",
        "test",
        "stage",
        "remark_when_ordered",
        "remark_now",
        WEIGHING,
        BATCH_TOTALS,
        LEGEND,
        IMPLAUSIBLE,
        POINT_OF,
    ),
)
"""The columns that hold text, in any exported table."""
_ANALYSIS_DECIMALS = 9
_PROVENANCE = (
    "unit",
    "specimen",
    "source",
    "row",
    "file",
    "event",
    "sheet",
    "as_given",
    "conditions",
)


def sample_table(spec: Spec, ledger: Ledger) -> tuple[list[str], list[TableRow]]:
    """The header and the rows of the export, with one row for each sample, in id order.

    An optional column appears only if some sample has a value in it.
    """
    records, space = ledger.in_order(), spec.space
    ranking = ParetoRanking(spec, records)
    front = set(ranking.front)
    # A property that has left the spec is still a measurement.
    names = dict.fromkeys([objective.name for objective in spec.objectives] + [*spec.measured])
    recorded = dict.fromkeys(name for record in records for name in record.values)
    names |= dict.fromkeys(
        n
        for n in recorded
        if n not in TEXT_PROPERTIES and not n.endswith(("_sd", OTHER_CONDITIONS))
    )
    rows = []
    for position, record in enumerate(records):
        sample = record.sample
        row: TableRow = {"sample_id": record.id, "batch": sample.batch}
        row["melt_id"] = record.melt if spec.melts or record.casting or sample.melt else None
        row["status"] = record.status(spec)
        row |= amount_cells(space, sample.composition) | record.treatment
        row |= zip(amount_headers(space, "measured_"), _as_measured(spec, record), strict=False)
        row |= zip(scatter_headers(space), analysis_scatter(space, record).values(), strict=False)
        for name in names:
            row |= _property_cells(spec, record, name) | _property_cells(spec, record, f"{name}_sd")
        for objective, value in zip(spec.objectives, ranking.values[position], strict=True):
            if objective.computed:
                row[objective.name] = float(f"{value:.10g}")
        row |= {"phase": record.phase(spec), "notes": "; ".join(record.texts("notes"))}
        row |= {"formula": space.formula(sample.composition), "pareto": int(position in front)}
        row |= {"lab_id": "; ".join(record.aliases), "remake_of": sample.remake_of}
        row[POINT_OF] = sample.library
        row[IMPLAUSIBLE] = "; ".join(assignment(spec, value) for value in record.withheld)
        rows.append(row)
    header = [
        "sample_id",
        *(["melt_id"] if spec.melts else _filled_columns(rows, ["melt_id"])),
        "batch",
        "status",
        *amount_headers(space),
        *(v.name for v in spec.process),
    ]
    header += _filled_columns(rows, [*amount_headers(space, "measured_"), *scatter_headers(space)])
    for name in names:
        header += [
            name,
            *_filled_columns(rows, [f"{name}_sd", f"{name}_replicates", f"{name}_sd_replicates"]),
        ]
    header += [
        "phase",
        "notes",
        "formula",
        "pareto",
        *_filled_columns(rows, ["lab_id", "remake_of", POINT_OF, IMPLAUSIBLE]),
    ]
    extras: dict[str, None] = {}
    derived = derived_headers(spec)
    for record, row in zip(records, rows, strict=True):
        for title, cell in _with_one_position(record, _details(record)).items():
            if title not in derived:
                title = f"{title} (as imported)" if title in header else title
                row[title], extras[title] = _number_or_text(cell), None
    return [*header, *extras], rows


def _with_one_position(record: Record, details: dict[str, str]) -> dict[str, str]:
    """`details`, with `other ` put before the header of each coordinate unlike the sample's own.

    Two instruments may give a library's point different coordinates. The export must have only one
    position, so that it can be imported again.
    """
    place = record.sample.place
    cells: dict[str, str] = {}
    for title, cell in details.items():
        if place and is_coordinate(title) and position_in({title: cell}).items() - place.items():
            cells |= {title: cell_text(place[title])} if title in place else {}
            title = f"other {title}"
        cells[title] = cell
    return cells


def sample_documents(spec: Spec, ledger: Ledger) -> list[dict[str, object]]:
    """The rows of `sample_table` for JSON, each with a list of all its separate measurements."""
    header, rows = sample_table(spec, ledger)
    unit = {"unit": spec.space.shown_unit} if spec.space.by_weight else {}
    return [
        {name: row.get(name) for name in header}
        | unit
        | {"measurements": measurements(spec, record)}
        for row, record in zip(rows, ledger.in_order(), strict=True)
    ]


def replicate_table(spec: Spec, ledger: Ledger) -> tuple[list[str], list[dict[str, object]]]:
    """The header and the rows of a table with one row for each single value, retracted or not."""
    header = ["sample_id", "property", "value", "retracted", *_PROVENANCE, IMPLAUSIBLE, "method"]
    values = (
        (record.id, value) for record in ledger.in_order() for value in measurements(spec, record)
    )
    return header, [{"sample_id": name, **value} for name, value in values]


def measurements_of_melt(spec: Spec, record: Record) -> list[MeasuredValue]:
    """The chemical analyses and any casting failure recorded on other coupons of the same melt."""
    if not record.casting:
        return []
    shared = [*record.casting.analyses, *filter(None, [record.casting.failure])]
    values = {"shared": [value for value in shared if value.sample != record.id]}
    return measurements(spec, Record(record.sample, values=values))


def measurements(spec: Spec, record: Record) -> list[MeasuredValue]:
    """Every value that was recorded for a sample, retracted ones too, oldest first."""
    live = [value for replicates in record.values.values() for value in replicates]
    retracted = {value.id for value in record.retracted}
    return [
        {
            "property": value.property,
            "value": _cell(spec, value, value.id in retracted),
            "retracted": value.id in retracted,
            "unit": value.unit,
            "specimen": value.specimen,
            "source": value.source,
            "row": value.row,
            "file": value.file,
            "event": value.event,
            "sheet": value.sheet,
            "as_given": _as_given(value),
            "conditions": value.conditions,
            "implausible": record.causes.get(value.id, ""),
            "method": value.method,
        }
        for value in sorted(live + record.retracted, key=lambda value: value.id)
    ]


def _as_given(value: Measurement) -> str:
    """The value and unit as the lab wrote them, if the value was converted. Otherwise empty."""
    return (
        f"{value.text.removesuffix(value.given_unit).strip()} {value.given_unit}"
        if value.given_unit
        else ""
    )


def _as_measured(spec: Spec, record: Record) -> list[float]:
    """Each element's analysed amount in the space's unit. Empty if there is no analysis."""
    if not (measured := record.measured_composition):
        return []
    first, *others = record.analyses
    if others or not spec.space.by_weight:
        return list(all_amounts(spec.space, measured).values())
    # From the lab's own numbers: by way of rounded at%, they could read back as another analysis.
    given = json.loads(first.text)
    weights = [
        given.get(name, 0) * (1 if first.unit == "wt%" else MASS[name])
        for name in spec.space.elements
    ]
    return [round(100 * weight / sum(weights), _ANALYSIS_DECIMALS) for weight in weights]


def _details(record: Record) -> dict[str, str]:
    """By header, a sample's cells from the result files' columns that the campaign does not use.

    Usually this is the latest cell. Where a value is the mean of several rows, the cells of all
    those rows are joined. A test condition comes from the rows that gave values.
    """
    known = record.statements("details")
    averaged = [
        replicates
        for replicates in record.values.values()
        if len(replicates) > 1 and replicates[0].number is not None
    ]
    if len(known) < 2 and not averaged:
        return json.loads(known[0].text) if known else {}
    counted = (
        replicates
        for name, replicates in record.values.items()
        if not name.endswith(OTHER_CONDITIONS)
    )
    rows_with_values = {
        m.origin for replicates in counted for m in replicates if m.number is not None
    }
    columns: dict[str, list[tuple[Measurement, str]]] = defaultdict(list)
    for entry in known:
        for title, cell in json.loads(entry.text).items():
            columns[title].append((entry, cell))
    details = {}
    for title, cells in columns.items():
        shown_cells = [cell for entry, cell in cells if entry.origin in rows_with_values]
        if len(shown_cells) < (1 if is_condition(title) else 2):
            shown_cells = [cell for entry, cell in cells if entry.event == cells[-1][0].event]
        stated = {entry.origin for entry, _ in cells}
        # A condition that only some of a mean's rows state is not the mean's.
        is_a_condition = is_condition(title) and " at " not in title
        rows = (
            {m.origin in stated for m in replicates} for replicates in averaged if is_a_condition
        )
        if {True, False} in rows:
            shown_cells.append("not stated")
        details[title] = SEVERAL.join(dict.fromkeys(SEVERAL.join(shown_cells).split(SEVERAL)))
    return details


def _property_cells(spec: Spec, record: Record, name: str) -> TableRow:
    """A sample's cells for one property: its mean, and its replicates if it has several.

    Implausible values are shown only if the property has no others.
    """
    if record.causes and not record.usable(name):
        record = replace(record, causes={})
    values = [value for value in record.usable(name) if value.number is not None]
    cells = [cell_text(_cell(spec, value)) for value in values]
    mean = record.cell(spec, name)
    if name not in spec.measured and any(value.is_word for value in values):
        mean = " / ".join(dict.fromkeys(cells))
    return {name: mean, f"{name}_replicates": " | ".join(cells) if len(cells) > 1 else None}


def _cell(spec: Spec, value: Measurement, retracted: bool = False) -> Cell:
    """One measurement as a table's cell: a number, a bound or a level.

    A level keeps the lab's own word if the spec's levels may have changed since it was recorded.
    """
    name = value.property.removesuffix(OTHER_CONDITIONS)
    if value.number is None or ((retracted or name not in spec.measured) and value.is_word):
        return value.text
    if retracted:
        return bound_cell(value.number, value.bound)
    return spec.cell(name, value.number, value.bound)


def _filled_columns(rows: list[TableRow], names: list[str]) -> list[str]:
    """Those of `names` that have a value in at least one row."""
    return [name for name in names if any(row.get(name) not in (None, "") for row in rows)]


def _number_or_text(cell: str) -> float | str:
    """The cell as a number if nothing is lost by that, as for `-85.33`. `007` stays text."""
    try:
        number = float(cell)
    except ValueError:
        return cell
    exact = cell_text(number) == cell or cell.startswith("-")
    return number if exact and abs(number) < float("inf") else cell
