"""A campaign's status, for people."""

from collections import defaultdict
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING

from alloyloop import caveated, interval, listed
from alloyloop.cli.terminal import say_next, share, show, show_table

if TYPE_CHECKING:
    from alloyloop import (
        AwaitedSample,
        BestAlloy,
        EarlierSummary,
        Insights,
        LiteratureStart,
        Prediction,
        PromisingSample,
        SampleTest,
        Status,
        StockedMelt,
    )

MAX_ROWS = 24
MAX_PROBLEMS = 20
_BAR = 30


def with_unit(title: str, unit: str) -> str:
    """A formula like Al10Co30Ni60 is known to be in at%, and `Ni-14Cr` could be in either unit."""
    return title if unit == "at%" else f"{title} ({unit})"


def show_status(status: "Status") -> None:
    budget = f" of {status['max_batches']}" if status["max_batches"] else ""
    counts = [
        f"{status.get(key)} {key}"
        for key in ("measured", "pending", "failed", "cancelled")
        if status.get(key)
    ]
    because = f" ({status['finished_because']})" if status["finished_because"] else ""
    name = caveated(status["name"], status["simulated"])
    show(f"{name}: {status['state'].replace('_', ' ')}{because}", "bold")
    show(
        ", ".join(
            [f"Batch {status['batches']}{budget}" if status["batches"] else "No batch yet", *counts]
        )
    )
    _show_best(status)
    if incumbent := status.get("incumbent"):
        show(incumbent["words"])
    _show_untested("Promising, but not tested", status["promising"], status["unit"])
    _show_progress(status)
    left = [melt for melt in status.get("melts", ()) if melt["left"] or melt["pending"]]
    show_melts(cut_title("Melts in use", left), left[:MAX_ROWS])
    show_awaited(status)
    show("")
    _show_knowledge(status["literature"])
    for table in status["earlier"]:
        show(_earlier_line(table))
    for line in filter(None, [*status["defaults"], status["outlook"], *status["track_record"]]):
        show(line)
    for flag in status["flags"][:8]:
        show(f"Flag: {flag}", "yellow")
    if len(status["flags"]) > 8:
        show(f"{len(status['flags']) - 8} more flags are in `status --json`.", "yellow")
    for problem in status["problems"][:MAX_PROBLEMS]:
        show(f"Problem: {problem}", "red")
    if (more := len(status["problems"]) - MAX_PROBLEMS) > 0:
        show(f"{more} more problems are in `status --json`.", "red")
    if status["unread"]:
        show(f"Not read yet: {', '.join(status['unread'])}")
    if passed := status["passed_over"]:
        show(f"Passed over, as no results of this campaign: {listed(passed)}", "dim")
    if status["head"]:
        show(f"Head of the history: {status['head']}", "dim")
    say_next(status["next"])


def show_melts(title: str, found: "Sequence[StockedMelt]") -> None:
    show_table(
        title,
        ["melt", "lab id", "alloy", "as measured", "state", "coupons", "awaited", "left"],
        [
            [melt.get(key) for key in ("melt_id", "lab_id", "alloy", "measured_alloy", "state")]
            + [len(melt["coupons"]), melt["pending"], melt["left"]]
            for melt in found
        ],
    )


def show_reasons(picks: "Sequence[AwaitedSample]") -> None:
    """Samples that have the same reason share a line."""
    alike = defaultdict(list)
    for one in picks[:MAX_ROWS]:
        alike[one["why"]].append(one["sample_id"])
    for reason, names in alike.items():
        show(f"{', '.join(names)}: {reason}")


def show_awaited(status: "Status", with_reasons: bool = False) -> None:
    awaited = status["awaited"]
    names = list(dict.fromkeys(name for one in awaited for name in one["predictions"] or ()))[:3]
    said = (pair for one in awaited for pair in (one["predictions"] or {}).items())
    by_chance = {name for name, prediction in said if "chances" in prediction}
    show_table(
        cut_title(
            "Awaiting approval" if status["state"] == "awaiting_approval" else "Awaited", awaited
        ),
        [
            "sample",
            "melt",
            with_unit("alloy", status["unit"]),
            *(name if name in by_chance else f"{name} (90%)" for name in names),
            "P(phase)",
            "lacks",
        ],
        [
            [
                one["sample_id"],
                f"{one['melt_id']} (new)" if one.get("new_melt") else one.get("melt_id"),
                one["alloy"],
                *(interval((one["predictions"] or {}).get(name)) for name in names),
                share(one["probability"]),
                ", ".join(one["missing"]) if one["partly_measured"] else "",
            ]
            for one in awaited[:MAX_ROWS]
        ],
    )
    fresh = [one for one in awaited if not one["partly_measured"]]
    if fresh and (with_reasons or status["state"] == "awaiting_approval"):
        show("\nWhy these alloys", "bold")
        show_reasons(fresh)
    waiting = status["state"] == "awaiting_approval" and any(
        one["stage"] == "proposed" for one in status["to_test"]
    )
    _show_untested(
        "To test, once approved" if waiting else "To test", status["to_test"], status["unit"]
    )


