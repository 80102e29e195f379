"""The words for a statistic of other rows or columns, in English and German."""

import re
from collections.abc import Iterable
from functools import lru_cache

from alloyloop.domain.text import Cell

_MEAN = r"mean|average|avg|ave|mittel(wert)?|mw|durchschnitt|ø|⌀|x̄|xbar|xquer|<x>"
_OTHER = (
    r"median|min(imum)?|max(imum)?|totals?|summe|sum|range|spannweite|count|anzahl|sigma|σ|r?sd"
    r"|(rel(ative)?)?(std?|standard|stand)(dev(iation)?|err(or)?|abw(eichung)?)?|stabw|deviation"
    r"|varian(ce|z)|c[ov]?v|coeff?(icient)?(of)?variation|variationskoeffizient|cpk|statisti[ck]s?"
    # A program prints what a grade requires among its statistics.
    r"|(upper|lower|high|low|min|max)?(spec)?(limit|tolerance)s?|[ul]sl|nominal|target|soll"
    r"|(ober|unter)e?(grenze|grenzwert|toleranz)"
)
_STATISTIC = re.compile(rf"((?P<mean>{_MEAN})|({_OTHER})({_MEAN})?)(value|wert|hardness|härte|hv)?")
_NOT_A_WORD = re.compile(r"\(.*\)|\[.*\]|\b(of|n ?=) ?\d+.*|[\s.:=%_-]")


@lru_cache(maxsize=4096)
def statistic_in(label: str) -> str:
    """Returns "mean" for a label like `Mean value:`, "other" for one like `Std. Dev.`, else ""."""
    word = _NOT_A_WORD.sub("", label[:60].lower())
    # Laboratories call a reference material a standard.
    if word in ("standard", "stand", "st") or not (match := _STATISTIC.fullmatch(word)):
        return ""
    return "mean" if match["mean"] else "other"


def statistic_of_row(cells: Iterable[Cell]) -> str:
    """Returns "mean" or "other" if a table's row is labelled as a statistic, and "" if it is not.

    The search stops at the first cell that is no text, or is a number with decimals or with three
    or more digits.
    """
    for cell in cells:
        if not isinstance(cell, str) or re.fullmatch(r"-?\d*[.,]\d+|\d{3,}", cell):
            break
        if statistic := statistic_in(cell):
            return statistic
    return ""
