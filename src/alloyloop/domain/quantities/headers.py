"""What a column's header says: its words, and its unit."""

import re
from dataclasses import dataclass
from functools import lru_cache

from alloyloop.domain.quantities.units import is_temperature, is_time, is_unit, plain_text
from alloyloop.domain.text import fold

_CATEGORY = re.compile(r"^(?:property|process(?:ing)?|condition|identifier|reference) ?: ?", re.I)
_BRACKET = re.compile(r"\(((?:[^()]|\([^()]*\))*)\)|\[([^\]]*)\]")
_GAP = re.compile(r" ?[/,] ?| in |[ _]|(?=[%°])")
_NO_UNIT_ALONE = re.compile(r"[a-z]|min|at|wt|ms|hv\d*|frac(tion)?|deg|cycles|years?|[\d.].*", re.I)
_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)?")
_SPELLINGS = {
    "duration": "time",
    "aging": "ageing",
    "temp": "temperature",
    "testing": "test",
    "annealing": "anneal",
}


@dataclass(frozen=True)
class Header:
    """A column's header, split into its name and its unit.

    `PROPERTY: Aging temp. (°C)` has the stem `Aging temp.` and the unit `°C`.
    """

    stem: str
    """The header without its unit, and without a prefix such as `PROPERTY:`."""
    unit: str = ""
    possible_unit: str = ""
    """An ending that may or may not be a unit, as in `T_g` and `hardness_min`."""

    @property
    def words(self) -> tuple[str, ...]:
        """The words and numbers of the stem, in lower case and in one standard spelling."""
        return _words(self.stem)

    @property
    def key(self) -> str:
        """A text that is equal for headers that differ only in unit, spacing, case or spelling."""
        return "".join(self.words) or fold(self.stem)


@lru_cache(maxsize=4096)
def parse_header(header: str) -> Header:
    """Splits a header into its stem and its unit.

    It finds the unit in `Hardness (GPa)`, `hardness_GPa`, `Hardness / GPa` and `Hardness in GPa`.
    An ending that could also be a word or a symbol stays in the stem, as `possible_unit`.
    """
    text = _CATEGORY.sub("", " ".join(header[:200].split()))
    for bracket in _BRACKET.finditer(text):
        rest = f"{text[: bracket.start()].rstrip()} {text[bracket.end() :].lstrip()}".strip()
        if rest and is_unit(inside := (bracket[1] or bracket[2] or "").strip()):
            return Header(rest, inside)
    for gap in _GAP.finditer(text):
        stem, ending = text[: gap.start()], text[gap.end() :]
        unit = ending.replace("_per_", "/").replace("_", " ")
        # After a number, as in `YS at 800 C`, it is the unit of that number.
        splits_a_bracket = ending.count(")") > ending.count("(")
        if (
            not stem
            or splits_a_bracket
            or re.search(r"(?<![^\W\d_])\d+ ?$", stem)
            or not is_unit(unit)
        ):
            continue
        words = _words(stem)
        unit_suits_name = ("temperature" in words and is_temperature(unit)) or (
            "time" in words and is_time(unit)
        )
        if unit_suits_name or gap[0].strip(" _") or not _NO_UNIT_ALONE.fullmatch(unit):
            return Header(stem.strip(), unit)
        return Header(text, possible_unit=unit)
    return Header(text)


def stated_unit(unit: str | None, header: str) -> str:
    """Returns `unit` if it is given, or else the header's unit, or else an empty string."""
    return unit or parse_header(header).unit


def before_bracket(header: str) -> str:
    """The header without a final bracket or `, word`: `Hardness (predicted)` gives `Hardness`."""
    return re.sub(r"(?<=\S)\s*(\(.*\)|\[.*\]|,\s*\S+)$", "", header[:200].strip())


@lru_cache(maxsize=4096)
def _words(stem: str) -> tuple[str, ...]:
    """Splits a stem into lower-case words and numbers, in one standard spelling."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z][a-z])", " ", plain_text(stem))
    words = _WORD.findall(re.sub(r"['’]", "", spaced).lower())
    return tuple(_SPELLINGS.get(word, word) for word in words)
