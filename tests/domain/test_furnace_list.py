"""The furnace list, as a heat treater reads it."""

import pytest
from lab_bench import HARDNESS, spec

from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.treatment_steps import treatment_steps
from alloyloop.domain.views.furnace_list import furnace_list


def process(variables):
    tables = (f'[[process]]\nname = "{name}"\n{keys}\n' for name, keys in variables.items())
    return spec(tail="".join(tables) + "[melts]", objectives=HARDNESS)


def listed(variables, *treatments, columns=("furnace_run", "temperature", "withdraw_after")):
    """Each row's step, its sample as a letter from a, and these columns."""
    samples = [
        Sample(letter, 1, {"Al": 100}, {k: v for k, v in zip(variables, levels) if v is not None})  # noqa: B905
        for letter, levels in zip("abcdefgh", treatments, strict=False)
    ]
    rows = furnace_list(process(variables), samples)[1]
    return [(row["step"], row["sample_id"], *map(row.get, columns)) for row in rows]


HOT, HOURS = 'range = [0, 1200]\nunit = "°C"', 'range = [0, 100]\nunit = "h"'


def test_a_run_is_one_temperature_in_order_of_withdrawal():
    variables = {"ageing": "levels = [160, 190]", "hours": "levels = [0.5, 2, 16]"}
    assert listed(variables, (190, 16), (160, 16), (190, 2), (160, 0.5)) == [
        ("ageing", "d", 1, "160", "0.5 hours"),
        ("ageing", "b", 1, "160", "16 hours"),
        ("ageing", "c", 2, "190", "2 hours"),
        ("ageing", "a", 2, "190", "16 hours"),
    ]


def test_coupons_share_the_solution_treatment_and_part_for_two_ageings():
    variables = {
        "ageing_temperature": HOT,
        "ageing_time": HOURS,
        "second_ageing_temperature": HOT,
        "second_ageing_time_min": "range = [0, 600]",
        "solution_temperature": f"{HOT}\nfixed = 470",
        "solution_time": HOURS,
    }
    assert listed(variables, (120, 24, 160, 0, 470, 1), (120, 6, 160, 90, 470, 1)) == [
        ("solution treatment", "a", 1, "470 °C", "1 h"),
        ("solution treatment", "b", 1, "470 °C", "1 h"),
        ("ageing", "b", 2, "120 °C", "6 h"),
        ("ageing", "a", 2, "120 °C", "24 h"),
        ("ageing 2", "b", 3, "160 °C", "90 min"),
        ("ageing 2", "a", None, None, None),
    ]


def test_cold_work_is_a_step_and_splits_no_run():
    variables = {"cold_work": 'levels = [0, 50]\nunit = "%"', "ageing": HOT, "time": HOURS}
    assert listed(variables, (50, 450, 2), (0, 450, 1), columns=("furnace_run", "settings")) == [
        ("cold work", "a", None, "cold_work = 50%"),
        ("cold work", "b", None, "skips this step"),
        ("ageing", "b", 1, None),
        ("ageing", "a", 1, None),
    ]


def test_baths_share_a_run_and_furnace_cooling_does_not():
    variables = {
        "austenitising_temperature": HOT,
        "quench": 'levels = ["oil", "water", "furnace"]',
        "tempering_temperature": HOT,
    }
    treatments = (850, "oil", 500), (850, "water", 25), (850, "furnace", 500)
    assert listed(variables, *treatments, columns=("furnace_run", "cooling")) == [
        ("austenitising", "a", 1, "oil"),
        ("austenitising", "b", 1, "water"),
        ("austenitising", "c", 2, "furnace"),
        ("tempering", "a", 3, None),
        ("tempering", "c", 3, None),
        ("tempering", "b", None, None),
    ]


@pytest.mark.parametrize("name", ["atmosphere", "xq", "bath_temperature", "transfer_time"])
def test_a_variable_that_is_not_understood_is_shown_and_splits_the_run(name):
    variables = {"ageing": HOT, "ageing_time": HOURS, name: "levels = [1, 2]"}
    assert listed(variables, (175, 8, 1), (175, 8, 2), columns=("furnace_run", "settings")) == [
        ("ageing", "a", 1, f"{name} = 1"),
        ("ageing", "b", 2, f"{name} = 2"),
    ]


def test_only_if_natural_ageing_and_what_is_no_treatment_of_a_coupon():
    variables = {
        "aged": 'levels = ["yes", "no"]',
        "ageing_temperature": f'{HOT}\nonly_if = {{ aged = "yes" }}',
        "ageing_time": f'{HOURS}\nonly_if = {{ aged = "yes" }}',
        "mould": 'levels = ["sand", "chill"]\nof_melt = true',
        "test_temperature": HOT,
    }
    treatments = ("yes", 25, 96, "sand", 20), ("no", None, None, "sand", 20)
    assert listed(variables, *treatments, ("yes", 25, 48, "chill", 200)) == [
        ("ageing", "c", 1, "25 °C", "48 h"),
        ("ageing", "a", 1, "25 °C", "96 h"),
        ("ageing", "b", None, None, None),
    ]


@pytest.mark.parametrize(
    ("names", "steps"),
    [
        ("temperature time", [("heat treatment", "temperature", "time")]),
        ("T_age t_ag", [("ageing", "T_age", "t_ag")]),
        (
            "ageing1_temp ageing1_time ageing2_temp ageing2_time",
            [
                ("ageing", "ageing1_temp", "ageing1_time"),
                ("ageing 2", "ageing2_temp", "ageing2_time"),
            ],
        ),
        (
            "homogenisation_temp solution_temp preageing_temp preageing_time ageing_temp hours",
            [
                ("homogenisation", "homogenisation_temp", None),
                ("solution treatment", "solution_temp", None),
                ("preageing", "preageing_temp", "preageing_time"),
                ("ageing", "ageing_temp", None),
            ],
        ),
    ],
)
def test_temperatures_find_their_times(names, steps):
    found = treatment_steps(process(dict.fromkeys(names.split(), "levels = [150, 200]")).process)
    assert [(s.title, s.temperature.name, s.time and s.time.name) for s in found] == steps


def test_bare_hours_are_those_of_the_base_metals_usual_step():
    variables = process(dict.fromkeys(["solution", "ageing", "hours"], "levels = [150, 200]"))
    steps = treatment_steps(variables.process, "ageing")
    assert [(step.title, step.time and step.time.name) for step in steps] == [
        ("solution treatment", None),
        ("ageing", "hours"),
    ]


def test_a_quench_is_not_put_after_the_tempering():
    variables = {"tempering": HOT, "quench": 'levels = ["oil", "water"]'}
    assert listed(variables, (500, "oil"), columns=("cooling", "settings")) == [
        ("tempering", "a", None, "quench = oil")
    ]
