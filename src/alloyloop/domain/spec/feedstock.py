"""[sheet]: the materials that a sample is weighed out from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from alloyloop.domain.alloys.composition import Unit, in_unit
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.spec.lab import Feedstock, SheetSpec
from alloyloop.domain.spec.space import SpaceSpec

_MOST_TRAMP = 1.0
"""In wt% of a feedstock. More of an element that the spec does not name may be an oversight."""


@dataclass(frozen=True)
class Material:
    """A pure element, a master alloy, primary metal or scrap."""

    name: str
    weights: Mapping[str, float]
    """In wt%, with the tramp elements."""
    price: float | None
    co2: float | None
    recycled: float = 0.0
    max_share: float = 1.0
    loss: float = 0.0

    @property
    def is_master(self) -> bool:
        return len(self.weights) > 1


def materials(space: SpaceSpec, sheet: SheetSpec) -> list[Material]:
    """The feedstock, and then the elements that may be weighed pure."""
    for name in sheet.pure or ():
        if name not in space.elements:
            raise Refusal(f"[sheet] pure names {name}, which is not in elements.")
    for name in (name for name in sheet.max_tramp if name in space.elements):
        if space.base in (name, None):
            raise Refusal(
                f"[sheet] max_tramp names {name}, so another element must be the balance."
            )
    found, names = [], {_spelling(name): name for name in space.elements}
    for name, stated in sheet.feedstock.items():
        with at(f'[sheet] feedstock "{name}"'):
            found.append(one := _material(space, sheet, name, stated))
            if (taken := names.get(_spelling(name))) and not [taken] == [name] == [*one.weights]:
                raise Refusal(
                    f"on a sheet it could be mistaken for {taken}. Give the jar another name."
                )
        names[_spelling(name)] = name
    pure = space.elements if sheet.pure is None else sheet.pure
    found += [
        Material(name, {name: 100.0}, space.prices.get(name), space.co2.get(name))
        for name in space.elements
        if name in pure and name not in sheet.feedstock
    ]
    if sum(one.max_share for one in found) < 1 - 1e-9:
        raise Refusal(
            "[sheet] pure and feedstock do not make up a whole charge. List more, or raise a "
            "max_share."
        )
    return found


def _material(space: SpaceSpec, sheet: SheetSpec, name: str, stated: Feedstock) -> Material:
    weights = in_unit(space.read(stated.alloy, ratios=False, tramps=True).composition, Unit.WEIGHT)
    for element, amount in weights.items():
        if amount > _MOST_TRAMP and element not in (*space.elements, *sheet.max_tramp):
            raise Refusal(
                f"the alloy contains {element}, and {amount:.3g} wt% is more than a trace. Add it "
                "to [space] elements, or say how much of it an ingot may carry, as in [sheet] "
                f"max_tramp = {{ {element} = 0.1 }}."
            )

    def of_its_elements(rates: Mapping[str, float]) -> float | None:
        own = [element for element in weights if element in space.elements]
        return sum(weights[n] * rates[n] for n in own) / 100 if {*own} <= rates.keys() else None

    is_named_scrap = bool(re.search("scrap|recycled", name, re.IGNORECASE))
    return Material(
        name,
        weights,
        of_its_elements(space.prices) if stated.price is None else stated.price,
        of_its_elements(space.co2) if stated.co2 is None else stated.co2,
        float(is_named_scrap if stated.recycled is None else stated.recycled),
        stated.max_share,
        stated.loss,
    )


def _spelling(name: str) -> str:
    """Headers are read without their case and punctuation."""
    return "".join(re.findall(r"[^\W_]+", name.casefold()))
