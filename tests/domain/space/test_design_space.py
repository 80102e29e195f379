"""Spaces with a base metal, wt% and treatments: every proposal meets every rule."""

import os
from decimal import Decimal
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lab_bench import HARDNESS, csv_of, spec

from alloyloop import Refusal
from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.models.fitted import FittedModels
from alloyloop.domain.models.problem import Problem
from alloyloop.domain.models.settings import DEFAULTS
from alloyloop.domain.models.training_data import TrainingData
from alloyloop.domain.optimizer.proposal import propose
from alloyloop.domain.record.facts import Measurement
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import Propose
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.process import Variable

RNG = np.random.default_rng
AGED = """[[process]]
name = "route"
levels = ["as-cast", "aged"]
[[process]]
name = "hours"
levels = [1, 8, 64]
only_if = { route = ["aged"] }
"""
NICKEL = 'elements = ["Ni", "Cr", "B"]\nunit = "wt%"\nbalance = "Ni"\n'


def weighed(composition):
    masses = {name: amount * MASS[name] for name, amount in composition.items()}
    return {
        name: Decimal(f"{100 * mass / sum(masses.values()):.4f}") for name, mass in masses.items()
    }


def ordered(bench):
    events = bench.campaign.history(kind="batch_proposed")
    return [sample for event in events for sample in event["facts"]["sample"]]


def test_a_grid_of_solutes_equals_brute_force():
    rules = "step = { Cr = 3, B = 0.001 }\nbounds = { Cr = [7, 20], B = [0, 0.004] }\n"
    space = GridSpace(spec(space=NICKEL + rules + 'constraints = ["Cr + 2000*B <= 18"]'))
    alloys = space.candidates(RNG(0))
    found = [weighed(alloys.candidate(row).composition) for row in range(len(alloys))]
    assert sorted((amounts["Cr"], 1000 * amounts.get("B", 0)) for amounts in found) == [
        (cr, b) for cr, b in product(range(9, 20, 3), range(5)) if cr + 2 * b <= 18
    ]
    assert len(alloys.distinct()) == len(alloys)


@settings(max_examples=int(os.environ.get("ALLOYLOOP_SPACES", "6")))
@given(
    unit=st.sampled_from(["wt%", "at%"]),
    step=st.sampled_from(["0.001", "0.005", "0.01"]),
    cap=st.integers(3, 9),
    most=st.integers(5, 8),
    gap=st.sampled_from([250, 300, 450]),
    runs=st.integers(1, 2),
    policy=st.sampled_from(["auto", "auto", "random"]),
    seed=st.integers(0, 99),
)
def test_every_proposal_meets_every_rule(unit, step, cap, most, gap, runs, policy, seed):
    space = f"""elements = ["Ni", "Cr", "Al", "Ti", "Nb", "Ta", "C", "B"]
        unit = "{unit}"\nbalance = "Ni"\nmax_elements = {most}
        step = {{ Cr = 1, Al = 0.25, Ti = 0.25, B = {step} }}
        bounds = {{ Ni = [65, 85], Cr = [8, 22], Al = [1, 6], Ti = [0, 4], Nb = [0, 5], Ta = [0, 8], C = [0.02, 0.15], B = [0, 0.03] }}
        constraints = ["Al + Ti <= {cap}", "count(Nb, Ta) <= 1", "ageing <= solution - {gap}", "solution >= 1000 + 20*Al"]"""  # noqa: E501
    process = f"""[optimizer]\npolicy = "{policy}"
        [[process]]\nname = "solution"\nlevels = [1050, 1120, 1190]\nper_batch = {runs}
        [[process]]\nname = "route"\nlevels = ["quenched", "aged"]
        [[process]]\nname = "ageing"\nrange = [650, 900]\nonly_if = {{ route = "aged" }}"""
    rules, ledger = spec(f"seed = {seed}", process, space, HARDNESS), Ledger()
    problem = Problem(rules, GridSpace(rules))
    for batch in (1, 2):
        models = FittedModels(problem, TrainingData.of(rules, ledger))
        ledger.add(samples := propose(models, ledger, Propose(batch, 4)).samples)
        assert len(samples) == 4 and len({s.treatment["solution"] for s in samples}) <= runs
        for n, sample in enumerate(samples, 4 * batch):
            given_as = {name: Decimal(str(x)) for name, x in sample.composition.items()}
            x = dict.fromkeys(rules.space.elements, 0)
            x |= weighed(sample.composition) if unit == "wt%" else given_as
            treatment, boron = sample.treatment, Decimal(step)
            assert sum(x.values()) == 100 and len(sample.composition) <= most
            assert x["Cr"] % 1 == x["Al"] % Decimal("0.25") == x["B"] % boron == 0
            assert all(a <= float(x[name]) <= b for name, (a, b) in rules.space.bounds.items())
            assert x["Al"] + x["Ti"] <= cap and not (x["Nb"] and x["Ta"])
            assert treatment["solution"] >= 1000 + 20 * x["Al"]
            assert ("ageing" in treatment) == (treatment["route"] == "aged")
            assert 650 <= treatment.get("ageing", 650) <= 900
            assert treatment.get("ageing", 0) <= treatment["solution"] - gap
            ledger.add([Measurement(n, sample.id, "hardness", float(x["Al"] + x["Cr"]), "")])
    assert len({repr(record.sample.candidate) for record in ledger.asked}) == 8


