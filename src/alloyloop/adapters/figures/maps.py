"""The barycentric map: each element is a corner, and an alloy lies at their weighted mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alloyloop.adapters.figures.style import Figure, Trace, guide, label, points
from alloyloop.domain.alloys.composition import formula
from alloyloop.domain.numerics.projection import polygon
from alloyloop.domain.space.candidates import Candidates

MAX_SHOWN = 2000


def on_map(
    name: str, alloys: Candidates, order: Sequence[str], hover: Sequence[str] = (), **marker: Any
) -> Trace:
    columns = [alloys.elements.index(element) for element in order]
    places = alloys.fractions[:, columns] @ polygon(len(order))
    names = hover or [
        formula(alloys.candidate(row).composition, order) for row in range(len(alloys))
    ]
    return points(name, places[:, 0], places[:, 1], names, **marker)


def backdrop(space: Candidates, order: Sequence[str]) -> Trace:
    shown = space.sample(MAX_SHOWN, np.random.default_rng(0))
    return on_map("candidates", shown, order, color="#c9cdd4", size=4)


def composition_map(
    title: str, order: Sequence[str], traces: list[Trace], caption: str = ""
) -> Figure:
    corners = polygon(len(order))
    hidden = {"visible": False, "range": [-1.2, 1.2]}
    layout = {
        "xaxis": hidden,
        "yaxis": hidden | {"scaleanchor": "x"},
        "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
        "annotations": [
            label(1.1 * x, 1.1 * y, name) for (x, y), name in zip(corners, order, strict=True)
        ],
    }
    if len(order) > 3:
        caption += " With more than three elements, different alloys can share a spot."
    outline = guide(*np.vstack([corners, corners[:1]]).T)
    return Figure(title, [outline, *traces], caption=caption.strip(), layout=layout)
