"""The one vocabulary of properties, treatments, test conditions and labels.

A column is a result or a label only if every word of its header is known, since replicates may
differ in those. One word is enough for a treatment or a condition, in which they must agree.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from enum import auto
from functools import lru_cache
from math import inf

from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.quantities.units import (
    are_different_hardness_scales,
    is_temperature,
    is_time,
    lone_name,
)
from alloyloop.domain.text import Term

_ROOM = {"degC": (15, 30), "K": (288, 303.15), "degF": (59, 86)}
"""By unit, the range in which a test temperature is room temperature."""
_BARE_KELVINS = (293, 298.2)
"""The numbers that mean room temperature in K without a unit. 290 and 300 are more likely °C."""
USUAL_ROOM = 25.0
"""The temperature in °C that `RT` stands for."""


class QuantityKind(Term):
    """What sort of thing a column holds, which decides whether replicates must agree in it."""

    PROPERTY = auto()
    TREATMENT = auto()
    """A step that makes another material, and so affects every property."""
    TEST_CONDITION = "test condition"
    """A condition that affects only the property that was measured under it."""
    LABEL = auto()
    """A note of who, when or where, which affects no property."""
    UNKNOWN = auto()


@dataclass(frozen=True)
class Quantity:
    """What a column holds, as far as its header tells."""

    kind: QuantityKind
    name: str = ""
    """The name of a known property; or else "time", "temperature", "setting" or nothing."""
    unit: str = ""
    """Its usual unit, which also gives its dimension."""


def _property(name: str, unit: str) -> Quantity:
    return Quantity(QuantityKind.PROPERTY, name, unit)


PROPERTIES = {
    r"(vickers|micro|nano|indentation)*(hardness|hv|vhn?|vickers)(vickers|hv|vhn)*": _property(
        "hardness", "HV"
    ),
    r"(tensile|compressive|offset)*"
    r"((yield|proof)(strength|stress|point)|t?ys|yts|rp|[σs]y|sigmay)+": (
        _property("yield_strength", "MPa")
    ),
    r"(ultimate)?tensilestrength|ultimate(tensile)?(strength|stress)|uts|rm": _property(
        "tensile_strength", "MPa"
    ),
    r"(tensile|total|fracture|percent)*(elongation|elong|el|ductility)"
    r"(t|(to|after)?(break|fracture|failure))?|strain(to)?(break|fracture|failure)": _property(
        "elongation", "%"
    ),
    r"(youngs?|elastic|tensile|indentation|e)*modulus(ofelasticity|e)?|youngs": _property(
        "modulus", "GPa"
    ),
}
"""The room-temperature properties that other labs' headers are matched to, by name pattern."""
NAMED = {quantity.name: quantity for quantity in PROPERTIES.values()}
"""The quantities of `PROPERTIES`, by their names."""
_WITH_A_STRESS_UNIT = {"yield": "yield_strength", "tensileyield": "yield_strength", "e": "modulus"}
"""Names that mean a property only beside a unit of stress. A bare yield may be a process's."""
QUALIFIERS = {"measured", "mean", "avg", "average", "exp", "experimental", "value", "at", "rt"}
"""Words in a header that do not change which property it names."""
_FILLER_WORDS = QUALIFIERS | {"room"}
TEST_TEMPERATURE = Quantity(QuantityKind.TEST_CONDITION, "temperature", "°C")


def _any_of(words: str) -> re.Pattern[str]:
    """A pattern for any of these words or phrases. An underscore is the space in a phrase."""
    return re.compile(rf"\b(?:{'|'.join(words.split())})\b".replace("_", " "))


