"""Scores that compare a model's predictions with known labels or values."""

from typing import TypedDict

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints

CALIBRATION_BINS = 5
"""The number of equally wide bins of probability. It was chosen by judgement."""


class ClassScores(TypedDict):
    """How well one class is recognised, at a probability threshold of 0.5.

    A ratio is None where its denominator is 0.
    """

    precision: float | None
    """The share of the alloys predicted to be in the class that are in it."""
    recall: float | None
    """The share of the alloys in the class that are predicted to be in it."""
    f1: float | None
    """The harmonic mean of precision and recall."""
    support: int
    """The number of alloys that are in the class."""


class Screening(TypedDict):
    """How many alloys remain if those with a low probability of a single phase are dropped."""

    threshold: float
    """The probability of a single phase that an alloy needs to be kept."""
    before: list[int]
    """The numbers of single-phase alloys and of other alloys, before any is dropped."""
    after: list[int]
    """The numbers of single-phase alloys and of other alloys that are kept."""


class CalibrationBin(TypedDict):
    """The predicted and the observed share of single phases, in one bin of probability."""

    said: float
    """The mean predicted probability of the alloys in the bin."""
    found: float
    """The share of the alloys in the bin that are labelled as single phase."""
    alloys: int
    """The number of alloys in the bin."""


class ClassificationScores(TypedDict):
    """How well probabilities of a single phase match the labels."""

    alloys: int
    """The number of alloys that were scored."""
    auc: float | None
    """The area under the ROC curve: 1 is perfect and 0.5 is chance. None with only one class."""
    log_loss: float
    """The mean negative log probability of the true labels. Lower is better."""
    single_phase: ClassScores
    """How well the single-phase alloys are recognised."""
    multi_phase: ClassScores
    """How well the alloys with several phases are recognised."""
    screening: Screening
    """How many alloys of each class remain if the unlikely ones are dropped."""
    calibration: list[CalibrationBin]
    """One entry for each of five equally wide bins of probability that holds an alloy."""
    calibration_error: float
    """The expected calibration error: the mean of |said - found|, weighted by alloys."""


class RegressionScores(TypedDict):
    """How well estimates match the true values."""

    alloys: int
    """The number of alloys that were scored."""
    rmse: float
    """The root-mean-square error, in the unit of the values."""
    r2: float | None
    """The share of the variance that the estimates explain. None if all values are the same."""


def system_folds(fractions: Floats, folds: int, seed: int = 0) -> Ints:
    """The cross-validation fold of each alloy: (alloys, elements) -> (alloys,).

    Alloys with the same set of elements share a fold, since they are often near-duplicates.
    """
    systems = np.unique(fractions > 0, axis=0, return_inverse=True)[1].ravel()
    return np.random.default_rng(seed).permutation(systems.max() + 1)[systems] % folds


def auc(probabilities: Floats, labels: Floats) -> float | None:
    """The area under the ROC curve, with ties counted as half. None if there is one class."""
    positive, negative = probabilities[labels == 1], np.sort(probabilities[labels == 0])
    if not (len(positive) and len(negative)):
        return None
    beaten = np.searchsorted(negative, positive) + np.searchsorted(negative, positive, "right")
    return float(beaten.mean() / 2 / len(negative))


def log_loss(probabilities: Floats, labels: Floats) -> float:
    """The mean negative log probability that the predictions give to the true labels."""
    return float(
        -np.log(np.maximum(np.where(labels, probabilities, 1 - probabilities), 1e-9)).mean()
    )


def classification_scores(
    probabilities: Floats, labels: Floats, threshold: float
) -> ClassificationScores:
    """All scores of these probabilities of a single phase against their labels, 1 or 0.

    `threshold` is used for the screening counts only.
    """
    kept = labels[probabilities >= threshold]
    bins = np.minimum(probabilities * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(int)
    calibration = [
        CalibrationBin(
            said=probabilities[rows].mean(), found=labels[rows].mean(), alloys=int(rows.sum())
        )
        for rows in (bins == n for n in np.unique(bins))
    ]
    gaps = [row["alloys"] * abs(row["said"] - row["found"]) for row in calibration]
    return {
        "alloys": len(labels),
        "auc": auc(probabilities, labels),
        "log_loss": log_loss(probabilities, labels),
        "single_phase": _class_scores(probabilities >= 0.5, labels == 1),
        "multi_phase": _class_scores(probabilities < 0.5, labels == 0),
        "screening": {
            "threshold": threshold,
            "before": [int(labels.sum()), int((1 - labels).sum())],
            "after": [int(kept.sum()), int((1 - kept).sum())],
        },
        "calibration": calibration,
        "calibration_error": sum(gaps) / len(labels),
    }


def regression_scores(estimates: Floats, values: Floats) -> RegressionScores:
    """The root-mean-square error and the R² of estimates against the true values."""
    error = float(np.mean((estimates - values) ** 2))
    explained = 1 - error / float(values.var()) if values.var() else None
    return {"alloys": len(values), "rmse": error**0.5, "r2": explained}


def _class_scores(predicted: Bools, true: Bools) -> ClassScores:
    """The precision, recall, F1 and support of a class, from its predicted and true members."""
    hits = int((predicted & true).sum())
    return {
        "precision": _ratio(hits, predicted.sum()),
        "recall": _ratio(hits, true.sum()),
        "f1": _ratio(2 * hits, predicted.sum() + true.sum()),
        "support": int(true.sum()),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
