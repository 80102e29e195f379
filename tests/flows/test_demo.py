import pytest

from alloyloop import Campaign, Refusal


def test_the_demo_finds_an_aged_alloy_that_beats_6061(tmp_path):
    campaign = Campaign.demo(tmp_path / "demo")
    while not campaign.step().finished:
        pass
    coupons, status = campaign.table(), campaign.status()
    assert status["unit"] == "wt%" and coupons["melt_id"].nunique() <= len(coupons) / 4
    incumbent = coupons.query(
        "`Mg_wt%` == 1 and `Si_wt%` == 0.6 and ageing_temperature == 175 and ageing_time == 8"
    ).iloc[0]
    # The handbook's AA6061-T6 yields at about 275 MPa, with about 12% elongation.
    assert incumbent["yield_strength"] == pytest.approx(275, rel=0.1)
    assert incumbent["elongation"] == pytest.approx(12, rel=0.15)
    as_ductile = coupons[coupons["elongation"] >= incumbent["elongation"]]
    assert as_ductile["yield_strength"].max() > 1.1 * incumbent["yield_strength"]
    assert " h ageing_time" in campaign.insights()["answers"]["effects"]


def test_a_demo_goes_on_in_its_folder_and_overwrites_no_other_campaign(tmp_path):
    Campaign.demo(tmp_path)
    Campaign.demo(tmp_path)
    with pytest.raises(Refusal, match="already exists"):
        Campaign.demo(tmp_path, "high-entropy")
    with pytest.raises(Refusal, match='Did you mean "aluminium"'):
        Campaign.demo(tmp_path, "aluminum")


def test_the_ageing_model_refuses_a_unit_that_it_does_not_have(tmp_path):
    campaign, spec = Campaign.demo(tmp_path), tmp_path / "campaign.toml"
    spec.write_text(spec.read_text("utf-8").replace('"MPa"', '"ksi"'), "utf-8")
    with pytest.raises(Refusal, match="yield_strength in MPa"):
        campaign.step()
