"""`qualify`: the aim and its window, the data sheet, and the order of the confirmation heats."""

from functools import partial
from pathlib import Path

from alloyloop.adapters.figures.page import write_page
from alloyloop.adapters.output_names import check_output_file
from alloyloop.advice import shell_word
from alloyloop.domain.errors import Refusal
from alloyloop.domain.models.heats import PASS_RATE
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.qualification.fields import Qualification
from alloyloop.domain.qualification.statement import qualification
from alloyloop.domain.qualification.tables import data_sheet_tables
from alloyloop.domain.record.repeat_orders import awaited_confirmations, confirmations_ordered
from alloyloop.domain.text import listed
from alloyloop.flows import decisions
from alloyloop.flows.reporting.insights import current_models
from alloyloop.flows.workspace import Workspace


@reproducibly()
def qualify(
    workspace: Workspace,
    sample: str | None,
    pass_rate: float,
    output: str | Path | None,
    reason: str | None,
) -> Qualification:
    """Qualifies the best aim, or a sample's alloy. With a `reason`, the heats are ordered."""
    if output:
        check_output_file(target := workspace.output(output), "A data sheet", ".html", ".htm")
    if reason is not None:
        decisions.required(reason)
    models, ledger, spec_fault = current_models(workspace)
    if spec_fault:
        raise Refusal(spec_fault)
    record = ledger.require(sample) if sample else None
    found, trials = qualification(models, ledger, pass_rate, record)
    folder = shell_word(workspace.shown)
    rate = f" --pass-rate {pass_rate:g}" if pass_rate != PASS_RATE else ""
    if reason is not None:
        if not trials:
            raise Refusal(f"{found['verdict']} So no heat was ordered.")
        message = decisions.order(workspace, reason, partial(confirmations_ordered, heats=trials))
        found["ordered"] = message
        aim = f" {message.sample_id}" if trials[0][1] == "the aim" else ""
        found["next"] = (
            f"alloyloop step {folder}, and once the results are in: "
            f"alloyloop qualify {folder}{aim}{rate}"
        )
    elif awaited := awaited_confirmations(models.spec, ledger):
        found["next"] = f"make {listed(awaited)}, the confirmation heats that are awaited"
    elif trials:
        named = f" {shell_word(sample)}" if sample else ""
        found["next"] = f'alloyloop qualify {folder}{named}{rate} --order --reason "..."'
    else:
        found["next"] = f"alloyloop step {folder}"
    if output:
        title, tables = f"{found['name']}: data sheet", data_sheet_tables(found)
        write_page(
            target, "data_sheet.html", title=title, found=found, tables=tables, ledger=ledger
        )
    return found
