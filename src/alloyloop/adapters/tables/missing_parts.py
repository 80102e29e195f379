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
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader
from alloyloop.domain.quantities.units import is_share
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of

_TRACE = 0.1
"""The percentage below which an unknown part of an alloy is only kept with the sample."""
_MOST_BY_WEIGHT = {"H": 3, "B": 8, "N": 3, "O": 10, "S": 8}
"""The most wt% of light elements beside a base metal. A column usually above it is in ppm."""


class UnlistedPart(Refusal):
    """The refusal of a column that holds a part of the alloy, but cannot be read as an amount."""

    def __init__(self, table: Table, header: str, cause: str) -> None:
        super().__init__(
            f'"{header}" {cause}',
            ColumnRule("To leave it out of the alloy, say", "ignore", f'["{header}"]'),
            place=table.header_place(header),
        )
        self.header = header


def check_nothing_is_left_out(
    table: Table,
    free: Mapping[int, str],
    headed: ElementColumns,
    shortfalls: Floats | None,
    numbers: NumberReader,
    whole: float,
    knows_elements: bool,
) -> None:
    """Raises `UnlistedPart` if a column in `free` seems to hold a part of the alloy but is unread.

    Examples are `Nb+Ta`, `Others`, a misspelt element, and an unknown header among the elements.
    `shortfalls` has `whole` minus each row's total, or is None if a balance would hide that.
    """
    element_columns = {*headed.positions}
    for position, title in (
        (column, title) for column, title in free.items() if column not in element_columns
    ):
        values = np.array([numbers.value(cell) or 0 for cell in table.column(position)])
        if not values.any():
            continue
        element, words = element_in(title, SYMBOLS) or ("", ())
        named = ElementColumns({element: words}, {})
        is_stated = is_share(parse_header(title).unit) or "ppm" in words
        if element and is_stated and named.is_plainly_named and not named.is_measured:
            if not (element in headed.columns or knows_elements):
                raise UnlistedPart(
                    table, title, "is in another unit than the other elements. Convert it."
                )
        elif not element and _TRACE <= values.max() * 100 / whole <= 100:
            if is_unlisted_part(title, headed):
                raise UnlistedPart(
                    table,
                    title,
                    "is part of the alloy, but does not say how much of each element. Split it, "
                    "or head it with its main element.",
                )
            is_inside = {position - 1, position + 1} <= element_columns and _could_be_an_amount(
                title
            )
            fills = shortfalls is None or np.median(abs(shortfalls - values) - abs(shortfalls)) < 0
            if fills and (is_inside or is_misspelt_element(title)):
                raise UnlistedPart(
                    table, title, "seems to be part of the alloy. Head it with its symbol."
                )


def check_is_no_ppm(table: Table, headed: ElementColumns, amounts: Floats) -> None:
    """Refuses a column of H, B, N, O or S without a unit whose amounts are too high for wt%."""
    for name, values in zip(headed.columns, amounts.T, strict=True):
        is_stated = "%" in table.header[headed.columns[name]] or name in headed.in_ppm
        if values.any() and not is_stated:
            usual = np.median(values[values != 0])
            if usual > _MOST_BY_WEIGHT.get(name, np.inf):
                raise UnlistedPart(
                    table,
                    table.header[headed.columns[name]],
                    f'would be {usual:g} wt%. Head it with its unit, like "{name} (ppm)".',
                )


def _could_be_an_amount(title: str) -> bool:
    """Whether a header is unknown, and could be the share of something in an alloy.

    A ratio, a sum of listed elements and a carbon equivalent only restate other columns.
    """
    header = parse_header(title)
    restates = any(sign in header.stem.lower() for sign in ("/", ":", "+", "eq", "ratio"))
    is_unknown = quantity_of(title).kind == QuantityKind.UNKNOWN and not quantity_of(title).name
    return is_unknown and not restates and (header.unit in ("", "%") or is_share(header.unit))
