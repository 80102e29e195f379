"""alloyloop's k-medoids against scikit-learn-extra's, and the time of `seed downselect`.

scikit-learn-extra needs NumPy 1, so it runs in an environment of its own, with `numpy<2`,
`scikit-learn<1.6` and `setuptools`. The argument is that environment's Python.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from commands import header, measure, row
from pools import ELEMENTS, FCC, columns
from scipy.spatial.distance import cdist

from alloyloop.domain.numerics.kmedoids import kmedoids

SEEDS = 5
THEIRS = """
import json, sys, time, numpy
from sklearn_extra.cluster import KMedoids
points, method, seeds = json.load(sys.stdin)
for seed in range(seeds):
    start = time.process_time()
    model = KMedoids(20, method=method, init="k-medoids++", random_state=seed)
    print(model.fit(numpy.array(points)).inertia_, time.process_time() - start)
"""


def total_distance(points: np.ndarray, medoids: np.ndarray) -> float:
    return float(cdist(points, points[medoids]).min(axis=1).sum())


def main() -> None:
    points = columns(FCC, ELEMENTS[FCC])
    header(f"k = 20 on the FCC pool, mean of {SEEDS} seeds", "Total distance", "CPU s")
    for name, swaps in (("alternating", False), ("with swaps", True)):
        start = time.process_time()
        found = [kmedoids(points, 20, np.random.default_rng(n), swaps=swaps) for n in range(SEEDS)]
        seconds = (time.process_time() - start) / SEEDS
        row(
            f"alloyloop, {name}",
            f"{np.mean([total_distance(points, m) for m in found]):.1f}",
            seconds,
        )
    for method in ("alternate", "pam") if sys.argv[1:] else ():
        given = json.dumps([points.tolist(), method, SEEDS])
        lines = subprocess.check_output([sys.argv[1], "-c", THEIRS], input=given, text=True)
        loss, seconds = np.loadtxt(lines.splitlines()).mean(axis=0)
        row(f"scikit-learn-extra, {method}", f"{loss:.1f}", float(seconds))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "grid"
        measure("init", folder, "--elements", ",".join(ELEMENTS[FCC]), "--maximize", "hardness")
        header("Command", "Seconds", "MiB")
        row(
            "`seed downselect`, 53,124 to 2,000",
            *measure("seed", "downselect", folder, "--output", folder / "p.csv"),
        )


if __name__ == "__main__":
    main()
