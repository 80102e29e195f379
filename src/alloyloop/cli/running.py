"""The commands that start and advance a campaign."""

import signal
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from alloyloop import Command, counted
from alloyloop.cli.app import (
    AsJson,
    Folder,
    Verbose,
    app,
    assignments,
    comma_separated,
    open_campaign,
)
from alloyloop.cli.draft_review import DraftReview, PriceQuestions
from alloyloop.cli.status_view import show_status, show_step
from alloyloop.cli.terminal import complain, err, say, say_next, show_json, working

if TYPE_CHECKING:
    from alloyloop import Campaign, TickReport

PANEL = "Run a campaign"
Names = list[str] | None
_MOST_PROBLEMS = 20
"""The most new problems that `run` prints after one step."""
_STAGE_WORDS = {
    "collect": "Collecting results",
    "decide": "Deciding",
    "learn": "Fitting the models",
    "propose": "Choosing alloys",
    "dispatch": "Sending samples",
}


@app.command(rich_help_panel=PANEL)
def demo(
    folder: Folder = "alloyloop-demo",
    alloy: Annotated[
        str, typer.Option(help="Which campaign: aluminium or high-entropy.")
    ] = "aluminium",
) -> None:
    """Run a whole campaign on a simulated lab, and write its report.

    `aluminium` seeks an Al-Mg-Si alloy and an ageing treatment that beat AA6061-T6 in strength and
    elongation. It cuts its melts into coupons. `high-entropy` seeks a hard, light, single-phase FCC
    alloy. A demo that was stopped goes on where it was.
    """
    from alloyloop import Campaign

    campaign = Campaign.demo(folder, alloy)
    say(f"This is the {alloy} demo. Every result is simulated.")
    _run(campaign, folder)


@app.command(rich_help_panel=PANEL)
def init(
    folder: Folder,
    from_file: Annotated[
        Path | None,
        typer.Option("--from", help="Draft the spec from this table of your alloys and results."),
    ] = None,
    elements: Annotated[Names, typer.Option(help="The elements, like Al,Co,Ni.")] = None,
    unit: Annotated[
        str | None,
        typer.Option(help='The unit of amounts: at%, wt%, "atomic fraction" or "mass fraction".'),
    ] = None,
    balance: Annotated[
        str | None, typer.Option(help="The base metal, which makes up the rest, like Fe.")
    ] = None,
    family: Annotated[
        str | None, typer.Option(help='Start from a family, like "stainless steel".')
    ] = None,
    like: Annotated[str | None, typer.Option(help="Search around a grade, like 4140.")] = None,
    alloy: Annotated[
        str | None, typer.Option(help="Fix the alloy, like IN718, so that only treatments vary.")
    ] = None,
    maximize: Annotated[
        Names, typer.Option(help="A property to maximise. May be repeated.")
    ] = None,
    minimize: Annotated[
        Names, typer.Option(help="A property to minimise. May be repeated.")
    ] = None,
    limit: Annotated[
        Names, typer.Option(help='A limit, like "strength >= 300 MPa". May be repeated.')
    ] = None,
    price: Annotated[
        Names, typer.Option(help="The price of a kg of each element, like Al=2.5,Mg=3.5.")
    ] = None,
    phases: Annotated[Names, typer.Option(help="The single phases that count, like FCC.")] = None,
    batch_size: Annotated[int, typer.Option(help="The number of samples in a batch.")] = 8,
    max_batches: Annotated[
        int | None, typer.Option(help="Stop after this many batches, the first included.")
    ] = None,
    step: Annotated[
        float | None,
        typer.Option(help="The step between the amounts that are tried, in their unit."),
    ] = None,
    pool: Annotated[
        str | None, typer.Option(help="A file of candidate alloys to choose from.")
    ] = None,
    lab: Annotated[
        str, typer.Option(help="The kind of lab: folder, table or simulated.")
    ] = "folder",
    process: Annotated[
        Names, typer.Option(help="A column of the table that is a treatment to optimise.")
    ] = None,
    condition: Annotated[
        Names, typer.Option(help="A column of the table that is a test condition.")
    ] = None,
    ignore: Annotated[
        Names, typer.Option(help="A column of the table that makes no difference.")
    ] = None,
) -> None:
    """Start a campaign, by writing a commented campaign.toml.

    Say which alloys to search in one of these ways:

    - `--like GRADE` searches around that grade, which is made in the first batch.
    - `--family NAME` starts from a family's elements, bounds, rules and treatments. `--elements`
      replaces its elements.
    - `--elements` names the elements. With `--unit wt%` and `--balance`, the usual bounds and rules
      of that base metal are written too.
    - `--alloy GRADE` fixes the composition, so that only treatments vary.
    - `--from FILE` drafts the spec from a table. `--process`, `--condition` and `--ignore` say what
      a column is.

    Then say what you want, with `--maximize`, `--minimize` and `--limit`. Limits alone are enough.

    `--minimize cost` computes the cost from prices per kg, unless the table has that column. At a
    terminal, missing prices are asked for. Otherwise their lines are marked for you to fill in.

        alloyloop init steel --like 4140 --maximize yield_strength
        alloyloop init fcc --elements Al,Co,Ni --maximize hardness --phases FCC
    """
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
        phases=comma_separated(phases),
        lab=lab,
        process=process or (),
        condition=condition or (),
        ignore=ignore or (),
        review=review,
        limit=limit or (),
        prices=assignments(comma_separated(price)),
        ask_prices=questions,
    )
    say(f"Wrote {folder}/campaign.toml.")
    if questions.unanswered:
        say(f"cost needs a price per kg for {', '.join(questions.unanswered)}.", "yellow")
        say_next(f"fill in the lines marked FILL IN, then: {Command('status', folder)}")
        return
    summary = campaign.status()
    for remark in summary["defaults"]:
        say(remark)
    following = summary["next"]
    if from_file:
        following = str(
            Command("import", folder, str(from_file), skip_bad_rows=review.has_bad_rows)
        )
    say_next(f"read it, then: {following}")


