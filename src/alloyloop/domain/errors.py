"""The one error that users are meant to see."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from difflib import get_close_matches
from typing import Self

from alloyloop.advice import Place, Remedy


class Refusal(Exception):
    """Input or a request that was not accepted. `str` says where, why and what to do."""

    cause: str
    """What is wrong, without its place and the remedies."""
    places: tuple[Place, ...]
    """Where it is wrong, from the outermost place to the innermost. It may be empty."""
    remedies: tuple[Remedy, ...]
    """What the user can do. It is empty where the cause itself says so."""

    def __init__(self, cause: str, *remedies: Remedy, place: Place | None = None) -> None:
        self.cause, self.remedies = cause, remedies
        self.places = (place,) if place else ()
        self._word()

    @property
    def headline(self) -> str:
        """The places and the cause, without the remedies."""
        return ": ".join([*map(str, self.places), self.cause])

    def add_place(self, place: Place | str) -> None:
        """Puts a place in front of those that the refusal has."""
        self.places = (Place(place) if isinstance(place, str) else place, *self.places)
        self._word()

    def add_remedy(self, remedy: Remedy) -> None:
        """Puts a remedy after those that the refusal has."""
        self.remedies += (remedy,)
        self._word()

    def placed(self, place: Place | str) -> Self:
        """A copy of the refusal, with this place in front."""
        placed = copy(self)
        placed.add_place(place)
        return placed

    def _word(self) -> None:
        self.args = ("\n".join([self.headline, *map(str, self.remedies)]),)

    def __reduce__(self) -> tuple[object, ...]:
        # A subclass may take other arguments, so a copy is made without its constructor.
        return type(self).__new__, (type(self),), {**vars(self), "args": self.args}


@contextmanager
def at(place: Place | str) -> Iterator[None]:
    """Adds `place` to any refusal that is raised inside the block."""
    try:
        yield
    except Refusal as refusal:
        refusal.add_place(place)
        raise


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or lists them if there are few."""
    by_case = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_case, n=1):
        return f' Did you mean "{by_case[close[0]]}"?'
    return f" Choose from: {', '.join(by_case.values())}." if 0 < len(by_case) <= 24 else ""
