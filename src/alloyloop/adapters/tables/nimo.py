"""NIMO's two files. Both hold numbers only, and NIMO maximises every objective.

candidates.csv has a row for each candidate: its descriptors, then the objectives, blank until all
are measured. proposals.csv has `actions`, a candidate's position, and its descriptors.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from alloyloop.adapters.tables.cells import Table
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Candidate, percent_in
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.quantities.numbers import NumberReader, decimal_mark, is_blank
from alloyloop.domain.record.facts import NIMO, Move, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.record.reasons import SampleReasons
from alloyloop.domain.record.states import SampleStatus, Stage
from alloyloop.domain.results.merge import Merge
from alloyloop.domain.results.rows import Row
from alloyloop.domain.space.candidates import Candidates, inapplicable_settings
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Goal
from alloyloop.domain.text import Cell, fold
from alloyloop.domain.views.amounts import amount_headers

NimoFile = tuple[list[str], list[dict[str, Any]]]
"""A file's header, and its rows by header."""


def candidates_file(spec: Spec, space: DesignSpace, ledger: Ledger) -> NimoFile:
    """The header and rows of NIMO's candidates.csv, with the results that are known.

    NIMO maximises. So a minimised objective goes out negated as `minus_NAME`, and one with a target
    as `minus_distance_NAME`.
    """
    listed, results = _listed(spec, space, ledger)
    rows, names = _descriptors(spec, listed), _merit_names(spec)
    for row, key in zip(rows, listed.keys.tolist(), strict=True):
        if key in results:
            row |= dict(zip(names, results[key], strict=True))
    return [*_header(spec), *names], rows


def proposals_file(spec: Spec, space: DesignSpace, ledger: Ledger) -> NimoFile:
    """The header and rows of NIMO's proposals.csv, for the samples that are awaited.

    `actions` is each one's row in the candidates.csv of the same moment.
    """
    listed = _listed(spec, space, ledger)[0]
    waiting = [
        record
        for record in ledger.pending(spec)
        if not (spec.approval and record.stage == Stage.PROPOSED)
    ]
    awaited = Candidates.of(
        spec, [Candidate(record.sample.composition, record.treatment) for record in waiting]
    )
    row_of_key = {key: row for row, key in enumerate(listed.keys.tolist())}
    pairs = zip(awaited.keys.tolist(), _descriptors(spec, awaited), strict=True)
    return ["actions", *_header(spec)], [{"actions": row_of_key[key]} | row for key, row in pairs]


def adopted_proposals(spec: Spec, ledger: Ledger, rows: list[Row]) -> Merge:
    """The facts to record so that NIMO's proposals, `rows`, become a new batch sent to the lab.

    The new samples are also added to `ledger`. An alloy that `ledger` has is not added again.
    """
    batch, adopted = ledger.last_batch + 1, Merge()
    ids, reasons = ledger.new_ids(spec, batch), SampleReasons(method="proposed by NIMO")
    for row in rows:
        if not row.composition:
            raise Refusal("it gives no composition.", place=Place("NIMO's proposals", row.number))
        alloy = Candidate(row.composition, row.treatment)
        if not ledger.like(alloy):
            sample = Sample(
                next(ids), batch, alloy.composition, alloy.treatment, spec.awaited, reasons
            )
            ledger.add([sample])
            adopted.facts += [sample, Move(sample.id, Stage.SENT, NIMO)]
        adopted.matched[row.number] = ledger.like(alloy)[0].id
    return adopted


def in_our_terms(table: Table, spec: Spec) -> Table:
    """A NIMO table with category codes turned into names, and `minus_NAME` columns negated back."""
    positions, names = (
        {fold(title): index for index, title in enumerate(table.header)},
        _merit_names(spec),
    )
    proposed = positions.get("actions") == 0
    expected = {*map(fold, [*_header(spec), *(["actions"] if proposed else names)])}
    if not expected <= positions.keys():
        return table
    header = [*table.header]
    changed: dict[int, list[Cell]] = {}
    is_export = expected == positions.keys() and (
        proposed or "" in table.column(positions[fold(names[-1])])
    )
    for variable in (variable for variable in spec.process if not variable.numeric):
        levels = dict(zip(_codes(variable), variable.levels, strict=True))
        position = positions[fold(variable.name)]
        cells = table.column(position)
        codes = [_number(cell) for cell in cells]
        # A lab's own table could count its categories from 1.
        if proposed or 0 in codes or (is_export and variable.fixed is not None):
            pairs = zip(codes, cells, strict=True)
            changed[position] = [
                cell if code is None else levels.get(code, cell) for code, cell in pairs
            ]
    for name, objective in zip(() if proposed else names, spec.objectives, strict=False):
        given = {fold(objective.name), fold(objective.column or objective.name)} & positions.keys()
        if objective.goal == Goal.MINIMIZE and not (objective.computed or given):
            header[position := positions[fold(name)]] = objective.name
            changed[position] = [*_negated(table, position, spec)]
    rows = [(number, [*cells]) for number, cells in table.rows] if changed else table.rows
    for position, column in changed.items():
        for (_, cells), cell in zip(rows, column, strict=True):
            cells[position] = cell
    return replace(table, header=header, rows=rows, has_means=is_export)


