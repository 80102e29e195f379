"""Simulated plants with known truth: heats scatter about their aims, and so do their tests.

The labs themselves are in `plant_labs_tuning.py` and `plant_labs_held_out.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import qmc

_SURVEYED, _TURNS, _WIDTH = 6000, 40, 600


@dataclass(frozen=True)
class Solute:
    """All amounts are in wt%."""

    low: float
    high: float
    step: float
    scatter: float
    """The standard deviation of a heat about its aim."""
    price: float


@dataclass(frozen=True)
class Test:
    unit: str
    scatter: float
    """The standard deviation of one test."""
    low: float = -np.inf
    high: float = np.inf


@dataclass(frozen=True, eq=False)
class PlantLab:
    """A point has the amounts of the solutes, and then the settings."""

    name: str
    base: str
    base_price: float
    solutes: dict[str, Solute]
    process: dict[str, tuple[str, tuple[float, ...]]]
    """The unit and the levels of each variable."""
    tests: dict[str, Test]
    physics: Callable[[SimpleNamespace], dict[str, np.ndarray]]
    """The true properties, from the amounts and settings by name."""

    @cached_property
    def levels(self) -> dict[str, np.ndarray]:
        grids = {n: np.arange(x.low, x.high + x.step / 2, x.step) for n, x in self.solutes.items()}
        return grids | {name: np.array(levels) for name, (_, levels) in self.process.items()}

    def melted(self, aims: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The heats that these standard normals give. An element that is not added stays absent."""
        deviations = [one.scatter for one in self.solutes.values()] + [0] * len(self.process)
        return np.maximum(aims + normals * deviations * (aims > 0), 0)

    def truth(self, heats: np.ndarray) -> dict[str, np.ndarray]:
        given = dict(zip(self.levels, np.moveaxis(heats, -1, 0), strict=True))
        return self.physics(SimpleNamespace(**given))

    def pass_chances(self, heats: np.ndarray) -> np.ndarray:
        """The chance that one test of each heat meets every limit."""
        true, chance = self.truth(heats), np.ones(heats.shape[:-1])
        for name, test in self.tests.items():
            ends = [ndtr((end - true[name]) / test.scatter) for end in (test.low, test.high)]
            chance *= ends[1] - ends[0]
        return chance

    def pass_rates(self, aims: np.ndarray, count: int = 4096) -> np.ndarray:
        normals = ndtri(qmc.Sobol(aims.shape[1], seed=1).random(count))
        return self.pass_chances(self.melted(aims[:, None], normals)).mean(axis=1)

    def cost(self, aims: np.ndarray) -> np.ndarray:
        extra = [one.price - self.base_price for one in self.solutes.values()]
        return self.base_price + aims[:, : len(extra)] @ extra / 100

    @cached_property
    def survey(self) -> np.ndarray:
        """Positions on the grid, at random."""
        sizes = [len(levels) for levels in self.levels.values()]
        return np.random.default_rng(0).integers(sizes, size=(_SURVEYED, len(sizes)))

    def at(self, positions: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [x[n] for x, n in zip(self.levels.values(), positions.T, strict=True)]
        )

    @cached_property
    def cheapest(self) -> np.ndarray:
        """The cheapest aim of the grid that truly passes 95%, as far as a long search finds."""
        rng, positions = np.random.default_rng(0), self.survey
        sizes = np.array([len(levels) for levels in self.levels.values()])
        for _ in range(_TURNS):
            aims = self.at(positions := np.unique(positions, axis=0))
            lack = np.maximum(0.95 - self.pass_rates(aims, 256), 0)
            best = positions[np.lexsort([self.cost(aims), lack])[:40]]
            moves = rng.normal(0, 1 + 0.06 * sizes, (_WIDTH, len(sizes))).round().astype(int)
            moves[rng.random(moves.shape) < 0.55] = 0
            near = np.clip(best[rng.integers(len(best), size=_WIDTH)] + moves, 0, sizes - 1)
            positions = np.vstack([best, near])
        return self.at(best[:1])

    def spec_text(self, states_scatter: bool = True) -> str:
        """The cheapest alloy within the limits. With no family, the grid is the lab's own."""

        def table(value: Callable[[Solute], object]) -> str:
            return ", ".join(f"{name} = {value(one)}" for name, one in self.solutes.items())

        lines = [f'[space]\nelements = {[self.base, *self.solutes]}\nbalance = "{self.base}"']
        lines += ['unit = "wt%"\nfamily = "none"', f"step = {{ {table(lambda x: x.step)} }}"]
        lines.append(f"bounds = {{ {table(lambda x: [x.low, x.high])} }}")
        lines.append(f"prices = {{ {self.base} = {self.base_price}, {table(lambda x: x.price)} }}")
        if states_scatter:
            lines.append(f"scatter = {{ {table(lambda x: x.scatter)} }}")
        lines.append('[[objectives]]\nname = "cost"\ngoal = "minimize"\ncomputed = "cost"')
        for name, (unit, levels) in self.process.items():
            lines.append(f'[[process]]\nname = "{name}"\nunit = "{unit}"\nlevels = {list(levels)}')
        for name, test in self.tests.items():
            lines.append(f'[[limits]]\nname = "{name}"\nunit = "{test.unit}"')
            ends = {"min": test.low, "max": test.high}
            lines += [f"{key} = {end}" for key, end in ends.items() if np.isfinite(end)]
        return "\n".join(lines)
