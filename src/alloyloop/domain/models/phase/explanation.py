"""A phase model's answer for each alloy, with its reasons."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.models.phase.mixture import anchor_name
from alloyloop.domain.models.phase.model import PhaseEvaluation, PhaseModel
from alloyloop.domain.models.phase.reasons import phase_reason, ways_outside
from alloyloop.domain.record.summaries import PhasePrediction
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.text import Z_90


def explained(model: PhaseModel, compositions: Sequence[Composition]) -> list[PhasePrediction]:
    """The phase model's prediction for each composition, in order, with an explanation.

    That is a reason in words, and each descriptor's contribution.
    """
    if not compositions:
        return []
    predictions: list[PhasePrediction] = [{"composition": alloy} for alloy in compositions]
    for evaluation in model.evaluations(Candidates.of_alloys(compositions)):
        for position, row in enumerate(evaluation.rows):
            predictions[row].update(_prediction(model, evaluation, position))
    return predictions


def _prediction(model: PhaseModel, evaluation: PhaseEvaluation, row: int) -> PhasePrediction:
    """The explained prediction for the alloy `evaluation.alloys[row]`, without its composition."""
    estimate, value = evaluation.estimate, float(evaluation.estimate.value[row])
    prediction: PhasePrediction = {}
    if model.target:
        prediction["target"] = model.target
        prediction["value"] = model.origin + model.scale * value
        prediction["deviation"] = model.scale * estimate.deviation[row]
        prediction["low"] = prediction["value"] - Z_90 * prediction["deviation"]
        prediction["high"] = prediction["value"] + Z_90 * prediction["deviation"]
    else:
        prediction["probability"] = value
        prediction["lattices"] = {
            name: value * shares[row] for name, shares in evaluation.lattices.items()
        }
    if reason := phase_reason(evaluation, row):
        prediction["reason"] = reason
    prediction["anchor"] = anchor_name(model.anchors[estimate.anchor[row]])
    descriptors = [None if np.isnan(x) else x for x in evaluation.alloys.descriptors[row].tolist()]
    prediction["descriptors"] = dict(zip(DESCRIPTORS, descriptors, strict=True))
    terms = (model.scale * estimate.contributions[row]).tolist()
    contributions = dict(zip(DESCRIPTORS, terms, strict=True))
    contributions["bias"] = model.origin + model.scale * estimate.bias
    contributions["local_correction"] = estimate.correction[row]
    if estimate.driving_forces is not None:
        contributions["driving_forces"] = estimate.driving_forces[row]
    prediction["contributions"] = contributions
    prediction["outside"] = ways_outside(model, evaluation, row)
    return prediction
