"""The properties that shipped knowledge predicts, as labs name them and in the units they use.

A name is recognised only if every word of it is accounted for, and its unit suits it. Common units
are listed here, so that `status` need not load pint.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial

import numpy as np

from alloyloop.domain.arrays import Floats
from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.quantities.rough_conversions import ROUGH, RoughConversion
from alloyloop.domain.quantities.units import Conversion, conversion, plain_text
from alloyloop.domain.quantities.vocabulary import (
    NAMED,
    PROPERTIES,
    QUALIFIERS,
    is_room_temperature,
)


@dataclass(frozen=True)
class PropertyKind:
    """A property that shipped knowledge knows, with the names and units that labs use for it."""

    unit: str
    """Its usual unit, in which laws and models answer."""
    names: str
    """A pattern for its names, in lower case and without spaces or numbers."""
    sizes: Mapping[str, float] = field(default_factory=dict)
    """Other units, as patterns for `unit_key`, and how many of the usual unit each is."""
    short_names: str = ""
    """A pattern for the names that mean this property only beside a unit that suits it."""


_STRESS = {"mpa|nmm2": 1, "gpa": 1e3, "ksi": 6.894757, "psi": 6.894757e-3, "pa": 1e-6}
_STRESS |= {"kgf?mm2": 9.80665, "msi": 6894.757}
_NAME_PATTERNS = {quantity.name: pattern for pattern, quantity in PROPERTIES.items()}
_POINT = "(temperature|point)?"

KINDS = {
    "hardness": PropertyKind(
        "HV",
        _NAME_PATTERNS["hardness"]
        + "|(rockwell|brinell|knoop)[bc]?(hardness)?|hr[abc]|hbw?|bhn|härte",
        {r"(hv|vhn?)\d*|vickers|kgf?mm2": 1, "gpa": 101.9716, "mpa": 0.1019716},
    ),
    "yield_strength": PropertyKind(
        "MPa", _NAME_PATTERNS["yield_strength"] + "|re[hl]", _STRESS, "(tensile)?yield|proof|re"
    ),
    "tensile_strength": PropertyKind(
        "MPa",
        _NAME_PATTERNS["tensile_strength"] + "|(σ|sigma)(b|u|uts)",
        _STRESS,
        "ts|tensile|ultimate",
    ),
    "elongation": PropertyKind(
        "%",
        _NAME_PATTERNS["elongation"] + "|(fracture|failure)strain",
        {"pct": 1, "frac(tion)?": 100},
        "a|te|fel",
    ),
    "modulus": PropertyKind(
        "GPa", _NAME_PATTERNS["modulus"], {key: size / 1e3 for key, size in _STRESS.items()}, "e"
    ),
    "density": PropertyKind(
        "g/cm³",
        "(mass|bulk|archimedes|alloy)?density|specificgravity|dichte",
        {"g(cm3|cc|ml)|kg(dm3|l)|[mt]g?m3": 1, "kgm3": 1e-3, "lbin3": 27.6799},
        "rho|ρ",
    ),
    "electrical_conductivity": PropertyKind(
        "%IACS",
        "elec(tric(al)?)?cond(uctivity)?|iacs|elektrischeleitfähigkeit",
        {"(pct)?iacs(pct)?|pct": 1, "msm1?|mohmmm2": 1 / 0.58, "sm1?": 1 / 0.58e6},
        "cond(uctivity)?|ec|σ|sigma",
    ),
    "resistivity": PropertyKind(
        "µΩ cm",
        "(electric(al)?)?resistivity",
        {"(u|micro)ohmcm|1[0e]8ohmm": 1, "(u|1[0e]6)ohmm|ohmmm2m": 100, "nohmm": 0.1, "ohmm": 1e8},
        "rho|ρ",
    ),
    "thermal_conductivity": PropertyKind(
        "W/(m K)", "therm(al)?cond(uctivity)?", {"wm1?k1?": 1}, "conductivity|k|κ|λ|kappa|tc"
    ),
    "martensite_start": PropertyKind(
        "°C", f"(ms|martensit(e|ic)(transformation)?start(ms)?){_POINT}"
    ),
    "bainite_start": PropertyKind("°C", f"(bs|bainit(e|ic)start(bs)?){_POINT}"),
    "ac1": PropertyKind("°C", f"a[ce]?_one{_POINT}"),
    "ac3": PropertyKind("°C", f"a[ce]?_three{_POINT}"),
    "gamma_prime_solvus": PropertyKind("°C", f"t?(γ|gamma)?(prime|p)?solvus{_POINT}"),
    "creep_life": PropertyKind(
        "h",
        "(creep|stress)?rupture(life|lifetime|time)|creeplife(time)?|timeto(creep)?rupture",
        {"h|hrs?|hours?": 1, "min": 1 / 60, "s": 1 / 3600, "d|days?": 24},
    ),
    "fatigue_strength": PropertyKind(
        "MPa", "(rotating)?(bending)?(fatigue|endurance)(strength|limit)", _STRESS, "fatigue"
    ),
    "saturation_magnetisation": PropertyKind(
        "T",
        "(magnetic)?saturation(magnetic)?(magneti[sz]ation|polari[sz]ation|induction|fluxdensity)"
        "([mbj]s)?|magneticsaturation",
        {"t|tesla": 1, "mt": 1e-3, "kgs?": 0.1, "gs?|gauss": 1e-4, "kam|emu(cm3|cc)": 1.256637e-3},
        "(μ|mu)?[mbj]s(at)?|saturation|magneti[sz]ation|σs",
    ),
    "coercivity": PropertyKind(
        "A/m",
        "(magnetic)?coercivity(hc)?|coercive(field|force)(hc)?",
        {"am1?": 1, "kam1?": 1e3, "acm": 100, "oe": 79.5775, "koe": 79577.5, "mt": 795.775},
        "hc",
    ),
    "curie_temperature": PropertyKind("°C", f"t?curie{_POINT}(tc)?|ctemp", {}, "tc"),
    "thermal_expansion": PropertyKind(
        "1e-6/K",
        "(coefficientof)?(linear)?(thermal)?(linear)?expansion(coeff(icient)?)?|cte|tec",
        {"x?(1[0e]0?6|e6|ppm|umm|micro)([kc]1?)?": 1, "1?[kc]1?": 1e6},
        "α|alpha",
    ),
    "casting_diameter": PropertyKind(
        "mm",
        "dmax|criticaldiameter|(critical|max(imum)?)?castingdiameter|criticalcastingthickness",
        {"mm": 1, "cm": 10},
        "dc|gfa|glassformingability",
    ),
    "supercooled_range": PropertyKind(
        "K", "supercooled(liquid)?(range|region)|(d|δ|delta)tx|txtg", {"[kc]": 1, "f": 5 / 9}
    ),
    "pitting_resistance": PropertyKind("PREN", "pren?|pittingresistance(equivalent)?(number)?"),
}
"""The known properties, by the name that `quantity` takes in a spec."""
_RANKED_BY = {
    "pitting_resistance": "pittingpotential|epit|cpt|criticalpitting(temperature)?",
    "electrical_conductivity": "conductivity",
    "tensile_strength": "strength",
}
"""By known property, a pattern for the names that only rise with it, on an unknown scale.

