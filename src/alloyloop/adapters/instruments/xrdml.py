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
    if file.ending != ".xrdml":
        return None
    with refusing_damage("XRDML"):
        root = parse_xml(file.content)
        names, header = texts(root, "sample/id", "sample/name"), texts(root, "sample/comment/entry")
        scan, *others = root.findall("xrdMeasurement/scan")
        is_repeated = root.find("xrdMeasurement[@measurementType='Repeated scan']") is not None
        if others and not is_repeated:
            return several_scans(names, header)
        y = np.sum([_intensities(one) for one in (scan, *others)], axis=0)
        axis = scan.attrib["scanAxis"]
        is_pattern = axis in _OVER_TWO_THETA
        moved = "2Theta" if is_pattern else axis.partition("-")[0]
        place = {one.get("axis"): one for one in scan.iterfind("dataPoints/positions")}[moved]
        if not len(x := _numbers(place, "listPositions")):
            start, end = map(float, texts(place, "startPosition", "endPosition"))
            x = np.linspace(start, end, len(y))
        line = (
            "kBeta" if root.find(".//usedWavelength[@intended='K-Beta']") is not None else "kAlpha1"
        )
        wavelength = next(map(float, texts(root, f".//usedWavelength/{line}")), None)
        title = TWO_THETA if is_pattern else f"{axis} ({place.get('unit')})"
        return scan_reading(title, x, y, wavelength, names, header)


def _intensities(scan: Element) -> Floats:
    """From version 2 on, the file has `counts`, to which the attenuation is not yet applied."""
    if len(counts := _numbers(scan, "dataPoints/counts")):
        factors = _numbers(scan, "dataPoints/beamAttenuationFactors")
        return counts * factors if len(factors) else counts
    return _numbers(scan, "dataPoints/intensities")


def _numbers(parent: Element, path: str) -> Floats:
    check_size(len(words := parent.findtext(path, "").split()))
    return np.array(words, float)
