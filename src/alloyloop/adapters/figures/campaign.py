"""The figures of a campaign's report. One with nothing to show is left out."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from alloyloop.adapters.figures.maps import CompositionMap
from alloyloop.adapters.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    RED,
    SYMBOLS,
    Figure,
    PlotlyJson,
    Trace,
    guide,
    line,
    numbers,
    points,
)
from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.states import SampleStatus
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.amounts import all_amounts
from alloyloop.domain.views.status_fields import HypervolumeStep

_MAX_PAIRS = 10
_LOG_SPAN = 100
"""From this ratio of the largest target to the smallest, traces need logarithmic axes."""
_BEST = {"color": RED, "symbol": "diamond", "size": 11, "line": {"color": "#fff", "width": 1}}
_OTHER = {"color": BLUE, "opacity": 0.6, "size": 7}
_WRONG = {"symbol": "x-thin", "size": 7, "line": {"color": "#525c69", "width": 1.5}}


def hover(spec: Spec, record: Record) -> str:
    values = [
        f"{name} {value:.4g}" for name in spec.measured if (value := record.mean(name)) is not None
    ]
    names = " / ".join([record.id, *record.aliases])
    return "\n".join(
        [names, spec.space.label(record.sample.candidate), *values, *record.texts("phase")]
    )


def _groups(ranking: ParetoRanking) -> Iterator[tuple[str, list[int], PlotlyJson]]:
    spec, front = ranking.spec, set(ranking.front)
    heard = [n for n, r in enumerate(ranking.records) if n not in front and any(r.values.values())]
    sound = {n for n in heard if ranking.records[n].sound(spec)}
    yield "wrong phase or failed", [n for n in heard if n not in sound], _WRONG
    yield "measured", sorted(sound), _OTHER
    yield "best", ranking.front, _BEST


def front_figures(ranking: ParetoRanking) -> Iterator[Figure]:
    spec, records = ranking.spec, ranking.records
    if not np.isfinite(ranking.values).any():
        return
    aims = {"maximize": "higher is better", "minimize": "lower is better", "target": "has a target"}
    titles = [f"{objective.title}: {aims[objective.goal]}" for objective in spec.objectives] + [
        "batch"
    ]
    table = np.column_stack([ranking.values, [record.sample.batch for record in records]])
    pairs = list(combinations(range(len(spec.objectives)), 2))[:_MAX_PAIRS] or [(1, 0)]
    for x, y in pairs:
        traces = [
            points(
                name,
                table[rows, x],
                table[rows, y],
                [hover(spec, records[n]) for n in rows],
                **marker,
            )
            for name, rows, marker in _groups(ranking)
        ]
        title = "Pareto front" if len(spec.objectives) > 1 else "Results by batch"
        caption = "Best alloys are judged on all objectives at once." * (len(pairs) > 1)
        layout = {} if len(spec.objectives) > 1 else _batch_axis(table[:, x].max())
        yield Figure(title, traces, titles[x], titles[y], caption, layout)


def progress_figures(steps: Sequence[HypervolumeStep]) -> Iterator[Figure]:
    if len(steps) > 1 and steps[-1]["value"]:
        shares = [step["value"] / steps[-1]["value"] for step in steps]
        trace = line("", [step["batch"] for step in steps], shares)
        layout = _batch_axis(steps[-1]["batch"]) | {
            "yaxis": {"tickformat": ".0%", "rangemode": "tozero"}
        }
        caption = "Batch 0 is imported data." * (steps[0]["batch"] == 0)
        yield Figure(
            "Hypervolume by batch", [trace], "batch", "share of the present", caption, layout
        )


def map_figure(
    ranking: ParetoRanking, space: DesignSpace, survey: Candidates, chance: Floats | None
) -> Figure:
    """`chance` is the phase probability of each of `survey`."""
    spec, records = ranking.spec, ranking.records
    chart = CompositionMap(spec.space, space)
    traces = [chart.backdrop(survey)]
    if chance is not None:
        rows = np.argsort(chance)
        shown = survey.take(rows)
        names = [
            f"{spec.space.label(shown.candidate(n))}\nP(phase) {p:.0%}"
            for n, p in enumerate(chance[rows])
        ]
        scale = {"colorscale": [[0, "#eef0f3"], [1, "#2e9c7d"]], "cmin": 0, "cmax": 1}
        bar = {"title": {"text": "P(phase)"}, "thickness": 10, "len": 0.7, "tickformat": ".0%"}
        traces = [
            chart.points("", shown, names, color=numbers(chance[rows]), colorbar=bar, **scale)
        ]
    awaited = [n for n, record in enumerate(records) if record.status(spec) == SampleStatus.PENDING]
    ring = {"symbol": "circle-open", "size": 11, "color": "#000", "line": {"width": 1.5}}
    for name, members, marker in [*_groups(ranking), ("awaited", awaited, ring)]:
        made = Candidates.of(spec, [records[n].as_made for n in members])
        traces.append(
            chart.points(name, made, [hover(spec, records[n]) for n in members], **marker)
        )
    return chart.figure("Composition map", traces)


def prediction_figures(spec: Spec, records: Sequence[Record]) -> Iterator[Figure]:
    for name, measured in spec.measured.items():
        scored = [
            r
            for r in records
            if name in r.sample.reasons.get("predictions", {}) and r.numbers(name)
        ]
        if not scored:
            continue
        said = [record.sample.reasons["predictions"][name] for record in scored]
        value, low, high = (
            np.array([one[key] for one in said]) for key in ("value", "low", "high")
        )
        found = [record.mean(name) for record in scored]
        bars = {"array": numbers(high - value), "arrayminus": numbers(value - low), "color": GREY}
        trace = points(
            "", found, value, [hover(spec, record) for record in scored], color=BLUE, size=7
        )
        traces = [_diagonal(found), trace | {"error_y": bars | {"thickness": 0.7, "width": 0}}]
        caption = "As predicted before each sample was made, with 90% intervals."
        yield Figure(
            f"Predicted against measured: {measured.title}",
            traces,
            "measured",
            "predicted",
            caption,
        )


def melt_figures(spec: Spec, records: Sequence[Record]) -> Iterator[Figure]:
    melts = [(record, made) for record in records if (made := record.measured_composition)]
    if not melts:
        return
    traces, names = [], [hover(spec, record) for record, _ in melts]
    aimed = [all_amounts(spec.space, record.sample.composition) for record, _ in melts]
    found = [all_amounts(spec.space, made) for _, made in melts]
    for n, element in enumerate(spec.space.elements):
        style = {
            "color": COLOURS[n % len(COLOURS)],
            "symbol": SYMBOLS[n % 6],
            "size": 6,
            "opacity": 0.7,
        }
        x, y = ([one[element] for one in amounts] for amounts in (aimed, found))
        traces.append(points(element, x, y, names, **style))
    targets, unit = [x for one in aimed for x in one.values() if x], spec.space.shown_unit
    in_logs = max(targets) >= _LOG_SPAN * min(targets)
    axis = {"type": "log", "dtick": 1}
    yield Figure(
        "Target against measured composition",
        [_diagonal(targets if in_logs else [0, *targets]), *traces],
        f"target {unit}",
        f"measured {unit}",
        "An amount of zero is not shown." * in_logs,
        {"xaxis": axis, "yaxis": axis} if in_logs else {},
    )


def _diagonal(values: Sequence[Any]) -> Trace:
    ends = [min(values), max(values)]
    return guide(ends, ends)


def _batch_axis(last: float) -> PlotlyJson:
    return {"xaxis": {"dtick": 1 + int(last) // 15}}
