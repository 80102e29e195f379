"""Campaigns whose results are run-outs, must pass a test, or drift, on simulated labs.

Each lab has 3,000 alloys of five elements. The lives of untested alloys are predicted, and grouped
by whether they truly lie beyond the run-out. The pass/fail limit is one that the strongest alloys
fail. In the last table, one batch reads low, and `step` should name it and no other.
"""

import argparse
from dataclasses import dataclass

import numpy as np
from campaigns import regret
from commands import header, row
from funnel_cases import SPACES, standard
from pools import BATCHES
from suite import composition_grid

from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.models.simulation import true_values
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import propose, reproducibly
from alloyloop.domain.record.facts import Measurement, Proposal, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.parallel import in_parallel

LIFE = '[[objectives]]\nname = "life"\ngoal = "maximize"'
PASS_FAIL = """[[objectives]]\nname = "y"\ngoal = "maximize"
[[limits]]\nname = "build"\nlevels = ["cracked", "sound"]\nmin = "sound"
"""


@dataclass
class Lab:
    """Three smooth functions of 3,000 alloys of five elements."""

    number: int

    def __post_init__(self) -> None:
        self.rng = np.random.default_rng(self.number)
        self.alloys = composition_grid(SPACES[self.number % len(SPACES)], 5).sample(3000, self.rng)
        self.fields = [
            standard(np.log(true_values(f"{name} {self.number}", self.alloys))) for name in "ab"
        ]

    def problem(self, goals: str, settings: Settings) -> Problem:
        space = f'[space]\nelements = {list(self.alloys.elements)}\npool = "-"'
        spec = parse_spec(f'name = "b"\nseed = {self.number}\n{space}\n{goals}')
        return Problem(spec, Pool(spec, self.alloys, {}), settings=settings)

    def record(self, ledger: Ledger, sample: Sample, name: str, value: float, bound="") -> None:
        number = len(ledger.measurements)
        ledger.add([Measurement(number, sample.id, name, float(value), "", bound=bound)])

    def batches(self, problem: Problem, ledger: Ledger):
        """Each batch's samples, with their rows."""
        places = {key: n for n, key in enumerate(self.alloys.keys.tolist())}
        for number in range(1, BATCHES + 1):
            models = FittedModels(problem, TrainingData.of(problem.spec, ledger))
            samples = propose(models, ledger, Propose(number, 8)).samples
            ledger.add([Proposal(number, 8, "", [], {}, {}), *samples])
            keys = Candidates.of(problem.spec, [sample.candidate for sample in samples]).keys
            yield samples, [places[key] for key in keys.tolist()]


@reproducibly()
def run_outs(job: tuple[int, int, float, bool], settings: Settings = DEFAULTS) -> list[float]:
    """For untested alloys beyond the run-out, and those before it: the share inside their interval.
    Then the error of the former in decades. `as_bounds` False enters a run-out as a value."""
    number, count, share, as_bounds = job
    lab, ledger = Lab(number), Ledger()
    lives = 300 * np.exp(lab.fields[0] + lab.rng.normal(0, 0.2, len(lab.alloys)))
    rows = lab.rng.permutation(len(lives))
    limit, problem = np.quantile(lives[rows[:count]], 1 - share), lab.problem(LIFE, settings)
    for n in rows[:count].tolist():
        ledger.add([sample := Sample(f"B-001-{n}", 1, lab.alloys.candidate(n).composition, {})])
        bound = ">" if as_bounds and lives[n] > limit else ""
        lab.record(ledger, sample, "life", min(lives[n], limit), bound)
    models, rest = FittedModels(problem, TrainingData.of(problem.spec, ledger)), rows[count:]
    middle, low, high = models.with_interval(
        "life", models.expected("life", lab.alloys.take(rest))[0]
    )
    inside, beyond = (low <= lives[rest]) & (lives[rest] <= high), lives[rest] > limit
    errors = np.log10(np.maximum(middle, 1) / lives[rest])[beyond]
    return [inside[beyond].mean(), inside[~beyond].mean(), np.sqrt(np.mean(errors**2))]


def pass_fail(number: int, settings: Settings = DEFAULTS) -> list[float]:
    """The best passing alloy's shortfall from the optimum, the share of failures after the seed,
    and the regret. Between 30 and 60% of the alloys pass, and the strongest crack."""
    lab, ledger = Lab(number), Ledger()
    strength = 1000 * np.exp(0.15 * lab.fields[0])
    risk = 0.8 * lab.fields[0] + 0.6 * lab.fields[1]
    sound = risk < np.quantile(risk, lab.rng.uniform(0.3, 0.6))
    made = []
    for samples, rows in lab.batches(lab.problem(PASS_FAIL, settings), ledger):
        made.append(rows)
        for sample, n in zip(samples, rows, strict=True):
            lab.record(ledger, sample, "y", strength[n] * lab.rng.lognormal(0, 0.01))
            lab.record(ledger, sample, "build", sound[n])
    best = np.maximum.accumulate((strength * sound)[made].max(axis=1)) / strength[sound].max()
    return [1 - best[-1], 1 - sound[made[1:]].mean(), regret(best.tolist())]


@reproducibly()
def drift(job: tuple[int, float], settings: Settings = DEFAULTS) -> list[float]:
    """Whether the fourth batch is named as drifted when it reads by this factor, and whether any
    other is. The property varies by 15% over the space, and is measured to 2%."""
    number, factor = job
    lab, ledger = Lab(number), Ledger()
    problem, named = lab.problem(LIFE, settings), set()
    for batch, (samples, rows) in enumerate(lab.batches(problem, ledger), 1):
        for sample, n in zip(samples, rows, strict=True):
            value = np.exp(0.15 * lab.fields[0][n] + lab.rng.normal(0, 0.02))
            lab.record(ledger, sample, "life", value * (factor if batch == 4 else 1))
        drifts = FittedModels(problem, TrainingData.of(problem.spec, ledger)).drifts("life")
        named |= {one.source for one in drifts}
        if batch == 4:
            break
    return ["batch 4" in named, bool(named - {"batch 4"})]


def mean_of(work, jobs: list) -> np.ndarray:
    return np.mean([found for _, found in in_parallel(work, jobs)], axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labs", type=int, default=30)
    parser.add_argument("--first", type=int, default=100, help="lower labs were used in design")
    options = parser.parse_args()
    labs = range(options.first, options.first + options.labs)
    header("Results", "Run-outs", "Entered as", "Covered beyond", "before", "Error beyond, decades")
    for count, share, as_bounds in ((24, 0.33, 1), (48, 0.33, 1), (48, 0.6, 1), (48, 0.33, 0)):
        beyond, before, error = mean_of(run_outs, [(n, count, share, as_bounds) for n in labs])
        kind = "bounds" if as_bounds else "values"
        row(count, f"{share:.0%}", kind, f"{beyond:.0%}", f"{before:.0%}", f"{error:.2f}")
    header("Under a pass/fail limit", "Best passing alloy, short of the optimum", "Picks that fail")
    row("mean", *(f"{x:.1%}" for x in mean_of(pass_fail, [*labs])[:2]))
    header("The fourth batch reads", "It is named", "Another is named")
    for factor in (0.8, 0.9, 1.0):
        row(f"{factor:.0%}", *(f"{x:.0%}" for x in mean_of(drift, [(n, factor) for n in labs])))


if __name__ == "__main__":
    main()
