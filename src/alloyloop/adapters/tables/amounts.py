"""The alloy of each row, from element columns or a formula. None is altered to make it add up."""

import re
from contextlib import suppress
from functools import partial
from itertools import compress
from math import isnan

import numpy as np

from alloyloop.adapters.tables.cells import Faults, Table
from alloyloop.adapters.tables.schema import Amounts, Formulas
from alloyloop.domain.alloys.composition import Candidate, from_weights, normalised, weight_percent
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.rounding import formula_leeway, leeway
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.written_alloys import code_of_no_grade, is_code, read_alloy
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.numbers import NOTHING, NumberReader, is_blank, not_a_number
from alloyloop.domain.quantities.units import is_share
from alloyloop.domain.text import Cell, cell_text

TARGET_SLACK, MEASURED_SLACK = 1.0, 3.0
"""By how many percent the total of a target, and of an analysis, may differ from a whole."""
BALANCE_WORDS = {"bal", "bal.", "balance", "base", "rest", "rem", "rem.", "remainder", "余量"}
_TRACE = re.compile(
    r"tr\.?|traces?|(?:<=?|≤|＜) ?(?:0?[.,](?:0\d+|10*) ?%?|\d{1,3} ?ppm)", re.IGNORECASE
)
"""A cell that counts as none of an element: `tr`, or below a limit of at most 0.1%."""
_RANGE = re.compile(r"[\d.,]+ ?[-–~] ?[\d.,]+")
_MOSTLY = 50
"""The percentage above which an element is the base metal of its alloy."""


def amount_matrix(
    table: Table, shares: Amounts, numbers: NumberReader
) -> tuple[Floats, Bools, dict[tuple[int, int], Refusal]]:
    """Parses a table's element columns into (amounts, whether each cell says `bal`, faults).

    The first two have the shape (rows, elements). A blank or a balance is 0, and an unreadable cell
    is NaN. A minimum with a maximum gives their midpoint. The faults are the refusals of unreadable
    cells, by (row index, column position).
    """
    faults: dict[tuple[int, int], Refusal] = {}

    def read(position: int, scale: float) -> Floats:
        cells, known = table.column(position), dict[Cell, float]()
        for cell in set(cells):
            try:
                known[cell] = _amount(cell, numbers, shares.whole, scale)
            except Refusal as refusal:
                known[cell] = np.nan
                faults.update({(row, position): refusal for row in table.rows_with(position, cell)})
        return np.array([known[cell] for cell in cells], dtype=float)

    amounts = np.zeros((len(table.rows), len(shares.columns)))
    for column, (name, position) in enumerate(shares.columns.items()):
        scale = (shares.whole or 100) / 1e6 if name in shares.in_ppm else 1
        amounts[:, column] = read(position, scale)
        if name in shares.upper:
            low, high = amounts[:, column], read(shares.upper[name], scale)
            amounts[:, column] = np.where(
                (high != 0) & ~np.isinf(low + high), ((low + high) / 2).round(9), low
            )
    marks = np.isinf(amounts)
    return np.where(marks, 0, amounts), marks, faults


def _amount(cell: Cell, numbers: NumberReader, whole: float, scale: float) -> float:
    """The amount in one cell, times `scale`: 0 for a blank or a trace, and infinity for `bal`.

    `whole` is what a whole alloy adds up to. Refuses a range, a negative number and other text.
    """
    if isinstance(cell, str) and not cell[:1].isdecimal():
        if cell.lower() in BALANCE_WORDS:
            return np.inf
        if _TRACE.fullmatch(cell) and whole != 1:
            return 0.0
    if isinstance(cell, str) and _RANGE.fullmatch(cell):
        raise Refusal(
            f'"{cell}" is a range, and not a number. Give one amount, or two columns headed like '
            '"Cr (min)" and "Cr (max)".'
        )
    if not (number := numbers.number(cell)):
        return 0.0
    if number.unit == "ppm" and whole:
        scale = whole / 1e6
    elif number.unit and not (number.unit == "%" and scale == 1):
        raise (
            Refusal(f'"{cell}" should be a bare amount.')
            if is_share(number.unit)
            else not_a_number(str(cell))
        )
    if number.value < 0:
        raise Refusal(f"{number.value:g} is negative.")
    return number.value if scale == 1 else float(f"{number.value * scale:.10g}")


