"""Figures of a campaign's progress, its composition map and the accuracy of its melts."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from alloyloop.adapters.figures.maps import CompositionMap
from alloyloop.adapters.figures.samples import AWAITED, INCUMBENT, groups, hover
from alloyloop.adapters.figures.style import (
    COLOURS,
    SYMBOLS,
    Figure,
    PlotlyJson,
    Trace,
    line,
    numbers,
    points,
    reference_line,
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

_LOG_SPAN = 100
"""The ratio of the largest target amount to the smallest from which the axes are logarithmic."""


def progress_figures(steps: Sequence[HypervolumeStep]) -> Iterator[Figure]:
    """Yields the plot of hypervolume by batch, or nothing if there is no progress to show yet."""
    if len(steps) > 1 and steps[-1]["value"]:
        shares = [step["value"] / steps[-1]["value"] for step in steps]
        trace = line("", [step["batch"] for step in steps], shares)
        layout = _batch_axis(steps[-1]["batch"]) | {
            "yaxis": {"tickformat": ".0%", "rangemode": "tozero"}
        }
        caption = "Batch 0 is imported data." if steps[0]["batch"] == 0 else ""
        yield Figure(
            "Hypervolume by batch", [trace], "batch", "share of the present", caption, layout
        )


def map_figure(
    ranking: ParetoRanking, space: DesignSpace, survey: Candidates, chance: Floats | None
) -> Figure:
    """A composition map with the campaign's samples drawn over the candidates in `survey`.

    `chance` has the phase probability of each alloy of `survey`, and colours them if it is given.
    """
    spec, records = ranking.spec, ranking.records
    chart = CompositionMap(spec.space, space)
    traces = [chart.backdrop(survey)]
    if chance is not None:
        rows = np.argsort(chance)
        shown = survey.take(rows)
        names = [
            f"{spec.space.label(shown.candidate(n))}\nchance of the phase {p:.0%}"
            for n, p in enumerate(chance[rows])
        ]
        scale = {"colorscale": [[0, "#eef0f3"], [1, "#2e9c7d"]], "cmin": 0, "cmax": 1}
        bar = {
            "title": {"text": "chance of the phase"},
            "thickness": 10,
            "len": 0.7,
            "tickformat": ".0%",
        }
        traces = [
            chart.points("", shown, names, color=numbers(chance[rows]), colorbar=bar, **scale)
        ]
    awaited = [n for n, record in enumerate(records) if record.status(spec) == SampleStatus.PENDING]
    for name, members, marker in [*groups(ranking), ("awaited", awaited, AWAITED)]:
        made = Candidates.of(spec, [records[n].as_made for n in members])
        traces.append(
            chart.points(name, made, [hover(spec, records[n]) for n in members], **marker)
        )
    if alloy := spec.incumbent_alloy:
        place, name = Candidates.of(spec, [alloy]), spec.space.label(alloy)
        traces.append(chart.points("incumbent", place, [name], **INCUMBENT))
    return chart.figure("Composition map", traces)


def melt_figures(spec: Spec, records: Sequence[Record]) -> Iterator[Figure]:
    """Yields the plot of measured against target amounts, or nothing if no melt was analysed."""
    aimed_at = (record for record in records if not record.sample.place)
    melts = [(record, made) for record in aimed_at if (made := record.measured_composition)]
    if not melts:
        return
    traces, names = [], [hover(spec, record) for record, _ in melts]
    aimed = [all_amounts(spec.space, record.sample.composition) for record, _ in melts]
    measured = [all_amounts(spec.space, made) for _, made in melts]
    for n, element in enumerate(spec.space.elements):
        style = {
            "color": COLOURS[n % len(COLOURS)],
            "symbol": SYMBOLS[n % 6],
            "size": 6,
            "opacity": 0.7,
        }
        x, y = ([alloy[element] for alloy in amounts] for amounts in (aimed, measured))
        traces.append(points(element, x, y, names, **style))
    targets, unit = [x for alloy in aimed for x in alloy.values() if x], spec.space.shown_unit
    in_logs = max(targets) >= _LOG_SPAN * min(targets)
    axis = {"type": "log", "dtick": 1}
    yield Figure(
        "Target against measured composition",
        [_diagonal(targets if in_logs else [0, *targets]), *traces],
        f"target {unit}",
        f"measured {unit}",
        "An amount of zero is not shown." if in_logs else "",
        {"xaxis": axis, "yaxis": axis} if in_logs else {},
    )


def _diagonal(values: Sequence[Any]) -> Trace:
    """The line y = x over the range of these values."""
    ends = [min(values), max(values)]
    return reference_line(ends, ends)


def _batch_axis(last: float) -> PlotlyJson:
    """Layout settings for an axis of batches up to `last`, with ticks at whole numbers."""
    return {"xaxis": {"dtick": 1 + int(last) // 15}}
