"""Finding the column that gives the unit of each row's value."""

import re
from collections.abc import Collection, Mapping

from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, is_blank
from alloyloop.domain.quantities.units import (
    are_different_hardness_scales,
    conversion,
    is_share,
    is_unit,
    same_unit,
)
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of
from alloyloop.domain.text import cell_text

_UNIT = re.compile(r"(.*?)(?:result)?(?:units?(?:ofmeasure(?:ment)?)?|uom|scale|einheit|单位)")
_SAMPLED = 200


def unit_column(
    table: Table, column: int, names: Collection[str], wanted: str, free: Mapping[int, str]
) -> int | None:
    """The position of the `free` column that gives the units of `column`, or None.

    It is headed like `NAME_unit` for one of `names`, or else is the next column and holds units.
    """
    stems = {parse_header(name).key.removesuffix("value") for name in names} - {""}
    for position, title in free.items():
        if _subject(title) in stems:
            return position
    if (following := column + 1) not in free or not (units := _units(table, following)):
        return None
    if _subject(free[following]) == "":
        return None if all(map(is_share, units)) else following
    # Under another header, L or T is an orientation, and no litre or tesla.
    fits = (
        is_unit(unit) and (conversion(unit, wanted) or are_different_hardness_scales(unit, wanted))
        for unit in units
    )
    return following if wanted and all(fits) else None


def distant_unit_column(
    table: Table, column: int, wanted: str, free: Mapping[int, str], is_alone: bool
) -> int | None:
    """The position of a column headed just `unit` that holds the units of `column`, or None.

    It counts only if `column` is the table's only property, which `is_alone` says, and the column
    on its left holds no numbers. Refuses a column of units or a remark that may or may not be about
    `column`, if that would change its values.
    """
    title, others = (
        table.header[column],
        {parse_header(header).key for header in table.header if header},
    )
    for unit in re.findall(r"\bin (\S*[\w%²])", table.remarks):
        # A title that gives a unit of stress is not about hardness.
        is_like = are_different_hardness_scales(unit, "HRC") == are_different_hardness_scales(
            wanted, "HRC"
        )
        if wanted and is_like and conversion(unit, wanted) and not same_unit(unit, wanted):
            raise Refusal(
                f'a remark says "in {unit}". Put the unit of "{title}" in its header.',
                place=table.header_place(title),
            )
    subjects = {index: _subject(header) for index, header in free.items()}
    for position in (
        index for index, subject in subjects.items() if subject not in (None, *others)
    ):
        units = [unit for unit in _units(table, position) if is_unit(unit) and not is_share(unit)]
        follows_numbers = position > 0 and _holds_numbers(table, position - 1)
        between = (quantity_of(title).kind for title in table.header[column + 1 : position])
        in_a_row = column < position and {*between} <= {QuantityKind.PROPERTY, QuantityKind.LABEL}
        if units and is_alone and not (follows_numbers or subjects[position]):
            return position
        differs = any(conversion(unit, wanted) and not same_unit(unit, wanted) for unit in units)
        if differs and (not follows_numbers or (in_a_row and wanted)):
            raise Refusal(
                f'"{free[position]}" may or may not be the unit of "{title}". Head it like '
                f'"{title} unit", or put each unit in its own header.',
                place=table.header_place(free[position]),
            )
    return None


def _subject(title: str) -> str | None:
    """The part of a header before a word like `unit`: `hardness` for `Hardness unit`.

    It is "" for `unit` alone, and None for a header that does not end in such a word.
    """
    match = _UNIT.fullmatch(parse_header(title).key)
    return match[1] if match else None


def _units(table: Table, position: int) -> set[str]:
    """The distinct texts in a column, without blanks."""
    return {cell_text(cell) for cell in {*table.column(position)} if not is_blank(cell)}


def _holds_numbers(table: Table, position: int) -> bool:
    """Whether a column holds measured numbers, as opposed to text, an index or deviations."""
    cells = (row[position] for _, row in table.rows[:_SAMPLED])
    is_label = quantity_of(table.header[position]).kind == QuantityKind.LABEL
    return not is_label and any(NumberReader().value(cell) is not None for cell in cells)
