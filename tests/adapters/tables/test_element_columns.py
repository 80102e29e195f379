"""Units, balances, and headers that only look like elements."""

import pytest
from lab_bench import HARDNESS, spec

from alloyloop import Refusal
from alloyloop.adapters.tables.alloy_tables import listed_alloys
from alloyloop.adapters.tables.campaign_tables import campaign_table
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.alloys.composition import from_weights
from alloyloop.domain.spec.lab import Columns

STEEL = {"Fe": 88.88, "Cr": 11, "C": 0.12}
BALANCE = 'balance = "Fe"\n'
WT = BALANCE + 'unit = "wt%"'


def alloy(header, row, columns=""):
    space = 'elements = ["Fe", "Cr", "C"]\nstep = 1'
    campaign = spec(space=space, objectives=HARDNESS, tail=f"[columns]\n{columns}")
    table = campaign_table(f"{header},hardness\n{row},300\n".encode(), "f", campaign)
    return read_results(table, campaign)[1][0].composition


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        ("Cr,C", "11,0.12", WT),
        ("Cr,C", "0.11,0.0012", BALANCE + 'unit = "mass fraction"'),
        ("Fe,Cr,C", "0.8888,0.11,0.0012", 'unit = "mass fraction"'),
        ("Fe,Cr,C", "bal,11%,0.12%", 'unit = "mass fraction"'),
        ("Cr (wt%),C (wt%)", "11,0.12", BALANCE + 'unit = "atomic fraction"'),
        ("Cr mass fraction,C mass fraction", "0.11,0.0012", BALANCE),
        ("formula", "Fe0.8888Cr0.11C0.0012", 'unit = "mass fraction"'),
        ("formula", "Fe11Cr0.12C", WT),
        ("Cr,C,SR,As,TC,CE", "11,0.12,44.5,-20,770,0.4", WT),
        ("Fe,Cr,C,As", "88.88,11,0.12,0.5", WT),
    ],
)
def test_one_steel_written_in_many_ways(header, row, columns):
    assert alloy(header, row, columns) == pytest.approx(from_weights(STEEL))


def test_atomic_fractions_with_a_balance():
    assert alloy("Cr,C", "0.11,0.0012", BALANCE + 'unit = "atomic fraction"') == STEEL


def test_a_low_alloy_steel_says_percent_in_its_headers():
    found = alloy("Cr (wt%),C (wt%)", "0.8,0.2", BALANCE)
    assert found == pytest.approx(from_weights({"Fe": 99, "Cr": 0.8, "C": 0.2}))


@pytest.mark.parametrize(
    ("header", "row", "columns", "cause"),
    [
        ("Cr,C", "1.05,0.41", BALANCE, 'unit = "wt%"'),
        ("Fe,Cr,C", "bal,1.05,0.41", "", 'unit = "wt%"'),
        ("Cr %,C %", "1.05,0.41", BALANCE, 'unit = "wt%"'),
        ("Cr,C", "0.11,0.0012", WT, 'unit = "mass fraction"'),
        ("Cr,C", "11,0.12", BALANCE + 'unit = "mass fraction"', "adds up to 11.12, not 1"),
        ("formula", "Fe-0.11Cr", 'unit = "mass fraction"', "fractions or percent"),
        ("Cr,C", "11,unknown", WT, "leaves the balance of Fe open"),
        ("Cr,C,Mo", "11,0.12,1", WT, '"Mo": the alloy contains Mo'),
        ("CR,C,MO", "11,0.12,1", WT, '"MO": the alloy contains Mo'),
        ("Cr,C,Sr", "11,0.12,0.02", WT, '"Sr": the alloy contains Sr'),
        ("Fe,Cr,SR", "80,10,10", "", '"SR": the alloy contains Sr'),
    ],
)
def test_what_has_two_readings_is_refused_with_what_settles_it(header, row, columns, cause):
    with pytest.raises(Refusal, match=cause):
        alloy(header, row, columns)


def test_with_no_spec_a_lookalike_is_an_element_only_if_the_alloy_needs_it(tmp_path):
    for row, wanted in (
        ("50,50,65", {"Ni": 50, "Ti": 50}),
        ("50,45,5", {"Ni": 50, "Ti": 45, "Sr": 5}),
    ):
        (path := tmp_path / "alloys.csv").write_text(f"Ni,Ti,SR\n{row}\n")
        assert [found for _, found in listed_alloys(path, Columns())] == [wanted]
