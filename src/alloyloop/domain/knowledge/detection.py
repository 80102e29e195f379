"""Finding the family of a set of elements, or of alloys.

- If `family` in `[space]` names a family or a system, that one is taken.
- Otherwise a space with a base metal gets the system of that metal that fits best. The fit counts
  the elements, the bounds, constraints such as `Cr >= 12` or `PREN >= 30`, and objectives such as
  `pitting_potential` or `critical_diameter`.
- An element that the system does not know gets 0 to 0.5 wt%. An element such as C or B gets 0 to
  0.05 wt%.
- A base metal such as W has no family. Each other metal then gets 0 to 5%, and an element such as C
  or B gets 0 to 0.05%.
- A space without a base metal gets no bounds or rules. Nor does a space in wt% that has only four
  or more main elements of high-entropy alloys.
- A pool gets no bounds or rules. Laws and models are chosen by its rows.
- With `family = "none"`, bounds that are left out are 0 to 100.
"""

from collections.abc import Collection, Mapping, Sequence
from math import log

from alloyloop.domain.alloys.composition import Composition, Unit, base_of, in_unit
from alloyloop.domain.alloys.elements import MASS
from alloyloop.domain.knowledge.families import Family, Range, System, families

_UNKNOWN_MAX, _POTENT_MAX = 0.5, 0.05
"""The most wt% of an element that a family does not know, and of such an element of _POTENT."""
_WITHOUT_FAMILY = 5.0
"""The most percent, in either unit, of a metal in a base that has no family."""
_POTENT = {"H", "Li", "Be", "B", "C", "N", "O", "Na", "P", "S", "K", "As", "Se", "Te"}
"""The elements of which a small amount already changes an alloy greatly."""
_MAX_MISFIT = 2.0
"""The misfit from which an alloy is outside a system. One element at 7 times its range has it."""
_MINOR = 1.0
"""The lower bound below which an element is minor, so that a spec of its system may omit it."""
_FEWEST_PRINCIPAL = 3


def systems_of(family: Family | None = None) -> list[System]:
    """The systems of one family, or of all families."""
    if family:
        return list(family.systems)
    return [system for known in families().values() for system in known.systems]


def usual_range(
    system: System | None, element: str, unit: Unit, elements: Collection[str] = ()
) -> Range:
    """An element's usual range in a system, in `unit`; a small range if the system lacks it.

    If `unit` is not the system's own, the range depends on the other `elements` of the alloys.
    """
    if not system:
        return 0, (_POTENT_MAX if element in _POTENT else _WITHOUT_FAMILY)
    if element in system.ranges:
        (low, high), given = system.ranges[element], system.unit
    else:
        low, high, given = 0, _POTENT_MAX if element in _POTENT else _UNKNOWN_MAX, Unit.WEIGHT
    if given == unit:
        return low, high
    others = [n for n in elements or system.elements if n != element and n in system.ranges]
    ratios = [_mean_mass(system, others, end) / MASS[element] for end in (0, 1)]
    ratios = sorted(ratio if unit == Unit.ATOMIC else 1 / ratio for ratio in ratios)
    ends = (100 * x * k / (100 - x + x * k) for x, k in zip((low, high), ratios, strict=True))
    low, high = (float(f"{x:.{3 if x >= 10 else 2}g}") for x in ends)
    return low, high


def system_of_elements(
    base: str | None,
    elements: Collection[str],
    stated: Mapping[str, Range],
    unit: Unit,
    family: Family | None = None,
    goals: Sequence[str] = (),
) -> System | None:
    """The system of this base metal that best fits a spec; None if the metal has no system.

    The fit counts the elements, their `stated` ranges in `unit`, and the words in `goals`.
    """
    systems = [system for system in systems_of(family) if system.base == base]
    if not (base or family):
        listed = [name for name in elements if stated.get(name, (0, 1))[1]]
        systems = [candidate for candidate in systems if _is_multi_principal(candidate, listed)]
    return min(
        systems,
        key=lambda candidate: _misfit(candidate, elements, stated, unit, goals),
        default=None,
    )


def base_in(
    family: Family, elements: Sequence[str], stated: Mapping[str, Range], unit: Unit
) -> str | None:
    """The family's base metal that best fits the elements; None if they include none.

    Of two that fit equally, the earlier in `elements` is taken.
    """
    systems = [system for name in elements for system in family.systems if system.base == name]
    best = min(
        systems, key=lambda system: _misfit(system, elements, stated, unit, ())[0], default=None
    )
    return best.base if best else None


