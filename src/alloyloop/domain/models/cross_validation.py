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
"""The fewest alloys for which a score is given."""
_FOLDS = 5
_SAME_ALLOY = 0.02
"""The largest difference in any amount, as a share of its range, between samples of one alloy."""
_LEAST_R2 = 0.05
"""The R² that a model must pass to beat the mean."""
_CHANCE_R2 = 5
"""R² must also pass this / (alloys + 2). benchmarks/insights.py counts how often noise does."""
_HALVINGS = 4
"""How often the points of libraries are halved into regions of composition: 16 regions."""

# These bound the work.
_MAX_REFITTED = 60
"""The number of results above which the folds keep the kernels that were chosen on all of them."""
_ENOUGH = 300
"""The number of held-out values of a property after which no further fold is held out for it."""


@dataclass(frozen=True)
class HeldOut:
    """One property of some samples, as measured and as predicted without their alloy."""

    rows: Ints
    """The samples' rows in the training data."""
    alloys: int
    """The number of groups, usually alloys, that were held out."""
    measured: Floats
    predicted: Floats
    low: Floats
    """The lower end of each prediction's 90% interval. `high` is the upper end."""
    high: Floats
    by_melt: bool = False
    """Whether some melt has several samples, which were held out together."""
    within_libraries: "HeldOut | None" = None
    """The predictions of regions of libraries from the other regions, while melts are too few.

    Both the measured and the predicted values are then differences from the mean of their melt.
    """

    @cached_property
    def r2(self) -> float | None:
        """R² of the predictions; None with too few alloys, or if all values are the same."""
        if self.alloys < FEWEST_ALLOYS or not np.ptp(self.measured):
            return None
        return regression_scores(self.predicted, self.measured)["r2"]

    @property
    def rmse(self) -> float | None:
        """The root-mean-square error in the property's unit; None with too few alloys."""
        scored = self.alloys >= FEWEST_ALLOYS
        return regression_scores(self.predicted, self.measured)["rmse"] if scored else None

    @property
    def coverage(self) -> float | None:
        """The share of the values that lie in their 90% interval; None with too few alloys."""
        inside = (self.low <= self.measured) & (self.measured <= self.high)
        return float(inside.mean()) if self.alloys >= FEWEST_ALLOYS else None

    @property
    def beats_the_mean(self) -> bool:
        """Whether the held-out R² is too far above 0 to be chance.

        It must exceed both `_LEAST_R2` and `_CHANCE_R2` / (alloys + 2). The R² of
        `within_libraries` is used if there is one.
        """
        if self.within_libraries:
            return self.within_libraries.beats_the_mean
        return self.r2 is not None and self.r2 > max(_LEAST_R2, _CHANCE_R2 / (self.alloys + 2))


def typical_samples(models: FittedModels, name: str) -> Bools:
    """For each sample, whether it has an ordinary measured value of this property: (samples,).

    It is False for a missing value, a one-sided bound, an outlier, a value from a batch or file
    that has drifted, and a sample of the wrong phase.
    """
    data, readings = models.data, models.data.readings[name]
    shown = np.isfinite(readings.means) if readings.scores else readings.exact
    return (
        shown
        & ~models.drifted(name)
        & ~data.wrong_phase
        & ~data.ranking.is_outlier_by_property[name]
    )


def cross_validate(models: FittedModels) -> dict[str, HeldOut]:
    """By measured property, the held-out predictions of five-fold cross-validation.

    All properties of a fold's samples are hidden together, so that a correlated property cannot
    reveal the answer.
    """
    data, names = models.data, list(models.spec.measured)
    scored = np.array([typical_samples(models, name) for name in names], bool).reshape(
        len(names), len(data.made)
    )
    held_out = _hold_out(models, scored, _alloy_groups(models, scored.sum(axis=0) > 0))
    is_a_point = np.array([bool(record.sample.place) for record in data.ranking.records], bool)
    unscored = np.array([held_out[name].rmse is None for name in names], bool)
    points = scored & is_a_point & unscored[:, None]
    if data.melt_numbers is None or not points.any():
        return held_out
    for name, by_region in _hold_out(models, points, _regions(models, points.any(axis=0))).items():
        if by_region.rmse is not None:
            melts = data.melt_numbers[by_region.rows]
            measured, predicted = (
                _centred(x, melts) for x in (by_region.measured, by_region.predicted)
            )
            within = replace(by_region, measured=measured, predicted=predicted)
            held_out[name] = replace(held_out[name], within_libraries=within)
    return held_out


