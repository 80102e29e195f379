"""A new spec's bounds, rules and treatments, written out from its family."""

from dataclasses import replace

from alloyloop.adapters.drafting.columns import plain
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import (
    NO_USUAL_RANGE,
    CommentedList,
    Draft,
    DraftKey,
    spec_text,
)
from alloyloop.domain.errors import Refusal
from alloyloop.domain.knowledge.detection import base_in, usual_range
from alloyloop.domain.knowledge.families import MODEL_LABELLED, System, family_named
from alloyloop.domain.space.grid import sampled
from alloyloop.domain.space.usual import defaults_of
from alloyloop.domain.spec.space import SpaceSpec


def of_family(draft: Draft) -> Draft:
    """The draft, with its missing elements, balance, unit and treatments taken from its family."""
    family = family_named(str(draft.family))
    if draft.pool:
        return replace(draft, family=family.name)
    listed = [*filter(None, [draft.balance]), *draft.elements]
    systems = [
        system for system in family.systems if system.base == draft.balance or not draft.balance
    ]
    if not systems:
        bases = " or ".join(family.bases) or "no balance"
        raise Refusal(f"The family {family.name} has {bases}, and --balance says {draft.balance}.")
    base = base_in(replace(family, systems=tuple(systems)), listed, {}, systems[0].unit)
    system = next((system for system in systems if system.base == base), systems[0])
    elements = [*filter(None, [system.base]), *(draft.elements or system.elements)]
    draft = replace(draft, elements=list(dict.fromkeys(elements)), balance=system.base)
    if listed not in ([], [draft.balance]):
        unit = draft.space_unit or system.unit
        system = parse_spec(spec_text(replace(draft, unit=unit))).space.system or system
    keys = dict(system.space)
    step = keys.pop("step", None)
    if isinstance(step, dict):
        step = None  # The space takes these from its system.
    elif step and any(usual_range(system, n, system.unit)[1] < step for n in draft.elements):
        step = None
    if keys.get("min_elements", 0) > len(draft.elements):
        del keys["min_elements"]
    return replace(
        draft,
        family=system.title if len(family.systems) > 1 or len(systems) == 1 else family.name,
        unit=draft.unit or str(system.unit),
        step=draft.step or step,
        space=[*draft.space, *(DraftKey(*pair) for pair in keys.items())],
        variables=draft.variables or treatments_of(system),
    )


def treatments_of(system: System) -> list[list[DraftKey]]:
    """The usual process variables of an alloy system, each as the keys of a [[process]] entry."""
    return [
        [DraftKey("name", name), *(DraftKey(*pair) for pair in keys.items())]
        for name, keys in system.process.items()
    ]


def with_defaults(draft: Draft) -> Draft:
    """The draft, with its family's default bounds and constraints added, and comments on sources.

    Bounds that `draft.space` already has are kept. `draft.variables` are assumed to be the family's
    own.
    """
    spec = parse_spec(spec_text(draft))
    if draft.step is None and spec.space.step:
        # The template's own step would hide a base metal that the elements point to.
        keys = spec.space.model_dump(exclude={"step"}, exclude_unset=True)
        if base := SpaceSpec.model_validate(keys).base:
            draft = replace(draft, balance=base)
            spec = parse_spec(spec_text(draft))
    if not spec.space.usual_bounds or not (defaults := defaults_of(spec, sampled, True)):
        return draft
    space, system = spec.space, spec.space.default_system
    settings = [
        DraftKey(f"bounds.{name}", [plain(low), plain(high)], _source(space, name))
        for name, (low, high) in defaults.bounds.items()
    ]
    heading = "Change them freely. An alloy outside them is neither proposed nor ranked as best."
    if system:
        heading = f"The usual bounds and rules of {system.label}. {heading}"
        if system.measured & defaults.bounds.keys():
            heading += f" The table is {system.table}."
        heading += f" The rest is {MODEL_LABELLED}."
    else:
        heading = f"No family of {space.base} is known, so these bounds are guesses. {heading}"
    settings[0] = replace(settings[0], heading=heading)
    if space.base and not space.step and (len(space.steps) < 3 or (system and system.space)):
        # These are finer than the steps that stated bounds give.
        settings += [DraftKey(f"step.{name}", plain(step)) for name, step in space.steps.items()]
    if defaults.rules:
        settings.append(
            DraftKey(
                "constraints", CommentedList({rule.text: rule.reason for rule in defaults.rules})
            )
        )
    return replace(draft, balance=space.base, space=[*draft.space, *settings])


def _source(space: SpaceSpec, element: str) -> str:
    """The comment that says where an element's default bounds come from."""
    if element in space.guessed or not space.default_system:
        return NO_USUAL_RANGE
    if space.bounds_of(element) != space.usual_range(element):
        return "GUESS: wider than usual, to hold the step"
    return "from the table" if element in space.default_system.measured else "model-labelled"
