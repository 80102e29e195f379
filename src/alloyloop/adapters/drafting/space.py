"""The [space] section of a draft."""

from collections.abc import Mapping
from contextlib import suppress

from alloyloop.adapters.drafting.alloys import TableAlloys
from alloyloop.adapters.drafting.family import TableFamily
from alloyloop.adapters.drafting.ranges import SpaceRanges, ranges_of
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import Draft, DraftKey, FromTable, spec_text
from alloyloop.domain.errors import Refusal
from alloyloop.domain.space.grid import GridSpace


def with_space(
    draft: Draft, sections: FromTable, alloys: TableAlloys, family: TableFamily, rules: list[str]
) -> str:
    """The text of the whole spec, with its [space] section drafted from the table's main family.

    `rules` are the constraints between process variables. Constraints that each fit the table may
    together leave no alloy on the grid, so the last ones are dropped until some alloy is left.
    """
    ranges = ranges_of(family, draft.elements, draft.step)
    first = [ranges.balance] if ranges.balance and family.base else []
    elements = list(dict.fromkeys([*first, *draft.elements, *alloys.elements]))
    if len(elements) < 2:
        raise Refusal("Name at least two elements, as in --elements Al,Co,Ni.")
    while True:
        sections.space = _space(draft, elements, alloys, family, ranges, rules)
        text = spec_text(draft, sections)
        spec = parse_spec(text)
        if draft.pool or not ranges.constraints:
            return text
        with suppress(Refusal):
            GridSpace(spec)
            return text
        del ranges.constraints[len(ranges.constraints) // 2 :]


def _space(
    draft: Draft,
    elements: list[str],
    alloys: TableAlloys,
    family: TableFamily,
    ranges: SpaceRanges,
    rules: list[str],
) -> list[DraftKey]:
    """The lines of [space]: elements, unit, balance, steps, bounds and constraints."""
    settings = [DraftKey("elements", elements)]
    if draft.space_unit:
        is_guessed = alloys.shares and not alloys.shares.basis
        remark = "GUESS: the table does not say; if by weight, draft again with --unit wt%"
        settings.append(DraftKey("unit", draft.space_unit, remark if is_guessed else ""))
    if balance := alloys.draft.balance if draft.pool else ranges.balance:
        remark = "makes up the rest" if draft.balance else "GUESS: it makes up the rest"
        settings.append(DraftKey("balance", balance, remark))
    if draft.pool:
        return [*settings, DraftKey("pool", draft.pool)]
    unit = draft.space_unit or "at%"
    remark = unit if draft.step else f"GUESS: in {unit}, to suit the table"
    if isinstance(ranges.step, dict):
        settings += _dotted(
            "step", {n: ranges.step[n] for n in elements if n in ranges.step}, remark
        )
    else:
        settings.append(DraftKey("step", ranges.step, remark))
    bounds = {name: list(ranges.bounds[name]) for name in elements if name in ranges.bounds}
    settings += _dotted("bounds", bounds, "GUESS: the table's ranges, without outliers")
    for name in (name for name in elements if name not in bounds):
        why = family.left_out.get(name, "not in this family")
        settings.append(DraftKey(f"bounds.{name}", [0, 0], f"GUESS: not proposed; {why}"))
    settings.append(DraftKey("min_elements", min(ranges.counts), "GUESS: as in the table"))
    settings.append(DraftKey("max_elements", ranges.counts[1]))
    if constraints := rules + ranges.constraints:
        settings.append(DraftKey("constraints", constraints, "GUESS: the table keeps to these"))
    return settings


def _dotted(key: str, values: Mapping[str, object], remark: str) -> list[DraftKey]:
    """A line like `bounds.Al = ...` for each element in `values`, with `remark` on the first."""
    return [
        DraftKey(f"{key}.{element}", value, remark if position == 0 else "")
        for position, (element, value) in enumerate(values.items())
    ]
