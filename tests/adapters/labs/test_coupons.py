"""Each kind of lab is asked for a melt once, whatever happens to its first coupon."""

import io

import openpyxl
import pytest
from adapters.labs.scripted_service import Raw, serving
from adapters.labs.test_instruments import node, taking  # noqa: F401
from lab_bench import HARDNESS, csv_of, rows_of

from alloyloop.adapters.labs import folder
from alloyloop.domain.record.facts import Proposal, Sample
from alloyloop.domain.record.states import EventKind
from alloyloop.flows.workspace import Workspace

MELTS = """
[melts]
coupons = 6
[[process]]
name = "ageing"
levels = [160, 190]
unit = "°C"
[[process]]
name = "ageing_time"
levels = [1, 4, 16]
unit = "h"
"""
M1, M2 = "LF-001-M1", "LF-001-M2"
ALLOYS = {M1: {"Al": 50.0, "Ni": 50.0}, M2: {"Co": 40.0, "Ni": 60.0}}
FIRST = [(M1, 160, 4), (M1, 160, 1), (M2, 160, 16), (M2, 190, 1)]
A, B, C, D = (f"LF-001-0{n}" for n in range(1, 5))


def plan(bench, batch, coupons, first=1):
    """Records a batch as the planner would, so that no test depends on what it picks."""
    workspace = Workspace(bench.folder)
    workspace.adopt_spec()
    facts = [Proposal(batch, len(coupons), "seed", [0], {}, {})]
    for n, (melt, ageing, hours) in enumerate(coupons, first):
        treatment = {"ageing": float(ageing), "ageing_time": float(hours)}
        name = f"LF-{batch:03}-{n:02}"
        facts.append(Sample(name, batch, ALLOYS[melt], treatment, ["hardness"], melt=melt))
    with workspace.journal(write=True) as journal:
        journal.append(EventKind.BATCH_PROPOSED, "planned", facts)


@pytest.fixture
def planned(make):
    def planned(tail="", top=""):
        bench = make(f"max_batches = 1\n{top}", f"{tail}\n{MELTS}", objectives=HARDNESS)
        plan(bench, 1, FIRST)
        return bench

    return planned


def listing(bench, name):
    return rows_of((bench.folder / "outbox" / f"{name}.csv").read_text("utf-8-sig"))


def weighed(bench):
    names = sorted(path.stem for path in (bench.folder / "outbox").glob("weigh-out-*"))
    return [row["melt_id"] for name in names for row in listing(bench, name)[:-1]]


def statuses(bench):
    return [row["status"] for row in bench.samples().values()]


def test_a_melt_is_weighed_out_once_and_then_cut_from_stock(planned):
    bench = planned()
    bench.step()
    sheet = listing(bench, "batch-001")
    assert [(row["melt_id"], row["Co_g"] != "") for row in sheet] == [
        *[(M1, True), (M1, False), (M2, True), (M2, False)]
    ]
    total = listing(bench, "weigh-out-001")[-1]
    assert sum(float(total[f"{name}_g"]) for name in ("Al", "Co", "Ni")) == pytest.approx(40)
    assert [(r["furnace_run"], r["sample_id"]) for r in listing(bench, "furnace-list-001")] == [
        *[("1", B), ("1", A), ("1", C), ("2", D)]
    ]
    assert [(one["melt_id"], one["new_melt"]) for one in bench.status()["awaited"]][:2] == [
        *[(M1, True), (M1, False)]
    ]
    assert not bench.drop(csv_of([row | {"hardness": 4} for row in sheet[:2]])).refused
    assert [r["melt_id"] for r in rows_of(bench.campaign.export(table="weigh-out"))] == [
        M2,
        "total",
    ]
    plan(bench, 2, [(M2, 190, 4), (M1, 190, 4)])
    bench.step()
    assert weighed(bench) == [M1, M2] and not any(r["Ni_g"] for r in listing(bench, "batch-002"))
    cutting = listing(bench, "cutting-list-002")
    assert [(row["melt_id"], row["cut_from"], row["left_after_cutting"]) for row in cutting] == [
        *[(M1, "stock", "3"), (M2, "melt ordered earlier", "3")]
    ]


