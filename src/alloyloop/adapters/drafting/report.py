"""How a drafted spec reads its own table, for the person who checks the draft."""

from collections import defaultdict
from collections.abc import Mapping
from typing import TypedDict

from alloyloop.adapters.drafting.roles import ColumnDecision, ColumnUse
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.preview import read_as
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text

_MAX_CAUSES, _EXAMPLES = 3, 4


class DraftColumn(TypedDict):
    """How a drafted spec reads one column of its table, and why."""

    header: str
    """The column's header, as the table has it."""
    read_as: str
    """What the column is read as, in words: an amount, a property, a treatment and so on."""
    why: str
    """The reason for that reading, in words."""
    examples: list[str]
    """Up to four of the column's different values, each cut to 30 characters."""
    doubtful: bool
    """Whether the reading is a guess that `process`, `condition` or `ignore` would settle."""


class DraftReport(TypedDict):
    """How a drafted spec reads the table that it was drafted from."""

    columns: list[DraftColumn]
    """How each column is read, in the table's order."""
    rows: int
    """The number of rows under the header that are not empty."""
    recorded: int
    """The number of rows that `import` would record."""
    counted: dict[str, int]
    """By objective, the number of recorded rows that give a value for the models to learn from."""
    unreadable: int
    """The number of rows that `import` would refuse."""
    blank_words: list[str]
    """The words that are read as an empty cell, and so as none of an element."""
    causes: list[str]
    """Up to three causes for which rows cannot be read."""


def report_on(table: Table, spec: Spec, decisions: Mapping[int, ColumnDecision]) -> DraftReport:
    """The report on how `spec` reads `table`. `decisions` are the draft's, by column position.

    It imports the table into an empty ledger, so that it says exactly what `import` will do.
    """
    bad = BadRows()
    schema, rows = read_results(table, spec, bad=bad)
    merged = merge(spec, Ledger(), rows, Source(table.name, sheet=table.sheet), bad=bad)
    recorded = merged.matched.keys() - {number for _, number in bad.faults}
    counted = defaultdict(set)
    for row in (row for row in rows if row.number in recorded):
        for value in row.values:
            counted[value.property].add(row.number)
    fixed = {
        variable.name: variable.fixed for variable in spec.process if variable.fixed is not None
    }
    columns: list[DraftColumn] = []
    for position, column in enumerate(schema.columns):
        decision, meaning = decisions.get(position), read_as(column)
        if column.is_read and column.quantity in fixed:
            meaning += f", held at {cell_text(fixed[column.quantity])}"
        elif decision and decision.use == ColumnUse.SEPARATE:
            meaning = "kept; it tells samples apart"
        elif decision and decision.use == ColumnUse.CONDITION:
            goals = {
                objective.where[column.header]
                for objective in spec.objectives
                if column.header in objective.where
            }
            meaning = f"test condition; the goal is at {' or '.join(sorted(map(cell_text, goals)))}"
        why, doubtful = (decision.why, decision.is_doubtful) if decision else (column.reason, False)
        cells = dict.fromkeys(cell_text(row[position]) for _, row in table.rows[:500])
        examples = [cell[:30] for cell in cells if cell][:_EXAMPLES]
        columns.append(
            DraftColumn(
                header=column.header, read_as=meaning, why=why, examples=examples, doubtful=doubtful
            )
        )
    return DraftReport(
        columns=columns,
        rows=sum(any(cell != "" for cell in cells) for _, cells in table.rows) + len(table.faults),
        recorded=len(recorded),
        counted={objective.name: len(counted[objective.name]) for objective in spec.objectives},
        unreadable=len(bad.faults),
        blank_words=list(spec.columns.blank),
        causes=bad.causes()[:_MAX_CAUSES],
    )
