"""A campaign's treatments and test conditions, under the names that shipped knowledge takes."""

from collections.abc import Mapping, Sequence
from math import isnan, nan

from alloyloop.domain.expressions.tree import ANY, OR_ELSE, Expression, Kind, Symbol, call
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.quantities.treatments import (
    FLAGS,
    SETTINGS,
    STEPS,
    Meaning,
    meaning_of,
    states_of,
    to_usual_unit,
)
from alloyloop.domain.quantities.units import Conversion
from alloyloop.domain.quantities.vocabulary import USUAL_ROOM
from alloyloop.domain.spec.process import Variable

USUAL_STEPS = {"Al": "ageing", "Cu": "ageing", "Mg": "ageing"}
"""By base metal, the step that a bare temperature or time is of. Others have no one usual step."""
COLD = 40.0
"""In °C. A furnace step at or below this was skipped, and ageing at it is natural."""
_HOT, _SKIPPED = 100, {0, 20, 25}
"""In °C: the coolest furnace, and what labs write for no furnace."""
_UNTREATED = {"ageing_time": 0.0, "tempering_time": 0.0, "annealing_time": 0.0, "cold_work": 0.0}
_STATES = {
    "cast": {"cast": 1.0, "wrought": 0.0, "solution_treated": 0.0},
    "quenched": {"solution_treated": 1.0, "tempering_temperature": USUAL_ROOM},
}
_KEPT = {"cast": (), "quenched": ("cooling_rate", "solution_temperature", "solution_time")}


def stated_settings(
    process: Sequence[Variable], where: Mapping[str, float | str], usual_step: str = ""
) -> dict[str, Expression]:
    """Each setting or flag that the campaign states, as a formula of its process variables.

    A formula is in the usual unit, and gives NaN where the campaign does not say. A bare
    temperature or time is of `usual_step`, such as "ageing", unless another variable is.
    """
    meant: list[tuple[Meaning, Expression]] = []
    states: dict[str, list[Expression]] = {}
    for variable in process:
        symbol, told = Symbol(Kind.VARIABLE, variable.name), _states(variable)
        for name, values in told.items():
            states.setdefault(name, []).append(_by_level(variable, values))
        if variable.numeric and not told and (meaning := meaning_of_variable(variable)):
            # A variable that `only_if` rules out stands for a step that is skipped.
            meant.append((meaning, call(OR_ELSE, symbol, 0.0) if variable.only_if else symbol))
    for header, cell in where.items():
        setting = setting_of(cell, header, "", ".")
        if isinstance(setting.value, str):
            for name, (value,) in states_of(header, (str(cell),)).items():
                states.setdefault(name, []).append(value)
        elif meaning := meaning_of(header, setting.unit):
            # The condition of the goal prevails over a variable.
            name = "test_temperature" if meaning.name == "temperature" else meaning.name
            if setting.at_room_temperature:
                meant.append((Meaning(name, Conversion(), -2), USUAL_ROOM))
            elif name != "time":
                meant.append((Meaning(name, meaning.to_usual, -2), setting.value))
    found = {name: call(ANY, *values) for name, values in states.items()}
    return found | _converted(meant, usual_step)


def in_state(settings: Mapping[str, Expression], state: str) -> dict[str, Expression]:
    """The settings of a property that is measured as "cast" or as "quenched"."""
    kept = {*_KEPT[state], "test_temperature", "stress"}
    return (
        {name: one for name, one in settings.items() if name in kept} | _UNTREATED | _STATES[state]
    )


def meaning_of_variable(variable: Variable) -> Meaning | None:
    """The setting that a numeric variable stands for, if the vocabulary knows it.

    A bare `ageing` is in °C if its levels are those of a furnace, or else of a skipped step.
    """
    if variable.quantity in SETTINGS:
        line = to_usual_unit(SETTINGS[variable.quantity], variable.stated_unit)
        return Meaning(variable.quantity, line, -1) if line else None
    found = [meaning_of(title, variable.stated_unit) for title in variable.titles]
    levels = {float(level) for level in variable.range or variable.levels} - _SKIPPED
    if min(levels, default=0) >= _HOT and not (any(found) or variable.stated_unit):
        found = [meaning_of(title, "°C") for title in variable.titles]
    return None if variable.quantity else min(filter(None, found), key=_rank, default=None)


def _rank(meaning: Meaning) -> int:
    return meaning.rank


def _states(variable: Variable) -> dict[str, list[float]]:
    if variable.quantity in FLAGS:
        told = states_of(variable.quantity.replace("_", " "), variable.levels)
        return {name: values for name, values in told.items() if name == variable.quantity}
    if not variable.levels or (variable.quantity and variable.quantity != "cooling_rate"):
        return {}
    if variable.numeric and meaning_of_variable(variable):
        return {}
    titles = [variable.quantity] if variable.quantity else variable.titles
    return next(filter(None, (states_of(title, variable.levels) for title in titles)), {})


def _by_level(variable: Variable, values: Sequence[float]) -> Expression:
    symbol = Symbol(Kind.VARIABLE, variable.name)
    if variable.numeric:
        return symbol
    stated = [(float(code), value) for code, value in enumerate(values) if not isnan(value)]
    return call(ANY, nan, *(call("if", call("=", symbol, code), x, nan) for code, x in stated))


def _converted(meant: list[tuple[Meaning, Expression]], usual_step: str) -> dict[str, Expression]:
    found: dict[str, Expression] = {}
    named = {meaning.name for meaning, _ in meant}
    for meaning, written in sorted(meant, key=lambda pair: pair[0].rank):
        name, line = meaning.name, meaning.to_usual
        if name == "time":
            # A bare time goes with the one temperature that has none.
            steps = [s for s in STEPS if f"{s}_temperature" in named and f"{s}_time" not in named]
            name = f"{steps[0] if len(steps) == 1 else usual_step}_time"
        elif name == "temperature":
            name = f"{usual_step}_temperature"
        if name in SETTINGS and name not in found:
            value = call("+", call("*", line.factor, written), line.offset)
            value = written if (line.factor, line.offset) == (1, 0) else value
            # Tables write 0 for a step that was skipped, even in kelvin.
            is_a_step = name.endswith("_temperature") and name != "test_temperature"
            found[name] = call("max", value, USUAL_ROOM) if is_a_step else value
    return found


def completed(stated: Mapping[str, Expression]) -> dict[str, Expression]:
    """With a time of 0 for each step that is skipped, and the flags that follow from numbers."""
    found = dict(stated)
    for step, flag in STEPS.items():
        temperature, time = stated.get(f"{step}_temperature"), stated.get(f"{step}_time")
        ends = ((temperature, COLD), (time, 0.0))
        signs = [call(">", value, low) for value, low in ends if value is not None]
        signs += [stated[flag]] if flag in stated else []
        if not signs:
            continue
        skipped = call(ANY, *(call("=", sign, 0.0) for sign in signs))
        hours = nan if time is None else time
        found[f"{step}_time"] = call("if", call(OR_ELSE, skipped, 0.0), 0.0, hours)
        if flag:
            found[flag] = call("=", skipped, 0.0)
    if "cold_work" in stated and "strain_hardened" not in stated:
        found["strain_hardened"] = call(">", stated["cold_work"], 0.0)
    return found
