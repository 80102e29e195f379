"""Where candidates come from: a grid of compositions, or a pool of listed alloys."""

from typing import Protocol

from numpy.random import Generator

from alloyloop.domain.space.candidates import Candidates


class DesignSpace(Protocol):
    @property
    def listable(self) -> bool:
        """Whether `candidates` gives every candidate there is."""

    def candidates(self, rng: Generator) -> Candidates:
        """All candidates, or a wide sample of them."""

    def around(self, centres: Candidates, rng: Generator) -> Candidates:
        """Candidates near these, for searching a space that cannot be listed."""
