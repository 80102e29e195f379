"""Round numbers, for steps and levels that a spec leaves open."""

from math import ceil, floor, log10

FINEST_STEP = 0.001
_IN_A_DECADE = (1, 1.2, 1.5, 1.8, 2, 2.5, 3, 3.5, 4, 5, 6, 7, 8)
"""The settings within a factor of ten that a person would choose, 14 to 25% apart."""


def round_step(low: float, high: float, fewest: int, coarsest: float) -> float:
    """The largest round step that cuts `low` to `high` into at least `fewest` steps.

    It is 1, 2 or 5 times a power of ten, from FINEST_STEP up to `coarsest`.
    """
    if low == high:
        exact = (step for step in (1, 0.1, 0.01) if abs(low / step - round(low / step)) < 1e-9)
        return next(exact, FINEST_STEP)
    return min(max(round_below((high - low) / fewest), FINEST_STEP), coarsest)


def round_below(value: float) -> float:
    """The largest number up to `value` that is 1, 2 or 5 times a power of ten."""
    power = floor(log10(value) + 1e-9)
    digit = next(n for n in (5, 2, 1) if n * 10.0**power <= value * (1 + 1e-8))
    return float(f"{digit}e{power}")


def round_numbers(low: float, high: float) -> list[float]:
    """Round numbers from `low` to `high`, both included, about evenly spread in logarithms."""
    powers = range(floor(log10(low)), ceil(log10(high)) + 1)
    inner = (float(f"{digit}e{power}") for power in powers for digit in _IN_A_DECADE)
    return [low, *(value for value in inner if 1.05 * low < value < high / 1.05), high]
