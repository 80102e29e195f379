"""The contract in docs/how-to/http-lab.md, against a scripted service on loopback."""

import json
import re
import shutil
import time
from itertools import count

import pytest
from adapters.labs.scripted_service import Raw, serving
from lab_bench import DOCS, HARDNESS, OBJECTIVES, SPACE, cli

from alloyloop.adapters.labs.service import ServiceLab

A, B = "LF-001-01", "LF-001-02"
DATA, ITEMS = 'result.values = "data"\n', 'result.values = "items"\n'
DONE = {"state": "done", "hardness": 4}
ANNEAL = '[[process]]\nname = "anneal"\nlevels = [900, 1100]\n'
BORON = (
    'elements = ["Ni", "Cr", "B"]\nunit = "wt%"\nbalance = "Ni"\nstep = { Cr = 1, B = 0.005 }\n'
    "bounds = { Cr = [10, 20], B = [0.01, 0.03] }"
)
TENSION = """[[properties]]
name = "strength"
[[tests]]
name = "T"
measures = ["strength"]
per_batch = 1
lab.submit = { path = "/t", body = { sample_id = "{sample_id}.T" } }
lab.result.path = "/s/{sample_id}.T"
"""


@pytest.fixture
def lims(monkeypatch):
    monkeypatch.setattr("alloyloop.adapters.http.PAUSE_SECONDS", 0)
    monkeypatch.setattr("alloyloop.adapters.http._quiet_until", {})
    monkeypatch.setenv("KEY", "s3cret-t0ken")
    with serving() as service:
        yield service


@pytest.fixture
def wired(make, lims):
    def wired(rest="", objectives=HARDNESS, space=SPACE, name="lab", size=2):
        lab = (
            f'[lab]\nkind = "http"\nurl = "{lims.url}"\ntoken_env = "KEY"\n'
            f'submit.path = "/s"\nresult.path = "/s/{{sample_id}}"\n{rest}'
        )
        options = {"objectives": objectives, "space": space, "name": name}
        return make("max_batches = 1", lab, batch_size=size, **options)

    return wired


def values(bench, name="hardness"):
    return [row[name] for row in bench.samples().values()]


def problems(bench, steps=2):
    for _ in range(steps):
        bench.step()
    return "\n".join(bench.status()["problems"])


def is_idle(bench):
    before = bench.kinds()
    bench.step()
    bench.step()
    return bench.kinds() == before


def declare(bench, line):
    bench.edit("submit.path", f"{line}\nsubmit.path")


def senaite(items, **more):
    envelope = {"count": len(items), "pagesize": 25, "page": 1, "pages": 1, "next": None}
    return envelope | {"previous": None, "_runtime": time.time(), "items": items} | more


@pytest.mark.parametrize("rest", ["", ITEMS])
@pytest.mark.parametrize("item", [{"state": "running"}, {"review_state": "sample_due"}])
def test_a_campaign_that_is_created_again_submits_nothing_twice(wired, lims, rest, item):
    lims.unknown, lims.result = lambda name: senaite([]), lambda name: senaite([item])
    assert not wired(rest).step().refused and lims.names == [A, B]
    again = wired(rest, name="again")
    assert f"already has a sample {A}" in problems(again) and lims.names == [A, B]
    assert is_idle(again)


@pytest.mark.parametrize(
    ("unknown", "known", "rest"),
    [
        ({"state": "pending"}, {"state": "running"}, ""),
        ({"hits": 0}, {"hits": 1}, ""),
        (Raw(404), [], ""),
        (Raw(404), Raw(425), "result.waiting_codes = [425]"),
        (Raw(200, b"no such sample"), Raw(204), ""),
    ],
)
def test_a_reply_unlike_that_for_an_unknown_id_bars_a_submission(wired, lims, unknown, known, rest):
    lims.unknown, lims.result = lambda name: unknown, lambda name: known
    assert not wired(rest).step().refused
    assert "already has" in problems(wired(rest, name="again"), 1) and lims.names == [A, B]


def test_a_field_that_changes_at_every_request_can_be_declared(wired, lims):
    bench, lims.unknown = wired(), lambda name: {"message": "none", "clock": time.time()}
    assert "differs in clock" in problems(bench) and not lims.names
    declare(bench, 'result.extra_fields = ["clock"]')
    assert problems(bench) == "" and values(bench) == ["4", "4"]


