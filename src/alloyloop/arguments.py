"""The forms that the public API's arguments may take."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from alloyloop.adapters.tables.in_memory import as_cell, items_of
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.text import Cell

if TYPE_CHECKING:
    from pandas import DataFrame

Names: TypeAlias = str | Iterable[str]
"""One name, or several."""
Paths: TypeAlias = str | Path | Iterable[str | Path]
"""One path, or several."""
Values: TypeAlias = Mapping[str, str | float]
"""By the name of a property, a process variable or an element."""
Alloys: TypeAlias = "str | Values | DataFrame | Iterable[str | Values]"
"""A formula, a mapping, a list of either, or a data frame."""
Results: TypeAlias = "DataFrame | Mapping[str, object] | Iterable[Mapping[str, object]]"
"""A data frame, a list of rows, or one row."""


def names(given: Names | None, argument: str) -> list[str]:
    """A lone string is one name, not its letters."""
    found = [] if given is None or (isinstance(given, str) and not given) else items_of(given)
    for item in found:
        if not isinstance(item, str):
            raise Refusal(f"{argument}: give a name or a list of names, not {_kind(item)}.")
    return [str(item) for item in found]


def all_names(several: Iterable[Names], argument: str) -> list[str]:
    """For `*samples`, each of which may be a name or a list of names."""
    return [name for given in several for name in names(given, argument)]


def paths(given: Paths, argument: str) -> list[str]:
    found = items_of(given)
    for item in found:
        if not isinstance(item, str | PathLike):
            raise Refusal(f"{argument}: give a path or a list of paths, not {_kind(item)}.")
    return [str(item) for item in found]


def cells(given: Values | None, argument: str) -> dict[str, Cell]:
    """Numbers stay numbers, so that no decimal mark is in doubt."""
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise Refusal(f"{argument}: give a mapping from name to value, not {_kind(given)}.")
    with at(argument):
        return {name: as_cell(value) for name, value in given.items()}


def _kind(value: object) -> str:
    return f"a value of type {type(value).__name__}"