def read_amounts(
    table: Table,
    shares: Amounts,
    numbers: NumberReader,
    slack: float,
    faults: Faults,
    is_analysis: bool = False,
) -> list[dict[str, float]]:
    """Each row's amounts by element, in the table's unit and with the balance filled in.

    A row without amounts gives an empty mapping. So does a row with a fault, which is noted in
    `faults`. A total may differ from a whole by `slack` percent.
    """
    amounts, marks, unreadable = amount_matrix(table, shares, numbers)
    for (row, position), refusal in unreadable.items():
        faults.note(row, position, refusal)
    names, positions = list(shares.columns), list(shares.columns.values())
    scale = 100 / (shares.whole or 100)
    bases = {
        names[column]
        for column in np.flatnonzero((marks | (amounts * scale > _MOSTLY)).any(axis=0))
    }
    by_row: list[dict[str, float]] = []
    for row, ((_, cells), values, marked) in enumerate(
        zip(table.rows, amounts.tolist(), marks.tolist(), strict=True)
    ):
        given = {
            name: value
            for name, position, value, mark in zip(names, positions, values, marked, strict=True)
            if value or not (mark or is_blank(cells[position]))
        }
        if unreadable and any(map(isnan, values)):
            by_row.append({})
            continue
        balances = list(compress(names, marked))
        try:
            by_row.append(
                _completed(table, shares, cells, given, balances, bases, slack, is_analysis)
            )
        except Refusal as refusal:
            faults.note(row, None, refusal)
            by_row.append({})
    return by_row


def _completed(
    table: Table,
    shares: Amounts,
    cells: list[Cell],
    given: dict[str, float],
    marked: list[str],
    bases: set[str],
    slack: float,
    is_analysis: bool,
) -> dict[str, float]:
    """One row's `given` amounts with the balance added; empty if the row gives no alloy.

    `marked` are the elements whose cells say `bal`, and `bases` the base metals of the table's
    rows. A balance fills only a blank, a 0 or `bal`. Refuses amounts that do not add up.
    """
    if len(marked) > 1:
        raise Refusal("two elements are the balance.")
    whole, total = shares.whole or 100, sum(given.values())
    if not (marked or shares.is_headed) and _is_on_the_other_scale(given, whole, bases, slack):
        factor = 100 if whole == 100 else 0.01
        given, total = (
            {name: float(f"{amount * factor:.10g}") for name, amount in given.items()},
            total * factor,
        )
    adds_up = abs(total * 100 / whole - 100) <= slack + 1e-6
    balance = marked[0] if marked else shares.balance
    if not marked and balance in shares.columns and (adds_up or given.get(balance or "")):
        balance = None
    is_pure = marked or (
        balance and len(given) == len(shares.columns) and balance not in given and not is_analysis
    )
    if not (total or (is_pure and given)):
        return {}
    if balance:
        _check_can_be_completed(table, shares, cells, given, balance, set() if marked else bases)
        given[balance] = max(whole - total, 0)
        adds_up = total * 100 / whole <= 100 + slack
    if not adds_up:
        titles = ", ".join(table.header[position] for position in shares.columns.values())
        kind = "measured composition" if is_analysis else "composition"
        refusal = Refusal(f"the {kind} adds up to {total:.6g}, not {whole:g} ({titles}).")
        blank = [name for name in shares.columns if name not in given]
        if len(blank) == 1 and total < whole and not (balance or is_analysis):
            lead = f"If {blank[0]} makes up the rest, say so"
            refusal.add_remedy(ColumnRule(lead, "balance", f'"{blank[0]}"'))
        raise refusal
    return given


def _is_on_the_other_scale(
    given: dict[str, float], whole: float, bases: set[str], slack: float
) -> bool:
    """Whether a row adds up to 1 in a table of percentages, or to 100 in a table of fractions.

    Its main element must be in `bases`, the table's base metals, so that solutes which happen to
    add up to 1% do not count.
    """
    percent = sum(given.values()) * (100 if whole == 100 else 1)
    return abs(percent - 100) <= slack and max(given, key=lambda name: given[name]) in bases


def _check_can_be_completed(
    table: Table,
    shares: Amounts,
    cells: list[Cell],
    given: dict[str, float],
    balance: str,
    bases: set[str],
) -> None:
    """Refuses to fill in a row's balance if its unit, an amount or its base metal is unclear.

    A balance takes up whatever is missing, so no total would show such a mistake.
    """
    first = next(iter(shares.columns))
    if not shares.basis:
        raise Refusal(
            f"with {balance} as the balance, the amounts could be at% or wt%.",
            ColumnRule("Say which in the headers, or", "unit", '"wt%"'),
        )
    if not shares.whole:
        fraction = "mass fraction" if shares.basis == "wt%" else "atomic fraction"
        in_headers = f'put it in the element headers, like "{first} ({shares.basis})"'
        raise Refusal(
            "with a balance element and no row above 1, these could be fractions or percent.",
            ColumnRule("For fractions, say", "unit", f'"{fraction}"'),
            ColumnRule(f"For percent, {in_headers}, or say", "elements", '"{element}"'),
        )
    for name, position in shares.columns.items():
        if (
            name != balance
            and name not in given
            and cell_text(cells[position]).lower() not in NOTHING
        ):
            raise Refusal(
                f'"{cells[position]}" under "{table.header[position]}" leaves the balance of '
                f"{balance} open. Give the amount, or 0 if there is none.",
                ColumnRule(
                    "If that word always means none, say", "blank", f'["{cells[position]}"]'
                ),
            )
    if balance in shares.columns:
        largest = max(given, key=lambda name: given[name], default=balance)
        others = {name for name in bases - {balance} if name not in given}
        if given.get(largest, 0) * 100 / shares.whole > _MOSTLY or (
            others and balance not in bases
        ):
            raise Refusal(
                f"the composition adds up to {sum(given.values()):.6g}, and {balance} may not be "
                'its balance. Give the missing amount, or write "bal" for it.'
            )


