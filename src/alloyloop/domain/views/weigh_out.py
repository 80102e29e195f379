"""The grams of each material that make a sample, and what prevents weighing them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from alloyloop.domain.alloys.composition import Unit, as_fractions, percent_in
from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import is_to_be_weighed
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.charges import NEGLIGIBLE, Charges
from alloyloop.domain.text import cell_text, listed

GRAM_DECIMALS = 4
_NEW_SHEET = "`export --table sheet` then gives the new grams."


@dataclass(frozen=True)
class Charge:
    """What goes into the crucible for one sample."""

    grams: dict[str, float]
    """The grams of each material. It is empty if the feedstock cannot give the composition."""
    too_small: dict[str, float] = field(default_factory=dict)
    """The exact grams of each material of which there is too little to weigh."""
    blocking_element: str = ""
    """The element that prevents the charge."""
    remark: str = ""
    """Why the charge cannot be made or weighed. It is empty if it can."""
    tramps: dict[str, float] = field(default_factory=dict)
    """The wt% in the ingot of each element that is not aimed at, or that misses its aim."""


def charge_name(sample: Sample) -> str:
    """The id under which a sample's charge is weighed out: that of its melt, if it is a coupon."""
    return sample.melt or sample.id


def charges(spec: Spec, samples: Sequence[Sample]) -> list[Charge]:
    """The charge of each sample, from the cheapest mix of the feedstock."""
    if not samples:
        return []
    planner = spec.charge_planner
    fractions = as_fractions([sample.composition for sample in samples], planner.elements)
    solved = planner.charges(percent_in(fractions, planner.elements, spec.space.shown_unit))
    aims = percent_in(fractions, planner.elements, Unit.WEIGHT)
    aims = np.pad(aims, [(0, 0), (0, len(planner.carried) - len(planner.elements))])
    return [
        _impossible_charge(spec, solved, row)
        if solved.distance[row]
        else _charge(spec, shares, solved.gaps[row], aims[row])
        for row, shares in enumerate(solved.shares)
    ]


def _impossible_charge(spec: Spec, solved: Charges, row: int) -> Charge:
    """A `Charge` without grams, for the alloy at index `row` of `solved` that cannot be mixed.

    Its remark names the element whose amount the feedstock cannot reach.
    """
    planner, column = spec.charge_planner, solved.blocking_element[row]
    element, gap = planner.carried[column], solved.gaps[row, column]
    brought = planner.contents[column] * solved.shares[row]
    sources = [
        material.name for material, x in zip(planner.materials, brought, strict=True) if x > 0
    ]
    remark = (
        f"Cannot be weighed out: the nearest charge has {brought.sum():.4g} wt% {element}"
        f"{' from ' + ' and '.join(sources) if sources else ''}, and the alloy takes "
        f"{round(brought.sum() - gap, 6) + 0:.4g} wt%."
    )
    return Charge({}, blocking_element=element, remark=remark)


def _charge(spec: Spec, shares: Floats, gaps: Floats, aim: Floats) -> Charge:
    """The charge of one ingot, from the solved mix of materials.

    `shares` is the weight of each material in percent of the ingot's. `aim` is the target wt% of
    each element that the feedstock carries, and `gaps` is how far the mix misses it.
    """
    planner, sheet, stock = spec.charge_planner, spec.sheet, spec.charge_planner.materials
    # What rounding leaves over, after other materials have given an element, is no top-up.
    brought = planner.contents * shares
    is_needed = (brought > brought.sum(axis=1, keepdims=True) / 2).any(axis=0)
    shares = np.where(is_needed | (shares >= NEGLIGIBLE), shares, 0)
    carried = zip(planner.carried, (planner.contents @ shares).tolist(), aim, strict=True)
    missed = {n for n, gap in zip(planner.carried, gaps, strict=True) if abs(gap) > NEGLIGIBLE}
    missed.discard(spec.space.base or "")
    tramps = {
        name: x for name, x, aimed in carried if (name in missed if aimed else x >= NEGLIGIBLE)
    }
    exact = {
        material.name: sheet.ingot_grams * x / 100
        for material, x in zip(stock, shares, strict=True)
    }
    order = dict.fromkeys([*spec.space.elements, *sheet.feedstock])
    grams = {name: _rounded(float(exact[name])) for name in order if name in exact}
    small = {name: float(exact[name]) for name, x in grams.items() if 0 < x < sheet.smallest_grams}
    remark = (
        f"Too little to weigh (under {sheet.smallest_grams:g} g): {', '.join(small)}. "
        f"{_weighing_advice(spec, list(small), min(small.values()))}"
        if small
        else ""
    )
    return Charge(grams, small, remark=remark, tramps=tramps)


def totals(batch: Sequence[Charge]) -> dict[str, float]:
    """By material, the grams that these charges use together."""
    sums: dict[str, float] = defaultdict(float)
    for name, grams in (pair for charge in batch for pair in charge.grams.items()):
        sums[name] += grams
    return {name: float(f"{grams:.10g}") for name, grams in sums.items() if grams}


def weighing_remarks(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[str]]:
    """Two lists of messages: amounts too small to weigh, and charges that cannot be made."""
    if not spec.weighs_out:
        return [], []
    samples = [sample for sample in samples if is_to_be_weighed(sample)]
    small: dict[str, dict[str, float]] = defaultdict(dict)
    blocked: dict[str, dict[str, str]] = defaultdict(dict)
    for sample, charge in zip(samples, charges(spec, samples), strict=True):
        for name, grams in charge.too_small.items():
            small[name][charge_name(sample)] = grams
        if charge.blocking_element:
            blocked[charge.blocking_element][charge_name(sample)] = charge.remark
    flags = [
        f"{listed(ids)}: as little as {cell_text(_rounded(least := min(ids.values())))} g of "
        f"{name} is too little to weigh ([sheet] smallest_grams is {spec.sheet.smallest_grams:g}). "
        f"{_weighing_advice(spec, [name], least)} {_NEW_SHEET}"
        for name, ids in small.items()
    ]
    return flags, [_feedstock_problem(element, remarks) for element, remarks in blocked.items()]


def _feedstock_problem(element: str, remarks: dict[str, str]) -> str:
    """The message for charges that cannot be weighed out because of the amount of `element`.

    `remarks` has each charge's own explanation, by its sample or melt id.
    """
    first, *others = sorted(remarks)
    nor = f"Nor can {listed(others)}. " if others else ""
    return (
        f"{first}: {remarks[first]} {nor}"
        f"Under [sheet], list a source of {element} alone, or feedstock with less of it. "
        "`max_tramp` lets an alloy carry an element that it does not aim at. "
        f"{_NEW_SHEET} Or use `cancel`."
    )


def _weighing_advice(spec: Spec, names: Sequence[str], least: float) -> str:
    """A sentence on how to make the smallest amount, `least` grams, large enough to weigh."""
    ingot = np.ceil(spec.sheet.ingot_grams * spec.sheet.smallest_grams / least - 1e-6)
    masters = {material.name for material in spec.charge_planner.materials if material.is_master}
    kind = "more dilute master alloy" if masters.issuperset(names) else "master alloy"
    return f"List a {kind} under [sheet] feedstock, or raise ingot_grams to {ingot:.0f}."


def _rounded(grams: float) -> float:
    """The grams to four decimals, or to two significant digits if that would give zero."""
    return round(grams, GRAM_DECIMALS) or float(f"{grams:.2g}")
