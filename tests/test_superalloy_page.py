"""The manual's superalloy campaign, run as it is printed."""

import openpyxl
import pytest

from alloyloop import Campaign


def test_a_labs_table_leads_to_a_weigh_out(tmp_path, followed):
    followed("tutorials/superalloy.md")
    campaign = Campaign.open(tmp_path / "superalloy")
    assert campaign.explain("H01")["alloy"] == "Ni-14Cr-9Co-3Al-4.5Ti-2Ta-0.01B, ageing 850"
    status = campaign.status()
    assert [status[key] for key in ("measured", "pending", "flags", "problems")] == [8, 4, [], []]
    book = openpyxl.load_workbook(tmp_path / "superalloy/outbox/batch-001.xlsx")
    samples, weigh_out = (
        [dict(zip(header, row, strict=True)) for row in rows]
        for header, *rows in (book[title].values for title in ("samples", "weigh-out"))
    )
    assert [*samples[0]][:4] == ["sample_id", "yield_strength (MPa)", "status", "notes"]
    assert len({row["ageing"] for row in samples}) == 1
    for row, grams in zip(samples, weigh_out[:-1], strict=True):
        assert row["Al_wt%"] + row["Ti_wt%"] <= 8 and "B_g" not in grams
        assert grams["Cr_g"] == row["Cr_wt%"]
        assert 0.15 * grams["NiB_g"] == pytest.approx(row["B_wt%"], abs=1e-4)
        assert grams["Ni_g"] + 0.85 * grams["NiB_g"] == pytest.approx(row["Ni_wt%"], abs=1e-4)
