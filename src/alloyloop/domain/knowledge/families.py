"""Alloy families: their usual ranges, the rules that any expert applies, and their treatments.

Each family is a table in a TOML file of `src/alloyloop/knowledge/families/`. Adding one needs no
Python.

```toml
["sterling silver"]
base = "Ag"
elements = "Cu Ge Zn"
ranges = { Cu = [3, 7.5], Ge = [0, 1.5], Zn = [0, 3] }
rules."it may be hallmarked" = "Cu + Ge + Zn <= 7.5"
solidus = "779 - 40*Ge"
process.annealing_temperature = { range = [560, 700], step = 10, unit = "°C" }
```

- `aliases` lists other names of the family.
- `notes` lists remarks for the manual.
- `base` is the base metal, if there is one.
- `unit` is `wt%` (the default) or `at%`.
- `elements` are those that `init --family` starts with.
- `ranges` gives the range of each element.
- `table` names computed ranges in `measured/ranges.toml`, for the other elements.
- `rules` gives constraints, by their reasons. Write a factor before its element, as in `2*Mo`. In a
  system, an empty text removes a rule of the family.
- `solidus` is a formula in °C.
- `process` gives the `[[process]]` entries that `init --family` writes.
- `space` gives further keys of `[space]` that it writes. A table of steps also applies wherever
  bounds are left out.
- `signs` lists sets of elements that point to the system. `"Cr Ni -C"` is Cr and Ni without C. The
  longest set that fits wins.
- `goals` lists parts of objectives' names or formulas that point to the system. They count only if
  the system knows all the elements, and none of its main elements is missing.
- `[["NAME".systems]]` starts a system. It has a `title`, and any of these keys except `aliases` and
  `notes`. Its ranges and rules add to those of the family.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from alloyloop.domain.alloys.composition import Unit
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.knowledge.files import tables

Range = tuple[float, float]
"""The lowest and the highest amount of an element."""
_SPELLED = str.maketrans({"α": "alpha", "β": "beta", "γ": "gamma", "′": " prime", "'": " prime"})
MODEL_LABELLED = "model-labelled from standard grades and textbook practice"


@dataclass(frozen=True, eq=False)
class System:
    """The part of a family that has one base metal and one metallurgy, such as Al-Mg-Si."""

    family: str
    title: str
    base: str | None
    """The base metal; None for high-entropy alloys."""
    unit: Unit
    """The unit of the amounts in the ranges and rules."""
    elements: tuple[str, ...]
    """The elements that a new campaign starts with, besides the base."""
    signs: tuple[str, ...]
    """Sets of elements that point to this system. `"Cr Ni -C"` is Cr and Ni without C."""
    goals: tuple[str, ...]
    """Parts of objectives' names that point to this system, such as `pitting`."""
    ranges: Mapping[str, Range]
    measured: frozenset[str]
    """The elements whose range was computed from a table. The others are model-labelled."""
    table: str
    """The source and the licence of the table that the `measured` ranges come from."""
    rules: Mapping[str, str]
    """The text of each constraint, by the reason for it."""
    solidus: str
    """A formula for the °C at which an alloy starts to melt; empty if none is known."""
    process: Mapping[str, Mapping[str, Any]]
    """The keys of each [[process]] entry, by its name."""
    space: Mapping[str, Any]
    """Further keys of [space] for a new campaign."""

    @property
    def label(self) -> str:
        """The names of the family and the system, like `copper: brass`."""
        return self.family if self.title == self.family else f"{self.family}: {self.title}"


