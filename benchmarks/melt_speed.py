"""CPU seconds of `step`, as a process of its own, with 60 melts, 600 coupons and 4 variables.

The results come from two simulated labs. Every melt is in stock, with six coupons left.
The family's rules and shipped knowledge apply, as they do by default.
"""

import csv
import io
import tempfile
from pathlib import Path

import numpy as np
from commands import header, measure_cpu, row
from melt_labs import MeltLab
from melt_problems import problems_of

from alloyloop import Campaign

MELTS, COUPONS = 60, 10
LABS = ("Mg-Gd-Y", "Cu-Cr-Zr")


def write_csv(path: Path, rows: list[dict]) -> None:
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def history(lab: MeltLab) -> list[dict]:
    """Random melts, each under different random treatments, as the rows of a result file."""
    rng, melts = np.random.default_rng(0), np.arange(MELTS).repeat(COUPONS)
    points = lab.draw(MELTS, rng)[melts]
    own = np.setdiff1d(np.arange(len(lab.axes)), lab.melt_axes)
    treatments = [rng.choice(lab.sizes[own].prod(), COUPONS, replace=False) for _ in range(MELTS)]
    points[:, own] = np.transpose(np.unravel_index(np.ravel(treatments), lab.sizes[own]))
    rows, values = [], lab.measure(points, melts.tolist(), 0, 0).round(1)
    for melt, point, found in zip(melts, points, values, strict=True):
        given = {name: x[n] for (name, x), n in zip(lab.axes.items(), point, strict=True)}
        amounts = {name: given.pop(name) for name in lab.solutes}
        amounts[lab.base] = round(100 - sum(amounts.values()), 6)
        results = dict(zip(lab.properties, found, strict=True))
        rows.append({"melt_id": f"H{melt}", **amounts, **given, **results})
    return rows


def main() -> None:
    header("`step`", "melts", "coupons", "CPU s", "MiB")
    for lab in map(problems_of("held-out").get, LABS):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            spec = f'name = "speed"\nbatch_size = 16\n{lab.spec_text("[melts]", with_family=True)}'
            (folder / "campaign.toml").write_text(spec, encoding="utf-8")
            write_csv(folder / "known.csv", history(lab))
            campaign = Campaign.open(folder)
            campaign.import_file(folder / "known.csv")
            campaign.mark_in_stock([f"H{number}" for number in range(MELTS)])
            known = list(csv.DictReader(io.StringIO(campaign.export())))
            spent = measure_cpu("step", folder)
            if not (folder / "outbox" / "batch-001.csv").exists():
                raise SystemExit(f"{lab.name}: the step proposed no batch.")
            goals = " and ".join(lab.objectives).replace("_", " ")
            row(f"{lab.name}, {goals}", len({r["melt_id"] for r in known}), len(known), *spent)


if __name__ == "__main__":
    main()
