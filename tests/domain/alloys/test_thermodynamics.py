import tomllib
from importlib.resources import files
from itertools import product

import numpy as np
import pytest
from scipy.optimize import linprog

from alloyloop.domain.alloys.descriptors import describe_formulas, quantity
from alloyloop.domain.alloys.energies import _energy_table, energies_of
from alloyloop.domain.alloys.thermodynamics import Solutions, stability

SYSTEMS = [("Al", "Cr", "Ni"), ("Cu", "Fe", "V"), ("Nb", "Ti", "Zr"), ("Al", "Mg", "Si")]


def height_above_hull(x, energies, temperature):
    """By a linear programme over every compound and a grid of every solution."""
    grid = np.array([(a, b, 40 - a - b) for a, b in product(range(41), repeat=2) if a + b <= 40])
    grid = np.vstack([x, grid / 40])
    solutions = Solutions(energies, np.full(len(grid), temperature)).energies(grid.T).min(axis=0)
    compounds = energies.compounds / energies.compounds.sum(axis=1, keepdims=True)
    costs = np.append(solutions, energies.formation)
    return solutions[0] - linprog(costs, A_eq=np.vstack([grid, compounds]).T, b_eq=x).fun


@pytest.mark.parametrize("elements", SYSTEMS)
def test_the_gain_is_most_of_the_height_above_the_hull_and_never_more(elements):
    energies, x = energies_of(elements), np.random.default_rng(0).dirichlet([1, 1, 1], 25)
    found = stability(x, energies)
    gains = np.maximum(found.compound.gain, found.demixing.gain)
    heights = np.array(
        [height_above_hull(one, energies, t) for one, t in zip(x, found.temperature, strict=True)]
    )
    assert (gains <= heights + 0.002).all()
    assert (gains >= 0.4 * heights - 0.003).all() and gains.sum() >= 0.65 * heights.sum() - 0.01


def test_chemical_potentials_are_the_slopes_of_the_free_energy():
    energies, x = energies_of(("Cr", "Fe", "Ti")), np.array([[0.2], [0.5], [0.3]])
    solutions = Solutions(energies, np.array([1000.0]))
    for lattice in range(3):
        mu = solutions.potentials(x, np.array([lattice]))[:, 0]
        for element, more in enumerate(1e-6 * np.eye(3)):
            after = 1.000001 * solutions.energies((x + more[:, None]) / 1.000001)
            slope = (after - solutions.energies(x))[lattice, 0] / 1e-6
            assert mu[element] == pytest.approx(slope, abs=1e-4)


def test_the_energy_file_is_read_as_toml_reads_it_and_credits_each_section():
    text = (files("alloyloop") / "knowledge/energies/energy_table.toml").read_text("utf-8")
    sections = tomllib.loads(text)
    assert all(section["source"] and section["licence"] for section in sections.values())
    assert _energy_table()._asdict() == {
        name: dict(row.split(":") for row in section["rows"].splitlines())
        for name, section in sections.items()
    }


def test_an_absent_element_changes_nothing():
    few = stability(np.array([[0.3, 0.7]]), energies_of(("Al", "Ni")))
    more = stability(np.array([[0.3, 0, 0.7, 0]]), energies_of(("Al", "B", "Ni", "Zr")))
    assert more.compound.gain == pytest.approx(few.compound.gain)
    assert more.demixing.gain == pytest.approx(few.demixing.gain, abs=1e-6)


def test_the_rare_earths_have_their_metallic_sizes():
    assert describe_formulas(["GdTbDyTmLu"])[0, 2] == pytest.approx(1.4, abs=0.1)
    assert quantity("density", np.ones((1, 1)), ["Tm"])[0] == pytest.approx(9.32, abs=0.01)
