"""Rigaku's RASX files: a zip archive with a profile and its conditions for each scan."""

import re

import numpy as np

from alloyloop.adapters.instruments.containers import (
    member,
    open_archive,
    parse_xml,
    refusing_damage,
    texts,
)
from alloyloop.adapters.instruments.diffractograms import (
    TWO_THETA,
    check_size,
    scan_reading,
    several_scans,
)
from alloyloop.adapters.instruments.protocol import RawFile, Reading

_OVER_TWO_THETA = re.compile(r"(Two|2)Theta(/?(Theta|Omega|Chi|Chi/?Phi))?|Theta/2-?Theta")


def read(file: RawFile) -> Reading | None:
    """The scan in a `.rasx` file, or None if the file has another extension."""
    if file.ending != ".rasx":
        return None
    with refusing_damage("RASX"), open_archive(file.content) as archive:
        # The misspelling is Rigaku's.
        first, *others = (
            name for name in archive.namelist() if re.search(r"Mea?surementCond.*xml$", name)
        )
        root = parse_xml(member(archive, first))
        names = texts(root, "GeneralInformation/SampleName")
        header = texts(root, "GeneralInformation/Comment", "GeneralInformation/Memo")
        profiles = [name for name in archive.namelist() if re.search(r"Profile\d+\.txt$", name)]
        if others or len(profiles) != 1:
            return several_scans(names, header)
        check_size((profile := member(archive, profiles[0])).count(b"\n"))
        rows = [line.split() for line in profile.decode("utf-8-sig").strip().splitlines()]
        x, counts, attenuation = np.array(rows, float).T
        (axis,) = texts(root, "ScanInformation/AxisName")
        line = "Kbeta" if texts(root, ".//XrayGenerator/WaveType") == ["Kb"] else "Kalpha1"
        wavelength = next(map(float, texts(root, f".//XrayGenerator/Wavelength{line}")), None)
        unit = root.findtext("ScanInformation/PositionUnit", "")
        title = TWO_THETA if _OVER_TWO_THETA.fullmatch(axis) else f"{axis} ({unit})"
        return scan_reading(title, x, counts * attenuation, wavelength, names, header)
