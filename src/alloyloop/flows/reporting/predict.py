"""What the campaign's models expect of any alloy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alloyloop.adapters.tables.rows import named_treatments
from alloyloop.domain.alloys.composition import Candidate
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import MIN_KNOWN, expectations, reproducibly
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.workspace import Workspace


@reproducibly()
def predict(
    workspace: Workspace, formulas: Sequence[str], settings: Mapping[str, str]
) -> list[dict[str, Any]]:
    """One answer for each alloy, under each treatment that `settings` leaves open."""
    problem, ledger = workspace.current_problem()
    spec, data = problem.spec, TrainingData.of(problem.spec, ledger)
    treatments = named_treatments(spec, settings)
    asked = []
    for written in formulas:
        composition = parse_formula(written)
        with at(f'"{written}"'):
            spec.space.check_elements(composition)
        asked += [(written, Candidate(composition, one)) for one in treatments]
    if data.known < MIN_KNOWN:
        raise Refusal(
            f"Predictions need {MIN_KNOWN} measured samples, and there are {data.known}. "
            "`alloyloop phase predict` needs none."
        )
    answers = _answers(problem, data, Candidates.of(spec, [one for _, one in asked]))
    return [
        {"formula": written, "composition": one.composition, "treatment": one.treatment}
        | {"simulated": spec.simulated, "probability": None}
        | answer
        for (written, one), answer in zip(asked, answers, strict=True)
    ]


def _answers(problem: Problem, data: TrainingData, alloys: Candidates) -> list[dict[str, Any]]:
    """A model that leans on an estimate would be too sure of an alloy that has none."""
    answers = expectations(FittedModels(problem, data), alloys)
    unaided = FittedModels(problem, data, estimates=False)
    for name, one in problem.spec.measured.items():
        if one.estimate and isinstance(problem.space, Pool) and data.readings[name].counts.any():
            rows = np.flatnonzero(np.isnan(problem.space.column(one.estimate, alloys)))
            plain = expectations(unaided, alloys.take(rows)) if len(rows) else []
            for row, answer in zip(rows, plain, strict=True):
                answers[row]["predictions"][name] = answer["predictions"][name]
    return answers
