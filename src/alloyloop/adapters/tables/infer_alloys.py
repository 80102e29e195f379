"""Where a table gives its alloys, and in what unit and with what balance."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from alloyloop.adapters.tables import element_columns as headers
from alloyloop.adapters.tables.amounts import MEASURED_SLACK, TARGET_SLACK, amount_matrix
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.element_columns import ElementColumns
from alloyloop.adapters.tables.formula_columns import (
    formula_columns,
    is_headed_as_grades,
    sampled_alloys,
)
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.missing_parts import check_is_no_ppm, check_nothing_is_left_out
from alloyloop.adapters.tables.schema import Amounts, Column, Formulas, Role, Schema
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import base_metal, from_weights, normalised
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.column_rules import ColumnRule
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, is_blank
from alloyloop.domain.record.ids import id_parts
from alloyloop.domain.text import cell_text, fold

FORMULA_HEADERS = ("formula", "target composition", "nominal composition", "composition", "alloy")
_BY_WEIGHT = re.compile(r"(?<![a-z])(wt|weight|mass|gew)(\W{0,2}(%|per|frac)|\))", re.IGNORECASE)
_UNITS = {
    None: ("", 0),
    "at%": ("at%", 100),
    "wt%": ("wt%", 100),
    "atomic fraction": ("at%", 1),
    "mass fraction": ("wt%", 1),
}
"""What each unit of the spec counts, and what a whole alloy adds up to in it."""
_SAMPLED = 2000
_MAX_LOOKALIKES = 3
_SAME_IN_BOTH_UNITS = 0.06
"""The relative change of amounts between at% and wt% below which the unit is not asked for."""
_CONCENTRATED = 70
"""The percentage of the main element below which fractions are a multi-principal alloy's."""


class UnknownBasis(Refusal):
    """The refusal of a table in which nothing says whether amounts are by weight or by atom."""

    base: str | None
    """The base metal of its alloys, if that is known."""

    def __init__(self, subject: str, base: str | None = None, place: Place | None = None) -> None:
        units = '"wt%" (or "at%", "mass fraction", "atomic fraction")'
        super().__init__(
            f"{subject} could be at% or wt%, in fractions or percent.",
            ColumnRule("Say which in the headers, or", "unit", units),
            place=place,
        )
        self.base = base


@dataclass
class _ElementSet:
    """A set of element columns, with the numbers in a sample of the table's rows."""

    headed: ElementColumns
    amounts: Floats
    """The amounts (rows, elements): 0 for a blank or a balance, NaN for an unreadable cell."""
    marks: Bools
    """Whether each cell (rows, elements) says that its element is the balance."""

    def totals(self, without: Collection[str] = ()) -> Floats:
        """The sum of amounts, less the elements `without`, in each table row that can be summed.

        Rows without amounts, and rows in which a cell says `bal`, are left out of the array.
        """
        kept = np.nan_to_num(self.amounts[:, [name not in without for name in self.headed.columns]])
        return kept.sum(axis=1)[kept.any(axis=1) & ~self.marks.any(axis=1)]

    def adding_up(self, without: Collection[str] = (), slack: float = TARGET_SLACK) -> float:
        """The larger of the fractions of `totals` within `slack` percent of 100, and of 1."""
        totals = self.totals(without)
        fits = (np.abs(totals * scale - 100) <= slack + 1e-6 for scale in (1, 100))
        return max(float(rows.mean()) for rows in fits) if len(totals) else 0.0

    @property
    def is_complete(self) -> bool:
        """Whether at least half of `totals` are 100 or 1, or most rows mark a balance."""
        marked = self.marks.any(axis=1).sum()
        return self.adding_up(slack=MEASURED_SLACK) >= 0.5 or marked > len(self.totals())

    def without(self, names: Collection[str]) -> "_ElementSet":
        kept = [name not in names for name in self.headed.columns]
        return _ElementSet(self.headed.without(names), self.amounts[:, kept], self.marks[:, kept])


