"""Look-ups in the element table."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys import element_table
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal

_COLUMNS, *_ROWS = (line.split() for line in element_table.ELEMENTS.splitlines())
_TABLE = {row[0]: dict(zip(_COLUMNS, row, strict=True)) for row in _ROWS}
_POSITION = {name: position for position, name in enumerate(_TABLE)}
_PAIRS = [line.split()[1:] for line in element_table.PAIRS.splitlines()]

SYMBOLS = tuple(_TABLE)
"""The elements that alloyloop has data for, in order of atomic number."""
MASS = {name: float(row["mass"]) for name, row in _TABLE.items()}
"""The atomic mass of each element in g/mol."""


def symbol(text: str) -> str:
    """The element's symbol, from text in any letter case. An unknown element is refused."""
    name = text.strip().capitalize()
    if name not in _TABLE:
        raise Refusal(f'"{text}" is not an element that alloyloop has data for.')
    return name


def column(name: str, elements: Sequence[str]) -> Floats:
    """One column of the element table, such as `mass`, for these elements: (elements,)."""
    return np.array([float(_TABLE[element][name]) for element in elements])


def has_lattice(lattice: str, elements: Sequence[str]) -> Floats:
    """1 for each element that has this lattice at room temperature, and else 0: (elements,)."""
    return np.array([float(_TABLE[element]["lattice"] == lattice) for element in elements])


def pair_enthalpies(elements: Sequence[str]) -> Floats:
    """The mixing enthalpy of each equiatomic binary in kJ/mol: (elements, elements).

    It is NaN where none is published.
    """
    rows = [_POSITION[element] for element in elements]
    return np.array(
        [[float(_PAIRS[max(a, b)][min(a, b)]) if a != b else 0.0 for b in rows] for a in rows]
    )
