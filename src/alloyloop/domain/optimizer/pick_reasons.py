"""Where each pick stands among the measured alloys."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.record.summaries import Comparison, PickReasons
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.text import rough

# These were chosen by judgement.
_SURE = 0.35
"""A pick exploits if every objective's latent standard deviation is below this."""
_NEAR_THE_FRONT = 0.25
"""A pick within the data also exploits if it is this many deviations from passing the front."""
_BEYOND = 0.05
"""A pick is beyond the data if it passes their range by this share of that range."""
_REMOTE = 1.5
"""A pick is remote if its nearest sample is this many times as far as any sample's nearest."""
_MAX_COMPARED = 500


def pick_reasons(
    models: FittedModels,
    ordered: Candidates,
    picks: Candidates | None = None,
    melts: Sequence[str] = (),
) -> list[PickReasons]:
    """For each pick, the nearest measured sample, whether it explores, and how it extrapolates.

    `ordered` has the compositions that are asked for. For coupons, `picks` has the measured
    compositions of their `melts`. The reasons are empty while nothing has been measured.
    """
    picks = ordered if picks is None else picks
    data, space = models.data, models.problem.space
    values = [readings.means for readings in data.readings.values()] or [data.feasible]
    measured = np.flatnonzero(np.isfinite(values).any(axis=0))
    if not (len(measured) and len(picks)):
        return [{} for _ in range(len(picks))]
    made = data.made.take(measured)
    # Amounts count by their ranges, as in the models, so that boron matters beside chromium.
    points = space.encode(made)
    distances = cdist(space.encode(picks), points)
    apart = cdist(points[:: len(points) // _MAX_COMPARED + 1], points)
    remote = distances.min(axis=1) > _REMOTE * np.where(apart > 0, apart, np.inf).min(axis=1).max()
    # The alloy to compare with has every objective and the wanted phase, if any has.
    complete = np.isfinite(data.ranking.values[measured]).all(axis=1) & (
        data.feasible[measured] != 0
    )
    distances = np.where(complete | ~complete.any(), distances, np.inf)
    if melts:
        # A coupon is best compared with another of its own melt.
        same_melt = (np.array(melts)[:, None] == data.melts[measured]) & np.isfinite(distances)
        distances = np.where(same_melt | ~same_melt.any(axis=1, keepdims=True), distances, np.inf)
    nearest = measured[distances.argmin(axis=1)]
    beyond = beyond_range(models, picks, made)
    for clauses, is_remote in zip(beyond, remote, strict=True):
        if is_remote and not clauses:
            clauses.append("no measured alloy is near it")
    explores = _explores(models, picks, np.array([bool(clauses) for clauses in beyond]))
    return [
        {
            "nearest": _comparison(models, ordered.take([row]), int(nearest[row])),
            "explores": bool(explores[row]),
            "beyond_data": beyond[row],
        }
        for row in range(len(picks))
    ]


def _comparison(models: FittedModels, pick: Candidates, row: int) -> Comparison:
    """How one pick's amounts and settings differ from the training sample at the index `row`.

    It also has that sample's id and its values of the objectives.
    """
    data, amounts = models.data, models.problem.space.rules.amounts
    other = data.targets.take([row])
    gaps = zip(pick.elements, (amounts(pick) - amounts(other))[0].round(4).tolist(), strict=True)
    ours, theirs = pick.candidate(0).treatment, other.candidate(0).treatment
    values = zip(models.spec.objectives, data.ranking.values[row].tolist(), strict=True)
    return {
        "sample_id": data.ranking.records[row].id,
        "amounts": {name: gap for name, gap in gaps if gap},
        "settings": {name: theirs.get(name) for name in ours if ours[name] != theirs.get(name)},
        "values": {objective.name: value for objective, value in values if not np.isnan(value)},
    }


def _explores(models: FittedModels, picks: Candidates, beyond: Bools) -> Bools:
    """Whether each pick explores, rather than exploits what the models know.

    A pick exploits if every objective's latent standard deviation is below `_SURE`. It also does if
    `beyond` does not mark it as outside the data, and it is within `_NEAR_THE_FRONT` standard
    deviations of passing the front. One that is likelier than not to have the wrong phase always
    explores.
    """
    forecasts, ranking = models.forecasts(picks), models.data.ranking
    optimistic, sure = [], np.ones(len(picks), dtype=bool)
    for objective in models.spec.objectives:
        forecast = forecasts[objective.name]
        ends = (forecast.quantile(z * _NEAR_THE_FRONT) for z in (-1, 0, 1))
        optimistic.append(np.max([merit(objective, end) for end in ends], axis=0))
        sure &= forecast.deviation < _SURE
    passes = np.full(len(picks), bool(ranking.whole_front))
    for point in ranking.merits[ranking.whole_front]:
        passes &= (np.transpose(optimistic) > point).any(axis=1)
    return ~(sure | (passes & ~beyond)) | (models.probability(picks) < 0.5)


def beyond_range(models: FittedModels, picks: Candidates, made: Candidates) -> list[list[str]]:
    """For each pick, a clause like `Cu above 2` for each input outside the range of `made`."""
    amounts = models.problem.space.rules.amounts
    clauses: list[list[str]] = [[] for _ in range(len(picks))]

    def note(name: str, picked: Floats, seen: Floats) -> None:
        slack = _BEYOND * np.ptp(seen) + 1e-6
        for row in np.flatnonzero(picked > seen.max() + slack):
            clauses[row].append(f"{name} above {rough(seen.max(), 3)}")
        for row in np.flatnonzero(picked < seen.min() - slack):
            clauses[row].append(f"{name} below {rough(seen.min(), 3)}")

    for name, picked, seen in zip(made.elements, amounts(picks).T, amounts(made).T, strict=True):
        # An impurity is never weighed in, but is there all the same.
        if name != models.spec.space.base and models.spec.space.bounds_of(name)[1]:
            note(name, picked, seen)
    for variable, picked, seen in zip(
        made.variables, picks.settings.T, made.settings.T, strict=True
    ):
        if variable.numeric and np.isfinite(seen).any():
            note(variable.name, picked, seen[np.isfinite(seen)])
        elif not variable.numeric:
            for row in np.flatnonzero(np.isfinite(picked) & ~np.isin(picked, seen)):
                clauses[row].append(f"{variable.name} {setting(variable.levels[int(picked[row])])}")
    return clauses
