"""Simulated heat-treatment labs, in which the coupons of one melt share its errors.

Needs only NumPy and moocore, so that the peers' environment can import it too. The labs themselves
are in `melt_labs_tuning.py` and `melt_labs_held_out.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from types import SimpleNamespace

import moocore
import numpy as np
from pools import _volume

KELVIN, GAS_CONSTANT = 273.15, 8.314e-3
HOURS = (0.25, 0.35, 0.5, 0.7, 1, 1.5, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96)
COMPOSITION_SCATTER = 0.03
"""The standard deviation of each amount about its aim, as a share of the aim."""
_SCATTER = {
    "hardness": (0.02, 0.02),
    "yield_strength": (0.025, 0.015),
    "electrical_conductivity": (0.015, 0.01),
    "toughness": (0.06, 0.07),
}
"""Standard deviations from melt to melt and from coupon to coupon, as shares of the value."""
UNITS = {
    "hardness": "HV",
    "yield_strength": "MPa",
    "electrical_conductivity": "%IACS",
    "toughness": "J",
    "temperature": "°C",
    "time": "h",
    "work": "%",
}
_SURVEYED, _SEARCH_TURNS, _SEARCH_WIDTH = 20_000, 40, 4000


def steps(low: float, high: float, step: float) -> tuple[float, ...]:
    return tuple(np.arange(low, high + step / 2, step).round(6).tolist())


def hours(low: float, high: float) -> tuple[float, ...]:
    return tuple(time for time in HOURS if low <= time <= high)


def arrhenius(celsius: np.ndarray, reference: float, energy: float) -> np.ndarray:
    """A rate as a multiple of the rate at `reference` °C. The activation energy is in kJ/mol."""
    return np.exp(-energy / GAS_CONSTANT * (1 / (celsius + KELVIN) - 1 / (reference + KELVIN)))


def hollomon_jaffe(celsius: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The tempering parameter T (20 + log t), in thousands, for a time in hours."""
    return (celsius + KELVIN) * (20 + np.log10(time)) / 1000


def logistic(x: np.ndarray) -> np.ndarray:
    return (1 + np.tanh(x / 2)) / 2