def _hold_out(models: FittedModels, scored: Bools, groups: Ints) -> dict[str, HeldOut]:
    """By property, cross-validated predictions of the values that `scored` marks.

    `scored` is (properties, samples). `groups` has a label for each sample, and samples with the
    same label are held out together. Those with a negative label are never held out.
    """
    data, names = models.data, list(models.spec.measured)
    folds = np.where(groups < 0, -1, _folds(groups, scored))
    predictions = np.full((len(names), 3, len(groups)), np.nan)
    for fold in range(_FOLDS):
        due = scored & (folds == fold)
        done = np.isfinite(predictions[:, 0])
        enough = done.sum(axis=1) >= _ENOUGH
        if data.melt_numbers is not None:
            enough &= [len(np.unique(groups[rows])) >= FEWEST_ALLOYS for rows in done]
        due[enough] = False
        if not due.any() or len(np.unique(groups)) < FEWEST_ALLOYS:
            continue
        others = models.without(folds == fold, keep_kernels=data.known > _MAX_REFITTED)
        for name, rows, table in zip(names, due, predictions, strict=True):
            if rows.any() and (expected := others.expected(name, data.made.take(rows))):
                table[:, rows] = models.with_interval(name, expected[0])
    held_out = {}
    for name, table in zip(names, predictions, strict=True):
        rows = np.flatnonzero(np.isfinite(table[0]))
        measured = data.readings[name].means[rows]
        value, low, high = table[:, rows]
        held_out[name] = HeldOut(
            rows,
            len(np.unique(groups[rows])),
            measured,
            value,
            low,
            high,
            data.melt_numbers is not None,
        )
    return held_out


def _regions(models: FittedModels, chosen: Bools) -> Ints:
    """The number of each `chosen` sample's region of composition, and -1 for others: (samples,).

    There are up to 16 regions. Each region in turn is split at the median of the amount that varies
    most in it.
    """
    amounts = models.problem.space.rules.amounts(models.data.targets)
    labels = np.where(chosen, 0, -1)
    for halving in range(_HALVINGS):
        for label in np.unique(labels[chosen]):
            rows = np.flatnonzero(labels == label)
            widest = amounts[rows, amounts[rows].std(axis=0).argmax()]
            labels[rows[widest > np.median(widest)]] += 2**halving
    return labels


def _centred(values: Floats, melts: Ints) -> Floats:
    """Each value minus the mean of the values that have the same number in `melts`."""
    return values - np.bincount(melts, values)[melts] / np.bincount(melts)[melts]


def _alloy_groups(models: FittedModels, scored: Bools) -> Ints:
    """A label for each sample, shared by the samples that are held out together: (samples,).

    The samples of a melt always share one. So do all treatments of an alloy, unless alloys are few.
    """
    targets, melts = models.data.targets, models.data.melt_numbers
    by_alloy = similarity_groups(models, targets.untreated())
    if melts is not None:
        by_alloy = by_alloy[np.unique(melts, return_index=True)[1]][melts]
    if len(np.unique(by_alloy[scored])) >= FEWEST_ALLOYS:
        return by_alloy
    if melts is None:
        return similarity_groups(models, targets)
    return np.where(
        np.bincount(melts)[melts] > 1, len(melts) + melts, similarity_groups(models, targets)
    )


def similarity_groups(models: FittedModels, alloys: Candidates) -> Ints:
    """A group label for each alloy, shared by those with nearly the same amounts and settings.

    In every scaled input, an alloy lies within `_SAME_ALLOY` of the first alloy of its group.
    """
    labels = np.full(len(alloys), -1)
    if not len(alloys):
        return labels
    amounts = models.problem.space.rules.amounts(alloys)
    # An element that is meant to be constant varies too, by the error of its analysis.
    spans = np.maximum(np.ptp(amounts, axis=0), amounts.mean(axis=0) / 2) + 1e-12
    points = np.hstack([amounts / spans, alloys.treatment_inputs()])
    tree = KDTree(points)
    for row in range(len(alloys)):
        if labels[row] < 0:
            near = np.array(tree.query_ball_point(points[row], _SAME_ALLOY, p=np.inf))
            labels[near[labels[near] < 0]] = row
    return labels


def _folds(groups: Ints, scored: Bools) -> Ints:
    """The cross-validation fold of each sample, with each group in one fold: (samples,).

    The groups are sorted by which properties they have in `scored`, (properties, samples), and are
    then given to the folds in turn.
    """
    labels, members = np.unique(groups, return_inverse=True)
    has_property = [np.bincount(members, of_property, len(labels)) > 0 for of_property in scored]
    order = np.lexsort([np.random.default_rng(0).random(len(labels)), *has_property])
    return np.argsort(order)[members] % _FOLDS
