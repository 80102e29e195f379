"""Taking result files in: from the inbox, or by `import`. Each is taken whole or not at all."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alloyloop.adapters.files import read_bytes
from alloyloop.adapters.inbox import SETTLE_SECONDS, inbox_files
from alloyloop.adapters.tables.campaign_tables import campaign_table
from alloyloop.domain import nimo
from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import Intake, Measurement
from alloyloop.domain.ledger import Ledger
from alloyloop.domain.results.cells import Table
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.layout import Layout, rules_digest
from alloyloop.domain.results.merge import Merge, merge
from alloyloop.domain.results.preview import preview
from alloyloop.domain.results.rows import TARGET_SLACK, Row, read_results, read_rows
from alloyloop.domain.sheet import DERIVED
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

    @property
    def key(self) -> str | None:
        return None if self.content is None else digest(self.content)


@dataclass(frozen=True)
class Receipt:
    accepted: bool
    message: str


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
            if dropped.content is None:
                raise Refusal(dropped.fault)
            cut_off = _cut_off_values(journal, ledger, name, dropped.content)
            source = Source(name, dropped.key, workspace.shown)
            table = campaign_table(dropped.content, name, spec)
            layout, _, merged = _read(spec, ledger, table, source, supersede, cut_off)
        except Refusal as refusal:
            first, _, advice = str(refusal).partition("\n")
            message = f"{first}\nNothing from this file was recorded. {advice}".strip()
            if message != last_refusal(ledger, dropped):
                key = None if dropped.content is None else journal.keep(dropped.content)
                journal.append("file_refused", first, [Intake(name, key, "refused", message)])
            return Receipt(False, message)
        summary = f"{name}: {merged.summary()}{_unread(table, layout)}"
        intake = Intake(name, journal.keep(dropped.content), "accepted", rules=rules_digest(spec))
        known = {(i.file, i.rules) for i in ledger.intakes if i.outcome == "accepted"}
        if merged.facts or (intake.file, intake.rules) not in known:
            journal.append("results_recorded", summary, [*merged.facts, intake], reason)
        return Receipt(True, summary)


def dry_run(workspace: Workspace, path: Path, supersede: bool) -> dict[str, Any]:
    spec, _, problem = workspace.view()
    if problem:
        raise Refusal(problem)
    content, ledger, cut_off = read_bytes(path, path.name), Ledger(), []
    if workspace.database.path.exists():
        with workspace.journal() as journal:
            ledger = journal.ledger()
            cut_off = _cut_off_values(journal, ledger, path.name, content)
    table, source = (
        campaign_table(content, path.name, spec),
        Source(path.name, None, workspace.shown),
    )
    return preview(spec, table, *_read(spec, ledger, table, source, supersede, cut_off))


def _read(
    spec: Spec,
    ledger: Ledger,
    table: Table,
    source: Source,
    supersede: bool,
    cut_off: list[Measurement],
) -> tuple[Layout, list[Row], Merge]:
    if (
        table.rows
        and fold(table.header[0]) == "actions"
        and not (layout := Layout(table, spec, TARGET_SLACK)).properties
    ):
        rows = read_rows(table, layout, spec)
        return layout, rows, nimo.adopted_proposals(spec, ledger, rows)
    layout, rows = read_results(table, spec)
    return layout, rows, merge(spec, ledger, rows, source, supersede, cut_off)


def _unread(table: Table, layout: Layout) -> str:
    header = table.header
    titles = [header[c] for c in layout.extras if header[c] and not DERIVED.fullmatch(header[c])]
    titles = [*(f'the sheet "{name}"' for name in table.other_sheets), *titles]
    more = f" and {len(titles) - 4} more" if len(titles) > 4 else ""
    return f". Kept, but not learnt from: {', '.join(titles[:4])}{more}" if titles else ""


def _cut_off_values(
    journal: Journal, ledger: Ledger, name: str, content: bytes
) -> list[Measurement]:
    """What was read from the unfinished last row of a file that `content` continues."""
    values = []
    for key in sorted({i.file for i in ledger.intakes if i.outcome == "accepted" and i.file}):
        start = journal.file(key)
        ends = {start.rstrip(b"\0")[-1:], content[len(start) :].lstrip(b"\0")[:1]}
        if content.startswith(start) and not ends & {b"\n", b"\r", b""}:
            last = max(row for row, _ in campaign_table(start, name, spec_of(ledger)).rows)
            values += [value for value in ledger.live() if (value.file, value.row) == (key, last)]
    return values
