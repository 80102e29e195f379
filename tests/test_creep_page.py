"""The manual's creep campaign, run as it is printed."""

import pytest
from lab_bench import follow

from alloyloop import Campaign, Refusal

HOT = "Test temperature (°C)"


def test_run_outs_at_two_temperatures_lead_to_a_batch(tmp_path):
    follow("tutorials/creep.md", tmp_path)
    campaign = Campaign.open(tmp_path / "creep")
    status = campaign.status()
    assert (status["pending"], status["problems"]) == (4, [])
    assert status["best"][0]["shown"]["creep_life"] == ">1000"
    for pick in status["awaited"]:
        assert sum(pick["predictions"]["casting"]["chances"].values()) == pytest.approx(1)
        again = campaign.predict(pick["sample_id"])[0]["predictions"]
        # A fitted model's last digits depend on how many alloys it is asked about at once.
        assert again["creep_life"] == pytest.approx(pick["predictions"]["creep_life"], rel=1e-4)

    def life(alloy, **settings):
        return campaign.predict(alloy, settings)[0]["predictions"]["creep_life"]

    # The table was simulated with these true lives, of which the lab saw neither.
    assert life("C12")["low"] < 490 < life("C12")["high"] < 800
    assert 1800 < life("Ni-10Cr-5Al-2Ti-7W")["value"] < 4000
    assert life("C05", **{HOT: 850})["value"] == pytest.approx(237, rel=0.2)
    assert life("C05", **{"test temperature": "1123.15 K"}) == pytest.approx(
        life("C05", **{HOT: 850})
    )
    for settings, cause in [
        ({"Stress (MPa)": 200}, "No result tells"),
        ({HOT: "hot"}, "like 800"),
        ({HOT: 20}, "too far"),
    ]:
        with pytest.raises(Refusal, match=cause):
            life("C05", **settings)
    assert "creep_life against Test temperature" in (tmp_path / "creep/report.html").read_text()
