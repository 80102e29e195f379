"""A campaign's treatments and test conditions, under the names that shipped knowledge takes.

Treatments are read from the names of `[[process]]` variables, and from the headers of a `where`.
The unit may be in the name or in `unit`. The key `quantity` settles what a name leaves open.

- A bare `tempering` or `ageing` is a temperature in °C if all its levels are at least 100, apart
  from 0, 20 and 25.
- A bare `hours` or `time` goes with the one temperature that has no time.
- A bare `temperature` is that of ageing in Al, Cu and Mg alloys. In others it is not understood.
- In a `where`, a bare `T` or `temperature` is the test temperature.
- A step is skipped if its time is 0, its temperature is at most 40 °C, or `only_if` rules it out.
"""

from collections.abc import Mapping, Sequence
from math import isnan, nan

from alloyloop.domain.expressions.tree import ANY, OR_ELSE, Expression, Symbol, SymbolKind, call
from alloyloop.domain.quantities.settings import setting_of
from alloyloop.domain.quantities.treatments import (
    FLAGS,
    SETTINGS,
    STEPS,
    SettingMeaning,
    meaning_of,
    states_of,
    to_usual_unit,
)
from alloyloop.domain.quantities.units import Conversion
from alloyloop.domain.quantities.vocabulary import USUAL_ROOM
from alloyloop.domain.spec.process import Variable

USUAL_STEPS = {"Al": "ageing", "Cu": "ageing", "Mg": "ageing"}
"""The step that a bare temperature or time belongs to, by base metal. Other metals have none."""
COLD = 40.0
"""The °C at or below which a furnace step counts as skipped, and ageing as natural."""
_COOLEST_FURNACE = 100
"""The lowest level at which a variable without a unit counts as a furnace temperature in °C."""
_NO_FURNACE = {0, 20, 25}
"""The °C that labs write for a furnace step that is skipped."""
_UNTREATED = {"ageing_time": 0.0, "tempering_time": 0.0, "annealing_time": 0.0, "cold_work": 0.0}
_STATES = {
    "cast": {"cast": 1.0, "wrought": 0.0, "solution_treated": 0.0},
    "quenched": {"solution_treated": 1.0, "tempering_temperature": USUAL_ROOM},
}
_KEPT = {"cast": (), "quenched": ("cooling_rate", "solution_temperature", "solution_time")}
"""The settings that still matter to a property that is measured in each state."""


def stated_settings(
    process: Sequence[Variable], where: Mapping[str, float | str], usual_step: str = ""
) -> dict[str, Expression]:
    """By standard name, such as `ageing_time` or `aged`, a formula of the process variables.

    There is one for each setting or 0/1 flag that `process` or `where` states. A formula is in the
    setting's usual unit, and gives NaN where the campaign does not say. `where` holds a property's
    test conditions. A temperature or time that names no step belongs to `usual_step`, such as
    "ageing", unless another variable gives that setting.
    """
    meanings: list[tuple[SettingMeaning, Expression]] = []
    states: dict[str, list[Expression]] = {}
    for variable in process:
        symbol, flags = Symbol(SymbolKind.VARIABLE, variable.name), _states(variable)
        for name, values in flags.items():
            states.setdefault(name, []).append(_by_level(variable, values))
        if variable.numeric and not flags and (meaning := meaning_of_variable(variable)):
            # A variable that `only_if` rules out stands for a step that is skipped.
            meanings.append((meaning, call(OR_ELSE, symbol, 0.0) if variable.only_if else symbol))
    for header, cell in where.items():
        setting = setting_of(cell, header, "", ".")
        if isinstance(setting.value, str):
            for name, (value,) in states_of(header, (str(cell),)).items():
                states.setdefault(name, []).append(value)
        elif meaning := meaning_of(header, setting.unit):
            # The condition of the goal prevails over a variable.
            name = "test_temperature" if meaning.name == "temperature" else meaning.name
            if setting.at_room_temperature:
                meanings.append((SettingMeaning(name, Conversion(), -2), USUAL_ROOM))
            elif name != "time":
                meanings.append((SettingMeaning(name, meaning.to_usual, -2), setting.value))
    by_state = {name: call(ANY, *values) for name, values in states.items()}
    return by_state | _converted(meanings, usual_step)


def in_state(settings: Mapping[str, Expression], state: str) -> dict[str, Expression]:
    """The settings as they are in the `state` "cast" or "quenched", with later steps skipped.

    Test conditions are kept.
    """
    kept = {*_KEPT[state], "test_temperature", "stress"}
    return (
        {name: formula for name, formula in settings.items() if name in kept}
        | _UNTREATED
        | _STATES[state]
    )


