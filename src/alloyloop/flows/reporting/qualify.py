"""`qualify`: the aim and its window, the data sheet, and the order of the confirmation heats."""

from functools import partial
from pathlib import Path

from alloyloop.adapters.figures.page import write_page
from alloyloop.adapters.output_names import check_output_file
from alloyloop.advice import Command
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
    """Finds a target composition, with tolerances, at which melts meet the limits at `pass_rate`.

    It searches the whole space, or around the alloy of `sample`. With a `reason`, the melts that
    would confirm it are ordered. With an `output`, the data sheet is written.
    """
    if output:
        check_output_file(target := workspace.output(output), "A data sheet", ".html", ".htm")
    if reason is not None:
        decisions.required(reason)
    models, ledger, spec_fault = current_models(workspace)
    if spec_fault:
        raise Refusal(spec_fault)
    record = ledger.require(sample) if sample else None
    result, trials = qualification(models, ledger, pass_rate, record)
    folder = workspace.shown
    step, rate = Command("step", folder), f"{pass_rate:g}" if pass_rate != PASS_RATE else None
    if reason is not None:
        if not trials:
            raise Refusal(f"{result['verdict']} So no heat was ordered.")
        message = decisions.order(workspace, reason, partial(confirmations_ordered, heats=trials))
        result["ordered"] = message
        aim = [message.sample_id] if trials[0][1] == "the aim" else []
        again = Command("qualify", folder, *aim, pass_rate=rate)
        result["next"] = f"{step}, and once the results are in: {again}"
    elif awaited := awaited_confirmations(models.spec, ledger):
        result["next"] = f"make {listed(awaited)}, the confirmation heats that are awaited"
    elif trials:
        named = [sample] if sample else []
        order = Command("qualify", folder, *named, pass_rate=rate, order=True, reason=...)
        result["next"] = str(order)
    else:
        result["next"] = str(step)
    if output:
        title, tables = f"{result['name']}: data sheet", data_sheet_tables(result)
        write_page(
            target, "data_sheet.html", title=title, found=result, tables=tables, ledger=ledger
        )
    return result