def paged(lims, style):
    def result(name):
        page = int(lims.query.get("page", 1))
        items = [{"hardness": n} for n in range(1, 26)][10 * page - 10 : 10 * page]
        return style(items, f"/s/{name}?page={page + 1}" if page < 3 else None)

    lims.result = result


def linked(form):
    return lambda items, to: Raw(200, {"items": items}, {"Link": form.format(to)} if to else {})


@pytest.mark.parametrize(
    ("style", "rest"),
    [
        (lambda items, to: senaite(items, count=25, pages=3, next=to), ""),
        (lambda items, to: {"items": items, "next": to and to[to.index("?") :]}, ""),
        (lambda items, to: {"items": items, "_links": {"next": to and {"href": to}}}, ""),
        (lambda items, to: {"items": items, "weiter": to}, 'result.next = "weiter"'),
        (linked('<{}>; rel="next"'), ""),
        (linked('</s>; rel=first, <{}&a=b;c>; title="a=b, <c>"; REL="last Next"'), ""),
    ],
)
def test_every_page_is_read(wired, lims, style, rest):
    bench = wired(ITEMS + rest)
    paged(lims, style)
    assert problems(bench) == "" and values(bench) == ["13", "13"]
    assert len(bench.samples()[A]["hardness_replicates"].split("|")) == 25


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ({"count": 25}, '"count"'),
        ({"meta": {"total": 25}}, '"total"'),
        ({"has_more": True}, '"has_more"'),
        ({"limit": 10}, '"limit"'),
        ({"state": "done", "nextPageToken": "abc"}, '"nextPageToken"'),
        ({"fortsetzung": "abc"}, '"fortsetzung"'),
        ({"next": 2}, "not given as an address"),
        ({"next": f"/s/{A}"}, "in a circle"),
        ({"next": "/s/gone"}, "on a later page"),
    ],
)
def test_a_part_of_the_replicates_is_never_recorded(wired, lims, more, problem):
    bench, items = wired(ITEMS), [{"hardness": 4, "state": "done"}] * 10
    lims.result = lambda name: {"items": items} | more
    assert problem in problems(bench) and values(bench) == ["", ""]


@pytest.mark.parametrize(("status", "headers"), [(200, {"X-Total-Count": "25"}), (206, {})])
def test_a_bare_list_that_is_marked_as_a_part_is_not_recorded(wired, lims, status, headers):
    bench, lims.result = wired(), lambda name: Raw(status, [{"hardness": 4}] * 10, headers)
    assert problems(bench) and values(bench) == ["", ""]


def test_pages_that_never_end_are_given_up(wired, lims, monkeypatch):
    monkeypatch.setattr("alloyloop.adapters.labs.service_query.MAX_PAGES", 5)
    bench, pages = wired(ITEMS), count()
    lims.result = lambda name: {"items": [{"hardness": 4}], "next": f"?page={next(pages)}"}
    assert "more than 5 pages" in problems(bench) and next(pages) == 10


@pytest.mark.parametrize("kind", ["next", "link", "redirect"])
def test_no_link_takes_the_token_to_another_origin(wired, lims, kind):
    with serving() as other:
        replies = {
            "next": {"items": [{"hardness": 1}], "next": f"{other.url}/s/x"},
            "link": Raw(200, {"items": []}, {"Link": f"<{other.url}/s/x>; rel=next"}),
            "redirect": Raw(303, b"", {"Location": f"{other.url}/s/x"}),
        }
        bench = wired(ITEMS)
        lims.result = lambda name: replies[kind] if name == A else {"items": [{"hardness": 4}]}
        assert A in problems(bench) and values(bench) == ["", "4"] and not other.requests


def test_a_redirect_to_the_result_is_followed(wired, lims):
    bench, moved = wired(), Raw(303, b"", {"Location": "?final=1"})
    lims.result = lambda name: DONE if lims.query else moved
    assert problems(bench) == "" and values(bench) == ["4", "4"]


@pytest.mark.parametrize(
    "bad",
    [
        *(Raw(status) for status in (303, 401, 403, 409, 500, 502)),
        Raw(303, b"", {"Location": f"/s/{A}"}),
        Raw(200, b"<html>Oops</html>"),
        Raw(200, b'{"hardness": 4'),
        {"state": "\ud800\x1b[2J"},
        {"state": "done", "hardness": [[1]]},
        {"state": "done", "composition": {"Al": "x", "Co": None, "Ni": 1e999}, "hardness": 1},
        True,
    ],
)
def test_one_bad_reply_stops_no_other_sample_and_recovers(wired, lims, bad):
    bench, lims.result = wired(), lambda name: bad if name == A else DONE
    assert A in problems(bench) and values(bench) == ["", "4"] and is_idle(bench)
    lims.result = lambda name: DONE
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


