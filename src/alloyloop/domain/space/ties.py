"""Elements that constraints hold in a fixed ratio, as `Co = Cr = Ni` or `Al = 2*Ti` do.

Random draws almost never meet several of these, and no exchange between two elements keeps them.
"""

from fractions import Fraction
from math import lcm

import numpy as np
from numpy.random import Generator

from alloyloop.domain.arrays import Ints
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.space import SpaceSpec


class FixedRatios:
    """The groups of elements whose amounts the constraints hold in a fixed ratio."""

    def __init__(self, space: SpaceSpec, rules: Rules) -> None:
        elements = sorted(space.elements)
        self._groups = []
        """For each group, its smallest whole amounts: (elements,)."""
        for shares in _groups(space, rules):
            scale = lcm(*(share.denominator for share in shares.values()))
            amounts = [int(shares.get(name, 0) * scale) for name in elements]
            if sum(amounts) <= 10_000:
                self._groups.append(np.array(amounts) // np.gcd.reduce(amounts))
        self._free = np.array([space.bounds_of(name)[1] > 0 for name in elements])
        for group in self._groups:
            self._free &= group == 0

    def restored(self, units: Ints, rng: Generator) -> Ints:
        """The grid points, with the amounts in each group of elements reset to the group's ratio.

        An element outside all groups makes up the difference.
        """
        if not (self._groups and self._free.any()):
            return units
        units, rows = units.copy(), np.arange(len(units))
        for group in self._groups:
            spare = (rng.random(units.shape) + (units > 0) + 2 * self._free).argmax(axis=1)
            held = units[:, group > 0].sum(axis=1)
            wanted = (held / group.sum() + rng.random(len(units))).astype(int)
            times = np.minimum(wanted, (held + units[rows, spare]) // group.sum())
            units[:, group > 0] = times[:, None] * group[group > 0]
            units[rows, spare] += held - times * group.sum()
        return units


def _groups(space: SpaceSpec, rules: Rules) -> list[dict[str, Fraction]]:
    """Each group of elements in a fixed ratio, as the relative amount of each element."""
    groups = [{name: Fraction(1)} for name in space.elements]
    for rule in (equality.weights for equality in rules.equalities() if not equality.constant):
        if len(rule) != 2:
            continue
        (a, weight_a), (b, weight_b) = rule.items()
        first, second = (next(group for group in groups if name in group) for name in (a, b))
        if first is not second and weight_a * weight_b < 0 and 1e-3 < -weight_a / weight_b < 1e3:
            ratio = Fraction(-weight_a / weight_b).limit_denominator(1000)
            first |= {name: x * ratio * first[a] / second[b] for name, x in second.items()}
            groups.remove(second)
    return [group for group in groups if len(group) > 1]
