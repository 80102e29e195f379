"""Values and settings that a person types as NAME=VALUE, read as one row of a table."""

from collections.abc import Collection, Mapping
from itertools import product
from math import prod

from alloyloop.adapters.tables.cells import Table
from alloyloop.adapters.tables.hints import Hints
from alloyloop.adapters.tables.infer import infer_schema
from alloyloop.adapters.tables.rows import level_of, read_results
from alloyloop.adapters.tables.typed import read
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Treatment
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.quantities.numbers import is_blank
from alloyloop.domain.results.corrections import correctable
from alloyloop.domain.results.rows import RowValue
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.process import Variable, applicable
from alloyloop.domain.text import Cell, fold

MAX_TREATMENTS = 1000


def named_treatments(
    spec: Spec,
    settings: Mapping[str, str],
    known: Treatment | None = None,
    unstated: Collection[str] = (),
) -> list[Treatment]:
    """Every treatment that can be proposed and has the values in `settings`, which are typed text.

    A variable with a range and no value is tried at its two ends and its middle. The values in
    `known` are fixed too, unless `settings` replaces them. The variables in `unstated` get no
    value.
    """
    choices = {variable.name: variable.proposable for variable in spec.process}
    for ranged in (
        variable for variable in spec.process if variable.range and variable.fixed is None
    ):
        levels = ranged.offered
        choices[ranged.name] = tuple(
            dict.fromkeys(levels[index] for index in (0, len(levels) // 2, -1))
        )
    choices |= {name: (value,) for name, value in (known or {}).items()}
    choices = {name: levels for name, levels in choices.items() if name not in unstated}
    variables = {fold(variable.name): variable for variable in spec.process}
    for name, written in settings.items():
        if not (variable := variables.get(fold(name))):
            raise Refusal(f'"{name}" is not a process variable.{nearest(name, choices)}')
        if (setting := _setting(spec, variable, written)) is not None:
            choices[variable.name] = (setting,)
    if prod(map(len, choices.values())) > MAX_TREATMENTS:
        raise Refusal("That leaves too many treatments open. Fix some with --set NAME=VALUE.")
    treatments = (dict(zip(choices, levels, strict=True)) for levels in product(*choices.values()))
    distinct = dict.fromkeys(
        tuple(applicable(spec.process, treatment).items()) for treatment in treatments
    )
    return list(map(dict, distinct))


def typed_values(spec: Spec, values: Mapping[str, Cell]) -> list[RowValue]:
    """The values of typed NAME=VALUE pairs, parsed as one row of a result file. Refuses a blank."""
    known = [*correctable(spec), *(f"measured_{element}" for element in spec.space.elements)]
    readable = {fold(title) for title in known} - {"composition"}
    for name in (name for name in values if fold(name) not in readable):
        hint = nearest(name, correctable(spec))
        raise Refusal(f'"{name}" is not something that samples have.{hint}')
    if not values:
        return []
    table = Table("correction", ["sample_id", *values], [(1, ["typed", *values.values()])])
    try:
        new = read_results(table, spec)[1][0].values
    except Refusal as refusal:
        # Typed values have no row, so only the name of the value is a place.
        name = next((place.column for place in refusal.places if place.column), table.name)
        raise Refusal(refusal.cause, *refusal.remedies, place=Place(name)) from None
    scored = {value.column for value in new if value.number is not None}
    if not new or any(is_blank(cell) and name not in scored for name, cell in values.items()):
        raise Refusal("A blank is no correction. To take a value back, use --withdraw NAME.")
    return new


def _setting(spec: Spec, variable: Variable, written: str) -> float | str | None:
    """A variable's level, or its number in the spec's unit, from typed text; None for a blank."""
    if not variable.numeric:
        return level_of(variable, written)
    table = Table("--set", [variable.name], [(1, [written])])
    hints = Hints(spec.columns, is_ours=True, variables=(variable,))
    typed = read(table, infer_schema(table, hints))
    if fault := typed.faults.first(0):
        raise Refusal(fault.cause, *fault.remedies, place=Place(variable.name))
    return value.number if (value := typed.values[variable.name][0]) else None
