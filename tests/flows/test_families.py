"""Bounds and rules that come from a family."""

import re
from dataclasses import replace

import numpy as np
import pytest
from lab_bench import DOCS, HARDNESS

from alloyloop import Campaign, Refusal
from alloyloop.adapters.family_draft import of_family
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import Draft, spec_text
from alloyloop.domain.alloys.composition import Unit, percent_in
from alloyloop.domain.knowledge.detection import system_of_alloy, systems_of
from alloyloop.domain.knowledge.grades import grades
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.space.grid import GridSpace
from alloyloop.domain.spec.family_rules import furnace_limits, usual_rules
from alloyloop.domain.views.family_remarks import family_remarks
from alloyloop.flows.reporting.proposal_checks import space_faults

STEEL = "Fe C Cr Mn Mo"


def space_of(elements, more="", unit="wt%"):
    names = elements.split()
    return f'elements = {names}\nunit = "{unit}"\nbalance = "{names[0]}"\n{more}\n'


def spec_of(space):
    return parse_spec(f'name = "x"\n{HARDNESS}\n[space]\n{space}')


def offered(space):
    """The amounts in wt% and the settings of the candidates, by name."""
    spec = spec_of(space)
    alloys = GridSpace(spec).candidates(np.random.default_rng(0))
    weights = percent_in(alloys.fractions, alloys.elements, Unit.WEIGHT).round(6)
    names = [*alloys.elements, *(one.name for one in spec.process)]
    return dict(zip(names, np.hstack([weights, alloys.settings]).T, strict=True))


def variable(name, low, high):
    return f'[[process]]\nname = "{name}"\nrange = [{low}, {high}]\n'


@pytest.mark.parametrize(
    ("space", "most"),
    [
        (space_of(STEEL), {"C": 0.6, "Cr": 2, "Mo": 1}),
        (space_of(STEEL, unit="at%"), {"C": 0.6, "Cr": 2, "Mo": 1}),
        ('elements = ["C", "Cr", "Fe"]\nunit = "wt%"', {"C": 0.6, "Cr": 2}),
        (space_of("Ti Al V Mo Fe O"), {"Al": 7, "O": 0.2, "Fe": 2}),
        (space_of("Al Mg Si Cu"), {"Mg": 1.5, "Si": 1.5, "Cu": 1}),
        (space_of("W Re C"), {"Re": 5, "C": 0.05}),
    ],
)
def test_a_spec_without_bounds_offers_real_alloys_in_fine_steps(space, most):
    found = offered(space)
    for name, amount in most.items():
        assert amount / 2 < found[name].max() <= amount and len({*found[name]}) >= 10


@pytest.mark.parametrize(
    ("elements", "more", "objective", "title"),
    [
        (STEEL, "", "hardness", "quenched and tempered steel"),
        ("Fe C Cr Ni Mn Si Mo", "", "hardness", "quenched and tempered steel"),
        ("Fe C Cr Ni Mn Si Mo", "", "pitting_potential", "austenitic stainless steel"),
        ("Fe C Cr Ni Mn Si Mo", 'family = "stainless"', "hardness", "austenitic stainless steel"),
        ("Fe C Mn Si Cr", "", "transformation_temperature", "quenched and tempered steel"),
        ("Fe C Mn Al Si", "bounds.Mn = [4, 10]", "hardness", "medium-manganese steel"),
        ("Al Si Cu Mg", "bounds.Si = [7, 12]", "hardness", "cast aluminium"),
        ("Cu Zr", "", "conductivity", "high-conductivity copper"),
        ("Cu Zr", "", "critical_diameter", "copper glass"),
    ],
)
def test_the_system_follows_from_elements_bounds_and_objective(elements, more, objective, title):
    goal = f'[[objectives]]\nname = "{objective}"\ngoal = "maximize"'
    spec = parse_spec(f'name = "x"\n{goal}\n[space]\n{space_of(elements, more)}')
    assert spec.space.system.title == title


@pytest.mark.parametrize(
    ("elements", "more", "base"),
    [
        ("Fe C Mn Si", 'unit = "wt%"\nstep = 0.1', "Fe"),
        ("Cr Ni Mo Fe", 'unit = "wt%"', "Fe"),
        ("Fe C Cr Mn", "", "Fe"),
        ("Cu Al Ni", 'family = "SMA"', "Cu"),
        ("Fe Cr Ni", 'unit = "wt%"\nstep = 5', None),
        ("Fe Mn Co Cr C", "", None),
    ],
)
def test_an_obvious_base_metal_need_not_be_named(elements, more, base):
    assert spec_of(f"elements = {elements.split()}\n{more}").space.base == base


