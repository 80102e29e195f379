"""The commands that answer questions before any sample is made."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Command, caveated, interval, spec_path
from alloyloop.cli.alloy_tables import (
    alloy_header,
    beside_incumbent,
    probability_header,
    setting_of,
    variable_header,
    with_unit,
)
from alloyloop.cli.app import (
    AsJson,
    Folder,
    Settings,
    app,
    assignments,
    comma_separated,
    open_campaign,
    open_to_read,
)
from alloyloop.cli.terminal import (
    probability,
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

if TYPE_CHECKING:
    from alloyloop import Prediction

PANEL = "Plan ahead"
seed = typer.Typer(
    help="Compare seeding strategies, or cut a space down to a pool.", no_args_is_help=True
)
app.add_typer(seed, name="seed", rich_help_panel=PANEL)

Strategies = Annotated[
    list[str] | None, typer.Option(help="The seeding strategies to compare, with commas.")
]
Output = Annotated[
    Path | None, typer.Option(help="The folder to write to. By default one beside DIR.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, help="The number of processes. By default one for each core.")
]


@app.command(rich_help_panel=PANEL)
def predict(
    folder: Folder,
    formulas: Annotated[
        list[str],
        typer.Argument(
            metavar="FORMULA-OR-SAMPLE...", help="Formulas, grades, or the ids of samples or melts."
        ),
    ],
    settings: Settings = None,
    as_json: AsJson = False,
) -> None:
    """Predict the properties of any alloy, sample or melt.

    Each property comes with its 90% interval. With a phase goal, the chance of that phase is given
    with its reason. Before any result, the predictions come from prior knowledge. The command names
    the properties that nothing predicts yet, and each alloy that lies outside all data.

    For a sample, its own results count. For a melt, or a coupon with `--set`, it predicts another
    coupon of that melt. A formula stands for a new melt.

    `--set` takes a process variable or a test condition. A variable that you leave open gets an
    answer for several of its levels.

        alloyloop predict steel 4140 --set tempering_time=2
    """
    with working("Fitting the models"):
        answers = open_to_read(folder).predict(formulas, assignments(settings))
    if as_json:
        show_json(answers)
        return
    first = answers[0]
    units = first["treatment_units"]
    variables = list(dict.fromkeys(name for answer in answers for name in answer["treatment"]))
    title = caveated("Predictions with 90% intervals", first["simulated"])
    # Settings that every row shares go into the title, to leave room for the predictions.
    shared = {
        name: level
        for name, level in first["treatment"].items()
        if all(answer["treatment"].get(name) == level for answer in answers)
    }
    if shared:
        stated = (with_unit(name, level, units) for name, level in shared.items())
        title += f", with {', '.join(stated)}"
    variables = [name for name in variables if name not in shared]
    names = list(dict.fromkeys(name for answer in answers for name in answer["predictions"]))
    show_table(
        title,
        [
            "sample",
            alloy_header("alloy", first["unit"]),
            *(variable_header(name, units) for name in variables),
            *first["conditions"],
            *(first["headers"].get(name, name) for name in names),
            probability_header(first["wanted_phases"]),
        ],
        [
            [
                answer["sample_id"] or answer["melt_id"],
                answer["formula"],
                *map(answer["treatment"].get, variables),
                *answer["conditions"].values(),
                *(
                    beside_incumbent(interval(answer["predictions"].get(n)), n, answer)
                    for n in names
                ),
                probability(answer["probability"]),
            ]
            for answer in answers
        ],
    )
    reasons = {answer["formula"]: answer.get("phase_reason") for answer in answers}
    for alloy, reason in reasons.items():
        if reason:
            show(f"{alloy}: by the phase prior, {reason}.")
    if incumbent := first.get("incumbent"):
        show(incumbent["words"])
    show_outside(answers)
    for name, prediction in first["predictions"].items():
        if prediction.get("source", "measured") != "measured":
            say(f"{name} has too few results yet, so it comes from {prediction['source']}.")
        far = [
            answer["formula"]
            for answer in answers
            if "extrapolated" in answer["predictions"].get(name, ())
        ]
        if far:
            alloys = ", ".join(dict.fromkeys(far))
            show(
                f"Outside the range of that source, so do not rely on its {name}: {alloys}.",
                "yellow",
            )
    if missing := [name for name in first["unpredicted"] if name not in names]:
        say(f"No result, law or model gives a value of {', '.join(missing)} yet.")
    beyond: dict[str, list[str]] = {}
    for answer in (answer for answer in answers if answer["beyond_data"]):
        beyond.setdefault(answer["formula"], []).extend(answer["beyond_data"])
    for alloy, ways in beyond.items():
        show(f"Outside all data, so unsure: {alloy} ({', '.join(dict.fromkeys(ways))}).", "yellow")
    say_next(f"to have one made: {_order(folder, answers, shared)}")


def _order(
    folder: str, answers: "Sequence[Prediction]", shared: Mapping[str, float | str]
) -> Command:
    """The `add` command for a predicted alloy. What differs between the answers is left to fill in.

    `shared` has the settings that all answers have.
    """
    subjects = {answer["melt_id"] or answer["formula"] for answer in answers}
    variables = dict.fromkeys(name for answer in answers for name in answer["treatment"])
    settings = tuple(f"{name}={setting_of(shared.get(name, 'VALUE'))}" for name in variables)
    subject = subjects.pop() if len(subjects) == 1 else "FORMULA"
    return Command("add", folder, subject, set=settings, reason=...)


@app.command(rich_help_panel=PANEL)
def backtest(
    folder: Folder,
    repeats: Annotated[
        int, typer.Option(min=1, help="The number of campaigns for each strategy and policy.")
    ] = 10,
    strategy: Strategies = None,
    policy: Annotated[
        list[str] | None, typer.Option(help="The policies to compare, with commas.")
    ] = None,
    batches: Annotated[
        int | None,
        typer.Option(min=1, help="The batches in each campaign. By default max_batches, or 6."),
    ] = None,
    goal: Annotated[
        float,
        typer.Option(min=0, max=1, help="The share of the hypervolume that counts as success."),
    ] = 0.9,
    output: Output = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, typer.Option(help="The address of a Dask scheduler that does the work.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run many campaigns on known results, to compare strategies and policies.

    The spec's lab must be `table` or `simulated`. Run i picks what a new campaign with the random
    seed `seed + i` would pick.

    A run's score is its share of the whole space's hypervolume, measured from the spec's
    `reference` or else from the space's worst value. With `[[tests]]`, only samples whose tests
    have been ordered count. A space that is too large to list is scored against a sample of it, so
    a share can pass 1.

    Checkpoints and plots go to `--output`, by default `DIR-backtest`. If it is interrupted, run it
    again to resume.

        alloyloop backtest fcc --repeats 20 --policy auto,random
    """
    campaign = open_campaign(folder)
    with progress("Campaigns") as advance:
        result = campaign.backtest(
            repeats=repeats,
            strategies=comma_separated(strategy),
            policies=comma_separated(policy),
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
                "first batch",
                "at the end",
                "10 to 90%",
                f"reach {goal:g}",
                "median samples",
                "CPU s per batch",
            ],
            [
                [
                    arm["strategy"],
                    arm["policy"],
                    f"{arm['mean'][0]:.2f}",
                    f"{arm['mean'][-1]:.2f}",
                    f"{arm['p10'][-1]:.2f} to {arm['p90'][-1]:.2f}",
                    share(arm["reached_goal"]),
                    arm["samples_to_goal"] or "not reached",
                    f"{arm['seconds']:.1f}",
                ]
                for arm in result["summary"]
            ],
        )
    say_next(f"open {result['plots']}")