_RESULT = _any_of(
    r"(yield|proof|flow|tensile|ultimate|fracture|break\w*|residual)"
    r"_(stress|point|load|force) "
    r"(melting|liquidus|solidus|solvus|transus|curie|debye|n[eé]el|transition|transformation|onset"
    r"|crystalli[sz]ation(_peak)?|(martensite|austenite)_(start|finish|peak)|m[sfp]|a[fp]"
    r"|as(?!_[a-z]+(t|ed)\b))(_(temperature|point|range))? "
    r"(solidification|freezing|supercooled_liquid)_range (rupture|failure)_time "
    r"time_to_(rupture|failure|fracture) (corrosion|wear|creep|steady_state_strain|oxidation)_rate "
    r"reduction_(of|in)_area area_reduction (grain|crystallite|precipitate)_(size|diameter) "
    r"(weight|mass)_?(gain|loss|change) (impact|absorbed|charpy|fault)_energy poissons?_ratio "
    r"lattice_(parameter|constant) (volume|phase)_fraction strain_(to|at)_(rupture|failure|break) "
    r"(corrosion|pitting)_(potential|current) heat_capacity specific_heat core_loss "
    r"\w*hardness hv vhn? hr[abcf] hbw? strength yield uts t?ys yts r[pm] re[hl] el elongation "
    r"ductility modulus density toughness charpy life cycles_to_failure conductivity resistivity "
    r"coercivity permeability saturation magneti[sz]ation magnetostriction remanence hysteresis "
    r"enthalpy expansion cte tec misfit porosity roughness dbtt sfe t[gxlmc] [ei]corr epit "
    r"diag(_[hv12])? conversion extension stiffness drift(_rate)? er maximum_load "
    r"fm(ax)? max(imum)?_force a(_\d+(_mm)?)?$ agt? ra "
    r"d_?max critical_(casting_)?diameter vec entropy electronegativity "
    r"diagonals? d_[12] (indent\w*|contact|penetration)_depth h_?(max|c|f)"
)
_OF_A_RESULT = _any_of(
    r"\d+([.,]\d+)? vickers rockwell brinell knoop micro nano indentation tensile "
    r"compressive shear bulk youngs? elastic reduced ultimate proof offset uniform total "
    r"fracture rupture creep quenching tempering as cast max "
    r"fatigue impact hot electrical thermal magnetic relative specific martensite austenite glass "
    r"gamma prime beta plastic primary secondary initial final aged post "
    r"min maximum minimum mean avg average median exp experimental measured value name units? log "
    r"of at to after the coefficient break rt converted automatic"
)
_ALWAYS_A_LABEL = _any_of(
    r"date datum timestamp clock operator (sd|std|stdev|stderr|deviation)$ dois? "
    r"as_given replicates "
    r"(measur|test|check|enter|approv|record|prepar|analy[sz]|review|submitt|creat|sign)ed_(by|on) "
    r"(made|done|run)_(by|on)"
)
_A_REMARK = _any_of(
    r"sd std stdev deviation error uncertainty calc(ulated)? predicted notes? comments? remarks?"
)
"""Words that turn a result into a label, but not a treatment or a test condition."""
_LABEL = _any_of(
    r"\d+ id no nr num number index count n row sample specimen test indent\w* "
    r"reading measurement replicate repeat rep run trial point spot site position pos location "
    r"coord\w* [xyz] user technician analyst tester student who initials lab instrument machine "
    r"device when year image picture photo file\w* path url link ref reference source citation "
    r"paper author title batch heat melt alloy lot serial name of mean avg average sum total "
    r"coupon piece bar replica duplicate seq record order job report certificate mount attempt "
    r"messung punkt prüfer person researcher shift equipment rh cv observations? "
    r"humidity pareto remake meas impression stage region label inspector engineer created "
    r"(distance|depth)_(from|to)_(the_)?(edge|cent(re|er)) fracture_(location|position)"
)
_A_SIZE = re.compile(
    r"(specimen |sample |initial |original |final )*"
    r"(thickness|width|diameter|(cross section(al)? )?area|gau?ge length|length"
    r"|[abdls] [0ou]|[ls]u)"
)
_OFTEN_MISSPELT = "annealing tempering quenching solution normalizing homogenization sintering"
_VAGUE = re.compile(r"name|alloy|alloy name|[xyzn]? ?\d+")
"""Headers that are not safe as labels.

A name may tell a treatment, as `C300 (aged)` does, and `X3` may be any input.
"""
_TREATMENT = re.compile(
    _any_of(
        r"temper(ed|ing)? aged? ageing anneal\w* solution\w* homogeni\w+ quench\w* sinter\w* "
        r"austeniti[sz]\w+ normali[sz]\w+ carburi\w+ nitriding recrystalli[sz]ation \w*treat\w* ht "
        r"process\w* route (cold|hot|warm)_(work|roll)\w* rolling forging extrusion hip cooling "
        r"soak\w* furnace_temperature manufactur\w* fabrication deformation swaging drawing "
        r"extruded rolled forged ecap passes laser_power scan\w*_(speed|velocity) hatch\w* "
        r"layer_thickness deposition substrate_temperature sputter\w* synthesis casting coiling "
        r"calcination as_(cast|built|received) "
        r"(initial|starting|material|sample)_(condition|state) "
        r"cooled reheat\w* reflow milling t_?(sol|age|ageing|ann|anneal) "
        r"irradiation \w*behandlung auslagerung\w* gl[üu]h\w+"
    ).pattern
    + r"|^p \w|^(condition|state|(cw|cr|thickness)? ?reduction( ratio)?)$"
    + "|处理|时效|退火|固溶|時効|処理|挤压|отпуск|закал|отжиг|старени"
)
_TEST_CONDITION = re.compile(
    _any_of(
        r"stress load strain_(rate|amplitude|range) frequency test_conditions? atmosphere "
        r"environment medium electrolyte orientation direction exposure\w* [rs]\w*_ratio loading "
        r"(oxidation|corrosion|immersion|wear|fatigue)_(temperature|time) "
        r"test_(type|mode|method|time|duration|pressure|speed|force) type_of_test"
    ).pattern
    + "|应力"
)
_A_STATE = _any_of(r"cast wrought arc induction lpbf slm ebm ded sps weld haz tension compression")
_DATE = re.compile(r"(19|20)\d\d[-./]\d\d?[-./]\d\d?\b|\d\d?[-./]\d\d?[-./](19|20)\d\d\b")
_A_SETTING = _any_of(
    r"pressure power speed velocity ph concentration dose fluence energy_density heat_input"
)
_OF_A_TEST = _any_of(
    r"test\w* испытани\w (试验|测试)\w* measurement service tensile compression creep "
    r"ambient room lab"
)
_QUALIFIER = _any_of(
    r"hot high elevated cryo\w* specific ratio shear bulk hr[abc]? hbw? rockwell brinell "
    r"log ln sd std"
)
_DIFFERENCE = _any_of(
    r"hysteresis range span width window delta δ\w* dt\w? (under|super)cool\w* "
    r"diff\w* rise drop gap change increase decrease interval minus shift"
)
_SIGNED = _any_of(
    r"log\d* ln lg db sfe tcr cte dbtt ms delta δ\w* change shift offset temperature enthalpy "
    r"(formation|fault|free|binding|mixing)_energy potential voltage misfit seebeck m?e?v "
    r"magnetostriction residual expansion poisson"
)
_A_SHARE = _any_of(
    r"porosity fraction share densi(ty|fication) reduction_(of|in)_area area_reduction coverage "
    r"reflect(ance|ivity) selectivity efficiency recrystalli[sz]ed retained_austenite ferrite"
)
_FAMILIES = {
    "other": r"ratio|specific|/|\b(log\d*|ln|sd|std)\b|hardenab|hardening|fatigue life",
    "hardness": r"hardness|\b(hv|hr[abc]|hbw?|vhn|vickers)\b",
    "strength": r"strength|stress|yield|proof|\b(uts|t?ys|rp|rm)\b",
    "ductility": r"elong|ductil|strain to",
}
_TEMPERATURE_IN_A_NAME = re.compile(
    r"(?<![\d.])(-?\d+(?:\.\d+)?)[\s_]*(?:°|deg)?\s*([ckf])(?![a-z])"
)


