"""Whether to wait, propose or finish: a pure function of the recorded state."""

import sys
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.record.facts import NIMO
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import CampaignState, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.text import counted

STALL = 0.01
"""Hypervolume that grows by less than this share has stalled."""


@dataclass(frozen=True)
class Wait:
    pass


@dataclass(frozen=True)
class Propose:
    batch: int
    size: int


@dataclass(frozen=True)
class Finish:
    reason: str


Decision = Wait | Propose | Finish


def decide(spec: Spec, ledger: Ledger, force: bool = False) -> Decision:
    batch = ledger.last_batch
    if batch and (owed := still_owed(spec, ledger)):
        return Propose(batch, owed)
    if unapproved(spec, ledger):
        return Wait()
    pending = ledger.pending(spec)
    if reason := _reason_to_stop(spec, ledger):
        return Wait() if pending else Finish(reason)
    if not force and any(record.sample.batch == batch for record in pending):
        return Wait()
    return Propose(batch + 1, min(spec.batch_size, _samples_left(spec, ledger)))


def state(spec: Spec, ledger: Ledger) -> CampaignState:
    if unapproved(spec, ledger):
        return CampaignState.AWAITING_APPROVAL
    if isinstance(decide(spec, ledger), Finish):
        return CampaignState.FINISHED
    return CampaignState.WAITING if ledger.last_batch else CampaignState.NEW


def unapproved(spec: Spec, ledger: Ledger) -> list[Record]:
    return [r for r in ledger.pending(spec) if r.stage == Stage.PROPOSED] if spec.approval else []


def still_owed(spec: Spec, ledger: Ledger) -> int:
    """How many samples the open batch lacks: replacements, or all but an operator's own."""
    records = ledger.batch(ledger.last_batch)
    proposals = [proposal for proposal in ledger.proposals if proposal.batch == ledger.last_batch]
    adopted = any(move.lab == NIMO for record in records for move in record.moves)
    if adopted or ledger.was_lost(ledger.last_batch):
        return 0
    owed = spec.batch_size - sum(record.stage != Stage.REJECTED for record in records)
    if proposals:
        rejected = (
            r
            for r in records
            for m in r.moves
            if m.stage == Stage.REJECTED and m.event > proposals[0].event
        )
        owed = len(list(rejected)) - sum(proposal.size for proposal in proposals[1:])
    return max(0, min(owed, _samples_left(spec, ledger)))


def _samples_left(spec: Spec, ledger: Ledger) -> int:
    if spec.stopping.max_samples is None:
        return sys.maxsize
    return spec.stopping.max_samples - sum(
        r.status(spec) != SampleStatus.CANCELLED for r in ledger.asked
    )


def _reason_to_stop(spec: Spec, ledger: Ledger) -> str | None:
    if spec.max_batches and ledger.last_batch >= spec.max_batches:
        return f"the budget of {counted(spec.max_batches, 'batch')} is spent"
    if _samples_left(spec, ledger) <= 0:
        return f"the budget of {counted(spec.stopping.max_samples or 0, 'sample')} is spent"
    closure = ledger.closure
    if closure and closure.exhausted and closure.event > ledger.specs[-1].event:
        return closure.reason
    ranking = ParetoRanking(spec, list(ledger.records.values()))
    if spec.stopping.goal:
        reached = ranking.confirmed.copy()
        for column, objective in enumerate(spec.objectives):
            if (goal := spec.stopping.goal.get(objective.name)) is not None:
                reached &= ranking.merits[:, column] >= merit(objective, np.array(goal))
        if reached.any():
            return f"{ranking.records[int(reached.argmax())].id} reached the goal"
    if patience := spec.stopping.stall_batches:
        progress = ranking.progress(confirmed=True)
        volumes, recent = list(progress.values()), set(list(progress)[-patience:])
        # A seed batch explores, so it cannot stall.
        due = len(volumes) > patience and recent <= {
            p.batch for p in ledger.proposals if p.method.startswith("policy")
        }
        judged = (r for r in ledger.asked if r.sample.batch >= min(recent, default=0))
        due = due and all(
            r.tested(spec) or r.status(spec) == SampleStatus.CANCELLED for r in judged
        )
        if due and 0 < volumes[-1] < (1 + STALL) * volumes[-1 - patience]:
            return f"the front grew by less than {STALL:.0%} in {counted(patience, 'batch')}"
    return None
