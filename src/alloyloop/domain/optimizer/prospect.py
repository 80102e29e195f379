"""The chances that picks pass the measured front, from draws of what the lab may report."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.numerics.outliers import winsorize
from alloyloop.domain.optimizer.melts.supply import as_made
from alloyloop.domain.record.forecasts import settled_forecasts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.summaries import Prospect
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import merit

_WORK = 2e7
"""The number of draws is set so that about this many values are compared with the front."""
_FEWEST_DRAWS, _MOST_DRAWS = 50, 1000
_SHRINKAGE = 10
"""A correlation of errors counts half with this many pairs."""

# Picks are those that the models overrate most, so raw forecasts are too high. These were fitted on
# the tuning pools of benchmarks/outlook.py, which checks them on the others.
_PICK_ODDS, _BATCH_ODDS = (-0.5, 1.0), (-0.9, 0.8)
"""The intercept and slope that calibrate the log odds of one pick, and those of a batch."""
_MARGIN_SHARE = 0.4
"""The factor that calibrates the median margin over the leader, in a predicted objective."""
_OFFSET_DEVIATION = 0.8
"""The prior standard deviation of a campaign's own offset in the log odds."""
_REMEMBERED = 8
"""A campaign's offset in the log odds is estimated from this many of its latest forecasts."""


def prospects(
    models: FittedModels,
    ledger: Ledger,
    picks: Candidates,
    melts: Sequence[str] = (),
) -> tuple[Floats, Prospect] | None:
    """Each pick's chance of joining the front, and what the whole batch is expected to gain.

    The result is None while a property cannot be predicted. If the picks are coupons, `melts` has
    the melt of each.
    """
    made = as_made(ledger, picks, melts)
    spec, ranking = models.spec, models.data.ranking
    if not len(picks):
        return None
    forecasts = {}
    for name in models.objective_and_limit_models:
        if not (expected := models.of_melt(melts).expected(name, made)):
            return None
        forecasts[name] = expected[0]
    # The value of a drifted sample is no fair bar, unless there is no other.
    fair = ranking.contenders & ~np.any(
        [models.drifted(name) for name in models.objective_and_limit_models], axis=0
    )
    leaders = [
        row for row in ranking.front_among(fair) or ranking.front if ranking.of_interest[row]
    ]
    front = ranking.merits[leaders]
    count = int(np.clip(_WORK / len(picks) / max(front.size, 1), _FEWEST_DRAWS, _MOST_DRAWS))
    merits, is_feasible = _outcomes(models, made, melts, forecasts, count, np.random.default_rng(0))
    is_feasible &= models.problem.allowed(picks) & (merits >= ranking.worst_of_interest).all(axis=2)
    # The forecast is stated for a measured property that can grow without end, if there is one.
    exact = spec.computed.keys() - spec.derived.keys()
    featured = min(
        spec.objectives, key=lambda objective: (objective.name in exact, bool(objective.window))
    )
    column = spec.objectives.index(featured)
    if not len(front):
        first: Prospect = {
            "chance": float(is_feasible.any(axis=1).mean()),
            "leader": None,
            "values": {},
            "objective": featured.name,
            "gain": None,
            "newcomers": float(is_feasible.sum(axis=1).mean()),
            "advance": 0.0,
        }
        return is_feasible.mean(axis=0), first
    seen = ranking.merits[ranking.allowed & np.isfinite(ranking.merits).all(axis=1)]
    spans = np.array([np.ptp(winsorize(values)) or abs(values[0]) or 1 for values in seen.T])
    advances, margins = np.where(is_feasible, np.inf, 0), []
    for point in front:
        gaps = merits - point
        advances = np.minimum(advances, (gaps / spans).max(axis=2))
        no_worse = is_feasible & (gaps >= 0).all(axis=2)
        margins.append(np.where(no_worse, gaps[..., column], 0).max(axis=1))
    easiest = int(np.argmax(np.mean(margins, axis=1)))
    wins, leader = margins[easiest][margins[easiest] > 0], leaders[easiest]
    joining = _calibrated((advances > 0).mean(axis=0), count, _PICK_ODDS)
    advance = float(np.maximum(advances.max(axis=1), 0).mean())
    usual = _calibrated(np.array(len(wins) / count), count, _BATCH_ODDS)
    # One Newton step for the campaign's own offset in the log odds, from its latest forecasts.
    stated, came_true = settled_forecasts(spec, ledger)[:, -_REMEMBERED:]
    offset = (came_true - stated).sum() / (_OFFSET_DEVIATION**-2 + stated @ (1 - stated))
    chance = float(expit(logit(usual) + offset))
    margin_share = 1.0 if featured.name in exact else _MARGIN_SHARE
    names = [objective.name for objective in spec.objectives]
    return joining, {
        "chance": chance,
        "leader": ranking.records[leader].id,
        "values": dict(zip(names, ranking.values[leader].tolist(), strict=True)),
        "objective": featured.name,
        "gain": margin_share * float(np.median(wins)) if len(wins) else None,
        "newcomers": float(joining.sum()),
        "advance": advance * chance / float(usual) if usual else advance,
    }


