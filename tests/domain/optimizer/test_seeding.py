import numpy as np
import pytest
from lab_bench import spec

from alloyloop.domain.models.fitted import PriorRanking
from alloyloop.domain.numerics.projection import polygon
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.seeding.medoid_seeds import subsystem_ranks
from alloyloop.domain.optimizer.seeding.metrics import output_spread
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.search import Seeding

RNG = np.random.default_rng
GRID = GridSpace(spec(space='elements = ["Al", "Co", "Cr", "Ni"]\nstep = 10'))
SPACE = GRID.candidates(RNG(0))
NOTHING = SPACE.take([])


def seed(
    name, size=8, taken=NOTHING, feature=lambda _, alloys: alloys.fractions[:, 0], chance=None, n=0
):
    request = SeedRequest(GRID, SPACE, taken, size, Seeding(features={"x": 5.0}), feature, chance)
    return STRATEGIES[name](request, RNG(n))


@pytest.mark.parametrize("name", STRATEGIES)
@pytest.mark.parametrize("size", [1, 8, len(SPACE)])
def test_a_seed_is_distinct_and_repeatable(name, size):
    assert len(set(seed(name, size))) == size and (seed(name, size) == seed(name, size)).all()


def test_subsystems_are_ranked_by_population_and_stratify_the_seed():
    rows = np.array([[1, 1, 0], [1, 1, 1], [1, 1, 1], [0, 1, 1], [1, 1, 1], [0, 1, 1]])
    assert subsystem_ranks(rows).tolist() == [3, 1, 1, 2, 1, 2]
    ranks = subsystem_ranks(SPACE.fractions)
    covered = [
        np.mean([len({*ranks[seed(s, n=n)]}) for n in range(8)]) for s in ("subsystem", "random")
    ]
    assert covered[0] > covered[1] + 1


def test_a_weighted_feature_is_spanned_and_a_constant_one_changes_nothing():
    assert len(set(SPACE.fractions[seed("features", 6), 0])) >= 5
    constant = seed("features", feature=lambda _, alloys: np.full(len(alloys), 0.1))
    assert (constant == seed("composition")).all()


@pytest.mark.parametrize("name", ["auto", "composition"])
def test_a_seed_avoids_what_is_known_and_what_is_unlikely(name):
    rich = SPACE.fractions[:, 3] >= 0.3
    assert rich[seed(name, taken=SPACE.take(~rich))].all()
    assert rich[seed(name, chance=np.where(rich, 0.9, 0.002))].all()


def test_spread_of_a_square():
    points = np.array([[0, 0], [1, 0], [0, 1], [1, 1], [0.2, 0], [0, 0.2], [np.nan, 1]])
    assert output_spread(points, np.array([0, 1, 2, 3, 6])) == pytest.approx(
        {"bounding_box": 1, "centroid_distance": 0.5**0.5, "hull": 1, "cluster_hull": 0.02 / 4}
    )


@pytest.mark.parametrize("corners", [2, 3, 7])
def test_the_map_puts_pure_elements_on_the_rim_and_the_even_alloy_in_the_middle(corners):
    assert np.linalg.norm(polygon(corners), axis=1) == pytest.approx(1)
    assert polygon(corners).mean(axis=0) == pytest.approx(0)


def test_the_default_seed_is_representative_and_has_no_nearly_pure_metal():
    for n in range(5):
        chosen = SPACE.fractions[seed("auto", n=n)]
        assert chosen.max() <= 0.7 and (np.count_nonzero(chosen, axis=1) >= 3).sum() >= 6
        assert chosen.mean(axis=0) == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize(("correlation", "fewest", "most"), [(0.9, 3, 7), (0.05, 0, 1)])
def test_an_estimate_shapes_the_seed_as_far_as_it_is_believed(correlation, fewest, most):
    def prior_rankings(alloys):
        return [PriorRanking((alloys.fractions[:, 1] - 0.25) / 0.22, correlation)]

    request = SeedRequest(GRID, SPACE, NOTHING, 8, Seeding(), None, prior_rankings=prior_rankings)
    cobalt = SPACE.fractions[STRATEGIES["auto"](request, RNG(0)), 1]
    assert fewest <= (cobalt >= 0.7).sum() <= most and cobalt.min() <= 0.2


def test_only_an_estimate_leads_the_seed_and_only_where_it_may():
    def picks(correlation, estimates_may_lead):
        def prior_rankings(alloys):
            return [PriorRanking((alloys.fractions[:, 1] - 0.25) / 0.22, correlation)]

        request = SeedRequest(
            GRID,
            SPACE,
            NOTHING,
            8,
            Seeding(),
            None,
            prior_rankings=prior_rankings,
            estimates_may_lead=estimates_may_lead,
        )
        return SPACE.fractions[STRATEGIES["auto"](request, RNG(0)), 1]

    assert (picks(0.9, True) >= 0.7).sum() == 7 > (picks(0.9, False) >= 0.7).sum()
    computed = 1.0
    assert (picks(computed, True) == picks(computed, False)).all()
