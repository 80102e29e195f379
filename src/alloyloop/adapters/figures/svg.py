"""Draws a `Figure` as SVG with Matplotlib, which needs no browser and is an optional extra."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure as Sheet
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, PathPatch
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator, MultipleLocator, NullFormatter, PercentFormatter

from alloyloop.adapters.figures.style import BLUE, Figure, PlotlyJson, Trace, unescaped
from alloyloop.domain.arrays import Floats

_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    # Text stays text, for an editor, and a lab's dollar signs are no formula.
    "svg.fonttype": "none",
    "text.parse_math": False,
    # The same figure gives the same bytes.
    "svg.hashsalt": "alloyloop",
}
_INCHES, _POINTS_PER_PIXEL = (5.6, 4.2), 0.75
_TITLE_WIDTH, _LEGEND_WIDTH = 70, 72
"""The widths in characters at which titles and legends are wrapped."""
_MARKERS = {
    **{"circle": "o", "diamond": "D", "square": "s", "star": "*", "cross": "P"},
    **{"x": "X", "x-thin": "x", "triangle-up": "^", "triangle-down": "v"},
}
_DASHES = {"solid": "-", "dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 3))}
_TEXT_OFFSETS = {"right": (8, 0), "left": (-8, 0), "top": (0, 8), "bottom": (0, -8)}


def as_svg(figure: Figure) -> bytes:
    """The bytes of an SVG file of the figure. The caption becomes the file's description."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The viewer's fonts draw the text.
        metadata = {"Title": unescaped(figure.title), "Description": unescaped(figure.caption)}
        output = io.BytesIO()
        drawn(figure).savefig(output, format="svg", metadata=metadata | {"Date": None})
    return output.getvalue()


