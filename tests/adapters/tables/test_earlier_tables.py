import subprocess
import sys

import numpy as np
import pytest
from lab_bench import HARDNESS, Bench, cli, spec

from alloyloop import Refusal
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.tables.prior_tables import earlier_tables
from alloyloop.advice import Place

NAN = np.nan
BY_WEIGHT = 'elements = ["Ni", "Al", "Co"]\nunit = "wt%"\nbalance = "Ni"\nstep = 10'
HOT = """formula,YS (MPa),Test temperature (K)
CoCrNi,400,298
CoCrNi,150,1273
CoFeNi,300,
CoFeNi,90,1273
CoFeNi,200,873
"""


def objective(name, keys=""):
    return f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n{keys}\n'


def read(content, keys="", objectives=HARDNESS, tail="", **options):
    entry = f'[optimizer]\nearlier = [{{ path = "x.csv"{", " * bool(keys)}{keys} }}]'
    content = content.encode() if isinstance(content, str) else content
    asked = spec(tail=f"{tail}\n{entry}", objectives=objectives, **options)
    (table,) = earlier_tables(asked, {"earlier": content})
    return table


def same(found, expected):
    np.testing.assert_allclose(found, expected, atol=1e-3)


def share(table, element):
    return table.alloys.fractions[:, table.alloys.elements.index(element)]


def test_foreign_elements_missing_properties_and_repeated_ids_are_read():
    both = HARDNESS + objective("density") + objective("modulus")
    table = read(
        "id,Ni,W,Vickers hardness (HV),Density / g/cm3\n1,90,10,200,\n1,80,20,,11\n2,70,30,,\n",
        objectives=both,
    )
    assert table.alloys.elements == ("Al", "Co", "Ni", "W") and not table.skipped_rows
    assert list(table.values) == ["hardness", "density"]
    same(table.values["hardness"], [200, NAN])
    same(share(table, "W"), [0.1, 0.2])


def test_rows_that_cannot_be_read_are_counted_while_most_can():
    good = "formula,hardness\nCoNi,1\nAlNi,2\nAlCo,3\n"
    table = read(good + "CoNi + 5% TiC,4\nCoCrNi,<5\nAlxCoNi,6\n")
    assert (len(table.alloys), table.skipped_rows) == (3, 3) and "row 5" in table.first_fault
    with pytest.raises(Refusal, match="4 of 7 rows cannot be read"):
        read(good + "CoCrNi,<5\n" * 4)


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("formula,hardness\nCoNi,400 HV\nAlNi,4.1 GPa\nAlCo,300 HV\n", [400, 418.084, 300]),
        ("formula,hardness,unit\nCoNi,400,HV\nAlNi,41,HRC\nAlCo,300,HV\n", [400, 300]),
    ],
)
def test_one_table_gives_one_scale(content, values):
    same(read(content).values["hardness"], values)


def test_treatments_are_settings_where_we_have_them_and_inputs_where_we_do_not():
    process = """[[process]]
name = "ageing"
unit = "C"
range = [600, 900]
[[process]]
name = "route"
levels = ["cast", "forged"]"""
    table = read(
        "formula,Aging temperature (K),Aging time (h),Route,Operator,hardness\n"
        "CoNi,973.15,1,Forged,A,1\nCoNi,973.15,8,printed,B,2\nCoNi,,,,C,3\n",
        tail=process,
    )
    same(table.alloys.settings, [[700, 1], [700, NAN], [NAN, NAN]])
    assert table.treatment_names == ("Aging time (h)", "Route: printed")
    same(table.own_treatments, [[1, 0], [8, 1], [NAN, NAN]])


def test_rows_tested_hot_stay_out_unless_where_asks_for_them():
    hot = objective("hot", 'column = "YS"\nwhere = { "Test temperature (C)" = 1000 }')
    table = read(HOT, objectives=objective("yield strength") + hot)
    same(table.values["yield strength"], [400, NAN, 300, NAN])
    same(table.values["hot"], [NAN, 150, NAN, 90])
    assert not table.treatment_names
    chosen = read(HOT, 'where = { "Test temperature (K)" = 873 }', objective("yield strength"))
    same(chosen.values["yield strength"], [200])


def test_a_table_with_only_hot_tests_has_their_temperature_as_an_input():
    table = read("formula,HV,Test temp (°C)\nCoNi,90,600\nCoNi,50,800\n")
    same(table.own_treatments, [[600], [800]])


