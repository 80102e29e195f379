"""The manual's ageing campaign, run as printed."""

from collections import defaultdict

from lab_bench import DOCS, follow, rows_of

from alloyloop import Campaign

FIRST, SECOND = "AGE-001-M1", "AGE-001-M2"


def test_an_ageing_campaign_goes_from_the_weigh_out_to_its_second_batch(tmp_path):
    follow("tutorials/ageing.md", tmp_path)
    campaign, page = Campaign.open(tmp_path / "ageing"), (DOCS / "tutorials/ageing.md").read_text()

    def listed(name):
        return rows_of((tmp_path / f"ageing/outbox/{name}.csv").read_text("utf-8-sig"))

    *weighed, _total = listed("weigh-out-001")
    assert len(weighed) == 2
    assert all(f"| {' | '.join(list(row.values())[:6])} |" in page for row in weighed)
    cut = [(row["melt_id"], row["left_after_cutting"]) for row in listed("cutting-list-001")]
    assert cut == [(FIRST, "8")] * 4 + [(SECOND, "8")] * 4
    runs = defaultdict(list)
    for row in listed("furnace-list-001"):
        runs[row["furnace_run"], row["temperature"]].append(float(row["withdraw_after"][:-2]))
    assert len(runs) == 3 and runs["1", "540 °C"] == [1] * 8
    assert all(hours == sorted(hours) for hours in runs.values())

    samples = {row["sample_id"]: row for row in rows_of(campaign.export())}
    assert {r["measured_Mg_wt%"] for r in samples.values() if r["melt_id"] == FIRST} == {"0.95"}
    assert [samples["AGE-000-00001"][key] for key in ("melt_id", "hardness")] == [FIRST, "113"]
    second = listed("cutting-list-002")
    new = {row["melt_id"] for row in second if row["cut_from"] == "new melt"}
    assert len(second) == 8 and 0 < len(new) <= 2
    assert {row["melt_id"] for row in second} - new <= {FIRST}
    assert {row["melt_id"] for row in listed("weigh-out-002")} - {"total"} == new
    assert [row["melt_id"] for row in samples.values() if row["ageing_time"] == "48"] == [FIRST]
    assert samples["AGE-001-02-R1"]["melt_id"] not in (FIRST, SECOND, *new)
    assert campaign.status()["problems"] == []