def _calibrated(share: Floats, draws: int, line: tuple[float, float]) -> Floats:
    """The calibrated probability of an event that happened in this `share` of random `draws`.

    `line` is the intercept and the slope that are applied to its log odds. A share of 0 gives 0.
    """
    odds = logit(np.clip(share, 0.5 / draws, 1 - 0.5 / draws))
    return np.where(share > 0, expit(line[0] + line[1] * odds), 0)


def _outcomes(
    models: FittedModels,
    picks: Candidates,
    melts: Sequence[str],
    forecasts: dict[str, Forecast],
    count: int,
    rng: Generator,
) -> tuple[Floats, Bools]:
    """`count` random draws of the picks' measured objectives, and whether each draw is feasible.

    The objectives are signed so that larger is better. The shapes are (draws, picks, objectives)
    and (draws, picks).
    """
    latents = {}
    for name, normal in correlated_normals(models, count, len(picks), rng).items():
        model, forecast, unit = (
            models.objective_and_limit_models[name],
            forecasts[name],
            np.eye(len(picks)),
        )
        noise = model.noise - model.melt_noise if melts else model.noise
        root = _correlation_root(model.joint(picks, melts or None).covariance() + noise * unit)
        latents[name] = forecast.mean + forecast.deviation * (normal @ root.T)
    drawn = {name: forecasts[name].warp.value(latent) for name, latent in latents.items()}
    has_wanted_phase = rng.random((count, len(picks))) < models.probability(picks)
    return drawn_merits(models, picks, drawn, has_wanted_phase)


def correlated_normals(
    models: FittedModels, draws: int, alloys: int, rng: Generator
) -> dict[str, Floats]:
    """Standard normal draws for each property, correlated as the models' errors are.

    The properties are those that the objectives and limits depend on. Each is (draws, alloys).
    """
    between = _correlation_root(models.error_correlations(_SHRINKAGE))
    normals = (
        rng.standard_normal((draws, alloys, len(models.objective_and_limit_models))) @ between.T
    )
    return dict(zip(models.objective_and_limit_models, np.moveaxis(normals, 2, 0), strict=True))


def drawn_merits(
    models: FittedModels, picks: Candidates, drawn: dict[str, Floats], has_wanted_phase: Bools
) -> tuple[Floats, Bools]:
    """The objectives of drawn results, signed so larger is better, and whether each is feasible.

    A feasible result has the wanted phase and keeps the limits. `drawn` has the values of each
    property that the objectives and limits depend on. Those values and `has_wanted_phase` are
    (draws, picks). The results are (draws, picks, objectives) and (draws, picks).
    """
    names, spec, count = list(drawn), models.spec, len(has_wanted_phase)
    values = {
        name: np.tile(forecast.median(), (count, 1))
        for name, forecast in models.computed(picks).items()
    }
    values |= {name: models.ranges[name].as_tested(drawn[name]) for name in names}
    for name in spec.derived:
        formula = models.formulas[name].on(picks)
        values[name] = np.array(
            [formula({used: values[used][draw] for used in names}) for draw in range(count)]
        )
    is_feasible = has_wanted_phase.copy()
    for name in spec.derived:
        is_feasible &= np.isfinite(values[name])
        values[name] = np.nan_to_num(values[name])
    for limit in spec.tested_limits:
        is_feasible &= limit.admits(values[limit.name])
    return np.stack(
        [merit(objective, values[objective.name]) for objective in spec.objectives], axis=2
    ), is_feasible


def _correlation_root(covariance: Floats) -> Floats:
    """The lower Cholesky factor of the correlation matrix that belongs to this covariance."""
    if not len(covariance):
        return covariance
    root = np.linalg.cholesky(covariance + 1e-6 * covariance.trace() * np.eye(len(covariance)))
    return root / np.linalg.norm(root, axis=1, keepdims=True)
