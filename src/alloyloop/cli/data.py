"""The commands that take results in, and give them out."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Command
from alloyloop.cli.app import AsJson, By, Folder, Reason, SampleId, app, open_campaign, open_to_read
from alloyloop.cli.terminal import say, say_next, show_data, show_json, show_table, working

if TYPE_CHECKING:
    from alloyloop import Preview

PANEL = "Results in and out"
_TABLES = (
    "The table: samples, pareto, replicates, predictions, sheet, weigh-out, cutting-list, "
    "furnace-list, tests, nimo-candidates or nimo-proposals."
)
_MAX_ROWS = 500


@app.command("import", rich_help_panel=PANEL)
def import_file(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="A table, or an instrument's own file.")],
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show how the file would be read.")
    ] = False,
    supersede: Annotated[
        bool,
        typer.Option(
            "--supersede", help="Let the file's values replace those that they contradict."
        ),
    ] = False,
    skip_bad_rows: Annotated[
        bool,
        typer.Option(
            "--skip-bad-rows", help="Leave out the rows that cannot be read, and note which."
        ),
    ] = False,
    sample: Annotated[
        str, typer.Option(help="The sample that the file is about, if it does not say.")
    ] = "",
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Record results or earlier data from a file.

    The file is read by the same rules as one in the inbox. One bad row refuses the whole file,
    unless you give `--skip-bad-rows`. An instrument's own file that does not name its sample needs
    `--sample`.

        alloyloop import steel results.csv --dry-run
    """
    with working(f"Reading {file.name}"):
        campaign = open_campaign(folder, by)
        preview = None
        if dry_run:
            preview = campaign.preview(file, supersede, skip_bad_rows=skip_bad_rows, sample=sample)
            summary = preview["summary"]
        else:
            summary = campaign.import_file(
                file, supersede, reason, skip_bad_rows=skip_bad_rows, sample=sample
            )
    if as_json:
        show_json(preview or {"summary": summary})
    elif preview:
        _show_preview(preview)
    say(f"Nothing was recorded. It would give: {summary}" if dry_run else summary)
    say_next("the same without --dry-run" if dry_run else Command("step", folder))


@app.command(rich_help_panel=PANEL)
def attach(
    folder: Folder,
    sample: SampleId,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="The files to keep.")],
    reason: Reason = "",
    by: By = None,
) -> None:
    """Keep micrographs, curves or reports with a sample.

    The files become part of the record, and the report shows them. No value is read from them;
    `import` does that.
    """
    say(open_campaign(folder, by).attach(sample, *files, reason=reason))
    say_next(f"to see them: {Command('report', folder)}")


@app.command(rich_help_panel=PANEL)
def note(
    folder: Folder,
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="[SAMPLE] TEXT", help="A sample, if it is about one, and the text in quotes."
        ),
    ],
    by: By = None,
) -> None:
    """Keep a remark on a sample, or on the whole campaign.

    alloyloop note steel STE-001-02 "quench cracks near the grip"
    """
    if len(words) > 2:
        raise typer.BadParameter("Put the text in quotes.")
    say(open_campaign(folder, by).note(words[-1], words[0] if len(words) == 2 else None))
    say_next(Command("history", folder, kind="noted"))


@app.command(rich_help_panel=PANEL)
def export(
    folder: Folder,
    output: Annotated[
        Path | None,
        typer.Option(help="The file to write: .csv, .xlsx, .json, or .eln for the whole campaign."),
    ] = None,
    table: Annotated[str, typer.Option(help=_TABLES)] = "samples",
    as_json: AsJson = False,
) -> None:
    """Write the results as a table, or the whole campaign for a lab notebook.

    By default it prints CSV with one row for each sample. The ending of `--output` picks the
    format, and JSON has every single value too. An `.eln` file holds the whole campaign, for
    eLabFTW or another notebook.

    `--table` chooses another table:

    - `pareto` has only the best alloys.
    - `replicates` has each single value, with its file and row.
    - `predictions` has each sample's prediction beside its result.
    - `sheet` is the batch sheet of the awaited samples.
    - `weigh-out`, `cutting-list` and `furnace-list` are the lists for the awaited coupons.
    - `tests` has the expensive tests that were ordered.
    - `nimo-candidates` and `nimo-proposals` are in NIMO's formats.

    Control codes in the lab's text are kept only in a file. No export ever replaces a database.

        alloyloop export steel --output results.xlsx
    """
    show_data(open_to_read(folder).export(output, table, as_json))
    if output:
        say(f"Wrote {output}.")
        say_next(f"for plots: {Command('report', folder)}")


@app.command(rich_help_panel=PANEL)
def report(
    folder: Folder,
    output: Annotated[
        Path | None, typer.Option(help="The page to write. By default DIR/report.html.")
    ] = None,
    figures: Annotated[
        Path | None,
        typer.Option(help="A folder for each figure as SVG and CSV, and a methods paragraph."),
    ] = None,
) -> None:
    """Write the campaign as one web page, which needs no network.

    The page opens with the answers of `insights`, and has their figures below. `run` and `serve`
    keep it up to date. A printed page includes the folded figures, but all samples and the history
    only if you open them first.

    `--figures` also writes each figure as SVG with its data as CSV, and a methods paragraph for a
    paper.
    """
    with working("Writing the report"):
        path = open_campaign(folder).report(output, figures)
    if figures:
        say(f"Wrote the figures, their data and methods.txt in {figures}.")
    say_next(f"open {path}")


def _show_preview(preview: "Preview") -> None:
    """Prints how each column and each row of a file would be read."""
    columns = [column.values() for column in preview["columns"]]
    show_table("Columns", ["header", "read as", "why", "sheet"], columns)
    rows = preview["rows"][:_MAX_ROWS]
    names = list(
        dict.fromkeys(name for row in rows for name in row["values"] if name != "composition")
    )
    cells = []
    for row in rows:
        sample = row["sample_id"] or "none"
        if row["new_sample"]:
            sample += " (new)"
        place = [row["sheet"], row["row"], row["lab_id"], sample, row["alloy"]]
        values = [str(row["values"].get(name, "")) for name in names]
        cells.append([*place, *values, len(row["new_values"])])
    title = "Rows" if rows == preview["rows"] else f"The first {_MAX_ROWS} rows; --json has all"
    show_table(title, ["sheet", "row", "id", "sample", "alloy", *names, "new values"], cells)
