"""Sending samples to the lab, and hearing back. Each step is recorded before the next."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from alloyloop.adapters.labs import Lab, Outcome
from alloyloop.adapters.register import Register
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact, Intake, Move, OrderMove, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import still_owed, unapproved
from alloyloop.domain.record.states import EventKind, IntakeOutcome, Stage
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.funnel import DearTest
from alloyloop.domain.text import Cell, counted, fold
from alloyloop.flows.hold import keep_register
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.journal import Journal, digest


def dispatch(workspace: Workspace, lab: Lab) -> Iterable[str]:
    """Sends what is cleared to go, and finishes an interrupted dispatch. Yields what it did."""
    while True:
        keep_register(workspace)
        ledger = workspace.ledger()
        spec = spec_of(ledger)
        shelf = f"{spec.lab.outbox}/" * (spec.lab.kind == "folder")
        prepared = [record for record in ledger.pending(spec) if record.stage == Stage.PREPARED]
        for handle, samples in _by_handle(prepared, spec).items():
            lab.start(handle, samples)
            where = shelf + handle
            summary = f"{counted(len(samples), 'sample')} sent to the {spec.lab.kind} lab ({where})"
            moves = [Move(sample.id, Stage.SENT, spec.lab.kind, handle) for sample in samples]
            record_event(workspace, EventKind.SAMPLES_SENT, summary, moves)
            yield summary
        cleared = cleared_to_go(spec, ledger)
        handles = lab.prepare(cleared) if cleared else {}
        if not handles:
            return
        moves = [
            Move(name, Stage.PREPARED, spec.lab.kind, handle) for name, handle in handles.items()
        ]
        summary = f"{counted(len(moves), 'sample')} ready to go"
        record_prepared(workspace, spec, EventKind.SAMPLES_PREPARED, summary, moves)


def record_prepared(
    workspace: Workspace, spec: Spec, kind: EventKind, summary: str, moves: Sequence[Fact]
) -> None:
    """With each new seal, every earlier copy of the folder is known for one."""
    register = Register(workspace.folder)
    seals = [register.new_seal()] if spec.lab.is_instrument else []
    record_event(workspace, kind, summary, [*moves, *seals])
    for seal in seals:
        register.drop_other_seals(seal)


def hear_back(workspace: Workspace, lab: Lab) -> Iterable[str]:
    ledger = workspace.ledger()
    spec, heard = spec_of(ledger), 0
    pending = {record.id for record in ledger.pending(spec)}

    def is_out(record: Record) -> bool:
        # A cancelled sample is still asked after, since a late result is always recorded.
        stage = _last_lab_move(record).stage
        return stage == Stage.SENT or stage == (
            Stage.LOST if record.id in pending else Stage.PREPARED
        )

    for handle, samples in _by_handle(filter(is_out, ledger.records.values()), spec).items():
        if outcomes := lab.poll(handle, samples):
            moves = (_last_lab_move(ledger.records[one.sample]) for one in outcomes)
            answers = (revealed(spec, one) for one in outcomes)
            heard += record_outcomes(workspace, list(zip(answers, moves, strict=True)))
    if heard:
        yield f"the {spec.lab.kind} lab returned {counted(heard, 'sample')}"


def outcome_facts(
    spec: Spec, ledger: Ledger, outcome: Outcome, source: Source, of_a_test: bool = False
) -> list[Fact]:
    """A lab's answer goes through the same reader and rules as a file. A test's status is about
    the test, so it is not read as the sample's."""
    titles = list(dict.fromkeys(key for results in outcome.results for key in results))
    if named := {str(one.get("sample_id", outcome.sample)) for one in outcome.results} - {
        outcome.sample
    }:
        raise Refusal(f"{source.name} is about {min(named)}, not {outcome.sample}.")
    unread = {"sampleid", *(("status", fold(spec.columns.status or "")) if of_a_test else ())}
    titles = [title for title in titles if fold(title) not in unread]
    if of_a_test and not titles:
        return []
    rows = [
        (number, [outcome.sample, *(_cell(results.get(title)) for title in titles)])
        for number, results in enumerate(outcome.results, 1)
    ]
    table = Table(source.name, ["sample_id", *titles], rows)
    return merge(spec, ledger, read_results(table, spec)[1], source).facts


