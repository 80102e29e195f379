"""The incumbent's values, and other values relative to them."""

from collections.abc import Mapping
from math import isnan
from typing import TYPE_CHECKING

from alloyloop.domain.quantities.numbers import SIGNS
from alloyloop.domain.record.incumbent import Baseline
from alloyloop.domain.record.ranking import ParetoRanking
from alloyloop.domain.space.candidates import Candidates
from alloyloop.domain.spec.campaign import Spec
from alloyloop.domain.spec.merits import absolute_zero
from alloyloop.domain.spec.properties import Property
from alloyloop.domain.text import change, counted, with_unit
from alloyloop.domain.views.status_fields import IncumbentSummary, Relative

if TYPE_CHECKING:
    from alloyloop.domain.models.fitted import FittedModels


def incumbent_values(models: "FittedModels") -> dict[str, Baseline]:
    """By name, the incumbent's values: measured if possible, else computed or predicted.

    It is empty without an incumbent. `ParetoRanking.baselines` has those that need no model.
    """
    spec, baselines = models.spec, dict(models.data.ranking.baselines)
    if spec.incumbent_alloy:
        alloy = Candidates.of(spec, [spec.incumbent_alloy])
        for name in (name for name in (*spec.measured, *spec.derived) if name not in baselines):
            if expected := models.expected(name, alloy):
                value = float(models.with_interval(name, expected[0])[0, 0])
                baselines[name] = Baseline(value, 0, "predicted")
    return baselines


def relative(prop: Property, value: float, baseline: Baseline, bound: int = 0) -> str:
    """A value relative to the incumbent's, as text like `+12%`, `>+50%` or `same`.

    Where a ratio would mislead, it is a difference: `+2 points`, `−30 °C` or `+1 level`. It is
    empty if both values are bounds on the same side.
    """
    if bound and bound == baseline.bound:
        return ""
    gap, sign = value - baseline.value, SIGNS[bound or -baseline.bound]
    if not sign and abs(gap) <= 1e-4 * abs(baseline.value):
        return "same"
    if prop.scale.has_words:
        return f"{'−' if gap < 0 else '+'}{counted(round(abs(gap)), 'level')}"
    if prop.stated_unit == "%":
        return f"{sign}{change(gap)} points"
    if _has_a_ratio(prop, value, baseline):
        return f"{sign}{change(100 * gap / baseline.value)}%"
    return sign + with_unit(change(gap), prop.stated_unit)


def comparisons(
    spec: Spec, baselines: Mapping[str, Baseline], values: Mapping[str, tuple[float, int]]
) -> dict[str, Relative]:
    """By name, how each value compares with the incumbent's, where the two can be compared.

    `values` holds a (value, bound) pair for each name.
    """
    compared: dict[str, Relative] = {}
    for name, (value, bound) in values.items():
        prop, baseline = spec.described(name), baselines.get(name)
        if baseline and (shown := relative(prop, value, baseline, bound)):
            ratio = value / baseline.value if _has_a_ratio(prop, value, baseline) else None
            compared[name] = {"difference": value - baseline.value, "ratio": ratio, "shown": shown}
    return compared


def compared_sample(ranking: ParetoRanking, row: int) -> dict[str, Relative]:
    """By property, the values of `ranking.records[row]` relative to the incumbent alloy's.

    These are the sample's own measured and computed values, without other melts of its alloy.
    """
    values = {name: (float(x[row]), int(bounds[row])) for name, (x, bounds) in ranking.own.items()}
    known = {name: pair for name, pair in values.items() if not isnan(pair[0])}
    return comparisons(ranking.spec, ranking.baselines, known)


def incumbent_summary(ranking: ParetoRanking) -> IncumbentSummary | None:
    """The incumbent with its known values, as `status` shows it. None if the spec has none."""
    spec, baselines = ranking.spec, ranking.baselines
    if not (spec.incumbent and spec.incumbent_alloy):
        return None
    ids, clauses = [ranking.records[row].id for row in ranking.incumbent_rows], []
    for name, (value, bound, source) in baselines.items():
        prop = spec.described(name)
        if source == "predicted":
            clauses.append(f"{prop.bare_name} {prop.amount(float(f'{value:.3g}'))} (predicted)")
        else:
            clauses.append(f"{prop.bare_name} {prop.amount(value, bound)}")
    if lacking := [prop.bare_name for name, prop in spec.measured.items() if name not in baselines]:
        clauses.append(f"no result yet for {', '.join(lacking)}")
    known = ", ".join(clauses)
    label = spec.space.label(spec.incumbent_alloy)
    names = ", ".join([spec.incumbent.alloy, *label.split(", ")[1:]])
    if ids:
        names += f" ({ids[0] if len(ids) == 1 else counted(len(ids), 'sample')})"
    return {
        "name": spec.incumbent.alloy,
        "alloy": label,
        "samples": ids,
        "values": {name: baseline.value for name, baseline in baselines.items()},
        "bounds": {
            name: SIGNS[baseline.bound] for name, baseline in baselines.items() if baseline.bound
        },
        "sources": {name: baseline.source for name, baseline in baselines.items()},
        "words": f"The incumbent is {names}: {known}. Signed values are relative to it.",
    }


def _has_a_ratio(prop: Property, value: float, baseline: Baseline) -> bool:
    """Whether the ratio of the value to the incumbent's has a meaning.

    It has none for levels, for temperatures in °C or °F, and for values that can be negative.
    """
    is_on_a_scale = prop.levels or prop.signed or absolute_zero(prop)
    return not is_on_a_scale and baseline.value > 0 and value >= 0