@pytest.mark.parametrize(
    "early",
    [
        {"status": "success", "data": {"hardness": None}},
        {"state": "done", "data": {"hardness": "n/a", "notes": "indenter broken"}},
        {"state": "done", "data": {"status": "done", "hardness": None}},
        {"state": "done", "data": {"operator": "ada"}},
        {"state": "done", "data": []},
    ],
)
def test_a_finished_job_without_its_value_is_a_problem_and_is_asked_again(wired, lims, early):
    bench, lims.result = wired(DATA), lambda name: early | {"timestamp": time.time()}
    assert "The service says: {" in problems(bench) and is_idle(bench)
    lims.result = lambda name: {"status": "success", "data": {"hardness": 4.1}}
    assert problems(bench, 1) == "" and values(bench) == ["4.1", "4.1"]
    assert bench.campaign.verify(strict=True)


@pytest.mark.parametrize("state", [{"state": "done"}, {}])
def test_a_typo_in_results_is_a_problem_until_it_is_fixed(wired, lims, state):
    bench = wired('results = { hardness = "vikers.mean" }')
    lims.result = lambda name: state | {"vickers": {"mean": 4}}
    assert "lab.results" in problems(bench) and is_idle(bench)
    bench.edit("vikers", "vickers")
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


def test_one_missing_value_keeps_the_others_and_comes_later(wired, lims):
    bench = wired(objectives=OBJECTIVES)
    assert "without a value for density" in problems(bench) and values(bench) == ["4", "4"]
    assert is_idle(bench)
    lims.result = lambda name: DONE | {"density": 8}
    assert problems(bench, 1) == "" and values(bench, "density") == ["8", "8"]
    assert values(bench) == ["4", "4"] and bench.campaign.verify(strict=True)


def test_a_result_that_is_measured_by_hand_is_no_problem(wired, lims):
    bench = wired(objectives=OBJECTIVES)
    assert "by_hand" in problems(bench)
    declare(bench, 'result.by_hand = ["density"]')
    assert problems(bench, 1) == "" and is_idle(bench)
    lims.orders.clear()
    assert problems(bench, 1) == ""
    assert bench.drop(f"sample_id,density\n{A},8\n{B},7\n").finished


def test_a_sample_that_was_returned_without_its_value_is_asked_about_again(
    wired, lims, monkeypatch
):
    bench, lims.result = wired(), lambda name: DONE | {"hardness": None}
    with monkeypatch.context() as patch:
        patch.setattr("alloyloop.flows.loop.outcomes._gap", lambda *_: "")
        problems(bench)
    assert {one["stage"] for one in bench.status()["awaited"]} == {"returned"}
    assert "without a value" in problems(bench, 1)
    lims.result = lambda name: DONE
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


@pytest.mark.parametrize(("status", "is_open"), [({}, True), ({"status": "failed"}, False)])
def test_a_test_without_its_value_stays_open_unless_it_failed(wired, lims, status, is_open):
    bench = wired(TENSION)
    lims.result = lambda name: {"state": "done", "strength": None} | status if "T" in name else DONE
    assert ("without a value for strength" in problems(bench, 3)) == is_open
    lims.result = lambda name: {"state": "done", "strength": 400}
    assert problems(bench, 1) == "" and ("400" in values(bench, "strength")) == is_open


@pytest.mark.parametrize(
    ("early", "problem"),
    [
        ({"hardness": 0, "complete": False}, ""),
        ({"hardness": 0, "Done": False, "status": "ok"}, ""),
        ([{"hardness": 3}, {"hardness": None}], ""),
        ([3, None], ""),
        ({"hardness": 0, "ready": False}, '"ready"'),
        ({"hardness": 0, "progress": 0.4}, '"progress"'),
        ({"hardness": 0, "stage": "polishing", "status": "success"}, '"stage"'),
        ({"hardness": 0, "finished_at": None, "success": True}, '"finished_at"'),
        ({"hardness": 0, "count": 0}, '"count"'),
        ({"hardness": 0, "success": False, "message": "no indenter"}, "no indenter"),
        ({"hardness": 0, "error": "no indenter"}, "no indenter"),
        ([{"hardness": 3, "state": "done"}, {"hardness": 0}], "others have no state"),
    ],
)
def test_a_value_that_may_not_be_final_is_not_recorded(wired, lims, early, problem):
    bench, lims.result = wired(), lambda name: early
    found = problems(bench)
    assert problem in found and bool(found) == bool(problem) and values(bench) == ["", ""]
    lims.result = lambda name: {"hardness": 4, "complete": True, "operator": "ada"}
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


