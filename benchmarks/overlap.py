"""The days that `max_pending` saves, on a simulated lab whose samples take about a week each.

The samples take uneven times, so a batch waits for its slowest one.
"""

import argparse
from dataclasses import replace

import numpy as np
from campaigns import start
from commands import header, row
from funnel_cases import simulated

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import propose
from alloyloop.domain.record.facts import Proposal
from alloyloop.domain.record.lifecycle import Propose, decide
from alloyloop.domain.results.comparison import Source
from alloyloop.flows.loop.outcomes import outcome_facts
from alloyloop.flows.parallel import in_parallel

MEDIAN_DAYS, UNEVENNESS = 7, 0.6
"""A sample's time in the lab is log-normal, with this deviation of the logarithm."""
DAYS, BATCHES = 160, 10


def play(job: tuple[int, int | None]) -> np.ndarray:
    """For each day, the regret and the number of samples that have been ordered."""
    seed, most = job
    case = simulated(seed, with_elongation=True)
    case = replace(case, values=case.values[:, 1:])
    problem, lab, ledger = start(case, seed)
    spec = problem.spec.model_copy(update={"max_pending": most, "max_batches": BATCHES})
    problem, rng, due, back, days = (
        replace(problem, spec=spec),
        np.random.default_rng(seed),
        [],
        [],
        [],
    )
    for day in range(DAYS):
        arrived = [sample for when, sample in due if when == day]
        for outcome in lab.poll("", arrived) if arrived else ():
            outcome_facts(spec, ledger, outcome, Source("simulated"))
        back += arrived
        while isinstance(order := decide(spec, ledger), Propose):
            batch = propose(FittedModels(problem, TrainingData.of(spec, ledger)), ledger, order)
            ledger.add(
                [Proposal(order.batch, order.size, batch.method, [], {}, {}), *batch.samples]
            )
            waits = np.ceil(MEDIAN_DAYS * rng.lognormal(0, UNEVENNESS, len(batch.samples)))
            due += zip(day + waits, batch.samples, strict=True)
        days.append([1 - case.score(lab.rows(back)) if back else 1, len(due)])
    return np.array(days)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--workers", type=int)
    options, level = parser.parse_args(), None
    header("max_pending", "Days to the regret of six batches in turn", "Samples ordered by then")
    for most in (None, 12, 16, 24):
        runs = in_parallel(play, [(seed, most) for seed in range(options.seeds)], options.workers)
        runs = np.array([run for _, run in runs])
        # A campaign that waits has its sixth batch back on the day when it orders the seventh.
        level = level or np.mean([run[(run[:, 1] > 48).argmax(), 0] for run in runs])
        day = int((runs[..., 0].mean(axis=0) <= level).argmax())
        row(most or "none", day or f"over {DAYS}", f"{runs[:, day, 1].mean():.0f}")
    print(f"\nThat regret is {level:.3f}.")


if __name__ == "__main__":
    main()
