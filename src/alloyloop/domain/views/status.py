"""Where a campaign stands, from what is recorded alone: no model is fitted."""

from copy import deepcopy
from itertools import pairwise

import numpy as np

from alloyloop.domain.numerics.scores import log_loss
from alloyloop.domain.record.facts import Closure, Proposal, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.lifecycle import STALL, Finish, Propose, decide, state, tests_due
from alloyloop.domain.record.melt_orders import CouponOrder, as_ordered, is_to_be_weighed
from alloyloop.domain.record.orders import open_orders
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.reasons import ProposalReview
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.record.summaries import Prospect
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Limit, Objective
from alloyloop.domain.text import counted, expected_count
from alloyloop.domain.views.best_alloys import best_alloy, left_out
from alloyloop.domain.views.flags import flags
from alloyloop.domain.views.funnel import lost_orders, order_summary, promising
from alloyloop.domain.views.incumbent import incumbent_summary
from alloyloop.domain.views.melt_stock import melt_flags, stock
from alloyloop.domain.views.outlook import forecast_record, outlook
from alloyloop.domain.views.status_fields import (
    AwaitedSample,
    IntervalCoverage,
    PhaseForecasts,
    RecordedStatus,
    StatedLimit,
    StatedObjective,
)
from alloyloop.domain.views.weigh_out import weighing_remarks
from alloyloop.domain.views.why import why


def summarise(spec: Spec, ledger: Ledger) -> RecordedStatus:
    """The part of a campaign's status that needs only its spec and ledger, and no fitted model."""
    records = ledger.in_order()
    statuses = [record.status(spec) for record in records]
    ranking, decision = ParetoRanking(spec, records), decide(spec, ledger)
    pending = [
        record
        for record, status in zip(records, statuses, strict=True)
        if status == SampleStatus.PENDING
    ]
    review, progress = _latest_review(ledger), ranking.progress()
    prospect = review.get("prospect")
    outdated = _outdated_forecast(ranking, prospect)
    gain = None if outdated else _calibrated_gain(review.get("gain"), ledger, ranking)
    phases, coverage = phase_forecasts(spec, records), interval_coverage(spec, records)
    ordered = list(zip(pending, as_ordered(spec, ledger, pending), strict=True))
    unmade = [
        sample
        for record, sample in ordered
        if not any(record.values.get(name) for name in spec.awaited)
    ]
    too_small, unweighable = weighing_remarks(spec, unmade if spec.lab.kind == "folder" else [])
    summary: RecordedStatus = {
        "name": spec.name,
        "lab": spec.lab.kind,
        "unit": spec.space.shown_unit,
        "treatment_units": spec.treatment_units,
        "simulated": spec.simulated,
        "state": state(spec, ledger),
        "ready": isinstance(decision, Propose) or bool(tests_due(spec, ledger)),
        "finished_because": decision.reason if isinstance(decision, Finish) else None,
        "batches": ledger.last_batch,
        "max_batches": spec.max_batches,
        "pending": statuses.count(SampleStatus.PENDING),
        "measured": statuses.count(SampleStatus.MEASURED) - _counted_by_points(spec, records),
        "failed": statuses.count(SampleStatus.FAILED),
        "cancelled": statuses.count(SampleStatus.CANCELLED),
        "objectives": [_objective(objective) for objective in spec.objectives],
        "limits": [_limit(limit, spec.described(limit.name).title) for limit in spec.limits],
        "wanted_phases": list(spec.feasibility.phases) if spec.feasibility else [],
        "awaited": [_awaited(spec, ledger, record, sample) for record, sample in ordered],
        "to_test": [order_summary(spec, order) for order in open_orders(spec, ledger)],
        "best": [best_alloy(ranking, row) for row in ranking.front],
        "left_out": left_out(ranking),
        "promising": promising(ledger, ranking),
        "hypervolume": [{"batch": n, "value": v} for n, v in progress.items()],
        "expected_gain": gain,
        "outlook": outdated or _outlook(spec, ledger, prospect, isinstance(decision, Finish)),
        "phase_forecasts": phases,
        "interval_coverage": coverage,
        "track_record": _track_record(spec, phases, coverage) + forecast_record(spec, ledger),
        "flags": [*flags(ledger, ranking, statuses, review), *melt_flags(spec, ledger), *too_small],
        "problems": [
            *filter(None, [*ledger.notices.values(), review.get("warning")]),
            *(
                _lost_sample_problem(record, sample)
                for record, sample in ordered
                if record.stage == Stage.LOST
            ),
            *lost_orders(spec, ledger),
            *unweighable,
        ],
    }
    if incumbent := incumbent_summary(ranking):
        summary["incumbent"] = incumbent
    if spec.melts:
        summary["melts"] = stock(spec, ledger)
    return summary


