"""The shipped literature models: what they say, and when they apply."""

import csv
import shutil
import subprocess
import sys

import numpy as np
import openpyxl
import pytest
from lab_bench import HARDNESS, cli, spec
from scipy.stats import spearmanr

from alloyloop import Campaign, Refusal
from alloyloop.adapters.literature import shipped, summary
from alloyloop.adapters.problems import build_problem
from alloyloop.adapters.versions import fingerprint
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.models.literature_names import KINDS, recognised_kind, wanted_kinds
from alloyloop.domain.models.literature_physics import known_fractions
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.properties import Property

CANTOR = 'elements = ["Co", "Cr", "Fe", "Mn", "Ni"]\nstep = 10'
STEEL = """elements = ["Fe", "C", "Mn", "Cr"]
unit = "wt%"
balance = "Fe"
bounds = { C = [0.1, 0.8], Mn = [0.3, 1.5], Cr = [0, 5] }"""


def alloys(*formulas):
    return Candidates.of_alloys([parse_formula(one) for one in formulas])


def said(kind, candidates):
    fractions = known_fractions(candidates.fractions, candidates.elements)
    return shipped.shipped_model(kind).predict(fractions)


def objective(name, keys=""):
    return f'[[objectives]]\nname = "{name}"\ngoal = "maximize"\n{keys}\n'


def literature(name="hardness", keys="", space=CANTOR):
    return build_problem(spec(space=space, objectives=objective(name, keys)), {}).literature


@pytest.mark.parametrize(
    ("kind", "formula", "low", "high"),
    [
        ("hardness", "CoCrFeMnNi", 130, 200),
        ("hardness", "MoNbTaW", 400, 600),
        ("hardness", "AlCoCrFeNi", 400, 600),
        ("yield_strength", "CoCrFeMnNi", 150, 350),
        ("yield_strength", "HfNbTaTiZr", 700, 1150),
        ("elongation", "CoCrFeMnNi", 35, 70),
        ("elongation", "MoNbTaW", 0, 8),
        ("modulus", "CoCrFeMnNi", 170, 225),
        ("modulus", "HfNbTaTiZr", 70, 115),
        ("modulus", "Ti75Nb25", 50, 85),
        ("modulus", "Ti87Al12Sn1", 105, 130),
        ("modulus", "Ti52Al46Nb2", 145, 190),
        ("modulus", "Ni60Cr15Co10Al9Ti4W2", 185, 225),
        ("modulus", "W", 380, 430),
        ("modulus", "Ni", 185, 215),
        ("yield_strength", "Ni54Cr16Co14Al8Ti5Mo3", 700, 1150),
    ],
)
def test_well_known_alloys_get_their_textbook_values(kind, formula, low, high):
    assert low < said(kind, alloys(formula))[0] < high


@pytest.mark.parametrize("kind", KINDS)
def test_any_alloy_gets_a_positive_value(kind):
    values = said(kind, alloys(*SYMBOLS, "Fe99C1", "MgZn"))
    assert np.isfinite(values).all() and (values > 0).all()
    assert said(kind, alloys("CoNi").take([])).shape == (0,)


