"""A lab that answers at once with simulated results."""

import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np
from pydantic import Field

from alloyloop.adapters.labs.protocol import Outcome
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.errors import at
from alloyloop.domain.models import simulated_ageing, simulation
from alloyloop.domain.models.simulation import NOISE, as_scores
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.sections import SpecSection
from alloyloop.domain.views.normalised_hypervolume import KnownResults


class SimulatedSettings(SpecSection):
    """A simulated lab answers at once. It exercises the loop, and predicts no real alloy.

    Every casting succeeds. With `[melts]`, the coupons of a melt share an error in each property,
    which has the same size as each coupon's own error.
    """

    noise: float = Field(NOISE, ge=0, le=1)
    """The standard deviation of a measurement, as a share of its value."""
    model: Literal["solid solution", "Al-Mg-Si"] = "solid solution"
    """The metallurgy that is simulated.

    `solid solution` takes any elements. The electron count picks the lattice, and size misfit and
    mixing enthalpy split it. It has trends for properties named `hardness`, `strength`, `modulus`,
    `elongation`, `density`, `melting` and `conductivity`. Any other name gets a smooth random
    function.

    `Al-Mg-Si` is the age-hardening alloy of the demo. It has Al, Mg, Si, Cu and Mn. It gives
    `yield_strength` in MPa and `elongation` in %, from `ageing_temperature` in °C and
    `ageing_time` in h.
    """


class SimulatedLab:
    """A lab whose results are a model's values with seeded, log-normal noise."""

    def __init__(self, spec: Spec, folder: Path) -> None:
        settings = lab_settings(SimulatedSettings, spec)
        self._spec, self._noise = spec, settings.noise
        self._model: ModuleType = simulation
        if settings.model == "Al-Mg-Si":
            with at("lab.model"):
                simulated_ageing.check_spec(spec)
            self._model = simulated_ageing

    def prepare(self, samples: Sequence[Sample]) -> Mapping[str, str]:
        """The handle of each sample, by its id. A batch shares one handle."""
        return {sample.id: f"batch {sample.batch}" for sample in samples}

    def start(self, handle: str, samples: Sequence[Sample]) -> None:
        """Does nothing, since `poll` computes the results."""

    def answers(self, alloys: Candidates) -> KnownResults:
        """The alloys' simulated properties without noise, and whether each has a wanted phase."""
        rules = self._spec.feasibility
        phases = self._model.true_phases(alloys)
        is_feasible = [not rules or phase in rules.wanted for phase in phases]
        values = {
            name: as_scores(self._model.true_values(name, alloys), measured.scores)
            for name, measured in self._spec.measured.items()
        }
        return KnownResults(values, np.array(is_feasible, dtype=bool))

    def poll(self, handle: str, samples: Sequence[Sample]) -> list[Outcome]:
        """The simulated phase and properties of each sample. They are the same at every call."""
        alloys = Candidates.of(self._spec, [sample.candidate for sample in samples])
        truth = {name: self._model.true_values(name, alloys) for name in self._spec.measured}
        phases = self._model.true_phases(alloys)
        outcomes = []
        for row, (sample, phase) in enumerate(zip(samples, phases, strict=True)):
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
        """The random factor on the property `name` that all coupons of the sample's melt share.

        It is 1 for a sample without a melt.
        """
        if not sample.melt:
            return 1.0
        keys = [zlib.crc32(text.encode()) for text in (sample.melt, name)]
        return float(np.random.default_rng([self._spec.seed, *keys]).lognormal(sigma=self._noise))
