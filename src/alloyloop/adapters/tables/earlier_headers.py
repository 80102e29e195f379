"""Which of another lab's columns is which of our properties, variables and conditions."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.models.literature_names import KINDS, recognised_kind
from alloyloop.domain.record.conditions import Condition, condition_kind
from alloyloop.domain.spec.process import Variable
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import fold, is_unit, same_unit, split_unit

Headers = Mapping[int, str]

_CATEGORY = re.compile(r"^(?:property|process(?:ing)?|condition|identifier) ?: ?", re.IGNORECASE)
_DEGREES = re.compile(r"\$?\^\{?\\circ\}?\$?|[°º]|\bdeg(?:rees?)?\.? ?(?=[ckf]\b)", re.IGNORECASE)
_POWER_OF_TEN = re.compile(r"\b10 ?(\^ ?-?\d+|⁻?[²³⁴-⁹])|\b1e-?\d+|[x×] ?10+\b|\b1000+(?= ?[kp]si)")
_IDLE = {"exp", "experimental", "measured", "mean", "avg", "average"}
_DIMENSIONS = {"temperature": "temperature", "temp": "temperature", "time": "time"}
_SPELLINGS = {"aging": "ageing", "annealing": "anneal", "testing": "test", "pct": "%"}
_SYNONYMS = dict.fromkeys(("tensilestrength", "ultimatetensilestrength", "ultimatestrength"), "uts")
_CONVERSIONS = {
    **{"c": ("temperature", 1.0, 0.0), "k": ("temperature", 1.0, -273.15)},
    **{"f": ("temperature", 1 / 1.8, -32 / 1.8), "min": ("time", 60.0, 0.0)},
    **dict.fromkeys(("s", "sec"), ("time", 1.0, 0.0)),
    **dict.fromkeys(("h", "hr", "hrs", "hours"), ("time", 3600.0, 0.0)),
}
"""Each unit's dimension, and the factor and offset that give °C or seconds."""


@dataclass(frozen=True)
class Title:
    """A header without what differs from lab to lab: `PROPERTY: Exp. Density (g/cm$^3$)`."""

    words: tuple[str, ...]
    unit: str

    @property
    def stem(self) -> str:
        return _SYNONYMS.get(joined := "".join(self.words), joined)

    @property
    def subject(self) -> str:
        """What a temperature or time is of: `ageing`."""
        return "".join(word for word in self.words if word not in _DIMENSIONS)

    @property
    def dimension(self) -> str | None:
        if known := _CONVERSIONS.get(fold(self.unit)):
            return known[0]
        return next((_DIMENSIONS[word] for word in self.words if word in _DIMENSIONS), None)


def plain_header(header: str) -> str:
    """Without a category in front, TeX or a degree sign."""
    text = _DEGREES.sub("", _CATEGORY.sub("", unicodedata.normalize("NFKC", header[:200])))
    return re.sub(r"\$([^$]*)\$", lambda tex: tex[1].replace("\\mu", "μ"), text)


@lru_cache(maxsize=4096)
def title_of(header: str, unit: str | None = None) -> Title:
    """`unit` is one that is stated elsewhere."""
    text = re.sub(r"^[py]_(?=...)", "", plain_header(header))
    stem, shown = split_unit(text)
    if not _is_unit(shown):
        stem, shown = text, ""
    words = re.findall(r"[^\W_]+|[%/]", stem)
    ends = range(1, len(words)) if not shown else ()
    # `T_g` and `T_c` have no unit.
    for end in (end for end in ends if len("".join(words[:end])) > 1):
        if _is_unit(rest := " ".join(words[end:]).replace(" per ", "/").lstrip("/ ")):
            words, shown = words[:end], rest
            break
    kept = (word for word in map(str.casefold, words) if word not in _IDLE)
    unit = _DEGREES.sub("", unicodedata.normalize("NFKC", unit or shown))
    return Title(tuple(_SPELLINGS.get(word, word) for word in kept), _SPELLINGS.get(unit, unit))


def _is_unit(text: str) -> bool:
    """A number of its own, as in `YS_800 C`, makes it a condition."""
    known = is_unit(text) or fold(text) in (*_CONVERSIONS, "pct")
    return known and not re.match(r"(at )?-?\d(?!/)", text)


def converted(value: float, unit: str, wanted: str) -> float:
    """Between temperatures, or between times; any other number stays as it is."""
    old, new = _CONVERSIONS.get(fold(unit)), _CONVERSIONS.get(fold(wanted))
    # Tables write 0 K for a step that was skipped.
    if not (old and new) or old == new or (fold(unit) == "k" and not value):
        return value
    return round((value * old[1] + old[2] - new[2]) / new[1], 9)


