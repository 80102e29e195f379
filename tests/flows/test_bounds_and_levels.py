"""Run-outs, detection limits, pass/fail results and ratings, from the file to every view."""

import json
from itertools import count

import openpyxl
import pytest
from lab_bench import rows_of, spec

from alloyloop import Campaign, Refusal, interval
from alloyloop.adapters.figures.fronts import front_figures
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.record.facts import Measurement, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import goal_reached
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.views.best_alloys import best_alloy, left_out
from alloyloop.domain.views.why import why

LIFE = '[[objectives]]\nname = "life"\nunit = "h"\ngoal = "maximize"\n'
BUILD = '[[limits]]\nname = "build"\nlevels = ["cracked", "sound"]\nmin = "sound"\n'
RATING = '[[objectives]]\nname = "rating"\ngoal = "maximize"\nlevels = ["poor", "fair", "good"]\n'
RANDOM = '[optimizer]\npolicy = "random"\n[seeding]\nstrategy = "random"\n'
RESULTS = """id,Al,Co,Ni,life,build
A,5,5,90,412.5,Sound
B,10,5,85,1000,sound
C,15,5,80,≥ 1000 h,SOUND
D,20,5,75,>2000,cracked
E,25,5,70,<0.1,sound
"""


def limit(name, keys):
    return f'[[limits]]\nname = "{name}"\n{keys}\n'


def read(cells, tail="", objectives=LIFE):
    """The numbers and bounds that one row gives."""
    table = Table("r.csv", ["id", *cells], [(2, ["A", *cells.values()])])
    row = read_results(table, spec(tail=tail, objectives=objectives))[1][0]
    return [(value.number, value.bound) for value in row.values if value.number is not None]


def ledger_of(*samples):
    """Each sample is its at% of Al, and its values, like `{"life": ">1000"}`."""
    ledger, ids = Ledger(), count(1)
    for position, (al, values) in enumerate(samples):
        ledger.add([Sample(name := f"S{position}", 1, {"Al": al, "Ni": 100 - al}, {})])
        for key, cell in values.items():
            number = float((text := str(cell)).lstrip("<>"))
            bound = text[0] if text[0] in "<>" else ""
            ledger.add([Measurement(next(ids), name, key, number, text, bound=bound)])
    return ledger


def ranked(*samples, tail="", objectives=LIFE):
    return ParetoRanking(spec(tail=tail, objectives=objectives), ledger_of(*samples).in_order())


@pytest.fixture
def creep(make):
    bench = make(tail=BUILD + RANDOM, objectives=LIFE)
    bench.load(RESULTS)
    return bench


# The spec


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
@pytest.mark.parametrize("end", ["min", "max"])
def test_the_last_of_descending_levels_is_the_best(goal, end):
    objective = f'[[objectives]]\nname = "pits"\ngoal = "{goal}"\nlevels = [5, 4, 3, 2, 1]\n'
    found = spec(objectives=objective, tail=limit("pits", f"{end} = 2"))
    assert found.objectives[0].goal == "minimize" and found.objectives[0].scores == (1, 2, 3, 4, 5)
    assert found.limits[0].window == (-float("inf"), 2)


def test_thresholds_may_name_a_level():
    tail = limit("rating", 'min = "Fair"') + '[stopping]\ngoal = { rating = "good" }'
    found = spec(objectives=RATING + 'reference = "poor"\n', tail=tail)
    assert (found.objectives[0].reference, found.limits[0].min) == (0, 1)
    assert found.stopping.goal == {"rating": 2}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('levels = ["sound"]\nmin = "sound"', "two or more"),
        ('levels = ["a", "A"]\nmin = "a"', "two or more"),
        ("levels = [1, 3, 2]\nmin = 2", "rise or fall"),
        ('levels = ["cracked", "sound"]\nmin = 1', "Write cracked or sound"),
        ('levels = ["cracked", "sound"]\nmax = "cracked"', "worst first"),
        ("levels = [1, 2]\nmin = 3", "Write 1 or 2"),
    ],
)
def test_levels_that_are_no_scale_are_refused(keys, cause):
    with pytest.raises(Refusal, match=cause):
        spec(tail=limit("build", keys))