def test_an_equality_is_kept_in_a_space_too_large_to_list():
    names = ["Cr", "Co", "Mo", "W", "Al", "Ti", "Nb", "Ta"]
    bounds = ", ".join(f"{name} = [0, 8]" for name in names)
    rules = f'elements = {["Ni", *names]}\nbalance = "Ni"\nbounds = {{ {bounds} }}\n'
    space = GridSpace(spec(space=rules + 'constraints = ["Al + Ti = 7", "Mo = W"]'))
    drawn = space.candidates(RNG(0))
    near = space.neighbours(drawn.take([0]), RNG(0))
    x = dict(zip(drawn.elements, 100 * drawn.join(near).fractions.T, strict=True))
    assert len(drawn) > 5000 and len(near) > 300 and not space.listable
    assert np.allclose(x["Al"] + x["Ti"], 7) and np.allclose(x["Mo"], x["W"])


@pytest.mark.parametrize(
    ("bounds", "step"), [((8, 22), 1), ((0.02, 0.15), 0.01), ((0, 0.004), 0.001), ((0, 100), 5)]
)
def test_a_step_that_is_left_out_suits_the_bounds(bounds, step):
    assert spec(space=f"{NICKEL}bounds = {{ Cr = {list(bounds)} }}").space.steps["Cr"] == step


def test_the_element_with_no_step_makes_up_the_rest():
    rules = 'elements = ["Cr", "Ni", "B"]\nstep = { Cr = 2, B = 0.02 }\nbounds = { Cr = [6, 20] }'
    assert spec(space=rules).space.base == "Ni"


@pytest.mark.parametrize(
    ("keys", "in_logs"),
    [
        ({"name": "hours", "levels": [0.1, 1, 10]}, True),
        ({"name": "ageing", "range": [1, 24], "unit": "h"}, True),
        ({"name": "ageing_time", "range": [0, 100]}, True),
        ({"name": "x", "levels": [1, 8, 64]}, True),
        ({"name": "cooling_rate", "range": [0.1, 1000]}, True),
        ({"name": "time", "levels": [2, 4, 6]}, False),
        ({"name": "cold_work", "levels": [5, 30, 55, 80]}, False),
        ({"name": "test_temp", "levels": [25, 100, 200, 1000]}, False),
        ({"name": "ageing", "range": [650, 900]}, False),
    ],
)
def test_what_spans_decades_is_taken_in_logarithms(keys, in_logs):
    variable = Variable(**keys)
    assert variable.in_logs == in_logs
    ends = np.array([min(variable.offered), max(variable.offered)])
    assert variable.scaled(ends) == pytest.approx([0, 1])


