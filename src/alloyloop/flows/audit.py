"""Why a sample was made, and whether the record holds."""

from collections.abc import Iterator
from math import isclose
from typing import Any

from alloyloop.adapters.versions import versions
from alloyloop.domain.errors import Refusal
from alloyloop.domain.evidence import Evidence
from alloyloop.domain.export import measurements
from alloyloop.domain.facts import IMPORTED, Proposal, Sample
from alloyloop.domain.ledger import Ledger
from alloyloop.domain.lifecycle import Propose
from alloyloop.flows.history import history
from alloyloop.flows.parallel import Progress
from alloyloop.flows.workspace import Workspace, spec_of
from alloyloop.store.integrity import check_record

SHORTEST_HEAD = 12
_CLOSE = 1e-4
"""Reasons that agree to this share are the same: `explain` shows no more digits."""


def explain(workspace: Workspace, name: str) -> dict[str, Any]:
    """Reasons come from the record, not from today's models."""
    ledger = workspace.ledger()
    record = ledger.require(name)
    sample, spec = record.sample, spec_of(ledger)
    proposal = next((one for one in ledger.proposals if one.event == sample.event), None)
    then = _before(workspace, sample.event)
    evidence, events = Evidence.of(spec_of(then), then), history(workspace, sample=record.id)
    reasons: dict[str, Any] = {
        "method": "imported" if sample.batch == IMPORTED else "",
        "predictions": {},
    } | sample.reasons
    return {
        "sample_id": record.id,
        "lab_ids": record.aliases,
        "batch": sample.batch,
        "status": record.status(spec),
        "simulated": spec.simulated,
        "alloy": sample.candidate.label(spec.space.elements),
        "composition": sample.composition,
        "treatment": sample.treatment,
        "remake_of": sample.remake_of,
        **dict.fromkeys(("probability", "descriptors", "acquisition")),
        **reasons,
        "seed": proposal and proposal.seed,
        "versions": proposal and proposal.versions,
        "classifier": proposal and proposal.review.get("classifier"),
        "known": [one.id for one in evidence.standings.records],
        "pending": [one.id for one in then.pending(spec_of(then))],
        "measurements": measurements(record),
        "events": [
            {key: value for key, value in event.items() if key != "facts"} for event in events
        ],
    }


def verify(
    workspace: Workspace, head: str | None, progress: Progress, strict: bool, workers: int | None
) -> dict[str, Any]:
    """Refuses at the first difference. `head` may be that of any earlier moment."""
    with workspace.journal() as journal:
        hashes = check_record(journal)
        ledger = journal.ledger()
    if not hashes:
        raise Refusal("The log in campaign.db is empty, so there is nothing to verify.")
    wanted = (head or "").strip().lower()
    if head is not None and len(wanted) < SHORTEST_HEAD:
        raise Refusal(f"Give at least {SHORTEST_HEAD} characters of the head hash.")
    matches = [number for number, known in enumerate(hashes, 1) if known.startswith(wanted)]
    if not matches:
        raise Refusal(f"No event has the hash {wanted}: the log was cut short or rewritten.")
    elsewhere = []
    for done, proposal in enumerate(ledger.proposals):
        progress(done, len(ledger.proposals))
        recorded = [r.sample for r in ledger.records.values() if r.sample.event == proposal.event]
        if difference := _replay(workspace, proposal, recorded):
            changed = [f"{k} {v}" for k, v in proposal.versions.items() if versions().get(k) != v]
            if not changed:
                raise Refusal(f"Batch {proposal.batch} (event {proposal.event}): {difference}.")
            elsewhere.append(
                f"Batch {proposal.batch} is not replayable here; it used {', '.join(changed)}."
            )
    progress(len(ledger.proposals), len(ledger.proposals))
    return {
        "events": len(hashes),
        "head": hashes[-1],
        "given_head_is_event": matches[0] if head else None,
        "replayed": len(ledger.proposals) - len(elsewhere),
        "not_replayable_here": elsewhere,
    }


def _before(workspace: Workspace, event: int) -> Ledger:
    with workspace.journal() as journal:
        return journal.ledger(until=event - 1)


def _replay(workspace: Workspace, proposal: Proposal, recorded: list[Sample]) -> str | None:
    from alloyloop.domain.optimizer.beliefs import Beliefs
    from alloyloop.domain.proposal import propose

    then = _before(workspace, proposal.event)
    try:
        plan = workspace.plan(then.specs[-1])
        beliefs = Beliefs(plan, Evidence.of(plan.spec, then))
        batch = propose(beliefs, then, Propose(proposal.batch, proposal.size))
    except (Refusal, ValueError, ArithmeticError) as error:
        return f"its inputs give no proposal ({error})"
    for name in ("seed", "method"):
        if (old := getattr(proposal, name)) != (new := getattr(batch, name)):
            return f"its {name} is {old!r}, but its inputs give {new!r}"
    for old, new in zip(recorded, batch.samples, strict=False):
        if (old.id, old.candidate) != (new.id, new.candidate):
            return (
                f"{old.id} is {old.candidate.label()}, but its inputs give {new.candidate.label()}"
            )
    if len(recorded) != len(batch.samples):
        return f"it has {len(recorded)} samples, but its inputs give {len(batch.samples)}"
    pairs = zip(recorded, batch.samples, strict=True)
    return next(
        (line for old, new in pairs for line in _differences(old.id, old.reasons, new.reasons)),
        None,
    )


def _differences(place: str, old: Any, new: Any) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _differences(f"{place} {key}", old.get(key), new.get(key))
    elif old != new and not (
        isinstance(old, float) and isinstance(new, float) and isclose(old, new, rel_tol=_CLOSE)
    ):
        yield f"{place} is recorded as {old!r:.60}, but its inputs give {new!r:.60}"
