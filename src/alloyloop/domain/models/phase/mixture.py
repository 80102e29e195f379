"""The anchor mixture: a linear model for each anchor's group, over subsets of descriptors.

From Murakami, Miura, Endo and Minamoto, "Sparse mixed linear modeling with anchor-based guidance
for high-entropy alloy discovery", arXiv:2504.20354. Equation numbers are the paper's, and its
"free energy" is the negative log evidence here. Inputs are standardised descriptors.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
from scipy.special import softmax

from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.arrays import Floats, Ints
from alloyloop.domain.models.summaries import MixtureSummary
from alloyloop.domain.numerics.laplace import linear_fits, logistic_fits

Kind = Literal["simple", "mixed", "hierarchical"]
KINDS: tuple[Kind, ...] = ("simple", "mixed", "hierarchical")
ANCHORS = ("CoCrFeMnNi", "HfNbTaTiZr")
"""The Cantor and Senkov alloys."""
MAX_DESCRIPTORS = 5
"""The largest subset: 15 descriptors then give 4,943 subsets."""
_ANCHOR_VARIANCE = 0.1
"""In the hierarchical model, the variance of an anchor's weights about the shared mean."""
_CHUNK_CELLS = 200_000
"""Designs are fitted a cache's worth at a time. Chosen by judgement."""


@dataclass(frozen=True)
class SubsetFit:
    subset: tuple[int, ...]
    neg_log_evidence: float
    mean: Floats
    """Each group's weights in turn, then the bias."""
    covariance: Floats
    noise: float = 0.0
    """Residual variance, in the regression form."""


def anchor_name(anchor: str) -> str:
    names = dict(zip(ANCHORS, ("Cantor", "Senkov"), strict=True))
    return f"{names[anchor]} ({anchor})" if anchor in names else anchor


def groups(inputs: Floats, anchors: Floats, subsets: Ints) -> Ints:
    """The nearest anchor within each subset (eq. 4): -> (subsets, alloys)."""
    chosen = np.zeros((len(subsets), inputs.shape[1]))
    np.put_along_axis(chosen, subsets, 1, axis=1)
    return np.argmin([chosen @ ((inputs - anchor) ** 2).T for anchor in anchors], axis=0)


def designs(inputs: Floats, anchors: Floats, subsets: Ints) -> Floats:
    """The rows that the parameters multiply (eq. 3): -> (subsets, parameters, alloys)."""
    size, member = subsets.shape[1], groups(inputs, anchors, subsets)
    design = np.ones((len(subsets), len(anchors) * size + 1, len(inputs)))
    values = inputs.T[subsets]
    for k in range(len(anchors)):
        np.multiply(values, (member == k)[:, None], out=design[:, k * size : (k + 1) * size])
    return design


def prior_covariance(kind: Kind, anchors: int, size: int) -> Floats:
    """Eq. 12 to 14; the hierarchical model's shared means are integrated out."""
    between = np.ones((anchors, anchors)) + _ANCHOR_VARIANCE * np.eye(anchors)
    covariance = np.eye(anchors * size + 1)
    if kind == "hierarchical":
        covariance[:-1, :-1] = np.kron(between, np.eye(size))
    return covariance


def all_subsets(descriptors: int, most: int) -> Iterator[Ints]:
    """The subsets of each size in turn: (subsets, size)."""
    for size in range(1, min(most, descriptors) + 1):
        yield np.array(list(combinations(range(descriptors), size)))


def fit_subsets(
    inputs: Floats,
    outputs: Floats,
    anchors: Floats,
    kind: Kind = "mixed",
    most: int = MAX_DESCRIPTORS,
    regression: bool = False,
    offset: Floats | float = 0.0,
    scale: float = 1.0,
) -> list[SubsetFit]:
    """Every subset's posterior and evidence, best first. `scale` widens the prior."""
    anchors = anchors[:1] if kind == "simple" else anchors
    fits: list[SubsetFit] = []
    for subsets in all_subsets(inputs.shape[1], most):
        prior = scale**2 * prior_covariance(kind, len(anchors), subsets.shape[1])
        chunks = 1 + len(subsets) * len(prior) * len(inputs) // _CHUNK_CELLS
        for chunk in np.array_split(subsets, min(chunks, len(subsets))):
            design = designs(inputs, anchors, chunk)
            results = (
                linear_fits(design, outputs, prior)
                if regression
                else logistic_fits(design, outputs, prior, offset)
            )
            fits += map(SubsetFit, map(tuple, chunk.tolist()), *results)
    return sorted(fits, key=lambda fit: round(fit.neg_log_evidence, 9))


def subset_probabilities(fits: list[SubsetFit]) -> Floats:
    """The posterior over subsets, under a uniform prior."""
    return softmax([-fit.neg_log_evidence for fit in fits])


def inclusion(fits: list[SubsetFit], descriptors: int) -> Floats:
    """The probability that each descriptor is in the subset (eq. 10)."""
    total = np.zeros(descriptors)
    for fit, probability in zip(fits, subset_probabilities(fits), strict=True):
        total[list(fit.subset)] += probability
    return total


def summary(fits: list[SubsetFit], anchors: Sequence[str]) -> MixtureSummary:
    """Each descriptor's inclusion, and the best subset's weights for each anchor."""
    best = fits[0]

    def by_anchor(values: Floats) -> dict[str, list[float]]:
        return dict(
            zip(anchors, values[:-1].reshape(len(anchors), -1).round(3).tolist(), strict=True)
        )

    shares = inclusion(fits, len(DESCRIPTORS)).round(3).tolist()
    return {
        "inclusion": dict(zip(DESCRIPTORS, shares, strict=True)),
        "descriptors": [DESCRIPTORS[column] for column in best.subset],
        "weights": by_anchor(best.mean),
        "deviations": by_anchor(np.sqrt(np.diag(best.covariance))),
    }