def test_a_melt_whose_first_coupon_is_rejected_is_still_weighed_out(planned):
    bench = planned(top="approval = true")
    bench.campaign.approve(reject=[A], replace=False, reason="no")
    bench.step()
    assert weighed(bench) == [M1, M2]


def test_a_sheet_that_a_crash_kept_back_asks_for_no_melt(planned, monkeypatch):
    bench = planned()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder, "write_table", lambda *_: 1 / 0)
        bench.step()
    bench.campaign.cancel([A, C, D], reason="no")
    plan(bench, 1, [(M2, 190, 4)], first=5)
    bench.step()
    assert sorted(weighed(bench)) == [M1, M2]


@pytest.mark.parametrize("name", ["weigh-out-001", "cutting-list-001", "furnace-list-001"])
@pytest.mark.parametrize("ticks", [{}, {"status": "done"}])
def test_a_list_that_comes_back_settles_nothing_and_is_no_problem(planned, name, ticks):
    bench = planned()
    bench.step()
    assert not bench.drop(csv_of([row | ticks for row in listing(bench, name)])).refused
    status = bench.status()
    assert (status["pending"], status["problems"], len(status["passed_over"])) == (4, [], 1)


def test_a_result_on_a_furnace_list_is_neither_read_nor_overlooked(planned):
    bench = planned()
    bench.step()
    rows = [row | {"hardness": 4} for row in listing(bench, "furnace-list-001")]
    assert "Move it to the batch sheet" in bench.drop(csv_of(rows)).refused[0]
    assert bench.status()["pending"] == 4


def test_the_weigh_out_returns_an_analysis_and_a_failed_casting(planned):
    bench = planned()
    bench.step()
    first, second, total = listing(bench, "weigh-out-001")
    first |= {"measured_Al_at%": 49, "measured_Ni_at%": 51, "status": "done"}
    assert not bench.drop(csv_of([first, second | {"status": "failed"}, total])).refused
    assert statuses(bench) == ["pending", "pending", "failed", "failed"]
    assert Workspace(bench.folder).ledger().records[B].measured_composition["Al"] == 49


def test_a_workbook_has_all_the_lists_and_comes_back_whole(planned):
    bench = planned('[sheet]\nformat = "xlsx"')
    bench.step()
    book = openpyxl.load_workbook(bench.folder / "outbox/batch-001.xlsx")
    assert book.sheetnames == ["samples", "weigh-out", "cutting-list", "furnace-list"]
    assert [cell.value for cell in book["samples"][1]][:3] == ["sample_id", "melt_id", "hardness"]
    book["samples"]["C2"] = 4.2
    titles = [cell.value for cell in book["weigh-out"][1]]
    book["weigh-out"].cell(3, titles.index("status") + 1, "failed")
    book.save(content := io.BytesIO())
    report = bench.drop(content.getvalue(), "batch-001.xlsx")
    assert not report.refused and "not learnt" not in report.done[0]
    assert statuses(bench) == ["measured", "pending", "failed", "failed"]


@pytest.fixture
def service(monkeypatch):
    monkeypatch.setattr("alloyloop.adapters.http.PAUSE_SECONDS", 0)
    with serving() as service:
        yield service


def http(service, body=""):
    submit = f'[lab.submit]\npath = "/samples"\n{body}\n'
    result = '[lab.result]\npath = "/samples/{sample_id}"'
    return f'[lab]\nkind = "http"\nurl = "{service.url}"\n{submit}{result}'


def told(orders):
    return [(order["sample_id"], order["melt_id"], order["new_melt"]) for order in orders]


ONCE = [(A, M1, True), (B, M1, False), (C, M2, True), (D, M2, False)]


def test_a_service_casts_for_the_first_coupon_and_may_repeat_the_order(planned, service):
    service.result = lambda name: service.orders[name] | {"state": "done", "hardness": 4}
    bench = planned(http(service))
    bench.finish()
    assert sorted(told(service.orders.values())) == ONCE and statuses(bench) == ["measured"] * 4


