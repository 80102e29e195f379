"""The words of tensile and compression tests, in English and German: results, sizes and channels.

Results go by their symbols in ISO 6892-1. A name counts only if every word of it is known.
"""

import re
from collections.abc import Mapping
from enum import auto
from functools import lru_cache

from alloyloop.domain.quantities.headers import Header
from alloyloop.domain.quantities.measures import KINDS, from_usual_unit, unit_key
from alloyloop.domain.quantities.vocabulary import is_test_temperature
from alloyloop.domain.text import Term

_BREAK, _PEAK = "(break|fracture|failure|rupture)", "(max(imum)?(force|load|stress)|fmax|uts|peak)"
_RESULTS = {
    "Rp0.2": "rp|(force)?proof(stress|strength)|dehngrenze|stauchgrenze",
    "ReH": "reh|upperyield(strength|stress|point)?|uys|oberestreckgrenze",
    "ReL": "rel|loweryield(strength|stress|point)?|lys|unterestreckgrenze",
    "Re": "re|[tc]?ys|(stress)?yield(strength|stress|point)?|streckgrenze|(σ|sigma|s)y",
    "Rm": f"rm|u[tc]s|(ultimate)?strength|ultimatestress|(zug|druck)festigkeit|(stress)?{_PEAK}"
    "|(peak|max)stress|(force|stress)maximum",
    "A": f"a(mm)?|bruchdehnung|elongationafter{_BREAK}|(strainplastic|plasticstrain){_BREAK}",
    "At": f"total(elongation|strain)({_BREAK})?|(strain|elongation){_BREAK}"
    f"|{_BREAK}(strain|elongation)|gesamtdehnungbeibruch",
    "El": "el|elong(ation)?|ductility",
    "Ag": f"ag|gleichma(ß|ss)dehnung|(strainplastic|plasticstrain){_PEAK}",
    "Agt": f"agt|(total)?(strain|elongation){_PEAK}",
    "Elu": "uniform(elongation|strain)|ue|elu",
    "E": "m?e|e?mod(ul(us)?)?|(youngs?|elastic)modulus|moduluselasticity|youngs"
    "|elastizitätsmodul|steigungdeselastischenteils|slope(linear)?elastic(region|part)",
    "Z": "z|ra|reduction(in)?area|areareduction|brucheinschnürung",
}
"""By symbol, a pattern for a result's names. Re, El and Elu leave the definition open."""
STANDS_FOR = {
    "Re": ("Rp0.2", "Re", "ReH"),
    "El": ("A", "El", "At"),
    "A": ("A", "El"),
    "At": ("At", "El", "A"),
    "Elu": ("Agt", "Elu", "Ag"),
}
"""By a property's symbol, the symbols of the machine's results that can give it, best first.

From a curve, the first of them is calculated.
"""
SYMBOLS = {"yield_strength": "Re", "tensile_strength": "Rm", "elongation": "El", "modulus": "E"}
"""The symbol of each known property that a tensile test gives."""
_FILLER_WORDS = {
    "tensile",
    "compressive",
    "compression",
    "engineering",
    "eng",
    "at",
    "of",
    "to",
    "the",
}
_FILLER_WORDS |= {
    "offset",
    "automatic",
    "standard",
    "percent",
    "percentage",
    "measured",
    "rt",
    "axial",
}
_CHANNEL_NOTE = re.compile(r"(?i)\((strain \d|extension|displacement|automatic young'?s)\)|\{.*\}")
_PREFIX = "(specimen|sample|initial|original|proben|anfangs)*"
_SIZES = {
    "area": f"{_PREFIX}(crosssection(al)?(area)?|area|querschnitt(sfläche)?)(s|so)?|s|so|a|ao",
    "diameter": f"{_PREFIX}(gau?ge|outer)?(diameter|durchmesser)d?|d|do",
    "width": f"{_PREFIX}(gau?ge)?(width|breite)b?|b|bo",
    "thickness": f"{_PREFIX}(thickness|dicke)a?|a|ao",
    "extensometer length": "(extensometer|strain)gau?gelength|gerätemesslänge|le"
    "|messlängestandardweg",
    "gauge length": f"{_PREFIX}(gau?gelength|me(ss|ß)länge|height|höhe)[lh]?|l|lo|h",
    "parallel length": "parallellength|versuchslänge|lc",
}
_LENGTHS = {"mm": 1, "cm": 10, "m": 1e3, "um": 1e-3, "in|inch": 25.4}
_AREAS = {"mm2|sqmm": 1, "cm2": 100, "m2": 1e6, "in2|sqin": 645.16}
_FORCES = {"n": 1, "kn": 1e3, "lbf?|lbs": 4.448222, "kips?": 4448.222, "kgf|kp": 9.80665}
_STRAINS = {"pct": 1, "mmmm|inin|mm1mm|1": 100, "umm|ue|uε|microstrain": 1e-4}
_SPECIMEN = re.compile(
    r"(specimen|sample|test ?piece|proben?) ?(id|name|label|no|nr|number|nummer|designation"
    r"|identifier|bezeichnung|kennung)?( \d)?"
)
_COMPRESSION = re.compile(r"compress|druck(versuch|fest|spann|prüf)|stauch|\bdruck\b|\b(ucs|cys)\b")
_OTHER_TEST = re.compile(
    r"\b(creep|fatigue|cyclic|relaxation|bend(ing)?|flex(ur\w+)?|shear|torsion|peel|\w*indent\w*"
    r"|punch|zeitstand\w*|kriech\w*|biege\w*|ermüdung\w*)\b"
)
_TEST_TYPE = re.compile(
    r"(test|method) ?(type|mode|method|name)?|type of test|mode|versuchs ?(art|bezeichnung)|prüfart"
)


