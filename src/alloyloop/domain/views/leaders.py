"""The Pareto front with its doubtful places, and the samples of each processing route."""

from collections.abc import Collection, Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Candidate, Treatment, setting
from alloyloop.domain.arrays import Bools
from alloyloop.domain.models.cross_validation import FEWEST_ALLOYS
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.text import estimate, with_unit
from alloyloop.domain.views.best_alloys import best_alloy
from alloyloop.domain.views.insight_fields import Leader
from alloyloop.domain.views.status_fields import BestAlloy

# These were chosen by judgement.
_UNUSUAL_Z = 2.3
"""The z-score against the other samples' prediction that one value in 100 passes by chance."""
_EXTREME_Z = 3.5
"""The z-score above which a value is doubted, even if its alloy would lead without it."""
_NOISY_SHARE = 0.15
"""The noise, as a share of a property's standard deviation, from which scatter matters."""
_MAX_ROUTES, _MAX_NUMERIC_LEVELS = 7, 3


def leaders(models: FittedModels) -> list[Leader]:
    """The samples on the Pareto front, each with a remark if it may be there by noise or drift."""
    ranking = models.data.ranking
    fixed = ranking.spec.fixed_treatment
    return [
        {**without_settings(ranking, row, fixed), "noisy": _noise_remark(models, row)}
        for row in ranking.front
    ]


def without_settings(ranking: ParetoRanking, row: int, omitted: Collection[str]) -> BestAlloy:
    """`best_alloy(ranking, row)`, with a label that omits the process variables in `omitted`."""
    alloy = ranking.records[row].sample.candidate
    varied = {name: x for name, x in alloy.treatment.items() if name not in omitted}
    return {
        **best_alloy(ranking, row),
        "alloy": ranking.spec.space.label(Candidate(alloy.composition, varied)),
    }


def _noise_remark(models: FittedModels, row: int) -> str | None:
    """A phrase on why a sample may be on the Pareto front only through noise or drift, or None.

    `row` is its index in the ranking's records. A sample with a single value is doubted if it would
    lose its place at the value that the other samples predict, from which it is far, or by being
    one standard deviation of the scatter worse. It is also doubted if its value is more than
    `_EXTREME_Z` standard deviations better than predicted.
    """
    data, ranking = models.data, models.data.ranking
    same_alloy = data.targets.keys == data.targets.keys[row]
    rivals = ranking.merits[ranking.contenders & ~same_alloy]
    for column, objective in enumerate(models.spec.objectives):
        readings = data.readings.get(objective.name)
        if readings and models.drifted(objective.name)[row]:
            source = readings.sources[row]
            return f"its {objective.bare_name} is from {source}, which seems to have drifted"
        if objective.levels or ranking.bounds[row, column]:
            continue
        if not readings or readings.counts[same_alloy].sum() > 1:
            continue
        rows, expected = models.left_out(objective.name)
        if len(rows) < FEWEST_ALLOYS or row not in rows:
            continue
        value, place = readings.means[row], int(np.searchsorted(rows, row))

        def loses_place_at(other: float, column: int = column) -> bool:
            point = ranking.merits[row].copy()
            point[column] = merit(models.spec.objectives[column], np.array(other))
            return bool(((rivals >= point).all(axis=1) & (rivals > point).any(axis=1)).any())

        def beats(other: float, column: int = column) -> bool:
            aim = models.spec.objectives[column]
            return bool(ranking.merits[row, column] > merit(aim, np.array(other)))

        median, model = expected.median()[place], models.models[objective.name]
        z_score = (
            abs(expected.warp.latent(value) - expected.mean[place]) / expected.deviation[place]
        )
        scatter = float(np.sqrt(model.noise) * model.warp.slope(model.warp.latent(value)))
        single = f"its {objective.bare_name} of {objective.amount(value)} is a single value"
        is_unusual = z_score > _UNUSUAL_Z or ranking.is_outlier_by_property[objective.name][row]
        if (is_unusual and loses_place_at(median)) or (z_score > _EXTREME_Z and beats(median)):
            deviation = float(expected.deviation[place] * expected.warp.slope(expected.mean[place]))
            predicted = with_unit(estimate(median, deviation), objective.stated_unit)
            return f"{single}, and far from the {predicted} that the other samples predict"
        is_noisy = np.sqrt(model.noise) > _NOISY_SHARE
        if is_noisy and any(loses_place_at(value + shift) for shift in (-scatter, scatter)):
            spread = with_unit(estimate(scatter, scatter), objective.stated_unit)
            return f"{single}, and leads by less than the scatter of ±{spread}"
    return None


def routes(ranking: ParetoRanking) -> dict[str, Bools]:
    """By the name of each processing route, a mask over `ranking.records` of its samples.

    A route is a combination of the variables with named levels or, if there are none, of those with
    up to three levels. A route that is not on offer is given for comparison, with the samples that
    keep every other rule. The result is empty unless the samples took several routes.
    """
    if not ranking.spec.process:
        return {}
    comparable = ranking.acceptable & ranking.allowance.allowed_on_its_route & ~ranking.refuted
    treatments = [record.treatment for record in ranking.records]
    rows = np.flatnonzero(comparable).tolist()
    varied = [
        variable
        for variable in ranking.spec.process
        if len({treatments[n][variable.name] for n in rows if variable.name in treatments[n]}) > 1
    ]
    named = [variable for variable in varied if not variable.numeric]
    variables = named or [
        variable for variable in varied if 0 < len(variable.levels) <= _MAX_NUMERIC_LEVELS
    ]
    labels = np.array([])
    for count in range(len(variables), 0, -1):
        labels = np.array([_route_name(variables[:count], treatment) for treatment in treatments])
        if len({*labels[rows]}) <= _MAX_ROUTES:
            break
    names, sizes = np.unique(labels[rows] if len(labels) else [], return_counts=True)
    commonest = names[np.argsort(-sizes, kind="stable")][:_MAX_ROUTES].tolist()
    members_by_route = {}
    for name in commonest:
        members = comparable & (labels == name)
        on_offer = members & ranking.allowed
        members_by_route[name or "not stated"] = on_offer if on_offer.any() else members
    return members_by_route


def _route_name(variables: Sequence[Variable], treatment: Treatment) -> str:
    """The levels that a treatment has of these variables, like `forged, anneal 900`."""
    words = []
    for variable in variables:
        if variable.name in treatment:
            level = setting(treatment[variable.name])
            words.append(f"{variable.name} {level}" if variable.numeric else level)
    return ", ".join(words)
