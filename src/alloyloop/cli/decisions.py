"""A person's decisions."""

from typing import Annotated

import typer

from alloyloop.cli.app import By, Folder, Reason, app, assignments, listed, open_campaign
from alloyloop.cli.terminal import say, say_next

PANEL = "Decide"


@app.command(rich_help_panel=PANEL)
def correct(
    folder: Folder,
    reason: Reason,
    sample: Annotated[str | None, typer.Argument(metavar="SAMPLE")] = None,
    values: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE...")] = None,
    withdraw: Annotated[list[str] | None, typer.Option(help="A property to take back.")] = None,
    only: Annotated[float | None, typer.Option(help="Just the replicate with this value.")] = None,
    withdraw_file: Annotated[
        str | None, typer.Option(help="Take back all of a file, by its name or hash.")
    ] = None,
    by: By = None,
) -> None:
    """Supersede or withdraw a value, or withdraw a whole file."""
    if bool(sample) == bool(withdraw_file):
        raise typer.BadParameter("Give either a SAMPLE or --withdraw-file.")
    changes, campaign = assignments(values), open_campaign(folder, by)
    if sample:
        say(campaign.correct(sample, changes, reason=reason, withdraw=listed(withdraw), only=only))
    elif withdraw_file:
        say(campaign.withdraw_file(withdraw_file, reason=reason))
    say_next(campaign.status()["next"])
