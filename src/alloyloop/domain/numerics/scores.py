"""How good a phase model's predictions are."""

from typing import TypedDict

import numpy as np

from alloyloop.domain.arrays import Bools, Floats, Ints

CALIBRATION_BINS = 5
"""Of equal width. Chosen by judgement."""


class ClassScores(TypedDict):
    """For one class, at a threshold of 0.5. A ratio is None where its denominator is 0."""

    precision: float | None
    recall: float | None
    f1: float | None
    support: int


class Screening(TypedDict):
    """Counts of [single-phase, other] alloys, before and after those under `threshold` go."""

    threshold: float
    before: list[int]
    after: list[int]


class CalibrationBin(TypedDict):
    """The mean predicted probability in a bin, and the share that was single phase."""

    said: float
    found: float
    alloys: int


class ClassificationScores(TypedDict):
    """How well probabilities of a single phase match the labels."""

    alloys: int
    auc: float | None
    log_loss: float
    single_phase: ClassScores
    multi_phase: ClassScores
    screening: Screening
    calibration: list[CalibrationBin]
    calibration_error: float
    """The expected calibration error: the mean of |said - found|, weighted by alloys."""


class RegressionScores(TypedDict):
    """How well estimates match the values. `r2` is None if the values are all the same."""

    alloys: int
    rmse: float
    r2: float | None


def system_folds(fractions: Floats, folds: int, seed: int = 0) -> Ints:
    """Each alloy's fold. A chemical system is never split, since its alloys are near-twins."""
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
    """The mean of -ln P(label)."""
    return float(
        -np.log(np.maximum(np.where(labels, probabilities, 1 - probabilities), 1e-9)).mean()
    )


def classification_scores(
    probabilities: Floats, labels: Floats, threshold: float
) -> ClassificationScores:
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
    error = float(np.mean((estimates - values) ** 2))
    explained = 1 - error / float(values.var()) if values.var() else None
    return {"alloys": len(values), "rmse": error**0.5, "r2": explained}


def _class_scores(predicted: Bools, true: Bools) -> ClassScores:
    hits = int((predicted & true).sum())
    return {
        "precision": _ratio(hits, predicted.sum()),
        "recall": _ratio(hits, true.sum()),
        "f1": _ratio(2 * hits, predicted.sum() + true.sum()),
        "support": int(true.sum()),
    }


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
