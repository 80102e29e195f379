"""What the models expect of alloys and samples, as it is recorded and reported."""

import numpy as np

from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.arrays import Ints
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.record.summaries import MEASURED, AlloyPrediction, Interval
from alloyloop.domain.space.candidates import Candidates


def expectations(
    models: FittedModels, alloys: Candidates, with_properties: bool = True
) -> list[AlloyPrediction]:
    """For each alloy, its predicted properties with 90% intervals, and its phase probability.

    Without `with_properties`, the predicted properties are left empty.
    """
    intervals = (
        intervals_of(models, alloys) if with_properties else [{} for _ in range(len(alloys))]
    )
    answers: list[AlloyPrediction] = [{"predictions": by_name} for by_name in intervals]
    if models.classifier:
        for answer, probability, row in zip(
            answers, models.probability(alloys), alloys.descriptors, strict=True
        ):
            answer["probability"] = float(probability)
            pairs = zip(DESCRIPTORS, row.tolist(), strict=True)
            answer["descriptors"] = {name: float(f"{x:.6g}") for name, x in pairs if np.isfinite(x)}
    if models.problem.prior:
        for answer, remarks in zip(answers, models.problem.prior.remarks(alloys), strict=True):
            answer.update(remarks)
    return answers


def sample_expectations(models: FittedModels, rows: Ints) -> list[AlloyPrediction]:
    """The predicted properties and phase probability of the samples `models.data.made[rows]`.

    A value that was measured on a sample is given in place of its prediction.
    """
    intervals = intervals_of(models, models.data.made.take(rows), rows)
    answers: list[AlloyPrediction] = [{"predictions": by_name} for by_name in intervals]
    for name, readings in models.data.readings.items():
        for by_name, row in zip(intervals, rows.tolist(), strict=True):
            if not np.isnan(value := float(readings.means[row])):
                by_name[name] = Interval(value=value, low=value, high=value, source=MEASURED)
                levels = models.ranges[name].levels
                if value in levels.values():
                    by_name[name]["chances"] = {
                        level: 1.0 if score == value else 0.0 for level, score in levels.items()
                    }
                if side := models.data.ranking.records[row].bound(name):
                    by_name[name]["bound"] = ">" if side > 0 else "<"
    if models.classifier:
        for answer, chance in zip(answers, models.probability_of_samples(rows), strict=True):
            answer["probability"] = float(chance)
    return answers


def intervals_of(
    models: FittedModels, alloys: Candidates, rows: Ints | None = None
) -> list[dict[str, Interval]]:
    """For each alloy, the median and 90% interval of every property that can be predicted.

    If the alloys are existing samples, `rows` has their indices in `models.data.made`.
    """
    intervals: list[dict[str, Interval]] = [{} for _ in range(len(alloys))]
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
        for row, (value, low, high) in enumerate(ends.T.tolist()):
            if unlisted is not None and unlisted[row]:
                continue
            intervals[row][name] = interval = Interval(value=value, low=low, high=high)
            if chances:
                interval["chances"] = {level: float(p[row]) for level, p in chances.items()}
            if source:
                interval["source"] = source.source
            if not known[row]:
                interval["extrapolated"] = True
    return intervals
