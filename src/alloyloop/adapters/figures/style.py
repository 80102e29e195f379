"""What all figures share."""

import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

PlotlyJson = dict[str, Any]
"""Any part of a figure. Its keys are Plotly's."""
Trace = PlotlyJson

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
"""Okabe and Ito's palette, for colour-blind readers. Shapes and dashes differ too."""
BLUE, RED, GREY = *COLOURS[:2], "#8a8f98"
SYMBOLS = ("circle", "diamond", "square", "triangle-up", "x", "star", "cross")
DASHES = ("solid", "dash", "dot", "dashdot", "longdash")


@dataclass
class Figure:
    title: str
    traces: list[Trace]
    x: str = ""
    y: str = ""
    caption: str = ""
    layout: PlotlyJson = field(default_factory=dict)

    def plotly(self) -> PlotlyJson:
        layout: PlotlyJson = {
            "margin": {"l": 60, "r": 16, "t": 10, "b": 58},
            "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#1d2530"},
            "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
            "hovermode": "closest",
        } | self.layout
        for axis, title in (("xaxis", self.x), ("yaxis", self.y)):
            plain = {"automargin": True, "zeroline": False, "gridcolor": "#e8eaee"}
            layout[axis] = {"title": {"text": words(title)}} | plain | self.layout.get(axis, {})
        return {"data": self.traces, "layout": layout}


def words(text: str) -> str:
    """Plotly reads some tags in its texts; a lab's words must stay words."""
    return html.escape(text, quote=False)


def unescaped(text: str) -> str:
    """The words as they were written, without the control codes that XML cannot hold."""
    return "".join(c if c.isprintable() else " " for c in html.unescape(text))


def numbers(values: Any) -> list[float | None]:
    return [
        float(f"{x:.6g}") if np.isfinite(x) else None for x in np.asarray(values, float).tolist()
    ]


def points(name: str, x: Any, y: Any, hover: Sequence[str] = (), **marker: Any) -> Trace:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": words(name),
        "showlegend": bool(name),
        "x": numbers(x),
        "y": numbers(y),
        "text": [words(text).replace("\n", "<br>") for text in hover],
        "hoverinfo": "text" if hover else "skip",
        "marker": {"size": 8} | marker,
    }


def spots(name: str, places: Any, hover: Sequence[str] = (), **marker: Any) -> Trace:
    """Points from a table whose first two columns are x and y."""
    return points(name, places[:, 0], places[:, 1], hover, **marker)


def line(name: str, x: Any, y: Any, style: int = 0, markers: bool = True) -> Trace:
    colour = COLOURS[style % len(COLOURS)]
    return points(name, x, y, symbol=SYMBOLS[style % len(SYMBOLS)], size=7) | {
        "mode": "lines+markers" if markers else "lines",
        "hoverinfo": "x+y+name",
        "line": {"color": colour, "dash": DASHES[style % len(DASHES)], "width": 2},
    }


def error_bars(value: Any, low: Any, high: Any) -> PlotlyJson:
    ends = {"array": numbers(high - value), "arrayminus": numbers(value - low)}
    return ends | {"color": "rgba(110, 118, 130, 0.45)", "thickness": 0.8, "width": 0}


def span(values: Any) -> list[float] | None:
    """An axis range that holds these values. Left to itself, Plotly would hold every interval."""
    known = np.asarray(values, float)[np.isfinite(values)]
    if not len(known):
        return None
    margin = 0.07 * (np.ptp(known) or abs(known[0]) or 1)
    return [float(known.min() - margin), float(known.max() + margin)]


def guide(x: Any, y: Any) -> Trace:
    return points("", x, y) | {"mode": "lines", "line": {"color": GREY, "width": 1}}


def band(x: Any, low: Any, high: Any, style: int) -> Trace:
    outline = points("", [*x, *x[::-1]], [*low, *high[::-1]])
    colour = COLOURS[style % len(COLOURS)]
    return outline | {"mode": "none", "fill": "toself", "fillcolor": colour, "opacity": 0.15}


def bars(name: str, labels: Sequence[str], values: Any, style: int = 0) -> Trace:
    """Horizontal bars; hatched after the first style, for print."""
    pattern = {"shape": ("", "/", ".", "x")[style % 4], "solidity": 0.2}
    return {
        "type": "bar",
        "orientation": "h",
        "name": words(name),
        "showlegend": bool(name),
        "y": [words(label) for label in labels],
        "x": numbers(values),
        "marker": {"color": COLOURS[style % len(COLOURS)], "pattern": pattern},
    }


def label(x: float, y: float, text: str) -> PlotlyJson:
    return {"x": float(x), "y": float(y), "text": words(text), "showarrow": False}
