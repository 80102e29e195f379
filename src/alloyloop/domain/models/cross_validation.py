"""How well the models predict alloys that they have not seen."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.numerics.scores import regression_scores
from alloyloop.domain.space.candidates import Candidates

FEWEST_ALLOYS = 6
"""With fewer, no score is given."""
_FOLDS = 5
_SAME_ALLOY = 0.02
"""Samples are of one alloy if no amount differs by more than this share of its range."""
_LEAST_R2, _LUCK = 0.05, 5
"""A model beats the mean if R² passes 0.05 and 5 / (alloys + 2). benchmarks/insights.py counts how
often noise gets that far."""
_HALVINGS = 4
"""The points of libraries are cut into 16 regions of composition."""

# These bound the work.
_MAX_REFITTED = 60
"""Of more samples, the folds keep the kernels that were chosen on all of them."""
_ENOUGH = 300
"""No further fold is held out once so many values of each property have been."""


@dataclass(frozen=True)
class HeldOut:
    """One property of samples, as measured and as predicted without their alloy."""

    rows: Ints
    alloys: int
    measured: Floats
    predicted: Floats
    low: Floats
    high: Floats
    by_melt: bool = False
    """Whether some melt has several samples, which were held out together."""
    within_libraries: "HeldOut | None" = None
    """While melts are too few for a score: regions of libraries, as predicted from the rest. Both
    the measured and the predicted values are differences from the mean of their melt."""

    @cached_property
    def r2(self) -> float | None:
        """None also if all values are the same."""
        if self.alloys < FEWEST_ALLOYS or not np.ptp(self.measured):
            return None
        return regression_scores(self.predicted, self.measured)["r2"]

    @property
    def rmse(self) -> float | None:
        scored = self.alloys >= FEWEST_ALLOYS
        return regression_scores(self.predicted, self.measured)["rmse"] if scored else None

    @property
    def coverage(self) -> float | None:
        inside = (self.low <= self.measured) & (self.measured <= self.high)
        return float(inside.mean()) if self.alloys >= FEWEST_ALLOYS else None

    @property
    def beats_the_mean(self) -> bool:
        if self.within_libraries:
            return self.within_libraries.beats_the_mean
        return self.r2 is not None and self.r2 > max(_LEAST_R2, _LUCK / (self.alloys + 2))


def telling(models: FittedModels, name: str) -> Bools:
    """The samples that a model is meant to predict: no wrong phase, outlier, drift or bound."""
    data, readings = models.data, models.data.readings[name]
    shown = np.isfinite(readings.means) if readings.scores else readings.exact
    return shown & ~models.drifted(name) & ~data.wrong_phase & ~data.ranking.wild[name]


def cross_validate(models: FittedModels) -> dict[str, HeldOut]:
    """A fold loses all its properties, so a link cannot give the answer away."""
    data, names = models.data, list(models.spec.measured)
    scored = np.array([telling(models, name) for name in names], bool).reshape(
        len(names), len(data.made)
    )
    found = _hold_out(models, scored, _alloy_groups(models, scored.sum(axis=0) > 0))
    is_a_point = np.array([bool(record.sample.place) for record in data.ranking.records], bool)
    unjudged = np.array([found[name].rmse is None for name in names], bool)
    points = scored & is_a_point & unjudged[:, None]
    if data.melt_numbers is None or not points.any():
        return found
    for name, held in _hold_out(models, points, _regions(models, points.any(axis=0))).items():
        if held.rmse is not None:
            melts = data.melt_numbers[held.rows]
            measured, predicted = (_centred(x, melts) for x in (held.measured, held.predicted))
            within = replace(held, measured=measured, predicted=predicted)
            found[name] = replace(found[name], within_libraries=within)
    return found


def _hold_out(models: FittedModels, scored: Bools, groups: Ints) -> dict[str, HeldOut]:
    """Predicts the values that `scored` marks, (properties, samples), without their group.

    Samples whose group is negative are never held out.
    """
    data, names = models.data, list(models.spec.measured)
    folds = np.where(groups < 0, -1, _folds(groups, scored))
    ends = np.full((len(names), 3, len(groups)), np.nan)
    for fold in range(_FOLDS):
        due = scored & (folds == fold)
        done = np.isfinite(ends[:, 0])
        enough = done.sum(axis=1) >= _ENOUGH
        if data.melt_numbers is not None:
            enough &= [len(np.unique(groups[rows])) >= FEWEST_ALLOYS for rows in done]
        due[enough] = False
        if not due.any() or len(np.unique(groups)) < FEWEST_ALLOYS:
            continue
        others = models.without(folds == fold, keep_kernels=data.known > _MAX_REFITTED)
        for name, rows, table in zip(names, due, ends, strict=True):
            if rows.any() and (expected := others.expected(name, data.made.take(rows))):
                table[:, rows] = models.with_interval(name, expected[0])
    found = {}
    for name, table in zip(names, ends, strict=True):
        rows = np.flatnonzero(np.isfinite(table[0]))
        measured = data.readings[name].means[rows]
        value, low, high = table[:, rows]
        found[name] = HeldOut(
            rows,
            len(np.unique(groups[rows])),
            measured,
            value,
            low,
            high,
            data.melt_numbers is not None,
        )
    return found


def _regions(models: FittedModels, chosen: Bools) -> Ints:
    """A label for each chosen sample, by halving the widest amount repeatedly. Others get -1."""
    amounts = models.problem.space.rules.amounts(models.data.targets)
    labels = np.where(chosen, 0, -1)
    for halving in range(_HALVINGS):
        for label in np.unique(labels[chosen]):
            rows = np.flatnonzero(labels == label)
            widest = amounts[rows, amounts[rows].std(axis=0).argmax()]
            labels[rows[widest > np.median(widest)]] += 2**halving
    return labels


def _centred(values: Floats, melts: Ints) -> Floats:
    return values - np.bincount(melts, values)[melts] / np.bincount(melts)[melts]


def _alloy_groups(models: FittedModels, scored: Bools) -> Ints:
    """A label for each sample. All treatments of an alloy share one, unless alloys are few.

    The samples of a melt always do.
    """
    targets, melts = models.data.targets, models.data.melt_numbers
    by_alloy = alike(models, targets.untreated())
    if melts is not None:
        by_alloy = by_alloy[np.unique(melts, return_index=True)[1]][melts]
    if len(np.unique(by_alloy[scored])) >= FEWEST_ALLOYS:
        return by_alloy
    if melts is None:
        return alike(models, targets)
    return np.where(np.bincount(melts)[melts] > 1, len(melts) + melts, alike(models, targets))


def alike(models: FittedModels, alloys: Candidates) -> Ints:
    """A label for each alloy, which those with nearly the same amounts and settings share."""
    labels = np.full(len(alloys), -1)
    if not len(alloys):
        return labels
    amounts = models.problem.space.rules.amounts(alloys)
    # An element that is meant to be constant varies too, by the error of its analysis.
    spans = np.maximum(np.ptp(amounts, axis=0), amounts.mean(axis=0) / 2) + 1e-12
    places = np.hstack([amounts / spans, alloys.treatment_inputs()])
    tree = KDTree(places)
    for row in range(len(alloys)):
        if labels[row] < 0:
            near = np.array(tree.query_ball_point(places[row], _SAME_ALLOY, p=np.inf))
            labels[near[labels[near] < 0]] = row
    return labels


def _folds(groups: Ints, scored: Bools) -> Ints:
    """Alloys are dealt out in turn, sorted by the properties that they have."""
    labels, members = np.unique(groups, return_inverse=True)
    has = [np.bincount(members, one, len(labels)) > 0 for one in scored]
    order = np.lexsort([np.random.default_rng(0).random(len(labels)), *has])
    return np.argsort(order)[members] % _FOLDS
