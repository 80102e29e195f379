"""The treatments and test conditions that shipped knowledge takes, as labs name them."""

import re
from functools import lru_cache
from math import isnan, nan
from typing import NamedTuple

from alloyloop.domain.quantities.headers import Header, parse_header
from alloyloop.domain.quantities.measures import from_usual_unit, unit_key
from alloyloop.domain.quantities.units import Conversion

STEPS = {
    "solution": "solution_treated",
    "ageing": "aged",
    "tempering": "",
    "annealing": "annealed",
}
"""The heat treatments that have a temperature and a time, each with the flag that it sets."""
SETTINGS = {f"{step}_temperature": "°C" for step in (*STEPS, "hot_work", "test")}
"""The usual unit of each numeric treatment or test condition, by its name."""
SETTINGS |= {f"{step}_time": "h" for step in STEPS}
SETTINGS |= {"cold_work": "%", "cooling_rate": "K/s", "stress": "MPa"}
"""By name, the usual unit."""
ROUTES = ("cast", "wrought", "severely_deformed")
TEMPERS = ("strain_hardened", "solution_treated", "aged", "overaged", "naturally_aged", "annealed")
FLAGS = (*ROUTES, *TEMPERS)
"""The states of a material that knowledge takes as inputs of 1 or 0.

`aged` is artificial ageing, and an overaged alloy is aged too.
"""

_STEP_NAMES = (
    ("solution", r"(solid)?sol(ution\w*|n)?|ss|s?ht?sol|sht|st|austeniti[sz]\w*|aust?|固溶\w*"),
    ("ageing", r"(artificial)?(ag|age|aged|ageing)|precipitation(hardening)?|auslagerungs?|时效"),
    ("tempering", r"temper(ed|ing)?|anlass|回火"),
    ("annealing", r"(recrystalli[sz]ation)?(ann|anneal(ed)?)|recrystalli[sz]ation|退火"),
    ("hot_work", r"hot(work|roll|forg)\w*|extru\w+|forg(e|ing)|roll(ing)?|deformation|挤压"),
    ("test", r"(creep|tensile|rupture)?test(creep)?|creep|service|measurement|试验"),
    ("solution", r"(through)?harden(ing)?|quench(ing)?|homogeni[sz]\w*|homog?"),
    ("", r"ht|heat|hold(ing)?|soak(ing)?|furnace|"),
)
"""Each step with a pattern for its names. The last pattern is for names that say no step.

Where two variables have one meaning, the one with the earlier pattern prevails.
"""
_OTHER_NAMES = {
    "cold_work": (
        r"(prior|pre)?(cold(work|roll|draw|deform|reduc|swag)\w*|c[wr](reduction)?|prestrain"
        r"|(rolling|thickness)?reduction(ratio)?|deformation(amount)?|stretch|rolling)"
    ),
    "cooling_rate": r"(cool(ing)?|quench(ing)?)rate|ratecooling",
    "stress": r"(applied|creep|test|rupture)*stress",
}
_WORDS = {
    "temperature": {"temperature", "温度", "temperatur"},
    "time": {"time", "hours", "minutes", "seconds", "时间", "zeit", "dauer"},
}
_FILLER_WORDS = {"p", "of", "treatment", "treated", "treat", "the", "step", "process", "first", "1"}
_HOURS = {"h|hrs?|hours?": 1, "mins?|minutes?": 1 / 60, "s|secs?|seconds?": 1 / 3600, "d|days?": 24}
_SIZES: dict[str, dict[str, float]] = {
    "h": _HOURS,
    "%": {"pct": 1, "frac(tion)?": 100},
    "K/s": {"[kc](s1?|sec)": 1, "[kc]min1?": 1 / 60, "[kc]h1?": 1 / 3600},
}
_SYMBOL = re.compile(r"([Tt])_?(ss|sol|ag|age|ann|temper)\b")
_STATES = {
    "cast": r"cast\w*|hpdc|sand|chill|(arc|induction) melted",
    "wrought": r"wrought|extru\w+|roll\w+|forg\w+|drawn|swaged|hot work\w*|sheet|plate",
    "severely_deformed": r"eca[pe]|hpt|arb|spd|severe\w*",
    "strain_hardened": r"(strain|work) harde\w+|cold (work|roll|draw)\w*|h [1-3]\d\d?|t [389]\d*",
    "solution_treated": r"solution\w*|homogeni[sz]ed|sta?|t [346789]\d*",
    "aged": r"(?<!naturally )(?<!natural )(peak|over|under)?age(d|ing)|sta|t [5-9]\d*",
    "overaged": r"over ?age(d|ing)|t 7\d*",
    "naturally_aged": r"natural(ly)? age(d|ing)|t [1-4]\d*",
    "annealed": r"anneal\w*|recrystalli[sz]ed|^o",
}
_NAMES_A_TEMPER = r"temper|condition|state|treat"
"""A pattern for the names of variables in which the single letters O and F are tempers."""
_IMPLIED = {"severely_deformed": "wrought", "overaged": "aged"}
_UNTREATED = re.compile(r"^(as \w+|f|none|not? \w+|untreated|unaged)$")
_COOLING = {"water|wq|brine": 100.0, "oil|oq": 30.0, "air|ac": 1.0, "furnace|fc": 0.03}
"""Typical rates in K/s, for a small sample. Model-labelled."""
_ANSWERS = {"y": 1.0, "yes": 1.0, "true": 1.0, "n": 0.0, "no": 0.0, "false": 0.0}


