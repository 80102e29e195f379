"""Why an alloy was picked, in one sentence, from its recorded reasons alone."""

import numpy as np

from alloyloop.domain.alloys.composition import setting
from alloyloop.domain.models.summaries import Comparison, MeltReasons
from alloyloop.domain.record.facts import IMPORTED, Sample
from alloyloop.domain.record.ledger import Ledger, Record
from alloyloop.domain.record.points import point_in_words
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.text import chance, change, counted, rough, with_unit
from alloyloop.domain.views.intervals import interval

_MOST_NAMED = 5


def why(spec: Spec, ledger: Ledger, sample: Sample) -> str:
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
        parts[0] += f": {_likeness(spec, ledger, sample, nearest)}"
    if melt := reasons.get("melt"):
        parts.append(_source(sample.melt, melt))
    parts += filter(None, [_expectation(spec, sample, _exact_values(ledger, nearest))])
    if "front_chance" in reasons:
        goal = "joining the front" if len(spec.objectives) > 1 else "beating the best"
        parts.append(f"{chance(reasons['front_chance'])} of {goal}")
    elif "probability" in reasons:
        parts.append(f"{chance(reasons['probability'])} of coming out as wanted")
    if beyond := reasons.get("beyond_data"):
        parts.append(f"outside all data ({_some(beyond)})")
    sentence = "; ".join(parts)
    return f"{sentence[0].upper()}{sentence[1:]}."


def library_remarks(record: Record) -> list[str]:
    """For a library, a sentence on where its results are."""
    if not record.is_library:
        return []
    points = [point.id for point in record.points if not point.is_untried]
    ids = " to ".join(dict.fromkeys([points[0], points[-1]]))
    return [f"It is a library. Its results belong to its {counted(len(points), 'point')}, {ids}."]


def _source(name: str, melt: MeltReasons) -> str:
    if not melt["new"]:
        return f"another coupon of {name}, which needs no new melt"
    words = f"cut from the new melt {name}"
    if percent := round(100 * melt.get("share", 0)):
        words += f", whose coupons add about {percent}% of the batch's expected gain"
    return words


def _likeness(spec: Spec, ledger: Ledger, sample: Sample, nearest: Comparison) -> str:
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
    differences = ", and ".join(_some(one) for one in (amounts, settings) if one)
    return f"{name} with {differences}" if differences else f"the same as {name}"


def _exact_values(ledger: Ledger, nearest: Comparison | None) -> dict[str, float]:
    """The nearest alloy's values without its bounds, from which no gain can be told."""
    if not nearest:
        return {}
    record = ledger.records.get(nearest["sample_id"])
    return {n: x for n, x in nearest["values"].items() if not (record and record.bound(n))}


def _expectation(spec: Spec, sample: Sample, others: dict[str, float]) -> str:
    said, parts = sample.reasons.get("predictions", {}), []
    for one in (one for one in spec.objectives if one.name in said):
        if "chances" in said[one.name]:
            parts.append(f"{one.bare_name} {interval(said[one.name])}")
            continue
        value = said[one.name]["value"]
        gap = value - others.get(one.name, value)
        shown = change(gap) if abs(gap) > abs(value) / 1000 else "the same"
        gain = f" ({shown})" * (one.name in others)
        parts.append(f"{one.bare_name} {with_unit(rough(value, 3), one.stated_unit)}{gain}")
    for limit in (one for one in spec.limits if one.name in said):
        low, high = limit.window
        if "chances" in said[limit.name]:
            ends_met = limit.admits(np.array([said[limit.name]["low"], said[limit.name]["high"]]))
            if not ends_met.all():
                parts.append(f"{limit.bare_name} {interval(said[limit.name])}")
        elif ends := [
            x for x in (low, high) if said[limit.name]["low"] < x < said[limit.name]["high"]
        ]:
            value = with_unit(rough(said[limit.name]["value"], 3), limit.stated_unit)
            parts.append(f"{limit.bare_name} {value} (its limit is {limit.amount(ends[0])})")
    return f"expected {', '.join(dict.fromkeys(parts))}" if parts else ""


def _some(words: list[str]) -> str:
    more = len(words) - _MOST_NAMED
    return ", ".join(words[:_MOST_NAMED]) + f" and {more} more" if more > 1 else ", ".join(words)
