"""The anchor paper's estimate of evidence: WBIC (Watanabe, 2013) from NUTS draws. Imports JAX."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin
from numpyro.infer.hmc import hmc

from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.mixture import Kind, SubsetFit, designs, prior_covariance
from alloyloop.domain.record.summaries import WbicChain

numpyro.enable_x64()


def _neg_log_likelihood(weights: Any, design: Any, labels: Any) -> Any:
    """The negative log likelihood of the labels under a logistic model, for each row of weights."""
    logits = weights @ design
    return (jax.numpy.logaddexp(0, logits) - labels * logits).sum(axis=-1)


def _tempered_potential(design: Any, labels: Any) -> Callable[[Any], Any]:
    """The function of the weights that NUTS samples: -ln(likelihood^(1 / ln N) × prior) (eq. 8).

    The prior of the weights is standard normal.
    """
    return lambda w: _neg_log_likelihood(w, design, labels) / np.log(len(labels)) + w @ w / 2


@jax.jit(static_argnums=(3, 4))
def _chain(key: Any, design: Any, labels: Any, warmup: int, draws: int) -> tuple[Any, Any]:
    """One NUTS chain after its warm-up: each draw's negative log likelihood, and if it diverged."""
    start, advance = hmc(potential_fn_gen=_tempered_potential, algo="NUTS")
    data = (design, labels)
    state = start(
        jax.numpy.zeros(len(design)), warmup, dense_mass=True, model_args=data, rng_key=key
    )

    def step(state: Any, _: None) -> tuple[Any, Any]:
        state = advance(state, model_args=data)
        return state, (state.z, state.diverging)

    weights, diverged = jax.lax.scan(step, state, length=warmup + draws)[1]
    return _neg_log_likelihood(weights[warmup:], design, labels), diverged[warmup:]


@dataclass
class Wbic:
    """A `Rescorer` that estimates the evidence of subsets by WBIC."""

    kind: Kind
    top: int | None
    """How many of the best subsets are rescored, or None for all. The rest are dropped."""
    warmup: int = 5000
    draws: int = 1000
    progress: Callable[[int, int], None] = lambda done, total: None
    diagnostics: list[WbicChain] = field(default_factory=list)
    """The convergence of each chain of the latest call."""

    def __call__(
        self, fits: list[SubsetFit], inputs: Floats, labels: Floats, anchors: Floats
    ) -> list[SubsetFit]:
        """The first `top` of `fits`, with WBIC as their negative log evidence, sorted by it."""
        # Designs are padded with rows of zeros to one shape, so that JAX compiles once.
        width, rescored, self.diagnostics = max(len(fit.mean) for fit in fits), [], []
        fits = fits[: self.top]
        for position, fit in enumerate(fits):
            self.progress(position, len(fits))
            root = np.linalg.cholesky(prior_covariance(self.kind, len(anchors), len(fit.subset)))
            design = root.T @ designs(inputs, anchors, np.array([fit.subset]))[0]
            design = np.pad(design, [(0, width - len(design)), (0, 0)])
            key = jax.random.PRNGKey(position)
            losses, diverged = map(np.asarray, _chain(key, design, labels, self.warmup, self.draws))
            rescored.append(replace(fit, neg_log_evidence=float(losses.mean())))
            self.diagnostics.append(
                {
                    "subset": list(fit.subset),
                    "laplace": float(fit.neg_log_evidence),
                    "wbic": float(losses.mean()),
                    "r_hat": float(split_gelman_rubin(losses[None])),
                    "effective_draws": float(effective_sample_size(losses[None])),
                    "divergences": int(diverged.sum()),
                }
            )
        self.progress(len(fits), len(fits))
        return sorted(rescored, key=lambda fit: fit.neg_log_evidence)