@seed.command()
def compare(
    folder: Folder,
    repeats: Annotated[
        int, typer.Option(min=1, help="The number of first batches to draw with each strategy.")
    ] = 200,
    strategy: Strategies = None,
    size: Annotated[
        int | None, typer.Option(min=1, help="The samples in a first batch. By default batch_size.")
    ] = None,
    output: Output = None,
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Compare the strategies for choosing the first batch.

    If the lab's results are not known beforehand, only the batches' spread in composition and in
    descriptors is compared.
    """
    campaign = open_campaign(folder)
    with progress("Seeds") as advance:
        result = campaign.compare_seeds(
            repeats=repeats,
            strategies=comma_separated(strategy),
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
                [
                    metric.replace("_", " "),
                    *(metrics[metric]["mean"] for metrics in columns.values()),
                ]
                for metric in next(iter(columns.values()))
            ],
        )
    say_next(f"open {result['plots']}, and set [seeding] strategy")


@seed.command()
def downselect(
    folder: Folder,
    output: Annotated[Path, typer.Option(help="The pool file to write.")],
    size: Annotated[int, typer.Option(min=1, help="The number of alloys to keep.")] = 2000,
) -> None:
    """Cut the space down to a pool of alloys that represent it.

    The alloys are the medoids of a k-medoids clustering. The pool keeps the feature and estimate
    columns that the spec uses.

        alloyloop seed downselect fcc --size 2000 --output pool.csv
    """
    with working("Clustering"):
        open_campaign(folder).downselect(size, output)
    say(f"Wrote {size:,} alloys to {output}.")
    pool = spec_path(output, folder)
    say_next(f'in [space], put pool = "{pool}" in place of the step or the old pool')
