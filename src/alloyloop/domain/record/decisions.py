"""What people may decide about samples."""

import re
from collections.abc import Sequence
from itertools import count

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.facts import Fact, Move, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose, decide, unapproved
from alloyloop.domain.record.states import EventKind, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import applicable
from alloyloop.domain.text import counted

Ruling = tuple[EventKind, str, Sequence[Fact]]
"""An event's kind, summary and facts."""


def approved(spec: Spec, ledger: Ledger, reject: Sequence[str], replace: bool) -> Ruling:
    waiting = [record.id for record in unapproved(spec, ledger)]
    if not waiting:
        raise Refusal("No sample is awaiting approval.")
    rejected = list(dict.fromkeys(ledger.require(name).id for name in reject))
    if others := [name for name in rejected if name not in waiting]:
        raise Refusal(f"{others[0]} is not awaiting approval. `cancel` drops a sample that is out.")
    moves = [Move(name, Stage.APPROVED) for name in waiting if name not in rejected]
    summary = (
        f"{counted(len(moves), 'sample')} approved"
        + f"; rejected: {', '.join(rejected)}" * bool(rejected)
    )
    moves += [Move(name, Stage.REJECTED if replace else Stage.CANCELLED) for name in rejected]
    return EventKind.BATCH_APPROVED, summary, moves


def cancelled(spec: Spec, ledger: Ledger, names: Sequence[str]) -> Ruling:
    records = {record.id: record for record in map(ledger.require, names)}
    if not records:
        raise Refusal("Name the samples to cancel.")
    for name, record in records.items():
        if (status := record.status(spec)) != SampleStatus.PENDING:
            raise Refusal(
                f"{name} is {status}, not pending. `correct --withdraw` takes values back."
            )
    return (
        EventKind.SAMPLE_CANCELLED,
        f"cancelled: {', '.join(records)}",
        [Move(n, Stage.CANCELLED) for n in records],
    )


def remade(spec: Spec, ledger: Ledger, name: str) -> Ruling:
    """The original keeps its results; if it was still awaited, it no longer is."""
    record = ledger.require(name)
    original, root = record.sample, re.sub(r"-R\d+$", "", record.id)
    if twins := [r for r in ledger.pending(spec) if r.sample.remake_of == record.id]:
        raise Refusal(f"{record.id} is already being remade, as {twins[0].id}.")
    new_id = next(name for n in count(1) if ledger.is_free(name := f"{root}-R{n}"))
    batch, reasons = _open_batch(spec, ledger), {"method": f"remake of {record.id}"}
    facts: list[Fact] = [
        Sample(
            new_id,
            batch,
            original.composition,
            applicable(spec.process, spec.fixed_treatment | record.treatment),
            spec.awaited,
            reasons,
            record.id,
        )
    ]
    if record.status(spec) == SampleStatus.PENDING:
        facts.append(Move(record.id, Stage.CANCELLED, detail=f"remade as {new_id}"))
    return EventKind.SAMPLE_REMADE, f"{new_id} remakes {record.id}, in batch {batch}", facts


def added(spec: Spec, ledger: Ledger, alloy: Candidate) -> Ruling:
    if twins := [r for r in ledger.like(alloy) if r.treatment == alloy.treatment]:
        raise Refusal(f"That alloy is {twins[0].id}. To have it made again, use `remake`.")
    batch, reasons = _open_batch(spec, ledger), {"method": "added by a person"}
    name = next(ledger.new_ids(spec, batch))
    sample = Sample(name, batch, alloy.composition, alloy.treatment, spec.awaited, reasons)
    return (
        EventKind.SAMPLE_ADDED,
        f"{name} is {spec.space.label(alloy)}, in batch {batch}",
        [sample],
    )


def _open_batch(spec: Spec, ledger: Ledger) -> int:
    """The batch that is out; or, if the next is due, that one, where the sample takes a place."""
    decision = decide(spec, ledger)
    batch = decision.batch if isinstance(decision, Propose) else max(ledger.last_batch, 1)
    # Of a lost batch, more ids may be in use than were found.
    return batch + ledger.was_lost(batch)