class Channel(Term):
    """What a column of a curve holds."""

    STRESS = auto()
    TRUE_STRESS = "true stress"
    FORCE = auto()
    STRAIN = auto()
    TRUE_STRAIN = "true strain"
    NOMINAL_STRAIN = "nominal strain"
    """The crosshead's travel, divided by a length."""
    EXTENSION = auto()
    """The change of length that an extensometer measures."""
    TRAVEL = auto()
    """The distance that the crosshead has moved."""
    DISPLACEMENT = auto()
    """A distance of unstated origin. It is the crosshead's travel, unless another column is."""


@lru_cache(maxsize=4096)
def symbol_of(name: str) -> str:
    """The symbol of a tensile test result, like `Rp0.2` for `Dehngrenze`; empty if unknown."""
    name = _CHANNEL_NOTE.sub("", name).strip()
    if re.fullmatch(r"A_?t( ?\(.*\))?", name):
        return "At"
    words = [word for word in Header(name).words if word not in _FILLER_WORDS]
    numbers = [float(word.replace(",", ".")) for word in words if word[0].isdigit()]
    text = "".join(word for word in words if not word[0].isdigit())
    if max(numbers, default=0) > 5 and not re.fullmatch("a(mm)?|elongation(a|mm)*", text):
        return ""  # It is neither an offset nor a gauge length, and may be a temperature.
    if numbers and re.fullmatch(f"({_RESULTS['Rp0.2']}|{_RESULTS['Re']})+(plasticstrain)?", text):
        return f"Rp{0.2 if re.search(r'(?<![.,0-9])0_?2(?![0-9])', name) else numbers[0]:g}"
    symbol = _matching(_RESULTS, text)
    if not symbol and (both := re.fullmatch(r"(.+?)[ ,]+\(?(\w+)\)?", name)):
        # A name with its symbol, as in `Tensile strength (Rm)`.
        return symbol_of(both[2]) if symbol_of(both[1]) else ""
    return symbol if not numbers or symbol in ("A", "El") else ""


def usual_unit(symbol: str) -> str:
    """The usual unit of the result with this symbol: MPa, GPa or %."""
    return KINDS[_quantity(symbol)].unit


def result_scale(symbol: str, unit: str) -> float | None:
    """The factor from `unit` to the result's usual unit; None if `unit` is empty or unsuitable."""
    if usual_unit(symbol) == "%":
        return _scale(_STRAINS, unit)
    from_usual = from_usual_unit(_quantity(symbol), unit) if unit_key(unit) else None
    return 1 / from_usual.factor if from_usual else None


def size_of(name: str, unit: str) -> tuple[str, float] | None:
    """Returns which dimension of a specimen `name` is, and the factor from `unit` to mm.

    The dimension is a word such as "width" or "gauge length". For "area", the factor leads to mm².
    None is returned if the name or the unit is not known.
    """
    text = "".join(word for word in Header(name).words if word not in ("0", "1"))
    for size, pattern in _SIZES.items():
        scale = _scale(_AREAS if size == "area" else _LENGTHS, unit)
        if scale and re.fullmatch(pattern, text):
            return size, scale
    return None


