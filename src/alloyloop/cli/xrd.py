"""Phase labels from X-ray patterns."""

from typing import Annotated

import typer

from alloyloop.cli.app import AsJson, By, Folder, Reason, app, open_campaign, open_to_read
from alloyloop.cli.data import PANEL
from alloyloop.cli.terminal import say, say_next, show, show_json, show_table, working


@app.command(rich_help_panel=PANEL)
def xrd(
    folder: Folder,
    samples: Annotated[
        list[str] | None,
        typer.Argument(metavar="[SAMPLE]...", help="By default, all with a pattern and no phase."),
    ] = None,
    batch: Annotated[int | None, typer.Option(help="All the samples of this batch.")] = None,
    accept: Annotated[
        bool, typer.Option("--accept", help="Record the suggestions as phase labels.")
    ] = False,
    reason: Reason = "",
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Index X-ray patterns against FCC, BCC and HCP, and suggest phase labels."""
    from alloyloop import pattern_in_words, shell_word

    named = samples or []
    if accept and as_json:
        raise typer.BadParameter("--json lists the suggestions, so it does not go with --accept.")
    if accept:
        say(open_campaign(folder, by).accept_phases(*named, batch=batch, reason=reason))
        say_next(f"alloyloop step {shell_word(folder)}")
        return
    campaign = open_to_read(folder)
    with working("Indexing the patterns"):
        found = campaign.suggest_phases(*named, batch=batch)
    if as_json:
        show_json(found)
        return
    if not found["samples"]:
        say("No sample has an X-ray pattern and no phase. To see others, name them or a --batch.")
        return
    for one in found["samples"]:
        show(f"\n{one['sample_id']}: {one['suggested'] or 'no suggestion'}", "bold")
        words = [pattern_in_words(pattern) for pattern in one["patterns"]]
        if not any(one["reason"] in said for said in words):
            show(f"  {one['reason']}")
        for pattern, said in zip(one["patterns"], words, strict=True):
            show(f"  {pattern['file']}: {said}")
            if left := [f"{p['two_theta']:.2f}°" for p in pattern["peaks"] if not p["hkl"]]:
                show(f"  Peaks that remain: {', '.join(left)}", "yellow")
            rows = [
                (f"{p['two_theta']:.2f}", f"{p['relative_height']:.1%}", p["hkl"] or "remains")
                for p in (pattern["peaks"] if named else ())
            ]
            show_table(f"Peaks of {pattern['file']}", ["2θ (°)", "height", "hkl"], rows)
    show(f"\n{found['caveat']}")
    if any(one["can_accept"] for one in found["samples"]):
        given = [folder, *named, *([] if batch is None else ["--batch", str(batch)])]
        say_next(f'alloyloop xrd {" ".join(map(shell_word, given))} --accept --reason "..."')
