"""The lists of a batch of coupons, when they come back among the results."""

from dataclasses import replace

from alloyloop.adapters.files import NotATable
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.rows import means_done
from alloyloop.adapters.tables.schema import Role
from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, fold
from alloyloop.domain.views.furnace_list import RUN, WITHDRAW_AFTER
from alloyloop.domain.views.melt_lists import CUT_FROM, HEAT, LEFT
from alloyloop.domain.views.sheet import MELT_ID, TOTAL, derived_headers, to_make_header

_CAST = ("cast", "melted", "poured")


def without_lists(tables: list[Table], spec: Spec) -> list[Table]:
    """The tables without the cutting and furnace lists, and without a weigh-out's empty rows."""
    kept = []
    for table in tables:
        header = {*table.header}
        if header >= {RUN, WITHDRAW_AFTER} or header >= {CUT_FROM, LEFT}:
            _check_has_no_results(table, spec)
        elif not (MELT_ID in header and header & {*map(to_make_header, Unit)}):
            kept.append(table)
        elif (filled := _filled_in(table, spec)).rows or filled.faults:
            kept.append(filled)
    if not kept:
        raise NotATable(f"{tables[0].name}: it is a list of work to do, and has no results.")
    return kept


def _check_has_no_results(table: Table, spec: Spec) -> None:
    """A value beside one step of a treatment need not be that of the finished coupon."""
    unnamed = {"temperature", "step", "cooling", "settings", "coupon", MELT_ID, HEAT}
    own = unnamed | {RUN, WITHDRAW_AFTER, CUT_FROM, LEFT, f"alloy ({spec.space.shown_unit})"}
    added = [column for column, title in enumerate(table.header) if title not in own]
    rows = [(number, [cells[column] for column in added]) for number, cells in table.rows]
    rest = Table(table.name, [table.header[column] for column in added], rows)
    schema = infer_schema(rest, Hints.of(spec))
    results = [reading.column for reading in schema.properties]
    results += schema.analysis.columns.values() if schema.analysis else ()
    results += [n for role in (Role.PHASE, Role.STATUS) if (n := schema.find(role)) is not None]
    for column in results:
        if any(
            cell != "" and not means_done(cell_text(cell), spec) for cell in rest.column(column)
        ):
            raise Refusal(
                f'{table.name}: "{rest.header[column]}" is written on a cutting or furnace list, '
                "from which no results are read. Move it to the batch sheet."
            )


def _filled_in(table: Table, spec: Spec) -> Table:
    """The melts of which a weigh-out says something. A casting that is done settles no coupon."""
    own = {MELT_ID, *derived_headers(spec)}
    melt, rows = table.header.index(MELT_ID), []
    for number, written in table.rows:
        cells = [
            "" if fold(title) == "status" and _means_cast(cell_text(cell), spec) else cell
            for title, cell in zip(table.header, written, strict=True)
        ]
        entries = (
            cell for title, cell in zip(table.header, cells, strict=True) if title not in own
        )
        if cells[melt] != TOTAL and any(cell != "" for cell in entries):
            rows.append((number, cells))
    return replace(table, rows=rows)


def _means_cast(written: str, spec: Spec) -> bool:
    is_mapped = fold(written) in map(fold, spec.columns.statuses)
    return means_done(written, spec) or (fold(written) in _CAST and not is_mapped)
