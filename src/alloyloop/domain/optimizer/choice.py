"""What a policy is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.space.candidates import Candidates


@dataclass(frozen=True)
class BatchChoice:
    """The candidates that a policy or a seeding strategy picked, with their scores."""

    picks: Candidates
    acquisition: Floats | None = None
    """Each pick's score under the policy, or None if the method gives no scores."""
    gain: float | None = None
    """The expected growth of the hypervolume from the whole batch, as a share of it."""


Policy = Callable[[FittedModels, Candidates, int, Generator], BatchChoice]
"""A function that picks a number of distinct candidates from at least as many untried ones."""


def random_picks(
    models: FittedModels, untried: Candidates, size: int, rng: Generator
) -> BatchChoice:
    """The `random` policy: `size` distinct candidates, drawn uniformly."""
    return BatchChoice(untried.take(rng.choice(len(untried), size, replace=False)))
