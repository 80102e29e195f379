"""The rules for results, as an operator meets them."""

import pytest
from lab_bench import csv_of

from alloyloop import Refusal

A, B, C, D = (f"LF-001-0{n}" for n in range(1, 5))


def target(bench, row=0):
    return ",".join(bench.sheet()[row][name] for name in ("Al", "Co", "Ni"))


def test_a_filled_sheet_is_recorded_exactly_and_brings_the_next_batch(bench):
    values = iter([0.1 + 0.2, 1e-9, 123456789.12345679, -4.0])
    report = bench.answer(measure=lambda row: {"hardness": next(values), "density": 7})
    exported = [float(row["hardness"]) for row in list(bench.samples().values())[:4]]
    assert not report.refused and exported == [0.1 + 0.2, 1e-9, 123456789.12345679, -4.0]
    assert len(bench.sheet(2)) == 4 and bench.status()["measured"] == 4


def test_results_of_different_days_merge(bench):
    bench.drop(f"Sample ID,PHASE\n{A},fcc\n{B},FCC+σ\n", "monday.csv")
    assert [bench.samples()[s]["status"] for s in (A, B)] == ["pending", "measured"]
    bench.drop(f"sample_id,hardness,density\n{A.lower()},4.1,\n", "friday.csv")
    assert bench.samples()[A]["density"] == "" and bench.samples()[A]["status"] == "pending"
    bench.drop(f"sample_id,density\n{A},7.9\n", "saturday.csv")
    assert bench.samples()[A]["status"] == "measured" and bench.status()["batches"] == 1


def test_a_growing_sheet_records_each_value_once(bench):
    for rows in ([4.1], [4.1], [4.1, 4.3], [4.3], [4.3, 4.1, 4.1]):
        assert not bench.drop("sample_id,hardness\n" + "".join(f"{A},{v}\n" for v in rows)).refused
    assert bench.samples()[A]["hardness_replicates"] == "4.1 | 4.3 | 4.1"


def test_a_new_specimen_is_a_replicate_even_with_the_same_value(bench):
    for name, value in (("a", 4.1), ("b", 4.1), ("c", 4.4), ("A", 4.1)):
        assert not bench.drop(f"id,specimen,hardness\n{A},{name},{value}\n").refused
    assert bench.samples()[A]["hardness_replicates"] == "4.1 | 4.1 | 4.4"
    assert bench.drop(f"id,specimen,hardness\n{A},c,4.5\n").refused


def test_a_conflict_refuses_the_whole_file_and_names_the_way_out(bench):
    bench.drop(f"sample_id,hardness\n{A},4.1\n", "monday.csv")
    (message,) = bench.drop(f"sample_id,hardness\n{B},3\n{A},4.7\n", "tuesday.csv").refused
    assert f'inbox/tuesday.csv, row 3, "hardness": {A} already has 4.1' in message
    assert f"{A} hardness=4.7" in message and "--supersede" in message
    assert (bench.samples()[A]["hardness"], bench.samples()[B]["hardness"]) == ("4.1", "")
    bench.step()
    assert bench.status()["problems"] == [message] and bench.kinds().count("file_refused") == 1
    bench.campaign.correct(A, {"hardness": 4.7}, reason="typo")
    assert not bench.step().refused and bench.samples()[B]["hardness"] == "3"
    assert bench.status()["problems"] == []


def test_a_superseded_value_that_turns_up_again_changes_nothing(bench):
    bench.load(f"sample_id,hardness\n{A},4.1\n")
    bench.load(f"sample_id,hardness\n{A},4.7\n", supersede=True, reason="revised")
    assert not bench.drop(f"sample_id,hardness\n{A},4.1\n{B},2\n").refused
    assert bench.samples()[A]["hardness"] == "4.7"
    assert not bench.drop(f"sample_id,hardness\n{A},4.1\n{A},4.9\n").refused
    assert bench.samples()[A]["hardness_replicates"] == "4.7 | 4.9"


