"""What single replies of an HTTP lab mean. No server runs, and no campaign."""

import json
import re
from functools import cache

import httpx
import pytest
from lab_bench import HARDNESS, spec

from alloyloop.adapters.http import Endpoint, Reply
from alloyloop.adapters.labs.service_answers import Failed, Finished, UnderWay, Unrecognised
from alloyloop.adapters.labs.service_query import ask
from alloyloop.adapters.labs.service_receipt import Handle, InDoubt, Refused, read_receipt
from alloyloop.adapters.labs.service_requests import Requests
from alloyloop.adapters.labs.service_settings import ServiceSettings
from alloyloop.adapters.labs.settings import lab_settings
from alloyloop.domain.record.facts import Sample

A = "LF-001-01"
ALLOY = {"Al": 30.0, "Co": 40.0, "Ni": 30.0}
ORDER = {"sample_id": A, "composition": ALLOY, "unit": "at%", "treatment": {"anneal": 900}}
LISTED = [{"id": 7, "element": name, "amount": x} for name, x in ALLOY.items()]
DONE = {"state": "done", "hardness": 4}
DATA, JOB = 'result.values = "data"\n', 'submit.job = "id"\n'
NESTED = 'results = { hardness = "hardness.value" }\n'
TEN = [{"hardness": 4}] * 10


@cache
def requests_under(lines, objectives=f'{HARDNESS}unit = "GPa"'):
    path = "{job}" if JOB in lines else "{sample_id}"
    own = spec(
        objectives=objectives,
        tail='[[process]]\nname = "anneal"\nlevels = [900, 1100]\n[lab]\nkind = "http"\n'
        f'url = "http://127.0.0.1"\nsubmit.path = "/s"\nresult.path = "/s/{path}"\n{lines}',
    )
    sample = Sample(A, 1, ALLOY, {"anneal": 900.0}, list(own.measured))
    return Requests(own, lab_settings(ServiceSettings, own), sample)


class Canned(Endpoint):
    """It gives these replies in turn, without a connection."""

    def __init__(self, *bodies, headers=None):
        super().__init__("http://127.0.0.1", 1)
        self.bodies, self.headers = list(bodies), httpx.Headers(headers)

    def request(self, method, path, *_, **__):
        body = self.bodies.pop(0)
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        return Reply(200, content, self.headers, httpx.URL("http://127.0.0.1").join(path))


def answer(body, lines="", headers=None):
    return ask(Canned(body, headers=headers), requests_under(lines)).answer


def read(found):
    assert isinstance(found, Finished), found
    return [row["hardness"] for row in found.rows]


def advice(found, key=""):
    """The lines that a problem gives for [lab], or the one for this key."""
    lines = re.findall(r"lab\.([\w.]+ = (?:\[.*?\]|false))", found.cause)
    lines = [line for line in lines if key in line]
    assert lines, found.cause
    return "\n".join(lines)


def receipt(status, body, lines=""):
    return read_receipt(status, body, requests_under(lines))


@pytest.mark.parametrize(
    ("status", "body"),
    [
        *((200, body) for body in (None, "", {}, "ok", "OK.", True, ORDER, [ORDER], {"id": 7})),
        (200, {"sample_id": A, "error": None}),
        (200, {"Status": "Queued", "position": 3}),
        (200, {"success": "true", "message": "Thank you"}),
        (200, {"result": "ok"}),
        (201, ORDER | {"id": 7, "status": "registered", "operator": "ada", "approved": False}),
        (201, {"composition": LISTED}),
        (202, "We will see to it"),
    ],
)
def test_an_ordinary_receipt_needs_no_setting(status, body):
    assert receipt(status, body) == Handle(A)


@pytest.mark.parametrize(
    "body",
    [
        {"success": "false", "message": "quota"},
        {"Success": 0, "status": 400, "message": "quota"},
        {"result": {"success": False, "message": "quota"}},
        [{"ok": False, "errors": ["quota"]}],
    ],
)
def test_only_a_bare_no_with_status_200_is_a_refusal(body):
    assert isinstance(receipt(200, body), Refused) and isinstance(receipt(201, body), InDoubt)