@pytest.mark.parametrize(
    ("early", "rest"),
    [
        ({"next_step": "indent", "data": {"hardness": 0}}, DATA),
        ({"status": "success", "data": {"hardness": 0, "ready": False}}, DATA),
        ({"status": "success", "data": {"status": "failed"}}, DATA),
        ({"vickers": {"mean": 0, "n": 0}}, 'results = { hardness = "vickers.mean" }'),
    ],
)
def test_that_holds_at_every_level(wired, lims, early, rest):
    bench, lims.result = wired(rest), lambda name: early
    assert problems(bench) and values(bench, "status") == ["pending", "pending"]


@pytest.mark.parametrize(
    ("early", "final", "lines"),
    [
        ({"ready": False}, {"ready": True}, 'result.state = "ready"'),
        (
            {"progress": 0.4},
            {"progress": 1.0},
            'result.state = "progress"\nresult.done = 1\nresult.waiting = "*"',
        ),
    ],
)
def test_the_spec_declares_any_other_state(wired, lims, early, final, lines):
    bench, lims.result = wired(), lambda name: early | {"hardness": 0}
    assert problems(bench)
    declare(bench, lines)
    assert problems(bench, 1) == "" and values(bench) == ["", ""]
    lims.result = lambda name: final | {"hardness": 4}
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


def test_the_line_that_a_problem_gives_settles_it(wired, lims):
    bench, lims.result = wired(), lambda name: {"hardness": 4, "operator": "ada", "rig": 2}
    declare(bench, re.search(r"lab\.(result\.extra_fields = \[.*?\])", problems(bench))[1])
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


def test_the_alloys_own_failure_is_recorded_once_the_job_is_done(wired, lims):
    bench, lims.result = wired(), lambda name: {"state": "done", "status": "cracked"}
    assert problems(bench) == "" and values(bench, "status") == ["failed", "failed"]


def with_boron(order, amount):
    amounts = order["composition"]
    changed = {"B": amount, "Ni": amounts["Ni"] + amounts["B"] - amount}
    return {"composition": amounts | changed}


def without(order, element):
    return {"composition": {e: x for e, x in order["composition"].items() if e != element}}


@pytest.mark.parametrize(
    ("echo", "agrees"),
    [
        (lambda order: order, True),
        (lambda order: without(order, "Ni") | {"unit": "wt.%"}, True),
        (lambda order: {"treatment": {"anneal": f"{order['treatment']['anneal']:g} °C"}}, True),
        (lambda order: {"unit": "GPa"}, True),
        (lambda order: with_boron(order, order["composition"]["B"] + 0.005), False),
        (lambda order: with_boron(order, 0), False),
        (lambda order: without(order, "B"), False),
        (lambda order: {"B": 0.09}, False),
        (lambda order: {"formula": "Ni-30Cr"}, False),
        (lambda order: {"treatment": {"anneal": 700}}, False),
        (lambda order: {"treatment": {}}, False),
        (lambda order: {"anneal": 700}, False),
        (lambda order: {"order": {"treatment": {"anneal": 700}}}, False),
        (lambda order: {"unit": "at%"}, False),
        (lambda order: order | {"unit": "atomic percent"}, False),
    ],
)
@pytest.mark.parametrize("beside_the_values", [True, False])
def test_an_echo_must_agree_with_the_order(wired, lims, echo, agrees, beside_the_values):
    def result(name):
        repeated = echo(lims.orders[name])
        return {"data": DONE | repeated} if beside_the_values else {"data": DONE} | repeated

    bench, lims.result = wired(DATA + ANNEAL, space=BORON), result
    assert bool(problems(bench)) != agrees and values(bench) == ["4" if agrees else ""] * 2


def test_an_echo_under_the_bodys_own_name_is_checked(wired, lims):
    bench = wired('submit.body = { sample_id = "{sample_id}", charge.mix = "{composition}" }')
    lims.result = lambda name: DONE | {"charge": lims.orders[A]["charge"]}
    assert '"charge.mix"' in problems(bench) and values(bench) == ["4", ""]


