"""[sheet]: the materials that a sample is weighed out from."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from alloyloop.domain.alloys.composition import Unit, in_unit
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.spec.lab import Feedstock, SheetSpec
from alloyloop.domain.spec.space import SpaceSpec

_MOST_TRAMP = 1.0
"""The most wt% of a feedstock that an element may be, if the spec names it nowhere."""


@dataclass(frozen=True)
class ChargeMaterial:
    """A pure element, a master alloy, primary metal or scrap."""

    name: str
    weights: Mapping[str, float]
    """The wt% of each element, including the tramp elements."""
    price: float | None
    co2: float | None
    recycled: float = 0.0
    max_share: float = 1.0
    loss: float = 0.0

    @property
    def is_master(self) -> bool:
        """Whether the material has more than one element."""
        return len(self.weights) > 1


def materials(space: SpaceSpec, sheet: SheetSpec) -> list[ChargeMaterial]:
    """Everything that a charge may hold: the feedstock, and then the pure elements."""
    for name in sheet.pure or ():
        if name not in space.elements:
            raise Refusal(f"[sheet] pure names {name}, which is not in elements.")
    for name in (name for name in sheet.max_tramp if name in space.elements):
        if space.base in (name, None):
            raise Refusal(
                f"[sheet] max_tramp names {name}, so another element must be the balance."
            )
    available, by_spelling = [], {_spelling(name): name for name in space.elements}
    for name, stated in sheet.feedstock.items():
        with at(f'[sheet] feedstock "{name}"'):
            material = _material(space, sheet, name, stated)
            available.append(material)
            taken = by_spelling.get(_spelling(name))
            is_that_element = taken == name and [*material.weights] == [name]
            if taken and not is_that_element:
                raise Refusal(
                    f"on a sheet it could be mistaken for {taken}. Give the jar another name."
                )
        by_spelling[_spelling(name)] = name
    pure = space.elements if sheet.pure is None else sheet.pure
    available += [
        ChargeMaterial(name, {name: 100.0}, space.prices.get(name), space.co2.get(name))
        for name in space.elements
        if name in pure and name not in sheet.feedstock
    ]
    if sum(material.max_share for material in available) < 1 - 1e-9:
        raise Refusal(
            "[sheet] pure and feedstock do not make up a whole charge. List more, or raise a "
            "max_share."
        )
    return available


def _material(space: SpaceSpec, sheet: SheetSpec, name: str, stated: Feedstock) -> ChargeMaterial:
    """The material that one entry of [sheet] feedstock describes, with its defaults filled in."""
    weights = in_unit(space.read(stated.alloy, ratios=False, tramps=True).composition, Unit.WEIGHT)
    for element, amount in weights.items():
        if amount > _MOST_TRAMP and element not in (*space.elements, *sheet.max_tramp):
            raise Refusal(
                f"the alloy contains {element}, and {amount:.3g} wt% is more than a trace. Add it "
                "to [space] elements, or say how much of it an ingot may carry, as in [sheet] "
                f"max_tramp = {{ {element} = 0.1 }}."
            )

    def of_its_elements(rates: Mapping[str, float]) -> float | None:
        """The sum of the elements' `rates` (price or CO₂ per kg), weighted by their mass shares.

        Only the space's elements count. The result is None if one of them has no rate.
        """
        elements = [element for element in weights if element in space.elements]
        if not {*elements} <= rates.keys():
            return None
        return sum(weights[element] * rates[element] for element in elements) / 100

    is_named_scrap = bool(re.search("scrap|recycled", name, re.IGNORECASE))
    return ChargeMaterial(
        name,
        weights,
        of_its_elements(space.prices) if stated.price is None else stated.price,
        of_its_elements(space.co2) if stated.co2 is None else stated.co2,
        float(is_named_scrap if stated.recycled is None else stated.recycled),
        stated.max_share,
        stated.loss,
    )


def _spelling(name: str) -> str:
    """The name's letters and digits alone, in lower case, which is how headers are compared."""
    return "".join(re.findall(r"[^\W_]+", name.casefold()))
