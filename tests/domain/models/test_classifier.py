import numpy as np
import pytest

from alloyloop.domain.models.phase.boundaries import BOUNDARIES, ConvexField
from alloyloop.domain.models.phase.classifier import Classifier
from alloyloop.domain.numerics.scores import auc, log_loss
from alloyloop.domain.space.candidates import Candidates

FRACTIONS = np.random.default_rng(0).dirichlet(np.full(5, 1.5), 400)
SPACE = Candidates(("Al", "Co", "Cr", "Fe", "Ni"), (), FRACTIONS, np.zeros((400, 0)))
LOW_AL = 1.0 * (FRACTIONS[:, 0] < 0.18)


def trained(truth, count, prior=None):
    return Classifier(SPACE, SPACE.take(slice(count)), truth[:count], prior)


def prior_for(column, below):
    return lambda alloys: np.where(alloys.fractions[:, column] < below, 0.9, 0.1)


def test_without_labels_it_is_the_prior_but_never_zero():
    classifier = trained(LOW_AL, 0, lambda alloys: 1.0 * (alloys.fractions[:, 0] < 0.18))
    assert (classifier.probability(SPACE) == np.where(LOW_AL, 1, 1e-4)).all()
    assert classifier.summary() == {"labels": 0}


def test_a_limit_on_one_element_is_learnt_from_thirty_labels():
    classifier = trained(LOW_AL, 30)
    assert np.mean((classifier.probability(SPACE) > 0.5) == LOW_AL) > 0.9
    assert classifier.summary()["labels"] == 30


def test_a_band_that_no_line_bounds_is_learnt():
    band = 1.0 * (np.abs(FRACTIONS[:, 1] - FRACTIONS[:, 3]) < 0.12)
    assert auc(trained(band, 150).probability(SPACE)[150:], band[150:]) > 0.95


def test_a_closed_field_is_learnt_sooner_for_being_thought_convex(monkeypatch):
    fields = [((FRACTIONS - centre) ** 2).sum(axis=1) for centre in (FRACTIONS[-8:] + 0.4) / 3]
    fields = [1.0 * (squares < np.quantile(squares, 0.35)) for squares in fields]

    def loss():
        return np.mean([log_loss(trained(one, 30).probability(SPACE), one) for one in fields])

    with_the_field = loss()
    others = [one for one in BOUNDARIES if not isinstance(one, ConvexField)]
    monkeypatch.setattr("alloyloop.domain.models.phase.classifier.BOUNDARIES", others)
    assert with_the_field < 0.8 * loss()


def test_a_right_prior_helps_while_labels_are_few():
    with_prior, without = (
        log_loss(trained(LOW_AL, 4, prior).probability(SPACE), LOW_AL)
        for prior in (prior_for(0, 0.18), None)
    )
    assert with_prior < 0.5 * without


def test_labels_overrule_a_wrong_prior():
    probability = trained(1 - LOW_AL, 60, prior_for(0, 0.18)).probability(SPACE)
    assert auc(probability[60:], 1 - LOW_AL[60:]) > 0.95


@pytest.mark.parametrize("label", [0.0, 1.0])
def test_labels_of_one_class_move_every_probability_their_way(label):
    probability = trained(np.full(400, label), 12).probability(SPACE)
    assert (np.abs(probability - label) < 0.5).all() and (probability != label).all()
