"""Which literature model a property's name asks for, and in which unit."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import fold


@dataclass(frozen=True)
class Kind:
    """A property that has a literature model."""

    pattern: str
    """Its names, without spaces, units or words that change nothing."""
    units: Mapping[str, float]
    """The size of each, in the first, which is the model's own."""

    @property
    def unit(self) -> str:
        return next(iter(self.units))


KINDS = {
    "hardness": Kind(
        r"(vickers|micro|nano|indentation)*(hardness|hv|vhn|vickers)(vickers|hv|vhn)*",
        {"HV": 1, "GPa": 1000 / 9.807, "MPa": 1 / 9.807},
    ),
    "yield_strength": Kind(
        r"(tensile|compressive|offset)*((yield|proof)(strength|stress|point)|t?ys|rp|[σs]y|sigmay)+",
        {"MPa": 1, "GPa": 1000, "ksi": 6.894757, "psi": 0.006894757, "Pa": 1e-6},
    ),
    "elongation": Kind(
        r"(tensile|total|fracture|percent)*(elongation|elong|el|ductility)"
        r"(t|(to|after)?(break|fracture|failure))?|strain(to)?(break|fracture|failure)",
        {"%": 1, "fraction": 100},
    ),
    "modulus": Kind(
        r"(youngs?|elastic|tensile|indentation|e)*modulus(ofelasticity|e)?|youngs",
        {"GPa": 1, "MPa": 1e-3, "Msi": 6.894757, "ksi": 0.006894757, "Pa": 1e-9},
    ),
}
_NEEDS_A_UNIT = {"yield": "yield_strength", "tensileyield": "yield_strength", "e": "modulus"}
"""A bare yield may be a process's."""
_SPELLINGS = {"pct": "%", "percent": "%", "vickers": "hv", "vhn": "hv"}
_IDLE = {"measured", "mean", "avg", "average", "exp", "experimental", "rt", "room", "temperature"}
_ROOM = (10.0, 40.0)
"""°C"""
_TEMPERATURE = re.compile(r"(?<![\d.])(-?\d+(?:\.\d+)?)[\s_]*(?:°|deg)?\s*([ckf])(?![a-z])")
_TEST_TEMPERATURE = re.compile(
    r"(?:(?:test|testing|tensile|measurement|service|p) )*(?:temperature|temp|t)(?: of)?(?: test)?"
    r"(?: deg)?(?: ([ckf]))?"
)


def wanted_kinds(spec: Spec) -> dict[str, str]:
    """By measured property, the model that it names or is named for, whatever the chemistry."""
    heated = any(
        not _is_room(variable.column or variable.name, variable.unit, level)
        for variable in spec.process
        if "test" in fold(variable.column or variable.name)
        for level in variable.proposable
    )
    kinds = {
        name: forced_kind(one) if one.estimate else None if heated else recognised_kind(one)
        for name, one in spec.measured.items()
    }
    return {name: kind for name, kind in kinds.items() if kind}


def forced_kind(one: Property) -> str | None:
    prefix, colon, written = fold(one.estimate or "").partition(":")
    if prefix != "literature" or not colon:
        return None
    for kind in KINDS:
        if fold(kind) == written.replace("-", ""):
            return kind
    hint = nearest(written, KINDS)
    raise Refusal(f'"{one.name}": estimate: there is no literature model "{written}".{hint}')


def recognised_kind(one: Property) -> str | None:
    """Every word must be accounted for, so a hot, shear or specific property is none of ours."""
    if not all(_is_room(header, None, value) for header, value in one.where.items()):
        return None
    titles = [one.name, *filter(None, [one.column])]
    kinds = {kind for title in titles if (kind := _kind_named(one, title))}
    if len(kinds) != 1 or any(map(_is_another_property, titles)):
        return None
    kind = kinds.pop()
    return kind if unit_of(one, kind) or not one.stated_unit else None


def unit_of(one: Property, kind: str) -> str | None:
    """Of the kind's units, the one that the property's unit, column or name shows."""
    units = {fold(unit): unit for unit in KINDS[kind].units}
    for title in [one.unit] if one.unit else [one.column or "", one.name]:
        for word in reversed(_words(title)):
            if unit := units.get(_SPELLINGS.get(word, word)):
                return unit
    return None


def _kind_named(one: Property, title: str) -> str | None:
    # Numbers are loads and offsets, as in HV0.5 and Rp0.2. A leading y marks a table's output.
    plain = re.sub(r"^y_(?=..)|0[.,]2\s*%", "", _TEMPERATURE.sub(" ", _plain(title)))
    words = [word for word in _words(plain) if word not in _IDLE]
    for name, kind in KINDS.items():
        units = {fold(unit) for unit in kind.units} - {"hv"}
        rest = "".join(word for word in words if word not in units | {"at", "pct"})
        if re.fullmatch(kind.pattern, rest):
            return name
        if _NEEDS_A_UNIT.get(rest) == name and unit_of(one, name):
            return name
    return None


def _is_another_property(title: str) -> bool:
    """What one of name and column may say against the other."""
    plain = _plain(title)
    degrees = [_celsius(float(value), scale) for value, scale in _TEMPERATURE.findall(plain)]
    # A large number without a unit, as in YS_1000, is a temperature too.
    bare = re.findall(r"(?<![\d.,])\d{3,}", re.sub(r"hv\s*\d+", "", _TEMPERATURE.sub(" ", plain)))
    other = (
        r"hot|high|elevated|cryo\w*|specific|ratio|shear|bulk|uts|hr[abc]?|hbw?|rockwell|brinell"
    )
    return (
        any(not _ROOM[0] <= value <= _ROOM[1] for value in degrees)
        or bool(bare)
        or "/" in plain.replace("n/mm2", "").replace("kgf/mm2", "")
        or any(re.fullmatch(f"{other}|log|ln|sd|std|stdev", word) for word in _words(plain))
    )


def _is_room(header: str, unit: str | None, value: float | str) -> bool:
    """True, too, of a condition that is no test temperature. With no unit, °C or K will do."""
    if not (match := _TEST_TEMPERATURE.fullmatch(" ".join(_words(header)))):
        return True
    scales = match[1] or "".join(_words(unit or ""))[-1:] or "ck"
    if isinstance(value, str):
        if not (written := re.match(r"(-?\d+(?:\.\d+)?)\W*([ckf]?)", _plain(value))):
            return fold(value) in ("rt", "room", "roomtemperature", "ambient")
        value, scales = float(written[1]), written[2] or scales
    return any(_ROOM[0] <= _celsius(value, scale) <= _ROOM[1] for scale in scales)


def _celsius(value: float, scale: str) -> float:
    return {"k": value - 273.15, "f": (value - 32) / 1.8}.get(scale, value)


def _plain(title: str) -> str:
    text = unicodedata.normalize("NFKC", title).casefold().removeprefix("property:")
    return re.sub(r"['’]|\$\^\\circ\$", "", text)


def _words(title: str) -> list[str]:
    plain = _plain(title).replace("n/mm2", "mpa").replace("kgf/mm2", "hv")
    return re.findall(r"[^\W\d_]+|%", plain)
