"""Campaigns on the alloy families, with knowledge that was refitted without the pool's papers.

There are 13 tasks from published tables. The spec has only names, units, goals and the reference
point. Each table's groups (papers, alloy systems or compositions) are cut in two. One half gives a
pool of at most 300 alloys. The laws' constants, the models and their errors are fitted again on the
other half, and the product's own code chooses among them. No model of another table takes part.

Each task has six such splits, in batches of 8. On each split alloyloop has three campaigns, and
each peer has one, set up as in `peers.py`. Here "covered" is the share of the whole pool in the 90%
intervals before any result. The interval of a ratio comes from resampling the pools.

These points may flatter alloyloop:

- The model-labelled rows of common grades take part in every fit. A pool holds only published rows,
  but some of its alloys resemble these grades or are the same, above all for Al, Mg and Ni.
- The Ti rows of those grades were chosen from three sets, with these splits in view. The other two
  sets had β grades.
- Only four tables name their papers. In the others, a paper may be on both sides of a split.
- The laws' forms and starting constants were written with the whole tables in view. The search was
  tuned on eight other splits of the same tables. A table from another source may gain less.
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from campaigns import BenchmarkLab, alloys_of, regret
from commands import header, row
from family_pools import IN_LOGARITHMS, TASKS, split
from fit_family_models import arrays_of, measured_fit
from fit_laws import CHECKS, deviation, held_out, refit_all, table_of
from peers import FAMILY_CACHE, cached
from pools import BATCHES, DATA, Benchmark
from scipy.stats import norm

from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.knowledge.fitted import descriptions, model_of
from alloyloop.domain.knowledge.laws import laws
from alloyloop.domain.knowledge.predictor import Predictor
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS, Settings
from alloyloop.domain.models.shipped_knowledge import applied_knowledge
from alloyloop.domain.quantities.measures import KINDS
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies.in_memory import run_in_memory

PEERS = {"botorch": "BoTorch", "baybe": "BayBE"}
_UNITS = {"temperature": "°C", "time": "h", "work": "%"}
_RANDOM_RUNS = 200


def refitted(name: str, others: pd.DataFrame) -> list[Predictor]:
    """The laws, and the models of this task's table. All that was fitted to that table is fitted
    again to `others`, and no model of another table takes part, as it may share papers."""
    task, known = TASKS[name], dict(laws())
    rows = table_of(DATA, task.table)
    rows = rows[rows.group.isin(others.group)]
    for check in (one for one in CHECKS if one.table == task.table):
        scored = held_out(check, rows)
        for key, law in refit_all(check, rows).items():
            known[key] = replace(law, error=deviation(scored[key]))
    known |= {key: replace(law, uses=known) for key, law in known.items()}
    models = [m for m in descriptions().values() if m.table == task.table and not m.converts]
    models = [one for one in models if one.quantity in task.goals]
    arrays = {one.name: arrays_of(measured_fit(rows, one, known)) for one in models}
    fitted = [model_of(one, arrays.__getitem__, known) for one in models]
    return [*(law for law in known.values() if law.quantity), *fitted]


def measured_values(pool: Benchmark) -> np.ndarray:
    """As a lab would report them: with their own signs, and not in logarithms."""
    goals = TASKS[pool.name].goals
    values = pool.values * list(goals.values())
    return np.where(np.isin(list(goals), IN_LOGARITHMS), np.exp(np.minimum(values, 99)), values)


def start(
    pool: Benchmark, seed: int, predictors: list[Predictor], settings: Settings = DEFAULTS
) -> tuple[Problem, BenchmarkLab]:
    """The spec has names, units and goals, and the reference point that the peers get too."""
    goals, values = TASKS[pool.name].goals, measured_values(pool)
    lines = [f'name = "b"\nseed = {seed}\nbatch_size = {pool.batch_size}\nmax_batches = {BATCHES}']
    lines.append(f'[space]\nelements = {list(pool.elements)}\npool = "-"')
    for (name, sign), column in zip(goals.items(), values.T, strict=True):
        goal, worst = ("maximize", column.min()) if sign > 0 else ("minimize", column.max())
        lines.append(f'[[objectives]]\nname = "{name}"\nunit = "{KINDS[name].unit}"')
        lines.append(f'goal = "{goal}"\nreference = {worst}')
    for name, levels in pool.treatments.items():
        lines.append(f'[[process]]\nname = "{name}"\nlevels = {np.unique(levels).tolist()}')
        if unit := _UNITS.get(name.rpartition("_")[2]):
            lines.append(f'unit = "{unit}"')
    spec = parse_spec("\n".join(lines))
    space = Pool(spec, alloys_of(pool, spec.process), {})
    applied = applied_knowledge(spec, space, predictors)
    problem = Problem(spec, space, literature=applied, settings=settings)
    return problem, BenchmarkLab(replace(pool, values=values), problem, seed)


def play(pool: Benchmark, problem: Problem, lab: BenchmarkLab) -> list[float]:
    return pool.scores([lab.rows(samples) for samples, _ in run_in_memory(problem, lab, Ledger())])


def random_regret(pool: Benchmark) -> float:
    rng, count = np.random.default_rng(0), BATCHES * pool.batch_size
    orders = (rng.permutation(len(pool.values))[:count] for _ in range(_RANDOM_RUNS))
    return np.mean([regret(pool.scores(list(order.reshape(BATCHES, -1)))) for order in orders])


def coverage(pool: Benchmark, problem: Problem) -> float:
    """The share of the pool's values that lie in the 90% intervals, before any result."""
    alloys, hits = alloys_of(pool, problem.spec.process), []
    for name, values in zip(problem.spec.measured, measured_values(pool).T, strict=True):
        if name in problem.literature:
            said, error, in_logs, _ = problem.literature[name].answer(alloys)
            gaps = np.log(np.maximum(values, 1e-9) / said) if in_logs else values - said
            hits.append(np.abs(gaps) <= norm.ppf(0.95) * error)
    return np.mean(hits)