@lru_cache(maxsize=4096)
def quantity_of(header: str, unit: str = "") -> Quantity:
    """Classifies a header as a property, a treatment, a test condition, a label or unknown.

    `unit` is a unit that is stated elsewhere, and prevails over one in the header.
    """
    parsed = parse_header(header)
    unit, words = unit or parsed.unit, " ".join(parsed.words)
    if _ALWAYS_A_LABEL.search(words):
        return Quantity(QuantityKind.LABEL)
    name = _dimension(words, unit or parsed.possible_unit)
    if not is_qualified(header) and (named := _named_property(parsed, unit)):
        return named
    # The measured pools mark their results with y_. A bare h or d is a depth or a diagonal.
    is_about_an_indent = words in ("h", "d") and unit in ("µm", "um", "μm", "nm")
    is_about_an_indent = (
        is_about_an_indent or are_different_hardness_scales(unit, "HK") or unit == "HK"
    )
    if header.startswith("y_") or is_about_an_indent or _is_a_result(_A_REMARK.sub("", words)):
        return Quantity(QuantityKind.LABEL if _A_REMARK.search(words) else QuantityKind.PROPERTY)
    if _OF_A_TEST.search(words) and name == "temperature" and not words.startswith("p "):
        return TEST_TEMPERATURE
    if _is_a_treatment(words) and (name or not _RESULT.search(words)):
        return Quantity(QuantityKind.TREATMENT, name)
    if _TEST_CONDITION.search(words):
        return Quantity(QuantityKind.TEST_CONDITION, name)
    is_plain = not _VAGUE.fullmatch(words) and not _LABEL.sub("", words).strip()
    if name != "time" and (_A_REMARK.search(words) or (is_plain and (words or header == "#"))):
        return Quantity(QuantityKind.LABEL)
    is_setting = _A_SETTING.search(words) or lone_name(unit) in ("W", "kW") or unit.endswith("m/s")
    return Quantity(QuantityKind.UNKNOWN, name or ("setting" if is_setting else ""))