class SettingMeaning(NamedTuple):
    """Which known treatment or test condition a numeric variable is, and how its unit converts."""

    name: str
    """One of SETTINGS; or "temperature" or "time", if it does not say of which step."""
    to_usual: Conversion
    """The conversion from the variable's unit to the usual unit of that setting."""
    rank: int = 0
    """The precedence among variables with the same `name`. The lowest prevails."""


@lru_cache(maxsize=1024)
def meaning_of(title: str, unit: str = "") -> SettingMeaning | None:
    """Which standard setting, such as `ageing_time`, a name or header is; None if unknown.

    `unit` is a unit that is stated elsewhere, and prevails over one in `title`.
    """
    header = parse_header(title)
    # In `temper_T`, the last letter is a symbol, and not the tesla.
    ending = "" if header.possible_unit in ("T", "t") else header.possible_unit
    stem, unit = header.stem, unit or header.unit or ending
    if ending and unit_key(unit) == unit_key(ending):
        stem = stem[: -len(ending)].strip(" _")
    stem = re.sub(r"[ _]*\(cel\)|[ _]pct$", "", stem)
    if symbol := _SYMBOL.fullmatch(stem):
        stem = f"{symbol[2]} {'temperature' if symbol[1] == 'T' else 'time'}"
    words = [word for word in Header(stem).words if word not in _FILLER_WORDS]
    for name, pattern in _OTHER_NAMES.items():
        if re.fullmatch(pattern, "".join(words)) and (
            to_usual := to_usual_unit(SETTINGS[name], unit)
        ):
            return SettingMeaning(name, to_usual)
    for dimension, usual in (("temperature", "°C"), ("time", "h")):
        letter = "T" if dimension == "temperature" else "t"
        is_named = _WORDS[dimension] & {*words} or letter in re.split(r"[\W_]", stem)
        rest = "".join(word for word in words if word not in {*_WORDS[dimension], "t"})
        if (is_named or unit) and (to_usual := to_usual_unit(usual, unit)):
            for rank, (step, pattern) in enumerate(_STEP_NAMES):
                name = f"{step}_{dimension}" if step else dimension
                if re.fullmatch(pattern, rest) and (name in SETTINGS or not step):
                    return SettingMeaning(name, to_usual, rank)
    return None


def to_usual_unit(usual: str, unit: str) -> Conversion | None:
    """The conversion from `unit` to a setting's `usual` unit, or None if there is none."""
    if usual in _SIZES and unit:
        sizes = (size for keys, size in _SIZES[usual].items() if re.fullmatch(keys, unit_key(unit)))
        return Conversion(size) if (size := next(sizes, None)) else None
    quantity = "ac1" if usual == "°C" else "yield_strength"
    from_usual = from_usual_unit(quantity, "°C" if unit == "cel" else unit)
    return (
        Conversion(1 / from_usual.factor, -from_usual.offset / from_usual.factor)
        if from_usual
        else None
    )


def states_of(title: str, levels: tuple[float | str, ...]) -> dict[str, list[float]]:
    """For each flag or cooling rate that a variable's levels imply, its value at each level.

    The levels may be words such as `T6` or `water`, or the yes and no of a variable such as
    `aged`. A value is NaN at a level that says nothing of that flag.
    """
    texts = [" ".join(Header(str(level)).words) for level in levels]
    name = " ".join(word for word in parse_header(title).words if word != "p")
    answers = [_ANSWERS.get(str(level).lower(), level) for level in levels]
    if {*answers} <= {0, 1}:
        named = _flags(name) if name.count(" ") < 3 else set()
        # What is not overaged may still be aged.
        named -= {implied for flag, implied in _IMPLIED.items() if flag in named}
        return {flag: [float(answer) for answer in answers] for flag in sorted(named)}
    if not isinstance(levels[0], str):
        return {}
    if re.search(r"cool|quench", name):
        rates = [_cooling_rate(text) for text in texts]
        return {} if all(map(isnan, rates)) else {"cooling_rate": rates}
    if {"t 1", "t 2"} <= {*texts}:
        return {}  # These count the lab's treatments, and are no tempers.
    if not re.search(_NAMES_A_TEMPER, name):
        texts = [text if len(text) > 1 else "" for text in texts]
    by_level = [_flags(text) for text in texts]
    states: dict[str, list[float]] = {}
    if any(flags & {*ROUTES} for flags in by_level):
        for route in ROUTES:
            states[route] = [
                float(route in flags) if flags & {*ROUTES} else nan for flags in by_level
            ]
    if any(flags & {*TEMPERS} for flags in by_level) or any(map(_UNTREATED.match, texts)):
        for temper in TEMPERS:
            states[temper] = [
                float(temper in flags) if flags or _UNTREATED.match(text) else nan
                for flags, text in zip(by_level, texts, strict=True)
            ]
    return states


def _cooling_rate(words: str) -> float:
    """The typical rate in K/s of the cooling medium that the words name; NaN if they name none."""
    rates = (rate for medium, rate in _COOLING.items() if re.search(rf"\b({medium})\b", words))
    return next(rates, nan)


def _flags(words: str) -> set[str]:
    """The `FLAGS` that a phrase such as `t 6` or `cold rolled` states or implies."""
    words = re.sub(r"\b(no|not|non|un|without) \w+", "", words)
    flags = {flag for flag, pattern in _STATES.items() if re.search(rf"\b({pattern})\b", words)}
    flags |= {implied for flag, implied in _IMPLIED.items() if flag in flags}
    if re.search(r"\bheat treated\b", words) and not flags & {*TEMPERS}:
        flags |= {"solution_treated", "aged"}
    # Every wrought alloy was cast first.
    return flags - {"cast"} if "wrought" in flags else flags
