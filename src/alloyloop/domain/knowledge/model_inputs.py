"""An alloy and its treatment as the numbers that the fitted models work on."""

import numpy as np

from alloyloop.domain.alloys.descriptors import entropy
from alloyloop.domain.alloys.elements import column, pair_enthalpies
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.knowledge.predictor import TreatedAlloys

EXTRAPOLATED = 2
"""The least factor by which a model's error grows outside its range."""
ROOM, _KELVIN = 20.0, 273.15
_ROOM_RANGE = (10, 40)
_HOLDS = ("ageing", "tempering", "annealing")
"""The steps that can be the last heat treatment. A model treats any as the one in its table."""
_FLAGS = (
    "cast",
    "wrought",
    "strain_hardened",
    "solution_treated",
    "aged",
    "overaged",
    "naturally_aged",
    "annealed",
    "severely_deformed",
)
CONDITIONS = ("test temperature", "stress")
"""The inputs that describe the test and not the alloy."""
_SOME_COLD_WORK = 5
"""The percent of cold work above which an alloy counts as strain hardened."""


def stated(material: TreatedAlloys, name: str) -> Floats:
    """The named setting of each alloy, or NaN where it is not stated: (alloys,)."""
    return np.zeros(len(material.fractions)) + material.settings.get(name, np.nan)


def is_at_room_temperature(material: TreatedAlloys) -> Bools:
    """Whether each alloy is tested at room temperature, as it is unless another is stated."""
    temperature = stated(material, "test_temperature")
    return ~((temperature < _ROOM_RANGE[0]) | (temperature > _ROOM_RANGE[1]))


def treatment_inputs(material: TreatedAlloys) -> dict[str, Floats]:
    """The models' inputs for treatments and test conditions, by name, each of shape (alloys,).

    A value is NaN where it is not stated.
    """
    temperature, hours = _last_hold(material)
    held = np.where(hours == 0, np.nan, temperature)
    log_hours = np.log10(np.clip(np.where(hours == 0, np.nan, hours), 1e-3, None))
    flags = {flag: stated(material, flag) for flag in _FLAGS}
    work = stated(material, "cold_work")
    ageing, ageing_hours = (stated(material, f"ageing_{part}") for part in ("temperature", "time"))
    implied = {
        "aged": np.where(ageing_hours == 0, 0, _exceeds(ageing, 60)),
        "strain_hardened": _exceeds(work, _SOME_COLD_WORK),
        "solution_treated": _exceeds(stated(material, "solution_temperature"), 200),
        "wrought": _either(
            1 - flags["cast"], _exceeds(stated(material, "hot_work_temperature"), 0)
        ),
    }
    flags |= {flag: _either(flags[flag], values) for flag, values in implied.items()}
    # The laws follow an ageing that has a temperature, so it is none of the other tempers.
    excluded = np.where(implied["aged"] == 1, 0, np.nan)
    others = ("overaged", "naturally_aged", "annealed")
    flags |= {flag: _either(flags[flag], excluded) for flag in others}
    flags["cast"] = _either(flags["cast"], 1 - flags["wrought"])
    return flags | {
        "solution temperature": stated(material, "solution_temperature"),
        "cold work": work,
        "heat treatment": np.where(hours == 0, 0, _exceeds(temperature, 60)),
        "its temperature": held,
        "its time": log_hours,
        # Hollomon and Jaffe's parameter, with one hour for a time that is not stated.
        "its Hollomon-Jaffe parameter": (held + _KELVIN) * (20 + np.nan_to_num(log_hours)),
        "test temperature": stated(material, "test_temperature"),
        "stress": np.log10(np.clip(stated(material, "stress"), 1, None)),
    }


def descriptors(material: TreatedAlloys) -> Floats:
    """Ten descriptors of each alloy, which carry over to new elements: (alloys, 10).

    They are the mean and the spread of the VEC, radius, electronegativity and melting point, a sum
    of the pairs' mixing enthalpies, and the entropy of mixing.
    """
    fractions, elements, columns = material.fractions, material.elements, []
    for name in ("vec", "radius", "allen", "melting"):
        values = column(name, elements)
        mean = fractions @ values
        columns += [mean, np.sqrt(np.maximum(fractions @ values**2 - mean**2, 0))]
    pairs = np.nan_to_num(pair_enthalpies(elements))
    return np.column_stack(
        [*columns, ((fractions @ pairs) * fractions).sum(axis=1), entropy(fractions)]
    )


def _last_hold(material: TreatedAlloys) -> tuple[Floats, Floats]:
    """The temperatures in °C and the hours of each alloy's final heat treatment: (alloys,) each.

    That is the first of ageing, tempering and annealing that is stated and not skipped.
    """
    temperature = hours = np.full(len(material.fractions), np.nan)
    for step in _HOLDS:
        hold = stated(material, f"{step}_temperature"), stated(material, f"{step}_time")
        is_open = (np.isnan(temperature) & np.isnan(hours)) | ((hours == 0) & np.isfinite(hold[0]))
        temperature, hours = (
            np.where(is_open, hold[0], temperature),
            np.where(is_open, hold[1], hours),
        )
    return temperature, hours


def _exceeds(values: Floats, limit: float) -> Floats:
    """1 where a value is above the limit, 0 where it is not, and NaN where it is NaN."""
    return np.where(np.isnan(values), np.nan, values > limit)


def _either(first: Floats, second: Floats) -> Floats:
    """`first` where it has a value, and `second` where `first` is NaN."""
    return np.where(np.isnan(first), second, first)