def test_one_replicate_or_a_whole_file_can_be_withdrawn(bench):
    bench.drop(f"sample_id,hardness\n{A},4\n{A},40\n", "first.csv")
    bench.drop(f"sample_id,hardness\n{B},5\n", "second.csv")
    bench.campaign.correct(A, withdraw=["Hardness"], only=40, reason="slip")
    bench.campaign.withdraw_file("second.csv", reason="another project's")
    bench.step()
    assert (bench.samples()[A]["hardness"], bench.samples()[B]["hardness"]) == ("4", "")
    last = bench.campaign.history(sample=B)[-1]
    assert (last["kind"], last["actor"], last["reason"]) == (
        "file_withdrawn",
        "ada",
        "another project's",
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hardnes": 4}, 'mean "hardness"'),
        ({"hardness": "x"}, "not a number"),
        ({"hardness": ""}, "withdraw"),
    ],
)
def test_a_faulty_correction_is_refused(bench, change, cause):
    with pytest.raises(Refusal, match=cause):
        bench.campaign.correct(A, change, reason="test")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("sample_id,hardness\nLF-001-99,4\n", 'row 2: "LF-001-99" is not a sample'),
        (f"sample_id,hardness\n{A},4\n{B},hard\n", 'row 3, "hardness": "hard" is not a number'),
        (f"sample_id,hardness\n{A},inf\n", "infinite"),
        (f"sample_id,hardness\n{A},1e999\n", "infinite"),
        (f"sample_id,Al,Co,Ni,hardness\n{A},1,1,98,4\n", "this row says Al1Co1Ni98"),
        (f"sample_id,hardness,phase\n{A},4,gamma\n", "labels ="),
        (f"sample_id,hardness,status\n{A},4,melted\n", "not a status"),
        (f"sample_id,hardnes\n{A},4\n", "no column holds a result"),
        (f"sample_id,hardness\n{A},4\nLF-001-02,4\n,5\n", "row 4: it has results, but neither"),
        ("Al,Co,Ni,Fe,hardness\n30,30,38,2,4\n", "contains Fe"),
        ("Al,Co,Ni,old Al,old Co,old Ni,hardness\n30,30,40,20,40,40,4\n", "several sets"),
        (f"sample_id,measured_Al,measured_Co,measured_Ni\n{A},30,30,30\n", "adds up to 90"),
        ("sample_id,hardness\n", "no row"),
        ("", "empty"),
    ],
)
def test_bad_input_is_refused_whole_and_holds_up_nothing(bench, content, cause):
    bench.put("inbox/good.csv", f"sample_id,density\n{D},7\n")
    (message,) = bench.drop(content, "bad.csv").refused
    assert message.startswith("inbox/bad.csv") and cause in message
    samples = bench.samples()
    assert len(samples) == 4 and samples[A]["hardness"] == "" and samples[D]["density"] == "7"
    assert (bench.folder / "inbox/bad.csv").read_text() == content
    (bench.folder / "inbox/bad.csv").unlink()
    assert bench.status()["problems"] == []


def test_the_labs_own_names_become_aliases_or_new_samples(bench):
    bench.drop(f"id,Al,Co,Ni,hardness\nmelt 7,{target(bench)},4\nmelt 8,33,33,34,5\n", "a.csv")
    bench.drop("id,density\nMelt 7,8\nmelt 8,9\n", "b.csv")
    samples = bench.samples()
    assert (samples[A]["lab_id"], samples[A]["density"]) == ("melt 7", "8")
    assert (samples["LF-000-00001"]["Al"], samples["LF-000-00001"]["density"]) == ("33", "9")


def test_a_row_without_id_matches_exactly_and_never_snaps(bench):
    al, co, ni = map(float, target(bench).split(","))
    near = f"{al + 0.5},{co},{ni - 0.5}" if ni else f"{al - 0.5},{co},{ni + 0.5}"
    bench.drop(f"Al,Co,Ni,hardness\n{target(bench)},4\n{near},5\n1,1,98,\n")
    assert [row["hardness"] for row in bench.samples().values()] == ["5", "4", "", "", ""]


def test_a_measured_composition_is_normalised_shown_and_flagged(make):
    bench = make()
    header = "Al,Co,Ni,measured_Al,measured_Co,measured_Ni,hardness,density\n"
    bench.load(f"{header}0,50,50,,56.1,45.9,4,8\n")
    row, status = bench.samples()["LF-000-00001"], bench.status()
    assert (row["Co"], row["measured_Co"], row["measured_Al"]) == ("50", "55", "0")
    assert (
        status["best"][0]["measured_alloy"] == "Co55Ni45" and "off its target" in status["flags"][0]
    )
    with pytest.raises(Refusal, match="measured Al is blank"):
        bench.load(f"{header}1,49,50,,50,50,4,8\n")


