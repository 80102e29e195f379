"""What can be claimed of an aim: its window, its pass rate, and the heats that would test both."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.arrays import Floats
from alloyloop.domain.models.forecast import Forecast
from alloyloop.domain.models.heats import Heats
from alloyloop.domain.qualification import evidence
from alloyloop.domain.qualification.aim import best_aim
from alloyloop.domain.qualification.draws import melted
from alloyloop.domain.qualification.window import Window, narrowest, widest
from alloyloop.domain.space.candidates import Candidates

HEATS = 1024
"""How many simulated heats of an aim are averaged for its pass rate."""
_DRAWN_HEATS = 128
"""How many heats are drawn jointly for the interval of a pass rate."""


@dataclass(frozen=True)
class PassRateClaim:
    """An aim with its window, pass rates and confirmation heats, each computed on first use."""

    heats: Heats
    narrow: Window
    """The narrowest window that a plant could hold."""
    required: float
    """The share of heats that must meet every limit."""

    @classmethod
    def of(cls, heats: Heats, required: float, aim: Candidate | None = None) -> "PassRateClaim":
        """The pass-rate claim for this nominal alloy, or without one for the space's `best_aim`."""
        if aim is None:
            return cls(heats, best_aim(heats, required), required)
        alloy = Candidates.of(heats.models.spec, [Candidate(aim.composition, aim.treatment)])
        below, above = narrowest(heats, alloy)
        return cls(heats, Window(alloy, below[0], above[0]), required)

    @property
    def aim(self) -> Candidates:
        """The composition and treatment that heats are melted to, as one candidate."""
        return self.narrow.aim

    @cached_property
    def is_supported(self) -> bool:
        """Whether both `pass_rate` and `narrow_pass_rate` reach the `required` share."""
        return min(self.narrow_pass_rate, self.pass_rate) >= self.required

    @cached_property
    def window(self) -> Window:
        """The widest tolerance window that passes often enough, or `narrow` if none does."""
        return widest(self.heats, self.narrow, self.required) if self.is_supported else self.narrow

    @cached_property
    def narrow_pass_rate(self) -> float:
        """The share of heats spread over `narrow` that have the phase and meet every limit."""
        return self.narrow.pass_rate(self.heats)

    @cached_property
    def window_pass_rate(self) -> float:
        """The share of heats spread over `window` that have the phase and meet every limit."""
        return self.window.pass_rate(self.heats)

    @cached_property
    def melted(self) -> Candidates:
        """Simulated heats of the aim, with the scatter of melting."""
        return melted(self.heats, self.aim, HEATS)

    @cached_property
    def measured(self) -> dict[str, Forecast]:
        """By property, the forecast of one test of each simulated heat of the aim."""
        return self.heats.measured(self.melted)

    @cached_property
    def pass_rate(self) -> float:
        """The expected share of heats melted to the aim that have the phase and meet every limit.

        It allows for the scatter of melting and of the test, and for the models' uncertainty.
        """
        return float(self.heats.pass_chances(self.melted).mean())

    @cached_property
    def chances(self) -> dict[str, float]:
        """The pass rate for each limit alone, and for the phase if one is wanted."""
        by_limit = self.heats.chances_with_phase(self.melted)
        return {name: float(chances.mean()) for name, chances in by_limit.items()}

    @cached_property
    def pass_rate_by_scatter(self) -> float:
        """The pass rate if the models' medians are true, so that only melting and tests scatter."""
        truths = {
            name: self.measured[name].mean for name in self.heats.models.objective_and_limit_models
        }
        is_wanted = self.heats.phase_chances(self.melted) > 0.5
        chances = self.heats.chances(self.melted, truths).values()
        return float(np.mean(is_wanted * np.prod([*chances], axis=0)))

    @cached_property
    def interval(self) -> Floats:
        """The ends of the 90% interval for the true pass rate."""
        heats = self.melted.take(slice(_DRAWN_HEATS))
        rates, _ = evidence.drawn_pass_rates(self.heats, heats, self.aim)
        return np.quantile(rates, [0.05, 0.95])

    @cached_property
    def confirmations(self) -> tuple[list[evidence.TrialHeat], float]:
        """The trial heats that would best confirm `window`, and how much doubt they would remove.

        That is a share of the variance of its pass rate.
        """
        return evidence.confirmations(self.heats, self.window)
