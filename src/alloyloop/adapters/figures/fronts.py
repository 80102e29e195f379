"""The Pareto front, with the awaited samples, and the front of each route."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations

import numpy as np

from alloyloop.adapters.figures.samples import (
    ABOUT_ARROWS,
    AWAITED,
    INCUMBENT,
    bound_arrows,
    groups,
    hover,
    level_axis,
)
from alloyloop.adapters.figures.style import (
    COLOURS,
    GREY,
    RED,
    SYMBOLS,
    Figure,
    PlotlyJson,
    Trace,
    error_bars,
    escaped,
    label,
    points,
    points_at,
    reference_line,
    span,
)
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.spec.properties import Goal, Objective

_MAX_PAIRS, _MAX_LINES = 10, 300
_FRAMED = 8
"""The number of acceptable samples from which the axes are fitted to those samples alone."""
_PAIRWISE = 3
"""The most objectives that are shown in pairs alone, without parallel coordinates first."""
_AIMS = {"maximize": "higher is better", "minimize": "lower is better"}
_DOTTED: PlotlyJson = {"color": "#000", "width": 1.5, "dash": "dot"}
_RING: PlotlyJson = {"symbol": "circle-open", "size": 19, "color": RED, "line": {"width": 1.5}}


def front_figures(
    ranking: ParetoRanking, awaited: Sequence[Record], take: str | None, noisy: Collection[str]
) -> Iterator[Figure]:
    """Yields a Pareto plot for each pair of objectives, or for one objective its results by batch.

    `awaited` samples are drawn at their predictions. `take` is the id of the recommended sample,
    and `noisy` has the ids of those that rest on one noisy value.
    """
    spec, records, objectives = ranking.spec, ranking.records, ranking.spec.objectives
    if not np.isfinite(ranking.values).any():
        return
    if len(objectives) > _PAIRWISE:
        yield _parallel_coordinates(ranking, take)
    names, single = {objective.name for objective in objectives}, len(objectives) == 1
    awaited = [
        record for record in awaited if names <= record.sample.reasons.get("predictions", {}).keys()
    ]
    values = np.where(ranking.repeats[:, None], ranking.own_values, ranking.values)
    table = np.column_stack([values, [record.sample.batch for record in records]])
    bounds = np.where(ranking.repeats[:, None], ranking.own_bounds, ranking.bounds)
    bounds = np.pad(bounds, ((0, 0), (0, 1)))
    predicted, titles = _predicted(objectives, awaited), [*map(_title, objectives), "batch"]
    noisy_rows = [n for n in ranking.front if records[n].id in noisy]
    incumbent_name, incumbent = _incumbent(ranking)
    # Wrong phases can lie far from the front, which would then shrink to a dot.
    framed = (
        ranking.acceptable if ranking.acceptable.sum() >= _FRAMED and not single else slice(None)
    )
    for x, y in list(combinations(range(len(objectives)), 2))[:_MAX_PAIRS] or [(1, 0)]:
        traces = [
            points(
                name,
                table[rows, x],
                table[rows, y],
                [hover(spec, records[n]) for n in rows],
                **marker,
            )
            for name, rows, marker in groups(ranking)
            if np.isfinite(table[rows][:, [x, y]]).all(axis=1).any()
        ]
        arrows = bound_arrows(table[:, [x, y]], bounds[:, [x, y]])
        traces += arrows
        if noisy_rows:
            traces.append(
                points_at("rests on one noisy value", table[noisy_rows][:, [x, y]], **_RING)
            )
        if awaited:
            trace = points_at(
                "proposed",
                predicted[0][:, [x, y]],
                [hover(spec, record) for record in awaited],
                **AWAITED,
            )
            bars = {
                "error_x": error_bars(*predicted[:, :, x]),
                "error_y": error_bars(*predicted[:, :, y]),
            }
            traces.insert(0, trace | bars)
        shown = np.vstack([table[framed], predicted[0]])
        if np.isfinite(incumbent[y]) and single:
            traces.append(_level(incumbent_name, shown[:, x], incumbent[y]))
        elif np.isfinite(incumbent[[x, y]]).all():
            traces.append(points_at(incumbent_name, incumbent[None, [x, y]], **INCUMBENT))
        shown = np.vstack([shown, np.where(np.isnan(incumbent), shown[0], incumbent)])
        layout: PlotlyJson = {
            "xaxis": {"range": span(shown[:, x])},
            "yaxis": {"range": span(shown[:, y])} | level_axis(objectives[y]),
            "shapes": _target_lines(objectives, x, y),
        }
        if single:
            last = shown[:, x].max()
            layout["xaxis"] = {
                "range": [shown[:, x].min() - 0.5, last + 0.5],
                "dtick": 1 + int(last) // 15,
            }
        else:
            layout["xaxis"] |= level_axis(objectives[x])
        layout["annotations"] = [
            _pointer(table[n, [x, y]], shown[:, [x, y]], records[n].short_name)
            for n in ranking.front
            if records[n].id == take
        ]
        caption = []
        if awaited:
            caption.append("Proposals stand at their predictions, with 90% intervals.")
        if len(objectives) > 2:
            caption.append("Best alloys are judged on all objectives at once.")
        if not isinstance(framed, slice) and not framed.all():
            caption.append("Samples that do not count may lie beyond the axes.")
        if any(n < len(objectives) and objectives[n].reference is not None for n in (x, y)):
            caption.append("A dashed line marks a reference or a target.")
        if (ranking.repeats & ranking.acceptable).any():
            caption.append("One melt of each alloy stands at the values of all its melts together.")
        if arrows:
            caption.append(ABOUT_ARROWS.strip())
        if single and not table[:, x].all():
            caption.append("Batch 0 is imported data.")
        yield Figure(
            "Results by batch" if single else "Pareto front",
            traces,
            titles[x],
            titles[y],
            " ".join(caption),
            layout,
        )


def route_figures(ranking: ParetoRanking, routes: Mapping[str, Bools]) -> Iterator[Figure]:
    """Yields one figure with the Pareto front of each processing route. Nothing without routes.

    `routes` has, by the route's name, a mask over `ranking.records` of the samples made that way.
    """
    spec, objectives, traces = ranking.spec, ranking.spec.objectives, []
    single = len(objectives) == 1
    for n, (name, members) in enumerate(routes.items()):
        style: PlotlyJson = {
            "color": COLOURS[n % len(COLOURS)],
            "symbol": SYMBOLS[n % len(SYMBOLS)],
        }
        table = (
            np.column_stack([np.full(len(members), n), ranking.values])[:, :2]
            if single
            else ranking.values
        )
        front = sorted(
            ranking.front_among(ranking.preferred(members)), key=lambda row: table[row, 0]
        )
        rest = np.setdiff1d(np.flatnonzero(members), front).tolist()
        names = [[hover(spec, ranking.records[row]) for row in rows] for rows in (rest, front)]
        traces.append(points_at("", table[rest, :2], names[0], size=5, opacity=0.35, **style))
        joined = {"mode": "lines+markers", "line": {"width": 1.5}} if len(objectives) == 2 else {}
        traces.append(points_at(name, table[front, :2], names[1], size=10, **style) | joined)
        bounds = np.pad(ranking.bounds, ((0, 0), (1 if single else 0, 0)))
        traces += bound_arrows(table[[*rest, *front], :2], bounds[[*rest, *front], :2])
    if traces:
        axes = ["route", _title(objectives[0])] if single else [*map(_title, objectives)]
        layout = {
            "xaxis": {"showticklabels": False} if single else level_axis(objectives[0]),
            "yaxis": level_axis(objectives[0 if single else 1]),
        }
        yield Figure("The front of each route", traces, axes[0], axes[1], layout=layout)


def _incumbent(ranking: ParetoRanking) -> tuple[str, Floats]:
    """The legend name of the incumbent alloy, and its value of each objective, NaN if unknown.

    One more NaN follows, in the place where samples have their batch number.
    """
    known = [ranking.baselines.get(baseline.name) for baseline in ranking.spec.objectives]
    is_predicted = any(baseline and baseline.source == "predicted" for baseline in known)
    values = np.array([*(baseline.value if baseline else np.nan for baseline in known), np.nan])
    return "incumbent (predicted)" if is_predicted else "incumbent", values


def _level(name: str, batches: Floats, value: float) -> Trace:
    """A dotted horizontal line at `value`, across all the batches."""
    ends = np.array([[batches.min() - 0.5, value], [batches.max() + 0.5, value]])
    return points_at(name, ends) | {"mode": "lines", "line": _DOTTED}


def _predicted(objectives: Sequence[Objective], awaited: Sequence[Record]) -> Floats:
    """The objectives predicted for awaited samples at proposal: (3, samples, objectives + 1).

    The first axis runs over the median, low and high. The last column is the batch number, spread a
    little so that the samples do not overlap.
    """
    predicted = np.zeros((3, len(awaited), len(objectives) + 1))
    for row, record in enumerate(awaited):
        for column, objective in enumerate(objectives):
            interval = record.sample.reasons["predictions"][objective.name]
            predicted[:, row, column] = [interval[key] for key in ("value", "low", "high")]
        predicted[:, row, -1] = record.sample.batch + 0.7 * ((row + 0.5) / len(awaited) - 0.5)
    return predicted


def _parallel_coordinates(ranking: ParetoRanking, take: str | None) -> Figure:
    """A figure with an axis for each objective, and a line across them for each alloy.

    It is made of plain lines, since Plotly's own kind needs WebGL, and neither prints nor saves as
    SVG.
    """
    spec, records = ranking.spec, ranking.records
    whole = (
        np.flatnonzero(ranking.eligible)
        if ranking.front
        else np.flatnonzero(np.isfinite(ranking.values).any(axis=1))
    )
    known = np.ma.masked_invalid(ranking.values[whole])
    low, high = known.min(axis=0).filled(0), known.max(axis=0).filled(0)
    upward = np.array([objective.goal != Goal.MINIMIZE for objective in spec.objectives])
    bottom, top = np.where(upward, low, high), np.where(upward, high, low)
    heights = (ranking.values - bottom) / np.where(top == bottom, 1, top - bottom)
    places = np.arange(len(spec.objectives))

    def lines(name: str, rows: Sequence[int], colour: str, width: float) -> Trace:
        x = np.tile([*places, np.nan], len(rows))
        y = np.pad(heights[rows], ((0, 0), (0, 1)), constant_values=np.nan)
        names = [hover(spec, records[n]) for n in rows for _ in range(len(places) + 1)]
        return points(name, x, y.ravel(), names) | {
            "mode": "lines",
            "line": {"color": colour, "width": width},
        }

    def bound_at(column: int, value: float) -> int:
        return int(np.sign(ranking.bounds[whole, column][known.data[:, column] == value].sum()))

    others = np.setdiff1d(whole, ranking.front)
    traces = [
        lines("measured", others[:: len(others) // _MAX_LINES + 1].tolist(), "#d3d7dd", 1),
        lines("best", ranking.front[:_MAX_LINES], "rgba(213, 94, 0, 0.45)", 1.2),
        *(
            lines(records[n].short_name, [n], "#1d2530", 3)
            for n in ranking.front
            if records[n].id == take
        ),
        *(reference_line([n, n], [0, 1]) for n in places),
    ]
    incumbent_name, incumbent = _incumbent(ranking)
    if np.isfinite(incumbent).any():
        height = (incumbent[:-1] - bottom) / np.where(top == bottom, 1, top - bottom)
        dotted = {"mode": "lines", "line": _DOTTED}
        traces.append(points_at(incumbent_name, np.column_stack([places, height])) | dotted)
    ends = [
        label(n, y, spec.objectives[n].shown(x, bound_at(n, x)))
        for y, side in ((-0.04, bottom), (1.04, top))
        for n, x in enumerate(side)
    ]
    ticks = {
        "tickvals": places.tolist(),
        "ticktext": [escaped(objective.title) for objective in spec.objectives],
    }
    layout = {
        "xaxis": ticks | {"showgrid": False, "range": [-0.3, len(places) - 0.7]},
        "yaxis": {"visible": False},
        "annotations": ends,
    }
    caption = "Each line is an alloy. Higher on an axis is better, unless it has a target."
    return Figure("Parallel coordinates", traces, caption=caption, layout=layout)


def _title(objective: Objective) -> str:
    """An objective's axis title, with its direction or target, like `cost: lower is better`."""
    if objective.scale.has_words and not objective.window:
        return objective.title
    target = " to ".join(map(objective.shown, dict.fromkeys(objective.window or ())))
    return f"{objective.title}: {_AIMS.get(objective.goal, f'the target is {target}')}"


