"""Each sample's prediction when it was ordered, its result, and its prediction now."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.expectations import expectations, intervals_of
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.summaries import AlloyPrediction, Interval
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.views.intervals import interval

AS_WANTED = "came out as wanted"
"""The property of the rows that hold the classifier's probability."""
_MOMENTS = ("when_ordered", "now")
_SAMPLE_COLUMNS = ("sample_id", "lab_id", "batch", "status", "formula")
_PROPERTY_COLUMNS = (
    *("property", "unit", "measured"),
    *("predicted_when_ordered", "low_when_ordered", "high_when_ordered", "within_interval"),
    *("predicted_now", "low_now", "high_now", "remark_when_ordered", "remark_now"),
)


def prediction_table(
    models: FittedModels, ledger: Ledger
) -> tuple[list[str], list[dict[str, object]]]:
    """The header and the rows of a table of predictions, with a row for each sample and property.

    A library has no rows of its own, but each of its points has.
    """
    spec, training = models.spec, models.data.ranking.records
    awaited = [record for record in ledger.pending(spec) if not record.has_results(spec)]
    now = dict(zip((r.id for r in awaited), _predict_awaited(models, awaited), strict=True))
    now |= zip((r.id for r in training), _predict_made(models), strict=True)
    outcomes = dict(zip((r.id for r in training), models.data.feasible.tolist(), strict=True))
    derived, rows = _derived_values(models), []
    for record in (r for r in ledger.in_order() if r.id in now and not r.is_library):
        sample: dict[str, object] = {
            **record.treatment,
            "sample_id": record.id,
            "lab_id": "; ".join(record.aliases),
            "batch": record.sample.batch,
            "status": record.status(spec),
            "formula": spec.space.formula(record.sample.composition),
        }
        then_and_now = record.sample.reasons, now[record.id]
        rows += [sample | cells for cells in _property_rows(models, record, then_and_now, derived)]
        if any("probability" in prediction for prediction in then_and_now):
            outcome = outcomes.get(record.id, np.nan)
            row: dict[str, object] = {"property": AS_WANTED}
            row["measured"] = None if np.isnan(outcome) else int(outcome)
            for moment, prediction in zip(_MOMENTS, then_and_now, strict=True):
                row[f"predicted_{moment}"] = _rounded(prediction.get("probability"))
            rows.append(sample | row)
    varied = (
        variable.name for variable in spec.process if variable.name not in spec.fixed_treatment
    )
    header = [*dict.fromkeys([*_SAMPLE_COLUMNS, *varied, *_PROPERTY_COLUMNS])]
    return header, [{name: row.get(name) for name in header} for row in rows]


def _predict_awaited(models: FittedModels, records: list[Record]) -> list[AlloyPrediction]:
    """Today's prediction for each sample that has no result yet."""
    if not records:
        return []
    melts = [record.sample.melt for record in records]
    alloys = Candidates.of(models.spec, [record.as_made for record in records])
    return expectations(models.of_melt(melts if any(melts) else ""), alloys)


def _predict_made(models: FittedModels) -> list[AlloyPrediction]:
    """Today's prediction for each sample of the training data.

    These are the models' estimates, and not the values that were measured.
    """
    if not len(made := models.data.made):
        return []
    predictions: list[AlloyPrediction] = [
        {"predictions": intervals} for intervals in intervals_of(models, made, np.arange(len(made)))
    ]
    if models.classifier:
        for prediction, probability in zip(
            predictions, models.probability(made).tolist(), strict=True
        ):
            prediction["probability"] = probability
    return predictions


def _derived_values(models: FittedModels) -> dict[tuple[str, str], float]:
    """By (sample id, property), each value that a formula computes from measured properties.

    A sample has no value where one of the formula's inputs is only a bound.
    """
    spec, records = models.spec, models.data.ranking.records
    derived: dict[tuple[str, str], float] = {}
    for name, used in spec.derived.items() if records else ():
        exact = {
            measured: np.array(
                [None if r.bound(measured) else r.mean(measured) for r in records], float
            )
            for measured in used
        }
        values = models.problem.computed(name, models.data.made, exact).tolist()
        derived |= {(r.id, name): x for r, x in zip(records, values, strict=True) if np.isfinite(x)}
    return derived


def _property_rows(
    models: FittedModels,
    record: Record,
    then_and_now: tuple[Mapping[str, Any], ...],
    derived: Mapping[tuple[str, str], float],
) -> Iterator[dict[str, object]]:
    """Yields a table row for each property of a sample, with its result and two predictions.

    `then_and_now` holds what was predicted when the sample was ordered, and what is predicted now.
    """
    spec = models.spec
    for name in (*spec.measured, *spec.derived):
        is_measured = name in spec.measured
        value = record.mean(name) if is_measured else derived.get((record.id, name))
        row: dict[str, object] = {
            "property": name,
            "unit": models.data.units.get(name) or spec.described(name).stated_unit,
            "measured": record.cell(spec, name) if is_measured else _rounded(value),
        }
        predictions = [forecast.get("predictions", {}).get(name) for forecast in then_and_now]
        for moment, prediction in zip(_MOMENTS, predictions, strict=True):
            if prediction:
                ends = {
                    "predicted": prediction["value"],
                    "low": prediction["low"],
                    "high": prediction["high"],
                }
                for end, x in ends.items():
                    row[f"{end}_{moment}"] = (
                        spec.cell(name, x) if "chances" in prediction else _rounded(x)
                    )
                row[f"remark_{moment}"] = _remark(prediction)
        if predictions[0] and value is not None and record.is_feasible(spec):
            row["within_interval"] = _is_within(predictions[0], value, record.bound(name))
        yield row


def _is_within(prediction: Interval, value: float, side: int) -> int | None:
    """1 if the value is inside the predicted interval, 0 if it is not, and None if unknown.

    `side` is 1 or -1 if the value is only a lower or upper bound, and otherwise 0.
    """
    above, below = value > prediction["high"], value < prediction["low"]
    if side:
        return 0 if (above if side > 0 else below) else None
    return int(not (above or below))


def _remark(prediction: Interval) -> str:
    """Notes on a prediction: the chances of its levels, its source, and whether it extrapolates."""
    remarks = [interval(prediction)] if "chances" in prediction else []
    if "source" in prediction:
        remarks.append(f"from {prediction['source']}")
    if prediction.get("extrapolated"):
        remarks.append("extrapolated")
    return "; ".join(remarks)


def _rounded(value: float | None) -> float | None:
    """The value with six significant digits."""
    return None if value is None else float(f"{value:.6g}")
