"""BoTorch on the problems of `melts.py`, with a melt for every sample; results are cached.

Run with the Python of an environment that has torch, botorch, moocore and alloyloop:

    python benchmarks/melt_peers.py --set held-out --seeds 4
"""

import argparse
import json
import time
import warnings
from dataclasses import replace
from importlib.metadata import version
from itertools import product

import numpy as np
import peers
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
from botorch.acquisition.objective import GenericMCObjective
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.sampling import SobolQMCNormalSampler
from gpytorch.mlls import ExactMarginalLogLikelihood
from melt_labs import MeltLab
from melt_problems import PEER_CACHE, SETS, problems_of
from pools import BATCHES, Benchmark

ARM, SIZE = "botorch-8x8", 8
_STARTS, _REFINED, _DRAWS = 300, 200, 128


def _inputs(lab: MeltLab, points: np.ndarray) -> torch.Tensor:
    """Levels are evenly spaced on [0, 1], so that times are in logarithms."""
    return torch.tensor(points / (lab.sizes - 1))


def _acquisition(lab: MeltLab, made: np.ndarray, values: np.ndarray) -> AcquisitionFunction:
    x, sampler = _inputs(lab, made), SobolQMCNormalSampler(torch.Size([_DRAWS]))
    model = SingleTaskGP(x, torch.tensor(values))
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    if len(lab.objectives) > 1:
        reference = lab.reference.tolist()
        return qLogNoisyExpectedHypervolumeImprovement(
            model, reference, x, sampler, prune_baseline=True
        )
    if not lab.minima:
        return qLogNoisyExpectedImprovement(model, x, sampler)
    (least,) = lab.minima.values()
    first = GenericMCObjective(lambda draws, X=None: draws[..., 0])
    limit = [lambda draws: least - draws[..., 1]]
    return qLogNoisyExpectedImprovement(model, x, sampler, first, constraints=limit)


def _in_furnace_runs(
    lab: MeltLab, points: np.ndarray, batch: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """The points, at the batch's levels of each variable whose runs are all taken."""
    for name, runs in lab.furnace_runs.items():
        column = [*lab.axes].index(name)
        if len(taken := np.unique(batch[:, column])) >= runs:
            others = ~np.isin(points[:, column], taken)
            points[others, column] = rng.choice(taken, others.sum())
    return points


def _batch(
    lab: MeltLab, made: np.ndarray, values: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Greedy picks. Each is the best of random points and leaders' neighbours, refined twice."""
    acquisition, batch = _acquisition(lab, made, values), made[:0]
    leaders = made[lab.leaders(values, 4)]
    for _ in range(SIZE):
        points = np.vstack([lab.draw(_STARTS, rng), lab.near(leaders, _STARTS, rng)])
        for _ in range(3):
            points = np.unique(_in_furnace_runs(lab, points, batch, rng), axis=0)
            with torch.no_grad():
                worth = acquisition(_inputs(lab, points)[:, None]).numpy()
            best = points[np.argsort(-worth)[:5]]
            points = np.vstack([best, lab.near(best, _REFINED, rng)])
        batch = np.vstack([batch, best[0]])
        acquisition.set_X_pending(_inputs(lab, batch))
    return batch


def scores_in_lab(lab: MeltLab, seed: int) -> list[float]:
    torch.manual_seed(seed)
    rng, scores = np.random.default_rng(seed), []
    made, values = np.empty((0, len(lab.axes)), dtype=int), np.empty((0, len(lab.properties)))
    for _ in range(BATCHES):
        batch = _batch(lab, made, values, rng) if len(made) else lab.draw_batch(SIZE, rng)
        melts = list(range(len(made), len(made) + SIZE))
        values = np.vstack([values, lab.measure(batch, melts, len(made), seed)])
        made = np.vstack([made, batch])
        scores.append(round(lab.score(made), 4))
    return scores


def scores_in_pool(pool: Benchmark, seed: int) -> list[float]:
    """As in `peers.py`, with times in logarithms. A time of 0 stands below the shortest."""
    times = {name: x for name, x in pool.treatments.items() if name.endswith("_time")}
    logs = {name: np.log(np.maximum(x, x[x > 0].min() / 5)) for name, x in times.items()}
    pool = replace(pool, treatments=pool.treatments | logs)
    return peers.campaign("botorch", pool, seed)["scores"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", choices=SETS, default="held-out")
    parser.add_argument("--seeds", type=int, default=4)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    done = {(run["problem"], run["seed"]) for run in peers.cached(PEER_CACHE)}
    for seed, (name, problem) in product(range(options.seeds), problems_of(options.set).items()):
        if (name, seed) in done:
            continue
        began = time.process_time()
        scores = (scores_in_lab if isinstance(problem, MeltLab) else scores_in_pool)(problem, seed)
        run = {"problem": name, "arm": ARM, "version": version("botorch"), "seed": seed}
        run |= {"scores": scores, "melts": [SIZE * (n + 1) for n in range(BATCHES)]}
        with PEER_CACHE.open("a") as cache:
            print(json.dumps(run | {"seconds": round(time.process_time() - began, 1)}), file=cache)


if __name__ == "__main__":
    main()
