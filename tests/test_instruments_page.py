"""The manual's batch that is settled from instruments' own files, run as printed."""

import pytest
from lab_bench import follow, rows_of

from alloyloop import Campaign


def test_raw_hardness_eds_and_tensile_files_settle_a_batch(tmp_path):
    follow("tutorials/instruments.md", tmp_path)
    campaign = Campaign.open(tmp_path / "bars")
    first, second, *later = rows_of(campaign.export())
    assert [row["status"] for row in (first, second, *later)] == ["measured"] * 2 + ["pending"] * 2
    columns = ("hardness", "measured_Ni_wt%", "yield_strength")
    assert [float(first[name]) for name in columns] == pytest.approx([235, 9, 520], rel=1e-4)
    # The second curve was drawn with a proof strength of 700 MPa.
    assert [float(second[name]) for name in columns] == pytest.approx([301, 14.9, 700], rel=0.005)
    found = campaign.explain("BAR-001-02")
    (method,) = (m["method"] for m in found["measurements"] if m["property"] == "yield_strength")
    assert "from the curve" in method and len(found["attachments"]) == 3
    page = (tmp_path / "bars/report.html").read_text()
    assert "It broke near the grip." in page and "tensile curves" in page
    status = campaign.status()
    assert status["problems"] == status["passed_over"] == []
