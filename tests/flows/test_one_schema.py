"""Every entry point reads a table in the same way, and a stored file keeps its reading."""

import io

import numpy as np
import pandas as pd
import pytest
from lab_bench import rows_of, spec

from alloyloop import Campaign, Refusal
from alloyloop.adapters.tables import stored_schemas
from alloyloop.adapters.tables.alloy_tables import labelled_alloys
from alloyloop.adapters.tables.campaign_tables import campaign_table, known_results, read_pool
from alloyloop.adapters.tables.prior_tables import earlier_tables
from alloyloop.adapters.tables.rows import read_results
from alloyloop.domain.results.bad_rows import BadRows
from alloyloop.domain.spec.lab import Columns

ELEMENTS = ("Fe", "Cr", "C")
SPACE = 'elements = ["Fe", "Cr", "C"]\nunit = "wt%"\nbalance = "Fe"'
STRENGTH = '[[objectives]]\nname = "strength"\ngoal = "maximize"\nunit = "MPa"\n'
AGEING = '[[process]]\nname = "ageing_time"\nunit = "h"\nlevels = [0.5, 2]\n'
BY_WEIGHT = np.array([[87.8, 12, 0.2], [94.9, 5, 0.1], [81.95, 18, 0.05]])
MOLES = BY_WEIGHT / [55.845, 51.996, 12.011]
ALLOYS = MOLES / MOLES.sum(axis=1, keepdims=True)
VALUES, HOURS = [900, 700, 600], [0.5, 2, 2]
TABLES = {
    "plain": "Fe (wt%),Cr (wt%),C (wt%),ageing_time (h),strength (MPa)\n"
    "87.8,12,0.2,0.5,900\n94.9,5,0.1,2,700\n81.95,18,0.05,2,600\n",
    "a title, semicolons and a balance": "Steels of 2026\n\n"
    "Fe wt.%;Cr wt.%;C wt.%;Ageing time;Strength\n;;;h;N/mm²\n"
    "bal.;12;0,2;0,5;900\nbal.;5;0,1;2;700\nbal.;18;0,05;2;600\n",
    "other units": "Iron / wt%,Chromium / wt%,Carbon / ppm,Ageing time (min),Strength (GPa)\n"
    "87.8,12,2000,30,0.9\n94.9,5,1000,120,0.7\n81.95,18,500,120,0.6\n",
    "formulas, and units in cells": "Steel,Ageing time,Strength,Unit\n"
    "Fe-12Cr-0.2C wt%,0.5 h,900,MPa\nFe-5Cr-0.1C wt%,2 h,0.7,GPa\n"
    "Fe-18Cr-0.05C wt%,120 min,600,MPa\n",
}


def fractions(compositions):
    return [[alloy[name] / 100 for name in ELEMENTS] for alloy in compositions]


def recorded(campaign):
    rows = [row for row in rows_of(campaign.export()) if row["batch"] == "0"]
    moles = np.array([[float(row[f"{name}_wt%"]) for name in ELEMENTS] for row in rows])
    moles /= [55.845, 51.996, 12.011]
    hours, values = ([float(row[key]) for row in rows] for key in ("ageing_time", "strength"))
    return moles / moles.sum(axis=1, keepdims=True), hours, values


def of_a_table_lab(content, make, tmp_path):
    rows = known_results(
        content.encode(), "t.csv", spec(space=SPACE, objectives=STRENGTH, tail=AGEING)
    )
    values = [v.number for row in rows for v in row.values if v.property == "strength"]
    return (
        fractions(r.composition for r in rows),
        [r.treatment["ageing_time"] for r in rows],
        values,
    )


def as_a_pool(content, make, tmp_path):
    asked = spec(space=SPACE + '\npool = "t.csv"', objectives=STRENGTH, tail=AGEING)
    listed = read_pool(content.encode(), "t.csv", asked).candidates(np.random.default_rng(0))
    return in_order(listed), listed.settings[:, 0], None


