"""A result that no such alloy can have is recorded, flagged, and left out until it is settled."""

import json
import runpy
import shlex
from pathlib import Path

import pytest
from lab_bench import cli, csv_of, rows_of, spec

from alloyloop import Refusal
from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.prior_tables import earlier_tables
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.knowledge.families import families
from alloyloop.domain.knowledge.plausible import alloy_kinds
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.results.comparison import Source
from alloyloop.domain.results.merge import merge
from alloyloop.flows.loop.news import news_since
from alloyloop.flows.workspace import Workspace

STEELS = 'elements = ["Fe", "Cr", "Ni"]\nbounds = { Cr = [0, 20], Ni = [0, 20] }\nstep = 2'
RANDOM = '[optimizer]\npolicy = "random"\n[seeding]\nstrategy = "random"\n'
EARLIER = "id,Fe,Cr,Ni,hardness\nA,90,6,4,380\nB,86,10,4,4020\nC,80,10,10,410\nD,76,18,6,300\n"


def objective(name="hardness", unit="HV", keys=""):
    keys = f'unit = "{unit}"\n{keys}' if unit else keys
    return f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\nestimate = "none"\n{keys}\n'


@pytest.fixture
def steel(make):
    return lambda tail="", objectives=None: make(
        tail=RANDOM + tail, space=STEELS, objectives=objectives or objective()
    )


def best(bench):
    return [(one["lab_id"], one["values"]["hardness"]) for one in bench.status()["best"]]


def learnt(bench, name="hardness"):
    """The values that the model of a property is given."""
    found, ledger, _ = Workspace(bench.folder).view()
    means = TrainingData.of(found, ledger).results[name].readings.means
    return sorted(value for value in means.tolist() if value == value)


def causes(name, unit, cell, alloy="Fe90Cr10", keys="", tail="", **cells):
    """Why the value of one row is withheld, if it is."""
    space = 'elements = ["Fe", "Cr", "Ni", "Al", "B", "Sn", "Co"]\nstep = 50'
    own = spec(tail=tail, space=space, objectives=objective(name, unit, keys))
    table = Table("r.csv", ["formula", name, *cells], [(2, [alloy, cell, *cells.values()])])
    merge(own, ledger := Ledger(), read_results(table, own)[1], Source("r.csv"))
    assert any(value.number is not None for value in ledger.live())
    return " ".join(one.cause for one in ledger.withholdings)


@pytest.mark.parametrize(
    ("name", "unit", "cell", "alloy", "said"),
    [
        ("hardness", "HV", "4020", "Fe90Cr10", "decimal point is misplaced, it is 402 HV"),
        ("hardness", "GPa", "402", "Fe90Cr10", "given in HV, it is 3.942 GPa"),
        ("hardness", "HRC", "450", "Fe90Cr10", "it is 45 HRC"),
        ("hardness (HV)", "", "900", "Al98Fe2", "an aluminium alloy"),
        ("hardness", "HV", ">4020", "Fe90Cr10", "a steel"),
        ("hardness", "HV", "<3", "Fe90Cr10", "a steel"),
        ("yield_strength", "MPa", "1.2", "Fe90Cr10", "given in GPa, it is 1200 MPa"),
        ("yield_strength", "MPa", "0.8", "CoCrFeNi", "given in GPa, it is 800 MPa"),
        ("UTS", "ksi", "1600", "Fe90Cr10", "given in MPa, it is 232.1 ksi"),
        ("UTS", "MPa", "0", "Sn99Ni1", "needs a blank"),
        ("elongation", "%", "-4", "Fe90Cr10", "cannot be negative"),
        ("modulus", "GPa", "210000", "Al50Sn50", "any metal"),
        ("hardness_HV", "", "4020", "Fe90Cr10", "it is 402 HV"),
        ("HRC", "", "450", "Fe90Cr10", "given in HV, it is 45.13 HRC"),
        ("yield_MPa", "", "1.2", "Fe90Cr10", "given in GPa"),
        ("yield_strength_1200C", "MPa", "11000", "Fe90Cr10", "any metal"),
        ("density", "g/cm3", "7850", "Fe90Cr10", "given in kg/m3, it is 7.85 g/cm3"),
        ("conductivity", "MS/m", "55", "Al98Fe2", "given in %IACS, it is 31.9 MS/m"),
        ("Ms", "°C", "3200", "Fe90Cr10", "it is 320 °C"),
        ("Bs", "T", "17", "Fe50Co50", "given in kG, it is 1.7 T"),
    ],
)
def test_a_value_that_no_such_alloy_has_is_withheld_with_its_cause(name, unit, cell, alloy, said):
    assert said in causes(name, unit, cell, alloy)


