"""Where a table gives its alloys, and in what unit and with what balance."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from statistics import median

import numpy as np

from alloyloop.adapters.drafting.columns import texts
from alloyloop.adapters.drafting.family import base_metal
from alloyloop.adapters.spec_template import Draft, Setting
from alloyloop.adapters.tables.alloy_columns import (
    BALANCE_WORDS,
    FORMULA_HEADERS,
    MEASURED_SLACK,
    AlloyReader,
    is_trace,
)
from alloyloop.adapters.tables.cells import NumberReader, Table
from alloyloop.adapters.tables.element_columns import (
    ElementColumns,
    element_in,
    element_sets,
    is_lookalike,
    joined,
    mapped_set,
)
from alloyloop.adapters.tables.formula_columns import formula_columns, sampled_alloys
from alloyloop.adapters.tables.rows import TARGET_SLACK
from alloyloop.domain.alloys.composition import Composition, from_weights, normalised
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.sections import validated
from alloyloop.domain.text import Cell, cell_text, fold

_UNITS = '--unit wt% or --unit at% (for fractions, "mass fraction" or "atomic fraction")'
_SAMPLED = 2000
_MAX_LOOKALIKES = 3
_SAME_IN_BOTH_UNITS = 0.06
"""Where no amount changes by more than this share of itself, as in Invar, the unit is not asked."""
_CONCENTRATED = 70
"""Fractions with less of their main element, in percent, are a multi-principal alloy's."""
_NEARLY_WHOLE = 5
"""A base metal's column that is off by no more than these percent was rounded, or is a minimum."""


@dataclass
class Alloys:
    by_row: dict[int, Composition] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    unit: str | None = None
    """As the lab's files are to be read; None for formulas that speak for themselves."""
    balance: str | None = None
    unit_remark: str = ""
    settings: list[Setting] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)
    """By header, why it is not read as part of the alloy."""
    used: set[int] = field(default_factory=set)
    bad: BadRows = field(default_factory=BadRows)


@dataclass
class _Shares:
    """A set of element columns, and its numbers: (rows, elements), with 0 for a blank."""

    columns: ElementColumns
    amounts: Floats
    marked: list[str]
    """The element of each cell that says `bal`."""

    def whole(self, without: Collection[str] = (), slack: float = TARGET_SLACK) -> float:
        """The share of the filled rows that add up to 100, or to 1."""
        totals = self.amounts[:, [name not in without for name in self.columns.own]].sum(axis=1)
        totals = totals[self.amounts.any(axis=1)]
        shares = (np.abs(totals * scale - 100) <= slack + 1e-6 for scale in (1, 100))
        return max(float(one.mean()) for one in shares) if len(totals) else 0.0

    @property
    def complete(self) -> bool:
        return self.whole() >= 0.5 or 2 * len(self.marked) >= self.amounts.any(axis=1).sum() > 0

    def without(self, names: Collection[str]) -> "_Shares":
        own = {name: c for name, c in self.columns.own.items() if name not in names}
        kept = self.amounts[:, [name in own for name in self.columns.own]]
        return _Shares(replace(self.columns, own=own), kept, self.marked)


def find_alloys(table: Table, free: Mapping[int, str], draft: Draft) -> Alloys:
    """Element columns that add up come first, then those that a stated balance completes, and
    then formulas."""
    found = Alloys(unit=draft.unit, balance=draft.balance)
    sets = _element_sets(table, free, draft, found)
    targets = [one for one in sets if not one.columns.measured]
    shares = max(targets, key=lambda one: _rank(one, draft), default=None)
    taken = {c for one in sets for c in one.columns.columns}
    formula = _formula_column(table, {c: t for c, t in free.items() if c not in taken}, found)
    if not (shares or formula is not None):
        shares = max(sets, key=lambda one: _rank(one, draft), default=None)
    if shares and not shares.complete:
        shares = _completed(table, shares, formula, draft, found)
    if shares:
        _name_columns(table, shares, sets, found)
    elif formula is not None:
        _name_formulas(table, formula, bool(targets), found)
    else:
        raise Refusal(
            f"{table.name}: no column holds formulas such as Al0.5CoCrFeNi or Ti-6Al-4V, and none "
            f"is headed with an element. Its headers are {', '.join(table.header[:12])}."
        )
    for one in sets:
        if one.columns.measured and one is not shares and not _is_analysis(one, found):
            titles = (table.header[column] for column in one.columns.columns)
            found.ignored |= dict.fromkeys(titles, "no whole analysis")
    _read(table, free, shares, found)
    return found


