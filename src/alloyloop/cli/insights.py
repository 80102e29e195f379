"""What the campaign has learnt."""

from typing import TYPE_CHECKING

from alloyloop import caveated
from alloyloop.cli.app import AsJson, Folder, app, open_to_read
from alloyloop.cli.data import PANEL
from alloyloop.cli.status_view import (
    MAX_ROWS,
    cut_title,
    show_reasons,
    value_cells,
    value_titles,
    with_unit,
)
from alloyloop.cli.terminal import say_next, show, show_json, show_table, working

if TYPE_CHECKING:
    from alloyloop import BestAlloy, Insights, Leader


@app.command(rich_help_panel=PANEL)
def insights(folder: Folder, as_json: AsJson = False) -> None:
    """Which alloy to take, whether to go on, what each element does, and how sure that is."""
    with working("Checking the models"):
        found = open_to_read(folder).insights()
    if as_json:
        show_json(found)
        return
    answers = found["answers"]
    show(caveated(found["name"], found["simulated"]), "bold")
    _answer("Which alloy do I take?", answers["take"])
    _show_fronts(found)
    _answer("Go on or stop?", answers["go_on"])
    verdicts = [one["verdict"] for one in found["properties"].values()]
    _answer("How good are the models?", "\n".join(verdicts) or answers["models"])
    if found["scatter"]:
        _answer("How much do melts scatter? (standard deviations)", found["scatter"])
    if any(one["melt_curves"] for one in found["properties"].values()):
        show("`alloyloop report` draws the curves of each melt.")
    rest = found["at_the_expense_of"]
    _answer(f"What does each {'element' if rest else 'setting'} do?", answers["effects"])
    if rows := found["effect_table"]:
        title = "Mean slopes with 90% intervals" + (f", at the expense of {rest}" if rest else "")
        show_table(title, list(rows[0]), [row.values() for row in rows])
    _answer("Why these alloys?", "" if found["picks"] else answers["picks"])
    show_reasons(found["picks"])
    say_next(found["next"])


def _answer(question: str, words: str) -> None:
    show(f"\n{question}", "bold")
    if words:
        show(words)


def _show_fronts(found: "Insights") -> None:
    header = ["sample", "lab id", with_unit("alloy", found["unit"]), *value_titles(found), "remark"]
    if len(front := found["leaders"]) > 1:
        rows = [_row(one, _remark(one)) for one in front[:MAX_ROWS]]
        show_table(cut_title("The front", front), header, rows)
    for route in found["routes"]:
        rows = [_row(one, one["remark"]) for one in route["best"][:MAX_ROWS]]
        show_table(f"Best of {route['samples']}: {route['route']}", header, rows)


def _row(alloy: "BestAlloy", remark: str) -> list[object]:
    return [alloy["sample_id"], alloy["lab_id"], alloy["alloy"], *value_cells(alloy), remark]


def _remark(one: "Leader") -> str:
    return "; ".join(filter(None, [one["noisy"] and "one noisy value: remake it", one["remark"]]))
