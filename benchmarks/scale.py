"""The slowest `step` on large simulated problems, and how time grows with the candidates.

The campaigns of the first two tables use shipped knowledge, which takes a second search. With the
argument `histories`, only the steps after large imports are timed.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from campaigns import play
from commands import header, measure, measure_cpu, row
from pools import Benchmark
from suite import composition_grid

from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.models.simulation import true_phases, true_values
from alloyloop.domain.space.candidates import Candidates

TWELVE = ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V", "Ti", "Mo", "Nb", "W"]
OBJECTIVES = [
    "hardness",
    "elongation",
    "modulus",
    "conductivity",
    "melting",
    "first",
    "second",
    "third",
]
CASES = [
    (
        "8 elements, 27,000 candidates, 5 objectives, batch 16",
        TWELVE[:8],
        'pool = "pool.csv"',
        5,
        16,
        64,
    ),
    ("12 elements at 1 at%, 5 objectives", TWELVE, "step = 1", 5, 8, 48),
    ("any 5 of 50 elements", list(SYMBOLS[19:69]), "step = 1\nmax_elements = 5", 2, 8, 48),
    ("8 objectives", TWELVE[:6], "step = 5", 8, 8, 48),
    ("batch 96, 3 objectives", TWELVE[:6], "step = 5", 3, 96, 192),
    ("1,000 results, 3 objectives", TWELVE[:6], "step = 5", 3, 8, 1000),
]
HISTORIES = (1_500, 15_000)


def random_alloys(elements: list[str], count: int, seed: int) -> Candidates:
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(len(elements), min(1, 4 / len(elements))), 2 * count)
    fractions = np.array([rng.multinomial(25, share) for share in shares]) / 25
    return (
        Candidates(tuple(elements), (), fractions, np.zeros((2 * count, 0)))
        .distinct()
        .take(slice(count))
    )


def write(path: Path, alloys: Candidates, results: dict) -> None:
    columns = dict(zip(alloys.elements, alloys.fractions.T, strict=True)) | results
    lines = [columns, *zip(*columns.values(), strict=True)]
    path.write_text("\n".join(",".join(map(str, line)) for line in lines))


def write_spec(folder: Path, elements: list[str], space: str, names: list[str], size: int) -> None:
    lines = [f'name = "scale"\nbatch_size = {size}\n[space]\nelements = {elements}\n{space}']
    lines += [f'[[objectives]]\nname = "{name}"\ngoal = "maximize"' for name in names]
    lines += ['[feasibility]\n[lab]\nkind = "simulated"']
    (folder / "campaign.toml").write_text("\n".join(lines))


def import_results(
    folder: Path, elements: list[str], names: list[str], count: int
) -> tuple[float, float]:
    made = random_alloys(elements, count, 1)
    results = {name: true_values(name, made) for name in names} | {"phase": true_phases(made)}
    write(folder / "known.csv", made, results)
    return measure_cpu("import", folder, folder / "known.csv")


def histories() -> None:
    """The second step also records the first batch's results."""
    header("Slower of two steps: 3 objectives, with the phase classifier", "CPU s", "MiB")
    for count in HISTORIES:
        with tempfile.TemporaryDirectory() as scratch:
            folder, elements, names = Path(scratch), TWELVE[:6], OBJECTIVES[:3]
            write_spec(folder, elements, "step = 5", names, 8)
            importing = import_results(folder, elements, names, count)
            row(f"importing {count:,} rows", *importing)
            steps = [measure_cpu("step", folder) for _ in range(2)]
            row(f"{count:,} imported samples", *map(max, zip(*steps, strict=True)))


def main() -> None:
    header("Slowest of three steps, with the phase classifier", "Seconds", "MiB")
    for title, elements, space, objectives, size, known in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            folder, names = Path(scratch), OBJECTIVES[:objectives]
            write_spec(folder, elements, space, names, size)
            write(folder / "pool.csv", random_alloys(elements, 27_000, 0), {})
            steps = [measure("step", folder)]
            import_results(folder, elements, names, known)
            steps += [measure("step", folder) for _ in range(2)]
            row(title, *map(max, zip(*steps, strict=True)))
    histories()
    header("Candidates (2 objectives, batch 20)", "CPU s a batch")
    space = composition_grid("Al V Cr Fe Co Ni", 5)
    for count in (500, 5000, 50_000):
        alloys = space.sample(count, np.random.default_rng(0))
        values = np.column_stack([true_values(name, alloys) for name in OBJECTIVES[:2]])
        row(
            f"{count:,}",
            float(
                np.mean(
                    play(Benchmark("", alloys.elements, alloys.fractions, values, 20), 0)["seconds"]
                )
            ),
        )


if __name__ == "__main__":
    histories() if sys.argv[1:] == ["histories"] else main()