def test_a_grade_is_found_in_its_own_system_unless_it_lies_between_two():
    strays = {
        n for n, one in grades().items() if system_of_alloy(one.composition) is not one.system
    }
    mild = {"AISI 1018", "AISI 1020", "ASTM A36", "S355"}
    assert strays <= mild | {"AISI P20", "AISI O1", "Ti-17", "MP35N", "Tribaloy T-400", "Nitinol"}


def test_nitinol_is_near_equiatomic_on_either_base_and_by_weight():
    for elements in ("Ni Ti", "Ti Ni"):
        nickel = offered(space_of(elements))["Ni"]
        assert 54.4 < nickel.min() < nickel.max() < 56.2 and len(nickel) >= 12


def test_a_high_entropy_family_keeps_carbon_small_and_its_balance_in_range():
    found = offered('elements = ["Co", "Cr", "Fe", "Ni", "C"]\nfamily = "HEA"')
    assert 0.2 < found["C"].max() < 0.4 and 4 < found["Co"].min() < found["Co"].max() < 48


def test_the_solidus_holds_even_if_it_leaves_one_temperature():
    levels = '[[process]]\nname = "solution_temperature"\nlevels = [490, 540]'
    found = offered(space_of("Al Si Cu Mg", "bounds.Si = [14, 20]") + levels)
    assert {*found["solution_temperature"]} == {490}


def test_the_rules_of_the_family_hold():
    found = offered(space_of("Al Mg Si Cu"))
    assert (found["Mg"] + found["Si"] + found["Cu"] / 2).max() == pytest.approx(2.3)


@pytest.mark.parametrize(
    ("more", "name", "reached"),
    [
        ('family = "steel"\nbounds.Cr = [0, 9]', "Cr", 9),
        ('constraints = ["Cr >= 12"]', "Cr", 17),
        ('constraints = ["Cr + Mo >= 4"]', "Cr", 3),
        ("step = 1", "Mo", 1),
        ('family = "none"', "C", 90),
    ],
)
def test_the_users_own_rules_win(more, name, reached):
    assert offered(space_of(STEEL, more))[name].max() >= reached


def test_a_spec_that_states_all_its_bounds_gets_no_rules():
    found = offered(space_of("Al Mg Si", "bounds = { Mg = [0, 1.2], Si = [0, 1.3] }"))
    assert (found["Mg"] + found["Si"]).max() == pytest.approx(2.5)


def test_an_empty_space_is_blamed_on_the_users_rule_alone():
    with pytest.raises(Refusal, match=r'meets "Mg \+ Si >= 120"\. Relax it'):
        offered(space_of("Al Mg Si", 'constraints = ["Mg + Si >= 120"]'))


def test_nothing_melts_and_ageing_is_below_the_solution_treatment():
    process = variable("Solution T (K)", 600, 900) + variable("ageing_temperature", 100, 500)
    found = offered(space_of("Al Zn Mg Cu") + process)
    solution = found["Solution T (K)"] - 273.15
    assert 470 < solution[found["Cu"] > 1.5].max() < 480
    assert (found["ageing_temperature"] < solution).all()
    own = "constraints = [\"'Solution T (K)' <= 890 - Cu\"]"
    assert offered(space_of("Al Zn Mg Cu", own) + process)["Solution T (K)"].max() > 870


def test_a_guess_is_named_until_the_user_gives_bounds(tmp_path):
    assert "Yb 0 to 0.5 wt%" in family_remarks(spec_of(space_of("Al Mg Yb")))[-1]
    assert "W, which has no family" in family_remarks(spec_of(space_of("W Re")))[-1]
    assert not family_remarks(spec_of(space_of("W Re", "bounds.Re = [0, 5]")))
    campaign = Campaign.create(tmp_path, "Mg,Yb", "hardness", unit="wt%", balance="Al")
    assert "Yb 0 to 0.5 wt%" in campaign.status()["defaults"][-1]
    file = tmp_path / "campaign.toml"
    file.write_text(file.read_text("utf-8").replace("[0, 0.5]", "[0, 12]"), "utf-8")
    assert not campaign.status()["defaults"]


def test_defaults_hold_back_no_imported_or_included_alloy(make, tmp_path):
    tail = '[seeding]\ninclude = ["Al-3Mg-7Si"]'
    bench = make(space=space_of("Al Mg Si"), objectives=HARDNESS, tail=tail)
    (tmp_path / "old.csv").write_text("Mg,Si,hardness\n0.4,11,1.1\n1,0.6,0.9\n")
    bench.campaign.import_file(tmp_path / "old.csv")
    bench.step()
    status = bench.status()
    assert [one["alloy"] for one in status["best"]] == ["Al-0.4Mg-11Si"]
    assert status["awaited"][0]["alloy"] == "Al-3Mg-7Si"


