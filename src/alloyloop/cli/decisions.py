"""A person's decisions."""

from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import shell_word
from alloyloop.cli.app import (
    AsJson,
    By,
    Folder,
    Reason,
    SampleId,
    Settings,
    app,
    assignments,
    listed,
    open_campaign,
    open_to_read,
)
from alloyloop.cli.running import finish_tick
from alloyloop.cli.status_view import show_melts
from alloyloop.cli.terminal import say, say_next, show_json, working

if TYPE_CHECKING:
    from alloyloop import SampleMessage

PANEL = "Decide"


@app.command(rich_help_panel=PANEL)
def approve(
    folder: Folder,
    reason: Reason = "",
    reject: Annotated[
        list[str] | None, typer.Option(help="A SAMPLE, a MELT or SAMPLE:TEST to leave out.")
    ] = None,
    replace: Annotated[bool, typer.Option(help="Propose others for the rejected.")] = True,
    by: By = None,
) -> None:
    """Approve the waiting batch and tests, and send them; replacements need approval in turn."""
    campaign = open_campaign(folder, by)
    say(campaign.approve(reason=reason, reject=listed(reject), replace=replace))
    with working("Sending samples"):
        report = campaign.step()
    finish_tick(campaign, report)


@app.command(rich_help_panel=PANEL)
def repropose(folder: Folder, reason: Reason = "", by: By = None) -> None:
    """Withdraw the batch that awaits approval, and propose again from all that is known now."""
    campaign = open_campaign(folder, by)
    with working("Choosing alloys"):
        report = campaign.repropose(reason=reason)
    finish_tick(campaign, report)


@app.command(rich_help_panel=PANEL)
def cancel(
    folder: Folder,
    samples: Annotated[list[str], typer.Argument(metavar="SAMPLE...")],
    reason: Reason,
    test: Annotated[str | None, typer.Option(help="Cancel only this test of them.")] = None,
    by: By = None,
) -> None:
    """Stop waiting for a sample or a melt. It is no evidence, and is not proposed again."""
    campaign = open_campaign(folder, by)
    say(campaign.cancel(*samples, reason=reason, test=test))
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def order(
    folder: Folder,
    test: Annotated[str, typer.Argument(help="The name of one of the spec's tests.")],
    samples: Annotated[list[str], typer.Argument(metavar="SAMPLE...")],
    reason: Reason,
    by: By = None,
) -> None:
    """Order a dear test for samples of your own choice."""
    campaign = open_campaign(folder, by)
    say(campaign.order(test, *samples, reason=reason))
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def remake(
    folder: Folder,
    sample: SampleId,
    reason: Reason,
    new_melt: Annotated[
        bool | None,
        typer.Option(
            "--melt/--coupon",
            help="A new melt tests the scatter between melts. Another coupon of the same melt "
            "tests only that of treating and testing.",
            show_default=False,
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many repeats to order.")] = 1,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Order a sample again, under a linked id."""
    campaign = open_campaign(folder, by)
    _show_order(campaign.remake(sample, reason=reason, new_melt=new_melt, count=count), as_json)
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def resume(folder: Folder, reason: Reason, by: By = None) -> None:
    """Lift the hold on a campaign that was restored, copied or made anew."""
    campaign = open_campaign(folder, by)
    say(campaign.resume(reason=reason))
    say_next(f"alloyloop step {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def add(
    folder: Folder,
    formula: Annotated[
        str,
        typer.Argument(
            help="In the space's unit: Al10Co30Ni60, or Ni-14Cr-4.5Al. Or a melt or a coupon."
        ),
    ],
    reason: Reason,
    settings: Settings = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Add an alloy of your own to the open batch, or another coupon of a melt."""
    campaign = open_campaign(folder, by)
    _show_order(campaign.add(formula, assignments(settings), reason=reason), as_json)
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def melts(
    folder: Folder,
    used_up: Annotated[
        list[str] | None, typer.Option(metavar="MELT", help="Plan no more coupons from it.")
    ] = None,
    in_stock: Annotated[
        list[str] | None, typer.Option(metavar="MELT", help="The lab has it, so it may be cut.")
    ] = None,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """List the melts and their coupons left, or say that one is used up or in stock."""
    if used_up and in_stock:
        raise typer.BadParameter("Give either --used-up or --in-stock.")
    campaign = open_campaign(folder, by) if used_up or in_stock else open_to_read(folder)
    if used_up:
        say(campaign.mark_used_up(listed(used_up), reason=reason))
    if in_stock:
        say(campaign.mark_in_stock(listed(in_stock), reason=reason))
    found = campaign.melts()
    if as_json:
        show_json(found)
        return
    if not found:
        say("There is no melt yet.")
    show_melts("Melts", found)
    say_next(f"alloyloop status {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def correct(
    folder: Folder,
    reason: Reason,
    sample: Annotated[str | None, typer.Argument(metavar="SAMPLE")] = None,
    values: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE...")] = None,
    withdraw: Annotated[list[str] | None, typer.Option(help="A property to take back.")] = None,
    only: Annotated[str | None, typer.Option(help="Just the replicate with this value.")] = None,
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


@app.command(rich_help_panel=PANEL)
def confirm(
    folder: Folder,
    reason: Reason,
    words: Annotated[list[str] | None, typer.Argument(metavar="SAMPLE... [PROPERTY]")] = None,
    only: Annotated[str | None, typer.Option(help="Just the replicate with this value.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="Those of every sample.")] = False,
    by: By = None,
) -> None:
    """Say that implausible values are right, so that the models and the ranking use them."""
    campaign = open_campaign(folder, by)
    say(campaign.confirm(words or (), reason=reason, only=only, all=everything))
    say_next(campaign.status()["next"])


def _show_order(message: "SampleMessage", as_json: bool) -> None:
    if as_json:
        ids = {"sample_id": message.sample_id, "sample_ids": message.sample_ids}
        show_json(ids | {"summary": message})
    say(message)