def test_pure_metals_do_not_widen_the_chemistry_that_the_modulus_knows():
    metals = alloys("Fe", "Al", "Cu", "W")
    fractions = known_fractions(metals.fractions, metals.elements)
    assert not shipped.shipped_model("modulus").knows(fractions).any()


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("hardness", "hardness|HV|HV0.5|HV500|Hardness, HV|Vickers hardness|nanohardness_GPa"),
        ("yield_strength", "YS (MPa)|y_yield_MPa|proof stress|Rp0.2|0.2% proof stress (N/mm²)"),
        ("yield_strength", "yield_strength|YieldStrength|σy|YS at 25 °C|YS_298K|RT yield stress"),
        ("elongation", "elongation|El %|y_elongation_pct|Elong_T (%)|Elongation at break"),
        ("modulus", "Young's modulus|E (GPa)|y_youngs_GPa|modulus|elastic modulus [GPa]"),
        (None, "hot hardness|YS at 1000 C|YS_800|yield strength 77K|high-temperature strength"),
        (None, "shear modulus|bulk_modulus|UTS/YS|specific hardness|hardness/density|UTS|E"),
        (None, "yield|yield (%)|process yield|hardness (HRC)|log hardness|SD, HV|YS (700C)"),
    ],
)
def test_a_property_is_known_by_its_name(kind, names):
    found = {name: recognised_kind(Property(name=name)) for name in names.split("|")}
    assert found == dict.fromkeys(found, kind)


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ({"name": "strength", "column": "YS (MPa)"}, "yield_strength"),
        ({"name": "hot_strength", "column": "YS (MPa)"}, None),
        ({"name": "hardness", "column": "Specific Hardness"}, None),
        ({"name": "yield", "unit": "MPa"}, "yield_strength"),
        ({"name": "hardness", "unit": "HRC"}, None),
        ({"name": "YS", "where": {"Test temperature (C)": 1000}}, None),
        ({"name": "YS", "where": {r"PROPERTY: Test temperature ($^\circ$C)": 800}}, None),
        ({"name": "YS", "where": {"Temperature of test (K)": 1073}}, None),
        ({"name": "YS", "where": {"Test temperature (C)": 25}}, "yield_strength"),
        ({"name": "YS", "where": {"T (K)": 298}}, "yield_strength"),
        ({"name": "YS", "where": {"Annealing temperature (C)": 1000}}, "yield_strength"),
    ],
)
def test_column_unit_and_where_count_too(keys, kind):
    assert recognised_kind(Property(**keys)) == kind


def test_a_campaign_that_tests_hot_gets_no_model():
    hot = '[[process]]\nname = "test_temperature"\nlevels = [25, 800]'
    assert not wanted_kinds(spec(tail=hot))
    assert wanted_kinds(spec(tail=hot.replace("test", "anneal"))) == {"hardness": "hardness"}


@pytest.mark.parametrize(
    ("name", "keys", "kind", "unit", "size"),
    [
        ("hardness", "", "hardness", "HV", 1),
        ("hardness", 'unit = "GPa"', "hardness", "GPa", 101.97),
        ("strength", 'column = "YS (ksi)"', "yield_strength", "ksi", 6.895),
        ("modulus_MPa", "", "modulus", "MPa", 0.001),
    ],
)
def test_an_estimate_is_in_the_propertys_unit(name, keys, kind, unit, size):
    estimate, cantor = literature(name, keys)[name], alloys("CoCrFeMnNi")
    assert estimate.unit == unit and 0.1 < estimate.log_error < 1
    assert estimate(cantor) * size == pytest.approx(said(kind, cantor), rel=1e-3)


@pytest.mark.parametrize(
    "space",
    [
        STEEL,
        'elements = ["Al", "Cu", "Si"]\nbalance = "Al"\nbounds = { Cu = [0, 4], Si = [0, 10] }',
        'elements = ["Al", "Ti", "Zr"]\nbalance = "Al"\nbounds = { Ti = [0, 4], Zr = [0, 4] }',
        'elements = ["Mg", "Al", "Zn"]\nbalance = "Mg"\nbounds = { Al = [0, 9], Zn = [0, 3] }',
        'elements = ["Cu", "Ni", "Sn"]\nbalance = "Cu"\nbounds = { Ni = [0, 15], Sn = [0, 5] }',
    ],
)
def test_other_families_get_no_high_entropy_model(space):
    every = spec(space=space, objectives="".join(map(objective, KINDS)))
    assert not build_problem(every, {}).literature


def test_a_limit_gets_a_model_as_an_objective_does():
    refractory = 'elements = ["Ti", "V", "Nb", "Mo", "Hf", "Ta", "W"]\nstep = 10'
    limited = spec(tail='[[limits]]\nname = "elongation"\nmin = 5', space=refractory)
    assert list(build_problem(limited, {}).literature) == ["hardness", "elongation"]


