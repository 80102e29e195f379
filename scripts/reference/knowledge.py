"""The references of the shipped families, grades, laws and fitted models, from their data files."""

import inspect
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import fields
from itertools import groupby
from pathlib import Path
from types import ModuleType

from alloyloop.adapters import grade_draft
from alloyloop.domain.knowledge import (
    detection,
    families,
    fitted,
    grades,
    high_entropy,
    laws,
    table_fit,
    written_alloys,
)
from alloyloop.domain.quantities.measures import KINDS
from alloyloop.domain.quantities.treatments import FLAGS, SETTINGS
from alloyloop.domain.spec import family_rules, known_settings
from reference.source import field_text, one_line, table

_VOCABULARY = tomllib.loads(Path(__file__).with_name("vocabulary.toml").read_text("utf-8"))

_FAMILIES = f"""# Families

A family gives the usual range of each element, the rules that an expert applies, and the usual
treatments. It consists of systems, each with one base metal and one metallurgy. `--family` takes
any name of a family or a system, and a family alone gives its first system.
[Start from a family or a grade](../how-to/families-and-grades.md) shows the commands.

A range marked † is computed from a published table by `scripts/build_family_ranges.py`. It reaches
the 90th percentile of the alloys that contain the element. All else is {families.MODEL_LABELLED},
and was not checked against measurements. The solidus is a rough and mostly low estimate."""

_GRADES = """# Grades

alloyloop knows {count} common grades. All of this page's data is model-labelled, and was not
checked against the standards. Another name may be the nearest grade of another standard. Impurities
are left out, and a two-step treatment is cut to one step."""

_LAWS = """# Laws

A law is a shipped [formula](formulas.md) of composition and treatment. Any formula may use one by
its name, as in `"CE <= 0.45"`. It then gives its value in its own unit, within its range or not. A
law that predicts a property can also be [that property's estimate](../explanation/knowledge.md).

The original papers were not opened. Citations and published coefficients are model-recalled, and
some were compared with public implementations. Many laws take only their form from the paper, and
have constants that were refitted here. A model-labelled error is a judgement, not a measurement. An
error in percent is that of the logarithm."""

_PROPERTIES = """## Properties

A name is recognised only if every word of it is known, and its unit suits it. So `Ms (K)` is the
martensite start and `Ms (T)` is the saturation magnetisation. `relative density`, `shear modulus`
and `YS/UTS` are not recognised. Without a unit, the first one below is assumed, and `predict` names
it.

- A name may hold a logarithm, as `log10 creep life` does.
- A name may hold a test temperature, as `YS at 650 °C` does.
- `as-quenched hardness` and `as-cast hardness` are predicted without the later treatments.
- Resistivity and thermal conductivity follow from the electrical conductivity.
- The pitting resistance also ranks a pitting potential or a critical pitting temperature.
- Conversions between scales of hardness, and from emu/g, are rough. They serve only estimates, and
  never change a result."""

_STATES = """A variable `quench` with levels such as water, oil and air also gives `cooling_rate`.

These states are read from levels such as as-cast, extruded, ECAP, T4, T6, T73, H14, O and peak
aged. As a `quantity`, each takes the levels 0 and 1, or no and yes:"""

_MODELS = """# Fitted models

These models were fitted to published tables, and to model-labelled values of common grades.
[Prior knowledge](../explanation/knowledge.md) says when one applies, and what its limits are. The
error and Spearman's rank correlation are for whole groups of rows that were held out, with their
treatments stated.

The model files hold fitted weights and no measurements. They also hold the compositions of common
grades and of high-entropy alloys. The file `NOTICE` has the full credits. Where third parties
report a licence, the deposit itself was not opened."""


def pages() -> dict[str, str]:
    parts = {
        "families": _families(),
        "grades": _grades(),
        "laws": _laws(),
        "fitted-models": _models(),
    }
    return {f"reference/{n}.md": "\n\n".join(filter(None, texts)) for n, texts in parts.items()}


def _families() -> Iterator[str]:
    yield _FAMILIES
    yield from ("## How the family is found", _details(detection))
    yield from ("## When a default applies", _details(family_rules))
    for family in families.families().values():
        yield f"## {family.name}"
        yield f"Other names: {', '.join(family.aliases)}." if family.aliases else ""
        yield from family.notes
        for system in family.systems:
            yield f"### {system.title}" if system.title != family.name else ""
            yield from _system(system, family.facts()[f"{system.title}: treatments"])
    yield from ("## Adding a family", _details(families))


