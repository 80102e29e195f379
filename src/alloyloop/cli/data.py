"""Results in, and results out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import shell_word
from alloyloop.cli.app import AsJson, By, Folder, Reason, SampleId, app, open_campaign, open_to_read
from alloyloop.cli.terminal import say, say_next, show_data, show_json, show_table, working

if TYPE_CHECKING:
    from alloyloop import Preview

PANEL = "Results in and out"
_TABLES = (
    "samples, pareto, replicates, predictions, sheet, weigh-out, cutting-list, furnace-list, "
    "tests, nimo-candidates or nimo-proposals."
)
_MAX_ROWS = 500


@app.command("import", rich_help_panel=PANEL)
def import_file(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="A table, or an instrument's own file.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show how it would be read.")
    ] = False,
    supersede: Annotated[
        bool, typer.Option("--supersede", help="Its values replace those that they contradict.")
    ] = False,
    skip_bad_rows: Annotated[
        bool, typer.Option("--skip-bad-rows", help="Take the rest, and record what was left out.")
    ] = False,
    sample: Annotated[
        str, typer.Option(help="The sample that the file is about, if it does not say.")
    ] = "",
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Record results or earlier data, by the inbox's rules."""
    with working(f"Reading {file.name}"):
        campaign = open_campaign(folder, by)
        found = None
        if dry_run:
            found = campaign.preview(file, supersede, skip_bad_rows=skip_bad_rows, sample=sample)
            summary = found["summary"]
        else:
            summary = campaign.import_file(
                file, supersede, reason, skip_bad_rows=skip_bad_rows, sample=sample
            )
    if as_json:
        show_json(found or {"summary": summary})
    elif found:
        _show_preview(found)
    say(f"Nothing was recorded. It would give: {summary}" if dry_run else summary)
    say_next("the same without --dry-run" if dry_run else f"alloyloop step {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def attach(
    folder: Folder,
    sample: SampleId,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    reason: Reason = "",
    by: By = None,
) -> None:
    """Keep micrographs, curves or reports with a sample."""
    say(open_campaign(folder, by).attach(sample, *files, reason=reason))
    say_next(f"to see them: alloyloop report {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def note(
    folder: Folder,
    words: Annotated[list[str], typer.Argument(metavar="[SAMPLE] TEXT")],
    by: By = None,
) -> None:
    """Keep a remark on a sample, or on the whole campaign."""
    if len(words) > 2:
        raise typer.BadParameter("Put the text in quotes.")
    say(open_campaign(folder, by).note(words[-1], words[0] if len(words) == 2 else None))
    say_next(f"alloyloop history {shell_word(folder)} --kind noted")


@app.command(rich_help_panel=PANEL)
def export(
    folder: Folder,
    output: Annotated[
        Path | None,
        typer.Option(help="A .csv, .xlsx or .json file; or .eln, for the whole campaign."),
    ] = None,
    table: Annotated[str, typer.Option(help=_TABLES)] = "samples",
    as_json: AsJson = False,
) -> None:
    """One row a sample, as CSV on standard output by default."""
    show_data(open_to_read(folder).export(output, table, as_json))
    if output:
        say(f"Wrote {output}.")
        say_next(f"for plots: alloyloop report {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def report(
    folder: Folder,
    output: Annotated[Path | None, typer.Option(help="By default DIR/report.html.")] = None,
    figures: Annotated[
        Path | None,
        typer.Option(help="A folder for each figure as SVG and CSV, and a methods paragraph."),
    ] = None,
) -> None:
    """The campaign on one page, which needs no network."""
    with working("Writing the report"):
        path = open_campaign(folder).report(output, figures)
    if figures:
        say(f"Wrote the figures, their data and methods.txt in {figures}.")
    say_next(f"open {path}")


def _show_preview(found: "Preview") -> None:
    show_table(
        "Columns", ["header", "read as", "why", "sheet"], [one.values() for one in found["columns"]]
    )
    rows = found["rows"][:_MAX_ROWS]
    names = list(
        dict.fromkeys(name for row in rows for name in row["values"] if name != "composition")
    )
    show_table(
        "Rows" if rows == found["rows"] else f"The first {_MAX_ROWS} rows; --json has all",
        ["sheet", "row", "id", "sample", "alloy", *names, "new values"],
        [
            [
                *(
                    row["sheet"],
                    row["row"],
                    row["lab_id"],
                    f"{row['sample_id'] or 'none'}{' (new)' * row['new_sample']}",
                    row["alloy"],
                ),
                *(str(row["values"].get(name, "")) for name in names),
                len(row["new_values"]),
            ]
            for row in rows
        ],
    )
