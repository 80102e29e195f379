"""The levels that a batch shares, where `per_batch` allows only a few."""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.optimizer.choice import Choice
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.treatments import Runs
from alloyloop.domain.spec.process import Variable

_REACH = 0.15
"""A level serves a wish this far away, as a share of the range, at 1/e of its worth. With a longer
reach, wishes for both ends settle on the middle, and the variable is never learnt."""


def furnace_runs(wishes: Choice, booked: Candidates, untried: Candidates, size: int) -> Runs:
    """The levels that best serve a batch chosen without the limit, each wish by its acquisition.

    `booked` samples are in the batch already. Levels at which `untried` can fill it come first.
    """
    runs: dict[str, list[float]] = {}
    worth = np.ones(len(wishes.picks)) if wishes.acquisition is None else wishes.acquisition
    worth = worth / max(worth.max(initial=0), 1e-300) + 1e-9
    for column, variable in enumerate(untried.variables):
        if not variable.per_batch:
            continue
        chosen = _levels(booked.settings[:, column]).tolist()
        wished, offered = wishes.picks.settings[:, column], untried.settings[:, column]
        options = np.setdiff1d(_levels(offered), chosen)
        while len(chosen) < variable.per_batch and len(options):
            served = _likeness(variable, wished, np.array(chosen)).max(axis=1, initial=0)
            gains = worth @ np.maximum(_likeness(variable, wished, options), served[:, None])
            left = variable.per_batch - len(chosen)
            lacking = size - np.count_nonzero(np.isin(offered, chosen) | np.isnan(offered))
            room = [min(np.count_nonzero(offered == level) * left, lacking) for level in options]
            chosen.append(float(options[best := np.lexsort([gains, room])[-1]]))
            options = np.delete(options, best)
        runs[variable.name] = chosen
        untried = untried.take(untried.within(runs))
    return runs


def _levels(settings: Floats) -> Floats:
    return np.unique(settings[np.isfinite(settings)])


def _likeness(variable: Variable, wished: Floats, levels: Floats) -> Floats:
    """(wishes, levels); 0 for a wish to which the variable does not apply."""
    if not variable.numeric:
        return 1.0 * (wished[:, None] == levels)
    gaps = variable.scaled(wished)[:, None] - variable.scaled(levels)
    return np.nan_to_num(np.exp(-((gaps / _REACH) ** 2)))
