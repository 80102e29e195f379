"""Whether the pass rate that `qualify` states is true, and what its aim costs.

The set `held-out` has three simulated plants with invented metallurgy, five or six solutes, three
limits, and scatter of melting and testing. They were written without sight of the method. No number
is fitted on them, but five of their campaigns were read in choosing which setting to tune.

Each campaign minimises the cost in six batches of 8, with `scatter` stated, and then runs
`qualify`. In half of them, every heat is analysed. "Stated" and "true" are the mean pass rates of
the aim. The extra cost is over the cheapest alloy of the grid that truly passes 95%, as far as a
long search finds. Times are the slowest.

The targets are a stated rate within 5 points of the true one in nine campaigns of ten, and an extra
cost of at most 2%. They pull against each other: with less allowance for the models' uncertainty,
the aim is cheaper and the stated rate is less often right.
"""

import argparse
import json
import time
from functools import cache
from importlib import import_module
from pathlib import Path

import numpy as np
from commands import header, row
from plant_labs import PlantLab
from scipy.stats import qmc

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.heats import PASS_RATE, Heats
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.qualification.claim import PassRateClaim
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory


@cache
def labs_of(group: str) -> dict[str, PlantLab]:
    return {lab.name: lab for lab in import_module(f"plant_labs_{group.replace('-', '_')}").LABS}


class Plant:
    """A `PlantLab` as a campaign's lab."""

    def __init__(self, lab: PlantLab, spec: Spec, analyses: bool) -> None:
        self._lab, self._spec, self._analyses = lab, spec, analyses
        self._rng = np.random.default_rng([spec.seed, 7])

    def poll(self, handle: str, samples: list[Sample]) -> list[Outcome]:
        return [Outcome(sample.id, [self._result(sample)]) for sample in samples]

    def _result(self, sample: Sample) -> dict:
        lab, rng = self._lab, self._rng
        given = self._spec.space.amounts(sample.composition) | sample.treatment
        aim = np.array([given.get(name, 0) for name in lab.levels])
        true = lab.truth(heat := lab.melted(aim, rng.standard_normal(len(aim))))
        found = {name: float(rng.normal(true[name], x.scatter)) for name, x in lab.tests.items()}
        found = {name: max(value, 0.01) for name, value in found.items()}
        amounts = dict(zip(lab.solutes, heat.round(3).tolist(), strict=False))
        amounts[lab.base] = round(100 - sum(amounts.values()), 3)
        return found | {f"measured_{n}_wt%": x for n, x in amounts.items() if self._analyses}


@reproducibly()
def play(job: tuple[str, str, int, bool]) -> dict:
    group, name, seed, states_scatter = job
    lab, top = labs_of(group)[name], f'name = "b"\nseed = {seed}\nbatch_size = 8\nmax_batches = 6\n'
    spec, ledger = parse_spec(top + lab.spec_text(states_scatter)), Ledger()
    problem = Problem(spec, GridSpace(spec))
    steps = [
        seconds for _, seconds in run_in_memory(problem, Plant(lab, spec, seed % 2 == 1), ledger)
    ]
    began = time.process_time()
    claim = PassRateClaim.of(Heats(FittedModels(problem, TrainingData.of(spec, ledger))), PASS_RATE)
    window, axes, interval = claim.window, claim.heats.axes, claim.interval
    seconds, columns = time.process_time() - began, [axes.names.index(n) for n in lab.levels]
    aim, below, above = (
        x[columns] for x in (axes.points(claim.aim)[0], window.below, window.above)
    )
    inside = aim - below + (below + above) * qmc.Sobol(len(aim), seed=2).random(4096)
    true = float(lab.pass_rates(aim[None])[0])
    return {
        "lab": name,
        "seed": seed,
        "supported": bool(claim.is_supported),
        "stated": claim.pass_rate,
        "true": true,
        "covered": bool(interval[0] - 0.005 <= true <= interval[1] + 0.005),
        "window": float(lab.pass_chances(inside).mean()),
        "excess": float(lab.cost(aim[None])[0] / lab.cost(lab.cheapest)[0] - 1),
        "step": max(steps),
        "seconds": seconds,
    }


def report(title: str, runs: list[dict]) -> None:
    def column(key: str) -> np.ndarray:
        return np.array([run[key] for run in runs])

    supported, excess = column("supported"), column("excess")
    counts = [supported, np.abs(column("stated") - column("true")) <= 0.05, column("covered")]
    row(
        title,
        *(f"{one.sum()} of {len(runs)}" for one in counts),
        *(f"{column(key).mean():.1%}" for key in ("stated", "true")),
        f"{column('window')[supported].mean():.1%}" if supported.any() else "",
        f"{np.median(excess):.1%}",
        f"{(supported & (excess <= 0.02)).sum()} of {len(runs)}",
        *(f"{column(key).max():.1f}" for key in ("step", "seconds")),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=("tuning", "held-out"), default="tuning")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--unstated", action="store_true", help="leave `scatter` out of the spec")
    parser.add_argument("--runs", type=Path, help="a file for each campaign's own figures")
    options = parser.parse_args()
    names, seeds = labs_of(options.set), range(options.seeds)
    jobs = [(options.set, name, seed, not options.unstated) for name in names for seed in seeds]
    runs = [run for _, run in in_parallel(play, jobs, options.workers)]
    if options.runs:
        options.runs.write_text("\n".join(map(json.dumps, runs)))
    claims = ("a window", "within 5 points", "in its interval", "stated", "true", "true in window")
    header("Plant", *claims, "median extra cost", "within 2%", "CPU s: step", "qualify")
    for name in names:
        report(name, [run for run in runs if run["lab"] == name])
    report("all", runs)


if __name__ == "__main__":
    main()