@pytest.mark.parametrize("cancelled", [False, True])
def test_a_refused_casting_is_asked_for_again(planned, service, cancelled):
    bench, service.refusal = planned(http(service)), lambda: Raw(422)
    assert bench.step().refused and bench.step().refused
    if cancelled:
        bench.campaign.cancel([A], reason="it is refused")
    service.refusal = None
    bench.finish()
    expected = [(B, M1, True), *ONCE[2:]] if cancelled else ONCE
    assert sorted(told(service.orders.values())) == expected


def test_coupons_wait_while_their_casting_is_in_doubt_and_it_is_not_repeated(planned, service):
    bench, service.refusal = planned(http(service)), lambda: Raw(500)
    bench.step()
    service.refusal = None
    assert not bench.step().refused
    assert told(service.orders.values()) == ONCE[2:]
    assert f"It was to cast {M1}" in bench.status()["problems"][0]
    bench.campaign.cancel([A], reason="the ingot is there, and the coupon is lost")
    bench.step()
    assert told(service.orders.values())[2:] == [(B, M1, False)]


def test_a_body_that_cannot_tell_the_melt_is_refused(planned, service):
    body = 'body = { name = "{sample_id}", alloy = "{formula}", how = "{treatment}" }'
    bench = planned(http(service, body))
    assert '"{melt_id}" and "{new_melt}"' in bench.step().refused[0] and not service.orders


def test_a_result_from_another_melt_is_not_recorded(planned, service):
    service.result = lambda name: {"state": "done", "hardness": 4, "melt_id": M2}
    bench = planned(http(service))
    bench.step(), bench.step()
    assert statuses(bench) == ["pending", "pending", "measured", "measured"]
    assert '"melt_id" that is not the one' in bench.status()["problems"][0]


@pytest.fixture
def wired(planned, node):  # noqa: F811
    names = ("sample_id", "composition", "treatment", "melt_id", "new_melt")
    node.actions = {"make_sample": taking(*names)}
    return planned(f'[lab]\nkind = "madsci"\nurl = "{node.url}"'), node


def test_a_node_that_was_not_ready_is_asked_for_the_same_casting(wired):
    bench, robot = wired
    robot.ending = "not_ready"
    bench.step()
    robot.ending = "succeeded"
    bench.finish()
    assert told(robot.made) == [ONCE[0], ONCE[2], ONCE[1], ONCE[3]]


def test_no_further_coupon_of_a_failed_casting_goes_to_a_node(wired):
    bench, robot = wired
    robot.result = {"status": "failed"}
    bench.finish()
    assert told(robot.made) == [ONCE[0], ONCE[2]] and statuses(bench) == ["failed"] * 4


def test_nothing_goes_to_a_node_that_is_not_told_the_melt(wired):
    bench, robot = wired
    robot.actions = {"make_sample": taking("sample_id", "composition", "treatment")}
    assert 'no argument "melt_id"' in bench.step().refused[0]
    names = 'sample_id = "sample_id", composition = "composition", treatment = "treatment"'
    bench.edit("[melts]", f"arguments = {{ {names} }}\n[melts]")
    assert "would cast a melt for each coupon" in bench.step().refused[0] and not robot.made


def test_a_plug_in_must_say_that_it_cuts_coupons(planned, monkeypatch, service):
    monkeypatch.delattr("alloyloop.adapters.labs.service.ServiceLab.cuts_coupons")
    assert "cuts_coupons = True" in planned(http(service)).step().refused[0]
    assert not service.orders


def test_a_test_order_names_the_melt(planned):
    creep = '[[tests]]\nname = "creep"\nmeasures = ["life"]\nper_batch = 1'
    bench = planned(f'[[objectives]]\nname = "life"\ngoal = "maximize"\n{creep}')
    bench.step()
    bench.load(f"sample_id,hardness\n{C},4\n")
    bench.campaign.order("creep", C, reason="a hunch")
    bench.step()
    assert [(row["sample_id"], row["melt_id"]) for row in listing(bench, "creep-001")] == [(C, M2)]
