"""Whether the analyses of one sample are those of one alloy, or the points of a library."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from alloyloop.domain.arrays import Floats

# These were chosen by judgement, for EDS without standards. Amounts are in percent.
_ABSOLUTE, _RELATIVE = 1.0, 0.03
_NEAR_DETECTION, _OF_A_MINOR_AMOUNT = 0.1, 0.2
"""The scatter of an amount below 4.5%, in place of `_ABSOLUTE`: a constant, and a share."""
LIGHT_ELEMENTS, _FOR_A_LIGHT_ELEMENT = {"Li", "Be", "B", "C", "N", "O"}, 3.0
_APART, _SPREAD = 4.5, 1.75
"""The range and the standard deviation, in scatters, beyond which analyses are of other alloys.

Any element may pass them, so they are wide enough that chance seldom takes one of five that far.
"""
_IN_A_SERIES, _FEWEST_IN_A_SERIES = 3.0, 4
"""The range in scatters, and the number of analyses, that suffice if an amount is monotonic."""
_TREND = 1.5
"""The range in scatters that suffices if the analyses follow their positions smoothly."""
_PRECISE = 4.0
"""How many reported deviations a trend is judged by, where that is less than the usual scatter."""
_SMOOTH = 0.25
"""The largest mean squared step between neighbours, as a share of that in a random order."""
_FEWEST_IN_A_TREND, _FEWEST_IN_A_BARE_LIST = 8, 30
_MICROSTRUCTURE = 0.5
"""The length in mm below which a scan crosses dendrites, and not different alloys."""


@dataclass(frozen=True)
class SpotAnalysis:
    """What was measured at one spot of a sample."""

    amounts: Mapping[str, float]
    """The amount of each element in percent, by atoms or by weight, as the lab gave it."""
    deviations: Mapping[str, float] = field(default_factory=dict)
    """The standard deviations that the lab reported for the amounts."""
    results: Mapping[str, float] = field(default_factory=dict)
    """By property, the value at this spot."""
    coordinates: Sequence[float] = ()
    """The position of the spot in mm. Empty if it is not known."""


def usual_scatter(amounts: Floats, elements: Sequence[str]) -> Floats:
    """The usual error of each analysed amount, in percentage points: (elements,) -> same.

    It is 1 plus 3% of the amount. Below 4.5%, it is 0.1 plus 23% of the amount. It is three times
    as much for light elements. These figures are a judgement of EDS without standards.
    """
    absolute = np.minimum(_ABSOLUTE, _NEAR_DETECTION + _OF_A_MINOR_AMOUNT * amounts)
    factors = np.where([name in LIGHT_ELEMENTS for name in elements], _FOR_A_LIGHT_ELEMENT, 1)
    return factors * (absolute + _RELATIVE * amounts)


def is_library(analyses: Sequence[SpotAnalysis]) -> bool:
    """Whether these analyses of one sample, all in one unit, are of different alloys.

    They are if some element meets one of three rules, in units of `usual_scatter` or of a larger
    reported deviation. The first two need the spots to have property values of their own.

    1. Its range is above 4.5 scatters, and its standard deviation above 1.75.

    2. It only rises, or only falls, over four or more spots and more than 3 scatters.

    3. It follows a smooth gradient over more than 1.5 scatters, or 6 reported deviations. That
    takes 8 spots, or 30 if they have neither coordinates nor values. A scan without values must be
    at least 0.5 mm long.

    Otherwise they are readings of one alloy, whose mean counts. Of four or more spots, the tenth
    that lies furthest out does not decide, since a spot may hit a precipitate.
    """
    if len(analyses) < 2:
        return False
    elements = sorted({name for analysis in analyses for name in analysis.amounts})
    amounts = np.array(
        [[spot.amounts.get(name, 0) for name in elements] for spot in analyses], float
    )
    amounts *= 100 / amounts.sum(axis=1, keepdims=True)
    centre = np.median(amounts, axis=0)
    reported = np.mean([[spot.deviations.get(n, 0) for n in elements] for spot in analyses], axis=0)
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
    is_mapped = {len(spot.coordinates) for spot in analyses} in ({1}, {2}, {3}, {4})
    if len(analyses) < (_FEWEST_IN_A_TREND if is_mapped or has_results else _FEWEST_IN_A_BARE_LIST):
        return False
    if not is_mapped:
        return _is_a_gradient(varying)
    places = np.array([spot.coordinates for spot in analyses], float)[kept]
    if not has_results and np.ptp(places, axis=0).max() < _MICROSTRUCTURE:
        return False
    rasters = (np.lexsort(np.roll(places, turn, axis=1).T) for turn in range(places.shape[1]))
    return any(_is_a_gradient(varying[order]) for order in rasters)


def _have_their_own_results(analyses: Sequence[SpotAnalysis]) -> bool:
    """Whether some property differs between the spots, and so is not the whole sample's."""
    values = defaultdict(set)
    for analysis in analyses:
        for name, value in analysis.results.items():
            values[name].add(value)
    return any(len(distinct) > 1 for distinct in values.values())


def _is_a_gradient(amounts: Floats) -> bool:
    """Whether some element changes in small steps along the spots: `amounts` is (spots, elements).

    A jump between two levels is no gradient.

    The steps are judged by von Neumann's ratio.
    """
    is_smooth = (np.diff(amounts, axis=0) ** 2).mean(axis=0) < _SMOOTH * 2 * amounts.var(axis=0)
    shares = (amounts - amounts.min(axis=0)) / np.ptp(amounts, axis=0)
    fills_its_range = (np.abs(shares - 0.5) < 0.2).mean(axis=0) >= 0.15
    return bool((is_smooth & fills_its_range).any())
