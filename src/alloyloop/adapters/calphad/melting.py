"""The equilibrium solidus and liquidus, by bisection on the amount of liquid."""

from collections.abc import Callable
from functools import cache

from alloyloop.adapters.calphad.phase_names import LIQUID, StablePhase

# In kelvin. All alloys are searched at the same temperatures, so they share the sampled energies.
_START, _STRIDE = 1664.0, 128.0
_COLDEST, _HOTTEST = 250.0, 4500.0
_BRACKET = 0.5
_NUDGES = (0.0, 0.1, -0.1)
"""The offsets in K to try in turn. A minimisation that fails often converges close by."""
_TRACE = 1e-7
"""The fraction below which a phase counts as absent."""


class _NotConverged(Exception):
    """No equilibrium was found at a temperature, or just beside it."""


def melting_range(
    phases_at: Callable[[float], list[StablePhase] | None],
) -> tuple[float | None, float | None]:
    """The (solidus, liquidus) to the nearest kelvin, with None for one that is not found.

    `phases_at` gives the alloy's stable phases at a temperature in kelvin, or None if it fails.
    """

    @cache
    def present(kelvin: float) -> set[str]:
        """The names of the phases that are stable at this temperature."""
        for nudge in _NUDGES:
            if phases := phases_at(kelvin + nudge):
                return {phase.name for phase in phases if phase.fraction > _TRACE}
        raise _NotConverged

    solidus = _onset(lambda kelvin: LIQUID in present(kelvin))
    return solidus, _onset(lambda kelvin: present(kelvin) == {LIQUID})


def _onset(holds: Callable[[float], bool]) -> float | None:
    """The temperature in whole kelvin above which `holds` is true, or None if it is not found."""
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