def _target_lines(objectives: Sequence[Objective], x: int, y: int) -> list[PlotlyJson]:
    """Plotly shapes: a dashed line at each target and reference of the objectives `x` and `y`."""
    style = {"type": "line", "line": {"color": GREY, "width": 1, "dash": "dash"}}
    return [
        style
        | {f"{axis}0": end, f"{axis}1": end, f"{other}0": 0, f"{other}1": 1, f"{other}ref": "paper"}
        for axis, other, column in (("x", "y", x), ("y", "x", y))
        if column < len(objectives)
        for end in dict.fromkeys([*(objectives[column].window or ()), objectives[column].reference])
        if end is not None
    ]


def _pointer(place: Floats, shown: Floats, text: str) -> PlotlyJson:
    """A Plotly annotation with `text` and an arrow to the point `place`.

    The text is put on the side where it stays within the range of the `shown` points.
    """
    low, high = np.nanmin(shown, 0), np.nanmax(shown, 0)
    right, up = np.where(place > high - (high - low) / 6, -1, 1).tolist()
    arrow = {"showarrow": True, "ax": 44 * right, "ay": -26 * up, "arrowwidth": 1, "standoff": 6}
    return label(place[0], place[1], text) | arrow | {"bgcolor": "rgba(255, 255, 255, 0.3)"}