# Reading


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        (">1000", (1000, ">")),
        ("> 1 200 h", (1200, ">")),
        ("≥1e7", (1e7, ">")),
        (">10^7", (1e7, ">")),
        (">=120 min", (2, ">")),
        ("＞１０００", (1000, ">")),
        ("<0,1", (0.1, "<")),
        ("≤ 0.1", (0.1, "<")),
    ],
)
def test_a_bound_is_read_in_its_usual_spellings(cell, value):
    assert read({"life": cell}) == [value]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"life": ">"}, "not a number"),
        ({"life": ">>5"}, "not a number"),
        ({"life": ">1,000"}, "could be 1.000 or 1000"),
        ({"life": ">5 ± 1"}, "no standard deviation"),
        ({"life": "5", "life_sd": "<1"}, "only a result"),
        ({"life": "5", "age": ">700"}, "only a result"),
        ({"life": "5", "Al": ">5", "Ni": "95"}, "only a result"),
        ({"life": "pass"}, r'levels = \["fail", "pass"\]'),
        ({"life": "5", "run-out": "perhaps"}, "Write yes or no"),
        ({"life": "<5", "run-out": "yes"}, "contradicts"),
        ({"life": "5", "failed": "no"}, "only bounds"),
        ({"life": "5000", "run-out (h)": "5000"}, "only bounds"),
    ],
)
def test_what_is_no_bound_of_a_result_is_refused(cells, cause):
    with pytest.raises(Refusal, match=cause):
        read(cells, tail='[[process]]\nname = "age"\nlevels = [700, 800]')


@pytest.mark.parametrize(
    ("header", "cell", "bound"),
    [
        ("Run-out?", "yes", ">"),
        ("runout", "no", ""),
        ("runout", "", ""),
        ("life_censored", 1.0, ">"),
        ("outcome", "Run out", ">"),
        ("notes", "run-out", ">"),
        ("qualifier", "<", "<"),
        ("runout (cycles)", "1e7", ""),
    ],
)
def test_a_flag_beside_a_life_makes_it_a_bound(header, cell, bound):
    assert read({"life": "1000", header: cell}) == [(1000, bound)]


def test_a_flag_beside_two_lives_is_refused_unless_it_names_one():
    other = '[[properties]]\nname = "cycles"\n'
    with pytest.raises(Refusal, match="only bounds"):
        read({"life": "5", "cycles": "7", "runout": "y"}, other)
    assert read({"life": "5", "cycles": "7", "cycles runout": "y"}, other) == [(5, ""), (7, ">")]


@pytest.mark.parametrize(
    ("levels", "header", "cell", "score"),
    [
        ('["fail", "pass"]', "bend", "OK", 1),
        ('["fail", "pass"]', "bend", "False", 0),
        ('["fail", "pass"]', "bend", 1.0, 1),
        ('["fail", "pass"]', "failed", "yes", 0),
        ('["fail", "pass"]', "cracked", "yes", None),
        ('["yes", "no"]', "cracked", "TRUE", 0),
        ('["yes", "no"]', "spalled", "pass", None),
        ("[1, 0]", "cracked", "y", 1),
        ("[0, 1]", "cracked", "pass", None),
        ('["cracked", "sound"]', "Cracked?", "yes", 0),
        ('["cracked", "sound"]', "cracked", "0", 1),
        ('["cracked", "sound"]', "build", "yes", None),
        ('["cracked", "sound"]', "build", "1", None),
        ('["severe", "light", "none"]', "scale", "None", 2),
        ("[1, 2, 3, 4]", "rating", "3.0", 3),
        ("[1, 2, 3, 4]", "rating", "2.5", None),
        ("[1, 2, 3, 4]", "rating", ">3", None),
    ],
)
def test_a_cell_is_read_as_a_level_only_if_one_can_be_meant(levels, header, cell, score):
    tail = f'[[properties]]\nname = "result"\ncolumn = "{header}"\nlevels = {levels}'
    if score is None:
        with pytest.raises(Refusal, match="not one of its levels. Write"):  # noqa: RUF043
            read({header: cell}, tail)
    else:
        assert read({header: cell}, tail) == [(score, "")]


