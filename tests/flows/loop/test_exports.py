"""What instruments' files record: each test once, and nothing that is no result of the sample."""

import pytest
from lab_bench import HARDNESS, rows_of

from alloyloop import Refusal

YIELD = '[[properties]]\nname = "yield_strength"\nunit = "MPa"\n'


@pytest.fixture
def lab(make):
    bench = make(objectives=HARDNESS + 'unit = "HV"\n' + YIELD)
    bench.load("id,formula,notes\nB7,Al11Ni89,x\nB8,Al12Ni88,x\n")
    return bench


def take(lab, name, content):
    (path := lab.folder / name).write_text(content)
    return lab.campaign.import_file(path)


def live(lab, name="hardness"):
    rows = rows_of(lab.campaign.export(table="replicates"))
    rows = [r for r in rows if r["property"] == name and r["retracted"].lower() != "true"]
    return sorted(float(row["value"]) for row in rows)


def indents(*values):
    return "Point,Method,Hardness\n" + "".join(f"{n},HV 1,{x}\n" for n, x in enumerate(values, 1))


def curve(strength):
    """Ideally plastic, so that Rp0.2 is `strength`."""
    points = [(strength * n / 20, strength * n / 20 / 2000) for n in range(21)]
    points += [(strength, strength / 2000 + n / 10) for n in range(1, 30)]
    return "Stress (MPa),Strain (%)\n" + "".join(f"{y:.2f},{x:.5f}\n" for y, x in points)


SIDE_BY_SIDE = "".join(
    f"{a},{b}\n"
    for a, b in zip(curve(400).split("\n")[1:-1], curve(450).split("\n")[1:-1], strict=True)
)


def test_a_map_that_was_cut_off_within_a_number_is_completed(lab):
    take(lab, "B7.csv", indents(231, 238, 236)[:-2])
    assert live(lab) == [23, 231, 238]
    take(lab, "B7.csv", indents(231, 238, 236, 240))
    assert live(lab) == [231, 236, 238, 240]


def test_an_export_that_repeats_an_earlier_one_adds_only_its_new_indents(lab):
    take(lab, "B8.csv", indents(300))
    take(lab, "B7.csv", indents(231, 238, 236))
    take(lab, "B7 more.csv", indents(231, 238, 236, 240))
    take(lab, "B7 all.csv", indents(231, 238, 236, 240, 244))
    take(lab, "B7 other side.csv", indents(231, 238, 239))
    expected = [231, 231, 236, 238, 238, 239, 240, 244]
    assert live(lab) == [*expected, 300]
    # Taking a file back reads the later ones again.
    lab.campaign.withdraw_file("B8.csv", reason="a bad polish")
    lab.campaign.withdraw_file("B7.csv", reason="it was exported too early")
    assert live(lab) == expected


def test_a_second_map_of_several_samples_gives_replicates(lab):
    header = "Specimen,Point,Hardness\n"
    take(lab, "monday.csv", header + "B7,1,200\n,2,202\nB8,1,300\n,2,302\n")
    take(lab, "monday again.csv", header + "B7,1,200.0\n,2,202\nB8,1,300\n,2,302\n")
    take(lab, "tuesday.csv", header + "B7,1,200\n,2,206\nB8,1,304\n,2,306\n")
    assert live(lab) == [200, 200, 202, 206, 300, 302, 304, 306]


def test_a_map_that_gains_a_sample_and_changes_a_value_is_a_conflict(lab):
    take(lab, "map.csv", "Specimen,Point,Hardness\nB7,1,200\n,2,202\n")
    with pytest.raises(Refusal, match="already has 202"):
        take(lab, "map.csv", "Specimen,Point,Hardness\nB7,1,200\n,2,203\nB8,1,300\n")


@pytest.mark.parametrize("order", [1, -1])
def test_a_typed_mean_is_no_further_indent(lab, order):
    files = [("sheet.csv", "id,hardness\nB7,235\nB8,300\n"), ("B7.csv", indents(231, 238, 237))]
    for name, content in [*files[::order], *files]:
        take(lab, name, content)
    assert live(lab) == [231, 237, 238, 300]
    lab.campaign.withdraw_file("B7.csv", reason="the wrong load")
    assert live(lab) == [235, 300]


def test_a_map_that_is_read_again_does_not_undo_a_correction(lab):
    take(lab, "B7.csv", indents(231, 238, 237))
    lab.campaign.correct("B7", {"hardness": 235}, reason="only the mean is wanted")
    take(lab, "B7.csv", indents(231, 238, 237))
    assert live(lab) == [235]


