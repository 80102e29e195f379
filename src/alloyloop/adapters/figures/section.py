"""A ternary section: a Gibbs triangle or, with a balance, its corner drawn square."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.special import logit

from alloyloop.adapters.figures.samples import BEST, WRONG, hover
from alloyloop.adapters.figures.style import (
    GREY,
    Figure,
    PlotlyJson,
    Trace,
    escaped,
    label,
    numbers,
    points_at,
    reference_line,
)
from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.text import rough
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.section import TernarySection

_GRID, _FINE_GRID = 29, 120
_TRIANGLE = np.array([[0, 0], [1, 0], [0.5, np.sqrt(3) / 2]])
_SHADES = [[0, "#f7fbff"], [1, "#5aa2d0"]]
_MAX_SAMPLES = 200
_GUESSING = 0.8
"""The predictive deviation, as a share of the property's own, above which the map is pale."""


def section_figures(models: FittedModels, insights: Insights) -> Iterator[Figure]:
    """Yields at most one figure: the ternary section through the recommended alloy.

    Its contours show the first property whose model beats the mean, or else the phase probability.
    Nothing is yielded if fewer than three elements vary.
    """
    spec, records = models.spec, models.data.ranking.records
    name = next(
        (n for n, insight in insights["properties"].items() if insight["beats_the_mean"]), None
    )
    if not (insights["take"] and (name or models.classifier)):
        return
    row = [record.id for record in records].index(insights["take"])
    section = TernarySection(
        models, row, list(insights["properties"][name]["effects"]) if name else []
    )
    if len(section.elements) < 3 or len(corners := section.outline()) < 3:
        return
    to_page, to_amounts = _projection(section)
    outline = to_page(corners)
    frame = outline if section.has_balance else _TRIANGLE
    x, y = np.linspace(outline.min(axis=0), outline.max(axis=0), _GRID).T
    points = to_amounts(_grid(x, y))
    alloys = section.alloys(points)
    chance = models.probability(alloys) if models.classifier else None
    forecast = models.models[name].forecast(alloys) if name else None
    values = models.with_interval(name, forecast)[0] if name and forecast else np.asarray(chance)
    title = spec.measured[name].title if name else "chance of the phase"
    # The shades span the part that is on offer and likely to have the wanted phase.
    wanted = np.ones(len(points), dtype=bool)
    for part in (~section.forbidden(points), True if chance is None else chance >= 0.5):
        if (wanted & part).any():
            wanted &= part
    shades = {
        "colorscale": _SHADES,
        "colorbar": {
            "title": {"text": escaped(title), "side": "right"},
            "thickness": 10,
            "len": 0.85,
        },
        "zmin": float(values[wanted].min()),
        "zmax": float(values[wanted].max()),
        "line": {"width": 0.3},
    }
    traces = [_contours(x, y, values) | shades]
    caption = [f"Predicted {title}, with {_fixed(models, section, row)}."]
    if forecast and (forecast.deviation[wanted] > _GUESSING).any():
        traces.append(
            _fill_below(x, y, -forecast.deviation, -_GUESSING, "rgba(255, 255, 255, 0.65)")
        )
        caption.append("Where it is pale, the model knows little.")
    # Without a phase goal, the classifier predicts only whether a sample can be made.
    outcome, boundary = "a successful casting", "casting limit"
    if spec.feasibility:
        outcome, boundary = "the wanted phase", "phase boundary"
    if chance is not None and chance.min() < 0.5 < chance.max():
        edge = {
            "line": {"color": "#1d2530", "width": 2},
            "name": boundary,
            "showlegend": True,
        }
        traces.append(
            _fill_below(x, y, logit(np.clip(chance, 1e-6, 1 - 1e-6)), 0, "#d9d6d0") | edge
        )
        caption.append(f"In the grey part, {outcome} is less likely than not.")
    elif chance is not None:
        side = "likely" if chance.min() >= 0.5 else "unlikely"
        caption.append(f"No {boundary} crosses it: {outcome} is {side} throughout.")
    # The middles of cells, since a point on an edge lacks an element and may break a rule alone.
    ends = np.linspace(outline.min(axis=0), outline.max(axis=0), _FINE_GRID + 1)
    fine_x, fine_y = ((ends[:-1] + ends[1:]) / 2).T
    if (forbidden := section.forbidden(to_amounts(_grid(fine_x, fine_y)))).any():
        traces.append(_cover(fine_x, fine_y, forbidden))
        caption.append("The dark part breaks a rule of the spec, and is not on offer.")
    traces += [_mask(outline), reference_line(*np.vstack([frame, frame[:1]]).T)]
    rows, held = section.samples()
    feasible = np.array([records[n].is_feasible(spec) for n in rows], dtype=bool)
    dots: PlotlyJson = {"color": "#1d2530", "size": 5}
    for group, members, marker in (
        ("measured", feasible, dots),
        ("wrong phase or failed" if spec.feasibility else "failed", ~feasible, WRONG),
    ):
        shown = np.flatnonzero(members & (rows != row))[:_MAX_SAMPLES]
        names = [hover(spec, records[n]) for n in rows[shown]]
        if names:
            traces.append(points_at(group, to_page(held[shown]), names, **marker))
    best = to_page(section.through[None])
    traces.append(
        points_at(records[row].short_name, best, [hover(spec, records[row])], **BEST)
        | {"cliponaxis": False}
    )
    heading = f"{'–'.join(section.elements)} section through {records[row].short_name}"
    axes = (f"{element} ({spec.space.shown_unit})" for element in section.elements)
    yield Figure(
        heading,
        traces,
        next(axes),
        next(axes),
        " ".join(caption),
        _layout(section, frame, spec.space.shown_unit),
    )


