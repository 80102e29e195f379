"""How sure a pass rate is, and which heats would make it surer.

The true properties of many heats are drawn together from the models. Each draw is one way that the
truth may be, and has a pass rate of its own.
"""

from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.heats import Heats
from alloyloop.domain.optimizer.prospect import correlated_normals
from alloyloop.domain.qualification.aim import can_be_made
from alloyloop.domain.qualification.window import Window
from alloyloop.domain.space.candidates import Candidates

# These were chosen by judgement.
_DRAWS, _HEATS = 1000, 64
"""How many possible truths are drawn, and how many heats of a window each is judged on."""
_MOST_HEATS = 4
"""The most confirmation heats that are proposed."""
_WORTH_A_HEAT = 0.01
"""A third or fourth heat must remove this share of the variance of the pass rate."""
_WORTH_A_MOVE = 0.1
"""A corner moves along the axes whose effect is at least this share of the largest."""


@dataclass(frozen=True)
class TrialHeat:
    """A heat that could confirm a window."""

    alloy: Candidates
    limit: str = ""
    """The limit for which the heat is the worst corner, or an empty string for the aim."""


def drawn_pass_rates(heats: Heats, judged: Candidates, trials: Candidates) -> tuple[Floats, Floats]:
    """Joint posterior draws of the pass rate of `judged`, and of the latent properties of `trials`.

    The shapes are (draws,) and (draws, trials, properties).
    """
    models, rng, count = heats.models, np.random.default_rng(0), len(judged)
    alloys, truths = judged.join(trials), {}
    for name, normals in correlated_normals(models, _DRAWS, len(alloys), rng).items():
        joint = models.objective_and_limit_models[name].joint(alloys)
        eigenvalues, eigenvectors = np.linalg.eigh(joint.covariance() * heats.inflation(name))
        root = (eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))) @ eigenvectors.T
        truths[name] = joint.mean + normals @ root
    repeated = judged.take(np.tile(np.arange(count), _DRAWS))
    chances = heats.chances(
        repeated, {name: truth[:, :count].ravel() for name, truth in truths.items()}
    )
    passes = (rng.random((_DRAWS, 1)) < heats.phase_chances(judged)).astype(float)
    for chance in chances.values():
        passes *= chance.reshape(passes.shape)
    of_trials = np.reshape(
        [truth[:, count:] for truth in truths.values()], (len(truths), _DRAWS, len(trials))
    )
    return passes.mean(axis=1), np.moveaxis(of_trials, 0, 2)


def confirmations(heats: Heats, window: Window) -> tuple[list[TrialHeat], float]:
    """The trial heats that best confirm a window, and the share of its rate's variance removed.

    There are up to `_MOST_HEATS`. The aim comes first, and then a corner. Each further heat is the
    one whose result, beside theirs, best predicts the window's pass rate over the draws.
    """
    trials = [TrialHeat(window.aim), *_worst_corners(heats, window)]
    alloys = window.aim.join(*(trial.alloy for trial in trials[1:]))
    rates, truths = drawn_pass_rates(heats, window.spread(heats, _HEATS), alloys)
    rng, noise = np.random.default_rng(1), np.sqrt([*heats.test_variances.values()])
    results, explained = np.ones((len(rates), 1)), 0.0
    chosen: list[int] = []
    while len(chosen) < _MOST_HEATS:
        if not chosen or len(trials) == 1:
            options = range(1)
        elif len(chosen) == 1:
            options = range(1, len(trials))
        else:
            options = range(len(trials))
        measured = truths + noise * rng.standard_normal(truths.shape)
        tables = {n: np.hstack([results, measured[:, n]]) for n in options}
        shares = {n: _explained(table, rates) for n, table in tables.items()}
        best = max(shares, key=shares.__getitem__)
        if len(chosen) > 1 and shares[best] - explained < _WORTH_A_HEAT:
            break
        results, explained = tables[best], shares[best]
        chosen.append(best)
    return [trials[n] for n in sorted(chosen)], explained


def _explained(table: Floats, rates: Floats) -> float:
    """The adjusted R² of a least-squares fit of `rates` on the columns of `table`, at least 0."""
    errors = rates - table @ np.linalg.lstsq(table, rates)[0]
    left = errors @ errors / (len(rates) - table.shape[1])
    return max(float(1 - left / rates.var(ddof=1)), 0.0) if rates.var() > 1e-12 else 0.0


def _worst_corners(heats: Heats, window: Window) -> list[TrialHeat]:
    """For each limit and the phase, a heat at the window's corner that is likeliest to fail it.

    A step towards the corner is left out if it breaks the space's rules. Equal corners are listed
    once.
    """
    aim, ends = window.aim, _ends_to_make(heats, window)
    corners: dict[bytes, TrialHeat] = {}
    moves = np.vstack([np.zeros(ends.shape[1]), *map(np.diag, ends)])
    faces = heats.axes.shifted(aim, moves[None])
    for name, chance in heats.chances_with_phase(faces).items():
        # In logs, since the chance of missing is often tiny.
        risks = np.log(np.maximum(1 - chance, 1e-15))
        rises = (risks[1:] - risks[0]).reshape(ends.shape)
        worst, offsets = rises.max(axis=0), np.zeros(ends.shape[1])
        for axis in np.argsort(-worst, kind="stable"):
            if worst[axis] <= max(_WORTH_A_MOVE * worst.max(), 1e-6):
                break
            trial = offsets.copy()
            trial[axis] = ends[rises[:, axis].argmax(), axis]
            if can_be_made(heats, heats.axes.shifted(aim, trial[None, None]))[0]:
                offsets = trial
        if offsets.any():
            corner = TrialHeat(heats.axes.shifted(aim, offsets[None, None]), name)
            corners.setdefault(offsets.tobytes(), corner)
    return [*corners.values()]


def _ends_to_make(heats: Heats, window: Window) -> Floats:
    """The displacements from the aim to a window's low and high ends, as far as can be ordered.

    Amounts are clipped to the spec's bounds, and settings move in to the furthest level on offer.
    The shape is (2, axes).
    """
    spec, axes = heats.models.spec, heats.axes
    point, ends = axes.points(window.aim)[0], np.array([-window.below, window.above])
    for column, name in enumerate(axes.elements):
        ends[:, column] = np.clip(point[column] + ends[:, column], *spec.space.bounds_of(name))
        ends[:, column] -= point[column]
    for column, variable in enumerate(spec.process, len(axes.elements)):
        offsets = np.array(variable.proposable) - point[column] if variable.numeric else np.zeros(1)
        inside = offsets[(ends[0, column] - 1e-9 <= offsets) & (offsets <= ends[1, column] + 1e-9)]
        ends[:, column] = inside.min(initial=0), inside.max(initial=0)
    return ends * axes.windowed(point) * (window.below + window.above > 0)