def test_a_measured_composition_can_be_declared_as_no_echo(wired, lims):
    bench, lims.result = wired(), lambda name: DONE | {"composition": {"Al": 1, "Ni": 99}}
    assert problems(bench)
    declare(bench, 'result.extra_fields = "composition"')
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


def test_a_value_in_another_unit_is_converted_or_not_recorded(wired, lims):
    bench = wired(objectives=f'{HARDNESS}unit = "GPa"')
    lims.result = lambda name: DONE | {"unit": "HRC" if name == A else "MPa"}
    assert "is in HRC" in problems(bench) and values(bench) == ["", "0.004"]


def test_a_submission_that_echoes_another_treatment_needs_a_result_with_the_right_one(wired, lims):
    bench, lims.receipt = wired(ANNEAL), lambda order: order | {"treatment": {"anneal": 700}}
    assert "the rest wait" in bench.step().refused[0] and lims.names == [A]
    assert "reply to its submission" in problems(bench) and values(bench) == ["", ""]
    lims.result = lambda name: DONE | lims.orders[name]
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"] and lims.names == [A, B]


def test_a_field_of_a_submissions_reply_can_be_declared_as_no_echo(wired, lims):
    bench, lims.receipt = wired(), lambda order: {"formula": "recipe 17"}
    assert '"formula"' in problems(bench)
    declare(bench, 'result.extra_fields = "formula"')
    assert problems(bench, 1) == "" and values(bench) == ["4", "4"]


@pytest.mark.parametrize(
    ("names", "read"),
    [
        ({"sample_id": f"{A}-R1", "remake_of": A}, "7"),
        ({"sample_id": f"{A}-R1", "repeats": A}, "7"),
        ({"parent": A}, "7"),
        ({"sample_id": A}, ""),
        ({"title": A}, ""),
        ({"sample_id": A, "remade_as": f"{A}-R1"}, ""),
        ({"sample_id": f"{A}-R1", "swapped_with": B}, ""),
    ],
)
def test_a_remakes_reply_may_name_its_parent_but_not_be_its_parents(wired, lims, names, read):
    bench = wired()
    problems(bench)
    bench.campaign.remake(A, reason="to confirm")
    lims.result = lambda name: {"state": "done", "hardness": 7} | names
    assert bool(problems(bench)) != bool(read) and bench.samples()[f"{A}-R1"]["hardness"] == read


@pytest.mark.parametrize(
    ("status", "reply", "rest"),
    [
        (200, {"success": False}, ""),
        (200, {"angenommen": False}, 'submit.success = "angenommen"'),
        (400, {}, ""),
        (422, {}, "submit.idempotent = true"),
    ],
)
def test_a_refused_submission_shows_why_and_goes_out_once_it_is_taken(
    wired, lims, status, reply, rest
):
    def refusal():
        words = f"crucible is required (key s3cret-t0ken, request {time.time()})"
        return Raw(status, reply | {"message": words})

    bench, lims.refusal = wired(rest), refusal
    assert "crucible is required (key ***" in problems(bench, 1) and is_idle(bench)
    assert "samples_sent" not in bench.kinds()
    lims.refusal = None
    assert problems(bench) == "" and values(bench) == ["4", "4"] and lims.names == [A, B]
    assert b"s3cret" not in (bench.folder / "campaign.db").read_bytes()
    assert bench.campaign.verify(strict=True)


def test_a_refused_sample_is_prepared_again_after_an_edit(wired, lims):
    bench, lims.refusal = wired(), lambda: Raw(400)
    bench.step()
    lims.refusal = None
    declare(bench, "timeout = 30")
    assert not bench.step().refused and lims.names == [A, B]
    assert bench.kinds().count("sample_not_started") == 1


def test_a_refused_sample_does_not_hold_up_a_change_of_lab(wired, lims):
    bench, lims.refusal = wired(), lambda: Raw(400)
    bench.step()
    text = (bench.folder / "campaign.toml").read_text()
    bench.put("campaign.toml", text.partition("[lab]")[0])
    assert problems(bench) == "" and len(bench.sheet()) == 2


