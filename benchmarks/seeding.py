"""The default seed against random and COMP+X, over many objectives, both pools and two sizes."""

import numpy as np
from campaigns import alloys_of, play_job
from commands import header, row
from pools import BCC, FCC
from scipy.stats import sem
from seed_cases import cases

from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.spec.search import Seeding
from alloyloop.flows.parallel import in_parallel

NAMES = ("random", "subsystem", "auto")
SEEDS = 50
CAMPAIGNS = 2
DRAW = 1
"""The default was tuned on draw 0 of the cases."""


def main() -> None:
    header("Seed hypervolume", *NAMES, "auto beats random in")
    everything, jobs = [], []
    for file in (FCC, BCC):
        for size in (8, 20):
            benchmarks = [
                p for m, n in ((1, 8), (2, 30), (3, 16)) for p in cases(file, m, n, size, DRAW)
            ]
            alloys, scores = alloys_of(benchmarks[0]), []
            request = SeedRequest(alloys, alloys.take([]), size, Seeding(), None)
            for name in NAMES:
                seeds = [STRATEGIES[name](request, np.random.default_rng(n)) for n in range(SEEDS)]
                scores.append([np.mean([p.score(rows) for rows in seeds]) for p in benchmarks])
            everything.append(np.array(scores))
            summary(f"{file[:3].upper()}, {size} alloys", everything[-1])
            jobs += [
                (p, n, {"strategy": s}) for n, p in enumerate(benchmarks * CAMPAIGNS) for s in NAMES
            ]
    summary(f"all {np.hstack(everything).shape[1]} cases", np.hstack(everything))
    played = dict(in_parallel(play_job, jobs))
    final = np.array([played[n]["scores"][-1] for n in range(len(jobs))]).reshape(-1, 3)
    row(f"after six batches, {len(final)} runs", *final.mean(axis=0), "")
    lead = (final[:, 2] - final[:, 0]).reshape(-1, CAMPAIGNS, len(benchmarks)).mean(axis=1).ravel()
    print(f"\nauto minus random after six batches: {lead.mean():.3f} ± {1.96 * sem(lead):.3f}")


def summary(title: str, scores: np.ndarray) -> None:
    row(title, *scores.mean(axis=1), f"{np.mean(scores[2] > scores[0]):.0%}")


if __name__ == "__main__":
    main()
