"""What cheap tests are worth, for predicting expensive ones and for choosing which to run.

Every sample has its hardness, and some have a tension test. The rule for outliers was designed with
the HTMDEC campaign in view. The second table asks whether the link works when the expensive
property has a name that alloyloop does not know.
"""

import argparse
from dataclasses import replace
from unittest.mock import patch

import funnel_cases
import numpy as np
from campaigns import BenchmarkLab, alloys_of, regret
from commands import header, row
from pools import BATCHES, Benchmark

from alloyloop.adapters.labs import Outcome
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.expectations import sample_expectations
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.optimizer.selection import Selection, select
from alloyloop.domain.record.facts import OrderedTest, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.loop.outcomes import outcome_facts
from alloyloop.flows.parallel import in_parallel
from alloyloop.flows.studies import in_memory

DEAR = ("strength", "elongation")
ARMS = {
    "make 8, test 2": {},
    "make 8, test 8": {"tested": 8},
    "make 2, test 2": {"made": 2},
    "make 8, test the hardest 2": {"by_rule": True},
    "make 8, test 2, with an unrelated property": {"unrelated": True},
}


def problem_of(
    case: Benchmark, seed: int, cheap: list[str], made: int = 8, tested: int = 2, names=DEAR
):
    """`case` has the dear columns first. No literature model applies."""
    dear = names[: case.values.shape[1] - len(cheap)]
    lines = [f'name = "b"\nseed = {seed}\nbatch_size = {made}\nmax_batches = {BATCHES}']
    lines += [f'[space]\nelements = {list(case.elements)}\npool = "-"\n[lab]\nkind = "table"']
    for name, worst in zip(dear, case.reference.tolist(), strict=False):
        lines += [f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\nreference = {worst}']
    lines += [f'[[properties]]\nname = "{name}"' for name in cheap]
    test = f'[[tests]]\nname = "t"\nmeasures = {list(dear)}\nper_batch = {tested}\ndelay = 2'
    lines += [test] * bool(cheap)
    for name, levels in case.treatments.items():
        lines += [f'[[process]]\nname = "{name}"\nlevels = {np.unique(levels).tolist()}']
    spec = parse_spec("\n".join(lines))
    return Problem(spec, Pool(spec, alloys_of(case, spec.process), {}))


def hardest(models: FittedModels, ledger: Ledger, due) -> Selection:
    asked = {order.sample for order in ledger.orders}
    free = sorted((r for r in ledger.asked if r.id not in asked), key=lambda r: -r.mean("hardness"))
    numbered = enumerate(free[: due.sizes["t"]], len(asked) + 1)
    return Selection([OrderedTest(n, r.id, "t", due.round, {}) for n, r in numbered], {})


def play(job: tuple[Benchmark, int, dict]) -> float:
    """The regret of the samples whose tests are ordered, after each batch from the second."""
    case, seed, arm = job
    arm, columns = dict(arm), [case.values[:, 1:], case.values[:, :1]]
    cheap = ["hardness", *["colour"] * arm.pop("unrelated", False)]
    columns += [np.random.default_rng(seed).lognormal(size=(len(case.values), len(cheap) - 1))]
    scored, case = replace(case, values=columns[0]), replace(case, values=np.hstack(columns))
    with patch.object(in_memory, "select", hardest if arm.pop("by_rule", False) else select):
        problem, ledger = problem_of(case, seed, cheap, **arm), Ledger()
        lab = BenchmarkLab(case, problem, seed)
        return regret(
            [
                scored.score(lab.rows(in_memory.ordered_in_full(problem, ledger)))
                for _ in in_memory.run_in_memory(problem, lab, ledger)
            ]
        )


def reached(job: tuple[int, str]) -> float:
    """The best of 12 tested samples as a share of the optimum, when the property has this name."""
    case = funnel_cases.simulated(job[0])
    case = replace(case, values=case.values[:, ::-1])
    problem, ledger = problem_of(case, job[0], ["hardness"], names=job[1:]), Ledger()
    lab = BenchmarkLab(case, problem, job[0])
    list(in_memory.run_in_memory(problem, lab, ledger))
    tested = lab.rows(in_memory.ordered_in_full(problem, ledger))
    return case.values[tested, 0].max() / case.values[:, 0].max()


@reproducibly()
def errors(
    case: Benchmark, tested: int, seed: int, with_hardness: bool, name: str = "strength"
) -> np.ndarray:
    """For the untested samples: the error of the predicted strength, and whether it was covered."""
    cheap = ["hardness"] * with_hardness
    problem = problem_of(
        replace(case, values=case.values[:, ::-1][:, : 1 + len(cheap)]), 0, cheap, names=[name]
    )
    spec, ledger = problem.spec, Ledger()
    alloys, order = (
        alloys_of(case, spec.process),
        np.random.default_rng(seed).permutation(len(case.values)),
    )
    for place, n in enumerate(order.tolist()):
        alloy, (hardness, strength) = alloys.candidate(n), case.values[n].tolist()
        ledger.add([Sample(f"B-001-{place:03}", 1, alloy.composition, alloy.treatment)])
        results = {"hardness": hardness, "status": "done"} | (
            {name: strength} if place < tested else {}
        )
        outcome_facts(spec, ledger, Outcome(f"B-001-{place:03}", [results]), Source("given"))
    models = FittedModels(problem, TrainingData.of(spec, ledger))
    said = [
        one["predictions"][name]
        for one in sample_expectations(models, np.arange(tested, len(order)))
    ]
    pairs = zip(said, case.values[order[tested:], 1], strict=True)
    return np.array(
        [[one["value"] - true, one["low"] <= true <= one["high"]] for one, true in pairs]
    )


def predictions(draws: int) -> None:
    header("Yield strength of the untested, RMS MPa", "without hardness", "with", "covered")
    rolled, whole = funnel_cases.htmdec(True), funnel_cases.htmdec()
    for title, case, tested in (
        ("cold-rolled", rolled, 4),
        ("cold-rolled", rolled, 12),
        ("all", whole, 12),
        ("all", whole, 44),
        ("all, with the route not stated", replace(whole, treatments={}), 44),
    ):
        found = [
            np.array([errors(case, tested, n, on) for n in range(draws)]) for on in (False, True)
        ]
        rms = (f"{np.sqrt((one[..., 0] ** 2).mean(axis=1)).mean():.0f}" for one in found)
        row(
            f"HTMDEC, {title}: {tested} tested of {len(case.values)}",
            *rms,
            f"{found[1][..., 1].mean():.0%}",
        )


def under_any_name(seeds: range, workers: int | None) -> None:
    header("Named", "Error over a straight line's, mean", "worst", "Best of 12 tests / optimum")
    case = funnel_cases.htmdec(True)
    for name in ("strength", "y"):
        ratios = []
        for seed in seeds:
            x, y = case.values[np.random.default_rng(seed).permutation(len(case.values))].T
            line = np.polyval(np.polyfit(x[:12], y[:12], 1), x[12:]) - y[12:]
            ratios.append(
                np.linalg.norm(errors(case, 12, seed, True, name)[:, 0]) / np.linalg.norm(line)
            )
        best = [found for _, found in in_parallel(reached, [(n, name) for n in seeds], workers)]
        row(f"`{name}`", np.mean(ratios), max(ratios), f"{np.mean(best):.1%}")


def campaigns(seeds: range, workers: int | None) -> None:
    groups = {title: [case] * len(seeds) for title, case in funnel_cases.measured().items()}
    groups["simulated: strength"] = [funnel_cases.simulated(n) for n in seeds]
    groups["simulated: strength and elongation"] = [funnel_cases.simulated(n, True) for n in seeds]
    header("Regret, with results two rounds late", *ARMS)
    means = []
    for title, cases in groups.items():
        jobs = [
            (case, n, arm) for arm in ARMS.values() for n, case in zip(seeds, cases, strict=True)
        ]
        found = dict(in_parallel(play, jobs, workers))
        means.append(np.reshape([found[n] for n in range(len(jobs))], (len(ARMS), -1)).mean(axis=1))
        row(title, *(f"{x:.3f}" for x in means[-1]))
    row("mean", *(f"{x:.3f}" for x in np.mean(means, axis=0)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first", type=int, default=100, help="lower seeds were used in design")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    predictions(options.seeds)
    seeds = range(options.first, options.first + options.seeds)
    under_any_name(seeds, options.workers)
    campaigns(seeds, options.workers)


if __name__ == "__main__":
    main()