@pytest.mark.parametrize(
    ("status", "body", "lines"),
    [
        (201, {"id": 1, "accepted": False, "state": "submitted"}, ""),
        (200, {"accepted": False}, ""),
        (200, {"success": False, "state": "queued"}, ""),
        (200, {"success": False, "details": {"id": 1}}, ""),
        (200, {"success": False, "vorgang": 17}, ""),
        (200, {"success": True, "mail": {"ok": False}}, ""),
        (200, {"id": 0, "success": False}, JOB),
        (200, {"id": "req-77", "success": False}, JOB),
        (200, {"Status": "Error"}, ""),
        (200, {"status": "abgelehnt", "sample_id": A}, ""),
        (200, {"status": 400}, ""),
        (200, {"message": "quota of 20 exceeded", "input": ORDER}, ""),
        (200, {"rc": 3, "text": "no"}, ""),
        (200, "ERROR: quota exceeded", ""),
        (200, False, ""),
    ],
)
def test_any_other_receipt_is_in_doubt_until_its_advice_is_followed(status, body, lines):
    found = receipt(status, body, lines)
    assert isinstance(found, InDoubt) and not found.handle.confirmed
    found = receipt(status, body, lines + advice(found))
    if isinstance(found, InDoubt):  # A field that is declared away may leave another unexplained.
        found = receipt(status, body, lines + advice(found))
    assert isinstance(found, Handle) and found.confirmed


def test_a_declared_text_covers_other_numbers_and_no_other_words():
    line = advice(receipt(200, f"Booked {A} as no. 17"))
    assert receipt(200, f"Booked {A} as no. 18", line) == Handle(A)
    assert isinstance(receipt(200, f"Barred {A} as no. 18", line), InDoubt)


def test_a_declared_flag_refuses_nothing_that_looks_made():
    line = 'submit.success = "fine"'
    assert isinstance(receipt(200, {"fine": 0, "why": "quota"}, line), Refused)
    assert isinstance(receipt(200, {"fine": False, "id": 3}, line), InDoubt)
    assert isinstance(receipt(201, {"fine": False}, line), InDoubt)


def test_no_extra_field_makes_a_sample_go_again():
    line = 'submit.extra_fields = ["ticket"]'
    assert isinstance(receipt(200, {"success": False, "ticket": 6}, line), InDoubt)


def test_a_receipt_in_doubt_keeps_its_job_and_its_wrong_echo():
    body = {"id": 5, "accepted": False, "sample": {"anneal": 700}}
    assert receipt(201, body, JOB).handle == Handle(A, False, "anneal", "5")


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        (DONE | {"operator": "ada", "instrument": {"id": 3}, "measured_on": "2027-01-02"}, ""),
        (DONE | {"error": 0.2, "errors": [], "cancelled_at": None, "failure": "ductile"}, ""),
        ({"SampleId": A, "Status": "Completed", "hardness": 4}, ""),
        ({"status": "ok", "hardness": 4, "units": "GPa", "error": None}, ""),
        ({"state": "done", "load": 500, "approved": True, "data": [{"hardness": 4}]}, DATA),
        ({"state": "done", "next_service": "2027-05-01", "data": [{"hardness": 4}]}, DATA),
        ({"step": "QC", "status": "active", "data": {"hardness": 4}}, "STEP"),
        (DONE | {"Composition": LISTED, "treatment": [{"name": "anneal", "value": 900}]}, ""),
        (DONE | {"sample": ORDER, "eds": {"Al": 28.7}}, ""),
        (DONE | {"unit": "g", "hardness_unit": "GPa"}, ""),
    ],
)
def test_an_ordinary_result_needs_no_further_setting(body, lines):
    lines = lines.replace("STEP", f'{DATA}result.state = "step"\nresult.done = "QC"')
    assert read(answer(body, lines)) == [4]


@pytest.mark.parametrize(
    "body",
    [
        {"Status": "Pending", "Hardness": 0},
        {"status": "completed", "STATE": "running", "hardness": 0},
        {"is_complete": "false", "hardness": 0},
        b"hardness,Status\n0,pending\n",
        b"state;hardness\ndone;4,1\nrunning;0\n",
        b"hardness,done\n0,FALSE\n",
    ],
)
def test_a_waiting_state_is_heard_in_any_spelling_and_in_a_table(body):
    assert answer(body) == UnderWay()


@pytest.mark.parametrize(
    "more",
    [
        {"Status": "Failed", "hardness": None},
        {"finished": True, "status": "cancelled"},
        {"done": True, "status": "failed", "hardness": None},
        {"done": False, "status": "failed"},
        {"done": True, "error": {"code": 13}},
        {"done": True, "status": {"name": "aborted"}},
        {"status": "completed", "success": "false"},
        {"status": "completed", "success": 0},
        {"status": "completed", "conclusion": "failure"},
        {"state": "done", "status": "failed"},
        {"state": "done", "isCancelled": True},
        {"state": "done", "retracted_at": "2027-01-02"},
    ],
)
def test_a_job_that_has_ended_may_have_failed(more):
    assert isinstance(answer({"hardness": 0} | more), Failed)


