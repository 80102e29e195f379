"""An id means one alloy: after restores, in copies, and beside other campaigns."""

import shutil

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run_machine
from lab_bench import HARDNESS, Bench, cli, csv_of, rows_of, ternary

from alloyloop import Refusal


def by_id(rows):
    return csv_of([{"sample_id": row["sample_id"]} | ternary(row) for row in rows])


def alloys(rows):
    return {row["sample_id"]: tuple(float(row[e]) for e in ("Al", "Co", "Ni")) for row in rows}


def forget(bench, *what):
    for name in what:
        shutil.rmtree(bench.folder / name)


@pytest.fixture
def restored(make):
    """Batch 2 went out and was measured, and then the backup from before it was put back."""

    def restored(top=""):
        bench = make(top)
        for batch in (1, 2):
            bench.step()
            if top:
                bench.campaign.approve()
                bench.step()
            if batch == 1:
                backup = bench.campaign.backup()
                bench.put("inbox/1.csv", by_id(bench.sheet()))
        bench.second = bench.sheet(2)
        bench.put("inbox/late.csv", "sample_id,specimen,hardness\nLF-001-01,b,40\n")
        bench.put("inbox/2.csv", by_id(bench.second))
        shutil.copy(backup, bench.folder / "campaign.db")
        return bench

    return restored


def check_taken_back(bench):
    bench.campaign.resume(reason="the disk failed")
    report, samples = bench.step(), bench.samples()
    assert not [line for line in report.refused if "late.csv" not in line]
    for row in bench.second:
        assert samples[row["sample_id"]]["formula"] == row["formula"]
        assert float(samples[row["sample_id"]]["hardness"]) == ternary(row)["hardness"]
    assert bench.status()["batches"] == 3 and bench.campaign.verify(strict=True)
    assert not list(bench.folder.glob("outbox/batch-002-*"))


@pytest.mark.parametrize("top", ["", "approval = true"])
@pytest.mark.parametrize("gone", [(), (".issued",), ("outbox",)])
def test_a_restored_campaign_holds_and_then_takes_its_lost_batch_back(restored, top, gone):
    bench = restored(top)
    forget(bench, *gone)
    assert bench.status()["state"] == "held"
    assert "LF-002-01" in bench.step(force=True).refused[0]
    samples = bench.samples()
    assert len(samples) == 4 and all(row["hardness"] for row in samples.values())
    for verb in (
        lambda: bench.campaign.add("AlNi", reason="a hunch"),
        lambda: bench.load("formula,hardness\nAl1Ni99,3\n"),
    ):
        with pytest.raises(Refusal, match="on hold"):
            verb()
    check_taken_back(bench)


def test_moving_the_sheet_away_does_not_lift_the_hold(restored):
    bench = restored()
    forget(bench, ".issued")
    bench.step()
    forget(bench, "outbox")
    check_taken_back(bench)


def test_a_filled_sheet_in_the_inbox_is_enough_to_take_a_batch_back(restored):
    bench = restored()
    bench.put("inbox/2.csv", bench.filled(2))
    forget(bench, ".issued", "outbox")
    assert "inbox/2.csv names LF-002-01" in bench.step().refused[0]
    check_taken_back(bench)


def test_ids_whose_alloys_nobody_knows_are_retired(restored):
    bench = restored()
    bench.put("inbox/2.csv", by_id(bench.second[:1]))
    forget(bench, ".issued", "outbox")
    assert cli("step", bench.folder).returncode == 1
    assert "1 id retired" in cli("resume", bench.folder, "--reason", "no sheet left").stderr
    assert "LF-002-01" in "".join(bench.step().refused)
    assert {name[:6] for name in bench.samples()} == {"LF-001", "LF-003"}


def test_a_slip_that_names_the_next_batch_holds_until_it_is_mended(bench):
    bench.put("inbox/slip.csv", "sample_id,hardness\nLF-002-01,4\n")
    assert "on hold" in bench.answer().refused[0]
    (bench.folder / "inbox/slip.csv").unlink()
    assert not bench.step().refused and len(bench.sheet(2)) == 4


def test_a_result_never_waits_for_its_id_to_be_issued(bench):
    bench.drop("sample_id,hardness\nLF-001-05,4\n")
    assert "LF-001-06" in bench.campaign.add("Al1Ni99", reason="a hunch")


