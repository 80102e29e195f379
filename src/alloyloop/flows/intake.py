"""Taking result files in: from the inbox, or by `import`. Each is taken whole or not at all."""

import time
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.inbox import SETTLE_SECONDS, inbox_files, is_cut_off
from alloyloop.adapters.tables.campaign_tables import campaign_table
from alloyloop.domain import nimo
from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import IMPORTED, Intake
from alloyloop.domain.ledger import Ledger
from alloyloop.domain.results.cells import Table
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.layout import Layout, rules_digest
from alloyloop.domain.results.merge import CutOff, Merge, merge
from alloyloop.domain.results.preview import preview
from alloyloop.domain.results.rows import TARGET_SLACK, Row, read_results, read_rows
from alloyloop.domain.sheet import derived_headers
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import fold
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import Journal, digest


@dataclass(frozen=True)
class Dropped:
    name: str
    content: bytes | None
    fault: str = ""
    """Why there is no content."""

    @classmethod
    def read(cls, path: Path, name: str) -> "Dropped":
        try:
            return cls(name, read_bytes(path, name))
        except Refusal as refusal:
            return cls(name, None, str(refusal))

    @cached_property
    def key(self) -> str | None:
        return None if self.content is None else digest(self.content)


@dataclass(frozen=True)
class Receipt:
    accepted: bool
    message: str


@dataclass(frozen=True)
class Reading:
    table: Table
    layout: Layout
    rows: list[Row]
    merged: Merge


def collect_inbox(workspace: Workspace) -> list[Receipt]:
    """A refused file is tried again on every tick, since the spec or history may have changed."""
    ledger = workspace.ledger()
    waiting = untaken(workspace, spec_of(ledger), ledger)
    seen = {intake.file for intake in ledger.intakes}
    if any(dropped.key not in seen for dropped, _ in waiting):
        time.sleep(SETTLE_SECONDS)
        waiting = [(d, path) for d, path in waiting if Dropped.read(path, d.name) == d]
    receipts = [take_file(workspace, dropped) for dropped, _ in waiting]
    if any(receipt.accepted for receipt in receipts):
        # A file may rely on a name that a later one introduced.
        pairs = zip(receipts, waiting, strict=True)
        receipts = [r if r.accepted else take_file(workspace, d) for r, (d, _) in pairs]
    return receipts


def untaken(workspace: Workspace, spec: Spec, ledger: Ledger) -> list[tuple[Dropped, Path]]:
    """The inbox's files that have not been accepted under the spec's present column rules."""
    rules = rules_digest(spec)
    settled = {
        intake.file
        for intake in ledger.intakes
        if intake.outcome == "withdrawn" or (intake.outcome == "accepted" and intake.rules == rules)
    }
    files = inbox_files(workspace.folder / spec.lab.inbox).items()
    dropped = ((Dropped.read(path, name), path) for name, path in files)
    return [(one, path) for one, path in dropped if one.key not in settled]


def last_refusal(ledger: Ledger, dropped: Dropped) -> str | None:
    same = [i for i in ledger.intakes if (i.name, i.file) == (dropped.name, dropped.key)]
    return same[-1].message if same and same[-1].outcome == "refused" else None


def take_file(
    workspace: Workspace, dropped: Dropped, supersede: bool = False, reason: str = ""
) -> Receipt:
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        spec, name = spec_of(ledger), dropped.name
        try:
            reading = _read(workspace, journal, spec, ledger, dropped, supersede)
        except Refusal as refusal:
            first, _, advice = str(refusal).partition("\n")
            message = f"{first}\nNothing from this file was recorded. {advice}".strip()
            if message != last_refusal(ledger, dropped):
                key = None if dropped.content is None else journal.keep(dropped.content)
                journal.append("file_refused", first, [Intake(name, key, "refused", message)])
            return Receipt(False, message)
        merged, key = reading.merged, journal.keep(dropped.content or b"")
        summary = f"{name}: {merged.summary()}{_unread(spec, reading)}"
        if ledger.notices.get("spec"):
            summary += ". Read under the last accepted campaign.toml, as the present one is refused"
        intake = Intake(name, key, "accepted", rules=rules_digest(spec))
        known = {(i.file, i.rules) for i in ledger.intakes if i.outcome == "accepted"}
        if merged.facts or (intake.file, intake.rules) not in known:
            journal.append("results_recorded", summary, [*merged.facts, intake], reason)
        return Receipt(True, summary)


def dry_run(workspace: Workspace, path: Path, supersede: bool) -> dict[str, Any]:
    spec, _, problem = workspace.view()
    if problem:
        raise Refusal(problem)
    dropped = Dropped.read(path, path.name)
    with workspace.journal() if workspace.database.path.exists() else nullcontext() as journal:
        ledger = journal.ledger() if journal else Ledger()
        reading = _read(workspace, journal, spec, ledger, dropped, supersede)
    return preview(spec, reading.table, reading.layout, reading.rows, reading.merged)


def _read(
    workspace: Workspace,
    journal: Journal | None,
    spec: Spec,
    ledger: Ledger,
    dropped: Dropped,
    supersede: bool,
) -> Reading:
    """What the file adds, which goes into `ledger` but not into the journal."""
    if dropped.content is None:
        raise Refusal(dropped.fault)
    table = campaign_table(dropped.content, dropped.name, spec)
    if (
        table.rows
        and fold(table.header[0]) == "actions"
        and not (layout := Layout(table, spec, TARGET_SLACK)).properties
    ):
        rows = read_rows(table, layout, spec)
        return Reading(table, layout, rows, nimo.adopted_proposals(spec, ledger, rows))
    layout, rows = read_results(table, spec)
    # A workbook that is cut off is never accepted, so only text can continue a recorded file.
    cut_off = (
        _cut_off(journal, spec, ledger, dropped.content) if journal and table.separator else None
    )
    source = Source(dropped.name, dropped.key, workspace.shown)
    return Reading(table, layout, rows, merge(spec, ledger, rows, source, supersede, cut_off))


def _unread(spec: Spec, reading: Reading) -> str:
    table, derived = reading.table, derived_headers(spec)
    titles = [f'the sheet "{name}"' for name in table.other_sheets]
    for column in reading.layout.extras:
        if (title := table.header[column]) and title not in derived:
            titles.append(title)
        elif not title and any(cells[column] != "" for _, cells in table.rows):
            titles.append(f"column {column + 1}")
    more = f" and {len(titles) - 4} more" if len(titles) > 4 else ""
    return f". Kept, but not learnt from: {', '.join(titles[:4])}{more}" if titles else ""


def _cut_off(journal: Journal, spec: Spec, ledger: Ledger, content: bytes) -> CutOff:
    """What was read from the unfinished last row of a file that `content` continues."""
    found, giving = CutOff(), {value.file for value in ledger.live()}
    accepted = {i.file: i for i in ledger.intakes[::-1] if i.outcome == "accepted" and i.file}
    for key in sorted(accepted.keys() & giving):
        if not is_cut_off(start := journal.file(key), content):
            continue
        last = key, campaign_table(start, accepted[key].name, spec).rows[-1][0]
        found.values += [value for value in ledger.live() if (value.file, value.row) == last]
        created = [r for r in ledger.batch(IMPORTED) if r.sample.event == accepted[key].event]
        for record in created[-1:]:
            if all((m.file, m.row) == last for same in record.values.values() for m in same):
                found.samples.add(record.id)
    return found
