"""The campaign's own phase classifier, which starts from a prior and learns from the lab's labels.

The anchor mixture is refitted on the labels, over subsets of up to three descriptors, with the
prior's logit as an offset. Its likeliest subsets, and a threshold on each element, make the linear
part of a Gaussian process with a probit likelihood. That is one of several kinds of boundary, which
are averaged by marginal likelihood.
"""

import numpy as np
from scipy.special import logit, ndtri, softmax

from alloyloop.domain.alloys.descriptors import describe_formulas
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.phase.boundaries import BOUNDARIES, BoundaryInputs, process_priors
from alloyloop.domain.models.phase.mixture import ANCHORS, designs, fit_subsets, summary
from alloyloop.domain.models.phase.prior import Prior
from alloyloop.domain.numerics.censoring import gaussian_sites
from alloyloop.domain.numerics.groups import spread_over_groups
from alloyloop.domain.numerics.kernels import Scaler
from alloyloop.domain.numerics.laplace import logistic_fits
from alloyloop.domain.record.summaries import ClassifierSummary
from alloyloop.domain.space.candidates import Candidates

# No benchmark isolates any of these: they were chosen by judgement, and benchmarks/phase_loop.py
# measures them together.
MAX_LABELS = 400
"""The most labels that the classifier is fitted on."""
_SUBSET_SIZE = 3
_KEPT_SUBSETS = 24
_WEIGHT_DEVIATION = 3.0
"""The prior standard deviation of the logistic weights."""
_MIN_POSTERIOR = 0.01
"""The posterior probability below which a kind of boundary is dropped."""
_PRIOR_RANGE = (0.002, 0.98)
"""The range that the prior probability is clipped to, so that labels can overrule it."""
_PRIOR_FEATURE_SCALE = 0.3
"""The scale of the prior's probit as a feature, through which labels set the prior's strength."""
_ELEMENT_VARIANCE = 1.5
"""The prior variance that the elements' linear terms share, whatever their evidence."""
_DEMIXING_PENALTY = 0.9
"""The share of its probability that an alloy loses if it should demix."""
_DEMIXING_LABELS = 0.5
"""The number of labels that the demixing penalty is worth.

Only alloys that should demix can refute it. That the prior is wrong about compounds says nothing of
Cu and V.
"""
_MELT_SHARE = 0.7
"""The share of a label's noise that the samples of a melt have in common."""
_MIN_PROBABILITY = 1e-4
_CHUNK = 4096


def distinct_outcomes(alloys: Candidates, labels: Floats, melts: Ints) -> Ints:
    """The sorted indices of the first alloy with each distinct melt, label and composition."""
    table = np.column_stack([melts, labels, alloys.fractions])
    return np.sort(np.unique(table, axis=0, return_index=True)[1])


