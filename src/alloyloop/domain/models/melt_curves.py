"""Each melt's ageing or tempering curve: its coupons, and what the model expects between them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.summaries import CouponValue, MeltCurves, MeltLine
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.spec.merits import merit

MAX_MELTS = 100
"""The most melts whose curves are given."""
_MAX_LINES, _STEPS = 6, 21
_ENOUGH_TIMES = 3
"""The number of times from which a melt's curves run along time, even with more temperatures."""


def melt_curves(models: FittedModels, name: str) -> list[MeltCurves]:
    """For each melt with several treatments, the property's curves along one process variable.

    An example is hardness against ageing time. The melt with the best coupon comes first, and there
    are at most `MAX_MELTS`. A library has none, since its points are different alloys.
    """
    data, readings = models.data, models.data.readings[name]
    is_a_coupon = np.array([not record.sample.place for record in data.ranking.records], bool)
    rows = np.flatnonzero(np.isfinite(readings.means) & readings.on_curves & is_a_coupon)
    if data.results[name].count < MIN_KNOWN:
        return []
    goal = next((objective for objective in models.spec.objectives if objective.name == name), None)
    merits = merit(goal, readings.means) if goal else np.zeros(len(readings.means))
    by_melt = defaultdict(list)
    for row in rows[np.argsort(-merits[rows], kind="stable")].tolist():
        by_melt[str(data.melts[row])].append(row)
    curves = []
    for melt, coupons in by_melt.items():
        column = _curve_variable(data.made.take(coupons))
        if column is not None:
            curves.append(_curves_of_melt(models, name, melt, np.array(coupons), column))
        if len(curves) == MAX_MELTS:
            break
    return curves


def _curve_variable(coupons: Candidates) -> int | None:
    """The index of the process variable to plot these coupons against; None if none varies.

    It is a time with at least `_ENOUGH_TIMES` values if there is one. Otherwise it is the variable
    with the most values, and a numeric one goes before any category.
    """
    ranks = {}
    for column, variable in enumerate(coupons.variables):
        settings = coupons.settings[:, column]
        if (count := len(np.unique(settings[np.isfinite(settings)]))) > 1:
            is_time = variable.dimension == "time"
            ranks[column] = (is_time and count >= _ENOUGH_TIMES, variable.numeric, count, is_time)
    return max(ranks, key=lambda column: ranks[column], default=None)


def _curves_of_melt(
    models: FittedModels, name: str, melt: str, rows: Ints, column: int
) -> MeltCurves:
    """One melt's predicted curves of `name` along the variable in `column`, and its results.

    `rows` has the indices of its coupons in the training data, the best first. There is one curve
    for each setting of the other variables, up to `_MAX_LINES`: that of the best coupon, and then
    those with the most coupons.
    """
    data, variable = models.data, models.data.made.variables[column]
    coupons = data.made.take(rows)
    x = coupons.settings[:, column]
    in_logs = bool(variable.in_logs and (x > 0).any())
    on_a_line = x > 0 if in_logs else np.isfinite(x)
    if variable.dimension == "time":
        skipped = inapplicable_settings(coupons.variables, coupons.settings)[:, column]
        x = np.where(skipped, 0, x)
    by_treatment = defaultdict(list)
    for position in np.flatnonzero(on_a_line).tolist():
        by_treatment[np.delete(coupons.settings[position], column).tobytes()].append(position)
    first, *others = by_treatment.values()
    drawn = [first, *sorted(others, key=len, reverse=True)][:_MAX_LINES]
    drawn.sort(
        key=lambda line: np.nan_to_num(np.delete(coupons.settings[line[0]], column)).tolist()
    )
    if variable.numeric:
        levels = _levels(data.made.settings[:, column], in_logs)
    else:
        levels = np.unique(x[on_a_line])
    treatments = [coupons.candidate(row).treatment for row in range(len(rows))]
    compared = coupons.take([first for first, *_ in by_treatment.values()]) if others else data.made
    varied = [
        other.name
        for other, settings in zip(compared.variables, compared.settings.T, strict=True)
        if other is not variable and len(np.unique(settings)) > 1
    ]

    def coupon_value(position: int) -> CouponValue:
        """The result of the coupon at this position of `rows`."""
        record = data.ranking.records[rows[position]]
        return {
            "sample_id": record.id,
            "level": float(x[position]),
            "measured": float(data.readings[name].means[rows[position]]),
            "bound": SIGNS[record.bound(name)],
        }

    lines: list[MeltLine] = []
    for positions in drawn:
        alloys = coupons.take([positions[0]] * len(levels))
        settings = alloys.settings.copy()
        settings[:, column] = levels
        forecast = models.models[name].forecast(
            replace(alloys, settings=settings), measured=True, melts=[melt] * len(levels)
        )
        values, low, high = models.with_interval(name, forecast).tolist()
        treatment = treatments[positions[0]]
        lines.append(
            {
                "treatment": {key: treatment[key] for key in varied if key in treatment},
                "curve": {"levels": levels.tolist(), "values": values, "low": low, "high": high},
                "coupons": [coupon_value(position) for position in positions],
            }
        )
    rest = [
        coupon_value(n) for n in range(len(rows)) if not any(n in positions for positions in drawn)
    ]
    return {
        "melt_id": melt,
        "variable": variable.name,
        "in_logs": in_logs,
        "lines": lines,
        "other_coupons": [coupon for coupon in rest if np.isfinite(coupon["level"])],
    }


def _levels(tried: Floats, in_logs: bool) -> Floats:
    """`_STEPS` values from the lowest to the highest of `tried`, evenly spaced or even in logs."""
    if in_logs:
        positive = tried[tried > 0]
        return np.geomspace(positive.min(), positive.max(), _STEPS)
    stated = tried[np.isfinite(tried)]
    return np.linspace(stated.min(), stated.max(), _STEPS)
