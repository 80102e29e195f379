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
from alloyloop.domain.numerics.laplace import linear_fits, logistic_fits
from alloyloop.domain.record.summaries import MixtureSummary

Kind = Literal["simple", "mixed", "hierarchical"]
"""One linear model, one for each anchor, or one for each anchor with a shared prior mean."""
KINDS: tuple[Kind, ...] = ("simple", "mixed", "hierarchical")
ANCHORS = ("CoCrFeMnNi", "HfNbTaTiZr")
"""The default anchors: the Cantor and Senkov alloys."""
MAX_DESCRIPTORS = 5
"""The default size of the largest subset. The 15 descriptors then give 4,943 subsets."""
_ANCHOR_VARIANCE = 0.1
"""In the hierarchical model, the variance of an anchor's weights about the shared mean."""
_CHUNK_CELLS = 200_000
"""The number of design entries that are fitted at once, to fit the cache. Chosen by judgement."""


@dataclass(frozen=True)
class SubsetFit:
    """The Gaussian posterior of the weights for one subset of descriptors, with its evidence."""

    subset: tuple[int, ...]
    """The positions of the descriptors in `DESCRIPTORS`."""
    neg_log_evidence: float
    mean: Floats
    """The posterior mode: each anchor's weights in turn, and then the bias."""
    covariance: Floats
    noise: float = 0.0
    """The residual variance of a regression, or 0 for a classifier."""


def anchor_name(anchor: str) -> str:
    """The formula of a reference alloy for display, like `Cantor (CoCrFeMnNi)` if it has a name."""
    names = dict(zip(ANCHORS, ("Cantor", "Senkov"), strict=True))
    return f"{names[anchor]} ({anchor})" if anchor in names else anchor


def groups(inputs: Floats, anchors: Floats, subsets: Ints) -> Ints:
    """For each subset of descriptors, the index of the anchor alloy nearest to each alloy (eq. 4).

    The result is (subsets, alloys). `inputs` is (alloys, descriptors), `anchors` is
    (anchors, descriptors), and `subsets` is (subsets, size).
    """
    chosen = np.zeros((len(subsets), inputs.shape[1]))
    np.put_along_axis(chosen, subsets, 1, axis=1)
    return np.argmin([chosen @ ((inputs - anchor) ** 2).T for anchor in anchors], axis=0)


def designs(inputs: Floats, anchors: Floats, subsets: Ints) -> Floats:
    """The design matrix for each subset of descriptors (eq. 3): (subsets, parameters, alloys).

    Each anchor alloy has one row for each descriptor of the subset. An alloy's descriptors are in
    the rows of its nearest anchor, and it has 0 in the others. The last row, for the bias, is 1.
    """
    size, member = subsets.shape[1], groups(inputs, anchors, subsets)
    design = np.ones((len(subsets), len(anchors) * size + 1, len(inputs)))
    values = inputs.T[subsets]
    for k in range(len(anchors)):
        np.multiply(values, (member == k)[:, None], out=design[:, k * size : (k + 1) * size])
    return design


def prior_covariance(kind: Kind, anchors: int, size: int) -> Floats:
    """The prior covariance of the weights and the bias (eq. 12 to 14): (parameters, parameters).

    `size` is that of the subset. The hierarchical model's shared means are integrated out.
    """
    between = np.ones((anchors, anchors)) + _ANCHOR_VARIANCE * np.eye(anchors)
    covariance = np.eye(anchors * size + 1)
    if kind == "hierarchical":
        covariance[:-1, :-1] = np.kron(between, np.eye(size))
    return covariance


def all_subsets(descriptors: int, most: int) -> Iterator[Ints]:
    """All subsets of up to `most` descriptors, as one array for each size: (subsets, size)."""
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
    """A Bayesian fit of the anchor mixture to each subset of up to `most` descriptors, best first.

    The fits are sorted by their evidence. `outputs` are labels of 0 and 1, or with `regression`
    standardised values. `offset` is added to each alloy's logit, and `scale` multiplies the prior
    standard deviation of the weights.
    """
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
    """The posterior probability of each fit's subset, under a uniform prior: (fits,)."""
    return softmax([-fit.neg_log_evidence for fit in fits])


def inclusion(fits: list[SubsetFit], descriptors: int) -> Floats:
    """The probability that each descriptor is in the subset (eq. 10): (descriptors,)."""
    total = np.zeros(descriptors)
    for fit, probability in zip(fits, subset_probabilities(fits), strict=True):
        total[list(fit.subset)] += probability
    return total


def summary(fits: list[SubsetFit], anchors: Sequence[str]) -> MixtureSummary:
    """Each descriptor's inclusion probability, and the best subset's weights for each anchor."""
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
