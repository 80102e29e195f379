"""Why an alloy was picked, in a few short sentences, from its recorded reasons alone."""

import numpy as np

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.record.facts import IMPORTED, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.points import point_in_words
from alloyloop.domain.record.summaries import Comparison, Interval, MeltReasons
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import (
    Z_90,
    chance,
    change,
    counted,
    estimate_with_ends,
    estimated_change,
    is_negligible,
    with_unit,
)
from alloyloop.domain.views.intervals import interval

_MOST_NAMED = 5


def why(spec: Spec, ledger: Ledger, sample: Sample) -> str:
    """A few short sentences on why a sample was picked, from its recorded reasons."""
    if sample.library:
        return f"It is {point_in_words(sample, ledger.records[sample.library].short_name)}."
    reasons = sample.reasons
    method = reasons.get("method", "imported" if sample.batch == IMPORTED else "not recorded")
    nearest: Comparison | None = reasons.get("nearest")
    if method.startswith("seed"):
        parts = ["part of a seed batch, which samples the space while results are too few"]
    elif nearest and method.startswith("policy"):
        aim = "explores" if reasons["explores"] else "exploits"
        parts = ["a random pick" if method == "policy: random" else aim]
    else:
        parts = [method]
    if nearest:
        parts[0] += f": {_difference_from_nearest(spec, ledger, sample, nearest)}"
    parts += filter(None, [_expectation(spec, sample, _exact_values(ledger, nearest))])
    if melt := reasons.get("melt"):
        parts.append(_melt_clause(sample.melt, melt))
    if "front_chance" in reasons:
        goal = "joining the front" if len(spec.objectives) > 1 else "beating the best"
        parts.append(f"{chance(reasons['front_chance'])} of {goal}")
    elif "probability" in reasons:
        parts.append(f"{chance(reasons['probability'])} of coming out as wanted")
    if beyond := reasons.get("beyond_data"):
        parts.append(f"outside all data ({_first_few(beyond)})")
    return " ".join(f"{part[0].upper()}{part[1:]}." for part in parts)


def library_remarks(record: Record) -> list[str]:
    """A sentence that says which points hold a library's results. Empty for any other sample."""
    if not record.is_library:
        return []
    points = [point.id for point in record.points if not point.is_untried]
    ids = " to ".join(dict.fromkeys([points[0], points[-1]]))
    return [f"It is a library. Its results belong to its {counted(len(points), 'point')}, {ids}."]


def _melt_clause(name: str, melt: MeltReasons) -> str:
    """A phrase that says which melt a coupon is cut from, and a new melt's share of the gain."""
    if not melt["new"]:
        return f"another coupon of {name}, which needs no new melt"
    words = f"cut from the new melt {name}"
    if percent := round(100 * melt.get("share", 0)):
        words += f", whose coupons add about {percent}% of the batch's expected gain"
    return words


def _difference_from_nearest(
    spec: Spec, ledger: Ledger, sample: Sample, nearest: Comparison
) -> str:
    """How a sample differs from the nearest measured one, like `A7 with +2 at% Co, −2 Ni`."""
    gaps = {name: x for name, x in nearest["amounts"].items() if name != spec.space.base}

    def share(name: str) -> float:
        low, high = spec.space.bounds_of(name)
        return abs(gaps[name]) / (high - low or 100)

    amounts = [f"{change(gaps[name], 3)} {name}" for name in sorted(gaps, key=share, reverse=True)]
    if amounts:
        amounts[0] = amounts[0].replace(" ", f" {spec.space.shown_unit} ")
    settings = [
        f"{name} {setting(sample.treatment[name])}"
        + ("" if old is None else f" (was {setting(old)})")
        for name, old in nearest["settings"].items()
    ]
    other = ledger.records.get(nearest["sample_id"])
    name = other.short_name if other else nearest["sample_id"]
    differences = ", and ".join(_first_few(changes) for changes in (amounts, settings) if changes)
    return f"{name} with {differences}" if differences else f"the same as {name}"


def _exact_values(ledger: Ledger, nearest: Comparison | None) -> dict[str, float]:
    """By objective, the values of the `nearest` measured alloy, except those that are only bounds.

    No gain can be worked out from a bound.
    """
    if not nearest:
        return {}
    record = ledger.records.get(nearest["sample_id"])
    return {n: x for n, x in nearest["values"].items() if not (record and record.bound(n))}


def _expectation(spec: Spec, sample: Sample, nearest_values: dict[str, float]) -> str:
    """A clause with the predicted objectives, and the limits that the sample may miss."""
    predictions, parts = sample.reasons.get("predictions", {}), []
    for objective in spec.objectives:
        if prediction := predictions.get(objective.name):
            words = _predicted(objective, prediction)
            if objective.name in nearest_values and "chances" not in prediction:
                words += f" ({_gain(prediction, nearest_values[objective.name])})"
            parts.append(words)
    for limit in spec.limits:
        if not (prediction := predictions.get(limit.name)):
            continue
        low, high = prediction["low"], prediction["high"]
        if "chances" in prediction:
            if not limit.admits(np.array([low, high])).all():
                parts.append(_predicted(limit, prediction))
        elif ends := [end for end in limit.window if low < end < high]:
            parts.append(f"{_predicted(limit, prediction)} (its limit is {limit.amount(ends[0])})")
    lead = "expected, with the change from that sample:" if nearest_values else "expected"
    return f"{lead} {', '.join(dict.fromkeys(parts))}" if parts else ""


def _predicted(prop: Property, prediction: Interval) -> str:
    """A property's name with its predicted median or level, like `hardness 350 HV`."""
    if "chances" in prediction:
        return f"{prop.bare_name} {interval(prediction)}"
    median, _, _ = estimate_with_ends(prediction["value"], prediction["low"], prediction["high"])
    return f"{prop.bare_name} {with_unit(median, prop.stated_unit)}"


def _gain(prediction: Interval, measured: float) -> str:
    """How far a prediction is from a measured value, like `+40` or `about the same`."""
    gap = prediction["value"] - measured
    deviation = (prediction["high"] - prediction["low"]) / (2 * Z_90)
    if is_negligible(gap, prediction["value"]):
        return "about the same"
    # The gain has no finer digit than the prediction, of which four at most are shown.
    if deviation:
        deviation = max(deviation, abs(prediction["value"]) / 1000)
    return estimated_change(gap, deviation) or "about the same"


def _first_few(words: list[str]) -> str:
    """The words joined by commas. A long list ends with a count, like `and 3 more`."""
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + f" and {more} more" if more > 1 else ", ".join(words)
