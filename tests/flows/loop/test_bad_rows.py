"""A few bad rows are all named at once, and can be left out."""

import pytest
from lab_bench import HARDNESS, cli

from alloyloop import Refusal

ROWS = [
    "id,Al,Co,Ni,Temper,hardness",
    "a,10,40,50,T6,4.1",
    "b,10,40,40,T6,4.2",
    "c,20,30,50,T6,soft",
    "a,30,20,50,T6,4.4",
    "d,5,45,50,T6,4.5",
    "d,5,45,50,T4,3.5",
    "e,15,35,50,T6,4,7",
]


@pytest.fixture
def lab(make):
    return make(objectives=HARDNESS)


def saved(lab, rows, name="melts.csv"):
    (path := lab.folder.parent / name).write_text("\n".join(rows) + "\n")
    return path


def hardness(lab):
    return {row["lab_id"]: row["hardness"] for row in lab.samples().values()}


def test_one_refusal_names_the_bad_rows_of_every_stage(lab):
    with pytest.raises(Refusal, match="--skip-bad-rows") as refusal:
        lab.campaign.import_file(saved(lab, ROWS))
    named = [n for n in range(2, 9) if f"\n  melts.csv, row {n}" in f"\n  {refusal.value}"]
    assert named == [3, 4, 5, 7, 8] and not lab.samples()


def test_the_rest_is_taken_and_the_fixed_file_adds_only_what_was_missing(lab):
    path = saved(lab, ROWS)
    assert "5 rows left out" in lab.campaign.preview(path, skip_bad_rows=True)["summary"]
    assert cli("import", lab.folder, path, "--skip-bad-rows").returncode == 0
    assert hardness(lab) == {"a": "4.1", "d": "4.5"}
    (event,) = lab.campaign.history(kind="results_recorded")
    assert "row 3: the composition adds up to 90" in event["summary"]
    assert len(event["facts"]["intake"][0]["message"].splitlines()) == 5
    fixed = saved(lab, [*ROWS[:2], "b,10,50,40,T6,4.2", ROWS[5]])
    assert "1 new value for 1 sample; 1 sample added" in lab.campaign.import_file(fixed)
    lab.campaign.verify()


def test_a_row_that_contradicts_the_record_is_left_out(lab):
    lab.campaign.import_file(saved(lab, ROWS[:2]))
    revised = saved(lab, [ROWS[0], "a,10,40,50,T6,9", ROWS[5]])
    assert "already has 4.1" in lab.campaign.import_file(revised, skip_bad_rows=True)
    assert hardness(lab) == {"a": "4.1", "d": "4.5"}


def test_a_row_that_was_left_out_stays_out_when_an_earlier_file_is_withdrawn(lab):
    lab.campaign.import_file(saved(lab, ROWS[:2], "first.csv"))
    lab.campaign.import_file(saved(lab, [ROWS[0], *ROWS[5:7]]), skip_bad_rows=True)
    lab.campaign.withdraw_file("first.csv", reason="another lab's")
    assert hardness(lab) == {"a": "", "d": "4.5"}


def test_a_file_with_no_good_row_is_refused_in_a_message_of_bounded_length(lab):
    path = saved(lab, [ROWS[0], *[ROWS[2]] * 5000])
    with pytest.raises(Refusal, match="5,000 rows") as refusal:
        lab.campaign.import_file(path, skip_bad_rows=True)
    assert len(str(refusal.value)) < 4000 and "--skip-bad-rows" not in str(refusal.value)


def test_a_stray_first_row_does_not_set_the_scale(lab):
    rows = [ROWS[0], "z,0.1,0.4,0.5,T6,4", ROWS[1], ROWS[5]]
    lab.campaign.import_file(saved(lab, rows), skip_bad_rows=True)
    assert hardness(lab) == {"a": "4.1", "d": "4.5"}
