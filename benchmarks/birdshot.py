"""BIRDSHOT's ensemble of 1,000 Gaussian processes on `fcc2`, against one at a time and JAX.

JAX's time includes compilation. The code of BIRDSHOT's authors is reported to take about 900 s a
batch.
"""

import time
from itertools import islice

import numpy as np
from campaigns import play, start
from commands import header, row
from pools import computed
from scipy.linalg import cho_factor, cho_solve
from scipy.spatial.distance import cdist
from scipy.stats import norm

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.numerics.pareto import on_front
from alloyloop.domain.optimizer import birdshot
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.flows.studies.in_memory import run_in_memory


def plain_nominee(known, values, new, length, reference) -> int:
    """One GP for each of two objectives, and EHVI strip by strip, as a textbook has them."""
    models = []
    for y in values.T:
        kernel = np.exp(-0.5 * cdist(known / length, known / length, "sqeuclidean"))
        factor = cho_factor(kernel + birdshot.NOISE * np.eye(len(known)))
        cross = np.exp(-0.5 * cdist(known / length, new / length, "sqeuclidean"))
        mean = y.mean() + cross.T @ cho_solve(factor, y - y.mean())
        variance = np.maximum(1 - (cross * cho_solve(factor, cross)).sum(axis=0), 1e-12)
        models.append((mean, y.std() * np.sqrt(variance)))

    def excess(objective: int, level: float) -> np.ndarray:
        mean, deviation = models[objective]
        d = (mean - level) / deviation
        return deviation * (d * norm.cdf(d) + norm.pdf(d))

    gain, left = 0, reference[0]
    for x, y in sorted(values[on_front(values)].tolist()):
        gain, left = gain + (excess(0, left) - excess(0, x)) * excess(1, y), x
    return int(np.argmax(gain + excess(0, left) * excess(1, reference[1])))


def midway(benchmark, batches: int) -> tuple[FittedModels, object]:
    problem, lab, ledger = start(benchmark, 0, policy="random")
    list(islice(run_in_memory(problem, lab, ledger), batches))
    data = TrainingData.of(problem.spec, ledger)
    return FittedModels(problem, data), problem.space.candidates(None).without(data.tried)


def jax_posteriors(known, values, new, lengths) -> None:
    import jax

    jax.config.update("jax_enable_x64", True)
    jnp = jax.numpy

    def one(length):
        def kernel(a, b):
            a, b = a / length, b / length
            return jnp.exp(a @ b.T - (a**2).sum(1)[:, None] / 2 - (b**2).sum(1) / 2)

        factor = jnp.linalg.cholesky(kernel(known, known) + birdshot.NOISE * jnp.eye(len(known)))
        whitener = jnp.linalg.inv(factor)
        half = whitener @ kernel(known, new)
        return (whitener @ values).T @ half, 1 - (half**2).sum(0)

    jax.block_until_ready(jax.jit(lambda every: jax.lax.map(one, every, batch_size=10))(lengths))


def timed(work) -> tuple[object, float]:
    begin = time.process_time()
    return work(), time.process_time() - begin


@reproducibly()
def main() -> None:
    benchmark = computed()["fcc2"]
    models, untried = midway(benchmark, 3)
    lengths = birdshot.latin_hypercube(birdshot.MEMBERS, 6, np.random.default_rng(0))
    data = (models.data.made.fractions, models.data.ranking.values, untried.fractions)
    ours, fast = timed(
        lambda: [s.argmax() for s in birdshot.member_scores(models, untried, lengths)]
    )
    plain, slow = timed(lambda: [plain_nominee(*data, one, benchmark.reference) for one in lengths])
    header("1,000 GPs, 60 results, 1,940 candidates", "CPU s")
    row("alloyloop", fast)
    row(f"one GP at a time ({np.equal(ours, plain).sum()} of 1,000 nominees the same)", slow)
    row("posteriors only, NumPy", timed(lambda: list(birdshot.posteriors(*data, lengths)))[1])
    row(
        "posteriors only, JAX, with import and compilation",
        timed(lambda: jax_posteriors(*data, lengths))[1],
    )
    row(
        "a whole campaign, mean of batches 2 to 6",
        float(np.mean(play(benchmark, 0, policy="birdshot")["seconds"])),
    )


if __name__ == "__main__":
    main()
