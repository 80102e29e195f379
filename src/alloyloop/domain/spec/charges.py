"""The cheapest charge of each alloy, from the materials that the spec lists.

It is one linear programme, in percent of the ingot's weight. Each element must come to its aim
after melt losses. Tramp elements count towards the balance. A miss is allowed but comes before any
cost, so an alloy that cannot be charged gets the nearest charge, and a distance.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from alloyloop.domain.alloys.composition import Unit, fractions_of, percent_in
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.errors import Refusal
from alloyloop.domain.numerics.programme import Rows, programme
from alloyloop.domain.spec.feedstock import materials
from alloyloop.domain.spec.lab import SheetSpec
from alloyloop.domain.spec.space import SpaceSpec

OF_A_CHARGE = ("cost", "co2", "recycled_share")
"""The computed quantities that depend on the charge, and not only on the composition."""
NEGLIGIBLE = 5e-5
"""The wt% that counts as no miss: a twentieth of the finest step, and above conversion errors."""

# These were chosen by judgement.
_TIED_MISS, _TIED_SHARE = 0.01, 0.1
"""The wt% by which tied elements may miss their aims, and the share of the aim if that is less."""
_UNSTATED = 0.2
"""The most wt% that a grade may carry of an element that it leaves out and the space requires."""
_MASTER_AMOUNT, _MASTER_RATIO = 1.0, 5.0
"""The least wt% of an element in its own source, and its least ratio to any other solute there."""


class Cap(NamedTuple):
    """A rule for each charge: `factor` × the quantity + `constant` ≤ 0."""

    quantity: str
    factor: float
    constant: float


@dataclass(frozen=True)
class Charges:
    """The best charge of each of some alloys, and how far it misses the alloy."""

    shares: Floats
    """The weight of each material, in percent of the ingot's weight: (alloys, materials)."""
    gaps: Floats
    """The surplus of each carried element in wt%, negative for a shortfall: (alloys, carried)."""
    distance: Floats
    """The sum of the gaps' sizes; 0 for an alloy that can be charged: (alloys,)."""
    blocking_element: Ints
    """The column of `gaps` that most prevents each charge: (alloys,)."""


