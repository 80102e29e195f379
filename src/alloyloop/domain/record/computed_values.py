"""The values of computed objectives and limits, from what the record holds of each sample."""

from collections.abc import Mapping, Sequence

import numpy as np

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.spec.campaign import Spec

Values = dict[str, tuple[Floats, Ints]]
"""By name, each sample's value, and the side of it on which the true value lies, or 0."""

_NUDGE = 1e-6
"""The relative step by which a bound is moved, to see which way a formula follows it."""


def computed_values(
    spec: Spec, records: Sequence[Record], measured: Mapping[str, tuple[Floats, Ints]]
) -> Values:
    """By the name of each computed objective or limit, the samples' values and bound sides.

    A side is 1 if the true value lies above the number, -1 if below, and 0 if it is exact.
    `measured` has the same pair for each measured property. All arrays are (samples,).

    A formula of a bound is a bound. It is NaN if two bounds pull it opposite ways.
    """
    if not spec.computed:
        return {}
    made, rules = Candidates.of(spec, [record.as_made for record in records]), Rules(spec)
    means, computed = {name: values for name, (values, _) in measured.items()}, {}

    def column(title: str) -> Floats:
        return np.array([record.listed.get(title) for record in records], float)

    for name, expression in spec.computed.items():
        formula = rules.formula(expression, made, column)
        values = formula(means)
        above, below = np.zeros((2, len(records)), dtype=bool)
        for used in spec.derived.get(name, ()):
            numbers, sides = measured[used]
            beyond = numbers + sides * _NUDGE * np.where(numbers, np.abs(numbers), 1)
            change = formula(means | {used: beyond}) - values
            above, below = above | (change > 0), below | (change < 0)
        bounds = np.select([above & below, above, below], [0, 1, -1], 0)
        computed[name] = np.where(above & below, np.nan, values), bounds
    return computed