def as_alloy(amounts: dict[str, float], whole: float, by_weight: bool) -> Candidate:
    """A candidate with these amounts converted to at%, and their rounding errors as its `leeway`.

    `whole` is what the amounts add up to, 100 or 1. They are by atom unless `by_weight` is set.
    """
    composition = (from_weights if by_weight else normalised)(amounts)
    percent = (
        amounts
        if whole == 100
        else {name: amount * 100 / whole for name, amount in amounts.items()}
    )
    return Candidate(composition, leeway=leeway(composition, percent))


def read_formulas(
    table: Table, formulas: Formulas, numbers: NumberReader, faults: Faults
) -> list[Candidate | None]:
    """Each row's alloy, parsed from its formula or grade name; None for a blank or a fault.

    Faults are noted in `faults`. A column such as `O (wt%)` adds its element where it is lacking.
    """
    cells, known = table.column(formulas.column), dict[Cell, Candidate]()
    other_code = code_of_no_grade(map(cell_text, dict.fromkeys(cells)))
    for cell in dict.fromkeys(cells):
        try:
            if not is_blank(cell):
                written = cell_text(cell)
                composition, grade, _ = read_alloy(
                    written, partial(_from_formula, formulas=formulas)
                )
                if grade and other_code and grade.name != written and is_code(written):
                    raise Refusal(
                        f'"{written}" may be a label, since "{other_code}" in this column is no '
                        f'grade. For the grade, write "{grade.name}".'
                    )
                known[cell] = Candidate(composition, leeway=formula_leeway(composition))
        except Refusal as refusal:
            for row in table.rows_with(formulas.column, cell):
                faults.note(row, formulas.column, refusal)
    alloys = [known.get(cell) for cell in cells]
    for shares in formulas.additions:
        amounts, _, unreadable = amount_matrix(table, shares, numbers)
        for (row, position), fault in unreadable.items():
            faults.note(row, position, fault)
        (name,) = shares.columns
        for row, amount in enumerate(amounts[:, 0].tolist()):
            if (alloy := alloys[row]) and name not in alloy.composition and 0 < amount < 100:
                alloys[row] = _with_addition(alloy.composition, name, amount, shares.basis == "wt%")
    return alloys


def _with_addition(
    alloy: dict[str, float], name: str, percent: float, by_weight: bool
) -> Candidate:
    """The alloy with `percent` of the element `name` added, by weight or by atom.

    The addition replaces some of the base metal or, if there is none, a share of every element.
    """
    amounts = weight_percent(alloy) if by_weight else alloy
    base = max(amounts, key=lambda element: amounts[element])
    if amounts[base] > _MOSTLY + percent:
        amounts = amounts | {base: amounts[base] - percent}
    else:
        amounts = {element: amount * (1 - percent / 100) for element, amount in amounts.items()}
    composition = (from_weights if by_weight else normalised)(amounts | {name: percent})
    return Candidate(composition, leeway=formula_leeway(composition))


def formula_if_atomic(written: str) -> Candidate | None:
    """The alloy parsed from a formula as at%; None for a grade, a text with `%`, or no formula."""
    with suppress(Refusal):
        if "%" not in written and not read_alloy(written).grade:
            return Candidate(alloy := parse_formula(written), leeway=formula_leeway(alloy))
    return None


def _from_formula(written: str, formulas: Formulas) -> dict[str, float]:
    """The composition in at% of a formula, read in its own unit or else in `formulas.basis`."""
    basis = formulas.basis
    if "%" in written:
        return parse_formula(written)
    if formulas.may_be_by_weight and not basis:
        raise Refusal(
            f'"{written}" could be at% or wt%.',
            ColumnRule("Say which in the header, or", "unit", '"wt%" (or "at%")'),
        )
    composition = parse_formula(f"{written} {basis}" if basis else written)
    total = sum(float(number.replace(",", ".")) for number in re.findall(r"\d*[.,]?\d+", written))
    # `Fe-0.11Cr` is 0.11% by convention, and 11% by a unit that says fractions.
    has_balance = basis == "wt%" or re.search(r"[-–—−‐]\s*[\d.]", written)
    if formulas.in_fractions and 0 < total < 0.97 and has_balance:
        raise Refusal(
            f'the amounts in "{written}" could be fractions or percent. Write them in percent, '
            f'with " {basis}" after the formula.'
        )
    return composition
