"""The grams on a sheet, against a mass balance of the jars' labels."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab_bench import HARDNESS, cli, rows_of, spec

from alloyloop import Refusal
from alloyloop.domain.alloys.composition import from_weights
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.views.sheet import batch_sheet

ELEMENTS = ("Al", "Ti", "Cu", "B")
SPACE = (
    'unit = "wt%"\nelements = ["Al", "Ti", "Cu", "B"]\nbalance = "Al"\n'
    "bounds = { Ti = [0.1, 0.3], Cu = [2, 5], B = [0.01, 0.03] }"
)
JARS = {
    "TiBor": ("Al-5Ti-1B", {"Al": 94, "Ti": 5, "B": 1}),
    "AlTi": ("Al90Ti10", {"Al": 90, "Ti": 10}),
    "AlB": ("Al-4B wt%", {"Al": 96, "B": 4}),
    "theta": ("Al2Cu at%", {"Al": 45.922, "Cu": 54.078}),
    "boron": ("B", {"B": 100}),
}


def feedstock(*jars):
    listed = ", ".join(f'{name} = "{JARS[name][0]}"' for name in jars)
    return f'[sheet]\npure = ["Al", "Ti", "Cu"]\nfeedstock = {{ {listed} }}\n'


def sheet(tail, *alloys):
    weights = [{"Al": 100 - sum(alloy.values())} | alloy for alloy in alloys]
    samples = [Sample(f"S{n}", 1, from_weights(one), {}) for n, one in enumerate(weights, 1)]
    return batch_sheet(spec(tail=tail, space=SPACE), samples)[1]


def melted(row):
    labels = {name: {name: 100} for name in ELEMENTS} | {n: jar[1] for n, jar in JARS.items()}
    return {
        element: sum(row.get(f"{n}_g", 0) * x.get(element, 0) / 100 for n, x in labels.items())
        for element in ELEMENTS
    }


@given(
    st.lists(st.sampled_from(list(JARS)), unique=True),
    st.tuples(st.integers(0, 400), st.integers(0, 6000), st.integers(0, 100)),
    st.sampled_from([0, 3]),
)
def test_what_is_weighed_out_melts_to_the_target(jars, thousandths, excess):
    ti, cu, b = (x / 1000 for x in thousandths)
    tail = f"{feedstock(*jars)}ingot_grams = 100\nexcess = {{ Cu = {excess} }}"
    if "TiBor" not in jars:
        tail = tail.replace('pure = ["Al", "Ti", "Cu"]', "")
    (row,) = sheet(tail, {"Ti": ti, "Cu": cu, "B": b})
    grams = [x for title, x in row.items() if title.endswith("_g")]
    only_tibor = "TiBor" in jars and not {"AlB", "boron"} & {*jars}
    if only_tibor and thousandths[0] < 5 * thousandths[2]:
        assert set(grams) == {None} and "wt% B" in row["weighing"]
        return
    target = {"Al": 100 - ti - cu - b, "Ti": ti, "Cu": cu * (1 + excess / 100), "B": b}
    assert min(grams) >= 0 and melted(row) == pytest.approx(target, abs=3e-4)
    for element, masters in (("B", {"TiBor", "AlB"}), ("Ti", {"AlTi"}), ("Cu", {"theta"})):
        assert not (masters & {*jars} and row[f"{element}_g"])


def test_a_key_element_that_is_listed_pure_only_tops_its_master_alloy_up():
    enough, short = sheet(feedstock("TiBor", "boron"), *({"Ti": x, "B": 0.1} for x in (0.5, 0.25)))
    assert (enough["TiBor_g"], enough["boron_g"], enough["Ti_g"]) == (2, 0, 0)
    assert (short["TiBor_g"], short["boron_g"], short["Ti_g"]) == (1, 0.01, 0)


def test_without_prices_a_master_alloy_gives_all_it_can_although_every_element_is_at_hand():
    tail = '[sheet]\ningot_grams = 100\nfeedstock = { TiBor = "Al-5Ti-1B", scrap = "Al-0.2Ti" }'
    enough, short = sheet(tail, {"Ti": 0.2, "B": 0.02}, {"Ti": 0.2, "B": 0.1})
    assert (enough["TiBor_g"], enough["scrap_g"], enough["B_g"]) == (2, 50, 0)
    assert (short["TiBor_g"], short["scrap_g"], short["B_g"]) == (4, 0, 0.06)


def test_the_totals_leave_out_a_row_that_cannot_be_weighed():
    alloys = [{"Ti": 0.2, "B": 0.02}, {"Ti": 0.05, "B": 0.02}, {"Ti": 0.3, "B": 0.04}]
    first, second, third = sheet(feedstock("TiBor"), *alloys)
    assert first["batch_totals"] == "Al 38.76 g + Ti 0.04 g + TiBor 1.2 g without S2"
    assert "0.01 wt% B from TiBor, and the alloy takes 0.02 wt%" in second["weighing"]
    assert (first["weighing"], second["batch_totals"], third["batch_totals"]) == (None,) * 3


def test_the_ingot_that_a_flag_suggests_is_large_enough():
    (row,) = sheet("[sheet]\ningot_grams = 2", {"Cu": 4, "B": 0.001})
    assert row["B_g"] == 0.00002 and "B. List a master alloy" in row["weighing"]
    assert row["weighing"].endswith("raise ingot_grams to 1000.")
    assert "weighing" not in sheet("[sheet]\ningot_grams = 1000", {"Cu": 4, "B": 0.001})[0]


@pytest.mark.parametrize(
    ("jar", "cause"),
    [
        ('AlSr = "Al-10Sr"', 'feedstock "AlSr": the alloy contains Sr'),
        ('grain = "refiner"', 'feedstock "grain": .* cannot be read as a formula'),
        ('Ti = "Al-10Ti"', "mistaken for Ti"),
        ('"Al-B" = "Al-4B", AlB = "Al-8B"', "mistaken for Al-B"),
    ],
)
def test_a_feedstock_is_refused_with_the_spec(jar, cause):
    with pytest.raises(Refusal, match=cause):
        spec(tail=f"[sheet]\nfeedstock = {{ {jar} }}", space=SPACE)


def test_status_and_step_say_what_stands_in_the_way_until_it_is_mended(make):
    bench = make(space=SPACE, objectives=HARDNESS)
    bench.step()
    (flag,) = bench.status()["flags"]
    assert "g of B is too little to weigh" in flag and "master alloy" in flag
    bench.edit("[space]", f"{feedstock('TiBor')}[space]")
    added = bench.campaign.add("Al-4Cu-0.03B", reason="no titanium").sample_id
    problems = bench.status()["problems"]
    assert len(problems) == 1 and added in problems[0] and "has 0 wt% B" in problems[0]
    assert problems[0] in cli("step", bench.folder).stderr
    bench.edit(" }\n[space]", ', AlB = "Al-4B" }\nsmallest_grams = 0.001\n[space]')
    assert not bench.step().refused
    assert not bench.status()["problems"] and not bench.status()["flags"]
    assert rows_of(bench.campaign.export(table="sheet"))[-1]["AlB_g"] == "0.15"


def test_status_weighs_out_from_a_master_alloy_without_scipy(make):
    bench = make(tail=f"{feedstock('AlB')}ingot_grams = 1", space=SPACE, objectives=HARDNESS)
    bench.step()
    script = (
        "import sys, alloyloop\n"
        "print(alloyloop.Campaign.open(sys.argv[1]).status()['flags'], 'scipy' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, bench.folder], text=True)
    assert "more dilute master alloy" in printed and printed.endswith("False\n")
