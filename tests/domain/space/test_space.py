from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_bench import spec

from alloyloop import Refusal
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.space.grid import GridSpace

RNG = np.random.default_rng


def grid(elements, rest):
    return GridSpace(spec(space=f"elements = {list(elements)}\n{rest}"))


def test_the_six_element_grid_has_every_point():
    found = grid(["Al", "V", "Cr", "Fe", "Co", "Ni"], "min_elements = 1").candidates(RNG(0))
    assert len(found) == len(found.distinct()) == 53_130


@given(
    st.integers(0, 50),
    st.integers(0, 60).filter(lambda width: width != 1),
    st.integers(2, 4),
    st.integers(-20, 120),
)
def test_the_grid_equals_brute_force(low, width, most, cap):
    wanted = {
        point
        for point in product(range(0, 101, 10), repeat=4)
        if sum(point) == 100
        and low <= point[0] <= min(low + width, 100)
        and 2 <= np.count_nonzero(point) <= most
        and point[1] + 2 * point[2] - point[3] / 2 <= cap
    }
    rules = (
        f"step = 10\nmax_elements = {most}\nbounds = {{ Al = [{low}, {min(low + width, 100)}] }}"
    )
    try:
        space = grid(
            ["Al", "Co", "Cr", "Ni"], f'{rules}\nconstraints = ["Co + 2*Cr - Ni/2 <= {cap}"]'
        )
        found = {tuple(row) for row in np.rint(space.candidates(RNG(0)).fractions * 100).tolist()}
    except Refusal as refusal:
        assert "empty" in str(refusal)
        found = set()
    assert found == wanted


@pytest.mark.parametrize(("count", "most"), [(12, 12), (50, 5)])
def test_a_space_too_large_to_list_keeps_every_rule(count, most):
    elements = sorted(
        ["Al", "Co", "Ni", *[s for s in SYMBOLS[::-1] if s not in "Al Co Ni"]][:count]
    )
    rules = f"step = 1\nmin_elements = 4\nmax_elements = {most}\nbounds = {{ Al = [3, 9] }}"
    space = grid(elements, f'{rules}\nconstraints = ["Co = Ni", "Co + Ni >= 70"]')
    drawn = space.candidates(RNG(0))
    found = drawn.join(space.neighbours(drawn.take(slice(20)), RNG(1)))
    percent = np.rint(100 * found.fractions)
    al, co, ni = (percent[:, elements.index(name)] for name in ("Al", "Co", "Ni"))
    assert not space.listable and len(drawn) > 500 and len(found) > len(drawn)
    assert np.allclose(percent, 100 * found.fractions) and (percent.sum(axis=1) == 100).all()
    assert ((al >= 3) & (al <= 9) & (co == ni) & (co >= 35)).all()
    assert set(np.count_nonzero(percent, axis=1)) <= set(range(4, most + 1))


@pytest.mark.parametrize(
    ("count", "rules", "cause"),
    [
        (3, "bounds = { Li = [1, 4] }", "no multiple of the step"),
        (3, "bounds = { Li = [60, 90], Be = [50, 90] }", "lower bounds add up to 110"),
        (3, 'constraints = ["Li >= 60", "Be >= 60"]', '"Li >= 60" together with "Be >= 60"'),
        (12, 'step = 1\nconstraints = ["Li + Be > 100"]', '"Li \\+ Be > 100"'),
    ],
)
def test_an_empty_space_names_its_cause(count, rules, cause):
    with pytest.raises(Refusal, match=cause):
        grid(SYMBOLS[1 : count + 1], rules)


def test_a_fine_grid_that_constraints_make_small_is_listed():
    elements = ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Ni", "V"]
    rules = 'step = 1\nconstraints = ["Co = Cr = Fe = Mn = Ni", "Cu + V <= 1"]'
    space = grid(elements, rules)
    # Up to 19 at% of the five, with Cu, V or neither; the five alone; but not pure Al.
    assert space.listable and len(space.candidates(RNG(0))) == 20 * 3 + 1 - 1


def test_elements_tied_in_a_ratio_are_sampled_widely_and_searched():
    elements = ["Al", "Co", "Cr", "Cu", "Fe", "Mn", "Mo", "Nb", "Ni", "Ti", "V", "W"]
    space = grid(elements, 'step = 1\nconstraints = ["Co = Cr = Fe = Ni", "Al = 2*Ti"]')
    drawn = space.candidates(RNG(0))
    centre = drawn.take(drawn.fractions[:, 1] == 0.15).take([0])
    near = space.neighbours(centre, RNG(0))
    percent = np.rint(100 * drawn.join(near).fractions)
    assert (percent[:, [2, 4, 8]] == percent[:, [1]]).all() and percent.min() == 0
    assert (percent[:, 0] == 2 * percent[:, 9]).all() and (percent.sum(axis=1) == 100).all()
    assert set(np.rint(100 * drawn.fractions[:, 1])) >= set(range(25))
    assert set(np.rint(100 * near.fractions[:, 1])) >= {14, 15, 16}


def test_bounds_written_as_fractions_are_refused():
    with pytest.raises(Refusal, match=r"bounds of Al end at 0\.25 at%"):
        grid(["Al", "Co", "Ni"], "bounds = { Al = [0, 0.25] }")
