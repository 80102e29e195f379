"""A simulated superalloy in wt%: how near six batches of 8 come to its optimum, and a large step.

Strength is a smooth peak in nine elements and three process variables, with 1% noise and one
furnace run a batch. Each seed puts the peak somewhere else, and gives it other widths. The model's
curvature term was chosen on other peaks of this kind.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from commands import header, measure, row

from alloyloop import Campaign
from alloyloop.flows.parallel import in_parallel

BOUNDS = {"Cr": (8, 22), "Co": (0, 20), "Mo": (0, 6), "W": (0, 8), "Al": (1, 6), "Ti": (0, 5)}
BOUNDS |= {"C": (0.02, 0.15), "B": (0, 0.03)}
MORE = {"Nb": (0, 5), "Ta": (0, 8), "Re": (0, 4), "Hf": (0, 1.5), "Zr": (0, 0.1), "Fe": (0, 10)}
PROCESS = """[[process]]
name = "solution"
levels = [1050, 1085, 1120, 1155, 1190]
per_batch = 1
[[process]]
name = "ageing"
range = [650, 900]
[[process]]
name = "hours"
range = [1, 100]
"""
MORE_PROCESS = """[[process]]
name = "cooling"
levels = ["air", "oil", "furnace"]
[[process]]
name = "cold_work"
range = [0, 40]
"""


def create(folder: Path, bounds: dict, top: str, tail: str) -> Campaign:
    limits = ", ".join(f"{name} = {list(ends)}" for name, ends in bounds.items())
    (folder / "campaign.toml").write_text(
        f'name = "superalloy"\n{top}\n[space]\nunit = "wt%"\nelements = {["Ni", *bounds]}\n'
        f'balance = "Ni"\nbounds = {{ {limits} }}\n'
        'constraints = ["Al + Ti <= 9", "ageing <= solution - 200"]\n'
        f'[[objectives]]\nname = "strength"\ngoal = "maximize"\nestimate = "none"\n{tail}'
    )
    return Campaign.open(folder)


def play(job: tuple[int, str]) -> list[float]:
    """The best true strength after each batch, as a share of the peak's."""
    seed, policy = job
    rng = np.random.default_rng(seed)
    peak, widths = rng.uniform(0.2, 0.7, 11), rng.uniform(0.6, 1.5, 11)
    reached = []
    with tempfile.TemporaryDirectory() as scratch:
        tail = f'{PROCESS}[optimizer]\npolicy = "{policy}"'
        campaign = create(Path(scratch), BOUNDS, f"seed = {seed}\nmax_batches = 6", tail)
        while len(batch := campaign.ask()):
            places = [(batch[f"{name}_wt%"] - a) / (b - a) for name, (a, b) in BOUNDS.items()]
            places += [(batch["solution"] - 1050) / 140, (batch["ageing"] - 650) / 250]
            gaps = (np.column_stack([*places, np.log10(batch["hours"]) / 2]) - peak) / widths
            share = 0.4 + 0.6 * np.exp(-(gaps**2).sum(axis=1))
            batch["strength"] = 1200 * share * rng.normal(1, 0.01, len(batch))
            campaign.tell(batch)
            reached.append(share.max())
    return np.maximum.accumulate(reached).tolist()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    header("Policy", "Seed batch", "After six batches", "Worst run", "Runs within 4%")
    for policy in ("auto", "random"):
        runs = np.array([run for _, run in in_parallel(play, [(seed, policy) for seed in seeds])])
        last = runs[:, -1]
        row(policy, runs[:, 0].mean(), last.mean(), last.min(), f"{(last >= 0.96).mean():.0%}")
    header("Slowest of three steps", "Seconds", "MiB")
    with tempfile.TemporaryDirectory() as scratch:
        tail = PROCESS + MORE_PROCESS + '[feasibility]\n[lab]\nkind = "simulated"'
        create(Path(scratch), BOUNDS | MORE, "", tail)
        steps = [measure("step", scratch) for _ in range(3)]
        row("15 elements, 5 process variables", *map(max, zip(*steps, strict=True)))


if __name__ == "__main__":
    main()
