"""What a campaign takes from its family, in words."""

from collections.abc import Collection

from alloyloop.domain.space.usual import binding_limits
from alloyloop.domain.spec.campaign import Spec


def family_remarks(spec: Spec, written_guesses: Collection[str] = ()) -> list[str]:
    """Sentences on the defaults that shape the proposals: base metal, usual bounds and guesses.

    `written_guesses` are the elements whose range `init` guessed and wrote into the spec.
    """
    space, remarks = spec.space, []
    if space.default_system and (
        known := [n for n in space.usual_bounds if n not in space.guessed]
    ):
        remarks.append(
            f"The bounds of {', '.join(known)} and the rules on them are the usual ones of "
            f"{space.default_system.label}, as far as the spec allows."
        )
    if limits := binding_limits(spec):
        remarks.append(f"In proposals, {' and '.join(limit.reason for limit in limits)}.")
    if remarks:
        remarks[-1] += ' family = "none" in [space] turns that off.'
    return _base_metal_remarks(spec) + remarks + _guess_remarks(spec, written_guesses)


def _base_metal_remarks(spec: Spec) -> list[str]:
    """A sentence on which base metal, if any, is assumed for a spec that names no balance.

    The list is empty if the spec leaves no doubt.
    """
    space = spec.space
    if space.balance or space.pool or space.alloy or space.family or not space.base:
        return []
    if space.usual_bounds:
        return [f"{space.base} is taken as the base metal. For another, give balance in [space]."]
    if space.bounds or space.step:
        return []
    return [
        "These elements are read as a high-entropy alloy, so each may make up most of it. For an "
        f'alloy based on {space.base}, add balance = "{space.base}" to [space].'
    ]


def _guess_remarks(spec: Spec, written: Collection[str]) -> list[str]:
    """Sentences on ranges that are guesses, and on a step that is too large for an element."""
    space, system, unit = spec.space, spec.space.default_system, spec.space.shown_unit
    if space.pool or space.has_no_family or not (system or space.base):
        return []
    unknown = (n for n in space.elements if n != space.base and not (system and n in system.ranges))
    ranges = [
        f"{name} {space.bounds_of(name)[0]:g} to {space.bounds_of(name)[1]:g} {unit}"
        for name in unknown
        if name in space.guessed
        or (name in written and space.bounds_of(name) == space.usual_range(name))
    ]
    where = system.label if system else f"{space.base}, which has no family"
    remarks = []
    if ranges:
        remarks.append(
            f"No usual range is known in {where}, so this is a guess: {', '.join(ranges)}. "
            "Give your own under bounds in [space]."
        )
    stretched = [
        name
        for name in space.usual_bounds
        if name in space.stated_steps and space.steps[name] > space.usual_range(name)[1]
    ]
    if stretched:
        remarks.append(
            f"The step is larger than the usual amount of {', '.join(stretched)}. Leave step out "
            "of [space], or give bounds."
        )
    return remarks
