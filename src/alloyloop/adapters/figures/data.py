"""The numbers that a `Figure` draws, as one table."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.path import Path

from alloyloop.adapters.figures.style import Figure, Trace, unescaped

Row = dict[str, Any]
_WHITE = "#fff"
"""The fill colour of areas that only hide what lies outside the space."""


def figure_table(figure: Figure) -> tuple[list[str], list[Row]]:
    """The header and the rows of a table with one row for each point that a figure draws.

    Marks that only help the eye, such as the arrows of bounds, have no rows.
    """
    hidden = [_corners(trace) for trace in figure.traces if trace.get("fillcolor") == _WHITE]
    rows, third = [], "colour"
    for number, trace in enumerate(filter(_has_data, figure.traces), 1):
        series = {"series": number, "name": unescaped(trace.get("name", ""))}
        series["drawn as"] = "area" if trace.get("fill") else trace.get("mode", trace["type"])
        points = _grid(trace, hidden) if trace["type"] == "contour" else _points(trace)
        rows += [series | point for point in points]
        bar = trace.get("colorbar") or trace.get("marker", {}).get("colorbar")
        if bar:
            third = f"colour: {unescaped(bar.get('title', {}).get('text', figure.title))}"
    titles = {key: key for key in ("series", "name", "drawn as")}
    for name, title in (("x", figure.x), ("y", figure.y)):
        axis = figure.layout.get(f"{name}axis", {})
        title = title if axis.get("visible", True) else "place on the page"
        titles[name] = f"{name}: {title}" if title else name
        titles |= {key: key for key in (f"{name} low", f"{name} high", f"{name} label")}
        ticks = dict(zip(axis.get("tickvals", ()), axis.get("ticktext", ()), strict=True))
        for row in rows if ticks else ():
            row[f"{name} label"] = unescaped(ticks.get(row[name], ""))
    titles |= {"colour": third, "point": "point"}
    used = {k: title for k, title in titles.items() if any(r.get(k, "") != "" for r in rows)}
    return [*(used or titles).values()], [{t: r.get(k) for k, t in used.items()} for r in rows]


def _has_data(trace: Trace) -> bool:
    """Whether a trace shows data, and is not empty, an overlay or a text mark."""
    is_overlay = "contours" in trace or trace.get("fillcolor") == _WHITE
    return bool(trace["x"]) and not is_overlay and "text" not in trace.get("mode", "")


def _points(trace: Trace) -> Iterator[Row]:
    """Yields a table row for each point of a scatter or bar trace, with error bars and text."""
    shades, texts = trace["marker"].get("color"), trace.get("text")
    for n, (x, y) in enumerate(zip(trace["x"], trace["y"], strict=True)):
        if x is None or y is None:
            continue
        row = {"x": x, "y": unescaped(y) if isinstance(y, str) else y}
        for name in "xy":
            if bars := trace.get(f"error_{name}"):
                below, above = bars.get("arrayminus", bars["array"])[n], bars["array"][n]
                if below is not None and above is not None:
                    row[f"{name} low"] = float(f"{row[name] - below:.6g}")
                    row[f"{name} high"] = float(f"{row[name] + above:.6g}")
        if isinstance(shades, list):
            row["colour"] = shades[n]
        if texts:
            row["point"] = "; ".join(map(unescaped, texts[n].split("<br>")))
        yield row


def _grid(trace: Trace, hidden: list[Path]) -> Iterator[Row]:
    """Yields a row for each node of a contour trace that lies outside the `hidden` areas."""
    # A point on the edge of the space is in it, so only one with a hidden ring around it goes.
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    radii = 1e-4 * np.ptp([trace["x"], trace["y"]], axis=1)
    ring = radii * np.column_stack([np.cos(angles), np.sin(angles)])
    for y, values in zip(trace["y"], trace["z"], strict=True):
        for x, z in zip(trace["x"], values, strict=True):
            if not any(area.contains_points(ring + np.array([x, y])).all() for area in hidden):
                yield {"x": x, "y": y, "colour": z}


def _corners(trace: Trace) -> Path:
    """The outline of a filled trace, as a Matplotlib path."""
    return Path(np.column_stack([trace["x"], trace["y"]]))
