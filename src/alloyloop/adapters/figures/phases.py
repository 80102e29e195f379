"""Figures of the phase classifier."""

from collections.abc import Callable, Sequence

import numpy as np

from alloyloop.adapters.figures.style import (
    BLUE,
    RED,
    Figure,
    bars,
    label,
    line,
    points,
    reference_line,
)
from alloyloop.domain.alloys.composition import Composition, formula
from alloyloop.domain.alloys.descriptors import DESCRIPTORS, describe_formulas
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.mixture import anchor_name
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.numerics.projection import principal_components
from alloyloop.domain.numerics.scores import ClassificationScores
from alloyloop.domain.record.summaries import MixtureSummary
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import Z_90
from alloyloop.domain.views.study_fields import PhaseFit

_MAX_LOADINGS = 6
_DOWNWARDS = {"yaxis": {"autorange": "reversed"}}


def weights_figure(summary: MixtureSummary, regression: bool = False) -> Figure:
    """A bar chart of each descriptor's weight for each anchor, with 90% intervals.

    `regression` says that the model estimates a number, which changes the caption.
    """
    traces = [
        bars(anchor_name(anchor), summary["descriptors"], weights, style)
        | {"error_x": {"array": [Z_90 * x for x in summary["deviations"][anchor]], "thickness": 1}}
        for style, (anchor, weights) in enumerate(summary["weights"].items())
    ]
    meaning = "raises the estimate" if regression else "favours the outcome"
    caption = f"In the likeliest subset, with 90% intervals. Positive {meaning}."
    return Figure(
        "Weights by anchor", traces, "weight per standard deviation", "", caption, _DOWNWARDS
    )


def pca_figure(
    title: str,
    alloys: Candidates,
    labels: Floats,
    names: tuple[str, str],
    descriptors: Sequence[str],
    anchors: Sequence[str],
    written: Callable[[Composition], str] = formula,
) -> Figure:
    """A plot of labelled alloys and the anchors on the first two principal components.

    The components are those of the scaled `descriptors`. `names` are the legend names of the alloys
    labelled 1 and 0, and `written` gives an alloy's hover text.
    """
    columns = [DESCRIPTORS.index(name) for name in descriptors]
    scaler = Scaler.of(alloys.descriptors)
    inputs = scaler(alloys.descriptors)[:, columns]
    centre, axes, shares = principal_components(inputs)
    places, traces = (inputs - centre) @ axes, []
    for name, rows, colour, symbol in zip(
        names, (labels == 1, labels == 0), (BLUE, RED), ("circle", "x-thin"), strict=True
    ):
        hover = [
            written(alloys.candidate(row).composition) for row in np.flatnonzero(rows).tolist()
        ]
        marker = {
            "color": colour,
            "symbol": symbol,
            "size": 6,
            "opacity": 0.7,
            "line": {"width": 1, "color": colour},
        }
        traces.append(points(name, places[rows, 0], places[rows, 1], hover, **marker))
    stars = (scaler(describe_formulas(anchors))[:, columns] - centre) @ axes
    hover = [anchor_name(anchor) for anchor in anchors]
    traces.append(
        points("anchors", stars[:, 0], stars[:, 1], hover, symbol="star", size=17, color="#000")
    )
    notes, reach = [], 0.8 * np.abs(places).max(initial=1)
    for row in np.argsort(-np.linalg.norm(axes, axis=1))[:_MAX_LOADINGS]:
        x, y = reach * axes[row] / np.abs(axes).max()
        traces.append(reference_line([0, x], [0, y]))
        notes.append(label(x, y, descriptors[row]) | {"bgcolor": "#ffffffc0", "font": {"size": 11}})
    titles = [f"PC{n + 1} ({share:.0%})" for n, share in enumerate(shares)]
    return Figure(
        title,
        traces,
        titles[0],
        titles[1],
        "Lines show the largest loadings.",
        {"annotations": notes},
    )


def subset_figures(report: PhaseFit) -> list[Figure]:
    """Two figures of a phase fit: a heat map of its descriptor subsets, and its weights."""
    names = sorted(DESCRIPTORS, key=lambda name: -report["inclusion"][name])
    subsets = report["subsets"]
    grid = {
        "type": "heatmap",
        "x": [f"{n + 1}: {subset['probability']:.0%}" for n, subset in enumerate(subsets)],
        "y": [f"{name} [{report['inclusion'][name]:.0%}]" for name in names],
        "z": [[subset["weights"].get(name) for subset in subsets] for name in names],
        "zmid": 0,
        "colorscale": [[0, BLUE], [0.5, "#dddddd"], [1, RED]],
        "colorbar": {"title": {"text": "weight"}, "thickness": 12},
        "hoverongaps": False,
        "xgap": 2,
        "ygap": 2,
    }
    caption = (
        "Each column is a subset, with its weights averaged over anchors. [Inclusion probability]"
    )
    layout = {
        "yaxis": {"autorange": "reversed", "showgrid": False, "dtick": 1},
        "xaxis": {"showgrid": False},
    }
    weights = weights_figure(report, regression=bool(report["target"]))
    return [Figure("Subset probabilities", [grid], "", "", caption, layout), weights]


def held_out_figures(scores: ClassificationScores) -> list[Figure]:
    """Two figures of a phase model on held-out chemical systems: screening and calibration.

    The first counts the single-phase and other alloys before and after screening by the model.
    """
    screening, rows = scores["screening"], scores["calibration"]
    stages = ["before", f"after {screening['threshold']:g}"]
    counts = [
        bars(name, stages, [screening["before"][n], screening["after"][n]], n)
        for n, name in enumerate(("single phase", "other"))
    ]
    predicted, observed = [row["said"] for row in rows], [row["found"] for row in rows]
    curve = [reference_line([0, 1], [0, 1]), line("", predicted, observed)]
    caption = "On chemical systems that were held out of the fit."
    return [
        Figure("Screening", counts, "alloys", "", caption, {"barmode": "stack"} | _DOWNWARDS),
        Figure(
            "Calibration", curve, "predicted probability", "share that is single phase", caption
        ),
    ]
