"""Bounds, steps and constraints that keep proposals among the alloys that a lab has made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from math import ceil, floor

import numpy as np

from alloyloop.adapters.drafting.columns import plain, usual_range
from alloyloop.adapters.drafting.family import TableFamily
from alloyloop.domain.arrays import Floats
from alloyloop.domain.spec.steps import FINEST_STEP, round_below, round_step

_GROUPS = (
    "Al Ti Nb Ta",
    "Mo W Re Ta Nb V",
    "Ti Zr Hf",
    "B C Si P Ge",
    "Sc Y La Ce Pr Nd Sm Gd Tb Dy Ho Er Yb",
)
"""Groups of elements that can replace each other, so that their sum matters.

They are the γ′ formers, the refractory metals, the titanium site of NiTi, the metalloids of a
glass, and the rare earths.
"""
_GRIDS = (5, 4, 2.5, 2, 1, 0.5)
_STEPS_IN_BOUNDS = 10
_ALWAYS = 0.9
"""The share of the alloys from which an element must be in every proposal."""
_AROUND_ONE_ALLOY = 0.2
"""The relative change of each amount that is allowed if the table has only one alloy."""
_MIN_ALLOYS = 12
"""The fewest alloys that can show which elements go together."""
_MAX_PAIRS = 10
_MAJOR = 2
"""The percentage that a group's lowest sum must exceed for it to become a constraint."""

Bounds = dict[str, tuple[float, float]]


@dataclass
class SpaceRanges:
    """The limits of a drafted design space, with amounts in percent."""

    balance: str | None
    bounds: Bounds
    step: float | dict[str, float]
    """One grid step for all elements, or a step for each element but the balance."""
    counts: tuple[int, int]
    """The fewest and the most elements that an alloy may have."""
    constraints: list[str] = field(default_factory=list)


def ranges_of(family: TableFamily, named: Sequence[str], step: float | None) -> SpaceRanges:
    """The bounds, steps and constraints that keep proposals among the alloys of a family.

    An element in `named` that the family lacks ranges from 0 to the median upper bound of the other
    solutes. `step` is the user's own grid step, if any.
    """
    amounts = {n: np.array([alloy.get(n, 0.0) for alloy in family.alloys]) for n in family.varied}
    amounts = {name: values for name, values in amounts.items() if values.any()}
    bounds = {name: _bounds(values) for name, values in amounts.items()}
    alone = all(low == high for name, (low, high) in bounds.items() if name != family.base)
    if alone:
        share = _AROUND_ONE_ALLOY
        bounds = {n: (x * (1 - share), min(x * (1 + share), 100)) for n, (x, _) in bounds.items()}
    highs = [high for name, (_, high) in bounds.items() if name != family.base]
    new = [name for name in named if name not in bounds]
    bounds |= dict.fromkeys(new, (0, float(np.median(highs or [5]))))
    bounds = {name: (_short(low), _short(high)) for name, (low, high) in bounds.items()}
    coarsest = 1 if family.base else 2
    steps = {name: _step(*span, amounts.get(name), coarsest) for name, span in bounds.items()}
    if not family.base:
        steps |= {n: max(steps[n], 1) for n, (low, high) in bounds.items() if high - low >= 5}
    enough = len(family.alloys) >= _MIN_ALLOYS
    groups = _group_ranges({n: x for n, x in amounts.items() if n != family.base and enough})
    for names, (low, high) in groups.items():
        # Titanium ranges widely as hafnium replaces it, and yet half a percent of it matters.
        main = max(names, key=lambda name: amounts[name].mean())
        steps[main] = min(steps[main], plain(round_below(max((high - low) / 6, 0.1))))
    grid = step or (None if family.base else _common_grid(amounts, bounds, steps))
    grouped = {name for names in groups for name in names}
    steady = max(bounds, key=lambda n: (bounds[n][0] >= 10 and n not in grouped, bounds[n][0]))
    balance = family.base or (None if grid else steady)
    steps = {name: grid or steps[name] for name in bounds if name != balance}
    bounds |= {name: _on_grid(*bounds[name], size) for name, size in steps.items()}
    shown = np.sum([values >= steps.get(n, 0.01) / 2 for n, values in amounts.items()], axis=0)
    fewest, most = np.quantile(shown, 0.05, method="lower"), usual_range(shown.tolist(), 0)[1]
    always = sum(low > 0 for low, _ in bounds.values())
    allowed = int(most) + 1 if new else int(most)
    counts = max(int(fewest), 2), min(max(allowed, always + 1, 2), len(bounds))
    if balance:
        solutes = {name: values for name, values in amounts.items() if name != balance}
        bounds[balance] = _balance_bounds(
            solutes, bounds, steps, len(family.alloys) > 2 and not new
        )
    ranges = SpaceRanges(balance, bounds, grid or steps, counts)
    if enough:
        solutes = {name: values for name, values in amounts.items() if name != balance}
        sums = _sums({n: span for n, span in groups.items() if balance not in n}, bounds, steps)
        ranges.constraints = [*sums, *_additions(solutes, bounds), *_pairs(solutes, bounds)]
    return ranges


