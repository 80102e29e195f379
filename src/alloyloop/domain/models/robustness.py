"""Under `[space] scatter`, an alloy is judged by what nearly all of its heats would show."""

from dataclasses import replace

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import RELIABLE, as_merit
from alloyloop.domain.models.heats import PASS_RATE, Heats
from alloyloop.domain.record.ranking import Fragility, ParetoRanking
from alloyloop.domain.text import percent, rough, with_unit


def with_scatter(models: FittedModels) -> FittedModels:
    """The models with the scatter of heats in their forecasts, and fragile samples set aside.

    They are unchanged if the spec states no scatter, or while a property has too few results.
    """
    is_due = models.spec.space.scatter and not models.has_scatter
    if not (is_due and all(map(models.is_informed, models.objective_and_limit_models))):
        return models
    models.fit()
    heats, data = Heats(models), models.data
    ranking = ParetoRanking(models.spec, data.ranking.records, _fragile(heats))
    return models.scattered(heats.scattered, heats.windows, replace(data, ranking=ranking))


def too_few_pass(rate: float) -> str:
    """The clause that says why an alloy with this pass rate cannot be relied on."""
    return (
        f"only {percent(min(rate, PASS_RATE - 0.01))} of its heats are expected to meet every limit"
    )


def _fragile(heats: Heats) -> dict[int, Fragility]:
    """By row, why an eligible sample is fragile.

    Either its heats would fail too often, or its poor heats lose to those of a steadier alloy.
    """
    models, ranking = heats.models, heats.models.data.ranking
    rows = np.flatnonzero(ranking.eligible)
    aims = models.data.targets.take(rows)
    forecasts = models.forecasts(aims)
    rates = heats.pass_rates(aims, forecasts)
    fragile = {
        row: Fragility(rate, too_few_pass(rate))
        for row, rate in zip(rows.tolist(), rates.tolist(), strict=True)
        if rate < PASS_RATE
    }
    # What melting takes from each objective of a poor heat: (samples, objectives).
    losses, spreads = np.zeros_like(ranking.merits), heats.spreads(aims)
    for column, objective in enumerate(models.spec.objectives):
        if (spread := spreads.get(objective.name)) and not objective.levels:
            aim, half_width = forecasts[objective.name], RELIABLE * np.sqrt(spread.melting)
            ends = (
                replace(aim, mean=aim.mean + spread.shift + x) for x in (-half_width, half_width)
            )
            poorest = np.min([as_merit(objective, end).median() for end in ends], axis=0)
            losses[rows, column] = as_merit(objective, aim).median() - poorest
    passing = ranking.eligible.copy()
    passing[[*fragile]] = False
    steady = ranking.merits - losses
    # An alloy that is set aside makes room for others, which may be no steadier.
    while front := ranking.front_among(passing):
        gaps = {row: steady[passing] - steady[row] for row in front}
        beaten = [n for n, x in gaps.items() if ((x >= 0).all(axis=1) & x.any(axis=1)).any()]
        for row in beaten:
            worst_hit = models.spec.objectives[column := int(losses[row].argmax())]
            loss = with_unit(rough(losses[row, column]), worst_hit.stated_unit)
            words = f"the scatter of melting can cost it {loss} of {worst_hit.bare_name}"
            fragile[row] = Fragility(1.0, words)
        if not beaten:
            break
        passing[beaten] = False
    return fragile