@pytest.mark.parametrize("step", ["", "step = 0.1"])
def test_a_range_of_times_is_sampled_in_every_decade(step):
    hours = f'[[process]]\nname = "hours"\nrange = [0.1, 1000]\n{step}'
    space = GridSpace(spec(tail=hours, space='elements = ["Al", "Co", "Cr", "Ni"]\nstep = 2'))
    drawn = space.candidates(RNG(0)).settings[:, 0]
    assert np.histogram(np.log10(drawn), 4, (-1, 3))[0].min() > 0.18 * len(drawn)


def test_an_ageing_peak_is_found_between_decades(make):
    hours = '[[process]]\nname = "hours"\nlevels = [0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000]'
    bench = make(tail=hours, objectives=HARDNESS)

    def hardness(al, hours):
        return 60 + 10 * al + 50 * np.exp(-((np.log10(hours) - 0.5) ** 2) / 1.1)

    grid = product((1, 2, 3), (0.1, 1, 10, 100, 1000))
    bench.load(
        csv_of([{"Al": a, "Ni": 100 - a, "hours": h, "hardness": hardness(a, h)} for a, h in grid])
    )
    for time in (0.3, 3):
        (answer,) = bench.campaign.predict("Al3Ni97", {"hours": time})
        assert answer["predictions"]["hardness"]["value"] == pytest.approx(hardness(3, time), abs=4)


def test_boron_counts_as_much_as_chromium(make):
    space = f"{NICKEL}bounds = {{ Cr = [5, 25], B = [0, 0.02] }}"
    bench, rng = make(space=space, objectives=HARDNESS), RNG(0)
    rows = zip(rng.uniform(5, 25, 14).round(1), rng.uniform(0, 0.02, 14).round(4), strict=True)
    bench.load(
        csv_of([{"Cr": cr, "B": b, "hardness": 9 - (b / 0.005 - 2.4) ** 2} for cr, b in rows])
    )
    bench.step()
    assert 0.009 <= weighed(ordered(bench)[0]["composition"])["B"] <= 0.015


def test_a_variable_that_does_not_apply_makes_no_second_candidate(make):
    space = 'elements = ["Co", "Ni"]\nstep = 25'
    bench = make(tail=AGED, space=space, objectives=HARDNESS, batch_size=20)
    bench.load("formula,route,hours,hardness\nCoNi,as-cast,0,3\n")
    bench.step()
    treatments = [sample["treatment"] for sample in ordered(bench)]
    assert len(treatments) == 11 and treatments.count({"route": "as-cast"}) == 2
    assert not bench.status()["flags"]


def test_a_pools_blank_is_no_open_level_where_the_variable_does_not_apply(make):
    bench = make(tail=AGED, space='elements = ["Co", "Ni"]\npool = "p.csv"', batch_size=20)
    bench.put("p.csv", "formula,route,hours\nCoNi,as-cast,\nCoNi,aged,8\nCo1Ni3,aged,\n")
    bench.step()
    assert sorted(s["treatment"].get("hours", 0) for s in ordered(bench)) == [0, 1, 8, 8, 64]


def test_the_optimiser_chooses_the_furnace_run_and_a_replacement_joins_it(make):
    anneal = '[[process]]\nname = "anneal"\nlevels = [700, 900, 1100]\nper_batch = 1'
    bench = make("approval = true", anneal, objectives=HARDNESS)
    grid = product((10, 30, 50), (700, 900, 1100))
    bench.load(csv_of([{"Al": a, "Ni": 100 - a, "anneal": t, "hardness": t + a} for a, t in grid]))
    bench.step()
    bench.campaign.approve(reject="LF-001-01", reason="too brittle")
    bench.step()
    assert [sample["treatment"]["anneal"] for sample in ordered(bench)] == [1100] * 5
    assert bench.campaign.verify(strict=True)


