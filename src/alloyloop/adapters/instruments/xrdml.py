"""Malvern Panalytical's XRDML files."""

from xml.etree.ElementTree import Element

import numpy as np

from alloyloop.adapters.instruments.containers import parse_xml, refusing_damage, texts
from alloyloop.adapters.instruments.diffractograms import (
    TWO_THETA,
    check_size,
    scan_reading,
    several_scans,
)
from alloyloop.adapters.instruments.protocol import RawFile, Reading
from alloyloop.domain.arrays import Floats

_OVER_TWO_THETA = ("Gonio", "2Theta", "2Theta-Omega")


def read(file: RawFile) -> Reading | None:
    """The scan in an `.xrdml` file, or None for another extension. Repeated scans are summed."""
    if file.ending != ".xrdml":
        return None
    with refusing_damage("XRDML"):
        root = parse_xml(file.content)
        names, header = texts(root, "sample/id", "sample/name"), texts(root, "sample/comment/entry")
        scan, *others = root.findall("xrdMeasurement/scan")
        is_repeated = root.find("xrdMeasurement[@measurementType='Repeated scan']") is not None
        if others and not is_repeated:
            return several_scans(names, header)
        y = np.sum([_intensities(repeat) for repeat in (scan, *others)], axis=0)
        axis = scan.attrib["scanAxis"]
        is_pattern = axis in _OVER_TWO_THETA
        moved = "2Theta" if is_pattern else axis.partition("-")[0]
        positions = {
            element.get("axis"): element for element in scan.iterfind("dataPoints/positions")
        }[moved]
        if not len(x := _numbers(positions, "listPositions")):
            start, end = map(float, texts(positions, "startPosition", "endPosition"))
            x = np.linspace(start, end, len(y))
        line = (
            "kBeta" if root.find(".//usedWavelength[@intended='K-Beta']") is not None else "kAlpha1"
        )
        wavelength = next(map(float, texts(root, f".//usedWavelength/{line}")), None)
        title = TWO_THETA if is_pattern else f"{axis} ({positions.get('unit')})"
        return scan_reading(title, x, y, wavelength, names, header)


def _intensities(scan: Element) -> Floats:
    """The intensity at each point of a scan, corrected for the beam attenuator.

    From XRDML 2 on, the file has `counts`, to which the attenuation is not yet applied.
    """
    if len(counts := _numbers(scan, "dataPoints/counts")):
        factors = _numbers(scan, "dataPoints/beamAttenuationFactors")
        return counts * factors if len(factors) else counts
    return _numbers(scan, "dataPoints/intensities")


def _numbers(parent: Element, path: str) -> Floats:
    """The space-separated numbers in the element at this path. Empty if it is missing."""
    check_size(len(words := parent.findtext(path, "").split()))
    return np.array(words, float)