def _system(system: families.System, treatments: str) -> Iterator[str]:
    ranges = (
        f"{name} {low:g} to {high:g}{'†' if name in system.measured else ''}"
        for name, (low, high) in system.ranges.items()
    )
    yield _facts(
        {
            "base metal": system.base or "none",
            "starts with": ", ".join(system.elements),
            f"ranges in {system.unit}": ", ".join(ranges),
            "source of †": system.table if system.measured else "",
            "treatments": treatments,
            "solidus in °C": _code([system.solidus]) if system.solidus else "",
        }
    )
    if system.rules:
        yield table(["Rule", "Reason"], [(_code([r]), why) for why, r in system.rules.items()])


def _grades() -> Iterator[str]:
    yield _GRADES.format(count=len(grades.grades()))
    yield from ("## Names in place of formulas", _details(written_alloys))
    yield from ("## What `init --like` writes", _details(grade_draft))
    keys = ["nominal composition", "usual treatment", "other names"]
    for family in families.families():
        members = (grade for grade in grades.grades().values() if grade.family == family)
        rows = [[grade.name, *(grade.facts()[key] for key in keys)] for grade in members]
        yield from (f"## {family}", table(["Grade", *map(str.capitalize, keys)], rows))
    yield from ("## Adding a grade", _details(grades))


def _laws() -> Iterator[str]:
    yield _LAWS
    known = laws.laws().values()
    yield from ("## Laws that predict a property", *(_law(law) for law in known if law.quantity))
    yield from ("## Laws for formulas only", *(_law(law) for law in known if not law.quantity))
    yield _PROPERTIES
    rows = []
    for name, kind in KINDS.items():
        shown = _VOCABULARY["properties"][name]
        names, units = _code(shown["names"]), ", ".join([kind.unit, *shown.get("units", ())])
        rows.append([_code([name]), names, _code(shown.get("with_unit", ())), units])
    yield table(["`quantity`", "Some names", "Names that need a unit", "Units"], rows)
    yield from ("## Treatments", _details(known_settings))
    rows = []
    for name, unit in SETTINGS.items():
        names = _code(_VOCABULARY["treatments"][name]["names"])
        rows.append([_code([name]), names, ", ".join([unit, *_VOCABULARY["units"][unit]])])
    yield table(["`quantity`", "Some names", "Units, the default first"], rows)
    yield f"{_STATES} {_code(FLAGS)}."
    yield from ("## Adding a law", _details(laws))
    keys = [field.name for field in fields(laws.Law) if field.name not in ("name", "uses")]
    yield "\n".join(f"- `{key}`: {one_line(field_text(laws.Law, key))}" for key in keys)


def _law(law: laws.Law) -> str:
    facts = {
        "predicts": _code([law.quantity]) if law.quantity else "",
        "unit": law.unit,
        **law.facts(),
    }
    facts["formula"] = _code([facts["formula"]])
    if "where" in facts:
        parts = [f"\n    - `{name} = {one_line(text)}`" for name, text in law.parts.items()]
        constants = _code(f"{name} = {value}" for name, value in law.constants.items())
        facts["where"] = constants + "".join(parts)
    return f"### `{law.name}`\n\n{law.title[0].upper()}{law.title[1:]}.\n\n{_facts(facts)}"


def _models() -> Iterator[str]:
    yield _MODELS
    descriptions = fitted.descriptions()
    by_alloys = groupby(fitted.fitted_models(), lambda model: descriptions[model.name].alloys)
    for alloys, group in by_alloys:
        models = list(group)
        yield f"## {alloys[0].upper()}{alloys[1:]}"
        yield descriptions[models[0].name].note
        for model in models:
            facts = {"predicts": f"`{model.quantity}`, in {model.unit}", **model.facts()}
            yield from (f"### `{model.name}`", _facts(facts))
    yield from ("## How the models of the families were fitted", _details(table_fit))
    yield from ("## How the high-entropy models were fitted", _details(high_entropy))


def _details(module: ModuleType) -> str:
    """A module's docstring without its first line."""
    return inspect.cleandoc(module.__doc__ or "").partition("\n\n")[2]


def _facts(facts: Mapping[str, str]) -> str:
    """A list of the facts that are not empty. Outside code, an asterisk stays text."""

    def escaped(text: str) -> str:
        return re.sub(r"`[^`]*`|\*", lambda match: r"\*" if match[0] == "*" else match[0], text)

    items = (f"- {key[0].upper()}{key[1:]}: {escaped(text)}" for key, text in facts.items() if text)
    return "\n".join(items).replace(": \n", ":\n")


def _code(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)
