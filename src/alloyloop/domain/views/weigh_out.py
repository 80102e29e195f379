"""The grams of each material that make a sample, and what stands in the way of weighing them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from alloyloop.domain.alloys.composition import Composition, weight_percent
from alloyloop.domain.arrays import Floats
from alloyloop.domain.record.facts import Sample
from alloyloop.domain.record.melt_orders import is_to_be_weighed
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.feedstock import Material, materials
from alloyloop.domain.text import cell_text, listed

GRAM_DECIMALS = 4
_NEGLIGIBLE = 5e-5
"""In wt%: a twentieth of the finest step, and more than converting from at% moves an amount."""
_PURE_KEY_COST = 1e3
"""A key element comes from its master alloy as far as it can, and only then from the pure jar."""
_NEW_SHEET = "`export --table sheet` then gives the new grams."


@dataclass(frozen=True)
class Charge:
    """What goes into the crucible for one sample."""

    grams: dict[str, float]
    """By material. Empty if the feedstock cannot give the composition."""
    too_small: dict[str, float] = field(default_factory=dict)
    surplus: str = ""
    """The element of which the master alloys would bring too much."""
    remark: str = ""


def charge_name(sample: Sample) -> str:
    """The id under which a sample's charge is weighed out: that of its melt, if it is a coupon."""
    return sample.melt or sample.id


def charges(spec: Spec, samples: Sequence[Sample]) -> list[Charge]:
    stock = materials(spec.space, spec.sheet.feedstock)
    return [_charge(spec, stock, sample.composition) for sample in samples]


def _charge(spec: Spec, stock: Sequence[Material], composition: Composition) -> Charge:
    elements, sheet = spec.space.elements, spec.sheet
    weights = (spec.space.amounts if spec.space.by_weight else weight_percent)(composition)
    needed = np.array([weights.get(n, 0) * (1 + sheet.excess.get(n, 0) / 100) for n in elements])
    contents = np.array([[one.weights.get(name, 0) / 100 for one in stock] for name in elements])
    shares = _shares(stock, contents, needed)
    surplus = contents @ shares - needed
    if surplus.max() > _NEGLIGIBLE:
        row = int(surplus.argmax())
        sources = (one.name for one, x in zip(stock, contents[row] * shares, strict=True) if x > 0)
        remark = (
            f"Cannot be weighed out: {' and '.join(sources)} would bring "
            f"{needed[row] + surplus[row]:.4g} wt% {elements[row]}, and the alloy takes "
            f"{needed[row]:.4g} wt%."
        )
        return Charge({}, surplus=elements[row], remark=remark)
    exact = {one.name: sheet.ingot_grams * x / 100 for one, x in zip(stock, shares, strict=True)}
    grams = {name: _rounded(float(x)) for name, x in exact.items()}
    small = {name: float(exact[name]) for name, x in grams.items() if 0 < x < sheet.smallest_grams}
    remark = (
        f"Too little to weigh (under {sheet.smallest_grams:g} g): {', '.join(small)}. "
        f"{_way_out(spec, list(small), min(small.values()))}"
        if small
        else ""
    )
    return Charge(grams, small, remark=remark)


def totals(batch: Sequence[Charge]) -> dict[str, float]:
    """The grams of each material that is used."""
    found: dict[str, float] = defaultdict(float)
    for name, grams in (pair for one in batch for pair in one.grams.items()):
        found[name] += grams
    return {name: float(f"{grams:.10g}") for name, grams in found.items() if grams}


def weighing_remarks(spec: Spec, samples: Sequence[Sample]) -> tuple[list[str], list[str]]:
    """For a status: flags of amounts too small to weigh, and problems with the feedstock."""
    if not spec.weighs_out:
        return [], []
    samples = [sample for sample in samples if is_to_be_weighed(sample)]
    small: dict[str, dict[str, float]] = defaultdict(dict)
    blocked: dict[str, dict[str, str]] = defaultdict(dict)
    for sample, found in zip(samples, charges(spec, samples), strict=True):
        for name, grams in found.too_small.items():
            small[name][charge_name(sample)] = grams
        if found.surplus:
            blocked[found.surplus][charge_name(sample)] = found.remark
    flags = [
        f"{listed(ids)}: as little as {cell_text(_rounded(least := min(ids.values())))} g of "
        f"{name} is too little to weigh ([sheet] smallest_grams is {spec.sheet.smallest_grams:g}). "
        f"{_way_out(spec, [name], least)} {_NEW_SHEET}"
        for name, ids in small.items()
    ]
    problems = [
        f"{min(ids)}: {ids[min(ids)]} "
        + f"Nor can {listed(ids.keys() - {min(ids)})}. " * (len(ids) > 1)
        + f"Under [sheet] feedstock, list a master alloy with less {element}, or its key element "
        f"pure as well; {_NEW_SHEET} Or use `cancel`."
        for element, ids in blocked.items()
    ]
    return flags, problems


def _shares(stock: Sequence[Material], contents: Floats, needed: Floats) -> Floats:
    """Each material as percent of the ingot: (elements, materials), (elements,) -> (materials,).

    They give at least what is needed of each element, and no more if that can be done.
    """
    in_masters = contents[:, [one.is_master for one in stock]].any(axis=1)
    determined = len(stock) == len(needed) == np.linalg.matrix_rank(contents)
    shares = np.linalg.solve(contents, needed) if determined else None
    if shares is None or shares.min() < -_NEGLIGIBLE:
        shares = _best_mix(stock, contents, needed)
    # What rounding leaves over, after the master alloys have given an element, is no top-up.
    leftover = (shares < _NEGLIGIBLE) & contents[in_masters].any(axis=0)
    return np.where(leftover, 0, shares)


def _best_mix(stock: Sequence[Material], contents: Floats, needed: Floats) -> Floats:
    """The exact mix with the most master alloy; failing that, the one with the least surplus."""
    # `status` loads this module, and does without SciPy where the feedstock leaves no choice.
    from scipy.optimize import linprog

    keys = {one.key for one in stock if one.is_master}
    costs = [0 if one.is_master else _PURE_KEY_COST if one.key in keys else 1 for one in stock]
    exact = linprog(costs, A_eq=contents, b_eq=needed)
    return (exact if exact.success else linprog(np.ones(len(stock)), -contents, -needed)).x


def _way_out(spec: Spec, names: Sequence[str], least: float) -> str:
    ingot = np.ceil(spec.sheet.ingot_grams * spec.sheet.smallest_grams / least - 1e-6)
    masters = {one.name for one in materials(spec.space, spec.sheet.feedstock) if one.is_master}
    kind = "more dilute master alloy" if masters.issuperset(names) else "master alloy"
    return f"List a {kind} under [sheet] feedstock, or raise ingot_grams to {ingot:.0f}."


def _rounded(grams: float) -> float:
    """A trace does not vanish."""
    return round(grams, GRAM_DECIMALS) or float(f"{grams:.2g}")