@lru_cache(maxsize=4096)
def channel_of(title: str, unit: str) -> tuple[Channel, float | None] | None:
    """Returns the kind of a stress-strain file's column, and the factor to MPa, N, % or mm.

    `title` is the column's header. The factor is None if the unit is not known. None alone is
    returned for a column that is no stress, force, strain or displacement along the specimen's
    axis.
    """
    text = " ".join(Header(title).words)
    if re.search(
        r"rate|speed|geschw|transv|lateral|quer|width|breite|plastic|command|soll|yield|max|peak"
        rf"|ultimate|proof|amplitude|{_BREAK}|\b[xy]\b",
        text,
    ):
        return None
    is_true = re.search(r"\b(true|wahre?|log\w*)\b", text)
    if re.search(r"stress|spannung|force|load|kraft|^(σ|sigma|f)\b", text):
        # A millinewton is an indenter's unit, and differs from MN only by its case.
        if scale := _scale(_FORCES, unit):
            return Channel.FORCE, scale
        return Channel.TRUE_STRESS if is_true else Channel.STRESS, result_scale("Rm", unit)
    is_crosshead = re.search(r"cross ?head|travers|stroke|machine|maschine|actuator|position", text)
    is_strain = re.search(r"strain|dehnung|stauchung|extensometer|^(ε|eps\w*|ext)\b", text)
    is_vague = re.search(r"disp|extension|elongation|deformation|travel|weg|verlängerung", text)
    if not (is_crosshead or is_strain or is_vague):
        return None
    if length := _scale(_LENGTHS, "" if "/" in unit else unit):
        if is_crosshead:
            return Channel.TRAVEL, length
        return Channel.EXTENSION if is_strain else Channel.DISPLACEMENT, length
    scale = _scale(_STRAINS, unit)
    if not (is_strain or scale):
        return Channel.TRAVEL, None
    if is_crosshead or re.search(r"disp|extension|nominell|nominal", text):
        return Channel.NOMINAL_STRAIN, scale
    return Channel.TRUE_STRAIN if is_true else Channel.STRAIN, scale


def names_specimen(key: str) -> bool:
    """Whether a key of a machine's file, like `Specimen ID`, gives the specimen's name."""
    return bool(_SPECIMEN.fullmatch(" ".join(Header(key).words)))


def names_test_type(key: str) -> bool:
    """Whether a key of a machine's file, like `Test mode`, says which kind of test it was."""
    return bool(_TEST_TYPE.fullmatch(" ".join(Header(key).words)))


def names_test_temperature(key: str, unit: str) -> bool:
    """Whether a key of a machine's file, with this unit, gives the temperature of the test."""
    is_german = re.fullmatch(r"(prüf|versuchs|proben)?temperatur", Header(key).key)
    is_specimens = Header(key).key in ("specimentemperature", "sampletemperature")
    return bool(is_german) or is_specimens or is_test_temperature(key, unit)


def says_compression(*texts: str) -> bool:
    """Whether any of the texts has a word for a compression test or for one of its results."""
    return any(_COMPRESSION.search(" ".join(Header(text).words)) for text in texts)


def other_test(*texts: str) -> str:
    """The first word, like `creep`, that names a test other than tension or compression, or ""."""
    matches = (_OTHER_TEST.search(" ".join(Header(text).words)) for text in texts)
    return next((match[0] for match in matches if match), "")


def _quantity(symbol: str) -> str:
    """The key in `KINDS` of a property that has the same units as the result with this symbol."""
    if symbol == "E":
        return "modulus"
    return "yield_strength" if symbol[0] == "R" else "elongation"


def _matching(patterns: Mapping[str, str], text: str) -> str:
    """The key of the first pattern that matches the whole text; empty if none does."""
    return next((name for name, pattern in patterns.items() if re.fullmatch(pattern, text)), "")


def _scale(sizes: Mapping[str, float], unit: str) -> float | None:
    """The factor that `sizes` lists for this unit, or None if no pattern of it matches the unit."""
    key = unit_key(unit)
    return next((size for keys, size in sizes.items() if re.fullmatch(keys, key)), None)
