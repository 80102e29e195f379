"""Whether a MADSci action will do what the record says.

A node drops an argument that its action does not declare, and runs the default of one that it is
not given. Neither shows in its reply.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from alloyloop.adapters.labs.remote import MELT_FIELDS, melt_fields
from alloyloop.advice import Place
from alloyloop.domain.alloys.composition import Unit, setting
from alloyloop.domain.errors import Refusal, nearest
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.spec.campaign import Spec

BALANCE = "balance"
"""The value in `lab.built_in` for the element with which the lab makes up the total."""
_IN_THE_SPACES_UNIT = {"composition", "fractions", "formula"}
WHOLE_ALLOY = {*_IN_THE_SPACES_UNIT, "at_percent", "wt_percent"}
"""The names of the values in an order that each give the whole composition."""


@dataclass(frozen=True)
class Action:
    """A MADSci action, as the node's `GET /info` describes it."""

    name: str
    arguments: dict[str, dict[str, Any]]
    """The definition of each argument and location, by name."""
    files: dict[str, dict[str, Any]]
    """The definition of each file that the action takes, by name."""
    takes_any: bool
    """Whether the action has `**kwargs`, and so accepts undeclared arguments."""

    @classmethod
    def of(cls, actions: Any, name: str) -> Self:
        """The action of this name among the `actions` of `GET /info`. Refuses if there is none."""
        listed = _by_name(actions)
        if name not in listed:
            cause = f'the node has no action "{name}".{nearest(name, listed)}'
            raise Refusal(cause, place=Place("lab.action"))
        definition = listed[name]
        arguments = _by_name(definition.get("args")) | _by_name(definition.get("locations"))
        files, takes_any = (
            _by_name(definition.get("files")),
            definition.get("accepts_var_kwargs") is True,
        )
        return cls(name, arguments, files, takes_any)

    @property
    def defaults(self) -> dict[str, Any]:
        """The default value of each argument that has one, by name."""
        given = ((name, argument.get("default")) for name, argument in self.arguments.items())
        return {name: default for name, default in given if default is not None}

    def mismatches(self, arguments: Collection[str], constants: Collection[str]) -> Iterator[str]:
        """Yields a message for each argument that the action would drop, or requires and lacks."""
        given = dict.fromkeys(constants, "constants") | dict.fromkeys(arguments, "arguments")
        for name, key in given.items():
            if name not in self.arguments and not self.takes_any:
                remedy = (
                    " If it cannot cut coupons, take [melts] out." if name in MELT_FIELDS else ""
                )
                yield (
                    f'lab.{key}: {self.name} declares no argument "{name}", so the node would drop '
                    f"it. Name the action's own arguments in lab.{key}, or add this one to the "
                    f"action, with a type.{remedy}{nearest(name, self.arguments)}"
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


def missing_elements(
    spec: Spec, samples: Sequence[Sample], sources: Collection[str], built_in: Mapping[str, Any]
) -> Iterator[str]:
    """Yields a message if the node would not get the amount of every element.

    `sources` names the values that are sent. One element may be missing only if `built_in` makes it
    the balance, since the node might otherwise scale the others up to 100.
    """
    possible = [name for name in spec.space.elements if spec.space.bounds.get(name, (0, 1))[1]]
    needed = dict.fromkeys(
        [*possible, *(name for sample in samples for name in sample.composition)]
    )
    missing = [name for name in needed if name not in sources]
    if not missing or WHOLE_ALLOY & {*sources}:
        return
    remedy = ""
    if len(missing) == 1:
        if built_in.get(missing[0]) == BALANCE:
            return
        remedy = (
            " If the node makes up the rest with it, say so: "
            f'lab.built_in = {{ {missing[0]} = "{BALANCE}" }}.'
        )
    yield (
        f"lab.arguments: the node is not told the amount of {', '.join(missing)}. Give an argument "
        f'"composition", "fractions" or "formula", or give each element to one.{remedy}'
    )


def missing_melt_fields(sample: Sample, sources: Collection[str]) -> Iterator[str]:
    """Yields a message if a coupon's `melt_id` or `new_melt` is not among the sent `sources`."""
    if missing := [f'"{name}"' for name in melt_fields(sample) if name not in sources]:
        yield (
            f"lab.arguments: with [melts] the node must be told {' and '.join(missing)}, or it "
            "would cast a melt for each coupon. Give each to an argument. If the node cannot cut "
            "coupons, take [melts] out."
        )


def mistaken_unit(
    spec: Spec, sources: Collection[str], assumed: Mapping[str, Any]
) -> Iterator[str]:
    """Yields a message if the node would read the amounts in the other unit of composition.

    `sources` names the values that are sent. `assumed` has the values that the node uses for
    whatever is not sent.
    """
    assumed_unit, unit = assumed.get("unit"), spec.space.shown_unit
    sends_amounts = {*_IN_THE_SPACES_UNIT, *spec.space.elements} & {*sources}
    if sends_amounts and assumed_unit in tuple(Unit) and assumed_unit != unit:
        yield (
            f"lab.arguments: the amounts are in {unit}, and the node would read them as "
            f'{assumed_unit}. Give it the argument unit = "unit", or send "at_percent" or '
            '"wt_percent".'
        )


def missing_variables(
    spec: Spec, samples: Sequence[Sample], sources: Collection[str], assumed: Mapping[str, Any]
) -> Iterator[str]:
    """Yields a message for each process variable whose level the node would not get.

    `sources` names the values that are sent. `assumed` has the values that the node uses for
    whatever is not sent. A variable with one level need not be sent if the node assumes that level.
    """
    if "treatment" in sources:
        return
    for variable in spec.process:
        name = variable.name
        ordered = (sample.treatment[name] for sample in samples if name in sample.treatment)
        level, *others = dict.fromkeys([*variable.proposable, *ordered])
        if name in sources or (not others and assumed.get(name) == level):
            continue
        message = f'lab.arguments: the node is not told "{name}"'
        advice = f'Give an argument "{name}" or "treatment".'
        if name in assumed:
            default = assumed[name]
            yield f"{message}, and would run {default!r:.40} whatever the record says. {advice}"
        elif others:
            yield f"{message}, which differs between samples. {advice}"
        else:
            value = f'"{level}"' if isinstance(level, str) else repr(level).removesuffix(".0")
            yield (
                f"{message}. {advice} If the node always runs {setting(level)}, say so: "
                f'lab.built_in = {{ "{name}" = {value} }}.'
            )


def _by_name(listed: Any) -> dict[str, dict[str, Any]]:
    """A node's list or mapping of definitions, such as arguments, as {name: definition}."""
    if isinstance(listed, list):
        listed = {str(entry.get("name")): entry for entry in listed if isinstance(entry, dict)}
    pairs = listed.items() if isinstance(listed, dict) else ()
    return {name: entry if isinstance(entry, dict) else {} for name, entry in pairs}