def _counted_by_points(spec: Spec, records: list[Record]) -> int:
    """How many records with the status "measured" to leave out of the count of measured samples.

    These are libraries, whose points are counted instead, and points that have only an analysis.
    """
    libraries = [record for record in records if record.points and record.is_library]
    bare = (
        point for library in libraries for point in library.points if not point.has_results(spec)
    )
    return sum(record.status(spec) == SampleStatus.MEASURED for record in (*libraries, *bare))


def _objective(objective: Objective) -> StatedObjective:
    stated: StatedObjective = {
        "name": objective.name,
        "goal": objective.goal,
        "title": objective.title,
    }
    if objective.weight:
        stated["weight"] = objective.weight
    if objective.levels:
        stated["levels"] = dict(zip(objective.level_names, objective.scores, strict=True))
    return stated


def _limit(limit: Limit, title: str) -> StatedLimit:
    stated: StatedLimit = {"name": limit.name, "title": title, "min": limit.min, "max": limit.max}
    if limit.levels:
        stated["levels"] = dict(zip(limit.level_names, limit.scores, strict=True))
    return stated


def _latest_review(ledger: Ledger) -> ProposalReview:
    """What the models expected at their last fit, as stored with the last proposal or closure.

    A closure is the event that ends the campaign. The result is empty if there is neither.
    """
    last: list[Proposal | Closure] = [*ledger.proposals[-1:], *filter(None, [ledger.closure])]
    return max(last, key=lambda fact: fact.event).review if last else {}


def phase_forecasts(spec: Spec, records: list[Record]) -> PhaseForecasts | None:
    """The scores of the phase probabilities that were recorded before the labels were known.

    None if no sample has both a probability and a label.
    """
    records = [record for record in records if "probability" in record.sample.reasons]
    pairs = [(r.sample.reasons.get("probability"), r.has_wanted_phase(spec)) for r in records]
    scored = np.array([pair for pair in pairs if None not in pair], dtype=float)
    if not len(scored):
        return None
    chance, label = scored.T
    # The baseline is the share of wanted phases in earlier batches, by Laplace's rule.
    batches = np.array(
        [r.sample.batch for r, pair in zip(records, pairs, strict=True) if None not in pair]
    )
    earlier = batches[None] < batches[:, None]
    base = (earlier @ label + 1) / (earlier.sum(axis=1) + 2)

    return {
        "samples": len(label),
        "expected": float(chance.sum()),
        "wanted": int(label.sum()),
        "log_loss": log_loss(chance, label),
        "base_rate_log_loss": log_loss(base, label),
    }


def interval_coverage(spec: Spec, records: list[Record]) -> IntervalCoverage | None:
    """How many exact values fell in their predicted 90% intervals. None if there are none."""
    hits = [
        prediction["low"] <= value <= prediction["high"]
        for record in records
        for name, prediction in record.sample.reasons.get("predictions", {}).items()
        if name in spec.measured and (value := record.mean(name)) is not None
        if not (spec.measured[name].levels or record.bound(name))
    ]
    return {"values": len(hits), "inside": sum(hits)} if hits else None


