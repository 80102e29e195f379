"""The levels that a batch shares, where `per_batch` allows only a few."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.optimizer.choice import BatchChoice
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.treatments import Runs
from alloyloop.domain.spec.process import Variable

_REACH = 0.15
"""The distance at which a level keeps 1/e of a pick's worth, as a share of the range.

With a longer reach, picks at both ends settle on the middle, and the variable is never learnt.
"""


def furnace_runs(
    free_choice: BatchChoice, booked: Candidates, untried: Candidates, size: int
) -> Runs:
    """By process variable with a `per_batch` limit, the few settings that this batch may use.

    They are the settings closest to those of `free_choice`, a batch chosen without the limit, with
    each pick weighted by its acquisition. `booked` samples are in the batch already, and their
    settings are kept. Settings at which `untried` can fill the batch come first.
    """
    runs: dict[str, list[float]] = {}
    worth = (
        np.ones(len(free_choice.picks))
        if free_choice.acquisition is None
        else free_choice.acquisition
    )
    worth = worth / max(worth.max(initial=0), 1e-300) + 1e-9
    for column, variable in enumerate(untried.variables):
        if not variable.per_batch:
            continue
        chosen = _levels(booked.settings[:, column]).tolist()
        preferred, offered = free_choice.picks.settings[:, column], untried.settings[:, column]
        options = np.setdiff1d(_levels(offered), chosen)
        while len(chosen) < variable.per_batch and len(options):
            served = _similarity(variable, preferred, np.array(chosen)).max(axis=1, initial=0)
            gains = worth @ np.maximum(_similarity(variable, preferred, options), served[:, None])
            left = variable.per_batch - len(chosen)
            lacking = size - np.count_nonzero(np.isin(offered, chosen) | np.isnan(offered))
            room = [min(np.count_nonzero(offered == level) * left, lacking) for level in options]
            best = np.lexsort([gains, room])[-1]
            chosen.append(float(options[best]))
            options = np.delete(options, best)
        runs[variable.name] = chosen
        untried = untried.take(untried.within(runs))
    return runs


def _levels(settings: Floats) -> Floats:
    """The distinct values among these settings, in rising order and without NaN."""
    return np.unique(settings[np.isfinite(settings)])


def _similarity(variable: Variable, preferred: Floats, levels: Floats) -> Floats:
    """How close each of `levels` is to each pick's `preferred` setting, 0 to 1: (picks, levels).

    It is a Gaussian of the scaled distance, or for a category 1 if they are equal. It is 0 for a
    pick to which the variable does not apply.
    """
    if not variable.numeric:
        return (preferred[:, None] == levels).astype(float)
    gaps = variable.scaled(preferred)[:, None] - variable.scaled(levels)
    return np.nan_to_num(np.exp(-((gaps / _REACH) ** 2)))
