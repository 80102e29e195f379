"""Melts in the record: what coupons share, which coupon a row is about, and what people decide."""

import pytest
from lab_bench import HARDNESS, csv_of, rows_of, spec

from alloyloop import Refusal

PROCESS = """
[[process]]
name = "hours"
levels = [1, 2, 4, 8, 16]
[[process]]
name = "mould"
levels = ["chill", "sand"]
"""
MELTS = f"{PROCESS}of_melt = true\n[melts]\ncoupons = 5\n"
MELT, FIRST, SECOND, THIRD = "LF-001-M1", "LF-001-01", "LF-001-02", "LF-001-03"
ANALYSIS = "id,measured_Al,measured_Co,measured_Ni\n{},{},20,{}\n"
HEATS = "Heat no,Al,Co,Ni,hours,hardness\nH1,5,5,90,1,3\nH1,5,5,90,2,4\nH2,5,5,90,1,5\n"


@pytest.fixture
def empty(make):
    return make(tail=MELTS, objectives=HARDNESS, batch_size=3)


def order_a_melt(bench):
    bench.campaign.add("Al10Co20Ni70", {"hours": 1, "mould": "sand"}, reason="a hunch")
    bench.campaign.add(MELT, {"hours": 2}, reason="its ageing curve")
    bench.campaign.add(FIRST, {"hours": 4}, reason="its ageing curve")
    bench.step()
    return bench


@pytest.fixture
def cast(empty):
    """One melt is out, with coupons that are aged for 1, 2 and 4 hours."""
    return order_a_melt(empty)


def column(bench, name):
    return [row[name] for row in bench.samples().values()]


def left(bench):
    return {melt["melt_id"]: melt["left"] for melt in bench.campaign.melts()}


def test_added_coupons_share_the_melt_and_its_settings(cast):
    assert column(cast, "melt_id") == [MELT] * 3 and column(cast, "mould") == ["sand"] * 3
    assert left(cast) == {MELT: 2} and cast.campaign.explain(THIRD)["melt_id"] == MELT
    for settings, words in (({"hours": 8, "mould": "chill"}, "of_melt"), ({"hours": 2}, SECOND)):
        with pytest.raises(Refusal, match=words):
            cast.campaign.add(MELT, settings, reason="more")
    for hours in (8, 16):
        cast.campaign.add(MELT, {"hours": hours}, reason="more")
    with pytest.raises(Refusal, match="has given its 5 coupons"):
        cast.campaign.add(MELT, {"hours": 32}, reason="more")


@pytest.mark.parametrize("name", [SECOND, MELT])
def test_an_analysis_holds_for_the_whole_melt_and_so_does_its_correction(cast, name):
    cast.load(ANALYSIS.format(name, 11, 69))
    assert column(cast, "measured_Al") == ["11"] * 3
    assert "no new value" in cast.load(ANALYSIS.format(name, 11, 69))
    amounts = {"measured_Al": 12, "measured_Co": 20, "measured_Ni": 68}
    cast.campaign.correct(THIRD, amounts, reason="recalibrated")
    cast.load(ANALYSIS.format(name, 11, 69))
    assert column(cast, "measured_Al") == ["12"] * 3
    cast.campaign.correct(MELT, withdraw="composition", reason="another ingot")
    assert "measured_Al" not in cast.samples()[FIRST]


@pytest.mark.parametrize("name", [SECOND, MELT])
def test_a_failed_casting_settles_every_coupon_until_it_is_taken_back(cast, name):
    assert f"casting of {MELT} counts as failed" in cast.load(f"id,status\n{name},failed\n")
    assert column(cast, "status") == ["failed"] * 3 and left(cast) == {MELT: 0}
    with pytest.raises(Refusal, match="failed"):
        cast.campaign.add(MELT, {"hours": 8}, reason="more")
    cast.campaign.correct(MELT, withdraw="status", reason="another ingot")
    assert column(cast, "status") == ["pending"] * 3


def test_a_failed_casting_is_one_piece_of_evidence(cast):
    cast.load(f"id,status\n{FIRST},failed\n{SECOND},failed\n{THIRD},failed\n")
    remake = cast.campaign.remake(FIRST, reason="cracked").sample_id
    assert cast.campaign.explain(remake)["known"] == [FIRST]
    cast.campaign.remake(SECOND, reason="cracked")
    assert left(cast) == {MELT: 0, f"{remake}-M": 3}


