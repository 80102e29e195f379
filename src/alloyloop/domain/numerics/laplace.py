"""Bayesian linear models, many at a time. Designs are (models, parameters, alloys)."""

import numpy as np

from alloyloop.domain.arrays import Floats


def logistic_fits(
    design: Floats, labels: Floats, prior: Floats, offset: Floats | float = 0.0
) -> tuple[Floats, Floats, Floats]:
    """Free energy by Laplace's method, posterior mode and covariance, for each model."""
    precision = np.linalg.inv(prior)

    def energy(weights: Floats, logits: Floats) -> Floats:
        misfit = (np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))).sum(axis=1)
        return misfit - logits @ labels + 0.5 * ((weights @ precision) * weights).sum(axis=1)

    weights = np.zeros(design.shape[:2])
    logits = np.zeros((len(design), len(labels))) + offset
    for turn in range(100):
        fitted = 0.5 + 0.5 * np.tanh(0.5 * logits)
        gradient = (design @ (labels - fitted)[..., None])[..., 0] - weights @ precision
        curved = design * (fitted * (1 - fitted))[:, None]
        hessian = curved @ design.transpose(0, 2, 1) + precision
        step = np.linalg.solve(hessian, gradient[..., None])[..., 0]
        decrement = (step * gradient).sum(axis=1)
        if decrement.max() < 1e-4:
            break
        change = (step[:, None] @ design)[:, 0]
        damping = np.minimum(1, 2.5 / np.sqrt((change**2).mean(axis=1, keepdims=True) + 1e-12))
        # Most fits are done by now. The rest have a confident, wrong offset, and Newton overshoots.
        for _ in range(30 if turn >= 6 else 0):
            after = energy(weights + damping * step, logits + damping * change)
            worse = after > energy(weights, logits) + 1e-9
            if not worse.any():
                break
            damping[worse] /= 2
        weights += damping * step
        logits += damping * change
    occam = 0.5 * (np.linalg.slogdet(hessian)[1] + np.linalg.slogdet(prior)[1])
    return energy(weights, logits) - decrement / 2 + occam, weights + step, np.linalg.inv(hessian)


def linear_fits(
    design: Floats, values: Floats, prior: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """The same for standardised values, exactly, with the noise variance of best evidence."""
    root = np.linalg.cholesky(prior)
    whitened = root.T @ design
    spectrum, basis = np.linalg.eigh(whitened @ whitened.transpose(0, 2, 1))
    projected = ((whitened @ values)[:, None] @ basis)[:, 0]
    noises = np.geomspace(1e-4, 2, 200)
    shifted = np.maximum(spectrum, 0)[:, None] + noises[:, None]
    residual = values @ values - (projected[:, None] ** 2 / shifted).sum(axis=2)
    energies = residual / noises + np.log(shifted / noises[:, None]).sum(axis=2)
    energies = 0.5 * (energies + len(values) * np.log(2 * np.pi * noises))
    best, models = energies.argmin(axis=1), np.arange(len(design))
    scaled = root @ basis / shifted[models, best][:, None]
    covariance = noises[best, None, None] * scaled @ (root @ basis).transpose(0, 2, 1)
    return energies[models, best], (scaled @ projected[..., None])[..., 0], covariance, noises[best]
