"""A spec together with the files that it names."""

from dataclasses import dataclass

import numpy as np

from alloyloop.domain.alloys.descriptors import QUANTITIES, quantity
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.phase.classifier import Prior
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.design_space import DesignSpace
from alloyloop.domain.space.pool import Pool
from alloyloop.domain.spec.campaign import Spec


@dataclass(frozen=True)
class Problem:
    spec: Spec
    space: DesignSpace
    prior: Prior | None = None
    earlier: TrainingData | None = None
    """Another campaign's results, which serve as an estimate and never as measurements."""

    def feature(self, name: str, alloys: Candidates) -> Floats:
        """A computed quantity or a pool column; NaN where it is not known."""
        if name.lower() in QUANTITIES:
            return quantity(name.lower(), alloys.fractions, alloys.elements, self.spec.space.prices)
        if isinstance(self.space, Pool):
            return self.space.column(name, alloys)
        return np.full(len(alloys), np.nan)
