"""The weigh-out, cutting and furnace lists of a batch, when they come back among the results."""

from dataclasses import replace

from alloyloop.adapters.files import NotATable
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.rows import means_done
from alloyloop.adapters.tables.schema import Role
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, fold
from alloyloop.domain.views.furnace_list import RUN, WITHDRAW_AFTER, furnace_list
from alloyloop.domain.views.melt_lists import CUT_FROM, HEAT, LEFT
from alloyloop.domain.views.sheet import MELT_ID, TOTAL, derived_headers, to_make_header

_CAST = ("cast", "melted", "poured")


def without_lists(tables: list[Table], spec: Spec, ledger: Ledger | None = None) -> list[Table]:
    """The tables, less cutting and furnace lists and the weigh-out rows that nobody filled in.

    With a `ledger`, a furnace list is refused if it shows another treatment than the ledger.
    """
    kept = []
    for table in tables:
        header = {*table.header}
        if header >= {RUN, WITHDRAW_AFTER} or header >= {CUT_FROM, LEFT}:
            _check_has_no_results(table, spec)
            if ledger and header >= {RUN, "step", "sample_id"}:
                _check_is_as_recorded(table, spec, ledger)
        elif not (MELT_ID in header and header & {*map(to_make_header, Unit)}):
            kept.append(table)
        elif (filled := _filled_in(table, spec)).rows or filled.faults:
            kept.append(filled)
    if not kept:
        raise NotATable(
            "it is a list of work to do, and has no results.", place=Place(tables[0].name)
        )
    return kept


def _check_has_no_results(table: Table, spec: Spec) -> None:
    """Refuses a cutting or furnace list on which somebody has written a result.

    A value beside one step of a treatment need not be that of the finished coupon.
    """
    unnamed = {"temperature", "step", "cooling", "settings", "coupon", MELT_ID, HEAT}
    printed = unnamed | {RUN, WITHDRAW_AFTER, CUT_FROM, LEFT, f"alloy ({spec.space.shown_unit})"}
    added = [column for column, title in enumerate(table.header) if title not in printed]
    rows = [(number, [cells[column] for column in added]) for number, cells in table.rows]
    rest = Table(table.name, [table.header[column] for column in added], rows)
    schema = infer_schema(rest, Hints.of(spec))
    results = [reading.column for reading in schema.properties]
    results += schema.analysis.columns.values() if schema.analysis else ()
    results += [
        position
        for role in (Role.PHASE, Role.STATUS)
        if (position := schema.find(role)) is not None
    ]
    for column in results:
        if any(
            cell != "" and not means_done(cell_text(cell), spec) for cell in rest.column(column)
        ):
            raise Refusal(
                f'"{rest.header[column]}" is written on a cutting or furnace list, from which no '
                "results are read. Move it to the batch sheet.",
                place=table.header_place(rest.header[column]),
            )


def _check_is_as_recorded(table: Table, spec: Spec, ledger: Ledger) -> None:
    """Refuses a furnace list whose temperature, time or cooling differs from that in `ledger`.

    Such a change must not be lost, since the coupon's results depend on it.
    """
    for number, cells in table.rows:
        written = dict(zip(table.header, map(cell_text, cells), strict=True))
        if not (record := ledger.named(written["sample_id"])):
            continue
        samples = [record.sample, replace(record.sample, treatment=record.treatment)]
        rows = [row for row in furnace_list(spec, samples)[1] if row["step"] == written["step"]]
        for title in ("temperature", WITHDRAW_AFTER, "cooling"):
            known = [str(row[title]) for row in rows if row.get(title)]
            if known and written.get(title) and fold(written[title]) not in map(fold, known):
                raise Refusal(
                    f'{record.id} has "{written[title]}" under {title}, and the record has '
                    f'"{known[-1]}". No treatment is read from a furnace list. Give the real one '
                    "on the batch sheet, and restore the list.",
                    place=table.place(number),
                )


def _filled_in(table: Table, spec: Spec) -> Table:
    """A weigh-out list with only the rows of the melts for which the lab has entered something.

    A status like `cast` is blanked, since it does not say that any coupon of the melt is done.
    """
    printed = {MELT_ID, *derived_headers(spec)}
    melt, rows = table.header.index(MELT_ID), []
    for number, written in table.rows:
        cells = [
            "" if fold(title) == "status" and _means_cast(cell_text(cell), spec) else cell
            for title, cell in zip(table.header, written, strict=True)
        ]
        entries = (
            cell for title, cell in zip(table.header, cells, strict=True) if title not in printed
        )
        if cells[melt] != TOTAL and any(cell != "" for cell in entries):
            rows.append((number, cells))
    return replace(table, rows=rows)


def _means_cast(written: str, spec: Spec) -> bool:
    """Whether a status on a weigh-out says that the melt was cast, like `done` or `poured`."""
    is_mapped = fold(written) in map(fold, spec.columns.statuses)
    return means_done(written, spec) or (fold(written) in _CAST and not is_mapped)