def test_a_table_without_temperatures_gives_no_hot_property_until_its_entry_says_so():
    hot = objective("hot", 'column = "YS"\nwhere = { "Test temperature (C)" = 1000 }')
    with pytest.raises(Refusal, match="no one column gives that"):
        read("formula,YS\nCoNi,90\n", objectives=hot)
    assert read(
        "formula,YS\nCoNi,90\n", 'columns = { "Test temperature (C)" = "none" }', hot
    ).values


@pytest.mark.parametrize(
    ("content", "line", "keys"),
    [
        ("formula,Haerte\nCoNi,1\n", "hardness = ", 'columns = { hardness = "Haerte" }'),
        (
            "formula,HV,Microhardness\nCoNi,1,2\n",
            'hardness = "HV"',
            'columns = { hardness = "HV" }',
        ),
        ("C,Cr,HV\n0.4,12,500\n", "balance = ", 'unit = "wt%", balance = "Fe"'),
    ],
)
def test_a_refusal_gives_the_line_that_settles_it(content, line, keys):
    with pytest.raises(Refusal, match=f'earlier = .* path = "x.csv", .*{line}'):
        read(content)
    assert len(read(content, keys).alloys) == 1


def test_a_wrong_entry_is_refused():
    with pytest.raises(Refusal, match='Did you mean "hardness"'):
        read("", 'columns = { hardnes = "HV" }')
    with pytest.raises(Refusal, match="twice"):
        spec(tail='[optimizer]\nearlier = ["a.csv", "a.csv"]')


def test_our_unit_and_balance_apply_only_to_a_table_that_could_be_our_labs():
    ours = read("Al,Co,hardness\n10,0,1\n", space=BY_WEIGHT)
    same(share(ours, "Al"), [0.195])
    with pytest.raises(Refusal, match='unit = "at%"'):
        read("Fe,Cr,hardness\n80,20,1\n", space=BY_WEIGHT)
    same(share(read("Fe,Cr,hardness\n80,20,1\n", 'unit = "at%"', space=BY_WEIGHT), "Cr"), [0.2])
    same(share(read("formula,hardness\nAl20Fe80,1\n", space=BY_WEIGHT), "Al"), [0.2])


@pytest.mark.parametrize("space", [{}, {"space": BY_WEIGHT}])
def test_an_export_is_read_whatever_the_units_of_the_two_campaigns(tmp_path, space):
    old = Bench(tmp_path, objectives=HARDNESS, **space)
    old.load("formula,hardness\nAl20Ni80 at%,3\nAl20Ni80 at%,5\n")
    for ours in ({}, {"space": BY_WEIGHT}):
        table = read(old.campaign.export(), **ours)
        same([*share(table, "Al"), *table.values["hardness"]], [0.2, 4])


def test_a_spec_that_was_once_accepted_is_not_refused_for_its_table():
    old = spec(tail='[optimizer]\nearlier = "old.csv"', objectives=HARDNESS)
    files = {"earlier": b"formula,hardness\nCoNi,\n"}
    with pytest.raises(Refusal, match="no value"):
        build_problem(old, files)
    assert build_problem(old, files, accepted=True).earlier == ()


def test_status_says_what_each_table_gives_and_none_of_it_is_ours(tmp_path):
    bench = Bench(tmp_path, tail='[optimizer]\nearlier = ["a.csv", "b.csv"]')
    bench.put("a.csv", "formula,HV\nCoNi,1\nAlNi,2\nAlxNi,3\n")
    bench.put("b.csv", "formula,density\nCoCrNi,8\n")
    bench.step()
    (tmp_path / "a.csv").rename(tmp_path / "moved.csv")
    status = bench.status()
    given = [(table["table"], table["alloys"], table["passed_over"]) for table in status["earlier"]]
    assert given == [("a.csv", {"hardness": 2}, 1), ("b.csv", {"density": 1}, 0)]
    assert not status["measured"] and bench.campaign.verify()
    assert 'a.csv gives hardness for 2 alloys ("HV"). 1 row' in cli("status", tmp_path).stdout
    script = "import sys, alloyloop; alloyloop.Campaign.open(sys.argv[1]).status(); "
    script += "sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 0


def test_borgs_table_works_untouched(data):
    content = (data / "borg2020_mpea.csv").read_bytes()
    hot = objective("hot", 'column = "YS (MPa)"\nwhere = { "Test temperature (C)" = 1000 }')
    table = read(content, objectives=HARDNESS + objective("yield strength") + hot)
    counts = {name: np.isfinite(x).sum() for name, x in table.values.items()}
    assert counts == {"hardness": 501, "yield strength": 722, "hot": 80}
    named = read(content, "", objective("h", 'column = "PROPERTY: HV"'), space=BY_WEIGHT)
    assert len(named.alloys) == 501


