"""Phase suggestions for simulated X-ray patterns, whose truth is known, and for a few real ones.

The simulated patterns have random widths (0.08° to 0.8°), counts, texture and height errors. A
second phase has 5% to 100% of the first one's height. For an ordered or unknown phase, and for a
cobalt anode taken for copper, the right answer is no suggestion. The thresholds were set on other
patterns from the same simulator, so real ones will do worse.

There are only three real patterns of metals. All have broad peaks, all were in view while the
method was written, and none comes with a label. Their compositions are read from their names. The
handbook's ruthenium has a = 2.706 Å and c = 4.282 Å. No real pattern of a cast or wrought alloy was
tested. The three vendors' files are offered as patterns of CoCrFeMnNi, which they are not.

The arguments are the number of patterns of each kind, and a seed.
"""

import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from commands import header, row
from threadpoolctl import threadpool_limits

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from lab_bench import spec
from reference_data import DATA
from simulated_patterns import pattern

from alloyloop.adapters.instruments import RawFile, read_raw
from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.diffraction.suggestion import suggest

CANTOR = dict.fromkeys(["Co", "Cr", "Fe", "Mn", "Ni"], 20)
WITH_AL = {"Al": 15} | dict.fromkeys(["Co", "Cr", "Fe", "Ni"], 21.25)
TITANIUM, STEEL = {"Ti": 86, "Al": 10, "V": 4}, {"Fe": 71, "Cr": 23, "Ni": 6}
COBALT, SILUMIN = {"Co": 68, "Cr": 28, "Mo": 4}, {"Al": 88, "Si": 12}
KINDS = {
    "FCC": [(CANTOR, ("FCC", 3.597)), ({"Al": 97, "Mg": 3}, ("FCC", 4.063))],
    "BCC": [(dict.fromkeys(["Nb", "Mo", "Ta", "W"], 25), ("BCC", 3.213)), (STEEL, ("BCC", 2.876))],
    "HCP": [(TITANIUM, ("HCP", 2.925, 4.67)), ({"Mg": 97, "Al": 3}, ("HCP", 3.2, 5.2))],
    "two of them": [
        (WITH_AL, ("FCC", 3.595), ("BCC", 2.872)),
        (STEEL, ("BCC", 2.878), ("FCC", 3.607)),
        (TITANIUM, ("HCP", 2.925, 4.67), ("BCC", 3.22)),
        (COBALT, ("FCC", 3.575), ("HCP", 2.535, 4.1)),
    ],
    "ordered, or with another phase": [
        ({"Ni": 50, "Al": 50}, ("B2", 2.887)),
        ({"Ni": 75, "Al": 25}, ("L12", 3.572)),
        (SILUMIN, ("FCC", 4.05), ("diamond", 5.431)),
        (STEEL, ("BCC", 2.876), ("FCC", 4.33)),
    ],
    "cobalt anode taken for copper": [(CANTOR, ("FCC", 3.597)), (STEEL, ("BCC", 2.876))],
}
REAL = {
    "xrd_Ru.xy": {"Ru": 100},
    "xrd_RuPt.csv": {"Ru": 50, "Pt": 50},
    "xrd_RuPtPdIrRh.xy": dict.fromkeys(["Ru", "Pt", "Pd", "Ir", "Rh"], 20),
    "xrd_panalytical.xrdml": CANTOR,
    "xrd_rigaku.rasx": CANTOR,
    "xrd_bruker.brml": CANTOR,
}
"""The compositions are read from the names. The last three are not of this alloy at all."""


def simulated(kind, number, rng):
    """The outcome for one random pattern, and the relative error of a if it was right."""
    composition, *phases = KINDS[kind][number % len(KINDS[kind])]
    shares, scale = [1, np.exp(rng.uniform(np.log(0.05), 0))], rng.uniform(0.99, 1.01)
    phases = [(p[0], s, *np.multiply(p[1:], scale)) for p, s in zip(phases, shares, strict=False)]
    counts = 10 ** rng.uniform(2.7, 4.7)
    x, y = pattern(
        *phases,
        seed=rng.integers(2**31),
        anode="Co" if "anode" in kind else "Cu",
        width=np.exp(rng.uniform(np.log(0.08), np.log(0.8))),
        counts=counts,
        background=counts * 10 ** rng.uniform(-2.3, -0.5),
        height_mm=rng.normal(0, 0.2),
        texture=rng.uniform(0, 1.2),
        faults=rng.uniform(0, 0.08),
        alpha2=rng.choice([0, 0.5, 0.5]),
        beta=rng.choice([0, 0.01]),
        scan=(20, rng.choice([90, 100, 120]), 0.02),
    )
    found = suggest(x, y, ANODES["Cu"], composition)
    if not found.label:
        return "none", None
    if "anode" in kind or found.label != "+".join(sorted(phase[0] for phase in phases)):
        return "wrong", None
    fitted = next(one for one in found.best.phases if one.lattice == phases[0][0])
    return "right", abs(fitted.a / phases[0][2] - 1)


def _cell(phase):
    axis = f", c = {phase.c:.3f}" if phase.lattice == "HCP" else ""
    return f"{phase.lattice}: a = {phase.a:.3f}{axis}"


def main(count=40, seed=1):
    header("Simulated", "Right", "No suggestion", "Wrong", "Median error of a", "CPU s each")
    for number, kind in enumerate(KINDS):
        rng, start = np.random.default_rng([seed, number]), time.process_time()
        results = [simulated(kind, n, rng) for n in range(count)]
        tally = Counter(outcome for outcome, _ in results)
        errors = [error for _, error in results if error is not None]
        error = f"{np.median(errors):.3%}" if errors else ""
        seconds = (time.process_time() - start) / count
        cells = kind, tally["right"], tally["none"], tally["wrong"], error, f"{seconds:.1f}"
        row(*cells)
    header("Real", "Suggestion", "Reason", "Fitted, in Å")
    for name, composition in REAL.items():
        trace = read_raw(RawFile(name, (DATA / "instruments" / name).read_bytes(), spec())).trace
        found = suggest(trace.x, trace.y, ANODES["Cu"], composition)
        cells = map(_cell, found.best.phases if found.best else ())
        row(name, found.label or "none", found.reason, "; ".join(cells))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*map(int, sys.argv[1:]))
