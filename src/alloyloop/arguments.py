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
"""One name, or several in a list. A single string is one name: `"hardness"` or `["a", "b"]`."""
Paths: TypeAlias = str | Path | Iterable[str | Path]
"""One path, or several in a list. A path is relative to the working directory at the call."""
Values: TypeAlias = Mapping[str, str | float]
"""Numbers or texts by the name of a property, a process variable or an element.

For example `{"hardness": 4.7, "phase": "FCC"}`. A bound is a text, like `">1000"`.
"""
Alloys: TypeAlias = "str | Values | DataFrame | Iterable[str | Values]"
"""One or more alloys: a formula, a mapping, a list of either, or a data frame.

A formula is like `"Al30Co40Ni30"`. Mappings and data frames are read as files are: they have a key
or column for each element, or one for the formula, and any process variables.
"""
Results: TypeAlias = "DataFrame | Mapping[str, object] | Iterable[Mapping[str, object]]"
"""Rows of results: a data frame, a list of mappings, or one mapping.

The keys or columns are those of a result file. Floats keep every digit. `NaN`, `None` and `NA` are
blanks, and a named index is a column.
"""


def names(given: Names | None, argument: str) -> list[str]:
    """The names in an argument, as a list. A single string is one name, and None is no name."""
    items = [] if given is None or (isinstance(given, str) and not given) else items_of(given)
    for item in items:
        if not isinstance(item, str):
            raise Refusal(f"{argument}: give a name or a list of names, not {_kind(item)}.")
    return [str(item) for item in items]


def all_names(several: Iterable[Names], argument: str) -> list[str]:
    """The names in the arguments of `*samples`, each a name or a list of names, as one list."""
    return [name for given in several for name in names(given, argument)]


def paths(given: Paths, argument: str) -> list[str]:
    """The paths in an argument that is one path or several, as a list of strings."""
    items = items_of(given)
    for item in items:
        if not isinstance(item, str | PathLike):
            raise Refusal(f"{argument}: give a path or a list of paths, not {_kind(item)}.")
    return [str(item) for item in items]


def cells(given: Values | None, argument: str) -> dict[str, Cell]:
    """The values of a mapping as cells of a table. Numbers stay numbers, so no digit is lost."""
    if given is None:
        return {}
    if not hasattr(given, "items"):
        raise Refusal(f"{argument}: give a mapping from name to value, not {_kind(given)}.")
    with at(argument):
        return {name: as_cell(value) for name, value in given.items()}


def _kind(value: object) -> str:
    """Words for the type of a wrong value, like `a value of type int`."""
    return f"a value of type {type(value).__name__}"
