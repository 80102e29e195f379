"""[space] stock: the grams of scarce elements that alloys take."""

import numpy as np

from alloyloop.domain.alloys.composition import Unit, percent_in
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec

SLACK = 1e-6
"""The grams that rounding may add to a sum."""


def stock_of(spec: Spec) -> Floats:
    """The grams of each stocked element that a batch may use: (stocked elements,)."""
    return np.array([*spec.space.stock.values()])


def grams_of(spec: Spec, alloys: Candidates) -> Floats:
    """The grams of each stocked element in one ingot of each alloy: (alloys, stocked elements).

    They include the `excess` of [sheet].
    """
    weights = percent_in(alloys.fractions, alloys.elements, Unit.WEIGHT)
    columns = [alloys.elements.index(name) for name in spec.space.stock]
    excess = np.array([spec.sheet.excess.get(name, 0) for name in spec.space.stock])
    return weights[:, columns] / 100 * spec.sheet.ingot_grams * (1 + excess / 100)


def stock_words(spec: Spec) -> str:
    """The spec's stock as it is written in campaign.toml, like `stock = { Re = 15 }`."""
    limits = ", ".join(f"{name} = {grams:g}" for name, grams in spec.space.stock.items())
    return f"stock = {{ {limits} }}"


def check_stock(spec: Spec, candidates: Candidates, named: Candidates) -> None:
    """Refuses a stock that is too small for an ingot of one of `named`, or for any batch.

    `named` are alloys that must be made. A batch is taken to use the least of each element that any
    of `candidates` does.
    """
    grams, stock = grams_of(spec, candidates), stock_of(spec)
    count, ingot = 1 if spec.melts else spec.batch_size, f"{spec.sheet.ingot_grams:g} g"
    batch = f"a melt of {ingot}" if spec.melts else f"a batch of {count} ingots of {ingot}"
    needs = {batch: count * grams.min(axis=0)}
    for row, needed in enumerate(grams_of(spec, named)):
        needs[f"{ingot} of {spec.space.formula(named.candidate(row).composition)}"] = needed
    advice = "Raise stock, or lower [sheet] ingot_grams"
    for what, needed in needs.items():
        for name, least, most in zip(spec.space.stock, needed, stock, strict=True):
            if least > most + SLACK:
                others = f", batch_size or the bounds of {name}" if what == batch else ""
                raise Refusal(
                    f"[space] stock allows {most:g} g of {name}, but {what} takes at least "
                    f"{least:.4g} g. {advice}{others}."
                )
    if not (grams <= stock + SLACK).all(axis=1).any():
        raise Refusal(f"no alloy of {ingot} can be made within {stock_words(spec)}. {advice}.")
