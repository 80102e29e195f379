"""A new spec around a grade: a window on each of its amounts and on its usual treatment.

- The elements are the grade's. `--elements Ni,V` adds others, from 0 to the most that is usual in
  the family.
- The bounds lie a third of each amount to either side. That is a quarter for C, N and O, and less
  for large amounts. They lead no further out of the family's range than the grade is.
- Each temperature gets a window around its usual value. Each time gets half, once and twice its
  usual value.
- The constraints are the family's rules that the grade itself keeps. A temperature in a rule that
  the grade breaks is held at its usual value.
- The grade, with its usual treatment, is included in the first batch.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from math import ceil, floor, sqrt

from alloyloop.adapters.drafting.columns import plain
from alloyloop.adapters.spec_file import parse_spec
from alloyloop.adapters.spec_template import CommentedList, Draft, DraftKey, spec_text
from alloyloop.domain.alloys.composition import Candidate, Unit, in_unit
from alloyloop.domain.errors import Refusal
from alloyloop.domain.expressions.tree import SymbolKind
from alloyloop.domain.knowledge.detection import usual_range
from alloyloop.domain.knowledge.families import Range, System
from alloyloop.domain.knowledge.grades import Grade, grade_named, unit_of
from alloyloop.domain.knowledge.written_alloys import read_alloy
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.space.grid import sampled
from alloyloop.domain.space.rules import Rules
from alloyloop.domain.space.usual import binding_rules
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.family_rules import FamilyRule, usual_rules
from alloyloop.domain.spec.steps import round_step

# The widths of the windows were chosen by judgement.
_SHARE, _SHARE_OF_INTERSTITIAL, _OF_ROOT = 1 / 3, 1 / 4, 0.55
"""How far an amount varies: a share of itself, but at most a multiple of its square root."""
_INTERSTITIALS = ("C", "N", "O")
_PRINCIPAL = 10.0
"""The percent by which an element varies in an alloy without a base metal."""
_DEGREES = {"austenitising": 0.035, "solution": 0.035, "tempering": 0.16}
"""How far a temperature in °C varies, as a share of itself."""
_OTHER_DEGREES = 0.09
_DEGREES_OUT_OF_RANGE = 0.05
"""How far a temperature varies, as a share of itself, if it is outside its family's range."""
_HOTTEST_STEPS = ("austenitising_temperature", "solution_temperature")


def like_grade(draft: Draft) -> Draft:
    """The draft, with bounds and treatments set to ranges around those of the grade `draft.like`.

    That grade is included in the first batch. The grade's elements are joined by any that the draft
    lists.
    """
    if draft.pool or draft.family or draft.balance or draft.step or draft.alloy:
        raise Refusal(
            "--like gives the space. Leave out --pool, --family, --balance, --step and --alloy."
        )
    grade = grade_named(str(draft.like))
    system = grade.system
    unit = Unit(draft.space_unit or system.unit)
    amounts, base = in_unit(grade.composition, unit), system.base
    elements = list(dict.fromkeys([*filter(None, [base]), *grade.amounts, *draft.elements]))
    step = system.space.get("step")
    if isinstance(step, dict):
        step = None  # These suit the family's whole ranges. A window's bounds give its own steps.
    bounds = [
        DraftKey(
            f"bounds.{name}",
            _amount_window(system, name, amounts.get(name, 0), unit, step),
            f"{grade.name} has {amounts.get(name, 0):.3g}",
        )
        for name in elements
        if name != base
    ]
    heading = (
        f"A window around {grade.name}, with the rules of {system.label}. All of it is "
        "model-labelled. Change it freely."
    )
    draft = replace(
        draft,
        elements=elements,
        unit=draft.unit or str(unit),
        balance=base,
        family=system.title,
        step=step,
        space=[replace(bounds[0], heading=heading), *bounds[1:]],
    )
    name = _name_in(parse_spec(spec_text(draft)), grade)
    return _with_treatment(replace(draft, include=name), grade, system)


def of_one_grade(draft: Draft) -> Draft:
    """The draft for the fixed grade `draft.alloy`, with process variables around its treatment."""
    grade = grade_named(draft.alloy[0])
    if not grade.treatment:
        raise Refusal(
            f"{grade.name} has no usual treatment to vary. Give --from, with a table of your "
            "process variables."
        )
    system = grade.system
    around = like_grade(replace(draft, like=draft.alloy[0], alloy=()))
    alloy = (
        [around.include or grade.name, *draft.alloy[1:]]
        if read_alloy(draft.alloy[0]).temper
        else draft.alloy
    )
    draft = replace(draft, alloy=alloy, include=around.include, family=system.title)
    return _with_treatment(draft, grade, system)


