"""The widest window about an aim in which the required share of heats passes.

Of all boxes with one pass rate, the largest has the same pass rate on each of its faces. So each
face is moved out until its own rate falls to a common level, and that level is then lowered for as
long as the whole box passes.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.heats import Heats
from alloyloop.domain.qualification.draws import about_the_aim, evenly, pass_rates
from alloyloop.domain.space.candidates import Candidates

HELD = 2.0
"""A window reaches at least this many standard deviations of melting to each side of its aim."""

# These were chosen by judgement.
_OF_THE_RANGE, _OF_THE_AIM = 0.02, 0.05
"""An amount's window reaches at least the smaller of these shares of its range and its aim.

For a process setting, both shares are `_OF_THE_AIM`.
"""
_DISTANCES, _LEVELS = 10, 24
"""How many distances are tried for each face, and how many pass rates common to all faces."""
_ON_A_FACE, _IN_A_BOX = 32, 256
"""How many simulated heats give the pass rate of one face, and of a whole window."""


@dataclass(frozen=True)
class Window:
    """A box of compositions and settings about an aim, within which heats are accepted."""

    aim: Candidates
    below: Floats
    """How far the window reaches below the aim on each axis: (axes,)."""
    above: Floats
    """How far the window reaches above the aim on each axis: (axes,)."""

    def spread(self, heats: Heats, count: int) -> Candidates:
        """`count` simulated heats within the window, half on each side of the aim on every axis."""
        offsets = about_the_aim(self.below[None], self.above[None], count)
        return heats.axes.shifted(self.aim, offsets)

    def pass_rate(self, heats: Heats) -> float:
        """The share of heats spread over the window that have the phase and meet every limit."""
        return float(box_rates(heats, self.aim, self.below[None], self.above[None])[0])


def box_rates(heats: Heats, aims: Candidates, below: Floats, above: Floats) -> Floats:
    """The share of heats that pass in each window from aim - `below` to aim + `above`.

    Shapes: (n, axes) -> (n,), with one aim for all windows or one for each. It is the lower of two
    shares: with heats spread evenly, and with half of them on each side of the aim. So a wide, safe
    side cannot make up for a poor one.
    """
    is_centred = np.allclose(below, above)
    ways = (evenly,) if is_centred else (evenly, about_the_aim)
    return np.min([pass_rates(heats, aims, way(below, above, _IN_A_BOX)) for way in ways], axis=0)


def known_range(heats: Heats) -> tuple[Floats, Floats]:
    """The (lows, highs) of each amount and setting that both the space and the samples cover.

    Each array is (axes,).
    """
    models = heats.models
    points = [heats.axes.points(alloys) for alloys in (models.survey, models.data.made)]
    lows, highs = ([end.reduce(table) for table in points] for end in (np.fmin, np.fmax))
    return np.nan_to_num(np.fmax(*lows)), np.nan_to_num(np.fmin(*highs))


def narrowest(heats: Heats, aims: Candidates) -> tuple[Floats, Floats]:
    """How far the tightest window that a plant can hold reaches below and above each aim.

    Each array is (aims, axes). A window reaches about `HELD` standard deviations of melting, or a
    small share of the aim or the range if that is more.
    """
    points, (low, high) = heats.axes.points(aims), known_range(heats)
    sizes = np.abs(np.nan_to_num(points))
    share = np.where(heats.axes.is_element, _OF_THE_RANGE, _OF_THE_AIM)
    least = np.minimum(share * np.maximum(high - low, 0), _OF_THE_AIM * sizes)
    reach = np.maximum(HELD * heats.melting.deviations(points), least) * heats.axes.windowed(points)
    below = _rounded_reach(heats, points, -reach, np.round)
    above = _rounded_reach(heats, points, reach, np.round)
    # A window about a positive aim ends at zero.
    return np.where(points >= 0, np.minimum(below, sizes), below), above


def widest(heats: Heats, window: Window, required: float) -> Window:
    """The largest window that contains `window`, and still has the required pass rate."""
    aim, (low, high) = window.aim, known_range(heats)
    point = heats.axes.points(aim)[0]
    start = np.array([window.below, window.above])
    room = np.where(heats.axes.windowed(point), np.nan_to_num([point - low, high - point]), 0)
    sides, axes = np.nonzero(room > start + 1e-9)
    if not len(axes):
        return window
    ends, signs = room[sides, axes], 2 * sides - 1
    first = np.maximum(start[sides, axes], _OF_THE_RANGE * ends)
    distances = np.geomspace(first, ends, _DISTANCES + 1, axis=1)[:, 1:]
    inner = evenly(window.below[None], window.above[None], _ON_A_FACE)
    faces = np.tile(inner, (len(axes), _DISTANCES, 1, 1))
    faces[np.arange(len(axes)), :, :, axes] = (signs[:, None] * distances)[..., None]
    rates = pass_rates(heats, aim, faces.reshape(-1, *inner.shape[1:])).reshape(distances.shape)
    rates = np.minimum.accumulate(rates, axis=1)
    boxes = np.tile(start, (_LEVELS, 1, 1))
    failures = np.geomspace((1 - required) / 10, min(10 * (1 - required), 0.9), _LEVELS)
    for box, level in zip(boxes, 1 - failures, strict=True):
        box[sides, axes] = np.where(rates >= level, distances, 0).max(axis=1)
    # Faces that matter little all move at one level, so the gap after the last box is tried too.
    boxes = np.concatenate([start[None], boxes])
    for _ in range(2):
        below, above = (
            np.maximum(
                start[side], _rounded_reach(heats, point, (2 * side - 1) * boxes[:, side], np.floor)
            )
            for side in (0, 1)
        )
        last = np.flatnonzero(box_rates(heats, aim, below, above) >= required).max(initial=0)
        reaches = np.array([below[last], above[last]])
        following = min(last + 1, len(boxes) - 1)
        boxes = np.linspace(reaches, [below[following], above[following]], _DISTANCES)
    return Window(aim, *reaches)


def _rounded_reach(
    heats: Heats, points: Floats, offsets: Floats, rounding: Callable[[Floats], Floats]
) -> Floats:
    """The absolute values of `offsets`, adjusted so that `points + offsets` are round numbers."""
    sizes, signs = np.abs(offsets), np.sign(offsets)
    finest = np.where(heats.axes.is_element, 4, 1)
    unit = 10 ** np.floor(np.log10(np.maximum(sizes, 1e-9) / finest) + 1e-9)
    start = signs * np.nan_to_num(points)
    return np.where(
        sizes > 0, np.maximum(rounding((start + sizes) / unit + 1e-3) * unit - start, 0), 0
    )