def in_our_unit(one: Property, header: str, unit: str) -> tuple[float, str]:
    """The factor that takes a column to the property's unit; or 1, and the unit that it stays in.
    `unit` is the one that its header or cells state. Only a whole unit that is known converts."""
    title = title_of(header)
    if unit == title.unit and own_columns(one, {0: header}):
        return 1.0, ""
    unit = unit or "HV" * bool(re.fullmatch(r"hv\d*", title.stem))
    if scale := _POWER_OF_TEN.search(header):
        return 1.0, f"{scale[0]} {unit}".strip()
    ours = title_of(one.column or one.name, one.unit).unit
    for kind in KINDS.values():
        sizes = {fold(name): size for name, size in kind.units.items()}
        if fold(unit) in sizes and fold(ours) in sizes:
            return sizes[fold(unit)] / sizes[fold(ours)], ""
    return 1.0, "" if ours and same_unit(unit, ours) else unit


def kind_of_condition(header: str) -> Condition | None:
    return None if header.startswith("y_") else condition_kind(plain_header(header))


def is_test_temperature(header: str) -> bool:
    title = title_of(header)
    if title.subject == "test" and title.dimension == "temperature":
        return True
    named = title.dimension == "temperature" and kind_of_condition(header) is Condition.TEST
    return named and ("test" in title.subject or title.subject in ("", "t", "measurement"))


def is_unit_column(header: str, of: str) -> bool:
    """Whether it says, row by row, which unit the column `of` is in."""
    return bool(re.fullmatch(f"({re.escape(title_of(of).stem)})?(units?|scale)", fold(header)))


def headed(wanted: str, headers: Headers) -> list[int]:
    exact = [column for column, header in headers.items() if header == wanted]
    return exact or [column for column, header in headers.items() if fold(header) == fold(wanted)]


def named_column(wanted: str, headers: Headers) -> int:
    """One that the table's entry in the spec names."""
    if len(found := headed(wanted, headers)) != 1:
        hint = "" if found else nearest(wanted, filter(None, headers.values()))
        raise Refusal(f'exactly one column must be headed "{wanted}".{hint}')
    return found[0]


def own_columns(one: Property | Variable, headers: Headers) -> list[int]:
    """Those that are headed as in our lab's files."""
    return headed(one.column or one.name, headers) or headed(one.name, headers)


def property_columns(one: Property, headers: Headers) -> list[int]:
    """Those that fit best: by header, by header without its unit, or by meaning."""
    stems = {title_of(header).stem for header in (one.name, one.column or one.name)}
    kinds = _kinds(one)
    tests: list[Callable[[str], bool]] = [
        lambda header: title_of(header).stem in stems and title_of(header).unit != "min",
        lambda header: kind_of_property(header) in kinds,
    ]
    fitting = ([c for c, header in headers.items() if header and test(header)] for test in tests)
    found = own_columns(one, headers) or next(filter(None, fitting), [])
    alike = [c for c in found if same_unit(title_of(headers[c]).unit, one.stated_unit)]
    return alike if one.stated_unit and alike else found


@lru_cache(maxsize=4096)
def kind_of_property(header: str) -> str | None:
    """`HV` and `Vickers hardness` are both hardness."""
    name = plain_header(header).replace("\x00", "").strip()
    return recognised_kind(Property(name=name)) if name else None


def _kinds(one: Property) -> set[str]:
    if one.where:  # It picks the rows, so `hot_strength` may be any column of yield strengths.
        return set(filter(None, map(kind_of_property, (one.name, one.column or one.name))))
    return set(filter(None, [recognised_kind(one)]))


def variable_title(one: Variable) -> Title:
    titles = [title_of(header, one.unit) for header in (one.column or one.name, one.name)]
    return next((title for title in titles if title.unit), titles[0])


def variable_columns(one: Variable, headers: Headers) -> list[int]:
    titles = [title_of(header, one.unit) for header in (one.column or one.name, one.name)]
    unit = variable_title(one).unit
    alike = (c for title in titles for c in _alike(Title(title.words, unit), headers))
    return own_columns(one, headers) or list(dict.fromkeys(alike))


def condition_columns(wanted: str, headers: Headers) -> list[int]:
    """Those that could be what a `where` calls `wanted`."""
    found = headed(wanted, headers) or list(_alike(title_of(wanted), headers))
    if not found and is_test_temperature(wanted):
        return [column for column, header in headers.items() if is_test_temperature(header)]
    return found


def _alike(ours: Title, headers: Headers) -> Iterator[int]:
    """Headers of the same setting, in a unit that is ours or can be converted to it."""
    for column, header in headers.items():
        theirs = title_of(header)
        if ours.dimension and theirs.dimension:
            same = (ours.dimension, ours.subject) == (theirs.dimension, theirs.subject)
        else:
            units_agree = not (ours.unit and theirs.unit) or same_unit(ours.unit, theirs.unit)
            same = units_agree and ours.stem == theirs.stem
        if header and same:
            yield column
