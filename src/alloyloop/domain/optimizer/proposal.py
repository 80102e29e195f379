"""The next samples: a pure function of the problem, the training data and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.models.robustness import with_scatter
from alloyloop.domain.optimizer.choice import BatchChoice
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
from alloyloop.domain.record.reasons import ProposalReview, SampleReasons
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.record.stock_use import stock_left
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted

_MIN_KNOWN_AT_START = 8
"""Imported results replace the first seed if they fill a batch, or are this many. By judgement."""
_QUICK_FROM = 150
"""With more results than this, `next_batch` cuts its search short."""
_QUICK_CANDIDATES = 400
"""A short search draws this many candidates from the space, and as many near the front."""
_QUICK_LEADERS = 30
"""A short search looks around this many samples of the front."""


@dataclass(frozen=True)
class Batch:
    """The samples of one proposal, with what the record stores about how they were chosen."""

    samples: list[Sample]
    method: str
    """The seeding strategy or the policy, like "seed: auto" or "policy: auto"."""
    seed: list[int]
    """The seed of the proposal's random generator, from `random_state`."""
    review: ProposalReview


def random_state(campaign_seed: int, batch: int = 1, earlier_proposals: int = 0) -> list[int]:
    """The seed of a proposal's random generator, which differs each time a batch is proposed."""
    return [campaign_seed, batch, earlier_proposals]


def check_methods(spec: Spec) -> None:
    """Refuses an unknown seeding strategy or policy, and the strategy "features" without any."""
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
    """Runs a block with one BLAS thread, so that sums come out the same every time.

    Small matrices are also faster that way.
    """
    with _thread_pools().limit(limits=1):
        yield


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


def needs_seed(models: FittedModels, batch: int) -> bool:
    """Whether results are too few for the models, so that a seeding strategy must choose."""
    fewest = MIN_KNOWN
    if batch <= 1:
        fewest = max(MIN_KNOWN, min(models.spec.batch_size, _MIN_KNOWN_AT_START))
    return models.data.known < fewest


@reproducibly()
def propose(models: FittedModels, ledger: Ledger, order: Propose) -> Batch:
    """The next samples to make, with their ids and the reasons for each.

    There are fewer than were ordered, or none, if no other candidate is left that could gain.
    """
    spec, data = models.spec, models.data
    earlier = sum(proposal.batch == order.batch for proposal in ledger.proposals)
    seed = random_state(spec.seed, order.batch, earlier)
    rng = np.random.default_rng(seed)
    seeding = needs_seed(models, order.batch)
    models = models if seeding else with_scatter(models)
    on_hand = MeltSupply.of(spec, ledger, order.batch) if spec.melts else None
    choose: Chooser = _choose
    if spec.space.stock:
        grams_left = np.maximum(stock_left(spec, ledger, order.batch), 0)
        choose = partial(within_stock, _choose, grams_left)
    places, choice, supply = choose(models, on_hand, order.size, seeding, rng)
    if any(variable.per_batch for variable in spec.process):
        booked = _booked(models, ledger, order.batch)
        runs = furnace_runs(choice, booked, places.candidates.join(places.named), order.size)
        places, choice, supply = choose(models.within(runs), on_hand, order.size, seeding, rng)
    named, incumbent = places.named, unmade_incumbent(models).take(slice(len(places.named)))
    review: ProposalReview = {"known": len(data.made), "pending": len(data.pending)}
    method = f"seed: {spec.seeding.strategy}" if seeding else f"policy: {spec.optimizer.policy}"
    chosen = named.join(choice.picks)
    alloys = [chosen.candidate(row) for row in range(len(chosen))]
    # As they are recorded, so that `predict` gives the same answers later.
    picks = Candidates.of(spec, alloys)
    cuts = supply.cuts(picks, new_melt_ids(spec, ledger, order.batch)) if supply else []
    melts = [cut.melt for cut in cuts]
    made, of_melts = as_made(ledger, picks, melts), models.of_melt(melts)
    predictions = expectations(of_melts, made, with_properties=not seeding)
    reasons: list[SampleReasons] = [{**prediction} for prediction in predictions]
    for row, reason in enumerate(reasons):
        if row < len(incumbent):
            reason["method"] = "the incumbent"
        elif row < len(named):
            reason["method"] = "named in [seeding] include"
        else:
            reason["method"] = method
            if choice.acquisition is not None:
                reason["acquisition"] = float(choice.acquisition[row - len(named)])
    if not seeding:
        for reason, standing in zip(reasons, pick_reasons(models, picks, made, melts), strict=True):
            reason.update({**standing})
    if not seeding and (predicted_chances := prospects(models, ledger, picks, melts)):
        chances, review["prospect"] = predicted_chances
        for reason, chance in zip(reasons, chances.tolist(), strict=True):
            reason["front_chance"] = chance
    warnings = [places.warning] if places.warning else []
    if seeding and (doubts := [reason["outside"][0] for reason in reasons if "outside" in reason]):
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
    return Batch(samples, method, seed, review)


