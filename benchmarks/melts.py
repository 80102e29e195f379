"""Regret with a few melts and many coupons, against one melt for every sample.

An arm is named for the most melts and the samples of a round: `2x16` is 2 melts and 16 coupons.
`8x8` is 8 melts with one treatment each, which is all that BoTorch can plan. Its runs come from
`melt_peers.py`. No arm uses shipped knowledge. The intervals are 90%, for further seeds on these
problems.

The six simulated ageing and tempering labs of the set `held-out` took no part in tuning. Their
melts scatter by 3% in each amount, and share an offset in each property. The set `curves` has the
measured curves of `cu_aged.csv` (hardness and conductivity) and `steel_tempering.csv` (hardness and
resistance to tempering).
"""

import argparse
import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from campaigns import regret, start
from commands import header, row
from melt_labs import MeltLab
from melt_problems import PEER_CACHE, SETS, problems_of
from peers import cached
from pools import BATCHES, Benchmark
from scipy import stats

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.campaign import Spec
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory


@dataclass(frozen=True)
class Arm:
    melts: int
    samples: int
    chooser: str = "alloyloop"

    @property
    def plans_melts(self) -> bool:
        return self.chooser == "alloyloop" and self.samples > self.melts

    @property
    def section(self) -> str:
        return f"[melts]\nper_batch = {self.melts}" if self.plans_melts else ""


ARMS = {
    "2x16": Arm(2, 16),
    "3x16": Arm(3, 16),
    "8x8": Arm(8, 8),
    "2x2": Arm(2, 2),
    "botorch-8x8": Arm(8, 8, "botorch"),
    "random-2x16": Arm(2, 16, "random"),
    "random-8x8": Arm(8, 8, "random"),
}
_BASELINES = ("8x8", "botorch-8x8")
_MELT_COUNTS = (2, 4, 6, 8, 12, 16, 24, 48)
Rounds = Iterator[tuple[float, int]]
"""After each round, the score and the number of melts so far."""


class CouponLab:
    """A `MeltLab` as a campaign's lab."""

    def __init__(self, lab: MeltLab, spec: Spec) -> None:
        self._lab, self._spec = lab, spec
        self.melts: dict[str, int] = {}
        self.made = np.empty((0, len(lab.axes)), dtype=int)

    def poll(self, handle: str, samples: list[Sample]) -> list[Outcome]:
        points = np.array([self._point(sample) for sample in samples])
        melts = [self.melts.setdefault(s.melt or s.id, len(self.melts)) for s in samples]
        values = self._lab.measure(points, melts, len(self.made), self._spec.seed).tolist()
        self.made = np.vstack([self.made, points])
        results = [dict(zip(self._lab.properties, found, strict=True)) for found in values]
        return [Outcome(s.id, [result]) for s, result in zip(samples, results, strict=True)]

    def _point(self, sample: Sample) -> list[int]:
        amounts, lab = self._spec.space.amounts(sample.composition), self._lab
        given = {name: round(amounts.get(name, 0), 2) for name in lab.solutes} | sample.treatment
        return [levels.index(given[name]) for name, levels in lab.axes.items()]


def lab_spec(lab: MeltLab, arm: Arm, seed: int) -> Spec:
    top = f'name = "b"\nseed = {seed}\nbatch_size = {arm.samples}\nmax_batches = {BATCHES}'
    return parse_spec("\n".join([top, lab.spec_text(melts=arm.section)]))


def planned_in_lab(lab: MeltLab, arm: Arm, seed: int) -> Rounds:
    spec = lab_spec(lab, arm, seed)
    coupons = CouponLab(lab, spec)
    for _ in run_in_memory(Problem(spec, GridSpace(spec)), coupons, Ledger()):
        yield lab.score(coupons.made), len(coupons.melts)