def as_prior_knowledge(content, make, tmp_path):
    asked = spec(space=SPACE, objectives=STRENGTH, tail=AGEING + '[optimizer]\nearlier = "t.csv"')
    (table,) = earlier_tables(asked, {"earlier": content.encode()})
    return in_order(table.alloys), table.alloys.settings[:, 0], table.values["strength"]


def in_order(alloys):
    return alloys.fractions[:, [alloys.elements.index(name) for name in ELEMENTS]]


def for_a_fit(content, make, tmp_path):
    (path := tmp_path / "t.csv").write_text(content, encoding="utf-8")
    alloys, _ = zip(*labelled_alloys(path, "strength", True, {}, Columns()), strict=True)
    return fractions(alloys), None, None


def drafted(content, make, tmp_path):
    (path := tmp_path / "t.csv").write_text(content, encoding="utf-8")
    campaign = Campaign.create(tmp_path / "draft", maximize="strength", from_file=path)
    campaign.import_file(path)
    alloys, hours, values = recorded(campaign)
    # A draft keeps the table's own units.
    in_gpa = "(GPa)" in content
    return alloys, np.divide(hours, 60 if in_gpa else 1), np.multiply(values, 1000 if in_gpa else 1)


def told(content, make, tmp_path):
    if content.startswith("Steels"):
        frame = pd.read_csv(io.StringIO(content), sep=";", skiprows=[0, 1, 3], dtype=str)
    else:
        frame = pd.read_csv(io.StringIO(content))
    campaign = make(space=SPACE, objectives=STRENGTH, tail=AGEING).campaign
    campaign.tell(frame)
    return recorded(campaign)


def by_import(content, make, tmp_path):
    bench = make(space=SPACE, objectives=STRENGTH, tail=AGEING)
    bench.load(content)
    return recorded(bench.campaign)


@pytest.mark.parametrize("style", TABLES)
@pytest.mark.parametrize(
    "entry", [by_import, told, of_a_table_lab, as_a_pool, as_prior_knowledge, for_a_fit, drafted]
)
def test_every_entry_point_reads_the_same_alloys_settings_and_values(entry, style, make, tmp_path):
    found = entry(TABLES[style], make, tmp_path)
    for read, expected in zip(found, (ALLOYS, HOURS, VALUES), strict=True):
        if read is not None:
            np.testing.assert_allclose(read, expected, rtol=2e-4)


def test_the_record_keeps_a_converted_value_as_it_was_given(make):
    bench = make(space=SPACE, objectives=STRENGTH, tail=AGEING)
    bench.load(TABLES["other units"])
    value = rows_of(bench.campaign.export(table="replicates"))[0]
    assert (value["value"], value["as_given"]) == ("900", "0.9 GPa")
    assert rows_of(bench.campaign.export())[0]["ageing_time as given"] == "30 min"


def test_a_recorded_file_and_a_pool_keep_their_schemas_after_an_upgrade(make, monkeypatch):
    bench = make(space=SPACE + '\npool = "pool.csv"', objectives=STRENGTH, tail=AGEING)
    bench.put("pool.csv", "Cr,C\n" + "".join(f"{n},0.1\n" for n in range(1, 12)))
    bench.load(TABLES["plain"])

    def reads_differently(*_):
        raise AssertionError("a stored file's schema was inferred again")

    monkeypatch.setattr(stored_schemas, "infer_schema", reads_differently)
    assert "no new value" in bench.load(TABLES["plain"])
    assert not bench.step().refused and bench.campaign.verify(strict=True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Cr,C,strength\nn/a,1.2,900\n", "leaves the balance of Fe open"),
        ("Fe,Cr,C,strength\n85,12,0.2,900\n", "adds up to 97.2"),
        ("Cr,C,Nb+Ta,strength\n12,0.2,0.5,900\n", "is part of the alloy"),
        ("Heat,Cr,C,strength\nA,12,0.2,900\nTotal,12,0.2,900\n", "looks like a summary"),
    ],
)
def test_no_composition_is_altered_to_add_up(make, rows, cause):
    with pytest.raises(Refusal, match=cause):
        make(space=SPACE, objectives=STRENGTH).load(rows)