def meaning_of_variable(variable: Variable) -> SettingMeaning | None:
    """Which standard setting, such as `ageing_time`, a numeric variable is; None if unknown.

    A variable without a unit, such as `ageing`, is a temperature in °C if all its levels are at
    least 100, apart from 0, 20 and 25.
    """
    if variable.quantity in SETTINGS:
        conversion = to_usual_unit(SETTINGS[variable.quantity], variable.stated_unit)
        return SettingMeaning(variable.quantity, conversion, -1) if conversion else None
    meanings = [meaning_of(title, variable.stated_unit) for title in variable.titles]
    levels = {float(level) for level in variable.range or variable.levels} - _NO_FURNACE
    if min(levels, default=0) >= _COOLEST_FURNACE and not (any(meanings) or variable.stated_unit):
        meanings = [meaning_of(title, "°C") for title in variable.titles]
    return None if variable.quantity else min(filter(None, meanings), key=_rank, default=None)


def _rank(meaning: SettingMeaning) -> int:
    return meaning.rank


def _states(variable: Variable) -> dict[str, list[float]]:
    """For each 0/1 flag or cooling rate that a variable's levels imply, its value at each level."""
    if variable.quantity in FLAGS:
        states = states_of(variable.quantity.replace("_", " "), variable.levels)
        return {name: values for name, values in states.items() if name == variable.quantity}
    if not variable.levels or (variable.quantity and variable.quantity != "cooling_rate"):
        return {}
    if variable.numeric and meaning_of_variable(variable):
        return {}
    titles = [variable.quantity] if variable.quantity else variable.titles
    return next(filter(None, (states_of(title, variable.levels) for title in titles)), {})


def _by_level(variable: Variable, values: Sequence[float]) -> Expression:
    """A formula that gives, at each level of the variable, the matching one of `values`."""
    symbol = Symbol(SymbolKind.VARIABLE, variable.name)
    if variable.numeric:
        return symbol
    stated = [(float(code), value) for code, value in enumerate(values) if not isnan(value)]
    return call(
        ANY, nan, *(call("if", call("=", symbol, code), value, nan) for code, value in stated)
    )


def _converted(
    meanings: list[tuple[SettingMeaning, Expression]], usual_step: str
) -> dict[str, Expression]:
    """By the name of each standard setting, its formula converted to the setting's usual unit.

    `meanings` pairs each meaning with a formula in the campaign's unit. Of several with one name,
    the one with the lowest `rank` is used.
    """
    settings: dict[str, Expression] = {}
    named = {meaning.name for meaning, _ in meanings}
    for meaning, written in sorted(meanings, key=lambda pair: pair[0].rank):
        name, conversion = meaning.name, meaning.to_usual
        if name == "time":
            # A bare time goes with the one temperature that has none.
            steps = [
                step
                for step in STEPS
                if f"{step}_temperature" in named and f"{step}_time" not in named
            ]
            name = f"{steps[0] if len(steps) == 1 else usual_step}_time"
        elif name == "temperature":
            name = f"{usual_step}_temperature"
        if name in SETTINGS and name not in settings:
            value = call("+", call("*", conversion.factor, written), conversion.offset)
            value = written if (conversion.factor, conversion.offset) == (1, 0) else value
            # Tables write 0 for a step that was skipped, even in kelvin.
            is_a_step = name.endswith("_temperature") and name != "test_temperature"
            settings[name] = call("max", value, USUAL_ROOM) if is_a_step else value
    return settings


def with_implied_settings(stated: Mapping[str, Expression]) -> dict[str, Expression]:
    """The stated settings, plus the flags such as `aged` that follow from them.

    A step that is skipped also gets a time of 0.
    """
    settings = dict(stated)
    for step, flag in STEPS.items():
        temperature, time = stated.get(f"{step}_temperature"), stated.get(f"{step}_time")
        ends = ((temperature, COLD), (time, 0.0))
        indicators = [call(">", value, low) for value, low in ends if value is not None]
        if flag in stated:
            indicators.append(stated[flag])
        if not indicators:
            continue
        skipped = call(ANY, *(call("=", indicator, 0.0) for indicator in indicators))
        hours = nan if time is None else time
        settings[f"{step}_time"] = call("if", call(OR_ELSE, skipped, 0.0), 0.0, hours)
        if flag:
            settings[flag] = call("=", skipped, 0.0)
    if "cold_work" in stated and "strain_hardened" not in stated:
        settings["strain_hardened"] = call(">", stated["cold_work"], 0.0)
    return settings
