"""A phase model's answer for each alloy, with its reasons."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.descriptors import DESCRIPTORS
from alloyloop.domain.models.phase.mixture import anchor_name
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.models.phase.reasons import outside, reason
from alloyloop.domain.models.summaries import PhasePrediction
from alloyloop.domain.space.candidates import Candidates


def explained(model: PhaseModel, compositions: Sequence[Composition]) -> list[PhasePrediction]:
    found: list[PhasePrediction] = [{"composition": one} for one in compositions]
    for reading in model.readings(Candidates.of_alloys(compositions)) if found else ():
        estimate = reading.estimate
        for n, one in enumerate(found[row] for row in reading.rows):
            value = float(estimate.value[n])
            if model.target:
                one["target"] = model.target
                one["value"] = model.origin + model.scale * value
                one["deviation"] = model.scale * estimate.deviation[n]
            else:
                one["probability"] = value
                one["lattices"] = {name: value * s[n] for name, s in reading.lattices.items()}
            if why := reason(reading, n):
                one["reason"] = why
            one["anchor"] = anchor_name(model.anchors[estimate.anchor[n]])
            values = [None if np.isnan(x) else x for x in reading.alloys.descriptors[n].tolist()]
            one["descriptors"] = dict(zip(DESCRIPTORS, values, strict=True))
            one["contributions"] = dict(
                zip(DESCRIPTORS, (model.scale * estimate.contributions[n]).tolist(), strict=True)
            )
            one["contributions"] |= {
                "bias": model.origin + model.scale * estimate.bias,
                "local_correction": estimate.correction[n],
            }
            if estimate.driving_forces is not None:
                one["contributions"]["driving_forces"] = estimate.driving_forces[n]
            one["outside"] = outside(model, reading, n)
    return found