def revealed(spec: Spec, outcome: Outcome, test: DearTest | None = None) -> Outcome:
    """What an imaginary lab, which knows everything, tells of a screening or of one test."""
    dear = {f"{name}{end}" for one in spec.tests for name in one.measures for end in ("", "_sd")}
    if not (dear and spec.lab.is_imaginary):
        return outcome
    own = {f"{name}{end}" for name in (test.measures if test else ()) for end in ("", "_sd")}
    results = [
        {key: value for key, value in one.items() if (key in own if test else key not in dear)}
        for one in outcome.results
    ]
    return replace(outcome, results=[one for one in results if one])


def record_outcomes(workspace: Workspace, heard: Sequence[tuple[Outcome, Move | OrderMove]]) -> int:
    """Each outcome comes with the last move that it answers. Gives how many had results."""
    with workspace.journal(write=True) as journal:
        ledger, folder = workspace.own_ledger(journal), workspace.shown
        return sum(_record_outcome(journal, ledger, *one, folder) for one in heard)


def _record_outcome(
    journal: Journal, ledger: Ledger, outcome: Outcome, last: Move | OrderMove, folder: str
) -> bool:
    """Whether results were recorded. An answer that cannot be read is kept, for a person."""
    spec, kept = spec_of(ledger), []
    name = outcome.sample if isinstance(last, Move) else f"a test of {outcome.sample}"
    move = replace(last, event=0, stage=Stage.LOST, detail=outcome.lost)
    if outcome.not_started:
        move.stage = Stage.APPROVED
        journal.append(EventKind.SAMPLE_NOT_STARTED, f"the lab was not ready for {name}", [move])
        return False
    reply = json.dumps(outcome.results, default=str).encode()
    if not outcome.lost:
        source = Source(outcome.source or last.lab, digest(reply), folder)
        try:
            with ledger.all_or_nothing():
                facts = outcome_facts(spec, ledger, outcome, source, isinstance(last, OrderMove))
        except Refusal as refusal:
            move.detail = f"its result was refused: {refusal}".partition("\n")[0].rstrip(".")
            kept = [Intake(source.name, journal.keep(reply), IntakeOutcome.REFUSED, str(refusal))]
        else:
            journal.keep(reply)
            move.stage = Stage.RETURNED
            journal.append(
                EventKind.RESULTS_RECORDED, f"{name}: from {source.name}", [*facts, move]
            )
            ledger.add([move])
            return True
    if (last.stage, last.detail) != (Stage.LOST, move.detail):
        journal.append(EventKind.SAMPLE_LOST, f"{name}: {move.detail}", [move, *kept])
        ledger.add([move])
    return False


def cleared_to_go(spec: Spec, ledger: Ledger) -> list[Sample]:
    """The unsent samples of the earliest batch that has any, once all of it is approved."""
    unsent = [r.sample for r in ledger.pending(spec) if r.stage in (Stage.PROPOSED, Stage.APPROVED)]
    if unapproved(spec, ledger) or not unsent or still_owed(spec, ledger):
        return []
    return [sample for sample in unsent if sample.batch == unsent[0].batch]


def _last_lab_move(record: Record) -> Move:
    return next(
        (move for move in reversed(record.moves) if move.lab), Move(record.id, Stage.PROPOSED)
    )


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


def record_event(
    workspace: Workspace, kind: EventKind, summary: str, facts: Sequence[Fact]
) -> None:
    with workspace.journal(write=True) as journal:
        journal.append(kind, summary, facts)
