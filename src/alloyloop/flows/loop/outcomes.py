"""Recording what a lab answers. It goes through the same reader and rules as a result file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PureWindowsPath

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.labs.quotes import is_same_problem
from alloyloop.adapters.labs.result_rows import ResultFields, as_table
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.infer import id_columns, named_ids
from alloyloop.adapters.tables.returned import returned_tables
from alloyloop.adapters.tables.rows import NoResults, read_results
from alloyloop.domain.errors import Refusal, naming_folder
from alloyloop.domain.record.facts import Fact, Intake, Measurement, Move, OrderMove, Withholding
from alloyloop.domain.record.ids import id_key
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.orders import orders
from alloyloop.domain.record.states import EventKind, IntakeOutcome, SampleStatus, Stage
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.expensive_tests import ExpensiveTest
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.text import counted, fold
from alloyloop.flows.workspace import RETURNED, Workspace, spec_of
from alloyloop.store.journal import Journal, digest


class _NothingNew(Refusal):
    """Ends the reading of an answer that adds no result, and leaves the same results missing."""


def outcome_facts(
    spec: Spec, ledger: Ledger, outcome: Outcome, source: Source, of_a_test: bool = False
) -> list[Fact]:
    """The facts that the `results` of a lab's answer add. They are added to `ledger` too."""
    if named := {str(result.get("sample_id", outcome.sample)) for result in outcome.results} - {
        outcome.sample
    }:
        raise Refusal(f"{source.name} is about {min(named)}, not {outcome.sample}.")
    table = as_table(source.name, outcome.results)
    return _table_facts(spec, ledger, table, outcome.sample, source, of_a_test)


def _table_facts(
    spec: Spec, ledger: Ledger, table: Table, sample: str, source: Source, of_a_test: bool
) -> list[Fact]:
    """The facts that a table adds, with every row taken to be about `sample`.

    A test's status is about the test and not the sample, so it is not read.
    """
    unread = {"sampleid", *(("status", fold(spec.columns.status or "")) if of_a_test else ())}
    kept = [column for column, title in enumerate(table.header) if fold(title) not in unread]
    if of_a_test and not kept:
        return []
    header = ["sample_id", *(table.header[column] for column in kept)]
    rows = [(n, [sample, *(cells[column] for column in kept)]) for n, cells in table.rows]
    continued = frozenset((n, kept.index(c) + 1) for n, c in table.continued if c in kept)
    with_ids = replace(table, header=header, rows=rows, continued=continued)
    return merge(spec, ledger, read_results(with_ids, spec)[1], source).facts


def _file_facts(
    spec: Spec, ledger: Ledger, outcome: Outcome, source: Source, of_a_test: bool
) -> Iterator[list[Fact]]:
    """The new facts of each table of results in an outcome's file."""
    assert outcome.file
    for table in returned_tables(*outcome.file, spec):
        names = {
            str(cells[c]) for c in id_columns(table, spec.columns) for _, cells in table.rows
        } - {""}
        others = {*named_ids(table, spec.columns)} | {r.id for n in names if (r := ledger.named(n))}
        if others := {name for name in others if id_key(name) != id_key(outcome.sample)}:
            raise Refusal(f"{table.name} is about {min(others)}, not {outcome.sample}.")
        try:
            # Two samples can return the very same bytes.
            sheet = replace(source, sheet=f"{table.sheet}, of {outcome.sample}")
            yield _table_facts(spec, ledger, table, outcome.sample, sheet, of_a_test)
        except NoResults:
            continue


def revealed(spec: Spec, outcome: Outcome, test: ExpensiveTest | None = None) -> Outcome:
    """The outcome without the results that a simulated or table lab must not give yet.

    Such a lab knows every property, so only the results of `test` are kept, or those of the
    screening if `test` is None. A real lab's outcome is returned as it is.
    """
    of_tests = _keys_of(spec.tests)
    if not (of_tests and spec.lab.is_virtual):
        return outcome

    def is_told(key: str) -> bool:
        return key in _keys_of([test]) if test else key not in of_tests

    results = [{key: row[key] for key in row if is_told(key)} for row in outcome.results]
    return replace(outcome, results=[row for row in results if row])


def _keys_of(tests: Sequence[ExpensiveTest]) -> set[str]:
    """The names of these tests' properties, and of their standard deviations (`NAME_sd`)."""
    return {f"{name}{end}" for test in tests for name in test.measures for end in ("", "_sd")}


def record_outcomes(workspace: Workspace, heard: Sequence[tuple[Outcome, Move | OrderMove]]) -> int:
    """Records a lab's answers, and returns how many had results.

    Each answer comes with the last move of the sample or test that it is about.
    """
    heard = [
        (answer, last) for answer, last in heard if not answer.under_way or last.stage == Stage.LOST
    ]
    if not heard:
        return 0
    with workspace.journal(write=True) as journal:
        ledger = workspace.own_ledger(journal)
        return sum(_record_outcome(workspace, journal, ledger, *answer) for answer in heard)


