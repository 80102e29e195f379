"""Where each pick stands among the measured alloys."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.summaries import Comparison, PickReasons
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.text import rough

# These were chosen by judgement.
_SURE = 0.35
"""A pick exploits if no model's deviation is above this share of its property's own."""
_NEAR_THE_FRONT = 0.25
"""It also does if its prediction, moved by this many deviations, passes the front from within
the data. One that is likelier to have the wrong phase than not explores."""
_BEYOND = 0.05
"""A pick is beyond the data if it passes their range by this share of it."""
_REMOTE = 1.5
"""So it is if it is this many times further from them than any of them is from the others."""
_MAX_COMPARED = 500


def pick_reasons(
    models: FittedModels,
    ordered: Candidates,
    picks: Candidates | None = None,
    melts: Sequence[str] = (),
) -> list[PickReasons]:
    """For coupons, `picks` has the measured compositions of their `melts`."""
    picks = ordered if picks is None else picks
    data, space = models.data, models.problem.space
    values = [*(one.means for one in data.readings.values())] or [data.feasible]
    measured = np.flatnonzero(np.isfinite(values).any(axis=0))
    if not (len(measured) and len(picks)):
        return [{} for _ in range(len(picks))]
    made = data.made.take(measured)
    # Amounts count by their ranges, as in the models, so that boron matters beside chromium.
    places = space.encode(made)
    distances = cdist(space.encode(picks), places)
    apart = cdist(places[:: len(places) // _MAX_COMPARED + 1], places)
    remote = distances.min(axis=1) > _REMOTE * np.where(apart > 0, apart, np.inf).min(axis=1).max()
    # The alloy to compare with has every objective and the wanted phase, if any has.
    whole = np.isfinite(data.ranking.values[measured]).all(axis=1) & (data.feasible[measured] != 0)
    distances = np.where(whole | ~whole.any(), distances, np.inf)
    if melts:
        # A coupon is best compared with another of its own melt.
        own = (np.array(melts)[:, None] == data.melts[measured]) & np.isfinite(distances)
        distances = np.where(own | ~own.any(axis=1, keepdims=True), distances, np.inf)
    nearest = measured[distances.argmin(axis=1)]
    ways = zip(beyond_range(models, picks, made), remote.tolist(), strict=True)
    beyond = [named or ["no measured alloy is near it"] * far for named, far in ways]
    explores = _explores(models, picks, np.array([bool(one) for one in beyond]))
    return [
        {
            "nearest": _comparison(models, ordered.take([row]), int(nearest[row])),
            "explores": bool(explores[row]),
            "beyond_data": beyond[row],
        }
        for row in range(len(picks))
    ]


def _comparison(models: FittedModels, pick: Candidates, row: int) -> Comparison:
    data, amounts = models.data, models.problem.space.rules.amounts
    other = data.targets.take([row])
    gaps = zip(pick.elements, (amounts(pick) - amounts(other))[0].round(4).tolist(), strict=True)
    own, theirs = pick.candidate(0).treatment, other.candidate(0).treatment
    values = zip(models.spec.objectives, data.ranking.values[row].tolist(), strict=True)
    return {
        "sample_id": data.ranking.records[row].id,
        "amounts": {name: gap for name, gap in gaps if gap},
        "settings": {name: theirs.get(name) for name in own if own[name] != theirs.get(name)},
        "values": {one.name: value for one, value in values if not np.isnan(value)},
    }


def _explores(models: FittedModels, picks: Candidates, beyond: Bools) -> Bools:
    forecasts, ranking = models.forecasts(picks), models.data.ranking
    hopes, sure = [], np.ones(len(picks), dtype=bool)
    for objective in models.spec.objectives:
        forecast = forecasts[objective.name]
        ends = (forecast.quantile(z * _NEAR_THE_FRONT) for z in (-1, 0, 1))
        hopes.append(np.max([merit(objective, one) for one in ends], axis=0))
        sure &= forecast.deviation < _SURE
    passes = np.full(len(picks), bool(ranking.whole_front))
    for point in ranking.merits[ranking.whole_front]:
        passes &= (np.transpose(hopes) > point).any(axis=1)
    return ~(sure | (passes & ~beyond)) | (models.probability(picks) < 0.5)


def beyond_range(models: FittedModels, picks: Candidates, made: Candidates) -> list[list[str]]:
    """For each pick, each way in which it leaves the range of `made`, like `Cu above 2`."""
    amounts = models.problem.space.rules.amounts
    found: list[list[str]] = [[] for _ in range(len(picks))]

    def note(name: str, own: Floats, seen: Floats) -> None:
        slack = _BEYOND * np.ptp(seen) + 1e-6
        for row in np.flatnonzero(own > seen.max() + slack):
            found[row].append(f"{name} above {rough(seen.max(), 3)}")
        for row in np.flatnonzero(own < seen.min() - slack):
            found[row].append(f"{name} below {rough(seen.min(), 3)}")

    for name, own, seen in zip(made.elements, amounts(picks).T, amounts(made).T, strict=True):
        # An impurity is never weighed in, but is there all the same.
        if name != models.spec.space.base and models.spec.space.bounds_of(name)[1]:
            note(name, own, seen)
    for variable, own, seen in zip(made.variables, picks.settings.T, made.settings.T, strict=True):
        if variable.numeric and np.isfinite(seen).any():
            note(variable.name, own, seen[np.isfinite(seen)])
        elif not variable.numeric:
            for row in np.flatnonzero(np.isfinite(own) & ~np.isin(own, seen)):
                found[row].append(f"{variable.name} {setting(variable.levels[int(own[row])])}")
    return found
