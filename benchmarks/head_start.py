"""What prior knowledge is worth: earlier tables, right or wrong, and the shipped models.

The first table has campaigns on a random half of each measured pool, with the other half as an
earlier table. With ten seeds, its ratios are uncertain by about 0.07.

The second has the whole pools with a simulated `estimate`, which is the truth with an error of half
its spread. The misleading one also ranks the best tenth of the alloys below the average.

The third tries the models of high-entropy alloys on two campaigns that they were not fitted on.
Elongation has no such model.
"""

import argparse
from dataclasses import replace

import numpy as np
from campaigns import played, regrets
from commands import header, row
from pools import Benchmark, measured
from suite import htmdec, refractory

KINDS = ("cold start", "reads 20% high", "shuffled", "reversed")


def job(pool: Benchmark, seed: int, kind: str) -> tuple[Benchmark, int, dict]:
    """A campaign on a random half of the pool, with the other half as the earlier table."""
    rng = np.random.default_rng(seed)
    ours, theirs = np.array_split(rng.permutation(len(pool.values)), 2)
    earlier = pool.part(theirs, pool.elements)
    values = {"shuffled": rng.permutation(earlier.values), "reversed": -earlier.values}
    earlier = replace(earlier, values=values.get(kind, 1.2 * earlier.values))
    return pool.part(ours, pool.elements), seed, {} if kind == KINDS[0] else {"earlier": earlier}


def earlier_tables(seeds: range) -> None:
    pools, means = measured(), []
    header("Regret, by earlier table", *(f"`{name}`" for name in pools), "mean", "against cold")
    for kind in KINDS:
        found = regrets(played([job(pool, n, kind) for pool in pools.values() for n in seeds]))
        means.append(found.mean())
        row(kind, *found.reshape(len(pools), -1).mean(axis=1), means[-1], means[-1] / means[0])


def estimate_of(pool: Benchmark, seed: int, kind: str) -> np.ndarray:
    """The truth with an error of half its spread. A misleading one also ranks the best tenth of the
    alloys, by each objective and by their sum, below the average."""
    rng, truth = np.random.default_rng(seed), pool.values / pool.values.std(axis=0)
    guess = truth + rng.normal(0, 0.5, truth.shape)
    if kind == "misleading":
        merits = np.column_stack([truth, truth.sum(axis=1)])
        best = (merits >= np.quantile(merits, 1 - 0.1 / truth.shape[1], axis=0)).any(axis=1)
        guess[best] += np.quantile(truth, 0.3, axis=0) - truth[best]
    return guess


def estimates(seeds: range) -> None:
    pools, cold = measured(), None
    header("Regret, by `estimate`", *(f"`{name}`" for name in pools), "mean", "against cold")
    for kind in ("none", "good", "misleading"):
        jobs = [
            (pool, n, {} if kind == "none" else {"estimate": estimate_of(pool, n, kind)})
            for pool in pools.values()
            for n in seeds
        ]
        found = regrets(played(jobs))
        cold = cold or found.mean()
        row(kind, *found.reshape(len(pools), -1).mean(axis=1), found.mean(), found.mean() / cold)


def literature_models(seeds: range) -> None:
    strength, elongation = "Yield Strength (MPa)", "Elong_T (%)"
    header("Regret", "cold start", "with the literature models")
    for title, pool, kinds in [
        ("HTMDEC, yield strength", htmdec(strength), ("yield_strength",)),
        ("HTMDEC, hardness", htmdec("Hardness, HV"), ("hardness",)),
        # No model of elongation covers these alloys.
        ("HTMDEC, yield and elongation", htmdec(strength, elongation), ("yield_strength",)),
        ("BCC, hardness", refractory("Hardness (GPa)"), ("hardness",)),
        ("BCC, modulus", refractory("Modulus (GPa)"), ("modulus",)),
    ]:
        starts = ([(pool, n, {"literature": some}) for n in seeds] for some in ((), kinds))
        row(title, *(regrets(played(jobs)).mean() for jobs in starts))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    earlier_tables(seeds)
    estimates(seeds)
    literature_models(seeds)


if __name__ == "__main__":
    main()