def random_in_lab(lab: MeltLab, arm: Arm, seed: int) -> Rounds:
    rng, made = np.random.default_rng(seed), []
    shared = lab.melt_axes
    for number in range(1, BATCHES + 1):
        points = lab.draw_batch(arm.samples, rng)
        points[:, shared] = points[np.arange(arm.samples) * arm.melts // arm.samples][:, shared]
        made.append(points)
        yield lab.score(np.vstack(made)), number * arm.melts


def planned_in_pool(pool: Benchmark, arm: Arm, seed: int) -> Rounds:
    """The objectives have no names that a shipped law or model answers to, and none is applied."""
    problem, lab, ledger = start(replace(pool, batch_size=arm.samples), seed, tail=arm.section)
    made: list[Sample] = []
    for samples, _ in run_in_memory(problem, lab, ledger):
        made += samples
        yield pool.score(lab.rows(made)), len({sample.melt or sample.id for sample in made})


def random_in_pool(pool: Benchmark, arm: Arm, seed: int) -> Rounds:
    rng, made = np.random.default_rng(seed), []
    alloys = np.unique(pool.fractions, axis=0, return_inverse=True)[1].ravel()
    for number in range(1, BATCHES + 1):
        for _ in range(arm.melts):
            free = rng.permutation(np.setdiff1d(np.arange(len(alloys)), made))
            made += free[alloys[free] == alloys[free[0]]][: arm.samples // arm.melts].tolist()
        yield pool.score(made), number * arm.melts


def play(job: tuple[str, str, str, int]) -> dict:
    group, name, title, seed = job
    problem, arm, began = problems_of(group)[name], ARMS[title], time.process_time()
    if isinstance(problem, MeltLab):
        player = random_in_lab if arm.chooser == "random" else planned_in_lab
    else:
        player = random_in_pool if arm.chooser == "random" else planned_in_pool
    rounds = list(player(problem, arm, seed))
    # A campaign that stops early keeps its last score.
    scores, melts = zip(*rounds, *[rounds[-1]] * (BATCHES - len(rounds)), strict=True)
    found = {"problem": name, "arm": title, "seed": seed, "scores": np.round(scores, 4).tolist()}
    return found | {"melts": list(melts), "seconds": round(time.process_time() - began, 1)}


def regrets_of(runs: list[dict], arm: str) -> dict[tuple[str, int], float]:
    return {(r["problem"], r["seed"]): regret(r["scores"]) for r in runs if r["arm"] == arm}


def _variance_of_mean(values: dict[tuple[str, int], float]) -> float:
    """From the scatter between the seeds of each problem; NaN with one seed."""
    names = {name for name, _ in values}
    groups = [[x for (name, _), x in values.items() if name == wanted] for wanted in names]
    if min(map(len, groups)) < 2:
        return np.nan
    return sum(len(group) * np.var(group, ddof=1) for group in groups) / len(values) ** 2


def paired_ratio(ours: dict, theirs: dict) -> str:
    """The ratio of mean regrets over the runs that both have, and its 90% interval.

    The interval is for further seeds on these problems, and says nothing of other problems.
    """
    if not (pairs := ours.keys() & theirs.keys()):
        return ""
    mean = np.mean([theirs[key] for key in pairs])
    ratio = np.mean([ours[key] for key in pairs]) / mean
    error = np.sqrt(_variance_of_mean({key: ours[key] - ratio * theirs[key] for key in pairs}))
    freedom = len(pairs) - len({name for name, _ in pairs})
    factor = np.exp(stats.t.ppf(0.95, freedom) * error / mean / ratio)
    return f"{ratio:.2f} ({ratio / factor:.2f} to {ratio * factor:.2f})"


def report(runs: list[dict], names: list[str], arms: list[str]) -> None:
    against = [f"against {baseline}" for baseline in _BASELINES]
    header("Regret", *names, "mean", *against, "at the end", "runs", "melts", "CPU s a run")
    for arm in arms:
        ours, own = regrets_of(runs, arm), [run for run in runs if run["arm"] == arm]
        if not ours:
            continue
        by_name = [[x for (name, _), x in ours.items() if name == wanted] for wanted in names]
        means = [f"{np.mean(values):.3f}" if values else "" for values in by_name]
        mean = f"{np.mean([*ours.values()]):.3f} ± {np.sqrt(_variance_of_mean(ours)):.3f}"
        ratios = [paired_ratio(ours, regrets_of(runs, b)) if b != arm else "" for b in _BASELINES]
        melts, seconds = np.mean([(run["melts"][-1], run["seconds"]) for run in own], axis=0)
        last = f"{1 - np.mean([run['scores'][-1] for run in own]):.3f}"
        row(arm, *means, mean, *ratios, last, len(own), f"{melts:.0f}", f"{seconds:.1f}")


def report_by_melts(title: str, runs: list[dict], arms: list[str]) -> None:
    """The regret after the last round that needed no more than each number of melts."""
    header(f"{title}: regret after this many melts", *_MELT_COUNTS, "largest standard error")
    for arm in arms:
        if not (own := [run for run in runs if run["arm"] == arm]):
            continue
        cells, errors = dict.fromkeys(_MELT_COUNTS, ""), []
        for count in np.intersect1d(_MELT_COUNTS, ARMS[arm].melts * np.arange(1, BATCHES + 1)):
            done = [np.searchsorted(run["melts"], count, side="right") for run in own]
            left = [1 - run["scores"][n - 1] for run, n in zip(own, done, strict=True)]
            cells[count] = f"{np.mean(left):.2f}"
            errors.append(stats.sem(left))
        row(arm, *cells.values(), f"{max(errors):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="tuning")
    parser.add_argument("--problems", nargs="*", default=[], help="only those that start so")
    parser.add_argument("--arms", nargs="*", choices=ARMS, default=list(ARMS))
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a file of runs: none in it is run again")
    options = parser.parse_args()
    names = [n for n in problems_of(options.set) if n.startswith(tuple(options.problems) or "")]
    stored = cached(PEER_CACHE) + (cached(options.keep) if options.keep else [])
    known = {(run["problem"], run["arm"], run["seed"]): run for run in stored}
    wanted = [
        (n, arm, seed) for seed in range(options.seeds) for n in names for arm in options.arms
    ]
    runs = [known[key] for key in wanted if key in known]
    missing = [key for key in wanted if key not in known and ARMS[key[1]].chooser != "botorch"]
    for _, run in in_parallel(play, [(options.set, *key) for key in missing], options.workers):
        runs.append(run)
        if options.keep:
            with options.keep.open("a") as file:
                print(json.dumps(run), file=file)
    report(runs, names, options.arms)
    if options.set == "curves":
        for name in names:
            report_by_melts(name, [run for run in runs if run["problem"] == name], options.arms)


if __name__ == "__main__":
    main()
