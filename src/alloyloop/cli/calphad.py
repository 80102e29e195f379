"""The command that screens a space by CALPHAD."""

from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from alloyloop import counted, spec_path
from alloyloop.cli.app import AsJson, Folder, app, comma_separated, open_campaign
from alloyloop.cli.studies import PANEL, Workers
from alloyloop.cli.terminal import progress, say, say_next, show_json, show_table

_MOST_ROWS = 10


@app.command(rich_help_panel=PANEL)
def calphad(
    folder: Folder,
    database: Annotated[Path, typer.Option(help="A thermodynamic database, as a TDB file.")],
    temperature: Annotated[
        str, typer.Option(help="The temperature with its unit, like 1173K or 900C.")
    ],
    output: Annotated[Path, typer.Option(help="The pool file to write.")],
    size: Annotated[
        int | None,
        typer.Option(min=1, help="Take only this many alloys, chosen to represent the space."),
    ] = None,
    melting: Annotated[
        bool, typer.Option(help="Find the solidus and the liquidus, which takes most of the time.")
    ] = True,
    suspend: Annotated[
        list[str] | None, typer.Option(help="The database's phases to leave out, with commas.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a file that calphad did not write.")
    ] = False,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler that does the work.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the space as a pool, with each alloy's equilibrium phases.

    The pool also has each alloy's solidus and liquidus, and its columns can be used in constraints.
    It needs pycalphad and your own thermodynamic database. If it is interrupted, run it again to
    resume.

        alloyloop calphad fcc --database X.tdb --temperature 900C --output pool.csv
    """
    campaign = open_campaign(folder)
    with ExitStack() as stack:
        # The bar appears once the input is accepted, so that a refusal stands alone.
        bar = cache(lambda: stack.enter_context(progress("Alloys")))
        run = campaign.calphad(
            database,
            temperature,
            output,
            size=size,
            melting=melting,
            suspend=comma_separated(suspend),
            overwrite=overwrite,
            workers=workers,
            scheduler=scheduler,
            say=say,
            progress=lambda done, total: bar()(done, total),
        )
    if as_json:
        show_json(run)
    else:
        commonest = list(run["phases"].items())[:_MOST_ROWS]
        if rest := sum(list(run["phases"].values())[_MOST_ROWS:]):
            commonest.append(("others", rest))
        show_table(f"Equilibria at {run['kelvin']:g} K", ["phases", "alloys"], commonest)
    say(f"Wrote {counted(run['alloys'], 'alloy')} to {output}; {run['failed']:,} failed.")
    if run["failed"]:
        say("Where no equilibrium was found, the phases and fractions are blank.", "yellow")
    if unmelted := run["failed_melting"]:
        say(f"The solidus or liquidus of {counted(unmelted, 'alloy')} is blank.", "yellow")
    pool = spec_path(output, folder)
    say_next(f'in [space], put pool = "{pool}" in place of the step or the old pool')
