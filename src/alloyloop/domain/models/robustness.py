"""Under `[space] scatter`, an alloy is judged by what nearly all of its heats would show."""

from dataclasses import replace

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import RELIABLE, as_merit
from alloyloop.domain.models.heats import PASS_RATE, Heats
from alloyloop.domain.record.ranking import Fragility, ParetoRanking
from alloyloop.domain.text import percent, rough, with_unit


def with_scatter(models: FittedModels) -> FittedModels:
    """A copy of the models that judges alloys by their heat-to-heat scatter too.

    Its forecasts include that scatter, and its ranking sets aside the samples that `_fragile`
    finds. The models are unchanged if the spec states no scatter, or while a property has too few
    results.
    """
    is_due = models.spec.space.scatter and not models.has_scatter
    if not (is_due and all(map(models.is_informed, models.objective_and_limit_models))):
        return models
    models.fit()
    heats, data = Heats(models), models.data
    ranking = ParetoRanking(models.spec, data.ranking.records, _fragile(heats))
    return models.scattered(heats.scattered, heats.windows, replace(data, ranking=ranking))


def too_few_pass(rate: float) -> str:
    """A clause like `only 80% of its heats are expected to meet every limit`, for `rate`."""
    return (
        f"only {percent(min(rate, PASS_RATE - 0.01))} of its heats are expected to meet every limit"
    )


def _fragile(heats: Heats) -> dict[int, Fragility]:
    """The eligible samples that scatter makes unreliable: the reason, by index in the ranking.

    Either under `PASS_RATE` of a sample's heats would pass, or another sample dominates it once
    both are judged by their poor heats.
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