def test_the_level_fail_is_not_the_status_failed(make):
    bench = make(tail=limit("bend", 'levels = ["fail", "pass"]\nmin = "pass"'), objectives=LIFE)
    bench.campaign.tell([{"Al": 5, "Ni": 95, "life": ">10", "bend": False}])
    (row,) = bench.samples().values()
    assert (row["status"], row["life"], row["bend"]) == ("measured", ">10", "fail")


def test_a_bound_and_its_number_are_different_values(creep):
    creep.load("id,life\nC,>1000\n")
    with pytest.raises(Refusal, match="already has >1000, and this file says 1000"):
        creep.load("id,life\nC,1000\n")
    with pytest.raises(Refusal, match="already has cracked, and this file says sound"):
        creep.load("id,build\nD,sound\n")


def test_corrections_take_bounds_and_levels(creep):
    creep.load("id,specimen,life,build\nC,2,1000,cracked\n")
    creep.campaign.correct("C", {"life": ">1500"}, only=">1000", reason="it ran on")
    creep.campaign.correct("C", {"build": "sound"}, only="cracked", reason="a scratch")
    live = [m for m in creep.campaign.explain("C")["measurements"] if not m["retracted"]]
    assert [m["value"] for m in live] == ["sound", 1000, ">1500", "sound"]


@pytest.mark.parametrize("name", ["all.csv", "all.xlsx"])
def test_an_export_reads_back_as_the_same_bounds_and_levels(creep, make, tmp_path, name):
    creep.load("id,specimen,life,build\nC,2,900,cracked\n")
    row = next(row for row in creep.samples().values() if row["lab_id"] == "C")
    assert (row["life"], row["life_replicates"]) == (">950", ">1000 | 900")
    assert row["build"] == "between cracked and sound"
    creep.campaign.export(output=tmp_path / name)
    assert "no new value" in creep.campaign.import_file(tmp_path / name)
    other = make(tail=BUILD, objectives=LIFE, name="other")
    other.campaign.import_file(tmp_path / name)
    keys = ("life", "life_replicates", "build", "build_replicates")
    before, after = ([[r[k] for k in keys] for r in b.samples().values()] for b in (creep, other))
    assert before == after


def test_an_earlier_table_and_a_pool_never_take_a_bound_as_exact(make):
    bench = make(tail='[optimizer]\nearlier = "old.csv"', objectives=LIFE)
    bench.put("old.csv", "Al,Ni,life\n5,95,400\n10,90,>1000\n15,85,700\n")
    (table,) = bench.status()["earlier"]
    assert table["alloys"] == {"life": 2} and "it is a bound" in table["fault"]
    cost = '[[objectives]]\nname = "price"\ngoal = "minimize"\ncomputed = "quote"\n'
    space = 'elements = ["Al", "Ni"]\npool = "pool.csv"'
    bench = make(space=space, objectives=LIFE + cost, name="pooled")
    bench.put("pool.csv", "Al,Ni,quote\n5,95,>3\n10,90,4\n")
    with pytest.raises(Refusal, match="is a bound"):
        bench.step()


def test_a_draft_takes_bounds_as_results_and_writes_levels(tmp_path):
    rows = [
        f"{al},{100 - al},{'>1000' if al > 4 else 90 * al},{'yes' if al % 3 else 'No'}"
        for al in range(1, 11)
    ]
    (table := tmp_path / "old.csv").write_text("\n".join(["Al,Ni,Life (h),Cracked", *rows]))
    campaign = Campaign.create(
        tmp_path / "new", maximize=["Life (h)"], minimize=["Cracked"], from_file=table, unit="at%"
    )
    assert 'levels = ["yes", "no"]' in (tmp_path / "new/campaign.toml").read_text()
    campaign.import_file(table)
    assert campaign.status()["best"][0]["shown"] == {"life": ">1000", "cracked": "no"}


# Edits of the spec


