"""The barycentric map: each element is a corner, and an alloy lies at their weighted mean."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alloyloop.adapters.figures.style import Figure, Trace, label, points_at, reference_line
from alloyloop.domain.arrays import Floats
from alloyloop.domain.numerics.projection import polygon
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.space import SpaceSpec

MAX_SHOWN = 2000
_DOMINANT = 50.0
"""The percentage above which one element, in nine candidates of ten, crowds them in a corner."""


class CompositionMap:
    """Draws alloys in a polygon that has one element at each corner.

    If one element makes up most of every alloy, each amount is first scaled to its range in the
    space.
    """

    def __init__(self, spec: SpaceSpec, space: DesignSpace) -> None:
        self._spec, self._space = spec, space
        amounts = space.rules.amounts(space.survey)
        self._scaled = bool(np.quantile(amounts, 0.1, axis=0).max() > _DOMINANT)
        self._corners = polygon(len(spec.elements))
        # Many elements pull every way at once, which leaves all alloys near the centre.
        reach = np.linalg.norm(self._places(space.survey), axis=1).max()
        inner = np.cos(np.pi / len(spec.elements))
        self._zoom = max(inner / reach, 1.0) if self._scaled and reach > 1e-6 else 1.0

    def points(
        self, name: str, alloys: Candidates, hover: Sequence[str] = (), **marker: Any
    ) -> Trace:
        """A scatter trace of these alloys on the map. By default, hovering shows formulas."""
        places = self._zoom * self._places(alloys)
        places /= np.maximum(np.linalg.norm(places, axis=1, keepdims=True), 1)
        names = hover or [
            self._spec.formula(alloys.candidate(row).composition) for row in range(len(alloys))
        ]
        return points_at(name, places, names, **marker)

    def backdrop(self, candidates: Candidates) -> Trace:
        """A grey trace of at most `MAX_SHOWN` of the candidates, which shows the space's extent."""
        shown = candidates.sample(MAX_SHOWN, np.random.default_rng(0))
        return self.points("candidates", shown, color="#c9cdd4", size=4)

    def figure(self, title: str, traces: list[Trace]) -> Figure:
        """A figure of these traces inside the polygon, with the elements named at its corners."""
        corners, order = self._corners, self._spec.elements
        hidden = {"visible": False, "range": [-1.2, 1.2]}
        layout = {
            "xaxis": hidden,
            "yaxis": hidden | {"scaleanchor": "x"},
            "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
            "annotations": [
                label(1.1 * x, 1.1 * y, name) for (x, y), name in zip(corners, order, strict=True)
            ],
        }
        caption = []
        if self._scaled:
            caption.append(
                f"An alloy lies towards the elements whose {self._spec.shown_unit} is high in "
                "their range."
            )
        if len(order) > 3:
            caption.append("With more than three elements, different alloys can share a spot.")
        outline = reference_line(*np.vstack([corners, corners[:1]]).T)
        return Figure(title, [outline, *traces], caption=" ".join(caption), layout=layout)

    def _places(self, alloys: Candidates) -> Floats:
        """The coordinates of the alloys on the map before zooming, of shape (alloys, 2)."""
        weights = (
            np.clip(self._space.scaled_amounts(alloys), 0, 1)
            if self._scaled
            else self._space.rules.amounts(alloys)
        )
        weights = weights[:, [alloys.elements.index(element) for element in self._spec.elements]]
        return weights / np.maximum(weights.sum(axis=1, keepdims=True), 1e-12) @ self._corners
