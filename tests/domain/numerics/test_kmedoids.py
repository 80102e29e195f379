from itertools import combinations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from alloyloop.domain.numerics.kmedoids import kmedoids

RNG = np.random.default_rng


def total_distance(points, medoids):
    return cdist(points, points[medoids]).min(axis=1).sum()


@pytest.mark.parametrize("seed", range(4))
def test_no_single_swap_improves_the_refined_medoids(seed):
    points = RNG(seed).random((40, 3))
    medoids = kmedoids(points, 4, RNG(seed), swaps=True)
    swaps = [[*kept, new] for kept in combinations(medoids, 3) for new in range(40)]
    assert total_distance(points, medoids) <= min(total_distance(points, s) for s in swaps) + 1e-9


def test_a_cluster_that_is_already_covered_gets_no_medoid():
    points = np.repeat([0.0, 10, 20], 30)[:, None] + RNG(0).normal(size=(90, 1))
    assert sorted(kmedoids(points, 2, RNG(1), fixed=np.array([[10.0]])) // 30) == [0, 2]


def test_identical_points_still_give_distinct_medoids():
    assert len(set(kmedoids(np.zeros((9, 2)), 5, RNG(0), swaps=True))) == 5
