"""A simulated age-hardening lab, whose peak moves with the composition, and its ledger."""

import numpy as np
from lab_bench import spec_text

from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.record.ledger import Ledger

MELT_SCATTER, COUPON_SCATTER = 5.0, 1.5
TEMPERATURES, HOURS = (150, 175, 200), (0.5, 1, 2, 4, 8, 16, 32, 64)
SPACE = """elements = ["Al", "Mg", "Si"]
balance = "Al"
step = 0.05
bounds = { Mg = [0.4, 1.4], Si = [0.4, 1.2] }"""
PROCESS = f"""
[melts]
[[process]]
name = "ageing"
unit = "°C"
levels = {list(TEMPERATURES)}
[[process]]
name = "hours"
levels = {list(HOURS)}
"""
GOAL = '[[objectives]]\nname = "hardness"\nunit = "HV"\ngoal = "maximize"\nestimate = "none"\n'


def ageing_spec(tail=""):
    return spec_text(space=SPACE, objectives=GOAL, tail=PROCESS + tail)


def hardness(alloy, treatment):
    progress = np.log(treatment["hours"]) + 14000 * (1 / 448 - 1 / (treatment["ageing"] + 273))
    peak = 3.5 - 2 * alloy["Si"]
    return 55 + (20 + 30 * alloy["Mg"] + 15 * alloy["Si"]) / (1 + ((progress - peak) / 2.5) ** 2)


def any_alloy(rng):
    mg, si = rng.integers(8, 29) / 20, rng.integers(8, 25) / 20
    return {"Al": 100 - mg - si, "Mg": mg, "Si": si}


def coupons(rng, alloys, each):
    """(melt, alloy, treatment, hardness) for so many coupons from a melt of each alloy."""
    grid, rows = [{"ageing": t, "hours": h} for t in TEMPERATURES for h in HOURS], []
    for number, alloy in enumerate(alloys):
        offset = rng.normal(0, MELT_SCATTER)
        for treatment in rng.permutation(grid)[:each]:
            value = hardness(alloy, treatment) + offset + rng.normal(0, COUPON_SCATTER)
            rows.append((f"M{number}", alloy, treatment, value))
    return rows


def models_of(rows, tail="", batch_of=lambda melt: 1):
    """A value that is a dictionary gives several results, each a number or a text."""
    spec, ledger = parse_spec(ageing_spec(tail)), Ledger()
    for number, (melt, alloy, treatment, value) in enumerate(rows):
        sample = f"S-001-{number:04}"
        ledger.add([Sample(sample, batch_of(melt), alloy, treatment, melt=melt)])
        for name, given in (value if isinstance(value, dict) else {"hardness": value}).items():
            cells = (None, given) if isinstance(given, str) else (given, "")
            ledger.add([Measurement(len(ledger.measurements), sample, name, *cells)])
    return FittedModels(build_problem(spec, {}), TrainingData.of(spec, ledger))
