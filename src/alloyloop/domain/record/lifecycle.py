"""Whether to wait, propose or finish: a pure function of the recorded state."""

import sys
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from math import inf

import numpy as np

from alloyloop.domain.record.facts import NIMO, Confirmation, Fact, Retraction
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.orders import open_orders, orders, remakes_to_test, unapproved_orders
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import CampaignState, SampleStatus, Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.text import counted

STALL = 0.01
"""The share by which the hypervolume must grow, or else the search has stalled."""


@dataclass(frozen=True)
class Wait:
    """The decision to propose nothing for now."""

    pass


@dataclass(frozen=True)
class Propose:
    """The decision to propose `size` samples for the batch with the number `batch`."""

    batch: int
    size: int


@dataclass(frozen=True)
class Finish:
    """The decision that the campaign is finished."""

    reason: str


NextStep = Wait | Propose | Finish


@dataclass(frozen=True)
class Select:
    """The decision to choose samples for one round of expensive tests."""

    round: int
    sizes: dict[str, int]
    """How many samples to choose, by the name of the test."""


def decide(spec: Spec, ledger: Ledger, force: bool | int = False) -> NextStep:
    """The campaign's next step: to wait, to propose a batch of samples, or to finish.

    `force` proposes although results are still awaited. A number is the size of that batch.
    """
    batch = ledger.last_batch
    if batch and (owed := still_owed(spec, ledger)):
        return Propose(batch, owed)
    if unapproved(spec, ledger):
        return Wait()
    pending = ledger.pending(spec)
    if reason := _reason_to_stop(spec, ledger):
        awaited = pending or open_orders(spec, ledger) or tests_due(spec, ledger)
        return Wait() if awaited else Finish(reason)
    size = min(spec.batch_size if isinstance(force, bool) else force, _samples_left(spec, ledger))
    if spec.max_pending:
        fits = len(pending) + size <= spec.max_pending
    else:
        fits = not any(record.sample.batch == batch for record in pending)
    return Propose(batch + 1, size) if fits or force else Wait()


def tests_due(spec: Spec, ledger: Ledger) -> Select | None:
    """The next round of expensive tests, with its number of samples by test. None if none is due.

    Round n is due once as many samples are screened as the batches before n hold. So it does not
    wait for a late sample that others have overtaken. A round is due again if orders were rejected,
    or if remakes need their tests.
    """
    if not spec.tests or (ledger.last_batch and still_owed(spec, ledger)):
        return None
    last = ledger.rounds[-1] if ledger.rounds else None
    screened = len(ledger.asked) - len(ledger.pending(spec))
    batches = sorted(record.sample.batch for record in ledger.asked)
    number = batches[screened] if screened < len(batches) else ledger.last_batch + 1
    anything = any(r.status(spec) == SampleStatus.MEASURED for r in ledger.records.values())
    if anything and number > (last.number if last else 0) and not goal_reached(spec, ledger):
        # Batches that overlap may be screened together, and each still has its round.
        overlapping = (spec.max_pending or 0) // spec.batch_size
        if last:
            overlapping += 1
        number = min(number, max((last.number if last else 1) + 1, number - overlapping))
        return Select(number, {test.name: test.per_batch for test in spec.tests})
    rejected = Counter(
        order.fact.test
        for order in orders(spec, ledger)
        if last
        and order.test
        and order.stage == Stage.REJECTED
        and order.moves[-1].event > last.event
    )
    owed = rejected + Counter({t.name: len(remakes_to_test(spec, ledger, t)) for t in spec.tests})
    return Select(last.number, dict(owed)) if last and owed else None


def state(spec: Spec, ledger: Ledger) -> CampaignState:
    """The state that `status` shows for a campaign that is not on hold."""
    if unapproved(spec, ledger) or unapproved_orders(spec, ledger):
        return CampaignState.AWAITING_APPROVAL
    if isinstance(decide(spec, ledger), Finish):
        return CampaignState.FINISHED
    return CampaignState.WAITING if ledger.last_batch else CampaignState.NEW


def unapproved(spec: Spec, ledger: Ledger) -> list[Record]:
    """The pending samples that await a person's approval."""
    return [r for r in ledger.pending(spec) if r.stage == Stage.PROPOSED] if spec.approval else []


def unapproved_picks(spec: Spec, ledger: Ledger) -> list[Record]:
    """The samples awaiting approval that the optimiser chose, as opposed to a person."""
    proposed = {proposal.event for proposal in ledger.proposals}
    return [record for record in unapproved(spec, ledger) if record.sample.event in proposed]


def news_since_proposal(spec: Spec, ledger: Ledger) -> str:
    """A sentence on the results and spec edits that came after the unapproved batch was proposed.

    It is empty if there are none.
    """
    if not (picks := unapproved_picks(spec, ledger)):
        return ""
    since, news = min(record.sample.event for record in picks), []
    learnt_from = {*spec.results, "status", "composition"}
    revisions: list[Retraction | Confirmation] = [*ledger.retractions, *ledger.confirmations]
    revised = [ledger.measurements[fact.measurement] for fact in revisions if fact.event > since]
    changed = {value.sample for value in revised if value.property in learnt_from}
    measured = {m.sample for m in ledger.live() if m.event > since and m.property in learnt_from}
    if measured - changed:
        news.append(f"new results for {counted(len(measured - changed), 'sample')}")
    if changed:
        news.append(f"corrections to {counted(len(changed), 'sample')}")
    if ledger.specs[-1].event > since:
        news.append("an edit of campaign.toml")
    if not news:
        return ""
    return f"Batch {picks[0].sample.batch} was proposed before {' and '.join(news)}."