def test_estimate_forces_a_model_or_turns_it_off():
    assert not literature(keys='estimate = "None"')
    forced = literature("wear", 'estimate = "literature:hardness"', STEEL)
    assert forced["wear"].model == "literature:hardness"
    with pytest.raises(Refusal, match='Did you mean "yield_strength"'):
        literature(keys='estimate = "literature:yield_strenght"')
    with pytest.raises(Refusal, match="cannot describe Mg, Zn"):
        literature(keys='estimate = "literature:hardness"', space='elements = ["Mg", "Al", "Zn"]')


def test_a_pool_column_takes_the_models_place():
    space = 'elements = ["Co", "Cr", "Ni"]\npool = "pool.csv"'
    pool = {"pool": b"Co,Cr,Ni,guess\n30,30,40,1\n35,25,40,2\n"}
    assert build_problem(spec(space=space), pool).literature
    own = spec(space=space, objectives=objective("hardness", 'estimate = "guess"'))
    assert not build_problem(own, pool).literature


def test_status_says_what_starts_from_the_literature(make):
    folder = make(space='elements = ["Co", "Cr", "Ni"]\npool = "p.csv"', objectives=HARDNESS).folder
    (folder / "p.csv").write_text(
        "Co,Cr,Ni\n" + "".join(f"{n},30,{70 - n}\n" for n in range(30, 40))
    )
    assert [one["model"] for one in Campaign.open(folder).status()["literature"]] == [
        "literature:hardness"
    ]
    Campaign.open(folder).step()
    assert "hardness starts from the literature model of hardness" in cli("status", folder).stdout
    code = (
        f"import sys; from alloyloop import Campaign; Campaign.open({str(folder)!r}).status(); "
        "assert not {'scipy', 'sklearn'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_status_surveys_a_slow_space_once(make, tmp_path, monkeypatch):
    monkeypatch.setattr(summary, "user_cache_path", lambda name: tmp_path / "cache")
    monkeypatch.setattr(summary, "_SLOW_SECONDS", -1)
    campaign = Campaign.open(make(space=CANTOR).folder)
    first = campaign.status()["literature"]
    monkeypatch.setattr(summary, "GridSpace", None)
    assert first and campaign.status()["literature"] == first


def test_another_model_makes_another_build(tmp_path, monkeypatch):
    copy = shutil.copytree(shipped.FOLDER, tmp_path / "literature")
    before = fingerprint(copy)
    checksums = copy / "checksums.py"
    checksums.write_text(checksums.read_text().replace(shipped.SHA256["hardness"], "0" * 64))
    assert fingerprint(copy) != before
    shutil.copy(copy / "modulus.npz", copy / "hardness.npz")
    monkeypatch.setattr(shipped, "FOLDER", copy)
    with pytest.raises(Refusal, match="not the model that this build shipped with"):
        shipped.shipped_model.__wrapped__("hardness")


def test_htmdecs_cold_rolled_alloys_are_ranked_by_yield_strength(data):
    header, *cells = openpyxl.load_workbook(
        data / "htmdec_campaign.xlsx", data_only=True
    ).active.values
    rows, title = [dict(zip(header, row, strict=True)) for row in cells], "Yield Strength (MPa)"
    rows = [row for row in rows if row["Processing"] == "Cold Rolled" and row[title]]
    made = Candidates.of_alloys([{n: row[n] for n in SYMBOLS if row.get(n)} for row in rows])
    assert spearmanr(said("yield_strength", made), [row[title] for row in rows])[0] >= 0.7


def test_the_measured_refractory_alloys_are_ranked_by_hardness(data):
    with (data / "bcc_measured_48.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["Alloy"]]
    elements = ("Ti", "V", "Nb", "Mo", "Hf", "Ta", "W")
    made = Candidates.of_alloys([{n: 100 * float(r[f"Targ_{n}"]) for n in elements} for r in rows])
    assert spearmanr(said("hardness", made), [float(r["Hardness (GPa)"]) for r in rows])[0] >= 0.75
