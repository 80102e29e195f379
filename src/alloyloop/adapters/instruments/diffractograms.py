"""Checks and readings that the formats of all X-ray diffractometers share."""

from collections.abc import Sequence

import numpy as np

from alloyloop.adapters.instruments.protocol import Reading, Trace
from alloyloop.domain.arrays import Floats
from alloyloop.domain.diffraction.radiation import PATTERN
from alloyloop.domain.errors import Refusal

OTHER_SCAN = "X-ray scan"
"""The kind of a rocking curve, a map or a series of scans. These are not indexed."""
TWO_THETA = "2θ"
MAX_POINTS = 200_000


def check_size(points: int) -> None:
    """Refuses a scan with more than `MAX_POINTS` points."""
    if points > MAX_POINTS:
        raise Refusal(f"It has more than the limit of {MAX_POINTS:,} points, so it is not read.")


def scan_reading(
    axis: str,
    x: Floats,
    y: Floats,
    wavelength: float | None,
    names: Sequence[str],
    header: Sequence[str],
) -> Reading:
    """The reading of one X-ray scan, with positions `x` and intensities `y`.

    Its kind is `PATTERN` if `axis` is `TWO_THETA` and `x` is from 0° to below 180°, and otherwise
    `OTHER_SCAN`. `wavelength` is in Å, and `names` and `header` are as in `Reading`. Gaps and
    impossible wavelengths are refused.
    """
    check_size(len(x))
    if len(x) != len(y) or len(x) < 2 or not np.isfinite([x, y]).all() or np.abs(y).max() > 1e15:
        raise Refusal("Its scan is empty, or has gaps or values that are no numbers.")
    if wavelength is not None and not 0.05 < wavelength < 5:
        raise Refusal(f"It gives a wavelength of {wavelength:g} Å, which cannot be right.")
    x, first = np.unique(x, return_index=True)
    if len(x) < len(y) / 2 + 1:
        return several_scans(names, header)
    is_pattern = axis == TWO_THETA and x[0] >= 0 and x[-1] < 180
    trace = Trace(x, y[first], f"{axis} (°)" if axis == TWO_THETA else axis, "Intensity")
    return Reading(
        PATTERN if is_pattern else OTHER_SCAN,
        names=names,
        header=header,
        shown={"Wavelength": f"{wavelength:g} Å"} if wavelength else {},
        trace=trace,
        wavelength=wavelength,
    )


def several_scans(names: Sequence[str], header: Sequence[str]) -> Reading:
    """The reading of a file that holds a map or a series of scans, which is not indexed.

    To have one of the scans indexed, the lab exports that scan alone.
    """
    shown = {"Not indexed": "It is a map or a series of scans."}
    return Reading(OTHER_SCAN, names=names, header=header, shown=shown)