def _track_record(
    spec: Spec, phases: PhaseForecasts | None, coverage: IntervalCoverage | None
) -> list[str]:
    """Sentences that compare past predictions of phases and properties with the results."""
    lines = []
    if phases:
        outcome = "had the wanted phase" if spec.feasibility else "could be made"
        lines.append(
            f"{phases['wanted']} of {counted(phases['samples'], 'sample')} {outcome}. "
            f"The models expected {expected_count(phases['expected'])}."
        )
    if coverage:
        lines.append(
            f"{coverage['inside']} of {coverage['values']} values fell in their 90% intervals."
        )
    return lines


def _calibrated_gain(gain: float | None, ledger: Ledger, ranking: ParetoRanking) -> float | None:
    """The expected hypervolume gain, lowered if the last two batches gained less than expected.

    Only the samples that have been tested count towards what was expected of a batch.
    """
    spec, expected = ranking.spec, {}
    for proposal in ledger.proposals[::-1]:
        batch = [record for record in ledger.asked if record.sample.event == proposal.event]
        weights = [record.sample.reasons.get("acquisition") or 0 for record in batch]
        tested = sum(w for w, record in zip(weights, batch, strict=True) if record.tested(spec))
        expected[proposal.batch] = (proposal.review.get("gain") or 0) * tested / (sum(weights) or 1)
    progress = ranking.progress(confirmed=True) if gain and any(expected.values()) else {}
    pairs = [
        (after / before - 1, expected[batch])
        for (_, before), (batch, after) in pairwise(progress.items())
        if before and expected.get(batch)
    ][-2:]
    reached = STALL + sum(realised for realised, _ in pairs)
    predicted = STALL + sum(forecast for _, forecast in pairs)
    return gain and gain * min(1, reached / predicted)


def _outdated_forecast(ranking: ParetoRanking, prospect: Prospect | None) -> str | None:
    """A message if the alloy that the stored forecast aims to beat is now excluded; else None."""
    if not prospect:
        return None
    for excluded in ranking.excluded.values():
        for record in (ranking.records[row] for row in np.flatnonzero(excluded).tolist()):
            if record.id == prospect["leader"]:
                return (
                    f"The last forecast was about beating {record.short_name}, which is now left "
                    "out. `insights` makes a new one."
                )
    return None


def _outlook(spec: Spec, ledger: Ledger, prospect: Prospect | None, finished: bool) -> str | None:
    """The recorded forecast in words, or None if there is none."""
    closed = finished and ledger.closure
    subject = "Another batch has" if closed else f"Batch {ledger.last_batch} was given"
    return outlook(spec, ledger, prospect, subject) if prospect else None


def _awaited(spec: Spec, ledger: Ledger, record: Record, sample: Sample) -> AwaitedSample:
    """A pending sample as `status` shows it. `sample` is the order that the lab gets for it."""
    awaited: AwaitedSample = {
        "sample_id": record.id,
        "alloy": spec.space.label(record.sample.candidate),
        "formula": spec.space.formula(record.sample.composition),
        "treatment": dict(record.sample.treatment),
        "missing": record.missing(spec),
        "stage": record.stage,
        "partly_measured": any(map(record.values.get, spec.awaited)),
        "predictions": deepcopy(record.sample.reasons.get("predictions")),
        "probability": record.sample.reasons.get("probability"),
        "why": why(spec, ledger, record.sample),
    }
    if isinstance(sample, CouponOrder):
        awaited["melt_id"], awaited["new_melt"] = sample.melt, is_to_be_weighed(sample)
    return awaited


def _lost_sample_problem(record: Record, sample: Sample) -> str:
    """The message about a sample that the lab has lost track of."""
    problem = (
        f"{record.id}: its fate is unknown ({record.moves[-1].detail}). Look in the lab, then drop "
        "its results in the inbox, or use `remake` or `cancel`."
    )
    if isinstance(sample, CouponOrder) and is_to_be_weighed(sample):
        problem += (
            f" It was to cast {sample.melt}, which is not asked for again. If there is no such "
            "ingot, cancel its other coupons too."
        )
    return problem
