"""What the campaign's models expect of any alloy."""

from collections.abc import Mapping, Sequence
from typing import Any

from alloyloop.domain.composition import Candidate
from alloyloop.domain.errors import Refusal
from alloyloop.domain.evidence import Evidence
from alloyloop.domain.optimizer.beliefs import Beliefs
from alloyloop.domain.proposal import FEWEST_KNOWN, expectations, reproducibly
from alloyloop.domain.results.rows import named_treatments
from alloyloop.domain.space.candidates import Candidates
from alloyloop.flows.workspace import Workspace


@reproducibly()
def predict(
    workspace: Workspace, formulas: Sequence[str], settings: Mapping[str, str]
) -> list[dict[str, Any]]:
    """One answer for each alloy, under each treatment that `settings` leaves open."""
    plan, ledger = workspace.current_plan()
    spec, evidence = plan.spec, Evidence.of(plan.spec, ledger)
    treatments = named_treatments(spec, settings)
    asked = [(f, Candidate(spec.space.alloy(f), one)) for f in formulas for one in treatments]
    if evidence.known < FEWEST_KNOWN:
        raise Refusal(
            f"Predictions need {FEWEST_KNOWN} measured samples, and there are {evidence.known}. "
            "`alloyloop phase predict` needs none."
        )
    answers = expectations(Beliefs(plan, evidence), Candidates.of(spec, [one for _, one in asked]))
    return [
        {"formula": written, "composition": one.composition, "treatment": one.treatment}
        | {"simulated": spec.simulated, "probability": None}
        | answer
        for (written, one), answer in zip(asked, answers, strict=True)
    ]
