"""Reading the alloy of each row: from element columns, or from a formula."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice
from statistics import mode

from alloyloop.adapters.tables.cells import NumberReader, Table, is_blank
from alloyloop.adapters.tables.element_columns import (
    ElementColumns,
    element_sets,
    is_lookalike,
    joined,
    mapped_set,
)
from alloyloop.adapters.tables.formula_columns import formula_columns
from alloyloop.domain.alloys.composition import (
    Candidate,
    Composition,
    from_weights,
    largest_gap,
    normalised,
)
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.alloys.rounding import formula_leeway, leeway
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.text import Cell, cell_text, fold, split_unit

FORMULA_HEADERS = ("formula", "target composition", "nominal composition", "composition", "alloy")
BALANCE_WORDS = {"bal", "bal.", "balance", "base", "rest", "rem", "rem.", "remainder", "余量"}
_TRACE = re.compile(r"tr\.?|traces?|(?:<=?|≤|＜) ?0?[.,](?:0\d+|10*) ?%?", re.IGNORECASE)
"""Below a limit of at most 0.1%."""
_UNKNOWN = {"unknown", "?", "tbd", "not measured"}
_BY_WEIGHT = re.compile(r"(?<![a-z])(wt|weight|mass|gew)(\W{0,2}(%|per|frac)|\))", re.IGNORECASE)
_SCALES: dict[str | None, tuple[str | None, int | None]] = {
    None: (None, None),
    "at%": ("at%", 100),
    "wt%": ("wt%", 100),
    "atomic fraction": ("at%", 1),
    "mass fraction": ("wt%", 1),
}
"""What each unit of the spec counts, and what a whole alloy adds up to in it."""
MEASURED_SLACK = 3.0


class AlloyReader:
    def __init__(
        self,
        table: Table,
        free: dict[int, str],
        columns: Columns,
        elements: Collection[str],
        slack: float,
        other_numbers: Iterable[int] = (),
        has_ids: bool = False,
    ) -> None:
        """`free` is the part of the header with no other meaning. A target may add up to within
        `slack` at% of 100. Rows with ids need no alloy, so there no column is searched for one."""
        free = {column: title for column, title in free.items() if title not in columns.ignore}
        self._table, self._columns, self._slack = table, columns, slack
        self._other_numbers = list(other_numbers)
        self._unit, self._stated_whole = _SCALES[columns.unit]
        self._scales: dict[tuple[str, ...], float] = {}
        self._in_percent: dict[tuple[str, ...], bool] = {}
        with at(table.name):
            self._mapped = target = mapped_set(columns.elements, free, elements)
            self.measured = mapped_set(columns.measured, free, elements)
            used = {c for one in (target, self.measured) if one for c in one.own.values()}
            sets = element_sets({c: title for c, title in free.items() if c not in used}, elements)
            if len(elements) == len(SYMBOLS):
                sets = [self._without_lookalikes(one) for one in sets]
            sets = [one for one in sets if one.plainly_named or self._holds_shares(one)]
            if not self.measured and (measured := [one for one in sets if one.measured]):
                self._refuse_rivals(measured, "measured")
                self.measured = measured[0]
            self.formula = self._formula_column(free)
            self.targets = [target] if target else self._targets(sets, free)
            if not (target or (has_ids and self.formula is None)):
                self._fall_back_on_formulas(free)
        if self.targets:
            self.formula = None
        self._weight_is_hinted = self._mentions_weight(free)
        self._check_units_are_plain()

    @property
    def sets(self) -> list[ElementColumns]:
        return [*self.targets, *filter(None, [self.measured])]

    @cached_property
    def numbers(self) -> NumberReader:
        columns = [column for one in self.sets for column in one.columns]
        return NumberReader(self._table, columns + self._other_numbers, self._columns.decimal)

    def unit(self, one: ElementColumns) -> str:
        """at% or wt%, whether the numbers are percent or fractions."""
        return self._stated_unit(one) or "at%"

    def _stated_unit(self, one: ElementColumns) -> str | None:
        twinned = len(self.targets) > 1 and one is self.targets[0]
        return one.unit or ("at%" if twinned else self._unit)

    def _fall_back_on_formulas(self, free: dict[int, str]) -> None:
        """Where element columns are missing, or give only some of each alloy."""
        own = [c for one in self.targets for c in one.own.values()]
        cells = (cell_text(row[c]).lower() for _, row in self._table.rows[:50] for c in own)
        balanced = own and (self._columns.balance or not BALANCE_WORDS.isdisjoint(cells))
        if balanced or any(map(self._holds_shares, self.targets)):
            return
        if self.formula is not None:
            if own and formula_columns(self._table, [self.formula]):
                self.targets = []
        elif not self.measured and (found := formula_columns(self._table, free)):
            if len(found) > 1:
                first, second = (free[column] for column in found[:2])
                raise Refusal(
                    f'"{first}" and "{second}" both hold formulas. Name the alloy\'s under '
                    f'[columns]: formula = "{first}".'
                )
            self.formula, self.targets = found[0], []

    def _without_lookalikes(self, one: ElementColumns) -> ElementColumns:
        """With no spec to list the elements, `As` is one only if the alloy needs it."""
        own = {n: c for n, c in one.own.items() if not is_lookalike(self._table.header[c], n)}
        if not own or own == one.own:
            return one
        rest = replace(one, own=own)
        cells = (cell_text(row[c]).lower() for _, row in self._table.rows for c in own.values())
        if self._columns.balance or not BALANCE_WORDS.isdisjoint(cells):
            return rest
        return rest if self._holds_shares(rest) and not self._holds_shares(one) else one

    def _check_units_are_plain(self) -> None:
        for one in self.sets if not self._columns.unit and len(self.targets) < 2 else ():
            title = self._table.header[next(iter(one.own.values()))]
            odd = one.in_percent and not one.plainly_named and "(" in title
            if not one.unit and (odd or self._weight_is_hinted):
                raise Refusal(f"{self._table.name}: {_which_unit(title)}")

    def _mentions_weight(self, free: dict[int, str]) -> bool:
        """Whether a remark or a column of units says wt%, which may be about something else."""
        used = {column for one in self.sets for column in one.own.values()}
        cells = {row[column] for column in free.keys() - used for _, row in self._table.rows}
        labels = (c for c in cells if isinstance(c, str) and len(c) < 20 and _BY_WEIGHT.match(c))
        return bool(_BY_WEIGHT.search(self._table.remarks)) or any(labels)

    def _from_formula(self, written: str, title: str) -> Composition:
        if "%" in written:
            return parse_formula(written)
        shown = "wt%" if _BY_WEIGHT.search(title) else split_unit(title)[1]
        unit = shown if "%" in shown else self._unit
        if not unit and self._weight_is_hinted:
            raise Refusal(_which_unit(written))
        composition = parse_formula(f"{written} {unit}" if unit else written)
        in_fractions = "%" not in shown and (self._stated_whole == 1 or "frac" in title.lower())
        if in_fractions and _could_be_fractions_of_a_balance(written, unit == "wt%"):
            raise Refusal(
                f'the amounts in "{written}" could be fractions or percent. Write them in '
                f'percent, with " {unit}" after the formula.'
            )
        return composition

    def target(self, row: int, cells: list[Cell]) -> Candidate | None:
        if self.formula is not None and not is_blank(cells[self.formula]):
            with at(self._table.place(row, self.formula)):
                title = self._table.header[self.formula]
                composition = self._from_formula(cell_text(cells[self.formula]), title)
            return Candidate(composition, leeway=formula_leeway(composition))
        found = [
            self._alloy(one, amounts, self.unit(one) == "wt%")
            for one in self.targets
            if (amounts := self.amounts(one, row, cells, self._slack))
        ]
        if len(found) > 1 and largest_gap(found[0].composition, found[1].composition) > 0.6:
            raise Refusal(f"{self._table.place(row)}: its at% and wt% are different alloys.")
        return found[0] if found else None

    def target_if_atomic(self, row: int, cells: list[Cell]) -> Candidate | None:
        """Where only the spec says wt%, the numbers may have been copied from our own sheet."""
        if self._unit != "wt%":
            return None
        if self.formula is not None:
            written, title = cell_text(cells[self.formula]), self._table.header[self.formula]
            with suppress(Refusal):
                if "%" not in written + title and not _BY_WEIGHT.search(title):
                    return Candidate(alloy := parse_formula(written), leeway=formula_leeway(alloy))
        elif len(self.targets) == 1 and not (one := self.targets[0]).unit:
            return self._alloy(one, self.amounts(one, row, cells, self._slack), by_weight=False)
        return None

    def _alloy(self, one: ElementColumns, amounts: dict[str, float], by_weight: bool) -> Candidate:
        composition = (from_weights if by_weight else normalised)(amounts)
        percent = {name: x * 100 / self._scales[one.words] for name, x in amounts.items()}
        return Candidate(composition, leeway=leeway(composition, percent))

    def amounts(
        self, one: ElementColumns, row: int, cells: list[Cell], slack: float
    ) -> dict[str, float]:
        """The row's numbers as given, checked to add up to 100 or to 1. Empty if there are none."""
        amounts, marked = self._given(one, row, cells)
        total, balance = sum(amounts.values()), marked or self._columns.balance
        # In a table of several families, the usual base is blank in an alloy that has none.
        lacks_it = not marked and balance in one.own and abs(total - 100) <= slack
        balance = None if balance in amounts or lacks_it else balance
        # An analysis lists oxygen and other impurities; they stay with the sample's other columns.
        tolerated = slack if one is self.measured else 0.05
        if balance or min(abs(total - 100), abs(100 * total - 100)) > tolerated:
            self._refuse_foreign(one, row, self._foreign(one, row, cells, balance, total, slack))
        elif one.foreign and one is not self.measured:
            self._refuse_foreign(one, row, self._traces(one, cells, total / 100 * slack))
        pure = marked or (balance and len(amounts) == len(one.own) and one is not self.measured)
        if not (any(amounts.values()) or (pure and amounts)):
            return {}
        if balance:
            self._check_unit_is_stated(one, row, balance)
            self._check_amounts_are_known(one, row, cells, balance)
            amounts[balance] = max(self._whole(one, row) - sum(amounts.values()), 0)
        self._check_total(one, row, sum(amounts.values()), slack)
        return amounts

    def _given(
        self, one: ElementColumns, row: int, cells: list[Cell]
    ) -> tuple[dict[str, float], str | None]:
        """The amounts that the row states, and the element that it marks as the balance."""
        amounts, balance = {}, None
        for name, column in one.own.items():
            if isinstance(cell := cells[column], str) and cell.lower() in BALANCE_WORDS:
                if balance:
                    raise Refusal(f"{self._table.place(row)}: two elements are the balance.")
                balance = name
                continue
            amount = self._amount(row, column, cell)
            if (upper := one.upper.get(name)) and (most := self._amount(row, upper, cells[upper])):
                amount = round(((amount or 0) + most) / 2, 9)
            if amount is not None:
                amounts[name] = amount
        return amounts, balance

    def _amount(self, row: int, column: int, cell: Cell) -> float | None:
        if isinstance(cell, str) and is_trace(cell) and self._stated_whole != 1:
            return 0.0
        try:
            amount = self.numbers.with_spread(cell, "%")[0]
            if amount is not None and amount < 0:
                raise Refusal(f"{amount:g} is negative.")
        except Refusal as refusal:
            raise Refusal(f"{self._table.place(row, column)}: {refusal}") from None
        return amount

    def _foreign(
        self,
        one: ElementColumns,
        row: int,
        cells: list[Cell],
        balance: str | None,
        total: float,
        slack: float,
    ) -> dict[str, float]:
        """Other elements' amounts, where they explain what is missing from the total."""
        whole = 1 if total < 2 else 100
        adds_up = balance or abs(total * 100 / whole - 100) <= slack
        columns = self._surely_foreign(one) if adds_up or not total else one.foreign
        found = {name: self._amount(row, c, cells[c]) or 0.0 for name, c in columns.items()}
        fuller = total + sum(found.values())
        closer = abs(fuller - whole) < abs(total - whole) or abs(fuller - 100) < 1
        return found if balance or closer else {}

    def _traces(self, one: ElementColumns, cells: list[Cell], most: float) -> dict[str, float]:
        """Other elements that were added on top of a full total, as boron often is."""
        found = {}
        for name, column in self._surely_foreign(one).items():
            with suppress(Refusal):
                amount = self.numbers.number(cells[column]) or 0
                if 0 < amount <= most and name in self._table.header[column]:
                    found[name] = amount
        return found

    def _surely_foreign(self, one: ElementColumns) -> dict[str, int]:
        header = self._table.header
        return {name: c for name, c in one.foreign.items() if not is_lookalike(header[c], name)}

    def _refuse_foreign(self, one: ElementColumns, row: int, found: dict[str, float]) -> None:
        if name := next((name for name, amount in found.items() if amount), None):
            raise Refusal(
                f"{self._table.place(row, one.foreign[name])}: the alloy contains {name}, which "
                f"is not in [space] elements. Add it there (with bounds = {{ {name} = [0, 0] }} "
                "if it is never to be proposed), or rename the column if it is something else."
            )

    def _check_unit_is_stated(self, one: ElementColumns, row: int, balance: str) -> None:
        """Tables with a balance are mostly in wt%, and no total shows which unit they have."""
        if not self._stated_unit(one):
            raise Refusal(
                f"{self._table.place(row)}: with {balance} as the balance, the amounts could be "
                "by weight or by atom, in fractions or percent. Say which in the element headers, "
                f'like "{self._example(one)} (wt%)", or under [columns]: unit = "wt%" (or "at%", '
                '"mass fraction", "atomic fraction").'
            )

    def _check_amounts_are_known(
        self, one: ElementColumns, row: int, cells: list[Cell], balance: str
    ) -> None:
        """A balance would take up an unknown amount, and no total would show it."""
        for name, column in one.own.items():
            if name != balance and cell_text(cells[column]).lower() in _UNKNOWN:
                raise Refusal(
                    f'{self._table.place(row, column)}: "{cells[column]}" leaves the balance of '
                    f"{balance} open. Give the amount, or 0 if there is none."
                )

    def _example(self, one: ElementColumns) -> str:
        return ("measured " if one is self.measured else "") + next(iter(one.own))

    def _whole(self, one: ElementColumns, row: int) -> float:
        """What the amounts add up to with their balance."""
        if one.words not in self._scales:
            if one.in_fractions:
                self._scales[one.words] = 1
            elif one.in_percent or self._shows_percent(one):
                self._scales[one.words] = 100
            elif self._stated_whole == 1:
                self._scales[one.words] = 1
            elif one is self._mapped and self._stated_whole:
                self._scales[one.words] = 100
            else:
                unit = self.unit(one)
                fraction = "mass fraction" if unit == "wt%" else "atomic fraction"
                raise Refusal(
                    f"{self._table.place(row)}: with a balance element and no row above 1, these "
                    f'could be fractions or percent. For fractions, set unit = "{fraction}" under '
                    "[columns]. For percent, put it in the element headers, like "
                    f'"{self._example(one)} ({unit})", or set elements = "{{element}}" there.'
                )
        return self._scales[one.words]

    def _shows_percent(self, one: ElementColumns) -> bool:
        """Whether a cell has the sign, or some row's amounts are too much to be fractions."""
        if one.words not in self._in_percent:
            cells = (cell_text(row[c]) for _, row in self._table.rows for c in one.own.values())
            large = (total > 1 + self._slack / 100 for total in self._totals(one))
            self._in_percent[one.words] = any(cell.endswith("%") for cell in cells) or (
                self._stated_whole != 1 and any(large)
            )
        return self._in_percent[one.words]

    def _totals(self, one: ElementColumns) -> Iterator[float]:
        """Of the rows that can be read, without their balance."""
        for number, cells in self._table.rows:
            with suppress(Refusal):
                if total := sum(self._given(one, number, cells)[0].values()):
                    yield total

    def _check_total(self, one: ElementColumns, row: int, total: float, slack: float) -> None:
        if one.words not in self._scales:
            wholes = (1 if other < 10 else 100 for other in islice(self._totals(one), 25))
            self._scales[one.words] = mode(wholes)
        whole = self._scales[one.words]
        if abs(total * 100 / whole - 100) > slack + 1e-6:
            kind = "measured composition" if one is self.measured else "composition"
            raise Refusal(
                f"{self._table.place(row)}: the {kind} adds up to {total:.6g}, not {whole} "
                f"({', '.join(self._table.header[column] for column in one.own.values())})."
            )

    def _holds_shares(self, one: ElementColumns) -> bool:
        """Whether columns with unfamiliar headers add up like a composition in some row."""
        numbers = NumberReader(self._table, one.own.values(), self._columns.decimal)
        for _, cells in self._table.rows[:50]:
            try:
                total = sum(numbers.number(cells[column]) or 0 for column in one.own.values())
            except Refusal:
                continue
            if 97 <= total <= 103 or 0.97 <= total <= 1.03:
                return True
        return False

    def _formula_column(self, free: dict[int, str]) -> int | None:
        for wanted in filter(None, (self._columns.formula, *FORMULA_HEADERS)):
            for column, title in free.items():
                if fold(wanted) in (fold(title), fold(split_unit(title)[0])):
                    return column
        return None

    def _targets(self, sets: list[ElementColumns], free: dict[int, str]) -> list[ElementColumns]:
        named = self.formula is not None and fold(free[self.formula]) == fold(
            self._columns.formula or ""
        )
        found = joined([one for one in sets if not one.measured and not named])
        if self.formula is not None:
            # One stray "V" or "W" column beside a formula is not a composition.
            found = [one for one in found if len(one.own) > 1]
        found.sort(key=lambda one: one.unit == "wt%")
        twins = len(found) == 2 and found[0].role == found[1].role
        if not (twins and [one.unit == "wt%" for one in found] == [False, True]):
            self._refuse_rivals(found, "elements")
        return found

    def _refuse_rivals(self, rivals: list[ElementColumns], key: str) -> None:
        if len(rivals) > 1:
            samples = [next(iter(one.own.items())) for one in rivals]
            titles = [self._table.header[column] for _, column in samples]
            template = titles[0].replace(samples[0][0], "{element}")
            raise Refusal(
                "several sets of element columns could be the "
                f"{'target' if key == 'elements' else key} composition "
                f'({"…, ".join(titles)}…). Name one under [columns], like {key} = "{template}".'
            )


def is_trace(cell: str) -> bool:
    return cell[:1] in "tT<≤＜" and bool(_TRACE.fullmatch(cell))


def _could_be_fractions_of_a_balance(written: str, by_weight: bool) -> bool:
    """`Fe-0.11Cr` is 0.11% by convention, and 11% by a unit that says fractions."""
    numbers = re.findall(r"\d*[.,]?\d+", written)
    total = sum(float(number.replace(",", ".")) for number in numbers)
    return 0 < total < 0.97 and (by_weight or bool(re.search(r"[-–—−‐]\s*[\d.]", written)))


def _which_unit(what: str) -> str:
    return f'"{what}" could be at% or wt%. Say which in the header, or with unit under [columns].'