@pytest.mark.parametrize(
    ("levels", "is_refused"),
    [
        ('levels = ["Cracked", "sound", "perfect"]\nmin = "sound"', False),
        ('levels = ["cracked", "porous", "sound"]\nmin = "sound"', True),
        ('levels = ["sound", "cracked"]\nmin = "sound"', True),
        ("min = 1", True),
    ],
)
def test_no_edit_changes_what_a_recorded_level_means(creep, levels, is_refused):
    creep.edit('levels = ["cracked", "sound"]\nmin = "sound"', levels)
    assert ("another meaning" in "".join(creep.status()["problems"])) == is_refused


@pytest.mark.parametrize(
    ("levels", "is_refused"),
    [("[1, 0]", False), ('["no", "yes"]', False), ('["yes", "no"]', True), ("[1, 2]", True)],
)
def test_recorded_numbers_keep_their_meaning_when_levels_are_declared(make, levels, is_refused):
    bench = make(tail='[[properties]]\nname = "cracked"', objectives=LIFE)
    bench.load("Al,Ni,life,cracked\n5,95,10,0\n10,90,20,1\n")
    bench.edit('"cracked"', f'"cracked"\nlevels = {levels}')
    assert ("another meaning" in "".join(bench.status()["problems"])) == is_refused


# Ranking


def test_at_the_same_number_a_bound_on_the_good_side_leads():
    lives = [(5, {"life": 1000}), (10, {"life": ">1000"}), (15, {"life": "<1000"})]
    assert ranked(*lives).front == [1]
    assert ranked(*lives, (20, {"life": 1001})).front == [3]
    assert ranked(*lives, objectives=LIFE.replace("max", "min")).front == [2]


@pytest.mark.parametrize(
    ("keys", "cell", "verdict"),
    [
        ("min = 1000", ">1000", True),
        ("min = 2000", ">1000", None),
        ("min = 2000", "<1000", False),
        ("max = 0.1", "<0.1", True),
        ("max = 0.1", ">0.1", False),
        ("min = 1\nmax = 9", ">5", None),
    ],
)
def test_a_bound_meets_a_limit_only_if_it_proves_it(keys, cell, verdict):
    ranking = ranked((5, {"life": 1, "other": cell}), tail=limit("other", keys))
    assert ranking.acceptable[0] == (verdict is True)
    assert ranking.records[0].breaks_a_limit(ranking.spec) == (verdict is False)


def test_a_bound_on_the_bad_side_is_doubted_and_reaches_no_goal():
    rules = spec(tail="[stopping]\ngoal = { life = 1000 }", objectives=LIFE)
    assert goal_reached(rules, ledger_of((5, {"life": ">1000"}))) == "S0"
    assert not goal_reached(rules, ledger_of((5, {"life": "<2000"})))
    assert "known only as <2000 h" in best_alloy(ranked((5, {"life": "<2000"})), 0)["remark"]


def test_no_bound_and_no_level_is_an_outlier():
    usual = [(al, {"life": 100 + al, "build": 1}) for al in range(1, 8)]
    assert ranked(*usual, (9, {"life": 1e5}), tail=BUILD).is_outlier_by_property["life"][-1]
    wild = ranked(*usual, (9, {"life": ">1e5", "build": 0}), tail=BUILD).is_outlier_by_property
    assert not wild["life"].any() and not wild["build"].any()
    assert (
        not ranked(*usual, (9, {"life": ">110"}), (9, {"life": 1e5}))
        .is_outlier_by_property["life"]
        .any()
    )


@pytest.mark.parametrize(
    ("lives", "shown"),
    [
        ((">1000", ">1000"), ">1000"),
        ((">1000", ">3000"), ">3000"),
        ((">1000", 4500), "4500"),
        ((">1000", 900), ">950"),
        ((">1000", 300), "300"),
    ],
)
def test_a_remake_that_outlasts_a_bound_agrees_with_it(lives, shown):
    ranking = ranked(*((5, {"life": life}) for life in lives))
    assert best_alloy(ranking, ranking.front[0])["shown"] == {"life": shown}
    assert not left_out(ranking)


