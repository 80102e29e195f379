"""A lab that answers at once from the simulation."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from alloyloop.adapters.labs.protocol import Outcome
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.models.simulation import NOISE, as_scores, true_phases, true_values
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.sections import Section
from alloyloop.domain.views.normalised_hypervolume import Answers


class SimulatedSettings(Section):
    noise: float = Field(NOISE, ge=0, le=1)


class SimulatedLab:
    def __init__(self, spec: Spec, folder: Path) -> None:
        self._spec, self._noise = spec, lab_settings(SimulatedSettings, spec).noise

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        return {sample.id: f"batch {sample.batch}" for sample in samples}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        """There is nothing to make: `poll` computes the answer."""

    def answers(self, alloys: Candidates) -> Answers:
        rules = self._spec.feasibility
        sound = [not rules or phase in rules.wanted for phase in true_phases(alloys)]
        values = {
            name: as_scores(true_values(name, alloys), one.scores)
            for name, one in self._spec.measured.items()
        }
        return Answers(values, np.array(sound, dtype=bool))

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        alloys = Candidates.of(self._spec, [sample.candidate for sample in samples])
        truth = {name: true_values(name, alloys) for name in self._spec.measured}
        outcomes = []
        for row, (sample, phase) in enumerate(zip(samples, true_phases(alloys), strict=True)):
            rng = np.random.default_rng([self._spec.seed, zlib.crc32(sample.id.encode())])
            results: dict[str, Any] = {"phase": phase, "notes": "simulated"}
            for name, values in truth.items():
                measured = self._spec.measured[name]
                factor = self._melt_factor(sample, name) * rng.lognormal(sigma=self._noise)
                value = float(f"{values[row] * factor:.5g}")
                results[name] = measured.cell(float(as_scores(np.array(value), measured.scores)))
            outcomes.append(Outcome(sample.id, [results], "simulated lab"))
        return outcomes

    def _melt_factor(self, sample: Sample, name: str) -> float:
        """The factor by which a property is off in every coupon of the sample's melt."""
        if not sample.melt:
            return 1.0
        keys = [zlib.crc32(text.encode()) for text in (sample.melt, name)]
        return float(np.random.default_rng([self._spec.seed, *keys]).lognormal(sigma=self._noise))
