"""Diffractometers' files: what is read from them, and what is not taken for one."""

from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest
from lab_bench import spec
from reference_data import DATA
from simulated_patterns import as_text, pattern

from alloyloop.adapters.instruments import RawFile, containers, diffractograms, read_raw, xy
from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.diffraction.suggestion import suggest

SPEC = spec()
X, Y = pattern(("FCC", 1, 3.524))
real = pytest.mark.skipif(not (DATA / "instruments").is_dir(), reason="needs the reference data")
XRDML = """<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/2.1">
<sample><id>LF-001-02</id></sample><xrdMeasurement measurementType="Scan">
<usedWavelength><kAlpha1 unit="Angstrom">1.78901</kAlpha1></usedWavelength>{}
</xrdMeasurement></xrdMeasurements>"""
SCAN = """<scan scanAxis="{}"><dataPoints>
<positions axis="2Theta" unit="deg"><startPosition>40</startPosition><endPosition>42</endPosition>
</positions><positions axis="Omega" unit="deg"><listPositions>20 20.5 21</listPositions></positions>
<beamAttenuationFactors>1 10 1</beamAttenuationFactors><counts>5 7 6</counts></dataPoints></scan>"""


def reading(name, content):
    return read_raw(RawFile(name, content.encode() if isinstance(content, str) else content, SPEC))


def zipped(members):
    with ZipFile(output := BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


@real
@pytest.mark.parametrize(
    ("name", "points", "first", "last", "intensity", "wavelength"),
    [
        ("xrd_Ru.xy", 5051, 5, 80.0073, 3.54167, 1.5406),
        ("xrd_RuPt.csv", 2206, 6, 89.9763, 3624, 0),
        ("xrd_panalytical.xrdml", 5027, 4.00657, 69.9994, 1305, 1.5406),
        ("xrd_rigaku.rasx", 2726, 10, 119, 170.554, 1.5406),
        ("xrd_bruker.brml", 2001, 44, 48, 3, 1.5406),
    ],
)
def test_real_files_give_their_scans(name, points, first, last, intensity, wavelength):
    content = (DATA / "instruments" / name).read_bytes()
    found = reading(name, content)
    assert (found.kind, found.table) == ("X-ray pattern", None)
    x, y = found.trace.x, found.trace.y
    expected = points, first, last, intensity, wavelength
    assert (len(x), x[0], x[-1], y[0], found.wavelength or 0) == pytest.approx(expected, rel=1e-4)
    if not name.endswith((".xy", ".csv")):
        assert "It is damaged" in reading(name, content[: len(content) // 2]).remarks[0]


@real
def test_real_ruthenium_is_hexagonal_with_the_handbook_cell():
    trace = reading("Ru.xy", (DATA / "instruments" / "xrd_Ru.xy").read_bytes()).trace
    found = suggest(trace.x, trace.y, ANODES["Cu"], {"Ru": 100})
    (phase,) = found.best.phases
    assert found.label == "HCP"
    assert (phase.a, phase.c) == pytest.approx((2.706, 4.282), rel=0.004)


@pytest.mark.parametrize(
    ("name", "text", "wavelength"),
    [
        ("a.xy", as_text(X, Y, "# Sputter target: Co\n# Target: Fe-36Ni\n"), None),
        ("a.xy", as_text(X, Y, "# Target: Co-Ka\n"), 1.789),
        ("a.xy", as_text(X, Y, '\'Id: "" Anode: "Co" Scantype: "Coupled TwoTheta/Theta"\n'), 1.789),
        ("a.xy", as_text(X[::-1], Y[::-1], "# Wavelength = 0.07093 nm\n"), 0.7093),
        ("a.csv", as_text(X, Y, separator=","), None),
        ("a.csv", as_text(Y, X, "Counts,2Theta\n", ","), None),
        ("a.csv", as_text(X, Y, "2Theta,,Counts\n", ",,"), None),
        ("a.csv", as_text(X, Y, "Angle,Intensity\n", ","), None),
        ("a.txt", as_text(X, Y, "2Theta (°);Counts\n", ";").replace(".", ","), None),
    ],
    ids=range(9),
)
def test_a_text_pattern_is_read_in_its_usual_forms(name, text, wavelength):
    found = reading(name, text)
    assert (found.kind, found.wavelength) == pytest.approx(("X-ray pattern", wavelength))
    assert np.allclose([found.trace.x, found.trace.y], [X, Y])


@pytest.mark.parametrize(
    "text",
    [
        as_text(X, 600 * np.tanh((X - 20) / 5) + Y % 3, separator=","),
        as_text(X, Y, "Time (s),Force (N)\n", ","),
        as_text(X, Y, "angle,hardness\n", ","),
        as_text(X[::50], Y[::50], "2theta,intensity\n", ","),
        as_text(X - 20, Y, separator=","),
    ],
    ids=["tensile curve", "titled curve", "results", "list of peaks", "spectrum from zero"],
)
def test_other_columns_of_numbers_are_no_pattern(text):
    assert xy.read(RawFile("a.csv", text.encode(), SPEC)) is None


def test_xrdml_gives_its_sample_its_wavelength_and_attenuated_counts():
    found = reading("a.xrdml", XRDML.format(SCAN.format("Gonio")))
    assert (found.names, found.wavelength) == (["LF-001-02"], 1.78901)
    assert ([*found.trace.x], [*found.trace.y]) == ([40, 41, 42], [5, 70, 6])


def test_rocking_curves_and_maps_are_not_patterns():
    rocking = reading("a.xrdml", XRDML.format(SCAN.format("Omega")))
    assert (rocking.kind, [*rocking.trace.x]) == ("X-ray scan", [20, 20.5, 21])
    assert reading("a.xrdml", XRDML.format(SCAN.format("Gonio") * 2)).kind == "X-ray scan"
    assert reading("a.xy", as_text(X, Y, 'Scantype: "Rocking curve"\n')).kind == "X-ray scan"
    assert reading("a.xy", as_text(X, Y) * 2).kind == "X-ray scan"


@pytest.mark.parametrize(
    ("name", "content", "remark"),
    [
        ("a.xrdml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "DOCTYPE"),
        ("a.xrdml", "<a>" + "<b/>" * 200 + "</a>", "elements"),
        ("a.xrdml", XRDML.format(SCAN.format("Gonio").replace("5 7", "5 nan")), "no numbers"),
        ("a.xrdml", "<a/>", "damaged"),
        ("a.brml", zipped({"RawData0.xml": " " * 2**21}), "unpacks to more than"),
        ("a.rasx", zipped({str(n): "" for n in range(1001)}), "members"),
        ("a.rasx", b"PK", "damaged"),
        ("a.xy", as_text(X, Y), "points"),
        ("a.xy", "nothing here", "no columns"),
    ],
    ids=range(9),
)
def test_a_damaged_or_oversized_file_gives_a_remark(monkeypatch, name, content, remark):
    monkeypatch.setattr(containers, "MAX_UNPACKED", 2**20)
    monkeypatch.setattr(containers, "MAX_ELEMENTS", 100)
    monkeypatch.setattr(diffractograms, "MAX_POINTS", 1000)
    found = reading(name, content)
    assert found.trace is None
    assert remark in found.remarks[0]
