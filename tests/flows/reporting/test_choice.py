"""The choice weighs all melts of an alloy, ratios in both directions, and what is unconfirmed."""

import numpy as np
import pytest
from lab_bench import HARDNESS, csv_of

from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.views.section import TernarySection
from alloyloop.flows.workspace import Workspace

TWO = '[[objectives]]\nname = "p"\ngoal = "maximize"\n[[objectives]]\nname = "q"\n'
RISING = TWO + 'goal = "maximize"\n'
DUCTILE = HARDNESS + '[[limits]]\nname = "elongation"\nmin = 10\n'
FCC = '[feasibility]\nphases = ["FCC"]\nprior = "none"'


def loaded(make, header, *rows, **spec):
    """Each row is like `A2 900,12`. Ids that begin with the same letter have one composition."""
    bench, lines = make(**spec), [f"id,Al,Ni,{header}"]
    for name, cells in map(str.split, rows):
        aluminium = 5 * (ord(name[0]) - ord("A") + 1)
        lines.append(f"{name},{aluminium},{100 - aluminium},{cells}")
    bench.load("\n".join(lines))
    return bench


def answer(bench):
    """The lab's names of the alloys under `take` and `once_confirmed`, and the words."""
    found = bench.campaign.insights()
    names = {one["sample_id"]: one["lab_id"] for one in found["leaders"]}
    return names[found["take"]], names.get(found["once_confirmed"]), found["answers"]["take"]


def leaders(bench):
    return {one["lab_id"]: [*one["values"].values()] for one in bench.status()["best"]}


def test_a_wild_alloy_is_named_as_the_choice_once_a_remake_confirms_it(make):
    rows = [f"{name} {300 + 5 * n},{40 - n}" for n, name in enumerate("ABCD")]
    bench = loaded(make, "p,q", *rows, "I 900,35", objectives=RISING)
    take, better, words = answer(bench)
    assert take != better == "I" and "on the front" not in words
    assert "the choice would be I" in words and "It needs a remake." in words
    bench.load("id,Al,Ni,p,q\nI2,45,55,905,35")
    assert answer(bench)[:2] == ("I", None)


def test_an_unlabelled_alloy_is_named_as_the_choice_once_it_has_a_label(make):
    bench = loaded(make, "p,q,phase", "A 120,41,FCC", "B 900,40,", objectives=RISING, tail=FCC)
    take, better, words = answer(bench)
    assert (take, better) == ("A", "B") and "It needs a label of the wanted phase." in words


def test_an_unconfirmed_alloy_does_not_hand_the_choice_to_a_poor_one(make):
    rows = "A 120,41,FCC", "B 900,40,", "C 850,39,FCC"
    take, _, words = answer(loaded(make, "p,q,phase", *rows, objectives=RISING, tail=FCC))
    assert take == "B" and "it needs a label of the wanted phase.\nThe runner-up is C" in words


@pytest.mark.parametrize(
    ("melts", "counts"),
    [
        (["820,12,", "900,12,"], 860),
        (["900,12,", "500,12,"], 500),
        (["900,12,", "500,12,", "890,12,"], 890),
        (["900,12,", "880,3,"], None),
        (["900,12,", "880,3,", "890,11,"], 890),
        (["900,12,", ",,failed"], None),
        ([",,failed", "900,12,"], 900),
        (["900,12,", ",,failed", "880,3,"], None),
    ],
)
def test_an_alloy_is_judged_by_all_its_melts_however_they_came(make, melts, counts):
    rows = [f"A{n} {cells}" for n, cells in enumerate(melts)]
    bench = loaded(make, "hardness,elongation,status", *rows, "B 400,20,", objectives=DUCTILE)
    assert [*leaders(bench).values()] == [[counts or 400]]


