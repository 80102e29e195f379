"""The unit and the balance with which a table's alloys are read, and the settings that say so."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import median

from alloyloop.adapters.spec_template import Draft, DraftKey
from alloyloop.adapters.tables.amounts import BALANCE_WORDS, amount_matrix
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.element_columns import ElementColumns, element_sets
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.infer_alloys import UnknownBasis
from alloyloop.adapters.tables.missing_parts import UnlistedPart
from alloyloop.adapters.tables.schema import Amounts, Role, Schema
from alloyloop.adapters.tables.typed import TypedTable, read
from alloyloop.advice import Place, Remedy
from alloyloop.domain.alloys.composition import Composition, base_metal
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.grades import Grade, find_grade
from alloyloop.domain.quantities.numbers import NOTHING, NumberReader
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.spec.lab import Columns
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.spec.sections import validated
from alloyloop.domain.text import cell_text

_UNITS = '--unit wt% or --unit at% (for fractions, "mass fraction" or "atomic fraction")'
_LONGEST_WORD, _FEW_ROWS = 12, 8
_BY_WEIGHT = re.compile(r"(?i)(?<![a-z])(wt|weight|mass)(?![a-z])")


@dataclass
class TableAlloys:
    """The alloys that were read from a table, with the reading that gave them."""

    typed: TypedTable
    draft: Draft
    """The draft, with the unit and the balance that the table was read with."""
    by_row: dict[int, Composition]
    """The alloy of each row that could be read, by the row's number."""

    @property
    def shares(self) -> Amounts | None:
        """The element columns that give the alloys, or None if a column of formulas gives them."""
        schema = self.typed.schema
        return None if schema.formulas else next(iter(schema.targets), schema.analysis)

    @property
    def are_mostly_read(self) -> bool:
        """Whether some rows gave an alloy, and at least as many as had a fault."""
        return len(self.by_row) >= max(len(self.typed.faults.by_row), 1)

    @cached_property
    def grades(self) -> dict[str, Grade]:
        """Each known grade that an alloy was read from, by the text that names it in the table."""
        formulas, by_name = self.typed.schema.formulas, {}
        for number, cells in self.typed.table.rows:
            if formulas and number in self.by_row:
                name = cell_text(cells[formulas.column])
                if (named := find_grade(name)) and named[0].composition == self.by_row[number]:
                    by_name[name] = named[0]
        return by_name

    @property
    def unit(self) -> str | None:
        """The unit of amounts for the draft, like "wt%"; None for formulas that need no unit."""
        if self.draft.unit or self.shares:
            return self.draft.unit or (self.shares and self.shares.basis) or "at%"
        formulas = self.typed.schema.formulas
        cells = list(map(cell_text, self.typed.table.column(formulas.column))) if formulas else []
        cells = [grade.formula if (grade := self.grades.get(cell)) else cell for cell in cells]
        by_weight = 2 * len([*filter(_BY_WEIGHT.search, cells)]) > len([*filter(None, cells)])
        return "wt%" if by_weight or (formulas and formulas.basis == "wt%") else None

    @property
    def elements(self) -> list[str]:
        """The table's elements in order: the balance, those with a column, and then any others."""
        headed = [*filter(None, [self.draft.balance]), *self.shares.columns] if self.shares else []
        present = (name for alloy in self.by_row.values() for name in alloy)
        return list(dict.fromkeys([*headed, *present]))


def find_alloys(table: Table, draft: Draft, objectives: tuple[Property, ...]) -> TableAlloys:
    """Each row's alloy, read with the draft's options and any balance element that is implied.

    If most rows give no alloy and `--unit` or `--balance` would help, a refusal names that option.
    """
    try:
        alloys = _read(table, draft, objectives)
    except UnknownBasis as unknown:
        raise _which_unit(table, unknown.base) from None
    except UnlistedPart as part:
        remedy = Remedy(f'To leave it out of the alloy, name "{part.header}" with --ignore.')
        raise Refusal(part.cause, remedy, place=Place(table.name)) from None
    if not draft.balance and (balance := _implied_balance(alloys)):
        balanced = find_alloys(table, replace(draft, balance=balance), objectives)
        if balanced.shares and balanced.are_mostly_read:
            return balanced
    if not alloys.are_mostly_read:
        _refuse_what_an_option_settles(alloys, objectives)
    if not alloys.by_row:
        faults = {(table.sheet, number): fault for number, fault in table.faults.items()}
        for row, causes in alloys.typed.faults.by_row.items():
            faults[table.sheet, table.rows[row][0]] = next(iter(causes.values()))
        BadRows(faults).check()
        raise Refusal("no row under its header gives an alloy.", place=Place(table.name))
    return alloys


