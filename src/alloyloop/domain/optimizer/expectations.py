"""What the models expect of alloys and samples, as it is recorded and reported."""

import numpy as np

from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.arrays import Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.summaries import MEASURED, AlloyPrediction, Interval
from alloyloop.domain.space.candidates import Candidates


def expectations(
    models: FittedModels, alloys: Candidates, with_properties: bool = True
) -> list[AlloyPrediction]:
    """For each alloy: predictions with 90% intervals, and its phase probability."""
    intervals = (
        intervals_of(models, alloys) if with_properties else [{} for _ in range(len(alloys))]
    )
    found: list[AlloyPrediction] = [{"predictions": one} for one in intervals]
    if models.classifier:
        for one, probability, row in zip(
            found, models.probability(alloys), alloys.descriptors, strict=True
        ):
            one["probability"] = float(probability)
            pairs = zip(DESCRIPTORS, row.tolist(), strict=True)
            one["descriptors"] = {name: float(f"{x:.6g}") for name, x in pairs if np.isfinite(x)}
    if models.problem.prior:
        for one, remarks in zip(found, models.problem.prior.remarks(alloys), strict=True):
            one.update(remarks)
    return found


def sample_expectations(models: FittedModels, rows: Ints) -> list[AlloyPrediction]:
    """For rows of the training data. What a sample has shown stands as it was measured."""
    intervals = intervals_of(models, models.data.made.take(rows), rows)
    found: list[AlloyPrediction] = [{"predictions": one} for one in intervals]
    for name, readings in models.data.readings.items():
        for one, row in zip(intervals, rows.tolist(), strict=True):
            if not np.isnan(value := float(readings.means[row])):
                one[name] = Interval(value=value, low=value, high=value, source=MEASURED)
                levels = models.ranges[name].levels
                if value in levels.values():
                    one[name]["chances"] = {k: float(x == value) for k, x in levels.items()}
                if side := models.data.ranking.records[row].bound(name):
                    one[name]["bound"] = ">" if side > 0 else "<"
    if models.classifier:
        for answer, chance in zip(found, models.probability_of_samples(rows), strict=True):
            answer["probability"] = float(chance)
    return found


def intervals_of(
    models: FittedModels, alloys: Candidates, rows: Ints | None = None
) -> list[dict[str, Interval]]:
    found: list[dict[str, Interval]] = [{} for _ in range(len(alloys))]
    for name in models.spec.predicted:
        measured = name in models.spec.measured
        if not (expected := models.expected(name, alloys, rows)):
            continue
        forecast, source = expected
        known = source.knows(alloys) if source and source.knows else np.ones(len(alloys), bool)
        ends = models.with_interval(name, forecast)
        chances = models.ranges[name].chances(forecast) if measured else {}
        # A formula has no value for an alloy that lacks one of its pool columns.
        is_exact = not measured and name not in models.spec.derived
        unlisted = np.isnan(models.problem.computed(name, alloys, {})) if is_exact else None
        for row, (one, (value, low, high)) in enumerate(zip(found, ends.T.tolist(), strict=True)):
            if unlisted is None or not unlisted[row]:
                one[name] = Interval(value=value, low=low, high=high)
                if chances:
                    one[name]["chances"] = {level: float(p[row]) for level, p in chances.items()}
                if source:
                    one[name]["source"] = source.source
                if not known[row]:
                    one[name]["extrapolated"] = True
    return found
