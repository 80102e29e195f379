"""The next samples: a pure function of the problem, the training data and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, TypedDict

import numpy as np
from threadpoolctl import ThreadpoolController

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.models.robustness import with_scatter
from alloyloop.domain.models.summaries import ClassifierSummary, Prospect
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.optimizer.expectations import expectations
from alloyloop.domain.optimizer.furnace_runs import furnace_runs
from alloyloop.domain.optimizer.included import unmade_incumbent
from alloyloop.domain.optimizer.kriging_believer import kriging_believer
from alloyloop.domain.optimizer.melts.plan import planned_coupons
from alloyloop.domain.optimizer.melts.supply import MeltSupply, as_coupons, as_made
from alloyloop.domain.optimizer.pick_reasons import pick_reasons
from alloyloop.domain.optimizer.places import OpenPlaces, untried_candidates
from alloyloop.domain.optimizer.policies import POLICIES
from alloyloop.domain.optimizer.prospect import prospects
from alloyloop.domain.optimizer.remarks import drift_remarks, no_gain_remarks
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.stock import Chooser, Chosen, within_stock
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose
from alloyloop.domain.record.melts import new_melt_ids
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.record.stock_use import stock_left
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted

_MIN_KNOWN_AT_START = 8
"""Imported results replace the first seed if they fill a batch, or are this many. By judgement."""
_QUICK_FROM, _QUICK, _QUICK_LEADERS = 150, 400, 30
"""From this many results on, so many candidates are drawn from the space, and as many from
around so many leaders."""


class Review(TypedDict, total=False):
    """What is recorded with a proposal besides its samples."""

    known: int
    pending: int
    warning: str
    remarks: list[str]
    """What the models noticed: a drift, or that no pick can gain."""
    gain: float | None
    """The batch's summed EHVI, as a share of the hypervolume so far."""
    prospect: Prospect
    classifier: ClassifierSummary


@dataclass(frozen=True)
class Batch:
    samples: list[Sample]
    method: str
    seed: list[int]
    review: dict[str, Any]
    """The keys of `Review`, in the form that the record stores."""


def random_state(campaign_seed: int, batch: int = 1, earlier_proposals: int = 0) -> list[int]:
    """What seeds a proposal's generator. A batch that is proposed again gets other draws."""
    return [campaign_seed, batch, earlier_proposals]


def check_methods(spec: Spec) -> None:
    for key, name, known in (
        ("seeding.strategy", spec.seeding.strategy, list(STRATEGIES)),
        ("optimizer.policy", spec.optimizer.policy, list(POLICIES)),
    ):
        if name not in known:
            raise Refusal(f'{key}: "{name}" is not known.{nearest(name, known)}')
    if spec.seeding.strategy == "features" and not spec.seeding.features:
        raise Refusal('seeding: strategy = "features" needs features, like { vec = 1.0 }.')


@contextmanager
def reproducibly() -> Iterator[None]:
    """One BLAS thread: sums then come out the same every time, and small matrices are faster."""
    with _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def needs_seed(models: FittedModels, batch: int) -> bool:
    fewest = (
        MIN_KNOWN if batch > 1 else max(MIN_KNOWN, min(models.spec.batch_size, _MIN_KNOWN_AT_START))
    )
    return models.data.known < fewest


