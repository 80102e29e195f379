import numpy as np
import pytest
from lab_bench import csv_of

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.flows.workspace import Workspace


@pytest.fixture
def fitted(make):
    """fitted(alloys, measure) gives the models and untried alloys of an Al-Co-Ni campaign.

    `alloys` are (Al, Co) in at%, and `measure(al, co)` gives the results for each.
    """

    def fit(alloys, measure, **options):
        bench = make(**options)
        rows = [{"Al": al, "Co": co, "Ni": 100 - al - co} | measure(al, co) for al, co in alloys]
        bench.load(csv_of(rows))
        workspace = Workspace(bench.folder)
        problem, _ = workspace.current_problem()
        data = TrainingData.of(problem.spec, workspace.ledger())
        models = FittedModels(problem, data)
        return models, models.untried(problem.space.candidates(np.random.default_rng(0)))

    return fit
