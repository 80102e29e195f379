"""Compositions as the columns of a table."""

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.record.castings import analysed
from alloyloop.domain.record.ledger import Record
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.space import SpaceSpec


def amount_headers(space: SpaceSpec, prefix: str = "") -> list[str]:
    """The column header of each element of the space: `Cr_wt%` in wt%, or `Cr` in at%."""
    suffix = "_wt%" if space.by_weight else ""
    return [f"{prefix}{name}{suffix}" for name in space.elements]


def pool_headers(spec: Spec) -> list[str]:
    """The headers of the elements in a pool file, such that this campaign reads them correctly."""
    headers = amount_headers(spec.space)
    if spec.space.by_weight or spec.columns.unit in (None, "at%"):
        return headers
    return [f"{header}_at%" for header in headers]  # Bare, they would be read in that unit.


def all_amounts(space: SpaceSpec, composition: Composition) -> dict[str, float]:
    """The amount of every element of the space, in the space's unit. An absent element has 0."""
    amounts = space.amounts(composition)
    return {name: amounts.get(name, 0.0) for name in space.elements}


def amount_cells(space: SpaceSpec, composition: Composition) -> dict[str, float]:
    """The amount of every element of the space, by its column header."""
    return dict(zip(amount_headers(space), all_amounts(space, composition).values(), strict=True))


def scatter_headers(space: SpaceSpec) -> list[str]:
    """The header of each element's standard deviation in analyses, like `measured_Cr_sd`."""
    return [f"measured_{name}_sd" for name in space.elements]


def analysis_scatter(space: SpaceSpec, record: Record) -> dict[str, float]:
    """The standard deviation of a sample's analyses, by element and in the space's unit.

    It is empty unless the sample has at least two analyses.
    """
    if not record.measured_composition or len(analyses := record.analyses) < 2:
        return {}
    rows = [
        [*all_amounts(space, analysed(analysis.text, analysis.unit)).values()]
        for analysis in analyses
    ]
    deviations = np.std(rows, axis=0, ddof=1)
    return {name: float(f"{x:.3g}") for name, x in zip(space.elements, deviations, strict=True)}