def test_done_failed_and_cancelled_settle_a_batch(bench):
    rows = f"{A},done,4,\n{B},Failed,,\n{C},cancelled,,\n"
    bench.drop(f"sample_id,status,hardness,phase\n{rows}")
    assert bench.status()["batches"] == 1
    bench.drop(f"sample_id,phase\n{D},BCC\n", "xrd.csv")
    statuses = [row["status"] for row in bench.samples().values()]
    assert statuses == ["measured", "failed", "cancelled", "measured", *["pending"] * 4]
    bench.drop(f"sample_id,hardness\n{C},3.3\n", "late.csv")
    assert bench.samples()[C]["hardness"] == "3.3"


def test_the_wrong_phase_is_never_a_best_alloy(bench):
    bench.drop(f"id,hardness,density,phase\n{A},9,1,BCC\n{B},8,2,FCC+B2\n{C},2,9,FCC\n")
    assert [best["sample_id"] for best in bench.status()["best"]] == [C]


def test_a_cut_off_last_row_is_superseded_by_the_whole_file(bench):
    whole = f"sample_id,density,hardness\n{A},8,4.1\n{B},7,4.75\n{C},6,5\n"
    bench.drop(whole[: whole.index("75")])
    assert not bench.drop(whole).refused
    assert [row["hardness"] for row in bench.samples().values()] == ["4.1", "4.75", "5", ""]
    assert bench.samples()[B]["density"] == "7"


@pytest.mark.parametrize(
    "whole",
    [
        "id,formula,hardness\nk,AlCo,3\nm,Al2Ni|8,4\n",
        "id,hardness,formula\nk,3,AlCo\nm,4,Al2Ni|8\n",
    ],
)
def test_a_row_cut_off_within_its_alloy_gives_way_to_the_whole_row(bench, whole):
    bench.drop(whole.partition("|")[0])
    assert not bench.drop(whole.replace("|", "")).refused
    assert [(r["formula"], r["status"], r["hardness"]) for r in bench.samples().values()][:3] == [
        ("Al50Co50", "measured", "3"),
        ("Al66.667Ni33.333", "cancelled", ""),
        ("Al20Ni80", "measured", "4"),
    ]


def test_a_file_that_is_still_growing_waits_and_lock_files_are_ignored(bench, monkeypatch):
    path = bench.put("inbox/r.csv", f"sample_id,hardness\n{A},4")
    for name in ("~$r.xlsx", ".~lock.r.csv#", "r.csv.part"):
        bench.put(f"inbox/{name}", b"\0\1")
    monkeypatch.setattr("time.sleep", lambda _: path.write_text(f"sample_id,hardness\n{A},4.5\n"))
    assert not bench.step().refused and bench.samples()[A]["hardness"] == ""
    assert not bench.step().refused and bench.samples()[A]["hardness"] == "4.5"


def test_a_column_kept_aside_is_read_once_the_spec_names_it(bench):
    bench.drop(csv_of([{"sample_id": A, "hardness": 4, "E": 210}]))
    assert bench.samples()[A]["E"] == "210"
    bench.edit(
        "[feasibility]",
        '[[objectives]]\nname = "modulus"\ncolumn = "E"\ngoal = "maximize"\n[feasibility]',
    )
    bench.step()
    assert (
        bench.samples()[A]["modulus"] == "210" and "hardness_replicates" not in bench.samples()[A]
    )


def test_the_advice_for_a_conflict_spares_the_other_replicates(bench):
    bench.drop(f"id,hardness\n{A},4\n{A},60\n")
    assert "hardness=6 --only 60" in bench.drop(f"id,hardness\n{A},4\n{A},6\n").refused[0]


def test_a_second_specimen_adds_to_an_unnamed_first(bench):
    for specimen in ("-", 1, 2, 3, 2):
        bench.load(f"id,specimen,hardness\n{A},{specimen},4\n")
    assert bench.samples()[A]["hardness_replicates"] == "4 | 4 | 4"


def test_a_deviation_goes_with_the_value_in_whose_cell_it_stood(bench):
    bench.load(f"id,hardness\n{A},400 ± 20\n{B},500 ± 20\n{C},3 ± 1\n")
    bench.campaign.correct(A, {"hardness": 4}, reason="was HV")
    bench.load(f"id,hardness\n{B},5\n", supersede=True)
    assert [row["hardness_sd"] for row in bench.samples().values()] == ["", "", "1", ""]


