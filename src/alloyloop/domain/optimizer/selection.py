"""Which samples get the expensive tests: a pure function of the problem and the record.

A sample's worth is what its answer is expected to add to the front of measured alloys. As in a
batch, each pick and each test under way then counts as answered at its prediction.
"""

from dataclasses import dataclass, replace

import numpy as np

from alloyloop.domain.arrays import Bools, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import CERTAIN
from alloyloop.domain.optimizer.conditional_variance import ConditionalVariance
from alloyloop.domain.optimizer.expectations import sample_expectations
from alloyloop.domain.optimizer.front import AlloyForecasts, Front
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.facts import OrderedTest
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Select
from alloyloop.domain.record.orders import orders, remakes_to_test, worth_testing
from alloyloop.domain.record.reasons import OrderReasons, RoundReview
from alloyloop.domain.spec.expensive_tests import ExpensiveTest

_SHORTLIST = 300
"""The joint posterior is formed over this many of the best samples."""
_RUNNERS_UP = 5
"""How many samples that just missed each test are recorded, for `status`."""


@dataclass(frozen=True)
class Selection:
    """One round of orders for expensive tests, with what the record stores about the choice."""

    orders: list[OrderedTest]
    review: RoundReview


@reproducibly()
def select(models: FittedModels, ledger: Ledger, due: Select) -> Selection:
    """The orders for the expensive tests that are `due`, on the samples expected to gain most.

    Remakes and confirmation heats that need a test come before all other samples.
    """
    spec, records, allowed = models.spec, models.data.ranking.records, models.data.ranking.allowed
    new_orders: list[OrderedTest] = []
    promising = {}
    for name, size in due.sizes.items():
        test = spec.test(name)
        asked = {order.record.id for order in orders(spec, ledger) if order.test == test}
        remakes = {record.id for record in remakes_to_test(spec, ledger, test)}
        rows = [
            row
            for row, record in enumerate(records)
            if record.id not in asked
            and worth_testing(spec, test, record)
            # A person asked for each remake, and the round is not complete without its test.
            and (allowed[row] or record.id in remakes)
        ]
        if not rows:
            continue
        is_remake = np.array([records[row].id in remakes for row in rows])
        picks, gains = _ranked(models, test, np.array(rows), is_remake, size + _RUNNERS_UP)
        for rank, (row, gain, prediction) in enumerate(
            zip(picks, gains, sample_expectations(models, picks), strict=True)
        ):
            if rank < size:
                cause = "for its expected gain"
                if records[row].sample.is_confirmation:
                    cause = "to confirm a window"
                elif records[row].id in remakes:
                    is_incumbent = row in models.data.ranking.incumbent_rows
                    cause = "as the incumbent" if is_incumbent else "to confirm its original"
                reasons: OrderReasons = {
                    "method": f"chosen {cause}",
                    "acquisition": gain,
                    **prediction,
                }
                number = len(ledger.orders) + len(new_orders) + 1
                new_orders.append(OrderedTest(number, records[row].id, name, due.round, reasons))
            else:
                promising[records[row].id] = prediction["predictions"]
    return Selection(new_orders, {"promising": promising})


def _ranked(
    models: FittedModels, test: ExpensiveTest, rows: Ints, first: Bools, most: int
) -> tuple[Ints, list[float]]:
    """Up to `most` of the sample indices `rows`, in the order to test them, and the gain of each.

    A gain is the expected hypervolume improvement, as a share of the present hypervolume. The
    samples that `first` marks go before all others.
    """
    predicted = _sample_forecasts(models, rows)
    front = Front(models, predicted.forecasts)
    under_way = np.unique([n for name in test.measures for n in models.data.under_test[name]])
    under_way = under_way.astype(int)
    if len(allowed := under_way[models.data.ranking.allowed[under_way]]):
        front.believe(_sample_forecasts(models, allowed))
    best = np.lexsort([-front.log_gain(predicted), ~first])
    best = best[: max(_SHORTLIST, most)]
    rows, predicted = rows[best], predicted.take(best)
    forecasts = predicted.forecasts
    variances = {
        name: ConditionalVariance(
            model.joint_of_samples(np.append(rows, under_way)),
            model.noise - model.melt_noise,
            len(rows),
        )
        for name, model in models.objective_and_limit_models.items()
        if name in test.measures
    }
    picks: list[int] = []
    gains = []
    for _ in range(min(most, len(rows))):
        for name, variance in variances.items():
            # What a sample does not share with its neighbours, only its own test can tell.
            model = models.objective_and_limit_models[name]
            deviation = np.hypot(variance.deviation, np.sqrt(model.noise - model.melt_noise))
            lacking = np.isnan(models.data.readings[name].means[rows])
            forecasts[name] = replace(
                forecasts[name], deviation=np.where(lacking, deviation, CERTAIN)
            )
        forecasts |= models.derived(models.data.made.take(rows), forecasts)
        scores = front.log_gain(predicted)
        scores[picks] = -np.inf
        # The rows that must go first were sorted to the top.
        pick = len(picks) if len(picks) < first.sum() else int(scores.argmax())
        picks.append(pick)
        gains.append(float(np.exp(scores[pick]) / (front.volume or 1)))
        front.believe(predicted.take([pick]))
        for variance in variances.values():
            variance.observe(pick)
    return rows[picks], gains


def _sample_forecasts(models: FittedModels, rows: Ints) -> AlloyForecasts:
    """The forecasts for the samples `models.data.made[rows]`, with measured values as certain."""
    data, forecasts = models.data, models.forecasts_of_samples(rows)
    for name in models.objective_and_limit_models:
        forecasts[name] = forecasts[name].given(data.readings[name].means[rows])
    forecasts |= models.derived(data.made.take(rows), forecasts)
    return AlloyForecasts(
        forecasts, np.log(np.maximum(models.probability_of_samples(rows), 1e-300))
    )
