"""Suggestions for simulated patterns, whose phases and cells are known."""

import numpy as np
import pytest
from simulated_patterns import pattern, spacings
from threadpoolctl import threadpool_limits

from alloyloop.domain.diffraction.lattices import atomic_volume, edge, reflections
from alloyloop.domain.diffraction.radiation import ANODES
from alloyloop.domain.diffraction.suggestion import suggest

STEEL, NICKEL = {"Fe": 71, "Cr": 23, "Ni": 6}, {"Ni": 100}
TITANIUM = {"Ti": 86, "Al": 10, "V": 4}


def suggested(composition, *phases, taken_for="Cu", **options):
    with threadpool_limits(1):
        return suggest(*pattern(*phases, **options), ANODES[taken_for], composition)


@pytest.mark.parametrize(("lattice", "cell"), [("FCC", [3.6]), ("BCC", [2.9]), ("HCP", [3, 4.8])])
def test_the_reflections_are_those_with_a_structure_factor(lattice, cell):
    ours = np.sort((reflections(lattice).terms @ np.array(cell, float) ** -2) ** -0.5)[::-1]
    assert ours[:15] == pytest.approx(spacings(lattice, *cell)[0][::-1][: len(ours[:15])], abs=1e-5)


def test_a_composition_suggests_the_handbook_parameter_and_carbon_takes_no_site():
    assert edge("FCC", atomic_volume(NICKEL)) == pytest.approx(3.524, rel=0.002)
    assert edge("BCC", atomic_volume({"Fe": 95, "C": 5})) == pytest.approx(2.866, rel=0.002)
    assert edge("HCP", atomic_volume({"Ti": 100}), 1.587) == pytest.approx(2.951, rel=0.002)


def test_a_height_error_the_doublet_and_beta_lines_do_not_move_the_parameter():
    found = suggested(NICKEL, ("FCC", 1, 3.54), height_mm=0.4, width=0.12, beta=0.02, counts=50_000)
    assert found.label == "FCC"
    assert found.best.phases[0].a == pytest.approx(3.54, abs=0.001)
    assert found.best.shift == pytest.approx(-np.degrees(0.8 / 240), abs=0.03)
    assert "Kβ" in found.names
    assert [n[4:] for n in found.names if n != "Kβ"] == ["111", "200", "220", "311", "222"]


def test_a_textured_hexagonal_alloy_gives_both_parameters():
    found = suggested(TITANIUM, ("HCP", 1, 2.925, 4.67), texture=1.2)
    (phase,) = found.best.phases
    assert (found.label, phase.a, phase.c) == pytest.approx(("HCP", 2.925, 4.67), abs=0.003)


def test_a_duplex_steel_has_both_phases():
    found = suggested(STEEL, ("BCC", 1, 2.878), ("FCC", 0.2, 3.607))
    assert found.label == "BCC+FCC"
    cells = {phase.lattice: phase.a for phase in found.best.phases}
    assert cells == pytest.approx({"BCC": 2.878, "FCC": 3.607}, abs=0.002)


@pytest.mark.parametrize(
    ("composition", "phases", "options", "reason"),
    [
        (STEEL, [("BCC", 1, 2.878), ("FCC", 0.05, 4.33)], {}, "BCC leaves"),
        ({"Ni": 50, "Al": 50}, [("B2", 1, 2.887)], {}, "Ordering, as in B2"),
        (NICKEL, [("FCC", 1, 3.524)], {"scan": (35, 60, 0.04)}, "It has 2 peaks"),
        (NICKEL, [("FCC", 1, 3.524)], {"scan": (48, 110, 0.04)}, "The scan must cover"),
        (NICKEL, [("FCC", 1, 3.2)], {}, "No FCC, BCC or HCP lattice"),
        (STEEL, [("BCC", 1, 2.876)], {"anode": "Co"}, "Check the anode"),
        (NICKEL, [], {}, "It has 0 peaks"),
    ],
)
def test_a_doubtful_pattern_gets_a_reason_and_no_label(composition, phases, options, reason):
    found = suggested(composition, *phases, **options)
    assert found.label is None
    assert reason in found.reason


def with_peaks(*peaks):
    x, y = pattern(background=400)
    for angle, width, height in peaks:
        y = y + height * np.exp2(-4 * ((x - angle) / width) ** 2)
    return x, y


def test_crystals_in_a_glass_are_not_a_single_phase():
    x, y = with_peaks((44.5, 0.3, 3000), (51.85, 0.3, 1500), (76.4, 0.4, 900), (44, 7, 900))
    assert "halo" in suggest(x, y, ANODES["Cu"], NICKEL).reason


def test_fcc_without_its_200_line_is_not_taken_for_hcp():
    """FCC 111, 220, 311 and 222 are also HCP 002, 110, 112 and 004."""
    angles = 2 * np.degrees(np.arcsin(1.5406 * np.sqrt([3, 8, 11, 12]) / 2 / 3.524))
    found = suggest(*with_peaks(*((at, 0.5, 3000) for at in angles)), ANODES["Cu"], NICKEL)
    assert found.label == "FCC"
    assert "It lacks 1 line" in found.reason


def test_two_readings_that_fit_alike_give_no_suggestion():
    x, y = with_peaks(*((at, 1, 3000) for at in (45.3, 66, 75.8, 84.1, 92.4)))
    found = suggest(x, y, ANODES["Cu"], {"Co": 100})
    assert found.label is None
    assert "fit about equally well" in found.reason


def test_a_noisy_pattern_is_not_called_a_single_phase():
    x, y = with_peaks((44.5, 0.3, 110), (51.85, 0.3, 90), (76.4, 0.4, 80))
    found = suggest(x, y, ANODES["Cu"], NICKEL)
    assert (found.label, found.reason) == (
        None,
        "FCC fits, but the noise could hide a second phase.",
    )


def test_the_ripples_of_a_smoothed_pattern_are_no_peaks():
    x, y = pattern(("FCC", 1, 3.524))
    smoothed = np.convolve(y, np.ones(7) / 7, "valid")
    assert suggest(x[3:-3], smoothed, ANODES["Cu"], NICKEL).label == "FCC"
