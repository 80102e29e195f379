"""What `status` and `step` print: the next thing to do first, and one screen unless verbose."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from alloyloop import Command, caveated, counted, listed
from alloyloop.cli.alloy_tables import awaited_table, best_table, melts_table, untested_table
from alloyloop.cli.layout import TextColumn, table_text
from alloyloop.cli.screen import ScreenBlock, fit_to_screen
from alloyloop.cli.terminal import say, share, show, show_block, table_width

if TYPE_CHECKING:
    from alloyloop import AwaitedSample, EarlierSummary, LiteratureStart, Status, TickReport

_BAR_WIDTH = 30
_NOTABLE_SHARE = 0.1
"""The share of the space outside a law's range from which that is mentioned."""
_STATES = {"awaiting_approval": "awaiting approval", "held": "on hold"}


def show_status(status: "Status", folder: str, verbose: bool = False) -> None:
    """Prints a campaign's status on standard output."""
    width = table_width(one_screen=not verbose)
    blocks = [
        *_opening(status),
        _problems(status["problems"]),
        _flags(_all_flags(status)),
        ScreenBlock(list(_inbox_notes(status, verbose)), "note", first_share=2),
        *_to_approve(status, width, verbose),
        *_best(status, width, verbose),
        *_under_way(status, width, verbose),
        untested_table(
            "Promising, but not tested",
            "promising sample",
            status["promising"],
            status,
            width,
            verbose,
        ),
    ]
    if verbose:
        melts = [melt for melt in status.get("melts", ()) if melt["left"] or melt["pending"]]
        blocks += [
            reasons_block(
                [sample for sample in status["awaited"] if not sample["partly_measured"]]
            ),
            melts_table("Melts in use", melts, width),
            _progress(status, width),
            _outlook(status),
            ScreenBlock([*_setup_notes(status), *_record_notes(status)], set_apart=True),
        ]
    else:
        blocks.append(_outlook(status))
        # What the models start from matters most before the first result.
        if not status["measured"]:
            blocks.append(
                ScreenBlock(list(_setup_notes(status)), "note", first_share=0, set_apart=True)
            )
    _show_blocks(blocks, folder, width, verbose, show)


def show_step(
    report: "TickReport",
    status: "Status",
    folder: str,
    verbose: bool = False,
    with_awaited: bool = True,
) -> None:
    """Prints what a step has done and refused on standard error, and its tables on standard output.

    Without `with_awaited`, only the samples and tests that still need approval are listed.
    """
    width = table_width(one_screen=not verbose)
    known = {line for problem in status["problems"] for line in problem.splitlines()}
    lasting = [cause for cause in report.refused if known.issuperset(cause.splitlines())]
    # `status` cannot repeat these later, so they are never hidden.
    passing = [f"Problem: {cause}" for cause in report.refused if cause not in lasting]
    idle = ["Nothing was due."] if with_awaited and not (report.done or report.refused) else []
    # A warning about an implausible value is in both lists, and a batch's summary has its remarks.
    messages = [message for message in report.done if message not in status["flags"]]
    flags = [flag for flag in _all_flags(status) if not any(flag in text for text in messages)]
    blocks = [
        *_opening(status),
        ScreenBlock(passing, style="red"),
        _problems([*lasting, *report.besides(status["problems"])]),
        ScreenBlock(
            messages or idle, "message", first_share=4, shown_by=Command("history", folder)
        ),
        _flags(flags),
        *_to_approve(status, width, verbose),
    ]
    if report.finished:
        blocks += _best(status, width, verbose)
        blocks.append(_outlook(status))
    if with_awaited:
        blocks += _under_way(status, width, verbose)
    if verbose:
        blocks.append(
            reasons_block([sample for sample in status["awaited"] if not sample["partly_measured"]])
        )
    if with_awaited and report.done and status["batches"] == 1:
        blocks.append(ScreenBlock(status["defaults"], "note", set_apart=True))
    _show_blocks(blocks, folder, width, verbose, say)


def reasons_block(samples: "Sequence[AwaitedSample]") -> ScreenBlock:
    """The reason for each sample's pick. Samples with the same reason share an entry."""
    ids_by_reason = defaultdict(list)
    for sample in samples:
        ids_by_reason[sample["why"]].append(sample["sample_id"])
    entries = [f"{', '.join(ids)}: {reason}" for reason, ids in ids_by_reason.items()]
    return ScreenBlock(entries, "reason", title="Why these alloys")


def _show_blocks(
    blocks: list[ScreenBlock],
    folder: str,
    width: int,
    verbose: bool,
    write_message: Callable[[str, str], None],
) -> None:
    if not verbose:
        blocks = fit_to_screen(blocks, Command("status", folder, verbose=True), width)
    for block in blocks:
        show_block(block, write_message)


def _opening(status: "Status") -> list[ScreenBlock]:
    """The two entries that are always shown: the next thing to do, and the campaign's state."""
    state = _STATES.get(status["state"], status["state"])
    if status["finished_because"]:
        state += f" ({status['finished_because']})"
    batch = f"Batch {status['batches']}" if status["batches"] else "No batch yet"
    if status["batches"] and status["max_batches"]:
        batch += f" of {status['max_batches']}"
    counts = [
        f"{status.get(key)} {key}"
        for key in ("measured", "pending", "failed", "cancelled")
        if status.get(key)
    ]
    name = caveated(status["name"], status["simulated"])
    return [
        ScreenBlock([f"Next: {status['next']}"], style="bold"),
        ScreenBlock([f"{name}: {state}. {', '.join([batch, *counts])}."]),
    ]


def _problems(problems: Sequence[str]) -> ScreenBlock:
    entries = [f"Problem: {problem}" for problem in problems]
    return ScreenBlock(entries, "problem", first_share=2, style="red")


