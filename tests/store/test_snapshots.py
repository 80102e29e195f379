import shutil

from lab_bench import Bench

from alloyloop.flows.workspace import Workspace


def state(ledger):
    return {name: held for name, held in vars(ledger).items() if name != "_by_alloy"}


def test_a_ledger_that_is_read_on_equals_one_read_afresh_and_the_old_one_stays(tmp_path):
    bench, workspace = Bench(tmp_path), Workspace(tmp_path)
    bench.load("id,formula,hardness\nS1,Al20Ni80,3\n")
    first, as_it_was = workspace.ledger(), Workspace(tmp_path).ledger()
    for change in (
        bench.step,
        lambda: bench.load("id,formula,hardness\nS1,Al20Ni80,4\nS2,Co9Ni91,1\n", supersede=True),
        lambda: bench.campaign.withdraw_file("earlier.csv", reason="another lab's"),
    ):
        change()
        assert state(workspace.ledger()) == state(Workspace(tmp_path).ledger())
    assert state(first) == state(as_it_was)


def test_a_database_with_another_history_is_read_from_its_start(tmp_path):
    ours, theirs = Bench(tmp_path / "ours"), Bench(tmp_path / "theirs")
    ours.load("formula,hardness\nAl20Ni80,3\n")
    theirs.load("formula,hardness\nAl30Ni70,5\n")
    theirs.load("formula,hardness\nAl40Ni60,6\n")
    workspace = Workspace(ours.folder)
    workspace.ledger()
    shutil.copy(theirs.campaign.backup(), ours.folder / "campaign.db")
    assert [value.number for value in workspace.ledger().live()] == [5, 6]