def test_the_measured_tables_work_untouched(data):
    names = ("yield strength", "modulus", "fatigue", "solvus", "hysteresis", "log10 coercivity")
    for path in (data / "measured").glob("*.csv"):
        header, *rows = path.read_text().splitlines()
        table = read(path.read_bytes(), objectives="".join(map(objective, names)))
        assert (len(table.alloys), table.skipped_rows) == (len(rows), 0), path.name
        assert [*table.treatment_names] == [t for t in header.split(",") if t.startswith("p_")]


@pytest.mark.parametrize(
    ("rows", "header"),
    [
        ('CoNi,200,900\nAlNi,300,"1,000"\nAlCo,400,"1,100"', "Anneal temperature"),
        ('CoNi,200,900\nAlNi,"1,000",950\nAlCo,400,980', "hardness"),
    ],
)
def test_a_number_with_two_readings_is_refused_until_the_decimal_mark_is_stated(rows, header):
    text = f"formula,hardness,Anneal temperature\n{rows}"
    with pytest.raises(Refusal, match=f'row 3, "{header}": "1,000" could be 1.000 or 1000'):
        read(text)
    table = read(text, 'decimal = "."')
    assert 1000 in np.append(table.own_treatments, table.values["hardness"])


@pytest.mark.parametrize(
    ("name", "unit", "header", "value", "stays_in"),
    [
        ("yield_strength", "MPa", "YS (ksi)", 689.476, None),
        ("uts", "GPa", "UTS (MPa)", 0.1, None),
        ("hardness", "GPa", "PROPERTY: HV", 0.9807, None),
        ("hardness", "HV", "hardness (HRB)", 100, "HRB"),
        ("vickers_hardness", "GPa", "vickers_hardness", 0.9807, None),
        ("volume_fraction", "%", "volume_fraction", 100, None),
    ],
)
def test_values_come_in_our_unit_or_keep_the_name_of_theirs(name, unit, header, value, stays_in):
    table = read(f"formula,{header}\nCoNi,100\n", objectives=objective(name, f'unit = "{unit}"'))
    same(table.values[name], [value])
    assert table.foreign_units.get(name) == stays_in


@pytest.mark.parametrize(
    ("header", "value"), [("E (10^3 ksi)", 199.948), ("E (10^6 psi)", 199.948), ("K (ksi√in)", 29)]
)
def test_a_unit_converts_as_a_whole_or_not_at_all(header, value):
    asked = objective("modulus", 'unit = "GPa"')
    table = read(f"formula,{header}\nCoNi,29\n", f'columns = {{ modulus = "{header}" }}', asked)
    same(table.values["modulus"], [value])


def test_a_column_of_units_counts():
    table = read("formula,hardness,unit\nCoNi,9.80665,GPa\n", objectives=HARDNESS + 'unit = "HV"')
    same(table.values["hardness"], [1000])


def test_a_code_for_a_gap_is_no_value():
    table = read("formula,hardness\nCoNi,100\nCo2Ni,-999\nCo3Ni,0\nCo4Ni,90\nCo5Ni,80\n")
    same(table.values["hardness"], [100, 90, 80])
    assert table.skipped_rows == 2 and "missing hardness" in table.first_fault


def test_a_prediction_far_from_its_source_says_so(make):
    bench = make(tail='[optimizer]\nearlier = "x.csv"', objectives=HARDNESS)
    bench.put("x.csv", "formula,hardness\n" + "".join(f"Co{n}Ni3,{90 + n}\n" for n in range(1, 9)))
    near, far = (
        answer["predictions"]["hardness"] for answer in bench.campaign.predict(["CoNi", "Al"])
    )
    assert "extrapolated" not in near and far["extrapolated"]
    assert "do not rely on its hardness: Al." in cli("predict", bench.folder, "CoNi", "Al").stdout


def test_a_refusal_points_to_the_tables_own_entry_and_keeps_its_place():
    with pytest.raises(Refusal) as refused:
        read('formula,hardness\nCoNi,4.5\nAlNi,"1,5"\nAlCo,"1,250"\n')
    assert refused.value.places == (Place("x.csv", 4, "hardness"),)
    (rule,) = refused.value.remedies
    assert rule.key == "decimal" and "in its entry of optimizer.earlier: decimal =" in rule.text
    assert "[columns]" not in str(refused.value)


def test_a_skipped_row_is_not_advised_a_key_that_an_entry_does_not_take():
    rows = "Al,Co,hardness\n5,10,1\n6,12,2\nn/a,14,3\n"
    fault = read(rows, 'unit = "wt%", balance = "Ni"').first_fault
    assert "leaves the balance of Ni open" in fault and "blank =" not in fault