def is_size(header: str) -> bool:
    """Whether the header names a specimen's dimension, such as its thickness or gauge length."""
    return bool(_A_SIZE.fullmatch(" ".join(parse_header(header).words)))


def is_test_temperature(header: str, unit: str = "") -> bool:
    """Whether the header names a test temperature, or a bare temperature that may be one."""
    bare = parse_header(header).words in (("t",), ("temperature",))
    quantity = quantity_of(header, unit)
    return quantity == TEST_TEMPERATURE or (bare and quantity.name == "temperature")


def is_room_temperature(value: float, unit: str) -> bool:
    """Whether a temperature is the room's. One without a unit may be in °C or in K."""
    spans = [_ROOM.get(lone_name(unit), (inf, inf))] if unit else [_ROOM["degC"], _BARE_KELVINS]
    return any(low <= value <= high for low, high in spans)


def is_date(cell: str | float) -> bool:
    """Whether the cell starts with a date that has a four-digit year, like `2026-03-01`."""
    return isinstance(cell, str) and bool(_DATE.match(cell))


def names_states(cells: Iterable[str | float]) -> bool:
    """Whether the cells are short labels of differing material states, like `cast` and `aged`.

    Kinds of test, like `tension` and `compression`, count too. A label has at most four words.
    """
    labels = [" ".join(Header(cell).words) for cell in cells if isinstance(cell, str)]
    matches = (_TREATMENT.search(label) or _A_STATE.search(label) for label in labels)
    states = {match[0] if match else None for match in matches}
    return len(states) > 1 and all(label.count(" ") < 4 for label in labels)


def is_signed(*titles: str) -> bool:
    """Whether a name, header or unit is that of a quantity that can be negative."""
    return bool(_SIGNED.search(re.sub(r"[_()\[\]]", " ", " ".join(titles)).lower()))


def is_share_of_a_whole(*titles: str) -> bool:
    """Whether any of these names or headers is of a property that ends at 100%, like porosity."""
    return any(_A_SHARE.search(" ".join(parse_header(title).words)) for title in titles)


