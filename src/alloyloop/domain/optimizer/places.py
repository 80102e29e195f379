"""The places of a batch that are still open, and the candidates for them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.optimizer.included import included_alloys
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import counted

_SEARCHES = 10
"""How often a space too large to list is sampled, before it counts as used up. By judgement."""


@dataclass(frozen=True)
class OpenPlaces:
    """What a strategy or policy has left to choose, once the spec's named alloys are in a batch."""

    named: Candidates
    """The incumbent and the alloys of `[seeding] include` that this batch makes."""
    candidates: Candidates
    """The other untried candidates that reach `min_probability`, and at least `size` of them."""
    size: int
    """How many candidates are left to choose."""
    warning: str | None
    """A sentence for the operator, if `min_probability` or the stock leaves too few."""

    @classmethod
    def of(
        cls,
        models: FittedModels,
        untried: Candidates,
        batch_size: int,
        most_named: int | None = None,
    ) -> Self:
        """The alloys that the spec requires in a batch, and the candidates for its other places.

        The required ones are the incumbent and those of `[seeding] include`, at most `most_named`.
        """
        most = batch_size if most_named is None else min(most_named, batch_size)
        named = models.space.in_stock(included_alloys(models, most, untried), together=True)
        untried = untried.without(named)
        size = min(batch_size - len(named), len(untried))
        candidates, warning = _likely_enough(models, untried, size)
        return cls(named, candidates, size, warning)

    def seed_request(self, models: FittedModels) -> SeedRequest:
        """The input that a seeding strategy needs to choose `size` of these `candidates`."""
        return SeedRequest(
            models.space,
            self.candidates,
            models.data.tried.join(self.named),
            self.size,
            models.spec.seeding,
            models.problem.feature,
            models.probability(self.candidates) if models.classifier else None,
            models.prior_rankings,
            models.settings,
            bool(models.spec.space.pool) and not models.spec.tested_limits,
        )


def untried_candidates(models: FittedModels, size: int, rng: np.random.Generator) -> Candidates:
    """The untried candidates that the stock allows.

    A space that is too large to list is sampled up to `_SEARCHES` times, until it gives `size` of
    them.
    """
    space = models.space
    drawn = space.candidates(rng)
    for _ in range(_SEARCHES):
        if len(untried := models.untried(space.in_stock(drawn))) >= size or space.listable:
            break
        drawn = drawn.join(space.candidates(rng), space.neighbours(drawn, rng)).distinct()
    return untried


def _likely_enough(
    models: FittedModels, untried: Candidates, size: int
) -> tuple[Candidates, str | None]:
    """The candidates that reach `min_probability`, with a warning if others must fill the batch."""
    rules = models.spec.feasibility
    if not (rules and rules.min_probability and models.classifier):
        return untried, None
    probability, warning = models.probability(untried), None
    passing = int((probability >= rules.min_probability).sum())
    if passing < size:
        warning = (
            f"min_probability = {rules.min_probability:g} leaves {counted(passing, 'candidate')}, "
            f"too few for a batch of {size}, so the likeliest of the rest fill it."
        )
    likeliest = np.argsort(-probability, kind="stable")[: max(passing, size)]
    return untried.take(np.sort(likeliest)), warning