def gives_alloys(table: Table, draft: Draft) -> bool:
    """Whether a table has formulas or element columns that state each row's target alloy."""
    columns = validated(Columns, {"unit": draft.unit or "wt%", "ignore": draft.ignore})
    return infer_schema(table, Hints(columns, may_guess=True)).gives_targets


def words_for_none(table: Table) -> list[str]:
    """The words that most rows have in some element column, which are taken to mean zero."""
    sets = element_sets(dict(enumerate(table.header)), ())
    columns = [
        n for element_set in sets if element_set.is_plainly_named for n in element_set.positions
    ]
    columns = [n for n in columns if any(map(NumberReader().value, {*table.column(n)}))]
    counts = Counter(
        cell
        for _, cells in table.rows
        for cell in {cells[n] for n in columns}
        if isinstance(cell, str) and cell.lower() not in NOTHING | BALANCE_WORDS
        if len(cell) <= _LONGEST_WORD and not re.search(r"\d|^tr", cell.lower())
    )
    many = max(len(table.rows) / 2, _FEW_ROWS)
    return sorted(word for word, count in counts.items() if count > many)


def column_settings(
    alloys: TableAlloys, taken: Collection[int]
) -> tuple[list[DraftKey], dict[int, str]]:
    """Returns the [columns] lines that make `import` read the same alloys, and columns to ignore.

    The second item says, by position, why a column that is headed like an element must be ignored.
    `taken` has the positions of the columns that have another role.
    """
    table, schema, shares = alloys.typed.table, alloys.typed.schema, alloys.shares
    free = {
        position: title
        for position, title in enumerate(table.header)
        if position not in taken and schema.columns[position].role != Role.PROPERTY
    }
    sets, read_as_amounts = element_sets(free, alloys.elements), set(free) - set(schema.kept)
    unread = {
        n for element_set in sets if element_set.is_plainly_named for n in element_set.positions
    } - read_as_amounts
    ignored = dict.fromkeys(sorted(unread), "not read as part of the alloy")
    if schema.formulas:
        remark = "GUESS: the element columns do not add up, so the formulas are read"
        title = table.title(schema.formulas.column)
        return [DraftKey("formula", title, remark if len(unread) > 1 else "")], ignored
    read_sets = [
        element_set
        for element_set in sets
        if shares and {*shares.columns.values()} <= {*element_set.positions}
    ]
    rivals = [element_set for element_set in sets if _is_rival(element_set, read_as_amounts)]
    in_percent = (
        shares
        and shares.whole == 100
        and not any(element_set.in_percent for element_set in read_sets)
    )
    dilute = in_percent and alloys.draft.balance and _is_below_one(alloys)
    if not (read_sets and schema.targets) or (
        read_sets[0].is_plainly_named and not (rivals or dilute)
    ):
        return [], ignored
    others = ", ".join(element_set.template(table.header) for element_set in rivals)
    remark = 'in percent, as --unit says; else unit = "mass fraction"' if dilute else ""
    remark = f"GUESS: these are the target composition, not {others}" if others else remark
    unused = set(read_sets[0].positions) - read_as_amounts
    ignored = dict.fromkeys(sorted(unused), "not read as part of the alloy")
    return [DraftKey("elements", read_sets[0].template(table.header), remark)], ignored


def _is_rival(element_set: ElementColumns, read_as_amounts: set[int]) -> bool:
    """Whether a set of element columns was not read, but could be taken for the target alloy."""
    return (
        len(element_set.columns) > 1
        and not element_set.is_measured
        and read_as_amounts.isdisjoint(element_set.positions)
    )


def _is_below_one(alloys: TableAlloys) -> bool:
    """Whether the amounts other than the largest add up to less than 1.02 in every row.

    They could then be fractions as well as percentages.
    """
    return all(
        sum(row.values()) - max(row.values(), default=0) < 1.02 for row in alloys.typed.amounts
    )


