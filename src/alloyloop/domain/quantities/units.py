"""Units as labs spell them. Pint is loaded only to convert between two that differ."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

_SYMBOLS = (
    "Pa kPa MPa GPa psi ksi bar atm N mN kN MN kgf gf lbf ft m km cm mm µm nm g kg mg µg "
    "J mJ kJ MJ eV meV W mW kW MW s ms ks min h V mV µV A mA µA nA kA "
    "T mT S mS MS Hz kHz MHz mol L mL K rpm ppm"
)
_ATOMS = {symbol: symbol for symbol in _SYMBOLS.split()} | {
    spelling: meaning
    for meaning, spellings in {
        "degC": "°C C cel celsius",
        "degF": "°F F fahrenheit",
        "K": "°K kelvin",
        "s": "sec secs second seconds",
        "min": "mins minute minutes",
        "h": "hr hrs hour hours",
        "day": "d day days",
        "year": "y yr year years",
        "percent": "% pct percent",
        "1": "fraction frac",
        "µm": "micron microns",
        "angstrom": "Å",
        "inch": "in",
        "cm**3": "cc",
        "kgf": "kp",
        "lbf": "lb lbs",
        "1000*ksi": "Msi",
        "kgf/mm**2": "HV VHN Vickers",
        "0.58*MS/m": "IACS",
        "79.5775*A/m": "Oe",
        "0.1*T": "kG kGs",
        "0.001*A*m**2": "emu",
        "0.0254*mm/year": "mpy",
        "ohm": "Ω ohm ohms",
        "milliohm": "mΩ",
        "microohm": "µΩ µohm",
        "nanoohm": "nΩ",
    }.items()
    for spelling in spellings.split()
}
"""Pint's name for each spelling of a simple unit."""
_SCALES = "HRA HRB HRC HRF HB HK USD EUR dpa cycles deg wt at vol"
# A name in brackets converts to nothing else, like a hardness that only correlates with HV.
_ATOMS |= {scale: f"[{scale}]" for scale in _SCALES.split()}

_ATOMS |= {"$": "[USD]", "€": "[EUR]", "HBW": "[HB]", "°": "[deg]"}
_SHARES = {"[wt]", "[at]", "[vol]"}
_CASES = Counter(spelling.lower() for spelling in _ATOMS)
_ANY_CASE = {key.lower(): meaning for key, meaning in _ATOMS.items() if _CASES[key.lower()] == 1}
_TEMPERATURES = ("degC", "degF", "K")

_SUPERSCRIPTS = re.compile(r"[⁻⁺]?[⁰¹²³⁴-⁹]+")
_REWRITES = [
    (re.compile(pattern, re.IGNORECASE), replacement)
    for pattern, replacement in (
        (r"\$?\^\{?\\circ\}?\$?|\bdeg(?:rees?)?\.? ?(?=[ckf]\b|cel)|° (?=[ckf]\b)|^o(?=c$)", "°"),
        (r"\$([^$]*)\$", r"\1"),
        (r"\\mu ?|μ|\bu(?=(m|v|a|g|ohm|Ω)\b)", "µ"),
        (r"parts per million", "ppm"),
        (r"\b(?:by )?(?:weight|mass|gew|wt|w/w)\b[.,]*|^w(?=\.? ?(%|ppm))\.?|^wt(?=p)", " wt "),
        (r"\b(?:atom(?:ic)?|at)\b\.?|\bmol(?:e|ar)?\.?(?= ?(%|frac))|^a(?=ppm)", " at "),
        (r"(?<=ppm)(w)$", " wt"),
        (r"%? ?IACS", "IACS"),
        (r"\b(HV|HBW?|HK) ?\d[\d.,/]*", r"\1"),
        (r"\bper\b", "/"),
        (r"^kg(?= ?/ ?mm\^?2)", "kgf"),
        (r"(?<=/)\(?(m|mol|kg|g|cm)K\b", r"\1 K"),
        (r"√ ?([a-z]+)", r" \1^0.5"),
        (r"\^?\(?1/2\)?", "^0.5"),
        (r"(?<=Ω)(?=\w)", " "),
    )
]
_SCALE = re.compile(
    r"[x×*]? ?(?:10\^\(?([-+]?\d\d?)\)?|10(-\d\d?)|1e([-+]?\d\d?)|1(0{3,9}) |1(?=/))"
)
_FACTOR = re.compile(
    r"[\s·⋅*.()-]*(°?[^\W\d_]+|[%$€°])(?:\^?\(?(-\d(?:\.5)?|[02-4](?:\.5)?)\)?)?[\s.)]*"
)


@dataclass(frozen=True)
class _Unit:
    """A parsed unit: a number times a product of powers of simple units."""

    scale: float
    factors: frozenset[tuple[str, float]]
    """Each of pint's names, with its power."""


@dataclass(frozen=True)
class Conversion:
    """A linear change of unit, `value * factor + offset`. By default it changes nothing."""

    factor: float = 1.0
    offset: float = 0.0

    def __call__(self, value: float) -> float:
        """The converted value, rounded to 10 significant digits to remove floating-point noise."""
        if (self.factor, self.offset) == (1, 0):
            return value
        return float(f"{value * self.factor + self.offset:.10g}") + 0.0


