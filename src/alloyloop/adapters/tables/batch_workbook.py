"""The batch sheet as a workbook: a sheet to fill in, and the lists to work from."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from alloyloop.adapters.tables.worksheets import Worksheet
from alloyloop.adapters.tables.write import DropDown, WorkbookPage, write_table, write_workbook
from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS, checked_phase_name
from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.lab import LabStatus
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Feasibility, Property
from alloyloop.domain.text import cell_text, fold
from alloyloop.domain.views.melt_lists import LISTS, WEIGH_OUT, melt_blanks, melt_lists
from alloyloop.domain.views.sheet import (
    MELT_ID,
    WEIGHING,
    TableRow,
    batch_sheet,
    order_headers,
    result_headers,
    weigh_out_table,
)

_USUAL_PHASES = (*SOLID_SOLUTIONS, "multi-phase", "intermetallic", "other")


def write_batch_sheet(path: Path, spec: Spec, samples: Sequence[Sample]) -> None:
    """Writes the batch sheet of these samples: a workbook if the path ends in .xlsx, else CSV."""
    header, rows = batch_sheet(spec, samples)
    if path.suffix.lower() != ".xlsx":
        write_table(path, header, rows)
        return
    write_workbook(path, [_results_page(spec, header, rows), *_list_pages(spec, samples)])


def _list_pages(spec: Spec, samples: Sequence[Sample]) -> list[WorkbookPage]:
    """The workbook's sheets of instructions: the masses to weigh, and cutting and furnace lists."""
    lists, pages = melt_lists(spec, samples), []
    if spec.weighs_out and not lists:
        return [WorkbookPage(WEIGH_OUT, *weigh_out_table(spec, samples), ends_in_total=True)]
    if WEIGH_OUT in lists:
        failed = {"status": DropDown([str(LabStatus.FAILED)], warns=False)}
        pages.append(
            WorkbookPage(WEIGH_OUT, *lists.pop(WEIGH_OUT), melt_blanks(spec), failed, True)
        )
    return pages + [WorkbookPage(title, *listing) for title, listing in lists.items()]


def without_weigh_out(sheets: dict[str, Worksheet]) -> dict[str, Worksheet]:
    """The sheets, less the list of masses that alloyloop wrote, unless a column was added to it."""
    grid = sheets[WEIGH_OUT].grid if WEIGH_OUT in sheets and len(sheets) > 1 else []
    titles = [cell_text(cell) for _, cells in grid[:1] for cell in cells]
    ours = titles[:1] == ["sample_id"] and all(
        title.endswith("_g") or title in (WEIGHING, "") or title.startswith("to make (")
        for title in titles[1:]
    )
    return {title: sheet for title, sheet in sheets.items() if not (ours and title == WEIGH_OUT)}


def _results_page(spec: Spec, header: list[str], rows: list[TableRow]) -> WorkbookPage:
    """The page on which the lab fills in results, with drop-down lists where they help."""
    blanks = [_with_unit(spec, name) for name in result_headers(spec)]
    # An at% sheet has its wt% too, which tells any campaign that the bare amounts are at%.
    by_weight = [title for title in header if title.endswith("_wt%")]
    ids = [title for title in header if title in ("sample_id", MELT_ID)]
    shown = dict.fromkeys([*ids, *blanks, *order_headers(spec), "formula", *by_weight])
    statuses = [*map(str, LabStatus), *spec.columns.statuses]
    lists = {"status": DropDown(statuses, warns=True)}
    for name, measured in spec.measured.items():
        if measured.levels:
            lists[_with_unit(spec, name)] = DropDown(measured.level_names, warns=True)
    if spec.feasibility:
        lists["phase"] = DropDown(_phases(spec.feasibility), warns=False)
    return WorkbookPage(_title(spec), list(shown), rows, blanks, lists)


def _title(spec: Spec) -> str:
    """The name of the results sheet: `[columns] sheet` if it is a usable name, else "samples"."""
    named = spec.columns.sheet or ""
    usable = re.fullmatch(r"[^\\/*?:\[\]\x00-\x1f]{1,31}", named) and fold(named) not in LISTS
    return named if usable else "samples"


def _with_unit(spec: Spec, name: str) -> str:
    """The header for the result `name`: with its unit, or just `name` if that would be misread."""
    measured = spec.measured.get(name)
    if not measured or parse_header(measured.title) != Header(name, measured.stated_unit):
        return name
    named: list[Property | Variable] = [*spec.measured.values(), *spec.process]
    others = (other for other in named if other is not measured)
    taken = {fold(title) for other in others for title in (other.name, other.column or "")}
    return name if fold(measured.title) in taken else measured.title


def _phases(rules: Feasibility) -> list[str]:
    """The phase labels for the drop-down list: those of `rules`, and then the common ones.

    A label that `import` would refuse is left out.
    """
    labels = []
    for label in dict.fromkeys([*rules.phases, *rules.labels, *_USUAL_PHASES]):
        with suppress(Refusal):
            checked_phase_name(label, rules.labels, rules.wanted)
            labels.append(label)
    return labels