def _negated(table: Table, column: int, spec: Spec) -> Iterator[Cell]:
    """Yields the negative of each number in a column, and a blank for a blank."""
    numbers = NumberReader(
        spec.columns.decimal
        or decimal_mark([{cell for _, cells in table.rows for cell in cells}], (), False)
    )
    for row, cells in table.rows:
        with at(table.place(row, column)):
            number = numbers.number(cells[column])
        yield "" if number is None else 0 - number.value


def _number(cell: Cell) -> float | None:
    """The cell as a float, or None if it is blank or no number."""
    with suppress(ValueError):
        return None if is_blank(cell) else float(cell)
    return None


def _codes(variable: Variable) -> list[float]:
    """The numeric code of each level of a categorical variable: its position, from 0.

    If the levels' names are all numbers, those numbers are the codes, or else "1" would be 0.
    """
    numbers = [_number(level) for level in variable.levels]
    known = [number for number in numbers if number is not None]
    return known if len({*known}) == len(numbers) else [*range(len(numbers))]


def _merit_names(spec: Spec) -> list[str]:
    """Each objective's header in candidates.csv: `NAME`, `minus_NAME` or `minus_distance_NAME`."""
    names = []
    for objective in spec.objectives:
        if objective.goal == Goal.MAXIMIZE:
            names.append(objective.name)
        elif objective.window:
            names.append(f"minus_distance_{objective.name}")
        else:
            names.append(f"minus_{objective.name}")
    return names


def _listed(
    spec: Spec, space: DesignSpace, ledger: Ledger
) -> tuple[Candidates, dict[int, list[float]]]:
    """Returns the candidates to export, and the objective values of the measured ones.

    The values are signed so that higher is better, and are keyed by `Candidates.keys`.

    NIMO knows only measured and untried candidates. So an alloy that failed, had the wrong phase,
    broke a limit, was cancelled or has an unstated treatment is left out. NIMO then neither
    proposes it again nor takes it for a good result.
    """
    if not space.listable:
        raise Refusal("NIMO needs every candidate listed. Make a pool with `seed downselect`.")
    ranking = ParetoRanking(spec, [record for record in ledger.in_order() if not record.is_untried])
    tried = Candidates.of(
        spec, [Candidate(record.sample.composition, record.treatment) for record in ranking.records]
    )
    results, awaited = {}, set()
    for row, (record, key) in enumerate(zip(ranking.records, tried.keys.tolist(), strict=True)):
        within = not record.breaks_a_limit(spec)
        measured = np.isfinite(ranking.merits[row]).all() and any(
            map(record.values.get, spec.results)
        )
        if record.is_feasible(spec) and within and measured and not record.unstated(spec):
            results[key] = ranking.merits[row].tolist()
        elif record.status(spec) == SampleStatus.PENDING:
            awaited.add(key)
    unusable = tried.take(
        [
            row
            for row, key in enumerate(tried.keys.tolist())
            if key not in results and key not in awaited
        ]
    )
    return space.candidates(np.random.default_rng(0)).join(tried).distinct().without(
        unusable
    ), results


def _header(spec: Spec) -> list[str]:
    """The headers of NIMO's descriptors: the elements, and then the process variables."""
    return [*amount_headers(spec.space), *(variable.name for variable in spec.process)]


def _descriptors(spec: Spec, alloys: Candidates) -> list[dict[str, Any]]:
    """Each alloy's descriptors by header: its amounts in the space's unit, and its settings.

    A category is given by its code. NIMO takes no blank descriptor, so a variable that does not
    apply is 0, or its first category.
    """
    space, names = spec.space, _header(spec)
    amounts = percent_in(alloys.fractions, alloys.elements, space.shown_unit).round(6)
    order = [alloys.elements.index(name) for name in space.elements]
    settings = alloys.settings.copy()
    for variable, codes in zip(spec.process, settings.T, strict=True):
        if not variable.numeric:
            codes[:] = np.append(_codes(variable), np.nan)[np.nan_to_num(codes, nan=-1).astype(int)]
    for column, inapplicable in enumerate(inapplicable_settings(spec.process, alloys.settings).T):
        variable = spec.process[column]
        settings[inapplicable, column] = 0 if variable.numeric else _codes(variable)[0]
    table = np.hstack([amounts[:, order], settings]).tolist()
    return [
        {name: value for name, value in zip(names, row, strict=True) if value == value}
        for row in table
    ]