@pytest.mark.parametrize(
    ("name", "unit", "cell", "alloy"),
    [
        ("hardness", "HV", "900", "Fe90Cr10"),
        ("hardness", "HV", "1700", "Fe75B25"),
        ("hardness", "HV", "9", "Sn99Ni1"),
        ("hardness", "HV", "<4020", "Fe90Cr10"),
        ("hardness", "HV", ">3", "Fe90Cr10"),
        ("hardness", "", "4020", "Fe90Cr10"),
        ("hardness", "a.u.", "4020", "Fe90Cr10"),
        ("log_hardness", "HV", "2.6", "Fe90Cr10"),
        ("hardness_increase", "HV", "-12", "Fe90Cr10"),
        ("specific_yield_strength", "MPa", "3", "Fe90Cr10"),
        ("yield_strength_1200C", "MPa", "9", "Fe90Cr10"),
        ("thermal_conductivity", "W/mK", "4", "Fe90Cr10"),
        ("elongation", "%", "0", "Fe90Cr10"),
        ("elongation", "%", "900", "Sn99Ni1"),
    ],
)
def test_what_is_possible_or_uncertain_is_not_withheld(name, unit, cell, alloy):
    assert not causes(name, unit, cell, alloy)


def test_the_quantity_key_says_what_a_property_of_an_unknown_name_is():
    assert not causes("Kovuus", "HV", "4020")
    assert "a steel" in causes("Kovuus", "HV", "4020", keys='quantity = "hardness"')


def earlier(text, unit="HV"):
    own = spec(tail='[optimizer]\nearlier = "e.csv"', space=STEELS, objectives=objective(unit=unit))
    (table,) = earlier_tables(own, {"earlier": text.encode()})
    return table


def test_an_earlier_table_skips_the_value_and_says_why():
    table = earlier(EARLIER)
    assert table.values["hardness"].tolist() == [380, 410, 300] and table.skipped_rows == 1
    assert 'row 3, "hardness": 4020 is implausible' in table.first_fault


def test_an_earlier_table_keeps_a_hot_test_and_a_column_of_an_unstated_unit():
    hot = "formula,Test temperature (C),hardness (HV)\nFe90Cr10,1200,12\nFe88Cr12,1200,14\n"
    assert earlier(hot).values["hardness"].tolist() == [12, 14]
    bare = "formula,hardness\nFe90Cr10,3.2\nFe88Cr12,4.1\n"
    assert earlier(bare).values["hardness"].tolist() == [3.2, 4.1]
    with pytest.raises(Refusal, match="given in GPa"):
        earlier(bare.replace("hardness", "hardness (HV)"))


def test_tell_withholds_a_value_whose_unit_only_the_table_states(steel):
    bench = steel(objectives=objective(unit=""))
    frame = bench.campaign.ask()[["sample_id"]].assign(**{"hardness (HV)": [380, 4020, 410, 300]})
    assert "4020 HV is implausible" in bench.campaign.tell(frame)
    assert learnt(bench) == [300, 380, 410] and not bench.status()["pending"]


def test_levels_and_the_numbers_of_a_simulated_lab_are_not_judged():
    assert causes("hardness", "HV", "2")
    assert not causes("hardness", "HV", "2", keys="levels = [1, 2, 3]")
    assert not causes("hardness", "HV", "2", tail='[lab]\nkind = "simulated"')


