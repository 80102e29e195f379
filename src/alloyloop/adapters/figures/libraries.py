"""Maps of a library: its properties, phases and composition over position."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from alloyloop.adapters.figures.style import (
    BLUE,
    COLOURS,
    GREY,
    SYMBOLS,
    Figure,
    PlotlyJson,
    Trace,
    escaped,
    numbers,
    points,
)
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.record.ledger import Record, phase_key
from alloyloop.domain.record.points import axis_of, position_in_words
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import counted
from alloyloop.domain.views.amounts import all_amounts

_PLANES = ("x", "y", "z", "distance", "height", "depth", "radius", "angle"), ("column", "row")
"""The position columns that can be a map's axes, as two kinds in order of preference.

A map is drawn over the first two columns that vary, of the first kind that has any.
"""
_NUMBERED_LINES = "position", "layer"
_PIXELS = 190
"""The approximate width of a map in pixels, which its markers should fill."""


@dataclass(frozen=True)
class LibraryMaps:
    """The figures of one library, under a title that gives its size and composition ranges."""

    title: str
    figures: list[Figure]


def library_maps(spec: Spec, library: Record) -> LibraryMaps:
    """The maps of a library: of each property, of its phases, and of its elements."""
    canvas = _Canvas(spec, [point for point in library.points if not point.is_untried])
    figures = [
        canvas.property_figure(measured)
        for measured in spec.measured.values()
        if any(point.usable(measured.name) for point in canvas.points)
    ]
    if library.has("phase"):
        figures.append(canvas.phase_figure())
    ranges = ", ".join(f"{name} {_range(amounts)}" for name, amounts in canvas.amounts.items())
    size = counted(len(canvas.points), "point")
    title = f"{library.short_name}: {size}, with {ranges} {spec.space.shown_unit}"
    return LibraryMaps(title, figures + canvas.composition_figures())


class _Canvas:
    """Draws a library's points: on a plane, along a line or, without positions, by composition."""

    def __init__(self, spec: Spec, records: list[Record]) -> None:
        self._spec, self.points = spec, records
        point_amounts = [all_amounts(spec.space, point.as_made.composition) for point in records]
        columns = {
            name: np.array([amounts[name] for amounts in point_amounts])
            for name in spec.space.elements
        }
        self.amounts = {name: column for name, column in columns.items() if column.any()}
        axes = _positions(records)
        self._is_mapped = bool(axes)
        self._axes = axes or self._leading_amounts()
        self._is_plane = len(self._axes) == 2
        self._hover = [self._hover_text(point) for point in records]

    def property_figure(self, measured: Property) -> Figure:
        """A plot of a property over the library: colours on a plane, or heights on a line."""
        values = np.array([point.mean(measured.name) for point in self.points], float)
        shown = [point.shown(measured) for point in self.points]
        hover = [f"{text}\n{measured.name} {x}" for text, x in zip(self._hover, shown, strict=True)]
        is_a_bound = np.array([bool(point.bound(measured.name)) for point in self.points])
        symbols = np.where(is_a_bound, "diamond", "circle")
        ticks = {}
        if measured.levels:
            ticks = {"tickvals": measured.scores, "ticktext": [*map(escaped, measured.level_names)]}
        if self._is_plane:
            figure = self._figure(measured.title, self._coloured(values, hover, symbols, ticks))
        else:
            trace = points("", self._x, values, hover, color=BLUE, symbol=symbols.tolist(), size=6)
            figure = self._figure(measured.title, [trace], measured.title)
            figure.layout["yaxis"] = ticks
        remarks = ["A diamond is a bound."] if is_a_bound.any() else []
        if self._is_plane and np.isnan(values).any():
            remarks.append("A grey ring has no value.")
        figure.caption = " ".join(remarks)
        return figure

    def phase_figure(self) -> Figure:
        """A plot of the phase of each point of the library, with a marker style for each phase."""
        spec, spellings = self._spec, dict[str | None, str]()
        written = (point.phase(spec) for point in self.points)
        labels = np.array([spellings.setdefault(phase_key(x, spec) or x, x) for x in written])
        traces = []
        for style, (label, _) in enumerate(Counter(labels[labels != ""].tolist()).most_common()):
            marker = _marker(style)
            if self._is_plane:
                traces.append(self._selected_points(label, labels == label, self._hover, **marker))
            else:
                trace = self._selected_points("", labels == label, self._hover, **marker)
                traces.append(trace | {"y": [escaped(label)] * len(trace["x"])})
        figure = self._figure("Phase", traces)
        if not self._is_plane:
            figure.layout["yaxis"] = {"type": "category"}
        return figure

    def composition_figures(self) -> list[Figure]:
        """Plots of each element's amount over position. Empty if the points have no positions."""
        unit = self._spec.space.shown_unit
        if not self._is_mapped:
            return []
        if self._is_plane:
            circles = np.full(len(self.points), "circle")
            return [
                self._figure(f"{name} ({unit})", self._coloured(amounts, self._hover, circles, {}))
                for name, amounts in self.amounts.items()
            ]
        traces = [
            points(name, self._x, amounts, self._hover, size=6)
            for name, amounts in self.amounts.items()
        ]
        for style, trace in enumerate(traces):
            trace["marker"] |= _marker(style)
        return [self._figure("Composition", traces, unit)]

    @property
    def _x(self) -> Floats:
        return self._axes[0][1]

    def _coloured(
        self, values: Floats, hover: list[str], symbols: np.ndarray, ticks: PlotlyJson
    ) -> list[Trace]:
        """Two traces: grey rings for points without a value, and the rest coloured by value."""
        known = np.isfinite(values)
        scale = {"colorscale": "Viridis", "colorbar": {"thickness": 10, "outlinewidth": 0} | ticks}
        marker = {"color": numbers(values[known]), "symbol": symbols[known].tolist()}
        return [
            self._selected_points("", ~known, self._hover, color=GREY, symbol="circle-open"),
            self._selected_points("", known, hover, **marker, **scale),
        ]

    def _selected_points(
        self, name: str, shown: Bools, hover: list[str], **marker: object
    ) -> Trace:
        """A trace of the points that `shown` selects, with markers sized to fill a map."""
        size = np.clip(0.9 * _PIXELS / np.sqrt(len(self.points)), 3, 16)
        texts = [hover[row] for row in np.flatnonzero(shown)]
        x, y = self._x[shown], self._axes[-1][1][shown]
        is_tiled = self._is_plane and self._is_mapped
        return points(name, x, y, texts, size=float(size) if is_tiled else 6, **marker)

    def _figure(self, title: str, traces: list[Trace], y: str = "") -> Figure:
        figure = Figure(title, traces, self._axes[0][0], self._axes[1][0] if self._is_plane else y)
        if self._is_plane and self._is_mapped:
            spans = [np.nanmax(places) - np.nanmin(places) for _, places in self._axes]
            # A wafer stays round, but a thin wall would shrink to a line.
            if max(spans) < 3 * min(spans):
                figure.layout["yaxis"] = {"scaleanchor": "x"}
        return figure

    def _leading_amounts(self) -> list[tuple[str, Floats]]:
        """(axis title, amount at each point) for one or two elements to use as a plot's axes.

        The first element is the one that varies most. The second has the largest residual after a
        linear fit on the first. It is used only if the standard deviation of that residual is over
        a tenth of the first element's.
        """
        names, unit = list(self.amounts), self._spec.space.shown_unit
        table = np.column_stack([*self.amounts.values()])
        table = table - table.mean(axis=0)
        first = int(table.std(axis=0).argmax())
        lead = table[:, [first]]
        rest = (table - lead @ np.linalg.lstsq(lead, table, rcond=None)[0]).std(axis=0)
        chosen = [first, int(rest.argmax())] if rest.max() > 0.1 * lead.std() else [first]
        return [(f"{names[n]} ({unit})", self.amounts[names[n]]) for n in chosen]

    def _hover_text(self, point: Record) -> str:
        """A point's hover text: its id, position and formula."""
        alloy = self._spec.space.formula(point.sample.composition)
        return "\n".join(filter(None, [point.id, position_in_words(point.sample.place), alloy]))


def _range(amounts: Floats) -> str:
    """The lowest and highest amount as text, like `12 to 30`, or one number if they are equal."""
    return " to ".join(dict.fromkeys(f"{x:.3g}" for x in (amounts.min(), amounts.max())))


def _marker(style: int) -> dict[str, str]:
    return {"color": COLOURS[style % len(COLOURS)], "symbol": SYMBOLS[style % 6]}


def _positions(records: list[Record]) -> list[tuple[str, Floats]]:
    """(header, value at each point) for up to two coordinates that vary over a library.

    A coordinate is used only if every point has a number for it.
    """
    cells = [
        {axis_of(header): x for header, x in record.sample.place.items()} for record in records
    ]
    headers = {axis_of(header): header for header in records[0].sample.place}
    varying = {}
    for axis, header in headers.items():
        column = [position.get(axis) for position in cells]
        if all(isinstance(x, int | float) for x in column) and len({*column}) > 1:
            varying[axis] = header, np.array(column, float)
    for axes in _PLANES:
        if present := [varying[axis] for axis in axes if axis in varying]:
            return present[:2]
    return [varying[axis] for axis in _NUMBERED_LINES if axis in varying][:1]