def test_fractions_among_percentages_are_read_but_solutes_are_not_taken_for_them(make):
    bench = make(space=SPACE, objectives=STRENGTH)
    bench.load("Fe,Cr,C,strength\n88,12,0,1\n90,10,0,2\n0.95,0.05,0,3\n,0.8,0.2,4\n")
    assert [row["Cr_wt%"] for row in bench.samples().values()] == ["12", "10", "5", "0.8"]


def test_one_refusal_names_every_column_that_parts_replicates(make):
    bench = make(space=SPACE, objectives=STRENGTH)
    rows = "Cr,C,Time,Laser power,Operator,strength\n12,0.2,1,200,Ada,900\n12,0.2,8,300,Bo,950\n"
    with pytest.raises(Refusal) as refusal:
        bench.load(rows)
    line = 'ignore = ["Time", "Laser power"]'
    assert line in str(refusal.value) and "Operator" not in str(refusal.value)
    bench.edit("[space]", f"[columns]\n{line}\n[space]")
    assert "2 new values for 1 sample" in bench.load(rows)


def test_separate_makes_a_sample_of_each_state(make):
    bench = make(space=SPACE, objectives=STRENGTH, tail='[columns]\nseparate = ["Lot state"]')
    bench.load("Cr,C,Lot state,strength\n12,0.2,x,900\n12,0.2,y,950\n12,0.2,y,970\n")
    assert [row["strength"] for row in bench.samples().values()] == ["900", "960"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("Chromuim (wt%),C (wt%),strength\n12,0.2,900\n", "seems to be part of the alloy"),
        ("Cr,Mb,C,strength\n12,0.5,0.2,900\n", "seems to be part of the alloy"),
        ("Cr,C,strength\n18-20,1.2,900\n", "is a range"),
        ("Stresses in ksi\nCr,C,strength\n12,0.2,100\n", "Put the unit"),
        ("Cr,C,strength,UTS,unit\n12,0.2,100,120,ksi\n", "may or may not be the unit"),
    ],
)
def test_what_might_be_a_part_of_the_alloy_or_a_unit_is_a_question(make, rows, cause):
    with pytest.raises(Refusal, match=cause):
        make(space=SPACE, objectives=STRENGTH).load(rows)


@pytest.mark.parametrize(
    ("rows", "value"),
    [
        ("Cr,C,strength,UoM\n12,0.2,0.9,GPa\n", "900"),
        ("Cr,C,strength,Preload,Unit\n12,0.2,900,2,GPa\n", "900"),
        ("Cr,C,strength (MN/m2)\n12,0.2,900\n", "900"),
        (",,GPa\nCr,C,strength\n12,0.2,0.9\n", "900"),
    ],
)
def test_a_unit_belongs_to_its_own_column(make, rows, value):
    bench = make(space=SPACE, objectives=STRENGTH)
    bench.load(rows)
    assert [row["strength"] for row in bench.samples().values()] == [value]


def test_an_element_beside_a_formula_takes_the_place_of_the_base_metal(make):
    bench = make(space=SPACE, objectives=STRENGTH)
    bench.load("formula,C (ppm),strength\nFe-12Cr,2000,900\nFe-12Cr,0,500\n")
    amounts = [[row[f"{name}_wt%"] for name in ELEMENTS] for row in bench.samples().values()]
    assert amounts == [["87.8", "12", "0.2"], ["88", "12", "0"]]


@pytest.mark.parametrize(
    ("header", "cells", "are_replicates"),
    [
        ("Thickness (mm)", ("2.01", "1.98"), True),
        ("Time", ("10:15", "10:32"), True),
        ("Test temperature", ("21", "23"), True),
        ("Thickness (mm)", ("0.5", "3"), False),
        ("Ageing time", ("0:30", "4:00"), False),
        ("Test temperature", ("25", "300"), False),
        ("Peak temperature (°C)", ("700", "1300"), False),
        ("Position", ("weld", "HAZ"), False),
    ],
)
def test_rows_are_averaged_only_if_they_are_replicates(make, header, cells, are_replicates):
    bench = make(space=SPACE, objectives=STRENGTH)
    rows = f"Cr,C,{header},strength\n12,0.2,{cells[0]},900\n12,0.2,{cells[1]},950\n"
    if are_replicates:
        assert "2 new values for 1 sample" in bench.load(rows)
    else:
        with pytest.raises(Refusal, match="replicates"):
            bench.load(rows)