def _flags(flags: Sequence[str]) -> ScreenBlock:
    return ScreenBlock([f"Flag: {flag}" for flag in flags], "flag", first_share=3, style="yellow")


def _all_flags(status: "Status") -> list[str]:
    """The status's flags, and one for each earlier table that gives nothing."""
    unused = [
        f"The earlier table {table['table']} is not used. {table['fault']}"
        for table in status["earlier"]
        if not table["alloys"]
    ]
    return [*status["flags"], *unused]


def _inbox_notes(status: "Status", verbose: bool) -> Iterator[str]:
    """Lines that name the inbox files that are not read yet, and those that are skipped."""
    join = ", ".join if verbose else listed
    if status["unread"]:
        yield f"Not read yet: {join(status['unread'])}"
    if status["passed_over"]:
        yield f"Skipped, as they hold no results of this campaign: {join(status['passed_over'])}"


def _needs_approval(status: "Status", stage: str) -> bool:
    return status["state"] == "awaiting_approval" and stage == "proposed"


def _to_approve(status: "Status", width: int, verbose: bool) -> list[ScreenBlock]:
    """The tables of the samples and of the tests that await approval."""
    samples = [sample for sample in status["awaited"] if _needs_approval(status, sample["stage"])]
    tests = [order for order in status["to_test"] if _needs_approval(status, order["stage"])]
    title = f"To approve: {counted(len(tests), 'test')}"
    return [
        awaited_table(samples, status, True, width, verbose),
        untested_table(title, "unapproved test", tests, status, width, verbose),
    ]


def _under_way(status: "Status", width: int, verbose: bool) -> list[ScreenBlock]:
    """The tables of the samples and of the tests that are awaited and need no approval."""
    samples = [
        sample for sample in status["awaited"] if not _needs_approval(status, sample["stage"])
    ]
    tests = [order for order in status["to_test"] if not _needs_approval(status, order["stage"])]
    return [
        awaited_table(samples, status, False, width, verbose),
        untested_table("To test", "awaited test", tests, status, width, verbose),
    ]


def _best(status: "Status", width: int, verbose: bool) -> list[ScreenBlock]:
    """The table of best alloys, and the sentence on the incumbent that they are compared with."""
    title = "Best alloys" if len(status["objectives"]) > 1 else "Best alloy"
    blocks = [best_table(title, status["best"], status, width, verbose)]
    if incumbent := status.get("incumbent"):
        blocks.append(ScreenBlock([incumbent["words"]], "note"))
    return blocks


def _outlook(status: "Status") -> ScreenBlock:
    return ScreenBlock([status["outlook"]] if status["outlook"] else [], "forecast", set_apart=True)


def _progress(status: "Status", width: int) -> ScreenBlock:
    """A bar chart of the front's hypervolume after each batch, once there are two batches."""
    steps = status["hypervolume"]
    if len(steps) < 2 or not steps[-1]["value"]:
        return ScreenBlock([])
    shares = [step["value"] / steps[-1]["value"] for step in steps]
    columns = [
        TextColumn("batch", [str(step["batch"] or "imported") for step in steps]),
        TextColumn("share", [share(part) for part in shares]),
        TextColumn("", ["█" * round(_BAR_WIDTH * part) for part in shares]),
    ]
    header, rows = table_text(columns, width)
    title = "Progress (the hypervolume of the best alloys, as a share of today's)"
    return ScreenBlock(rows, "batch", title=title, header=header)


def _setup_notes(status: "Status") -> Iterator[str]:
    """Sentences on what the campaign assumes: defaults, earlier tables, laws and fitted models."""
    yield from status["defaults"]
    yield from (_earlier_note(table) for table in status["earlier"] if table["alloys"])
    yield from _knowledge_notes(status["literature"])


def _record_notes(status: "Status") -> Iterator[str]:
    """Sentences on how well earlier predictions have held, and the hash of the last event."""
    yield from status["track_record"]
    if scores := status["phase_forecasts"]:
        yield (
            f"The classifier's log-loss is {scores['log_loss']:.2f}, against "
            f"{scores['base_rate_log_loss']:.2f} for the running base rate (lower is better)."
        )
    if status["head"]:
        yield f"Head of the history: {status['head']}"


def _knowledge_notes(starts: "Sequence[LiteratureStart]") -> Iterator[str]:
    """Sentences on the laws and models in use, and on how they read the process variables."""
    for start in starts:
        source, outside = f"{start['title']} ({start['name']})", 1 - start["within_range"]
        note = f'{start["property"]} starts from {source}; estimate = "none" turns that off.'
        if start["ranks_only"]:
            note += " It only ranks the alloys, and predicts no value."
        if outside >= _NOTABLE_SHARE:
            note += f" {outside:.0%} of the space is outside its range, where it is unsure."
        yield note
    meanings = {
        f"{name} as the {quantity.replace('_', ' ')}"
        for start in starts
        for name, quantity in start["settings"].items()
        if name != quantity
    }
    if meanings:
        readings = ", ".join(sorted(meanings))
        yield f"Laws and models take {readings}. If that is wrong, set quantity in [[process]]."
    if unknown := ", ".join(dict.fromkeys(name for start in starts for name in start["unread"])):
        yield f"Laws and models do not know {unknown}. To tell them, set quantity in [[process]]."


def _earlier_note(table: "EarlierSummary") -> str:
    """A sentence on what an earlier table gives, and on the rows that were skipped."""
    given = (
        f'{name} for {counted(count, "alloy")} ("{table["columns"][name]}")'
        for name, count in table["alloys"].items()
    )
    note = f"The earlier table {table['table']} gives {', '.join(given)}."
    if skipped := table["passed_over"]:
        note += f" {counted(skipped, 'row')} skipped, such as {table['fault']}"
    return note
