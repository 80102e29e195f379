"""`import` and its dry run: one file that a person hands in."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from alloyloop.adapters.tables.preview import Preview, preview
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.views.implausible import alerts, described
from alloyloop.domain.views.melt_stock import melt_remarks
from alloyloop.flows.hold import Hold, find_hold, post_claim
from alloyloop.flows.loop.intake import Dropped, FileIntake, Receipt, left_out_in_words
from alloyloop.flows.pool_values import note_pool_values
from alloyloop.flows.workspace import Workspace, spec_of


def import_file(
    workspace: Workspace,
    path: Path,
    supersede: bool,
    reason: str,
    skip_bad_rows: bool = False,
    sample: str = "",
) -> str:
    dropped = Dropped.read(path, path.name, sample=sample)
    if dropped.content is None:
        raise Refusal(dropped.fault)
    return import_dropped(workspace, dropped, supersede, reason, skip_bad_rows)


def import_dropped(
    workspace: Workspace,
    dropped: Dropped,
    supersede: bool,
    reason: str,
    skip_bad_rows: bool = False,
) -> str:
    """Says what was new, or raises the refusal that it records."""
    workspace.adopt_spec()
    hold = find_hold(workspace)
    with _without_cycle_collection():
        receipt = _recorded(workspace, hold, dropped, supersede, reason, skip_bad_rows)
    if not receipt.accepted:
        raise Refusal(receipt.message)
    post_claim(workspace)
    note_pool_values(workspace)
    return receipt.message


def _recorded(
    workspace: Workspace, hold: Hold, dropped: Dropped, supersede: bool, reason: str, skip: bool
) -> Receipt:
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        taker = FileIntake(workspace, journal, spec_of(ledger), ledger, hold)
        receipt = taker.take(dropped, supersede, reason, skip)
        # A file that was imported is not tried again by itself, so its ids can do no harm.
        taker.record_refusal(replace(receipt, unissued=[]))
    found = alerts(spec_of(ledger), ledger, ledger.head, workspace.shown)
    return replace(receipt, message="\n".join([receipt.message, *found]))


@contextmanager
def _without_cycle_collection() -> Iterator[None]:
    """Pauses the garbage collector, which would search a large import's live objects in vain."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def dry_run(
    workspace: Workspace, path: Path, supersede: bool, skip_bad_rows: bool = False, sample: str = ""
) -> Preview:
    spec, _, spec_fault = workspace.view()
    if spec_fault:
        raise Refusal(spec_fault)
    dropped, hold = Dropped.read(path, path.name, sample=sample), find_hold(workspace)
    if hold.incomplete:
        raise Refusal(hold.message)
    with workspace.journal() if workspace.database.path.exists() else nullcontext() as journal:
        ledger = journal.ledger() if journal else Ledger()
        taker = FileIntake(workspace, journal, spec, ledger, hold)
        taker.keeps_rows = True
        dropped, own = taker.as_table(dropped)
        if own and not own.table:
            words = f"no value; the file would be attached to {own.subjects[0]}"
            return {"summary": "\n".join([words, *own.remarks]), "columns": [], "rows": []}
        tables, _, left_out = taker.read(dropped, supersede, skip_bad_rows)
    parts = [preview(spec, one.table, one.schema, one.rows, one.merged) for one in tables]
    said = [Merge.of([one.merged for one in tables]).summary(), tables[0].table.remark_on_encoding]
    summary = ". ".join(filter(None, said)) + left_out_in_words(left_out)
    remarks = melt_remarks(spec, ledger, (fact for one in tables for fact in one.merged.facts))
    remarks = [*(own.remarks if own else ()), *remarks]
    unrecorded = [value for value in ledger.withheld() if not value.event]
    return {
        "summary": "\n".join([summary, *remarks, *described(spec, ledger, unrecorded)]),
        "columns": [column for part in parts for column in part["columns"]],
        "rows": [row for part in parts for row in part["rows"]],
    }
