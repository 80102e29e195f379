"""An alloy as a person writes it: a formula, or the name of a grade.

A name works wherever a formula does: in result files, pools, earlier tables, commands and the spec.
Letter case, spaces and hyphens make no difference.

- `AISI 4140`, `4140`, `42CrMo4` and `1.7225` are one grade. So are `Inconel 718`, `IN718` and
  `UNS N07718`.
- An unknown name such as `718` or `Al7068` is refused, with the nearest name if one is close. Write
  the composition of a grade that is not shipped.
- `1050` is refused, since it is both a steel and an aluminium alloy. Write `1050 steel` or
  `1050 aluminium`.
- `A2`, `T1` and `1035 aluminium` are refused, since other alloys have these names. Write `AISI A2`
  for the tool steel.
- `Ti64`, `H13` and `Al6061` are grades, because as formulas they would be pure elements.
- A text that reads as a formula of several elements, such as `NiTi`, is a formula. Under
  `unit = "at%"`, so is `Ti-6Al-4V`. Write `TiAl6V4` for the grade.
- A grade with elements that the space lacks is refused, with the missing elements.

In a table, names are read from a column of formulas, or from one headed `material`, `grade` or
`steel`. They never replace element columns. Beside the campaign's own ids, `material` is only a
label. A code such as `304` or `D2` is refused if another code in its column is no grade, since both
may then be labels.

The temper in `6061-T6`, `AZ31B-H24` or `17-4PH H900` is a treatment:

- If a process variable has tempers as its levels, the temper sets that variable.
- Otherwise a result keeps it in a column `temper`, and results of two tempers are not replicates.
  `add`, `predict`, `include` and pools then refuse it.
- `init --like` takes a temper only if the grade's usual treatment gives it. So it takes `7075-T6`,
  but not `7075-T73`.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from alloyloop.advice import Command
from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.formulas import SLACK, parse_formula
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.grades import Grade, find_grade, nearest_grade

_ONE_AMOUNT = re.compile(r"[A-Z][a-z]?[-\s]*(\d+)(-?[HO]\d*)?")
_CODE = re.compile(r"[A-Za-z]?[\d.]+")


class WrittenAlloy(NamedTuple):
    """A composition, with the grade and the temper if it was written as a grade's name."""

    composition: Composition
    grade: Grade | None = None
    temper: str = ""


def read_alloy(
    written: str, as_formula: Callable[[str], Composition] = parse_formula
) -> WrittenAlloy:
    """The composition, grade and temper that a formula or a grade's name gives.

    Any other text is refused. A text that is both is read as a formula, with two exceptions. As a
    formula it would be one element, like `Ti64` and `H13`; or its temper would be an element, like
    that of `Al5052-H32`.
    """
    named = find_grade(written)
    if not named:
        try:
            composition = as_formula(written)
            _check_is_no_designation(written)
        except Refusal as refusal:
            raise _with_the_nearest_grade(refusal, written) from None
        return WrittenAlloy(composition)
    grade, temper = named
    with suppress(Refusal):
        composition = as_formula(written)
        if len(composition) > 1 and not temper and composition != grade.composition:
            return WrittenAlloy(composition)
    return WrittenAlloy(grade.composition, grade, temper)


def is_code(written: str) -> bool:
    """Whether the text is a number, or a letter and a number, like `304` or `D2`.

    Such a code may name a grade, but also a sample or a position.
    """
    return bool(_CODE.fullmatch(written.strip()))


def code_of_no_grade(column: Iterable[str]) -> str | None:
    """The first cell that looks like `304` or `D2` but is no known grade; None if there is none.

    It shows that the other codes in the column may be labels too.
    """
    for written in filter(is_code, column):
        with suppress(Refusal):
            if not find_grade(written):
                return written
    return None


def _check_is_no_designation(written: str) -> None:
    """Refuses a text such as `Al7068`, which would otherwise be read as a pure element."""
    if (match := _ONE_AMOUNT.fullmatch(written.strip())) and float(match[1]) > 100 + SLACK:
        raise Refusal(f'"{written}" cannot be read as a formula: {match[1]} is no percentage.')


def _with_the_nearest_grade(refusal: Refusal, written: str) -> Refusal:
    """The refusal of a formula, with a hint about grades if the text looks like a name."""
    is_name = re.search(r"[A-Za-z][a-z]{3}|[A-Z]{2}[-\s]?\d\d|\d{3}", written)
    if not is_name or re.search(r"[%()+]|[\d][.,]\d+[A-Z]", written):
        return refusal
    listing = Command("knowledge")
    hint = nearest_grade(written) or f" Give its composition; `{listing}` lists the grades."
    cause = f"{refusal.headline} Nor is it a grade that alloyloop knows.{hint}"
    return Refusal(cause, *refusal.remedies)
