"""The chances that picks pass the measured front, from draws of what the lab may report."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.models.summaries import Prospect
from alloyloop.domain.numerics.outliers import winsorize
from alloyloop.domain.optimizer.melts.supply import as_made
from alloyloop.domain.record.forecasts import settled_forecasts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.merits import merit

_WORK, _FEWEST_DRAWS, _MOST_DRAWS = 2e7, 50, 1000
_SHRINKAGE = 10
"""A correlation of errors counts half with this many pairs."""

# Picks are those that the models overrate most, so raw forecasts are too high. These were fitted on
# the tuning pools of benchmarks/outlook.py, which checks them on the others.
_PICK_ODDS, _BATCH_ODDS = (-0.5, 1.0), (-0.9, 0.8)
"""The intercept and slope of a line in the log odds."""
_MARGIN_SHARE = 0.4
_OFFSET_DEVIATION, _REMEMBERED = 0.8, 8


def prospects(
    models: FittedModels,
    ledger: Ledger,
    picks: Candidates,
    melts: Sequence[str] = (),
) -> tuple[Floats, Prospect] | None:
    """Each pick's chance of joining the front, and the batch's. None while a model is missing.

    If the picks are coupons, `melts` has the melt of each.
    """
    made = as_made(ledger, picks, melts)
    spec, ranking = models.spec, models.data.ranking
    if not len(picks):
        return None
    forecasts = {}
    for name in models.decisive:
        if not (expected := models.of_melt(melts).expected(name, made)):
            return None
        forecasts[name] = expected[0]
    # The value of a drifted sample is no fair bar, unless there is no other.
    fair = ranking.contenders & ~np.any([models.drifted(name) for name in models.decisive], axis=0)
    leaders = [
        row for row in ranking.front_among(fair) or ranking.front if ranking.of_interest[row]
    ]
    front = ranking.merits[leaders]
    count = int(np.clip(_WORK / len(picks) / max(front.size, 1), _FEWEST_DRAWS, _MOST_DRAWS))
    merits, counts = _outcomes(models, made, melts, forecasts, count, np.random.default_rng(0))
    counts &= models.problem.allowed(picks) & (merits >= ranking.worst_of_interest).all(axis=2)
    # The sentence is about a measured property that can grow without end, if there is one.
    exact = spec.computed.keys() - spec.derived.keys()
    aim = min(spec.objectives, key=lambda one: (one.name in exact, bool(one.window)))
    column = spec.objectives.index(aim)
    if not len(front):
        first: Prospect = {
            "chance": float(counts.any(axis=1).mean()),
            "leader": None,
            "values": {},
            "objective": aim.name,
            "gain": None,
            "newcomers": float(counts.sum(axis=1).mean()),
            "advance": 0.0,
        }
        return counts.mean(axis=0), first
    seen = ranking.merits[ranking.allowed & np.isfinite(ranking.merits).all(axis=1)]
    spans = np.array([np.ptp(winsorize(one)) or abs(one[0]) or 1 for one in seen.T])
    advances, margins = np.where(counts, np.inf, 0), []
    for point in front:
        gaps = merits - point
        advances = np.minimum(advances, (gaps / spans).max(axis=2))
        no_worse = counts & (gaps >= 0).all(axis=2)
        margins.append(np.where(no_worse, gaps[..., column], 0).max(axis=1))
    place = int(np.argmax(np.mean(margins, axis=1)))
    wins, leader = margins[place][margins[place] > 0], leaders[place]
    joining = _calibrated((advances > 0).mean(axis=0), count, _PICK_ODDS)
    advance = float(np.maximum(advances.max(axis=1), 0).mean())
    usual = _calibrated(np.array(len(wins) / count), count, _BATCH_ODDS)
    # One Newton step for the campaign's own offset in the log odds, from its latest forecasts.
    said, true = settled_forecasts(spec, ledger)[:, -_REMEMBERED:]
    offset = (true - said).sum() / (_OFFSET_DEVIATION**-2 + said @ (1 - said))
    chance = float(expit(logit(usual) + offset))
    names = [one.name for one in spec.objectives]
    return joining, {
        "chance": chance,
        "leader": ranking.records[leader].id,
        "values": dict(zip(names, ranking.values[leader].tolist(), strict=True)),
        "objective": aim.name,
        "gain": _MARGIN_SHARE * float(np.median(wins)) if len(wins) else None,
        "newcomers": float(joining.sum()),
        "advance": advance * chance / float(usual) if usual else advance,
    }


def _calibrated(share: Floats, draws: int, line: tuple[float, float]) -> Floats:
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
    """Merits, (draws, picks, objectives), and whether each result counts, (draws, picks)."""
    latents = {}
    for name, normal in correlated_normals(models, count, len(picks), rng).items():
        model, forecast, unit = models.decisive[name], forecasts[name], np.eye(len(picks))
        noise = model.noise - model.melt_noise if melts else model.noise
        root = _correlation_root(model.joint(picks, melts or None).covariance() + noise * unit)
        latents[name] = forecast.mean + forecast.deviation * (normal @ root.T)
    drawn = {name: forecasts[name].warp.value(latent) for name, latent in latents.items()}
    is_sound = rng.random((count, len(picks))) < models.probability(picks)
    return drawn_merits(models, picks, drawn, is_sound)


def correlated_normals(
    models: FittedModels, draws: int, alloys: int, rng: Generator
) -> dict[str, Floats]:
    """By decisive property, normals that are correlated as the errors are: (draws, alloys)."""
    between = _correlation_root(models.error_correlations(_SHRINKAGE))
    normals = rng.standard_normal((draws, alloys, len(models.decisive))) @ between.T
    return dict(zip(models.decisive, np.moveaxis(normals, 2, 0), strict=True))


def drawn_merits(
    models: FittedModels, picks: Candidates, drawn: dict[str, Floats], is_sound: Bools
) -> tuple[Floats, Bools]:
    """Merits, (draws, picks, objectives), and whether each result counts, (draws, picks).

    `drawn` has the values of each decisive property, and `is_sound` whether the phase is wanted.
    """
    names, spec, count = list(drawn), models.spec, len(is_sound)
    values = {name: np.tile(f.median(), (count, 1)) for name, f in models.computed(picks).items()}
    values |= {name: models.ranges[name].as_tested(drawn[name]) for name in names}
    for name in spec.derived:
        formula = models.formulas[name].on(picks)
        values[name] = np.array([formula({n: values[n][k] for n in names}) for k in range(count)])
    counts = is_sound.copy()
    for name in spec.derived:
        counts &= np.isfinite(values[name])
        values[name] = np.nan_to_num(values[name])
    for limit in spec.tested_limits:
        counts &= limit.admits(values[limit.name])
    return np.stack([merit(one, values[one.name]) for one in spec.objectives], axis=2), counts


def _correlation_root(covariance: Floats) -> Floats:
    if not len(covariance):
        return covariance
    root = np.linalg.cholesky(covariance + 1e-6 * covariance.trace() * np.eye(len(covariance)))
    return root / np.linalg.norm(root, axis=1, keepdims=True)