They are names of other properties, or names with two meanings.
"""
_CELSIUS = {"c|celsius": Conversion(), "k|kelvin": Conversion(1, 273.15), "f": Conversion(1.8, 32)}
_STATE_WORDS = {"as", "aged", "tempered", "tempering", "quenched", "cast", "peak"}
_FILLER_WORDS = QUALIFIERS | _STATE_WORDS | {"prop", "final", "post", "after"}
_LOGARITHM = re.compile(r"(?<![a-z])(log ?10|log|lg|ln)(?![a-z])[ _]*(?:\((.*)\)$)?", re.I)
_TEST_TEMPERATURE = re.compile(r"(?<![\d.e^-])(-?\d{2,4})[ _]*(?:°|deg)? ?([ck])(?![a-z])", re.I)


@dataclass(frozen=True)
class Measure:
    """Which known property a campaign's property is, and how the campaign reports it."""

    quantity: str
    """The key in `KINDS` of the property that laws and models predict."""
    unit: str
    """The unit in which the campaign reports it, like `GPa` or `log10 of h`."""
    convert: Callable[[Floats], Floats] | None
    """Converts from the usual unit of `quantity` to `unit`. None if the two only rise together."""
    roughness: float = 0.0
    """The relative error of `convert`, which is 0 for a true conversion of units."""
    is_proportional: bool = True
    """Whether `convert` is close to a power law, so that relative errors stay relative."""
    test_temperature: float | None = None
    """The test temperature in °C, if the property's name states one other than the room's."""
    is_indirect: bool = False
    """Whether it is a logarithm or another property, which follows from `quantity`."""
    state: str = ""
    """Either "cast" or "quenched", if its name says that it is measured in that state."""