def next_batch(models: FittedModels, ledger: Ledger) -> tuple[Candidates, list[str]]:
    """The alloys that would be proposed now, and under [melts] the id of each one's melt.

    It serves reports, so with over `_QUICK_FROM` results it searches fewer candidates, unless the
    spec has melts or a stock.
    """
    spec, order = models.spec, Propose(ledger.last_batch + 1, models.spec.batch_size)
    if models.data.known > _QUICK_FROM and not (spec.melts or spec.space.stock):
        rng = np.random.default_rng(0)
        leaders = models.data.made.take(models.data.ranking.whole_front[:_QUICK_LEADERS])
        near = models.space.neighbours(leaders, rng) if len(leaders) else leaders
        offered = models.untried(
            near.sample(_QUICK_CANDIDATES, rng).join(models.survey.sample(_QUICK_CANDIDATES, rng))
        )
        offered = offered.distinct()
        if len(offered) >= order.size:
            return kriging_believer(models, offered, order.size, rng, climbs=False).picks, []
    samples = propose(models, ledger, order).samples
    melts = [sample.melt for sample in samples if sample.melt]
    return Candidates.of(spec, [sample.candidate for sample in samples]), melts


def _booked(models: FittedModels, ledger: Ledger, batch: int) -> Candidates:
    """The alloys whose furnace settings new picks must share: those already in this batch.

    An incumbent that is still to be made is among them, if its shared settings may be proposed.
    """
    spec = models.spec
    alloys = [
        record.sample.candidate
        for record in ledger.batch(batch)
        if record.status(spec) != SampleStatus.CANCELLED
    ]
    booked = Candidates.of(spec, alloys)
    # The incumbent shares its run, unless nothing else may have its settings.
    treatment = spec.incumbent_alloy.treatment if spec.incumbent_alloy else {}
    shared = [v for v in spec.process if v.per_batch and v.name in treatment]
    if all(treatment[variable.name] in variable.proposable for variable in shared):
        return booked.join(unmade_incumbent(models))
    return booked


def _choose(
    models: FittedModels,
    supply: MeltSupply | None,
    size: int,
    seeding: bool,
    rng: np.random.Generator,
) -> Chosen:
    """A batch's `OpenPlaces`, the candidates picked for them, and the melts used (or None).

    With `seeding` the seeding strategy picks them, and otherwise the policy does.
    """
    if supply:
        return planned_coupons(models, supply, size, seeding, rng)
    places = OpenPlaces.of(models, untried_candidates(models, size, rng), size)
    spec, untried = models.spec, places.candidates
    if not places.size:
        return places, BatchChoice(untried.take([])), None
    if seeding:
        rows = STRATEGIES[spec.seeding.strategy](places.seed_request(models), rng)
        return places, BatchChoice(untried.take(rows)), None
    models.fit()
    policy = POLICIES[spec.optimizer.policy]
    return places, policy(models.beside(places.named), untried, places.size, rng), None