@pytest.mark.parametrize("keys", ["", 'where = { "Test temperature (C)" = 1100 }'])
def test_a_hot_test_may_be_weak_and_superplastic_but_not_stronger_than_any_metal(keys):
    hot, cold = ({"Test temperature (C)": heat} for heat in ("1100", "25"))
    for name, unit, cell in (("yield_strength", "MPa", "9"), ("elongation", "%", "900")):
        assert not causes(name, unit, cell, keys=keys, **hot)
        assert causes(name, unit, cell, keys=keys, **cold)
    assert causes("yield_strength", "MPa", "11000", keys=keys, **hot)
    assert causes("yield_strength", "MPa", "9", **{"Annealing temperature (C)": "1100"})


def test_the_kinds_name_known_families_and_lie_within_the_range_of_any_metal():
    *kinds, general = alloy_kinds()
    assert general.is_general and not any(kind.is_general for kind in kinds)
    for kind in kinds:
        assert {*kind.families} <= families().keys()
        for quantity, (low, high) in kind.ranges.items():
            least, most = general.ranges.get(quantity, (low, high))
            assert least <= low < high <= most


def test_of_the_published_tables_only_three_errors_would_be_withheld(data):
    script = Path(__file__).parents[2] / "scripts" / "check_plausible_ranges.py"
    count, withheld = runpy.run_path(str(script))["check"](data)
    values = [line.partition(" = ")[2].partition(". ")[0] for line in withheld]
    assert count > 30_000 and values == ["0", "1274", "8112.7"]


def test_a_steel_of_4020_hv_is_shown_but_not_used_until_it_is_confirmed(steel):
    bench = steel("[stopping]\ngoal = { hardness = 600 }")
    assert (
        "4020 HV is implausible" in bench.campaign.preview(bench.put("e.csv", EARLIER))["summary"]
    )
    said = bench.load(EARLIER)
    assert "B: hardness = 4020 HV is implausible" in said and "alloyloop confirm" in said
    status = bench.status()
    (flagged,) = status["implausible"]
    assert (flagged["value"], flagged["unit"]) == (4020, "HV") and "402 HV" in status["flags"][0]
    assert (status["measured"], status["state"]) == (4, "new")
    assert best(bench) == [("C", 410)] and learnt(bench) == [300, 380, 410]
    assert bench.campaign.predict("Fe86Cr10Ni4")[0]["predictions"]["hardness"]["high"] < 1000
    row = bench.samples()[flagged["sample_id"]]
    assert (row["hardness"], row["implausible"]) == ("4020", "hardness = 4020 HV")
    assert bench.campaign.explain("B")["measurements"][0]["implausible"] == flagged["cause"]
    assert "1 value implausible" in bench.campaign.history()[-1]["summary"]
    assert "implausible, not used: hardness = 4020 HV" in bench.campaign.report().read_text("utf-8")

    assert "4020 HV" in bench.campaign.confirm("B", reason="a boride layer")
    status = bench.status()
    assert not status["implausible"] and not bench.samples()[flagged["sample_id"]].get(
        "implausible"
    )
    assert best(bench) == [("B", 4020)] and learnt(bench)[-1] == 4020
    assert bench.campaign.history(sample="B")[-1]["kind"] == "confirmed"


def test_a_step_flags_it_once_settles_its_sample_and_tells_the_webhook(steel):
    bench = steel()
    bench.step()
    rows = [
        row | {"hardness": x} for row, x in zip(bench.sheet(), (380, 4020, 410, 3), strict=True)
    ]
    report = bench.drop(csv_of(rows))
    assert not report.refused and sum("is implausible" in line for line in report.done) == 2
    assert bench.status()["batches"] == 2 and not bench.step().done
    workspace = Workspace(bench.folder)
    news = list(news_since(workspace, workspace.ledger(), 0))
    assert [one["event"] for one in news] == ["batch_ready", "implausible_result", "batch_ready"]
    assert rows[1]["sample_id"] in news[1]["summary"] and "4020" not in news[1]["summary"]

    assert "2 implausible values" in bench.campaign.confirm(all=True, reason="checked")
    (bench.folder / "campaign.db").unlink()
    bench.campaign.resume(reason="the disk failed")
    assert learnt(bench) == [3, 380, 410, 4020] and bench.campaign.verify()["replayed"] == 2


