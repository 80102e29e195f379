"""Specs with only limits, and with weights, on a simulated aluminium lab with four solutes.

Each campaign has four batches of 8. The picks are those after the seed batch, and are judged by
their true properties. An argument gives the number of campaigns, which is 10 by default.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from commands import header, row

from alloyloop import Campaign

SPACE = """
[space]
unit = "wt%"
family = "none"
elements = ["Al", "Mg", "Si", "Cu", "Mn"]
balance = "Al"
step = 0.1
bounds = { Mg = [0.3, 1.5], Si = [0.3, 1.5], Cu = [0, 0.8], Mn = [0, 0.8] }
"""
LIMITS = {
    "one-sided": {"a": "min = 325", "b": "min = 11.5", "c": "min = 41"},
    "two-sided": {"a": "min = 300\nmax = 315", "b": "min = 12.5", "d": "max = 0"},
    "pass/fail": dict.fromkeys(("e", "f"), 'levels = ["fail", "pass"]\nmin = "pass"'),
}
BATCHES = 4


def properties(mg, si, cu, mn, noise=(0, 0, 0, 0)):
    """Invented: a is like strength, b like elongation, c like conductivity, d like a distortion."""
    a = 150 + 190 * np.tanh(min(mg, 1.4 * si)) + 70 * cu + 25 * mn + 4 * noise[0]
    b = 24 - a / 30 - 5 * max(si - mg / 1.4, 0) - 14 * (mn - 0.3) ** 2 + 0.3 * noise[1]
    c = 52 - 4 * mg - 2 * si - 5 * cu - 9 * mn + 0.3 * noise[2]
    d = 3 * (cu - 0.3) + (si - 0.8) + 0.05 * noise[3]
    e, f = ("pass" if holds else "fail" for holds in (a > 310, b > 11.5))
    return {"a": a, "b": b, "c": c, "d": d, "e": e, "f": f}


def meets(case, x):
    if case == "one-sided":
        return x["a"] >= 325 and x["b"] >= 11.5 and x["c"] >= 41
    if case == "two-sided":
        return 300 <= x["a"] <= 315 and x["b"] >= 12.5 and x["d"] <= 0
    return x["e"] == x["f"] == "pass"


def campaign(goals, measured, seed, policy="auto"):
    """The true properties of each pick after the first batch, and of the recommended alloy."""
    rng, truths = np.random.default_rng(seed), {}
    with tempfile.TemporaryDirectory() as folder:
        text = f'name = "goals"\nseed = {seed}\nmax_batches = {BATCHES}\n{SPACE}{goals}'
        Path(folder, "campaign.toml").write_text(f'{text}[optimizer]\npolicy = "{policy}"\n')
        own = Campaign.open(folder)
        for _ in range(BATCHES):
            rows = []
            for sample in own.ask().to_dict("records"):
                amounts = [sample[f"{name}_wt%"] for name in ("Mg", "Si", "Cu", "Mn")]
                truths[sample["sample_id"]] = properties(*amounts)
                results = properties(*amounts, rng.standard_normal(4))
                rows.append({"sample_id": sample["sample_id"]} | {n: results[n] for n in measured})
            own.tell(rows)
        return [*truths.values()][8:], truths.get(own.insights()["take"])


def main(count):
    header("Limits", "Policy", "Picks that meet them all", "Campaigns whose choice does")
    for case, limits in LIMITS.items():
        goals = "".join(f'[[limits]]\nname = "{n}"\n{keys}\n' for n, keys in limits.items())
        for policy in ("auto", "random"):
            runs = [campaign(goals, limits, seed, policy) for seed in range(count)]
            share = np.mean([meets(case, x) for picks, _ in runs for x in picks])
            good = sum(bool(take and meets(case, take)) for _, take in runs)
            row(case, policy, f"{share:.0%}", f"{good} of {count}")
    header("Weights", "First objective of the picks: median (quartiles)", "Of the choice: median")
    for weights in ((None, None), (4, 1), (1, 1), (1, 4)):
        goals = "".join(
            f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n'
            + (f"weight = {w}\n" if w else "")
            for name, w in zip("ab", weights, strict=True)
        )
        runs = [campaign(goals, "ab", seed) for seed in range(count)]
        low, middle, high = np.percentile(
            [x["a"] for picks, _ in runs for x in picks], [25, 50, 75]
        )
        taken = np.median([take["a"] for _, take in runs])
        title = "{} and {}".format(*weights) if all(weights) else "none"
        row(title, f"{middle:.0f} ({low:.0f} to {high:.0f})", f"{taken:.0f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10)