def still_owed(spec: Spec, ledger: Ledger) -> int:
    """How many more samples the optimiser must propose for the last batch.

    They replace rejected or withdrawn samples, or fill a batch that so far has only a person's own.
    """
    records = ledger.batch(ledger.last_batch)
    adopted = any(move.lab == NIMO for record in records for move in record.moves)
    if adopted or ledger.was_lost(ledger.last_batch):
        return 0
    proposals = [proposal for proposal in ledger.proposals if proposal.batch == ledger.last_batch]
    sized = proposals and proposals[0].review.get("size_given")
    size = proposals[0].size if sized else spec.batch_size
    # A proposal of which every sample was withdrawn counts as not made.
    withdrawn = Counter(r.sample.event for r in records if r.stage == Stage.WITHDRAWN)
    if withdrawn and (ledger.last_batch > (spec.max_batches or inf) or goal_reached(spec, ledger)):
        return 0
    standing = {r.sample.event for r in records if r.stage != Stage.WITHDRAWN}
    proposals = [
        proposal
        for proposal in proposals
        if proposal.event in standing or not withdrawn[proposal.event]
    ]
    owed = size - sum(record.stage not in (Stage.REJECTED, Stage.WITHDRAWN) for record in records)
    if proposals:
        moves = (move for record in records for move in record.moves)
        owed = sum(m.stage == Stage.REJECTED and m.event > proposals[0].event for m in moves)
        owed += sum(withdrawn[proposal.event] for proposal in proposals)
        owed -= sum(proposal.size for proposal in proposals[1:])
    return max(0, min(owed, _samples_left(spec, ledger)))


def _samples_left(spec: Spec, ledger: Ledger) -> int:
    """How many more samples `max_samples` allows."""
    if spec.stopping.max_samples is None:
        return sys.maxsize
    return spec.stopping.max_samples - sum(
        r.status(spec) != SampleStatus.CANCELLED for r in ledger.asked
    )


def _reason_to_stop(spec: Spec, ledger: Ledger) -> str | None:
    """The stopping rule that is met, in words, or None if the campaign goes on."""
    if spec.max_batches and ledger.last_batch >= spec.max_batches:
        return f"the budget of {counted(spec.max_batches, 'batch')} is spent"
    if _samples_left(spec, ledger) <= 0:
        return f"the budget of {counted(spec.stopping.max_samples or 0, 'sample')} is spent"
    closure = ledger.closure
    changes: list[Fact] = [*ledger.specs[-1:]]
    if closure and "remarks" in closure.review:
        # Candidates were left, which may be worth making once the best alloy's results change.
        changes += [*ledger.retractions[-1:], *islice(reversed(ledger.measurements.values()), 1)]
        changes += ledger.confirmations[-1:]
    if closure and closure.exhausted and all(closure.event > fact.event for fact in changes):
        return closure.reason
    if leader := goal_reached(spec, ledger):
        return f"{leader} reached the goal"
    if (patience := spec.stopping.stall_batches) and _has_stalled(spec, ledger, patience):
        return f"the front grew by less than {STALL:.0%} in {counted(patience, 'batch')}"
    return None


def goal_reached(spec: Spec, ledger: Ledger) -> str | None:
    """The id of a confirmed sample that meets `[stopping] goal`, or None."""
    if not spec.stopping.goal:
        return None
    ranking = ParetoRanking(spec, list(ledger.records.values()))
    reached = ranking.confirmed.copy()
    for column, objective in enumerate(spec.objectives):
        if (goal := spec.stopping.goal.get(objective.name)) is not None:
            reached &= ranking.merits[:, column] >= merit(objective, np.array(goal))
    return ranking.records[int(reached.argmax())].id if reached.any() else None


def _has_stalled(spec: Spec, ledger: Ledger, patience: int) -> bool:
    """Whether the hypervolume has grown by less than `STALL` in the last `patience` batches.

    Where batches overlap, only those whose results are all in are judged.
    """
    progress = ParetoRanking(spec, list(ledger.records.values())).progress(confirmed=True)
    under_way = [record.sample.batch for record in ledger.pending(spec) if spec.max_pending]
    if spec.tests:
        under_way += [order.fact.round - 1 for order in open_orders(spec, ledger)]
        under_way.append(ledger.rounds[-1].number if ledger.rounds else 0)
    horizon = min(under_way, default=sys.maxsize)
    done = [batch for batch in progress if batch < horizon]
    if len(done) <= patience:
        return False
    # A seed batch explores, so it cannot stall.
    searched = {p.batch for p in ledger.proposals if p.method.startswith("policy")}
    judged = [r for r in ledger.asked if done[-patience] <= r.sample.batch < horizon]
    return (
        {*done[-patience:]} <= searched
        and not any(record.withheld for record in judged)
        and all(r.tested(spec) or r.status(spec) == SampleStatus.CANCELLED for r in judged)
        and 0 < max(progress.values()) < (1 + STALL) * progress[done[-1 - patience]]
    )