def test_withdrawing_a_file_spares_what_another_file_gave_too(bench):
    bench.drop(f"id,hardness\n{A},4\n{C},9\n", "a.csv")
    bench.drop(f"id,hardness\n{A},4\n{B},5\n", "b.csv")
    bench.campaign.withdraw_file("a.csv", reason="mixed up")
    assert [row["hardness"] for row in bench.samples().values()] == ["4", "5", "", ""]


def test_a_treatment_stated_later_is_learnt_and_keeps_samples_apart(make):
    bench = make(tail='[[process]]\nname = "T"\nlevels = [900, 1100]')
    bench.load("Al,Co,Ni,hardness\n10,40,50,4\n")
    bench.load("Al,Co,Ni,T,hardness\n10,40,50,900,4\n10,40,50,1100,7\n")
    assert [(row["T"], row["hardness"]) for row in bench.samples().values()] == [
        ("900", "4"),
        ("1100", "7"),
    ]
    with pytest.raises(Refusal, match="this row says"):
        bench.load("id,T,hardness\nLF-000-00001,1100,4\n")


def test_a_file_read_again_as_weight_percent_moves_its_values_only_when_asked(bench):
    bench.drop("Al,Co,Ni,hardness\n11,39,50,4\n", "old.csv")
    bench.edit("[feasibility]", '[columns]\nunit = "wt%"\n[feasibility]')
    assert "1 value would have to be withdrawn" in bench.answer().refused[0]
    assert bench.samples()["LF-000-00001"]["hardness"] == "4"
    bench.campaign.import_file(bench.folder / "inbox/old.csv", supersede=True)
    assert not bench.step().refused
    imported = [
        (row["status"], row["hardness"]) for row in bench.samples().values() if row["batch"] == "0"
    ]
    assert imported == [("cancelled", ""), ("measured", "4")]


def test_a_withdrawn_imports_name_is_free_again(bench):
    bench.load("id,formula,hardness\nm1,Al10Ni90,4\n")
    bench.campaign.withdraw_file("earlier.csv", reason="it was wt%")
    bench.load("id,formula,hardness\nm1,Ni-10Al wt%,4\n")
    assert bench.campaign.explain("m1")["sample_id"] == "LF-000-00002"


def test_a_footer_is_skipped_and_a_summary_row_refused(bench):
    assert "1 row with no id and no result" in bench.load(f"id,hardness\n{A},4\nMeasured by Ada\n")
    with pytest.raises(Refusal, match="summary"):
        bench.load("id,Al,Co,Ni,hardness\nMean,15,35,50,5\n")
    with pytest.raises(Refusal, match="no column holds"):
        bench.load("actions,Al,Co,Ni")


def test_repeated_rows_of_one_specimen_are_its_readings(bench):
    bench.load(f"id,specimen,hardness\n{A},a,4\n{A},a,5\n")
    assert bench.samples()[A]["hardness_replicates"] == "4 | 5"


def test_names_survive_a_spreadsheet_and_do_not_run_together(bench):
    bench.load("id,specimen,formula,hardness\n007,01,CoNi,4\n007,02,CoNi,5\nS11,,AlNi,6\n")
    assert "no new value" in bench.load("id,specimen,formula,hardness\n7,1,CoNi,4\n7,2,CoNi,5\n")
    with pytest.raises(Refusal, match='"S1_1" is not a sample'):
        bench.load("id,density\nS1_1,8\n")
    bench.load(f"id,density\n{A.replace('-', '–')},8\n")
    assert bench.samples()[A]["density"] == "8"


def test_an_export_can_be_filled_in_and_dropped_or_taken_to_another_campaign(bench, make):
    bench.load(
        "id,specimen,Al,Co,Ni,EDS Al,EDS Co,EDS Ni,hardness,phase,notes\n"
        "m,a,11,39,50,10,39,51,4.1 ± 0.1,FCC,left\n"
        "m,b,11,39,50,11,40,49,4.3 ± 0.3,fcc,right\n"
    )
    before = bench.samples()["LF-000-00001"]
    assert (before["hardness"], before["phase"]) == ("4.2", "FCC")
    filled = csv_of([before | {"density": "8"}])
    assert "1 new value" in bench.load(filled)
    other = make(tail='[feasibility]\nphases = ["FCC"]', name="other")
    other.load(filled)
    for samples in (bench.samples(), other.samples()):
        after = next(iter(samples.values()))
        assert (after["hardness_replicates"], after["hardness_sd_replicates"]) == (
            "4.1 | 4.3",
            "0.1 | 0.3",
        )
        assert (after["measured_Al"], after["notes"], after["pareto"]) == (
            "10.5",
            "left; right",
            "1",
        )