def _element_sets(
    table: Table, free: Mapping[int, str], draft: Draft, found: Alloys
) -> list[_Shares]:
    """Without the columns that only look like elements."""
    headed = {c: match for c, title in free.items() if (match := element_in(title, SYMBOLS))}
    proper = {match for c, match in headed.items() if match[0] in free[c]}
    # Beside Y, y is a position.
    twins = {c for c, match in headed.items() if match in proper and match[0] not in free[c]}
    lookalikes, sets = set(twins), []
    for columns in joined(element_sets({c: free[c] for c in headed if c not in twins}, SYMBOLS)):
        every = _shares(table, columns)
        one = every.without(_lookalikes(table, every, draft))
        one.columns.words = _words(table, one.columns) or columns.words
        enough = len(one.columns.own) > 1 or (one.columns.own and (draft.balance or draft.elements))
        several = len(one.columns.own) > 2 and draft.balance and one.amounts.sum(axis=1).max() < 100
        if enough and (columns.plainly_named or one.complete or several):
            lookalikes |= {*columns.own.values()} - {*one.columns.own.values()}
            sets.append(one)
        elif columns.plainly_named:
            lookalikes |= {*columns.own.values()}
    found.ignored |= {free[column]: "no element" for column in sorted(lookalikes)}
    return sets


def _words(table: Table, columns: ElementColumns) -> tuple[str, ...]:
    """What the headers say, now that a look-alike's no longer counts."""
    sets = joined(element_sets({c: table.header[c] for c in columns.columns}, SYMBOLS))
    return sets[0].words if sets else ()