def _read(table: Table, draft: Draft, objectives: tuple[Property, ...]) -> TableAlloys:
    """The table's alloys, read with exactly the draft's unit, balance and ignored columns."""
    stated = {"unit": draft.unit, "balance": draft.balance, "ignore": draft.ignore}
    columns = validated(Columns, stated)
    hints = Hints(columns, tuple(draft.elements), properties=objectives, may_guess=True)
    schema = infer_schema(table, hints)
    if not (schema.gives_targets or schema.analysis):
        raise Refusal(
            "no column holds formulas such as Al0.5CoCrFeNi or Ti-6Al-4V, or known "
            "grades such as 316L, and no columns hold amounts of elements. If some do, and a base "
            "metal is the rest, name it, as in --balance Fe. If all rows are of one alloy, name "
            "it, as in --alloy IN718. In place of an unknown grade, write its composition, as in "
            f'"Fe-17Cr-12Ni wt%". Its headers are {", ".join(table.header[:12])}.',
            place=Place(table.name),
        )
    typed = read(table, replace(schema, properties=(), deviations=()))
    typed.schema = schema
    alloys = {
        number: target.composition if (target := typed.targets[row]) else typed.as_made(row)
        for row, (number, _) in enumerate(table.rows)
        if row not in typed.faults.by_row
    }
    return TableAlloys(typed, draft, {number: alloy for number, alloy in alloys.items() if alloy})


def _implied_balance(alloys: TableAlloys) -> str | None:
    """The balance that the table implies without naming it, or None.

    This is the one element of `--elements` that has no column, or else the base metal that only the
    formulas name.
    """
    draft, shares, table = alloys.draft, alloys.shares, alloys.typed.table
    if shares:
        unlisted = [name for name in draft.elements if name not in shares.columns]
        return unlisted[0] if len(unlisted) == 1 and not alloys.are_mostly_read else None
    # The formulas beside element columns are often in at%, whatever the columns are in.
    base = base_metal(list(alloys.by_row.values())) if draft.unit else None
    sets = element_sets(dict(enumerate(table.header)), ())
    lacks_it = any(
        len(element_set.columns) > 1 and base not in element_set.columns for element_set in sets
    )
    return base if lacks_it else None


def _refuse_what_an_option_settles(alloys: TableAlloys, objectives: tuple[Property, ...]) -> None:
    """Refuses a table that mostly could not be read, if `--unit` or `--balance` would help."""
    draft, table, schema = alloys.draft, alloys.typed.table, alloys.typed.schema
    if alloys.shares:
        _check_adds_up(table, schema, alloys.shares, draft)
    elif not draft.unit:
        with suppress(UnknownBasis):
            by_weight = _read(table, replace(draft, unit="wt%"), objectives).by_row
            if len(by_weight) > 1.5 * len(alloys.by_row):
                raise _which_unit(table, base_metal(list(by_weight.values())))


def _check_adds_up(table: Table, schema: Schema, shares: Amounts, draft: Draft) -> None:
    """Refuses element columns that do not add up to a whole, and names the options that help.

    A stated amount is never replaced to make the alloys add up, unless the user says so.
    """
    amounts = amount_matrix(table, shares, NumberReader(schema.decimal))[0]
    rows = [row for row in amounts.tolist() if sum(row) > 0]
    total = median(map(sum, rows)) if rows else shares.whole
    if abs(total - shares.whole) < shares.whole / 100:
        return
    cause = (
        f"its element columns ({', '.join(shares.columns)}) add up to about "
        f"{total:.3g}, not {shares.whole:g}."
    )
    unit = "" if shares.basis else f", and give {_UNITS}"
    stated = {name: [row[n] for row in rows if row[n]] for n, name in enumerate(shares.columns)}
    bases = [
        name for name, values in stated.items() if values and median(values) > shares.whole / 2
    ]
    base = max(bases, key=lambda name: len(stated[name]), default="Fe")
    if bases and 2 * len(stated[base]) > len(rows) and draft.balance in (None, base):
        title = table.header[shares.columns[base]]
        raise Refusal(
            f"{cause} If an element is missing, add its column. If {base} is simply the rest, "
            f'give --balance {base} and name "{title}" with --ignore{unit}.',
            place=Place(table.name),
        )
    if not draft.balance:
        raise Refusal(
            f"{cause} Molar ratios need a column of formulas beside them. If one element is the "
            f"balance, name it, as in --balance {base}{unit}.",
            place=Place(table.name),
        )


def _which_unit(table: Table, base: str | None) -> Refusal:
    """The refusal that asks whether a table's amounts are by weight or by atom."""
    usual = f" Tables of {base} alloys are mostly in wt%." if base else ""
    return Refusal(
        f"its amounts do not say whether they are by weight or by atom.{usual} Give {_UNITS}.",
        place=Place(table.name),
    )
