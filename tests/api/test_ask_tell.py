import shutil
import sys

import numpy as np
import pandas as pd
import pytest
from lab_bench import rows_of

from alloyloop import Refusal


def test_ask_gives_the_sheet_and_its_blanks_take_numbers_and_labels(bench):
    batch, sheet = bench.campaign.ask(), bench.sheet()
    assert list(batch) == list(sheet[0])
    assert batch["Al_g"].tolist() == [float(row["Al_g"]) for row in sheet]
    batch.loc[0, ["hardness", "density", "phase"]] = [0.1 + 0.2, 8, "FCC"]
    batch.loc[1, "status"] = "failed"
    bench.campaign.tell(batch)
    first = bench.samples()["LF-001-01"]
    assert (first["hardness"], first["phase"]) == ("0.30000000000000004", "FCC")
    assert bench.campaign.ask()["sample_id"].tolist() == ["LF-001-03", "LF-001-04"]


def test_a_finished_campaign_gives_the_columns_and_no_rows(make):
    campaign = make("max_batches = 1").campaign
    batch = campaign.ask()
    campaign.tell(batch.assign(hardness=[1, 2, 3, 4], density=8.0))
    after = campaign.ask()
    assert after.empty and list(after) == list(batch)


def test_ask_hands_out_only_what_is_approved(make):
    campaign = make("approval = true").campaign
    with pytest.raises(Refusal, match="Approval is awaited for LF-001-01"):
        campaign.ask()
    campaign.approve(reject="LF-001-02", reason="no cobalt")
    with pytest.raises(Refusal, match="Approval is awaited for LF-001-05"):
        campaign.ask()
    campaign.approve()
    out = ["LF-001-01", "LF-001-03", "LF-001-04", "LF-001-05"]
    assert campaign.ask()["sample_id"].tolist() == out
    campaign.add("Al11Ni89", reason="a hunch")
    with pytest.warns(UserWarning, match="LF-001-06"):
        assert campaign.ask()["sample_id"].tolist() == out


def test_ask_raises_a_hold(bench):
    backup = bench.campaign.backup()
    bench.campaign.ask(force=True)
    shutil.copy(backup, bench.folder / "campaign.db")
    with pytest.raises(Refusal, match="on hold"):
        bench.campaign.ask()


def test_ask_raises_a_refused_file_for_as_long_as_it_is_there(bench):
    bench.put("inbox/bad.csv", "sample_id,hardness\nLF-001-01,soft\n")
    for _ in range(2):
        with pytest.raises(Refusal, match=r"bad\.csv, row 2"):
            bench.campaign.ask()


def test_tell_keeps_the_rules_and_the_trail_of_a_file(bench):
    campaign = bench.campaign
    index = pd.Index(["LF-001-01", "LF-001-02", "LF-001-03"], name="sample_id")
    frame = pd.DataFrame({"hardness": pd.array([4.1, pd.NA, 3], "Float64")}, index)
    frame["density"], frame["notes"] = [np.nan, 8.0, None], ['粗い, "cast"', None, pd.NA]
    name = campaign.tell(frame).partition(":")[0]
    kinds = bench.kinds()
    campaign.tell(frame)
    assert bench.kinds() == kinds and kinds[-1] == "results_recorded"
    values = campaign.table("replicates")
    assert values["value"].tolist() == [4.1, '粗い, "cast"', 8.0, 3.0]
    assert values["row"].tolist() == [2, 2, 3, 4] and set(values["source"]) == {name}
    rows = [{"sample_id": "LF-001-04", "density": 7}, {"sample_id": "LF-001-01", "hardness": 4.7}]
    with pytest.raises(Refusal, match=r"row 3.*already has 4\.1"):
        campaign.tell(rows)
    assert bench.kinds()[-1] == "file_refused" and not bench.samples()["LF-001-04"]["density"]
    campaign.tell(rows, supersede=True, reason="new indenter")
    assert [campaign.history()[-1][key] for key in ("actor", "reason")] == ["ada", "new indenter"]
    campaign.withdraw_file(name, reason="wrong tray")
    assert [row["hardness"] for row in bench.samples().values()] == ["4.7", "", "", ""]
    assert campaign.verify()["replayed"] == 1


def test_floats_are_exact_in_a_lab_that_writes_decimal_commas(make):
    bench = make(tail='[columns]\ndecimal = ","\nencoding = "shift_jis"')
    bench.step()
    bench.campaign.tell({"sample_id": "LF-001-01", "hardness": np.float64(4.125), "notes": "é"})
    bench.campaign.correct("LF-001-01", {"density": 7.125}, reason="weighed")
    row = bench.samples()["LF-001-01"]
    assert [row[key] for key in ("hardness", "density", "notes")] == ["4.125", "7.125", "é"]


@pytest.mark.parametrize(
    ("results", "cause"),
    [
        ("results.csv", "is not a row"),
        ([], "there is no row"),
        ({"sample_id": ["LF-001-01"], "hardness": [4]}, "holds a list"),
        ({"sample_id": "LF-001-01", "hardness": np.inf}, "infinite"),
        ({"sample_id": "LF-001-01", "hardness": True}, "not a number"),
    ],
)
def test_tell_refuses_what_is_no_result(bench, results, cause):
    with pytest.raises(Refusal, match=cause):
        bench.campaign.tell(results)


def test_a_table_is_its_export_with_dtypes(bench):
    bench.load("id,formula,hardness,heat\n007,Al11Ni89,4.5,007\n12,Al12Ni88,4,12\n")
    campaign = bench.campaign
    samples = campaign.table()
    assert samples["lab_id"].dropna().tolist() == samples["heat"].dropna().tolist() == ["007", "12"]
    kinds = {"batch": "int64", "Co": "float64", "density": "float64", "phase": "str"}
    assert {name: str(samples[name].dtype) for name in kinds} == kinds
    for name in ("samples", "pareto", "replicates", "sheet", "nimo-candidates", "nimo-proposals"):
        frame, text = campaign.table(name), campaign.export(table=name)
        assert (",".join(frame), len(frame)) == (text.partition("\n")[0], len(rows_of(text)))


def test_without_pandas_nothing_is_proposed_and_mappings_can_be_told(make, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    campaign = make().campaign
    for call in (campaign.ask, campaign.table):
        with pytest.raises(Refusal, match=r"pip install .*\[pandas\]"):
            call()
    assert campaign.status()["batches"] == 0
    campaign.tell([{"formula": "Al11Ni89", "hardness": 4, "density": 8}])
    assert campaign.status()["measured"] == 1
