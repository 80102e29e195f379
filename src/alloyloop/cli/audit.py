"""The commands that read and check the record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from alloyloop import Command, counted, interval, number
from alloyloop.cli.app import AsJson, Folder, SampleId, app, open_to_read
from alloyloop.cli.terminal import (
    probability,
    progress,
    say,
    say_next,
    share,
    show,
    show_json,
    show_table,
)

if TYPE_CHECKING:
    from alloyloop import EventHeading, Explanation

PANEL = "Audit"


@app.command(rich_help_panel=PANEL)
def history(
    folder: Folder,
    sample: Annotated[
        str | None, typer.Option(help="Show only events about this sample or melt.")
    ] = None,
    batch: Annotated[int | None, typer.Option(help="Show only events about this batch.")] = None,
    kind: Annotated[
        str | None, typer.Option(help="Show only events of this kind, like results_recorded.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(help="Show only events from this ISO date or time on, in UTC.")
    ] = None,
    until: Annotated[
        str | None,
        typer.Option(help="Show only events up to this time, or to the end of this day."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """List everything that has happened: what, when, who and why.

    Every change to a campaign is an event in its history. `--json` adds each event's hash and the
    rows that it wrote.

        alloyloop history steel --sample STE-001-02
    """
    events = open_to_read(folder).history(
        sample=sample, batch=batch, kind=kind, since=since, until=until
    )
    if as_json:
        show_json(events)
        return
    if not events:
        say("No event matches.")
    _show_events(events)
    say_next(f"{Command('explain', folder, 'SAMPLE')}, or: {Command('verify', folder)}")


@app.command(rich_help_panel=PANEL)
def explain(folder: Folder, sample: SampleId, as_json: AsJson = False) -> None:
    """Show why a sample was made, and what was measured afterwards.

    The reasons and predictions are those that were recorded with the proposal, so they do not
    change as results come in. Each measured value is listed with its file and row.

    The acquisition value is the expected growth of the hypervolume, as a share of it. Under the
    BIRDSHOT policy, it is the share of the votes.
    """
    explanation = open_to_read(folder).explain(sample)
    if as_json:
        show_json(explanation)
        return
    _show_origin(explanation)
    _show_expectations(explanation)
    _show_results(explanation)
    _show_events(explanation["events"])
    say_next(Command("status", folder))


@app.command(rich_help_panel=PANEL)
def verify(
    folder: Folder,
    head: Annotated[
        str | None,
        typer.Option(help="Check that the history has this hash, which you kept elsewhere."),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Fail unless every proposal is replayed.")
    ] = False,
    workers: Annotated[
        int | None,
        typer.Option(min=1, help="The number of processes. By default one for each core."),
    ] = None,
) -> None:
    """Check that the record is whole, and that every proposal can be repeated.

    It checks the hash chain of the events, the tables and the stored files. Then it computes each
    proposal again. At the first difference, it names it and exits with status 1.

    It prints the head, which is the hash of the last event. Keep that elsewhere, and give it to
    `--head` later to show that the history up to then is unchanged.
    """
    with progress("Replaying proposals") as advance:
        checked = open_to_read(folder).verify(head, advance, strict=strict, workers=workers)
    show(
        f"The chain of {checked['events']} events is whole, and the tables and files agree with it."
    )
    show(f"Proposals that replay exactly: {checked['replayed']}.")
    for line in checked["not_replayable_here"]:
        show(line, "yellow")
    if checked["damaged_lines_in_copy"]:
        show(
            "campaign.events.jsonl is damaged. Unless the campaign is on hold, delete it, and the "
            "next step writes it again from the database.",
            "yellow",
        )
    if head:
        show(f"The given head is that of event {checked['given_head_is_event']}.")
    show(f"Head: {checked['head']}")
    say_next("keep the head hash somewhere else, for `verify --head`")


@app.command(rich_help_panel=PANEL)
def backup(
    folder: Folder,
    output: Annotated[
        str | None,
        typer.Option(
            metavar="PATH", help="A file, or a folder that ends in /. By default DIR/backups."
        ),
    ] = None,
) -> None:
    """Copy the campaign's database and attachments.

    This is safe while the campaign runs. In a folder, the copy is named after the last event and
    its hash. The attachments go into a folder `attachments` beside it.
    """
    copy = open_to_read(folder).backup(output)
    if (attachments := copy.with_name("attachments")).is_dir():
        say(f"Wrote {copy}. The attached files are in {attachments}.")
        say_next("keep both on another disk. To restore, copy both back, the file as campaign.db")
    else:
        say(f"Wrote {copy}.")
        say_next("keep it on another disk. To restore it, copy it back as campaign.db")


def _show_origin(sample: "Explanation") -> None:
    """Prints what a sample is, and how and why it was chosen."""
    state = str(sample["status"])
    if sample["simulated"]:
        state += ", simulated"
    if sample["unit"] == "wt%":
        state += "; amounts in wt%"
    show(f"{sample['sample_id']}: {sample['alloy']} ({state})", "bold")
    show(f"Batch {sample['batch']}; {sample['method']}.")
    if sample["melt_id"]:
        show(f"It is from the melt {sample['melt_id']}.")
    if sample["batch"] or sample["method"] != "imported":
        show(sample["why"])
    for remark in sample["remarks"]:
        show(remark, "yellow")
    known = counted(len(sample["known"]), "sample")
    show(f"Known then: {known} with results, {len(sample['pending'])} pending.")


def _show_expectations(sample: "Explanation") -> None:
    """Prints what the models expected of a sample when it was proposed, and at each test."""
    if sample["acquisition"] is not None:
        show(f"Its score in the search (acquisition value): {sample['acquisition']:.2g}")
    if sample["probability"] is not None:
        show(f"Probability of coming out as wanted: {probability(sample['probability'])}")
    if sample["phase_reason"]:
        show(f"By the phase prior, {sample['phase_reason']}.")
    predictions = sample["predictions"]
    has_levels = any("chances" in prediction for prediction in predictions.values())
    show_table(
        "Predicted",
        ["property", "chances, or value (90% interval)" if has_levels else "value (90% interval)"],
        [
            (sample["headers"].get(name, name), interval(prediction))
            for name, prediction in predictions.items()
        ],
    )
    inclusion = sample["classifier"].get("inclusion", {}) if sample["classifier"] else {}
    show_table(
        "Descriptors",
        ["descriptor", "value", "chance that the classifier uses it"],
        [
            (name, value, probability(inclusion.get(name)))
            for name, value in (sample["descriptors"] or {}).items()
        ],
    )
    for test in sample["tests"]:
        gain = f" of {share(test['acquisition'])}" if test["acquisition"] else ""
        show(f"Round {test['round']}: {test['test']} ({test['status']}), {test['method']}{gain}.")
        if values := [f"{name} {interval(known)}" for name, known in test["predictions"].items()]:
            show(f"  Known or predicted then: {'; '.join(values)}.")


def _show_results(sample: "Explanation") -> None:
    """Prints a sample's measurements, analysis, files and notes, and its lead on the incumbent."""
    rows = []
    for value in (*sample["measurements"], *sample["of_melt"]):
        name = value["property"]
        if name == "details":
            continue
        if name == "composition":
            name += f" ({value['unit']})"
        name = sample["headers"].get(name, name)
        remark = "implausible, not used" if value["implausible"] else ""
        origin = [value["specimen"], value["source"], value["row"], value["method"]]
        rows.append(
            [name, str(value["value"]), *origin, "retracted" if value["retracted"] else remark]
        )
    show_table("Measured", ["property", "value", "specimen", "from", "row", "method", ""], rows)
    analysis = [
        [name, sample["composition"].get(name, 0), number(amount), sample["measured_sd"].get(name)]
        for name, amount in sample["measured_composition"].items()
    ]
    show_table(f"Composition ({sample['unit']})", ["element", "target", "measured", "sd"], analysis)
    files = [
        [file["name"], file["kind"], file["path"], " ".join(file["remarks"])]
        for file in sample["attachments"]
    ]
    show_table("Attached", ["file", "kind", "kept as", "remark"], files)
    show_table("Notes", ["note"], [[text] for text in sample["notes"]])
    if incumbent := sample.get("incumbent"):
        show(incumbent["words"])
        gaps = [(name, gap["shown"]) for name, gap in sample["vs_incumbent"].items()]
        show_table("Against the incumbent", ["property", "this sample"], gaps)


def _show_events(events: Sequence["EventHeading"]) -> None:
    keys = ("actor", "kind", "summary", "reason")
    rows = [
        [event["number"], event["at"][:16].replace("T", " "), *(event.get(key) for key in keys)]
        for event in events
    ]
    show_table("History", ["#", "UTC", "who", "kind", "what", "why"], rows)