@pytest.mark.parametrize("order", [1, -1])
def test_the_machines_report_comes_before_its_curve_in_another_file(lab, order):
    files = [("B7 curve.csv", curve(400)), ("B7 report.txt", "Rp0.2 = 402 MPa\n")]
    for name, content in [*files[::order], ("B7 second.csv", curve(430)), *files]:
        take(lab, name, content)
    assert live(lab, "yield_strength") == [402, 430]


def test_a_typed_mean_of_several_curves_replaces_none_of_them(lab):
    for strength in (396, 400, 407):
        take(lab, f"B7 test {strength}.csv", curve(strength))
    take(lab, "sheet.csv", "id,yield_strength\nB7,401\n")
    assert live(lab, "yield_strength") == [396, 400, 407]


@pytest.mark.parametrize(
    ("content", "hardness", "strength"),
    [
        ("Property,Value,Unit\nRp0.2,620,MPa\n", [], [620]),
        ("Property,Value,Unit\nHardness,200,HV\nRp0.2,620,MPa\n", [200], [620]),
        ("No,Method,Result\n1,Archimedes,8.8\n2,Archimedes,8.9\n", [], []),
        ("Required\nRp0.2: 500 MPa\nMeasured\nRp0.2: 620 MPa\n", [], []),
        ("Rp0.2: 620 MPa\nSummary\nRp0.2: 620 MPa\n", [], [620]),
    ],
)
def test_a_report_gives_only_what_it_clearly_states(lab, content, hardness, strength):
    take(lab, "B7.csv", content)
    assert (live(lab), live(lab, "yield_strength")) == (hardness, strength)


@pytest.mark.parametrize(
    "content",
    [
        "Rp0.2: 900 MPa\nhardness,sample_id\n200,B7\n300,B8\n",
        "Rp0.2: 900 MPa\nsample_id,hardness\nB7,\nB7,200\nB8,300\n",
    ],
)
def test_a_title_above_a_result_table_is_no_report(lab, content):
    take(lab, "sheet.csv", content)
    assert (live(lab), live(lab, "yield_strength")) == ([200, 300], [])


def test_the_labs_own_sheet_may_state_its_scale(lab):
    header = "sample_id,Method,hardness,hardness_sd,notes\n"
    take(lab, "sheet.csv", header + "B7,HV10,200,4,\nB8,,,,cracked\n")
    assert (live(lab), live(lab, "hardness_sd")) == ([200], [4])
    assert "cracked" in lab.campaign.export()
    with pytest.raises(Refusal, match="not a sample"):
        take(lab, "slip.csv", header + "B7,HV10,200,4,\nB88,HV10,300,5,\n")
    assert "does not convert" in take(lab, "other.csv", header + "B8,HRC,45,1,\n")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("B7_600C.csv", indents(100, 101)),
        ("B7.csv", "Test temperature: 600 °C\n" + indents(100, 101)),
        ("B7-600C.csv", curve(400)),
        ("B7_-196C.csv", curve(400)),
        ("600C/B7.csv", curve(400)),
        ("compression/B7.csv", curve(400)),
        ("B7.csv", curve(400) + curve(450).partition("\n")[2]),
        ("B7.csv", "Stress 1 (MPa),Strain 1 (%),Stress 2 (MPa),Strain 2 (%)\n" + SIDE_BY_SIDE),
    ],
    ids=range(8),
)
def test_a_test_of_another_kind_or_several_tests_give_no_value(lab, name, content):
    (lab.folder / "inbox" / name).parent.mkdir(parents=True, exist_ok=True)
    assert "is left blank" in "\n".join(lab.drop(content, name).done)
    assert live(lab) == live(lab, "yield_strength") == []


def test_a_result_of_zero_above_a_curve_was_not_evaluated(lab):
    take(lab, "B7.csv", "Rp0.2: 0.0 MPa\n" + curve(400))
    assert live(lab, "yield_strength") == [400]


def test_a_grades_limits_are_no_burns(lab):
    rows = "Lower limit,2,90\n1,5.4,94.6\n2,5.6,94.4\nUpper limit,12,98\nNominal,8,92\n"
    take(lab, "B7.csv", "Burn,Al,Ni\n" + rows)
    (row,) = [row for row in rows_of(lab.campaign.export()) if row["measured_Al"]]
    assert float(row["measured_Al"]) == pytest.approx(11.24, abs=0.01)
