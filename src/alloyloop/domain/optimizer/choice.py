"""What a policy is given, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.space.candidates import Candidates


@dataclass(frozen=True)
class Choice:
    picks: Candidates
    acquisition: Floats | None = None
    """Each pick's score under the policy."""
    gain: float | None = None
    """The expected growth of the hypervolume from the whole batch, as a share of it."""


Policy = Callable[[FittedModels, Candidates, int, Generator], Choice]
"""Chooses that many distinct candidates; those given are untried, and at least that many."""


def random_picks(models: FittedModels, untried: Candidates, size: int, rng: Generator) -> Choice:
    return Choice(untried.take(rng.choice(len(untried), size, replace=False)))