def test_of_two_melts_with_different_levels_the_worse_counts():
    ranking = ranked((5, {"rating": 2}), (5, {"rating": 1}), objectives=RATING)
    best = best_alloy(ranking, ranking.front[0])
    assert best["shown"] == {"rating": "fair"} and "rating good and fair" in best["remark"]


# Views


def test_status_and_the_report_show_bounds_and_levels(creep):
    (best,) = creep.status()["best"]
    assert (best["lab_id"], best["bounds"]) == ("C", {"life": ">"})
    assert best["shown"] == {"life": ">1000", "build": "sound"}
    page = creep.campaign.report().read_text(encoding="utf-8")
    assert "life &gt;1000 h, build sound" in page and ">&lt;0.1</td>" in page


def test_status_names_the_bounds_that_leave_a_limit_open(creep):
    creep.edit("[optimizer]", limit("life", "min = 1500") + "[optimizer]")
    creep.load("id,notes\nA,seen\n")
    assert any(flag.startswith("C: a bound like life >1000 h") for flag in creep.status()["flags"])


def test_a_figure_has_arrows_for_bounds_and_names_for_levels():
    samples = [(5, {"life": ">1000", "rating": 0}), (10, {"life": 400, "rating": 2})]
    (figure,) = front_figures(ranked(*samples, objectives=LIFE + RATING), [], None, [])
    assert [trace["x"] for trace in figure.traces if trace["text"] == "→"] == [[1000]]
    assert figure.layout["yaxis"]["ticktext"] == ["poor", "fair", "good"]


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"chances": {"cracked": 0.18, "sound": 0.82}}, "sound 82%"),
        ({"chances": {"cracked": 0.001, "sound": 0.999}}, "sound 99%"),
        ({"chances": {"cracked": 0, "sound": 1}}, "sound"),
        ({"chances": {"1": 0.05, "2": 0.35, "3": 0.6}}, "3: 60%, 2: 35%"),
        ({"bound": ">"}, ">1"),
    ],
)
def test_a_prediction_of_levels_is_worded_as_chances(more, words):
    assert interval({"value": 1, "low": 0, "high": 1} | more) == words


def test_a_picks_reason_gives_its_chance_under_a_limit_with_levels():
    said = {"value": 1, "low": 0, "high": 1, "chances": {"cracked": 0.3, "sound": 0.7}}
    sample = Sample("S", 2, {"Ni": 100}, {}, reasons={"predictions": {"build": said}})
    assert "build sound 70%" in why(spec(tail=BUILD), Ledger(), sample)


def test_a_sheet_tells_the_lab_which_words_to_write(creep, tmp_path):
    creep.step()
    assert creep.sheet()[0]["column_units"] == "life in h, build: write cracked or sound"
    creep.campaign.export(table="sheet", output=tmp_path / "sheet.xlsx")
    rules = openpyxl.load_workbook(tmp_path / "sheet.xlsx")["samples"].data_validations
    assert '"cracked,sound"' in [rule.formula1 for rule in rules.dataValidation]
    assert not creep.answer(measure=lambda row: {"life": ">500", "build": "sound"}).refused
    assert creep.campaign.verify()


def test_the_simulated_lab_gives_levels(make):
    tail = RANDOM + '[lab]\nkind = "simulated"'
    bench = make("max_batches = 1", tail, objectives=RATING, batch_size=20)
    bench.step(), bench.step()
    assert {row["rating"] for row in bench.samples().values()} == {"poor", "fair", "good"}


def test_a_table_lab_passes_bounds_and_levels_on(make):
    space = 'elements = ["Al", "Co", "Ni"]\npool = "known.csv"'
    tail = BUILD + RANDOM + '[lab]\nkind = "table"'
    bench = make("max_batches = 1", tail, space, LIFE, batch_size=5)
    bench.put("known.csv", RESULTS)
    bench.step(), bench.step()
    rows = json.loads(bench.campaign.export(as_json=True))
    assert {row["life"] for row in rows} == {412.5, 1000, ">1000", ">2000", "<0.1"}
    assert [row["build"] for row in rows_of(bench.campaign.export())].count("cracked") == 1