def job(arguments: tuple[str, int, int]) -> dict[str, float]:
    name, number, seeds = arguments
    pool, others = split(name, number)
    predictors = refitted(name, others)
    found = {"random": random_regret(pool)}
    found["coverage"] = coverage(pool, start(pool, 0, predictors)[0])
    for title, some in (("cold start", []), ("alloyloop", predictors)):
        runs = [play(pool, *start(pool, 100 * n + number, some)) for n in range(seeds)]
        found[title] = np.mean([regret(scores) for scores in runs])
    for run in cached(FAMILY_CACHE):
        if (run["problem"], run["seed"]) == (name, number):
            found[PEERS[run["peer"]]] = regret(run["scores"])
    return found


def held_out_whole(name: str) -> str:
    return next(one.held_out for one in descriptions().values() if one.table == TASKS[name].table)


def against_the_better_peer(title: str, results: pd.DataFrame) -> None:
    """With an interval from resampling the pools."""
    peer, rng = results[[*PEERS.values()]].mean().idxmin(), np.random.default_rng(0)
    pairs = results[["alloyloop", peer]].to_numpy()
    draws = pairs[rng.integers(len(pairs), size=(2000, len(pairs)))].mean(axis=1)
    low, high = np.quantile(draws[:, 0] / draws[:, 1], (0.05, 0.95))
    ratio = results["alloyloop"].mean() / results[peer].mean()
    print(f"{title}: {ratio:.2f} of {peer}'s regret (90% interval {low:.2f} to {high:.2f})")


def report(results: pd.DataFrame) -> None:
    """`results` has a row of `job` for each `task` and `split`."""
    titles = ["random", *PEERS.values(), "cold start", "alloyloop"]
    means = results.groupby("task", sort=False)[[*titles, "coverage"]].mean()
    means.loc["mean"] = means.mean()
    header("Regret", "held out", *titles, "against cold", "covered")
    for name, mean in means.iterrows():
        ratio = f"{mean['alloyloop'] / mean['cold start']:.2f}" if mean["cold start"] else ""
        groups = held_out_whole(name) if name in TASKS else ""
        row(name, groups, *mean[titles], ratio, f"{mean['coverage']:.0%}")
    print()
    against_the_better_peer("All tasks", results)
    by_paper = results.task.map(held_out_whole) == "papers"
    against_the_better_peer("Those held out by paper", results[by_paper])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=6)
    parser.add_argument("--seeds", type=int, default=3, help="our campaigns on each split")
    options = parser.parse_args()
    jobs = [(name, n, options.seeds) for name in TASKS for n in range(options.splits)]
    played = {(run["peer"], run["problem"], run["seed"]) for run in cached(FAMILY_CACHE)}
    if any((peer, name, n) not in played for peer in PEERS for name, n, _ in jobs):
        parser.error(f"first run: python benchmarks/peers.py --families --seeds {options.splits}")
    done = dict(in_parallel(job, jobs))
    rows = [{"task": one[0], "split": one[1], **done[n]} for n, one in enumerate(jobs)]
    report(pd.DataFrame(rows))


if __name__ == "__main__":
    main()
