"""What a paper needs: the report's figures as files, their data, and a methods paragraph."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from alloyloop.adapters.figures.page import write_page
from alloyloop.adapters.figures.style import Figure
from alloyloop.adapters.files import write_atomically
from alloyloop.adapters.output_names import check_output_folder, safe_name
from alloyloop.adapters.tables.write import csv_bytes
from alloyloop.adapters.versions import versions
from alloyloop.domain.errors import Refusal
from alloyloop.domain.optimizer.proposal import reproducibly
from alloyloop.domain.text import caveated
from alloyloop.domain.views.methods_paragraph import methods_paragraph
from alloyloop.flows.reporting.insights import Findings, findings
from alloyloop.flows.reporting.report import report_contents, report_path
from alloyloop.flows.reporting.sample_sections import links_from
from alloyloop.flows.workspace import Workspace

METHODS_FILE, INDEX_FILE = "methods.txt", "figures.csv"


@reproducibly()
def write_report_and_figures(
    workspace: Workspace, output: str | Path | None, figures: str | Path
) -> Path:
    """Writes the report and returns its path. The folder `figures` gets its figures as files.

    Each figure is written as SVG, with its data as CSV. The folder also gets an index of the
    figures and the methods paragraph.
    """
    if not find_spec("matplotlib"):
        raise Refusal(
            'Figures as files need Matplotlib: pip install ".[figures]". Without it, use the '
            '"Save SVG" button of each figure in the report.'
        )
    page = report_path(workspace, output)
    check_output_folder(folder := workspace.output(figures))
    learnt = findings(workspace)
    contents = report_contents(workspace, learnt, links_from(page, workspace))
    files = dict(_figure_files(contents, learnt.models.spec.simulated))
    files[METHODS_FILE] = methods_text(workspace, learnt).encode(errors="replace")
    for name in files:
        if (folder / name).exists():
            workspace.output(folder / name)
    for name, content in files.items():
        write_atomically(folder / name, content)
    return write_page(page, "report.html", **contents)


def methods_text(workspace: Workspace, learnt: Findings) -> str:
    """The campaign's methods paragraph, with its references.

    It also names prior knowledge that was used before a later edit of the spec turned it off.
    """
    ledger, version = learnt.ledger, versions().get("alloyloop", "")
    ours = [
        proposal.event
        for proposal in ledger.proposals
        if proposal.versions.get("alloyloop") == version
    ]
    earlier = (
        workspace.problem(old).in_units(learnt.models.data.units)
        for old, new in zip(ledger.specs, ledger.specs[1:], strict=False)
        if any(old.event < event < new.event for event in ours)
    )
    return methods_paragraph(learnt.models, ledger, learnt.insights, earlier, version)


def figures_in(part: object, section: str = "") -> Iterator[tuple[str, Figure]]:
    """Each figure in the report's contents, as (title of its sample or library, figure)."""
    if isinstance(part, Figure):
        yield section, part
    elif is_dataclass(part):
        yield from figures_in(vars(part), getattr(part, "title", section))
    elif isinstance(part, Mapping | list | tuple):
        for child in part.values() if isinstance(part, Mapping) else part:
            yield from figures_in(child, section)


def _figure_files(contents: object, simulated: bool) -> Iterator[tuple[str, bytes]]:
    """The name and the content of each figure's CSV and SVG file, and of their index."""
    from alloyloop.adapters.figures.data import figure_table
    from alloyloop.adapters.figures.svg import as_svg

    figures = [_named_for(section, figure) for section, figure in figures_in(contents)]
    titles, taken, index = Counter(figure.title for figure in figures), Counter[str](), []
    for figure in figures:
        words = f"{figure.title} {figure.y}" if titles[figure.title] > 1 else figure.title
        taken[name := "fig-" + safe_name(words.replace("_", " ").replace(".", " ")).lower()] += 1
        name += f"_{taken[name]}" if taken[name] > 1 else ""
        yield f"{name}.csv", csv_bytes(*figure_table(figure))
        title = caveated(figure.title, simulated)
        yield f"{name}.svg", as_svg(replace(figure, title=title))
        index.append({"file": f"{name}.svg", "title": title, "caption": figure.caption})
    yield INDEX_FILE, csv_bytes(["file", "title", "caption"], index)


def _named_for(section: str, figure: Figure) -> Figure:
    """The figure, with a title that names the sample or library that it belongs to."""
    owner = section.partition(":")[0]
    if figure.title.startswith(owner.partition(",")[0]):
        return figure
    return replace(figure, title=f"{owner}: {figure.title}")