@lru_cache(maxsize=1024)
def measure_of(title: str, unit: str = "") -> Measure | None:
    """The known property and the unit that a name or header gives; None if it is not recognised.

    `unit` is a unit that is stated elsewhere, and prevails over one in the title.
    """
    text, base = _without_logarithm(re.sub(r"^y_(?=..)", "", title.strip()))
    text, temperature = without_temperature(text)
    for stem, written in _names_and_units(text, unit):
        name = _name(stem)
        for quantity, kind in KINDS.items():
            is_short = written and kind.short_names and re.fullmatch(kind.short_names, name)
            if not (is_short or re.fullmatch(kind.names, name)):
                continue
            scale = written or _hardness_scale_in(name)
            if measure := _measure(quantity, scale, base, temperature):
                return replace(measure, state=_state(stem))
    stem = parse_header(text).stem
    ranked = (name for name, pattern in _RANKED_BY.items() if re.fullmatch(pattern, _name(stem)))
    return next(
        (Measure(quantity, unit, None, test_temperature=temperature) for quantity in ranked), None
    )


def measure_as(quantity: str, title: str, unit: str = "") -> Measure:
    """The `Measure` of a property that the spec declares to be `quantity`, whatever its name.

    Its name or header, `title`, still gives the unit, a logarithm and a test temperature. If the
    unit does not suit the quantity, the result has no `convert`.
    """
    text, base = _without_logarithm(title)
    text, temperature = without_temperature(text)
    header = parse_header(text)
    stated = unit or header.unit
    units = [stated] if stated else [header.possible_unit, _hardness_scale_in(_name(text)), ""]
    measures = (
        _measure(quantity, option, base, temperature) for option in units if option or not stated
    )
    return next(filter(None, measures), Measure(quantity, stated, None, 0, True, temperature))


def from_usual_unit(quantity: str, unit: str) -> Conversion | None:
    """The conversion from a quantity's usual unit to `unit`, or None if that unit is not listed."""
    kind, key = KINDS[quantity], unit_key(unit)
    if key in ("", unit_key(kind.unit)):
        return Conversion()
    if kind.unit == "°C":
        return next(
            (from_celsius for keys, from_celsius in _CELSIUS.items() if re.fullmatch(keys, key)),
            None,
        )
    sizes = (size for keys, size in kind.sizes.items() if re.fullmatch(keys, key))
    return Conversion(1 / size) if (size := next(sizes, None)) else None


def unit_key(unit: str) -> str:
    """A unit's letters and digits alone, so that `A/m`, `A_per_m` and `A·m` are alike."""
    text = plain_text(unit).lower().replace("percent", "pct").replace("%", "pct")
    text = re.sub(r"(?<![a-z])(per|deg(rees?)?\.?)|^in ", "", text).replace("×", "x")
    return re.sub(r"[\W_]", "", re.sub("[μµ]", "u", text).replace("ω", "ohm"))


def _measure(quantity: str, unit: str, base: float, temperature: float | None) -> Measure | None:
    """The measure of a quantity that is reported in `unit`, or None if the unit does not suit it.

    `base` is that of the logarithm that is reported, or 0. `temperature` is the test's, in °C.
    """
    key, shown = unit_key(unit), unit or KINDS[quantity].unit
    rough = next((option for option in ROUGH if option.gives(quantity, key)), None)
    to_unit = Conversion() if rough and rough.scale else _any_conversion(quantity, unit)
    if not to_unit:
        return None
    related = rough or RoughConversion(quantity, quantity, "", np.asarray, 0, not to_unit.offset)
    convert = partial(_converted, related, to_unit, base)
    shown = f"{'log10' if base == 10 else 'ln'} of {shown}" if base else shown
    proportional = related.is_proportional and not base
    indirect = bool(base) or related.source != quantity
    return Measure(
        related.source, shown, convert, related.error, proportional, temperature, indirect
    )


