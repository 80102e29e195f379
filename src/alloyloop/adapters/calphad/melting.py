"""The equilibrium solidus and liquidus, by bisection on the amount of liquid."""

from collections.abc import Callable
from functools import cache

from alloyloop.adapters.calphad.phase_names import LIQUID, Phase

_START, _STRIDE = 1664.0, 128.0
"""In kelvin. All alloys walk the same temperatures, so they share the sampled energies."""
_COLDEST, _HOTTEST = 250.0, 4500.0
_BRACKET = 0.5
_NUDGES = (0.0, 0.1, -0.1)
"""A minimisation that fails at one temperature mostly converges at the next."""
_TRACE = 1e-7


class _NotConverged(Exception):
    pass


def melting_range(
    phases_at: Callable[[float], list[Phase] | None],
) -> tuple[float | None, float | None]:
    """Where the first liquid forms and where the last solid goes, each to the nearest kelvin.

    None for one that is not found.
    """

    @cache
    def present(kelvin: float) -> set[str]:
        for nudge in _NUDGES:
            if phases := phases_at(kelvin + nudge):
                return {phase.name for phase in phases if phase.fraction > _TRACE}
        raise _NotConverged

    solidus = _onset(lambda kelvin: LIQUID in present(kelvin))
    return solidus, _onset(lambda kelvin: present(kelvin) == {LIQUID})


def _onset(holds: Callable[[float], bool]) -> float | None:
    """The temperature above which it holds."""
    low = high = _START
    try:
        while holds(low):
            low, high = low - _STRIDE, low
            if low < _COLDEST:
                return None
        while not holds(high):
            low, high = high, high + _STRIDE
            if high > _HOTTEST:
                return None
        while high - low > _BRACKET:
            middle = (low + high) / 2
            low, high = (low, middle) if holds(middle) else (middle, high)
    except _NotConverged:
        return None
    return float(round((low + high) / 2))