def test_a_database_that_is_missing_beside_a_used_outbox(bench):
    first = bench.sheet()
    (bench.folder / "campaign.db").unlink()
    forget(bench, ".issued")
    bench.edit("batch_size", "seed = 5\nbatch_size")
    assert "on hold" in bench.drop(by_id(first)).refused[0] and not bench.samples()
    bench.campaign.resume(reason="deleted by mistake")
    bench.step()
    assert alloys(bench.samples().values()) == alloys(first)
    assert all(row["hardness"] for row in bench.samples().values())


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


def test_no_id_changes_its_alloy_and_no_value_is_lost(tmp_path_factory):
    class Operator(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.root = tmp_path_factory.mktemp("operator")
            tail = '[optimizer]\npolicy = "random"\n[seeding]\nstrategy = "random"'
            self.bench = Bench(self.root / "0", "seed = 0", tail, objectives=HARDNESS, batch_size=2)
            self.backups, self.alloys, self.out, self.values, self.turn = [], {}, set(), {}, 0
            self.step(False)
            self.back_up()

        def number(self):
            self.turn += 1
            return self.turn

        @rule(force=st.booleans())
        def step(self, force):
            self.bench.step(force=force)
            for sheet in self.bench.folder.glob("outbox/*.csv"):
                made = alloys(rows_of(sheet.read_text()))
                assert not made.keys() & self.out, "it went out twice"
                self.note(made)
                self.out |= made.keys()
                sheet.rename(self.root / f"printed-{self.number()}")

        @rule(pick=st.integers(0, 9))
        def drop(self, pick):
            name, value = sorted(self.out)[-1 - pick % len(self.out)], self.number()
            self.bench.put(f"inbox/{value}.csv", f"id,specimen,hardness\n{name},s{value},{value}\n")
            self.values[value] = self.alloys[name]

        @rule()
        def drop_an_alloy_of_the_labs_own(self):
            value = self.number()
            self.values[value] = alloy = (value / 4, 1.0, 99 - value / 4)
            row = ",".join(map(str, (*alloy, value)))
            self.bench.put(f"inbox/{value}.csv", f"Al,Co,Ni,hardness\n{row}\n")

        @precondition(lambda self: (self.bench.folder / "campaign.db").exists())
        @rule()
        def back_up(self):
            self.backups.append(self.bench.campaign.backup(self.root / f"{self.number()}.db"))

        @rule(pick=st.integers(0, 9))
        def restore(self, pick):
            (self.bench.folder / "campaign.db").unlink(missing_ok=True)
            if pick:
                shutil.copy(
                    self.backups[pick % len(self.backups)], self.bench.folder / "campaign.db"
                )

        @rule()
        def copy(self):
            self.bench.folder = shutil.copytree(self.bench.folder, self.root / f"c{self.number()}")

        @rule(size=st.integers(1, 3))
        def edit(self, size):
            path = self.bench.folder / "campaign.toml"
            rest = path.read_text().split("\n", 3)[3]
            name = "light-fcc" if size > 1 else "new-name"
            path.write_text(f'name = "{name}"\nbatch_size = {size}\nseed = {self.number()}\n{rest}')

        @rule()
        def resume(self):
            if self.bench.status()["state"] == "held":
                self.bench.campaign.resume(reason="restored")

        def note(self, found):
            for name, alloy in found.items():
                assert self.alloys.setdefault(name, alloy) == alloy, f"{name} changed its alloy"

        def recorded(self):
            rows = rows_of(self.bench.campaign.export(table="replicates"))
            return [(int(r["value"]), self.alloys[r["sample_id"]]) for r in rows]

        @invariant()
        def every_value_is_on_its_own_alloy(self):
            self.note(alloys(self.bench.samples().values()))
            assert all(self.values[value] == alloy for value, alloy in self.recorded())

        def teardown(self):
            self.resume()
            self.step(False)
            self.every_value_is_on_its_own_alloy()
            assert sorted(self.recorded()) == sorted(self.values.items())
            assert self.bench.campaign.verify(strict=True)

    run_machine(Operator, settings=settings(max_examples=15, stateful_step_count=20))


def test_results_of_a_later_lost_batch_close_the_batches_before_it(bench):
    bench.put("inbox/3.csv", "id,hardness\nLF-003-01,4\nLF-003-02,5\n")
    assert "on hold" in bench.answer().refused[0]
    bench.campaign.resume(reason="restored")
    bench.step()
    assert {name[:6] for name in bench.samples()} == {"LF-001", "LF-004"}


def test_a_name_that_was_given_to_a_mended_alloy_stays_with_it(bench):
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
