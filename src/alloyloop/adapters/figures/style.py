"""The `Figure` class, the colours, and the builders of Plotly traces that all figures use."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

PlotlyJson = dict[str, Any]
"""Any part of a figure, as a dictionary with Plotly's keys."""
Trace = PlotlyJson

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette, for colour-blind readers. Shapes and dashes differ too."""
BLUE, RED, GREY = *COLOURS[:2], "#8a8f98"
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "star", "cross")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")


@dataclass
class Figure:
    """One plot: its Plotly traces, with a title, axis titles and a caption."""

    title: str
    traces: list[Trace]
    x: str = ""
    """The title of the horizontal axis."""
    y: str = ""
    """The title of the vertical axis."""
    caption: str = ""
    layout: PlotlyJson = field(default_factory=dict)
    """Settings of Plotly's layout that take the place of the defaults."""

    def plotly(self) -> PlotlyJson:
        """The figure as Plotly's `data` and `layout`, without its title and caption."""
        layout: PlotlyJson = {
            "margin": {"l": 60, "r": 16, "t": 10, "b": 58},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1d2530"},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
        } | self.layout
        for axis, title in (("xaxis", self.x), ("yaxis", self.y)):
            plain = {"automargin": True, "zeroline": False, "gridcolor": "#e8eaee"}
            layout[axis] = {"title": {"text": escaped(title)}} | plain | self.layout.get(axis, {})
        return {"data": self.traces, "layout": layout}


def escaped(text: str) -> str:
    """The text escaped as HTML, so that Plotly does not read a lab's words as tags."""
    return html.escape(text, quote=False)


def unescaped(text: str) -> str:
    """The text with its HTML escapes undone, and spaces for the control codes that XML forbids."""
    return "".join(c if c.isprintable() else " " for c in html.unescape(text))


def numbers(values: Any) -> list[float | None]:
    """The values as a list for JSON, to six significant digits, with None where not finite."""
    return [
        float(f"{x:.6g}") if np.isfinite(x) else None for x in np.asarray(values, float).tolist()
    ]


def points(name: str, x: Any, y: Any, hover: Sequence[str] = (), **marker: Any) -> Trace:
    """A scatter trace of markers. It is in the legend only if it has a name.

    `hover` has a text for each point, and `marker` has Plotly's settings for the markers.
    """
    return {
        "type": "scatter",
        "mode": "markers",
        "name": escaped(name),
        "showlegend": bool(name),
        "x": numbers(x),
        "y": numbers(y),
        "text": [escaped(text).replace("\n", "<br>") for text in hover],
        "hoverinfo": "text" if hover else "skip",
        "marker": {"size": 8} | marker,
    }


def points_at(name: str, places: Any, hover: Sequence[str] = (), **marker: Any) -> Trace:
    """A scatter trace from an array whose first two columns are x and y."""
    return points(name, places[:, 0], places[:, 1], hover, **marker)


def line(name: str, x: Any, y: Any, style: int = 0, markers: bool = True) -> Trace:
    """A line trace. The number `style` chooses its colour, dash and marker symbol."""
    colour = COLOURS[style % len(COLOURS)]
    return points(name, x, y, symbol=SYMBOLS[style % len(SYMBOLS)], size=7) | {
        "mode": "lines+markers" if markers else "lines",
        "hoverinfo": "x+y+name",
        "line": {"color": colour, "dash": DASHES[style % len(DASHES)], "width": 2},
    }


def error_bars(value: Any, low: Any, high: Any) -> PlotlyJson:
    """Plotly's `error_x` or `error_y` for intervals from `low` to `high` around each value."""
    ends = {"array": numbers(high - value), "arrayminus": numbers(value - low)}
    return ends | {"color": "rgba(110, 118, 130, 0.45)", "thickness": 0.8, "width": 0}


def span(values: Any) -> list[float] | None:
    """An axis range that holds the finite values with a margin, or None if there are none.

    Left to itself, Plotly would widen the axis to hold every error bar.
    """
    known = np.asarray(values, float)[np.isfinite(values)]
    if not len(known):
        return None
    margin = 0.07 * (np.ptp(known) or abs(known[0]) or 1)
    return [float(known.min() - margin), float(known.max() + margin)]


def reference_line(x: Any, y: Any) -> Trace:
    """A thin grey line through these points, with no legend entry or hover text."""
    return points("", x, y) | {"mode": "lines", "line": {"color": GREY, "width": 1}}


def band(x: Any, low: Any, high: Any, style: int) -> Trace:
    """A translucent area between `low` and `high` along x, in the colour of `style`."""
    outline = points("", [*x, *x[::-1]], [*low, *high[::-1]])
    colour = COLOURS[style % len(COLOURS)]
    return outline | {"mode": "none", "fill": "toself", "fillcolor": colour, "opacity": 0.15}


def bars(name: str, labels: Sequence[str], values: Any, style: int = 0) -> Trace:
    """A trace of horizontal bars. Styles after the first are hatched, so that they print well."""
    pattern = {"shape": ("", "/", ".", "x")[style % 4], "solidity": 0.2}
    return {
        "type": "bar",
        "orientation": "h",
        "name": escaped(name),
        "showlegend": bool(name),
        "y": [escaped(label) for label in labels],
        "x": numbers(values),
        "marker": {"color": COLOURS[style % len(COLOURS)], "pattern": pattern},
    }


def label(x: float, y: float, text: str) -> PlotlyJson:
    """A Plotly annotation that puts plain text at a point."""
    return {"x": float(x), "y": float(y), "text": escaped(text), "showarrow": False}