def plain_text(text: str) -> str:
    """The first 200 characters in Unicode form NFKC, with `-` for a minus and `^2` for `²`."""
    raised = _SUPERSCRIPTS.sub(lambda digits: "^" + digits[0], text[:200].replace("º", "°"))
    return unicodedata.normalize("NFKC", raised).replace("−", "-").replace("–", "-").strip()


def is_unit(text: str) -> bool:
    """Whether the text reads as a unit, as `W/(m K)` does and `predicted` does not."""
    return _parsed(text) is not None


def same_unit(a: str, b: str) -> bool:
    """Whether two spellings are of one unit. `mS/m` is not `MS/m`, but `mpa` is `MPa`."""
    if (first := _parsed(a)) and (second := _parsed(b)):
        return first == second
    return (
        re.sub(r"[\s_()^·*.]", "", plain_text(a)).casefold()
        == re.sub(r"[\s_()^·*.]", "", plain_text(b)).casefold()
    )


def is_temperature(unit: str) -> bool:
    """Whether the unit is °C, °F or K, in any spelling."""
    return lone_name(unit) in _TEMPERATURES


def is_time(unit: str) -> bool:
    """Whether the unit is one of time, from milliseconds to years."""
    return lone_name(unit) in ("ms", "s", "min", "h", "day", "year")


def is_share(unit: str) -> bool:
    """Whether the unit is a share by weight or by atom, such as wt% or at%."""
    return bool((parsed := _parsed(unit)) and {"[wt]", "[at]"} & dict(parsed.factors).keys())


def are_different_hardness_scales(a: str, b: str) -> bool:
    """Whether two units are different hardness scales, like HV and HRC, which only correlate."""
    names = {lone_name(a), lone_name(b)}
    return len(names) == 2 and all(re.fullmatch(r"\[H\w+\]|kgf/mm\*\*2", name) for name in names)


@lru_cache(maxsize=1024)
def conversion(source: str, target: str, of_difference: bool = False) -> Conversion | None:
    """The conversion from the unit `source` to the unit `target`, or None if there is none.

    A missing unit is taken to be the other one. With `of_difference`, temperatures are converted
    without an offset. Scales that only correlate, such as HRC and HV, and currencies do not
    convert.
    """
    if not (source and target) or same_unit(source, target):
        return Conversion()
    if not ((old := _parsed(source)) and (new := _parsed(target))):
        return None
    scales = [
        {factor for factor in unit.factors if factor[0].startswith("[")} for unit in (old, new)
    ]
    # A bare ppm or % may stand for a share by weight or by atom, but those two differ.
    is_unstated_share = not all(scales) and {name for name, _ in scales[0] | scales[1]} <= _SHARES
    if scales[0] != scales[1] and not is_unstated_share:
        return None
    registry = _registry()
    if is_temperature(source) and is_temperature(target) and not of_difference:
        at_zero, at_one = (
            registry.Quantity(x, lone_name(source)).m_as(lone_name(target)) for x in (0, 1)
        )
        return Conversion(round(at_one - at_zero, 12), at_zero)
    ratio = (_size(old) / _size(new)).to_base_units()
    return Conversion(float(ratio.magnitude)) if ratio.dimensionless else None


@lru_cache(maxsize=4096)
def _parsed(text: str) -> _Unit | None:
    """The scale and the factors of a unit such as `10^-6/K`, or None if the text is no unit."""
    text = plain_text(text)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    scale, powers = 1.0, dict[str, float]()
    if match := _SCALE.match(text := text.strip()):
        scale = 10.0 ** int(match[1] or match[2] or match[3] or len(match[4] or ""))
        text = text[match.end() :]
    # Everything after the first stroke divides, as in J/mol K.
    for position, part in enumerate(text.split("/")):
        if _FACTOR.sub("", part).strip() or (position and not part.strip()):
            return None
        for spelling, power in _FACTOR.findall(part):
            if not (name := _ATOMS.get(spelling) or _ANY_CASE.get(spelling.lower())):
                return None
            powers[name] = powers.get(name, 0) + float(power or 1) * (-1 if position else 1)
    return _Unit(scale, frozenset(powers.items())) if powers or scale != 1 else None


def lone_name(text: str) -> str:
    """Pint's name for a unit of one factor, like `degC` for `°C`; empty for any other text."""
    unit = _parsed(text)
    factors = list(unit.factors) if unit and unit.scale == 1 else []
    return factors[0][0] if len(factors) == 1 and factors[0][1] == 1 else ""


def _size(unit: _Unit) -> Any:
    """The unit as a pint quantity, with °C and °F as temperature differences.

    Factors that pint cannot convert, such as `[HRC]`, are left out.
    """
    size = _registry().Quantity(unit.scale)
    for name, power in unit.factors:
        if not name.startswith("["):
            step = f"delta_{name}" if name.startswith("deg") else name
            size = size * _registry().Quantity(_registry()(step)) ** power
    return size


@cache
def _registry() -> Any:
    """Pint's unit registry. It is slow to load, so it is built once, when it is first needed."""
    from pint import UnitRegistry

    return UnitRegistry()
