"""Advice is followed as it is printed, and numbers come with their units."""

import shlex

import pytest
from lab_bench import cli

from alloyloop import Refusal

AGEING = '[[process]]\nname = "ageing_time"\nunit = "h"\nlevels = [1, 8]'
STRENGTH = '[[objectives]]\nname = "strength"\ngoal = "maximize"\nunit = "MPa"\n'


@pytest.fixture
def aged(make):
    bench = make(tail=AGEING, objectives=STRENGTH)
    bench.step()
    bench.load("sample_id,strength\nLF-001-01,400\n")
    return bench


def paste(text, command):
    """Runs the printed command of this name, with a reason filled in."""
    line = text[text.rindex(f"alloyloop {command} ") :].splitlines()[0]
    return cli(*shlex.split(line.replace('"..."', "curious"))[1:])


def test_a_predicted_alloy_is_ordered_with_its_treatment(aged):
    aged.load("sample_id,strength\nLF-001-02,410\nLF-001-03,450\n")
    done = cli("predict", aged.folder, "Al10Co15Ni75", "--set", "ageing_time=8")
    assert "ageing_time 8 h" in done.stdout
    assert paste(done.stderr, "add").returncode == 0
    added = [*aged.samples().values()][-1]
    assert (added["Al"], added["ageing_time"]) == ("10", "8")


def test_the_good_rows_of_a_file_are_taken(aged):
    file = aged.put("two rows.csv", "sample_id,strength\nLF-001-02,410\nLF-001-03,4x0\n")
    assert paste(cli("import", aged.folder, file).stderr, "import").returncode == 0
    assert aged.samples()["LF-001-02"]["strength"] == "410"
    rows = [
        {"sample_id": "LF-001-03", "strength": "4x0"},
        {"sample_id": "LF-001-04", "strength": 1},
    ]
    with pytest.raises(Refusal, match=r"call tell\(\) again with skip_bad_rows=True\."):
        aged.campaign.tell(rows)


def test_a_conflict_quotes_the_cell_beside_its_converted_value(aged):
    with pytest.raises(Refusal, match=r"has 400, and this file says 0\.5 GPa, which is 500 MPa"):
        aged.load("sample_id,strength (GPa)\nLF-001-01,0.5\n")


def test_a_typed_value_has_no_row(aged):
    done = cli("correct", aged.folder, "LF-001-01", "strength=high", "--reason", "typo")
    assert done.stderr.startswith('strength: "high" is not a number')


def test_status_gives_the_unit_of_a_treatment_and_what_each_sample_lacks(make):
    bench = make(tail=AGEING)
    bench.step()
    bench.load("sample_id,hardness\nLF-001-01,400\n")
    lines = cli("status", bench.folder).stdout.splitlines()
    assert any("ageing_time (h)" in line and line.endswith("lacks") for line in lines)
    assert [line.split()[-1] for line in lines if line.startswith("LF-")][-4:] == [
        "density",
        *["all"] * 3,
    ]


def test_a_blank_column_is_offered_as_the_balance(tmp_path):
    (table := tmp_path / "alloys.csv").write_text("Co at%,Cr at%,Ni at%\n35,20,\n30,10,\n")
    assert '--layout balance="Ni"' in cli("phase", "predict", "--file", table).stderr
    done = cli("phase", "predict", "--file", table, "--layout", "balance=Ni")
    assert "Co35Cr20Ni45" in done.stdout and "were read as at%" in done.stderr
