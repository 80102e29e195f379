"""What a seeding strategy is given."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.fitted import PriorRanking
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.search import Seeding


@dataclass(frozen=True)
class SeedRequest:
    """The candidates for a first batch, and all that a seeding strategy may use to choose."""

    space: DesignSpace
    candidates: Candidates
    taken: Candidates
    """Alloys that are already made or chosen; the seed fills the gaps around them."""
    size: int
    settings: Seeding
    feature: Callable[[str, Candidates], Floats]
    """A function that gives a computed quantity or pool column by name, with NaN if unknown."""
    probability: Floats | None = None
    """Each candidate's probability of the wanted phase, or None if nothing is known of it."""
    prior_rankings: Callable[[Candidates], list[PriorRanking]] = lambda alloys: []
    """A function that gives, for each objective, how prior knowledge ranks some alloys."""
    tuning: Settings = DEFAULTS
    estimates_may_lead: bool = False
    """Whether the alloys with the best estimates may fill most of the seed.

    They may in a pool without limits. In a grid they lie at the corners, and under a limit they are
    the likeliest to break it.
    """


Strategy = Callable[[SeedRequest, Generator], Ints]
"""A function that gives `size` distinct rows of the candidates, which are at least that many."""
