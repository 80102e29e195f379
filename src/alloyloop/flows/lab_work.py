"""Sending samples to the lab, and hearing back. Each step is recorded before the next."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence

from alloyloop.adapters.labs import Lab, Outcome
from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import Fact, Move, Sample
from alloyloop.domain.ledger import Ledger, Record
from alloyloop.domain.lifecycle import still_owed, unapproved
from alloyloop.domain.results.cells import Cell, Table
from alloyloop.domain.results.merge import Source, merge
from alloyloop.domain.results.rows import read_results
from alloyloop.domain.spec import Spec
from alloyloop.domain.words import counted
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import digest


def dispatch(workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends what is cleared to go, and finishes an interrupted dispatch. Yields what it did."""
    while True:
        ledger = workspace.ledger()
        spec = spec_of(ledger)
        prepared = [record for record in ledger.pending(spec) if record.stage == "prepared"]
        for handle, samples in _by_handle(prepared, spec).items():
            lab.start(handle, samples)
            where = f"{spec.lab.outbox}/{handle}" if spec.lab.kind == "folder" else handle
            summary = f"{counted(len(samples), 'sample')} sent to the {spec.lab.kind} lab ({where})"
            moves = [Move(sample.id, "sent", spec.lab.kind, handle) for sample in samples]
            _record(workspace, "samples_sent", summary, moves)
            yield summary
        cleared = _cleared(spec, ledger)
        handles = lab.prepare(cleared) if cleared else {}
        if not handles:
            return
        moves = [Move(name, "prepared", spec.lab.kind, handle) for name, handle in handles.items()]
        _record(
            workspace, "samples_prepared", f"{counted(len(moves), 'sample')} ready to go", moves
        )


def hear_back(workspace: Workspace, lab: Lab) -> Iterable[str]:
    ledger = workspace.ledger()
    spec = spec_of(ledger)
    # A cancelled sample is still asked after, since a late result is always recorded.
    out = [r for r in ledger.records.values() if _last_lab_move(r).stage in ("sent", "lost")]
    heard, faults = 0, []
    for handle, samples in _by_handle(out, spec).items():
        for outcome in lab.poll(handle, samples):
            try:
                heard += _record_outcome(workspace, outcome, handle)
            except Refusal as refusal:
                faults.append(str(refusal))
    if heard:
        yield f"the {spec.lab.kind} lab returned {counted(heard, 'sample')}"
    if faults:
        raise Refusal("\n".join(faults))


def outcome_facts(spec: Spec, ledger: Ledger, outcome: Outcome, source: Source) -> list[Fact]:
    """A lab's answer goes through the same reader and rules as a file."""
    titles = list(dict.fromkeys(key for results in outcome.results for key in results))
    titles = [title for title in titles if title != "sample_id"]
    rows = [
        (number, [outcome.sample, *(_cell(results.get(title)) for title in titles)])
        for number, results in enumerate(outcome.results, 1)
    ]
    table = Table(source.name, ["sample_id", *titles], rows)
    return merge(spec, ledger, read_results(table, spec)[1], source).facts


def _record_outcome(workspace: Workspace, outcome: Outcome, handle: str) -> bool:
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        spec, record = spec_of(ledger), ledger.records[outcome.sample]
        stage = "lost" if outcome.lost else "approved" if outcome.not_started else "returned"
        move = Move(record.id, stage, spec.lab.kind, handle, outcome.lost)
        if outcome.not_started:
            journal.append("sample_not_started", f"the lab was not ready for {record.id}", [move])
        elif outcome.lost and _last_lab_move(record).stage != "lost":
            journal.append("sample_lost", f"{record.id}: {outcome.lost}", [move])
        elif not outcome.lost:
            reply = json.dumps(outcome.results).encode()
            source = Source(outcome.source or spec.lab.kind, digest(reply), workspace.shown)
            facts = outcome_facts(spec, ledger, outcome, source)
            journal.keep(reply)
            journal.append("results_recorded", f"{record.id}: from {source.name}", [*facts, move])
        return stage == "returned"


def _cleared(spec: Spec, ledger: Ledger) -> list[Sample]:
    """The unsent samples of the earliest batch that has any, once all of it is approved."""
    unsent = [r.sample for r in ledger.pending(spec) if r.stage in ("proposed", "approved")]
    if unapproved(spec, ledger) or not unsent or still_owed(spec, ledger):
        return []
    return [sample for sample in unsent if sample.batch == unsent[0].batch]


def _last_lab_move(record: Record) -> Move:
    return next((move for move in reversed(record.moves) if move.lab), Move(record.id, ""))


def _by_handle(records: Iterable[Record], spec: Spec) -> dict[str, list[Sample]]:
    groups = defaultdict(list)
    for record in records:
        if (move := _last_lab_move(record)).lab == spec.lab.kind:
            groups[move.handle].append(record.sample)
    return groups


def _cell(value: object) -> Cell:
    if isinstance(value, float):
        return value
    return "" if value is None else str(value).strip()


def _record(workspace: Workspace, kind: str, summary: str, moves: Sequence[Move]) -> None:
    with workspace.journal(write=True) as journal:
        journal.append(kind, summary, moves)