@dataclass(frozen=True, eq=False)
class MeltLab:
    """A grid of alloys and treatments. A point holds the position of its level on each axis."""

    name: str
    base: str
    solutes: dict[str, tuple[float, ...]]
    """The levels of each, in wt%."""
    process: dict[str, tuple[float | str, ...]]
    physics: Callable[[SimpleNamespace], dict[str, np.ndarray]]
    """The true properties, from the amounts and settings by name."""
    objectives: tuple[str, ...]
    """All are maximised."""
    minima: dict[str, float] = field(default_factory=dict)
    furnace_runs: dict[str, int] = field(default_factory=dict)
    """How many levels of a variable one batch may use."""
    of_melt: tuple[str, ...] = ()

    @property
    def axes(self) -> dict[str, tuple[float | str, ...]]:
        return self.solutes | self.process

    @property
    def properties(self) -> list[str]:
        return [*self.objectives, *self.minima]

    @property
    def melt_axes(self) -> list[int]:
        """The axes on which all the coupons of a melt agree."""
        return [n for n, name in enumerate(self.axes) if name in (*self.solutes, *self.of_melt)]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.array([len(levels) for levels in self.axes.values()])

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.integers(self.sizes, size=(count, len(self.sizes)))

    def draw_batch(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random points that keep to the furnace runs."""
        points = self.draw(count, rng)
        for name, runs in self.furnace_runs.items():
            column = [*self.axes].index(name)
            points[:, column] = np.resize(rng.choice(self.sizes[column], runs, False), count)
        return points

    def near(self, centres: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points that differ from a centre by a few levels, on about half of the axes."""
        points = centres[rng.integers(len(centres), size=count)]
        moves = rng.normal(0, 0.15 * self.sizes, points.shape).round().astype(int)
        moves[rng.random(points.shape) < 0.5] = 0
        return np.clip(points + moves, 0, self.sizes - 1)

    def truth(self, points: np.ndarray, recovery: np.ndarray | None = None) -> np.ndarray:
        """Noise-free values: (points, properties). `recovery` multiplies the solutes' amounts."""
        pairs = zip(self.axes.items(), points.T, strict=True)
        given = {name: np.array(levels)[positions] for (name, levels), positions in pairs}
        if recovery is not None:
            given |= {name: given[name] * recovery[:, n] for n, name in enumerate(self.solutes)}
        found = self.physics(SimpleNamespace(**given))
        return np.column_stack([found[name] for name in self.properties])

    def measure(self, points: np.ndarray, melts: list[int], first: int, seed: int) -> np.ndarray:
        """What the lab reports for coupons of these melts, which are numbered from `first` on."""
        count = len(self.solutes)
        of_melt, of_coupon = np.array([_SCATTER[name] for name in self.properties]).T
        width = count + len(of_melt)
        shared = np.array([np.random.default_rng([seed, 1, n]).normal(size=width) for n in melts])
        own = np.random.default_rng([seed, 2, first]).normal(size=(len(points), len(of_melt)))
        values = self.truth(points, 1 + COMPOSITION_SCATTER * shared[:, :count])
        return values * np.exp(of_melt * shared[:, count:] + of_coupon * own)

    def gains(self, values: np.ndarray) -> np.ndarray:
        """The objectives above the reference point; 0 for a point that misses a limit."""
        objectives, limited = np.hsplit(values, [len(self.objectives)])
        meets = (limited >= list(self.minima.values())).all(axis=1, keepdims=True)
        return np.where(meets, np.maximum(objectives - self.reference, 0), 0)

    def leaders(self, values: np.ndarray, count: int) -> np.ndarray:
        """The rows of the best `count` values, or of the front if there are two objectives."""
        gains = self.gains(values)
        if len(self.objectives) == 1:
            return np.argsort(-gains[:, 0], kind="stable")[:count]
        return np.flatnonzero(moocore.is_nondominated(-gains))

    def score(self, points: np.ndarray) -> float:
        """The share of the optimum, or of its hypervolume, that these points truly reach."""
        return _volume(self.gains(self.truth(points))) / self._whole

    @cached_property
    def survey(self) -> np.ndarray:
        return self.draw(_SURVEYED, np.random.default_rng(0))

    @cached_property
    def reference(self) -> np.ndarray:
        """Each objective's worst value in the survey."""
        return self.truth(self.survey)[:, : len(self.objectives)].min(axis=0).round(2)

    @cached_property
    def optimum(self) -> np.ndarray:
        """The best points that a long search finds."""
        rng, points = np.random.default_rng(0), self.survey
        for _ in range(_SEARCH_TURNS):
            rows = np.unique(np.ravel_multi_index(points.T, self.sizes), return_index=True)[1]
            best = points[rows[self.leaders(self.truth(points[rows]), 50)]]
            points = np.vstack([best, self.near(best, _SEARCH_WIDTH, rng)])
        return best

    @cached_property
    def _whole(self) -> float:
        return _volume(self.gains(self.truth(self.optimum)))

    def spec_text(self, melts: str, with_family: bool = False) -> str:
        """The space, the process, the goals, and the section `melts`, which may be empty.

        With no family, every arm has the same grid.
        """
        solutes = self.solutes.items()
        bounds = ", ".join(f"{name} = [{x[0]}, {x[-1]}]" for name, x in solutes)
        step = ", ".join(f"{name} = {x[1] - x[0]:.6g}" for name, x in solutes)
        lines = [f'[space]\nelements = {[self.base, *self.solutes]}\nbalance = "{self.base}"']
        lines += [f'unit = "wt%"\nbounds = {{ {bounds} }}\nstep = {{ {step} }}']
        if not with_family:
            lines.append('family = "none"')
        for name, levels in self.process.items():
            lines.append(f'[[process]]\nname = "{name}"\nlevels = {list(levels)}')
            if unit := UNITS.get(name.rpartition("_")[2]):
                lines.append(f'unit = "{unit}"')
            if name in self.furnace_runs:
                lines.append(f"per_batch = {self.furnace_runs[name]}")
            if melts and name in self.of_melt:
                lines.append("of_melt = true")
        for name, worst in zip(self.objectives, self.reference, strict=True):
            lines.append(f'[[objectives]]\nname = "{name}"\nunit = "{UNITS[name]}"')
            lines.append(f'goal = "maximize"\nreference = {worst}')
        for name, least in self.minima.items():
            lines.append(f'[[limits]]\nname = "{name}"\nunit = "{UNITS[name]}"\nmin = {least}')
        return "\n".join([*lines, melts])