def test_an_export_is_in_atomic_percent_although_the_lab_works_by_weight(make):
    bench, other = (make(tail='[columns]\nunit = "wt%"', name=name) for name in "ab")
    bench.load("Al,Ni,measured_Al,measured_Ni,hardness\n31.4934,68.5066,31.4934,68.5066,4\n")
    assert "no new value" in bench.load(bench.campaign.export())
    other.load(bench.campaign.export())
    (row,) = other.samples().values()
    assert [float(row[name]) for name in ("Al", "measured_Al")] == pytest.approx([50, 50], abs=0.01)


def test_every_other_column_is_named_and_exported(bench):
    message = bench.load(f"id,T_g,,O_wt%,hardness\n{A},650,x,0.02,4\n")
    assert message.splitlines()[0].endswith("T_g, column 3, O_wt%")
    assert (bench.samples()[A]["T_g"], bench.samples()[A]["O_wt%"]) == ("650", "0.02")


def test_an_impurity_in_an_analysis_is_kept_aside(bench):
    header = "formula,EDS Co,EDS Ni,EDS O,hardness\n"
    bench.load(f"{header}Co2Ni3,39.6,59.4,1,4\n")
    row = bench.samples()["LF-000-00001"]
    assert (row["measured_Co"], row["EDS O"]) == ("40", "1")
    with pytest.raises(Refusal, match="contains O"):
        bench.load(f"{header}CoNi,45,45,10,4\n")


def test_any_two_phases_joined_by_a_plus_are_not_one(bench):
    bench.load(f"id,phase\n{A},γ + γ'\n")
    assert bench.samples()[A]["status"] == "measured"


def test_withdrawing_a_revised_sheet_restores_what_it_superseded(bench):
    bench.load(f"id,hardness\n{A},4 ± 1\n{A},6\n")
    bench.campaign.import_file(bench.put("wrong.csv", f"id,hardness\n{A},5\n{A},6\n"), True)
    bench.campaign.withdraw_file("wrong.csv", reason="another project's")
    row = bench.samples()[A]
    assert (row["hardness_replicates"], row["hardness_sd"]) == ("6 | 4", "1")
    assert bench.campaign.verify()


def test_withdrawing_a_whole_file_does_not_restore_its_cut_off_row(bench):
    bench.drop(f"id,hardness\n{A},4", "start.csv")
    bench.drop(f"id,hardness\n{A},410\n", "whole.csv")
    bench.campaign.withdraw_file("whole.csv", reason="another project's")
    assert bench.samples()[A]["hardness"] == ""


def test_one_of_two_equal_replicates_is_withdrawn_with_its_deviation(bench):
    content = f"id,hardness,hardness_sd\n{A},4,1\n{A},6,2\n{A},6,2\n"
    bench.drop(content)
    bench.campaign.correct(A, withdraw=["hardness"], only=6, reason="pasted twice")
    bench.load(content)
    row = bench.samples()[A]
    assert (row["hardness_replicates"], row["hardness_sd_replicates"]) == ("4 | 6", "1 | 2")


def test_a_correction_is_taken_whole_or_not_at_all(bench):
    with pytest.raises(Refusal, match="is blank, but the target"):
        bench.campaign.correct(A, {"measured_Al": 100}, reason="test")
    with pytest.raises(Refusal, match="A blank is no correction"):
        bench.campaign.correct(A, {"hardness": "4 ± 1", "density": ""}, reason="test")


def test_a_dry_run_says_what_the_import_then_does(bench):
    bench.load("Al,Co,Ni,hardness\n11,39,50,4\n")
    bench.edit("[feasibility]", '[columns]\nunit = "wt%"\n[feasibility]')
    path = bench.folder / "earlier.csv"
    foreseen = bench.campaign.preview(path, supersede=True)["summary"]
    assert "1 value superseded" in foreseen
    assert bench.campaign.import_file(path, supersede=True) == f"earlier.csv: {foreseen}"


def test_an_import_says_so_when_an_edit_to_the_spec_is_not_in_force(bench):
    bench.edit("[feasibility]", '[columns]\nunit = "weight"\n[feasibility]')
    assert "last accepted campaign.toml" in bench.load(f"id,hardness\n{A},4\n")


def test_a_file_named_for_its_date_is_not_taken_for_a_temporary_one(bench):
    bench.drop(f"id,hardness\n{A},4\n", "20240115")
    assert bench.samples()[A]["hardness"] == "4"
