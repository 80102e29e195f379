"""Tensile and compression curves, and results given as keys and values."""

import re

import numpy as np
import pytest
from lab_bench import Bench, spec
from simulated_curves import AREA, FLAWS, GAUGE, STEELS, simulate

from alloyloop.adapters.instruments import RawFile, read_raw

SIZES = f"[tensile]\ncross_section = {AREA}\ngauge_length = {GAUGE}"
TEST = simulate()
TRUTH = TEST.truth
HOT = 'name = "hot"\ncolumn = "Rm"\nwhere = { "test temperature (°C)" = 600 }'


def wanting(*names):
    keys = (name if "=" in name else f'name = "{name}"' for name in names)
    return "".join(f'[[objectives]]\n{lines}\ngoal = "maximize"\n' for lines in keys)


def read(text, *names, tail=SIZES, name="a.csv"):
    content = text if isinstance(text, bytes) else text.encode()
    return read_raw(RawFile(name, content, spec(objectives=wanting(*names), tail=tail)))


def values(reading):
    cells = (
        zip(reading.table.header, reading.table.rows[0][1], strict=True) if reading.table else ()
    )
    return {title.split(" (")[0]: cell for title, cell in cells}


def near(**symbols):
    return pytest.approx({name: TRUTH[symbol] for name, symbol in symbols.items()}, rel=0.01)


def table(header, *columns):
    rows = (",".join(f"{x:.6g}" for x in row) for row in zip(*columns, strict=True))
    return "\n".join([header, *rows, ""])


@pytest.mark.parametrize("flaw", FLAWS)
def test_a_flawed_curve_gives_what_it_supports_and_explains_the_rest(flaw):
    blank = set()
    if flaw.startswith("extensometer"):
        blank = {"A", "Ag"}
    elif flaw.startswith(("cut", "stopped")):
        blank = {"A"} if "fracture" in flaw else {"A", "Ag", "Rm"}
    for steel in STEELS[:3]:
        test = simulate(steel, flaw)
        reading = read(test.text(), "Rp0.2", "Rm", "modulus", "A", "Ag")
        found = values(reading)
        assert {remark.split()[0] for remark in reading.remarks} == blank
        assert (
            found.keys() == reading.methods.keys() == {"Rp0.2", "Rm", "modulus", "A", "Ag"} - blank
        )
        for name, value in found.items():
            tolerance = {"modulus": 0.05, "Ag": 0.15}.get(name, 0.01)
            assert value == pytest.approx(test.truth.get(name, test.truth["E"]), rel=tolerance)


@pytest.mark.parametrize(
    ("name", "proof", "strength"), [("C_08", 80.7, 236), ("E_01", 169, 331), ("F_01", 409, 637)]
)
def test_real_curves_agree_with_the_machine(data, name, proof, strength):
    content = (data / "instruments" / f"tensile_{name}.lis").read_bytes()
    own = {"yield_strength": proof, "uts": strength}
    assert values(read(content, *own, tail="")) == own
    hidden = read(re.sub(rb"(?m)^(Dehngrenze|Zugfest|Bruch).*\n", b"", content), *own, "A", tail="")
    assert values(hidden) == pytest.approx(own, rel=0.015)
    assert "the extensometer stopped" in hidden.remarks[0]
    assert hidden.trace.x[-1] > 8
    assert hidden.names == [name]


def test_scrambled_numbers_give_no_value(data):
    reading = read((data / "instruments" / "tensile_zwick.txt").read_bytes(), "Rm")
    assert (reading.kind, reading.table) == ("tensile curve", None)
    assert "jumps about" in reading.remarks[0]


def test_each_elongation_is_the_one_that_the_property_names():
    names = {"elongation": "A", "total_elongation": "At", "uniform_elongation": "Agt", "Ag": "Ag"}
    found = values(read(TEST.text(), *names))
    assert found == pytest.approx({name: TRUTH[s] for name, s in names.items()}, abs=0.1)


def test_the_machines_own_results_come_first_if_they_are_of_the_same_definition():
    top = (
        "Results Table 1\n,Tensile stress at Maximum Force,Yield stress at 1% plastic strain\n"
        ',(ksi),(MPa)\n1,"100.0","999.0"\n\nDimension : Diameter,"10.0",mm\n'
    )
    reading = read(TEST.text(top), "uts", "yield_strength")
    expected = {"uts": 689.48, "yield_strength": TRUTH["Rp0.2"] * AREA / (25 * np.pi)}
    assert values(reading) == pytest.approx(expected, rel=1e-3)
    assert "own" in reading.methods["uts"]
    assert "0.2% offset" in reading.methods["yield_strength"]


def test_the_crosshead_gives_no_modulus_under_any_name():
    nominal = table("Weg (mm),Stress (MPa),Strain (%)", TEST.travel, TEST.stress, 4 * TEST.travel)
    travel = TEST.text("", ("Travel (mm)", "Force (kN)"))
    for text in (travel, nominal, f"Modulus,41,GPa\n{travel}"):
        reading = read(text, "Rp0.2", "modulus")
        assert values(reading) == pytest.approx({"Rp0.2": TRUTH["Rp0.2"]}, rel=0.01)
        assert "crosshead" in reading.remarks[0]


