"""Fits the models to the record as it stands, to say what they have learnt. Nothing is recorded."""

from dataclasses import dataclass

from alloyloop.adapters.spec_file import read_named_files
from alloyloop.advice import Command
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
    """A campaign's ledger, with the models, the status and the insights that follow from it."""

    ledger: Ledger
    models: FittedModels
    status: Status
    insights: Insights


def current_models(workspace: Workspace) -> tuple[FittedModels, Ledger, str]:
    """(models fitted to all recorded results, the ledger, why campaign.toml is refused).

    The last is empty if campaign.toml is accepted.
    """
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
    """The present ledger, models, status and insights of a campaign."""
    models, ledger, spec_fault = current_models(workspace)
    models, status = with_scatter(models), status_of(workspace, models.spec, ledger, spec_fault)
    learnt = insights(models, ledger, status)
    untested = status["promising"] and not status["best"]
    needs_attention = status["problems"] or status["unread"] or untested
    if status["state"] == CampaignState.FINISHED and not needs_attention:
        learnt["next"] = _after_the_end(workspace.shown, learnt)
    return Findings(ledger, models, status, learnt)


def _after_the_end(folder: str, learnt: Insights) -> str:
    """The next thing to do for a finished campaign: remake the leader, go on, or back it up."""
    steps = [
        str(Command("remake", folder, leader["sample_id"], reason="confirm the leader"))
        for leader in learnt["leaders"]
        if leader["noisy"] and leader["sample_id"] == learnt["take"]
    ]
    if learnt["prospect"] and worthwhile(learnt["prospect"]):
        step = Command("step", folder)
        steps.append(f"to go on, raise the budget or goal in campaign.toml, then: {step}")
    return "; or, ".join(steps) or f"keep the record: {Command('backup', folder)}"