def test_a_failure_counts_beside_the_states_of_the_spec():
    lines = 'result.state = "step"\nresult.done = "QC"\nresult.failed = "scrapped"'
    assert isinstance(answer({"step": "QC", "status": "cancelled", "hardness": 0}, lines), Failed)


def test_a_table_may_give_the_alloys_status_but_no_failed_jobs_value():
    assert answer(b"hardness,status\n,failed\n").file and answer(b"hardness,state\n4,done\n").file
    assert isinstance(answer(b"hardness,status\n0,cancelled\n"), Failed)
    table = b"hardness,state\n4,as cast\n"
    assert answer(table, advice(answer(table), "extra_fields")).file


@pytest.mark.parametrize(
    "mark",
    [
        *({"status": word} for word in ("retracted", "cancelled", "failed", "zurückgezogen")),
        {"Error": "the indenter slipped"},
        {"success": False},
        {"retracted_at": "2027-01-02"},
        {"conclusion": "failure"},
    ],
)
def test_a_marked_replicate_is_a_problem_until_it_is_discarded(mark):
    good = {"hardness": 4, "conclusion": "success", "Error": 0.2}
    body = {"state": "done", "count": 2, "data": [{"hardness": 41} | mark, good]}
    line = advice(answer(body, DATA), "discard")
    assert read(answer(body, DATA + line)) == [4]
    assert isinstance(answer({"data": body["data"][:1]}, DATA + line), Unrecognised)


def test_an_unknown_state_can_be_declared_beside_the_usual_ones():
    body = {"state": "done", "data": [{"status": "verified", "hardness": 4}]}
    assert read(answer(body, DATA + advice(answer(body, DATA), "done"))) == [4]


def test_the_spec_may_give_a_failure_to_the_alloy_but_no_word_makes_a_value_final():
    statuses = '[columns]\nstatuses = { failed = "failed", running = "done", retracted = "done" }'
    found = answer({"done": True, "status": "failed", "hardness": 4}, statuses)
    assert found.rows == [{"status": "failed", "hardness": 4}]
    assert answer(DONE | {"Status": "Running"}, statuses) == UnderWay()
    assert isinstance(answer(DONE | {"status": "retracted"}, statuses), Failed)


@pytest.mark.parametrize(
    ("more", "headers"),
    [
        ({"page": {"size": 10, "totalElements": 25}}, {}),
        ({"meta": {"last_page": 3}}, {}),
        ({"pageInfo": {"hasNextPage": True, "endCursor": "abc"}}, {}),
        ({"next_page": {"offset": "abc"}}, {}),
        ({"last": False}, {}),
        ({"links": {"last": "/s?page=3"}}, {}),
        ({"total_results": 25}, {}),
        ({"page": 1}, {}),
        ({"seiten": {"gesamt": 25}}, {}),
        ({"unvollständig": True}, {}),
        ({"weiter": "/s?seite=2"}, {}),
        ({}, {"Content-Range": "items 0-9/25"}),
        ({}, {"X-Total": "25"}),
        ({}, {"X-Next-Page": "2"}),
        ({}, {"Link": '</s?page=3>; rel="last"'}),
    ],
)
def test_a_done_state_does_not_vouch_for_the_pages(more, headers):
    body = {"state": "done", "data": TEN} | more
    found = answer(body, DATA, headers)
    assert "may not be all" in found.cause
    lines = DATA + advice(found)
    if isinstance(found := answer(body, lines, headers), Unrecognised):
        lines += f"\n{advice(found)}"
    assert len(read(answer(body, lines, headers))) == 10


@pytest.mark.parametrize(
    ("more", "headers"),
    [
        ({"operator": "ada", "instrument": {"id": 312}, "created_at": 1798900000}, {}),
        ({"page": {"size": 10, "totalElements": 10, "totalPages": 1}, "load": 500}, {}),
        ({"pageInfo": {"hasNextPage": False, "endCursor": "abc"}}, {}),
        ({"links": [{"rel": one, "href": "/s?page=1"} for one in ("first", "last")]}, {}),
        (ORDER, {"Content-Range": "0-9/10", "X-Next-Page": "", "X-RateLimit-Limit": "60"}),
    ],
)
def test_a_list_that_is_whole_needs_no_setting(more, headers):
    assert len(read(answer({"state": "done", "data": TEN} | more, DATA, headers))) == 10


def test_a_table_may_be_cut_too():
    assert isinstance(answer(b"hardness\n4\n5\n", headers={"X-Total-Count": "25"}), Unrecognised)
    assert answer(b"hardness\n4\n5\n", headers={"X-Total-Count": "2"}).file


