"""What a new lab meets: the advice can be followed, and nothing that matters is hidden."""

import shlex

import pytest
from lab_bench import HARDNESS, cli, rows_of

from alloyloop import Campaign, Refusal


def test_an_index_is_computed_and_every_first_melt_keeps_its_limit(tmp_path):
    limits = ["PREN >= 25", "yield_strength >= 250 MPa"]
    campaign = Campaign.create(tmp_path, like="316L", maximize="elongation", limit=limits)
    batch = campaign.ask().iloc[1:]  # The first is 316L itself.
    nitrogen = batch.get("N_wt%", 0)
    assert (batch["Cr_wt%"] + 3.3 * batch["Mo_wt%"] + 16 * nitrogen >= 25 - 1e-6).all()
    spec = (tmp_path / "campaign.toml").read_text("utf-8")
    assert spec.count("\ncomputed =") == 1 and '\ncomputed = "PREN"' in spec


def test_a_misspelt_header_is_flagged_until_its_result_is_in(bench):
    bench.put("inbox/a.csv", "sample_id,hardness,densty,operator\nLF-001-01,4,8,Ann\n")
    bench.step()
    (flag,) = bench.campaign.status()["flags"]
    assert '"densty" was not read, and density is still awaited' in flag
    bench.put("inbox/a.csv", "sample_id,hardness,density,operator\nLF-001-01,4,8,Ann\n")
    bench.step()
    assert bench.campaign.status()["flags"] == []


def test_the_command_for_a_revised_sheet_can_be_pasted(bench):
    bench.campaign.tell({"sample_id": "LF-001-01", "hardness": 4})
    bench.put("inbox/new results.csv", "sample_id,hardness\nLF-001-01,5\n")
    (refusal,) = bench.campaign.step().refusals
    assert bench.campaign.status()["next"].startswith("fix what was refused")
    command = next(r.command for r in refusal.remedies if r.command and r.command.name == "import")
    assert cli(*shlex.split(str(command))[1:]).returncode == 0
    assert bench.samples()["LF-001-01"]["hardness"] == "5"
    assert not bench.campaign.status()["next"].startswith("fix what was refused")
    with pytest.raises(Refusal, match=r"call tell\(\) again with supersede=True"):
        bench.campaign.tell({"sample_id": "LF-001-01", "hardness": 6})


def test_a_correction_that_settles_a_conflict_leaves_only_a_step_to_run(bench):
    bench.campaign.tell({"sample_id": "LF-001-01", "hardness": 4})
    bench.put("inbox/a.csv", "sample_id,hardness\nLF-001-01,5\n")
    bench.campaign.step()
    bench.campaign.correct("LF-001-01", {"hardness": 5}, reason="the file is right")
    assert "try the refused files again" in bench.campaign.status()["next"]
    assert not bench.campaign.step().refused


def test_predictions_are_shown_with_their_units(tmp_path):
    Campaign.create(tmp_path, like="4140", maximize="hardness", limit="yield_strength >= 9 MPa")
    assert "(MPa)" in cli("predict", tmp_path, "4140").stdout


def test_a_pool_is_read_back_as_it_was_written_whatever_the_unit_of_results(make):
    bench = make(tail='[columns]\nunit = "atomic fraction"', objectives=HARDNESS)
    bench.campaign.downselect(3, bench.folder / "pool.csv")
    rows = rows_of((bench.folder / "pool.csv").read_text("utf-8-sig"))
    assert all(header.endswith("_at%") for header in rows[0])


def test_an_alloy_outside_the_fixed_ones_is_never_the_best(tmp_path):
    (tmp_path / "campaign.toml").write_text(
        'name = "fixed"\n[space]\nalloy = ["Co50Ni50", "Co25Ni75"]\n'
        '[[objectives]]\nname = "merit"\ngoal = "maximize"\n'
    )
    campaign = Campaign.open(tmp_path)
    campaign.tell([{"formula": "Co50Ni50", "merit": 1}, {"formula": "Co80Ni20", "merit": 2}])
    assert [best["values"] for best in campaign.status()["best"]] == [{"merit": 1}]
