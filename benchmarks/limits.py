"""Campaigns that maximise strength under a limit on elongation, which falls as strength rises.

Between 15 and 70% of each pool breaks the limit. "Past the limit" counts the samples after the seed
batch. Regret is that of the strongest sample within the limit. The defaults were chosen on other
seeds of these problems.
"""

import argparse
from dataclasses import replace

import funnel_cases
import numpy as np
from campaigns import BenchmarkLab, alloys_of, regret
from commands import header, row
from pools import BATCHES, Benchmark, on_measured

from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory

SIMULATED, ALUMINIUM = "simulated solid solutions", "simulated aged aluminium"
KINDS = (SIMULATED, ALUMINIUM, "hea_tensile", "ni_superalloy_tensile")


def aluminium(rng: np.random.Generator) -> Benchmark:
    """Strength peaks at one degree of ageing, and elongation is nearly a line in it."""
    x = rng.uniform([0.01, 0.01, 0], [0.04, 0.04, 0.01], (3000, 3)).round(3)
    celsius, decades = 10.0 * rng.integers(10, 21, 3000), rng.integers(0, 9, 3000) / 4
    ageing = decades + (celsius - 120) / 35 - rng.uniform(1, 2.5)
    peak = 12_000 * np.minimum(x[:, 0], rng.uniform(1, 1.5) * x[:, 1])
    strength = 120 + x @ rng.uniform(500, 3000, 3) + peak * np.exp(-((ageing / 1.5) ** 2))
    elongation = 25 - strength / 40 - x @ rng.uniform(0, 100, 3)
    values = np.transpose([strength, elongation]) + rng.normal(0, [10, 0.5], (3000, 2))
    fractions = np.column_stack([1 - x.sum(axis=1), x])
    treatments = {"celsius": celsius, "decades": decades}
    return Benchmark(ALUMINIUM, ("Al", "Zn", "Mg", "Cu"), fractions, values, 8, 0, treatments)


def case_of(kind: str, seed: int) -> Benchmark:
    if kind == SIMULATED:
        case = funnel_cases.simulated(seed, with_elongation=True)
        return replace(case, values=case.values[:, 1:])
    if kind == ALUMINIUM:
        return aluminium(np.random.default_rng(seed))
    return on_measured(kind, {"y_yield_MPa": 1, "y_elongation_pct": 1})


def play(job: tuple[str, int], settings: Settings = DEFAULTS) -> tuple[float, float]:
    """The share of samples past the limit after the seed, and the regret among those within it."""
    case, seed = case_of(*job), job[1]
    strength, elongation = case.values.T
    least = np.quantile(elongation, np.random.default_rng(seed).uniform(0.15, 0.7))
    lines = [f'name = "b"\nseed = {seed}\nmax_batches = {BATCHES}']
    lines += [f'[space]\nelements = {list(case.elements)}\npool = "-"']
    lines += ['[[objectives]]\nname = "strength"\ngoal = "maximize"']
    lines += [f'[[limits]]\nname = "elongation"\nmin = {least}']
    for name, levels in case.treatments.items():
        lines += [f'[[process]]\nname = "{name}"\nlevels = {np.unique(levels).tolist()}']
    spec = parse_spec("\n".join(lines))
    problem = Problem(spec, Pool(spec, alloys_of(case, spec.process), {}), settings=settings)
    lab = BenchmarkLab(case, problem, seed)
    rows = np.array([lab.rows(samples) for samples, _ in run_in_memory(problem, lab, Ledger())])
    gains = (strength - strength.min()) * (elongation >= least)
    scores = np.maximum.accumulate(gains[rows].max(axis=1)) / gains.max()
    return float(np.mean(elongation[rows[1:]] < least)), regret(scores.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--first", type=int, default=100, help="lower seeds were used in design")
    options = parser.parse_args()
    header("Problem", "Past the limit", "Regret")
    for kind in KINDS:
        jobs = [(kind, options.first + n) for n in range(options.seeds)]
        past, lost = np.mean([found for _, found in in_parallel(play, jobs)], axis=0)
        row(kind, f"{past:.0%}", f"{lost:.3f}")


if __name__ == "__main__":
    main()
