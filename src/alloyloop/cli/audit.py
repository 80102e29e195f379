"""Reading and checking the record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import interval, number, shell_word
from alloyloop.cli.app import AsJson, Folder, SampleId, app, open_to_read
from alloyloop.cli.terminal import progress, say, say_next, share, show, show_json, show_table

if TYPE_CHECKING:
    from alloyloop import EventHeading

PANEL = "Audit"


@app.command(rich_help_panel=PANEL)
def history(
    folder: Folder,
    sample: Annotated[
        str | None, typer.Option(help="Only events about this sample or melt.")
    ] = None,
    batch: Annotated[int | None, typer.Option(help="Only events about this batch.")] = None,
    kind: Annotated[str | None, typer.Option(help="For example results_recorded.")] = None,
    since: Annotated[str | None, typer.Option(help="An ISO date or time, in UTC.")] = None,
    until: Annotated[str | None, typer.Option(help="Likewise; a date is included.")] = None,
    as_json: AsJson = False,
) -> None:
    """Everything that happened: what, when, who and why."""
    events = open_to_read(folder).history(
        sample=sample, batch=batch, kind=kind, since=since, until=until
    )
    if as_json:
        show_json(events)
        return
    if not events:
        say("No event matches.")
    _show_events(events)
    say_next(
        f"alloyloop explain {shell_word(folder)} SAMPLE, or: alloyloop verify {shell_word(folder)}"
    )


@app.command(rich_help_panel=PANEL)
def explain(folder: Folder, sample: SampleId, as_json: AsJson = False) -> None:
    """Why a sample was made, as it stood then, and what was measured afterwards."""
    found = open_to_read(folder).explain(sample)
    if as_json:
        show_json(found)
        return
    simulated = ", simulated" * found["simulated"]
    unit = "; amounts in wt%" * (found["unit"] == "wt%")
    show(f"{found['sample_id']}: {found['alloy']} ({found['status']}{simulated}{unit})", "bold")
    show(f"Batch {found['batch']}; {found['method']}.")
    if found["melt_id"]:
        show(f"It is from the melt {found['melt_id']}.")
    if found["batch"] or found["method"] != "imported":
        show(found["why"])
    for remark in found["remarks"]:
        show(remark, "yellow")
    show(
        f"Known then: {len(found['known'])} samples with results, {len(found['pending'])} pending."
    )
    if found["acquisition"] is not None:
        show(f"Acquisition value: {number(found['acquisition'])}", "dim")
    if found["probability"] is not None:
        show(f"Probability of coming out as wanted: {share(found['probability'])}")
    if found["phase_reason"]:
        show(f"By the phase prior, {found['phase_reason']}.")
    predicted = [(name, interval(said)) for name, said in found["predictions"].items()]
    by_chance = any("chances" in said for said in found["predictions"].values())
    show_table(
        "Predicted",
        ["property", "chances, or value (90% interval)" if by_chance else "value (90% interval)"],
        predicted,
    )
    inclusion = found["classifier"].get("inclusion", {}) if found["classifier"] else {}
    described = [(k, v, share(inclusion.get(k))) for k, v in (found["descriptors"] or {}).items()]
    show_table("Descriptors", ["descriptor", "value", "inclusion in the classifier"], described)
    for test in found["tests"]:
        gain = f" of {share(test['acquisition'])}" * bool(test["acquisition"])
        said = [f"{name} {interval(test['predictions'].get(name))}" for name in test["predictions"]]
        show(f"Round {test['round']}: {test['test']} ({test['status']}), {test['method']}{gain}.")
        if said:
            show(f"  Known or predicted then: {'; '.join(said)}.")
    show_table(
        "Measured",
        ["property", "value", "specimen", "from", "row", "method", ""],
        [
            [
                f"composition ({m['unit']})" if m["property"] == "composition" else m["property"],
                str(m["value"]),
                m["specimen"],
                m["source"],
                m["row"],
                m["method"],
                "retracted" if m["retracted"] else m["implausible"] and "implausible, not used",
            ]
            for m in (*found["measurements"], *found["of_melt"])
            if m["property"] != "details"
        ],
    )
    analysis = [
        [name, found["composition"].get(name, 0), number(amount), found["measured_sd"].get(name)]
        for name, amount in found["measured_composition"].items()
    ]
    show_table(f"Composition ({found['unit']})", ["element", "target", "measured", "sd"], analysis)
    files = [
        [f["name"], f["kind"], f["path"], " ".join(f["remarks"])] for f in found["attachments"]
    ]
    show_table("Attached", ["file", "kind", "kept as", "remark"], files)
    show_table("Notes", ["note"], [[text] for text in found["notes"]])
    if incumbent := found.get("incumbent"):
        show(incumbent["words"])
        gaps = [(name, one["shown"]) for name, one in found["vs_incumbent"].items()]
        show_table("Against the incumbent", ["property", "this sample"], gaps)
    _show_events(found["events"])
    say_next(f"alloyloop verify {shell_word(folder)}")


@app.command(rich_help_panel=PANEL)
def verify(
    folder: Folder,
    head: Annotated[str | None, typer.Option(help="A head hash that was kept elsewhere.")] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail unless every proposal is replayed.")
    ] = False,
    workers: Annotated[
        int | None, typer.Option(min=1, help="Processes; by default one a core.")
    ] = None,
) -> None:
    """Check the hash chain and the tables, and compute every proposal again."""
    with progress("Replaying proposals") as advance:
        found = open_to_read(folder).verify(head, advance, strict=strict, workers=workers)
    show(f"The chain of {found['events']} events is whole, and the tables and files agree with it.")
    show(f"Proposals that replay exactly: {found['replayed']}.")
    for line in found["not_replayable_here"]:
        show(line, "yellow")
    if found["damaged_lines_in_copy"]:
        show(
            "campaign.events.jsonl is damaged. Unless the campaign is on hold, delete it, and the "
            "next step writes it again from the database.",
            "yellow",
        )
    if head:
        show(f"The given head is that of event {found['given_head_is_event']}.")
    show(f"Head: {found['head']}")
    say_next("keep the head hash somewhere else, for `verify --head`")


@app.command(rich_help_panel=PANEL)
def backup(
    folder: Folder,
    output: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A file, or a folder/; by default DIR/backups."),
    ] = None,
) -> None:
    """Copy the campaign's database and attachments. Safe while it runs."""
    copy = open_to_read(folder).backup(output)
    if (attachments := copy.with_name("attachments")).is_dir():
        say(f"Wrote {copy}. The attached files are in {attachments}.")
        say_next("keep both on another disk. To restore, copy both back, the file as campaign.db")
    else:
        say(f"Wrote {copy}.")
        say_next("keep it on another disk. To restore it, copy it back as campaign.db")


def _show_events(events: Sequence["EventHeading"]) -> None:
    keys = ("actor", "kind", "summary", "reason")
    rows = [
        [e["number"], e["at"][:16].replace("T", " "), *(e.get(key) for key in keys)] for e in events
    ]
    show_table("History", ["#", "UTC", "who", "kind", "what", "why"], rows)
