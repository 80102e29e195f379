"""The defaults and their alternatives on problems that were kept out of tuning.

The problems are other columns, directions and parts of three measured pools; other columns of the
computed pools; small measured tables; and simulated noisy labs and thin-film libraries. Each is
played once, so a difference of 0.01 in "all" is within chance, and the small groups are far
noisier. Both estimates are simulated: the good one is the truth with an error of a third of its
spread, and the useless one is pure noise.
"""

import argparse

import numpy as np
from campaigns import coverage, played, regrets
from commands import header, row
from measured_cases import ASIDE, measured_cases
from suite import family, suite


def estimate(benchmark, useful: bool) -> np.ndarray:
    """The truth, rescaled and with an error of a third of its spread; or pure noise."""
    noise = np.random.default_rng(0).normal(size=benchmark.values.shape)
    return 3 * benchmark.values / benchmark.values.std(axis=0) * useful + noise


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=24, help="from each pool that was kept aside")
    count = parser.parse_args().cases
    benchmarks = [case for pool in ASIDE for case in measured_cases(pool, count)]
    families = np.array(["pools aside"] * len(benchmarks) + [*map(family, suite(held_out=True))])
    benchmarks += suite(held_out=True)
    names = list(dict.fromkeys(families))
    header("Regret", *(f"{name} ({(families == name).sum()})" for name in names), "all", "covered")
    for title, settings in {
        "alloyloop": lambda p: {},
        "from the `composition` seed": lambda p: {"strategy": "composition"},
        "from a random seed": lambda p: {"strategy": "random"},
        "with a good `estimate`": lambda p: {"estimate": estimate(p, True)},
        "with a useless `estimate`": lambda p: {"estimate": estimate(p, False)},
        "random picks": lambda p: {"strategy": "random", "policy": "random"},
    }.items():
        runs = played([(p, seed, settings(p)) for seed, p in enumerate(benchmarks)])
        means = [regrets(runs)[families == name].mean() for name in names] + [regrets(runs).mean()]
        row(title, *(f"{mean:.3f}" for mean in means), coverage(runs))


if __name__ == "__main__":
    main()
