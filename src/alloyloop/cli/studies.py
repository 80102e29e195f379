"""Questions to settle before a sample is spent."""

from pathlib import Path
from typing import Annotated

import typer

from alloyloop import caveated, interval, shell_word, spec_path
from alloyloop.cli.app import (
    AsJson,
    Folder,
    Settings,
    app,
    assignments,
    listed,
    open_campaign,
    open_to_read,
)
from alloyloop.cli.status_view import beside_incumbent, with_unit
from alloyloop.cli.terminal import (
    progress,
    say,
    say_next,
    share,
    show,
    show_json,
    show_outside,
    show_table,
    working,
)

PANEL = "Plan ahead"
seed = typer.Typer(
    help="Compare seeding strategies, or cut a space down to a pool.", no_args_is_help=True
)
app.add_typer(seed, name="seed", rich_help_panel=PANEL)

Strategies = Annotated[list[str] | None, typer.Option(help="Seeding strategies, with commas.")]
Output = Annotated[Path | None, typer.Option(help="A folder for plots; by default beside DIR.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Processes; by default one a core.")]


@app.command(rich_help_panel=PANEL)
def predict(
    folder: Folder,
    formulas: Annotated[list[str], typer.Argument(metavar="FORMULA-OR-SAMPLE...")],
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """What the campaign's models expect of any alloy, or of a sample or melt given its results."""
    with working("Fitting the models"):
        answers = open_to_read(folder).predict(formulas, assignments(settings))
    if as_json:
        show_json(answers)
        return
    first = answers[0]
    variables = list(dict.fromkeys(name for one in answers for name in one["treatment"]))
    names = list(dict.fromkeys(name for one in answers for name in one["predictions"]))
    phase = ["P(phase)", "by the phase prior"]
    show_table(
        caveated("Predictions with 90% intervals", first["simulated"]),
        [
            "sample",
            with_unit("alloy", first["unit"]),
            *variables,
            *first["conditions"],
            *names,
            *phase,
        ],
        [
            [
                one["sample_id"] or one["melt_id"],
                one["formula"],
                *map(one["treatment"].get, variables),
                *one["conditions"].values(),
                *(beside_incumbent(interval(one["predictions"].get(n)), n, one) for n in names),
                share(one["probability"]),
                one.get("phase_reason"),
            ]
            for one in answers
        ],
    )
    if incumbent := first.get("incumbent"):
        show(incumbent["words"])
    show_outside(answers)
    for name, prediction in first["predictions"].items():
        if prediction.get("source", "measured") != "measured":
            say(f"{name} has too few results yet, so it comes from {prediction['source']}.")
        far = [a["formula"] for a in answers if "extrapolated" in a["predictions"].get(name, ())]
        if far:
            alloys = ", ".join(dict.fromkeys(far))
            show(
                f"Outside the range of that source, so do not rely on its {name}: {alloys}.",
                "yellow",
            )
    if missing := [name for name in first["unpredicted"] if name not in names]:
        say(f"No result, law or model gives a value of {', '.join(missing)} yet.")
    beyond: dict[str, list[str]] = {}
    for one in (one for one in answers if one["beyond_data"]):
        beyond.setdefault(one["formula"], []).extend(one["beyond_data"])
    for alloy, ways in beyond.items():
        show(f"Outside all data, so unsure: {alloy} ({', '.join(dict.fromkeys(ways))}).", "yellow")
    say_next(f'to have one made: alloyloop add {shell_word(folder)} FORMULA --reason "..."')


@app.command(rich_help_panel=PANEL)
def backtest(
    folder: Folder,
    repeats: Annotated[int, typer.Option(min=1, help="Campaigns for each combination.")] = 10,
    strategy: Strategies = None,
    policy: Annotated[list[str] | None, typer.Option(help="Policies, with commas.")] = None,
    batches: Annotated[
        int | None, typer.Option(min=1, help="By default max_batches, or 6.")
    ] = None,
    goal: Annotated[float, typer.Option(min=0, max=1, help="A share of the hypervolume.")] = 0.9,
    output: Output = None,
    workers: Workers = None,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler's address.")] = None,
    as_json: AsJson = False,
) -> None:
    """Repeated campaigns on a table or simulated lab. Run it again to resume."""
    campaign = open_campaign(folder)
    with progress("Campaigns") as advance:
        result = campaign.backtest(
            repeats=repeats,
            strategies=listed(strategy),
            policies=listed(policy),
            batches=batches,
            goal=goal,
            output=output,
            workers=workers,
            scheduler=scheduler,
            progress=advance,
        )
    if as_json:
        show_json(result)
    else:
        show_table(
            caveated("Share of the hypervolume", result["simulated"]),
            [
                "strategy",
                "policy",
                "seed batch",
                "at the end",
                "10 to 90%",
                f"reach {goal:g}",
                "median samples",
                "CPU s a batch",
            ],
            [
                [
                    *(arm["strategy"], arm["policy"], arm["mean"][0], arm["mean"][-1]),
                    f"{arm['p10'][-1]:.2f} to {arm['p90'][-1]:.2f}",
                    *(
                        share(arm["reached_goal"]),
                        arm["samples_to_goal"] or "not reached",
                        arm["seconds"],
                    ),
                ]
                for arm in result["summary"]
            ],
        )
    say_next(f"open {result['plots']}")


@seed.command()
def compare(
    folder: Folder,
    repeats: Annotated[int, typer.Option(min=1, help="Seeds for each strategy.")] = 200,
    strategy: Strategies = None,
    size: Annotated[int | None, typer.Option(min=1, help="By default batch_size.")] = None,
    output: Output = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Seeding strategies side by side."""
    campaign = open_campaign(folder)
    with progress("Seeds") as advance:
        result = campaign.compare_seeds(
            repeats=repeats,
            strategies=listed(strategy),
            size=size,
            output=output,
            workers=workers,
            progress=advance,
        )
    if as_json:
        show_json(result)
    else:
        columns = result["strategies"]
        show_table(
            caveated(f"Means over {repeats} seeds of {result['size']}", result["simulated"]),
            ["", *columns],
            [
                [metric.replace("_", " "), *(one[metric]["mean"] for one in columns.values())]
                for metric in next(iter(columns.values()))
            ],
        )
    say_next(f"open {result['plots']}, and set [seeding] strategy")


@seed.command()
def downselect(
    folder: Folder,
    output: Annotated[Path, typer.Option(help="The pool file to write.")],
    size: Annotated[int, typer.Option(min=1, help="Alloys to keep.")] = 2000,
) -> None:
    """Cut the space down to a representative pool, by k-medoids."""
    with working("Clustering"):
        open_campaign(folder).downselect(size, output)
    say(f"Wrote {size:,} alloys to {output}.")
    pool = spec_path(output, folder)
    say_next(f'in [space], put pool = "{pool}" in place of the step or the old pool')