def test_a_lucky_melt_does_not_lead_or_reach_the_goal(make):
    goal = "[stopping]\ngoal = { hardness = 890 }"
    bench = loaded(make, "hardness", "A1 820", "A2 900", "B 880", objectives=HARDNESS, tail=goal)
    status = bench.status()
    assert leaders(bench) == {"B": [880]} and status["state"] != "finished"
    assert status["flags"] == [
        "A2 would lead with hardness 900, but that result is left out: the same alloy gave "
        "hardness 820 as A1. The alloy counts with hardness 860."
    ]


def test_ordinary_scatter_does_not_demote_an_alloy(make):
    bench = loaded(make, "p,q", "A1 900,20", "A2 910,17.5", "B 880,19", objectives=RISING)
    take, _, words = answer(bench)
    assert (
        take == "A1" and "p 905, q 18.75. Its 2 melts gave p 900 and 910, q 20 and 17.5." in words
    )


@pytest.mark.parametrize(
    ("header", "first", "second", "tail", "counts"),
    [
        ("Operator", "Ada", "Bo", "", 860),
        ("Processing", "cast", "rolled", "", 900),
        ("Processing", "cast", "", "", 900),
        ("Test temperature (C)", "600", "25", "", 900),
        ("Reference", "Otto2013", "Gali2013", "", 900),
        ("T", "", "", '[[process]]\nname = "T"\nlevels = [700, 900]', 900),
        ("T", "700", "900", '[[process]]\nname = "T"\nlevels = [700, 900]', 900),
        ("T", "700", "700", '[[process]]\nname = "T"\nlevels = [700, 900]', 860),
    ],
)
def test_rows_are_melts_only_if_treated_alike(make, header, first, second, tail, counts):
    rows = f"A1 820,{first}", f"A2 900,{second}"
    bench = loaded(make, f"hardness,{header}", *rows, objectives=HARDNESS, tail=tail)
    assert [*leaders(bench).values()] == [[counts]]


@pytest.mark.parametrize(
    ("aim", "rows"),
    [
        ('goal = "minimize"', ["A 1100,0.020", "B 300,0.012", "C 200,0.010"]),
        ('goal = "maximize"', ["A 1100,50", "B 300,83.3", "C 200,100"]),
        ('goal = "minimize"', ["A 500,1", "B 1000,3"]),
        ('goal = "maximize"\nreference = 0', ["A 500,3", "B 1000,1"]),
        ('goal = "target"\ntarget = 200', ["A 600,200", "B 760,240"]),
        ('goal = "target"\ntarget = [30, 40]\nunit = "°C"', ["A 1200,41", "B 600,36"]),
    ],
)
def test_ratios_count_alike_in_both_directions_and_so_do_targets(make, aim, rows):
    assert answer(loaded(make, "p,q", *rows, objectives=f"{TWO}{aim}\n"))[0] == "A"


def test_an_alloy_far_from_its_target_gives_way_and_is_remarked_on(make):
    aim = 'goal = "target"\ntarget = [30, 40]\nunit = "°C"\n'
    take, _, words = answer(loaded(make, "p,q", "A 600,36", "B 800,-40", objectives=TWO + aim))
    assert take == "A" and "its q is 70 °C below the target of 30 to 40 °C" in words


def test_the_section_marks_what_breaks_a_constraint(make):
    space = (
        'elements = ["Al", "Co", "Ni"]\nbalance = "Ni"\nstep = 5\nconstraints = ["Al + Co <= 40"]'
        '\nfamily = "none"'
    )
    bench = make(space=space, objectives=HARDNESS)
    bench.load(csv_of([{"Al": 10, "Co": 10, "Ni": 80, "hardness": 400}]))
    workspace = Workspace(bench.folder)
    ledger = workspace.ledger()
    problem = workspace.problem(ledger.specs[-1])
    section = TernarySection(FittedModels(problem, TrainingData.of(problem.spec, ledger)), 0, [])
    assert section.forbidden(np.array([[15.0, 20, 65], [25, 20, 55]])).tolist() == [False, True]