def _file_name(outcome: Outcome) -> str:
    """The path within the campaign at which an answer's file is kept. Empty if it has no file.

    Only the ending is the lab's, so the name is safe on any system.
    """
    if not outcome.file:
        return ""
    name, content = outcome.file
    ending = "".join(
        filter(str.isalnum, PureWindowsPath(name).suffix.encode("ascii", "ignore").decode())
    )
    return f"{RETURNED}/{outcome.sample}-{digest(content)[:8]}.{ending[:8] or 'dat'}"


def _store_file(workspace: Workspace, outcome: Outcome) -> None:
    """Saves an answer's file in the campaign's folder, unless it is there already."""
    if outcome.file and not (path := workspace.folder / _file_name(outcome)).exists():
        write_atomically(path, outcome.file[1])


def _record_outcome(
    workspace: Workspace, journal: Journal, ledger: Ledger, outcome: Outcome, last: Move | OrderMove
) -> bool:
    """Records one lab answer, and returns whether it had results.

    The answer may also be that the sample or test is not started, under way or lost.
    """
    if last.stage == Stage.RETURNED and (outcome.lost or outcome.not_started):
        # The lab may forget a sample that it has answered for, while the rest is measured by hand.
        values = ledger.records[last.sample].values
        if outcome.not_started or any(values[name] for name in values.keys() - {"details"}):
            return False
    if outcome.not_started:
        summary = f"the lab was not ready for {_subject(last)}"
        journal.append(EventKind.SAMPLE_NOT_STARTED, summary, [_moved(last, Stage.APPROVED)])
    elif outcome.under_way:
        _record_under_way(journal, ledger, last)
    elif outcome.lost:
        _record_doubt(journal, ledger, last, outcome.lost)
    else:
        return _record_answer(workspace, journal, ledger, outcome, last)
    return False


def _record_answer(
    workspace: Workspace, journal: Journal, ledger: Ledger, outcome: Outcome, last: Move | OrderMove
) -> bool:
    """Records an answer's results, and returns whether it had any.

    An answer that cannot be read is kept for a person, and its sample counts as lost.
    """
    reply, file_name = json.dumps(outcome.results, default=str).encode(), _file_name(outcome)
    source = Source(outcome.source or last.lab, digest(reply))
    try:
        with ledger.all_or_nothing(), naming_folder(workspace.shown):
            facts = _read(ledger, outcome, last, source)
            gap = _gap(ledger, outcome, last)
            if _expects_more(ledger, outcome, last) and not _has_results(ledger, facts):
                is_repeated = _is_known(last, gap) if gap else last.stage == Stage.RETURNED
                if outcome.provisional or is_repeated:
                    raise _NothingNew("The answer adds nothing.")
    except _NothingNew:
        if outcome.provisional:
            _record_under_way(journal, ledger, last)
        return False
    except Refusal as refusal:
        cause = f"its result was refused: {refusal.first_line}".rstrip(".")
        if file_name:
            cause += f". Its file is {file_name}"
        if not _is_known(last, cause):
            _store_file(workspace, outcome)
            kept = Intake(source.name, journal.keep(reply), IntakeOutcome.REFUSED, str(refusal))
            _record_doubt(journal, ledger, last, cause, kept)
        return False
    _store_file(workspace, outcome)
    journal.keep(reply)
    if outcome.file and any(isinstance(fact, Intake) for fact in facts):
        journal.keep(outcome.file[1])
    if facts or not gap:
        is_open = gap or (outcome.provisional and _expects_more(ledger, outcome, last))
        last = _moved(last, Stage.SENT if is_open else Stage.RETURNED)
        summary = f"{_subject(last)}: from {source.name}"
        if file_name:
            summary += f", with {file_name}"
        if withheld := sum(isinstance(fact, Withholding) for fact in facts):
            summary += f"; {counted(withheld, 'value')} implausible"
        journal.append(EventKind.RESULTS_RECORDED, summary, [*facts, last])
        ledger.add([last])
    if gap:
        _record_doubt(journal, ledger, last, gap)
    return not gap or _has_results(ledger, facts)


def _record_under_way(journal: Journal, ledger: Ledger, last: Move | OrderMove) -> None:
    """Records that the lab has a sample or test after all, if that had counted as lost."""
    if last.stage == Stage.LOST:
        move, summary = _moved(last, Stage.SENT), f"the lab has {_subject(last)} in hand after all"
        journal.append(EventKind.PROBLEM_SOLVED, summary, [move])
        ledger.add([move])


