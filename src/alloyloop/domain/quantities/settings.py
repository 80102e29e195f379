"""The value of a treatment or a test condition, in the form in which two are compared."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from math import isclose

from alloyloop.domain.errors import Refusal
from alloyloop.domain.quantities.headers import parse_header
from alloyloop.domain.quantities.numbers import NumberReader, UnclearMark, is_blank
from alloyloop.domain.quantities.units import conversion, is_temperature, is_unit, same_unit
from alloyloop.domain.quantities.vocabulary import (
    USUAL_ROOM,
    is_room_temperature,
    is_size,
    is_test_temperature,
)
from alloyloop.domain.text import Cell, fold

_ROOM = re.compile(r"r\.?t\.?|(room|ambient)(temp(\.|erature)?)?|raumtemperatur|室温")
_MACHINING = 0.1
"""Specimens whose sizes differ by up to this share are meant to be alike."""
_ROUNDED_TEMPERATURE = 5.0
"""By how many degrees a converted temperature may differ: a lab may use 1270 K for 1000 °C."""


@dataclass(frozen=True)
class SettingValue:
    """The value of a treatment or a test condition, in a form that can be compared with another."""

    value: float | str
    """A number, or a word without case or spaces. It is empty for a blank."""
    unit: str = ""
    at_room_temperature: bool = False
    """Whether it is the temperature of a test, and the room's."""
    tolerance: float = 1e-6
    """By what share of itself a number may differ from one that it agrees with."""

    def agrees_with(self, other: "SettingValue") -> bool:
        """Whether the two are the same word, the same number in any unit, or room temperature."""
        if self.at_room_temperature and other.at_room_temperature:
            return True
        if isinstance(self.value, str) or isinstance(other.value, str):
            return self.value == other.value
        if not (convert := conversion(self.unit, other.unit)):
            return False
        is_converted = self.unit and other.unit and not same_unit(self.unit, other.unit)
        slack = _ROUNDED_TEMPERATURE if is_converted and is_temperature(self.unit) else 0
        return isclose(convert(self.value), other.value, rel_tol=self.tolerance, abs_tol=slack)


def is_room(cell: Cell) -> bool:
    """Whether the cell says room temperature in words."""
    return isinstance(cell, str) and bool(_ROOM.fullmatch(fold(cell)))


@lru_cache(maxsize=2**16)
def setting_of(cell: Cell, header: str = "", unit: str = "", decimal: str = "?.") -> SettingValue:
    """Reads a cell under this header as a comparable number with its unit, or as a word.

    A unit in the cell prevails over `unit`, and that over the header's. Raises `UnclearMark` for a
    number like `1,000`, unless `decimal` settles it.
    """
    unit = unit or parse_header(header).unit
    if is_room(cell):
        return SettingValue(USUAL_ROOM, "°C", at_room_temperature=True)
    try:
        number = NumberReader(decimal).number(cell)
    except UnclearMark:
        raise
    except Refusal:
        number = None
    if not number or (number.unit and not is_unit(number.unit)):
        return SettingValue("" if is_blank(cell) else fold(str(cell)))
    unit = number.unit or unit
    at_room = is_test_temperature(header, unit) and is_room_temperature(number.value, unit)
    return SettingValue(number.value, unit, at_room, _MACHINING if is_size(header) else 1e-6)


def same_setting(a: Cell, b: Cell, header: str = "", other_header: str | None = None) -> bool:
    """Whether two cells give the same setting. `other_header` is that of `b`, if it has another."""
    first, second = setting_of(a, header, "", "."), setting_of(b, other_header or header, "", ".")
    return first.agrees_with(second)


def setting_key(cell: Cell) -> float | str:
    """A key that is equal for a column's cells with the same setting, like `500 °C` and `500`."""
    with suppress(UnclearMark):
        return setting_of(cell).value
    return cell