def test_sizes_and_units_are_never_guessed():
    assert "Set cross_section" in read(TEST.text(), "Rm", tail="").remarks[0]
    assert "no known unit" in read(TEST.text("", ("Force", "Strain (%)")), "Rm").remarks[0]
    reading = read(TEST.text("", ("Stress (MPa)", "Travel (mm)")), "Rm", "A", tail="")
    assert values(reading) == near(Rm="Rm")
    assert "Set gauge_length" in reading.remarks[0]
    assert "no known unit" in read(TEST.text("", ("Stress (MPa)", "Strain")), "A").remarks[0]
    ratio = table("Stress (MPa),Strain", TEST.stress, TEST.strain / 100)
    assert values(read(ratio, "A")) == near(A="A")


def test_true_values_become_engineering_values():
    stretch = 1 + TEST.strain / 100
    text = table("True strain (mm/mm),True stress (MPa)", np.log(stretch), TEST.stress * stretch)
    reading = read(text, "Rm", "A")
    assert values(reading) == near(Rm="Rm", A="A")
    assert (reading.trace.x[-1], reading.trace.y.max()) == pytest.approx(
        (TRUTH["At"], TRUTH["Rm"]), rel=0.01
    )


@pytest.mark.parametrize(("sign", "name"), [(-1, "a.csv"), (1, "B7_compression.csv")])
def test_a_compression_test_fills_only_compressive_properties(sign, name):
    text = table("Strain (%),Stress (MPa)", sign * TEST.strain[:600], sign * TEST.stress[:600])
    names = "yield_strength", "compressive_yield_strength", "compressive_strength"
    reading = read(text, *names, name=name)
    assert reading.kind == "compression curve"
    assert values(reading) == near(compressive_yield_strength="Rp0.2")
    assert reading.remarks == ["compressive_strength is left blank: the test piece did not break."]
    assert values(read(TEST.text(), *names)) == near(yield_strength="Rp0.2")


def test_a_hot_test_fills_only_the_property_of_its_temperature(tmp_path):
    bench = Bench(tmp_path, objectives=wanting("uts", HOT, "UTS_800C"), tail=SIZES)
    bench.step()
    for n, heat in enumerate((22, 598, 800, 300), 1):
        top = f"Specimen,{list(bench.samples())[n - 1]}\nPrüftemperatur,{heat},°C\n"
        assert not bench.drop(simulate(seed=n).text(top), f"{n}.csv").refused
    rows = list(bench.samples().values())[:4]
    filled = [[name for name in ("uts", "hot", "UTS_800C") if row[name]] for row in rows]
    assert filled == [["uts"], ["hot"], ["UTS_800C"], []]
    assert values(read(TEST.text("Test temperature:,RT,Cel\n"), "uts"))
    assert not values(read(TEST.text(), "uts", name="B7_600C.csv"))


def test_a_curve_fills_no_property_that_may_mean_something_else():
    names = "as_cast_uts", "aged_uts", "indentation_modulus", "YS_800", "a", "Rp1.0"
    assert not values(read(TEST.text(), *names))


def test_a_strain_that_starts_after_yielding_gives_no_proof_strength():
    test = simulate()
    test.strain[:450] = np.nan
    assert values(read(test.text(), "Rp0.2", "Rm")) == near(Rm="Rm")


def test_a_file_cut_within_a_number_shows_no_fracture():
    text = simulate(flaw="cut before the maximum").text("", ("Strain (%)", "Stress (MPa)"))
    assert not values(read(text[: text.rindex(",") + 3], "Rm", "A"))


def test_other_tests_and_several_curves_give_no_value():
    assert "bending" in read(TEST.text("Test type,3-point bending\n"), "Rm").remarks[0]
    creep = table("Time (h),Strain (%),Stress (MPa)", TEST.travel, TEST.strain, TEST.stress)
    assert "creep" in read(creep, "Rm").remarks[0]
    assert "several curves" in read(TEST.text() + TEST.text(), "Rm").remarks[0]


def test_keys_and_values_give_results_with_their_units(tmp_path):
    bench = Bench(tmp_path, objectives=wanting("hardness", 'name = "ys"\nunit = "GPa"'))
    bench.step()
    sample = bench.sheet()[0]["sample_id"]
    bench.drop(
        f"Probe: {sample}\nDehngrenze Rp0,2 = 612,5 N/mm²\nDehngrenze min: 355 MPa\n"
        "Härte 1: 400 HV\nHärte 2: 410 HV\n",
        "report.txt",
    )
    row = bench.samples()[sample]
    assert (float(row["hardness"]), float(row["ys"])) == (405, 0.6125)


def test_a_result_that_cannot_be_read_is_explained():
    reading = read("Rm;1 012,5;MPa\nRp0,2;612,5\n", "uts", "yield_strength")
    assert values(reading) == {"uts": 1012.5}
    assert '"Rp0,2" is not one number with a unit' in reading.remarks[0]


def test_a_report_of_several_specimens_gives_no_value():
    reading = read("Specimen: a\nRm: 500 MPa\nSpecimen: b\nRm: 600 MPa\n", "Rm")
    assert "several specimens" in reading.remarks[0]
    assert not reading.table


@pytest.mark.parametrize(
    "text",
    [
        "sample_id,Rm\nB7,400\n",
        "Rm: 500 MPa\nsample_id,Rm\nB7,400\n",
        "sample_id,stress (MPa),strain (%)\n" + "".join(f"{n},{n}00,{n}\n" for n in range(1, 20)),
        "Al,Ni,Load (N),Elongation (%)\n" + "5,95,100,20\n" * 20,
    ],
)
def test_tables_of_samples_are_left_to_the_common_schema(text):
    assert read(text, "Rm") is None
