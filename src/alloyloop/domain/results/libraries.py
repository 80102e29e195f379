"""Whether the analyses of one sample are those of one alloy, or the points of a library."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from alloyloop.domain.arrays import Floats

# These were chosen by judgement, for EDS without standards. Amounts are in percent.
_ABSOLUTE, _RELATIVE = 1.0, 0.03
_NEAR_DETECTION, _OF_A_MINOR_AMOUNT = 0.1, 0.2
"""Below 4.5%, these take the place of `_ABSOLUTE`."""
LIGHT_ELEMENTS, _FOR_A_LIGHT_ELEMENT = {"Li", "Be", "B", "C", "N", "O"}, 3.0
_APART, _SPREAD = 4.5, 1.75
"""In scatters: the range and the standard deviation beyond which analyses are of other alloys.

Any element may pass them, so they are wide enough that chance seldom takes one of five that far.
"""
_IN_A_SERIES, _FEWEST_IN_A_SERIES = 3.0, 4
"""In scatters: the range that is enough if an element only rises, or only falls, over so many."""
_TREND = 1.5
"""In scatters: the range that is enough if the analyses follow their positions smoothly."""
_PRECISE = 4.0
"""A trend is judged by this many reported deviations, where that is less than the usual scatter."""
_SMOOTH = 0.25
"""The largest mean squared step between neighbours, as a share of that in a random order."""
_FEWEST_IN_A_TREND, _FEWEST_IN_A_BARE_LIST = 8, 30
_MICROSTRUCTURE = 0.5
"""In mm. A scan that is shorter than this crosses dendrites, and not alloys."""


@dataclass(frozen=True)
class Analysis:
    """What was measured at one spot of a sample."""

    amounts: Mapping[str, float]
    """In percent, by atoms or by weight, as the lab gave them."""
    deviations: Mapping[str, float] = field(default_factory=dict)
    """Those that the lab reported for the amounts."""
    results: Mapping[str, float] = field(default_factory=dict)
    """By property, the value at this spot."""
    coordinates: Sequence[float] = ()
    """In mm, where they are known."""


def usual_scatter(amounts: Floats, elements: Sequence[str]) -> Floats:
    """How far an analysis of one alloy may lie from its mean, in percent: (elements,)."""
    absolute = np.minimum(_ABSOLUTE, _NEAR_DETECTION + _OF_A_MINOR_AMOUNT * amounts)
    factors = np.where([name in LIGHT_ELEMENTS for name in elements], _FOR_A_LIGHT_ELEMENT, 1)
    return factors * (absolute + _RELATIVE * amounts)


def is_library(analyses: Sequence[Analysis]) -> bool:
    """Whether these analyses of one sample, all in one unit, are of different alloys.

    They are if they follow a smooth gradient, or if they differ by more than analysis scatter and
    have results of their own. Otherwise they are readings of one alloy, whose mean counts. Of four
    or more, the tenth that lies furthest out does not decide, since a spot may hit a precipitate.
    """
    if len(analyses) < 2:
        return False
    elements = sorted({name for analysis in analyses for name in analysis.amounts})
    amounts = np.array([[one.amounts.get(name, 0) for name in elements] for one in analyses], float)
    amounts *= 100 / amounts.sum(axis=1, keepdims=True)
    centre = np.median(amounts, axis=0)
    reported = np.mean([[one.deviations.get(n, 0) for n in elements] for one in analyses], axis=0)
    scatter = np.maximum(usual_scatter(centre, elements), reported)
    strays = max(len(analyses) // 10, 1) if len(analyses) > 3 else 0
    distances = (np.abs(amounts - centre) / scatter).max(axis=1)
    kept = np.sort(np.argsort(distances, kind="stable")[: len(analyses) - strays])
    order = sorted(range(len(analyses)), key=lambda row: [*analyses[row].coordinates])
    steps = np.sign(np.diff(amounts[order], axis=0))
    is_a_series = (np.abs(steps.sum(axis=0)) == len(steps)) & (len(analyses) >= _FEWEST_IN_A_SERIES)
    amounts, has_results = amounts[kept], _have_their_own_results(analyses)
    spans = np.ptp(amounts, axis=0)
    differ = (spans > _APART * scatter) & (amounts.std(axis=0, ddof=1) > _SPREAD * scatter)
    differ |= is_a_series & (spans > _IN_A_SERIES * scatter)
    if has_results and differ.any():
        return True
    finest = np.where(reported > 0, np.minimum(scatter, _PRECISE * reported), scatter)
    varying = amounts[:, spans > _TREND * finest]
    is_mapped = {len(one.coordinates) for one in analyses} in ({1}, {2}, {3}, {4})
    if len(analyses) < (_FEWEST_IN_A_TREND if is_mapped or has_results else _FEWEST_IN_A_BARE_LIST):
        return False
    if not is_mapped:
        return _is_a_gradient(varying)
    places = np.array([one.coordinates for one in analyses], float)[kept]
    if not has_results and np.ptp(places, axis=0).max() < _MICROSTRUCTURE:
        return False
    rasters = (np.lexsort(np.roll(places, turn, axis=1).T) for turn in range(places.shape[1]))
    return any(_is_a_gradient(varying[order]) for order in rasters)


def _have_their_own_results(analyses: Sequence[Analysis]) -> bool:
    """A value that is repeated on every row is the whole sample's."""
    values = defaultdict(set)
    for analysis in analyses:
        for name, value in analysis.results.items():
            values[name].add(value)
    return any(len(distinct) > 1 for distinct in values.values())


def _is_a_gradient(amounts: Floats) -> bool:
    """Whether an element changes in small steps, and not between two levels: (spots, elements).

    The steps are judged by von Neumann's ratio.
    """
    is_smooth = (np.diff(amounts, axis=0) ** 2).mean(axis=0) < _SMOOTH * 2 * amounts.var(axis=0)
    shares = (amounts - amounts.min(axis=0)) / np.ptp(amounts, axis=0)
    fills_its_range = (np.abs(shares - 0.5) < 0.2).mean(axis=0) >= 0.15
    return bool((is_smooth & fills_its_range).any())
