import numpy as np
import pytest
from birdshot import midway, plain_nominee
from lab_bench import spec
from pools import Benchmark

from alloyloop.domain.numerics.projection import polygon
from alloyloop.domain.optimizer import birdshot
from alloyloop.domain.optimizer.seeding import STRATEGIES
from alloyloop.domain.optimizer.seeding.medoid_seeds import subsystem_ranks
from alloyloop.domain.optimizer.seeding.metrics import output_spread
from alloyloop.domain.optimizer.seeding.request import SeedRequest
from alloyloop.domain.space.grid import CompositionGrid
from alloyloop.domain.spec.search import Seeding

RNG = np.random.default_rng
SPACE = CompositionGrid(spec(space='elements = ["Al", "Co", "Cr", "Ni"]\nstep = 10')).candidates(
    RNG(0)
)
NOTHING = SPACE.take([])


def seed(
    name, size=8, taken=NOTHING, feature=lambda _, alloys: alloys.fractions[:, 0], chance=None, n=0
):
    request = SeedRequest(SPACE, taken, size, Seeding(features={"x": 5.0}), feature, chance)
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


def ensemble_problem():
    x = SPACE.fractions
    values = np.column_stack([np.sin(5 * x[:, 0]) + x[:, 1], 3 * x[:, 2] * x[:, 3] - x[:, 0]])
    benchmark = Benchmark("toy", SPACE.elements, x, values, 8)
    return benchmark, *midway(benchmark, 2)


def test_the_batched_ensemble_nominates_what_a_plain_loop_does():
    benchmark, models, untried = ensemble_problem()
    lengths = birdshot.latin_hypercube(60, 4, RNG(0))
    assert (np.arange(60) == np.sort((lengths - 0.05) // (0.9 / 60), axis=0).T).all()
    known = (models.evidence.made.fractions, models.evidence.ranking.values)
    plain = [plain_nominee(*known, untried.fractions, one, benchmark.reference) for one in lengths]
    assert [s.argmax() for s in birdshot.member_scores(models, untried, lengths)] == plain


def test_too_few_nominees_are_topped_up(monkeypatch):
    monkeypatch.setattr(birdshot, "MEMBERS", 3)
    choice = birdshot.birdshot_batch(*ensemble_problem()[1:], 10, RNG(0))
    assert len(choice.picks.distinct()) == 10 and choice.acquisition.sum() == pytest.approx(1)
