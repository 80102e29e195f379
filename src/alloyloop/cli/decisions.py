"""The commands that record a person's decisions."""

from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Command
from alloyloop.cli.alloy_tables import melts_table
from alloyloop.cli.app import (
    AsJson,
    By,
    Folder,
    Reason,
    SampleId,
    Settings,
    app,
    assignments,
    comma_separated,
    open_campaign,
    open_to_read,
)
from alloyloop.cli.running import finish_step
from alloyloop.cli.terminal import say, say_next, show_block, show_json, table_width, working

if TYPE_CHECKING:
    from alloyloop import SampleMessage

PANEL = "Decide"


@app.command(rich_help_panel=PANEL)
def approve(
    folder: Folder,
    reason: Reason = "",
    reject: Annotated[
        list[str] | None,
        typer.Option(help="Leave out a SAMPLE, a MELT or a SAMPLE:TEST. May be repeated."),
    ] = None,
    replace: Annotated[
        bool, typer.Option(help="Propose other samples in place of the rejected ones.")
    ] = True,
    by: By = None,
) -> None:
    """Approve the samples and tests that are waiting, and send them.

    To review them first, run `alloyloop status DIR --verbose`. `approve` warns you if results or
    corrections have come in since the batch was proposed.

    A rejection needs a `--reason`. A replacement is then proposed, and the batch waits until that
    is approved too. The id of a melt stands for its waiting coupons.

        alloyloop approve steel --reject STE-002-03 --reason "no molybdenum left"
    """
    campaign = open_campaign(folder, by)
    say(campaign.approve(reason=reason, reject=comma_separated(reject), replace=replace))
    with working("Sending samples"):
        report = campaign.step()
    finish_step(campaign, report, folder, with_awaited=False)


@app.command(rich_help_panel=PANEL)
def repropose(folder: Folder, reason: Reason = "", by: By = None) -> None:
    """Withdraw the batch that awaits approval, and propose it again.

    The new proposal uses all that is known now. Its samples have new ids, and may be the same
    alloys. Samples that you added yourself or have approved stay.
    """
    campaign = open_campaign(folder, by)
    with working("Choosing alloys"):
        report = campaign.repropose(reason=reason)
    finish_step(campaign, report, folder)


