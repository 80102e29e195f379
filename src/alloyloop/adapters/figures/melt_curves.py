"""Each melt's ageing or tempering curves."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from alloyloop.adapters.figures.samples import ABOUT_ARROWS, bound_arrows, hover, level_axis
from alloyloop.adapters.figures.style import (
    COLOURS,
    GREY,
    SYMBOLS,
    Figure,
    PlotlyJson,
    Trace,
    band,
    error_bars,
    escaped,
    line,
    points,
    span,
)
from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.record.summaries import CouponValue, MeltCurves
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.text import number, with_unit
from alloyloop.domain.views.insight_fields import Insights

_OPEN = 3
"""The number of melts that are shown for each property. The report folds the others away."""
_ZERO_BELOW = 4
"""On a logarithmic axis, zero is drawn at the lowest level divided by this."""
_DODGE = 0.08
"""The gap between the predictions for one category."""


def melt_curve_figures(
    spec: Spec, records: Mapping[str, Record], insights: Insights, folded: bool
) -> Iterator[Figure]:
    """Yields a plot of a property against treatment for each property and its `_OPEN` best melts.

    With `folded`, it yields the plots of the remaining melts instead. The figures of one property
    share their vertical scale.
    """
    for name, insight in insights["properties"].items():
        melts = insight["melt_curves"]
        values = [coupon["measured"] for melt in melts for coupon in _coupons(melt)]
        values += [
            x for melt in melts for series in melt["lines"] for x in series["curve"]["values"]
        ]
        y_axis = {"range": span(values)} | level_axis(spec.measured[name])
        for melt in melts[_OPEN:] if folded else melts[:_OPEN]:
            yield _figure(spec, records, name, melt, y_axis)


def _coupons(melt: MeltCurves) -> list[CouponValue]:
    """All the coupons of a melt: those on its curves, and then those with other treatments."""
    return [
        *(coupon for series in melt["lines"] for coupon in series["coupons"]),
        *melt["other_coupons"],
    ]


def _figure(
    spec: Spec, records: Mapping[str, Record], name: str, melt: MeltCurves, y_axis: PlotlyJson
) -> Figure:
    """The predicted curves and the measured coupons of one melt, for the property `name`."""
    variables = {variable.name: variable for variable in spec.process}
    variable, levels = variables[melt["variable"]], melt["lines"][0]["curve"]["levels"]
    zero = levels[0] / _ZERO_BELOW if melt["in_logs"] else 0

    def marks(label: str, coupons: Sequence[CouponValue], **marker: object) -> Trace:
        x, y = (
            [coupon["level"] or zero for coupon in coupons],
            [coupon["measured"] for coupon in coupons],
        )
        texts = [hover(spec, records[coupon["sample_id"]]) for coupon in coupons]
        return points(label, x, y, texts, **marker)

    behind, traces = [], []
    for style, series in enumerate(melt["lines"]):
        curve = series["curve"]
        if variable.numeric:
            behind.append(band(levels, curve["low"], curve["high"], style) | {"opacity": 0.1})
            behind.append(line("", levels, curve["values"], style, markers=False))
        else:
            x, value = np.array(levels) + _DODGE * (style + 1), np.array(curve["values"])
            trace = points("", x, value, color=COLOURS[style], symbol=f"{SYMBOLS[style]}-open")
            behind.append(trace | {"error_y": error_bars(value, curve["low"], curve["high"])})
        label = ", ".join(_setting(variables[key], x) for key, x in series["treatment"].items())
        traces.append(marks(label, series["coupons"], color=COLOURS[style], symbol=SYMBOLS[style]))
    if others := melt["other_coupons"]:
        traces.append(marks("other treatments", others, color=GREY, size=6))
    coupons = _coupons(melt)
    places = np.array([[coupon["level"] or zero, coupon["measured"]] for coupon in coupons])
    sides = np.array([[0, records[coupon["sample_id"]].bound(name)] for coupon in coupons])
    arrows = bound_arrows(places, sides)
    x_axis: PlotlyJson = {}
    if melt["in_logs"]:
        ticks = {x: number(x) for x in _round_levels(levels[0], levels[-1])}
        if any(not coupon["level"] for coupon in others):
            ticks[zero] = "0"
        x_axis = {"type": "log", "tickvals": [*ticks], "ticktext": [*ticks.values()]}
    elif not variable.numeric:
        texts = [escaped(str(variable.levels[int(code)])) for code in levels]
        x_axis = {"tickvals": levels, "ticktext": texts}
    unit, sample = variable.stated_unit, records[coupons[0]["sample_id"]].sample
    return Figure(
        f"{melt['melt_id']}, {spec.space.formula(sample.composition)}",
        [*behind, *traces, *arrows],
        f"{variable.name} ({unit})" if unit and unit not in variable.name else variable.name,
        spec.measured[name].title,
        ABOUT_ARROWS.strip() if arrows else "",
        {"xaxis": x_axis, "yaxis": y_axis},
    )


def _setting(variable: Variable, value: float | str) -> str:
    """A level for a legend: `175 °C` for a temperature with a unit, or else like `stretch 2`."""
    if variable.dimension == "temperature" and variable.stated_unit:
        return with_unit(setting(value), variable.stated_unit)
    return f"{variable.name} {setting(value)}"


def _round_levels(low: float, high: float) -> list[float]:
    """Ticks for a logarithmic axis: 1, 2, 5, 10 and so on, or whole decades if there are many."""
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    ticks = np.outer(decades, [1] if len(decades) > 5 else [1, 2, 5]).ravel()
    inside = ticks[(0.999 * low <= ticks) & (ticks <= 1.001 * high)].tolist()
    return inside if len(inside) > 1 else [low, high]
