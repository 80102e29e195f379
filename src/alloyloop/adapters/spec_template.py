"""Writing a commented campaign.toml."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from textwrap import wrap

import numpy as np

from alloyloop.domain.alloys.phase_labels import SOLID_SOLUTIONS
from alloyloop.domain.errors import Refusal

_WIDTH = 100
_AFTER_THE_GOALS = "\n# To cut several coupons from each melt, and treat each in its own way:"
NO_USUAL_RANGE = "GUESS: no usual range is known"
"""The comment on bounds that no family gives."""


@dataclass(frozen=True)
class DraftKey:
    """One key of a drafted spec, with its value and the comment beside it."""

    key: str
    value: object
    comment: str = ""
    heading: str = ""
    """A paragraph of comment above the key."""


class CommentedList(dict[str, str]):
    """A TOML list that is written one item to a line: the comment on each item, by item."""


@dataclass
class Draft:
    """What a new campaign.toml is written from: the options of `init`, and what they imply."""

    name: str
    elements: Sequence[str]
    objectives: Sequence[Mapping[str, str]]
    unit: str | None = None
    """The unit of the lab's tables, which may be a fraction."""
    balance: str | None = None
    batch_size: int = 8
    max_batches: int | None = None
    step: float | None = None
    pool: str | None = None
    phases: Sequence[str] = ()
    lab: str = "folder"
    remarks: Sequence[str] = ()
    seed: int = 0
    process: Sequence[str] = ()
    """The table's columns that are treatments to optimise."""
    conditions: Sequence[str] = ()
    """The table's columns that are test conditions."""
    ignore: Sequence[str] = ()
    """The table's columns that make no difference."""
    family: str | None = None
    like: str | None = None
    """The grade to search around."""
    alloy: Sequence[str] = ()
    """The fixed alloys, in place of elements."""
    include: str | None = None
    """An alloy for the first batch."""
    space: Sequence[DraftKey] = ()
    """Further keys of [space], such as bounds, for a draft without a table."""
    variables: Sequence[Sequence[DraftKey]] = ()
    """The keys of each [[process]] entry."""
    limits: Sequence[Mapping[str, str | float]] = ()
    prices: Mapping[str, float] = field(default_factory=dict)

    @property
    def space_unit(self) -> str | None:
        """The unit for [space]: at% or wt%, even if the lab's tables give fractions."""
        return {"mass fraction": "wt%", "atomic fraction": "at%"}.get(self.unit or "", self.unit)


@dataclass
class FromTable:
    """The keys of each section that were inferred from a table of results."""

    space: list[DraftKey] = field(default_factory=list)
    objectives: list[list[DraftKey]] = field(default_factory=list)
    process: list[list[DraftKey]] = field(default_factory=list)
    feasibility: list[DraftKey] = field(default_factory=list)
    columns: list[DraftKey] = field(default_factory=list)


def named_unit(written: str) -> str:
    """The standard name of a unit of composition, such as `wt%` for `wt.%`. Refuses any other."""
    pattern = (
        r"(?:(wt|weight|mass)|at|atom(?:ic)?|mol(?:e|ar)?)(?:%|percent|pct|(frac(?:tions?)?))?"
    )
    if not (match := re.fullmatch(pattern, re.sub(r"[-\s._]", "", str(written).lower()))):
        raise Refusal(
            f'"{written}" is no unit of composition. Give --unit at%, wt%, "atomic fraction" or '
            '"mass fraction".'
        )
    if match[2]:
        return "mass fraction" if match[1] else "atomic fraction"
    return "wt%" if match[1] else "at%"


