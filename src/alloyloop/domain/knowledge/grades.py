"""Common grades: their nominal compositions, their names and their usual treatments.

Each grade is a line in a TOML file of `src/alloyloop/knowledge/grades/`, under the title of a
family's system.

```toml
"AISI 1045" = ["Fe-0.45C-0.75Mn-0.25Si", "G10450, C45", "austenitising 840, tempering 560/2"]
```

- The first item is the composition. It is in wt%, unless it ends in `at%`.
- The second item lists other names.
- The third item is the usual treatment, in °C and hours.
- A fourth item is a phase label, on which the shipped phase model is fitted.

The table `[prefixes]` gives variants of a name, such as `SAE` for `AISI`.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, cached_property, lru_cache

from alloyloop.advice import Command
from alloyloop.domain.alloys.composition import Composition, Unit, in_unit
from alloyloop.domain.alloys.formulas import parse_formula
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.families import System, family_named
from alloyloop.domain.knowledge.files import tables

SOURCE = "Model-labelled from standards and data sheets, and not checked against them."
TEMPER = re.compile(r"T\d{1,5}|H\d{2,4}|[OFW]", re.IGNORECASE)
_WITH_TEMPER = re.compile(rf"(.+?)(?:[-–\s]+|(?<=\d)(?=[TH]))({TEMPER.pattern})", re.IGNORECASE)
_HAVE_TEMPERS = ("wrought aluminium", "cast aluminium", "magnesium", "copper")
_AGED_STAINLESS = re.compile(r"H\d{3,4}")
_LONGEST = 60
_FAMILY_WORDS = ("stainless", "tool", "steel", "aluminium", "titanium", "solder")
_OPTIONAL_WORDS = re.compile(rf"^(uns|din|en(?= \d)|jis) |( (alloy|{'|'.join(_FAMILY_WORDS)}))+$")


@dataclass(frozen=True, eq=False)
class Grade:
    """A standard alloy such as AISI 4140, with its nominal composition and usual treatment."""

    name: str
    system: System
    formula: str
    """The nominal composition, with its unit. Impurities are left out."""
    aliases: tuple[str, ...]
    treatment: Mapping[str, float]
    """The usual treatment in °C, h and %, by the names that families give their variables."""
    phase: str
    """The grade's phase label in the data of the shipped phase model; empty if it is not there."""

    @property
    def family(self) -> str:
        """The name of the grade's family."""
        return self.system.family

    @cached_property
    def composition(self) -> Composition:
        """The nominal composition in at%."""
        return parse_formula(self.formula)

    @property
    def unit(self) -> Unit:
        """The unit that the grade's formula is written in."""
        return Unit(self.formula.split()[-1])

    @property
    def amounts(self) -> dict[str, float]:
        """The nominal amount of each element, in the unit and the order of the grade's formula."""
        amounts = in_unit(self.composition, self.unit)
        return {name: amounts[name] for name in re.findall(r"[A-Z][a-z]?", self.formula)}

    def usually_has(self, temper: str) -> bool:
        """Whether the grade's usual treatment gives this temper. In H900, the number is in °F."""
        ageing = self.treatment.get("ageing_temperature")
        if self.family == "stainless steel":
            return ageing is not None and abs((float(temper[1:]) - 32) / 1.8 - ageing) < 5
        if ageing is None:
            annealing = {"annealing_temperature", "annealing_time"}
            return temper == "O" and {*self.treatment} <= annealing
        return temper.startswith("T6" if "solution_temperature" in self.treatment else "T5")

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: the family, composition, names, treatment and source."""
        settings = (f"{name} {value:g} {unit_of(name)}" for name, value in self.treatment.items())
        return {
            "family": self.system.label,
            "nominal composition": self.formula,
            "other names": ", ".join(self.aliases) or "none",
            "usual treatment": ", ".join(settings) or "none",
            "source": SOURCE,
        }


def unit_of(setting: str) -> str:
    """The unit of a setting such as `ageing_time`: °C for a temperature, h for a time, else %."""
    return {"temperature": "°C", "time": "h"}.get(setting.rpartition("_")[2], "%")


@cache
def grades() -> dict[str, Grade]:
    """All shipped grades by name, in the order of their files."""
    by_name: dict[str, Grade] = {}
    for table in tables("grades"):
        for title in (title for title in table if title != "prefixes"):
            system = family_named(title).systems[0]
            prefixes = table.get("prefixes", {}).get(system.family, {})
            by_name |= {
                name: _grade(name, system, prefixes, *entry) for name, entry in table[title].items()
            }
    return by_name


def grade_named(text: str) -> Grade:
    """The grade of this name or alias, in any usual spelling.

    Refuses an unknown name, and a name with a temper that the grade's usual treatment does not
    give.
    """
    if named := find_grade(text):
        grade, temper = named
        if temper and not grade.usually_has(temper):
            raise Refusal(
                f'"{text}": only the usual treatment of {grade.name} is known, and it is not '
                f'{temper}: {grade.facts()["usual treatment"]}. Write "{grade.name}", and then put '
                "your own treatment under [[process]]."
            )
        return grade
    hint = nearest_grade(text) or f" `{Command('knowledge')}` lists them."
    raise Refusal(f'"{text}" is not a grade that alloyloop knows.{hint}')


def find_grade(text: str) -> tuple[Grade, str] | None:
    """The grade and the temper that a name such as `6061-T6` gives; None for an unknown name.

    Refuses a name that two grades share.
    """
    if len(text) > _LONGEST:
        return None
    matches, temper = _spelt_as(text), ""
    if not matches and (parts := _WITH_TEMPER.fullmatch(text.strip())):
        temper = parts[2].upper()
        matches = [grade for grade in _spelt_as(parts[1]) if _can_have(grade, temper)]
    if len(matches) > 1:
        names = " or ".join(f'"{grade.name}"' for grade in matches)
        raise Refusal(f'"{text}" is the name of more than one grade. Write {names}.')
    return (matches[0], temper) if matches else None


@lru_cache(maxsize=256)
def nearest_grade(text: str) -> str:
    """A sentence that suggests the grade with the closest name; empty if none is close."""
    known, spelt = _by_spelling(), _spelling(text[:_LONGEST])
    # "718" is nearer to "Inconel 718" than to "1018".
    close = [key for key in known if re.fullmatch(rf"\D+{re.escape(spelt)}", key)]
    close = close if len(spelt) > 2 else []
    close = close or get_close_matches(spelt, known, n=1, cutoff=0.7)
    return f' Did you mean "{known[close[0]][0].name}"?' if close else ""


def _spelt_as(name: str) -> list[Grade]:
    """The grades that have this name or alias, in any usual spelling.

    A family after the name must be the grade's own, so `201 aluminium` is not AISI 201.
    """
    family_words = [word for word in _words(name).split()[1:] if word in _FAMILY_WORDS]
    matches = _by_spelling().get(_spelling(name), [])
    return [grade for grade in matches if all(word in grade.family for word in family_words)]


def _can_have(grade: Grade, temper: str) -> bool:
    """Whether a grade's name can be followed by this temper.

    It cannot in `430 F`, which is another steel, or in `201-T6`, which is an aluminium alloy.
    """
    if grade.family == "stainless steel":
        return bool(_AGED_STAINLESS.fullmatch(temper))
    return grade.family in _HAVE_TEMPERS


@cache
def _by_spelling() -> dict[str, list[Grade]]:
    """The grades, by the `_spelling` of each of their names."""
    index = defaultdict(list)
    for grade in grades().values():
        for spelt in dict.fromkeys(map(_spelling, (grade.name, *grade.aliases))):
            index[spelt].append(grade)
    return dict(index)


def _spelling(name: str) -> str:
    """A key for comparing grade names, equal for `Inconel® 718` and `inconel-718`."""
    return re.sub(r"[-–—−‐_\s\u0300-\u036f]", "", _OPTIONAL_WORDS.sub("", _words(name)))


def _words(name: str) -> str:
    """A name in lower case, with single spaces and without trademark signs."""
    text = unicodedata.normalize("NFKD", re.sub("[®™]", " ", name)).casefold()
    text = " ".join(text.replace("aluminum", "aluminium").split())
    return re.sub(r" ss\b", " stainless", text)


def _grade(
    name: str,
    system: System,
    prefixes: Mapping[str, Sequence[str]],
    formula: str,
    aliases: str,
    treatment: str = "",
    phase: str = "",
) -> Grade:
    """The grade that one line of a file describes, with the variants of its names."""
    listed = [*filter(None, aliases.split(", "))]
    variants = [
        f"{other}{known.removeprefix(prefix)}".strip()
        for known in (name, *listed)
        for prefix, others in prefixes.items()
        if known.startswith(prefix)
        for other in others
    ]
    formula = formula if formula.endswith("%") else f"{formula} {Unit.WEIGHT}"
    return Grade(name, system, formula, (*variants, *listed), dict(_settings(treatment)), phase)


def _settings(treatment: str) -> Iterator[tuple[str, float]]:
    """The name and the value of each setting in a text like `cold_work 70, annealing 900/1`.

    A furnace step has a temperature, and after the slash a time.
    """
    for step, values in map(str.split, filter(None, treatment.split(", "))):
        names = [step] if step == "cold_work" else [f"{step}_temperature", f"{step}_time"]
        yield from zip(names, map(float, values.split("/")), strict=False)