def test_a_coupon_that_cracks_from_a_sound_melt_fails_alone_and_is_cut_again(cast):
    cast.load(f"id,hardness,status\n{FIRST},4,\n{SECOND},,failed\n")
    assert column(cast, "status") == ["measured", "failed", "pending"]
    assert f"another coupon of {MELT}" in cast.campaign.remake(SECOND, reason="quench crack")


def test_the_melt_and_the_treatment_find_the_coupon_or_make_a_new_one(cast):
    results = f"melt_id,hours,hardness\n{MELT},2,4.5\n{MELT},3,4.7\n"
    cast.load(results)
    samples = cast.samples()
    assert samples[SECOND]["hardness"] == "4.5" and left(cast) == {MELT: 1}
    assert [samples["LF-000-00001"][key] for key in ("melt_id", "mould")] == [MELT, "sand"]
    remake = cast.campaign.remake(SECOND, reason="to be sure", new_melt=False).sample_id
    assert "no new value" in cast.load(results)
    cast.load(f"melt_id,hours,hardness\n{MELT},2,4.4\n")
    assert cast.samples()[remake]["hardness"] == "4.4"


def test_a_coupon_that_was_treated_otherwise_stays_awaited_and_is_pointed_out(cast):
    results = f"id,hours,hardness\n{FIRST},1.5,4\n"
    assert f"{FIRST} is still awaited" in cast.load(results)
    assert "no new value" in cast.load(results)
    assert cast.samples()[FIRST]["hardness"] == ""
    assert any("under its id had hours = 1.5" in flag for flag in cast.status()["flags"])
    cast.campaign.cancel(FIRST, reason="left in the furnace")
    assert not any("under its id" in flag for flag in cast.status()["flags"])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"id,hardness\n{MELT},4", "belongs to one of its coupons"),
        (f"id,mould,hardness\n{FIRST},chill,4", "mould = sand"),
        (f"id,melt_id,hardness\n{FIRST},LF-001-M2,4", f"is of the melt {MELT}"),
        (f"heat,Al,Co,Ni\n{MELT},11,20,69", "columns such as measured_Ni"),
        ("melt_id,hours,hardness\nLF-001-M7,1,4", "not a melt of this campaign"),
        ("heat,Al,Co,Ni,hours,hardness\nH,5,5,90,1,3\nH,6,5,89,2,4", "one composition"),
        ("heat,Al,Co,Ni,hours,hardness\nH,5,5,90,1,3\nMean,5,5,90,1,3", "looks like a summary"),
    ],
)
def test_a_row_that_contradicts_its_melt_is_refused(cast, text, words):
    with pytest.raises(Refusal, match=words):
        cast.load(f"{text}\n")
    assert left(cast) == {MELT: 2} and column(cast, "hardness") == [""] * 3


@pytest.mark.parametrize(("header", "cells"), [("melt_id", MELT), ("Al,Co,Ni", "10,20,70")])
def test_an_untreated_piece_is_not_taken_for_an_ordered_coupon(make, header, cells):
    oven = '[[process]]\nname = "oven"\nlevels = [400]\n'
    bench = order_a_melt(make(tail=oven + MELTS, objectives=HARDNESS, batch_size=3))
    with pytest.raises(Refusal, match=f"oven is blank. If this is {FIRST}, write 400"):
        bench.load(f"{header},oven,hours,hardness\n{cells},,1,2\n")
    bench.load(f"{header},oven,hours,mould,hardness\n{cells},,0,,2\n{cells},400,1,,4\n")
    assert column(bench, "hardness") == ["2", "4", "", ""]


@pytest.mark.parametrize(("al", "flagged"), [(11, False), (13, False), (15.5, True), (30, False)])
def test_an_analysis_that_fits_another_melt_of_the_batch_is_pointed_out(cast, al, flagged):
    cast.campaign.add("Al16Co20Ni64", {"hours": 1, "mould": "sand"}, reason="a hunch")
    words = f"The analysis of {SECOND} fits LF-001-M2, and not {MELT}"
    assert (words in cast.load(ANALYSIS.format(SECOND, al, 80 - al))) == flagged
    assert any(words in flag for flag in cast.status()["flags"]) == flagged