def _name_in(spec: Spec, grade: Grade) -> str:
    """A name or formula that this spec reads as the grade. In at%, `Ti-6Al-4V` is another alloy."""
    for name in (grade.name, *grade.aliases):
        with suppress(Refusal):
            if spec.space.read(name).grade is grade:
                return name
    return grade.formula


def _amount_window(
    system: System, name: str, amount: float, unit: Unit, step: float | None
) -> list[float]:
    """The bounds [low, high] around a grade's `amount` of the element `name`, on whole steps.

    An element that the grade lacks goes from 0 to the most that is usual.
    """
    usual = usual_range(system, name, unit)
    if not amount:
        return [0, plain(usual[1])]
    share = _SHARE_OF_INTERSTITIAL if name in _INTERSTITIALS else _SHARE
    reach = min(share * amount, _OF_ROOT * sqrt(amount)) if system.base else _PRINCIPAL
    ends = _window(amount, reach, usual if name in system.ranges else None)
    step = step or round_step(*ends, 10, 5)
    low, high = _on_steps(ends, step)
    below, above = _on_steps((amount - 0.999 * step, amount + 0.999 * step), step)
    return [plain(min(low, below)), plain(max(high, above))]


def _window(value: float, reach: float, usual: Range | None) -> Range:
    """The range `value` ± `reach`, clipped to `usual` but always containing `value`.

    Without `usual`, it is clipped to between 0 and twice the value.
    """
    low, high = usual or (0, 2 * value)
    return max(value - reach, min(low, value)), min(value + reach, max(high, value))


def _on_steps(ends: Range, step: float) -> Range:
    """The range, narrowed to multiples of the step."""
    return ceil(ends[0] / step - 1e-6) * step, floor(ends[1] / step + 1e-6) * step


def _with_treatment(draft: Draft, grade: Grade, system: System) -> Draft:
    """The draft, with process variables around the grade's usual treatment, and constraints.

    The constraints are the family's rules that the grade meets. A rule that the grade breaks says
    nothing about what is safe, so the variables in it are fixed at the grade's own values.
    """
    draft = replace(draft, variables=list(_variables(grade, system, ())))
    spec = parse_spec(spec_text(draft))
    rules = usual_rules(spec)
    broken = [rule for rule in rules if _breaks(spec, grade, rule)]
    held = {name for rule in broken for name in rule.names(SymbolKind.VARIABLE)}
    draft = replace(draft, variables=list(_variables(grade, system, held)))
    spec = parse_spec(spec_text(draft))
    kept = [rule for rule in usual_rules(spec) if not _breaks(spec, grade, rule)]
    reasons = CommentedList({rule.text: rule.reason for rule in binding_rules(spec, kept, sampled)})
    return (
        replace(draft, space=[*draft.space, DraftKey("constraints", reasons)]) if reasons else draft
    )


def _breaks(spec: Spec, grade: Grade, rule: FamilyRule) -> bool:
    """Whether the grade breaks the rule under its usual treatment."""
    alloy = Candidates.of(spec, [Candidate(grade.composition, dict(grade.treatment))])
    rules = Rules(spec)
    return any(rules.excess(part, rules.amounts(alloy), alloy.settings)[0] for part in rule.parts)


def _variables(grade: Grade, system: System, held: Collection[str]) -> Iterator[list[DraftKey]]:
    """Yields a [[process]] entry for each of the grade's settings, with levels around its value.

    A variable in `held` has only the grade's own value.
    """
    for name, value in grade.treatment.items():
        unit, usual = unit_of(name), system.process.get(name, {})
        remark = f"{grade.name} usually gets {value:g}"
        levels, ends = [value], usual.get("range")
        is_known = bool(ends and ends[0] <= value <= ends[1])
        if unit == "h":
            levels = [value / 2, value, 2 * value]
        elif unit == "%":
            levels = [value - 10, value, value + 10]
        elif is_known or name not in _HOTTEST_STEPS:
            step = 5 if value % 10 or usual.get("step") == 5 else 10
            reach = value * _DEGREES.get(name.partition("_")[0], _OTHER_DEGREES)
            reach = reach if is_known else value * _DEGREES_OUT_OF_RANGE
            low, high = _on_steps(_window(value, reach, ends if is_known else None), step)
            levels = [low + n * step for n in range(round((high - low) / step) + 1)]
        levels = [value] if name in held else levels
        offered = [DraftKey("levels", [*map(plain, levels)], remark)]
        if len(levels) > 3:
            ends = [plain(levels[0]), plain(levels[-1])]
            offered = [
                DraftKey("range", ends, remark),
                DraftKey("step", plain(levels[1] - levels[0])),
            ]
        yield [DraftKey("name", name), *offered, DraftKey("unit", unit)]