class Classifier:
    """A Gaussian-process classifier of whether an alloy comes out as the campaign wants."""

    def __init__(
        self,
        space: Candidates,
        labelled: Candidates,
        labels: Floats,
        prior: Prior | None,
        demixing: Prior | None = None,
        melts: Ints | None = None,
    ) -> None:
        """Fits the classifier to `labels`, which are 1 for a wanted outcome and 0 otherwise.

        `space` is a sample of the candidates, which sets the scale of every input. `demixing` gives
        each alloy's probability of demixing. `melts` numbers the melt of each label.
        """
        self._demixing = demixing
        self._prior, self.label_count = prior, len(labels)
        if not len(labels):
            return
        if len(labels) > MAX_LABELS:
            rows = np.linspace(0, len(labels) - 1, MAX_LABELS).astype(int)
            if melts is not None:
                rows = spread_over_groups(melts, MAX_LABELS)
                melts = melts[rows]
            labelled, labels = labelled.take(rows), labels[rows]
        noise, heats, outcomes = np.eye(len(labels)), labelled, labels
        if melts is not None:
            noise += _MELT_SHARE * ((melts[:, None] == melts) - noise)
            # The mixture sees only compositions, and takes its labels as independent.
            rows = distinct_outcomes(labelled, labels, melts)
            heats, outcomes = labelled.take(rows), labels[rows]
        demixes = demixing(heats) if demixing else np.zeros(len(heats))
        self._demixing_penalty = _DEMIXING_PENALTY * (
            1 - demixes @ outcomes / (demixes.sum() + _DEMIXING_LABELS)
        )
        everything = space.join(labelled)
        self._descriptors = Scaler.of(everything.descriptors)
        self._coordinates = Scaler.of(everything.coordinates())
        self._anchors = self._descriptors(describe_formulas(ANCHORS))
        self._fit_mixture(heats, outcomes)
        self._known = self._inputs(labelled)
        # In a probit model, a label tells the sign of the latent value plus unit noise.
        lows, highs = np.where(labels, 0, -np.inf), np.where(labels, np.inf, 0)
        fits = [
            gaussian_sites(kernel + noise, mean, lows, highs)
            for kernel, _, mean in process_priors(self._known, self._known, BOUNDARIES)
        ]
        log_odds = np.log([boundary.odds for boundary in BOUNDARIES])
        weights = softmax(log_odds + [fit.log_evidence for fit in fits])
        self._fits = [
            (weight, boundary, fit)
            for weight, boundary, fit in zip(weights, BOUNDARIES, fits, strict=True)
            if weight > _MIN_POSTERIOR
        ]

    def probability(self, alloys: Candidates) -> Floats:
        """The probability that each alloy gets the label 1, the wanted outcome: (alloys,)."""
        if not self.label_count:
            chances = self._prior(alloys) if self._prior else np.full(len(alloys), 0.5)
            return np.maximum(chances, _MIN_PROBABILITY)
        total = np.zeros(len(alloys))
        for start in range(0, len(alloys), _CHUNK):
            rows = slice(start, start + _CHUNK)
            inputs = self._inputs(alloys.take(rows))
            priors = process_priors(inputs, self._known, [kind for _, kind, _ in self._fits])
            for (weight, _, fit), (cross, variance, mean) in zip(self._fits, priors, strict=True):
                total[rows] += weight * fit.probability(cross, variance + 1, mean)
        if self._demixing:
            total *= 1 - self._demixing_penalty * self._demixing(alloys)
        return np.clip(
            total / sum(weight for weight, _, _ in self._fits),
            _MIN_PROBABILITY,
            1 - _MIN_PROBABILITY,
        )

    def summary(self) -> ClassifierSummary:
        """The number of labels and, if there are any, the `summary` of the fitted anchor mixture.

        That has each descriptor's probability of being in the model, and the best subset's weights.
        """
        if not self.label_count:
            return {"labels": 0}
        return {"labels": self.label_count, **self._summary}

    def _fit_mixture(self, labelled: Candidates, labels: Floats) -> None:
        """Fits logistic models on descriptor subsets and on single inputs, to weight the features.

        The first are anchor mixtures, and the second are thresholds on one amount or setting. Their
        posterior probabilities are stored for `_inputs`.
        """
        offset = logit(self._prior_probability(labelled))
        inputs = self._descriptors(labelled.descriptors)
        coordinates = self._coordinates(labelled.coordinates())
        fits = fit_subsets(
            inputs, labels, self._anchors, most=_SUBSET_SIZE, offset=offset, scale=_WEIGHT_DEVIATION
        )
        thresholds = np.stack([coordinates.T, np.ones_like(coordinates.T)], axis=1)
        neg_log_evidence = logistic_fits(
            thresholds, labels, _WEIGHT_DEVIATION**2 * np.eye(2), offset
        )[0]
        # Descriptors and single elements are equally likely beforehand, as families.
        families = [np.array([fit.neg_log_evidence for fit in fits]), neg_log_evidence]
        posterior = softmax(np.concatenate([-family - np.log(len(family)) for family in families]))
        kept = (
            posterior[:_KEPT_SUBSETS]
            * posterior[: len(fits)].sum()
            / posterior[:_KEPT_SUBSETS].sum()
        )
        self._subsets = [(np.array([fit.subset]), w) for fit, w in zip(fits, kept, strict=False)]
        even_share = _ELEMENT_VARIANCE / len(neg_log_evidence)
        self._coordinate_variances = posterior[len(fits) :] + even_share
        self._summary = summary(fits, ANCHORS)

    def _prior_probability(self, alloys: Candidates) -> Floats:
        """Each alloy's prior probability, clipped; or 0.5 without a prior: (alloys,)."""
        if self._prior is None:
            return np.full(len(alloys), 0.5)
        return np.clip(self._prior(alloys), *_PRIOR_RANGE)

    def _inputs(self, alloys: Candidates) -> BoundaryInputs:
        """The alloys as inputs of the Gaussian processes."""
        inputs = self._descriptors(alloys.descriptors)
        coordinates = self._coordinates(alloys.coordinates())
        probit = ndtri(self._prior_probability(alloys))
        features = [
            coordinates * np.sqrt(self._coordinate_variances),
            _PRIOR_FEATURE_SCALE * probit[:, None],
        ]
        for subset, weight in self._subsets:
            features.append(designs(inputs, self._anchors, subset)[0].T * np.sqrt(weight / 2))
        scaled = coordinates / np.sqrt(coordinates.shape[1])
        return BoundaryInputs(np.hstack(features), scaled, len(alloys.elements), probit)
