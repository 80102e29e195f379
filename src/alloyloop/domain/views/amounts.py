"""Compositions as the columns of a table."""

from alloyloop.domain.alloys.composition import Composition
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