def _misfit(
    system: System,
    elements: Collection[str],
    stated: Mapping[str, Range],
    unit: Unit,
    goals: Sequence[str],
) -> tuple[float, int]:
    """A sort key that is lowest for the system that fits a spec best.

    The first item is a penalty for elements and `stated` ranges that are unusual in the system. The
    second is minus `_signature_match`. A word in `goals` lowers the penalty only for a system that
    the elements could make.
    """
    solutes = [name for name in elements if name != system.base and stated.get(name, (0, 1))[1]]
    total = 0.0
    for name in solutes:
        if name in stated:
            low, high = stated[name]
            ends = usual_range(system, name, unit, elements)
            total += _outside((low + high) / 2, ends) + _outside(high, ends) / 2
        elif name not in system.ranges:
            total += 1
    lacks_a_main_element = any(
        system.ranges[n][0] >= _MINOR and n not in solutes for n in system.elements
    )
    goal_words = " ".join(goals).casefold().replace("_", " ")
    if (
        total < 0.5
        and not lacks_a_main_element
        and any(word in goal_words for word in system.goals)
    ):
        total -= 2
    match = _signature_match(system, solutes)
    return round(total + (0 if match else 1.5), 1), -match


def system_of_alloy(alloy: Composition, family: Family | None = None) -> System | None:
    """The system whose ranges best fit one alloy; None if none fits well.

    With a `family`, its best system is returned even if the fit is poor.
    """
    amounts = {unit: in_unit(alloy, unit) for unit in Unit}
    by_weight = amounts[Unit.WEIGHT]
    added = [name for name in alloy if by_weight[name] > (0.03 if name in _POTENT else 0.1)]

    def misfit(system: System) -> tuple[float, int]:
        percent = amounts[system.unit]
        solutes = [n for n in alloy if n != system.base and (n in added or n in system.elements)]
        total = 0.0
        for name in {*solutes, *system.elements}:
            ends = usual_range(system, name, system.unit)
            if name in alloy and percent[name] < ends[0]:
                total += min(log(ends[0] / max(percent[name], 1e-9)), 1)
            elif name in alloy:
                total += _outside(percent[name], ends)
            elif ends[0]:  # Formulas often leave out minor elements, such as O in Ti-6Al-4V.
                total += min(max(ends[0], 0.1), 1.5)
        match = _signature_match(system, solutes)
        return round(total + (0 if match else 0.2), 2), -match

    def is_possible(system: System) -> bool:
        if not system.base:
            return bool(family) or (not base_of(alloy) and len(added) >= _FEWEST_PRINCIPAL)
        return any(
            in_one_unit.get(system.base, 0) >= 0.8 * max(in_one_unit.values())
            for in_one_unit in amounts.values()
        )

    best = min(filter(is_possible, systems_of(family)), key=misfit, default=None)
    is_based = best and best.base and by_weight[best.base] >= 80
    return best if best and (family or is_based or misfit(best)[0] < _MAX_MISFIT) else None


def are_all_principal(elements: Collection[str]) -> bool:
    """Whether there are four or more elements, all main elements of one high-entropy family."""
    return len(elements) > _FEWEST_PRINCIPAL and any(
        len(_principal(system, elements)) == len(elements)
        for system in systems_of()
        if not system.base
    )


def _principal(system: System, elements: Collection[str]) -> list[str]:
    """Those of the elements that the system allows to reach 20% or more."""
    return [name for name in elements if system.ranges.get(name, (0, 0))[1] >= 20]


def _outside(amount: float, ends: Range) -> float:
    """A penalty for an amount outside the range `ends`, and 0 within it.

    Above the range it is ln(amount / high). Below it, it is (low - amount) / low.
    """
    low, high = ends
    return log(amount / high) if amount > high else max(low - amount, 0) / (low or 1)


def _signature_match(system: System, solutes: Collection[str]) -> int:
    """1 plus the number of elements in the longest of `system.signs` that the solutes match.

    It is 0 if none matches, and 1 for a system without signs.
    """
    lengths = (
        1 + len(words)
        for words in map(str.split, system.signs or [""])
        if all((word.lstrip("-") in solutes) != word.startswith("-") for word in words)
    )
    return max(lengths, default=0)


def _is_multi_principal(system: System, elements: Collection[str]) -> bool:
    """Whether at least three of the elements, and 60% of them, are main elements of the system."""
    return len(_principal(system, elements)) >= max(_FEWEST_PRINCIPAL, 0.6 * len(elements))


def _mean_mass(system: System, solutes: Collection[str], end: int) -> float:
    """The mean atomic mass of an alloy with the solutes at their lowest or highest amounts.

    `end` is 0 for the lowest and 1 for the highest. The system's base makes up the rest.
    """
    names = solutes or (() if system.base else system.elements)
    amounts = {name: max(system.ranges[name][end], 1e-6) for name in names}
    if system.base:
        usual = sum(system.ranges[name][0] for name in system.elements if name not in amounts)
        amounts[system.base] = max(100 - usual - sum(amounts.values()), 25)
    if system.unit == Unit.ATOMIC:
        return sum(x * MASS[name] for name, x in amounts.items()) / sum(amounts.values())
    return sum(amounts.values()) / sum(x / MASS[name] for name, x in amounts.items())
