"""Recording a person's corrections."""

from collections.abc import Mapping, Sequence

from alloyloop.domain.errors import Refusal
from alloyloop.domain.facts import Measurement, Retraction
from alloyloop.domain.results.cells import Cell
from alloyloop.domain.results.corrections import corrected, file_withdrawn
from alloyloop.domain.words import counted
from alloyloop.flows.workspace import Workspace, spec_of


def require_reason(reason: str) -> None:
    if not reason.strip():
        raise Refusal('The history needs to know why: give --reason "...".')


def correct(
    workspace: Workspace,
    sample: str,
    values: Mapping[str, Cell],
    withdraw: Sequence[str],
    only: float | None,
    reason: str,
) -> str:
    require_reason(reason)
    workspace.adopt_spec()
    with workspace.journal(write=True) as journal:
        ledger = journal.ledger()
        record = ledger.require(sample)
        facts = corrected(spec_of(ledger), ledger, record, values, withdraw, only)
        old = [ledger.measurements[f.measurement] for f in facts if isinstance(f, Retraction)]
        new = [fact for fact in facts if isinstance(fact, Measurement)]
        changes = [
            f"{name} {_listed(old, name) or 'blank'} -> {_listed(new, name) or 'withdrawn'}"
            for name in dict.fromkeys(value.property for value in old + new)
        ]
        summary = f"{record.id}: {'; '.join(changes)}"
        journal.append("corrected", summary, facts, reason)
        return summary


def withdraw_file(workspace: Workspace, name: str, reason: str) -> str:
    require_reason(reason)
    with workspace.journal(write=True) as journal:
        facts = file_withdrawn(journal.ledger(), name)
        count = sum(isinstance(fact, Retraction) for fact in facts)
        summary = f"{name}: {counted(count, 'value')} withdrawn"
        journal.append("file_withdrawn", summary, facts, reason)
        return summary


def _listed(values: list[Measurement], name: str) -> str:
    return ", ".join(value.text for value in values if value.property == name)
