"""The treatments and conditions of an earlier table, as inputs of its model."""

from collections import Counter
from collections.abc import Collection, Mapping

import numpy as np

from alloyloop.adapters.tables.schema import Role
from alloyloop.adapters.tables.typed import TypedTable
from alloyloop.domain.arrays import Bools, Floats
from alloyloop.domain.quantities.numbers import UnclearMark
from alloyloop.domain.quantities.settings import SettingValue, setting_of
from alloyloop.domain.quantities.units import conversion
from alloyloop.domain.quantities.vocabulary import USUAL_ROOM, is_test_temperature
from alloyloop.domain.record.conditions import is_condition
from alloyloop.domain.space.candidates import without_inapplicable
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import cell_text, fold

MAX_CATEGORIES = 12
"""How many of a column's most common categories get an input each."""
_NUMERIC_SHARE = 0.8
"""A column holds numbers if this share of its filled cells do."""


def settings_of(typed: TypedTable, spec: Spec) -> Floats:
    """The table's values of the spec's process variables, of shape (table rows, variables).

    A category is its position among the variable's levels. NaN is a blank, or a category that the
    spec lacks.
    """
    settings = np.full((len(typed.table.rows), len(spec.process)), np.nan)
    for position, variable in enumerate(spec.process):
        if (column := typed.schema.categories.get(variable.name)) is not None:
            codes = {fold(str(level)): code for code, level in enumerate(variable.levels)}
            cells = typed.table.column(column)
            settings[:, position] = [codes.get(fold(cell_text(cell)), np.nan) for cell in cells]
        elif variable.name in typed.values:
            settings[:, position] = [
                value.number if value else np.nan for value in typed.values[variable.name]
            ]
    return without_inapplicable(spec.process, settings)


def is_at_room_temperature(typed: TypedTable, column: int) -> Bools:
    """For each table row, whether its cell in `column` is room temperature or blank.

    A `column` of -1 says that the table has no such column, and gives True for every row.
    """
    if column < 0:
        return np.ones(len(typed.table.rows), dtype=bool)
    return np.array(
        [
            setting.at_room_temperature or setting.value == ""
            for setting in _settings(typed, column)
        ],
        bool,
    )


def own_inputs(
    typed: TypedTable, spec: Spec, rows: Bools, values: Mapping[str, Floats]
) -> dict[str, Floats]:
    """Extra model inputs, by name, from the table's conditions that are not variables of the spec.

    `rows` is a mask over the table's rows. Each input has one number for each chosen row: a
    setting, or 1 or 0 for a category. `values` has each property's values in those rows.
    """
    by_title: dict[str, Floats] = {}
    for position in typed.schema.kept:
        column = typed.schema.columns[position]
        if column.role != Role.LABEL and is_condition(column.header):
            # What only tells one property's rows from another's is no input.
            by_title |= {
                title: inputs
                for title, inputs in _inputs(typed, position, rows, ()).items()
                if any(
                    _varies(inputs[np.isfinite(column_values)]) for column_values in values.values()
                )
            }
    for variable in spec.process:
        if (position := typed.schema.categories.get(variable.name, -1)) >= 0:
            by_title |= _inputs(
                typed, position, rows, [fold(str(level)) for level in variable.levels]
            )
    return by_title


def _settings(typed: TypedTable, position: int) -> list[SettingValue]:
    """Each row's setting in one column. Refuses a number whose decimal mark is unclear."""
    table, column, known = typed.table, typed.schema.columns[position], {}
    for number, cells in table.rows:
        if (cell := cells[position]) not in known:
            try:
                known[cell] = setting_of(cell, column.header, column.unit, typed.schema.decimal)
            except UnclearMark as unclear:
                raise unclear.placed(table.place(number, position)) from None
    return [known[cell] for cell in table.column(position)]


def _inputs(
    typed: TypedTable, position: int, rows: Bools, known: Collection[str]
) -> dict[str, Floats]:
    """The model inputs from one column, by name: its numbers, or a 0/1 input for each category.

    Each has one value for each table row that the mask `rows` selects. The `known` categories are
    left out, since they have inputs elsewhere.
    """
    column = typed.schema.columns[position]
    settings = [
        setting for setting, taken in zip(_settings(typed, position), rows, strict=True) if taken
    ]
    counts = Counter(setting.value for setting in settings if setting.value != "")
    numeric = sum(count for value, count in counts.items() if not isinstance(value, str))
    if not known and numeric >= _NUMERIC_SHARE * counts.total():
        is_test = is_test_temperature(column.header)
        return {
            column.header: np.array(
                [_number(setting, column.unit, is_test) for setting in settings]
            )
        }
    blank = np.array([setting.value == "" for setting in settings], dtype=bool)
    levels = [level for level, _ in counts.most_common() if cell_text(level) not in known]
    return {
        f"{column.header}: {cell_text(level)}": np.where(
            blank, np.nan, [setting.value == level for setting in settings]
        )
        for level in (levels[:MAX_CATEGORIES] if len(counts) > 1 else ())
    }


def _number(setting: SettingValue, unit: str, is_a_test_temperature: bool) -> float:
    """A setting's number in `unit`, or NaN for a word. A blank test temperature is the room's."""
    if is_a_test_temperature and (setting.at_room_temperature or setting.value == ""):
        setting = SettingValue(USUAL_ROOM, "°C")
    convert = conversion(setting.unit, unit)
    return convert(setting.value) if convert and not isinstance(setting.value, str) else np.nan


def _varies(column: Floats) -> bool:
    """Whether the column has at least two different finite values."""
    return len(np.unique(column[np.isfinite(column)])) > 1
