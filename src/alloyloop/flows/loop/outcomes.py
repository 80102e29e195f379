"""Recording what a lab answers. It goes through the same reader and rules as a result file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.layout import id_columns, named_ids
from alloyloop.adapters.tables.returned import returned_tables
from alloyloop.adapters.tables.rows import NoResults, read_results
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact, Intake, Measurement, Move, OrderMove
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import orders
from alloyloop.domain.record.states import EventKind, IntakeOutcome, Stage
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.funnel import DearTest
from alloyloop.domain.text import Cell, fold
from alloyloop.flows.workspace import RETURNED, Workspace, spec_of
from alloyloop.store.journal import Journal, digest


class _NothingYet(Refusal):
    """A provisional answer holds no new result."""


def outcome_facts(
    spec: Spec, ledger: Ledger, outcome: Outcome, source: Source, of_a_test: bool = False
) -> list[Fact]:
    """Of `results`."""
    titles = list(dict.fromkeys(key for results in outcome.results for key in results))
    rows = [
        (number, [_cell(results.get(title)) for title in titles])
        for number, results in enumerate(outcome.results, 1)
    ]
    if named := {str(one.get("sample_id", outcome.sample)) for one in outcome.results} - {
        outcome.sample
    }:
        raise Refusal(f"{source.name} is about {min(named)}, not {outcome.sample}.")
    table = Table(source.name, titles, rows)
    return _table_facts(spec, ledger, table, outcome.sample, source, of_a_test)


def _table_facts(
    spec: Spec, ledger: Ledger, table: Table, sample: str, source: Source, of_a_test: bool
) -> list[Fact]:
    """Every row is about the sample. A test's status is about the test, so it is not read."""
    unread = {"sampleid", *(("status", fold(spec.columns.status or "")) if of_a_test else ())}
    kept = [column for column, title in enumerate(table.header) if fold(title) not in unread]
    if of_a_test and not kept:
        return []
    header = ["sample_id", *(table.header[column] for column in kept)]
    rows = [(n, [sample, *(cells[column] for column in kept)]) for n, cells in table.rows]
    continued = frozenset((n, kept.index(c) + 1) for n, c in table.continued if c in kept)
    own = replace(table, header=header, rows=rows, continued=continued)
    return merge(spec, ledger, read_results(own, spec)[1], source).facts


def _file_facts(
    spec: Spec, ledger: Ledger, outcome: Outcome, source: Source, of_a_test: bool
) -> Iterator[Fact]:
    assert outcome.file
    for table in returned_tables(*outcome.file, spec):
        names = {str(cells[c]) for c in id_columns(table, spec) for _, cells in table.rows} - {""}
        others = {*named_ids(table, spec)} | {r.id for n in names if (r := ledger.named(n))}
        if others := {name for name in others if id_key(name) != id_key(outcome.sample)}:
            raise Refusal(f"{table.name} is about {min(others)}, not {outcome.sample}.")
        try:
            # Two samples can return the very same bytes.
            sheet = replace(source, sheet=f"{table.sheet}, of {outcome.sample}")
            yield from _table_facts(spec, ledger, table, outcome.sample, sheet, of_a_test)
        except NoResults:
            continue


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
    heard = [(one, last) for one, last in heard if not one.under_way or last.stage == Stage.LOST]
    if not heard:
        return 0
    stored = [(outcome, last, _store_file(workspace, outcome)) for outcome, last in heard]
    with workspace.journal(write=True) as journal:
        ledger, folder = workspace.own_ledger(journal), workspace.shown
        return sum(_record_outcome(journal, ledger, *one, folder) for one in stored)


def _store_file(workspace: Workspace, outcome: Outcome) -> str:
    """Gives its name, if it has a file. Only the ending is the lab's, so it is safe anywhere."""
    if not outcome.file:
        return ""
    name, content = outcome.file
    ending = "".join(
        filter(str.isalnum, PureWindowsPath(name).suffix.encode("ascii", "ignore").decode())
    )
    file_name = f"{RETURNED}/{outcome.sample}-{digest(content)[:8]}.{ending[:8] or 'dat'}"
    if not (path := workspace.folder / file_name).exists():
        write_atomically(path, content)
    return file_name


