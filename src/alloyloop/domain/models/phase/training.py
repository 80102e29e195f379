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
from alloyloop.domain.models.phase.evidence import Evidence
from alloyloop.domain.models.phase.mixture import (
    ANCHORS,
    MAX_DESCRIPTORS,
    Kind,
    SubsetFit,
    fit_subsets,
    subset_probabilities,
)
from alloyloop.domain.models.phase.model import PhaseModel, Trees
from alloyloop.domain.models.phase.part import Component, Part, lattice_inputs
from alloyloop.domain.numerics.forest import Forest
from alloyloop.domain.numerics.kernels import Scaler, squared_distances
from alloyloop.domain.numerics.kmedoids import kmedoids
from alloyloop.domain.numerics.laplace import logistic_fits
from alloyloop.domain.space.candidates import Candidates

_TREES, _LATTICE_TREES, _COMPONENTS_BESIDE_TREES = 64, 12, 3
_TREE_SETTINGS = {"max_features": 0.3, "max_depth": 16, "random_state": 0}
"""Chosen with whole systems held out, where the score hardly moves with them."""

# The rest were chosen by judgement.
MIN_IN_A_PART = 100
"""Binaries follow other rules than richer alloys; given this many of each, both get a model."""
MAX_ANCHORS = 6
_ANCHOR_OPTIONS, _ANCHOR_SUBSET_SIZE = 8, 3
"""`choose_anchors` tries this many medoids, on subsets of up to this many descriptors."""
_COMPONENTS, _MIN_COMPONENT_PROBABILITY = 24, 0.003
_LANDMARKS = 400
"""The most points that mark where the training alloys lie; at most two for three alloys."""
_REACH_QUANTILE, _REACH_MARGIN = 0.98, 0.1
"""An alloy is remote beyond this quantile of the gaps between landmarks, plus the margin."""
_MOST_REPORTS = 10
"""An alloy weighs as much as the rows that agree on it, up to this."""
_BLOCK = 500
_LATTICE_PRIOR_VARIANCE = 2

Rescorer = Callable[[list[SubsetFit], Floats, Floats, Floats], list[SubsetFit]]
"""Gives the fits another estimate of their evidence, from (fits, inputs, labels, anchors)."""


@dataclass(frozen=True)
class Examples:
    alloys: Candidates
    outputs: Floats
    """1 for a single solid solution and 0 for anything else; or the values of `target`."""
    lattices: np.ndarray
    """FCC, BCC or HCP, where it is one of them."""
    reports: Floats
    """How many rows agree on each."""
    target: str | None = None

    def take(self, rows: Ints) -> "Examples":
        return Examples(
            self.alloys.take(rows),
            self.outputs[rows],
            self.lattices[rows],
            self.reports[rows],
            self.target,
        )

    def by_part(self) -> dict[int, "Examples"]:
        """By the fewest elements in each part."""
        rich = np.count_nonzero(self.alloys.fractions, axis=1) > 2
        if min(rich.sum(), (~rich).sum()) < MIN_IN_A_PART:
            return {1: self}
        return {1: self.take(np.flatnonzero(~rich)), 3: self.take(np.flatnonzero(rich))}


@dataclass(frozen=True)
class Recipe:
    anchors: Sequence[str] = ANCHORS
    kind: Kind = "mixed"
    most: int = MAX_DESCRIPTORS
    correction: bool = True


def fit_model(
    examples: Examples, recipe: Recipe, rescore: Rescorer | None = None
) -> tuple[PhaseModel, list[SubsetFit]]:
    """The model, and every subset's fit in its last part."""
    anchors = list(recipe.anchors[:1] if recipe.kind == "simple" else recipe.anchors)
    origin, scale = _output_scale(examples)
    parts = []
    for fewest, some in (
        replace(examples, outputs=(examples.outputs - origin) / scale).by_part().items()
    ):
        scaler = Scaler.of(some.alloys.descriptors)
        inputs, anchor_inputs = scaler(some.alloys.descriptors), scaler(describe_formulas(anchors))
        fits = fit_subsets(
            inputs, some.outputs, anchor_inputs, recipe.kind, recipe.most, bool(some.target)
        )
        fits = rescore(fits, inputs, some.outputs, anchor_inputs) if rescore else fits
        part = _part(fewest, some, scaler, fits)
        if not some.target:
            part = part.model_copy(update={"lattices": _lattice_weights(some, inputs)})
        parts.append(part)
    settings = {"target": examples.target, "origin": origin, "scale": scale}
    model = PhaseModel(kind=recipe.kind, anchors=anchors, parts=parts, **settings)
    return _with_trees(
        model, examples
    ) if recipe.correction and not examples.target else model, fits


