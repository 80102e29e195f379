"""Starting and advancing a campaign."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import shell_word
from alloyloop.cli.app import AsJson, Folder, app, assignments, listed, open_campaign
from alloyloop.cli.draft_review import DraftReview, PriceQuestions
from alloyloop.cli.status_view import MAX_PROBLEMS, show_awaited, show_status
from alloyloop.cli.terminal import complain, err, say, say_next, show_json, working

if TYPE_CHECKING:
    from alloyloop import Campaign, TickReport

PANEL = "Run a campaign"
Names = list[str] | None
_STAGE_WORDS = {
    "collect": "Collecting results",
    "decide": "Deciding",
    "learn": "Fitting the models",
    "propose": "Choosing alloys",
    "dispatch": "Sending samples",
}


@app.command(rich_help_panel=PANEL)
def demo(folder: Folder = "alloyloop-demo") -> None:
    """A whole campaign on the simulated lab, through Prefect."""
    from alloyloop import Campaign

    campaign = Campaign.demo(folder)
    say("Seeking a hard, light, single-phase FCC alloy. Every result is simulated.")
    _run(campaign)


@app.command(rich_help_panel=PANEL)
def init(
    folder: Folder,
    from_file: Annotated[
        Path | None, typer.Option("--from", help="Draft it from your table.")
    ] = None,
    elements: Annotated[Names, typer.Option(help="For example Al,Co,Ni.")] = None,
    unit: Annotated[
        str | None, typer.Option(help='at%, wt%, "atomic fraction" or "mass fraction".')
    ] = None,
    balance: Annotated[str | None, typer.Option(help="The element that is the rest.")] = None,
    family: Annotated[
        str | None, typer.Option(help='Start from a family, like "stainless steel".')
    ] = None,
    like: Annotated[str | None, typer.Option(help="Search around a grade, like 4140.")] = None,
    alloy: Annotated[
        str | None, typer.Option(help="One fixed alloy, like IN718: only treatments vary.")
    ] = None,
    maximize: Annotated[Names, typer.Option(help="A property; may be repeated.")] = None,
    minimize: Annotated[Names, typer.Option(help="A property; may be repeated.")] = None,
    limit: Annotated[
        Names, typer.Option(help='Like "strength >= 300 MPa"; may be repeated.')
    ] = None,
    price: Annotated[Names, typer.Option(help="Per kg, for cost, like Al=2.5,Mg=3.5.")] = None,
    phases: Annotated[Names, typer.Option(help="Single phases that count, like FCC.")] = None,
    batch_size: Annotated[int, typer.Option(help="Samples in a batch.")] = 8,
    max_batches: Annotated[int | None, typer.Option(help="The first batch counts.")] = None,
    step: Annotated[float | None, typer.Option(help="Of the grid, in its unit.")] = None,
    pool: Annotated[str | None, typer.Option(help="A file of candidate alloys.")] = None,
    lab: Annotated[str, typer.Option(help="folder, table or simulated.")] = "folder",
    process: Annotated[Names, typer.Option(help="A column that is a treatment.")] = None,
    condition: Annotated[Names, typer.Option(help="A column that is a test condition.")] = None,
    ignore: Annotated[Names, typer.Option(help="A column that makes no difference.")] = None,
) -> None:
    """Write a commented campaign.toml."""
    from alloyloop import Campaign

    review, questions = DraftReview(), PriceQuestions()
    campaign = Campaign.create(
        folder,
        elements or (),
        maximize or (),
        minimize or (),
        from_file,
        unit=unit,
        balance=balance,
        family=family,
        like=like,
        alloy=alloy,
        batch_size=batch_size,
        max_batches=max_batches,
        step=step,
        pool=pool,
        phases=listed(phases),
        lab=lab,
        process=process or (),
        condition=condition or (),
        ignore=ignore or (),
        review=review,
        limit=limit or (),
        prices=assignments(listed(price)),
        ask_prices=questions,
    )
    say(f"Wrote {folder}/campaign.toml.")
    if questions.unanswered:
        say(f"cost needs a price per kg for {', '.join(questions.unanswered)}.", "yellow")
        say_next(f"fill in the lines marked FILL IN, then: alloyloop status {shell_word(folder)}")
        return
    found = campaign.status()
    _tell(found["defaults"], [])
    importing = f"alloyloop import {shell_word(folder)} {shell_word(str(from_file))}"
    importing += " --skip-bad-rows" if review.has_bad_rows else ""
    say_next(f"read it, then: {importing if from_file else found['next']}")


@app.command(rich_help_panel=PANEL)
def step(
    folder: Folder,
    force: Annotated[
        bool, typer.Option("--force", help="Propose although results are out.")
    ] = False,
    size: Annotated[int | None, typer.Argument(help="After --force: that batch's size.")] = None,
) -> None:
    """One tick: take in results, and send the next batch if it is due."""
    if size is not None and not force:
        raise typer.BadParameter("A size goes with --force, as in: step DIR --force 4")
    with working("Opening the campaign") as update:

        def call(stage: str, work: Callable[[], bool | None]) -> bool | None:
            update(_STAGE_WORDS[stage])
            return work()

        campaign = open_campaign(folder)
        report = campaign.step(force if size is None else size, call)
    finish_tick(campaign, report)


@app.command(rich_help_panel=PANEL)
def run(folder: Folder) -> None:
    """Tick until the campaign ends, as a Prefect flow."""
    _run(open_campaign(folder))


@app.command(rich_help_panel=PANEL)
def serve(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="Campaign folders.")],
    every: Annotated[str | None, typer.Option(help="Like 30s, 10m (the default) or 2h.")] = None,
    cron: Annotated[str | None, typer.Option(help="A cron expression.")] = None,
    timezone: Annotated[
        str | None, typer.Option(help="Of --cron, like Europe/Berlin; by default UTC.")
    ] = None,
) -> None:
    """Tick campaigns on a schedule, as Prefect deployments, until they are finished."""
    if every and cron:
        raise typer.BadParameter("Give --every or --cron, not both.")
    from alloyloop import serving

    signal.signal(signal.SIGINT, signal.default_int_handler)
    raise typer.Exit(0 if serving.serve(folders, every, cron, say, timezone=timezone) else 1)


@app.command(rich_help_panel=PANEL)
def example_node(
    port: Annotated[int, typer.Option(min=1, max=65535, help="On 127.0.0.1.")] = 2000,
    seconds: Annotated[float, typer.Option(min=0, help="How long a sample takes.")] = 0,
) -> None:
    """A MADSci node backed by the simulated lab, to try an instrument campaign on."""
    from alloyloop import serve_example_node

    serve_example_node(port, seconds)


@app.command(rich_help_panel=PANEL)
def status(folder: Folder, as_json: AsJson = False) -> None:
    """The state, what is awaited, the best alloys, and the next thing to do."""
    (show_json if as_json else show_status)(open_campaign(folder).status())


def finish_tick(campaign: "Campaign", report: "TickReport") -> None:
    _tell(report.done, report.refused)
    found = campaign.status()
    _tell([], report.besides(found["problems"]))
    if report.finished:
        show_status(found)
    else:
        show_awaited(found, with_reasons=bool(report.done))
        if report.done and found["batches"] == 1:
            _tell(found["defaults"], [])
        say_next(found["next"])
    raise typer.Exit(1 if report.refused else 0)


def _tell(done: list[str], refused: list[str]) -> None:
    if done:
        say("\n".join(done))
    for line in refused[:MAX_PROBLEMS]:
        complain(line)
    if len(refused) > MAX_PROBLEMS:
        complain(f"{len(refused) - MAX_PROBLEMS} more problems are in `status --json`.")


def stage_words(update: Callable[[str], None]) -> Callable[[str], None]:
    """Words for the spinner; a log has no spinner, so there they are printed."""
    return update if err.is_terminal else say


def _run(campaign: "Campaign") -> None:
    told: list[str] = []

    def watch(report: "TickReport") -> None:
        problems = report.refused + report.standing
        _tell(report.done, [line for line in problems if line not in told])
        told[:] = problems

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with working("Opening the campaign") as update:
        finished = campaign.run(watch, stage_words(update))
    found = campaign.status()
    if finished:
        found["next"] = f"open {campaign.report()}"
    show_status(found)
    raise typer.Exit(0 if finished else 1)
