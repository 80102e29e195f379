"""The command that says what the campaign has learnt."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from alloyloop import Command, caveated
from alloyloop.cli.alloy_tables import best_table
from alloyloop.cli.app import AsJson, Folder, app, open_to_read
from alloyloop.cli.data import PANEL
from alloyloop.cli.status_view import reasons_block
from alloyloop.cli.terminal import (
    say_next,
    show,
    show_block,
    show_json,
    show_table,
    table_width,
    working,
)

if TYPE_CHECKING:
    from alloyloop import BestAlloy, Insights, Leader

_MOST_ROWS = 24


@app.command(rich_help_panel=PANEL)
def insights(folder: Folder, as_json: AsJson = False) -> None:
    """Say which alloy to take, whether to go on, and what the models have learnt.

    It answers five questions: which alloy to take, whether another batch is worthwhile, how good
    the models are, what each element does, and why the awaited alloys were picked. It fits the
    models to today's results, and records nothing.
    """
    with working("Checking the models"):
        learnt = open_to_read(folder).insights()
    if as_json:
        show_json(learnt)
        return
    answers = learnt["answers"]
    show(caveated(learnt["name"], learnt["simulated"]), "bold")
    _show_answer("Which alloy do I take?", answers["take"])
    _show_fronts(learnt)
    _show_answer("Go on or stop?", answers["go_on"])
    verdicts = [insight["verdict"] for insight in learnt["properties"].values()]
    _show_answer("How good are the models?", "\n".join(verdicts) or answers["models"])
    if learnt["scatter"]:
        _show_answer("How much do melts scatter? (standard deviations)", learnt["scatter"])
    if any(insight["melt_curves"] for insight in learnt["properties"].values()):
        show(f"To see the curves of each melt: {Command('report', folder)}")
    reduced = learnt["at_the_expense_of"]
    _show_answer(f"What does each {'element' if reduced else 'setting'} do?", answers["effects"])
    if rows := learnt["effect_table"]:
        title = "Mean slopes with 90% intervals" + (
            f", at the expense of {reduced}" if reduced else ""
        )
        show_table(title, list(rows[0]), [row.values() for row in rows])
    _show_answer("Why these alloys?", "" if learnt["picks"] else answers["picks"])
    for reason in reasons_block(learnt["picks"][:_MOST_ROWS]).entries:
        show(reason)
    if len(learnt["picks"]) > _MOST_ROWS:
        show(f"For all {len(learnt['picks'])} picks: {Command('status', folder, verbose=True)}")
    say_next(learnt["next"])


def _show_answer(question: str, words: str) -> None:
    show(f"\n{question}", "bold")
    if words:
        show(words)


def _show_fronts(learnt: "Insights") -> None:
    """Prints the Pareto front if it has several alloys, and the front of each processing route."""
    fronts: dict[str, Sequence[BestAlloy]] = {}
    if len(learnt["leaders"]) > 1:
        fronts["The Pareto front"] = [_with_noise_remark(leader) for leader in learnt["leaders"]]
    for route in learnt["routes"]:
        fronts[f"Best of {route['samples']}: {route['route']}"] = route["best"]
    for title, alloys in fronts.items():
        cut = f" (the first {_MOST_ROWS} of {len(alloys)})" if len(alloys) > _MOST_ROWS else ""
        show_block(best_table(title + cut, alloys[:_MOST_ROWS], learnt, table_width(), False))


def _with_noise_remark(leader: "Leader") -> "Leader":
    """The leader, with advice in its remark if its place rests on one noisy value."""
    remarks = [leader["noisy"] and "one noisy value: remake it", leader["remark"]]
    return {**leader, "remark": "; ".join(filter(None, remarks))}