def test_one_bad_replicate_leaves_the_good_ones_and_the_printed_commands_settle_it(steel):
    bench = steel()
    cells = {"A": ("400 ± 5", "4020 ± 900", "410 ± 5"), "B": ("300", "3100")}
    lines = [f"{name},90,6,4,{cell}\n" for name in cells for cell in cells[name]]
    bench.load("id,Fe,Cr,Ni,hardness\n" + "".join(lines).replace("B,90,6", "B,80,16"))
    row = next(iter(bench.samples().values()))
    assert (row["hardness"], row["hardness_sd"]) == ("405", "5") and best(bench) == [("A", 405)]
    assert "no new value" in bench.load(bench.campaign.export())
    marked = [
        r["value"] for r in rows_of(bench.campaign.export(table="replicates")) if r["implausible"]
    ]
    assert marked == ["4020", "3100"]

    first, second = json.loads(cli("status", bench.folder, "--json").stdout)["implausible"]
    for command in (first["correct"].replace("VALUE", "402"), second["confirm"]):
        assert cli(*shlex.split(command)[1:]).returncode == 0
    assert learnt(bench) == [404, 1700]


def test_a_correction_confirms_the_same_value_and_is_judged_if_it_is_another(steel):
    bench = steel()
    bench.load(EARLIER)
    assert "40200 HV is implausible" in bench.campaign.correct("B", {"hardness": 40200}, reason="x")
    assert best(bench) == [("C", 410)]
    assert "confirms it" in bench.campaign.correct("B", {"hardness": 40200}, reason="it is so")
    assert best(bench) == [("B", 40200)] and not bench.status()["implausible"]


def test_a_value_that_a_withdrawn_file_had_superseded_comes_back_withheld(steel):
    bench = steel()
    bench.load(EARLIER)
    revised = bench.put("revised.csv", EARLIER.replace("4020", "420"))
    bench.campaign.import_file(revised, supersede=True, reason="typo")
    assert best(bench) == [("B", 420)] and not bench.status()["implausible"]
    assert "4020 HV is implausible" in bench.campaign.withdraw_file("revised.csv", reason="wrong")
    assert best(bench) == [("C", 410)]


def test_a_refused_file_withholds_nothing(steel):
    bench = steel()
    said = bench.load(EARLIER + "E,90,90,90,5000\n", skip_bad_rows=True)
    assert said.count("is implausible") == len(bench.status()["implausible"]) == 1


def test_an_implausible_test_under_other_conditions_informs_no_model(steel):
    where = objective("yield_strength", "MPa", 'where = { "Test temperature (C)" = 600 }')
    bench = steel(objectives=where)
    rows = "A,90,6,4,600,300\nA,90,6,4,400,45000\nB,80,16,4,400,500\n"
    bench.load("id,Fe,Cr,Ni,Test temperature (C),yield_strength\n" + rows)
    assert learnt(bench, "yield_strength") == [300, 500]
    bench.campaign.confirm("A", "yield_strength", reason="checked")
    assert learnt(bench, "yield_strength") == [300, 500, 45000]


def test_many_implausible_values_give_a_short_message(steel):
    rows = "".join(f"{98 - n},{n},2,{2 + n / 10}\n" for n in range(20))
    said = steel().load("Fe,Cr,Ni,hardness\n" + rows)
    assert said.count("is implausible") == 5 and "15 more" in said and "--withdraw-file" in said


@pytest.mark.parametrize(
    ("words", "options", "said"),
    [
        ((), {}, "Name the samples"),
        (("B",), {"all": True}, "Name the samples"),
        (("B", "A"), {}, "No value of LF-000-00001 is withheld"),
        (("B", "hardnes"), {}, 'Did you mean "hardness"'),
        (("B",), {"only": 402}, "No such value"),
    ],
)
def test_a_confirmation_that_is_unclear_confirms_nothing(steel, words, options, said):
    bench = steel()
    bench.load(EARLIER)
    with pytest.raises(Refusal, match=said):
        bench.campaign.confirm(*words, reason="checked", **options)
    assert bench.status()["implausible"]