def test_a_link_in_a_list_is_followed():
    first = {"data": TEN, "links": [{"rel": "next", "href": "?page=2"}]}
    assert len(read(ask(Canned(first, {"data": TEN}), requests_under(DATA)).answer)) == 20


def test_a_declared_link_is_followed_beside_a_flag_for_being_done():
    first = {"done": False, "totalSize": 20, "nextRecordsUrl": "/s/2", "data": TEN}
    assert "lab.result.next" in answer(first, DATA).cause
    requests = requests_under(f'{DATA}result.next = "nextRecordsUrl"')
    last = {"done": True, "totalSize": 20, "data": TEN}
    assert len(read(ask(Canned(first, last), requests).answer)) == 20
    assert ask(Canned(first, last | {"done": False}), requests).answer == UnderWay()


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ({"state": "done", "hardness": {"value": 4, "unit": "UNIT"}}, NESTED),
        ({"state": "done", "hardness": 4, "Units": "UNIT"}, ""),
        ({"state": "done", "hardness": 4, "hardness_unit": "UNIT"}, ""),
        ({"state": "done", "hardness": 4, "units": {"Hardness": "UNIT"}}, ""),
        ({"unit": "UNIT", "data": [4]}, DATA),
        ({"meta": {"uom": {"symbol": "UNIT"}}, "data": [{"hardness": 4}]}, DATA),
    ],
)
def test_a_value_is_read_only_in_its_propertys_unit(body, lines):
    def given_in(unit, more=""):
        return answer(json.dumps(body).replace("UNIT", unit).encode(), lines + more)

    assert read(given_in("GPa")) == [4] and "is in HRC" in given_in("HRC").cause
    assert [row["hardness_unit"] for row in given_in("HV").rows] == ["HV"]
    assert read(given_in("gigapascal", advice(given_in("gigapascal")))) == [4]


def test_a_row_for_each_analysis_has_the_unit_of_its_own_property():
    objectives = "".join(
        f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\nunit = "{unit}"\n'
        f'column = "result"\nwhere = {{ analysis = "{name}" }}\n'
        for name, unit in (("hardness", "GPa"), ("density", "g/cm3"))
    )
    for unit, kind in (("GPa", Finished), ("g/cm3", Unrecognised)):
        rows = [("hardness", 4, unit), ("density", 8, "g/cm3")]
        data = [dict(zip(("analysis", "result", "unit"), row, strict=True)) for row in rows]
        service = Canned({"state": "done", "data": data})
        assert isinstance(ask(service, requests_under(DATA, objectives)).answer, kind)


@pytest.mark.parametrize(
    "echo",
    [
        {"sample": {"anneal": 1100}},
        {"sample": {"formula": "Al1Ni99"}},
        {"sample": {"sample_id": A, "Al": 1}},
        {"Treatment": {"anneal": 1100}},
        {"treatment": [{"name": "anneal", "value": 1100}]},
        {"composition": [one | {"amount": 100 / 3} for one in LISTED]},
        {"composition": [one | {"unit": "wt%"} for one in LISTED]},
    ],
)
def test_a_wrong_echo_is_found_at_any_level_and_in_any_form(echo):
    found = answer(DONE | echo)
    assert "not the one that was ordered" in found.cause and receipt(201, echo).disputed
    assert read(answer(DONE | echo, advice(found))) == [4]


def test_an_extra_field_may_be_a_path_and_is_kept_with_the_sample():
    requests = requests_under('result.extra_fields = ["meta.elapsed", "Rig"]')
    bodies = [{"hardness": 4, "rig": 2, "meta": {"elapsed": n}} for n in (1, 2)]
    first, second = (ask(Canned(body), requests) for body in bodies)
    assert first.fields == second.fields
    assert ask(Canned({"hardness": 4, "rig": 2}), requests).answer.rows == [
        {"rig": 2, "hardness": 4}
    ]
    assert "elapsed" in ask(Canned({"elapsed": 1}), requests).fields.popitem()[0]


@pytest.mark.parametrize(
    ("levels", "value"),
    [('["fail", "pass"]', "fail"), ('["fail", "pass"]', False), ('["deep", "none"]', "none")],
)
def test_a_level_is_a_result_and_no_word_about_the_job(levels, value):
    objective = f'[[objectives]]\nname = "bend"\ngoal = "maximize"\nlevels = {levels}'
    reply = Canned({"state": "done", "bend": value})
    found = ask(reply, requests_under("", objective)).answer
    assert isinstance(found, Finished) and found.has_values, found
