"""The shipped families, grades, laws and models, as a list and by name."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, partial

from alloyloop.advice import Command
from alloyloop.domain.alloys.elements import SYMBOLS
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.parser import parse_relations
from alloyloop.domain.expressions.tree import SymbolKind, names
from alloyloop.domain.knowledge.families import Family, families, family_named
from alloyloop.domain.knowledge.fitted import fitted_models
from alloyloop.domain.knowledge.grades import find_grade, grades, nearest_grade
from alloyloop.domain.knowledge.laws import Law, law_named, laws
from alloyloop.domain.knowledge.plausible import plausible_ranges
from alloyloop.domain.quantities.measures import KINDS, measure_as, measure_of
from alloyloop.domain.text import fold
from alloyloop.domain.views.knowledge_fields import KnowledgeEntry, KnowledgeHeading

_PLURALS = {
    "families": "family",
    "grades": "grade",
    "laws": "law",
    "models": "model",
    "properties": "property",
}
_LONGEST_NAME = 500
_MOST_SUGGESTED = 4
_LAW_LICENCE = "MIT, like alloyloop. NOTICE credits the tables that laws were refitted to"


@dataclass(frozen=True)
class _KnowledgeItem:
    """One shipped family, grade, law, model or property."""

    kind: str
    name: str
    title: str
    group: str
    facts: Callable[[], dict[str, str]]
    """Gives the item's facts. It is called only on demand, since a model must load its arrays."""

    @property
    def heading(self) -> KnowledgeHeading:
        return {"kind": self.kind, "name": self.name, "title": self.title, "group": self.group}


def list_knowledge(kind: str | None = None) -> list[KnowledgeHeading]:
    """The headings of the families, grades, laws, models and properties that alloyloop ships.

    Args:
        kind: "families", "grades", "laws", "models" or "properties". By default all are listed.

    Raises:
        Refusal: If `kind` is none of these.
    """
    if kind is not None and fold(kind) not in _PLURALS:
        raise Refusal(f'"{kind}" is no kind of knowledge. Choose from: {", ".join(_PLURALS)}.')
    wanted = [_PLURALS[fold(kind)]] if kind else _PLURALS.values()
    return [item.heading for item in _items() if item.kind in wanted]


def find_knowledge(name: str) -> list[KnowledgeEntry]:
    """The shipped families, grades, laws, models and properties of one name, with their facts.

    Args:
        name: A name or an alias, in any letter case. A formula gives each law that it names.

    Raises:
        Refusal: If nothing has this name. The message suggests the nearest names.
    """
    text = name.strip()[:_LONGEST_NAME]
    wanted = _named(text) or [("law", law.name) for law in _laws_in(text)]
    if not wanted:
        raise Refusal(
            f'"{text}" is no family, grade, law, model or property that alloyloop knows.'
            f"{_suggestion(text)} `{Command('knowledge')}` lists them."
        )
    items = {(item.kind, item.name): item for item in _items()}
    matches = (items[key] for key in dict.fromkeys(wanted))
    return [{**item.heading, "facts": item.facts()} for item in matches]


@cache
def _items() -> list[_KnowledgeItem]:
    """Everything that ships, in the order in which it is listed."""
    return [
        *(
            _KnowledgeItem(
                "family", family.name, _systems(family), "", partial(_family_facts, family)
            )
            for family in families().values()
        ),
        *(_KnowledgeItem("grade", g.name, g.formula, g.family, g.facts) for g in grades().values()),
        *(
            _KnowledgeItem("law", law.name, law.title, law.quantity, partial(_law_facts, law))
            for law in laws().values()
        ),
        *(_KnowledgeItem("model", m.name, m.title, m.quantity, m.facts) for m in fitted_models()),
        *(
            _KnowledgeItem(
                "property",
                name,
                f"{name.replace('_', ' ')} in {kind.unit}",
                "",
                partial(_property_facts, name),
            )
            for name, kind in KINDS.items()
        ),
    ]