def _projection(
    section: TernarySection,
) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
    """Two functions: from amounts (points, 3) to page coordinates (points, 2), and back."""
    if section.has_balance:
        return lambda a: a[:, :2], lambda p: np.column_stack([p, section.total - p.sum(axis=1)])
    side = section.total - section.low.sum()
    back = np.linalg.inv(np.column_stack([_TRIANGLE, np.ones(3)]))
    return (
        lambda a: (a - section.low) / side @ _TRIANGLE,
        lambda p: section.low + side * np.column_stack([p, np.ones(len(p))]) @ back,
    )


def _grid(x: Floats, y: Floats) -> Floats:
    """Every pair of an x and a y, as an array of shape (points, 2) in which x changes fastest."""
    return np.column_stack([coordinates.ravel() for coordinates in np.meshgrid(x, y)])


def _cover(x: Floats, y: Floats, covered: Bools) -> Trace:
    """A dark area over the `covered` cells of a grid, made of one bar for each run of cells."""
    half_x, half_y = (x[1] - x[0]) / 2, (y[1] - y[0]) / 2
    path = []
    for height, cells in zip(y, covered.reshape(len(y), len(x)), strict=True):
        bottom, top = height - half_y, height + half_y
        for first, after in np.flatnonzero(np.diff(cells, prepend=0, append=0)).reshape(-1, 2):
            left, right = x[first] - half_x, x[after - 1] + half_x
            path += [[left, bottom], [left, top], [right, top], [right, bottom], [np.nan] * 2]
    fill = {"mode": "none", "fill": "toself", "fillcolor": "#8a929d", "showlegend": True}
    return points_at("not allowed by the spec", np.array(path)) | fill


def _contours(x: Floats, y: Floats, values: Floats) -> Trace:
    """A contour trace of values that are in the order of `_grid(x, y)`."""
    table = [numbers(row) for row in values.reshape(len(y), len(x))]
    return {"type": "contour", "x": numbers(x), "y": numbers(y), "z": table, "hoverinfo": "skip"}


def _fill_below(x: Floats, y: Floats, values: Floats, level: float, colour: str) -> Trace:
    """A contour trace that fills the part where the values are below `level` with one colour."""
    below = {"type": "constraint", "operation": ">=", "value": level}
    plain = {"line": {"width": 0}, "showlegend": False, "showscale": False}
    return _contours(x, y, values) | {"contours": below, "fillcolor": colour} | plain


def _mask(outline: Floats) -> Trace:
    """A white area that hides what lies outside the outline: a box with the outline as its hole."""
    (left, bottom), (right, top) = outline.min(axis=0) - 1, outline.max(axis=0) + 1
    box = [[left, bottom], [left, top], [right, top], [right, bottom], [left, bottom]]
    path = np.vstack([box, outline, outline[:1], box[:1]])
    return points_at("", path) | {"mode": "none", "fill": "toself", "fillcolor": "#fff"}


def _fixed(models: FittedModels, section: TernarySection, row: int) -> str:
    """Caption text that lists the amounts and treatment which are constant over the section.

    `row` is the index in the ranking's records of the sample that the section passes through.
    """
    amounts = ", ".join(f"{rough(x, 3)} {name}" for name, x in section.rest.items())
    amounts = amounts.replace(" ", f" {models.spec.space.shown_unit} ", 1)
    treatment = models.data.ranking.records[row].treatment.items()
    parts = [f"{section.elements[-1]} as the balance"] if section.has_balance else []
    parts += [amounts, *(f"{name} {setting(value)}" for name, value in treatment)]
    return ", ".join(filter(None, parts)) or "no other element"


def _layout(section: TernarySection, frame: Floats, unit: str) -> PlotlyJson:
    """Plotly's layout for a section: x and y axes with a balance element, else a Gibbs triangle."""
    low, high = frame.min(axis=0), frame.max(axis=0)
    if section.has_balance:
        x, y = (
            {"range": [a, b], "showgrid": False, "ticks": "outside"}
            for a, b in zip(low, high, strict=True)
        )
        return {"xaxis": x, "yaxis": y}
    side, notes = section.total - section.low.sum(), []
    for n, (corner, name) in enumerate(zip(_TRIANGLE, section.elements, strict=True)):
        text = f"{name} {rough(section.low[n] + side, 3)} {unit}"
        notes.append(label(corner[0], corner[1] + (0.05 if n == 2 else -0.11), text))
        # Each edge has the scale of the corner that it leads to.
        start = _TRIANGLE[n - 1]
        outward = (start + corner) / 2 - _TRIANGLE.mean(axis=0)
        for share in (0.25, 0.5, 0.75):
            spot = start + share * (corner - start) + outward * (0.16 if n == 1 else 0.28)
            tick = label(spot[0], spot[1], f"{rough(section.low[n] + share * side)} {name}")
            notes.append(tick | {"font": {"size": 10, "color": GREY}})
    return {
        "xaxis": {"visible": False, "range": [-0.16, 1.16], "constrain": "domain"},
        "yaxis": {
            "visible": False,
            "range": [-0.15, 0.96],
            "scaleanchor": "x",
            "constrain": "domain",
        },
        "margin": {"l": 4, "r": 4, "t": 10, "b": 4},
        "annotations": notes,
    }
