"""An id means one alloy: in a folder that is put back whole, and beside other campaigns."""

import shutil

import pytest
from lab_bench import cli, csv_of, ternary

from alloyloop import Refusal

COPY = "campaign.events.jsonl"


def by_id(rows):
    return csv_of([{"sample_id": row["sample_id"]} | ternary(row) for row in rows])


def forget(bench, *what):
    for path in (bench.folder / name for name in what):
        shutil.rmtree(path) if path.is_dir() else path.unlink()


@pytest.fixture
def restored(make):
    """Batch 2 went out, and then the database and the copy of its events were both put back."""
    bench = make()
    bench.step()
    backup = bench.campaign.backup()
    bench.drop(by_id(bench.sheet()), "1.csv")
    bench.second = bench.sheet(2)
    shutil.copy(backup, bench.folder / "campaign.db")
    forget(bench, COPY)
    return bench


def test_a_sheet_that_the_record_has_not_sent_holds_even_after_it_is_moved_away(restored):
    bench, filled = restored, restored.filled(2)
    assert "outbox/batch-002.csv knows more of LF-002-01" in bench.step(force=True).refused[0]
    assert [bool(row["hardness"]) for row in bench.samples().values()] == [True] * 4
    forget(bench, "outbox")
    assert bench.status()["state"] == "held"
    for verb in (
        lambda: bench.campaign.add("AlNi", reason="a hunch"),
        lambda: bench.load("formula,hardness\nAl1Ni99,3\n"),
    ):
        with pytest.raises(Refusal, match="on hold"):
            verb()
    assert "4 ids retired" in bench.campaign.resume(reason="the disk failed")
    assert not bench.drop(filled).refused
    for row in bench.second:
        found = bench.campaign.explain(row["sample_id"])
        assert found["alloy"] == row["formula"]
        assert found["measurements"][0]["value"] == ternary(row)["hardness"]
    assert {name[:6] for name in bench.samples()} == {"LF-000", "LF-001", "LF-003"}
    assert bench.campaign.verify(strict=True)


def test_a_filled_sheet_in_the_inbox_holds_and_counts_afterwards(restored):
    restored.put("inbox/2.csv", restored.filled(2))
    forget(restored, "outbox")
    assert "inbox/2.csv names LF-002-01" in restored.step().refused[0]
    restored.campaign.resume(reason="the disk failed")
    assert not restored.step().refused and restored.status()["measured"] == 8


def test_ids_whose_alloys_nobody_knows_are_retired(restored):
    bench = restored
    bench.put("inbox/2.csv", by_id(bench.second[:1]))
    forget(bench, "outbox")
    assert cli("step", bench.folder).returncode == 1
    assert "1 id retired" in cli("resume", bench.folder, "--reason", "no sheet left").stderr
    assert "LF-002-01" in "".join(bench.step().refused)
    assert {name[:6] for name in bench.samples()} == {"LF-001", "LF-003"}


def test_a_mistyped_id_of_the_next_batch_holds_until_it_is_fixed(bench):
    bench.put("inbox/slip.csv", "sample_id,hardness\nLF-002-01,4\n")
    assert "on hold" in bench.answer().refused[0]
    (bench.folder / "inbox/slip.csv").unlink()
    assert not bench.step().refused and len(bench.sheet(2)) == 4


def test_a_result_never_waits_for_its_id_to_be_issued(bench):
    bench.drop("sample_id,hardness\nLF-001-05,4\n")
    assert "LF-001-06" in bench.campaign.add("Al1Ni99", reason="a hunch")


def test_a_campaign_that_is_made_anew_beside_a_used_outbox_issues_other_ids(bench):
    first, filled = bench.sheet(), bench.filled()
    forget(bench, "campaign.db", COPY)
    bench.edit("batch_size", "seed = 5\nbatch_size")
    assert "on hold" in bench.drop(filled).refused[0] and not bench.samples()
    bench.campaign.resume(reason="deleted by mistake")
    assert not bench.step().refused
    assert {name[:6] for name in bench.samples()} == {"LF-000", "LF-002"}
    assert all(bench.campaign.explain(r["sample_id"])["alloy"] == r["formula"] for r in first)


