"""A simulated Al-Mg-Si-Cu-Mn alloy that is solution treated, quenched and aged.

Precipitates form by Avrami's law, and coarsen on a curve of the kind that Shercliff and Ashby
(1990) use. The constants were chosen by judgement, so that AA6061-T6 has about its handbook
properties. The model exercises the loop, and predicts no real alloy.
"""

import numpy as np

from alloyloop.domain.alloys.descriptors import GAS_CONSTANT
from alloyloop.domain.alloys.elements import column
from alloyloop.domain.arrays import Floats
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec

ELEMENTS = ("Al", "Mg", "Si", "Cu", "Mn")
UNITS = {
    "ageing_temperature": "°C",
    "ageing_time": "h",
    "yield_strength": "MPa",
    "elongation": "%",
}
"""The process variables that the model reads, and the properties that it gives."""
_ACTIVATION_ENERGY = 125e3
"""The activation energy of ageing, in J/mol."""
_MOST_DISSOLVED = 1.6
"""The most Mg and Si, in wt% of precipitate, that the solution treatment dissolves."""


def check_spec(spec: Spec) -> None:
    """Refuses a spec whose elements, ageing variables or properties the model does not have."""
    ageing = {v.name: v.unit for v in spec.process if v.name.startswith("ageing_")}
    measured = {name: described.unit for name, described in spec.measured.items()}
    is_known = (ageing | measured).items() <= UNITS.items() and len(ageing) == 2
    if not (is_known and set(spec.space.elements) <= set(ELEMENTS)):
        names = ", ".join(f"{name} in {unit}" for name, unit in UNITS.items())
        raise Refusal(f"the model Al-Mg-Si has only {', '.join(ELEMENTS)}, with {names}.")


def true_phases(alloys: Candidates) -> list[str]:
    """The phase label of each alloy, which is that of the aluminium matrix."""
    return ["FCC"] * len(alloys)


def true_values(name: str, alloys: Candidates) -> Floats:
    """The yield strength in MPa, or the elongation in percent, without noise: (alloys,)."""
    mg, si, cu, mn = (_weight_percent(alloys, element) for element in ELEMENTS[1:])
    # Dispersoids of manganese take some of the silicon. The precipitate has 55% Mg by weight.
    free_si = np.maximum(si - 0.2 * mn, 0.01)
    compound = np.minimum(mg / 0.55, free_si / 0.45)
    dissolved = np.minimum(compound, _MOST_DISSOLVED)
    excess_si = free_si - 0.45 * compound

    kelvin = _setting(alloys, "ageing_temperature") + 273.15
    rate = np.exp(-_ACTIVATION_ENERGY / GAS_CONSTANT * (1 / kelvin - 1 / 448.15))
    # The progress is about 1 at the peak. Copper and excess silicon speed ageing up.
    progress = rate * (1 + cu + excess_si) * _setting(alloys, "ageing_time") / 9
    formed = 1 - np.exp(-3 * progress)
    curve = np.sqrt(formed) * 2 * progress ** (1 / 3) / (1 + progress ** (2 / 3))
    precipitate = np.maximum(dissolved + 0.7 * cu + 0.3 * excess_si - 0.25 * rate**0.3, 0)
    matrix = 35 + 15 * mg + 20 * cu + 40 * mn + 70 * dissolved * (1 - formed)
    strength = matrix + 190 * np.sqrt(precipitate) * curve
    if name == "yield_strength":
        return strength
    # Particles that stay undissolved, and silicon on the grain boundaries, start cracks.
    # Some manganese spreads the slip, and more of it forms coarse particles.
    damage = 0.6 * (compound - dissolved) + 0.6 * excess_si * formed + 0.3 * cu**2
    return 38 * np.exp(-strength / 330 - 0.25 * formed - damage + 1.2 * mn - 1.7 * mn**2)


def _weight_percent(alloys: Candidates, element: str) -> Floats:
    masses = alloys.fractions * column("mass", alloys.elements)
    is_element = np.array(alloys.elements) == element
    return 100 * masses[:, is_element].sum(axis=1) / masses.sum(axis=1)


def _setting(alloys: Candidates, name: str) -> Floats:
    names = [variable.name for variable in alloys.variables]
    return alloys.settings[:, names.index(name)]
