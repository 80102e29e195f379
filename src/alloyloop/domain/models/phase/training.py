"""Fitting a phase model to a table of alloys."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import logsumexp

from alloyloop.domain.alloys.composition import formula
from alloyloop.domain.alloys.descriptors import describe_formulas
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.arrays import Bools, Floats, Ints
from alloyloop.domain.models.phase.features import PhysicalFeatures
from alloyloop.domain.models.phase.mixture import (
    ANCHORS,
    MAX_DESCRIPTORS,
    Kind,
    SubsetFit,
    fit_subsets,
    subset_probabilities,
)
from alloyloop.domain.models.phase.model import PhaseModel, StoredForest
from alloyloop.domain.models.phase.part import Component, MixturePart, lattice_inputs
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.numerics.kernels import Scaler, squared_distances
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.numerics.laplace import logistic_fits
from alloyloop.domain.space.candidates import Candidates

_TREES, _LATTICE_TREES, _COMPONENTS_BESIDE_TREES = 64, 12, 3
_TREE_SETTINGS = {"max_features": 0.3, "max_depth": 16, "random_state": 0}
"""The trees' settings. They were chosen with whole systems held out, and hardly move the score."""

# The rest were chosen by judgement.
MIN_IN_A_PART = 100
"""The number of binaries, and of richer alloys, from which each group gets its own mixture.

Binaries follow other rules than richer alloys.
"""
MAX_ANCHORS = 6
_ANCHOR_OPTIONS = 8
"""The number of medoids that `choose_anchors` tries."""
_ANCHOR_SUBSET_SIZE = 3
"""The most descriptors in a subset while anchors are chosen."""
_COMPONENTS, _MIN_COMPONENT_PROBABILITY = 24, 0.003
_LANDMARKS = 400
"""The most points that mark where the training alloys lie; at most two for three alloys."""
_REACH_QUANTILE = 0.98
"""The quantile of the gaps between landmarks beyond which, plus a margin, an alloy is remote."""
_REACH_MARGIN = 0.1
_MOST_REPORTS = 10
"""The greatest weight of an alloy in the trees. Its weight is the number of rows that agree."""
_BLOCK = 500
_LATTICE_PRIOR_VARIANCE = 2

Rescorer = Callable[[list[SubsetFit], Floats, Floats, Floats], list[SubsetFit]]
"""A function (fits, inputs, labels, anchors) -> the fits with their evidence estimated again."""


@dataclass(frozen=True)
class Examples:
    """The training data of a phase model, with one row for each distinct alloy."""

    alloys: Candidates
    outputs: Floats
    """1 for a single solid solution and 0 for anything else; or the values of `target`."""
    lattices: np.ndarray
    """The lattice of each single-phase alloy (FCC, BCC or HCP), and otherwise empty text."""
    reports: Floats
    """How many rows of the tables agree on each alloy's output."""
    target: str | None = None

    def take(self, rows: Ints) -> "Examples":
        """The examples at these indices."""
        return Examples(
            self.alloys.take(rows),
            self.outputs[rows],
            self.lattices[rows],
            self.reports[rows],
            self.target,
        )

    def by_part(self) -> dict[int, "Examples"]:
        """The examples split into binaries (key 1) and alloys of three or more elements (key 3).

        If either group has fewer than `MIN_IN_A_PART`, all examples are under the key 1.
        """
        rich = np.count_nonzero(self.alloys.fractions, axis=1) > 2
        if min(rich.sum(), (~rich).sum()) < MIN_IN_A_PART:
            return {1: self}
        return {1: self.take(np.flatnonzero(~rich)), 3: self.take(np.flatnonzero(rich))}


@dataclass(frozen=True)
class Recipe:
    """The choices that `phase fit` offers for a model."""

    anchors: Sequence[str] = ANCHORS
    kind: Kind = "mixed"
    most: int = MAX_DESCRIPTORS
    """The most descriptors in a subset."""
    correction: bool = True
    """Whether thermodynamics and trees are added to the anchor mixture."""


