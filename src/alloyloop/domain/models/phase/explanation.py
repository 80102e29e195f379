"""A phase model's answer for each alloy, with its reasons."""

from collections.abc import Sequence

import numpy as np

from alloyloop.domain.alloys.composition import Composition
from alloyloop.domain.alloys.descriptors import DESCRIPTORS, missing_pairs
from alloyloop.domain.models.phase.mixture import anchor_name
from alloyloop.domain.models.phase.model import PhaseModel
from alloyloop.domain.models.summaries import PhasePrediction
from alloyloop.domain.space.candidates import Candidates


def explained(model: PhaseModel, compositions: Sequence[Composition]) -> list[PhasePrediction]:
    found: list[PhasePrediction] = [{"composition": one} for one in compositions]
    alloys = Candidates.of_alloys(compositions)
    for part, rows in model.split(alloys) if found else ():
        some = alloys.take(rows)
        estimate = part.read(some.descriptors, model.anchors, bool(model.target))
        lattices = part.lattice_shares(some)
        for n, one in enumerate(found[row] for row in rows):
            if model.target:
                one["target"] = model.target
                one["value"] = model.origin + model.scale * estimate.value[n]
                one["deviation"] = model.scale * estimate.deviation[n]
            else:
                one["probability"] = estimate.value[n]
                one["lattices"] = {name: estimate.value[n] * s[n] for name, s in lattices.items()}
            one["anchor"] = anchor_name(model.anchors[estimate.anchor[n]])
            values = [None if np.isnan(x) else x for x in some.descriptors[n].tolist()]
            one["descriptors"] = dict(zip(DESCRIPTORS, values, strict=True))
            one["contributions"] = dict(
                zip(DESCRIPTORS, (model.scale * estimate.contributions[n]).tolist(), strict=True)
            )
            one["contributions"] |= {
                "bias": model.origin + model.scale * estimate.bias,
                "local_correction": estimate.correction[n],
            }
            elements = sorted(one["composition"])
            one["outside"] = [
                f"no training alloy has {e}" for e in elements if e not in part.elements
            ]
            if estimate.remoteness[n] > 1:
                one["outside"].append("its descriptors are far from every training alloy's")
            if values[0] is None:
                pairs = ", ".join(missing_pairs(elements))
                one["outside"].append(
                    f"mixing enthalpy is left out, as none is published for {pairs}"
                )
    return found