def _record_outcome(
    journal: Journal,
    ledger: Ledger,
    outcome: Outcome,
    last: Move | OrderMove,
    file_name: str,
    folder: str,
) -> bool:
    """Whether results were recorded. An answer that cannot be read is kept, for a person."""
    name = outcome.sample if isinstance(last, Move) else f"a test of {outcome.sample}"
    move, kept = replace(last, event=0, stage=Stage.LOST, detail=outcome.lost), []
    if outcome.under_way:
        move.stage = Stage.SENT
        journal.append(EventKind.PROBLEM_SOLVED, f"the lab has {name} in hand after all", [move])
        ledger.add([move])
        return False
    if outcome.not_started:
        move.stage = Stage.APPROVED
        journal.append(EventKind.SAMPLE_NOT_STARTED, f"the lab was not ready for {name}", [move])
        return False
    if not outcome.lost:
        reply = json.dumps(outcome.results, default=str).encode()
        source = Source(outcome.source or last.lab, digest(reply), folder)
        try:
            with ledger.all_or_nothing():
                facts = _read(ledger, outcome, last, source, file_name)
        except _NothingYet:
            return False
        except Refusal as refusal:
            move.detail = f"its result was refused: {refusal}".partition("\n")[0].rstrip(".")
            if file_name:
                move.detail += f". Its file is {file_name}"
            kept = [Intake(source.name, journal.keep(reply), IntakeOutcome.REFUSED, str(refusal))]
        else:
            journal.keep(reply)
            if outcome.file and any(isinstance(fact, Intake) for fact in facts):
                journal.keep(outcome.file[1])
            over = not (outcome.provisional and _lacks_something(ledger, last))
            move.stage = Stage.RETURNED if over else Stage.SENT
            summary = f"{name}: from {source.name}"
            if file_name:
                summary += f", with {file_name}"
            journal.append(EventKind.RESULTS_RECORDED, summary, [*facts, move])
            ledger.add([move])
            return True
    if (last.stage, last.detail) != (Stage.LOST, move.detail):
        journal.append(EventKind.SAMPLE_LOST, f"{name}: {move.detail}", [move, *kept])
        ledger.add([move])
    return False


def _read(
    ledger: Ledger, outcome: Outcome, last: Move | OrderMove, source: Source, file_name: str
) -> list[Fact]:
    spec, of_a_test, facts = spec_of(ledger), isinstance(last, OrderMove), []
    unread = None
    try:
        if outcome.results or not outcome.file:
            facts = outcome_facts(spec, ledger, outcome, source, of_a_test)
    except NoResults as refusal:
        unread = refusal
    if outcome.file and (_lacks_something(ledger, last) or not outcome.results):
        key = digest(outcome.file[1])
        of_file = replace(source, name=file_name, file=key)
        if more := [*_file_facts(spec, ledger, outcome, of_file, of_a_test)]:
            return [*facts, *more, Intake(file_name, key, IntakeOutcome.ACCEPTED)]
        if not facts and _lacks_something(ledger, last):
            raise Refusal(f"no table in it has a column {' or '.join(spec.results)}.")
    told = {fact.property for fact in facts if isinstance(fact, Measurement)}
    if (
        outcome.provisional
        and not told & {*spec.results, "status"}
        and _lacks_something(ledger, last)
    ):
        raise _NothingYet
    if unread and not outcome.file:
        raise unread
    return facts


def _lacks_something(ledger: Ledger, last: Move | OrderMove) -> bool:
    spec = spec_of(ledger)
    if isinstance(last, Move):
        return not ledger.records[last.sample].tested(spec)
    return any(one.missing for one in orders(spec, ledger) if one.fact.number == last.number)


def _cell(value: object) -> Cell:
    if isinstance(value, float):
        return value
    return "" if value is None else str(value).strip()
