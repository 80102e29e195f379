"""How good a phase model's predictions are."""

from typing import Any

import numpy as np

from alloyloop.domain.arrays import Floats, Ints


def system_folds(fractions: Floats, folds: int, seed: int = 0) -> Ints:
    """Each alloy's fold. A chemical system is never split, since its alloys are near-twins."""
    systems = np.unique(fractions > 0, axis=0, return_inverse=True)[1].ravel()
    return np.random.default_rng(seed).permutation(systems.max() + 1)[systems] % folds


def auc(chances: Floats, labels: Floats) -> float | None:
    positive, negative = chances[labels == 1], np.sort(chances[labels == 0])
    if not (len(positive) and len(negative)):
        return None
    beaten = np.searchsorted(negative, positive) + np.searchsorted(negative, positive, "right")
    return float(beaten.mean() / 2 / len(negative))


def log_loss(chances: Floats, labels: Floats) -> float:
    return float(-np.log(np.maximum(np.where(labels, chances, 1 - chances), 1e-9)).mean())


def classification_scores(chances: Floats, labels: Floats, threshold: float) -> dict[str, Any]:
    scores: dict[str, Any] = {"alloys": len(labels), "auc": auc(chances, labels)}
    scores["log_loss"] = log_loss(chances, labels)
    for name, label in (("single_phase", True), ("multi_phase", False)):
        said, true = (chances >= 0.5) == label, labels == label
        hits = int((said & true).sum())
        scores[name] = {
            "precision": _ratio(hits, said.sum()),
            "recall": _ratio(hits, true.sum()),
            "f1": _ratio(2 * hits, said.sum() + true.sum()),
            "support": int(true.sum()),
        }
    kept = labels[chances >= threshold]
    scores["screening"] = {
        "threshold": threshold,
        "before": [int(labels.sum()), int((1 - labels).sum())],
        "after": [int(kept.sum()), int((1 - kept).sum())],
    }
    bins = np.minimum(chances * 5, 4).astype(int)
    scores["calibration"] = [
        {"said": chances[rows].mean(), "found": labels[rows].mean(), "alloys": int(rows.sum())}
        for rows in (bins == n for n in np.unique(bins))
    ]
    gaps = [row["alloys"] * abs(row["said"] - row["found"]) for row in scores["calibration"]]
    return scores | {"calibration_error": sum(gaps) / len(labels)}


def regression_scores(estimates: Floats, values: Floats) -> dict[str, Any]:
    error = float(np.mean((estimates - values) ** 2))
    explained = 1 - error / values.var() if values.var() else None
    return {"alloys": len(values), "rmse": error**0.5, "r2": explained}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