def _show_untested(
    title: str, samples: "Sequence[SampleTest | PromisingSample]", unit: str
) -> None:
    """With what each has shown, and what is predicted of the rest."""
    names = list(dict.fromkeys(name for one in samples for name in one["predictions"]))[:5]
    show_table(
        cut_title(title, samples),
        ["sample", "lab id", "test", with_unit("alloy", unit), *names],
        [
            [one["sample_id"], one["lab_id"], one.get("test"), one["alloy"]]
            + [interval(one["predictions"].get(name)) for name in names]
            for one in samples[:MAX_ROWS]
        ],
    )


def value_titles(found: "Status | Insights") -> list[str]:
    """The headers of the objectives and then of the limited properties."""
    titles = {objective["name"]: objective["title"] for objective in found["objectives"]}
    return list((titles | {limit["name"]: limit["title"] for limit in found["limits"]}).values())


def value_cells(alloy: "BestAlloy") -> list[str]:
    """An alloy's values, in the order of `value_titles`."""
    return [beside_incumbent(shown, name, alloy) for name, shown in alloy["shown"].items()]


def beside_incumbent(shown: str, name: str, answer: "BestAlloy | Prediction") -> str:
    """Like `812 (+12%)`."""
    compared = answer.get("vs_incumbent", {}).get(name)
    return f"{shown} ({compared['shown']})" if compared else shown


def _show_best(status: "Status") -> None:
    alloys = [with_unit(title, status["unit"]) for title in ("alloy", "as measured")]
    show_table(
        cut_title("Best alloys" if len(status["objectives"]) > 1 else "Best alloy", status["best"]),
        ["sample", "lab id", "melt", *alloys, *value_titles(status), "phase", "remark"],
        [
            [one.get(key) for key in ("sample_id", "lab_id", "melt_id", "alloy", "measured_alloy")]
            + [*value_cells(one), one["phase"], one["remark"]]
            for one in status["best"][:MAX_ROWS]
        ],
    )


def _show_progress(status: "Status") -> None:
    steps = status["hypervolume"]
    if len(steps) > 1 and (whole := steps[-1]["value"]):
        show_table(
            "How the front grew (hypervolume, as a share of the present one)",
            ["batch", "share", ""],
            [
                [
                    s["batch"] or "imported",
                    share(s["value"] / whole),
                    "█" * round(_BAR * s["value"] / whole),
                ]
                for s in steps[-MAX_ROWS:]
            ],
        )


def cut_title(title: str, rows: Sized) -> str:
    return f"{title} (the first {MAX_ROWS} of {len(rows)})" if len(rows) > MAX_ROWS else title


def _show_knowledge(starts: "list[LiteratureStart]") -> None:
    for one in starts:
        source, beyond = f"{one['title']} ({one['name']})", 1 - one["within_range"]
        show(f'{one["property"]} starts from {source}; estimate = "none" turns that off.')
        if one["ranks_only"]:
            show("  It only ranks the alloys, and predicts no value.")
        if beyond >= 0.1:
            show(f"  {beyond:.0%} of the space is outside its range, where it is unsure.")
    pairs = (pair for one in starts for pair in one["settings"].items())
    meanings = {
        f"{name} as the {meant.replace('_', ' ')}" for name, meant in pairs if name != meant
    }
    if meanings:
        read = ", ".join(sorted(meanings))
        show(f"Laws and models take {read}. The key quantity in [[process]] corrects that.")
    if unread := ", ".join(dict.fromkeys(name for one in starts for name in one["unread"])):
        show(f"Laws and models do not know {unread}. The key quantity in [[process]] tells them.")


def _earlier_line(table: "EarlierSummary") -> str:
    if not table["alloys"]:
        return f"The earlier table {table['table']} is not used. {table['fault']}"
    given = (
        f'{name} for {count:,} alloy{"s" * (count != 1)} ("{table["columns"][name]}")'
        for name, count in table["alloys"].items()
    )
    line = f"The earlier table {table['table']} gives {', '.join(given)}."
    if count := table["passed_over"]:
        line += f" {count:,} row{'s' * (count != 1)} passed over, such as {table['fault']}"
    return line