def _converted(
    related: RoughConversion, to_unit: Conversion, base: float, values: Floats
) -> Floats:
    """Values of `related.source` as the campaign reports them, in logarithms if `base` is not 0.

    It is a module's function and no closure, so that a `Measure` can go to a worker process.
    """
    converted = related.convert(values) * to_unit.factor + to_unit.offset
    return np.log(np.maximum(converted, 1e-30)) / np.log(base) if base else converted


def _any_conversion(quantity: str, unit: str) -> Conversion | None:
    """The conversion from a quantity's usual unit to `unit`, or None if there is none.

    Only a unit of stress that is not listed, such as kPa or bar, is left to pint.
    """
    is_rare_stress_unit = quantity in NAMED and re.fullmatch(r"[a-z]*pa|.*bar", unit_key(unit))
    return from_usual_unit(quantity, unit) or (
        conversion(KINDS[quantity].unit, unit) if is_rare_stress_unit else None
    )


def _names_and_units(text: str, unit: str) -> Iterator[tuple[str, str]]:
    """Yields each way to split a header into (name, unit). A given `unit` replaces the header's."""
    header = parse_header(text)
    yield header.stem, unit or header.unit
    for gap in re.finditer(r"[ _,(\[]+", text):
        if gap.start() and (ending := text[gap.end() :].strip(" )]")):
            is_own_unit = unit_key(ending) == unit_key(unit)
            if not unit or is_own_unit:
                yield text[: gap.start()], unit or ending


def _name(stem: str) -> str:
    """A header's name part in lower case, without spaces or filler words, for matching `KINDS`.

    Numbers are dropped as loads and offsets, as in HV0.5 and Rp0.2, except those of Ac1 and Ac3. It
    is empty for a ratio, and for a name with what may be a temperature, such as YS_800.
    """
    text = re.sub(r"room[ _]temperature|^prop(erty)?\b", "", stem, flags=re.I)
    if "/" in text or re.search(r"(?<![\d.,])\d{3,}", re.sub(r"(?i)hv ?\d+", "", text)):
        return ""
    words = [word for word in Header(text).words if word not in _FILLER_WORDS]
    if words[:1] in (["a"], ["ac"], ["ae"]) and words[1:2] in (["1"], ["3"]):
        words[1] = "_one" if words[1] == "1" else "_three"
    if words in (["a", gauge] for gauge in ("5", "10", "50", "80")):
        return "elongation"
    return "".join(word for word in words if not word[0].isdigit())


def _state(stem: str) -> str:
    """Returns "quenched" or "cast" if the name says so and names no later treatment; else ""."""
    words = {*Header(stem).words}
    states = () if words & {"aged", "tempered", "tempering"} else ("quenched", "cast")
    return next((state for state in states if state in words), "")


def _hardness_scale_in(name: str) -> str:
    """The hardness scale that a name shows, like `HB` for `brinell`; empty if it shows none."""
    scales = {"HRB": "hrb|rockwellb", "HRA": "hra", "HRC": "hrc|rockwell", "HK": "knoop"}
    scales["HB"] = "hb|bhn|brinell"
    return next((scale for scale, words in scales.items() if re.match(words, name)), "")


def _without_logarithm(title: str) -> tuple[str, float]:
    """Returns the header without its `log` or `ln`, and the logarithm's base, or 0 for none."""
    if not (match := _LOGARITHM.search(title)):
        return title, 0
    rest = title[: match.start()] + (match[2] or "") + title[match.end() :]
    return rest.strip(" _"), np.e if match[1].lower() == "ln" else 10


def without_temperature(title: str) -> tuple[str, float | None]:
    """Returns the header without its test temperature, and that temperature in °C.

    The temperature is None if the header states none, or states room temperature.
    """
    if not (match := _TEST_TEMPERATURE.search(title)):
        return title, None
    value, unit = float(match[1]), match[2].upper()
    rest = re.sub(r"\(\s*\)", "", title[: match.start()] + title[match.end() :]).strip(" _@")
    if is_room_temperature(value, unit):
        return rest, None
    return rest, value - 273.15 if unit == "K" else value