def _named(text: str) -> list[tuple[str, str]]:
    """The (kind, name) of each item that has this text as its name or alias."""
    spelt = fold(text.removeprefix("literature:").replace("-", ""))
    matches = [
        (item.kind, item.name)
        for item in _items()
        if item.kind in ("law", "model", "property") and fold(item.name) == spelt
    ]
    with suppress(Refusal):
        matches.append(("family", family_named(text).name))
    if grade := find_grade(text):
        matches.append(("grade", grade[0].name))
    if not matches and (measure := measure_of(text)):
        matches.append(("property", measure.quantity))
    return matches


def _laws_in(formula: str) -> list[Law]:
    """The shipped laws that a formula names. Empty if the text is no formula."""
    try:
        sides = parse_relations(formula)[0]
    except Refusal:
        return []
    # In a formula, Ce is cerium.
    words = (word for side in sides for word in names(side, SymbolKind.NAME) if word not in SYMBOLS)
    return [law for word in words if (law := law_named(word))]


def _suggestion(text: str) -> str:
    """A sentence that suggests the known names nearest to the text. It may be empty."""
    known = {fold(item.name): item.name for item in _items() if item.kind != "grade"}
    known |= {
        fold(alias): family.name for family in families().values() for alias in family.aliases
    }
    spelt = fold(text)
    close = [known[key] for key in get_close_matches(spelt, known, cutoff=0.8)]
    if not close and len(spelt) > 3:
        close = [item.name for item in _items() if spelt in fold(f"{item.name} {item.title}")]
    offered = [f'"{name}"' for name in dict.fromkeys(close)][:_MOST_SUGGESTED]
    return f" Did you mean {' or '.join(offered)}?" if offered else nearest_grade(text)


def _systems(family: Family) -> str:
    """The titles of a family's alloy systems, joined by semicolons."""
    return "; ".join(system.title for system in family.systems)


def _family_facts(family: Family) -> dict[str, str]:
    grade_names = [grade.name for grade in grades().values() if grade.family == family.name]
    return _filled({"other names": family.aliases, "grades": grade_names}) | family.facts()


def _law_facts(law: Law) -> dict[str, str]:
    """Texts that describe a law, by heading: its formula, unit, error, licence and so on.

    They include the other laws that it builds on.
    """
    texts = (law.formula, *law.parts.values())
    used = dict.fromkeys(other.name for text in texts for other in _exact_laws(text, law))
    facts = law.facts()
    facts.setdefault("error", "None is measured")
    about = {"unit": [law.unit], "predicts": [law.quantity], "uses the laws": [*used]}
    return {"formula": law.formula} | _filled(about) | facts | {"licence": _LAW_LICENCE}


def _exact_laws(text: str, within: Law) -> Iterator[Law]:
    """The built-in laws whose exact names occur in `text`, a formula of the law `within`.

    Names that `within` defines itself, as parts or constants, are skipped.
    """
    local_names = {*within.parts, *within.constants}
    return (
        laws()[word] for word in re.findall(r"\w+", text) if word in laws().keys() - local_names
    )


def _property_facts(name: str) -> dict[str, str]:
    """Texts that describe a property, by heading: its laws, its models and its plausible ranges."""
    predictors = {
        f"{kind}s": [item.name for item in _items() if (item.kind, item.group) == (kind, name)]
        for kind in ("law", "model")
    }
    ranges = plausible_ranges(measure_as(name, name))
    facts = _filled(predictors) | {
        f"plausible for {plausible.kind.name}": plausible.span for plausible in ranges
    }
    source = "The plausible ranges are model-labelled" if ranges else "It has no plausible range"
    return facts | {"source": source}


def _filled(lists: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Each list that is not empty, joined by commas."""
    return {key: ", ".join(words) for key, words in lists.items() if any(words)}
