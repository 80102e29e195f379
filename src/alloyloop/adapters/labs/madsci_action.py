"""Whether a MADSci action will do what the record says.

A node drops an argument that its action does not declare, and runs the default of one that it is
not given. Neither shows in its reply.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from alloyloop.adapters.labs.remote import MELT_FIELDS, melt_fields
from alloyloop.domain.alloys.composition import Unit, setting
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec

BALANCE = "balance"
_IN_THE_SPACES_UNIT = {"composition", "fractions", "formula"}
WHOLE_ALLOY = {*_IN_THE_SPACES_UNIT, "at_percent", "wt_percent"}


@dataclass(frozen=True)
class Action:
    """As `GET /info` describes it."""

    name: str
    arguments: dict[str, dict[str, Any]]
    files: dict[str, dict[str, Any]]
    takes_any: bool

    @classmethod
    def of(cls, actions: Any, name: str) -> Self:
        listed = _by_name(actions)
        if name not in listed:
            raise Refusal(f'lab.action: the node has no action "{name}".{nearest(name, listed)}')
        found = listed[name]
        arguments = _by_name(found.get("args")) | _by_name(found.get("locations"))
        files, takes_any = _by_name(found.get("files")), found.get("accepts_var_kwargs") is True
        return cls(name, arguments, files, takes_any)

    @property
    def defaults(self) -> dict[str, Any]:
        given = ((name, one.get("default")) for name, one in self.arguments.items())
        return {name: default for name, default in given if default is not None}

    def mismatches(self, arguments: Collection[str], constants: Collection[str]) -> Iterator[str]:
        given = dict.fromkeys(constants, "constants") | dict.fromkeys(arguments, "arguments")
        for name, key in given.items():
            if name not in self.arguments and not self.takes_any:
                way_out = (
                    " If it cannot cut coupons, take [melts] out." if name in MELT_FIELDS else ""
                )
                yield (
                    f'lab.{key}: {self.name} declares no argument "{name}", so the node would drop '
                    f"it. Name the action's own arguments in lab.{key}, or add this one to the "
                    f"action, with a type.{way_out}{nearest(name, self.arguments)}"
                )
        for name, argument in self.arguments.items():
            if argument.get("required") and name not in given:
                yield f'{self.name} requires "{name}". Give it in lab.arguments or lab.constants.'
        for name, file in self.files.items():
            if file.get("required"):
                yield (
                    f'lab.action: {self.name} requires the file "{name}", and alloyloop sends no '
                    "files. Choose another action, or make that file optional."
                )


def untold_elements(
    spec: Spec, samples: Sequence[Sample], sources: Collection[str], built_in: Mapping[str, Any]
) -> Iterator[str]:
    """Even one element is not left to the node, which may scale the others up to 100."""
    possible = [name for name in spec.space.elements if spec.space.bounds.get(name, (0, 1))[1]]
    needed = dict.fromkeys([*possible, *(name for one in samples for name in one.composition)])
    untold = [name for name in needed if name not in sources]
    if not untold or WHOLE_ALLOY & {*sources}:
        return
    way_out = ""
    if len(untold) == 1:
        if built_in.get(untold[0]) == BALANCE:
            return
        way_out = (
            " If the node makes up the rest with it, say so: "
            f'lab.built_in = {{ {untold[0]} = "{BALANCE}" }}.'
        )
    yield (
        f"lab.arguments: the node is not told the amount of {', '.join(untold)}. Give an argument "
        f'"composition", "fractions" or "formula", or give each element to one.{way_out}'
    )


def untold_melt(sample: Sample, sources: Collection[str]) -> Iterator[str]:
    """A node that is told only the alloy would cast it for each coupon."""
    if untold := [f'"{name}"' for name in melt_fields(sample) if name not in sources]:
        yield (
            f"lab.arguments: with [melts] the node must be told {' and '.join(untold)}, or it "
            "would cast a melt for each coupon. Give each to an argument. If the node cannot cut "
            "coupons, take [melts] out."
        )


def mistaken_unit(spec: Spec, sources: Collection[str], runs: Mapping[str, Any]) -> Iterator[str]:
    """`runs` is what the node does untold, which may be to read the amounts in the other unit."""
    assumed, unit = runs.get("unit"), spec.space.shown_unit
    sends_amounts = {*_IN_THE_SPACES_UNIT, *spec.space.elements} & {*sources}
    if sends_amounts and assumed in tuple(Unit) and assumed != unit:
        yield (
            f"lab.arguments: the amounts are in {unit}, and the node would read them as {assumed}. "
            'Give it the argument unit = "unit", or send "at_percent" or "wt_percent".'
        )


def untold_variables(
    spec: Spec, samples: Sequence[Sample], sources: Collection[str], runs: Mapping[str, Any]
) -> Iterator[str]:
    """`runs` is what the node does untold. A single level is in order only if it is that one."""
    for variable in () if "treatment" in sources else spec.process:
        name = variable.name
        ordered = (one.treatment[name] for one in samples if name in one.treatment)
        level, *others = dict.fromkeys([*variable.proposable, *ordered])
        if name in sources or (not others and runs.get(name) == level):
            continue
        message = f'lab.arguments: the node is not told "{name}"'
        advice = f'Give an argument "{name}" or "treatment".'
        if name in runs:
            yield f"{message}, and would run {runs[name]!r:.40} whatever the record says. {advice}"
        elif others:
            yield f"{message}, which differs between samples. {advice}"
        else:
            value = f'"{level}"' if isinstance(level, str) else repr(level).removesuffix(".0")
            yield (
                f"{message}. {advice} If the node always runs {setting(level)}, say so: "
                f'lab.built_in = {{ "{name}" = {value} }}.'
            )


def _by_name(listed: Any) -> dict[str, dict[str, Any]]:
    """MADSci's definitions come as a mapping or as a list."""
    if isinstance(listed, list):
        listed = {str(one.get("name")): one for one in listed if isinstance(one, dict)}
    pairs = listed.items() if isinstance(listed, dict) else ()
    return {name: one if isinstance(one, dict) else {} for name, one in pairs}
