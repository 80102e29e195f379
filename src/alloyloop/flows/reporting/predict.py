"""What the campaign's models expect of any alloy."""

from collections.abc import Mapping

import numpy as np

from alloyloop.adapters.tables.asked_alloys import campaign_alloys
from alloyloop.adapters.tables.in_memory import exact_text
from alloyloop.adapters.tables.rows import named_treatments
from alloyloop.domain.alloys.composition import Candidate, Treatment
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.summaries import AlloyPrediction
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import MIN_KNOWN, expectations, reproducibly
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import Cell
from alloyloop.domain.views.prediction_fields import Prediction
from alloyloop.flows.workspace import Workspace


@reproducibly()
def predict(workspace: Workspace, alloys: object, settings: Mapping[str, Cell]) -> list[Prediction]:
    """One answer for each alloy, under each treatment that it and `settings` leave open."""
    problem, ledger = workspace.current_problem()
    spec, data = problem.spec, TrainingData.of(problem.spec, ledger)
    asked = [
        (written, Candidate(alloy.composition, treatment))
        for written, alloy in campaign_alloys(alloys, spec)
        for treatment in _treatments(spec, written, alloy.treatment, settings)
    ]
    if not asked:
        return []
    phase = spec.feasibility and (problem.prior or spec.feasibility.estimate)
    if data.known < MIN_KNOWN and not (problem.literature or problem.earlier or phase):
        raise Refusal(
            f"Predictions need {MIN_KNOWN} measured samples, and there are {data.known}. No "
            "literature model applies, and [optimizer] names no earlier table. "
            "`alloyloop phase predict` needs neither."
        )
    answers = _answers(problem, data, Candidates.of(spec, [one for _, one in asked]))
    return [
        {
            "formula": written,
            "composition": spec.space.amounts(one.composition),
            "unit": spec.space.shown_unit,
            "treatment": one.treatment,
            "simulated": spec.simulated,
            "probability": None,
            "predictions": {},
            **answer,
        }
        for (written, one), answer in zip(asked, answers, strict=True)
    ]


def _treatments(
    spec: Spec, written: str, own: Treatment, settings: Mapping[str, Cell]
) -> list[Treatment]:
    stated = {**own, **settings}.items()
    found = named_treatments(
        spec, {name: exact_text(x, spec.columns.decimal) for name, x in stated}
    )
    for name, level in own.items():
        if found[0].get(name, level) != level:
            raise Refusal(
                f'"{written}": its row gives {name} = {level}, and `treatment` gives '
                f"{found[0][name]}. Leave one of them out."
            )
    return found


def _answers(problem: Problem, data: TrainingData, alloys: Candidates) -> list[AlloyPrediction]:
    """A model that leans on an estimate would be too sure of an alloy that has none."""
    answers = expectations(FittedModels(problem, data), alloys)
    unaided = FittedModels(problem, data, estimates=False)
    for name, one in problem.spec.measured.items():
        if one.estimate_column and data.readings[name].counts.any():
            rows = np.flatnonzero(np.isnan(problem.space.column(one.estimate_column, alloys)))
            plain = expectations(unaided, alloys.take(rows)) if len(rows) else []
            for row, answer in zip(rows, plain, strict=True):
                answers[row]["predictions"][name] = answer["predictions"][name]
    return answers
