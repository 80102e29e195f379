"""What a call records comes back as a text with fields, and so does what it refuses."""

import copy
import inspect
import json
import pickle
import warnings

import pytest

from alloyloop import Campaign, EventKind, Message, Place, Refusal, SampleMessage, shell_word

A, B, C, D = (f"LF-001-0{number}" for number in (1, 2, 3, 4))


def test_each_decision_names_its_event_and_its_samples(make):
    bench = make("approval = true")
    bench.step()
    campaign = bench.campaign
    for decide, kind, samples in [
        (campaign.approve, "batch_approved", [A, B, C, D]),
        (lambda: campaign.tell({"id": A, "hardness": 4}), "results_recorded", [A]),
        (lambda: campaign.correct(A, {"hardness": 5}, reason="x"), "corrected", [A]),
        (lambda: campaign.cancel(B, C, reason="x"), "sample_cancelled", [B, C]),
        (lambda: campaign.remake(D, reason="x", count=2), "sample_remade", [f"{D}-R1", f"{D}-R2"]),
        (lambda: campaign.add("Al11Ni89", reason="x"), "sample_added", ["LF-001-05"]),
        (lambda: campaign.attach(A, bench.put("a.png", "?")), "file_attached", [A]),
        (lambda: campaign.withdraw_file("a.png", reason="x"), "file_withdrawn", [A]),
        (lambda: campaign.note("a new furnace"), "noted", []),
    ]:
        message, event = decide(), campaign.history()[-1]
        assert isinstance(message, Message) and message.startswith(event["summary"])
        assert (message.kind, message.event, message.sample_ids) == (kind, event["number"], samples)
        assert event["kind"] == kind


def test_a_message_is_a_string_that_keeps_its_fields_in_a_copy(bench):
    message = bench.campaign.add("Al11Ni89", reason="a hunch")
    text = "LF-001-05 is Al11Ni89, in batch 1"
    assert (str(message), repr(message), json.dumps(message)) == (text, repr(text), f'"{text}"')
    for twin in (pickle.loads(pickle.dumps(message)), copy.copy(message), copy.deepcopy(message)):
        assert isinstance(twin, SampleMessage) and twin == text
        assert (twin.sample_id, twin.kind) == ("LF-001-05", EventKind.SAMPLE_ADDED)
        assert vars(twin) == vars(message)


def test_an_alloy_against_the_rules_is_ordered_with_a_warning(make):
    bench = make(space='elements = ["Al", "Co", "Ni"]\nstep = 5\nbounds = { Al = [0, 20] }')
    message = bench.campaign.add("Al50Ni50", reason="a hunch")
    (warning,) = message.warnings
    assert warning.startswith("It is ordered although") and message.count(warning) == 1


def test_tell_counts_what_is_new_and_records_nothing_twice(bench):
    rows = [{"id": A, "hardness": 4, "density": 8}, {"formula": "Al11Ni89", "hardness": 3}]
    first, again = bench.campaign.tell(rows), bench.campaign.tell(rows)
    assert (first.new_values, first.new_samples) == (3, 1) and first.event
    assert (again.new_values, again.new_samples, again.event) == (0, 0, None)
    assert "3 values withdrawn" in bench.campaign.withdraw_file(first.file, reason="wrong tray")


def test_tell_and_import_say_what_their_own_samples_still_lack(bench):
    message = bench.campaign.tell(
        [
            {"id": A, "hardness": 4, "density": 8},
            {"id": B, "hardness": 4, "density": 8},
            {"id": C, "hardness": 4},
        ]
    )
    assert message.missing == {A: ["phase"], B: ["phase"], C: ["density", "phase"]}
    assert message.splitlines()[1:] == [
        f"Still missing for {A}, {B}: phase.",
        f"Still missing for {C}: density, phase.",
    ]
    assert "missing" not in bench.campaign.history()[-1]["summary"]
    assert bench.load(f"id,phase\n{A},FCC\n{C},FCC\n").missing == {C: ["density"]}
    assert "missing" not in bench.load(f"id,status\n{B},done\n")


def test_a_loop_that_never_tells_the_phase_is_warned_by_ask(bench):
    campaign = bench.campaign
    with warnings.catch_warnings(action="error"):
        batch = campaign.ask()
    campaign.tell(batch.assign(hardness=4.0, density=8.0))
    with pytest.warns(UserWarning, match=f"Still missing for {A}, .* 1 more: phase") as caught:
        again = campaign.ask()
    assert again["sample_id"].tolist() == [A, B, C, D] and caught[0].filename == __file__
    campaign.tell(again.assign(status="done"))
    with warnings.catch_warnings(action="error"):
        assert campaign.ask()["sample_id"][0] == "LF-002-01"


def test_a_refused_file_has_its_places_and_commands_as_values(bench):
    bench.load(f"id,hardness\n{A},4.1\n")
    content = f"id,hardness\n{A},4.7\n{B},soft\n"
    with pytest.raises(Refusal) as raised:
        bench.load(content)
    refusal = pickle.loads(pickle.dumps(raised.value))
    assert [fault.places for fault in refusal.row_faults] == [
        (Place("earlier.csv", row, "hardness"),) for row in (2, 3)
    ]
    assert refusal.cause == f"{A} already has 4.1, and this file says 4.7."
    assert refusal.remedies[0].command.arguments == (str(bench.folder), A, "hardness=4.7")
    assert str(refusal).splitlines()[:3] == [
        f'earlier.csv, row 2, "hardness": {refusal.cause}',
        "Nothing from this file was recorded. If the file is right:",
        f'  alloyloop correct {shell_word(str(bench.folder))} {A} hardness=4.7 --reason "..."',
    ]
    report = bench.drop(content)
    assert list(map(str, report.refusals)) == report.refused
    assert report.refusals[0].places == (Place("inbox/results.csv", 2, "hardness"),)


def test_the_command_in_a_refused_decision_names_the_campaigns_folder(make):
    bench = make(tail='[[process]]\nname = "hours"\nlevels = [1, 2]\n[melts]\ncoupons = 5')
    bench.campaign.add("Al10Ni90", {"hours": 1}, reason="a hunch")
    bench.step()
    bench.campaign.mark_used_up("LF-001-M1")
    with pytest.raises(Refusal, match="is used up") as raised:
        bench.campaign.add("LF-001-M1", {"hours": 2}, reason="its curve")
    command = raised.value.remedies[0].command
    assert (command.arguments, command.options) == ((str(bench.folder),), {"in_stock": "LF-001-M1"})


def test_each_public_call_documents_its_arguments_and_its_result():
    for name, call in inspect.getmembers(Campaign, inspect.isroutine):
        if name.startswith("_") or name == "demo":
            continue
        signature = inspect.signature(call)
        undocumented = [arg for arg in signature.parameters if f"{arg}: " not in call.__doc__]
        assert undocumented in ([], ["self"]), name
        assert signature.return_annotation is None or "Returns:" in call.__doc__, name
