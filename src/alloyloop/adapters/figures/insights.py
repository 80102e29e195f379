"""Plots of how well the models predict, and of the effects that they have learnt."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from alloyloop.adapters.figures.samples import ABOUT_ARROWS, bound_arrows, hover, level_axis
from alloyloop.adapters.figures.style import (
    BLUE,
    Figure,
    PlotlyJson,
    band,
    error_bars,
    line,
    points,
    reference_line,
    span,
)
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.summaries import Effect, Interval
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.lessons import turning_point_in_words

_CURVES = 8
_MAX_BARS = 60


def parity_figure(
    title: str, spec: Spec, name: str, predictions: Sequence[tuple[Record, Interval]], caption: str
) -> Figure:
    """A plot of predicted against measured values of the property `name`.

    `predictions` pairs each sample with its predicted interval.
    """
    value, low, high = np.array(
        [[interval["value"], interval["low"], interval["high"]] for _, interval in predictions]
    ).T
    if all("chances" in interval for _, interval in predictions):
        # Predicted levels would hide one another.
        value = low = high = np.array(
            [_mean_score(spec.measured[name], interval) for _, interval in predictions]
        )
        caption += " Each prediction stands between the levels, by their chances."
    measured = np.array([record.mean(name) for record, _ in predictions], float)
    size = 7 if len(predictions) <= _MAX_BARS else 5
    trace = points(
        "",
        measured,
        value,
        [hover(spec, record) for record, _ in predictions],
        color=BLUE,
        size=size,
        opacity=0.75,
    )
    if len(predictions) <= _MAX_BARS:
        trace["error_y"] = error_bars(value, low, high)
    ends = span(
        [*measured, *np.clip(value, *(measured.mean() + np.ptp(measured) * np.array([-1.5, 1.5])))]
    )
    axis = {"range": ends} | level_axis(spec.measured[name])
    bounds = np.array([[record.bound(name), 0] for record, _ in predictions])
    if arrows := bound_arrows(np.column_stack([measured, value]), bounds):
        caption = f"{caption}{ABOUT_ARROWS}".strip()
    traces, layout = (
        [reference_line(axis["range"], axis["range"]), trace],
        {"xaxis": axis, "yaxis": axis},
    )
    return Figure(title, [*traces, *arrows], "measured", "predicted", caption, layout)


def _mean_score(measured: Property, prediction: Interval) -> float:
    """The mean of the scores of a property's levels, weighted by their predicted probabilities."""
    chances = prediction["chances"].items()
    return sum(chance * (measured.scale.named(level) or 0) for level, chance in chances)


def held_out_figures(
    spec: Spec, records: Mapping[str, Record], insights: Insights
) -> Iterator[Figure]:
    """Yields a parity plot of the cross-validated predictions of each property that has any."""
    for name, insight in insights["properties"].items():
        if pairs := [(records[x["sample_id"]], x["predicted"]) for x in insight["held_out"]]:
            yield parity_figure(insight["title"], spec, name, pairs, insight["verdict"])


def forecast_figures(spec: Spec, records: Sequence[Record]) -> Iterator[Figure]:
    """Yields a parity plot for each property, of the predictions that were recorded at proposal."""
    for name, measured in spec.measured.items():
        pairs = [
            (record, interval)
            for record in records
            if (interval := record.sample.reasons.get("predictions", {}).get(name))
            and record.numbers(name)
        ]
        if pairs:
            caption = "As predicted before each sample was made."
            yield parity_figure(
                f"Predicted against measured: {measured.title}", spec, name, pairs, caption
            )


def curve_figures(spec: Spec, insights: Insights) -> Iterator[Figure]:
    """Yields plots of each predicted property against up to four inputs with a clear effect.

    The plots of one property share their vertical scale.
    """
    learnt = {
        name: insight for name, insight in insights["properties"].items() if insight["lessons"]
    }
    for name, insight in learnt.items():
        clear = [
            effect
            for effect in insight["details"]
            if effect["kind"] != "category" and (effect["clear"] or turning_point_in_words(effect))
        ]
        clear = clear[: min(4, max(_CURVES // len(learnt), 1))]
        ends = span(
            [x for effect in clear for x in (*effect["curve"]["low"], *effect["curve"]["high"])]
        )
        for effect in clear:
            yield _curve(
                insight["title"], effect, {"range": ends} | level_axis(spec.measured[name])
            )


def _curve(title: str, effect: Effect, y_axis: PlotlyJson) -> Figure:
    """The plot of one effect: the predicted property, with its band, along one input."""
    curve, doubled = effect["curve"], effect["per"] == "doubling"
    traces = [
        band(curve["levels"], curve["low"], curve["high"], 0),
        line("", curve["levels"], curve["values"], markers=False),
    ]
    axis = effect["name"]
    if effect["unit"] and f"({effect['unit']})" not in axis:
        axis += f" ({effect['unit']})"
    layout = {"yaxis": y_axis, "xaxis": {"type": "log" if doubled else "linear"}}
    return Figure(f"Effect of {effect['name']}", traces, axis, title, layout=layout)