def is_logarithm(*titles: str) -> bool:
    """Whether any of these names or headers has the word `log`, `ln` or `lg`."""
    return any({"log", "ln", "lg"} & {*parse_header(title).words} for title in titles)


def is_difference(*titles: str) -> bool | None:
    """Whether these names or headers are of a temperature difference; None if they do not say."""
    phrases = [" ".join(parse_header(title).words) for title in titles]
    words = " ".join(phrases)
    # Tx-Tg names two temperatures.
    if _DIFFERENCE.search(words) or any(len(_RESULT.findall(phrase)) > 1 for phrase in phrases):
        return True
    return False if _RESULT.search(words) or re.search(r"temperatur|^t\b|温度", words) else None


def family_of(*titles: str) -> str:
    """Returns "hardness", "strength", "ductility" or "other" for a property's names or headers."""
    text = " ".join(titles).lower().replace("log10", "log")
    text = re.sub(r"n/mm|kgf/mm|/ ?[mg]pa|/ ?%|[_\d.]", " ", text)
    return next((name for name, words in _FAMILIES.items() if re.search(words, text)), "other")


def is_qualified(title: str) -> bool:
    """Whether a name says that its property is not the plain one: hot, specific, or a ratio."""
    header = parse_header(title)
    heated = not all(is_room_temperature(*stated) for stated in _temperatures_in(header.stem))
    return heated or "/" in header.stem or bool(_QUALIFIER.search(" ".join(header.words)))


def _temperatures_in(title: str) -> list[tuple[float, str]]:
    """The (temperature, unit) pairs in a name such as `YS at 800 °C`. `YS_800` has no unit."""
    plain = title.lower()
    bare = re.findall(
        r"(?<![\d.,])\d{3,}", re.sub(r"hv\s*\d+", "", _TEMPERATURE_IN_A_NAME.sub("", plain))
    )
    stated = [*_TEMPERATURE_IN_A_NAME.findall(plain), *((number, "") for number in bare)]
    return [(float(number), unit.upper()) for number, unit in stated]


def _named_property(header: Header, unit: str) -> Quantity | None:
    """The entry of `PROPERTIES` that a header names, or None.

    Every word must be accounted for, so a hot, shear or specific property is none of them.
    """
    stem = re.sub(
        r"^y_(?=..)|room temperature", "", _TEMPERATURE_IN_A_NAME.sub(" ", header.stem.lower())
    )
    # Numbers are loads and offsets, as in HV0.5 and Rp0.2.
    words = "".join(
        word for word in Header(stem).words if word not in _FILLER_WORDS and not word[0].isdigit()
    )
    if words in _WITH_A_STRESS_UNIT and re.fullmatch(r"[kmg]?pa|[kmp]si|n/mm.*", unit.lower()):
        return NAMED[_WITH_A_STRESS_UNIT[words]]
    return next(
        (quantity for pattern, quantity in PROPERTIES.items() if re.fullmatch(pattern, words)), None
    )


def _dimension(words: str, unit: str) -> str:
    """Returns "time" or "temperature" if the unit or else the words show one; otherwise ""."""
    if is_time(unit) or is_temperature(unit):
        return "time" if is_time(unit) else "temperature"
    if re.search(r"temperatur|температур|温度|^(test )?t( test)?$", words):
        return "temperature"
    timed = re.search(
        r"time|duration|dwell|\bhold\b|\b(hours?|minutes?|seconds?|days?)$|时间", words
    )
    return "time" if timed else ""


def _is_a_treatment(words: str) -> bool:
    """Whether the words of a header name a treatment, even with a small spelling mistake."""
    long = (word for word in words.split() if len(word) > 6 and not word.startswith("temperatur"))
    misspelt = (get_close_matches(word, _OFTEN_MISSPELT.split(), 1, 0.87) for word in long)
    return bool(_TREATMENT.search(words)) or any(misspelt)


def _is_a_result(words: str) -> bool:
    """Whether a header has a word for a measured result, and otherwise only qualifiers."""
    rest, results = _RESULT.subn("", words)
    return bool(results) and not _OF_A_RESULT.sub("", rest).strip()
