"""The batch sheet: what to weigh out, with blanks for the results."""

from collections.abc import Sequence
from typing import Any

from alloyloop.domain.composition import formula, weight_percent
from alloyloop.domain.facts import Sample
from alloyloop.domain.spec import Spec


def derived_headers(spec: Spec) -> set[str]:
    """The sheet's headers that follow from the composition."""
    return {"formula", *(f"{name}_{unit}" for name in spec.space.elements for unit in ("g", "wt%"))}


def batch_sheet(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[dict[str, Any]]]:
    elements = spec.space.elements
    rows = []
    for sample in samples:
        weights = weight_percent(sample.composition)
        row: dict[str, Any] = {"sample_id": sample.id}
        row |= {name: sample.composition.get(name, 0) for name in elements}
        row |= {variable.name: sample.treatment.get(variable.name) for variable in spec.process}
        row |= dict.fromkeys([*spec.awaited, "status", "notes"])
        row["formula"] = formula(sample.composition, elements)
        for name in elements:
            grams = spec.sheet.ingot_grams * weights.get(name, 0) / 100
            row[f"{name}_g"] = round(grams * (1 + spec.sheet.excess.get(name, 0) / 100), 4)
        rows.append(row | {f"{name}_wt%": round(weights.get(name, 0), 4) for name in elements})
    return list(rows[0]), rows
