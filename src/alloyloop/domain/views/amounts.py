"""Compositions as the columns of a table."""

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.spec.space import SpaceSpec


def amount_headers(space: SpaceSpec, prefix: str = "") -> list[str]:
    """`Cr_wt%`; in at%, a bare `Cr`."""
    return [f"{prefix}{name}{'_wt%' * space.by_weight}" for name in space.elements]


def all_amounts(space: SpaceSpec, composition: Composition) -> dict[str, float]:
    """Of every element of the space, in its unit."""
    amounts = space.amounts(composition)
    return {name: amounts.get(name, 0.0) for name in space.elements}


def amount_cells(space: SpaceSpec, composition: Composition) -> dict[str, float]:
    return dict(zip(amount_headers(space), all_amounts(space, composition).values(), strict=True))


def scatter_headers(space: SpaceSpec) -> list[str]:
    """Like `measured_Cr_sd`."""
    return [f"measured_{name}_sd" for name in space.elements]


def analysis_scatter(space: SpaceSpec, record: Record) -> dict[str, float]:
    """By element, the standard deviation of its analyses in the space's unit, if it has several."""
    if not record.measured_composition or len(analyses := record.analyses) < 2:
        return {}
    rows = [[*all_amounts(space, analysed(one.text, one.unit)).values()] for one in analyses]
    deviations = np.std(rows, axis=0, ddof=1)
    return {name: float(f"{x:.3g}") for name, x in zip(space.elements, deviations, strict=True)}
