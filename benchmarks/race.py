"""alloyloop against random picks, BoTorch and BayBE, on the measured and the computed pools.

The first table has seven tables of real measurements with their treatments, in batches of 8, from
a cold start. All seven were in view when the rules of the search were chosen. `ti_modulus` is
mostly noise. The cells give the regret and its standard error.

The second table has pools that were computed by CALPHAD. The peers have only three runs there, so
their figures are rough. `bcc2` flatters alloyloop: its entropy objective is one of the descriptors.

| Pool | Objectives (↓ is minimised) |
|---|---|
| `finemet` | coercivity ↓ |
| `ni_superalloy_tensile`, `hea_tensile` | yield strength, elongation |
| `ti_modulus` | modulus ↓ |
| `niti_sma` | enthalpy, hysteresis ↓ |
| `steel_fatigue_nims` | fatigue strength |
| `superalloy_solvus` | γ′ solvus |
| `fcc2` | density, heat capacity; in batches of 20 |
| `bcc2` | entropy, conductivity |
| `fcc3` | yield strength, conductivity, freezing range ↓ |

The peers' scores come from `peers.jsonl`, which `peers.py` fills. Given `--peers-python`, the
Python of their environment, one BoTorch campaign is timed beside ours.
"""

import argparse
import json
import subprocess

import numpy as np
import peers
from campaigns import coverage, play, played, regrets
from commands import header, row
from pools import Benchmark, computed, measured
from scipy.stats import gmean, sem

RANDOM = {"strategy": "random", "policy": "random"}
PEERS = ("botorch", "baybe")


def cell(runs: list[dict]) -> str:
    return f"{regrets(runs).mean():.3f} ± {sem(regrets(runs)):.3f}" if runs else "not run"


def race(problems: dict[str, Benchmark], seeds: range) -> np.ndarray:
    """Prints a row for each problem, and gives the mean regrets: (problems, contestants)."""
    header("Regret", "random picks", "BoTorch", "BayBE", "alloyloop", "covered", "peers' runs")
    cached, means, ours = peers.cached(), [], []
    for name, problem in problems.items():
        theirs = [[r for r in cached if (r["peer"], r["problem"]) == (p, name)] for p in PEERS]
        ours.append(played([(problem, n, {}) for n in seeds]))
        everyone = [played([(problem, n, RANDOM) for n in seeds]), *theirs, ours[-1]]
        row(f"`{name}`", *map(cell, everyone), coverage(ours[-1]), len(theirs[0]))
        means.append([regrets(runs).mean() if runs else np.nan for runs in everyone])
    row("mean", *np.mean(means, axis=0), coverage([run for runs in ours for run in runs]), "")
    return np.array(means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--peers-python")
    options = parser.parse_args()
    means = race(measured(), range(options.seeds)).mean(axis=0)
    print(f"\nAgainst the better peer's mean: {means[3] / means[1:3].min():.2f}")
    means = race(computed(), range(options.seeds))
    ratios = means[:, 3] / np.nanmin(means[:, 1:3], axis=1)
    print(f"\nAgainst the better peer: {ratios.round(2)}, geometric mean {gmean(ratios):.2f}")
    fast = np.mean([play(computed()["fcc2"], n)["seconds"] for n in range(3)])
    runs = [r for r in peers.cached() if (r["peer"], r["problem"]) == ("botorch", "fcc2")]
    if options.peers_python:
        runs = [
            json.loads(subprocess.check_output([options.peers_python, peers.__file__, "--time"]))
        ]
    slow = np.mean([run["seconds"] for run in runs])
    print(f"fcc2, CPU s a batch: BoTorch {slow:.1f}, ours {fast:.3f} ({slow / fast:.0f}×)")


if __name__ == "__main__":
    main()