def infer_alloys(
    table: Table, hints: Hints, free: Mapping[int, str], claimed: dict[int, Column], schema: Schema
) -> Schema:
    """`schema` with its columns of target amounts, measured amounts and formulas filled in.

    They are looked for in `free`, the unused headers by position, and are added to `claimed`.
    """
    return _AlloySearch(table, hints, free, claimed, schema).result()


class _AlloySearch:
    """The search for the columns that give a table's target and measured compositions."""

    def __init__(
        self,
        table: Table,
        hints: Hints,
        free: Mapping[int, str],
        claimed: dict[int, Column],
        schema: Schema,
    ) -> None:
        self._table, self._hints, self._free, self._claimed = table, hints, free, claimed
        self._schema, self._columns = schema, hints.columns
        self._sample = replace(table, rows=table.rows[:: len(table.rows) // _SAMPLED + 1])
        self._basis, self._whole = _UNITS["at%" if table.is_export else hints.columns.unit]
        self._certain = {*hints.elements, *filter(None, [hints.columns.balance])}

    def result(self) -> Schema:
        """The schema with its columns of target amounts, measured amounts and formulas set."""
        columns, free = self._columns, self._free
        templates = (columns.elements, columns.measured)
        mapped = [headers.mapped_set(template, free) for template in templates]
        taken = {position for headed in mapped if headed for position in headed.positions}
        rest = {position: title for position, title in free.items() if position not in taken}
        sets = [*filter(None, map(self._elements_of, headers.element_sets(rest, self._certain)))]
        target, analysis = (
            headed and self._elements_of(headed, is_named=True) for headed in mapped
        )
        measured = [shares for shares in sets if shares.headed.is_measured]
        analyses = [analysis] if analysis else measured
        analysis = self._best_set(analyses, "measured")
        if target:
            targets, formula = [target], None
        else:
            nominal = [shares for shares in sets if not shares.headed.is_measured]
            targets, formula = self._targets(nominal, analysis)
        used = {
            position for shares in (*targets, *analyses) for position in shares.headed.positions
        }
        mentions_weight = self._mentions_weight(used)
        in_both_units = len(targets) > 1
        return replace(
            self._schema,
            targets=tuple(
                self._amounts(shares, "target", mentions_weight, in_both_units)
                for shares in targets
            ),
            analysis=self._amounts(analysis, "measured", mentions_weight) if analysis else None,
            formulas=None if formula is None else self._formulas(formula, mentions_weight),
        )

    def _elements_of(self, headed: ElementColumns, is_named: bool = False) -> _ElementSet | None:
        """The columns `headed` with their parsed amounts; None if they are not a composition.

        Columns that only look like elements are dropped. `is_named` says that a template under
        [columns] names these columns.
        """
        shares = Amounts(headed.columns, upper=headed.upper, in_ppm=headed.in_ppm)
        amounts, marks, _ = amount_matrix(self._sample, shares, NumberReader(self._schema.decimal))
        unfiltered = _ElementSet(headed, amounts, marks)
        filtered = unfiltered.without(self._lookalikes(unfiltered))
        elements = [name for name in filtered.headed.columns if name not in filtered.headed.in_ppm]
        elements = [name for name in elements if name in self._certain or not self._hints.is_ours]
        several = len(elements) > 2 and self._columns.balance and not self._hints.is_ours
        if is_named or filtered.headed.is_plainly_named:
            return filtered if elements else None
        return filtered if len(elements) > 1 and (filtered.is_complete or several) else None

    def _lookalikes(self, shares: _ElementSet) -> set[str]:
        """The symbols in the set whose columns hold no element's amounts, such as `Tm` or `As`.

        They are told by their values, then by what adds up without them, and else by their
        headers and their positions. An element that the caller names is never among them.
        """
        columns, balance = shares.headed.columns, self._columns.balance
        marked = {name for index, name in enumerate(columns) if shares.marks[:, index].any()}
        titles = {
            name: self._table.header[position]
            for name, position in columns.items()
            if name not in self._certain | marked
        }
        excluded = {name for name in titles if self._holds_no_amounts(columns[name])}
        if (
            self._hints.is_ours
            and shares.headed.is_measured
            and shares.adding_up(titles, MEASURED_SLACK) >= 0.5
        ):
            return {*titles}  # An analysis lists oxygen and other impurities, which are kept aside.
        excluded |= {
            name for name in shares.headed.in_ppm if self._hints.is_ours and name in titles
        }
        titles = {name: title for name, title in titles.items() if name not in excluded}
        likely = {name for name, title in titles.items() if headers.is_lookalike(title, name)}
        block = {*shares.headed.positions} - {columns[name] for name in excluded | likely}
        apart = {name for name in titles if not {columns[name] - 1, columns[name] + 1} & block}
        letters = {name for name, title in titles.items() if len(name) == 1 or name not in title}
        largest = dict(
            zip(columns, np.nan_to_num(shares.amounts).max(axis=0, initial=0), strict=True)
        )
        suspects = [
            name
            for name in titles
            if largest[name] and (self._hints.elements or name in likely | apart | letters)
        ]
        if not shares.marks.any() and balance in (None, *columns):
            sizes = range(_MAX_LOOKALIKES + 1 if shares.adding_up(excluded) < 0.5 else 1)
            groups = (group for size in sizes for group in combinations(suspects[:12], size))
            best = max(groups, key=lambda group: round(shares.adding_up(excluded | {*group}), 1))
            if shares.adding_up(without := excluded | {*best}) >= 0.5:
                exact = shares.adding_up(without, 0.05)
                return without | {
                    name for name in likely if shares.adding_up(without | {name}, 0.05) > exact
                }
        # No total can tell. Arsenic among a steel's other traces is arsenic.
        traces = {name for name in likely - apart if largest[name] < 0.1}
        beside = {columns[name] + side for name in excluded for side in (-1, 1)}
        strays = {name for name in apart & letters if largest[name] > 1 or columns[name] in beside}
        strays = strays if len(columns) - len(apart) > 1 else set()
        return excluded | (likely - traces) | strays

    def _holds_no_amounts(self, position: int) -> bool:
        """Whether a column has only words, or mostly numbers that cannot be shares of an alloy.

        Amounts that cannot be read, like `18-20`, make bad rows and do not rule the column out.
        """
        cells = [cell for cell in self._sample.column(position) if not is_blank(cell)]
        numbers = [x for x in map(NumberReader(self._schema.decimal).value, cells) if x]
        is_ppm = "ppm" in self._table.header[position].lower().replace("parts per million", "ppm")
        impossible = sum(x < 0 or (x > 100 + MEASURED_SLACK and not is_ppm) for x in numbers)
        is_words = not any(re.search(r"\d|^tr", cell_text(cell).lower()) for cell in cells)
        return 2 * impossible > len(numbers) or (is_words and bool(cells))

    def _targets(
        self, sets: list[_ElementSet], analysis: _ElementSet | None
    ) -> tuple[list[_ElementSet], int | None]:
        """Returns (sets of target element columns, position of the formula column), never both.

        Element columns that add up or have a balance are preferred, then formulas, then names of
        grades. There are two sets only for the same alloy in at% and in wt%.
        """
        formula = self._column_headed_formula()
        if formula is not None:
            is_named = fold(self._table.title(formula)) == fold(self._columns.formula or "")
            # One stray "V" or "W" column beside a formula is not a composition.
            sets = [shares for shares in sets if len(shares.headed.columns) > 1 and not is_named]
        sets.sort(key=lambda shares: shares.headed.basis == "wt%")
        by_weight = [shares.headed.basis == "wt%" for shares in sets]
        if not (by_weight == [False, True] and sets[0].headed.role == sets[1].headed.role):
            sets = [*filter(None, [self._best_set(sets, "elements")])]
        if any(shares.is_complete for shares in sets):
            return sets, None
        has_ids = any(column.role == Role.ID for column in self._claimed.values())
        # A grade's name is only nominal, so it never takes the place of amounts.
        grades = [] if sets or analysis else self._grade_columns()
        if formula is None and has_ids and self._hints.is_ours:
            formula = next(iter(grades), None)
        if formula is not None and formula_columns(self._table, [formula], not sets):
            positions = [formula]
        elif self._hints.is_ours and ((formula is not None and not sets) or has_ids or analysis):
            # A campaign's rows with ids need no alloy, so there no column is searched for one.
            return sets, None if sets else formula
        else:
            positions = formula_columns(self._table, self._free) or grades
        if sets and (
            not positions or (self._columns.balance and self._covers(sets[0], positions[0]))
        ):
            return sets, None
        if len(positions) > 1 and not self._hints.may_guess:
            first, second = (self._table.title(position) for position in positions[:2])
            raise Refusal(
                f'"{first}" and "{second}" both hold formulas.',
                ColumnRule("Name the alloy's", "formula", f'"{first}"'),
            )
        return [], positions[0] if positions else formula

    def _grade_columns(self) -> list[int]:
        """The positions of the columns whose names of grades could give the alloys.

        They need a header such as `Material`, since elsewhere a grade may be a substrate or a
        counterface. Beside the campaign's own ids none counts, since the samples may be variants of
        that grade.
        """
        ids = (position for position, column in self._claimed.items() if column.role == Role.ID)
        if self._hints.is_ours and any(
            id_parts(cell_text(cell)) for position in ids for cell in self._sample.column(position)
        ):
            return []
        headed = [position for position, title in self._free.items() if is_headed_as_grades(title)]
        columns = headed or (self._free if self._hints.may_guess else ())
        return formula_columns(self._table, columns, grades=True)

    def _covers(self, shares: _ElementSet, formulas: int) -> bool:
        """Whether `shares` and the balance have all the elements of at least half of the formulas.

        `formulas` is the position of the column of formulas.
        """
        known = {*shares.headed.columns, self._columns.balance}
        alloys = [alloy for alloy in sampled_alloys(self._table, formulas) if alloy]
        return 2 * sum(alloy.keys() <= known for alloy in alloys) >= len(alloys)

    def _column_headed_formula(self) -> int | None:
        """The position of the column that `[columns] formula` names, or one headed like `Alloy`."""
        for wanted in filter(None, (self._columns.formula, *FORMULA_HEADERS)):
            for position, title in self._free.items():
                if fold(wanted) in (
                    fold(self._table.title(position)),
                    fold(parse_header(title).stem),
                ):
                    return position
        return None

    def _best_set(self, sets: list[_ElementSet], key: str) -> _ElementSet | None:
        """The one of `sets` to use, or None if there are none.

        Of several, it is the most likely if the hints allow a guess. Otherwise several are refused,
        and the message names `key`, the key of [columns] that chooses among them.
        """

        def rank(shares: _ElementSet) -> tuple[bool, ...]:
            headed = shares.headed
            is_target = any(word.startswith(("targ", "nominal")) for word in headed.words)
            in_unit = headed.basis == (self._basis or "at%")
            return (
                shares.is_complete,
                headed.is_plainly_named,
                is_target,
                in_unit,
                bool(headed.basis),
            )

        if len(sets) > 1 and not self._hints.may_guess:
            templates = [shares.headed.template(self._table.header) for shares in sets]
            kind = "target" if key == "elements" else key
            raise Refusal(
                f"several sets of element columns could be the {kind} composition "
                f"({', '.join(templates)}).",
                ColumnRule("Name one", key, f'"{templates[0]}"'),
            )
        return max(sets, key=rank, default=None)

    def _mentions_weight(self, used: set[int]) -> bool:
        """Whether the table's remarks, or a short cell in a free column outside `used`, say wt%.

        Such a mention may be about something other than the alloy.
        """
        cells = {
            cell for position in self._free.keys() - used for cell in self._sample.column(position)
        }
        labels = (
            cell
            for cell in cells
            if isinstance(cell, str) and len(cell) < 20 and _BY_WEIGHT.match(cell)
        )
        return bool(_BY_WEIGHT.search(self._table.remarks)) or any(labels)

    def _amounts(
        self, shares: _ElementSet, kind: str, mentions_weight: bool, in_both_units: bool = False
    ) -> Amounts:
        """How to read these element columns, with their unit and balance. Adds them to `claimed`.

        `kind` is "target" or "measured". Refuses a set whose unit is unclear, or that leaves out a
        part of the alloy.
        """
        headed, balance = shares.headed, None if self._table.is_export else self._columns.balance
        basis = headed.basis or ("at%" if in_both_units else self._basis)
        amounts = np.nan_to_num(shares.amounts)
        stated = (
            amounts[:, [*headed.columns].index(balance)]
            if balance in headed.columns
            else np.zeros(len(amounts))
        )
        is_balanced = bool(shares.marks.any()) or bool(
            balance and 2 * np.count_nonzero(stated) < amounts.any(axis=1).sum()
        )
        first = self._table.header[next(iter(headed.columns.values()))]
        if not basis and amounts.any():
            self._check_basis_may_be_assumed(shares, first, is_balanced, mentions_weight)
        if basis != "wt%" and (
            unclear := [name for name in headed.in_ppm if name not in headed.ppm_as_headed]
        ):
            raise self._unknown_basis(self._table.header[headed.columns[unclear[0]]])
        whole = self._whole_of(shares, is_balanced)
        if amounts.any():
            shortfalls = None if is_balanced else whole - amounts.sum(axis=1)
            numbers, is_ours = NumberReader(self._schema.decimal), self._hints.is_ours
            check_nothing_is_left_out(
                self._sample,
                self._free,
                headed,
                shortfalls,
                numbers,
                whole or 100,
                is_ours or kind == "measured",
            )
        if is_balanced and basis == "wt%" and whole == 100:
            check_is_no_ppm(self._sample, headed, amounts)
        unit = basis or "at%"
        reason = "its header gives the unit" if headed.basis else f"the spec's unit is {unit}"
        for name, position in (*headed.columns.items(), *headed.upper.items()):
            shown = "ppm" if name in headed.in_ppm else unit
            quantity = f"{kind} {name}" + (
                ", midway from its minimum" if headed.upper.get(name) == position else ""
            )
            self._claimed[position] = Column(
                self._table.header[position], Role.AMOUNT, reason, quantity, shown, True
            )
        return Amounts(
            headed.columns, basis, bool(headed.basis), whole, balance, headed.upper, headed.in_ppm
        )

    def _unknown_basis(self, title: str) -> UnknownBasis:
        return UnknownBasis(f'"{title}"', place=self._table.header_place(title))

    def _check_basis_may_be_assumed(
        self, shares: _ElementSet, title: str, is_balanced: bool, mentions_weight: bool
    ) -> None:
        """Raises `UnknownBasis` unless amounts without a unit can safely be taken as at%.

        They cannot if they have a balance or if a remark says wt%. While a spec is being drafted,
        they also cannot if the alloys have a base metal and the unit matters.
        """
        headed, names = shares.headed, list(shares.headed.columns)
        marked = Counter(names[column] for column in np.nonzero(shares.marks)[1].tolist())
        rows = (
            dict(zip(names, row, strict=True))
            for row in np.nan_to_num(shares.amounts).clip(0).tolist()
        )
        alloys = (
            [normalised(row) for row in rows if any(row.values())] if self._hints.may_guess else []
        )
        if is_balanced:
            balance = self._columns.balance or marked.most_common(1)[0][0]
            raise UnknownBasis(f"with {balance} as the balance, the amounts", balance)
        if mentions_weight or (headed.in_percent and not headed.is_plainly_named and "(" in title):
            raise self._unknown_basis(title)
        if (
            shares.is_complete
            and (base := base_metal(alloys))
            and any(map(_depends_on_basis, alloys))
        ):
            in_fractions = np.median(shares.totals()) < 2
            if not (
                in_fractions and np.median([alloy.get(base, 0) for alloy in alloys]) < _CONCENTRATED
            ):
                raise UnknownBasis(f"the amounts of these {base} alloys", base)

    def _whole_of(self, shares: _ElementSet, is_balanced: bool) -> float:
        """What a whole alloy adds up to in these columns: 100, 1, or 0 if that is unclear."""
        headed, sums = shares.headed, np.nan_to_num(shares.amounts).sum(axis=1)
        if not is_balanced:
            near_one = sums.any() and abs(np.median(sums[sums > 0]) - 1) < 0.2
            return 1 if (near_one or headed.in_fractions) and not headed.in_percent else 100
        if headed.in_fractions:
            return 1
        has_percent_signs = any(
            cell_text(cell).endswith("%")
            for position in headed.positions
            for cell in self._sample.column(position)
        )
        if (
            headed.in_percent
            or has_percent_signs
            or (self._whole != 1 and sums.max() > 1 + TARGET_SLACK / 100)
        ):
            return 100
        is_stated = self._whole == 1 or self._hints.may_guess or self._columns.elements
        return self._whole if is_stated else 0

    def _formulas(self, position: int, mentions_weight: bool) -> Formulas:
        """Adds the formula column at this position to `claimed`, and returns how to read it."""
        title = self._table.title(position)
        shown = parse_header(title).unit
        stated = "wt%" if _BY_WEIGHT.search(title) else shown if "%" in shown else ""
        in_fractions = "%" not in shown and (self._whole == 1 or "frac" in title.lower())
        self._claimed[position] = Column(
            title, Role.FORMULA, "it holds formulas", "", stated or self._basis, True
        )
        additions = tuple(self._additions(position, stated or self._basis))
        return Formulas(
            position, stated or self._basis, bool(stated), in_fractions, mentions_weight, additions
        )

    def _additions(self, formulas: int, basis: str) -> Iterator[Amounts]:
        """Yields how to read each column, such as `O (wt%)`, of an element that some formulas lack.

        `formulas` is the position of the column of formulas. The yielded columns are added to
        `claimed`.
        """
        alloys = [alloy for alloy in sampled_alloys(self._table, formulas) if alloy]
        taken = {name for alloy in alloys[:1] for name in alloy}.intersection(*alloys)
        for headed in headers.element_sets(self._free, self._certain):
            for name, position in headed.columns.items() if headed.is_plainly_named else ():
                single = headed.without({*headed.columns} - {name})
                is_wanted = name in self._certain or not self._hints.is_ours
                if (
                    name in taken
                    or single.is_measured
                    or not (is_wanted and (single.in_percent or single.in_ppm))
                ):
                    continue
                taken.add(name)
                its_basis = (
                    "at%"
                    if single.ppm_as_headed
                    else "wt%"
                    if single.in_ppm
                    else single.basis or basis
                )
                title, unit = self._table.header[position], "ppm" if single.in_ppm else its_basis
                if not its_basis:
                    raise self._unknown_basis(title)
                reason = "it is added to a formula that lacks it"
                self._claimed[position] = Column(
                    title, Role.AMOUNT, reason, f"target {name}", unit, True
                )
                yield Amounts(single.columns, its_basis, True, in_ppm=single.in_ppm)


def _depends_on_basis(alloy: dict[str, float]) -> bool:
    """Whether taking the amounts as wt%, and not at%, changes any by more than 6% of itself."""
    other = from_weights(alloy)
    return any(
        abs(other.get(name, 0) - amount) > _SAME_IN_BOTH_UNITS * amount
        for name, amount in alloy.items()
    )
