"""The command that turns the best alloy into a specification."""

from pathlib import Path
from typing import Annotated

import typer

from alloyloop import caveated
from alloyloop.cli.app import AsJson, By, Folder, Reason, app, open_campaign, open_to_read
from alloyloop.cli.data import PANEL
from alloyloop.cli.terminal import say, say_next, show, show_json, show_table, working


@app.command(rich_help_panel=PANEL)
def qualify(
    folder: Folder,
    sample: Annotated[
        str | None,
        typer.Argument(help="Take this sample's alloy as the aim, in place of the best one."),
    ] = None,
    pass_rate: Annotated[
        float, typer.Option(help="The share of heats that must meet every limit.")
    ] = 0.95,
    output: Annotated[
        Path | None, typer.Option(help="The data sheet to write. By default DIR/data-sheet.html.")
    ] = None,
    order: Annotated[bool, typer.Option("--order", help="Order the confirmation heats.")] = False,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Find the aim composition, and the window in which nearly all heats pass.

    It also names the confirmation heats to make, and writes a data sheet. Nothing is recorded,
    unless `--order` and a `--reason` order those heats. With `--json`, the data sheet is written
    only if you give `--output`.

        alloyloop qualify steel --pass-rate 0.99
    """
    from alloyloop import data_sheet_tables

    if not (output or as_json):
        output = Path(folder) / "data-sheet.html"
    campaign = open_campaign(folder, by) if order else open_to_read(folder)
    with working("Looking for the aim and its window"):
        result = campaign.qualify(
            sample, pass_rate=pass_rate, output=output, order=order, reason=reason
        )
    if as_json:
        show_json(result)
        return
    show(caveated(result["name"], result["simulated"]), "bold")
    show(result["verdict"])
    for title, rows in data_sheet_tables(result).items():
        show_table(title, list(rows[0]), [row.values() for row in rows])
    if result["evidence"]:
        show("\nEvidence", "bold")
        show("\n".join(result["evidence"]))
    say(f"\nThe data sheet is {output}.")
    if "ordered" in result:
        say(result["ordered"])
    say_next(result["next"])