def test_a_revised_sheet_fixes_a_mistyped_condition(make):
    hot = f'{STRENGTH}column = "YS"\nwhere = {{ "Test temperature (C)" = 1000 }}'
    bench = make(space=SPACE, objectives=hot)
    rows = "id,Cr,C,Test temperature (K),YS\nA,12,0.2,{},700\n"
    bench.load(rows.format('"1,273"'))
    assert bench.samples()["LF-000-00001"]["strength"] == "700"
    with pytest.raises(Refusal, match="under other conditions"):
        bench.load(rows.format(298))
    bench.load(rows.format(298), supersede=True)
    assert bench.samples()["LF-000-00001"]["strength"] == ""


def test_a_difference_of_temperatures_is_converted_without_an_offset(make):
    objective = '[[objectives]]\nname = "Tx-Tg"\ngoal = "maximize"\nunit = "°C"'
    bench = make(space=SPACE, objectives=objective)
    bench.load("Cr,C,Tx-Tg (K)\n12,0.2,60\n")
    assert bench.samples()["LF-000-00001"]["Tx-Tg"] == "60"


def test_a_large_event_writes_shared_texts_once_and_still_verifies(make):
    bench = make(space=SPACE, objectives=STRENGTH)
    bench.load("Cr,C,strength\n" + "".join(f"{2 + n / 10},0.1,{500 + n}\n" for n in range(150)))
    values = bench.campaign.history()[-1]["facts"]["measurement"]
    assert len(values) == 150 and {value["source"] for value in values} == {"earlier.csv"}
    (bench.folder / "campaign.db").unlink()
    bench.campaign.resume(reason="the disk failed")
    assert len(bench.samples()) == 150 and bench.campaign.verify(strict=True)


def test_a_variable_is_not_taken_for_another_with_a_unit_in_its_name(make):
    tail = "".join(
        f'[[process]]\nname = "{n}"\nlevels = [2, 900]\n' for n in ("ageing", "ageing_hours")
    )
    bench = make(tail=tail)
    bench.load("Al,Co,Ni,ageing,ageing_hours,hardness\n10,20,70,900,2,4\n")
    assert bench.status()["measured"] + bench.status()["pending"] == 1
    assert bench.campaign.explain("LF-000-00001")["treatment"] == {"ageing": 900, "ageing_hours": 2}


@pytest.mark.parametrize(
    ("rows", "row", "column"),
    [
        ("Cr,C,colour\n12,0.2,grey\n", None, None),
        ("Cr,C,strength (HRC)\n12,0.2,50\n", None, "strength (HRC)"),
        ("Cr,C,Nb+Ta,strength\n12,0.2,0.5,900\n", None, "Nb+Ta"),
        ("Fe,Cr,C,strength\n85,12,0.2,900\n", 2, None),
        ("Cr,C,strength\n12,0.2,900\n5,0.1,high\n", 3, "strength"),
        ("Cr,C,strength,status\n12,0.2,900,lost\n", 2, "status"),
    ],
)
def test_a_refusal_carries_its_file_row_and_column(rows, row, column):
    asked = spec(space=SPACE, objectives=STRENGTH)
    table, bad = campaign_table(rows.encode(), "t.csv", asked), BadRows()
    try:
        read_results(table, asked, bad=bad)
        (refusal,) = bad.faults.values()
    except Refusal as whole_file:
        refusal = whole_file
    (place,) = refusal.places
    assert (place.name, place.row, place.column) == ("t.csv", row, column)
    assert "t.csv" not in refusal.cause
