"""How samples look in every figure."""

from collections.abc import Iterator

import numpy as np

from alloyloop.adapters.figures.style import BLUE, RED, PlotlyJson, Trace, spots, words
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
"""By axis and side."""
_ARROW: PlotlyJson = {
    "mode": "markers+text",
    "marker": {"size": 6, "opacity": 0},
    "textfont": {"size": 16},
}
ABOUT_ARROWS = " An arrow marks a bound, and points to where the true value lies. "


def hover(spec: Spec, record: Record) -> str:
    values = [f"{n} {shown}" for n, one in spec.measured.items() if (shown := record.shown(one))]
    names = " / ".join([record.id, *record.aliases])
    return "\n".join(
        [names, spec.space.label(record.sample.candidate), *values, *record.texts("phase")]
    )


def level_axis(one: Property) -> PlotlyJson:
    """An axis with the names of its levels; nothing for a property without levels."""
    if not one.levels:
        return {}
    margin = min(np.diff(one.scores)) / 3
    return {
        "tickvals": list(one.scores),
        "ticktext": [words(name) for name in one.level_names],
        "range": [one.scores[0] - margin, one.scores[-1] + margin],
    }


def bound_arrows(places: Floats, bounds: Ints) -> list[Trace]:
    """An arrow beside each point that is a bound, towards its true value. Both are (points, 2)."""
    return [
        spots("", places[rows]) | {"text": arrow, "textposition": position} | _ARROW
        for (axis, side), (arrow, position) in _ARROWS.items()
        if (rows := (bounds[:, axis] == side) & np.isfinite(places).all(axis=1)).any()
    ]


def groups(ranking: ParetoRanking) -> Iterator[tuple[str, list[int], PlotlyJson]]:
    """Each group's name, rows and marker, from the back to the front."""
    spec, front = ranking.spec, set(ranking.front)
    heard = [n for n, r in enumerate(ranking.records) if n not in front and any(r.values.values())]
    sound = {n for n in heard if ranking.records[n].sound(spec)}
    past = {n for n in sound if ranking.records[n].breaks_a_limit(spec)}
    yield "wrong phase or failed", [n for n in heard if n not in sound], WRONG
    yield "past a limit", sorted(past), _PAST_A_LIMIT
    others = sound - past
    for cause, excluded in ranking.excluded.items():
        rows = np.flatnonzero(excluded).tolist()
        others -= {*rows}
        yield str(cause), rows, _LEFT_OUT[cause]
    repeats = {n for n in others if ranking.repeats[n]}
    yield "another melt of an alloy", sorted(repeats), _REPEAT
    yield "measured", sorted(others - repeats), OTHER
    yield "best", ranking.front, BEST