def _shares(table: Table, columns: ElementColumns) -> _Shares:
    """A cell that cannot be read is NaN."""
    reader, marked = NumberReader(table, columns.columns, None), []

    def amount(name: str, cell: Cell) -> float:
        if cell_text(cell).lower() in BALANCE_WORDS:
            marked.append(name)
            return 0
        try:
            return 0 if is_trace(cell_text(cell)) else reader.with_spread(cell, "%")[0] or 0
        except Refusal:
            return np.nan

    def midpoint(name: str, cells: list[Cell]) -> float:
        low = amount(name, cells[columns.own[name]])
        high = amount(name, cells[columns.upper[name]]) if name in columns.upper else 0
        return (low + high) / 2 if high else low

    rows = table.rows[:: len(table.rows) // _SAMPLED + 1]
    amounts = np.array([[midpoint(name, cells) for name in columns.own] for _, cells in rows])
    return _Shares(columns, amounts, marked)


def _lookalikes(table: Table, shares: _Shares, draft: Draft) -> set[str]:
    """By their values, by what adds up without them, and else by their headers."""
    own, amounts = shares.columns.own, shares.amounts
    named = {*draft.elements, draft.balance, *shares.marked}
    odd = ~((amounts >= 0) & (amounts <= 100 + MEASURED_SLACK))
    wild = 2 * odd.sum(axis=0) > (amounts != 0).sum(axis=0)
    huge = (np.nan_to_num(amounts) > 100 + MEASURED_SLACK).mean(axis=0) > 0.1
    found = {name for name, out in zip(own, wild | huge, strict=True) if out} - named
    shares.amounts = np.nan_to_num(amounts)
    titles = {name: table.header[c] for name, c in own.items() if name not in found | named}
    likely = {name for name, title in titles.items() if is_lookalike(title, name)}
    block = {*shares.columns.columns} - {own[name] for name in found | likely}
    apart = {name for name in titles if not {own[name] - 1, own[name] + 1} & block}
    letters = {n for n, title in titles.items() if len(n) == 1 or n not in title}
    largest = dict(zip(own, shares.amounts.max(axis=0), strict=True))
    if titles.get("Re") == "RE" and any(not title.isupper() for title in titles.values()):
        found.add("Re")  # Rare earths, not rhenium.
    suspects = [
        n for n in titles if largest[n] and (draft.elements or n in likely | apart | letters)
    ]
    if not shares.marked and draft.balance in (None, *own):
        sizes = range(_MAX_LOOKALIKES + 1 if shares.whole(found) < 0.5 else 1)
        groups = (group for size in sizes for group in combinations(suspects, size))
        best = max(groups, key=lambda group: round(shares.whole(found | {*group}), 1))
        if shares.whole(without := found | {*best}) >= 0.5:
            exact = shares.whole(without, 0.05)
            return without | {n for n in likely if shares.whole(without | {n}, 0.05) > exact}
    # No total can tell. Arsenic among a steel's other traces is arsenic.
    traces = {name for name in likely - apart if largest[name] < 0.1}
    strays = {name for name in apart & letters if largest[name] > 1 and len(own) - len(apart) > 1}
    return found | (likely - traces) | strays


def _rank(shares: _Shares, draft: Draft) -> tuple[bool, ...]:
    columns = shares.columns
    aimed = any(word.startswith(("targ", "nominal")) for word in columns.words)
    in_unit = columns.unit == (draft.space_unit or "at%")
    return shares.complete, columns.plainly_named, aimed, in_unit, bool(columns.unit)


def _formula_column(table: Table, free: Mapping[int, str], found: Alloys) -> int | None:
    usual = [c for c, title in free.items() if fold(title) in map(fold, FORMULA_HEADERS[:3])]
    others = [c for c, title in free.items() if title and title not in found.ignored]
    return next(iter(formula_columns(table, dict.fromkeys([*usual, *others])) or usual), None)


def _completed(
    table: Table, shares: _Shares, formula: int | None, draft: Draft, found: Alloys
) -> _Shares | None:
    """Columns that do not add up, with their balance; None if formulas are to be read instead."""
    own = shares.columns.own
    unlisted = [name for name in draft.elements if name not in own]
    if formula is not None and not (found.balance or len(unlisted) == 1):
        base = base_metal([alloy for alloy in sampled_alloys(table, formula) if alloy])
        if not (base and base not in own and draft.unit):
            return None
        found.balance = base
    largest = list(own)[int(shares.amounts.mean(axis=0).argmax())]
    rounded = shares.whole(slack=_NEARLY_WHOLE) >= 0.5
    usual = unlisted[0] if len(unlisted) == 1 else largest if rounded else None
    if not (balance := found.balance or usual):
        total = median([*filter(None, shares.amounts.sum(axis=1))] or [0])
        unit = "" if found.unit or shares.columns.unit else f", and give {_UNITS}"
        raise Refusal(
            f"{table.name}: its element columns ({', '.join(own)}) add up to about {total:.3g}, "
            "not 100. Molar ratios need a column of formulas beside them. "
            f"If another element is the balance, name it, as in --balance Fe{unit}."
        )
    found.balance = balance
    if balance in own and np.mean(shares.amounts[:, [*own].index(balance)] > 0) > 0.5:
        for column in (own[balance], shares.columns.upper.get(balance, own[balance])):
            found.ignored[table.header[column]] = "the rows do not add up with it"
        return shares.without([balance])
    return shares


def _name_columns(table: Table, shares: _Shares, sets: list[_Shares], found: Alloys) -> None:
    columns = shares.columns
    if shares.marked and not found.balance:
        found.balance = Counter(shares.marked).most_common(1)[0][0]
    in_percent = bool(found.unit and "%" in found.unit) and not shares.whole()
    found.unit = found.unit or columns.unit
    if not found.unit and (found.balance or "%" in table.remarks):
        raise _which_unit(table, found.balance)
    others = [one for one in sets if one is not shares and not one.columns.measured]
    dilute = in_percent and float(shares.amounts.sum(axis=1).max()) <= 1 + TARGET_SLACK / 100
    dilute &= not (columns.in_percent or columns.in_fractions)
    if columns.measured or not (others or dilute or not columns.plainly_named):
        return
    template = _template(table, columns)
    header = {c: title for c, title in enumerate(table.header) if title not in found.ignored}
    if (mapped := mapped_set(template, header, SYMBOLS)) and mapped.own == columns.own:
        rivals = ", ".join(_template(table, one.columns) for one in others)
        remark = f"GUESS: these are the target composition, not {rivals}" * bool(rivals)
        remark = remark or 'in percent, as --unit says; else unit = "mass fraction"' * dilute
        found.settings.append(Setting("elements", template, remark))
    else:
        titles = (table.header[column] for one in others for column in one.columns.columns)
        found.ignored |= dict.fromkeys(titles, "a second composition")


def _template(table: Table, columns: ElementColumns) -> str:
    element, column = max(columns.own.items(), key=lambda pair: len(pair[0]))
    return re.sub(rf"(?i)(?<![a-z]){element}(?![a-z])", "{element}", table.header[column], count=1)


def _name_formulas(table: Table, column: int, beside_columns: bool, found: Alloys) -> None:
    title, cells = table.header[column], list(texts(table, column).values())
    remark = "GUESS: the element columns do not add up, so the formulas are read" * beside_columns
    found.settings.append(Setting("formula", title, remark))
    by_weight = re.compile(r"(?i)(?<![a-z])(wt|weight|mass)(?![a-z])")
    if by_weight.search(title) or 2 * len([*filter(by_weight.search, cells)]) > len(cells):
        found.unit = found.unit or "wt%"


def _is_analysis(shares: _Shares, found: Alloys) -> bool:
    balanced = shares.marked or (found.balance and len(shares.columns.own) > 1)
    return bool(balanced or not shares.amounts.any() or shares.whole(slack=MEASURED_SLACK) >= 0.5)


def _read(table: Table, free: Mapping[int, str], shares: _Shares | None, found: Alloys) -> None:
    """As `import` will."""
    own = list(shares.columns.own) if shares else []
    elements = [*dict.fromkeys(filter(None, [found.balance, *own]))] if own else SYMBOLS
    guessed = bool(shares) and not found.unit
    found.unit = "at%" if guessed else found.unit
    found.by_row, found.bad, found.used = _rows(table, free, elements, found)
    if not (shares or found.unit) and 2 * len(found.bad.faults) > len(found.by_row):
        by_weight = _rows(table, free, elements, replace(found, unit="wt%"))[0]
        if len(by_weight) > 1.5 * len(found.by_row):
            raise _which_unit(table, base_metal(list(by_weight.values())))
    if not found.by_row:
        found.bad.check()
        raise Refusal(f"{table.name}: no row under its header gives an alloy.")
    alloys = list(found.by_row.values())
    if shares and guessed and (base := base_metal(alloys)) and any(map(_depends_on_unit, alloys)):
        in_fractions = np.median(shares.amounts.sum(axis=1)) < 2
        if not (in_fractions and median(one.get(base, 0) for one in alloys) < _CONCENTRATED):
            raise _which_unit(table, base)
    found.unit_remark = "GUESS: the table does not say; if by weight, draft again with --unit wt%"
    found.unit_remark *= guessed
    present = dict.fromkeys(name for alloy in alloys for name in alloy)
    found.order = list(dict.fromkeys([*(elements if own else ()), *present]))


def _rows(
    table: Table, free: Mapping[int, str], elements: Collection[str], found: Alloys
) -> tuple[dict[int, Composition], BadRows, set[int]]:
    keys = {"unit": found.unit, "balance": found.balance, "ignore": list(found.ignored)}
    columns = validated(Columns, keys | {one.key: one.value for one in found.settings})
    reader = AlloyReader(table, dict(free), columns, elements, TARGET_SLACK)
    alloys, bad = {}, BadRows({(table.sheet, n): fault for n, fault in table.faults.items()})
    for number, cells in table.rows:
        try:
            if target := reader.target(number, cells):
                alloys[number] = target.composition
            elif (one := reader.measured) and (
                amounts := reader.amounts(one, number, cells, MEASURED_SLACK)
            ):
                alloys[number] = (from_weights if reader.unit(one) == "wt%" else normalised)(
                    amounts
                )
        except Refusal as refusal:
            bad.note(table.sheet, number, refusal)
    used = {column for one in reader.sets for column in one.columns}
    return alloys, bad, used | ({reader.formula} if reader.formula is not None else set())


def _depends_on_unit(alloy: Composition) -> bool:
    other = from_weights(alloy)
    return any(abs(other.get(n, 0) - x) > _SAME_IN_BOTH_UNITS * x for n, x in alloy.items())


def _which_unit(table: Table, base: str | None) -> Refusal:
    usual = f" Tables of {base} alloys are mostly in wt%." * bool(base)
    return Refusal(
        f"{table.name}: its amounts do not say whether they are by weight or by atom.{usual} "
        f"Give {_UNITS}."
    )
