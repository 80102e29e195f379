"""NIMO's files, out and back in."""

import numpy as np
import pytest
from lab_bench import csv_of, rows_of

from alloyloop import Refusal

SPACE = 'elements = ["Al", "Co", "Ni"]\nstep = 25'


def routes(levels='["cast", "rolled"]'):
    return f'[[process]]\nname = "route"\nlevels = {levels}\n'


def candidates(bench):
    return rows_of(bench.campaign.export(table="nimo-candidates"))


def as_nimo_writes(row):
    return {name: str(float(cell)) for name, cell in list(row.items())[:4]}


@pytest.mark.parametrize("levels", [["cast", "rolled"], ["1", "2"]])
def test_proposals_and_results_come_back_as_they_were_meant(make, levels):
    bench = make(space=SPACE, tail=routes(levels))
    bench.load(f"Al,Co,Ni,route,hardness,density\n25,25,50,{levels[0]},4,8\n")
    rows = candidates(bench)
    action = max(n for n, row in enumerate(rows) if row["route"] != rows[0]["route"])
    bench.load(csv_of([{"actions": action} | as_nimo_writes(rows[action])]))
    assert bench.status()["awaited"][0]["alloy"].endswith(f"route {levels[1]}")
    assert rows_of(bench.campaign.export(table="nimo-proposals"))[0]["actions"] == str(action)
    rows[action] |= {"hardness": 5, "minus_density": -7.5}
    bench.load(csv_of(rows).replace(",", ";").replace(".", ","))
    found = [(r["route"], r["hardness"], r["density"]) for r in bench.samples().values()]
    assert found == [(levels[0], "4", "8"), (levels[1], "5", "7.5")]


def test_an_export_that_comes_back_unchanged_adds_nothing(make):
    bench = make(space=SPACE, tail=routes())
    bench.step()
    lines = [f"{row['sample_id']},{x},8" for row in bench.sheet() for x in (4, 4.1, 4.3)]
    bench.load("\n".join(["sample_id,hardness,density", *lines]))
    before = bench.samples()
    bench.load(bench.campaign.export(table="nimo-candidates"))
    assert bench.samples() == before


def test_a_labs_own_numbers_for_categories_are_not_guessed_at(make):
    bench = make(space=SPACE, tail=routes())
    with pytest.raises(Refusal, match="not among the levels"):
        bench.load("Al,Co,Ni,route,hardness,minus_density\n25,25,50,1,4,-8\n50,25,25,1,,\n")


def test_nimo_neither_repeats_nor_chases_an_alloy_that_does_not_count(make, tmp_path):
    limit = '[[limits]]\nname = "density"\nmax = 9\n'
    bench = make(space=SPACE, tail=f'{limit}[feasibility]\nphases = ["FCC"]\nprior = "none"')
    whole = len(candidates(bench))
    bench.load(
        "Al,Co,Ni,hardness,density,phase,status\n25,25,50,4,8,FCC,\n50,25,25,9,7,B2,\n"
        "75,25,0,,,,failed\n0,25,75,8,9.5,FCC,\n"
    )
    bench.campaign.export(tmp_path / "candidates.csv", "nimo-candidates")
    table = np.genfromtxt(
        tmp_path / "candidates.csv", skip_header=1, delimiter=","
    )  # As NIMO does.
    assert table[~np.isnan(table[:, -1])].tolist() == [[25, 25, 50, 4, -8]]
    assert len(table) == whole - 3 and not np.isnan(table[:, :3]).any()
    assert not {(50, 25), (75, 25), (0, 25)} & {*map(tuple, table[:, :2].tolist())}
