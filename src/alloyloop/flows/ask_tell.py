"""The loop for a notebook: samples out as a data frame, and results back in."""

import warnings
from typing import TYPE_CHECKING

from alloyloop.adapters.data_frames import require_pandas
from alloyloop.adapters.tables.in_memory import as_bytes, as_table
from alloyloop.advice import Place
from alloyloop.domain.errors import Refusal
from alloyloop.domain.record.lifecycle import unapproved
from alloyloop.domain.record.melt_orders import as_ordered
from alloyloop.domain.record.orders import unapproved_orders
from alloyloop.domain.record.states import Stage
from alloyloop.domain.text import listed
from alloyloop.domain.views.event_words import missing_in_words
from alloyloop.domain.views.implausible import alerts
from alloyloop.domain.views.message import Message
from alloyloop.domain.views.sheet import batch_sheet
from alloyloop.flows.loop.importing import import_incoming
from alloyloop.flows.loop.intake import IncomingFile
from alloyloop.flows.loop.tick import Tick
from alloyloop.flows.reporting.frames import frame_of
from alloyloop.flows.reporting.status import status_of
from alloyloop.flows.workspace import Workspace
from alloyloop.store.journal import digest

if TYPE_CHECKING:
    from pandas import DataFrame

_RETURNED_AGAIN = (
    "ask() returns a sample until you tell() all its results. To go on without them, tell() the "
    'status "done" for it.'
)


def ask(workspace: Workspace, force: bool | int) -> "DataFrame":
    """Runs one tick, and returns the batch sheet of the awaited samples as a data frame.

    What the tick refused is raised. Any other problem is a warning, and so is a sample that has
    only some of its results.
    """
    require_pandas()
    before = workspace.ledger().head
    report = Tick(workspace, force).run()
    if len(report.refusals) == 1:
        raise report.refusals[0]
    if report.refused:
        raise Refusal("\n".join(report.refused))
    spec, ledger, spec_fault = workspace.view()
    out = ledger.pending(spec)
    problems = status_of(workspace, spec, ledger, spec_fault)["problems"]
    problems += alerts(spec, ledger, before, workspace.shown)
    if waiting := unapproved(spec, ledger):
        out = [record for record in out if record.stage not in (Stage.PROPOSED, Stage.APPROVED)]
        approval = (
            f"Approval is awaited for {listed(record.id for record in waiting)}. Look at "
            'status()["awaited"], then call approve() and ask again.'
        )
        if not out:
            raise Refusal("\n".join([approval, *problems]))
        problems.append(approval)
    if unapproved_orders(spec, ledger):
        problems.append('Tests await approval. Look at status()["to_test"], then call approve().')
    if missing := {r.id: r.missing(spec) for r in out if any(map(r.has, spec.results))}:
        problems.append(" ".join([*missing_in_words(missing), _RETURNED_AGAIN]))
    for problem in problems:
        warnings.warn(problem, stacklevel=3)
    return frame_of(spec, "sheet", *batch_sheet(spec, as_ordered(spec, ledger, out)))


def tell(
    workspace: Workspace, results: object, supersede: bool, reason: str, skip_bad_rows: bool
) -> Message:
    """Imports a data frame or rows of results, as if they were a CSV file `told-HASH.csv`."""
    table = as_table(results, "the results")
    if not table.rows:
        raise Refusal(
            "there is no row. `ask` gives the samples that are awaited.", place=Place("the results")
        )
    content = as_bytes(table, workspace.view()[0].columns.decimal)
    incoming = IncomingFile(f"told-{digest(content)[:8]}.csv", content)
    return import_incoming(workspace, incoming, supersede, reason, skip_bad_rows)