def test_a_coupon_that_was_also_measured_as_ordered_is_not_said_to_be_treated_otherwise(make):
    bench = order_a_melt(make(tail=MELTS, batch_size=3))
    said = bench.load(f"id,hours,hardness\n{THIRD},0.5,3\n{THIRD},4,5\n")
    assert "still awaited" not in said and column(bench, "hardness") == ["3", "", "", "5"]


def test_the_labs_heat_number_names_an_ordered_melt(cast):
    cast.load(f"id,heat,hardness\n{FIRST},V77,4\n")
    cast.load("heat,hours,hardness\nv77,4,5\n")
    assert column(cast, "hardness") == ["4", "", "5"]


@pytest.mark.parametrize(
    "text",
    [
        f"sample_id,melt_id,Heat no,hardness\n{FIRST},{MELT},V77,4\n",
        f"Heat no,melt_id,hours,hardness\nV77,{MELT},1,4\n",
    ],
)
def test_a_heat_number_beside_our_melt_id_names_the_melt_on_the_cutting_list(cast, text):
    cast.load(text)
    assert "no new value" in cast.load(text) and "no new value" in cast.load(cast.campaign.export())
    cast.load("heat,hours,hardness\nv77,4,5\n")
    assert column(cast, "hardness") == ["4", "", "5"]
    assert [row["heat"] for row in rows_of(cast.campaign.export(table="cutting-list"))] == ["V77"]
    with pytest.raises(Refusal, match="of the melt V77, and this row says V78"):
        cast.load(text.replace("V77", "V78"))


def test_a_heat_name_holds_for_the_rows_below_it_that_have_its_composition(empty):
    rows = ["H1,5,5,90,1,3", ",5,5,90,2,4", "H2,5,5,90,1,5", ",5,5,90,2,6", ",6,5,89,2,7"]
    text = "\n".join(["Heat no,Al,Co,Ni,hours,hardness", *rows, ""])
    assert f"alloyloop melts {empty.folder} --in-stock H1" in empty.load(text)
    assert column(empty, "melt_id") == ["H1", "H1", "H2", "H2", "LF-000-M1"]
    assert column(empty, "hardness") == ["3", "4", "5", "6", "7"]
    assert "no new value" in empty.load(text)
    assert "--in-stock" not in empty.load("heat,hours,hardness\nH1,4,5\n")


def test_a_failed_melt_is_cast_again_once_with_all_its_coupons(cast):
    assert f"alloyloop remake {cast.folder} {MELT} --reason" in cast.load(
        f"id,status\n{MELT},failed\n"
    )
    cast.campaign.remake(SECOND, reason="this one first")
    cast.campaign.remake(MELT, reason="the crucible cracked")
    assert column(cast, "melt_id")[1::2] == [f"{SECOND}-R1-M"] * 3
    assert column(cast, "hours")[1::2] == ["1", "2", "4"]
    with pytest.raises(Refusal, match="has been remade"):
        cast.campaign.remake(MELT, reason="twice")
    cast.step()
    weighed = rows_of(cast.campaign.export(table="weigh-out"))
    assert [row["melt_id"] for row in weighed] == [f"{SECOND}-R1-M", "total"]
    assert cast.campaign.verify()


def test_only_a_melt_without_results_is_remade_whole(cast):
    cast.campaign.remake(MELT, reason="the ingot was mislaid")
    assert column(cast, "status") == ["cancelled", "pending"] * 3
    assert left(cast) == {f"{FIRST}-R1-M": 2}
    cast.step()
    cast.load(f"id,hardness\n{FIRST}-R1,4\n")
    with pytest.raises(Refusal, match="Name one of its samples"):
        cast.campaign.remake(f"{FIRST}-R1-M", reason="to be sure")


def test_a_melt_is_not_shown_as_used_up_while_its_coupons_are_awaited(cast):
    cast.edit("coupons = 5", "coupons = 3")
    cast.step()
    assert [(m["state"], m["left"]) for m in cast.campaign.melts()] == [("ordered", 0)]
    cast.load(f"id,hardness\n{FIRST},4\n{SECOND},5\n{THIRD},6\n")
    assert cast.campaign.melts()[0]["state"] == "used up"
    with pytest.raises(Refusal, match="has given its 3 coupons"):
        cast.campaign.add(MELT, reason="before any treatment is asked for")


