"""Bruker's BRML files: a zip archive with an XML file for each scan."""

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


def read(file: RawFile) -> Reading | None:
    """The scan in a `.brml` file, or None if the file has another extension."""
    if file.ending != ".brml":
        return None
    with refusing_damage("BRML"), open_archive(file.content) as archive:
        first, *others = (
            name for name in archive.namelist() if re.search(r"RawData\d+\.xml$", name)
        )
        root = parse_xml(member(archive, first))
        items = {item.get("Name"): item.get("Value", "") for item in root.iter("InfoItem")}
        names, header = (
            [items[key]] if items.get(key) else [] for key in ("SampleName", "Comment")
        )
        route = root.findall("DataRoutes/DataRoute")[-1]
        # The views say what each column of a datum is.
        views = route.findall("DataViews/RawDataView")
        recorded = next((view for view in views if view.find("Recording") is not None), None)
        if others or recorded is None or recorded.get("Length") != "1":
            return several_scans(names, header)
        columns = {
            field.get("AxisId"): int(view.attrib["Start"]) + number
            for view in views
            for number, field in enumerate(view.iterfind("Varying/FieldDefinitions"))
        }
        check_size(len(rows := texts(route, "Datum")))
        data = np.array([row.split(",") for row in rows], float)
        axis = route.findall("ScanInformation/ScanAxes/ScanAxisInfo")[0].attrib
        x, y = data[:, columns[axis["AxisId"]]], data[:, int(recorded.attrib["Start"])]
        measured = (x != -9999) & (y != -9999)  # An aborted scan is filled up with this value.
        wavelength = next(
            (float(element.attrib["Value"]) for element in root.iter("WaveLengthAlpha1")), None
        )
        is_pattern = axis["AxisId"] == "TwoTheta"
        title = TWO_THETA if is_pattern else f"{axis['VisibleName']} ({axis['Unit']})"
        return scan_reading(title, x[measured], y[measured], wavelength, names, header)