def spec_text(draft: Draft, inferred: FromTable | None = None) -> str:
    """The text of a new campaign.toml. The sections in `inferred` replace the draft's own."""
    lines = [f"# {_printable(remark)}" for remark in draft.remarks]
    lines += [
        _line("name", draft.name),
        _line("seed", draft.seed, "the same seed and results give the same proposals"),
        _line("batch_size", draft.batch_size),
        _line(
            "max_batches",
            6 if draft.max_batches is None else draft.max_batches,
            "the first batch counts",
            draft.max_batches is not None,
        ),
        _line("approval", False, "true: a person approves each batch before it goes out"),
        *(_section("[space]", inferred.space) if inferred else _open_space(draft)),
    ]
    if inferred and draft.family:
        lines.append(_line("family", draft.family))
    objectives = [[DraftKey(*pair) for pair in objective.items()] for objective in draft.objectives]
    for objective in inferred.objectives if inferred else objectives:
        lines += _section("[[objectives]]", objective)
        if not inferred:
            lines.append(_line("column", "", "its header in result files, if not the name", False))
        lines.append(_line("reference", 0.0, "the worst value still of interest", False))
    lines += _entries("[[limits]]", draft.limits)
    for variable in inferred.process if inferred else draft.variables:
        lines += _section("[[process]]", variable)
    lines += [
        _AFTER_THE_GOALS,
        "# [melts]",
        _line("per_batch", 2, "the most new melts in a batch", False),
        _line("coupons", 16, "the most samples from one melt", False),
    ]
    lines += [
        "\n[seeding]",
        _line("strategy", "auto", "random | composition | subsystem | entropy | features"),
    ]
    if draft.include:
        lines.append(_line("include", [draft.include], "made in the first batch"))
    lines += ["\n[optimizer]", _line("policy", "auto", "birdshot | random")]
    if feasibility := inferred.feasibility if inferred else _usual_phases(draft):
        lines += _section("# Delete this section to ignore phase.\n[feasibility]", feasibility)
    if not draft.alloy:
        lines += ["\n[sheet]", _line("ingot_grams", 20, "for the weigh-out")]
    lines += [
        "\n[lab]",
        _line("kind", draft.lab, "folder | table | simulated | madsci | http"),
    ]
    fractions = [DraftKey("unit", draft.unit)] if draft.unit != draft.space_unit else []
    if columns := fractions + (inferred.columns if inferred else []):
        lines += _section("[columns]", columns)
    return "\n".join(lines) + "\n"


def with_cost(text: str, cost: Draft, prices: Mapping[str, float | None]) -> str:
    """A spec's text, with `prices` added and its cost goals replaced by the goals in `cost`.

    A price of None is written as a blank for the user to fill in.
    """
    goals = [*_entries("[[objectives]]", cost.objectives), *_entries("[[limits]]", cost.limits)]
    lines = [
        f"# prices.{name} = ...   # FILL IN its price per kg, and remove the first #"
        if price is None
        else _line(f"prices.{name}", price, "per kg")
        for name, price in prices.items()
    ]
    text = re.sub(r'\n\[\[(objectives|limits)]]\nname = "cost"\n(.+\n)*', "", text, flags=re.I)
    end = text.index("\n\n", text.index("\n[space]\n"))
    text = "\n".join([text[:end], *lines]) + text[end:]
    following = re.search(r"^\n\[\[(limits|process)]]$", text, re.MULTILINE)
    end = following.start() if following else text.index(_AFTER_THE_GOALS)
    return text[:end] + "".join(f"{line}\n" for line in goals) + text[end:]


def _entries(heading: str, tables: Sequence[Mapping[str, object]]) -> list[str]:
    """The lines of an array of tables, such as [[limits]]."""
    settings = ([DraftKey(*pair) for pair in table.items()] for table in tables)
    return [line for keys in settings for line in _section(heading, keys)]


def guessed_in(text: str) -> list[str]:
    """The elements whose bounds still have the comment that marks them as guesses."""
    return re.findall(rf"^bounds\.(\w+) .*# {NO_USUAL_RANGE}", text, re.MULTILINE)