def fit_model(
    examples: Examples, recipe: Recipe, rescore: Rescorer | None = None
) -> tuple[PhaseModel, list[SubsetFit]]:
    """A phase model fitted to the examples, and the fit of each subset of descriptors.

    If binaries get a mixture of their own, the fits are those for three or more elements.
    """
    anchors = list(recipe.anchors[:1] if recipe.kind == "simple" else recipe.anchors)
    origin, scale = _output_scale(examples)
    parts = []
    standardised = replace(examples, outputs=(examples.outputs - origin) / scale)
    for fewest, group in standardised.by_part().items():
        scaler = Scaler.of(group.alloys.descriptors)
        inputs, anchor_inputs = scaler(group.alloys.descriptors), scaler(describe_formulas(anchors))
        fits = fit_subsets(
            inputs, group.outputs, anchor_inputs, recipe.kind, recipe.most, bool(group.target)
        )
        fits = rescore(fits, inputs, group.outputs, anchor_inputs) if rescore else fits
        part = _mixture_part(fewest, group, scaler, fits)
        if not group.target:
            part = part.model_copy(update={"lattices": _lattice_weights(group, inputs)})
        parts.append(part)
    settings = {"target": examples.target, "origin": origin, "scale": scale}
    model = PhaseModel(kind=recipe.kind, anchors=anchors, parts=parts, **settings)
    if recipe.correction and not examples.target:
        model = _with_trees(model, examples)
    return model, fits


def neg_log_evidence(examples: Examples, recipe: Recipe) -> float:
    """The negative log evidence of an anchor mixture, summed over its subsets.

    This is equation 11 of Murakami et al. (arXiv:2504.20354).
    """
    scaler, (origin, scale) = Scaler.of(examples.alloys.descriptors), _output_scale(examples)
    inputs = scaler(examples.alloys.descriptors)
    anchor_inputs = scaler(describe_formulas(recipe.anchors))
    outputs = (examples.outputs - origin) / scale
    return total_neg_log_evidence(
        fit_subsets(inputs, outputs, anchor_inputs, recipe.kind, recipe.most, bool(examples.target))
    )


def total_neg_log_evidence(fits: list[SubsetFit]) -> float:
    """The negative logarithm of the summed evidence of all subsets of descriptors."""
    return float(-logsumexp([-fit.neg_log_evidence for fit in fits]))


def choose_anchors(examples: Examples, recipe: Recipe) -> tuple[list[str], list[float]]:
    """The formulas of the anchor alloys that fit best, and -ln evidence with 1, 2, ... anchors.

    The anchor that raises the evidence most is added for as long as one does. The options are the
    recipe's anchors and medoids of the alloys. Only subsets of up to three descriptors are fitted.
    """
    inputs = Scaler.of(examples.alloys.descriptors)(examples.alloys.descriptors)
    medoids = kmedoids(inputs, _ANCHOR_OPTIONS, np.random.default_rng(0), swaps=True).tolist()
    options = [
        *recipe.anchors,
        *(formula(examples.alloys.candidate(n).composition) for n in medoids),
    ]
    quick = replace(recipe, most=min(recipe.most, _ANCHOR_SUBSET_SIZE))
    chosen, losses = options[:1], [neg_log_evidence(examples, replace(quick, kind="simple"))]
    trials = [[a, b] for n, a in enumerate(options) for b in options[:n]]
    while trials and len(chosen) < MAX_ANCHORS:
        loss, best = min((neg_log_evidence(examples, replace(quick, anchors=t)), t) for t in trials)
        if loss >= losses[-1]:
            break
        chosen, losses = best, [*losses, loss]
        trials = [[*chosen, option] for option in options if option not in chosen]
    return chosen, losses


def _output_scale(examples: Examples) -> tuple[float, float]:
    """The mean and standard deviation of a regression's target values; (0, 1) for class labels."""
    values = examples.outputs
    return (float(values.mean()), float(values.std()) or 1.0) if examples.target else (0.0, 1.0)


