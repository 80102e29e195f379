"""The phase classifier on its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Refusal, counted
from alloyloop.cli.app import AsJson, app, assignments
from alloyloop.cli.terminal import (
    complain,
    say_next,
    share,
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

SheetOption = Annotated[str | None, typer.Option(help="Of a workbook that has several.")]
Words = list[str] | None
Layout = Annotated[
    Words,
    typer.Option(
        metavar="KEY=VALUE", help="formula, elements, unit, balance, decimal or encoding: unit=wt%."
    ),
]
_CONVERGED = 1.05


class Kind(StrEnum):
    simple = "simple"
    mixed = "mixed"
    hierarchical = "hierarchical"


@phase.command()
def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Alloys with phases.")],
    output: Annotated[Path, typer.Option(help="Figures go beside it.")] = Path("phase-model.json"),
    column: Annotated[str | None, typer.Option(help="The phase column's header.")] = None,
    label: Annotated[Words, typer.Option(help="What a word means, as in gamma=FCC.")] = None,
    target: Annotated[str | None, typer.Option(help="Predict this numeric column instead.")] = None,
    sheet: SheetOption = None,
    layout: Layout = None,
    kind: Annotated[Kind, typer.Option(help="The paper's three models.")] = Kind.mixed,
    anchor: Annotated[Words, typer.Option(help="A formula; may be repeated.")] = None,
    choose_anchors: Annotated[bool, typer.Option("--choose-anchors", help="By evidence.")] = False,
    max_descriptors: Annotated[int, typer.Option(min=1, max=6, help="In a subset.")] = 5,
    correction: Annotated[bool, typer.Option(help="Add thermodynamics and trees.")] = True,
    wbic: Annotated[
        str | None, typer.Option(metavar="N|all", help="Rescore subsets by NUTS.")
    ] = None,
    threshold: Annotated[float, typer.Option(min=0, max=1, help="For screening.")] = 0.75,
    credit: Annotated[str, typer.Option(help="The data's source, kept in the model.")] = "",
    as_json: AsJson = False,
) -> None:
    """Fit the anchor mixture to a table, and save it as JSON."""
    if wbic and (target or not (wbic == "all" or (wbic.isdecimal() and int(wbic)))):
        raise typer.BadParameter(
            "--wbic takes a number or `all`; a regression's evidence is exact."
        )
    from alloyloop import fit_phase_model

    with _without_a_spec(), working("Reading") as say:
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
            say=say,
        )
    (show_json if as_json else _show_fit)(report)
    say_next(f"open {report['plots']}, or: alloyloop phase predict --model {output} FORMULA")


@phase.command()
def predict(
    formulas: Annotated[Words, typer.Argument(metavar="FORMULA...")] = None,
    file: Annotated[Path | None, typer.Option(help="A formula column, or element columns.")] = None,
    model: Annotated[Path | None, typer.Option(help="By default, the literature model.")] = None,
    sheet: SheetOption = None,
    layout: Layout = None,
    as_json: AsJson = False,
) -> None:
    """The probability of a single solid solution, and why."""
    if not (formulas or file):
        raise typer.BadParameter("Give a FORMULA or --file.")
    from alloyloop import predict_phases

    with _without_a_spec():
        answers = predict_phases(
            formulas or (), file=file, model=model, sheet=sheet, layout=assignments(layout)
        )
    errors = [_with_option(answer["error"]) for answer in answers if "error" in answer]
    if as_json:
        show_json(answers)
    else:
        header = ["alloy", "single phase", "estimate", "if so", "why", "anchor"]
        header.append("largest contributions")
        show_table("Predictions", header, [_answer(one) for one in answers if "error" not in one])
        show_outside(answers)
    for error in errors:
        complain(error)
    raise typer.Exit(1 if errors else 0)


def _with_option(message: str) -> str:
    """The table reader points to campaign.toml, which these commands do not have."""
    return message + " Here, give such a key as --layout KEY=VALUE." * ("[columns]" in message)


@contextmanager
def _without_a_spec() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise Refusal(_with_option(str(refusal))) from None


def _answer(one: "PhaseAnswer") -> list[str]:
    largest = sorted(one["contributions"].items(), key=lambda pair: -abs(pair[1]))
    reasons = [
        f"{name} {value:+.3g}" if "value" in one else f"{name} {value:+.1f}"
        for name, value in largest
        if name != "bias"
    ][:3]
    lattices = one.get("lattices", {})
    return [
        one["formula"],
        share(one.get("probability")),
        f"{one['value']:.4g} ± {one['deviation']:.2g}" if "value" in one else "",
        max(lattices, key=lambda name: lattices[name], default=""),
        *([one["reason"], "", ""] if "reason" in one else ["", one["anchor"], ", ".join(reasons)]),
    ]


def _show_fit(report: "PhaseFit") -> None:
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
            [name, share(report["inclusion"][name])]
            + [
                f"{w[n]:+.2f} ± {report['deviations'][a][n]:.2f}"
                for a, w in report["weights"].items()
            ]
            for n, name in enumerate(report["descriptors"])
        ],
    )
    keys = ["laplace", "wbic", "r_hat", "effective_draws", "divergences"]
    show_table("NUTS", keys, [[one.get(key) for key in keys] for one in report["wbic"][:20]])
    if doubtful := [
        one for one in report["wbic"] if one["r_hat"] > _CONVERGED or one["divergences"]
    ]:
        show(f"{len(doubtful)} chains diverged or have R-hat above {_CONVERGED}.", "yellow")
    if scores := report["held_out"]:
        numbers = [(key, value) for key, value in scores.items() if isinstance(value, float | int)]
        show_table("On chemical systems held out", ["", "value"], numbers)
        classes = [
            [key, *one.values()]
            for key in ("single_phase", "multi_phase")
            if isinstance(one := scores.get(key), dict)
        ]
        show_table("At a threshold of 0.5", ["", "precision", "recall", "F1", "support"], classes)