def _short(amount: float) -> float:
    """An amount rounded to three significant digits, and to at most three decimals."""
    return plain(round(float(f"{amount:.3g}"), 3))


def _bounds(amounts: Floats) -> tuple[float, float]:
    """An element's lowest and highest amount, without outliers, from its amount in each alloy.

    The lowest is 0 unless at least 90% of the alloys have the element.
    """
    low, high = usual_range(amounts[amounts > 0].tolist())
    return (low if np.mean(amounts > 0) >= _ALWAYS else 0), high


def _step(low: float, high: float, amounts: Floats | None, coarsest: float) -> float:
    """The grid step for an element with the bounds `low` and `high`, as a round number.

    It starts as a round step of at most a tenth of the range, and at most `coarsest`. It is then
    cut to half of the median of the non-zero `amounts`, but made no finer than melts allow.
    """
    step = round_step(low, high, _STEPS_IN_BOUNDS, coarsest)
    if amounts is None or low == high:
        return plain(step)
    usual = float(np.median(amounts[amounts > 0]))
    step = min(step, round_below(max(usual / 2, high / 100)))
    return plain(max(step, round_below(min(max(low / 50, FINEST_STEP), 0.1))))


def _common_grid(
    amounts: Mapping[str, Floats], bounds: Bounds, steps: Mapping[str, float]
) -> float | None:
    """One grid step for all elements, of at least 0.5%, or None if each should keep its own.

    It is None if one of `steps` is below 0.5% and some element is in every alloy, so that it can be
    the balance.
    """
    finest = min(steps.values())
    if finest < _GRIDS[-1] and any(low > 0 for low, _ in bounds.values()):
        return None
    every = np.concatenate(list(amounts.values()))
    fitting = (size for size in _GRIDS if np.allclose(every / size, np.rint(every / size)))
    table_grid = next(fitting, 0) if len(every) >= _MIN_ALLOYS * len(amounts) else 0
    return plain(max(table_grid, finest, _GRIDS[-1]))


def _on_grid(low: float, high: float, step: float) -> tuple[float, float]:
    """The bounds rounded inwards to the grid, or outwards if that would leave only zero.

    A lower bound below a quarter of a step becomes zero.
    """
    first = ceil(low / step - 1e-6) if low >= step / 4 else 0
    last = floor(high / step + 1e-6)
    if last < max(first, 1):
        first, last = floor(low / step), max(ceil(high / step), 1)
    return plain(first * step), plain(min(last * step, 100))