def test_a_weigh_out_names_the_heat_and_cannot_change_the_melt_unnoticed(cast):
    weigh_out = rows_of(cast.campaign.export(table="weigh-out"))[0] | {"status": "Cast"}
    with pytest.raises(Refusal, match="mould = sand, and this row says chill"):
        cast.load(csv_of([weigh_out | {"mould": "chill"}]))
    cast.load(csv_of([weigh_out | {"Heat no": "V77"}]))
    assert cast.campaign.melts()[0]["lab_id"] == "V77" and column(cast, "status") == ["pending"] * 3


def test_imported_rows_are_one_melt_by_heat_name_or_else_by_composition(empty):
    empty.load(HEATS)
    empty.load("id,Al,Co,Ni,hours,hardness\nA,10,5,85,1,3\nA,10,5,85,2,4\n")
    empty.load("Al,Co,Ni,hours,mould,hardness\n10,5,85,4,sand,5\n10,5,85,4,chill,6\n")
    assert column(empty, "melt_id") == ["H1", "H1", "H2", *["LF-000-M1"] * 3, "LF-000-M2"]
    assert column(empty, "mould") == ["", "", "", "sand", "sand", "sand", "chill"]
    assert "no new value" in empty.load(HEATS) and not any(left(empty).values())
    empty.campaign.mark_in_stock("H1")
    empty.campaign.add("H2", {"hours": 8}, reason="it is on the shelf")
    assert left(empty) == {"H1": 3, "H2": 3, "LF-000-M1": 0, "LF-000-M2": 0}


def test_an_export_imports_whole(cast, make):
    cast.load(HEATS)
    cast.load(ANALYSIS.format(FIRST, 11, 69) + f"{SECOND},12,20,68\n")
    cast.load(f"id,hardness\n{FIRST},4\n{SECOND},5\n{THIRD},6\n")
    assert column(cast, "measured_Al")[3:] == ["11.5"] * 3
    assert "no new value" in cast.load(cast.campaign.export())
    other = make(tail=MELTS, objectives=HARDNESS, name="other")
    other.load(cast.campaign.export())
    for name in ("melt_id", "hours", "mould", "hardness", "measured_Al"):
        assert column(other, name) == column(cast, name)


def test_coupons_of_one_melt_count_as_one_melt_in_the_ranking(empty):
    rows = [("a", "H1", 5.0), ("b", "H1", 5.1), ("c", "H1", 5.2), ("d", "H2", 4.5)]
    lines = "".join(f"{name},{heat},5,5,90,1,sand,{value}\n" for name, heat, value in rows)
    empty.load(f"id,heat,Al,Co,Ni,hours,mould,hardness\n{lines}")
    (best,) = empty.status()["best"]
    assert best["values"]["hardness"] == pytest.approx((5.1 + 4.5) / 2)
    assert "4 coupons from 2 melts" in best["remark"]


def test_a_remake_says_which_scatter_it_tests_and_offers_the_other(cast):
    cast.load(f"id,hardness\n{FIRST},4\n")
    said = cast.campaign.remake(FIRST, reason="to be sure")
    assert "new melt" in said and "between melts" in said and "--coupon" in said
    assert "another coupon" in cast.campaign.remake(FIRST, reason="to be sure", new_melt=False)
    assert left(cast) == {MELT: 1, f"{FIRST}-R1-M": 4}


def test_a_used_up_melt_gives_no_more_until_that_is_taken_back(cast):
    unsent = cast.campaign.add(MELT, {"hours": 8}, reason="more").sample_id
    assert unsent in cast.campaign.mark_used_up(MELT)
    assert cast.samples()[unsent]["status"] == "cancelled" and left(cast) == {MELT: 0}
    with pytest.raises(Refusal, match="used up"):
        cast.campaign.remake(FIRST, reason="again", new_melt=False)
    cast.campaign.mark_in_stock(MELT)
    assert left(cast) == {MELT: 2} and cast.campaign.verify()
    assert cast.campaign.history(sample=MELT)[-1]["kind"] == "stock_changed"


