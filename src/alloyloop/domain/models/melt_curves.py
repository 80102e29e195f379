"""Each melt's ageing or tempering curve: its coupons, and what the model expects between them."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import MIN_KNOWN, FittedModels
from alloyloop.domain.models.summaries import CouponValue, MeltCurves, MeltLine
from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.spec.merits import merit

MAX_MELTS = 100
_MAX_LINES, _STEPS = 6, 21
_ENOUGH_TIMES = 3
"""With so many times, a melt's curves run along time even if it had more temperatures."""


def melt_curves(models: FittedModels, name: str) -> list[MeltCurves]:
    """For the melts that have values under several treatments, those with the best coupon first.

    A library has none, since its points are different alloys.
    """
    data, readings = models.data, models.data.readings[name]
    is_a_coupon = np.array([not record.sample.place for record in data.ranking.records], bool)
    rows = np.flatnonzero(np.isfinite(readings.means) & readings.on_curves & is_a_coupon)
    if data.results[name].count < MIN_KNOWN:
        return []
    aim = next((one for one in models.spec.objectives if one.name == name), None)
    merits = merit(aim, readings.means) if aim else np.zeros(len(readings.means))
    by_melt = defaultdict(list)
    for row in rows[np.argsort(-merits[rows], kind="stable")].tolist():
        by_melt[str(data.melts[row])].append(row)
    found = []
    for melt, coupons in by_melt.items():
        column = _axis(data.made.take(coupons))
        if column is not None:
            found.append(_of_a_melt(models, name, melt, np.array(coupons), column))
        if len(found) == MAX_MELTS:
            break
    return found


def _axis(coupons: Candidates) -> int | None:
    """The variable that the curves run along: a time, or else the number with the most levels."""
    ranks = {}
    for column, variable in enumerate(coupons.variables):
        settings = coupons.settings[:, column]
        if (count := len(np.unique(settings[np.isfinite(settings)]))) > 1:
            is_time = variable.dimension == "time"
            ranks[column] = (is_time and count >= _ENOUGH_TIMES, variable.numeric, count, is_time)
    return max(ranks, key=lambda column: ranks[column], default=None)


def _of_a_melt(models: FittedModels, name: str, melt: str, rows: Ints, column: int) -> MeltCurves:
    """`rows` has the best coupon first. Its line is drawn, and then those with the most coupons."""
    data, variable = models.data, models.data.made.variables[column]
    coupons = data.made.take(rows)
    places = coupons.settings[:, column]
    in_logs = bool(variable.in_logs and (places > 0).any())
    on_a_line = places > 0 if in_logs else np.isfinite(places)
    if variable.dimension == "time":
        skipped = inapplicable_settings(coupons.variables, coupons.settings)[:, column]
        places = np.where(skipped, 0, places)
    sets = defaultdict(list)
    for position in np.flatnonzero(on_a_line).tolist():
        sets[np.delete(coupons.settings[position], column).tobytes()].append(position)
    first, *others = sets.values()
    drawn = [first, *sorted(others, key=len, reverse=True)][:_MAX_LINES]
    drawn.sort(key=lambda one: np.nan_to_num(np.delete(coupons.settings[one[0]], column)).tolist())
    if variable.numeric:
        levels = _levels(data.made.settings[:, column], in_logs)
    else:
        levels = np.unique(places[on_a_line])
    treatments = [coupons.candidate(row).treatment for row in range(len(rows))]
    compared = coupons.take([first for first, *_ in sets.values()]) if others else data.made
    varied = [
        one.name
        for one, settings in zip(compared.variables, compared.settings.T, strict=True)
        if one is not variable and len(np.unique(settings)) > 1
    ]

    def value(position: int) -> CouponValue:
        record = data.ranking.records[rows[position]]
        return {
            "sample_id": record.id,
            "level": float(places[position]),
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
                "coupons": [value(position) for position in positions],
            }
        )
    rest = [value(n) for n in range(len(rows)) if not any(n in positions for positions in drawn)]
    return {
        "melt_id": melt,
        "variable": variable.name,
        "in_logs": in_logs,
        "lines": lines,
        "other_coupons": [coupon for coupon in rest if np.isfinite(coupon["level"])],
    }


def _levels(tried: Floats, in_logs: bool) -> Floats:
    """Even steps over the range that any melt has been tried in."""
    tried = tried[tried > 0 if in_logs else np.isfinite(tried)]
    return (np.geomspace if in_logs else np.linspace)(tried.min(), tried.max(), _STEPS)