def _balance_bounds(
    solutes: Mapping[str, Floats], bounds: Bounds, steps: Mapping[str, float], follows_table: bool
) -> tuple[float, float]:
    """The lowest and highest amount of the balance element: what the solutes leave of 100%.

    With `follows_table`, the solutes add up to no more and no less than they do in the table.
    """
    least, most = (sum(bounds[name][end] for name in steps) for end in (0, 1))
    if follows_table and solutes:
        totals = sum(np.clip(values, *bounds[name]) for name, values in solutes.items())
        low, high = usual_range(np.atleast_1d(totals).tolist())
        least, most = min(low, high - max(steps.values())), high
    size = round_below(max(most - least, 20 * FINEST_STEP) / 20)
    rest = floor((100 - most) / size + 1e-6) * size, ceil((100 - least) / size - 1e-6) * size
    return plain(max(rest[0], 0)), plain(min(rest[1], 100))


def _group_ranges(amounts: Mapping[str, Floats]) -> dict[tuple[str, ...], tuple[float, float]]:
    """The (lowest, highest) sum of each group of interchangeable elements in `_GROUPS`.

    The range covers the middle 90% of the alloys, without outliers. Its top is at least each
    member's median amount in the alloys that have it, so that rare members fit.
    """
    groups = (tuple(name for name in group.split() if name in amounts) for group in _GROUPS)
    ranges = {}
    for names in (names for names in groups if len(names) > 1):
        totals = np.sort(np.sum([amounts[name] for name in names], axis=0))
        cut = len(totals) // 20
        low, high = usual_range(totals[cut : len(totals) - cut].tolist())
        usual = (float(np.median(amounts[name][amounts[name] > 0])) for name in names)
        ranges[names] = low, max(high, *usual)
    return ranges


def _sums(
    groups: Mapping[tuple[str, ...], tuple[float, float]],
    bounds: Bounds,
    steps: Mapping[str, float],
) -> Iterator[str]:
    """Yields a constraint on each group of elements' sum, if it is tighter than the bounds."""
    for names, (low, high) in groups.items():
        step = min(steps[name] for name in names)
        low, high = plain(floor(low / step + 1e-6) * step), plain(ceil(high / step - 1e-6) * step)
        least, most = (sum(bounds[name][end] for name in names) for end in (0, 1))
        margin = 0.1 * (high - low)
        lower = f"{low} <= " if low > max(least + margin, _MAJOR) else ""
        upper = f" <= {high}" if high < most - margin else ""
        if lower or upper:
            yield f"{lower}{' + '.join(names)}{upper}"


def _additions(amounts: Mapping[str, Floats], bounds: Bounds) -> list[str]:
    """At most one constraint, which limits the total of the elements that most alloys lack.

    Such elements were tried one or two at a time, so a proposal should not have them all.
    """
    names = [name for name, values in amounts.items() if np.mean(values > 0) < 0.5]
    if len(names) < 3:
        return []
    totals = np.sum([np.minimum(amounts[name] / bounds[name][1], 1) for name in names], axis=0)
    most = ceil(10 * max(float(np.quantile(totals, 0.95)), 1) - 1e-6) / 10
    return [f"{' + '.join(f'{name}/{bounds[name][1]}' for name in names)} <= {plain(most)}"]


def _pairs(amounts: Mapping[str, Floats], bounds: Bounds) -> list[str]:
    """Constraints on pairs of elements that are seldom both high in one alloy, the clearest first.

    An example is the silicon of casting alloys and the zinc of wrought ones. A rule is kept only if
    chance alone would have put several alloys beyond it.
    """
    rules = []
    for a, b in combinations(amounts, 2):
        x, y = (np.minimum(amounts[name] / bounds[name][1], 1) for name in (a, b))
        if not (x * y).any():
            share, rule = float(np.mean(x > 0) * np.mean(y > 0)), f"count({a}, {b}) <= 1"
        else:
            most = ceil(20 * max(float(np.quantile(x + y, 0.99)), 1) - 1e-6) / 20
            share = 1 - float(np.searchsorted(np.sort(y), most - x + 1e-9).mean()) / len(y)
            rule = f"{a}/{bounds[a][1]} + {b}/{bounds[b][1]} <= {plain(most)}"
        if share * len(x) >= 4 and share >= 0.04:
            rules.append((-share, rule))
    return [rule for _, rule in sorted(rules)[:_MAX_PAIRS]]
