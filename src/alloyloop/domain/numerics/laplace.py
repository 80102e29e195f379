"""Bayesian linear and logistic regressions, fitted many at a time."""

import numpy as np

from alloyloop.domain.arrays import Floats

# These were chosen by judgement.
_MAX_NEWTON_STEPS = 100
_TOLERANCE = 1e-4
"""Newton's method stops when every model's squared Newton decrement is below this."""
_MAX_LOGIT_STEP = 2.5
"""The most that one Newton step changes the logits, as a root mean square."""
_PLAIN_STEPS = 6
"""A backtracking line search begins after this many Newton steps."""
_MAX_HALVINGS = 30
_NOISE_VARIANCES = np.geomspace(1e-4, 2, 200)
"""The grid on which a regression's noise variance is sought."""


def logistic_fits(
    design: Floats, labels: Floats, prior: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """The negative log evidence, mode and covariance of many Bayesian logistic regressions.

    They come from Laplace's method (Bishop, 2006, sections 4.4 and 4.5). With the prior w ~ N(0,
    Σ), the mode ŵ and the Hessian H there, -ln Z ≈ -ln p(y | ŵ) + ŵᵀ Σ⁻¹ ŵ / 2 + ln |H Σ| / 2.

    `design` is (models, parameters, samples), `labels` is (samples,), `prior` is Σ, and `offset`
    adds to the logits. The results are -ln Z (models,), ŵ (models, parameters) and H⁻¹ (models,
    parameters, parameters).
    """
    precision = np.linalg.inv(prior)

    def neg_log_joint(weights: Floats, logits: Floats) -> Floats:
        softplus = (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))).sum(axis=1)
        return softplus - logits @ labels + 0.5 * ((weights @ precision) * weights).sum(axis=1)

    weights = np.zeros(design.shape[:2])
    logits = np.zeros((len(design), len(labels))) + offset
    for turn in range(_MAX_NEWTON_STEPS):
        fitted = 0.5 + 0.5 * np.tanh(0.5 * logits)
        gradient = (design @ (labels - fitted)[..., None])[..., 0] - weights @ precision
        curved = design * (fitted * (1 - fitted))[:, None]
        hessian = curved @ design.transpose(0, 2, 1) + precision
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        decrement = (step * gradient).sum(axis=1)
        if decrement.max() < _TOLERANCE:
            break
        change = (step[:, None] @ design)[:, 0]
        damping = np.minimum(
            1, _MAX_LOGIT_STEP / np.sqrt((change**2).mean(axis=1, keepdims=True) + 1e-12)
        )
        # Most fits are done by now. The rest have a confident, wrong offset, and Newton overshoots.
        for _ in range(_MAX_HALVINGS if turn >= _PLAIN_STEPS else 0):
            after = neg_log_joint(weights + damping * step, logits + damping * change)
            worse = after > neg_log_joint(weights, logits) + 1e-9
            if not worse.any():
                break
            damping[worse] /= 2
        weights += damping * step
        logits += damping * change
    occam = 0.5 * (np.linalg.slogdet(hessian)[1] + np.linalg.slogdet(prior)[1])
    return (
        neg_log_joint(weights, logits) - decrement / 2 + occam,
        weights + step,
        np.linalg.inv(hessian),
    )


def linear_fits(
    design: Floats, values: Floats, prior: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The negative log evidence, mean, covariance and noise of many Bayesian linear regressions.

    The evidence is exact: Z = N(y | 0, Xᵀ Σ X + σ² I) (Bishop, 2006, section 3.5). Each model takes
    the noise variance σ² with the highest evidence.

    `design` is (models, parameters, samples), `values` is standardised and (samples,), and `prior`
    is Σ. The results are -ln Z, the posterior mean and covariance of the weights, and σ², each with
    the models on its first axis.
    """
    root = np.linalg.cholesky(prior)
    whitened = root.T @ design
    spectrum, basis = np.linalg.eigh(whitened @ whitened.transpose(0, 2, 1))
    projected = ((whitened @ values)[:, None] @ basis)[:, 0]
    noises = _NOISE_VARIANCES
    shifted = np.maximum(spectrum, 0)[:, None] + noises[:, None]
    residual = values @ values - (projected[:, None] ** 2 / shifted).sum(axis=2)
    neg_log_evidence = residual / noises + np.log(shifted / noises[:, None]).sum(axis=2)
    neg_log_evidence = 0.5 * (neg_log_evidence + len(values) * np.log(2 * np.pi * noises))
    best, models = neg_log_evidence.argmin(axis=1), np.arange(len(design))
    scaled = root @ basis / shifted[models, best][:, None]
    covariance = noises[best, None, None] * scaled @ (root @ basis).transpose(0, 2, 1)
    return (
        neg_log_evidence[models, best],
        (scaled @ projected[..., None])[..., 0],
        covariance,
        noises[best],
    )