def test_a_sheet_that_went_out_after_the_backup_does_not_go_out_again(make):
    bench = make("approval = true")
    bench.step()
    backup = bench.campaign.backup()
    bench.campaign.approve()
    bench.step()
    shutil.copy(backup, bench.folder / "campaign.db")
    with pytest.raises(Refusal, match="on hold"):
        bench.campaign.approve()
    bench.campaign.resume(reason="restored")
    assert not bench.step().refused and bench.status()["state"] == "waiting"
    assert [path.name for path in bench.folder.glob("outbox/*")] == ["batch-001.csv"]


def test_a_sheet_that_was_moved_is_not_written_again_and_a_moved_campaign_goes_on(bench, tmp_path):
    filled = bench.filled()
    (bench.folder / "outbox/batch-001.csv").unlink()
    bench.folder = shutil.copytree(bench.folder, tmp_path / "elsewhere")
    assert not bench.step().refused and not list(bench.folder.glob("outbox/*"))
    assert not bench.drop(filled).refused and len(bench.sheet(2)) == 4
    with pytest.raises(Refusal, match="not on hold"):
        bench.campaign.resume(reason="just in case")


def test_no_result_is_taken_for_a_sample_that_never_went_out(make):
    bench = make("approval = true")
    bench.step()
    assert "has not gone out" in bench.drop("id,hardness\nLF-001-01,4\n").refused[0]
    bench.campaign.approve()
    assert "before its samples had gone out" in bench.step().refused[0]
    bench.campaign.import_file(bench.folder / "inbox/results.csv")
    assert not bench.step().refused and bench.samples()["LF-001-01"]["hardness"] == "4"


@pytest.mark.parametrize("inbox", ["../share", "../a/inbox"])
def test_two_campaigns_with_the_same_initials_and_one_inbox(make, inbox):
    a, b = (
        make(f"seed = {n}", f'[lab]\ninbox = "{inbox}"', name=name) for n, name in enumerate("ab")
    )
    assert not a.step().refused
    (a.folder / inbox / "a.csv").write_text(by_id(a.sheet()))
    assert "reads the same inbox" in b.step().refused[0] and not b.samples()
    assert "start with LF2" in b.campaign.resume(reason="we share the inbox")
    assert not b.step().refused
    (b.folder / inbox / "b.csv").write_text(b.filled())
    for bench in (a, b):
        assert not bench.step().refused
        status = bench.status()
        assert (status["measured"], status["pending"], len(status["passed_over"])) == (4, 4, 1)


def test_ids_that_two_campaigns_have_issued_are_not_taken_from_a_common_inbox(make, tmp_path):
    benches = [make(f"seed = {n}", '[lab]\ninbox = "inbox"', name=f"lab{n}") for n in (0, 1)]
    for bench in benches:
        bench.step()
        bench.edit('"inbox"', '"../share"')
        bench.step()
    (path := tmp_path / "share/r.csv").write_text(by_id(benches[0].sheet()))
    for bench in benches:
        assert "another campaign that reads this inbox" in bench.step().refused[1]
        assert bench.status()["measured"] == 0
    benches[0].campaign.resume(reason="they will move")
    assert "8 new values" in benches[0].campaign.import_file(path)


def test_results_of_a_later_lost_batch_close_the_batches_before_it(bench):
    bench.put("inbox/3.csv", "id,hardness\nLF-003-01,4\nLF-003-02,5\n")
    assert "on hold" in bench.answer().refused[0]
    bench.campaign.resume(reason="restored")
    bench.step()
    assert {name[:6] for name in bench.samples()} == {"LF-001", "LF-004"}


def test_a_name_that_was_given_to_a_corrected_alloy_stays_with_it(bench):
    backup = bench.campaign.backup()
    bench.load("id,formula,hardness\nm1,Al10Ni90,4\n")
    bench.campaign.withdraw_file("earlier.csv", reason="swapped")
    bench.load("id,formula,hardness\nm1,Al90Ni10,4\n")
    shutil.copy(backup, bench.folder / "campaign.db")
    bench.campaign.resume(reason="restored")
    assert bench.campaign.explain("m1")["alloy"] == "Al90Ni10"
    assert bench.samples()["LF-000-00001"]["status"] == "cancelled"


def test_a_new_prefix_frees_the_other_campaign(make):
    p, q = (make(f"seed = {n}", '[lab]\ninbox = "inbox"', name=f"lab{n}") for n in (0, 1))
    for bench in (p, q):
        bench.step()
        bench.edit('"inbox"', '"../share"')
        bench.step()
    q.campaign.resume(reason="we share the inbox")
    assert not p.step().refused and not q.step().refused