@app.command(rich_help_panel=PANEL)
def cancel(
    folder: Folder,
    samples: Annotated[
        list[str], typer.Argument(metavar="SAMPLE...", help="The samples or melts to give up.")
    ],
    reason: Reason,
    test: Annotated[str | None, typer.Option(help="Cancel only this test of the samples.")] = None,
    by: By = None,
) -> None:
    """Stop waiting for a sample, a melt or a test.

    A cancelled sample teaches the models nothing, and is not proposed again. The id of a melt
    stands for its waiting coupons. An instrument is not told, so stop it yourself.
    """
    campaign = open_campaign(folder, by)
    say(campaign.cancel(*samples, reason=reason, test=test))
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def order(
    folder: Folder,
    test: Annotated[str, typer.Argument(help="The name of one of the spec's tests.")],
    samples: Annotated[list[str], typer.Argument(metavar="SAMPLE...", help="The samples to test.")],
    reason: Reason,
    by: By = None,
) -> None:
    """Order an expensive test for samples of your own choice.

    The test must be one of the spec's `[[tests]]`. The next step sends the order.
    """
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
            help="With [melts], repeat it from a new melt, or as another coupon of the same melt.",
            show_default=False,
        ),
    ] = None,
    count: Annotated[int, typer.Option(help="How many repeats to order.")] = 1,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Order a sample again.

    The repeats get the ids SAMPLE-R1, SAMPLE-R2 and so on, which `--json` prints. If the original
    is still awaited, it is cancelled.

    With `[melts]`, `--melt` tests the scatter between melts, and `--coupon` only that of treating
    and testing. The default is a new melt, unless the coupon was lost from a good melt. The id of a
    failed or lost melt casts it again, with all its coupons.

        alloyloop remake steel STE-001-02 --count 3 --reason "confirm the leader"
    """
    campaign = open_campaign(folder, by)
    _show_order(campaign.remake(sample, reason=reason, new_melt=new_melt, count=count), as_json)
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def resume(folder: Folder, reason: Reason, by: By = None) -> None:
    """Lift the hold on a campaign that was restored, copied or made anew.

    It replays the events that the database lacks, and retires any sample ids that are in doubt.
    `status` says why the campaign is on hold.
    """
    campaign = open_campaign(folder, by)
    say(campaign.resume(reason=reason))
    say_next(Command("step", folder))


@app.command(rich_help_panel=PANEL)
def add(
    folder: Folder,
    formula: Annotated[
        str,
        typer.Argument(
            help="The alloy in the space's unit, like Al10Co30Ni60 or Ni-14Cr-4.5Al; or the id of "
            "a melt or a coupon."
        ),
    ],
    reason: Reason,
    settings: Settings = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Add an alloy of your own, or another coupon of a melt.

    The sample joins the open batch, or the next one if that is due. It may break the spec's bounds,
    and the command then says so. `--json` prints its id.

    Given the id of a melt or a coupon, it adds another coupon of that melt. Whatever you do not set
    is as for the named coupon.

        alloyloop add fcc Al10Co30Ni60 --reason "from the literature"
        alloyloop add ageing AGE-001-02 --set ageing_time=48 --reason "overage it"
    """
    campaign = open_campaign(folder, by)
    _show_order(campaign.add(formula, assignments(settings), reason=reason), as_json)
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def melts(
    folder: Folder,
    used_up: Annotated[
        list[str] | None, typer.Option(metavar="MELT", help="Plan no more coupons from this melt.")
    ] = None,
    in_stock: Annotated[
        list[str] | None,
        typer.Option(metavar="MELT", help="The lab has this melt, so coupons may be cut from it."),
    ] = None,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """List the melts, or say that one is used up or in stock.

    The list gives the coupons that each melt has left. `--used-up` also withdraws the melt's
    coupons that have not gone out. Coupons are planned from an imported melt only after
    `--in-stock`.
    """
    if used_up and in_stock:
        raise typer.BadParameter("Give either --used-up or --in-stock.")
    campaign = open_campaign(folder, by) if used_up or in_stock else open_to_read(folder)
    if used_up:
        say(campaign.mark_used_up(comma_separated(used_up), reason=reason))
    if in_stock:
        say(campaign.mark_in_stock(comma_separated(in_stock), reason=reason))
    stock = campaign.melts()
    if as_json:
        show_json(stock)
        return
    if not stock:
        say("There is no melt yet.")
    show_block(melts_table("Melts", stock, table_width()))
    say_next(Command("status", folder))


@app.command(rich_help_panel=PANEL)
def correct(
    folder: Folder,
    reason: Reason,
    sample: Annotated[
        str | None,
        typer.Argument(metavar="SAMPLE", help="The sample or melt whose values are wrong."),
    ] = None,
    values: Annotated[
        list[str] | None,
        typer.Argument(metavar="NAME=VALUE...", help="The right values, like hardness=4.7."),
    ] = None,
    withdraw: Annotated[
        list[str] | None,
        typer.Option(help="Take back the value of this property. May be repeated."),
    ] = None,
    only: Annotated[
        str | None, typer.Option(help="Apply only to the replicate that has this value.")
    ] = None,
    withdraw_file: Annotated[
        str | None, typer.Option(help="Take back everything from this file, given by name or hash.")
    ] = None,
    by: By = None,
) -> None:
    """Replace or withdraw a recorded value, or withdraw a whole file.

    The old value stays in the history, and no longer counts. Give the id of a melt to correct its
    analysis or its failure. The name of a file stands for all files of that name, and a hash for
    one of them.

        alloyloop correct fcc FCC-001-02 hardness=4.7 --reason "a typing mistake"
        alloyloop correct fcc --withdraw-file monday.csv --reason "the wrong load"
    """
    if bool(sample) == bool(withdraw_file):
        raise typer.BadParameter("Give either a SAMPLE or --withdraw-file.")
    changes, campaign = assignments(values), open_campaign(folder, by)
    if sample:
        say(
            campaign.correct(
                sample, changes, reason=reason, withdraw=comma_separated(withdraw), only=only
            )
        )
    elif withdraw_file:
        say(campaign.withdraw_file(withdraw_file, reason=reason))
    say_next(campaign.status()["next"])


@app.command(rich_help_panel=PANEL)
def confirm(
    folder: Folder,
    reason: Reason,
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="SAMPLE... [PROPERTY]",
            help="The samples, and a property if only its values are meant.",
        ),
    ] = None,
    only: Annotated[
        str | None, typer.Option(help="Apply only to the replicate that has this value.")
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Confirm the implausible values of every sample.")
    ] = False,
    by: By = None,
) -> None:
    """Say that implausible values are right.

    A value that is implausible for its kind of alloy is recorded, but neither the models nor the
    ranking use it until you confirm or correct it. `status` lists such values.

        alloyloop confirm steel STE-001-02 yield_strength --reason "tested twice"
    """
    campaign = open_campaign(folder, by)
    say(campaign.confirm(words or (), reason=reason, only=only, all=everything))
    say_next(campaign.status()["next"])


def _show_order(message: "SampleMessage", as_json: bool) -> None:
    if as_json:
        ids = {"sample_id": message.sample_id, "sample_ids": message.sample_ids}
        show_json(ids | {"summary": message})
    say(message)
