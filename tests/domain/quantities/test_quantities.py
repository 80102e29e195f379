"""Units, headers and numbers. The factors are those of NIST SP 811 and IEC 60028."""

import subprocess
import sys

import pytest

from alloyloop import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader
from alloyloop.domain.quantities.settings import same_setting
from alloyloop.domain.quantities.units import conversion, same_unit
from alloyloop.domain.quantities.vocabulary import QuantityKind, quantity_of


@pytest.mark.parametrize(
    ("value", "source", "target", "expected"),
    [
        (500, "N/mm²", "MPa", 500),
        (100, "ksi", "MPa", 689.4757),
        (1073.15, "K", "°C", 800),
        (1472, "°F", "deg C", 800),
        (30, "min", "h", 0.5),
        (7200, "sec", "hours", 2),
        (410, "HV0.5", "GPa", 4.020727),
        (410, "kp/mm²", "HV", 410),
        (100, "%IACS", "MS/m", 58),
        (58, "mS/m", "MS/m", 58e-9),
        (400, "ppm", "wt%", 0.04),
        (0.3, "fraction", "%", 30),
        (10, "ksi√in", "MPa m^1/2", 10.98843),
        (1, "Oe", "A/m", 79.5775),
        (12, "10^-6/K", "ppm/°C", 12),
        (1, "W/(m·K)", "W/mK", 1),
        (1.7, "µΩ cm", "nΩ·m", 17),
    ],
)
def test_a_unit_converts_by_its_published_factor(value, source, target, expected):
    assert conversion(source, target)(value) == pytest.approx(expected, rel=1e-6)
    assert conversion(target, source)(expected) == pytest.approx(value, rel=1e-6)


@pytest.mark.parametrize(
    ("source", "target"),
    [("HRC", "HV"), ("HB", "HV"), ("wt%", "at%"), ("h", "MPa"), ("USD", "EUR"), ("blips", "GPa")],
)
def test_scales_that_only_correlate_do_not_convert(source, target):
    assert conversion(source, target) is None


def test_a_difference_of_temperatures_has_no_offset():
    assert conversion("°F", "K", of_difference=True)(18) == pytest.approx(10)


def test_letter_case_matters_only_where_it_changes_the_unit():
    assert same_unit("mpa", "MPa") and same_unit("℃", "°C") and not same_unit("mS/m", "MS/m")


def test_pint_is_loaded_only_for_two_different_units():
    script = (
        "import sys; from alloyloop.domain.quantities.units import conversion\n"
        "conversion('Mpa', 'MPa'); conversion('℃', 'deg C'); assert 'pint' not in sys.modules\n"
        "conversion('GPa', 'MPa'); assert 'pint' in sys.modules"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("header", "stem", "unit"),
    [
        ("PROPERTY: YS (MPa)", "YS", "MPa"),
        ("Density / g/cm3", "Density", "g/cm3"),
        ("Conductivity [W/(m K)]", "Conductivity", "W/(m K)"),
        ("yield_MPa", "yield", "MPa"),
        ("Hardness (predicted)", "Hardness (predicted)", ""),
        ("YS at 800 C", "YS at 800 C", ""),
        ("hardness_min", "hardness_min", ""),
    ],
)
def test_a_header_gives_its_stem_and_unit(header, stem, unit):
    assert (parse_header(header).stem, parse_header(header).unit) == (stem, unit)


@pytest.mark.parametrize(
    ("kind", "headers"),
    [
        (
            QuantityKind.PROPERTY,
            "Vickers hardness;0.2% proof stress (MPa);Curie temperature;Grain size",
        ),
        (
            QuantityKind.TREATMENT,
            "Anealing;Cooled by;Heat treatment note;Calcination temperature;As-cast",
        ),
        (
            QuantityKind.TREATMENT,
            "Aging temp.;Cold work (%);Laser power (W);第一步处理时间/min",
        ),
        (
            QuantityKind.TEST_CONDITION,
            "Test temperature (K);Stress (MPa);Strain rate;Oxidation time",
        ),
        (QuantityKind.LABEL, "Operator;Date;Indent no.;X position (mm);DOI"),
        (QuantityKind.UNKNOWN, "Time;Temperature;X3;Hardness after ageing"),
    ],
)
def test_a_header_tells_what_kind_of_column_it_is(kind, headers):
    assert {title: quantity_of(title).kind for title in headers.split(";")} == dict.fromkeys(
        headers.split(";"), kind
    )


@pytest.mark.parametrize(
    ("cell", "decimal", "expected"),
    [
        ("1,000", ".", (1000, None, "")),
        ("1,000", ",", (1, None, "")),
        ("1 234,5", "?.", (1234.5, None, "")),
        ("2.5 × 10⁷", "?.", (2.5e7, None, "")),
        ("−4.1 ± 0.2 GPa", "?.", (-4.1, 0.2, "GPa")),
    ],
)
def test_a_number_is_read_as_it_is_written(cell, decimal, expected):
    assert NumberReader(decimal).number(cell) == (*expected, "")


@pytest.mark.parametrize(("cell", "decimal"), [("1,000", "?."), ("1.250", "?,"), ("1.250", "")])
def test_a_number_with_two_readings_is_a_question(cell, decimal):
    with pytest.raises(Refusal, match="could be"):
        NumberReader(decimal).number(cell)


def test_room_temperature_is_one_thing_in_every_spelling():
    header = "Test temperature (°C)"
    assert all(same_setting(cell, "RT", header) for cell in (20.0, "25 °C", "298 K", "ambient"))
    assert not same_setting(100.0, "RT", header) and not same_setting("1,000", 1.0, header)
    assert not same_setting(20.0, 25.0, "Ageing temperature (°C)")
