"""The alloys of a table that belong together, and the elements that are varied among them."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from alloyloop.adapters.drafting.columns import usual_range
from alloyloop.domain.alloys.composition import (
    ONE_SYSTEM,
    Composition,
    Unit,
    alloy_key,
    as_fractions,
    base_metal,
    in_unit,
    weight_percent,
)
from alloyloop.domain.spec.steps import FINEST_STEP

_IMPURITIES = {"P": 0.08, "S": 0.08, "O": 0.05, "N": 0.03, "H": 0.05, "As": 0.05}
"""The wt% of each element up to which it comes with the raw materials, and is not added."""
_MAX_WITH_BASE, _MAX_WITHOUT = 15, 10
"""The most elements to search, with and without a base metal. With 15, a step takes seconds."""
_RARE_WITH_BASE, _RARE_WITHOUT = 0.05, 0.08
"""The share of alloys that an element must exceed to be proposed, with and without a base."""
_LEAST_SHARED = 0.5
"""The least share of atoms that an alloy of a family has in common with the family's centre."""
_CENTRES = 300


@dataclass
class TableFamily:
    """The alloys of a table around which the design space is drafted."""

    rows: list[int]
    """The numbers of the table's rows that hold these alloys."""
    alloys: list[dict[str, float]]
    """The distinct alloys, in the space's unit."""
    base: str | None
    """The base metal, or None if the alloys have none."""
    varied: list[str]
    """The elements that may be proposed, including the base."""
    left_out: dict[str, str]
    """By element, why it is not proposed."""


def main_family(
    by_row: Mapping[int, Composition], unit: Unit, balance: str | None, named: Collection[str]
) -> TableFamily:
    """The largest group of related alloys in a table, with the elements to vary among them.

    Alloys are related by their base metal or, without one, by sharing most of their atoms. `by_row`
    has each row's alloy by the row's number. If `named` is not empty, only those elements and the
    base metal are proposed.
    """
    amounts = {row: in_unit(alloy, unit) for row, alloy in by_row.items()}
    rows = _made_of(amounts, list(amounts), named) if named else list(amounts)
    base = balance or base_metal([amounts[row] for row in rows])
    if base:
        with_base = [row for row in rows if amounts[row].get(base, 0) == max(amounts[row].values())]
        # A balance that is seldom the largest part is only a way of writing the table.
        rows = with_base if not balance or 5 * len(with_base) >= len(rows) else rows
    elif len({name for row in rows for name in by_row[row]}) > ONE_SYSTEM:
        rows = _around_the_centre(by_row, rows)
    left_out = _left_out(_distinct(by_row, rows), base, named)
    varied = [n for n in dict.fromkeys(n for row in rows for n in by_row[row]) if n not in left_out]
    rows = _made_of(amounts, rows, varied)
    alloys = [in_unit(alloy, unit) for alloy in _distinct(by_row, rows)]
    return TableFamily(rows, alloys, base, varied, left_out)


def _distinct(by_row: Mapping[int, Composition], rows: list[int]) -> list[Composition]:
    """The different alloys in these rows. An alloy that was tested many times counts once."""
    return list({alloy_key(by_row[row]): by_row[row] for row in rows}.values())


def _made_of(
    amounts: Mapping[int, Mapping[str, float]], rows: list[int], elements: Collection[str]
) -> list[int]:
    """The row numbers in `rows` whose alloys are at least 99% `elements`; all if none is."""
    return [r for r in rows if sum(amounts[r].get(name, 0) for name in elements) >= 99] or rows


def _around_the_centre(by_row: Mapping[int, Composition], rows: list[int]) -> list[int]:
    """The row numbers in `rows` whose alloys share at least half their atoms with a central alloy.

    The central alloy is the one that has most in common with the others. An alloy also counts if
    each of its elements is in at least a quarter of those rows.
    """
    alloys = _distinct(by_row, rows)
    elements = sorted({name for alloy in alloys for name in alloy})
    centres = as_fractions(alloys[:: len(alloys) // _CENTRES + 1], elements)
    shared = np.minimum(centres[:, None], centres[None]).sum(axis=2)
    centre = centres[np.where(shared >= _LEAST_SHARED, shared, 0).sum(axis=1).argmax()]
    near = (
        np.minimum(as_fractions([by_row[r] for r in rows], elements), centre).sum(axis=1)
        >= _LEAST_SHARED
    )
    core = [row for row, is_near in zip(rows, near, strict=True) if is_near]
    counts = Counter(name for row in core for name in by_row[row])
    common = {name for name, count in counts.items() if 4 * count >= len(core)}
    return [
        row
        for row, is_near in zip(rows, near, strict=True)
        if is_near or by_row[row].keys() <= common
    ]


def _left_out(
    alloys: list[Composition], base: str | None, named: Collection[str]
) -> dict[str, str]:
    """The elements not to propose, each with its reason, like "an impurity" or "seldom used".

    If `named` is not empty, they are the elements outside it, except `base`. Otherwise the result
    is empty if fewer than two elements would remain.
    """
    counts = Counter(name for alloy in alloys for name in alloy)
    if named:
        return {name: "not in --elements" for name in counts if name not in {*named, base}}
    weights, reasons = list(map(weight_percent, alloys)), {}
    share = _RARE_WITH_BASE if base else _RARE_WITHOUT
    fewest = max(share * len(alloys), 1 if len(alloys) >= 12 else 0)
    for name, count in counts.items():
        most = usual_range(alloy[name] for alloy in weights if name in alloy)[1]
        # Phosphorus is added to copper on purpose, in just these amounts.
        usual = 0 if (base, name) == ("Cu", "P") else _IMPURITIES.get(name, 0)
        if name != base and most <= max(usual, FINEST_STEP):
            reasons[name] = "an impurity"
        elif name != base and count <= fewest:
            reasons[name] = "seldom used"
    ranked = [name for name, _ in counts.most_common() if name not in reasons and name != base]
    reasons |= dict.fromkeys(ranked[_MAX_WITH_BASE - 1 if base else _MAX_WITHOUT :], "seldom used")
    return reasons if len(counts) - len(reasons) > 1 else {}
