"""A space's bounds, element counts and constraints."""

from collections.abc import Iterator

import numpy as np

from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.spec.space import SpaceSpec


def excesses(space: SpaceSpec, fractions: Floats) -> Iterator[tuple[str, Floats]]:
    """Each rule in words, and how far each alloy is from meeting it."""
    elements = sorted(space.elements)
    for name, (low, high) in sorted(space.bounds.items()):
        percent = 100 * fractions[:, elements.index(name)]
        beyond = np.maximum(low - percent, percent - high)
        yield f"bounds {name} = [{low:g}, {high:g}]", np.where(beyond > 1e-7, beyond, 0)
    fewest, most = element_counts(space)
    present = (fractions > 0).sum(axis=1)
    yield f"min_elements = {fewest}", 10.0 * np.maximum(fewest - present, 0)
    yield f"max_elements = {most}", 10.0 * np.maximum(present - most, 0)
    for constraint in space.inequalities:
        yield f'"{constraint.text}"', constraint.excess(fractions, elements, space.prices)


def element_counts(space: SpaceSpec) -> tuple[int, int]:
    most = min(space.max_elements or len(space.elements), len(space.elements))
    return space.min_elements or min(most, 1 if space.pool else 2), most


def violation(space: SpaceSpec, fractions: Floats) -> Floats:
    return np.sum([excess for _, excess in excesses(space, fractions)], axis=0)


def allowed(space: SpaceSpec, fractions: Floats) -> Bools:
    return violation(space, fractions) == 0


def doomed(space: SpaceSpec, started: Floats) -> Bools:
    """Whether a constraint on at% fails, however the first elements' fractions are completed."""
    elements, count = sorted(space.elements), started.shape[1]
    rest, lost = 1 - started.sum(axis=1), np.zeros(len(started), dtype=bool)
    for constraint in space.inequalities:
        if constraint.weights.keys() <= {*elements}:
            weights = 100 * np.array([constraint.weights.get(name, 0) for name in elements])
            least = started @ weights[:count] + rest * min(weights[count:], default=0)
            lost |= least + constraint.constant > 1e-6
    return lost


def emptied(space: SpaceSpec, fractions: Floats) -> Refusal:
    """Names the rules that, between them, rule out all of these alloys."""
    left = np.ones(len(fractions), dtype=bool)
    rules = sorted(excesses(space, fractions), key=lambda rule: -np.count_nonzero(rule[1]))
    guilty = []
    for words, excess in rules:
        if excess[left].any():
            guilty.append(words)
            left &= excess == 0
    cause = " together with ".join(dict.fromkeys(guilty))
    return Refusal(f"the space is empty: no alloy in it meets {cause}.")
