"""The manual's steel campaign, and the fixed alloy of its page on grades, run as printed."""

import pytest
from lab_bench import DOCS, follow, rows_of

from alloyloop import Campaign
from alloyloop.adapters.spec_file import parse_spec


def test_a_grade_leads_to_two_batches_that_a_heat_treater_would_run(tmp_path):
    follow("tutorials/steel.md", tmp_path)
    campaign = Campaign.open(tmp_path / "steel")
    rows, status = rows_of(campaign.export()), campaign.status()
    assert [row["status"] for row in rows] == ["measured"] * 6 + ["pending"] * 6
    assert (status["problems"], status["implausible"]) == ([], [])
    assert any("implausible" in event["summary"] for event in campaign.history())
    assert rows[1]["yield_strength"] == "1240"
    treatment = ("austenitising_temperature", "quench", "tempering_temperature", "tempering_time")
    assert rows[0]["formula"] == "Fe-0.4C-0.85Mn-0.25Si-0.95Cr-0.2Mo"
    assert [rows[0][name] for name in treatment] == ["850", "oil", "560", "2"]
    for row in rows:
        carbon, silicon, molybdenum = (float(row[f"{name}_wt%"]) for name in ("C", "Si", "Mo"))
        andrews_ac3 = 910 - 203 * carbon**0.5 + 44.7 * silicon + 31.5 * molybdenum
        assert andrews_ac3 < float(row["austenitising_temperature"]) < andrews_ac3 + 110


def test_the_steel_page_has_the_spec_that_init_writes_and_its_predictions(tmp_path):
    Campaign.create(tmp_path, maximize="yield strength (MPa)", like="4140")
    written = parse_spec((tmp_path / "campaign.toml").read_text())
    page = parse_spec((DOCS / "tutorials/steel.md").read_text().split("```toml")[1].split("```")[0])
    assert written.space.model_dump() == page.space.model_dump()
    assert [*written.process] == [one for one in page.process if one.name != "quench"]
    settings = {"austenitising_temperature": 850, "tempering_time": 2}
    answers = Campaign.open(tmp_path).predict("4140", settings)
    cool, _, hot = (one["predictions"]["yield strength (MPa)"]["value"] for one in answers)
    assert (cool, hot) == pytest.approx((1150, 800), rel=0.1)


def test_the_page_on_grades(tmp_path):
    follow("how-to/families-and-grades.md", tmp_path)
    rows = rows_of((tmp_path / "printing/outbox/batch-001.csv").read_text("utf-8-sig"))
    assert [row["formula"] for row in rows] == ["Inconel 718"] * 8
    for power, speed, hatch in ([float(r[n]) for n in ("power", "speed", "hatch")] for r in rows):
        assert 50 <= round(power / (speed * hatch * 0.04), 6) <= 100
