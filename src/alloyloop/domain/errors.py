"""`Refusal`, the one error that users are meant to see, and the tools that add to it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from difflib import get_close_matches
from typing import Self

from alloyloop.advice import Place, Remedy


class Refusal(Exception):
    """Input or a request that alloyloop did not accept.

    `str(refusal)` says where the fault is, what it is and what to do. A script can read the same
    from the attributes:

    ```python
    try:
        campaign.import_file("tuesday.csv")
    except Refusal as refusal:
        for fault in refusal.row_faults:
            print(fault.places[0].row, fault.cause)
    ```

    Args:
        cause: What is wrong, in one or more sentences.
        *remedies: What the user can do about it.
        place: Where the fault is.
        consequence: What was not done because of the fault.
    """

    cause: str
    """What is wrong, without its place and the remedies."""
    places: tuple[Place, ...]
    """Where it is wrong, from the outermost place to the innermost. It may be empty."""
    remedies: tuple[Remedy, ...]
    """What the user can do. It is empty where the cause itself says so."""
    consequence: str = ""
    """What was not done, like "Nothing from this file was recorded." It may be empty."""
    row_faults: "tuple[Refusal, ...]" = ()
    """For a table that is refused because of some rows, the refusal of each of those rows."""

    def __init__(
        self, cause: str, *remedies: Remedy, place: Place | None = None, consequence: str = ""
    ) -> None:
        self.cause, self.remedies, self.consequence = cause, remedies, consequence
        self.places = (place,) if place else ()
        self._update_text()

    @property
    def headline(self) -> str:
        """The places and the cause, without the remedies."""
        return ": ".join([*map(str, self.places), self.cause])

    @property
    def first_line(self) -> str:
        """The headline up to its first line break, for lists and logs."""
        return self.headline.partition("\n")[0]

    def add_place(self, place: Place | str) -> None:
        """Puts a place in front of those that the refusal has."""
        self.places = (Place(place) if isinstance(place, str) else place, *self.places)
        self._update_text()

    def add_remedy(self, remedy: Remedy) -> None:
        """Puts a remedy after those that the refusal has."""
        self.remedies += (remedy,)
        self._update_text()

    def placed(self, place: Place | str) -> Self:
        """A copy of the refusal, with this place in front."""
        placed = copy(self)
        placed.add_place(place)
        return placed

    def without_place(self, place: Place) -> Self:
        """A copy of the refusal that does not name this place."""
        return self._with(places=tuple(other for other in self.places if other != place))

    def with_consequence(self, consequence: str) -> Self:
        """A copy of the refusal that also says what was not done."""
        return self._with(consequence=consequence)

    def worded_as(self, other: "Refusal") -> Self:
        """A refusal of this one's class, with the places, cause and remedies of `other`."""
        return self._with(places=other.places, cause=other.cause, remedies=other.remedies)

    def change_remedies(self, change: Callable[[Remedy], Remedy | None]) -> None:
        """Applies `change` to each remedy, also to those of the `row_faults`. None drops one."""
        self.remedies = tuple(filter(None, map(change, self.remedies)))
        self._update_text()
        for fault in self.row_faults:
            fault.change_remedies(change)

    def _with(self, **attributes: object) -> Self:
        """A copy of the refusal with these attributes changed."""
        changed = copy(self)
        vars(changed).update(attributes)
        changed._update_text()
        return changed

    def _update_text(self) -> None:
        """Sets the text that `str` gives from the attributes."""
        advice = " ".join(filter(None, [self.consequence, "\n".join(map(str, self.remedies))]))
        self.args = (f"{self.headline}\n{advice}" if advice else self.headline,)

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


@contextmanager
def naming_folder(folder: str) -> Iterator[None]:
    """Puts the campaign's folder into the commands of any refusal that the block raises."""
    try:
        yield
    except Refusal as refusal:
        refusal.change_remedies(lambda remedy: remedy.for_folder(folder))
        raise


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or lists the choices if there are few.

    It starts with a space, so that it can follow another sentence. It may be empty.
    """
    by_case = {choice.casefold(): choice for choice in choices}
    if close := get_close_matches(word.casefold(), by_case, n=1):
        return f' Did you mean "{by_case[close[0]]}"?'
    return f" Choose from: {', '.join(by_case.values())}." if 0 < len(by_case) <= 24 else ""
