"""Finding a column of formulas by what it holds."""

import re
from collections.abc import Iterable
from contextlib import suppress

from alloyloop.adapters.tables.cells import Table
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.grades import find_grade
from alloyloop.domain.knowledge.written_alloys import is_code
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.text import cell_text, fold

_SAMPLED = 200
_GRADE_HEADER = re.compile(r"(material|alloy|steel)(grade|name|type)?|grade|werkstoff")


def sampled_alloys(table: Table, column: int, grades: bool = True) -> list[Composition | None]:
    """The compositions in up to 200 filled cells of a column; None for a cell that is no alloy.

    Only formulas count, and with `grades` also names of grades. Their unit is not settled here.
    """
    cells = [cell_text(row[column]) for _, row in table.rows if not is_blank(row[column])]
    # Under any other header, 304 and H13 may as well be a sample's number and a temper.
    takes_codes = is_headed_as_grades(table.header[column])
    return [
        _alloy(cell) or (_grade(cell, takes_codes) if grades else None)
        for cell in cells[:: len(cells) // _SAMPLED + 1]
    ]


def is_headed_as_grades(header: str) -> bool:
    """Whether this is a usual header for a column of grade names, like `Material` or `Grade`."""
    return bool(_GRADE_HEADER.fullmatch(fold(header)))


def formula_columns(table: Table, columns: Iterable[int], grades: bool = False) -> list[int]:
    """The positions among `columns` that mostly hold formulas or, with `grades`, names of grades.

    They are sorted by their number of different alloys, most first, so that a column of systems,
    such as Al-Co-Ni, does not come first.
    """
    scores = {}
    for column in columns:
        cells = sampled_alloys(table, column, grades)
        alloys = [alloy for alloy in cells if alloy]
        if 2 * len(alloys) > len(cells) and 2 * len(cells) >= min(len(table.rows), _SAMPLED // 2):
            scores[column] = len({tuple(alloy.items()) for alloy in alloys})
    return sorted(scores, key=lambda column: -scores[column])


def _grade(written: str, takes_codes: bool) -> Composition | None:
    """The nominal composition of the grade with this name, or None if it names none.

    A bare code such as `304` counts only with `takes_codes`.
    """
    with suppress(Refusal):
        if (takes_codes or not is_code(written)) and (match := find_grade(written)):
            return match[0].composition
    return None


def _alloy(written: str) -> Composition | None:
    """The composition of a formula with several elements, in any unit; None for other text."""
    # Labels such as BCC, HIP and B2 are spelt with the symbols of elements.
    for text in (written, f"{written} wt%") if written != written.upper() else ():
        try:
            alloy = parse_formula(text)
        except Refusal:
            continue
        return alloy if len(alloy) > 1 else None
    return None
