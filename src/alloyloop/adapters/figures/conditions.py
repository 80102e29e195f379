"""Plots of a predicted property against each of its test conditions."""

from collections.abc import Iterator

import numpy as np

from alloyloop.adapters.figures.samples import ABOUT_ARROWS, bound_arrows, level_axis
from alloyloop.adapters.figures.style import (
    BLUE,
    GREY,
    Figure,
    band,
    line,
    points_at,
    reference_line,
)
from alloyloop.domain.models.conditions import goal_of
from alloyloop.domain.models.fitted import FittedModels

_STEPS = 15


def condition_figures(models: FittedModels, take: str | None) -> Iterator[Figure]:
    """Yields a plot of each property against each numeric test condition that varies.

    The prediction is for the sample with the id `take` or, if there is none, for the tested alloy
    that is predicted best.
    """
    ids = [record.id for record in models.data.ranking.records]
    for name, results in models.data.results.items():
        if not results.conditions:
            continue
        merits = (models.direction(name) or 1) * models.models[name].median(results.alloys)
        row = ids.index(take) if take else int(merits.argmax())
        for position in range(len(results.conditions.measured.where)):
            levels = {
                condition[position]
                for condition in [*results.tested_at, goal_of(results.conditions.measured)]
            }
            if len(levels) > 1 and not any(isinstance(level, str) for level in levels):
                yield _figure(models, name, row, position, np.array([*levels], float))


def _figure(models: FittedModels, name: str, row: int, position: int, tested: np.ndarray) -> Figure:
    """A plot of the predicted property `name` against one test condition, for one alloy.

    `row` is the alloy's index in the property's results. `position` is the condition's index in the
    property's `where`. `tested` has the values of that condition which the plot must span.
    """
    measured, results = models.spec.measured[name], models.data.results[name]
    goal, alloy, headers = goal_of(measured), results.alloys.take([row]), [*measured.where]
    levels = np.linspace(tested.min(), tested.max(), _STEPS)
    moved = (models.under({name: (*goal[:position], x, *goal[position + 1 :])}) for x in levels)
    forecasts = (shifted.models[name].forecast(alloy, measured=True) for shifted in moved)
    value, low, high = np.hstack([models.with_interval(name, forecast) for forecast in forecasts])
    traces = [band(levels, low, high, 0), line("", levels, value, markers=False)]
    traces.append(reference_line([goal[position]] * 2, [low.min(), high.max()]))
    conditions = np.array([*[goal] * results.samples, *results.tested_at], dtype=object)
    shown = np.delete(conditions == np.array(goal, dtype=object), position, axis=1).all(axis=1)
    shown &= np.isfinite(results.readings.means)
    places = np.column_stack([conditions[:, position].astype(float), results.readings.means])
    is_this_alloy = shown & (results.alloys.keys == alloy.keys[0])
    traces.append(
        points_at("other alloys", places[shown & ~is_this_alloy], color=GREY, size=5, opacity=0.6)
    )
    traces.append(points_at("this alloy", places[is_this_alloy], color=BLUE, size=9))
    sides = np.isinf(results.readings.reach) @ [-1, 1]
    if results.readings.scores:
        sides = np.zeros_like(sides)  # A level is an interval too, but it is no bound.
    arrows = bound_arrows(places[shown], np.column_stack([np.zeros_like(sides), sides])[shown])
    others = "".join(
        f", {header} = {value if isinstance(value, str) else format(value, 'g')}"
        for header, value in measured.where.items()
        if header != headers[position]
    )
    caption = (
        f"Predicted for {models.spec.space.label(alloy.candidate(0))}{others}, with its 90% "
        "interval. The vertical line is the condition of the goal."
    )
    is_steep = 0 < 5 * low.min() < max(high.max(), places[shown, 1].max(initial=0))
    axis = {"type": "log" if is_steep else "linear"} | level_axis(measured)
    return Figure(
        f"{measured.bare_name} against {headers[position]}",
        [*traces, *arrows],
        headers[position],
        measured.title,
        caption + (ABOUT_ARROWS if arrows else ""),
        {"yaxis": axis},
    )
