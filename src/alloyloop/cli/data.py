"""Results in, and results out."""

from pathlib import Path
from typing import Annotated

import typer

from alloyloop.cli.app import By, Folder, Reason, app, open_campaign
from alloyloop.cli.terminal import say, say_next, working

PANEL = "Results in and out"


@app.command("import", rich_help_panel=PANEL)
def import_file(
    folder: Folder,
    file: Annotated[Path, typer.Argument(help="CSV, TSV or xlsx.")],
    supersede: Annotated[
        bool, typer.Option("--supersede", help="Its values replace those that they contradict.")
    ] = False,
    reason: Reason = "",
    by: By = None,
) -> None:
    """Record results or earlier data, by the inbox's rules."""
    with working(f"Reading {file.name}"):
        campaign = open_campaign(folder, by)
        summary = campaign.import_file(file, supersede, reason)
    say(summary)
    say_next(f"alloyloop step {folder}")


@app.command(rich_help_panel=PANEL)
def export(folder: Folder) -> None:
    """One row a sample, as CSV on standard output by default."""
    print(open_campaign(folder).export(), end="")
