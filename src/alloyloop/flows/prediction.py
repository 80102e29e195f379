"""What the campaign's models expect of any alloy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from alloyloop.domain.composition import Candidate
from alloyloop.domain.errors import Refusal, at
from alloyloop.domain.evidence import Evidence
from alloyloop.domain.formulas import parse_formula
from alloyloop.domain.optimizer.beliefs import Beliefs
from alloyloop.domain.plan import Plan
from alloyloop.domain.proposal import FEWEST_KNOWN, expectations, reproducibly
from alloyloop.domain.results.rows import named_treatments
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.pool import Pool
from alloyloop.flows.workspace import Workspace


@reproducibly()
def predict(
    workspace: Workspace, formulas: Sequence[str], settings: Mapping[str, str]
) -> list[dict[str, Any]]:
    """One answer for each alloy, under each treatment that `settings` leaves open."""
    plan, ledger = workspace.current_plan()
    spec, evidence = plan.spec, Evidence.of(plan.spec, ledger)
    treatments = named_treatments(spec, settings)
    asked = []
    for written in formulas:
        composition = parse_formula(written)
        with at(f'"{written}"'):
            spec.space.check_elements(composition)
        asked += [(written, Candidate(composition, one)) for one in treatments]
    if evidence.known < FEWEST_KNOWN:
        raise Refusal(
            f"Predictions need {FEWEST_KNOWN} measured samples, and there are {evidence.known}. "
            "`alloyloop phase predict` needs none."
        )
    answers = _answers(plan, evidence, Candidates.of(spec, [one for _, one in asked]))
    return [
        {"formula": written, "composition": one.composition, "treatment": one.treatment}
        | {"simulated": spec.simulated, "probability": None}
        | answer
        for (written, one), answer in zip(asked, answers, strict=True)
    ]


def _answers(plan: Plan, evidence: Evidence, alloys: Candidates) -> list[dict[str, Any]]:
    """A model that leans on an estimate would be too sure of an alloy that has none."""
    answers = expectations(Beliefs(plan, evidence), alloys)
    unaided = Beliefs(plan, evidence, estimates=False)
    for name, one in plan.spec.measured.items():
        if one.estimate and isinstance(plan.space, Pool) and evidence.readings[name].counts.any():
            rows = np.flatnonzero(np.isnan(plan.space.column(one.estimate, alloys)))
            plain = expectations(unaided, alloys.take(rows)) if len(rows) else []
            for row, answer in zip(rows, plain, strict=True):
                answers[row]["predictions"][name] = answer["predictions"][name]
    return answers
