"""Columns that hold a part of the alloy, but were not read as an element's amount."""

from collections.abc import Mapping

import numpy as np

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.element_columns import (
    ElementColumns,
    element_in,
    is_misspelt_element,
    is_unlisted_part,
)
from alloyloop.advice import Remedy
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader
from alloyloop.domain.quantities.units import is_share
from alloyloop.domain.quantities.vocabulary import Kind, quantity_of

_TRACE = 0.1
"""In percent. Less than this of something unknown is kept with the sample, like `<0.1`."""
_MOST_BY_WEIGHT = {"H": 3, "B": 8, "N": 3, "O": 10, "S": 8}
"""In wt%. Beside a base metal, a column that is usually above this is in ppm."""


class UnlistedPart(Refusal):
    """A column holds a part of the alloy that cannot be read."""

    def __init__(self, header: str, cause: str) -> None:
        remedy = f'To leave it out of the alloy, say under [columns]: ignore = ["{header}"].'
        super().__init__(f'"{header}" {cause}', Remedy(remedy))
        self.header = header


def check_nothing_is_left_out(
    table: Table,
    free: Mapping[int, str],
    heads: ElementColumns,
    shortfalls: Floats | None,
    numbers: NumberReader,
    whole: float,
    knows_elements: bool,
) -> None:
    """`shortfalls` are what each row lacks of a whole; None if a balance would hide that."""
    own = {*heads.positions}
    for position, title in ((n, title) for n, title in free.items() if n not in own):
        values = np.array([numbers.value(cell) or 0 for cell in table.column(position)])
        if not values.any():
            continue
        element, words = element_in(title, SYMBOLS) or ("", ())
        named = ElementColumns({element: words}, {})
        is_stated = is_share(parse_header(title).unit) or "ppm" in words
        if element and is_stated and named.is_plainly_named and not named.is_measured:
            if not (element in heads.columns or knows_elements):
                raise UnlistedPart(title, "is in another unit than the other elements. Convert it.")
        elif not element and _TRACE <= values.max() * 100 / whole <= 100:
            if is_unlisted_part(title, heads):
                raise UnlistedPart(
                    title,
                    "is part of the alloy, but does not say how much of each element. Split it, "
                    "or head it with its main element.",
                )
            is_inside = {position - 1, position + 1} <= own and _could_be_an_amount(title)
            fills = shortfalls is None or np.median(abs(shortfalls - values) - abs(shortfalls)) < 0
            if fills and (is_inside or is_misspelt_element(title)):
                raise UnlistedPart(title, "seems to be part of the alloy. Head it with its symbol.")


def check_is_no_ppm(table: Table, heads: ElementColumns, amounts: Floats) -> None:
    """Refuses amounts in wt% that no alloy with a base metal has."""
    for name, values in zip(heads.columns, amounts.T, strict=True):
        is_stated = "%" in table.header[heads.columns[name]] or name in heads.in_ppm
        if values.any() and not is_stated:
            usual = np.median(values[values != 0])
            if usual > _MOST_BY_WEIGHT.get(name, np.inf):
                raise UnlistedPart(
                    table.header[heads.columns[name]],
                    f'would be {usual:g} wt%. Head it with its unit, like "{name} (ppm)".',
                )


def _could_be_an_amount(title: str) -> bool:
    """A ratio, a sum of listed elements and a carbon equivalent only restate the others."""
    header = parse_header(title)
    restates = any(sign in header.stem.lower() for sign in ("/", ":", "+", "eq", "ratio"))
    is_unknown = quantity_of(title).kind == Kind.UNKNOWN and not quantity_of(title).name
    return is_unknown and not restates and (header.unit in ("", "%") or is_share(header.unit))
