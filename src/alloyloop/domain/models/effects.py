"""What each element and process variable does to a property.

Measured alloys are moved together through the range that has data, and their predictions are
averaged: the partial dependence of Friedman (2001), kept on the simplex.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypedDict

import numpy as np
from scipy.spatial.distance import cdist

from alloyloop.domain.alloys.composition import fractions_of, setting
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.cross_validation import typical_samples
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.forecast import INTERVAL
from alloyloop.domain.models.linked import in_units
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.record.summaries import Effect
from alloyloop.domain.space.candidates import Candidates, without_inapplicable

_LEVELS = 7
_TRIMMED_SHARE = 0.02
"""The share of the values at each end that is left out of the range that has data."""
_MAX_CATEGORIES = 12
_WORK = 1e6
"""The kernel entries that may be spent. They set how many alloys are moved."""
_FEWEST_MOVED = 10
_MOST_MOVED = 40


class _Naming(TypedDict):
    """The keys of an `Effect` that say what it is the effect of."""

    name: str
    kind: Literal["element", "variable", "category"]
    per: str
    unit: str


@dataclass(frozen=True)
class _Sweep:
    """Representative alloys, each moved through the levels of one input."""

    naming: _Naming
    levels: Floats
    positions: Floats
    """The levels on the scale of the slope, which is log₂ for an effect per doubling."""
    counts: Floats
    """How many samples lie nearest to each level."""
    alloys: Candidates
    """The moved alloys, level after level."""
    shares: Floats
    """The weight of each representative alloy in the average."""


def effects(models: FittedModels, name: str) -> list[Effect]:
    """The partial dependence of the property `name` on each element and variable that varies.

    The effect whose curve spans the widest range of the property comes first.
    """
    made, model = models.data.made.take(typical_samples(models, name)), models.models[name]
    inputs = len(made.elements) + len(made.variables)
    most = int(np.clip(_WORK / (max(model.size, 1) * _LEVELS * inputs), _FEWEST_MOVED, _MOST_MOVED))
    results, value_range = [], models.ranges[name]
    for sweep in (*_element_sweeps(models, made, most), *_variable_sweeps(models, made, most)):
        joint = in_units(model.joint(sweep.alloys), model.warp)
        averages = np.kron(np.eye(len(sweep.levels)), sweep.shares)
        medians = np.clip(joint.mean, value_range.low, value_range.high)
        results.append(
            _effect(sweep, averages @ medians, averages @ joint.covariance() @ averages.T)
        )
    return sorted(results, key=lambda effect: -effect["span"])


def _effect(sweep: _Sweep, curve: Floats, covariance: Floats) -> Effect:
    """The slope, range, peak and trough of one partial-dependence curve, with 90% intervals.

    `curve` has the mean prediction at each of `sweep.levels`, and `covariance` is (levels, levels).
    """

    def margin(contrast: Floats) -> float:
        """Half the width of the 90% interval of `contrast @ curve`."""
        return INTERVAL * float(np.sqrt(np.maximum(contrast @ covariance @ contrast, 0)))

    weights, identity = sweep.counts / sweep.counts.sum(), np.eye(len(curve))
    offsets = sweep.positions - weights @ sweep.positions
    slope = weights * offsets / (weights @ offsets**2)
    change, slope_margin = float(slope @ curve), margin(slope)
    margins = np.array([margin(row - weights) for row in identity])

    def turning_point(sign: int) -> float | None:
        """The input's value at the curve's peak (`sign` 1) or trough (-1), or None if it has none.

        It must differ from both ends of the curve by more than half the 90% interval of the
        difference.
        """
        top = int(np.argmax(sign * curve))
        clear = (
            sign * (curve[top] - curve[end]) > margin(identity[top] - identity[end])
            for end in (0, -1)
        )
        if not all(clear):
            return None
        a, b, _ = np.polyfit(sweep.positions[top - 1 : top + 2], curve[top - 1 : top + 2], 2)
        return float(np.interp(-b / (2 * a), sweep.positions, sweep.levels))

    return {
        **sweep.naming,
        "change": change,
        "low": change - slope_margin,
        "high": change + slope_margin,
        "clear": abs(change) > slope_margin,
        "span": float(np.ptp(curve)),
        "peak": turning_point(1),
        "trough": turning_point(-1),
        "curve": {
            "levels": sweep.levels.tolist(),
            "values": curve.tolist(),
            "low": (curve - margins).tolist(),
            "high": (curve + margins).tolist(),
        },
    }


def _element_sweeps(models: FittedModels, made: Candidates, most: int) -> Iterator[_Sweep]:
    """For each element that varies, up to `most` typical alloys at each of several amounts of it.

    The alloys are medoids of `made`. The balance element gets no sweep.
    """
    space, amounts = models.spec.space, models.problem.space.rules.amounts(made)
    rows, shares = _representatives(models, made, most)
    base = made.elements.index(space.base) if space.base else None
    for column, element in enumerate(made.elements):
        levels, counts = _levels(amounts[:, column])
        if column == base or len(levels) < 2:
            continue
        moved = np.vstack([_with_amount(amounts, rows, column, x, base) for x in levels])
        fractions = fractions_of(moved, made.elements, space.shown_unit)
        alloys = replace(made.take(np.tile(rows, len(levels))), fractions=fractions, leeway=None)
        unit = str(space.shown_unit)
        naming = _Naming(name=element, kind="element", per=unit, unit=unit)
        yield _Sweep(naming, levels, levels, counts, alloys, shares)


def _with_amount(
    amounts: Floats, rows: Ints, column: int, level: float, base: int | None
) -> Floats:
    """The alloys `amounts[rows]` with the element in `column` set to `level`, adding up to 100.

    The balance element, in the column `base`, makes up the difference as far as it can. Otherwise
    the other elements do, in proportion.
    """
    rest = np.where(np.arange(amounts.shape[1]) == column, 0, amounts)
    moved = np.where(rest[rows].any(axis=1, keepdims=True), rest[rows], rest.mean(axis=0))
    if base is not None:
        moved[:, base] = np.maximum(moved[:, base] + 100 - level - moved.sum(axis=1), 0)
    moved *= (100 - level) / np.maximum(moved.sum(axis=1, keepdims=True), 1e-12)
    moved[:, column] = level
    return moved


def _variable_sweeps(models: FittedModels, made: Candidates, most: int) -> Iterator[_Sweep]:
    """For each process variable that varies, up to `most` typical alloys at several of its values.

    A numeric variable gets one sweep. A categorical one gets a sweep from its most frequent
    category to each other one, among the `_MAX_CATEGORIES` most frequent.
    """
    for column, variable in enumerate(made.variables):
        stated = made.take(np.isfinite(made.settings[:, column]))
        codes, frequencies = np.unique(stated.settings[:, column], return_counts=True)
        if len(codes) < 2:
            continue
        rows, shares = _representatives(models, stated, most)
        chosen = stated.take(rows)
        if not variable.numeric:
            usual, *others = codes[np.argsort(-frequencies, kind="stable")][:_MAX_CATEGORIES]
            for code in others:
                new, old = (setting(variable.levels[int(level)]) for level in (code, usual))
                naming = _Naming(name=f"{variable.name} = {new}", kind="category", per=old, unit="")
                alloys = _at_levels(made, chosen, column, np.array([usual, code]))
                ends = np.arange(2.0)
                yield _Sweep(naming, ends, ends, np.ones(2), alloys, shares)
            continue
        values, doubled = stated.settings[:, column], variable.in_logs and codes[0] > 0
        positions, counts = _levels(np.log2(values) if doubled else values)
        levels = 2**positions if doubled else positions
        per = "doubling" if doubled else variable.stated_unit
        naming = _Naming(name=variable.name, kind="variable", per=per, unit=variable.stated_unit)
        if len(levels) > 1:
            yield _Sweep(
                naming, levels, positions, counts, _at_levels(made, chosen, column, levels), shares
            )


def _at_levels(made: Candidates, chosen: Candidates, column: int, levels: Floats) -> Candidates:
    """One copy of `chosen` for each of `levels`, with the variable in `column` set to that level.

    A variable that applies only at the new level takes its median among `made`.
    """
    alloys = chosen.take(np.tile(np.arange(len(chosen)), len(levels)))
    settings = alloys.settings.copy()
    settings[:, column] = np.repeat(levels, len(chosen))
    for variable, moved, seen in zip(made.variables, settings.T, made.settings.T, strict=True):
        if variable.only_if and np.isfinite(seen).any():
            moved[np.isnan(moved)] = np.nanquantile(seen, 0.5, method="nearest")
    return replace(alloys, settings=without_inapplicable(made.variables, settings))


def _levels(values: Floats) -> tuple[Floats, Floats]:
    """Up to seven grid points that span `values`, and how many values lie nearest to each.

    The lowest and the highest 2% of the values are left out.
    """
    values = values.round(9)
    trimmed = int(_TRIMMED_SHARE * len(values))
    low, high = np.sort(values)[[trimmed, -1 - trimmed]]
    inside = values[(low <= values) & (values <= high)] if low < high else values
    if np.ptp(inside) <= 1e-5 * np.abs(inside).max():
        return inside[:1], np.ones(1)
    levels = np.unique(inside)
    if len(levels) > _LEVELS:
        levels = np.linspace(levels[0], levels[-1], _LEVELS)
    nearest = np.abs(inside[:, None] - levels).argmin(axis=1)
    return levels, np.bincount(nearest, minlength=len(levels)).astype(float)


def _representatives(models: FittedModels, made: Candidates, most: int) -> tuple[Ints, Floats]:
    """The indices in `made` of up to `most` medoids, and the share of alloys nearest to each."""
    positions = models.problem.space.encode(made)
    rows = kmedoids(positions, most, np.random.default_rng(0))
    nearest = cdist(positions, positions[rows]).argmin(axis=1)
    return rows, np.bincount(nearest, minlength=len(rows)) / len(positions)
