"""Whether to wait, propose or finish, from facts alone."""

import pytest
from lab_bench import HARDNESS, spec

from alloyloop.domain.record.facts import Measurement, Move, Proposal, Resumption, Sample
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Finish, Propose, Wait, decide, state
from alloyloop.domain.record.states import Stage


def two_a_batch(top="", tail=""):
    return spec(top, tail, objectives=HARDNESS, batch_size=2)


def history(*batches):
    """A ledger with these hardnesses, batch by batch; None is still awaited."""
    ledger = Ledger()
    for batch, values in enumerate(batches, 1):
        ledger.add([Proposal(batch, 2, "policy: auto" if batch > 1 else "seed: auto", [], {}, {})])
        for place, value in enumerate(values):
            name, al = f"S-{batch}-{place}", 10 * batch + place
            ledger.add([Sample(name, batch, {"Al": al, "Ni": 100 - al}, {}, ["hardness"])])
            if value is not None:
                ledger.add([Measurement(al, name, "hardness", value, str(value))])
    return ledger


@pytest.mark.parametrize(
    ("top", "tail", "batches", "decision"),
    [
        ("", "", [], Propose(1, 2)),
        ("", "", [(1, None)], Wait()),
        ("", "", [(1, 2)], Propose(2, 2)),
        ("", "", [(1, None), (2, 3)], Propose(3, 2)),
        ("max_batches = 2", "", [(1, None), (2, 3)], Wait()),
        ("max_batches = 1", "", [(1, 2)], Finish("the budget of 1 batch is spent")),
        ("", "[stopping]\nmax_samples = 3", [(1, 2)], Propose(2, 1)),
        ("", "[stopping]\ngoal = { hardness = 2 }", [(1, 1.9)], Propose(2, 2)),
        ("", "[stopping]\ngoal = { hardness = 2 }", [(1, 2)], Finish("S-1-1 reached the goal")),
        ("", "[stopping]\nstall_batches = 1", [(1, 2), (1, 3)], Propose(3, 2)),
        (
            *("", "[stopping]\nstall_batches = 1", [(1, 2), (1, 2)]),
            Finish("the front grew by less than 1% in 1 batch"),
        ),
    ],
)
def test_the_decision_follows_from_the_record(top, tail, batches, decision):
    assert decide(two_a_batch(top, tail), history(*batches)) == decision


def test_force_does_not_wait_for_results_but_does_for_approval():
    ledger = history((None, None))
    assert decide(two_a_batch(), ledger, force=True) == Propose(2, 2)
    assert decide(two_a_batch("approval = true"), ledger, force=True) == Wait()
    assert state(two_a_batch("approval = true"), ledger) == "awaiting_approval"


def test_a_rejected_sample_is_replaced_in_its_own_batch_and_a_cancelled_one_is_not():
    for stage, decision in ((Stage.REJECTED, Propose(1, 1)), (Stage.CANCELLED, Wait())):
        ledger = history((None, None))
        ledger.add([Move("S-1-0", stage, event=9)])
        assert decide(two_a_batch(), ledger) == decision


def test_nothing_more_is_proposed_in_a_batch_that_was_lost():
    ledger = history((1, 2))
    ledger.add([Resumption("S", [2])])
    assert decide(two_a_batch(), ledger) == Propose(3, 2)