def drawn(figure: Figure) -> Sheet:
    """The figure redrawn as a Matplotlib figure, with its title and legend."""
    sheet = Sheet(_INCHES, layout="constrained")
    axes, layout, legend = sheet.add_subplot(), figure.plotly()["layout"], []
    for order, trace in enumerate(_side_by_side(figure.traces)):
        before = {*axes.get_children()}
        handle = _KINDS[trace["type"]](axes, trace)
        for artist in {*axes.get_children()} - before:
            artist.set_zorder(1 + order / len(figure.traces))
        if handle and trace.get("showlegend") and len(trace["x"]):
            legend.append((handle, unescaped(trace["name"])))
    for shape in layout.get("shapes", ()):
        is_upright = shape.get("yref") == "paper"
        draw = axes.axvline if is_upright else axes.axhline
        draw(shape["x0" if is_upright else "y0"], **_line(shape["line"]))
    for note in layout.get("annotations", ()):
        _annotate(axes, note)
    for name in "xy":
        _set_axis(axes, name, layout[f"{name}axis"])
    if "scaleanchor" in layout["yaxis"]:
        axes.set_aspect("equal")
    sheet.suptitle(textwrap.fill(unescaped(figure.title), _TITLE_WIDTH), fontsize=10)
    if legend:
        handles, names = zip(*legend, strict=True)
        columns = max(_LEGEND_WIDTH // (8 + max(map(len, names))), 1)
        sheet.legend(handles, names, loc="outside lower center", ncols=columns, frameon=False)
    return sheet


def _scatter(axes: Axes, trace: Trace) -> Any:
    """Draws a scatter trace, and returns its handle for the legend, or None."""
    x, y, mode, marker = _values(trace["x"]), _values(trace["y"]), trace["mode"], trace["marker"]
    if trace.get("fill"):
        return _fill(axes, trace, np.column_stack([x, y]))
    _error_bars(axes, trace, x, y)
    if "text" in mode:
        offset = next(v for side, v in _TEXT_OFFSETS.items() if side in trace["textposition"])
        for place in zip(x, y, strict=True):
            centred: dict[str, Any] = {"ha": "center", "va": "center", "size": 11}
            axes.annotate(trace["text"], place, offset, textcoords="offset points", **centred)
        return None
    if isinstance(marker.get("color"), list):
        return _shaded(axes, marker, x, y)
    line: dict[str, Any] = {"linestyle": "none"}
    if "lines" in mode:
        line = _line({"color": marker.get("color", BLUE)} | trace.get("line", {}))
    if "markers" not in mode:
        return axes.plot(x, y, **line)[0]
    marker = {"color": trace.get("line", {}).get("color", BLUE)} | marker
    symbols, handle = np.broadcast_to(marker.get("symbol", "circle"), len(x)), None
    for symbol in dict.fromkeys(symbols.tolist()):
        rows, look = symbols == symbol, line | _marker(marker, symbol)
        (handle,) = axes.plot(x[rows], y[rows], clip_on=trace.get("cliponaxis", True), **look)
    return handle


def _marker(marker: PlotlyJson, symbol: str) -> dict[str, Any]:
    """Matplotlib's keyword arguments for a Plotly marker with this symbol."""
    colour, edge = _colour(marker["color"]), marker.get("line", {})
    is_open, shape = symbol.endswith("-open"), _MARKERS[symbol.removesuffix("-open")]
    usual_width = 1 if is_open or shape == "x" else 0
    return {
        "marker": shape,
        "markersize": marker["size"] * _POINTS_PER_PIXEL * (1.3 if shape == "*" else 1),
        "markerfacecolor": "none" if is_open else colour,
        "markeredgecolor": colour if is_open else _colour(edge.get("color", marker["color"])),
        "markeredgewidth": edge.get("width", usual_width) * _POINTS_PER_PIXEL,
        "alpha": marker.get("opacity"),
    }


def _shaded(axes: Axes, marker: PlotlyJson, x: Floats, y: Floats) -> None:
    """Draws points whose colours show a third quantity, with a colour bar."""
    if not len(shades := _values(marker["color"])):
        return
    scale = Normalize(marker.get("cmin", np.nanmin(shades)), marker.get("cmax", np.nanmax(shades)))
    look = {"cmap": _colour_map(marker["colorscale"]), "norm": scale, "linewidths": 0}
    symbols = np.broadcast_to(marker.get("symbol", "circle"), len(x))
    for symbol in dict.fromkeys(symbols.tolist()):
        rows, area = symbols == symbol, (marker["size"] * _POINTS_PER_PIXEL) ** 2
        dots = axes.scatter(x[rows], y[rows], area, shades[rows], marker=_MARKERS[symbol], **look)
    _colour_bar(axes, dots, marker["colorbar"])


def _fill(axes: Axes, trace: Trace, corners: Floats) -> Patch:
    """Draws and returns a filled area. Each run of corners between gaps is one polygon."""
    known = np.isfinite(corners.sum(axis=1))
    codes = np.where(np.append(False, known[:-1]), Path.LINETO, Path.MOVETO)
    look = {"facecolor": _colour(trace["fillcolor"]), "alpha": trace.get("opacity"), "linewidth": 0}
    return axes.add_patch(PathPatch(Path(corners[known], codes[known]), **look))


def _bars(axes: Axes, trace: Trace) -> Any:
    """Draws a trace of horizontal bars, and returns its handle for the legend."""
    x, y, marker = _values(trace["x"]), trace["places"], trace["marker"]
    hatch = 3 * marker["pattern"]["shape"]
    bars = axes.barh(y, x, trace["height"], color=marker["color"], hatch=hatch, edgecolor="white")
    axes.set_yticks(range(len(y)), [*map(unescaped, trace["y"])])
    _error_bars(axes, trace, x, y)
    return bars


def _side_by_side(traces: list[Trace]) -> list[Trace]:
    """The traces, with `places` and `height` added to bars so that they stand side by side."""
    count = sum(trace["type"] == "bar" for trace in traces)
    offsets = iter(0.8 * ((np.arange(count) + 0.5) / max(count, 1) - 0.5))
    return [
        trace | {"places": np.arange(len(trace["y"])) + next(offsets), "height": 0.8 / count}
        if trace["type"] == "bar"
        else trace
        for trace in traces
    ]


def _contour(axes: Axes, trace: Trace) -> Line2D | None:
    """Draws a contour trace. Returns a legend handle if it is a region below a level, else None."""
    x, y, z = trace["x"], trace["y"], np.array(trace["z"], float)
    if "contours" not in trace:
        low, high = trace["zmin"], max(trace["zmax"], np.nextafter(trace["zmin"], np.inf))
        levels = MaxNLocator(10).tick_values(low, high)
        areas = axes.contourf(x, y, z, levels, cmap=_colour_map(trace["colorscale"]), extend="both")
        axes.contour(areas, colors="#1d2530", linewidths=0.2, linestyles="solid")
        _colour_bar(axes, areas, trace["colorbar"])
        return None
    # Plotly shades the part that fails the constraint, which is always "at least this level".
    level, colour, edge = trace["contours"]["value"], _colour(trace["fillcolor"]), trace["line"]
    axes.contourf(x, y, z, [min(np.nanmin(z), level) - 1, level], colors=[colour])
    if edge["width"]:
        axes.contour(x, y, z, [level], colors=edge["color"], linewidths=1.5, linestyles="solid")
    return Line2D([], [], **_line(edge))


_KINDS: dict[str, Callable[[Axes, Trace], Any]] = {
    "scatter": _scatter,
    "bar": _bars,
    "contour": _contour,
}


def _error_bars(axes: Axes, trace: Trace, x: Floats, y: Floats) -> None:
    """Draws the horizontal and vertical error bars of a trace, if it has any."""
    for name in "xy":
        if bars := trace.get(f"error_{name}"):
            reach = np.abs(np.array([bars.get("arrayminus", bars["array"]), bars["array"]], float))
            look = {"ecolor": _colour(bars.get("color", "#1d2530")), f"{name}err": reach}
            axes.errorbar(x, y, fmt="none", elinewidth=0.7, **look)


def _set_axis(axes: Axes, name: str, settings: PlotlyJson) -> None:
    """Applies Plotly's settings for an axis to the Matplotlib axis `name`, which is x or y."""
    axis, is_log = getattr(axes, f"{name}axis"), settings.get("type") == "log"
    axis.set_label_text(textwrap.fill(unescaped(settings["title"]["text"]), _TITLE_WIDTH - 15))
    if is_log:
        axes.set(**{f"{name}scale": "log"})
        low, high = axis.get_view_interval()
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(_minor_label if high < 30 * low else NullFormatter())
    elif "dtick" in settings:
        axis.set_major_locator(MultipleLocator(settings["dtick"]))
    _set_ticks(axis, settings)
    if ends := settings.get("range"):
        axes.set(**{f"{name}lim": np.power(10.0, ends) if is_log else ends})
    if settings.get("rangemode") == "tozero":
        axes.set(**{f"{name}lim": (0, None)})
    if settings.get("autorange") == "reversed":
        axis.set_inverted(True)
    if not settings.get("showticklabels", True):
        axis.set_ticks([])
    if not settings.get("visible", True):
        axis.set_visible(False)
        axes.spines[:].set_visible(False)


def _minor_label(value: float, _: int) -> str:
    """The label of a minor tick on a logarithmic axis. Only 2, 3 and 5 in a decade have one."""
    return f"{value:g}" if f"{value:e}"[0] in "235" else ""


def _set_ticks(axis: Any, settings: PlotlyJson) -> None:
    """Applies Plotly's named ticks or percent format to a Matplotlib axis."""
    if "tickvals" in settings:
        names = [textwrap.fill(unescaped(text), 14) for text in settings["ticktext"]]
        axis.set_ticks(settings["tickvals"], names)
        axis.set_ticks([], minor=True)
    elif settings.get("tickformat", "").endswith("%"):
        axis.set_major_formatter(PercentFormatter(1, decimals=0))


def _colour_bar(axes: Axes, shaded: Any, settings: PlotlyJson) -> None:
    """Draws the colour bar of a shaded artist, from Plotly's `colorbar` settings."""
    title = unescaped(settings.get("title", {}).get("text", ""))
    bar = axes.figure.colorbar(shaded, ax=axes, label=title, shrink=0.8, aspect=30)
    if bar.solids:
        bar.solids.set(rasterized=False, edgecolor="face")
    _set_ticks(bar.ax.yaxis, settings)


def _annotate(axes: Axes, note: PlotlyJson) -> None:
    """Draws one Plotly annotation, with its arrow if it has one."""
    font, look = note.get("font", {}), dict[str, Any](ha="center", textcoords="offset points")
    look |= {"va": note.get("yanchor", "center"), "rotation": -note.get("textangle", 0)}
    look["xytext"] = 0, note.get("yshift", 0) * _POINTS_PER_PIXEL
    look |= {"size": font.get("size", 12) * _POINTS_PER_PIXEL, "color": font.get("color", "black")}
    if note["showarrow"]:
        offset = note["ax"] * _POINTS_PER_PIXEL, -note["ay"] * _POINTS_PER_PIXEL
        arrow = {"arrowstyle": "-", "linewidth": 0.7, "shrinkB": 5}
        look |= {"xytext": offset, "arrowprops": arrow}
    if "bgcolor" in note:
        look["bbox"] = {"facecolor": _colour(note["bgcolor"]), "linewidth": 0, "pad": 1}
    axes.update_datalim([place := (note["x"], note["y"])])
    axes.annotate(unescaped(note["text"]), place, annotation_clip=False, **look)


def _line(line: PlotlyJson) -> dict[str, Any]:
    """Matplotlib's keyword arguments for Plotly's line settings."""
    return {
        "color": _colour(line.get("color", BLUE)),
        "linewidth": line.get("width", 2) * _POINTS_PER_PIXEL,
        "linestyle": _DASHES[line.get("dash", "solid")],
    }


def _values(cells: list[Any]) -> Any:
    """A trace's coordinates as an array: numbers with NaN for gaps, or the names of categories."""
    if any(isinstance(cell, str) for cell in cells):
        return np.array([*map(unescaped, cells)])
    return np.array(cells, float)


def _colour(css: str) -> Any:
    """A CSS colour as Matplotlib takes it: `rgba(...)` becomes a tuple, and others stay text."""
    if not css.startswith("rgba"):
        return css
    *channels, alpha = map(float, re.findall(r"[\d.]+", css))
    return (*(channel / 255 for channel in channels), alpha)


def _colour_map(scale: str | list[Any]) -> Any:
    """The Matplotlib colour map for a Plotly colour scale, given by name or as a list of stops."""
    if isinstance(scale, str):
        return scale.lower()
    return LinearSegmentedColormap.from_list("", [tuple(stop) for stop in scale])
