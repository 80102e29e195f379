"""Approximate conversions between related properties, used for estimates and never results."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from operator import mul

import numpy as np

from alloyloop.domain.arrays import Floats

_HRC = {160: 0, 200: 11.5, 238: 20, 302: 30, 392: 40, 513: 50, 697: 60, 940: 68, 2000: 80}
_HRB = {40: -10, 60: 12, 85: 41, 107: 60, 125: 70, 150: 80, 185: 90, 240: 100, 400: 113, 2000: 125}
_HRA = {40: 5, 107: 39.5, 150: 49.5, 240: 61, 392: 70.4, 513: 75.9, 697: 81.2, 940: 85.6, 2000: 93}
"""Rockwell numbers by HV, for steels. Model-labelled, and extended past the ends of each scale."""
_IACS = 172.41
"""Resistivity in µΩ cm, times conductivity in %IACS."""
_MAGNET_DENSITY = 7.7
"""The assumed density of a magnet in g/cm³. Alloys of iron and cobalt are within about 8% of it."""


@dataclass(frozen=True)
class RoughConversion:
    """An approximate conversion from one known property to another, or to another scale of it."""

    source: str
    """The quantity that is converted, in its usual unit."""
    target: str
    scale: str
    """A pattern for the unit of the result. Empty for the usual unit of `target`."""
    convert: Callable[[Floats], Floats]
    error: float
    """The conversion's relative error, as a share of the source's value."""
    is_proportional: bool = True
    """Whether `convert` is close to a power law, so that relative errors stay relative."""

    def gives(self, quantity: str, unit_key: str) -> bool:
        """Whether `target` is `quantity`, and `scale` is empty or matches the `unit_key`."""
        return quantity == self.target and bool(re.fullmatch(self.scale or ".*", unit_key))


def vickers_from_hrc(hrc: Floats) -> Floats:
    """Vickers hardness (HV) from Rockwell C, interpolated in a table for steels: (n,) -> (n,)."""
    return np.exp(np.interp(hrc, [*_HRC.values()], np.log([*_HRC])))


def _rockwell(scale: str, table: Mapping[int, float]) -> RoughConversion:
    """The conversion from HV to one Rockwell scale, interpolated in log HV in `table`."""
    return RoughConversion("hardness", "hardness", scale, partial(_in_rockwell, table), 0.04, False)


def _in_rockwell(table: Mapping[int, float], vickers: Floats) -> Floats:
    logs = np.log(np.maximum(vickers, 1))
    # The slope goes on below the table, so that soft alloys keep their order.
    below = 20 * np.minimum(logs - np.log(min(table)), 0)
    return np.interp(logs, np.log([*table]), [*table.values()]) + below


def _resistivity(iacs: Floats) -> Floats:
    return _IACS / np.maximum(iacs, 0.1)


def _thermal_conductivity(iacs: Floats) -> Floats:
    """In W/(m K), by Wiedemann and Franz at 20 °C, with a lattice part (Smith and Palmer, 1935)."""
    return 3.85 * iacs + 7.5


def _magnetisation_per_mass(tesla: Floats) -> Floats:
    return tesla / (4e-4 * np.pi * _MAGNET_DENSITY)


# Conversions go to worker processes, so none of them may be a lambda or a closure.
ROUGH = (
    _rockwell("hrc|rockwellc", _HRC),
    _rockwell("hrbw?|rockwellb", _HRB),
    _rockwell("hra", _HRA),
    RoughConversion("hardness", "hardness", r"hb[ws]?\d*|bhn|brinell", partial(mul, 0.95), 0.04),
    RoughConversion("hardness", "hardness", r"hk\d*|knoop", partial(mul, 1.04), 0.05),
    RoughConversion("electrical_conductivity", "resistivity", "", _resistivity, 0),
    RoughConversion(
        "electrical_conductivity", "thermal_conductivity", "", _thermal_conductivity, 0.07
    ),
    RoughConversion(
        "saturation_magnetisation",
        "saturation_magnetisation",
        "emug1?|am2kg1?",
        _magnetisation_per_mass,
        0.06,
    ),
)
