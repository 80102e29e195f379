"""`import` and its dry run: one file that a person hands in."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

from alloyloop.adapters.tables.preview import Preview, preview
from alloyloop.domain.errors import Refusal, naming_folder
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import missing_results
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.views.event_words import message_for, skipped_rows_in_words
from alloyloop.domain.views.implausible import alerts, described
from alloyloop.domain.views.import_counts import import_counts
from alloyloop.domain.views.melt_stock import melt_remarks
from alloyloop.domain.views.message import Message
from alloyloop.flows.hold import find_hold, post_claim
from alloyloop.flows.loop.intake import AcceptedFile, FileIntake, IncomingFile, RefusedFile
from alloyloop.flows.pool_values import note_pool_values
from alloyloop.flows.workspace import Workspace, spec_of


def import_file(
    workspace: Workspace,
    path: Path,
    supersede: bool,
    reason: str,
    skip_bad_rows: bool = False,
    sample: str = "",
) -> Message:
    """Records the file at `path`, and says what was new and what its samples still lack."""
    incoming = IncomingFile.read(path, path.name, sample=sample)
    if incoming.fault:
        raise incoming.fault
    return import_incoming(workspace, incoming, supersede, reason, skip_bad_rows)


def import_incoming(
    workspace: Workspace,
    incoming: IncomingFile,
    supersede: bool,
    reason: str,
    skip_bad_rows: bool = False,
) -> Message:
    """Records a file that is in memory, and returns a message on what was new.

    If the file is refused, the refusal is recorded and then raised.
    """
    workspace.adopt_spec()
    hold = find_hold(workspace)
    with _without_cycle_collection(), workspace.journal(write=True) as journal:
        spec = spec_of(ledger := journal.ledger())
        taker = FileIntake(workspace, journal, spec, ledger, hold)
        verdict = taker.take(incoming, supersede, reason, skip_bad_rows)
        if isinstance(verdict, RefusedFile):
            # A file that was imported is not tried again by itself, so its ids can do no harm.
            taker.record_refusal(replace(verdict, unissued=[]))
    if isinstance(verdict, RefusedFile):
        raise verdict.refusal
    assert isinstance(verdict, AcceptedFile)  # Only the inbox skips files.
    implausible = alerts(spec, ledger, ledger.head, workspace.shown)
    missing = missing_results(spec, ledger, verdict.event.samples)
    message = message_for(spec, verdict.event, verdict.number, implausible, missing)
    del ledger, taker, verdict  # The next steps load a ledger of their own.
    post_claim(workspace)
    note_pool_values(workspace)
    return message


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
    """How `import_file` would read each column and row of a file. Records nothing."""
    spec, _, spec_fault = workspace.view()
    if spec_fault:
        raise Refusal(spec_fault)
    incoming, hold = IncomingFile.read(path, path.name, sample=sample), find_hold(workspace)
    if hold.incomplete:
        raise hold.incomplete
    with workspace.journal() if workspace.database.path.exists() else nullcontext() as journal:
        ledger = journal.ledger() if journal else Ledger()
        taker = FileIntake(workspace, journal, spec, ledger, hold)
        taker.keeps_rows = True
        with naming_folder(workspace.shown):
            incoming, sample_file = taker.as_table(incoming)
            if sample_file and not sample_file.table:
                words = f"no value; the file would be attached to {sample_file.subjects[0]}"
                return {
                    "summary": "\n".join([words, *sample_file.remarks]),
                    "columns": [],
                    "rows": [],
                }
            tables, _, left_out = taker.read(incoming, supersede, skip_bad_rows)
    parts = [preview(spec, sheet.table, sheet.schema, sheet.rows, sheet.merged) for sheet in tables]
    whole = Merge.of([sheet.merged for sheet in tables])
    counts = import_counts(whole)
    sentences = [counts, tables[0].table.remark_on_encoding, skipped_rows_in_words(left_out)]
    summary = ". ".join(filter(None, sentences))
    remarks = melt_remarks(spec, ledger, whole.facts, workspace.shown)
    remarks = [*(sample_file.remarks if sample_file else ()), *remarks]
    unrecorded = [value for value in ledger.withheld() if not value.event]
    return {
        "summary": "\n".join([summary, *remarks, *described(spec, ledger, unrecorded)]),
        "columns": [column for part in parts for column in part["columns"]],
        "rows": [row for part in parts for row in part["rows"]],
    }
