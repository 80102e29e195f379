"""The manual's recycled aluminium campaign, run as printed."""

from lab_bench import follow, rows_of

from alloyloop import Campaign


def test_scrap_analyses_lead_to_a_data_sheet_and_its_confirmation_heats(tmp_path):
    follow("tutorials/recycling.md", tmp_path)
    campaign = Campaign.open(tmp_path / "remelt")
    sheets = sorted((tmp_path / "remelt/outbox").glob("batch-*.csv"))
    rows = [row for path in sheets for row in rows_of(path.read_text("utf-8-sig"))]
    rows = {row["sample_id"]: row for row in rows if row["sample_id"] != "total"}
    found = campaign.qualify()
    assert len(rows) == 6 + len(found["confirmations"]) >= 8
    assert all(float(row["primary_g"]) + float(row["shred_g"]) > 0 for row in rows.values())
    assert found["supported"] and found["pass_rate"] >= 0.95
    assert all(low <= found["aim"][name] <= high for name, (low, high) in found["window"].items())
    assert found["properties"]["cost"]["incumbent"].startswith("−")
    assert found["properties"]["co2"]["value"] <= 6
    page = (tmp_path / "remelt/data-sheet.html").read_text()
    assert "against AA6061" in page and f"<td>{found['window']['Mg'][0]:g}</td>" in page
    kg = found["charge"]
    zinc = (0.04 * kg["profiles"] + 0.3 * 0.95 * kg["shred"]) / 100
    assert abs(found["tramp_elements"]["Zn"] - zinc) < 1e-4 and "<td>shred</td>" in page
    assert float(rows["REM-001-01"]["profiles_g"]) > 0
    assert campaign.status()["problems"] == []