def test_only_a_coupon_that_went_out_takes_a_piece_when_it_is_cancelled(cast):
    cast.load(f"id,hardness\n{FIRST},4\n")
    cast.campaign.add(MELT, {"hours": 8}, reason="more")
    cast.campaign.cancel(MELT, reason="the furnace is down")
    assert column(cast, "status") == ["measured", *["cancelled"] * 3] and left(cast) == {MELT: 2}


def test_a_melt_can_be_rejected_whole_and_its_id_is_not_used_again(make):
    bench = order_a_melt(make("approval = true", MELTS, objectives=HARDNESS, batch_size=3))
    with pytest.raises(Refusal, match="has not been approved"):
        bench.load(f"melt_id,hours,hardness\n{MELT},1,4\n")
    bench.campaign.approve(reject=MELT, reason="no cobalt")
    assert column(bench, "status") == ["cancelled"] * 3 and left(bench) == {}
    assert "LF-001-M2" in bench.campaign.add("Al5Ni95", {"hours": 1, "mould": "sand"}, reason="x")


def test_a_sample_from_before_melts_were_declared_can_be_cut(make):
    bench = make(tail=PROCESS, objectives=HARDNESS)
    bench.load(HEATS.replace("H2,5,5,90", "H2,6,5,89"))
    assert "melt_id" not in rows_of(bench.campaign.export())[0]
    with pytest.raises(Refusal, match=r"add a \[melts\]"):
        bench.campaign.add("LF-000-00001", {"hours": 8}, reason="more")
    bench.edit(PROCESS, MELTS)
    assert "no new value" in bench.load(HEATS.replace("H2,5,5,90", "H2,6,5,89"))
    assert column(bench, "melt_id") == column(bench, "sample_id")
    assert "no new value" in bench.load(bench.campaign.export())
    bench.campaign.add("LF-000-00001", {"hours": 8}, reason="more")
    assert left(bench) == {"LF-000-00001": 3}


def test_coupons_are_planned_from_an_earlier_sample_that_is_said_to_be_in_stock(make):
    bench = make(tail=PROCESS, objectives=HARDNESS)
    bench.load("Al,Co,Ni,hours,mould,hardness\n5,5,90,1,sand,3\n10,5,85,1,sand,4\n")
    bench.edit(PROCESS, MELTS.replace("coupons = 5", "coupons = 2\nper_batch = 1"))
    bench.campaign.mark_in_stock("LF-000-00002")
    assert left(bench) == {"LF-000-00002": 1}
    bench.step()
    assert sorted(row["melt_id"] for row in bench.sheet()) == ["LF-000-00002", MELT, MELT]


def test_finished_coupons_keep_their_melt_when_melts_are_turned_off(cast):
    cast.load(f"id,hardness\n{FIRST},4\n{SECOND},5\n{THIRD},6\n")
    cast.load(ANALYSIS.format(MELT, 11, 69))
    cast.edit(MELTS, PROCESS)
    assert "no new value" in cast.load(cast.campaign.export()) and not cast.status()["problems"]
    assert column(cast, "melt_id") == [MELT] * 3 and column(cast, "measured_Al") == ["11"] * 3


def test_edits_that_contradict_the_melts_are_refused(cast):
    cast.edit(MELTS, PROCESS)
    assert "cannot be removed" in cast.status()["problems"][0]
    swapped = PROCESS.replace("16]", "16]\nof_melt = true")
    cast.edit(PROCESS, f"{swapped}[melts]")
    assert "differ in it" in cast.status()["problems"][0]


@pytest.mark.parametrize(
    ("tail", "words"),
    [
        (f"{PROCESS}of_melt = true", r"needs a \[melts\]"),
        ("[melts]", "nothing differs"),
        (f"{PROCESS}of_melt = true\nonly_if = {{ hours = 1 }}\n[melts]", "only_if cannot name"),
        ('[columns]\nmelt = "Charge"', r"needs a \[melts\]"),
    ],
)
def test_a_spec_that_makes_no_sense_for_melts_is_refused(tail, words):
    with pytest.raises(Refusal, match=words):
        spec(tail=tail)