def neg_log_evidence(examples: Examples, recipe: Recipe) -> float:
    """-ln evidence of the whole model, summed over subsets (eq. 11 of the anchor paper)."""
    scaler, (origin, scale) = Scaler.of(examples.alloys.descriptors), _output_scale(examples)
    inputs, anchor_inputs = (
        scaler(examples.alloys.descriptors),
        scaler(describe_formulas(recipe.anchors)),
    )
    outputs = (examples.outputs - origin) / scale
    return summed(
        fit_subsets(inputs, outputs, anchor_inputs, recipe.kind, recipe.most, bool(examples.target))
    )


def summed(fits: list[SubsetFit]) -> float:
    """-ln Σ evidence over the subsets."""
    return float(-logsumexp([-fit.neg_log_evidence for fit in fits]))


def choose_anchors(examples: Examples, recipe: Recipe) -> tuple[list[str], list[float]]:
    """Adds the anchor that raises the evidence most, for as long as one does.

    The candidates are the recipe's anchors and medoids of the alloys; subsets of up to three
    descriptors stand in for all. Returns the anchors, and -ln evidence with 1, 2, ... of them.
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
    values = examples.outputs
    return (float(values.mean()), float(values.std()) or 1.0) if examples.target else (0.0, 1.0)


def _part(fewest: int, examples: Examples, scaler: Scaler, fits: list[SubsetFit]) -> Part:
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
            probability=_short(probability),
            mean=_short(fit.mean),
            covariance=_short(fit.covariance),
            noise=_short(fit.noise),
        )
        for fit, probability in zip(fits, subset_probabilities(fits[:_COMPONENTS]), strict=False)
        if probability > _MIN_COMPONENT_PROBABILITY
    ]
    return Part(
        fewest_elements=fewest,
        alloys=len(alloys),
        elements=[alloys.elements[n] for n in np.flatnonzero(alloys.fractions.sum(axis=0))],
        centre=_short(scaler.centre),
        spread=_short(scaler.spread),
        components=components,
        landmarks=landmarks.tolist(),
        reach=_short(np.quantile(neighbours, _REACH_QUANTILE) + _REACH_MARGIN),
    )


def _with_trees(model: PhaseModel, examples: Examples) -> PhaseModel:
    """Extremely randomised trees on the driving forces, descriptors and compound formers."""
    # scikit-learn takes half a second to load, and predictions do without it.
    from sklearn.ensemble import ExtraTreesRegressor

    def grown(rows: Bools | slice, labels: Floats, count: int, leaf: int) -> Trees:
        fitted = ExtraTreesRegressor(count, min_samples_leaf=leaf, **_TREE_SETTINGS)
        fitted.fit(inputs[rows], labels[rows], np.minimum(examples.reports, _MOST_REPORTS)[rows])
        forest = Forest.of([one.tree_ for one in fitted.estimators_])
        return Trees(features=forest.features.tolist(), numbers=_short(forest.numbers, 4))

    blocks = np.array_split(np.arange(len(examples.alloys)), 1 + len(examples.alloys) // _BLOCK)
    inputs = np.vstack([Evidence.of(examples.alloys.take(rows)).inputs for rows in blocks])
    known = np.isin(examples.lattices, SOLID_SOLUTIONS)
    known |= not known.any()
    lattices = {
        name: grown(known, 1.0 * (examples.lattices == name), _LATTICE_TREES, 1)
        for name in SOLID_SOLUTIONS
    }
    trees = grown(slice(None), examples.outputs, _TREES, 2)
    parts = [
        part.model_copy(update={"components": part.components[:_COMPONENTS_BESIDE_TREES]})
        for part in model.parts
    ]
    return model.model_copy(update={"parts": parts, "trees": trees, "lattice_trees": lattices})


def _lattice_weights(examples: Examples, inputs: Floats) -> dict[str, list[float]]:
    """A one-against-the-rest logistic regression for each of FCC, BCC and HCP."""
    rows = np.flatnonzero(np.isin(examples.lattices, SOLID_SOLUTIONS))
    design = lattice_inputs(examples.alloys, inputs)[rows].T[None]
    weights = {name: np.zeros(design.shape[1]) for name in SOLID_SOLUTIONS}
    for name in SOLID_SOLUTIONS if len(rows) else ():
        labels = 1.0 * (examples.lattices[rows] == name)
        weights[name] = logistic_fits(
            design, labels, _LATTICE_PRIOR_VARIANCE * np.eye(design.shape[1])
        )[1][0]
    return {name: _short(found) for name, found in weights.items()}


def _short(numbers: Any, digits: int = 6) -> Any:
    """Enough for any prediction, and the file stays small."""
    return np.vectorize(lambda x: float(f"{x:.{digits}g}"), otypes=[float])(numbers).tolist()
