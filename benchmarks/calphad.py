"""`calphad` on MatCalc's Ni database: its speed, and its agreement with `pycalphad.equilibrium`.

It uses both cores, and the memory is that of one worker. The `superalloy` and `melting` runs have
six elements. The `simplex` run has two to six of Al, V, Cr, Fe, Co and Ni. Where two answers
differ, the one of lower Gibbs energy is the better. Arguments may name the parts to run.
"""

import csv
import os
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from commands import header, measure, row

from alloyloop.adapters.calphad.database import ThermodynamicDatabase, components
from alloyloop.adapters.calphad.equilibrium import PASCALS, EquilibriumSolver
from alloyloop.domain.alloys.composition import from_weights

DATA = Path(os.environ.get("ALLOYLOOP_DATA", Path(__file__).parents[2] / "shared" / "data"))
DATABASE = DATA / "thermo" / "mc_ni_v2.034.pycalphad.tdb"
KELVIN = 1173.0
BOUNDS = {"Cr": (6, 18), "Co": (2, 18), "Al": (2, 6), "Ti": (0.5, 4), "W": (1, 8)}
SUPERALLOY = f"""unit = "wt%"
elements = ["Ni", "Cr", "Co", "Al", "Ti", "W"]
balance = "Ni"
bounds = {{ {", ".join(f"{name} = {list(pair)}" for name, pair in BOUNDS.items())} }}"""
SIMPLEX = 'elements = ["Al", "V", "Cr", "Fe", "Co", "Ni"]\nstep = 5'
"""Alloys of two to six elements, so that dozens of systems are compiled."""
RUNS = {
    "superalloy": [(SUPERALLOY, 1000, False)],
    "melting": [(SUPERALLOY, 100, False), (SUPERALLOY, 100, True)],
    "simplex": [(SIMPLEX, 1000, False)],
}
COMPARED = 40


def main() -> None:
    parts = sys.argv[1:] or [*RUNS, "agreement"]
    if timed := [part for part in parts if part in RUNS]:
        header("Run", "Alloys", "Melting", "Seconds", "CPU seconds", "MiB", "Blank")
    for part in timed:
        for space, size, melting in RUNS[part]:
            row(part, size, "yes" if melting else "no", *run(space, size, melting))
    if "agreement" in parts:
        agreement()


def run(space: str, size: int, melting: bool) -> tuple[float, float, int, int]:
    """Wall and CPU seconds, the largest process's MiB, and the alloys with a blank cell."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, before = Path(scratch), cpu_seconds()
        objective = '[[objectives]]\nname = "strength"\ngoal = "maximize"'
        (folder / "campaign.toml").write_text(f'name = "screen"\n[space]\n{space}\n{objective}\n')
        options = ["--size", size, "--melting" if melting else "--no-melting"]
        options += ["--database", DATABASE, "--temperature", f"{KELVIN}K"]
        seconds, memory = measure("calphad", folder, *options, "--output", folder / "pool.csv")
        rows = list(csv.DictReader((folder / "pool.csv").read_text().splitlines()))
        blank = sum("" in one.values() for one in rows)
        return seconds, cpu_seconds() - before, round(memory), blank


def agreement() -> None:
    """Where the answers differ, the one of lower Gibbs energy is the better."""
    from pycalphad import Database, equilibrium, variables

    elements, rng = ["Ni", *BOUNDS], np.random.default_rng(0)
    system = EquilibriumSolver(ThermodynamicDatabase(DATABASE.read_bytes()), elements)
    plain, gaps, excesses = Database(DATABASE), [], []
    for _ in range(COMPARED):
        weights = {name: rng.uniform(*pair) for name, pair in BOUNDS.items()}
        alloy = from_weights({**weights, "Ni": 100 - sum(weights.values())})
        conditions = {variables.X(name.upper()): alloy[name] / 100 for name in BOUNDS}
        conditions |= {variables.T: KELVIN, variables.P: PASCALS, variables.N: 1}
        theirs = equilibrium(plain, components(elements), list(plain.phases), conditions)
        ours = system.equilibrium(alloy, KELVIN)
        gamma_prime = theirs.NP.where(theirs.Phase == "GAMMA_PRIME").sum().item()
        gaps.append(abs(sum(one.fraction for one in ours if one.name == "L12") - gamma_prime))
        excesses.append(sum(one.fraction * one.energy for one in ours) - theirs.GM.item())
    lower, higher = np.array(excesses) < -0.01, np.array(excesses) > 0.01
    header("Gibbs energy against pycalphad.equilibrium", "Alloys", "Largest gap in fraction_L12")
    for words, chosen in (("the same", ~lower & ~higher), ("lower", lower), ("higher", higher)):
        row(words, chosen.sum(), float(np.array(gaps)[chosen].max(initial=0)))


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