@dataclass(frozen=True, eq=False)
class Family:
    """A family of alloys, such as stainless steel, with its systems."""

    name: str
    aliases: tuple[str, ...]
    systems: tuple[System, ...]
    """The family's systems, of which the first is the usual one."""
    notes: tuple[str, ...] = ()
    """Remarks for the manual, such as how the family is told from others."""

    @property
    def bases(self) -> tuple[str, ...]:
        """The base metals of the family's systems, each once."""
        return tuple(dict.fromkeys(system.base for system in self.systems if system.base))

    def facts(self) -> dict[str, str]:
        """Texts for a reader, by heading: each system's ranges, rules, treatments and source."""
        facts = {"base metal": ", ".join(self.bases) or "none"}
        for system in self.systems:
            ranges = (
                f"{name} {low:g} to {high:g}{'*' if name in system.measured else ''}"
                for name, (low, high) in system.ranges.items()
            )
            rules = (f"{rule} ({reason})" for reason, rule in system.rules.items())
            settings = (_setting(name, keys) for name, keys in system.process.items())
            facts[f"{system.title}: {system.unit}"] = ", ".join(ranges)
            facts[f"{system.title}: rules"] = "; ".join(rules) or "none"
            facts[f"{system.title}: treatments"] = ", ".join(settings) or "none"
        credits = dict.fromkeys(system.table for system in self.systems if system.measured)
        computed = "".join(f"Ranges marked * are computed from {table}. " for table in credits)
        subject = "The rest is" if computed else "All of it is"
        return facts | {"source": f"{computed}{subject} {MODEL_LABELLED}."}


@cache
def families() -> dict[str, Family]:
    """All shipped families, by name. Of two that fit a space equally well, the earlier is taken."""
    entries = (pair for table in tables("families") for pair in table.items())
    return {
        name: Family(
            name,
            tuple(entry.get("aliases", ())),
            tuple(_system(name, entry, system) for system in entry.get("systems", [{}])),
            tuple(entry.get("notes", ())),
        )
        for name, entry in entries
    }


def family_named(text: str) -> Family:
    """The family of this name or alias, in any usual spelling.

    The title of a system, or a name in its brackets, gives the family with only that system.
    """
    known = {
        name: family for family in families().values() for name in (family.name, *family.aliases)
    }
    for family in families().values():
        for system in family.systems:
            for name in (system.title, *filter(None, re.split(r" \(|\)|, (?=\d)", system.title))):
                known.setdefault(name, replace(family, systems=(system,)))
    for name, family in known.items():
        if _words(name) == _words(text):
            return family
    hint = nearest(text, known) or f" The families are: {', '.join(families())}."
    raise Refusal(f'"{text}" is not a family that alloyloop knows.{hint}')


def _words(name: str) -> str:
    """A key for comparing family names, equal for `Ni-base superalloys` and `Ni superalloy`."""
    text = name.casefold().replace("aluminum", "aluminium").translate(_SPELLED)
    words = (re.sub(r"(?<=ss)es$|(?<!s)s$", "", word) for word in re.findall(r"[^\W_]+", text))
    return "".join(word for word in words if word not in ("alloy", "base", "based", "and"))


def _system(family: str, shared: Mapping[str, Any], specific: Mapping[str, Any]) -> System:
    """The system that a family's `shared` keys and its own `specific` keys describe.

    A specific key replaces a shared one, except that ranges and rules add up.
    """
    keys = {**shared, **specific}
    table = tables("families/measured")[0].get(keys.get("table", ""), {})
    stated = shared.get("ranges", {}) | specific.get("ranges", {})
    ranges = stated | {
        name: ends for name, ends in table.get("ranges", {}).items() if name not in stated
    }
    rules = shared.get("rules", {}) | specific.get("rules", {})
    return System(
        family=family,
        title=keys.get("title", family),
        base=keys.get("base"),
        unit=Unit(keys.get("unit", "wt%")),
        elements=tuple(keys.get("elements", "").split()),
        signs=tuple(keys.get("signs", ())),
        goals=tuple(keys.get("goals", ())),
        ranges={name: (float(low), float(high)) for name, (low, high) in ranges.items()},
        measured=frozenset(ranges.keys() - stated.keys()),
        table=table.get("source", ""),
        rules={reason: rule for reason, rule in rules.items() if rule},
        solidus=keys.get("solidus", ""),
        process=keys.get("process", {}),
        space=keys.get("space", {}),
    )


def _setting(name: str, keys: Mapping[str, Any]) -> str:
    """A [[process]] entry in words, like `ageing_time 1 or 2 h`."""
    if "range" in keys:
        values = " to ".join(map(str, keys["range"]))
    else:
        values = " or ".join(map(str, keys["levels"]))
    return f"{name} {values} {keys.get('unit', '')}".strip()
