import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from alloyloop.domain.numerics.forest import LEAF, Forest


def test_a_forest_predicts_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    inputs, asked = rng.normal(size=(200, 4)), rng.normal(size=(9000, 4))
    fitted = ExtraTreesRegressor(7, random_state=0).fit(inputs, np.sin(inputs).sum(axis=1))
    forest = Forest.of([tree.tree_ for tree in fitted.estimators_])
    assert forest.predict(asked) == pytest.approx(fitted.predict(asked), abs=1e-5)


@pytest.mark.parametrize("features", [[0, 0, LEAF], [LEAF, LEAF, LEAF, 0]])
def test_nodes_that_form_no_trees_are_refused(features):
    with pytest.raises(ValueError, match="do not form trees"):
        Forest(np.array(features), np.zeros(len(features))).predict(np.zeros((1, 1)))
