"""What a campaign has learnt. Nothing is recorded."""

from dataclasses import dataclass

from alloyloop.adapters.spec_file import read_named_files
from alloyloop.advice import shell_word
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.robustness import with_scatter
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.states import CampaignState
from alloyloop.domain.views.insight_fields import Insights
from alloyloop.domain.views.insights import insights
from alloyloop.domain.views.outlook import worthwhile
from alloyloop.domain.views.status_fields import Status
from alloyloop.flows.reporting.status import status_of
from alloyloop.flows.workspace import Workspace


@dataclass(frozen=True)
class Findings:
    ledger: Ledger
    models: FittedModels
    status: Status
    insights: Insights


def current_models(workspace: Workspace) -> tuple[FittedModels, Ledger, str]:
    """The models of the record as it stands, its ledger, and why the spec is refused, if it is."""
    spec, ledger, spec_fault = workspace.view()
    files = None if spec_fault else read_named_files(spec, workspace.folder)
    problem = workspace.problem(ledger.specs[-1], files)
    # An edit of the spec or the pool may need values that no tick has recorded yet.
    if spec.pool_columns and (unrecorded := problem.pool_values(ledger.records.values())):
        ledger = ledger.copy()
        ledger.add(unrecorded)
    return FittedModels(problem, TrainingData.of(spec, ledger)), ledger, spec_fault


@reproducibly()
def findings(workspace: Workspace) -> Findings:
    models, ledger, spec_fault = current_models(workspace)
    models, status = with_scatter(models), status_of(workspace, models.spec, ledger, spec_fault)
    found = insights(models, ledger, status)
    untested = status["promising"] and not status["best"]
    loose_ends = status["problems"] or status["unread"] or untested
    if status["state"] == CampaignState.FINISHED and not loose_ends:
        found["next"] = _after_the_end(shell_word(workspace.shown), found)
    return Findings(ledger, models, status, found)


def _after_the_end(folder: str, found: Insights) -> str:
    steps = [
        f'alloyloop remake {folder} {one["sample_id"]} --reason "confirm the leader"'
        for one in found["leaders"]
        if one["noisy"] and one["sample_id"] == found["take"]
    ]
    if found["prospect"] and worthwhile(found["prospect"]):
        steps.append(
            f"to go on, raise the budget or goal in campaign.toml, then: alloyloop step {folder}"
        )
    return "; or, ".join(steps) or f"keep the record: alloyloop backup {folder}"
