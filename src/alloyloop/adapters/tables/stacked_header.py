"""Headers of several rows: a title such as "Composition, at%" above, and the units below."""

import re
from collections import Counter

from alloyloop.adapters.tables.element_columns import element_in, share_label
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.quantities.units import is_unit
from alloyloop.domain.quantities.vocabulary import is_date
from alloyloop.domain.record.conditions import is_condition
from alloyloop.domain.text import Cell, cell_text, fold

NUMBER = re.compile(r"[-+<]?[\d.,]*\d([eE][-+]?\d+)?|bal\.?", re.IGNORECASE)
_VALUE = re.compile(r"(?!1/)[-+−<>≤≥~≈]? ?[.,]?\d|bal", re.IGNORECASE)
"""The start of a number, with or without a unit."""
_UNITS_LABEL = re.compile(r"\W*(unit[séà]*|unidad(es)?|einheit(en)?|单位|単位)\W*", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"Unnamed: \d+\w*")
"""What pandas writes for a blank header."""


def stacked(upper: list[Cell], lower: list[Cell], data: list[list[Cell]]) -> list[str] | None:
    """Each column's joined header if `upper` and `lower` are one header of two rows; else None.

    `data` has the first rows below them.
    """
    width = max(len(upper), len(lower))
    top, bottom, *rows = (_texts(cells, width) for cells in (upper, lower, *data))
    if any(map(NUMBER.fullmatch, top + bottom)) or any(map(is_date, top)):
        return None
    spans = [
        column
        for column in range(width - 1)
        if top[column] and top[column + 1] in ("", top[column])
        if bottom[column] and bottom[column + 1]
        if any(NUMBER.fullmatch(row[column + 1]) for row in rows)
    ]
    completes = any(
        top[column] and bottom[column] in ("", top[column]) and any(row[column] for row in rows)
        for column in range(width)
    )
    # A lone cell in the first column is the table's title, which may be about something else.
    first = next((column for column, title in enumerate(bottom) if _is_element(title)), None)
    labels = first is not None and first in spans and share_label(top[first]) and any(top[1:])
    if not (spans and (completes or labels)):
        return None
    titles, group, repeats = [], "", Counter(map(fold, bottom))
    for above, below in zip(top, bottom, strict=True):
        group = above or (group if below else "")
        titles.append(_joined(group, below, repeats[fold(below)] > 1))
    return titles


def with_units(header: list[str], cells: list[Cell], data: list[list[Cell]]) -> list[str] | None:
    """The header with units added, if `cells` are a row of units for `data`; otherwise None.

    Ids, phases and formulas such as A1 and NiW are spelt with the letters of units. So a unit must
    stand over numbers, unless it has brackets or a percent sign.
    """
    titles, has_unit = [], False
    for column, (title, text) in enumerate(zip(header, _texts(cells, len(header)), strict=True)):
        unit = _unbracketed(text)
        if is_blank(unit) or text in (title, "/", "[/]", "[1]") or _UNITS_LABEL.fullmatch(text):
            titles.append(title)
            continue
        below = [
            cell_text(cell)
            for row in data
            for cell in row[column : column + 1]
            if not is_blank(cell)
        ]
        fits = unit != text or "%" in unit or any(map(_VALUE.match, below))
        if _VALUE.match(unit) or (unit == text and not (is_unit(unit) and (fits or not below))):
            return None
        has_unit = has_unit or (fits and is_unit(unit))
        titles.append(title if title.endswith((f"({unit})", f"[{unit}]")) else f"{title} ({unit})")
    return titles if has_unit else None


def _unbracketed(text: str) -> str:
    return re.sub(r"^[(\[] ?(.*?) ?[)\]]$", r"\1", text)


def _texts(cells: list[Cell], width: int) -> list[str]:
    """The cells as exactly `width` texts, with single spaces and without pandas' placeholders."""
    texts = [_PLACEHOLDER.sub("", " ".join(cell_text(cell).split())) for cell in cells]
    return [*texts, *[""] * width][:width]


def _is_element(title: str) -> bool:
    """Whether a header is only an element's symbol or name."""
    match = element_in(title, SYMBOLS)
    return bool(match and not match[1])


def _joined(group: str, title: str, repeated: bool) -> str:
    """One header from a column's own header, `title`, and the heading `group` in the row above.

    `repeated` says that other columns have the same `title`, so that only `group` tells them apart.
    """
    if not group or title in ("", group):
        return title or group
    label, bare = share_label(group), _unbracketed(title)
    if _is_element(title) and (label or not (is_condition(group) or bare != title)):
        return f"{title} ({label or group})" if label or repeated else title
    if is_unit(bare) and not re.match(r"[Tt]\b", bare):
        return f"{group} ({bare})"
    return f"{group} {title}" if repeated or (is_condition(group) and not label) else title