@app.command(rich_help_panel=PANEL)
def step(
    folder: Folder,
    force: Annotated[
        bool, typer.Option("--force", help="Propose a batch although results are still awaited.")
    ] = False,
    size: Annotated[
        int | None, typer.Argument(help="With --force, the size of that batch.")
    ] = None,
    verbose: Verbose = False,
) -> None:
    """Take in new results, and send the next batch if it is due.

    A step reads the inbox, asks the lab, fits the models and proposes samples, as far as any of
    that is due. It never waits for the lab, so you can run it as often as you like.

    It prints the next thing to do first, and fits one screen. Its last lines count whatever did not
    fit. `--verbose` shows everything, with the predictions and the reason for each pick. The exit
    status is 1 if anything was refused.

        alloyloop step steel
        alloyloop step steel --force 4
    """
    if size is not None and not force:
        raise typer.BadParameter("A size goes with --force, as in: step DIR --force 4")
    with working("Opening the campaign") as update:

        def call(stage: str, work: Callable[[], bool | None]) -> bool | None:
            update(_STAGE_WORDS[stage])
            return work()

        campaign = open_campaign(folder)
        report = campaign.step(force if size is None else size, call)
    finish_step(campaign, report, folder, verbose)


@app.command(rich_help_panel=PANEL)
def run(folder: Folder) -> None:
    """Keep stepping until the campaign ends.

    It runs as a Prefect flow, picks up result files as they arrive, and keeps `DIR/report.html` up
    to date. A refused file does not stop it. Press Ctrl-C to stop; you can run it again later.
    """
    _run(open_campaign(folder), folder)


