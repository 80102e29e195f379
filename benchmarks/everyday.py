"""Everyday commands and large imports, each as a whole process.

The campaign has the 53,124 alloys of six elements at 5 at%, with the phase classifier.
"""

import tempfile
from pathlib import Path
from statistics import median

import numpy as np
from commands import header, measure, row


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "grid"
        goals = ["--maximize", "hardness", "--minimize", "density", "--phases", "FCC"]
        measure("init", folder, "--elements", "Al,V,Cr,Fe,Co,Ni", *goals, "--lab", "simulated")
        steps = [measure("step", folder) for _ in range(6)]
        header("Command", "Seconds", "MiB")
        row("`step`, seed batch", *steps[0])
        row("`step`, slowest of batches 2 to 6", *map(max, zip(*steps[1:], strict=True)))
        for words in (["status", folder], ["--help"]):
            runs = [measure(*words) for _ in range(5)]
            row(f"`{words[0]}`, median of 5", *map(median, zip(*runs, strict=True)))
        for count in (10_000, 100_000):
            row(f"`import`, {count:,} rows", *importing(Path(scratch) / str(count), count))


def importing(folder: Path, count: int) -> tuple[float, float]:
    measure(
        "init", folder, "--elements", "Al,Co,Ni", "--maximize", "hardness", "--minimize", "density"
    )
    rng = np.random.default_rng(0)
    rows = np.hstack([100 * rng.dirichlet([1, 1, 1], count), rng.uniform(1, 9, (count, 2))])
    lines = [f"melt {n},{','.join(f'{x:.4f}' for x in cells)},FCC" for n, cells in enumerate(rows)]
    (folder / "rows.csv").write_text("\n".join(["id,Al,Co,Ni,hardness,density,phase", *lines]))
    return measure("import", folder, folder / "rows.csv")


if __name__ == "__main__":
    main()
