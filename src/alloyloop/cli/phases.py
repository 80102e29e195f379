"""The commands that use the phase classifier without a campaign."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Command, counted, interval
from alloyloop.cli.app import AsJson, app, assignments
from alloyloop.cli.terminal import (
    complain,
    probability,
    say,
    say_next,
    show,
    show_json,
    show_outside,
    show_table,
    working,
)

if TYPE_CHECKING:
    from alloyloop import PhaseAnswer, PhaseFit

phase = typer.Typer(
    help="Predict phases, or fit a phase model to your own table.", no_args_is_help=True
)
app.add_typer(phase, name="phase", rich_help_panel="Plan ahead")

SheetOption = Annotated[
    str | None, typer.Option(help="The sheet to read, if the workbook has several.")
]
Words = list[str] | None
Layout = Annotated[
    Words,
    typer.Option(
        metavar="KEY=VALUE",
        help="How to read the table, like unit=wt%. The keys are those of [columns]: formula, "
        "elements, unit, balance, decimal, encoding, ignore and blank.",
    ),
]
_CONVERGED = 1.05
"""The largest R-hat of a chain that counts as converged."""


class PhaseModelKind(StrEnum):
    """The three models of Murakami et al. (arXiv:2504.20354)."""

    simple = "simple"
    mixed = "mixed"
    hierarchical = "hierarchical"


@phase.command()
def fit(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tables of alloys with their phases.")
    ],
    output: Annotated[
        Path, typer.Option(help="The model file to write. Its figures go beside it.")
    ] = Path("phase-model.json"),
    column: Annotated[
        str | None, typer.Option(help="The header of the column with the phases.")
    ] = None,
    label: Annotated[
        Words, typer.Option(help="What a label means, like gamma=FCC. May be repeated.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="Predict this numeric column instead.")] = None,
    sheet: SheetOption = None,
    layout: Layout = None,
    kind: Annotated[
        PhaseModelKind, typer.Option(help="Which of the three models of Murakami et al. to fit.")
    ] = PhaseModelKind.mixed,
    anchor: Annotated[
        Words, typer.Option(help="The formula of an anchor alloy. May be repeated.")
    ] = None,
    choose_anchors: Annotated[
        bool,
        typer.Option(
            "--choose-anchors", help="Choose the anchor alloys that give the highest evidence."
        ),
    ] = False,
    max_descriptors: Annotated[
        int, typer.Option(min=1, max=6, help="The most descriptors that one model may use.")
    ] = 5,
    correction: Annotated[
        bool, typer.Option(help="Correct the model with thermodynamics and trees.")
    ] = True,
    wbic: Annotated[
        str | None,
        typer.Option(
            metavar="N|all",
            help="Score the best N subsets of descriptors again by sampling (NUTS).",
        ),
    ] = None,
    threshold: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="The probability from which an alloy passes the screening."
        ),
    ] = 0.75,
    credit: Annotated[
        str, typer.Option(help="The source of the data, which is kept in the model.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    """Fit a phase model to your own tables, and save it as JSON.

    The model is a mixture of linear models around anchor alloys. Its figures are written beside it.
    Use it with `phase predict --model`, or as a campaign's phase prior.

    A table is read as a campaign reads it, and `--layout` takes the place of the spec's
    `[columns]`.

        alloyloop phase fit alloys.csv --layout "elements=Targ_{element}"
    """
    if wbic and (target or not (wbic == "all" or (wbic.isdecimal() and int(wbic)))):
        raise typer.BadParameter(
            "--wbic takes a number or `all`; a regression's evidence is exact."
        )
    from alloyloop import fit_phase_model

    with working("Reading") as update:
        report = fit_phase_model(
            files,
            output,
            column=column,
            labels=assignments(label),
            target=target,
            sheet=sheet,
            layout=assignments(layout),
            kind=kind.value,
            anchors=anchor or (),
            choose_anchors=choose_anchors,
            max_descriptors=max_descriptors,
            correction=correction,
            wbic="all" if wbic == "all" else int(wbic or 0),
            threshold=threshold,
            credit=credit,
            say=update,
        )
    (show_json if as_json else _show_fit)(report)
    say_next(
        f"open {report['plots']}, or: {Command('phase predict', 'FORMULA', model=str(output))}"
    )


@phase.command()
def predict(
    formulas: Annotated[
        Words, typer.Argument(metavar="FORMULA...", help="Formulas or grades, like CoCrFeNi.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(help="A table with a formula column, or with element columns.")
    ] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model from `phase fit`. By default the shipped one.")
    ] = None,
    sheet: SheetOption = None,
    layout: Layout = None,
    as_json: AsJson = False,
) -> None:
    """Predict whether alloys form a single solid solution, with its lattice and the reason.

    It needs no campaign. Amounts in a formula are molar ratios, and the names of grades work too. A
    table is read as a campaign reads it, and `--layout` takes the place of the spec's `[columns]`.
    A table of multi-principal alloys that states no unit is in at%.

    In `--json`, the contributions add up to the logit, before the answer for an alloy outside the
    model's range is made less sure. For a model that was fitted with `--target`, they add up to the
    estimate.

        alloyloop phase predict CoCrFeMnNi Al0.5CoCrFeNi
    """
    if not (formulas or file):
        raise typer.BadParameter("Give a FORMULA or --file.")
    from alloyloop import predict_phases

    answers = predict_phases(
        formulas or (), file=file, model=model, sheet=sheet, layout=assignments(layout)
    )
    errors = [answer["error"] for answer in answers if "error" in answer]
    if as_json:
        show_json(answers)
    else:
        header = ["alloy", "single phase", "estimate (90% interval)", "lattice", "why", "anchor"]
        header.append("largest contributions")
        show_table(
            "Predictions",
            header,
            [_prediction_row(answer) for answer in answers if "error" not in answer],
        )
        show_outside(answers)
        if file and "unit" not in assignments(layout) and len(errors) < len(answers):
            say("Amounts that state no unit were read as at%. For weights, add --layout unit=wt%.")
    for error in errors:
        complain(error)
    raise typer.Exit(1 if errors else 0)


def _prediction_row(answer: "PhaseAnswer") -> list[str]:
    """The cells of one alloy: its prediction, and the reason or else the largest contributions."""
    estimate = ""
    if "value" in answer:
        estimate = interval(
            {"value": answer["value"], "low": answer["low"], "high": answer["high"]}
        )
    lattices = answer.get("lattices", {})
    lattice = max(lattices, key=lambda name: lattices[name], default="")
    cells = [answer["formula"], probability(answer.get("probability")), estimate, lattice]
    if "reason" in answer:
        return [*cells, answer["reason"], "", ""]
    largest = sorted(answer["contributions"].items(), key=lambda pair: -abs(pair[1]))
    contributions = [
        f"{name} {part:+.3g}" if "value" in answer else f"{name} {part:+.1f}"
        for name, part in largest
        if name != "bias"
    ]
    return [*cells, "", answer["anchor"], ", ".join(contributions[:3])]


def _show_fit(report: "PhaseFit") -> None:
    """Prints what a phase model was fitted on, its weights, and its held-out scores."""
    target = report["target"]
    show(
        f"{report['rows']:,} rows gave {report['alloys']:,} alloys. Rows with no "
        f"{'value' if target else 'label'}: {report['unlabelled']}. "
        f"Duplicates{', averaged' if target else ''}: {report['duplicates']}."
    )
    if report["conflicts"]:
        show(
            f"Labels conflict for {counted(len(report['conflicts']), 'alloy')}; --json lists them. "
            "The majority counts, and a tie between single phase and not is left out."
        )
    if report["reported_on"] < report["alloys"]:
        show(f"Binaries have their own model; the other {report['reported_on']} follow.")
    show(f"Anchors: {', '.join(report['anchors'])}")
    show_table(
        "Free energy by Laplace's method; lower is better",
        ["model", "nats"],
        report["free_energy"].items(),
    )
    show_table(
        "The likeliest subset, with each anchor's weights"
        + (f" in standard deviations of {target}" if target else ""),
        ["descriptor", "inclusion", *report["weights"]],
        [
            [name, probability(report["inclusion"][name])]
            + [
                f"{weights[index]:+.2f} ± {report['deviations'][anchor][index]:.2f}"
                for anchor, weights in report["weights"].items()
            ]
            for index, name in enumerate(report["descriptors"])
        ],
    )
    keys = ["laplace", "wbic", "r_hat", "effective_draws", "divergences"]
    show_table("NUTS", keys, [[chain.get(key) for key in keys] for chain in report["wbic"][:20]])
    if doubtful := [
        chain for chain in report["wbic"] if chain["r_hat"] > _CONVERGED or chain["divergences"]
    ]:
        show(f"{len(doubtful)} chains diverged or have R-hat above {_CONVERGED}.", "yellow")
    if scores := report["held_out"]:
        numbers = [(key, value) for key, value in scores.items() if isinstance(value, float | int)]
        show_table("On chemical systems held out", ["", "value"], numbers)
        classes = [
            [key, *by_class.values()]
            for key in ("single_phase", "multi_phase")
            if isinstance(by_class := scores.get(key), dict)
        ]
        show_table("At a threshold of 0.5", ["", "precision", "recall", "F1", "support"], classes)