@reproducibly()
def propose(models: FittedModels, ledger: Ledger, order: Propose) -> Batch:
    """Fewer samples than ordered, or none, means that no other is left that could gain."""
    spec, data = models.spec, models.data
    earlier = sum(p.batch == order.batch for p in ledger.proposals)
    seed = random_state(spec.seed, order.batch, earlier)
    rng = np.random.default_rng(seed)
    seeding = needs_seed(models, order.batch)
    models = models if seeding else with_scatter(models)
    on_hand = MeltSupply.of(spec, ledger, order.batch) if spec.melts else None
    choose: Chooser = _chosen
    if spec.space.stock:
        choose = partial(
            within_stock, _chosen, np.maximum(stock_left(spec, ledger, order.batch), 0)
        )
    places, choice, supply = choose(models, on_hand, order.size, seeding, rng)
    if any(variable.per_batch for variable in spec.process):
        earlier_ones = (
            r for r in ledger.batch(order.batch) if r.status(spec) != SampleStatus.CANCELLED
        )
        booked = Candidates.of(spec, [record.sample.candidate for record in earlier_ones])
        # The incumbent shares its run, unless nothing else may have its settings.
        own = spec.incumbent_alloy.treatment if spec.incumbent_alloy else {}
        if all(own[v.name] in v.proposable for v in spec.process if v.per_batch and v.name in own):
            booked = booked.join(unmade_incumbent(models))
        runs = furnace_runs(choice, booked, places.candidates.join(places.named), order.size)
        places, choice, supply = choose(models.within(runs), on_hand, order.size, seeding, rng)
    named, incumbent = places.named, unmade_incumbent(models).take(slice(len(places.named)))
    review: Review = {"known": len(data.made), "pending": len(data.pending)}
    method = f"seed: {spec.seeding.strategy}" if seeding else f"policy: {spec.optimizer.policy}"
    chosen = named.join(choice.picks)
    alloys = [chosen.candidate(row) for row in range(len(chosen))]
    # As they are recorded, so that `predict` gives the same answers later.
    picks = Candidates.of(spec, alloys)
    cuts = supply.cuts(picks, new_melt_ids(spec, ledger, order.batch)) if supply else []
    melts = [cut.melt for cut in cuts]
    made, of_melts = as_made(ledger, picks, melts), models.of_melt(melts)
    reasons: list[dict[str, Any]] = [{**one} for one in expectations(of_melts, made, not seeding)]
    for row, reason in enumerate(reasons):
        reason["method"] = method if row >= len(named) else "named in [seeding] include"
        if row < len(incumbent):
            reason["method"] = "the incumbent"
        if choice.acquisition is not None and row >= len(named):
            reason["acquisition"] = float(choice.acquisition[row - len(named)])
    if not seeding:
        for reason, standing in zip(reasons, pick_reasons(models, picks, made, melts), strict=True):
            reason.update(standing)
    if not seeding and (foreseen := prospects(models, ledger, picks, melts)):
        chances, review["prospect"] = foreseen
        for reason, chance in zip(reasons, chances.tolist(), strict=True):
            reason["front_chance"] = chance
    warnings = list(filter(None, [places.warning]))
    if seeding and (doubts := [one["outside"][0] for one in reasons if "outside" in one]):
        warnings.append(
            f"The phase prior is unsure of {counted(len(doubts), 'alloy')}: {doubts[0]}."
        )
    if warnings:
        review["warning"] = " ".join(warnings)
    if not seeding and places.size:
        remarks = [words for name in spec.measured for words in drift_remarks(models, name)]
        if remarks := remarks + no_gain_remarks(models, picks):
            review["remarks"] = remarks
    review["gain"] = choice.gain
    if models.classifier:
        review["classifier"] = models.classifier.summary()
    samples = [
        Sample("", order.batch, alloy.composition, alloy.treatment, spec.awaited, reason)
        for alloy, reason in zip(alloys, reasons, strict=True)
    ]
    ids = ledger.new_ids(spec, order.batch)
    samples = as_coupons(samples, cuts) if cuts else samples
    samples = [replace(sample, id=name) for sample, name in zip(samples, ids, strict=False)]
    return Batch(samples, method, seed, dict(review))


def next_batch(models: FittedModels, ledger: Ledger) -> tuple[Candidates, list[str]]:
    """What would be proposed now, and under [melts] the melt of each pick.

    After a long history the search is cut short, for the report.
    """
    spec, order = models.spec, Propose(ledger.last_batch + 1, models.spec.batch_size)
    if models.data.known > _QUICK_FROM and not (spec.melts or spec.space.stock):
        rng = np.random.default_rng(0)
        leaders = models.data.made.take(models.data.ranking.whole_front[:_QUICK_LEADERS])
        near = models.space.neighbours(leaders, rng) if len(leaders) else leaders
        some = models.untried(near.sample(_QUICK, rng).join(models.survey.sample(_QUICK, rng)))
        if len(some := some.distinct()) >= order.size:
            return kriging_believer(models, some, order.size, rng, climbs=False).picks, []
    samples = propose(models, ledger, order).samples
    melts = [sample.melt for sample in samples if sample.melt]
    return Candidates.of(spec, [sample.candidate for sample in samples]), melts


def _chosen(
    models: FittedModels,
    supply: MeltSupply | None,
    size: int,
    seeding: bool,
    rng: np.random.Generator,
) -> Chosen:
    if supply:
        return planned_coupons(models, supply, size, seeding, rng)
    places = OpenPlaces.of(models, untried_candidates(models, size, rng), size)
    spec, untried = models.spec, places.candidates
    if not places.size:
        return places, Choice(untried.take([])), None
    if seeding:
        rows = STRATEGIES[spec.seeding.strategy](places.seed_request(models), rng)
        return places, Choice(untried.take(rows)), None
    models.fit()
    policy = POLICIES[spec.optimizer.policy]
    return places, policy(models.beside(places.named), untried, places.size, rng), None
