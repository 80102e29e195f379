"""Reading and checking the record."""

from typing import Annotated

import typer

from alloyloop.cli.app import AsJson, Folder, app, open_campaign
from alloyloop.cli.terminal import say, say_next, show_json, show_table

PANEL = "Audit"


@app.command(rich_help_panel=PANEL)
def history(
    folder: Folder,
    sample: Annotated[str | None, typer.Option(help="Only events about this sample.")] = None,
    batch: Annotated[int | None, typer.Option(help="Only events about this batch.")] = None,
    kind: Annotated[str | None, typer.Option(help="For example results_recorded.")] = None,
    since: Annotated[str | None, typer.Option(help="An ISO date or time, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(help="Likewise; a date is included.")] = None,
    as_json: AsJson = False,
) -> None:
    """Everything that happened: what, when, who and why."""
    filters = {"sample": sample, "batch": batch, "kind": kind, "since": since, "until": until}
    events = open_campaign(folder).history(**filters)
    if as_json:
        show_json(events)
        return
    if not events:
        say("No event matches.")
    show_table(
        "History",
        ["#", "UTC", "who", "kind", "what", "why"],
        [
            [
                e["number"],
                e["at"][:16].replace("T", " "),
                e["actor"],
                e["kind"],
                e["summary"],
                e["reason"],
            ]
            for e in events
        ],
    )
    say_next(f"alloyloop explain {folder} SAMPLE, or: alloyloop verify {folder}")
