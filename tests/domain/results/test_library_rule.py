"""When the analyses of one sample are a library. All analyses here are invented."""

import numpy as np
import pytest

from alloyloop.domain.record.points import axis_of, position_in, sites_of
from alloyloop.domain.results.libraries import SpotAnalysis, is_library


def binary(amounts, results=False, spacing=0.0, element="Zr", deviation=0.0):
    return [
        SpotAnalysis(
            {element: x, "Fe": 100 - x},
            dict.fromkeys([element, "Fe"], deviation),
            {"hardness": 5.0 + n} if results else {},
            [spacing * n] if spacing else (),
        )
        for n, x in enumerate(amounts)
    ]


@pytest.mark.parametrize("count", [2, 3, 5, 10, 40, 300])
def test_analysis_scatter_on_one_alloy_makes_no_library(count):
    rng = np.random.default_rng(count)
    buttons = (binary(rng.normal(25, 0.9, count), True, 1.0) for _ in range(40))
    assert not any(map(is_library, buttons))


@pytest.mark.parametrize("count", [2, 3, 5, 10])
def test_chance_in_one_of_five_elements_seldom_makes_a_library(count):
    errors = np.random.default_rng(count).normal(0, 1.5, (100, count, 5))
    buttons = (
        [
            SpotAnalysis(
                dict(zip(["Al", "Co", "Cr", "Fe", "Ni"], x, strict=True)), results={"hv": n}
            )
            for n, x in enumerate(spots)
        ]
        for spots in 20 + errors
    )
    assert sum(map(is_library, buttons)) <= 2


def test_a_few_layers_in_small_steps_are_a_library():
    assert is_library(binary([20, 22, 24, 26, 28], results=True, spacing=5.0))
    assert not is_library(binary([24, 20, 28, 22, 26], results=True, spacing=5.0))


def test_a_spot_on_a_precipitate_makes_no_library():
    assert not is_library(binary([20.3, 19.6, 55, 20.1, 20.8], results=True))


def test_dendrites_are_a_library_only_with_results_of_their_own():
    noise = np.random.default_rng(0).normal(0, 0.7, 20)
    amounts = np.repeat([15, 27], 10) + noise
    assert not is_library(binary(amounts, spacing=1.0))
    assert is_library(binary(amounts, results=True))


def test_a_value_that_every_row_repeats_is_not_a_spots_own():
    spots = [SpotAnalysis({"Zr": x, "Fe": 100 - x}, results={"hv": 400}) for x in (15, 27, 16, 28)]
    assert not is_library(spots)


def test_a_gradient_is_a_library_although_neighbours_agree():
    amounts = np.linspace(20, 25, 30)
    assert is_library(binary(amounts, spacing=2.0))
    assert not is_library(binary(np.random.default_rng(0).permutation(amounts), spacing=2.0))


def test_a_scan_across_a_dendrite_is_no_library():
    assert not is_library(binary(np.linspace(15, 27, 40), spacing=0.002))


def test_minor_elements_scatter_less_and_light_ones_more():
    assert is_library(binary(np.linspace(0.1, 0.9, 12), True, 5.0, "Sc"))
    assert not is_library(binary([0.4, 0.55, 0.45, 0.6, 0.5], True, 5.0, "Sc"))
    assert not is_library(binary([6, 12, 7, 13, 9], True, 5.0, "C"))


def test_reported_deviations_count():
    assert is_library(binary([20, 28, 21, 29], results=True))
    assert not is_library(binary([20, 28, 21, 29], results=True, deviation=4))
    slight = np.linspace(20, 21.5, 20)
    assert not is_library(binary(slight, spacing=2.0))
    assert is_library(binary(slight, spacing=2.0, deviation=0.05))


@pytest.mark.parametrize(
    ("header", "axis"),
    [
        *[(header, "x") for header in ("x", "x_mm", "Stage X (µm)", "X position [mm]", "pos_x")],
        ("y_mm", "y"),
        ("Distance from substrate (mm)", "distance"),
        ("Position (mm)", "distance"),
        ("Build height (mm)", "height"),
        ("Point No.", "point"),
        ("point_id", "point"),
        *[(header, "") for header in ("point_of", "depth (nm)", "R (ohm)", "indent", "load")],
    ],
)
def test_headers_of_positions_are_recognised(header, axis):
    assert axis_of(header) == axis


def test_a_position_is_the_same_in_another_unit():
    in_mm = position_in({"x_mm": "4,5", "y_mm": "−0.9 cm", "operator": "ada"})
    assert sites_of(in_mm) == sites_of(position_in({"Y (µm)": "-9000", "X (µm)": "4500"}))
