"""The lines of X-ray tubes, and Bragg's law. Lengths are in Å, and angles are 2θ in degrees."""

from dataclasses import dataclass

import numpy as np

from alloyloop.domain.arrays import Floats

PATTERN = "X-ray pattern"
"""The kind of an attachment that is one scan over 2θ."""


@dataclass(frozen=True)
class Radiation:
    """The wavelengths in Å of a source's Kα1, Kα2 and Kβ lines. A single line has only `alpha1`."""

    alpha1: float
    alpha2: float | None = None
    beta: float | None = None


ANODES = {
    "Cr": Radiation(2.28973, 2.29365, 2.08488),
    "Fe": Radiation(1.93604, 1.93997, 1.75660),
    "Co": Radiation(1.78900, 1.79284, 1.62083),
    "Cu": Radiation(1.54059, 1.54443, 1.39223),
    "Mo": Radiation(0.70932, 0.71361, 0.63230),
    "Ag": Radiation(0.55942, 0.56381, 0.49708),
}


def radiation_of(wavelength: float) -> Radiation:
    """The lines of the X-ray tube whose Kα1 or mean Kα is this wavelength in Å.

    If no tube matches, the result is a single line at this wavelength.
    """
    tubes = (tube for tube in ANODES.values() if -0.0003 < wavelength - tube.alpha1 < 0.002)
    return next(tubes, Radiation(wavelength))


def inverse_square_spacing(angles: Floats, wavelength: float) -> Floats:
    """The 1/d² in Å⁻² of the planes that diffract at these values of 2θ, by Bragg's law."""
    return (2 * np.sin(np.radians(angles / 2)) / wavelength) ** 2


def bragg_angle(inverse_squares: Floats, wavelength: float) -> Floats:
    """The 2θ in degrees for these values of 1/d². It is 180 for planes that cannot diffract."""
    return 2 * np.degrees(np.arcsin(np.sqrt(np.clip(inverse_squares * wavelength**2 / 4, 0, 1))))
