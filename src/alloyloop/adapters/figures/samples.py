"""The markers, hover texts and groups with which samples are drawn in every figure."""

from collections.abc import Iterator

import numpy as np

from alloyloop.adapters.figures.style import BLUE, RED, PlotlyJson, Trace, escaped, points_at
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.ranking import Cause, ParetoRanking
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property

BEST: PlotlyJson = {
    "color": RED,
    "symbol": "diamond",
    "size": 11,
    "line": {"color": "#fff", "width": 1},
}
OTHER: PlotlyJson = {"color": BLUE, "opacity": 0.6, "size": 7}
WRONG: PlotlyJson = {"symbol": "x-thin", "size": 7, "line": {"color": "#525c69", "width": 1.5}}
AWAITED: PlotlyJson = {"symbol": "circle-open", "size": 10, "color": "#000", "line": {"width": 1.5}}
INCUMBENT: PlotlyJson = {"symbol": "star-open", "size": 20, "color": "#000", "line": {"width": 1.5}}
_REPEAT: PlotlyJson = {"symbol": "circle-open", "size": 6, "color": BLUE}
_PAST_A_LIMIT: PlotlyJson = {"symbol": "square-open", "size": 7, "color": "#525c69"}
_LEFT_OUT: dict[Cause, PlotlyJson] = {
    Cause.RULE: {"color": "#b4bac3", "size": 6},
    Cause.REMAKE: {"symbol": "diamond-open", "size": 9, "color": "#525c69"},
    Cause.REFERENCE: {"symbol": "triangle-down-open", "size": 7, "color": BLUE},
    Cause.SCATTER: {"symbol": "triangle-up-open", "size": 7, "color": BLUE},
}
_ARROWS = {
    (0, 1): ("→", "middle right"),
    (0, -1): ("←", "middle left"),
    (1, 1): ("↑", "top center"),
    (1, -1): ("↓", "bottom center"),
}
"""The arrow and its place beside a marker, by axis (0 is x) and side (1 is a lower bound)."""
_ARROW: PlotlyJson = {
    "mode": "markers+text",
    "marker": {"size": 6, "opacity": 0},
    "textfont": {"size": 16},
}
ABOUT_ARROWS = " An arrow marks a bound, and points to where the true value lies. "


def hover(spec: Spec, record: Record) -> str:
    """A sample's hover text: its names, its alloy and treatment, its values and its phases."""
    values = [
        f"{name} {shown}"
        for name, measured in spec.measured.items()
        if (shown := record.shown(measured))
    ]
    names = " / ".join([record.id, *record.aliases])
    return "\n".join(
        [names, spec.space.label(record.sample.candidate), *values, *record.texts("phase")]
    )


def level_axis(measured: Property) -> PlotlyJson:
    """Axis settings that label a property's levels. They are empty if it has no levels."""
    if not measured.levels:
        return {}
    margin = min(np.diff(measured.scores)) / 3
    return {
        "tickvals": list(measured.scores),
        "ticktext": [escaped(name) for name in measured.level_names],
        "range": [measured.scores[0] - margin, measured.scores[-1] + margin],
    }


def bound_arrows(places: Floats, bounds: Ints) -> list[Trace]:
    """Traces with an arrow beside each point that is a bound, towards its true value.

    Both arrays are (points, 2), for x and y. `bounds` has 1 for a lower bound, -1 for an upper
    bound, and otherwise 0.
    """
    return [
        points_at("", places[rows]) | {"text": arrow, "textposition": position} | _ARROW
        for (axis, side), (arrow, position) in _ARROWS.items()
        if (rows := (bounds[:, axis] == side) & np.isfinite(places).all(axis=1)).any()
    ]


def groups(ranking: ParetoRanking) -> Iterator[tuple[str, list[int], PlotlyJson]]:
    """Yields (legend name, indices in `ranking.records`, marker) for each group of samples.

    The groups, such as "past a limit" and "best", come in the order in which they are drawn.
    """
    spec, front = ranking.spec, set(ranking.front)
    with_values = [
        n
        for n, record in enumerate(ranking.records)
        if n not in front and any(record.values.values())
    ]
    feasible = {n for n in with_values if ranking.records[n].is_feasible(spec)}
    past = {n for n in feasible if ranking.records[n].breaks_a_limit(spec)}
    yield "wrong phase or failed", [n for n in with_values if n not in feasible], WRONG
    yield "past a limit", sorted(past), _PAST_A_LIMIT
    others = feasible - past
    for cause, excluded in ranking.excluded.items():
        rows = np.flatnonzero(excluded).tolist()
        others -= {*rows}
        yield str(cause), rows, _LEFT_OUT[cause]
    repeats = {n for n in others if ranking.repeats[n]}
    yield "another melt of an alloy", sorted(repeats), _REPEAT
    yield "measured", sorted(others - repeats), OTHER
    yield "best", ranking.front, BEST
