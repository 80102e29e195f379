"""How far each heat treatment has gone, as one number for its temperature and its time.

It is the parameter of Hollomon and Jaffe (1945), T (C + log₁₀ hours). It is only a start: the
kernels also see the temperature and the time, and learn how the two trade against each other.
"""

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.expressions.tree import Symbol, evaluate
from alloyloop.domain.quantities.treatments import STEPS
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.known_settings import stated_settings

_CONSTANT = 15.0
"""Hollomon and Jaffe's C. It is near 20 for tempering, and 13 for ageing with Q = 30 R T."""
_ZERO_CELSIUS = 273.15
_COLD = 40.0
"""The temperature in °C at or below which a step counts as skipped."""
_SKIPPED = 0.15
"""How far a skipped step lies below the mildest one, as a share of the range."""


class Kinetics:
    """The Hollomon-Jaffe parameter of each heat-treatment step, as an input of the models.

    It covers the steps that have both a temperature and a time, and that vary among `seen`.
    """

    def __init__(self, seen: Candidates) -> None:
        stated = stated_settings(seen.variables, {}, "ageing")
        pairs = [(f"{step}_temperature", f"{step}_time") for step in STEPS]
        self._steps = [(stated[a], stated[b]) for a, b in pairs if a in stated and b in stated]
        parameters = self._parameters(seen)
        done = np.isfinite(parameters)
        low = parameters.min(axis=0, where=done, initial=np.inf)
        high = parameters.max(axis=0, where=done, initial=-np.inf)
        self._varies = varies = low < high
        self._floors = low[varies] - _SKIPPED * (high - low)[varies]
        self.count = int(varies.sum())

    def __call__(self, alloys: Candidates) -> Floats:
        """The Hollomon-Jaffe parameter of each heat-treatment step that varies: (alloys, steps).

        It is NaN where the step is unstated. A skipped step gets a value below that of the mildest
        one.
        """
        return np.maximum(self._parameters(alloys)[:, self._varies], self._floors)

    def _parameters(self, alloys: Candidates) -> Floats:
        """The Hollomon-Jaffe parameter of every step, or -∞ if it is skipped: (alloys, steps)."""
        names = [variable.name for variable in alloys.variables]

        def settings(symbol: Symbol) -> Floats:
            return alloys.settings[:, names.index(symbol.name)]

        parameters = np.empty((len(alloys), len(self._steps)))
        for column, formulas in enumerate(self._steps):
            celsius, hours = (evaluate(formula, settings, len(alloys)) for formula in formulas)
            logs = _CONSTANT + np.log10(np.maximum(hours, 1e-9))
            skipped = (hours <= 0) | (celsius <= _COLD)
            parameters[:, column] = np.where(skipped, -np.inf, (celsius + _ZERO_CELSIUS) * logs)
        return parameters