def test_a_batch_from_a_coarser_grid_of_an_earlier_release_is_still_in_the_space():
    spec = spec_of(space_of("Ti Nb Zr Mo"))
    pick = Sample("X-1", 1, spec.space.composition_of("Ti-55Nb-15Zr-5Mo"), {}, [], {})
    assert spec.space.steps["Nb"] == 2 and not list(space_faults(spec, [pick], None))


def test_a_pool_gets_the_knowledge_of_its_rows_family_and_is_not_filtered(tmp_path):
    rows = [f"Mg-{aluminium}Al-1Zn wt%" for aluminium in (3, 4, 6, 8, 9, 30)]
    (tmp_path / "pool.csv").write_text("\n".join(["formula", *rows]))
    space = space_of("Mg Al Zn", 'pool = "pool.csv"')
    goal = '[[objectives]]\nname = "yield_strength"\nunit = "MPa"\ngoal = "maximize"'
    (tmp_path / "campaign.toml").write_text(f'name = "x"\nbatch_size = 6\n{goal}\n[space]\n{space}')
    campaign = Campaign.open(tmp_path)
    assert len(campaign.ask()) == 6
    assert "Mg alloys" in campaign.status()["literature"][0]["title"]


def test_init_writes_bounds_and_rules_with_their_source(tmp_path):
    campaign = Campaign.create(tmp_path, STEEL, "hardness", unit="wt%", balance="Fe")
    text = (tmp_path / "campaign.toml").read_text("utf-8")
    space = parse_spec(text).space
    assert {*space.bounds} == {"C", "Cr", "Mn", "Mo"} and "Ms >= 260" in space.constraints
    assert re.search(r"bounds.Cr = .*# from the table", text) and "SteelScientist" in text
    assert not campaign.status()["defaults"]


def test_init_takes_iron_and_carbon_for_a_steel_in_any_unit(tmp_path):
    Campaign.create(tmp_path, "Fe,C,Cr,Mn", "hardness")
    space = parse_spec((tmp_path / "campaign.toml").read_text("utf-8")).space
    assert space.balance == "Fe" and space.bounds["C"][1] < 3


def test_init_from_a_family_writes_its_treatments_and_gives_a_batch(tmp_path):
    campaign = Campaign.create(tmp_path, maximize="life", family="7xxx")
    spec = parse_spec((tmp_path / "campaign.toml").read_text("utf-8"))
    assert spec.space.balance == "Al" and spec.space.bounds["Zn"] == (4, 8)
    assert "solution_temperature <= 490 - 5*Cu - Zn" in spec.space.constraints
    assert not campaign.step().refused and campaign.status()["pending"] == 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "stainles steal"}, 'Did you mean "stainless steel"'),
        ({"family": "titanium", "balance": "Fe"}, "has Ti, and --balance says Fe"),
    ],
)
def test_init_refuses_a_family_that_does_not_fit(tmp_path, options, cause):
    with pytest.raises(Refusal, match=cause):
        Campaign.create(tmp_path, maximize="hardness", **options)


def test_every_system_is_found_by_its_title_and_all_its_formulas_can_be_read():
    manual = (DOCS / "reference/families.md").read_text("utf-8")
    for system in systems_of():
        draft = of_family(
            Draft("x", [], [{"name": "life", "goal": "maximize"}], family=system.title)
        )
        whole = replace(draft, elements=[*filter(None, [system.base]), *system.ranges])
        spec = parse_spec(spec_text(whole))
        assert spec.space.system is system and f"# {system.title}\n" in manual
        assert {*system.elements} <= system.ranges.keys()
        assert [rule.reason for rule in usual_rules(spec)] == list(system.rules), system.title
        assert furnace_limits(spec) or not system.process, system.title


@pytest.mark.parametrize("least", [30, 40])
def test_a_constraint_on_pren_makes_it_a_stainless_steel(least):
    found = offered(space_of("Fe C Mn Si Cr Mo Ni", f'constraints = ["PREN >= {least}"]'))
    assert found["Cr"].min() >= 16 and found["C"].max() <= 0.08 and found["Mo"].max() <= 7


def test_a_grade_whose_system_has_a_step_for_each_element_gets_a_window(tmp_path):
    stepped = [one for one in grades().values() if isinstance(one.system.space.get("step"), dict)]
    assert stepped
    for number, grade in enumerate(stepped):
        campaign = Campaign.create(tmp_path / str(number), maximize="hardness", like=grade.name)
        assert not campaign.step().refused and len(campaign.status()["awaited"]) == 8
