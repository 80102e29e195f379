"""The defaults on problems that they were not tuned on, and the worth of cheap estimates."""

import argparse

import numpy as np
from campaigns import play_job, regret
from commands import header, row
from suite import family, suite

from alloyloop.flows.parallel import in_parallel


def estimate(benchmark, useful: bool) -> np.ndarray:
    """The truth, rescaled and with an error of a third of its spread; or pure noise."""
    noise = np.random.default_rng(0).normal(size=benchmark.values.shape)
    return 3 * benchmark.values / benchmark.values.std(axis=0) * useful + noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=5)
    seeds, benchmarks = parser.parse_args().seeds, suite(held_out=True)
    families = np.repeat([family(benchmark) for benchmark in benchmarks], seeds)
    names = list(dict.fromkeys(families))
    header(
        "Regret",
        *(f"{name} ({(families == name).sum() // seeds})" for name in names),
        "all",
        "90% intervals cover",
    )
    for title, settings in {
        "alloyloop": lambda p: {},
        "no `reference`": lambda p: {"reference": False},
        "from a random seed batch": lambda p: {"strategy": "random"},
        "with a good estimate": lambda p: {"estimate": estimate(p, True)},
        "with a useless estimate": lambda p: {"estimate": estimate(p, False)},
        "random picks": lambda p: {"strategy": "random", "policy": "random"},
    }.items():
        jobs = [
            (p, 1000 * k + n, settings(p)) for k, p in enumerate(benchmarks) for n in range(seeds)
        ]
        runs = [run for _, run in sorted(in_parallel(play_job, jobs), key=lambda pair: pair[0])]
        regrets = np.array([regret(run["scores"]) for run in runs])
        covered = np.mean([hit for run in runs for hit in run["covered"]])
        means = [regrets[families == name].mean() for name in names] + [regrets.mean()]
        row(title, *(f"{mean:.3f}" for mean in means), f"{covered:.0%}")


if __name__ == "__main__":
    main()
