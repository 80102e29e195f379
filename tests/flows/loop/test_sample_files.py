"""Files that are about one sample: how they find it, what they record, and how they are kept."""

import io
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from lab_bench import HARDNESS, rows_of
from PIL import Image

from alloyloop import Campaign, Refusal
from alloyloop.adapters import instruments
from alloyloop.adapters.instruments import Reading, Table, Trace

INDENTS = "hardness\n4\n5\n6\n"


def picture(mode="L", kind="PNG"):
    output = io.BytesIO()
    levels = np.arange(1200).reshape(30, 40)
    Image.fromarray(
        (levels * 50).astype(np.uint16) if mode == "I" else levels.astype(np.uint8)
    ).save(output, kind)
    return output.getvalue()


@pytest.fixture
def lab(make):
    bench = make(objectives=HARDNESS)
    bench.step()
    bench.load("id,formula,notes\nB7,Al11Ni89,x\nB8,Al12Ni88,x\n7,Al13Ni87,x\nsteel,Al14Ni86,x\n")
    return bench


def put(bench, name, content):
    (bench.folder / "inbox" / name).parent.mkdir(parents=True, exist_ok=True)
    return bench.drop(content, name)


def values(bench):
    rows = rows_of(bench.campaign.export(table="replicates"))
    live = (r for r in rows if r["property"] == "hardness" and r["retracted"].lower() != "true")
    found = {}
    for row in live:
        sample = bench.campaign.explain(row["sample_id"])
        found.setdefault((sample["lab_ids"] or [row["sample_id"]])[0], []).append(
            float(row["value"])
        )
    return found


@pytest.mark.parametrize(
    ("name", "content", "sample"),
    [
        ("LF-001-02.csv", INDENTS, "LF-001-02"),
        ("2027-01-04 lf_001_02_run3.txt", INDENTS, "LF-001-02"),
        ("B7/day 2/1.csv", INDENTS, "B7"),
        ("B7, 2027-01-04.csv", INDENTS, "B7"),
        ("B7.csv", "Specimen,HV1\nleft,4\n,5\n,6\nReference block,9\n,9\n", "B7"),
        ("hv.csv", "HV 1\nid,point,hardness\nB8,,\nB7,1,4\nB7,2,5\nB7,3,6\n", "B7"),
        ("sample 007.csv", INDENTS, "7"),
        ("steel.csv", INDENTS, "steel"),
        ("steel/B8.csv", INDENTS, "B8"),
        ("hv.csv", "Report on B8\n\nhardness,notes\n4,\n5,\n6,\n", "B8"),
        ("hv.csv", "sample,hardness\nB7,4\n,5\n,6\n", "B7"),
        ("B7.csv", "sample,hardness\nleft,4\nmiddle,5\nright,6\n", "B7"),
        ("B7.csv", "hardness;notes\n4,0;\n5,0;\n6,0;\n", "B7"),
    ],
)
def test_a_name_a_folder_a_title_or_the_first_row_gives_the_sample(lab, name, content, sample):
    assert not put(lab, name, content).refused
    assert values(lab) == {sample: [4, 5, 6]}
    assert [one["name"] for one in lab.campaign.explain(sample)["attachments"]] == [f"inbox/{name}"]
    events = lab.kinds()
    assert not lab.step().done and lab.kinds() == events


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("7.csv", INDENTS, "no sample_id"),
        ("B71.csv", INDENTS, "no sample_id"),
        ("a steel bar.csv", INDENTS, "no sample_id"),
        ("B7/B8.csv", INDENTS, "more than one sample"),
        ("LF-001-01 to 04.csv", INDENTS, "more than one sample"),
        ("B7+8.csv", INDENTS, "more than one sample"),
        ("B7.csv", "sample,hardness\nB8,4\n", "more than one sample"),
        ("B7.csv", "specimen,hardness\nB8,4\n,5\n", "more than one sample"),
        ("LF-001-02-R1.csv", INDENTS, "is not a sample"),
        ("hv.csv", "sample,hardness\nB7,4\nB9,5\n,6\n", "is not a sample"),
    ],
)
def test_a_doubtful_name_records_nothing(lab, name, content, words):
    (refusal,) = put(lab, name, content).refused
    assert words in refusal and values(lab) == {}
    assert not (lab.folder / "attachments").exists()


def test_a_table_of_several_samples_keeps_to_its_rows(lab):
    assert not put(lab, "after B7.csv", "id,hardness\nB8,4\nLF-001-01,5\n").refused
    assert values(lab) == {"B8": [4], "LF-001-01": [5]}


def test_two_files_are_replicates_a_copy_is_none_and_a_changed_file_is_a_conflict(lab):
    for name, content in [("B7 a", "4"), ("B7 b", "5"), ("B7 a copy", "4"), ("B8", "4")]:
        assert not put(lab, f"{name}.csv", f"hardness\n{content}\n").refused
    assert values(lab) == {"B7": [4, 5], "B8": [4]}
    assert "already has 5" in put(lab, "B7 b.csv", "hardness\n5.5\n").refused[0]


def test_a_misnamed_file_moves_once_it_is_withdrawn(lab):
    put(lab, "B7.csv", INDENTS)
    (lab.folder / "inbox/B7.csv").rename(lab.folder / "inbox/B8.csv")
    assert "a copy of inbox/B7.csv" in lab.step().refused[0]
    lab.campaign.withdraw_file("B7.csv", reason="the wrong name")
    assert not lab.step().refused and list(values(lab)) == ["B8"]
    assert lab.campaign.explain("B7")["attachments"] == []


