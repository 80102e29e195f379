import pytest
from lab_bench import cli

from alloyloop import Refusal

A, B = "LF-001-01", "LF-001-02"


def test_nothing_goes_out_before_approval_and_rejected_samples_are_replaced(make):
    bench = make("approval = true")
    bench.step()
    bench.step(force=True)
    assert bench.status()["state"] == "awaiting_approval" and len(bench.samples()) == 4
    done = cli(
        "approve", bench.folder, "--reject", B, "--reason", "no cobalt left", "--by", "grace"
    )
    assert done.returncode == 0 and not list(bench.folder.glob("outbox/*"))
    assert bench.status()["state"] == "awaiting_approval"
    assert cli("approve", bench.folder).returncode == 0
    assert [row["sample_id"][-1] for row in bench.sheet()] == [*"1345"]
    assert len({row["formula"] for row in bench.samples().values()}) == 5
    event = bench.campaign.history(sample=B)[-1]
    assert (event["actor"], event["reason"], bench.samples()[B]["status"]) == (
        "grace",
        "no cobalt left",
        "cancelled",
    )
    assert bench.campaign.verify()["replayed"] == 2


def test_a_remake_is_linked_and_gets_a_sheet_of_its_own(bench):
    edited = (bench.folder / "outbox/batch-001.csv").read_text() + "my note\n"
    bench.put("outbox/batch-001.csv", edited)
    bench.campaign.remake(A, reason="dropped it")
    bench.step()
    samples = bench.samples()
    assert (samples[A]["status"], samples[f"{A}-R1"]["remake_of"]) == ("cancelled", A)
    assert samples[A]["formula"] in (bench.folder / "outbox/batch-001-2.csv").read_text()
    assert (bench.folder / "outbox/batch-001.csv").read_text() == edited
    with pytest.raises(Refusal, match="already being remade"):
        bench.campaign.remake(A, reason="twice by mistake")


def test_cancelling_the_last_awaited_sample_lets_the_campaign_go_on(bench):
    bench.drop("".join(bench.filled().splitlines(keepends=True)[:-1]))
    bench.campaign.cancel("LF-001-04", reason="out of nickel")
    bench.step()
    assert (
        bench.status()["batches"] == 2
        and "LF-001-04" not in bench.campaign.explain("LF-002-01")["known"]
    )


def test_an_operators_alloy_takes_a_place_in_the_next_batch(make):
    bench = make()
    bench.campaign.add("Al7Co31Ni62", reason="a hunch")
    bench.step()
    assert len(bench.sheet()) == 4 and bench.sheet()[0]["Al"] == "7"
    bench.campaign.add("Al8Co30Ni62", reason="another")
    bench.step()
    assert bench.status()["pending"] == 5 and bench.campaign.verify()["replayed"] == 1


def test_decisions_that_make_no_sense_are_refused(bench):
    bench.drop(f"sample_id,status\n{A},done\n")
    campaign = bench.campaign
    for decision, cause in [
        (campaign.approve, "No sample is awaiting"),
        (lambda: campaign.cancel(A, reason="x"), "not pending"),
        (lambda: campaign.cancel(B, reason=" "), "needs to know why"),
        (lambda: campaign.remake("LF-001-09", reason="x"), "no sample"),
        (lambda: campaign.add(bench.sheet()[1]["formula"], reason="x"), "use `remake`"),
    ]:
        with pytest.raises(Refusal, match=cause):
            decision()


def test_replacements_keep_to_the_budget_and_cover_an_operators_own_alloy(make):
    bench = make("approval = true", "[stopping]\nmax_samples = 4")
    bench.campaign.add("Al7Co31Ni62", reason="a hunch")
    bench.campaign.approve(reject=[A], reason="a bad hunch")
    bench.step()
    assert bench.status()["pending"] == 4
    bench.campaign.approve(reject=[B], reason="no")
    bench.campaign.add("Al8Co30Ni62", reason="this instead")
    bench.step()
    assert bench.status()["pending"] == 4


def test_a_cancelled_batch_is_no_stall(make):
    bench = make(tail="[stopping]\nstall_batches = 1")
    bench.step()
    bench.answer()
    bench.campaign.cancel(*(row["sample_id"] for row in bench.sheet(2)), reason="furnace down")
    assert not bench.step().finished and bench.status()["batches"] == 3


def test_a_used_up_campaign_finishes_again_after_a_remake(make):
    bench = make(tail='[lab]\nkind = "simulated"', space='elements = ["Al", "Ni"]\nstep = 25')
    bench.finish()
    bench.campaign.remake(A, reason="a check")
    assert len(bench.finish()) == 4 and bench.status()["state"] == "finished"


@pytest.mark.parametrize("name", ["details", "Composition", "treatment", "pareto", "Al_g"])
def test_a_name_that_the_record_or_the_export_uses_is_refused(make, name):
    with pytest.raises(Refusal, match=f'uses the name "{name}" itself'):
        make(objectives=f'[[objectives]]\nname = "{name}"\ngoal = "maximize"').step()


@pytest.mark.parametrize("fault", [TimeoutError("no reply in 5 s"), ConnectionResetError()])
def test_a_labs_own_error_is_reported_as_the_labs(make, monkeypatch, fault):
    def prepare(*_):
        raise fault

    monkeypatch.setattr("alloyloop.adapters.labs.folder.FolderLab.prepare", prepare)
    (message,) = make().step().refused
    assert message.startswith(f"The lab did not answer ({type(fault).__name__}")
    assert str(fault) in message