@app.command(rich_help_panel=PANEL)
def serve(
    folders: Annotated[list[str], typer.Argument(metavar="DIR...", help="The campaigns' folders.")],
    every: Annotated[
        str | None, typer.Option(help="The time between steps, like 30s, 10m (the default) or 2h.")
    ] = None,
    cron: Annotated[
        str | None, typer.Option(help="A cron expression, in place of --every.")
    ] = None,
    timezone: Annotated[
        str | None,
        typer.Option(help="The time zone of --cron, like Europe/Berlin. By default UTC."),
    ] = None,
) -> None:
    """Step campaigns on a schedule, until they are finished.

    Each campaign becomes a Prefect deployment, and its report is kept up to date. A refused file
    does not stop it.

        alloyloop serve steel ageing --every 10m
        alloyloop serve steel --cron "0 7 * * *" --timezone Europe/Berlin
    """
    if every and cron:
        raise typer.BadParameter("Give --every or --cron, not both.")
    from alloyloop import serving

    signal.signal(signal.SIGINT, signal.default_int_handler)
    raise typer.Exit(0 if serving.serve(folders, every, cron, say, timezone=timezone) else 1)


@app.command(rich_help_panel=PANEL)
def example_node(
    port: Annotated[
        int, typer.Option(min=1, max=65535, help="The port to listen on, at 127.0.0.1.")
    ] = 2000,
    seconds: Annotated[float, typer.Option(min=0, help="How many seconds a sample takes.")] = 0,
) -> None:
    """Serve a simulated instrument, to try an instrument campaign on.

    It is a MADSci node, and its results come from the simulated lab.
    """
    from alloyloop import serve_example_node

    serve_example_node(port, seconds)


@app.command(rich_help_panel=PANEL)
def status(folder: Folder, verbose: Verbose = False, as_json: AsJson = False) -> None:
    """Show what to do next, any problems, the best alloys and what is awaited.

    It fits one screen, and its last lines count whatever did not fit. A problem is something that
    you must fix, such as a refused file. A flag is a warning, such as an outlier or a melt that is
    off its target. A remark below a best alloy says what it needs to be confirmed.

    `--verbose` shows every row, with its predictions and the reason for its pick. Use it to review
    a batch before you approve it. It also shows the melts in use, the progress, what the models
    start from, how earlier predictions have held, and the hash of the last event.

    `--json` prints every field of the Python type `Status`. No model is fitted, and nothing is
    recorded.
    """
    summary = open_campaign(folder).status()
    if as_json:
        show_json(summary)
    else:
        show_status(summary, folder, verbose)


def finish_step(
    campaign: "Campaign",
    report: "TickReport",
    folder: str,
    verbose: bool = False,
    with_awaited: bool = True,
) -> NoReturn:
    """Prints the outcome of a step, and exits with status 1 if it refused anything."""
    show_step(report, campaign.status(), folder, verbose, with_awaited)
    raise typer.Exit(1 if report.refused else 0)


def _run(campaign: "Campaign", folder: str) -> NoReturn:
    """Runs a campaign to its end, prints each step's news and the final status, and exits."""
    known_problems: list[str] = []

    def watch(report: "TickReport") -> None:
        for message in report.done:
            say(message)
        problems = report.refused + report.standing
        new = [problem for problem in problems if problem not in known_problems]
        for problem in new[:_MOST_PROBLEMS]:
            complain(problem)
        if len(new) > _MOST_PROBLEMS:
            rest = counted(len(new) - _MOST_PROBLEMS, "more problem")
            complain(f"Not shown: {rest}. See: {Command('status', folder, verbose=True)}")
        known_problems[:] = problems

    signal.signal(signal.SIGINT, signal.default_int_handler)
    with working("Opening the campaign") as update:
        # A log has no spinner, so there the stages are printed.
        finished = campaign.run(watch, update if err.is_terminal else say)
    summary = campaign.status()
    if finished:
        summary["next"] = f"open {campaign.report()}"
    show_status(summary, folder)
    raise typer.Exit(0 if finished else 1)