def test_import_is_told_the_sample_and_a_dry_run_keeps_nothing(lab):
    path = lab.put("run 5.csv", INDENTS)
    assert "3 new values" in lab.campaign.preview(path, sample="B8")["summary"]
    assert not (lab.folder / "attachments").exists()
    lab.campaign.import_file(path, sample="B8")
    assert values(lab) == {"B8": [4, 5, 6]}


def test_files_that_name_a_sample_are_kept_beside_the_database_and_others_are_not(lab):
    files = {
        "B7 500x.png": picture(),
        "LF-001-01.txt": "a log\nof nothing\n",
        "party.png": picture()[:-1],
    }
    files |= {"B7 and B8.png": picture()[:-2], "LF-001-09.png": picture()[:-3]}
    for name, content in files.items():
        assert not put(lab, name, content).refused
    status = lab.status()
    assert status["problems"] == [] and len(status["passed_over"]) == 3
    assert any("LF-001-01.txt: No column" in flag for flag in status["flags"])
    assert len(list((lab.folder / "attachments").iterdir())) == 2
    for stored in ("campaign.db", "campaign.events.jsonl"):
        assert b"of nothing" not in (lab.folder / stored).read_bytes()


def test_backup_and_verify_cover_attachments(lab, tmp_path):
    (lab.folder / "campaign.db").chmod(0o600)
    lab.campaign.attach("B7", original := lab.put("report.pdf", b"%PDF-1.4 the report"))
    assert "already" in lab.campaign.attach("B7", original)
    (kept,) = (lab.folder / "attachments").iterdir()
    assert kept.stat().st_mode & 0o777 == 0o600
    backup = lab.campaign.backup(tmp_path / "safe" / "one.db")
    kept.write_bytes(b"%PDF-1.4 the rep0rt")
    with pytest.raises(Refusal, match=r"report\.pdf, which is attached to .* has changed"):
        lab.campaign.verify()
    with pytest.raises(Refusal, match="were not copied"):
        lab.campaign.backup(tmp_path / "other" / "two.db")
    shutil.copytree(backup.parent / "attachments", kept.parent, dirs_exist_ok=True)
    assert lab.campaign.verify()["events"]


def test_attach_keeps_all_its_files_or_none(lab):
    with pytest.raises(Refusal, match="no such file"):
        lab.campaign.attach("B7", lab.put("a.png", picture()), lab.folder / "b.png")
    assert lab.campaign.explain("B7")["attachments"] == []


@pytest.fixture
def plug_in(monkeypatch):
    def read(file):
        if file.ending == ".boom":
            raise KeyError("x")
        if file.ending != ".pull":
            return None
        name, value = file.text.split()
        trace = Trace(np.arange(2000.0), np.sqrt(np.arange(2000.0)), "Strain (%)", "Stress (MPa)")
        table = Table(file.name, ["hardness"], [(2, [float(value)])])
        return Reading("tensile curve", table, {"hardness": "by eye"}, [name], trace=trace)

    monkeypatch.setattr(instruments, "_plug_ins", lambda: [("mine", SimpleNamespace(read=read))])


def test_a_plug_in_names_the_sample_and_the_method_and_cannot_stop_a_tick(lab, plug_in):
    lab.put("inbox/1.pull", "B8 4.5")
    lab.put("inbox/2.pull", "nobody 4.5")
    (refusal,) = put(lab, "3.boom", "?").refused
    assert "the format mine failed" in refusal and lab.status()["passed_over"] == ["inbox/2.pull"]
    measured = lab.campaign.explain("B8")["measurements"]
    assert [(m["value"], m["method"]) for m in measured if m["property"] == "hardness"] == [
        (4.5, "by eye")
    ]


def test_the_report_shows_notes_pictures_and_the_leaders_curves(lab, plug_in):
    for name, content in {
        "1.pull": "B8 4.5",
        "2.pull": "B7 4",
        "B7.tif": picture("I", "TIFF"),
    }.items():
        lab.put(f"inbox/{name}", content)
    lab.step()
    Campaign.open(lab.folder, "grace").note("<b>porous</b>", "B7")
    lab.campaign.note("The furnace was relined.")
    with pytest.raises(Refusal, match="is a sample"):
        lab.campaign.note("B7")
    page = lab.campaign.report().read_text()
    assert "&lt;b&gt;porous&lt;/b&gt; (grace, " in page and "The furnace was relined." in page
    assert page.count('src="data:image/jpeg') == 1 and "The leaders&#39; tensile curves" in page
    assert lab.campaign.history(sample="B7", kind="noted")[0]["actor"] == "grace"


def test_another_campaigns_file_in_a_shared_inbox_gives_nothing(make, tmp_path):
    tail = f"[lab]\ninbox = '{tmp_path / 'shared'}'"
    ours, theirs = (make(tail=tail, objectives=HARDNESS, name=name) for name in ("a", "b"))
    path = theirs.folder / "campaign.toml"
    path.write_text(path.read_text().replace("light-fcc", "other-job"))
    ours.step(), theirs.step()
    (tmp_path / "shared/OJ-001-01.csv").write_text(INDENTS)
    (tmp_path / "shared/LF-001-01.txt").write_text("Specimen: OJ-001-02\nHardness: 4\n")
    (refusal,) = ours.step().refused
    assert "more than one sample (LF-001-01, OJ-001-02)" in refusal and not values(ours)
