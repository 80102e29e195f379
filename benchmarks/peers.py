"""BoTorch and BayBE on the problems of `race.py` and `families.py`. The results are cached.

The peers start from random seed batches, with every input on [0, 1]. They are at their defaults,
except that BoTorch's baseline is pruned, which makes it faster. Each run's version is stored with
it. Use the Python of an environment that has torch, botorch, baybe and moocore:

    python benchmarks/peers.py --seeds 10
    python benchmarks/peers.py --seeds 6 --families    # needs alloyloop too, to read the tables
"""

import argparse
import json
import time
import warnings
from importlib.metadata import version
from itertools import product
from pathlib import Path

import numpy as np
from pools import BATCHES, MEASURED, Benchmark, computed, measured

CACHE = Path(__file__).with_name("peers.jsonl")
FAMILY_CACHE = CACHE.with_name("family_peers.jsonl")
ENTRIES = [
    *((peer, name) for name in MEASURED for peer in ("botorch", "baybe")),
    ("botorch", "bcc2"),
    ("baybe", "bcc2"),
    ("botorch", "fcc2"),
    ("baybe", "fcc2"),
    ("botorch", "fcc3"),
]


def botorch_batch(benchmark: Benchmark, known: list[int], free: np.ndarray) -> np.ndarray:
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf_discrete
    from gpytorch.mlls import ExactMarginalLogLikelihood

    x, y = torch.tensor(benchmark.inputs), torch.tensor(benchmark.values)
    model = SingleTaskGP(x[known], y[known])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    if y.shape[1] == 1:
        acquisition = qLogNoisyExpectedImprovement(model, x[known])
    else:
        reference = benchmark.reference.tolist()
        # Pruning is the one change from the defaults: without it a batch takes minutes.
        acquisition = qLogNoisyExpectedHypervolumeImprovement(
            model, reference, x[known], prune_baseline=True
        )
    return optimize_acqf_discrete(acquisition, benchmark.batch_size, x[free])[0].numpy()


def baybe_batch(benchmark: Benchmark, known: list[int], free: np.ndarray) -> np.ndarray:
    import pandas as pd
    from baybe.acquisition import qLogNoisyExpectedHypervolumeImprovement
    from baybe.objectives import ParetoObjective, SingleTargetObjective
    from baybe.recommenders import BotorchRecommender
    from baybe.searchspace import SearchSpace, SubspaceDiscrete
    from baybe.targets import NumericalTarget

    alloys = pd.DataFrame(benchmark.inputs).add_prefix("x")
    names = [f"y{n}" for n in range(benchmark.values.shape[1])]
    results = alloys.join(pd.DataFrame(benchmark.values, columns=names)).iloc[known]
    parameters = SubspaceDiscrete.from_dataframe(alloys).parameters
    space = SearchSpace(SubspaceDiscrete.from_dataframe(alloys.iloc[free], parameters))
    if len(names) == 1:
        objective = SingleTargetObjective(NumericalTarget(names[0]))
        recommender = BotorchRecommender()
    else:
        objective = ParetoObjective([NumericalTarget(name) for name in names])
        recommender = BotorchRecommender(
            acquisition_function=qLogNoisyExpectedHypervolumeImprovement(
                reference_point=benchmark.reference.tolist()
            )
        )
    chosen = recommender.recommend(benchmark.batch_size, space, objective, results)
    return chosen[alloys.columns].to_numpy()


def first_rows(benchmark: Benchmark, seed: int) -> list[int]:
    everything = np.arange(len(benchmark.fractions))
    return np.random.default_rng(seed).choice(everything, benchmark.batch_size, False).tolist()


def campaign(peer: str, benchmark: Benchmark, seed: int) -> dict:
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    propose = {"botorch": botorch_batch, "baybe": baybe_batch}[peer]
    everything = np.arange(len(benchmark.fractions))
    batches = [first_rows(benchmark, seed)]
    seconds = []
    for _ in range(BATCHES - 1):
        known = [row for batch in batches for row in batch]
        free = np.setdiff1d(everything, known)
        start = time.process_time()
        chosen = propose(benchmark, known, free)
        seconds.append(round(time.process_time() - start, 2))
        distance = np.abs(benchmark.inputs[free][None] - chosen[:, None]).sum(axis=2)
        batches.append(free[distance.argmin(axis=1)].tolist())
    return {
        "peer": peer,
        "version": version(peer),
        "problem": benchmark.name,
        "seed": seed,
        "first_rows": batches[0],
        "scores": [round(score, 4) for score in benchmark.scores(batches)],
        "seconds": seconds,
    }


def cached(file: Path = CACHE) -> list[dict]:
    return [json.loads(line) for line in file.read_text().splitlines()] if file.exists() else []


def play_families(splits: int) -> None:
    """One run of each peer on each split of the alloy families."""
    from family_pools import TASKS, split

    done = {(run["peer"], run["problem"], run["seed"]) for run in cached(FAMILY_CACHE)}
    for number, name, peer in product(range(splits), TASKS, ("botorch", "baybe")):
        if (peer, name, number) not in done:
            run = campaign(peer, split(name, number)[0], number)
            with FAMILY_CACHE.open("a") as cache:
                print(json.dumps(run), file=cache)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--problems", nargs="*", default=[], help="only these")
    parser.add_argument("--time", action="store_true", help="print one uncached BoTorch fcc2 run")
    parser.add_argument("--families", action="store_true", help="the pools of families.py")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.families:
        play_families(options.seeds)
        return
    benchmarks = measured() | computed()
    if options.time:
        print(json.dumps(campaign("botorch", benchmarks["fcc2"], 0)))
        return
    done = {(run["peer"], run["problem"], run["seed"]) for run in cached()}
    for seed in range(options.seeds):
        for peer, name in ENTRIES:
            if (peer, name, seed) not in done and (
                name in options.problems or not options.problems
            ):
                run = campaign(peer, benchmarks[name], seed)
                with CACHE.open("a") as cache:
                    print(json.dumps(run), file=cache)


if __name__ == "__main__":
    main()
