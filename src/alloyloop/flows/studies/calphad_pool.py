"""The pool that a CALPHAD run writes."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from alloyloop.adapters.calphad import columns
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import fold
from alloyloop.domain.views.amounts import all_amounts, pool_headers
from alloyloop.domain.views.sheet import TableRow
from alloyloop.flows.studies.calphad_jobs import AlloyEquilibrium

MELTING_COLUMNS = ("solidus_K", "liquidus_K")


def calculated_cells(
    spec: Spec,
    points: Mapping[str, AlloyEquilibrium],
    formable: Collection[str],
    kelvin: float,
    melting: bool,
) -> dict[str, TableRow]:
    """For each key of `points`, the pool's cells for its phases, fractions and melting range.

    A cell whose calculation failed is None. `formable` names the phases that the database could
    form.
    """
    seen = {
        phase.name for point in points.values() for phase in columns.visible(point.phases or ())
    }
    # A column that the spec uses must not keep the values of the run that wrote the old pool.
    used = {*map(fold, spec.pool_columns)}
    zeros = {name for name in formable if name in columns.USUAL or fold(f"fraction_{name}") in used}
    names = columns.in_order(seen | zeros)
    by_alloy = {}
    for key, point in points.items():
        phases = columns.visible(point.phases or ())
        cells: TableRow = {"phases": columns.label(phases)}
        cells |= {f"fraction_{name}": columns.fraction(phases, name) for name in names}
        if spec.feasibility:
            cells["fraction_wanted"] = columns.wanted_fraction(phases, spec.feasibility)
        if not phases:
            cells = dict.fromkeys(cells)
        if melting:
            cells.update(zip(MELTING_COLUMNS, point.melting_range, strict=True))
        by_alloy[key] = {**cells, "equilibrium_K": kelvin}
    return by_alloy


def pool_table(problem: Problem, rows: Candidates, cells: Sequence[TableRow]) -> list[TableRow]:
    """The rows of the new pool file: each candidate in `rows`, with its calculated `cells`.

    The old pool's columns that the campaign uses are kept, unless `cells` replaces them.
    """
    spec, titles = problem.spec, pool_headers(problem.spec)
    replaced = {*map(fold, cells[0])}
    carried = {
        name: problem.space.column(name, rows)
        for name in problem.space.columns
        if fold(name) not in replaced
    }
    table: list[TableRow] = []
    for row, calculated in enumerate(cells):
        candidate = rows.candidate(row)
        table.append(
            {
                **dict(
                    zip(
                        titles, all_amounts(spec.space, candidate.composition).values(), strict=True
                    )
                ),
                **{
                    variable.name: candidate.treatment.get(variable.name)
                    for variable in rows.variables
                },
                **{
                    name: None if np.isnan(values[row]) else float(values[row])
                    for name, values in carried.items()
                },
                **calculated,
            }
        )
    return table