def _open_space(draft: Draft) -> list[str]:
    """The lines of [space] for a draft that is not inferred from a table of results.

    Optional keys are shown as examples in comments.
    """
    if draft.alloy:
        named = {"alloy": draft.alloy[0], "unit": draft.space_unit, "family": draft.family}
        keys = [DraftKey(key, value) for key, value in named.items() if value]
        return _section("[space]", [*keys, *draft.space])
    solutes = [name for name in draft.elements if name != draft.balance]
    first, last, unit = solutes[0], solutes[-1], draft.space_unit or "at%"
    stated = {"unit": draft.space_unit, "balance": draft.balance, "family": draft.family}
    # A step that is left open follows the bounds, once there are some.
    stepped = not draft.pool and (draft.step is not None or not (draft.balance or unit == "wt%"))
    examples = {
        "bounds": f"# bounds = {{ {first} = [0, 25] }}",
        "constraints": _line(
            "constraints", [f"{first} + {last} <= 60"], f"any formulas; amounts in {unit}", False
        ),
    }
    given = {setting.key.partition(".")[0] for setting in draft.space}
    return [
        "\n[space]",
        _line("elements", list(draft.elements)),
        *(_line(key, value) for key, value in stated.items() if value),
        _line("step", 5 if draft.step is None else draft.step, unit, stepped)
        if stepped or "bounds" not in given
        else _line(f"step.{first}", 0.1, "by default a tenth of the range or less", False),
        _line("pool", draft.pool or "candidates.csv", "in place of step", bool(draft.pool)),
        _line("max_elements", min(5, len(draft.elements)), "there is also min_elements", False),
        *_settings(draft.space),
        *(line for key, line in examples.items() if key not in given),
    ]


def _usual_phases(draft: Draft) -> list[DraftKey]:
    """The keys of [feasibility] for a draft: its own phases, or else the solid solutions.

    An alloy of a base metal is seldom meant to be one phase, so it gets no keys by default.
    """
    if not draft.phases and (draft.alloy or draft.balance or draft.space_unit == "wt%"):
        return []
    phases = list(draft.phases or SOLID_SOLUTIONS)
    return [DraftKey("phases", phases, "the single phases that count")]


def _section(heading: str, settings: Sequence[DraftKey]) -> list[str]:
    return [f"\n{heading}", *_settings(settings)]


def _settings(settings: Sequence[DraftKey]) -> list[str]:
    """The lines of these keys, with their comments."""
    lines = []
    for setting in settings:
        lines += [f"# {line}" for line in wrap(_printable(setting.heading), _WIDTH - 2)]
        if isinstance(setting.value, CommentedList):
            items = (
                f"    {_toml(item)},  # {_printable(why)}" for item, why in setting.value.items()
            )
            lines += [f"{setting.key} = [", *items, "]"]
        else:
            lines.append(_line(setting.key, setting.value, setting.comment))
    return lines


def _line(key: str, value: object, comment: str = "", active: bool = True) -> str:
    """The text of `key = value` and its comment, wrapped. If not `active`, it is commented out."""
    comment = _printable(comment)
    setting = f"{'' if active else '# '}{key} = {_toml(value)}"
    if active and isinstance(value, list) and len(setting) > _WIDTH:
        rows = ["   "]
        for item in map(_toml, value):
            if rows[-1].strip() and len(rows[-1]) + len(item) + 2 > _WIDTH:
                rows.append("   ")
            rows[-1] += f" {item},"
        setting = "\n".join([f"{key} = [", *rows, "]"])
    if comment and max(len(setting), 32) + len(comment) + 3 > _WIDTH:
        return "\n".join([*(f"# {line}" for line in wrap(comment, _WIDTH - 2)), setting])
    return f"{setting:<32} # {comment}" if comment else setting


def _printable(comment: str) -> str:
    """The comment with a space for each control code. It may quote a cell, and TOML takes none."""
    return "".join(character if character.isprintable() else " " for character in comment)


def _toml(value: object) -> str:
    """A value in TOML's notation."""
    if isinstance(value, Mapping):
        pairs = (f"{_toml(key)} = {_toml(item)}" for key, item in value.items())
        return f"{{ {', '.join(pairs)} }}"
    # JSON's strings, numbers and arrays are TOML's too.
    return json.dumps(value.item() if isinstance(value, np.generic) else value, ensure_ascii=False)
