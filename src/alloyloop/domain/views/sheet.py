"""The batch sheet: what to weigh out, with blanks for the results."""

from collections.abc import Sequence

from alloyloop.domain.alloys.composition import formula, weight_percent
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell, fold

TableRow = dict[str, Cell | None]
"""By header."""


def derived_headers(spec: Spec) -> set[str]:
    """The sheet's headers that follow from the composition."""
    return {"formula", *(f"{name}_{unit}" for name in spec.space.elements for unit in ("g", "wt%"))}


def result_headers(spec: Spec) -> list[str]:
    """The sheet's blanks."""
    return [*spec.awaited, "status", "notes"]


def _test_conditions(spec: Spec) -> dict[str, float | str]:
    """What `where` asks of the tests, as far as one row can say it."""
    asked = [pair for one in spec.measured.values() for pair in one.where.items()]
    varied = {fold(title) for one in spec.process for title in (one.name, one.column or "")}
    varied |= {fold(title) for title, setting in asked if dict(asked)[title] != setting}
    return {title: setting for title, setting in asked if fold(title) not in varied}


def batch_sheet(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[TableRow]]:
    elements, conditions = spec.space.elements, _test_conditions(spec)
    rows = []
    for sample in samples:
        weights = weight_percent(sample.composition)
        row: TableRow = {"sample_id": sample.id}
        row |= {name: sample.composition.get(name, 0.0) for name in elements}
        row |= {variable.name: sample.treatment.get(variable.name) for variable in spec.process}
        row |= {title: setting for title, setting in conditions.items() if title not in row}
        row |= dict.fromkeys(result_headers(spec))
        row["formula"] = formula(sample.composition, elements)
        for name in elements:
            grams = spec.sheet.ingot_grams * weights.get(name, 0) / 100
            row[f"{name}_g"] = round(grams * (1 + spec.sheet.excess.get(name, 0) / 100), 4)
        rows.append(row | {f"{name}_wt%": round(weights.get(name, 0.0), 4) for name in elements})
    header = ["sample_id", *elements, *(variable.name for variable in spec.process), *conditions]
    header += [*result_headers(spec), "formula"]
    header += [f"{name}_{unit}" for unit in ("g", "wt%") for name in elements]
    return list(dict.fromkeys(header)), rows
