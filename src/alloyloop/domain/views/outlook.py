"""Whether to go on, in units and chances, and how earlier forecasts fared."""

import numpy as np

from alloyloop.domain.quantities.numbers import SIGNS, side_of
from alloyloop.domain.record.forecasts import settled_forecasts
from alloyloop.domain.record.ledger import Ledger
from alloyloop.domain.record.lifecycle import STALL
from alloyloop.domain.record.summaries import Prospect
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import merit
from alloyloop.domain.text import (
    chance,
    counted,
    estimate,
    expected_count,
    is_negligible,
    with_unit,
)

_LEAST_WORTHWHILE_CHANCE = 0.1
_LARGE_SHARE = 0.1
"""The share of the leader's own value from which an expected gain is worthwhile.

This matters for a value near 0, such as a corrosion rate, where a large relative gain is only a
small part of the objective's range.
"""
_GO_ON = "Going on looks worthwhile"


def worthwhile(prospect: Prospect) -> bool:
    """Whether the forecast gain of a batch is large enough to advise continuing the campaign.

    It is if the batch should pass the Pareto front by `STALL` of an objective's range, or improve
    on the best alloy by `_LARGE_SHARE`. A negligible gain in the only objective is never enough.
    While there is no best alloy, a chance of `_LEAST_WORTHWHILE_CHANCE` of finding one is enough.
    """
    if not prospect["leader"]:
        return prospect["chance"] >= _LEAST_WORTHWHILE_CHANCE
    expected = prospect["chance"] * (prospect["gain"] or 0)
    size = abs(prospect["values"][prospect["objective"]])
    if len(prospect["values"]) == 1 and prospect["gain"] and is_negligible(prospect["gain"], size):
        return False
    return prospect["advance"] >= STALL or 0 < _LARGE_SHARE * size < expected


def outlook(spec: Spec, ledger: Ledger, prospect: Prospect, subject: str) -> str | None:
    """The forecast of a batch in words, with the advice whether to go on.

    `subject` starts the sentence, like "Another batch has". The result is None if the objectives
    have changed since the forecast was made.
    """
    odds = f"{subject} {chance(prospect['chance'])} of"
    if not prospect["leader"]:
        advice = _GO_ON if worthwhile(prospect) else "Check that the phase and limits can be met"
        return f"{odds} giving a first alloy that meets the spec. {advice}."
    values, by_name = (
        prospect["values"],
        {objective.name: objective for objective in spec.objectives},
    )
    if values.keys() != by_name.keys():
        return None
    aim, leader = by_name.pop(prospect["objective"]), ledger.records[prospect["leader"]].short_name
    bounds = {name: _bound(ledger, prospect["leader"], name, values[name]) for name in values}
    shown = {
        objective.name: objective.amount(values[objective.name], bounds[objective.name])
        for objective in spec.objectives
    }
    if all(
        objective.window and not merit(objective, np.array(values[objective.name]))
        for objective in spec.objectives
    ):
        return f"{leader} meets every target, so no batch can beat it."
    verb = "coming closer to the target than" if aim.window else "beating"
    words = f"{odds} {verb} {leader}'s {aim.bare_name} of {shown[aim.name]}"
    if by_name:
        others = (f"{objective.bare_name} {shown[name]}" for name, objective in by_name.items())
        words += f" with no loss in the rest ({', '.join(others)})"
    if (gain := prospect["gain"]) and not (aim.levels or bounds[aim.name]):
        if is_negligible(gain, values[aim.name]):
            words += ", but by less than 0.1%"
        else:
            # The gain is the median of a wide distribution, so it is as uncertain as it is large.
            words += f", by about {with_unit(estimate(gain, gain), aim.stated_unit)}"
    words += ", if all are tested." if spec.tests else "."
    if by_name:
        words += f" Of the samples, {expected_count(prospect['newcomers'])} should join the front."
    verdict = _GO_ON if worthwhile(prospect) else "Little is left to gain"
    return f"{words} {verdict}."


def _bound(ledger: Ledger, leader: str, name: str, value: float) -> int:
    """1 if `value` is only a lower bound, -1 if it is only an upper bound, and 0 if it is exact.

    `value` is the property `name` of the alloy of the sample `leader`, so it may have come from
    another melt of that alloy.
    """
    record = ledger.records[leader]
    melts = (melt for melt in ledger.like(record.sample.candidate) if melt.mean(name) == value)
    return side_of(SIGNS[melt.bound(name)] for melt in [*melts] or [record])


def forecast_record(spec: Spec, ledger: Ledger) -> list[str]:
    """A sentence on how many batches were expected to beat a best alloy, and how many did.

    The list is empty until a batch with a forecast has its results.
    """
    chances, outcomes = settled_forecasts(spec, ledger)
    if not len(chances):
        return []
    return [
        f"Of {counted(len(chances), 'batch')} with a forecast, {expected_count(chances.sum())} "
        f"should have beaten a leader, and {outcomes.sum():.0f} did."
    ]