class ChargePlanner:
    """Finds the best charge of an alloy from the lab's materials, with its cost and CO₂.

    Amounts are in the space's unit, with the elements in alphabetical order.
    """

    def __init__(
        self, space: SpaceSpec, sheet: SheetSpec, caps: Sequence[Cap] = (), goal: str = "cost"
    ) -> None:
        """Sets up a planner whose charges keep the `caps` if they can, and then optimise `goal`.

        `goal` is "cost", "co2" or "recycled_share".
        """
        self._space, self._sheet, self._caps, self._goal = space, sheet, caps, goal
        self.materials = materials(space, sheet)
        self.elements = tuple(sorted(space.elements))
        present = {name for material in self.materials for name in material.weights}
        self.carried = (*self.elements, *sorted(present - {*self.elements}))
        """The elements that an ingot may carry: those of the space, and then the tramps."""
        self.contents: Floats = np.array(
            [
                [
                    material.weights.get(name, 0) * (1 - material.loss / 100)
                    for material in self.materials
                ]
                for name in self.carried
            ]
        ) / np.array([[100 + sheet.excess.get(name, 0)] for name in self.carried])
        """What a gram of each material leaves in the ingot: (carried, materials)."""
        pure = {
            material.name
            for material in self.materials
            if material.max_share == 1 and not material.is_master
        }
        self.restricts = not pure.issuperset(self.elements)
        """Whether there may be an alloy that cannot be charged."""
        self.is_priced = any(material.price is not None for material in sheet.feedstock.values())
        """Whether any feedstock states its own price."""

    def charges(self, amounts: Floats) -> Charges:
        """The best charge of each alloy, or the nearest one if the materials cannot make it.

        `amounts` is (alloys, elements), in the space's unit.
        """
        count, rows = len(self.materials), self._elastic
        weights = self._weights(amounts)
        solved = programme(*self._terms).solve(self._sides(weights))
        over, short = np.hsplit(solved[:, count : count + 2 * len(rows)], 2)
        gaps = np.zeros((len(amounts), len(self.carried)))
        gaps[:, rows] = over - short * (np.array(rows) < len(self.elements))
        distance = np.abs(gaps).sum(axis=1)
        # The balance misses by as much as the others do, and is to blame only if they do not.
        is_base = np.array([name == self._space.base for name in self.carried])
        blame = np.where(is_base, np.minimum(np.abs(gaps), NEGLIGIBLE / 100), np.abs(gaps))
        # The balance has room for what the other elements miss by.
        room = np.pad(self._room(weights), [(0, 0), (0, len(self.carried) - len(self.elements))])
        room[:, is_base] = np.minimum(np.abs(gaps), room).sum(axis=1, keepdims=True)
        distance[~(np.maximum(np.abs(gaps) - room, 0).sum(axis=1) > NEGLIGIBLE)] = 0
        return Charges(solved[:, :count], gaps, distance, blame.argmax(axis=1))

    def quantity(self, name: str, amounts: Floats) -> Floats:
        """Each alloy's cost or CO₂ for a kg of ingot, or its recycled share: (alloys,)."""
        rates = self.rates(name)
        if self._sheet.feedstock or self.restricts:
            shares = self.charges(amounts).shares
        else:
            columns = [self.elements.index(material.name) for material in self.materials]
            shares = self._weights(amounts)[:, columns] / self.contents.sum(axis=0)
        whole = (shares * self._whole(name)).sum(axis=1)
        return (shares * rates).sum(axis=1) / np.where(whole > 0, whole, np.nan)

    def rates(self, name: str) -> Floats:
        """The cost, CO₂ or recycled share of a kg of each material: (materials,).

        Refuses the quantity if the spec lacks it for one of the materials.
        """
        key = {"cost": "price", "co2": "co2", "recycled_share": "recycled"}[name]
        rates = {material.name: getattr(material, key) for material in self.materials}
        if key == "recycled" and not any(rates.values()):
            raise Refusal("recycled_share needs a [sheet] feedstock with recycled = true.")
        unknown = [material for material, rate in rates.items() if rate is None]
        what, table = ("a price", "prices") if name == "cost" else ("the kg of CO₂", "co2")
        if pure := [material for material in unknown if material not in self._sheet.feedstock]:
            advice = " Or list those at hand in [sheet] pure." if self._sheet.feedstock else ""
            raise Refusal(
                f"{name} needs {what} per kg for {', '.join(pure)} in [space] {table}.{advice}"
            )
        if unknown:
            raise Refusal(f'{name} needs {what} per kg: give feedstock "{unknown[0]}" its {key}.')
        return np.array([*rates.values()])

    def obstacle(self, column: int, is_surplus: bool) -> str:
        """Words like "brings too much Fe" or "brings too little Fe", for `carried[column]`."""
        return f"brings too {'much' if is_surplus else 'little'} {self.carried[column]}"

    def _whole(self, name: str) -> Floats:
        """The kg that a kg of each material adds to the divisor of `name`: (materials,).

        Cost and CO₂ are per kg of ingot, so it is the weight after melt losses. The recycled share
        is per kg of charge, so it is 1.
        """
        kept = self.contents.sum(axis=0)
        return np.ones_like(kept) if name == "recycled_share" else kept

    def _room(self, weights: Floats) -> Floats:
        """The wt% by which a charge may miss each aim and still count as exact: (alloys, elements).

        `weights` has the aims in wt%.
        """
        tied = np.minimum(_TIED_MISS, _TIED_SHARE * weights) * self._is_tied
        return np.where(weights > 0, tied, self._unstated)

    @cached_property
    def _is_tied(self) -> Bools:
        """For each element, whether it is a solute that comes only mixed with other solutes.

        No material has it as the clear main solute, and the same is true of at least one other
        solute. These come in the proportions of the scrap, which seldom lie on the grid.
        """
        solutes = {*self.elements} - {self._space.base}
        tied = set(solutes)
        for material in self.materials:
            amounts = sorted((material.weights.get(name, 0), name) for name in solutes)
            (second, _), (most, name) = [(0, ""), (0, ""), *amounts][-2:]
            if most > _MASTER_AMOUNT and most >= _MASTER_RATIO * second:
                tied.discard(name)
        return np.array([name in tied and len(tied) > 1 for name in self.elements])

    @cached_property
    def _unstated(self) -> Floats:
        """The most wt% of each element that a charge may hold where its aim is 0: (elements,).

        It is the element's lower bound, up to `_UNSTATED`. So a grade whose formula omits iron can
        be charged from primary metal.
        """
        if not (base := self._space.base):
            return np.zeros(len(self.elements))
        is_solute = np.array(self.elements) != base
        least = np.array([self._space.bounds_of(name)[0] for name in self.elements]) * is_solute
        least[~is_solute] = 100 - least.sum()
        return np.minimum(self._weights(least[None])[0], _UNSTATED) * is_solute

    def _weights(self, amounts: Floats) -> Floats:
        """Amounts in the space's unit, converted to wt%: (alloys, elements)."""
        amounts = np.maximum(amounts, 0)
        if self._space.by_weight:
            return amounts
        fractions = fractions_of(amounts, self.elements, Unit.ATOMIC)
        return percent_in(fractions, self.elements, Unit.WEIGHT)

    @cached_property
    def _elastic(self) -> list[int]:
        """The indices in `carried` of the space's elements and of the tramps with a `max_tramp`.

        These are the elements whose aim or limit a charge may miss.
        """
        held = {*self.elements, *self._sheet.max_tramp}
        return [row for row, name in enumerate(self.carried) if name in held]

    @cached_property
    def _residuals(self) -> list[int]:
        """The indices in `elements` of the space's elements that have a `max_tramp`.

        A charge may hold that much of them where their aim is 0.
        """
        return [row for row, name in enumerate(self.elements) if name in self._sheet.max_tramp]

    def _sides(self, weights: Floats) -> Floats:
        """The linear programme's right-hand sides for each alloy: (alloys, rows of the programme).

        `weights` has the aims in wt%. The sides are the aims, the limits of tramps, the limits of
        `_residuals`, and a 0 for each `max_share` below 1 and each cap.
        """
        max_tramp = np.array([self._sheet.max_tramp.get(name, 0) for name in self.carried])
        tramps = np.tile(max_tramp[self._elastic[len(self.elements) :]], (len(weights), 1))
        residuals = max_tramp[self._residuals] * (weights[:, self._residuals] == 0)
        zeros = sum(material.max_share < 1 for material in self.materials) + len(self._caps)
        return np.hstack([weights, tramps, residuals, np.zeros((len(weights), zeros))])

    @cached_property
    def _terms(self) -> tuple[Rows, Rows, tuple[int, ...], tuple[float, ...]]:
        """The linear programme: its matrix, costs, starting basis and a typical right-hand side.

        The rows are those of `_sides`. The columns are the materials, the surplus and the shortfall
        of each elastic row, the residuals, the other rows' slacks, and the excess over each cap.
        The eight rows of costs are minimised in turn: the misses, the excess over the caps, the
        goal, unpriced materials, the price, the two rows of `_pure_metal`, and a tie-break.
        """
        space, available, aimed = self._space, self.materials, len(self.elements)
        count, elastic, residuals = len(available), len(self._elastic), len(self._residuals)
        contents = self.contents.copy()
        # A material's tramp elements count towards the base, or else towards its main element.
        for column in range(count):
            host = (
                self.elements.index(space.base) if space.base else contents[:aimed, column].argmax()
            )
            contents[host, column] += contents[aimed:, column].sum()
        # Each max_share and each cap is a row that must be at most 0.
        limited = [
            np.eye(count)[n] - material.max_share
            for n, material in enumerate(available)
            if material.max_share < 1
        ]
        limited += [
            cap.factor * self.rates(cap.quantity) + cap.constant * self._whole(cap.quantity)
            for cap in self._caps
        ]
        mixed = np.vstack([contents[self._elastic], np.zeros((residuals, count)), *limited])
        identity = np.eye(len(mixed))
        base = identity[:, [self.elements.index(space.base or self.elements[0])]]
        carried = base - identity[:, self._residuals] + identity[:, elastic : elastic + residuals]
        excesses = -identity[:, len(mixed) - len(self._caps) :]
        matrix = np.hstack(
            [
                mixed,
                -identity[:, :elastic],
                identity[:, :elastic],
                carried,
                identity[:, elastic:],
                excesses,
            ]
        )

        slacks = count + 2 * elastic + residuals
        capped = matrix.shape[1] - len(self._caps)
        costs = np.zeros((8, matrix.shape[1]))
        costs[0, count : count + elastic + aimed] = 1
        costs[1, capped:] = 1
        if self._goal != "cost":
            rates = self.rates(self._goal)
            costs[2, :count] = 1 - rates if self._goal == "recycled_share" else rates
        if self.is_priced:
            costs[3, :count] = [material.price is None for material in available]
            costs[4, :count] = [material.price or 0 for material in available]
        costs[5:7, :count] = self._pure_metal()
        costs[6, slacks - residuals : slacks] = 1
        # No ties are left under costs like these. They favour what the spec lists first.
        costs[7, : count + elastic + aimed] = np.log(np.arange(count + elastic + aimed) + np.pi)
        start = [*range(count, count + aimed), *range(count + elastic + aimed, count + 2 * elastic)]
        start += range(slacks, capped)

        middle = np.array([sum(space.bounds.get(n, (0, 2))) / 2 for n in self.elements])
        if space.base:
            middle[self.elements.index(space.base)] += max(100 - middle.sum(), 0)
        typical = self._sides(middle[None])[0]
        return tuple(map(tuple, matrix)), tuple(map(tuple, costs)), tuple(start), tuple(typical)

    def _pure_metal(self) -> list[list[bool]]:
        """Two lists with a flag for each material, marking those to avoid when costs are equal.

        The first marks the pure form of each feedstock's least abundant element, which the
        feedstock is there to supply. The second marks every pure metal.
        """
        scarcest = set()
        for material in (material for material in self.materials if material.is_master):
            solutes = [n for n in material.weights if n in self.elements and n != self._space.base]
            scarcest.add(min(solutes, key=material.weights.__getitem__, default=""))
        return [
            [
                not material.is_master and material.weights.keys() <= scarcest
                for material in self.materials
            ],
            [not material.is_master for material in self.materials],
        ]
