"""The next samples: a pure function of the plan, the evidence and a seed."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.optimizer.policies import POLICIES
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import counted

INTERVAL = 1.6448536269514722
"""Standard deviations each side of a 90% interval."""
MIN_KNOWN = 3
_SEARCHES = 10


@dataclass(frozen=True)
class Batch:
    samples: list[Sample]
    method: str
    seed: list[int]
    review: dict[str, Any]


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
    fewest = MIN_KNOWN if batch > 1 else max(MIN_KNOWN, min(models.spec.batch_size, 8))
    return models.data.known < fewest


@reproducibly()
def propose(models: FittedModels, ledger: Ledger, order: Propose) -> Batch:
    """Fewer samples than ordered, or none, means that the space is used up."""
    spec, data = models.spec, models.data
    seed = [spec.seed, order.batch, sum(p.batch == order.batch for p in ledger.proposals)]
    rng = np.random.default_rng(seed)
    review: dict[str, Any] = {"known": len(data.made), "pending": len(data.pending)}
    named = named_alloys(models, order.size)
    untried = _untried(models, order.size, rng).without(named)
    size = min(order.size - len(named), len(untried))
    untried = likely_enough(models, untried, size, review)
    seeding = needs_seed(models, order.batch)
    method = f"seed: {spec.seeding.strategy}" if seeding else f"policy: {spec.optimizer.policy}"
    if not size:
        choice = Choice(untried.take([]))
    elif seeding:
        request = seed_request(models, untried, data.tried.join(named), size)
        choice = Choice(untried.take(STRATEGIES[spec.seeding.strategy](request, rng)))
    else:
        choice = POLICIES[spec.optimizer.policy](models, untried, size, rng)
    picks = named.join(choice.picks)
    reasons = expectations(models, picks, with_properties=not seeding)
    for row, reason in enumerate(reasons):
        reason["method"] = method if row >= len(named) else "named in [seeding] include"
        if choice.acquisition is not None and row >= len(named):
            reason["acquisition"] = float(choice.acquisition[row - len(named)])
    review["gain"] = choice.gain
    if models.classifier:
        review["classifier"] = models.classifier.summary()
    alloys = (picks.candidate(row) for row in range(len(picks)))
    samples = [
        Sample(name, order.batch, alloy.composition, alloy.treatment, spec.awaited, reason)
        for alloy, reason, name in zip(
            alloys, reasons, ledger.new_ids(spec, order.batch), strict=False
        )
    ]
    return Batch(samples, method, seed, review)


def _untried(models: FittedModels, size: int, rng: np.random.Generator) -> Candidates:
    """A sample of a narrow space can hold too few, although the space is not used up."""
    space, data = models.problem.space, models.data
    found = space.candidates(rng)
    for _ in range(_SEARCHES):
        if len(untried := data.untried(found)) >= size or space.listable:
            break
        found = found.join(space.candidates(rng), space.around(found, rng)).distinct()
    return untried


def expectations(
    models: FittedModels, alloys: Candidates, with_properties: bool = True
) -> list[dict[str, Any]]:
    """For each alloy: predictions with 90% intervals, and its phase probability."""
    found: list[dict[str, Any]] = [{"predictions": {}} for _ in range(len(alloys))]
    forecasts = models.forecasts(alloys, measured=True) if with_properties else {}
    for name, forecast in forecasts.items():
        measured = name in models.spec.measured
        if measured and not models.data.readings[name].counts.any():
            continue
        ends = [forecast.quantile(z * INTERVAL * measured).tolist() for z in (0, -1, 1)]
        for one, values in zip(found, zip(*ends, strict=True), strict=True):
            one["predictions"][name] = dict(zip(("value", "low", "high"), values, strict=True))
    if models.classifier:
        for one, chance, row in zip(
            found, models.probability(alloys), alloys.descriptors, strict=True
        ):
            one["probability"] = float(chance)
            pairs = zip(DESCRIPTORS, row.tolist(), strict=True)
            one["descriptors"] = {name: float(f"{x:.6g}") for name, x in pairs if np.isfinite(x)}
    return found


def named_alloys(models: FittedModels, most: int) -> Candidates:
    spec, space, tried = models.spec, models.problem.space, models.data.tried
    treatment = {variable.name: variable.proposable[0] for variable in spec.process}
    named = [Candidate(spec.space.alloy(formula), treatment) for formula in spec.seeding.include]
    alloys = Candidates.of(spec, named).distinct()
    alloys = alloys.take(np.flatnonzero(alloys.positions_in(tried.untreated()) < 0)[:most])
    return space.as_listed(alloys).without(tried) if isinstance(space, Pool) else alloys


def likely_enough(
    models: FittedModels, untried: Candidates, size: int, review: dict[str, Any]
) -> Candidates:
    rules = models.spec.feasibility
    if not (rules and rules.min_probability and models.classifier):
        return untried
    chance = models.probability(untried)
    passing = int((chance >= rules.min_probability).sum())
    if passing < size:
        review["warning"] = (
            f"min_probability = {rules.min_probability:g} leaves {counted(passing, 'candidate')}, "
            f"too few for a batch of {size}, so the likeliest of the rest fill it."
        )
    return untried.take(np.sort(np.argsort(-chance, kind="stable")[: max(passing, size)]))


def seed_request(
    models: FittedModels, untried: Candidates, taken: Candidates, size: int
) -> SeedRequest:
    chance = models.probability(untried) if models.classifier else None
    return SeedRequest(untried, taken, size, models.spec.seeding, models.problem.feature, chance)
