"""The two CALPHAD pools, and problems on them whose every answer is known.

Needs only NumPy and moocore, so that the peers' environment can import it too.
"""

import csv
import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import moocore
import numpy as np

DATA = Path(os.environ.get("ALLOYLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
BATCHES = 6

FCC = "fcc_calphad_2000.csv"
BCC = "bcc_calphad_1000.csv"
ELEMENTS = {
    FCC: ("Al", "V", "Cr", "Fe", "Co", "Ni"),
    BCC: ("Ti", "V", "Nb", "Mo", "Hf", "Ta", "W"),
}
DENSITY = "PROP RT Density (g/cm3)"
HEAT_CAPACITY = "PROP RT Heat Cap (J/(mol K))"
CONDUCTIVITY = "PROP RT Therm Cond (W/(mK))"
STRENGTH = "Yield Strength (MPa)"
FREEZING_RANGE = "Solidification Range (K)"


@cache
def records(file: str) -> list[dict[str, str]]:
    with (DATA / file).open(encoding="utf-8-sig") as text:
        return [row for row in csv.DictReader(text) if any(row.values())]


def columns(file: str, names: tuple[str, ...] | list[str]) -> np.ndarray:
    return np.array([[float(row[name]) for name in names] for row in records(file)])


@dataclass
class Benchmark:
    """Alloys as fractions, and their true values, signed so that larger is better."""

    name: str
    elements: tuple[str, ...]
    fractions: np.ndarray
    values: np.ndarray
    batch_size: int
    noise: float = 0.0
    """Standard deviation of a measurement, as a share of the property's own."""

    @cached_property
    def reference(self) -> np.ndarray:
        return self.values.min(axis=0)

    @cached_property
    def scaled(self) -> np.ndarray:
        return (self.values - self.reference) / np.ptp(self.values, axis=0)

    @cached_property
    def whole(self) -> float:
        return _volume(self.scaled)

    def score(self, rows: list[int] | np.ndarray) -> float:
        """The share of the pool's hypervolume that these rows reach."""
        return _volume(self.scaled[rows]) / self.whole

    def scores(self, batches: list[list[int]]) -> list[float]:
        return [self.score(np.concatenate(batches[: n + 1])) for n in range(len(batches))]


def _volume(points: np.ndarray) -> float:
    if points.shape[1] == 1:
        return float(points.max())
    # Not maximise=True, with which moocore negates an unpickled array in place.
    return float(moocore.hypervolume(-points, ref=np.zeros(points.shape[1])))


def on_pool(name: str, file: str, goals: dict[str, int], batch_size: int) -> Benchmark:
    values = columns(file, list(goals)) * list(goals.values())
    return Benchmark(name, ELEMENTS[file], columns(file, ELEMENTS[file]), values, batch_size)


def headline() -> dict[str, Benchmark]:
    benchmarks = [
        on_pool("fcc2", FCC, {DENSITY: 1, HEAT_CAPACITY: 1}, 20),
        on_pool("bcc2", BCC, {"Sconf": 1, CONDUCTIVITY: 1}, 8),
        on_pool("fcc3", FCC, {STRENGTH: 1, CONDUCTIVITY: 1, FREEZING_RANGE: -1}, 8),
    ]
    return {benchmark.name: benchmark for benchmark in benchmarks}