def _record_doubt(
    journal: Journal, ledger: Ledger, last: Move | OrderMove, cause: str, *kept: Intake
) -> None:
    """Records that a sample or test is lost for this cause, unless that is on record already."""
    if not _is_known(last, cause):
        move = _moved(last, Stage.LOST, cause)
        journal.append(EventKind.SAMPLE_LOST, f"{_subject(last)}: {cause}", [move, *kept])
        ledger.add([move])


def _is_known(last: Move | OrderMove, cause: str) -> bool:
    """Whether the last move already says that the sample or test is lost for this cause."""
    return last.stage == Stage.LOST and is_same_problem(last.detail, cause)


def _moved(last: Move | OrderMove, stage: Stage, detail: str = "") -> Move | OrderMove:
    """A new move like `last`, to another stage."""
    return replace(last, event=0, stage=stage, detail=detail)


def _subject(last: Move | OrderMove) -> str:
    """What a move is about, in words: a sample's id, or `a test of` that id."""
    return last.sample if isinstance(last, Move) else f"a test of {last.sample}"


def _read(ledger: Ledger, outcome: Outcome, last: Move | OrderMove, source: Source) -> list[Fact]:
    """The facts that an outcome's results and its file add."""
    spec, of_a_test, facts = spec_of(ledger), isinstance(last, OrderMove), []
    was_read = False
    try:
        if outcome.results or not outcome.file:
            facts, was_read = outcome_facts(spec, ledger, outcome, source, of_a_test), True
    except NoResults:
        if not (outcome.file or outcome.provisional or outcome.expected):
            raise
    if outcome.file and (_lacks_something(ledger, last) or not outcome.results):
        key, file_name = digest(outcome.file[1]), _file_name(outcome)
        of_file = replace(source, name=file_name, file=key)
        tables = list(_file_facts(spec, ledger, outcome, of_file, of_a_test))
        if more := [fact for table in tables for fact in table]:
            return [*facts, *more, Intake(file_name, key, IntakeOutcome.ACCEPTED)]
        if not (was_read or tables) and _lacks_something(ledger, last):
            raise Refusal(f"no table in it has a column {' or '.join(spec.results)}.")
    return facts


def _has_results(ledger: Ledger, facts: Sequence[Fact]) -> bool:
    """Whether any of the facts is a result that the campaign learns from, or a status."""
    told = {fact.property for fact in facts if isinstance(fact, Measurement)}
    return bool(told & {*spec_of(ledger).results, "status"})


def _gap(ledger: Ledger, outcome: Outcome, last: Move | OrderMove) -> str:
    """A message on the expected results that a finished lab answer lacks. Empty if none."""
    spec, record = spec_of(ledger), ledger.records[last.sample]
    if outcome.provisional or spec.lab.is_virtual:
        return ""
    if isinstance(last, Move):
        missing = record.missing(spec) if record.status(spec) == SampleStatus.PENDING else []
    else:
        order = next(order for order in orders(spec, ledger) if order.fact.number == last.number)
        missing = order.missing if order.status(spec) == SampleStatus.PENDING else []
    keys = ResultFields(spec, outcome.results).keys if missing else {}
    if "status" in keys and _has_failed(spec, outcome, keys["status"]):
        return ""
    if not (lacking := [name for name in missing if name in (*keys, *outcome.expected)]):
        return ""
    return (
        f"the lab has finished it without a value for {', '.join(lacking)}, and is asked again at "
        f"each tick. If it has the value, check lab.results. {outcome.remark}"
    ).rstrip(". ")


def _has_failed(spec: Spec, outcome: Outcome, key: str) -> bool:
    """Whether the field `key` of the outcome's results has the status `failed` or `cancelled`."""
    rows = [{"sample_id": outcome.sample, key: result.get(key)} for result in outcome.results]
    read = read_results(as_table("its result", rows), spec)[1]
    statuses = {value.text for row in read for value in row.values}
    return bool(statuses & {LabStatus.FAILED, LabStatus.CANCELLED})


def _expects_more(ledger: Ledger, outcome: Outcome, last: Move | OrderMove) -> bool:
    """Whether more results may come for this sample or test.

    A library may gain points for as long as the lab has not finished it.
    """
    is_growing = outcome.provisional and ledger.records[last.sample].is_library
    return is_growing or _lacks_something(ledger, last)


def _lacks_something(ledger: Ledger, last: Move | OrderMove) -> bool:
    """Whether the sample or test of this move still lacks a result that was asked of it."""
    spec = spec_of(ledger)
    if isinstance(last, Move):
        return not ledger.records[last.sample].tested(spec)
    return any(order.missing for order in orders(spec, ledger) if order.fact.number == last.number)