def _mixture_part(
    fewest: int, examples: Examples, scaler: Scaler, fits: list[SubsetFit]
) -> MixturePart:
    """A fitted mixture as a model file stores it, for alloys of at least `fewest` elements.

    It has the likeliest subsets of descriptors, and cluster centres of the training alloys.
    """
    alloys, inputs = examples.alloys, scaler(examples.alloys.descriptors)
    medoids = inputs[
        kmedoids(inputs, min(_LANDMARKS, len(inputs) * 2 // 3), np.random.default_rng(0))
    ]
    nearest = squared_distances(inputs, medoids).argmin(axis=1)
    landmarks = np.array([inputs[nearest == n].mean(axis=0) for n in np.unique(nearest)]).round(3)
    neighbours = np.sqrt(
        np.sort(squared_distances(landmarks, landmarks), axis=1)[:, :2].max(axis=1)
    )
    components = [
        Component(
            subset=list(fit.subset),
            probability=_rounded(probability),
            mean=_rounded(fit.mean),
            covariance=_rounded(fit.covariance),
            noise=_rounded(fit.noise),
        )
        for fit, probability in zip(fits, subset_probabilities(fits[:_COMPONENTS]), strict=False)
        if probability > _MIN_COMPONENT_PROBABILITY
    ]
    return MixturePart(
        fewest_elements=fewest,
        alloys=len(alloys),
        elements=[alloys.elements[n] for n in np.flatnonzero(alloys.fractions.sum(axis=0))],
        centre=_rounded(scaler.centre),
        spread=_rounded(scaler.spread),
        components=components,
        landmarks=landmarks.tolist(),
        reach=_rounded(np.quantile(neighbours, _REACH_QUANTILE) + _REACH_MARGIN),
    )


def _with_trees(model: PhaseModel, examples: Examples) -> PhaseModel:
    """A copy of the model with added forests that predict a single phase and each lattice.

    The trees are extremely randomised. Their inputs are the driving forces, the lattices' energies,
    the descriptors and the compound formers. Only the three likeliest subsets of each mixture are
    kept beside them.
    """
    # scikit-learn takes half a second to load, and predictions do without it.
    from sklearn.ensemble import ExtraTreesRegressor

    def grow(rows: Bools | slice, labels: Floats, count: int, leaf: int) -> StoredForest:
        """A forest of `count` trees fitted to `labels[rows]`, with `leaf` or more in a leaf."""
        fitted = ExtraTreesRegressor(count, min_samples_leaf=leaf, **_TREE_SETTINGS)
        fitted.fit(inputs[rows], labels[rows], np.minimum(examples.reports, _MOST_REPORTS)[rows])
        forest = Forest.of([tree.tree_ for tree in fitted.estimators_])
        return StoredForest(features=forest.features.tolist(), numbers=_rounded(forest.numbers, 4))

    blocks = np.array_split(np.arange(len(examples.alloys)), 1 + len(examples.alloys) // _BLOCK)
    inputs = np.vstack([PhysicalFeatures.of(examples.alloys.take(rows)).inputs for rows in blocks])
    has_lattice = np.isin(examples.lattices, SOLID_SOLUTIONS)
    if not has_lattice.any():
        has_lattice[:] = True
    lattices = {
        name: grow(has_lattice, 1.0 * (examples.lattices == name), _LATTICE_TREES, 1)
        for name in SOLID_SOLUTIONS
    }
    trees = grow(slice(None), examples.outputs, _TREES, 2)
    parts = [
        part.model_copy(update={"components": part.components[:_COMPONENTS_BESIDE_TREES]})
        for part in model.parts
    ]
    return model.model_copy(update={"parts": parts, "trees": trees, "lattice_trees": lattices})


def _lattice_weights(examples: Examples, inputs: Floats) -> dict[str, list[float]]:
    """For each of FCC, BCC and HCP, the weights of a logistic regression against the other two."""
    rows = np.flatnonzero(np.isin(examples.lattices, SOLID_SOLUTIONS))
    design = lattice_inputs(examples.alloys, inputs)[rows].T[None]
    weights = {name: np.zeros(design.shape[1]) for name in SOLID_SOLUTIONS}
    for name in SOLID_SOLUTIONS if len(rows) else ():
        labels = 1.0 * (examples.lattices[rows] == name)
        weights[name] = logistic_fits(
            design, labels, _LATTICE_PRIOR_VARIANCE * np.eye(design.shape[1])
        )[1][0]
    return {name: _rounded(values) for name, values in weights.items()}


def _rounded(numbers: Any, digits: int = 6) -> Any:
    """The numbers as nested lists with `digits` significant digits, for a small model file."""
    return np.vectorize(lambda x: float(f"{x:.{digits}g}"), otypes=[float])(numbers).tolist()
