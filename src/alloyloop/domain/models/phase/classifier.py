"""The campaign's own classifier: a prior, overruled by the lab's labels.

The anchor mixture is refitted on the labels, with the prior's logit as an offset. Its likeliest
subsets, and a threshold on each element, make the linear part of a Gaussian process; a local
kernel on composition follows what no descriptor does. Evidence weighs the two.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import logit, ndtri, softmax

from alloyloop.domain.alloys.descriptors import describe_formulas
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.mixture import ANCHORS, designs, fit_subsets, summary
from alloyloop.domain.models.summaries import ClassifierSummary
from alloyloop.domain.numerics.kernels import Scaler, matern, squared_distances
from alloyloop.domain.numerics.laplace import logistic_fits
from alloyloop.domain.numerics.probit import ProbitFit
from alloyloop.domain.space.candidates import Candidates

Prior = Callable[[Candidates], Floats]

MAX_LABELS = 400
_SUBSET_SIZE = 3
_KEPT_SUBSETS = 24
_SHARPNESS = 3.0
_HYPOTHESES = ((0.5, 0.5), (3.0, 0.5), (8.0, 0.5), (3.0, 3.0), (0.5, 3.0))
"""Amplitudes of the linear and the local part."""
_PRIOR_RANGE = (0.002, 0.98)


class Classifier:
    def __init__(
        self, space: Candidates, labelled: Candidates, labels: Floats, prior: Prior | None
    ) -> None:
        """`space` is a sample of the candidates, which sets the scale of every input."""
        self._prior, self.label_count = prior, len(labels)
        if not len(labels):
            return
        if len(labels) > MAX_LABELS:
            rows = np.linspace(0, len(labels) - 1, MAX_LABELS).astype(int)
            labelled, labels = labelled.take(rows), labels[rows]
        everything = space.join(labelled)
        self._descriptors = Scaler.of(everything.descriptors)
        self._shares = Scaler.of(_shares(everything))
        self._anchors = self._descriptors(describe_formulas(ANCHORS))
        self._fit_mixture(labelled, labels)
        self._known = self._inputs(labelled)
        linear, local, _ = self._kernels(self._known)
        fits = [
            ProbitFit.of(1 + a**2 * linear + b**2 * local, self._known[2], labels)
            for a, b in _HYPOTHESES
        ]
        weights = softmax([fit.log_evidence for fit in fits])
        self._fits = [one for one in zip(weights, _HYPOTHESES, fits, strict=True) if one[0] > 0.01]

    def probability(self, alloys: Candidates) -> Floats:
        if not self.label_count:
            return self._prior_probability(alloys)
        total = np.zeros(len(alloys))
        for start in range(0, len(alloys), 4096):
            rows = slice(start, start + 4096)
            inputs = self._inputs(alloys.take(rows))
            linear, local, own = self._kernels(inputs)
            for weight, (a, b), fit in self._fits:
                cross = 1 + a**2 * linear + b**2 * local
                total[rows] += weight * fit.probability(cross, 1 + a**2 * own + b**2, inputs[2])
        return np.clip(total / sum(weight for weight, _, _ in self._fits), 1e-4, 1 - 1e-4)

    def summary(self) -> ClassifierSummary:
        """What the labels say: each descriptor's inclusion, and the best subset's weights."""
        if not self.label_count:
            return {"labels": 0}
        return {"labels": self.label_count, **self._summary}

    def _fit_mixture(self, labelled: Candidates, labels: Floats) -> None:
        offset = logit(self._prior_probability(labelled))
        inputs, shares = self._descriptors(labelled.descriptors), self._shares(_shares(labelled))
        fits = fit_subsets(
            inputs, labels, self._anchors, most=_SUBSET_SIZE, offset=offset, scale=_SHARPNESS
        )
        thresholds = np.stack([shares.T, np.ones_like(shares.T)], axis=1)
        energies = logistic_fits(thresholds, labels, _SHARPNESS**2 * np.eye(2), offset)[0]
        # Descriptors and single elements are equally likely beforehand, as families.
        families = [np.array([fit.neg_log_evidence for fit in fits]), energies]
        chances = softmax(np.concatenate([-family - np.log(len(family)) for family in families]))
        kept = chances[:_KEPT_SUBSETS] * chances[: len(fits)].sum() / chances[:_KEPT_SUBSETS].sum()
        self._subsets = [(np.array([fit.subset]), w) for fit, w in zip(fits, kept, strict=False)]
        self._share_weights = chances[len(fits) :] + 0.3 / len(energies)
        self._summary = summary(fits, ANCHORS)

    def _prior_probability(self, alloys: Candidates) -> Floats:
        if self._prior is None:
            return np.full(len(alloys), 0.5)
        return np.clip(self._prior(alloys), *_PRIOR_RANGE)

    def _inputs(self, alloys: Candidates) -> tuple[Floats, Floats, Floats]:
        """The linear part's features, the local part's coordinates, and the prior's probit."""
        inputs, shares = self._descriptors(alloys.descriptors), self._shares(_shares(alloys))
        mean = ndtri(self._prior_probability(alloys)) * 1.5
        features = [shares * np.sqrt(self._share_weights), 0.3 * mean[:, None]]
        for subset, weight in self._subsets:
            features.append(designs(inputs, self._anchors, subset)[0].T * np.sqrt(weight / 2))
        return np.hstack(features), shares / np.sqrt(shares.shape[1]), mean

    def _kernels(self, inputs: tuple[Floats, Floats, Floats]) -> tuple[Floats, Floats, Floats]:
        features, places, _ = inputs
        local = matern(squared_distances(places, self._known[1]))
        return features @ self._known[0].T, local, (features**2).sum(axis=1)


def _shares(alloys: Candidates) -> Floats:
    return np.hstack([alloys.fractions, alloys.treatment_inputs()])