@pytest.mark.parametrize("mishap", ["crash", "copy"])
def test_an_earlier_refusal_excuses_no_second_submission(wired, lims, monkeypatch, mishap):
    def crashing(self, *given, send=ServiceLab._send):
        send(self, *given)
        raise KeyboardInterrupt

    bench, lims.refusal = wired(), lambda: Raw(400)
    bench.step()
    notes = bench.folder / ".refused"
    copy = shutil.copytree(notes, bench.folder.parent / "tape")
    lims.refusal, lims.result = None, lambda name: Raw(404)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ServiceLab, "_send", crashing)
        bench.step()
    if mishap == "copy":
        notes.rmdir()
        copy.rename(notes)
    assert "whether its submission arrived" in problems(bench) and lims.names == [A, B]


def test_a_submission_that_reports_a_failure_is_neither_confirmed_nor_repeated(wired, lims):
    bench, lims.receipt = wired(), lambda order: {"status": "failed", "message": "arc went out"}
    lims.result = lambda name: Raw(404)
    assert "arc went out" in bench.step().refused[0]
    assert "whether its submission arrived" in problems(bench) and lims.names == [A, B]


def test_a_receipt_in_doubt_is_never_sent_again_and_its_advice_settles_it(wired, lims):
    bench, lims.receipt = wired(size=3), lambda order: Raw(201, {"id": 1, "accepted": False})
    lims.unknown = lims.result = lambda name: []
    declare(bench, re.search(r"lab\.(submit\.extra_fields = \[.*?\])", problems(bench, 3))[1])
    assert lims.names == [A, B]
    assert problems(bench, 1) == "" and lims.names == [A, B, "LF-001-03"]


@pytest.mark.parametrize("release", ["time", "cancel"])
def test_two_doubts_in_a_row_hold_back_the_rest_for_a_while(wired, lims, monkeypatch, release):
    bench, lims.refusal = wired(size=4), lambda: Raw(503, {"detail": "intake closed"})
    found = problems(bench, 3)
    assert found.count("intake closed") == 3 and "rest wait for 1 hour" in found
    assert is_idle(bench) and lims.requests.count("/s") == 2
    lims.refusal = None
    if release == "time":
        monkeypatch.setattr("time.time", lambda now=time.time: now() + 3601)
    else:
        bench.campaign.cancel(A, reason="it never came")
    assert "rest wait" not in problems(bench, 1) and lims.names == ["LF-001-03", "LF-001-04"]


def test_half_a_character_in_a_reply_costs_no_value(wired, lims):
    bench, lims.result = wired(), lambda name: DONE | {"notes": "nice \ud83d"}
    assert problems(bench) == "" and values(bench) == ["4", "4"]


def test_no_fault_that_prefect_is_told_holds_a_value(wired, lims):
    bench, failure = wired(), Raw(500, {"message": "cannot store hardness 4.125"})
    bench.step()
    lims.result = lambda name: failure
    assert not bench.step().faults and "4.125" in problems(bench, 0)
    lims.unknown = lambda name: failure
    (fault,) = bench.step().faults
    assert "answered 500" in fault and "hardness" not in fault
    assert "cannot store hardness" in problems(bench, 0)


def test_a_service_that_is_down_is_not_asked_about_every_sample(wired, lims):
    bench = wired()
    bench.step()
    lims.unknown = lims.result = lambda name: Raw(401, {"detail": f"expired at {time.time()}"})
    lims.requests.clear()
    assert "expired at" in problems(bench, 1) and len(lims.requests) == 2 and is_idle(bench)


def test_a_file_that_differs_at_every_request_is_kept_once(wired, lims):
    bench = wired()
    lims.result = lambda name: Raw(200, f"hardness,clock\nsoft,{time.time()}\n".encode())
    assert '"soft"' in problems(bench) and is_idle(bench)
    assert len(list(bench.folder.glob("returned/*"))) == 2


def test_the_manuals_example_runs_from_the_command_line(make, lims):
    lab, reply = re.findall(
        r"```\w+\n(.*?)```", (DOCS / "how-to/http-lab.md").read_text(), re.DOTALL
    )[:2]
    lab = lab.replace("https://lims.lab/api", lims.url).replace("LIMS_TOKEN", "KEY")
    bench = make("max_batches = 1", lab, objectives=HARDNESS, batch_size=2)
    lims.result = lambda name: json.loads(reply.replace(A, name))
    assert [cli("step", bench.folder).returncode for _ in range(2)] == [0, 0]
    assert values(bench) == ["4.2", "4.2"]
