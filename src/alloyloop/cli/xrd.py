"""The command that suggests phase labels from X-ray patterns."""

from typing import Annotated

import typer

from alloyloop import Command
from alloyloop.cli.app import AsJson, By, Folder, Reason, app, open_campaign, open_to_read
from alloyloop.cli.data import PANEL
from alloyloop.cli.terminal import say, say_next, show, show_json, show_table, working


@app.command(rich_help_panel=PANEL)
def xrd(
    folder: Folder,
    samples: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SAMPLE]...",
            help="The samples. By default all that have a pattern and no phase.",
        ),
    ] = None,
    batch: Annotated[int | None, typer.Option(help="Take all the samples of this batch.")] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Record the suggestions as phase labels.")
    ] = False,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Suggest phase labels from the samples' X-ray patterns.

    Each pattern is indexed against FCC, BCC and HCP. If you name samples, their peaks are listed
    too. Nothing is recorded until you give `--accept` and a `--reason`. A label that exists is
    never replaced.

        alloyloop xrd fcc --batch 2 --accept --reason "I have checked the fits"
    """
    from alloyloop import pattern_in_words

    named = samples or []
    if accept and as_json:
        raise typer.BadParameter("--json lists the suggestions, so it does not go with --accept.")
    if accept:
        say(open_campaign(folder, by).accept_phases(*named, batch=batch, reason=reason))
        say_next(Command("step", folder))
        return
    campaign = open_to_read(folder)
    with working("Indexing the patterns"):
        suggestions = campaign.suggest_phases(*named, batch=batch)
    if as_json:
        show_json(suggestions)
        return
    if not suggestions["samples"]:
        say("No sample has an X-ray pattern and no phase. To see others, name them or a --batch.")
        return
    for sample in suggestions["samples"]:
        show(f"\n{sample['sample_id']}: {sample['suggested'] or 'no suggestion'}", "bold")
        words = [pattern_in_words(pattern) for pattern in sample["patterns"]]
        if not any(sample["reason"] in text for text in words):
            show(f"  {sample['reason']}")
        for pattern, description in zip(sample["patterns"], words, strict=True):
            show(f"  {pattern['file']}: {description}")
            if unexplained := [
                f"{peak['two_theta']:.2f}°" for peak in pattern["peaks"] if not peak["hkl"]
            ]:
                show(f"  Peaks that remain: {', '.join(unexplained)}", "yellow")
            rows = [
                (
                    f"{peak['two_theta']:.2f}",
                    f"{peak['relative_height']:.1%}",
                    peak["hkl"] or "remains",
                )
                for peak in (pattern["peaks"] if named else ())
            ]
            show_table(f"Peaks of {pattern['file']}", ["2θ (°)", "height", "hkl"], rows)
    show(f"\n{suggestions['caveat']}")
    if any(sample["can_accept"] for sample in suggestions["samples"]):
        of_batch = None if batch is None else str(batch)
        say_next(Command("xrd", folder, *named, batch=of_batch, accept=True, reason=...))
