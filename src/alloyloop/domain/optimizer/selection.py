"""Which samples get the dear tests: a pure function of the problem and the record.

A sample's worth is what its answer is expected to add to the front of measured alloys. As in a
batch, each pick and each test under way then counts as answered at its prediction.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alloyloop.domain.arrays import Bools, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import CERTAIN
from alloyloop.domain.optimizer.conditional_variance import ConditionalVariance
from alloyloop.domain.optimizer.expectations import sample_expectations
from alloyloop.domain.optimizer.front import Front, Outlook
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.facts import OrderedTest
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Select
from alloyloop.domain.record.orders import orders, remakes_to_test, worth_testing
from alloyloop.domain.spec.funnel import DearTest

_SHORTLIST = 300
_PROMISING = 5
"""So many samples that just missed each test are recorded, for `status`."""


@dataclass(frozen=True)
class Selection:
    orders: list[OrderedTest]
    review: dict[str, Any]
    """`promising`: by sample, what is predicted of those that were next in line."""


@reproducibly()
def select(models: FittedModels, ledger: Ledger, due: Select) -> Selection:
    spec, records, allowed = models.spec, models.data.ranking.records, models.data.ranking.allowed
    found: list[OrderedTest] = []
    promising = {}
    for name, size in due.sizes.items():
        test = spec.test(name)
        asked = {one.record.id for one in orders(spec, ledger) if one.test == test}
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
        first = np.array([records[row].id in remakes for row in rows])
        picks, gains = _ranked(models, test, np.array(rows), first, size + _PROMISING)
        for place, (row, gain, said) in enumerate(
            zip(picks, gains, sample_expectations(models, picks), strict=True)
        ):
            if place < size:
                cause = "for its expected gain"
                if records[row].sample.is_confirmation:
                    cause = "to confirm a window"
                elif records[row].id in remakes:
                    is_incumbent = row in models.data.ranking.incumbent_rows
                    cause = "as the incumbent" if is_incumbent else "to confirm its original"
                reasons = {"method": f"chosen {cause}", "acquisition": gain, **said}
                number = len(ledger.orders) + len(found) + 1
                found.append(OrderedTest(number, records[row].id, name, due.round, reasons))
            else:
                promising[records[row].id] = said["predictions"]
    return Selection(found, {"promising": promising})


def _ranked(
    models: FittedModels, test: DearTest, rows: Ints, first: Bools, most: int
) -> tuple[Ints, list[float]]:
    """The rows in the order of picking, each with its gain as a share of the hypervolume. Those
    marked `first` go before all others."""
    outlook = _outlook(models, rows)
    front = Front(models, outlook.forecasts)
    under_way = np.unique([n for name in test.measures for n in models.data.under_test[name]])
    under_way = under_way.astype(int)
    if len(allowed := under_way[models.data.ranking.allowed[under_way]]):
        front.believe(_outlook(models, allowed))
    best = np.lexsort([-front.log_gain(outlook), ~first])
    best = best[: max(_SHORTLIST, most)]
    rows, outlook = rows[best], outlook.take(best)
    forecasts = outlook.forecasts
    variances = {
        name: ConditionalVariance(
            model.joint_of_samples(np.append(rows, under_way)),
            model.noise - model.melt_noise,
            len(rows),
        )
        for name, model in models.decisive.items()
        if name in test.measures
    }
    picks: list[int] = []
    gains = []
    for _ in range(min(most, len(rows))):
        for name, variance in variances.items():
            # What a sample does not share with its neighbours, only its own test can tell.
            model = models.decisive[name]
            deviation = np.hypot(variance.deviation, np.sqrt(model.noise - model.melt_noise))
            lacking = np.isnan(models.data.readings[name].means[rows])
            forecasts[name] = replace(
                forecasts[name], deviation=np.where(lacking, deviation, CERTAIN)
            )
        forecasts |= models.derived(models.data.made.take(rows), forecasts)
        scores = front.log_gain(outlook)
        scores[picks] = -np.inf
        picks.append(pick := len(picks) if len(picks) < first.sum() else int(scores.argmax()))
        gains.append(float(np.exp(scores[pick]) / (front.volume or 1)))
        front.believe(outlook.take([pick]))
        for variance in variances.values():
            variance.observe(pick)
    return rows[picks], gains


def _outlook(models: FittedModels, rows: Ints) -> Outlook:
    """For rows of the training data. What a sample has shown is certain."""
    data, forecasts = models.data, models.forecasts_of_samples(rows)
    for name in models.decisive:
        forecasts[name] = forecasts[name].given(data.readings[name].means[rows])
    forecasts |= models.derived(data.made.take(rows), forecasts)
    return Outlook(forecasts, np.log(np.maximum(models.probability_of_samples(rows), 1e-300)))
