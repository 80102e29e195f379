"""Exports a campaign's data as tables, or as an archive for a lab notebook."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.output_names import check_output_file
from alloyloop.adapters.tables.batch_workbook import write_batch_sheet
from alloyloop.adapters.tables.nimo import candidates_file, proposals_file
from alloyloop.adapters.tables.write import as_csv, write_table
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.melt_orders import as_ordered
from alloyloop.domain.record.states import Stage
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.views.export import replicate_table, sample_documents, sample_table
from alloyloop.domain.views.funnel import order_table
from alloyloop.domain.views.melt_lists import LISTS, melt_lists
from alloyloop.domain.views.sheet import batch_sheet
from alloyloop.flows.loop.withdrawal import due_withdrawals
from alloyloop.flows.workspace import Workspace

TABLES = (
    "samples",
    "pareto",
    "replicates",
    "predictions",
    "sheet",
    *LISTS,
    "tests",
    "nimo-candidates",
    "nimo-proposals",
)


def export(workspace: Workspace, table: str, output: str | Path | None, as_json: bool) -> str:
    """Returns a table as CSV or JSON text, or writes it to `output` and returns an empty string.

    The ending of `output` picks the format.
    """
    target = workspace.output(output) if output else None
    if target:
        check_output_file(target, "An export", ".csv", ".xlsx", ".json", ".eln", "")
    if target and target.suffix.lower() == ".eln":
        if table != "samples":
            raise Refusal("An .eln file holds the whole campaign. Leave out --table.")
        from alloyloop.flows.reporting.notebook_archive import write_archive

        write_archive(workspace, target)
        return ""
    as_json = target.suffix.lower() == ".json" if target and target.suffix else as_json
    if target and not as_json and table == "sheet":
        spec, ledger, _ = workspace.view()
        write_batch_sheet(target, spec, _to_make(workspace, spec, ledger))
        return ""
    header, rows = export_rows(workspace, table, as_json)
    if target and not as_json:
        write_table(target, header, rows)
        return ""
    text = (
        json.dumps(rows, indent=2, ensure_ascii=False) + "\n" if as_json else as_csv(header, rows)
    )
    if target:
        write_atomically(target, text.encode())
    return "" if target else text


def export_rows(
    workspace: Workspace, table: str, in_full: bool
) -> tuple[list[str], Sequence[Mapping[str, object]]]:
    """The header and the rows of the named table.

    With `in_full`, each sample's row also has its single values, for JSON, and the header is empty.
    """
    if table not in TABLES:
        raise Refusal(f'"{table}" is not a table.{nearest(table, TABLES)}')
    if table.startswith("nimo"):
        problem, ledger = workspace.current_problem()
        listing = candidates_file if table == "nimo-candidates" else proposals_file
        return listing(problem.spec, problem.space, ledger)
    if table == "predictions":
        return _predictions(workspace)
    spec, ledger, _ = workspace.view()
    if table == "replicates":
        return replicate_table(spec, ledger)
    if table == "tests":
        return order_table(spec, ledger)
    if table == "sheet":
        return batch_sheet(spec, _to_make(workspace, spec, ledger))
    if table in LISTS:
        if not (melt_list := melt_lists(spec, _to_make(workspace, spec, ledger)).get(table)):
            cause = "no awaited sample needs one" if spec.melts else "campaign.toml has no [melts]"
            raise Refusal(f"There is no {table}, since {cause}. Use the table sheet.")
        return melt_list
    rows: Sequence[Mapping[str, object]]
    header, rows = ([], sample_documents(spec, ledger)) if in_full else sample_table(spec, ledger)
    return header, [row for row in rows if row["pareto"] or table == "samples"]


def _predictions(workspace: Workspace) -> tuple[list[str], list[dict[str, object]]]:
    # SciPy comes with these imports, and the other tables do without.
    from alloyloop.domain.optimizer.proposal import reproducibly
    from alloyloop.domain.views.prediction_table import prediction_table
    from alloyloop.flows.reporting.insights import current_models

    with reproducibly():
        return prediction_table(*current_models(workspace)[:2])


def _to_make(workspace: Workspace, spec: Spec, ledger: Ledger) -> list[Sample]:
    """The awaited samples to put on an exported batch sheet. Refuses if there are none.

    A lab makes whatever is on a sheet, so this leaves out samples that await approval, and those
    that the spec now forbids.
    """
    if incomplete := workspace.incomplete():
        raise Refusal(incomplete)
    forbidden = due_withdrawals(workspace, ledger)
    out = [
        record
        for record in ledger.pending(spec)
        if record.id not in forbidden and (record.stage != Stage.PROPOSED or not spec.approval)
    ]
    if not out:
        raise Refusal("No approved sample is awaited, so there is no sheet.")
    return as_ordered(spec, ledger, out)