def test_pool_columns_serve_as_constraints_and_objectives(make):
    space = """elements = ["Al", "Ni"]\npool = "p.csv"\nconstraints = ['"Solidus (K)" >= 1550']"""
    fraction = '[[objectives]]\nname = "prime"\ngoal = "maximize"\ncomputed = "NPM(L12)"'
    bench = make(space=space, objectives=HARDNESS + fraction, batch_size=3)
    pool = [
        {"Al": a, "Ni": 100 - a, "Solidus (K)": 1700 - 10 * a, "NPM(L12)": a / 20}
        for a in range(1, 20)
    ]
    pool[0]["Solidus (K)"] = pool[1]["NPM(L12)"] = ""
    bench.put("p.csv", csv_of(pool))
    bench.load("formula,hardness\nAl30Ni70,1\n")
    bench.step()
    for batch in range(1, 6):
        assert not bench.answer(batch, lambda row: {"hardness": 5}).refused
    assert sorted(s["composition"]["Al"] for s in ordered(bench)) == list(range(3, 16))
    assert [best["values"] for best in bench.status()["best"]] == [{"hardness": 5, "prime": 0.75}]
    assert bench.campaign.verify(strict=True)


@pytest.mark.parametrize(
    ("space", "tail", "cause"),
    [
        ("step = { Ni = 1 }", "", "is the balance, so it has no step"),
        ("step = { Fe = 1 }", "", "step names Fe"),
        ("step = { B = 0.0001 }", "", "0.001"),
        ("step = 1\nbounds = { B = [0, 0.03] }", "", "below the step"),
        ("bounds = { Cr = [50, 60], Ni = [70, 90] }", "", "lower bounds add up to 120 wt%"),
        ('constraints = ["count(Fe) <= 1"]', "", '"Fe" is none'),
        ("""constraints = ['"solidus" >= 1']""", "", "column of the pool, and there is none"),
        ('constraints = ["route >= 1"]', AGED, "only_if"),
        ('constraints = ["hours >= 99"]', AGED.replace("only_if", "#"), "hours >= 99"),
        ("", AGED.replace('["aged"]', '["agd"]'), 'Did you mean "aged"'),
        ("", AGED.replace("route = [", "hours = [1] } # "), "leads back"),
        ("", '[[process]]\nname = "T"\nrange = [9, 1]', "lowest, highest"),
        ("", '[[process]]\nname = "T"\nrange = [1, 9]\nfixed = 10', "within the range"),
        ("", '[[process]]\nname = "T"', "either levels, or range"),
    ],
)
def test_a_faulty_space_names_its_cause(space, tail, cause):
    with pytest.raises(Refusal, match=cause):
        GridSpace(spec(tail=tail, space=NICKEL + space))


def test_a_variable_may_be_called_treatment(make):
    space = 'elements = ["Co", "Ni"]\nstep = 25'
    bench = make(tail=AGED.replace("route", "treatment"), space=space, objectives=HARDNESS)
    bench.load("formula,treatment,hours,hardness\nCoNi,aged,8,3\n")
    bench.step()
    bench.drop(bench.filled(measure=lambda row: {"hardness": row["Co"]}))
    rows = list(bench.samples().values())
    assert {row["treatment"] for row in rows} <= {"aged", "as-cast"}
    assert bench.status()["measured"] == 5 and not bench.status()["flags"]


@pytest.mark.parametrize("goal", ["maximize", "minimize"])
def test_the_second_batch_in_a_large_space_is_not_all_corners(make, goal, monkeypatch):
    solutes = ["Al", "Co", "Cr", "Fe", "Mo", "Ti", "W"]
    bounds = ", ".join(f"{name} = [1, 9]" for name in solutes)
    space = f'elements = {["Ni", *solutes]}\nbalance = "Ni"\nbounds = {{ {bounds} }}'

    def at_bounds(name):
        objectives = f'[[objectives]]\nname = "wear"\ngoal = "{goal}"'
        bench = make(space=space, objectives=objectives, batch_size=8, name=name)
        bench.step()
        bench.drop(bench.filled(measure=lambda row: {"wear": np.sin(float(row["Ni"]))}))
        return np.mean(
            [row[element] in ("1", "9") for row in bench.sheet(2) for element in solutes]
        )

    cautious = at_bounds("cautious")
    monkeypatch.setitem(vars(DEFAULTS), "caution", (0, 0))
    assert cautious < 0.6 * at_bounds("bold")
